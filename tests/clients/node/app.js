// What an application does with node-postgres. The PG* variables say where the server is.
// With the argument "copy" it also uses pg-copy-streams, which Debian lacks.
"use strict";

const { deepStrictEqual: same, rejects } = require("node:assert");
const { Readable } = require("node:stream");
const { text } = require("node:stream/consumers");
const { pipeline } = require("node:stream/promises");
const { Client, Pool, types } = require("pg");
const Cursor = require("pg-cursor");

// Versions differ in what they make of a date, and in the zone that they give to a timestamp.
types.setTypeParser(1082, String);
types.setTypeParser(1114, (wall) => new Date(wall.replace(" ", "T")));
const pool = new Pool();

async function rows(sql, values) {
  return (await pool.query({ text: sql, values, rowMode: "array" })).rows;
}

// Only the connection that wrote a row is sure to see it in a view at once, so the pool reads the table.
function total(account) {
  return rows("SELECT count(*)::int, sum(amount)::int FROM entries WHERE account = $1 GROUP BY account", [account]);
}

async function create(db) {
  await db.query(`
    CREATE TABLE entries (account text NOT NULL, amount int);
    CREATE MATERIALIZED VIEW totals AS
      SELECT account, count(*) AS entries, sum(amount) AS total FROM entries GROUP BY account;
    CREATE TABLE things (id int, flag boolean, small smallint, big bigint, price numeric(12, 3), ratio real,
      measure double precision, label text, raw bytea, day date, moment time(6), wall timestamp(6),
      instant timestamptz, sizes int[], words text[])`);
}

async function everyType(db) {
  const time = new Date(2026, 2, 2, 8, 0, 1, 234);
  const values = [true, -32768, "9223372036854775807", "-123456789.012", 1.5, 1e-300, "it's \\ \"é\"\n😀"];
  values.push(Buffer.from([0, 255, 92]), "1969-12-31", "08:00:01.234567", time, time);
  values.push([1, null, 3], ["a,b", "", 'q"', "NULL"]);
  const insert = `INSERT INTO things VALUES ($1, ${values.map((_, i) => `$${i + 2}`).join(", ")})`;
  for (let id = 0; id < 4; id++) {
    const row = [id, ...values.map((value) => (id % 2 ? null : value))];
    const { command, rowCount } = await db.query({ name: id < 2 ? undefined : "insert", text: insert, values: row });
    same([command, rowCount], ["INSERT", 1]);
    same(await rows("SELECT * FROM things WHERE id = $1", [id]), [row]);
  }
}

async function readsItsOwnWrites(db) {
  for (let n = 1; n <= 8; n++) {
    await db.query("INSERT INTO entries VALUES ($1, $2)", ["own", 2]);
    const found = await db.query({ name: "own", text: "SELECT entries FROM totals WHERE account = 'own'" });
    same(found.rows, [{ entries: `${n}` }]);
  }
}

async function batch() {
  const amounts = Array.from({ length: 1000 }, (_, n) => n);
  const insert = `INSERT INTO entries VALUES ${amounts.slice(0, 100).map((n) => `('batch', $${n + 1})`)}`;
  await Promise.all(amounts.slice(0, 10).map((n) => pool.query(insert, amounts.slice(100 * n, 100 * n + 100))));
  same(await total("batch"), [[1000, 499500]]);
  same(await rows("SELECT count(*) FROM entries WHERE account = ANY($1)", [["own", "batch", "none"]]), [["1008"]]);
}

async function transactions(db) {
  for (const [account, end, stored] of [["kept", "COMMIT", [[1, 1]]], ["dropped", "ROLLBACK", []]]) {
    await db.query("BEGIN");
    await db.query("INSERT INTO entries VALUES ($1, 1)", [account]);
    same(await total(account), []);
    await db.query(end);
    same(await total(account), stored);
  }
}

async function cursor(db) {
  const walk = db.query(new Cursor("SELECT amount FROM entries WHERE account = $1 ORDER BY 1", ["batch"]));
  let count = 0;
  for (let page; (page = await walk.read(64)).length; ) for (const { amount } of page) same(amount, count++);
  same(count, 1000);
}

async function copy(db) {
  const streams = require("pg-copy-streams");
  const lines = "copy\\t1\t1\ncopy2\t\\N\n";
  await pipeline(Readable.from([...lines]), db.query(streams.from("COPY entries FROM STDIN")));
  const query = "SELECT * FROM entries WHERE account LIKE 'copy%' ORDER BY account";
  same(await text(db.query(streams.to(`COPY (${query}) TO STDOUT`))), lines);
}

async function errors(db) {
  await rejects(db.query("SELEC 1"), { code: "42601" });
  await rejects(db.query("SELECT * FROM nowhere"), { code: "42P01", position: "15" });
  await rejects(db.query("SELECT x FROM totals WHERE account = $1", ["a"]), { code: "42703" });
  await rejects(db.query("INSERT INTO entries VALUES ('bad', $1)", ["many"]), { code: "22P02" });
  await rejects(new Client({ password: "wrong" }).connect(), { code: "28P01" });
}

async function metadata(db) {
  const { fields } = await db.query("SELECT account, entries FROM totals LIMIT 0");
  same(fields.map((field) => [field.name, field.dataTypeID]), [["account", 25], ["entries", 20]]);
  const sql = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = $1 ORDER BY 1";
  same(await rows(sql, ["entries"]), [["account", "text"], ["amount", "integer"]]);
}

async function subscribeAndCancel(db) {
  await pool.query("CREATE MATERIALIZED VIEW news AS SELECT amount FROM entries WHERE account = 'news'");
  const changes = db.query(new Cursor("SUBSCRIBE news"));
  for (const amount of [1, 2]) {
    await pool.query("INSERT INTO entries VALUES ('news', $1)", [amount]);
    const [change] = await changes.read(1);
    same([change._op, change.amount], ["+I", amount]);
  }
  // A request to cancel is lost if it overtakes the read, so it is repeated.
  const timer = setInterval(() => new Client().cancel(db, changes), 50);
  await rejects(changes.read(1), { code: "57014" });
  clearInterval(timer);
}

async function main() {
  const steps = [create, everyType, readsItsOwnWrites, batch, transactions, cursor, errors, metadata];
  const db = await pool.connect();
  for (const step of [...steps, ...(process.argv.includes("copy") ? [copy] : []), subscribeAndCancel]) await step(db);
  db.release();
  await pool.end();
  console.log("done");
}

main();
