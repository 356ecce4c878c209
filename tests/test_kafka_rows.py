"""What SQL makes of the records that Kafka clients write: one record is one row, or is listed as rejected."""

import base64
import json
import random

import pytest
from confluent_kafka import Producer

from kafka_admin import create
from records import NOON, Records, record
from serving import eventually
from tracing import Tracer
from viewing import Client


@pytest.fixture
def db(tracer):
    return tracer


@pytest.fixture
def kafka(shared_server):
    client = Records(shared_server)
    yield client
    client.close()


def rejected(db, job):
    """By offset: the record's bytes, and the error."""
    db(f"SELECT COUNT(*) FROM {job}")
    listed = db(f"SELECT source_offset, record, record_base64, error FROM weir.rejected_rows WHERE job = '{job}'")
    return {
        offset: (base64.b64decode(coded) if coded else text and text.encode(), error)
        for offset, text, coded, error in listed
    }


MALFORMED = [
    b"hello",
    b'{"n": 1',
    b'{"n":',
    b'{"n": 1, "s": "caf\xe9"}',
    b"",
    b" \r\n\t",
    b'{"n": 1}{"n": 2}',
    b'{"n": 1}\n{"n": 2}',
    b'{"n": 1}\r{"n": 2}',
    b'[{"n": 1}, {"n": 2}]',
    b'{"n": 1, "s": "two\nlines"}',
    b'{"n": 1, "s": "two\rlines"}',
    b'{"n": 1, "s": "open',
    b"\x00\x00\x00\x00\x01\x02\x06abc\x0a\xff",
    b"null",
    b"21.5",
    b'{"n": "many"}',
    b"[" * 5000,
    None,
]


@pytest.mark.parametrize("codec", [0, 1])
def test_a_malformed_record_is_listed_and_spares_its_neighbours(db, kafka, codec):
    job = f"copy{codec}"
    db(f"""CREATE TABLE t (n INT, s STRING, place BIGINT METADATA FROM 'offset') WITH ('partitions' = '2');
           CREATE MATERIALIZED VIEW {job} AS SELECT * FROM t WHERE n % 5 <> 0""")
    rng, good, bad, sent = random.Random(codec), [], {}, []
    for offset in range(1500):
        if rng.random() < 0.2:
            bad[offset] = rng.choice(MALFORMED)
            sent.append(record(bad[offset], key=rng.choice([None, '{"n":1}'])))
        else:
            good.append((offset, "a\nb", offset))
            text = json.dumps({"n": offset, "s": "a\nb"}, indent=rng.choice([None, None, 2]))
            sent.append(text.replace("\n", rng.choice(["\n", "\r\n"])) + rng.choice(["", "\n"]))
    assert set(bad.values()) == set(MALFORMED)
    while sent:
        count = rng.choice([1, 3, 400])
        kafka.produce("t", *sent[:count], partition=1, codec=codec)
        del sent[:count]
    assert db("SELECT * FROM t ORDER BY n") == good
    assert db(f"SELECT * FROM {job} ORDER BY n") == [row for row in good if row[0] % 5]
    assert {offset: value for offset, (value, _) in rejected(db, job).items()} == {
        offset: "" if value == b"" else value for offset, value in bad.items()
    }
    assert all(error for _, error in rejected(db, job).values())
    assert db(f"SELECT DISTINCT source_partition FROM weir.rejected_rows WHERE job = '{job}'") == [(1,)]
    counts = f"SELECT state, rows_read, rows_rejected FROM weir.jobs WHERE name = '{job}'"
    eventually(lambda: db(counts) == [("running", 1500, len(bad))])


def test_huge_records_and_batches(db, kafka):
    db("CREATE TABLE t (n INT, s STRING); CREATE MATERIALIZED VIEW big AS SELECT n, CHAR_LENGTH(s) AS len FROM t")
    kafka.produce("t", json.dumps({"n": 1, "s": "x" * 1_200_000}), b"\x01" * 1_200_000, '{"n":2}', codec=1)
    assert db("SELECT * FROM big ORDER BY n") == [(1, 1_200_000), (2, None)]
    assert rejected(db, "big")[1][0] == b"\x01" * 2**20
    kafka.produce("t", *['{"n":3}'] * 70_000)
    assert db("SELECT COUNT(*), MAX(_offset) FROM t WHERE n = 3") == [(70_000, 70_002)]


