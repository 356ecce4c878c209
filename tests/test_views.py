"""Materialized views and jobs in a server: live results, views on views, whole commits, backfills and failures."""

import json
import random
import threading
from collections import Counter
from decimal import Decimal

import pytest

from serving import eventually, sleeps_for
from viewing import MINUTES, SALES, TOTALS, Client, Subscriber, apply_changes, at


@pytest.fixture
def db(server):
    client = Client(server)
    client(SALES)
    return client


def state_of(db, job):
    return db.one("SELECT state FROM weir.jobs WHERE name = %s", [job])


def test_a_connection_sees_each_of_its_inserts_through_a_chain_of_views(db):
    db(f"""CREATE MATERIALIZED VIEW totals AS {TOTALS};
           CREATE MATERIALIZED VIEW big AS SELECT shop, total FROM totals WHERE total >= 10;
           CREATE MATERIALIZED VIEW overall AS SELECT COUNT(*) AS shops, SUM(total) AS total FROM big""")
    assert db("SELECT * FROM overall") == [(0, None)]
    model, rng = Counter(), random.Random(1)
    for second in range(60):
        shop, amount = rng.choice("abc"), rng.randint(-8, 10)
        db("INSERT INTO sales VALUES (%s, %s, %s)", [shop, amount, at(second)])
        model[shop] += amount
        big = [total for total in model.values() if total >= 10]
        assert db("SELECT total FROM totals WHERE shop = %s", [shop]) == [(model[shop],)]
        assert db("SELECT * FROM overall") == [(len(big), sum(big) if big else None)]


def test_so_does_any_other_connection_while_the_view_keeps_up(server, db):
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}; CREATE MATERIALIZED VIEW copied AS TABLE totals")
    other = Client(server)
    other("SET 'query.catch-up' = '1 min'")
    for batch in range(1, 6):
        db.sell(*[(f"shop {i}", 1, 0) for i in range(5000)])
        assert other("SELECT n FROM copied WHERE shop = 'shop 4999'") == [(batch,)]


def test_a_window_shows_when_the_watermark_closes_it_and_time_travels_to_the_next_view(db):
    db(f"""CREATE MATERIALIZED VIEW minutes AS {MINUTES};
           CREATE MATERIALIZED VIEW hours AS SELECT window_start, SUM(total) AS total
           FROM tumble((SELECT window_time AS t, total FROM minutes), t, INTERVAL '1' HOUR)
           GROUP BY window_start, window_end""")
    db.sell(("a", 1, 10), ("a", 2, 64))
    assert db("SELECT * FROM minutes") == []
    db.sell(("a", 4, 65))
    assert db("SELECT window_start, total FROM minutes") == [(at(0), 1)]
    assert db("SELECT * FROM hours") == []
    db.sell(("a", 8, 3605))
    assert db("SELECT * FROM hours") == [(at(0), 7)]


@pytest.mark.parametrize("made", ["before", "after"])
def test_a_row_is_as_late_through_a_view_as_it_is_without(db, made):
    windows = """CREATE MATERIALIZED VIEW windows AS SELECT window_start, SUM(amount) AS total
                 FROM tumble(positive, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end"""
    db("CREATE MATERIALIZED VIEW positive AS SELECT * FROM sales WHERE amount > 0")
    if made == "before":
        db(windows)
    db.sell(("a", 1, 10), ("a", -1, 70), ("a", 2, 20), ("a", 4, 80), ("a", -1, 200))
    if made == "after":
        db(windows)
    assert db("SELECT * FROM windows ORDER BY 1") == [(at(0), 1), (at(60), 4)]
    [(source, record)] = db("SELECT source, record FROM weir.late_rows WHERE job = 'windows'")
    assert (source, json.loads(record)["amount"]) == ("positive", 2)


