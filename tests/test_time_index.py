"""Queries that pass over spans of a topic, or row groups of a view, against the same queries reading everything."""

import random
import re
from datetime import datetime, timedelta

import psycopg
import pytest

from serving import eventually

EPOCH, UNIX, MILLI = datetime(2024, 3, 1), datetime(1970, 1, 1), timedelta(milliseconds=1)
WATERMARK = "WATERMARK FOR ts AS ts - INTERVAL '5' MINUTE"
PAD = "x" * 1000  # so that about 130 rows make a span


def at(minutes):
    return EPOCH + timedelta(minutes=minutes)


class Client:
    def __init__(self, server):
        self.server, self.connection, self.notices = server, None, []
        self.reconnect()

    def reconnect(self):
        if self.connection:
            self.connection.close()
        self.connection = self.server.connect()
        self.connection.add_notice_handler(lambda notice: self.notices.append(notice.message_primary))
        self.connection.execute("SET 'query.count-reads' = 'true'")

    def sql(self, text):
        self.notices.clear()
        cursor = self.connection.execute(text)
        return cursor.fetchall() if cursor.description else []

    def read(self, text):
        """The query's rows, and how many it read for them."""
        rows = self.sql(text)
        return rows, self.noted(r"Rows read: (\d+)")

    def noted(self, pattern):
        return sum(int(found[1]) for notice in self.notices if (found := re.match(pattern, notice)))

    def copy(self, table, rows):
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def await_index(self, table):
        ends = f"SELECT partition_number, MAX(end_offset) FROM weir.%s WHERE name = '{table}' GROUP BY 1 ORDER BY 1"
        eventually(lambda: self.sql(ends % "time_spans") == self.sql(ends % "topics"), "the index")

    def compare(self, query, condition):
        """Runs a query as it is, and with a condition that means the same and bounds nothing."""
        whole, all_read = self.read(query.format(f"({condition}) IS TRUE"))
        rows, read = self.read(query.format(condition))
        assert rows == whole, query.format(condition)
        return rows, read, all_read


@pytest.fixture
def client(server):
    client = Client(server)
    yield client
    client.connection.close()


def events(rng, count):
    """One a minute, a little out of order, with a few that are late or that jump ahead and make others late."""
    for number in range(count):
        skew = rng.choices([rng.uniform(-8, 0), -rng.uniform(8, 300), rng.uniform(5, 200)], [500, 2, 1])[0]
        yield number, rng.randrange(4), at(round(number + skew)), PAD


QUERIES = [
    "SELECT COUNT(*), SUM(id) FROM {t} WHERE {{0}}",
    "SELECT id FROM {t} WHERE {{0}} LIMIT 40",
    "SELECT id FROM {t} WHERE {{0}} ORDER BY k",
    "SELECT k, LISTAGG(CAST(id AS STRING)) FROM {t} WHERE {{0}} GROUP BY k ORDER BY k",
    "SELECT * FROM (SELECT window_start AS ts, SUM(id) FROM tumble({t}, ts, INTERVAL '20' MINUTE)"
    " GROUP BY window_start, window_end) WHERE {{0}} ORDER BY 1",
    "SELECT * FROM (SELECT window_end AS ts, k, SUM(id) FROM hop({t}, ts, INTERVAL '30' MINUTE, INTERVAL '90' MINUTE)"
    " GROUP BY window_start, window_end, k) WHERE {{0}} ORDER BY 1, 2",
    "SELECT id, SUM(id) OVER (PARTITION BY k ORDER BY ts ROWS 3 PRECEDING) FROM {t} WHERE {{0}} ORDER BY 1",
    "SELECT a.id, b.id FROM (SELECT * FROM {t} WHERE {{0}}) a LEFT JOIN (SELECT * FROM one WHERE {{0}}) b"
    " ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '3' MINUTE ORDER BY 1, 2",
    "SELECT a.id, b.k FROM (SELECT * FROM {t} WHERE {{0}}) a JOIN (SELECT * FROM one WHERE {{0}}) b ON a.id = b.id"
    " ORDER BY 1",
]


def random_range(rng, count):
    first = rng.randrange(count)
    return rng.choice(
        [
            f"ts >= '{at(first)}' AND ts < '{at(first + rng.randrange(300))}'",
            f"ts BETWEEN '{at(first)}' AND '{at(first + rng.randrange(300))}'",
            f"ts > '{at(count - first // 4)}'",
            f"ts <= '{at(first // 4)}'",
        ]
    )


