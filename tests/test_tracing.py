"""EXPLAIN ROW: each fate, its reason, and the cases in which a job's past makes it hard to tell."""

import json

import pytest

from serving import eventually
from tracing import COLUMNS, Tracer, windowed
from viewing import at

TUMBLE = "tumble(events, ts, INTERVAL '10' SECOND)"
HOP = "hop(events, ts, INTERVAL '10' SECOND, INTERVAL '30' SECOND)"


@pytest.fixture
def db(tracer):
    return tracer


@pytest.mark.threads
def test_each_fate_and_its_reason(db):
    db.table()
    db.view(windowed(TUMBLE, "WHERE k <> 'x' AND n >= 0 AND 10 / n > 0"))
    db.add((0, "a", 1, 1), (1, "a", -1, 2), (2, "a", 0, 3), (3, "a", 1, 17), (4, "a", 1, 4), (5, None, 1, 16))
    used, filtered, rejected, waiting, late, null = (db.row(offset) for offset in range(6))
    assert used[:2] == (1, "used")
    assert used.operator.startswith("Aggregate")
    assert (
        used.reason == "It is part of the result of the window from 2026-03-02 08:00:00.000 to 2026-03-02 08:00:10.000."
    )
    assert json.loads(used.record)["id"] == 0
    assert (filtered.fate, filtered.reason) == ("filtered", "The condition n >= 0 is false.")
    assert filtered.operator.startswith("Filter")
    assert (null.fate, null.reason) == ("filtered", "The condition k <> 'x' is NULL.")
    assert (rejected.fate, rejected.reason) == (
        "rejected",
        "It was set aside for an error: division by zero in 10 / 0.",
    )
    assert (late.fate, late.reason) == (
        "late",
        "It was late by 2002 milliseconds: the watermark was 2026-03-02 08:00:12.000, "
        "and the row would have been in time up to 2026-03-02 08:00:09.998.",
    )
    assert (waiting.fate, waiting.reason) == (
        "waiting",
        "It waits for the window from 2026-03-02 08:00:10.000 to 2026-03-02 08:00:20.000, which closes when the "
        "watermark reaches 2026-03-02 08:00:19.999. The watermark is 2026-03-02 08:00:12.000, "
        'held back by partition 0 of "events".',
    )
    db("PAUSE v")
    db.add((6, "a", 1, 30))
    assert db.row(6)[1:4] == ("unread", None, "The job has got only to offset 6, and is paused.")
    assert db.row(3).fate == "waiting"
    db("RESUME v")
    assert db.fates(7) == ["used", "filtered", "rejected", "used", "late", "filtered", "waiting"]


def test_a_record_that_cannot_be_read_or_placed_in_time(db):
    db.table()
    db.view(windowed(TUMBLE))
    db.view("SELECT id FROM events /*+ OPTIONS('format' = 'debezium-json') */", "misread")
    db.add((0, "a", 1, 0), (1, "a", 1, 10**9), (2, "a", 1, None))
    assert db.fates(3) == ["waiting", "rejected", "rejected"]
    assert "too far in the future" in db.row(1).reason
    assert 'the event time "ts" is NULL' in db.row(2).reason
    unread = db.row(1, "misread")
    assert (unread.fate, unread.operator.split()[0]) == ("rejected", "Scan")
    assert db.one("SELECT error FROM weir.rejected_rows WHERE job = 'misread' AND source_offset = 1") in unread.reason


def test_a_job_that_has_failed_has_not_read_the_row(db):
    db.table(on_error="fail")
    db.view("SELECT 10 / n AS share FROM events")
    db.add((0, "a", 1, 0))
    assert db.row(0)[1:4] == ("used", "Write", 'It was written to "v".')
    db.add((1, "a", 0, 0))
    assert db.row(1).fate == "unread"
    assert "offset 1, and has failed: events, partition 0, offset 1: division by zero" in db.row(1).reason
    assert db.one("SELECT lag FROM weir.jobs") == 1