@pytest.mark.parametrize("value", ["", None, "{"])
def test_on_error_fail_names_the_offset(db, kafka, value):
    db("CREATE TABLE t (n INT, s STRING) WITH ('on-error' = 'fail')")
    kafka.produce("t", '{"n":1}', value, "worse", "")
    db.refuses("SELECT * FROM t", "t, partition 0, offset 1: ")


@pytest.mark.parametrize(
    ("column", "sent", "rows"),
    [
        ("DOUBLE", ["21.5", " -3\n", '{"v": 4}', '"5"', "warm", "1,2", "", '1,"v":2'], [21.5, -3, 4, 5]),
        (
            "STRING",
            ["plain text", 'say "hi"\nbye', '"quoted"', "21.50", '{"v": "x"}', "{broken", b"\xff", b"\0\x06abc", " "],
            ["plain text", 'say "hi"\nbye', "quoted", "21.50", "x"],
        ),
        ("ARRAY<INT>", ["[1,\n2]", "3"], [[1, 2]]),
        ("INT PRIMARY KEY NOT ENFORCED", ["7", "8", '7,"_op":"-D"'], [7, 8]),
    ],
)
def test_a_bare_payload_fills_the_only_column(db, kafka, column, sent, rows):
    db(f"CREATE TABLE t (v {column}, k STRING METADATA FROM 'key' VIRTUAL)")
    kafka.produce("t", *sent)
    assert [v for (v,) in db("SELECT v FROM t ORDER BY _offset")] == rows


def test_the_format_raw(db, kafka):
    db("""CREATE TABLE blobs (v BYTES) WITH ('format' = 'raw');
          CREATE TABLE lines (k STRING METADATA FROM 'key', v STRING) WITH ('format' = 'raw');
          CREATE MATERIALIZED VIEW texts AS SELECT v FROM lines""")
    values = [b'{"a":\n1}', b"", None, b"\xff\x00", b'"x"']
    kafka.produce("blobs", *values)
    kafka.produce("lines", *values)
    assert [v for (v,) in db("SELECT v FROM blobs ORDER BY _offset")] == values
    assert db("SELECT v FROM lines ORDER BY _offset") == [('{"a":\n1}',), ("",), (None,), ('"x"',)]
    assert db.one("SELECT COUNT(*) FROM blobs") == 5
    assert rejected(db, "texts") == {3: (b"\xff\x00", "the record is not UTF-8")}
    db("INSERT INTO lines VALUES ('a', 'one\ntwo'), ('b', NULL), ('', '')")
    assert [(r.key, r.value) for r in kafka.fetch("lines")[5:]] == [(b"a", b"one\ntwo"), (b"b", None), (b"", b"")]


@pytest.mark.parametrize(
    ("table", "phrase"),
    [
        ("(a STRING, b STRING) WITH ('format' = 'raw')", "needs one stored column"),
        ("(a INT) WITH ('format' = 'raw')", "of STRING or BYTES"),
        ("(a STRING PRIMARY KEY NOT ENFORCED) WITH ('format' = 'raw')", "not supported with a PRIMARY KEY"),
        ("(a INT) WITH ('key.format' = 'json', 'key.fields' = 'a')", "'key.format' is not supported"),
        ("(a INT) WITH ('value.fields-include' = 'ALL')", "'value.fields-include' is not supported"),
        ("(a INT, h INT METADATA FROM 'headers')", "the metadata 'headers': cannot cast"),
    ],
)
def test_refusals(db, table, phrase):
    db.refuses(f"CREATE TABLE t {table}", phrase)


