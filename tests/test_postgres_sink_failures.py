"""The PostgreSQL sink when the target refuses, is away or crashes, and when weir does."""

import contextlib
import functools
import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from postgres_target import Relay
from resuming import table
from serving import eventually
from test_postgres_sink import KEYED, run, source

pytestmark = pytest.mark.usefixtures("scratch")
ROUNDS = int(os.environ.get("WEIR_KILLS", 6))
COPY = "INSERT INTO sunk SELECT * FROM input;"
ROWS = [{"k": f"key{n}", "n": n} for n in range(100)]
GOOD = "CREATE TABLE sunk (k text PRIMARY KEY, n bigint)"
RIGHTS = "GRANT USAGE ON SCHEMA {s} TO {s}; GRANT ALL ON sunk TO {s}"

# The target at first, the message, and what mends it. {s} is the schema, and a role whose password is 'right'.
FAULTS = {
    "table": ("SELECT", "PostgreSQL has no table 'sunk'", GOOD),
    "column": ("CREATE TABLE sunk (k text PRIMARY KEY)", 'has no column "n"', "ALTER TABLE sunk ADD n bigint"),
    "index": ("CREATE TABLE sunk (k text, n int)", "has no unique index", "CREATE UNIQUE INDEX ON sunk (k)"),
    "check": (
        "CREATE TABLE sunk (k text PRIMARY KEY, n int CONSTRAINT odd CHECK (n <> 37))",
        'cannot write the row (key37, 37): PostgreSQL says: new row for relation "sunk" violates check constraint',
        "ALTER TABLE sunk DROP CONSTRAINT odd",
    ),
    "length": (
        "CREATE DOMAIN short AS varchar(4); CREATE TABLE sunk (k short PRIMARY KEY, n int)",
        "cannot write the row (key10, 10): PostgreSQL says: value too long",
        "ALTER TABLE sunk ALTER k TYPE text",
    ),
    "type": (
        "CREATE TABLE sunk (k int PRIMARY KEY, n int)",
        "cannot write the row (key0, 0): PostgreSQL says: invalid input syntax for type integer",
        "ALTER TABLE sunk ALTER k TYPE text",
    ),
    "unlogged": (GOOD.replace("TABLE", "UNLOGGED TABLE"), "table sunk is UNLOGGED", "ALTER TABLE sunk SET LOGGED"),
    "partition": (
        "CREATE TABLE whole (k text PRIMARY KEY, n int) PARTITION BY LIST (k); CREATE VIEW sunk AS TABLE whole;"
        "CREATE UNLOGGED TABLE part PARTITION OF whole DEFAULT",
        "table part is UNLOGGED",
        "ALTER TABLE part SET LOGGED",
    ),
    "password": (f"{GOOD}; ALTER ROLE {{s}} PASSWORD 'x'", "authentication failed", "ALTER ROLE {s} PASSWORD 'right'"),
    "rights": (
        f"{GOOD}; ALTER ROLE {{s}} NOSUPERUSER; {RIGHTS}",
        "weir_positions: PostgreSQL says: permission denied for schema",
        "CREATE TABLE weir_positions (sink text PRIMARY KEY, target text NOT NULL, run bigint NOT NULL,"
        " position bigint NOT NULL); GRANT SELECT, INSERT, UPDATE, DELETE ON weir_positions TO {s}",
    ),
}


def login(target):
    target(f"CREATE ROLE {target.schema} SUPERUSER LOGIN PASSWORD 'right'")
    return {"username": target.schema, "password": "right"}


@pytest.mark.parametrize("case", FAULTS)
def test_a_job_fails_and_goes_on_once_the_target_is_mended(weir, target, case):
    made, message, mended = (text.format(s=target.schema) for text in FAULTS[case])
    sql = source("k STRING, n BIGINT", ROWS) + target.table(KEYED, **login(target)) + COPY
    target(made)
    assert message in run(weir, sql, "--state", "state", "--step-rows", 16, code=1).err
    target(mended)
    run(weir, sql, "--state", "state", "--step-rows", 16)
    assert target("SELECT k, n FROM sunk ORDER BY n") == [(row["k"], row["n"]) for row in ROWS]


def test_no_password_is_not_tried_again(weir, target):
    sql = target.table("n INT", username=login(target)["username"]) + "INSERT INTO sunk VALUES (1)"
    assert "no password supplied" in run(weir, sql, code=1).err


def test_a_commit_waits_for_the_disk_and_a_finished_job_is_not_repeated(weir, target):
    target("CREATE TABLE sunk (n int, waits text DEFAULT current_setting('synchronous_commit'))")
    for _ in range(2):
        run(weir, target.table("n INT") + "INSERT INTO sunk VALUES (1)", "--state", "state")
        assert target("SELECT * FROM sunk") == [(1, "on")]
        assert target("SELECT * FROM weir_positions") == []