def test_every_type_passes_through_a_table_and_two_views(server):
    db = Client(server)
    db("""CREATE TABLE t (b BOOLEAN, i TINYINT, d DECIMAL(30, 4), f FLOAT, g DOUBLE, s STRING, y BYTES, e DATE,
                          m TIME(3), z TIMESTAMP_LTZ(6), a ARRAY<INT>, r ROW<x STRING, y ARRAY<DOUBLE>>,
                          p MAP<STRING, INT>);
          CREATE MATERIALIZED VIEW first AS SELECT * FROM t;
          CREATE MATERIALIZED VIEW second AS SELECT * FROM first""")
    values = """TRUE, CAST(-128 AS TINYINT), 12345678901234567890.0001, CAST(0.1 AS FLOAT), CAST('-Infinity' AS DOUBLE),
                U&'line\\000Aé"\\\\', X'00ff', DATE '1969-12-31', TIME '23:59:59.999',
                CAST(TIMESTAMP '2026-03-02 08:00:00.123456' AS TIMESTAMP_LTZ(6)), ARRAY[1, NULL],
                CAST(ROW('x', ARRAY[1.5]) AS ROW<x STRING, y ARRAY<DOUBLE>>), MAP['k', 1]"""
    db(f"INSERT INTO t VALUES ({values}); INSERT INTO t (b) VALUES (NULL)")
    db("CREATE MATERIALIZED VIEW later AS SELECT * FROM second")
    expected = [*db(f"SELECT {values}"), (None,) * 13]
    assert expected[0][2] == Decimal("12345678901234567890.0001")
    for name in ("t", "first", "second", "later"):
        assert db(f"SELECT * FROM {name}") == expected


def test_a_table_with_a_key_keeps_the_last_row_of_each(server):
    db = Client(server)
    db("""CREATE TABLE prices (item STRING PRIMARY KEY NOT ENFORCED, price INT) WITH ('partitions' = '3');
          CREATE MATERIALIZED VIEW stock AS SELECT SUM(price) AS total, MAX(price) AS most FROM prices;
          INSERT INTO prices VALUES ('a', 1), ('b', 9); INSERT INTO prices VALUES ('b', 2)""")
    assert db("SELECT * FROM prices ORDER BY 1") == [("a", 1), ("b", 2)]
    assert db("SELECT * FROM stock") == [(3, 2)]


@pytest.mark.threads
def test_readers_never_see_part_of_a_commit_and_see_views_at_a_common_one(server):
    db = Client(server)
    db("""CREATE TABLE debits (amount INT, note STRING) WITH ('partitions' = '40'); CREATE TABLE credits (amount INT);
          CREATE MATERIALIZED VIEW owed AS SELECT COALESCE(SUM(amount), 0) AS total FROM debits;
          CREATE MATERIALIZED VIEW paid AS SELECT COALESCE(SUM(amount), 0) AS total FROM credits;
          CREATE MATERIALIZED VIEW gap AS SELECT owed.total - paid.total AS gap, paid.total FROM owed, paid;
          CREATE MATERIALIZED VIEW net AS SELECT COALESCE(SUM(amount), 0) AS net
          FROM (SELECT amount FROM debits UNION ALL SELECT -amount FROM credits)""")
    changes = Subscriber(server, "gap")
    assert changes.changes(1) == [("+I", 0, 0)]
    sizes = [random.Random(seed).choice([1, 3, 50, 3000]) for seed in range(40)]

    def write():
        writer = Client(server)
        for size in sizes:
            with writer.connection.transaction():
                writer.copy("debits", [(1, "x" * 100)] * size)
                writer("INSERT INTO credits VALUES (%s)", [size])

    thread = threading.Thread(target=write)
    thread.start()
    while thread.is_alive():
        assert db("SELECT gap FROM gap") == db("SELECT * FROM net") == [(0,)]
        assert db("SELECT owed.total - paid.total FROM owed, paid") == [(0,)]
        assert db("SELECT total - (SELECT COALESCE(SUM(amount), 0) FROM credits) FROM owed") == [(0,)]
    thread.join()
    rows = Counter({(0, 0): 1})
    while rows != Counter({(0, sum(sizes)): 1}):
        apply_changes(rows, changes.changes(1))


