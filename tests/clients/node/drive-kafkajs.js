// The driver of kafkajs. kafka_drivers.py describes the operations.
"use strict";

const { readFileSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { CompressionTypes, ConfigResourceTypes, Kafka } = require("kafkajs");

const CODECS = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP };
const { TOPIC } = ConfigResourceTypes;
const joined = new Map();
let kafka, admin;

console.info = console.warn = console.log = console.error; // kafkajs logs there, and standard output is for answers

const text = (data) => data?.toString() ?? null;
const messages = (records) => records.map(({ time, ...rest }) => ({ timestamp: String(time), ...rest }));
const retentionOf = (value) => [{ name: "retention.ms", value }];

function consumed({ partition, message: { offset, key, value, headers, timestamp } }) {
  headers = Object.fromEntries(Object.entries(headers).map(([name, data]) => [name, text(data)]));
  return { partition, offset: Number(offset), key: text(key), value: text(value), headers, time: Number(timestamp) };
}

async function subscriber(groupId, topic) {
  const consumer = kafka.consumer({ groupId });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  return consumer;
}

const operations = {
  async connect({ address, mechanism, user, password, ca }) {
    const login = mechanism && { ssl: { ca: readFileSync(ca) }, sasl: { mechanism, username: user, password } };
    await admin?.disconnect();
    kafka = new Kafka({ brokers: [address], ...login });
    admin = kafka.admin();
    await admin.connect();
  },

  async produce({ topic, codec, records }) {
    const producer = kafka.producer();
    await producer.connect();
    await producer.send({ topic, compression: CODECS[codec], messages: messages(records) });
    await producer.disconnect();
  },

  async join({ member, group, topic }) {
    const consumer = await subscriber(group, topic);
    const seen = { partitions: [], records: [] };
    joined.set(member, { consumer, seen });
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => (seen.partitions = payload.memberAssignment[topic] ?? []));
    await consumer.run({ eachMessage: async (each) => void seen.records.push(consumed(each)) });
  },

  poll: ({ member }) => joined.get(member).seen,
  leave: ({ member }) => joined.get(member).consumer.disconnect(),

  async transact({ group, source, topic, records, commit }) {
    const consumer = await subscriber(group, source);
    const producer = kafka.producer({ transactionalId: group });
    await producer.connect();
    const read = consumed(await new Promise((eachMessage) => consumer.run({ autoCommit: false, eachMessage })));
    const transaction = await producer.transaction();
    await transaction.send({ topic, messages: messages(records) });
    const partitions = [{ partition: read.partition, offset: String(read.offset + 1) }];
    await transaction.sendOffsets({ consumerGroupId: group, topics: [{ topic: source, partitions }] });
    await (commit ? transaction.commit() : transaction.abort());
    await Promise.all([producer.disconnect(), consumer.disconnect()]);
    return read.value;
  },

  create: ({ topic, partitions, retention }) =>
    admin.createTopics({ topics: [{ topic, numPartitions: partitions, configEntries: retentionOf(retention) }] }),
  grow: ({ topic, partitions }) => admin.createPartitions({ topicPartitions: [{ topic, count: partitions }] }),
  alter: ({ topic, retention }) =>
    admin.alterConfigs({ resources: [{ type: TOPIC, name: topic, configEntries: retentionOf(retention) }] }),
  drop: ({ topic }) => admin.deleteTopics({ topics: [topic] }),
  topics: () => admin.listTopics(),

  async describe({ topic }) {
    const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
    const wanted = { type: TOPIC, name: topic, configNames: ["retention.ms"] };
    const { resources } = await admin.describeConfigs({ resources: [wanted] });
    return [topics[0].partitions.length, resources[0].configEntries[0].configValue];
  },

  trim: ({ topic, offset }) => admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: `${offset}` }] }),
  groups: async () => (await admin.listGroups()).groups.map(({ groupId }) => groupId),
  members: async ({ group }) => (await admin.describeGroups([group])).groups[0].members.length,
  forget: ({ group }) => admin.deleteGroups([group]),

  async stored({ group, topic }) {
    const [{ partitions }] = await admin.fetchOffsets({ groupId: group, topics: [topic] });
    return Number(partitions.find(({ partition }) => partition === 0).offset);
  },
};

async function serve() {
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    process.stdout.write(`${JSON.stringify((await operations[request.op](request)) ?? null)}\n`);
  }
}

serve();