def test_passing_failures_are_tried_again(weir, target):
    target("""CREATE TABLE sunk (n int); CREATE SEQUENCE tries;
              CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$
              DECLARE state text := (ARRAY['40P01', '40001', '57P01'])[nextval('tries')];
              BEGIN IF state IS NOT NULL THEN RAISE USING ERRCODE = state; END IF; RETURN NULL; END $$;
              CREATE TRIGGER fail AFTER INSERT ON sunk EXECUTE FUNCTION fail()""")
    assert "is tried again" in run(weir, target.table("n INT") + "INSERT INTO sunk VALUES (1)").err
    assert target("SELECT n, last_value FROM sunk, tries") == [(1, 4)]


def trouble(server, words):
    """Waits until the one sink is retrying for that reason."""
    query = "SELECT error FROM weir.connectors WHERE state = 'retrying'"
    with server.connect() as db:
        eventually(lambda: words in str(db.execute(query).fetchall()), words)


def holds(target, *numbers):
    eventually(lambda: len(target("SELECT n FROM sunk")) >= len(numbers), "the rows")
    assert target("SELECT n FROM sunk ORDER BY n") == [(n,) for n in numbers]


def start_copying(server, target, **options):
    server.sql("CREATE TABLE input (n INT);" + target.table("n INT", **options) + COPY)


def test_the_answer_to_a_commit_is_lost(server, target):
    target("CREATE TABLE sunk (n int)")
    commits, lost = itertools.count(1), []

    def loses(answer):  # those of the first two deliveries, each of which follows that of a login
        lost.append(b"COMMIT\0" in answer and next(commits) in (2, 4))
        return lost[-1]

    with contextlib.closing(Relay(target.port, loses)) as relay, contextlib.ExitStack() as stack:
        stack.callback(server.stop)
        start_copying(server, target, url=target.url(port=relay.port))
        for n in range(3):
            server.sql(f"INSERT INTO input VALUES ({n})")
            holds(target, *range(n + 1))
    assert sum(lost) == 2


def test_a_target_that_is_away_comes_back(server, target):
    role = login(target)
    target(f"CREATE TABLE sunk (n int); ALTER ROLE {target.schema} NOSUPERUSER CONNECTION LIMIT 0")
    start_copying(server, target, **role)
    server.sql("INSERT INTO input VALUES (1)")
    trouble(server, "too many connections")
    target(f"ALTER ROLE {target.schema} SUPERUSER; ALTER ROLE {target.schema} SET default_transaction_read_only = on")
    trouble(server, "read-only")
    target(f"ALTER ROLE {target.schema} RESET ALL")
    holds(target, 1)
    target.stop()
    try:
        server.sql("INSERT INTO input VALUES (2)")
        trouble(server, "Connection refused")
    finally:
        target.start()
    holds(target, 1, 2)
    eventually(lambda: server.sql("SELECT error, backlog FROM weir.connectors") == [(None, 0)])


def test_a_silent_server_is_noticed_and_holds_up_no_stop(server, target):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        server.sql(target.table("n INT", "endless", url=target.url("&connectTimeout=0", port)))
        start_copying(server, target, url=target.url("&connectTimeout=1", port))
        server.sql("INSERT INTO endless SELECT * FROM input")
        trouble(server, "has not answered for 1 s")
        server.stop()


def has_failed(server, words):
    eventually(lambda: words in str(server.sql("SELECT * FROM weir.jobs WHERE state = 'failed'")), words)


def test_resume_goes_on_with_an_altered_target(server, target):
    target("CREATE TABLE sunk (n smallint)")
    start_copying(server, target)
    server.sql("INSERT INTO input VALUES (1), (100000)")
    has_failed(server, "cannot write the row (100000)")
    target("ALTER TABLE sunk ALTER n TYPE real")
    [(job,)] = server.sql("SELECT name FROM weir.jobs")
    server.sql(f"RESUME {job}")
    holds(target, 1, 100000)
    target("ALTER TABLE sunk ALTER n TYPE int")
    server.sql("INSERT INTO input VALUES (16777217)")  # which a real cannot hold
    holds(target, 1, 100000, 16777217)


def test_a_target_that_becomes_unlogged_is_refused(server, target):
    target("CREATE TABLE sunk (n int)")
    start_copying(server, target)
    server.sql("INSERT INTO input VALUES (1)")
    holds(target, 1)
    target("ALTER TABLE sunk SET UNLOGGED")
    server.sql("INSERT INTO input VALUES (2)")
    has_failed(server, "is UNLOGGED")
    holds(target, 1)


def test_a_password_can_be_replaced_under_a_backlog(weir, server, target):
    target("CREATE TABLE sunk (n int)")
    role = login(target)
    for password, code in ("wrong", 1), ("right", 0):
        sql = target.table("n INT", **role | {"password": password}) + "INSERT INTO sunk VALUES (1)"
        run(weir, sql, "--state", "state", code=code)
    start_copying(server, target, **role | {"password": "wrong"})
    server.sql("INSERT INTO input VALUES (2)")
    has_failed(server, "authentication failed")
    [(job,)] = server.sql("SELECT name FROM weir.jobs")
    server.sql(f"ALTER TABLE sunk SET ('password' = 'right'); RESUME {job}")
    holds(target, 1, 2)