@pytest.mark.threads
def test_a_view_made_under_traffic_has_no_gap(server, db):
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    db.sell(*[(f"s{i % 5000}", 1, i) for i in range(30000)])
    done = threading.Event()

    def write():
        writer = Client(server)
        for i in range(100000):
            if done.is_set():
                return
            writer.sell((f"s{i % 7}", 1, 30000 + i))

    thread = threading.Thread(target=write)
    thread.start()
    try:
        db("CREATE MATERIALIZED VIEW from_table AS SELECT COUNT(*) AS n FROM sales")
        db("CREATE MATERIALIZED VIEW from_view AS SELECT SUM(n) AS n FROM totals")
        for _ in range(20):
            [(a, b, c)] = db("SELECT a.n, b.n, (SELECT COUNT(*) FROM sales) FROM from_table a, from_view b")
            assert a == b == c >= 30000
    finally:
        done.set()
        thread.join()


def test_a_view_begins_where_it_is_told_to(server, db):
    db.sell(("a", 1, 0), ("a", 2, 1))
    now = "SELECT UNIX_TIMESTAMP() * 1000 + EXTRACT(MILLISECOND FROM NOW()) % 1000"
    between = db.one(now) + 1
    eventually(lambda: db.one(now) > between)
    db.sell(("a", 4, 2))
    starts = {
        "latest": "'scan.startup.mode' = 'latest-offset'",
        "second": "'scan.startup.mode' = 'specific-offsets', 'scan.startup.specific-offsets' = 'partition:0,offset:1'",
        "since": f"'scan.startup.mode' = 'timestamp', 'scan.startup.timestamp-millis' = '{between}'",
    }
    for name, options in starts.items():
        db(f"CREATE MATERIALIZED VIEW {name} WITH ({options}) AS SELECT SUM(amount) FROM sales")
    db(f"CREATE MATERIALIZED VIEW hinted AS SELECT SUM(amount) FROM sales /*+ OPTIONS({starts['latest']}) */")
    db.sell(("a", 8, 3))
    server.kill()
    server.start()
    db = Client(server)
    assert [db.one(f"SELECT * FROM {name}") for name in [*starts, "hinted"]] == [8, 14, 12, 8]
    db.refuses(
        f"CREATE MATERIALIZED VIEW v WITH ({starts['second'].replace(':1', ':9')}) AS TABLE sales", "no offset 9"
    )


def test_a_job_writes_a_table_that_views_read_in_turn(db):
    db("""CREATE TABLE rich (shop STRING PRIMARY KEY NOT ENFORCED, total INT);
          INSERT INTO rich SELECT shop, SUM(amount) FROM sales GROUP BY shop HAVING SUM(amount) > 5;
          CREATE MATERIALIZED VIEW names AS SELECT shop FROM rich""")
    assert db.notices == ['Started the job "rich".']
    db.sell(("a", 6, 0), ("b", 7, 1))
    assert db("SELECT * FROM names ORDER BY 1") == [("a",), ("b",)]
    db.sell(("a", -3, 2))
    assert db("SELECT * FROM names") == [("b",)]
    assert db("SELECT * FROM rich") == [("b", 7)]
    db.refuses("INSERT INTO rich SELECT shop, 1 FROM names", "reads its own results")
    db("DROP JOB rich")
    db.sell(("c", 9, 3))
    assert db("SELECT * FROM rich") == [("b", 7)]


def test_in_batch_mode_an_insert_copies_what_is_there_and_ends(db):
    db.sell(("a", 1, 0), ("a", 2, 1))
    db("CREATE TABLE kept LIKE sales; SET 'execution.runtime-mode' = 'batch'")
    assert db.connection.execute("INSERT INTO kept SELECT * FROM sales").rowcount == 2
    db.sell(("a", 4, 2))
    assert db.one("SELECT SUM(amount) FROM kept") == 3
    assert db("SHOW JOBS") == []


