// What an application does with mqtt.js. It takes the server's URL and the protocol's version, and checks its results.
"use strict";

const assert = require("node:assert/strict");
const { on, once } = require("node:events");
const mqtt = require("mqtt");

const url = process.argv[2];
const protocolVersion = Number(process.argv[3]);

// A client that would hide a lost connection by making another fails instead.
async function connect(options) {
  const client = mqtt.connect(url, { protocolVersion, ...options });
  client.on("reconnect", () => assert.fail("the connection was lost"));
  const messages = on(client, "message");
  client.next = async () => (await messages.next()).value[2];
  client.nextText = async () => summary(await client.next());
  [client.connack] = await once(client, "connect");
  return client;
}

const summary = ({ topic, payload, qos, retain }) => `${topic} ${payload} qos ${qos}${retain ? " retained" : ""}`;

async function qualities(sender, reader) {
  await reader.subscribeAsync("gauges/+/level", { qos: 2 });
  await sender.publishAsync("gauges/aare/heat", "unheard");
  for (const qos of [0, 1, 2]) {
    await sender.publishAsync("gauges/zürich/level", "4.2", { qos });
    assert.equal(await reader.nextText(), `gauges/zürich/level 4.2 qos ${qos}`);
  }
}

async function sizes(sender, reader) {
  await reader.subscribeAsync("sizes", { qos: 1 });
  const payloads = [0, 100, 126, 65536, 1 << 20, ...Array(200).keys()].map((size) => Buffer.alloc(size, size));
  await Promise.all(payloads.map((payload) => sender.publishAsync("sizes", payload, { qos: 1 })));
  for (const payload of payloads) assert.ok(payload.equals((await reader.next()).payload));
}

async function retained(sender, reader) {
  await sender.publishAsync("gates/1", "open", { qos: 1, retain: true });
  await reader.subscribeAsync(["gates/#", "end"]);
  assert.equal(await reader.nextText(), "gates/1 open qos 0 retained");
  await reader.unsubscribeAsync("gates/#");
  for (const topic of ["gates/1", "end"]) await sender.publishAsync(topic, "shut");
  assert.equal(await reader.nextText(), "end shut qos 0");
}

async function will(_, reader) {
  await reader.subscribeAsync("wills");
  const doomed = await connect({ will: { topic: "wills", payload: "gone" } });
  await doomed.endAsync(true);
  assert.equal(await reader.nextText(), "wills gone qos 0");
}

async function session(sender) {
  const options = { clientId: "logger", clean: false, properties: { sessionExpiryInterval: 600 } };
  const before = await connect(options);
  await before.subscribeAsync("log", { qos: 1 });
  await before.endAsync();
  await sender.publishAsync("log", "missed", { qos: 1 });
  const after = await connect(options);
  assert.deepEqual([before.connack.sessionPresent, after.connack.sessionPresent], [false, true]);
  assert.equal(await after.nextText(), "log missed qos 1");
  await after.endAsync();
}

async function properties(sender, reader) {
  const sent = {
    contentType: "text/plain",
    responseTopic: "answers/1",
    correlationData: Buffer.from([0, 255]),
    payloadFormatIndicator: true,
    userProperties: { unit: "m", via: ["a", "b"] },
  };
  await reader.subscribeAsync("$share/group/asks", { properties: { subscriptionIdentifier: 7 } });
  await sender.publishAsync("asks", "level?", { qos: 1, properties: sent });
  const { properties: got } = await reader.next();
  assert.deepEqual({ ...got, userProperties: { ...got.userProperties } }, { ...sent, subscriptionIdentifier: 7 });
}

async function main() {
  for (const part of [qualities, sizes, retained, will, session, ...(protocolVersion === 5 ? [properties] : [])]) {
    const clients = [await connect(), await connect()];
    await part(...clients);
    for (const client of clients) await client.endAsync();
  }
  console.log("done");
}

main();
