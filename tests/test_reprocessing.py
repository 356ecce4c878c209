"""CREATE OR REPLACE MATERIALIZED VIEW: corrections, EXPLAIN CHANGES, restatements, and what is refused."""

import random
import threading
from collections import Counter

import psycopg
import pytest

from serving import eventually
from viewing import MINUTES, SALES, TOTALS, Client, Subscriber, apply_changes, at

REPLACE = "CREATE OR REPLACE MATERIALIZED VIEW"
NO_REFUNDS = TOTALS.replace("GROUP BY", "WHERE amount > 0 GROUP BY")


@pytest.fixture
def db(server):
    client = Client(server)
    client(SALES)
    return client


def test_readers_get_only_the_corrections_and_explain_changes_shows_them_first(server, db):
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    db("CREATE MATERIALIZED VIEW overall AS SELECT SUM(total) FROM totals")
    db.sell(("same", 1, 0), ("changed", 5, 1), ("changed", -2, 2), ("gone", -1, 3))
    before = db.bag("SELECT * FROM totals")
    changes = Subscriber(server, "totals")
    assert apply_changes(Counter(), changes.changes(3)) == before
    expected = Counter([("-U", "changed", 2, 3), ("+U", "changed", 1, 5), ("-D", "gone", 1, -1)])
    assert db.bag(f"EXPLAIN CHANGES {REPLACE} totals AS {NO_REFUNDS}") == expected
    assert db.bag("SELECT * FROM totals") == before
    assert db.one("SELECT version FROM weir.objects WHERE name = 'totals'") == 1

    db(f"{REPLACE} totals AS {NO_REFUNDS}")
    assert db.notices == ["Rows changed: 1, added: 0, removed: 1."]
    db.sell(("new", 7, 4), ("new", -7, 5))
    assert Counter(changes.changes(3)) == expected
    assert changes.changes(1) == [("+I", "new", 1, 7)]
    assert db("SELECT * FROM overall") == [(13,)]
    assert db("SELECT action FROM weir.audit WHERE object = 'overall'") == [("CREATE MATERIALIZED VIEW",)]
    server.kill()
    server.start()
    db = Client(server)
    assert db.bag("SELECT * FROM totals") == db.bag(NO_REFUNDS)
    assert db("SELECT * FROM overall") == [(13,)]