def test_a_paused_view_stands_still_across_a_restart_and_then_catches_up(server, db):
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}; CREATE MATERIALIZED VIEW copied AS TABLE totals")
    db.sell(("a", 1, 0))
    assert db("SELECT total FROM copied") == [(1,)]
    db("PAUSE totals")
    db.sell(("a", 2, 1))
    server.kill()
    server.start()
    db = Client(server)
    assert db("SELECT total FROM totals WHERE shop = 'a'") == db("SELECT total FROM copied") == [(1,)]
    assert db.notices == ['These rows may be out of date, since job "totals" is paused.'] * 2
    assert state_of(db, "totals") == "paused"
    db("RESUME totals")
    assert db("SELECT total FROM totals WHERE shop = 'a'") == db("SELECT total FROM copied") == [(3,)]


def test_a_bad_row_is_set_aside_and_the_view_goes_on(db):
    db("CREATE MATERIALIZED VIEW shares AS SELECT 100 / amount AS share FROM sales")
    db.sell(("a", 0, 0), ("a", 4, 1))
    assert db("SELECT * FROM shares") == [(25,)]
    [(job, source, partition, offset, error, record)] = db(
        "SELECT job, source, source_partition, source_offset, error, record FROM weir.rejected_rows"
    )
    assert (job, source, partition, offset, json.loads(record)["amount"]) == ("shares", "sales", 0, 0, 0)
    assert "division by zero" in error


def test_a_failing_job_stops_no_other_and_goes_on_once_it_is_mended(server, db):
    db(f"""ALTER TABLE sales SET ('on-error' = 'fail');
           CREATE MATERIALIZED VIEW shares AS SELECT 100 / amount AS share FROM sales;
           CREATE MATERIALIZED VIEW totals AS {TOTALS}""")
    db.sell(("a", 4, 0))
    assert db("SELECT * FROM shares") == [(25,)]
    db.sell(("a", 5, 1), ("a", 0, 2))
    db.sell(("a", 10, 3))
    assert db("SELECT total FROM totals") == [(19,)]
    assert db("SELECT * FROM shares") == [(25,)]
    assert "has failed: sales, partition 0, offset 2: division by zero" in db.notices[-1]
    assert db("SELECT state, error LIKE '%division by zero%' FROM weir.jobs ORDER BY name") == [
        ("failed", True),
        ("running", None),
    ]
    assert 'job "shares" has failed' in server.stderr()
    db("RESUME shares")
    eventually(lambda: state_of(db, "shares") == "failed")
    db("ALTER TABLE sales SET ('on-error' = 'divert')")
    assert db("SELECT * FROM shares") == [(25,), (20,), (10,)]


