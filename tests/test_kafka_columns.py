"""Metadata columns: a record's key, headers and timestamp, as SQL reads and writes them."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from kafka.partitioner.default import murmur2

from records import NOON, Records, record

T0 = datetime(2026, 3, 2, 12, tzinfo=UTC)
SINK = """(k STRING METADATA FROM 'key', n INT, h MAP<STRING, STRING> METADATA FROM 'headers',
           place BIGINT METADATA FROM 'offset', ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', s STRING)"""


@pytest.fixture
def db(tracer):
    return tracer


@pytest.fixture
def kafka(shared_server):
    client = Records(shared_server)
    yield client
    client.close()


def test_each_is_read(db, kafka):
    db("""CREATE TABLE t (n INT, `key` BYTES METADATA, headers MAP<STRING, BYTES> METADATA,
                          ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', `partition` INT METADATA,
                          topic STRING METADATA, kind STRING METADATA FROM 'timestamp-type',
                          epoch INT METADATA FROM 'leader-epoch') WITH ('partitions' = '2')""")
    headers = [("a", b"first"), ("A", b""), ("none", None), ("a", b"\xff")]
    kafka.produce("t", record("1", b"\0\xff", headers), record("2", b"", time=NOON + 5), "3", partition=1)
    assert db("SELECT n, `key`, ts, CARDINALITY(headers) FROM t ORDER BY n") == [
        (1, b"\0\xff", T0, 3),
        (2, b"", T0 + timedelta(milliseconds=5), 0),
        (3, None, T0, 0),
    ]
    assert db("SELECT name, v FROM t, UNNEST(headers) AS h (name, v)") == [("a", b"\xff"), ("A", b""), ("none", None)]
    assert db("SELECT headers['a'], MAP_KEYS(headers) FROM t WHERE n = 1") == [(b"\xff", ["a", "A", "none"])]
    assert db("SELECT DISTINCT `partition`, topic, kind, epoch FROM t") == [(1, "t", "CreateTime", 0)]


def test_text_columns_reject_what_is_not_text(db, kafka):
    db("""CREATE TABLE t (n INT, k STRING METADATA FROM 'key', h MAP<STRING, STRING> METADATA FROM 'headers');
          CREATE MATERIALIZED VIEW textual AS SELECT n, k, h['trace'] AS trace FROM t""")
    kafka.produce("t", record("1", b"\xff"), record("2", "é", [("trace", b"x")]), record("3", "", [("b", b"\xff")]))
    assert db("SELECT * FROM textual") == [(2, "é", "x")]
    assert db("SELECT source_offset, error FROM weir.rejected_rows WHERE job = 'textual' ORDER BY 1") == [
        (0, "the record's key is not UTF-8"),
        (2, 'the header "b" is not UTF-8'),
    ]
    assert db.one("SELECT SUM(n) FROM t") == 6


def test_the_timestamp_as_event_time(db, kafka):
    db("""CREATE TABLE t (n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts);
          CREATE MATERIALIZED VIEW minutes AS
          SELECT window_start, SUM(n) AS n FROM tumble(t, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end""")
    for n, time in [
        (1, NOON),
        (10, -1),
        (20, 2**62),
        (30, 200_000_000_000_000),
        (2, NOON + 59_000),
        (4, NOON + 60_000),
    ]:
        kafka.produce("t", record(str(n), time=time))
    assert db("SELECT * FROM minutes") == [(datetime(2026, 3, 2, 12), 3)]
    assert db("SELECT source_offset FROM weir.rejected_rows WHERE job = 'minutes' ORDER BY 1") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("way", ["values", "parameters", "copy", "job"])
def test_key_headers_and_timestamp_are_written(db, kafka, way):
    db(f"CREATE TABLE t {SINK} WITH ('partitions' = '5'); CREATE TABLE numbers (n INT)")
    row = "'key-' || CAST({0} AS STRING), {0}, MAP['a', 'b', 'none', NULL], TO_TIMESTAMP_LTZ({1} + {0}, 3), 'x'"
    if way == "values":
        db("INSERT INTO t VALUES " + ", ".join(f"({row.format(n, NOON)})" for n in range(20)))
    elif way == "job":
        db(f"INSERT INTO t SELECT {row.format('n', NOON)} FROM numbers")
        db.connection.execute("INSERT INTO numbers VALUES " + ", ".join(f"({n})" for n in range(20)))
    else:
        rows = [(f"key-{n}", n, '{"a":"b","none":null}', T0 + timedelta(milliseconds=n), "x") for n in range(20)]
        if way == "copy":
            db.copy("t", rows)
        else:
            db.connection.cursor().executemany("INSERT INTO t VALUES (%s, %s, %s, %s, %s)", rows)
    assert db.one("SELECT COUNT(*) FROM t WHERE k = 'key-' || CAST(n AS STRING) AND h['a'] = 'b'") == 20
    found = [(p, r.key, r.value, r.headers, r.timestamp) for p in range(5) for r in kafka.fetch("t", p)]
    keys = [f"key-{n}".encode() for n in range(20)]
    assert sorted(found) == sorted(
        ((murmur2(key) & 0x7FFFFFFF) % 5, key, b'{"n":%d,"s":"x"}' % n, [("a", b"b"), ("none", None)], NOON + n)
        for n, key in enumerate(keys)
    )


def test_what_is_left_out_or_cannot_be_written(db, kafka):
    db(f"""CREATE TABLE t {SINK}; CREATE TABLE v (n INT, k STRING METADATA FROM 'key' VIRTUAL);
           CREATE TABLE keyed (n INT PRIMARY KEY NOT ENFORCED, k STRING METADATA FROM 'key');
           CREATE TABLE twice (n INT, a STRING METADATA FROM 'key', b BYTES METADATA FROM 'key')""")
    before = db.one("SELECT NOW()").timestamp() * 1000
    db("INSERT INTO t (n) VALUES (1); INSERT INTO v VALUES (1)")
    [written] = kafka.fetch("t")
    assert (written.key, written.headers) == (None, [])
    assert before - 1 <= written.timestamp <= db.one("SELECT NOW()").timestamp() * 1000 + 1
    db.refuses("INSERT INTO v (n, k) VALUES (1, 'a')", 'read-only metadata column "k"')
    db.refuses("INSERT INTO t (place) VALUES (1)", 'read-only metadata column "place"')
    db.refuses("INSERT INTO keyed VALUES (1, 'a')", "since the PRIMARY KEY does", "VIRTUAL")
    db.refuses("INSERT INTO twice (n) VALUES (1)", "since another column does")


def test_the_topics_of_a_view_and_of_a_keyed_sink(db, kafka):
    counts = "SELECT shop, COUNT(*) AS n{} FROM orders GROUP BY shop"
    db(f"""CREATE TABLE orders (id INT PRIMARY KEY NOT ENFORCED, shop STRING);
           CREATE TABLE t (shop STRING PRIMARY KEY NOT ENFORCED, n BIGINT,
                           h MAP<STRING, STRING> METADATA FROM 'headers');
           CREATE MATERIALIZED VIEW counts AS {counts.format("")};
           INSERT INTO t {counts.format(", MAP['by', 'weir']")}""")
    before = db.one("SELECT NOW()").timestamp() * 1000
    for change in ['{"id":1,"shop":"a"}', '{"id":2,"shop":"a"}', record(None, "1"), record(None, "2")]:
        kafka.produce("orders", change)
        db("SELECT * FROM counts, t")
    for topic in ["counts", "t"]:
        records = kafka.fetch(topic)
        assert {r.key for r in records} == {b'{"shop":"a"}'}
        assert [r.value and json.loads(r.value) for r in records] == [*({"shop": "a", "n": n} for n in (1, 2, 1)), None]
        assert all(before - 1 <= r.timestamp <= db.one("SELECT NOW()").timestamp() * 1000 + 1 for r in records)
    assert kafka.fetch("t")[0].headers == [("by", b"weir")]