def compare_at_random(client, rng, tables, queries, count):
    """Gives the share of comparisons that had rows, and the share in which fewer were read."""
    outcomes = [
        client.compare(query.format(t=table), random_range(rng, count)) for query in queries for table in tables
    ]
    filled, pruned = sum(bool(rows) for rows, _, _ in outcomes), sum(read < whole for _, read, whole in outcomes)
    return filled / len(outcomes), pruned / len(outcomes)


@pytest.mark.threads
def test_pruned_queries_give_the_rows_of_a_full_scan(client):
    rng = random.Random(5)
    for table, partitions in ("one", 1), ("three", 3):
        client.sql(
            f"CREATE TABLE {table} (id INT, k INT, ts TIMESTAMP(3), pad STRING, {WATERMARK})"
            f" WITH ('partitions' = '{partitions}')"
        )
        rows = list(events(rng, 2500))
        for first in range(0, 2500, 330):  # each copy ends in a batch that makes a span
            client.copy(table, rows[first : first + 330])
            if first in (660, 1650):  # a span that is ahead of its time, and makes rows late even if it is skipped
                client.copy(table, [(-1, 0, at(first + 650), PAD)] * 70 * partitions)
    client.await_index("one")
    client.await_index("three")
    client.sql("SELECT COUNT(*) FROM tumble(three, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end")
    assert client.noted(r"(\d+) rows were late") > 50
    filled, pruned = compare_at_random(client, rng, ["one", "three"], QUERIES * 2, 2500)
    assert filled > 0.7
    assert pruned > 0.8
    for query in QUERIES[4:8]:
        for table in "one", "three":
            client.compare(query.format(t=table), f"ts BETWEEN '{at(1100)}' AND '{at(1200)}'")


def test_queries_of_views_give_the_rows_of_a_full_scan(client):
    rng = random.Random(6)
    client.sql(f"CREATE TABLE t (id INT, k INT, ts TIMESTAMP(3), {WATERMARK})")
    client.sql("CREATE MATERIALIZED VIEW one AS SELECT * FROM t")
    client.sql("CREATE MATERIALIZED VIEW latest AS SELECT id, MAX(k) AS k, MAX(ts) AS ts FROM t GROUP BY id")
    client.copy("t", (event[:3] for event in events(rng, 9000)))
    client.copy("t", ((rng.randrange(9000), 9, at(rng.randrange(9000))) for _ in range(3)))
    filled, pruned = compare_at_random(client, rng, ["one"], QUERIES, 9000)
    assert filled > 0.8
    assert pruned > 0.8
    filled, pruned = compare_at_random(client, rng, ["latest"], QUERIES[:1] * 5, 9000)
    assert pruned > 0.5
    for key in 0, 4321, 9000:
        rows, read, _ = client.compare("SELECT id, SUM(k) FROM latest WHERE {0} GROUP BY id", f"id = {key}")
        assert read == len(rows) == (key < 9000)


def fill(client, table, columns, rows):
    client.sql(f"CREATE TABLE {table} (pad STRING, {columns})")
    client.copy(table, ((PAD, *row) for row in rows))


def hours(count="*"):
    return (
        f"SELECT * FROM (SELECT window_start AS w, COUNT({count}) FROM tumble(t, ts, INTERVAL '1' HOUR)"
        " GROUP BY window_start, window_end) WHERE {0} ORDER BY 1"
    )


def test_rows_that_may_belong_to_any_time_are_always_read(client):
    rows = [(str(at(minute)),) for minute in range(1500)]
    rows[100], rows[400], rows[700] = ("soon",), (None,), ("2999-01-01 00:00:00",)
    fill(client, "t", f"written STRING, ts AS CAST(written AS TIMESTAMP(3)), {WATERMARK}", rows)
    client.await_index("t")
    assert client.sql("SELECT COUNT(*) FROM weir.time_spans WHERE always_read") == [(3,)]

    query = "SELECT written FROM t WHERE {0} ORDER BY ts"
    rows, read, whole = client.compare(query, f"ts >= '{at(1440)}'")
    assert (len(rows), client.noted(r"(\d+) rows were rejected")) == (60, 2)
    assert read < whole / 2
    assert client.sql("SELECT COUNT(*) FROM t WHERE ts > '2998-01-01 00:00:00'") == [(1,)]