@pytest.mark.parametrize(
    ("kind", "ids", "keys"),
    [
        ("INT", [1, 2, 3, 4], ['{"id": 1}', "2", '"3"', '{\n"n": "x", "ID": 4, "_op": "+I"}']),
        ("STRING", ["a", "b", 'c "d"', "null", "7.0", "{x"], ['{"id":"a"}', '"b"', 'c "d"', "null", "7.0", "{x"]),
    ],
)
def test_a_tombstone_deletes_its_key(db, kafka, kind, ids, keys):
    job = f"kept_{kind}"
    db(f"""CREATE TABLE t (n INT NOT NULL, id {kind} PRIMARY KEY NOT ENFORCED)
           WITH ('json.fail-on-missing-field' = 'true'); CREATE MATERIALIZED VIEW {job} AS SELECT * FROM t""")
    kafka.produce("t", *[json.dumps({"id": each, "n": 1}) for each in [*ids, 99]])
    assert db.one(f"SELECT COUNT(*) FROM {job}") == len(ids) + 1
    kafka.produce("t", *[record(None, key) for key in [None, "{}", b"\0\0\0c", *keys]])
    assert db("SELECT * FROM t") == db(f"SELECT * FROM {job}") == [(1, type(ids[0])(99))]
    assert [error for _, (_, error) in sorted(rejected(db, job).items())] == [
        "the record has neither a value nor a key",
        'the tombstone\'s key {} has no "id"',
        "the tombstone's key is neither JSON nor text",
    ]


def test_a_key_of_several_columns_needs_an_object(db, kafka):
    db("CREATE TABLE t (a INT, b STRING, PRIMARY KEY (a, b) NOT ENFORCED); INSERT INTO t VALUES (1, 'x'), (1, 'y')")
    kafka.produce("t", record(None, "1"), record(None, '{"b":"y","a":1}'))
    assert db("SELECT * FROM t") == [(1, "x")]


def test_debezium_tombstones_are_passed_over(db, kafka):
    db("""CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED) WITH ('format' = 'debezium-json', 'on-error' = 'fail')""")
    events = [{"op": "c", "after": {"id": 1}}, {"op": "c", "after": {"id": 2}}, {"op": "d", "before": {"id": 1}}]
    kafka.produce("t", *map(json.dumps, events), record(None, '{"id":1}'), record(None, '{"id":2}'), None)
    assert db("SELECT * FROM t") == [(2,)]


def test_a_field_forges_neither_an_op_nor_metadata(db, kafka):
    db("CREATE TABLE t (n INT, s STRING, `key` STRING METADATA, `offset` BIGINT METADATA)")
    kafka.produce("t", '{"n":1}', '{"n":1,"_op":"-D","key":"forged","offset":9,"_offset":9,"_partition":9}')
    kafka.produce("t", record(None, '{"n":1}'))
    assert db("SELECT n, `key`, `offset`, _partition, _offset FROM t") == [(1, None, 0, 0, 0), (1, None, 1, 0, 1)]


@pytest.mark.parametrize("watermark", ["", ", WATERMARK FOR ts AS ts"])
def test_the_last_to_arrive_wins_in_whichever_partition(server, watermark):
    db, kafka, rng = Client(server), Records(server), random.Random(3)
    latest = (
        "SELECT id, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY n DESC) AS r FROM log) WHERE r = 1"
    )
    db(f"""CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'
                           {watermark}) WITH ('partitions' = '3');
           CREATE TABLE log (id INT, n INT) WITH ('partitions' = '3');
           CREATE MATERIALIZED VIEW early AS SELECT id, n FROM t; CREATE MATERIALIZED VIEW deduplicated AS {latest}""")
    rows, seen = {}, {}
    for n in range(120):
        key, partition = rng.randrange(12), rng.randrange(3)
        rows[key] = None if rng.random() < 0.3 else n
        value = json.dumps({"id": key, "n": n})
        kafka.produce("t", record(None if rows[key] is None else value, str(key)), partition=partition)
        kafka.produce("log", value, partition=partition)
        seen[key] = n
    db("CREATE MATERIALIZED VIEW late AS SELECT id, n FROM t")
    server.kill()
    server.start()
    db, expected = Client(server), sorted((key, n) for key, n in rows.items() if n is not None)
    for name in ["t", "early", "late"]:
        assert db(f"SELECT id, n FROM {name} ORDER BY id") == expected, name
    assert db("SELECT * FROM deduplicated ORDER BY id") == sorted(db(latest)) == sorted(seen.items())


