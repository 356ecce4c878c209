"""Ad-hoc queries and subscriptions in a server: snapshots, key lookups, limits, transactions and positions."""

import threading
from collections import Counter
from datetime import date
from decimal import Decimal

import psycopg
import pytest

from serving import eventually
from viewing import SALES, TOTALS, Client, Subscriber, apply_changes, at

ENDLESS = "SELECT COUNT(*) FROM sales a, sales b, sales c WHERE a.amount + b.amount + c.amount < 0"


@pytest.fixture
def db(server):
    client = Client(server)
    client(f"{SALES}; CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    return client


def test_a_key_lookup_gives_what_a_scan_gives(server):
    db = Client(server)
    db("""CREATE TABLE t (i SMALLINT, s STRING, d DATE, n INT);
          CREATE MATERIALIZED VIEW v AS SELECT i, s, d, SUM(n) AS n FROM t GROUP BY i, s, d;
          INSERT INTO t VALUES (1, 'a', '2026-03-02', 1), (1, '', '2026-03-02', 2), (-1, 'a', '1969-01-01', 4),
                               (NULL, 'a', '2026-03-02', 8)""")
    day = date(2026, 3, 2)
    keys = [
        (1, "a", day),
        (1, "", day),
        (-1, "a", date(1969, 1, 1)),
        (None, "a", day),
        (1, "A", day),
        (70000, "a", day),
    ]
    for key in [*keys, (1.0, "a", day), (1.5, "a", day), ("1", "a", "2026-03-02")]:
        scanned = db("SELECT n, s FROM v WHERE (i = %s AND s = %s AND d = %s) OR FALSE", key)
        for items in ("n, s", "v.n AS total, S", "n + 0, s"):
            sql = f"SELECT {items} FROM v WHERE i = %s AND %s = s AND v.d = %s"
            assert db(sql, key) == psycopg.ClientCursor(db.connection).execute(sql, key).fetchall() == scanned
    assert [len(db("SELECT * FROM v WHERE i = %s AND s = %s AND d = %s", key)) for key in keys] == [1, 1, 1, 0, 0, 0]


def test_a_cursor_keeps_its_snapshot_while_the_view_goes_on(server, db):
    db.sell(*[(f"shop {i}", 1, 0) for i in range(100000)])
    assert db.one("SELECT COUNT(*) FROM totals") == 100000  # another session would wait for them only briefly
    reader = Client(server)
    reader("BEGIN; DECLARE old CURSOR FOR SELECT total, REPEAT('x', 100) FROM totals")
    seen = reader("FETCH 10 FROM old")
    db.sell(*[(f"shop {i}", 1, 0) for i in range(0, 200000, 7)])
    assert db.one("SELECT MAX(total) FROM totals") == 2
    db("DROP MATERIALIZED VIEW totals")
    seen += reader("FETCH ALL FROM old")
    assert Counter(total for total, _ in seen) == {1: 100000}


@pytest.mark.threads
def test_a_long_query_delays_no_view_and_can_be_cancelled(server, db):
    db.sell(*[("a", 1, 0)] * 3000)
    slow, outcome = Client(server), []

    def ask():
        outcome.append(slow.refuses(ENDLESS).sqlstate)

    slow("SET 'query.memory' = '0'")
    thread = threading.Thread(target=ask)
    thread.start()
    for n in range(3001, 3050):
        db.sell(("a", 1, 0))
        assert db("SELECT n FROM totals WHERE shop = 'a'") == [(n,)]
    assert thread.is_alive()
    eventually(lambda: slow.connection.cancel() or not thread.is_alive())
    assert outcome == ["57014"]
    assert slow("SELECT 1") == [(1,)]


def test_limits_on_time_and_memory(db):
    db.sell(*[(f"shop {i}", 1, 0) for i in range(50000)])
    db("SET 'query.memory' = '1 MB'")
    db.refuses(TOTALS, "outgrown 'query.memory' 1 MiB")
    db("RESET 'query.memory'; SET 'query.timeout' = '50 ms'")
    assert db.refuses(ENDLESS, "timeout of 0.05 s").sqlstate == "57014"


def test_a_query_can_keep_the_late_rows(db):
    db.sell(("a", 1, 100), ("a", 2, 0), ("a", 4, 200), ("a", 8, 1))
    windows = "SELECT window_start, SUM(amount) FROM tumble(sales, ts, INTERVAL '1' MINUTE) GROUP BY 1, window_end"
    pairs = "SELECT COUNT(*) FROM sales a JOIN sales b ON a.ts = b.ts"
    assert (sorted(db(windows)), db.one(pairs)) == ([(at(60), 1), (at(180), 4)], 2)
    db("SET 'query.keep-late-rows' = 'true'")
    db.notices.clear()
    assert (sorted(db(windows)), db.one(pairs)) == ([(at(0), 10), (at(60), 1), (at(180), 4)], 4)
    assert not db.notices


def test_a_deep_lattice_of_views_is_no_more_work_than_its_size(server):
    db = Client(server)
    db("CREATE TABLE t (n INT); CREATE MATERIALIZED VIEW a0 AS SELECT n FROM t")
    db("CREATE MATERIALIZED VIEW b0 AS SELECT n FROM a0")
    for level in range(36):
        both = f"SELECT n FROM a{level} WHERE n > 0 UNION ALL SELECT n FROM b{level} WHERE n < 0"
        db(f"CREATE MATERIALIZED VIEW a{level + 1} AS {both}; CREATE MATERIALIZED VIEW b{level + 1} AS {both}")
    db("INSERT INTO t VALUES (1), (-2)")
    assert server.sql("SELECT n FROM a36 ORDER BY n") == [(-2,), (1,)]
    db("CREATE OR REPLACE MATERIALIZED VIEW a0 AS SELECT 2 * n AS n FROM t")
    assert db("SELECT n FROM a36 ORDER BY n") == [(-4,), (2,)]


def test_a_query_fails_on_its_own_mistakes_and_warns_of_rows_that_it_leaves_out(db):
    db.sell(("a", 0, 100), ("a", 1, 0))
    assert db.refuses("SELECT 1 / amount FROM sales", "partition 0, offset 0").sqlstate.startswith("22")
    assert db("SELECT COUNT(*) FROM tumble(sales, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end") == [(1,)]
    assert db.notices == ["1 row was late, and left out. SET 'query.keep-late-rows' = 'true' takes in all."]
    db("INSERT INTO sales VALUES ('a', 1, NULL)")
    assert db("SELECT COUNT(*) FROM tumble(sales, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end") == [(1,)]
    assert "1 row was rejected, and left out. The first: sales, partition 0, offset 2" in db.notices[-1]


def test_a_transaction_is_stored_whole_or_not_at_all(server, db):
    db("CREATE TABLE other (n INT)")
    writer = Client(server, autocommit=False)
    writer.sell(("a", 1, 0))
    assert writer("SELECT * FROM other") == db("SELECT * FROM sales") == []
    writer.connection.rollback()
    writer.sell(("a", 2, 0))
    writer("INSERT INTO other VALUES (1)")
    writer.connection.commit()
    assert db("SELECT amount, n FROM sales, other") == [(2, 1)]
    db.refuses("INSERT INTO other VALUES (2); INSERT INTO other VALUES (1 / 0)", "division by zero")
    assert db("SELECT * FROM other") == [(1,)]


def test_reading_a_transactions_own_rows_commits_them_and_says_so(server, db):
    writer = Client(server, autocommit=False)
    writer.sell(("a", 1, 0))
    assert writer("SELECT total FROM totals WHERE shop = 'a'") == [(1,)]
    assert writer.notices == ["The rows inserted so far have been committed, since this statement reads them."]
    writer.sell(("a", 2, 0))
    with pytest.raises(psycopg.Error, match="cannot be rolled back"):
        writer.connection.rollback()
    assert writer("SELECT total FROM totals") == [(1,)]


def test_a_subscription_goes_on_from_any_position_even_after_a_kill(server, db):
    db.sell(("a", 1, 0), ("b", 1, 0))
    changes = Subscriber(server, "totals")
    snapshot = changes.take(2)
    assert [row[0] is None for row in snapshot] == [True, False]
    for amount in (2, 4):
        db.sell(("a", amount, 1))
        db("SELECT * FROM totals")
    later = changes.take(4)
    assert [row[1:] for row in later] == [("-U", "a", 1, 1), ("+U", "a", 2, 3), ("-U", "a", 2, 3), ("+U", "a", 3, 7)]
    server.kill()
    server.start()
    db = Client(server)
    for done, (position, *_) in enumerate([snapshot[-1], *later[:-1]]):
        assert Subscriber(server, f"totals FROM {position}").take(4 - done) == later[done:]
    assert apply_changes(Counter(), [row[1:] for row in snapshot + later]) == db.bag("SELECT * FROM totals")
    db.refuses("SUBSCRIBE totals FROM 1000", "has not got so far")


def test_a_subscription_ends_with_its_view_and_a_position_with_retention(server, db):
    db(f"CREATE MATERIALIZED VIEW brief WITH ('subscribe-retention' = '50 ms') AS {TOTALS}")
    db.sell(("a", 1, 0))
    db("SELECT * FROM brief; PAUSE brief; RESUME brief")

    def is_gone():
        subscriber = Subscriber(server, "brief FROM 0")
        try:
            return not subscriber.take(1)
        except psycopg.Error as error:
            return "no longer kept" in str(error)
        finally:
            subscriber.close()

    eventually(is_gone)
    changes = Subscriber(server, "brief")
    assert changes.changes(1) == [("+I", "a", 1, 1)]
    db("DROP MATERIALIZED VIEW brief")
    with pytest.raises(psycopg.Error, match="has been dropped"):
        changes.take(1)


def test_explain_shows_the_plan_and_makes_nothing(db):
    assert "which ends" in str(db(f"EXPLAIN {TOTALS}"))
    assert "which does not end" in str(db(f"EXPLAIN CREATE MATERIALIZED VIEW v AS {TOTALS}"))
    assert [row[0] for row in db("SHOW VIEWS")] == ["totals"]


def test_metadata_columns_of_a_topic(server):
    db = Client(server)
    db("""CREATE TABLE t (n INT, part INT METADATA FROM 'partition', place BIGINT METADATA FROM 'offset',
                          arrived TIMESTAMP_LTZ(3) METADATA FROM 'arrival') WITH ('partitions' = '2')""")
    before = db.one("SELECT NOW()")
    db("INSERT INTO t VALUES (1), (2), (3)")
    after = db.one("SELECT NOW()")
    rows = db("SELECT * FROM t ORDER BY n")
    assert [row[:3] for row in rows] == [(1, 0, 0), (2, 1, 0), (3, 0, 1)]
    assert all(before <= row[3] <= after for row in rows)
    assert db("SELECT * FROM t ORDER BY n") == rows


def test_an_insert_that_is_run_many_times_stores_and_refuses_what_its_first_run_would(server):
    db = Client(server)
    db("CREATE TABLE t (n SMALLINT NOT NULL, d DECIMAL(5, 2), s VARCHAR(3), ts TIMESTAMP(0), rest INT)")
    sql = "INSERT INTO t (ts, n, d, s) VALUES (%s, %s, %s, %s)"
    good = [(at(1.999), 1, Decimal("1.005"), "abcdef"), (None, 2, None, None)]
    for row in good:
        for _ in range(4):
            assert db.connection.execute(sql, row, prepare=True).rowcount == 1
    assert list(db.bag("SELECT * FROM t").values()) == [4, 4]
    for _ in range(4):
        with pytest.raises(psycopg.Error, match="DECIMAL"):
            db.connection.execute(sql, (at(0), 1, Decimal("1000"), "a"), prepare=True)
    db.connection.execute("ALTER TABLE t DROP COLUMN rest, ADD COLUMN more STRING")
    db.connection.execute(sql, good[0], prepare=True)
    assert sorted(db.bag("SELECT * FROM t").values()) == [4, 5]


def test_an_expression_that_fails_ends_a_query_and_leaves_no_row_out(db):
    db.sell(("a", 1, 0), ("b", 0, 1))
    for sql in ("SELECT 1 / 0", "SELECT 10 / amount FROM sales", "SELECT 10 / total FROM totals") * 20:
        db.refuses(sql, "division by zero")


def test_an_error_outside_begin_tells_of_rows_that_were_committed_early(db):
    insert = "INSERT INTO sales VALUES ('a', 1, '2026-03-02 08:00:00')"
    db.refuses(f"{insert}; SELECT 1 / 0", "division by zero")
    db(f"{insert}; SELECT * FROM totals")
    db.refuses("SELECT 1 / 0", "division by zero")
    assert (db.notices, db.one("SELECT COUNT(*) FROM sales")) == ([], 1)
    for commits in ("SELECT * FROM totals", "CREATE TABLE other (a INT)"):
        db.refuses(f"{insert}; {commits}; {insert}; SELECT 1 / 0", "division by zero")
        assert "committed early" in db.notices.pop()
    assert db.one("SELECT COUNT(*) FROM sales") == 3


def test_what_would_have_no_effect_is_refused(db):
    db("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
    db.refuses("INSERT OVERWRITE t VALUES (2)", "INSERT OVERWRITE is not supported on a topic")
    assert db("SELECT * FROM t") == [(1,)]
    latest = "WITH ('scan.startup.mode' = 'latest-offset')"
    db.refuses(f"CREATE MATERIALIZED VIEW v {latest} AS SELECT * FROM totals", "this view reads none")


def test_a_view_that_will_not_follow_a_change_or_the_clock_says_so(db):
    db("CREATE VIEW big AS SELECT * FROM sales WHERE amount > 1; CREATE MATERIALIZED VIEW v AS SELECT * FROM big")
    assert db.notices == []
    db("CREATE OR REPLACE VIEW big AS SELECT * FROM sales WHERE amount > 2")
    assert db.notices == ['The materialized view "v" keeps the view "big" as it was when it was made.']
    db("CREATE MATERIALIZED VIEW recent AS SELECT COUNT(*) FROM sales WHERE ts > NOW() - INTERVAL '1' HOUR")
    assert "rows will not leave the view" in db.notices[-1]


def test_a_views_column_does_not_hide_those_of_a_subscription(db):
    db("CREATE MATERIALIZED VIEW v AS SELECT shop AS _op, amount AS _position FROM sales")
    db.sell(("a", 1, 0))
    cursor = db.connection.execute("DECLARE c CURSOR WITH HOLD FOR SUBSCRIBE v").connection.execute("FETCH 1 c")
    assert [column.name for column in cursor.description] == ["_position", "_op", "_op0", "_position0"]
    assert cursor.fetchone()[1:] == ("+I", "a", 1)
