// The usual messaging patterns with amqplib. It prints what each brought about; test_amqp_clients.py says what is due.
"use strict";

const { EventEmitter, on } = require("node:events");
const amqp = require("amqplib");

const connect = () => amqp.connect(process.argv[2]);

// Gives a function that waits for the queue's next message.
async function consumer(channel, queue, options) {
  const emitter = new EventEmitter();
  const messages = on(emitter, "message");
  await channel.consume(queue, (message) => emitter.emit("message", message), options);
  return async () => (await messages.next()).value[0];
}

async function hello(channel) {
  await channel.assertQueue("greetings");
  channel.sendToQueue("greetings", Buffer.from("grüezi"));
  const next = await consumer(channel, "greetings", { noAck: true });
  return (await next()).content;
}

// One worker takes a job and leaves with it. The other does the rest, and then that one.
async function work(channel) {
  await channel.assertQueue("jobs");
  for (const job of "12345") channel.sendToQueue("jobs", Buffer.from(job), { persistent: true });
  const quitter = await connect();
  const itsChannel = await quitter.createChannel();
  await itsChannel.prefetch(1);
  const takeJob = await consumer(itsChannel, "jobs");
  await takeJob();
  await channel.prefetch(1);
  const next = await consumer(channel, "jobs");
  const done = [];
  while (done.length < 5) {
    const job = await next();
    done.push(job.content + (job.fields.redelivered ? " again" : ""));
    channel.ack(job);
    if (done.length === 4) await quitter.close();
  }
  return done.join(", ");
}

// Each subscriber has a queue of its own. Each message holds its key.
async function broadcast(channel, kind, subscriptions, keys) {
  const { exchange } = await channel.assertExchange(`river-${kind}`, kind);
  const subscribers = [];
  for (const patterns of subscriptions) {
    const { queue } = await channel.assertQueue("", { exclusive: true });
    for (const pattern of [...patterns, "end"]) await channel.bindQueue(queue, exchange, pattern);
    subscribers.push(await consumer(channel, queue, { noAck: true }));
  }
  for (const key of [...keys, "end"]) channel.publish(exchange, key, Buffer.from(key));
  const heard = subscribers.map(async (next) => {
    const texts = [];
    for (let text; (text = String((await next()).content)) !== "end"; ) texts.push(text);
    return texts.join(" ");
  });
  return (await Promise.all(heard)).join(" | ");
}

const subscribe = (channel) => broadcast(channel, "fanout", [[], []], ["rain", "thaw"]);
const routing = (channel) => broadcast(channel, "direct", [["flood"], ["flood", "high"]], ["low", "high", "flood"]);

function topics(channel) {
  const keys = ["aare.level", "rhine.level", "rhine.basel.heat", "aare.heat"];
  return broadcast(channel, "topic", [["*.level"], ["rhine.#", "#.heat"]], keys);
}

async function rpc(channel) {
  const connection = await connect();
  const server = await connection.createChannel();
  await server.assertQueue("squares");
  await server.consume("squares", (request) => {
    const { replyTo, correlationId } = request.properties;
    server.sendToQueue(replyTo, Buffer.from(String(Number(request.content) ** 2)), { correlationId });
    server.ack(request);
  });
  const { queue: replyTo } = await channel.assertQueue("", { exclusive: true });
  const next = await consumer(channel, replyTo, { noAck: true });
  const answers = [];
  for (const [correlationId, number] of Object.entries({ a: "3", b: "12", c: "-7" })) {
    channel.sendToQueue("squares", Buffer.from(number), { replyTo, correlationId });
    const answer = await next();
    answers.push(`${answer.properties.correlationId}=${answer.content}`);
  }
  await connection.close();
  return answers.join(" ");
}

// Ten wait for their own confirmation, and the rest go out together.
async function confirms(_, connection) {
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue("ledger", { maxLength: 20, overflow: "reject-publish" });
  let returned = 0;
  channel.on("return", () => returned++);
  const options = { persistent: true, mandatory: true };
  const send = (key) => new Promise((resolve) => channel.sendToQueue(key, Buffer.from("entry"), options, resolve));
  const errors = [];
  while (errors.length < 10) errors.push(await send("ledger"));
  errors.push(...(await Promise.all([...Array(12).fill("ledger"), "nowhere"].map(send))));
  const refused = errors.filter(Boolean).length;
  return `${errors.length - refused - returned} confirmed, ${refused} refused, ${returned} returned`;
}

async function main() {
  for (const pattern of [hello, work, subscribe, routing, topics, rpc, confirms]) {
    const connection = await connect();
    console.log(`${pattern.name}: ${await pattern(await connection.createChannel(), connection)}`);
    await connection.close();
  }
}

main();
