"""A small job that has had no input for a while is closed, and must carry on as if it never had been."""

import psycopg
import pytest

from serving import eventually
from viewing import MINUTES, SALES, TOTALS, Client, at

pytestmark = pytest.mark.threads


def snapshots(server):
    return {index.parent.name: index.read_bytes() for index in server.data_dir.glob("snapshots/*/index")}


def feed_and_let_sleep(server, db):
    """A job that falls asleep stores a snapshot, which so little work would not otherwise earn."""
    db("SELECT * FROM weir.jobs")
    jobs = db.one("SELECT COUNT(*) FROM weir.jobs")
    eventually(lambda: len(snapshots(server)) == jobs)
    before = snapshots(server)
    db.sell(("a", 1, 0), ("b", 2, 10))
    eventually(lambda: all(image != before[job] for job, image in snapshots(server).items()), "the jobs to sleep")


def test_it_wakes_for_input_and_for_each_change_to_it(server):
    db = Client(server)
    db(f"{SALES} WITH ('idle-timeout' = '50 ms'); CREATE TABLE copies (amount INT)")
    for name in "fed", "paused", "dropped", "replaced":
        db(f"CREATE MATERIALIZED VIEW {name} AS {TOTALS}")
    db(f"""CREATE MATERIALIZED VIEW minutes AS {MINUTES};
           CREATE MATERIALIZED VIEW above AS SELECT SUM(total) FROM fed;
           CREATE MATERIALIZED VIEW corrected AS SELECT SUM(total) FROM replaced;
           INSERT INTO copies SELECT amount FROM sales""")
    feed_and_let_sleep(server, db)
    asleep = {("a", 1, 1), ("b", 1, 2)}
    assert set(db("SELECT * FROM fed")) == asleep
    db("PAUSE paused; DROP MATERIALIZED VIEW dropped")
    db(f"CREATE OR REPLACE MATERIALIZED VIEW replaced AS {TOTALS.replace('SUM(', 'SUM(10 * ')}")
    assert db("SELECT * FROM corrected") == [(30,)]
    db("CREATE MATERIALIZED VIEW later AS SELECT MAX(total) FROM fed")
    assert db("SELECT * FROM later") == [(2,)]
    eventually(lambda: len(list(server.data_dir.glob("snapshots/*"))) == 8, "the old jobs' snapshots to go")

    db.sell(("a", 4, 70))
    awake = {("a", 2, 5), ("b", 1, 2)}
    assert set(db("SELECT * FROM fed")) == awake
    assert db("SELECT * FROM above, corrected, later") == [(7, 70, 5)]
    assert db("SELECT shop, total FROM minutes ORDER BY 1") == [("a", 1), ("b", 2)]
    assert db("SELECT * FROM copies ORDER BY 1") == [(1,), (2,), (4,)]
    assert db("SELECT rows_read FROM weir.jobs WHERE name = 'fed'") == [(3,)]
    assert set(db("SELECT * FROM paused")) == asleep
    db("RESUME paused")
    assert set(db("SELECT * FROM paused")) == awake


@pytest.mark.parametrize("woken", [False, True])
def test_it_comes_back_after_a_kill(server, woken):
    db = Client(server)
    db(f"""{SALES} WITH ('idle-timeout' = '50 ms');
           CREATE MATERIALIZED VIEW minutes AS {MINUTES};
           CREATE MATERIALIZED VIEW totals AS {TOTALS};
           CREATE MATERIALIZED VIEW above AS SELECT SUM(total) FROM totals""")
    feed_and_let_sleep(server, db)
    if woken:
        db.sell(("a", 4, 20))
        assert db("SELECT * FROM above") == [(7,)]
    server.kill()
    server.start()
    db = Client(server)
    db.sell(("c", 8, 70))
    assert db("SELECT * FROM above") == [(11 + 4 * woken,)]
    assert db("SELECT window_start, shop, total FROM minutes ORDER BY 2") == [
        (at(0), "a", 1 + 4 * woken),
        (at(0), "b", 2),
    ]


def test_it_is_described_and_guarded_as_when_awake(server):
    db = Client(server)
    db(f"""{SALES} WITH ('idle-timeout' = '50 ms');
           CREATE TABLE copies (amount INT) WITH ('publish' = 'copies'); INSERT INTO copies SELECT amount FROM sales;
           CREATE MACRO doubled(n) AS 2 * n;
           CREATE MATERIALIZED VIEW minutes AS {MINUTES};
           CREATE MATERIALIZED VIEW above AS SELECT doubled(SUM(total)) FROM minutes""")
    questions = [
        "SELECT job, id, consumer, operator FROM weir.operators ORDER BY 1, 2",
        "SELECT job, source, source_partition FROM weir.watermarks ORDER BY 1",
        "SELECT name, state, lag FROM weir.jobs ORDER BY 1",
    ]
    db("SELECT * FROM above")
    awake = [db(each) for each in questions]
    assert all(awake)
    feed_and_let_sleep(server, db)
    assert [db(each) for each in questions] == awake
    assert "watermark" in str(db("EXPLAIN ROW sales OFFSET 0 IN minutes"))
    with pytest.raises(psycopg.Error, match="reads it"):
        db("ALTER TABLE sales DROP COLUMN amount")
    with pytest.raises(psycopg.Error, match="would feed itself"):
        db("ALTER TABLE sales SET ('subjects' = 'copies')")
    db("ALTER TABLE sales ADD COLUMN coupon STRING; CREATE OR REPLACE MACRO doubled(n) AS 0")
    db("INSERT INTO sales (shop, amount, ts) VALUES ('a', 4, TIMESTAMP '2026-03-02 09:00:00')")
    assert db("SELECT * FROM above") == [(6,)]
    assert [db(each) for each in questions] == awake
