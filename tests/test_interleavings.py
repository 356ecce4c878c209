"""What happens to a job or a rebuild while it is in the middle of its work. A user function holds it there."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from serving import eventually
from viewing import Client

pytestmark = pytest.mark.threads

SEVERAL_STEPS = 2500  # rows with a wide note: a step takes at most 16 MB
NOTE = "x" * 8000


class Gates:
    def __init__(self, folder):
        self.folder = folder

    def shut(self, number):
        (self.folder / str(number)).touch()

    def await_job(self, number):
        eventually((self.folder / f"{number}.reached").exists, f"a job to reach gate {number}")

    def open(self, number):
        (self.folder / str(number)).unlink()


@pytest.fixture(scope="module")
def library(build_library, tmp_path_factory):
    path = tmp_path_factory.mktemp("gate") / "gate.so"
    build_library(Path(__file__).parent / "libraries" / "gate.c", path)
    return path


@pytest.fixture
def server(serve, library, tmp_path):
    (tmp_path / "gates").mkdir()
    return serve(
        "--threads",
        1,
        init=f"CREATE FUNCTION gate(BIGINT) RETURNS BIGINT AS 'gate' LANGUAGE C USING LIBRARY '{library}'",
        env={"GATES": tmp_path / "gates"},
    )


@pytest.fixture
def aside(server):
    """Starts a statement on a connection of its own."""
    with ThreadPoolExecutor() as pool:
        yield lambda sql: pool.submit(server.sql, sql)


@pytest.fixture
def gates(aside, tmp_path):
    yield Gates(tmp_path / "gates")
    for gate in (tmp_path / "gates").iterdir():
        gate.unlink()


@pytest.fixture
def db(server):
    client = Client(server)
    client("SET 'query.timeout' = '30 s'")
    return client


@pytest.fixture
def replacing(db, gates, aside):
    """`sums` is being replaced for as long as the block lasts. Then the statement's error, if any, is raised."""
    db("""CREATE TABLE t (k INT, n BIGINT); CREATE TABLE other (k INT, n BIGINT);
          INSERT INTO t VALUES (1, -1); INSERT INTO other VALUES (2, -1);
          CREATE MATERIALIZED VIEW sums AS SELECT k, SUM(n) AS n FROM t GROUP BY k""")

    @contextlib.contextmanager
    def block(table="t"):
        gates.shut(-1)
        statement = aside(
            f"CREATE OR REPLACE MATERIALIZED VIEW sums AS SELECT k, SUM(10 * gate(n)) AS n FROM {table} GROUP BY k"
        )
        gates.await_job(-1)
        yield
        gates.open(-1)
        statement.result()

    return block


def test_a_job_made_during_a_rebuild_cannot_close_a_circle(db, replacing):
    db("CREATE TABLE back (k INT PRIMARY KEY NOT ENFORCED, n BIGINT); INSERT INTO back VALUES (3, -1)")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="reads its own results"), replacing("back"):
        db("INSERT INTO back SELECT * FROM sums")
    assert db("SELECT * FROM sums") == [(1, -1)]
    assert db("SELECT * FROM back ORDER BY k") == [(1, -1), (3, -1)]


def test_a_comment_and_a_pause_during_a_rebuild_stand(db, replacing):
    with replacing():
        db("COMMENT ON MATERIALIZED VIEW sums IS 'audited'; PAUSE JOB sums; INSERT INTO t VALUES (1, 5)")
    assert db("SELECT comment FROM weir.objects WHERE name = 'sums'") == [("audited",)]
    eventually(lambda: db("SELECT state FROM weir.jobs WHERE name = 'sums'") == [("paused",)])
    db("RESUME JOB sums")
    assert db("SELECT * FROM sums") == [(1, 40)]


def test_an_option_that_is_set_during_a_rebuild_reaches_the_new_job(db, replacing):
    with replacing():
        db("ALTER TABLE t SET ('on-error' = 'fail')")
    db("INSERT INTO t VALUES (1, 9000000000000000000)")
    assert db("SELECT * FROM sums") == [(1, -10)]
    assert db("SELECT state FROM weir.jobs WHERE name = 'sums'") == [("failed",)]