def test_an_insert_job_has_a_path_to_each_sink(db):
    db.table()
    db.table("small", "id INT, k STRING NOT NULL")
    db.table("large", "id INT")
    db.add((0, "a", 1, 0))
    db("""CREATE JOB j AS EXECUTE STATEMENT SET BEGIN
          INSERT INTO small SELECT id, k FROM events /*+ OPTIONS('scan.startup.mode' = 'latest-offset') */ WHERE n < 5;
          INSERT INTO large SELECT id FROM events WHERE n >= 5; END""")
    db.add((1, "a", 1, 0), (2, None, 1, 0), (3, "a", 9, 0))
    fates = [[path.fate for path in db.paths(offset, "JOB j")] for offset in range(4)]
    assert fates == [["unread", "filtered"], ["used", "filtered"], ["rejected", "filtered"], ["filtered", "used"]]
    assert db.paths(0, "j")[0].reason == "The job began after it, at offset 1."


@pytest.mark.parametrize("late_rows", ["divert", "drop"])
def test_a_row_that_is_late_for_some_of_its_windows(db, late_rows):
    db.table(late_rows=late_rows)
    db.view(windowed(HOP))
    db.add((0, "a", 1, 40), (1, "a", 1, 15), (2, "a", 1, 5))
    assert db.fates(3) == ["waiting", "waiting", "late"]
    assert "from 2026-03-02 08:00:10.000 to 2026-03-02 08:00:40.000" in db.row(1).reason
    assert "For some of its windows it was late, by up to 15002 milliseconds" in db.row(1).reason
    db.add((3, "a", 1, 55))
    assert db.fates(3) == ["used", "used", "late"]
    assert "Its last window closes when the watermark reaches 2026-03-02 08:01:09.999." in db.row(0).reason


@pytest.mark.parametrize(("late_rows", "fate"), [("divert", "late"), ("drop", None)])
def test_a_row_that_an_idle_partition_brings(db, late_rows, fate):
    db.table(idle_timeout="20 ms", late_rows=late_rows)
    db.table("busy", idle_timeout="20 ms")
    db("CREATE VIEW both_ AS SELECT * FROM events UNION ALL SELECT * FROM busy")
    db.view(windowed("tumble(both_, ts, INTERVAL '10' SECOND)"))
    db.add((0, "a", 1, 1), (1, "a", 1, 30), table="busy")
    eventually(lambda: db("SELECT * FROM v"))
    eventually(lambda: db.one("SELECT COUNT(*) FROM weir.watermarks WHERE idle") == 2)
    assert db.row(1, table="busy").reason.endswith("and stands still while all input is idle.")
    db.add((2, "a", 1, 2))
    assert db.row(0).fate == fate
    if fate:
        assert "the watermark was 2026-03-02 08:00:25.000" in db.row(0).reason
    assert "been idle" in db.row(0).reason
    assert db.one("SELECT rows_late FROM weir.jobs") == 1


def test_the_lists_of_an_earlier_job_of_that_name_do_not_count(db):
    db.table()
    db.view(windowed(TUMBLE, "WHERE 10 / n > 0"))
    db.add((0, "a", 1, 30), (1, "a", 1, 1), (2, "a", 0, 31))
    assert db.fates(3) == ["waiting", "late", "rejected"]
    db("DROP MATERIALIZED VIEW v")
    db.view(windowed("tumble(events, ts, INTERVAL '1' HOUR)", "WHERE 10 + n > 0"))
    assert db.fates(3) == ["waiting"] * 3


def test_a_view_that_was_replaced(server):
    db = Tracer(server)
    db.table()
    db.view(windowed(TUMBLE, "WHERE 10 / n > 0"))
    db.add((0, "a", 1, 30), (1, "a", 1, 1), (2, "a", 0, 31), (3, "a", 2, 31))
    mended = windowed(TUMBLE, "WHERE 10 / (n - 2) < 0")
    db(f"CREATE OR REPLACE MATERIALIZED VIEW v AS {mended}")
    assert db.fates(4) == ["waiting", "late", "waiting", "rejected"]
    db(f"CREATE OR REPLACE MATERIALIZED VIEW v WITH ('restate-late-rows' = 'true') AS {mended}")
    db.add((4, "a", 1, 2))
    assert db("SELECT ids FROM v") == [("1",)]
    server.kill()
    server.start()
    db = Tracer(server)
    assert db.fates(5) == ["waiting", "used", "waiting", "rejected", "late"]
    db(f"CREATE OR REPLACE MATERIALIZED VIEW v WITH ('restate-from' = '{at(20)}') AS {mended}")
    assert db.row(1).reason.endswith("restated for one period only, and outside that shows its earlier rows.")