def test_a_position_may_be_gone_only_once_its_job_has_finished(server, target):
    target("CREATE TABLE sunk (n int)")
    server.sql("CREATE TABLE input (n INT);" + target.table("n INT"))
    server.sql("CREATE JOB j AS INSERT INTO sunk SELECT * FROM input LIMIT 2; INSERT INTO input VALUES (1)")
    eventually(lambda: server.sql("SELECT rows_written FROM weir.jobs") == [(1,)])
    eventually(lambda: server.sql("SELECT backlog FROM weir.connectors") == [(0,)])
    server.stop()
    [(sink, position)] = target("DELETE FROM weir_positions RETURNING sink, position")
    server.start()
    has_failed(server, "weir_positions is gone")
    target(f"INSERT INTO weir_positions VALUES ('{sink}', 'sunk', 1, {position})")
    server.sql("RESUME j; INSERT INTO input VALUES (2)")
    eventually(lambda: target("SELECT * FROM weir_positions") == [])
    server.kill()
    server.start()
    eventually(lambda: server.sql("SELECT state FROM weir.jobs") == [("finished",)])
    holds(target, 1, 2)


def test_a_later_run_shuts_out_an_earlier(serve, target, tmp_path):
    target("CREATE TABLE sunk (n int)")
    earlier, later = serve(), serve()
    start_copying(earlier, target)
    earlier.sql("INSERT INTO input VALUES (1)")
    holds(target, 1)
    for server in earlier, later:
        server.stop()
    later.data_dir = shutil.copytree(earlier.data_dir, tmp_path / "copy")
    for server in earlier, later:
        [(runs,)] = target("SELECT run FROM weir_positions")
        server.start()
        eventually(lambda runs=runs: target("SELECT run FROM weir_positions") == [(runs + 1,)])
    earlier.sql("INSERT INTO input VALUES (2)")
    has_failed(earlier, "a later run of this job has taken over")
    later.sql("INSERT INTO input VALUES (2)")
    holds(target, 1, 2)


class Run:
    """`weir run --state` over a file that grows."""

    def __init__(self, weir, sql):
        Path("in.jsonl").touch()
        tables = table("input", "id BIGINT, k STRING", "in.jsonl")
        self.command = [weir.path, "run", "-e", tables + sql, "--state", "state", "--follow", "--step-rows", "20"]
        self.start()

    def start(self):
        with Path("stderr").open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log)

    def feed(self, rows):
        with Path("in.jsonl").open("a") as file:
            file.writelines(json.dumps({"id": number, "k": k}) + "\n" for number, k in rows)

    def check(self):
        assert self.process.poll() is None, Path("stderr").read_text()

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL, Path("stderr").read_text()


class Served:
    def __init__(self, server, sql):
        server.sql("CREATE TABLE input (id BIGINT, k STRING);" + sql)
        self.server, self.start, self.kill = server, server.start, server.kill

    def feed(self, rows):
        with self.server.connect() as db:
            for at in range(0, len(rows), 50):
                db.execute(f"INSERT INTO input VALUES {str(rows[at : at + 50])[1:-1]}")

    def check(self):
        assert not self.server.sql("SELECT * FROM weir.jobs WHERE state = 'failed'")


@pytest.mark.parametrize("host", ["run", "server"])
def test_every_result_is_there_once_after_kills(weir, serve, target, host):
    target(f"{GOOD}; CREATE TABLE log (id bigint)")
    sql = target.table(KEYED) + target.table("id BIGINT", "log") + "INSERT INTO log SELECT id FROM input;"
    sql += "INSERT INTO sunk SELECT k, COUNT(*) FROM input GROUP BY k HAVING COUNT(*) % 4 > 0;"
    job = Run(weir, sql) if host == "run" else Served(serve(), sql)
    rng, keys = random.Random(2), []

    def has_logged(count):
        job.check()
        return target("SELECT count(*) FROM log")[0][0] >= count

    def has_totals():
        job.check()
        return dict(target("SELECT * FROM sunk")) == {k: keys.count(k) for k in set(keys) if keys.count(k) % 4}

    try:
        for turn in range(ROUNDS):
            before = len(keys)
            keys += [f"k{rng.randrange(30)}" for _ in range(400)]
            job.feed(list(enumerate(keys))[before:])
            eventually(functools.partial(has_logged, before + rng.randrange(200)))
            for victim in (["weir"], ["target"], ["target", "weir"])[turn % 3]:
                (job.kill if victim == "weir" else target.crash)()
                (job if victim == "weir" else target).start()
        eventually(lambda: has_logged(len(keys)))
        eventually(has_totals)
    finally:
        job.kill()
    assert target("SELECT id FROM log ORDER BY id") == [(n,) for n in range(len(keys))]