@pytest.mark.parametrize("dropped", ["MATERIALIZED VIEW sums", "TABLE other"])
def test_a_drop_ends_a_rebuild(server, db, replacing, dropped):
    with pytest.raises(psycopg.errors.UndefinedTable, match="has been dropped"), replacing("other"):
        db(f"DROP {dropped}")
    jobs = len(db("SELECT * FROM weir.jobs"))
    assert jobs == (dropped == "TABLE other")
    eventually(lambda: len(list((server.data_dir / "snapshots").iterdir())) == jobs)


def test_a_view_whose_input_has_ended_can_be_replaced(server, db):
    db("CREATE MATERIALIZED VIEW rates AS SELECT * FROM (VALUES ('eur', 1), ('usd', 2)) AS r (code, rate)")
    db("CREATE OR REPLACE MATERIALIZED VIEW rates AS SELECT * FROM (VALUES ('eur', 1), ('usd', 3)) AS r (code, rate)")
    assert db("SELECT * FROM rates ORDER BY 1") == [("eur", 1), ("usd", 3)]
    server.kill()
    server.start()
    assert server.sql("SELECT * FROM rates ORDER BY 1") == [("eur", 1), ("usd", 3)]
    eventually(lambda: server.sql("SELECT state FROM weir.jobs") == [("finished",)])


def test_so_can_a_period_of_it_be_restated(serve, tmp_path):
    files = tmp_path / "files"
    files.mkdir()
    (files / "in.csv").write_text("n,ts\n1,2026-03-02 08:00:00\n2,2026-03-02 08:01:00\n")
    server = serve("--files", files)
    sums = """AS SELECT window_start, window_end, SUM({} * n) AS n FROM tumble(t, ts, INTERVAL '1' MINUTE)
              GROUP BY window_start, window_end"""
    server.sql(f"""CREATE TABLE t (n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
                   WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');
                   CREATE MATERIALIZED VIEW sums {sums.format(1)}; SELECT * FROM sums;
                   CREATE OR REPLACE MATERIALIZED VIEW sums WITH ('restate-from' = '2026-03-02 08:01:00')
                   {sums.format(10)}""")
    for _ in range(2):
        assert server.sql("SELECT n FROM sums ORDER BY 1") == [(1,), (20,)]
        server.kill()
        server.start()


def test_a_kill_during_a_rebuild_changes_nothing(weir, server, replacing):
    with pytest.raises(psycopg.OperationalError), replacing():
        server.kill()
    assert weir("check", server.data_dir).code == 0
    server.start()
    assert server.sql("INSERT INTO t VALUES (1, 5); SELECT * FROM sums") == [(1, 4)]
    assert len(list((server.data_dir / "snapshots").iterdir())) == 1


READER = """CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1);
            CREATE MATERIALIZED VIEW base AS SELECT n FROM t;
            CREATE MATERIALIZED VIEW above AS SELECT SUM({}) FROM base; SELECT * FROM above;
            CREATE OR REPLACE MATERIALIZED VIEW base AS SELECT -n AS n FROM t"""


def test_a_rebuild_that_is_owed_outlasts_a_kill(server, db, gates):
    gates.shut(-1)
    db(READER.format("gate(n)"))
    gates.await_job(-1)
    server.kill()
    gates.open(-1)
    server.start()
    assert server.sql("INSERT INTO t VALUES (2); SELECT * FROM above") == [(-3,)]


def test_one_that_meets_a_full_disk_is_tried_again(serve, fault):
    server = serve(env=fault("full", "* */snapshots/1006/*"))
    server.sql(READER.format("n"))
    eventually(lambda: 'job "above" has failed' in server.stderr())
    eventually(lambda: server.sql("SELECT * FROM above") == [(-1,)])