def test_a_record_that_retention_has_removed(db):
    db.table(retention="50 ms")
    db.view(windowed(TUMBLE))
    db.add((0, "a", 1, 30), (1, "a", 1, 1))
    db("SELECT * FROM v; PAUSE v")
    eventually(lambda: db.one("SELECT start_offset FROM weir.topics WHERE name = 'events'") == 2)
    gone, late = db.row(0), db.row(1)
    assert (gone.fate, gone.record) == (None, None)
    assert "retention" in gone.reason
    assert (late.fate, late.reason) == ("late", "It was late by 15002 milliseconds.")
    assert json.loads(late.record)["id"] == 1


def test_a_self_join_has_a_path_for_each_side(db):
    db.table()
    db.view("""SELECT a.id, b.id AS other FROM events a JOIN events b
               ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '20' SECOND WHERE a.n = 1 AND b.n < 3""")
    db.add((0, "a", 1, 0), (1, "a", 2, 1), (2, None, 1, 2), (3, "a", 3, 15), (4, "a", 2, 5))
    fates = [[path.fate for path in db.paths(offset)] for offset in range(5)]
    assert fates == [
        ["waiting", "used"],
        ["filtered", "used"],
        ["filtered"] * 2,
        ["filtered"] * 2,
        ["filtered", "late"],
    ]
    assert "until the watermark passes 2026-03-02 08:00:20.000." in db.paths(0)[0].reason
    assert db.paths(2)[0].reason == "The join key k is NULL, so it matches nothing."
    assert [path.reason for path in db.paths(3)] == ["The condition n = 1 is false.", "The condition n < 3 is false."]


def test_a_union_has_a_path_for_each_branch(db):
    db.table()
    db("CREATE VIEW u AS SELECT * FROM events WHERE n = 1 UNION ALL SELECT * FROM events WHERE n = 2")
    db.view(windowed("tumble(u, ts, INTERVAL '10' SECOND)"))
    db.add((0, "a", 1, 30), (1, "a", 2, 1))
    assert [path[:2] for path in db.paths(0)] == [(1, "waiting"), (2, "filtered")]
    assert [path[:2] for path in db.paths(1)] == [(1, "filtered"), (2, "late")]


def test_an_outer_join_keeps_a_row_that_matches_nothing(db):
    db.table()
    db.table("others")
    db.view("SELECT e.id FROM events e LEFT JOIN others o ON e.k = o.k AND e.n > 0 AND 10 / (e.n - o.n) > 0")
    db.add((9, "a", 5, 0), table="others")
    assert db.row(0, table="others").fate == "used"
    db.add((0, "a", 0, 0), (1, "a", 6, 0), (2, "a", 5, 0))
    assert db.fates(3) == ["used", "used", "rejected"]
    assert db.row(0).reason == "The condition n > 0 is false, so it matches nothing, and goes on by itself."


def test_a_temporal_join_waits_for_the_versions(db):
    db.table()
    db.table("rates", f"{COLUMNS}, PRIMARY KEY (k) NOT ENFORCED")
    db.view("SELECT e.id, r.n FROM events e JOIN rates FOR SYSTEM_TIME AS OF e.ts r ON e.k = r.k")
    db.add((0, "a", 1, 10), (1, "a", 1, 40), (2, "a", 1, 20))
    db.add((0, "a", 7, 6), table="rates")
    assert db.fates(3) == ["waiting", "waiting", "late"]
    assert db.row(0).reason.endswith('08:00:01.000, held back by partition 0 of "rates".')
    db.add((1, "a", 8, 30), (2, "a", 9, 0), table="rates")
    assert db.fates(3) == ["used", "waiting", "late"]
    assert db.fates(3, table="rates") == ["used"] * 3
    assert db("SELECT * FROM v") == [(0, 7)]