def test_the_gaps_that_compaction_leaves(server):
    kafka = Records(server)
    create(kafka, "t", configs={"cleanup.policy": "compact", "segment.bytes": "4000"})
    for start in range(0, 1000, 50):
        keys = {n: str(n) if n % 10 == 0 and n < 500 else "again" for n in range(start, start + 50)}
        kafka.produce("t", *(record(str(n), key, time=NOON + 1000 * n) for n, key in keys.items()))
    server.stop()  # or compaction would wait for the next checkpoint
    server.start()
    db, kafka = Tracer(server), Records(server)
    eventually(lambda: [r.offset for r in kafka.fetch("t")[:50]] == [*range(0, 500, 10)])
    seconds = "SELECT window_start, COUNT(*) AS n FROM tumble(t, ts, INTERVAL '100' SECOND)"
    db(f"""CREATE TABLE t (n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts);
           CREATE MATERIALIZED VIEW v AS {seconds} WHERE n < 990 GROUP BY window_start, window_end""")
    assert db("SELECT n FROM v ORDER BY window_start LIMIT 5") == [(10,)] * 5
    eventually(lambda: db.one("SELECT MAX(end_offset) FROM weir.time_spans") == 1000)
    period = f"ts >= TO_TIMESTAMP_LTZ({NOON + 195_000}, 3) AND ts < TO_TIMESTAMP_LTZ({NOON + 225_000}, 3)"
    assert db(f"SELECT n, _offset FROM t WHERE {period}") == [(200, 200), (210, 210), (220, 220)]
    assert [(path.fate, path.record) for path in db.paths(210, table="t")] == [("used", "210")]
    assert "compaction has removed" in db.paths(211, table="t")[0].reason
    server.kill()
    server.start()
    assert Client(server)("SELECT n FROM v ORDER BY window_start LIMIT 5") == [(10,)] * 5


def test_explain_row_tells_of_any_record(db, kafka):
    db("""CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, n INT); CREATE MATERIALIZED VIEW traced AS SELECT * FROM t;
          CREATE TABLE events (id INT) WITH ('format' = 'debezium-json');
          CREATE MATERIALIZED VIEW v AS SELECT * FROM events""")
    kafka.produce("t", '{"id":1}', "", b"\xff", None, record(None, "1"))
    kafka.produce("events", record(None, "1"))
    db("SELECT * FROM traced, v")
    assert [(path.fate, path.record) for offset in range(5) for path in db.paths(offset, "traced", "t")] == [
        ("used", '{"id":1}'),
        ("rejected", None),
        ("rejected", "\\xff"),
        ("rejected", None),
        ("used", "1"),
    ]
    assert db.row(0).reason == "The record holds no row."


def test_the_gaps_that_transactions_leave(server):
    """An open transaction is no lag either, or it would wait for itself."""
    db = Tracer(server)
    db("""CREATE TABLE events (n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts)
          WITH ('max-lag' = '1'); CREATE MATERIALIZED VIEW v AS SELECT n FROM events; SELECT * FROM v""")
    producer = Producer({"bootstrap.servers": f"127.0.0.1:{server.kafka_port}", "transactional.id": "gaps"})
    producer.init_transactions()
    producer.list_topics("events")
    for first, end in [
        (0, producer.commit_transaction),
        (4, producer.abort_transaction),
        (8, producer.commit_transaction),
    ]:
        producer.begin_transaction()
        for n in range(first, first + 3):
            producer.produce("events", str(n), timestamp=NOON + 1000 * n)
            assert producer.flush() == 0
        end()
    eventually(lambda: db("SELECT rows_read, lag FROM weir.jobs") == [(6, 0)])
    eventually(lambda: db.one("SELECT MAX(end_offset) FROM weir.time_spans") == 12)
    later = f"SELECT n, _offset FROM events WHERE ts > TO_TIMESTAMP_LTZ({NOON + 1500}, 3)"
    assert db(later) == [(n, n) for n in (2, 8, 9, 10)]
    assert db.fates(12) == [*["used"] * 3, *[None] * 5, *["used"] * 3, None]
    assert "a transaction's marker" in db.row(3).reason