def test_a_row_that_the_query_rejects_moves_no_watermark(client):
    client.sql("CREATE TABLE t (pad STRING, ts TIMESTAMP(3), written STRING, n AS CAST(written AS INT))")
    client.copy("t", [(PAD, at(1400), "many")] * 70)
    client.copy("t", ((PAD, at(minute), "1") for minute in range(1500)))
    client.sql(f"ALTER TABLE t ADD {WATERMARK}")
    client.await_index("t")
    for count, expected in ("n", [(at(600), 60)]), ("*", []):
        rows, read, whole = client.compare(hours(count), f"w = '{at(600)}'")
        assert rows == expected
        assert read < whole / 2
    with pytest.raises(psycopg.DataError, match="many"):
        client.sql(f"SELECT n FROM t /*+ OPTIONS('on-error' = 'fail') */ WHERE ts > '{at(1450)}'")


@pytest.mark.parametrize(
    ("columns", "value", "pruned_in_utc", "pruned_in_zone"),
    [
        ("ts TIMESTAMP(3)", str, True, True),
        ("ts TIMESTAMP_LTZ(6)", lambda time: f"{time}+00", True, True),
        ("ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3)", lambda time: (time - UNIX) // MILLI, True, True),
        ("s BIGINT, ts AS TO_TIMESTAMP(FROM_UNIXTIME(s))", lambda time: (time - UNIX) // MILLI // 1000, True, False),
    ],
    ids=["wall-clock", "instant", "epoch", "computed"],
)
def test_a_session_in_another_zone(client, columns, value, pruned_in_utc, pruned_in_zone):
    times = [at(30 * number - 600 * (number % 97 == 0)) for number in range(1000)]
    fill(client, "t", f"{columns}, {WATERMARK}", ((value(time),) for time in times))
    client.await_index("t")
    for zone, pruned in ("UTC", pruned_in_utc), ("America/New_York", pruned_in_zone), ("+14:00", pruned_in_zone):
        client.sql(f"SET 'table.local-time-zone' = '{zone}'")
        rows, read, whole = client.compare(hours(), f"w >= '{at(13000)}' AND w < '{at(15000)}'")
        assert len(rows) > 30
        assert (read < whole) == pruned


def test_tables_and_hints_that_are_read_whole(client):
    rows = [(minute % 700, at(minute)) for minute in range(1000)]
    fill(client, "keyed", f"id INT PRIMARY KEY NOT ENFORCED, ts TIMESTAMP(3), {WATERMARK}", rows)
    clock = "ts AS CASE WHEN RAND() < 2 THEN sent END"
    fill(client, "volatile", f"id INT, sent TIMESTAMP(3), {clock}, {WATERMARK}", rows)
    fill(client, "t", f"id INT, ts TIMESTAMP(3), {WATERMARK}", rows)
    client.await_index("t")
    assert client.sql("SELECT DISTINCT name FROM weir.time_spans") == [("t",)]
    for table, count in ("keyed", 0), ("volatile", 100), ("t /*+ OPTIONS('max-future' = '1 d') */", 100):
        assert client.read(f"SELECT COUNT(*) FROM {table} WHERE ts < '{at(100)}'") == ([(count,)], 1000)

    offsets = "'scan.startup.mode' = 'specific-offsets', 'scan.startup.specific-offsets' = '333'"
    rows, read, whole = client.compare(f"SELECT id FROM t /*+ OPTIONS({offsets}) */ WHERE {{0}}", f"ts > '{at(997)}'")
    assert rows == [(298,), (299,)]
    assert read < whole == 667


@pytest.mark.threads
def test_the_index_follows_its_table(server, client):
    def spans():
        return client.sql("SELECT * FROM weir.time_spans")

    def reads_little(column):
        rows, read, whole = client.compare("SELECT COUNT(*) FROM t WHERE {0}", f"{column} >= '{at(990)}'")
        assert rows == [(10,)]
        return read < whole / 2

    rows = [(at(minute), at(999 - minute)) for minute in range(1000)]
    fill(client, "t", f"ts TIMESTAMP(3), other TIMESTAMP(3), {WATERMARK}", rows)
    client.await_index("t")
    before = spans()
    server.kill()
    server.start()
    client.reconnect()
    assert spans() == before
    client.sql("ALTER TABLE t DROP pad")
    assert reads_little("ts")

    client.sql("ALTER TABLE t MODIFY WATERMARK FOR other AS other")
    eventually(lambda: reads_little("other"), "the new index")
    assert not reads_little("ts")
    client.sql("ALTER TABLE t DROP WATERMARK")
    eventually(lambda: not spans(), "the index to go")
    client.sql(f"ALTER TABLE t ADD {WATERMARK}")
    eventually(lambda: spans() == before, "the first index")

    client.sql("DROP TABLE t")
    server.stop()
    assert b"times/" not in (server.data_dir / "checkpoint").read_bytes()