def test_views_are_rebuilt_after_all_that_they_are_made_from(db):
    """`pair` is the oldest reader of `base`, and reads another only by way of `passed`, which needs no rebuild."""
    db("""CREATE TABLE t (n INT); INSERT INTO t VALUES (1);
          CREATE MATERIALIZED VIEW base AS SELECT n FROM t;
          CREATE MATERIALIZED VIEW pair AS SELECT n, CAST(0 AS BIGINT) AS m FROM base;
          CREATE MATERIALIZED VIEW summed AS SELECT SUM(CAST(n AS BIGINT)) AS m FROM base;
          CREATE MATERIALIZED VIEW passed AS SELECT m FROM summed;
          CREATE OR REPLACE MATERIALIZED VIEW pair AS SELECT n, m FROM base, passed;
          CREATE OR REPLACE MATERIALIZED VIEW base AS SELECT 7 * n AS n FROM t""")
    assert db("SELECT * FROM pair") == [(7, 7)]


def test_a_rebuild_that_fails_does_not_leave_later_ones_waiting(db):
    db("""CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1), (2), (3);
          CREATE MATERIALIZED VIEW base AS SELECT n FROM t WHERE n = 1;
          SET 'job.memory' = '1 mb';
          CREATE MATERIALIZED VIEW texts AS SELECT MAX(REPEAT('x', CAST(n AS INT))) AS text FROM base GROUP BY n;
          RESET 'job.memory';
          CREATE MATERIALIZED VIEW pair AS SELECT n, text FROM base, texts;
          CREATE OR REPLACE MATERIALIZED VIEW base AS SELECT 1000000 * n AS n FROM t WHERE n > 1""")
    assert db("SELECT * FROM pair ORDER BY 1") == [(2000000, "x"), (3000000, "x")]
    assert db("SELECT name FROM weir.jobs WHERE state <> 'running'") == [("texts",)]


@pytest.fixture
def copying(db):
    """Two jobs write `sink`. Gives a function that commits to one's input enough rows for several steps."""
    db("""CREATE TABLE a (n BIGINT, note STRING); CREATE TABLE b LIKE a; CREATE TABLE sink (n BIGINT);
          CREATE JOB from_a AS INSERT INTO sink SELECT gate(n) FROM a;
          CREATE JOB from_b AS INSERT INTO sink SELECT gate(n) FROM b;
          CREATE MATERIALIZED VIEW counted AS SELECT COUNT(*) AS n FROM sink;
          SELECT * FROM counted""")
    return lambda table, gate: db.copy(table, [(1, NOTE)] * (SEVERAL_STEPS - 1) + [(gate, NOTE)])


def give_others_a_chance():
    """To do what they should not. A query would make them wait for a cut."""
    time.sleep(0.3)


def counts_shown(server):
    """Each count that `counted` has had, once it has caught up."""
    with server.connect() as connection:
        last = connection.execute("SELECT n FROM counted").fetchone()[0]
        counts = []
        with contextlib.closing(connection.cursor().stream("SUBSCRIBE counted FROM 0")) as changes:
            while last not in counts:
                counts.append(next(changes)[-1])
        return set(counts)


def test_two_jobs_that_write_one_table_show_only_whole_commits(server, db, gates, copying):
    gates.shut(-1)
    gates.shut(-2)
    copying("a", -1)
    gates.await_job(-1)
    copying("b", -2)
    give_others_a_chance()
    gates.open(-1)
    gates.await_job(-2)
    give_others_a_chance()
    gates.open(-2)
    assert counts_shown(server) <= {0, SEVERAL_STEPS, 2 * SEVERAL_STEPS}
    assert server.sql("SELECT * FROM counted") == [(2 * SEVERAL_STEPS,)]


def test_a_job_that_is_started_again_within_a_commit_shows_none_of_it(server, db, gates, copying):
    gates.shut(-1)
    gates.shut(-2)
    half = [(1, NOTE)] * (SEVERAL_STEPS - 1)
    db.copy("a", [*half, (-1, NOTE), *half, (-2, NOTE)])
    gates.await_job(-1)
    db("ALTER TABLE a SET ('on-error' = 'fail')")
    gates.open(-1)
    gates.await_job(-2)
    give_others_a_chance()
    gates.open(-2)
    assert counts_shown(server) == {0, 2 * SEVERAL_STEPS}