@pytest.mark.threads
def test_a_week_of_history_is_replayed_under_live_traffic(server, db):
    hourly = """SELECT window_start, window_time, shop, SUM({}) AS total
                FROM tumble(sales, ts, INTERVAL '1' HOUR) GROUP BY window_start, window_end, window_time, shop"""
    wrong, right = hourly.format("ABS(amount)"), hourly.format("amount")
    daily = """SELECT window_start, SUM(total) AS total
               FROM tumble((SELECT window_time AS t, total FROM hourly), t, INTERVAL '1' DAY)
               GROUP BY window_start, window_end"""
    db(f"""CREATE MATERIALIZED VIEW hourly AS {wrong}; CREATE MATERIALIZED VIEW daily AS {daily};
           CREATE MATERIALIZED VIEW best AS SELECT MAX(total) FROM daily""")
    rng, week = random.Random(7), 7 * 86400
    sales = [(f"s{rng.randrange(9)}", -5 if rng.random() < 0.01 else rng.randint(1, 99), t) for t in range(0, week, 10)]
    db.sell(*sales)
    rows = db.bag("SELECT * FROM hourly")
    changes = Subscriber(server, "hourly")
    assert apply_changes(Counter(), changes.changes(rows.total())) == rows
    done = threading.Event()

    def write():
        writer = Client(server)
        for second in range(week, 3 * week, 600):
            sales.append(("s0", 3, second))
            writer.sell(sales[-1])
            if done.is_set():
                return

    thread = threading.Thread(target=write)
    thread.start()
    try:
        db(f"{REPLACE} hourly AS {right}")
    finally:
        done.set()
        thread.join()
    db.sell(("end", 0, 4 * week))

    hours, days, touched = Counter(), Counter(), set()
    for shop, amount, second in sales:
        hours[at(second // 3600 * 3600), shop] += amount
        days[at(second).replace(hour=0, minute=0, second=0)] += amount
        if amount < 0:
            touched.add((at(second // 3600 * 3600), shop))
    assert {(start, shop): total for start, shop, total in db("SELECT window_start, shop, total FROM hourly")} == hours
    assert dict(db("SELECT * FROM daily")) == days
    assert db.one("SELECT * FROM best") == max(days.values())
    final, corrected = db.bag("SELECT * FROM hourly"), []
    while rows != final:
        [change] = changes.changes(1)
        apply_changes(rows, [change])
        if change[0] != "+I":
            corrected.append((change[0], change[1], change[3]))
    assert sorted(corrected) == sorted((op, *key) for key in touched for op in ("-U", "+U"))


def minutes_of(db):
    return [total for (total,) in db("SELECT total FROM minutes ORDER BY window_start")]


@pytest.mark.parametrize("trigger", ["", "EMIT ON CHANGE"])
def test_a_restatement_of_a_period_leaves_the_other_closed_windows(server, db, trigger):
    db(f"CREATE MATERIALIZED VIEW minutes AS {MINUTES} {trigger}")
    db.sell(*[("a", 1, 60 * minute + 10) for minute in range(5)])
    period = "'restate-from' = '2026-03-02 08:01', 'restate-until' = '2026-03-02 08:03'"
    tenfold = f"{REPLACE} minutes WITH ({period}) AS {MINUTES.replace('SUM(amount)', 'SUM(10 * amount)')} {trigger}"
    assert len(db(f"EXPLAIN CHANGES {tenfold}")) == (6 if trigger else 4)
    db(tenfold)
    server.kill()
    server.start()
    db = Client(server)
    db.sell(("a", 1, 250), ("b", 0, 400))
    assert minutes_of(db)[:5] == [1, 10, 10, 1, 20]


def test_a_restatement_takes_in_the_late_rows_and_later_ones_are_late_again(db):
    db(f"CREATE MATERIALIZED VIEW minutes AS {MINUTES}")
    db.sell(("a", 1, 10), ("a", 1, 70), ("a", 1, 200), ("a", 10, 20), ("a", 100, 80))
    assert minutes_of(db) == [1, 1]
    assert db(f"EXPLAIN CHANGES {REPLACE} minutes AS {MINUTES}") == []
    db(f"{REPLACE} minutes WITH ('restate-late-rows' = 'true', 'restate-from' = '2026-03-02 08:01') AS {MINUTES}")
    assert minutes_of(db) == [1, 101]
    db(f"{REPLACE} minutes WITH ('restate-late-rows' = 'true') AS {MINUTES}")
    db.sell(("a", 1000, 30), ("a", 0, 300))
    assert minutes_of(db) == [11, 101, 1]


def test_windows_that_idleness_closed_are_not_opened_again(server):
    db = Client(server)
    db(f"{SALES} WITH ('partitions' = '3', 'idle-timeout' = '300 ms'); CREATE MATERIALIZED VIEW minutes AS {MINUTES}")
    db.sell(("a", 1, 10), ("a", 2, 70))
    eventually(lambda: minutes_of(db) == [1])
    assert db(f"EXPLAIN CHANGES {REPLACE} minutes AS {MINUTES}") == []


def test_it_is_refused_once_retention_has_removed_the_history(server):
    db = Client(server)
    db(f"{SALES} WITH ('retention' = '100 ms'); CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    db.sell(("a", 1, 0), ("a", -1, 1))
    assert db("SELECT n FROM totals") == [(2,)]
    db("PAUSE totals; RESUME totals")  # a snapshot, after which the job needs none of it
    eventually(lambda: db.one("SELECT start_offset FROM weir.topics WHERE name = 'sales'") == 2)
    db.refuses(f"{REPLACE} totals AS {NO_REFUNDS}", "the history is gone", 'offsets 0 to 1 of "sales"')
    assert db("SELECT n FROM totals") == [(2,)]
    db(f"{REPLACE} totals WITH ('scan.startup.mode' = 'earliest-offset') AS {NO_REFUNDS}")
    assert db("SELECT n FROM totals") == []


def test_new_columns_end_subscriptions_and_rebuild_the_views_that_read_it(server, db):
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}; CREATE MATERIALIZED VIEW most AS SELECT MAX(total) FROM totals")
    db.sell(("a", 5, 0), ("a", -2, 1))
    changes = Subscriber(server, "totals")
    [(position, *_)] = changes.take(1)
    wider = NO_REFUNDS.replace("AS total", "AS total, MIN(ts) AS since")
    db.refuses(f"EXPLAIN CHANGES {REPLACE} totals AS {wider}", "columns would change")
    db.refuses(f"{REPLACE} totals AS SELECT shop FROM sales", 'view "most" reads "totals"', "total")
    db(f"{REPLACE} totals AS {wider}")
    assert db("SELECT * FROM totals WHERE shop = 'a'") == [("a", 1, 5, at(0))]
    assert db("SELECT * FROM most") == [(5,)]
    with pytest.raises(psycopg.Error, match="other columns"):
        changes.take(1)
    db.refuses(f"SUBSCRIBE totals FROM {position}", "other columns")
    db.sell(("b", 9, 2))
    server.kill()
    server.start()
    assert server.sql("SELECT * FROM most") == [(9,)]


def test_a_replacement_that_fails_changes_nothing_and_one_can_mend_a_failed_view(server, db):
    db(f"ALTER TABLE sales SET ('on-error' = 'fail'); CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    db.sell(("a", 0, 0), ("a", 4, 1))
    shares = "SELECT SUM(100 / amount) AS share FROM sales"
    db.refuses(f"{REPLACE} totals AS {shares}", "division by zero")
    db.sell(("a", 5, 2))
    assert db("SELECT * FROM totals") == [("a", 3, 9)]
    db(f"CREATE MATERIALIZED VIEW shares AS {shares}")
    db.refuses("SELECT * FROM shares", "has failed")
    db(f"{REPLACE} shares AS {shares} WHERE amount <> 0")
    assert db("SELECT * FROM shares") == [(45,)]
    eventually(lambda: len(list((server.data_dir / "snapshots").iterdir())) == 2)


def test_it_is_refused_where_a_job_could_not_take_corrections_or_a_view_would_read_itself(db):
    db(f"""CREATE MATERIALIZED VIEW minutes AS {MINUTES}; CREATE MATERIALIZED VIEW later AS TABLE minutes;
           CREATE TABLE billed (total INT); INSERT INTO billed SELECT total FROM later""")
    db.refuses(f"{REPLACE} minutes AS {MINUTES}", 'job "billed" reads "later", and cannot take corrections')
    db.refuses(f"{REPLACE} minutes AS TABLE later", "reads its own results")
    db(f"CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    db.refuses(f"{REPLACE} totals WITH ('restate-from' = '2026-03-02') AS {TOTALS}", "rows have an event time")
    db.refuses(f"EXPLAIN CHANGES {REPLACE} missing AS {TOTALS}", 'no materialized view "missing"')