def test_a_view_that_outgrows_its_memory_fails_and_names_the_operator(db):
    db.sell(*[(f"shop {i}", 1, 0) for i in range(50000)])
    db(f"SET 'job.memory' = '2 MB'; CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    db.refuses("SELECT * FROM totals", "has no rows to show", "outgrown 'job.memory' 2 MiB", "Aggregate")


def test_an_idle_partition_stops_holding_a_window_open(server):
    db = Client(server)
    db(f"""{SALES} WITH ('partitions' = '4', 'idle-timeout' = '100 ms');
           CREATE MATERIALIZED VIEW minutes AS {MINUTES}""")
    db.sell(("a", 1, 10), ("a", 2, 70))
    assert eventually(lambda: db("SELECT total FROM minutes")) == [(1,)]
    eventually(lambda: db("SELECT total FROM minutes") and db.notices)
    assert "has open windows, and its input is idle" in db.notices[-1]
    assert "2026-03-02 08:01:59.999" in db.notices[-1]


@pytest.mark.parametrize("is_made_at_rest", [False, True])
def test_time_that_moves_with_the_clock_closes_the_windows_of_a_later_view(server, is_made_at_rest):
    """It gives the server nothing to do between the moments at which something is due."""
    db = Client(server)
    counts = """CREATE MATERIALIZED VIEW IF NOT EXISTS counts AS SELECT SUM(n) AS n
                FROM tumble(passed, ts, INTERVAL '0.5' SECOND) GROUP BY window_start, window_end"""
    db(f"""CREATE TABLE pings (n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'arrival', WATERMARK FOR ts AS ts)
           WITH ('idle-timeout' = '10 ms');
           CREATE MATERIALIZED VIEW passed AS SELECT * FROM pings WHERE n > 0; {"" if is_made_at_rest else counts + ";"}
           INSERT INTO pings VALUES (1), (2)""")
    eventually(lambda: sleeps_for(server, 0.04), "the server to rest")  # ThreadSanitizer wakes each 0.1 s
    db(counts)
    assert eventually(lambda: db("SELECT * FROM counts")) == [(3,)]


def test_a_row_dated_far_after_its_arrival_is_rejected(db):
    db(f"CREATE MATERIALIZED VIEW minutes AS {MINUTES}")
    db("INSERT INTO sales VALUES ('a', 1, '2026-03-02 08:00:00'), ('a', 2, '9000-01-01 00:00:00')")
    assert db("SELECT * FROM minutes") == []
    assert "too far in the future" in db.one("SELECT error FROM weir.rejected_rows")


def test_a_view_follows_a_file_and_a_job_writes_a_folder(serve, tmp_path):
    files = tmp_path / "files"
    files.mkdir()
    (files / "in.jsonl").write_text('{"n": 1}\n')
    server = serve("--files", files)
    db = Client(server)
    db("""CREATE TABLE lines (n INT)
          WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json', 'source.monitor-interval' = '1 s');
          CREATE TABLE once (n INT) WITH ('connector' = 'filesystem', 'path' = 'in.jsonl', 'format' = 'json');
          CREATE TABLE out (n INT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
          CREATE MATERIALIZED VIEW doubled AS SELECT 2 * n AS n FROM lines;
          CREATE MATERIALIZED VIEW first AS SELECT SUM(n) FROM once;
          INSERT INTO out SELECT * FROM doubled""")
    assert db("SELECT * FROM first") == [(1,)]
    with open(files / "in.jsonl", "a") as file:
        file.write('{"n": 2}\n')
    eventually(lambda: db("SELECT * FROM doubled") == [(2,), (4,)])
    eventually(lambda: db.one("SELECT rows_written FROM weir.jobs WHERE name = 'out'") == 2)
    server.stop()
    server.start()
    db = Client(server)
    assert db("SELECT * FROM out ORDER BY 1") == [(2,), (4,)]
    assert db("SELECT * FROM first") == [(1,)]
    assert state_of(db, "first") == "finished"


def test_a_micro_batch_waits_for_its_time_unless_a_reader_does(server, db):
    db(f"SET 'trigger-interval' = '1 h'; CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    assert db("SELECT * FROM totals") == []
    other = Client(server)
    assert other("SELECT * FROM totals") == []
    db.sell(("a", 1, 0))
    db.sell(("a", 2, 1))
    assert other("SELECT * FROM totals") == []
    assert db("SELECT * FROM totals") == [("a", 2, 3)]


def test_a_key_that_comes_back_after_its_time_to_live_replaces_its_row(server, db):
    db(f"""SET 'table.exec.state.ttl' = '20 ms'; CREATE MATERIALIZED VIEW totals AS {TOTALS};
           RESET 'table.exec.state.ttl'; CREATE MATERIALIZED VIEW shops AS SELECT COUNT(*) FROM totals""")

    def starts_again():
        db.sell(("a", 1, 0))
        return db("SELECT n FROM totals") == [(1,)]

    assert starts_again()
    eventually(starts_again)
    assert db("SELECT * FROM shops") == [(1,)]