def test_a_window_after_a_lookup_join(db):
    db.table()
    db("CREATE VIEW named AS SELECT id, name AS k, ts FROM events JOIN (VALUES ('a', 'Ann')) t (k, name) USING (k)")
    db.view(windowed("tumble(named, ts, INTERVAL '10' SECOND)"))
    db.add((0, "a", 1, 1), (1, "a", 1, 30), (2, "a", 1, 2))
    assert db.fates(3) == ["used", "waiting", "late"]
    assert db.row(2).operator.startswith("Aggregate")


def test_a_row_that_fails_after_it_has_waited(db):
    db.table()
    db.view("SELECT id, 10 / SUM(n) OVER (PARTITION BY k ORDER BY ts) AS share FROM events")
    db.add((0, "a", 0, 1))
    assert db.row(0).fate == "waiting"
    db.add((1, "a", 1, 30))
    assert db.fates(2) == ["rejected", "waiting"]


def test_upserts_and_deletes(db):
    db.table("changes", "k STRING, n INT")
    db.table("stock", "k STRING, n INT, PRIMARY KEY (k) NOT ENFORCED")
    db("INSERT INTO stock SELECT k, SUM(n) FROM changes GROUP BY k HAVING SUM(n) <> 0")
    db.view("SELECT k, n FROM stock WHERE n > 1")
    for n in (2, -1, -1):
        db(f"INSERT INTO changes VALUES ('a', {n})")
        db("SELECT * FROM v")
    assert db.fates(3, table="stock") == ["used", "filtered", "used"]
    assert "It replaced any earlier row of its key" in db.row(1, table="stock").reason
    assert db.row(2, table="stock")[3:] == ("It deletes the row of its key.", '{"k":"a"}')


def test_what_depends_on_the_clock_or_on_chance(db):
    db.table(columns=f"seen AS PROCTIME(), {COLUMNS}")
    db.view("SELECT id FROM (SELECT *, RAND() AS luck FROM events) WHERE n > 0 AND luck < 0.5", "chance")
    db.view("SELECT id FROM events WHERE ts < LOCALTIMESTAMP", "clock")
    db.view("SELECT id, NOW() AS t FROM events WHERE n > 0", "stamped")
    db.view(windowed("tumble(events, seen, INTERVAL '36500' DAY(5))"), "century")
    db.view("SELECT id FROM events WHERE n > 0 LIMIT 5", "few")
    db.add((0, "a", 1, 0), (1, "a", 0, 0))
    assert db.fates(2, "few") == [None, "filtered"]
    assert db.fates(2, "chance") == [None, "filtered"]
    assert "cannot be known, since the condition depends on RAND()" in db.row(0, "chance").reason
    assert db.fates(2, "clock") == [None, None]
    assert db.fates(2, "stamped") == ["used", "filtered"]
    assert db.fates(2, "century") == ["waiting", "waiting"]


def test_rows_that_a_record_is_spread_over(db):
    db.table(columns="id INT, parts ARRAY<INT>")
    db.view("SELECT id, 10 / p AS share FROM events CROSS JOIN UNNEST(parts) t (p)")
    db("INSERT INTO events VALUES (0, ARRAY[1, 0]), (1, NULL), (2, ARRAY[0, 0])")
    assert db.fates(3) == ["used", "filtered", "rejected"]
    assert db.row(0).reason.endswith("A row that was made of it was rejected: division by zero in 10 / 0.")


def test_a_repeat_across_partitions_cannot_be_known(db):
    db.table(columns=f"{COLUMNS}, PRIMARY KEY (id) NOT ENFORCED", partitions=2, changelog="append")
    db.view("SELECT id FROM deduplicate(events, k, ts, INTERVAL '1' HOUR)")
    db.add(*((row_id, "shared", 1, 0) for row_id in range(8)), (8, "own", 1, 0))
    assert {partition for partition, _ in db.places().values()} == {0, 1}
    assert db.row_with(0).fate is None
    assert db.row_with(8).fate == "used"


def test_what_is_refused(db):
    db.table(partitions=2)
    db.table("others")
    db.view("SELECT id FROM events")
    db.view("SELECT id FROM v", "second")
    db.refuses("EXPLAIN ROW events OFFSET 0 IN v", 'table "events" has 2 partitions', "from 0 to 1")
    db.refuses("EXPLAIN ROW events PARTITION 2 OFFSET 0 IN v", "has 2 partitions")
    db.refuses("EXPLAIN ROW events PARTITION 1 OFFSET 0 IN v", "partition 1, has no offset 0: its next is 0")
    db.refuses("EXPLAIN ROW others OFFSET 0 IN v", 'job "v" does not read table "others"')
    db.refuses("EXPLAIN ROW v OFFSET 0 IN second", "not supported for a row of a materialized view")
    db.refuses("EXPLAIN ROW others OFFSET 0 IN nothing", 'job "nothing" does not exist')


def test_it_needs_the_right_to_read_both(serve):
    server = serve(env={"WEIR_ADMIN_PASSWORD": "first secret"})
    db = Tracer(server)
    db.table()
    db.view("SELECT id FROM events")
    db.add((0, "a", 1, 0))
    db("CREATE USER ann PASSWORD 'second secret'; GRANT READ ON v TO ann")
    ann = Tracer(server, user="ann", password="second secret")
    ann.refuses("EXPLAIN ROW events OFFSET 0 IN v", 'may not read "events"')
    db("REVOKE READ ON v FROM ann; GRANT READ ON events TO ann")
    ann.refuses("EXPLAIN ROW events OFFSET 0 IN v", 'may not read "v"')
    db("GRANT READ ON v TO ann")
    assert ann.row(0).fate == "used"


@pytest.mark.threads
def test_it_is_held_to_the_limits_of_a_query(db):
    db.table()
    db.view("SELECT id FROM deduplicate(events, id, ts, INTERVAL '1' HOUR)")
    db.add(*((row_id, "a", 1, 0) for row_id in range(10000)))
    db("SET 'query.timeout' = '1 ms'")
    db.refuses("EXPLAIN ROW events OFFSET 9999 IN v", "timeout")
    db("RESET 'query.timeout'; SET 'query.memory' = '16 kb'")
    db.refuses("EXPLAIN ROW events OFFSET 9999 IN v", "'query.memory'")
    db("RESET 'query.memory'")
    assert db.row(9999).fate == "used"


def test_a_query_finds_the_place_of_a_row(db):
    db.table()
    db.table("own", "_offset STRING")
    db.add((7, "a", 1, 0), (8, "b", 1, 1))
    db("INSERT INTO own VALUES ('mine')")
    assert db("SELECT _partition, _OFFSET, * FROM events WHERE id = 8") == [(0, 1, 8, "b", 1, at(1))]
    assert db("SELECT e.* FROM events e (a, b, c, d) WHERE _offset = 0") == [(7, "a", 1, at(0))]
    assert len(db(f"SELECT * FROM {TUMBLE} WHERE _offset = 0")[0]) == 7
    assert db("SELECT * FROM (SELECT _offset FROM events) ORDER BY 1") == [(0,), (1,)]
    assert db("SELECT _partition, * FROM own WHERE _offset <> ''") == [(0, "mine")]
    db.refuses("CREATE VIEW w AS SELECT _offset FROM events", 'column "_offset" does not exist')


def test_a_job_that_has_not_run_since_a_restart(server):
    db = Tracer(server)
    db.table()
    db.table("copies", "id INT")
    db("CREATE JOB j AS INSERT INTO copies SELECT id FROM events")
    db.add((0, "a", 1, 0))
    db("SELECT * FROM copies; PAUSE j")
    server.stop()
    server.start()
    db = Tracer(server)
    db.refuses("EXPLAIN ROW events OFFSET 0 IN j", "has not run since the server began", "RESUME")
    db("RESUME j")
    assert db.row(0, "j").fate == "used"
