"""Seeded clients change the catalog, insert, query and subscribe all at once. WEIR_STRESS_ROUNDS makes it longer."""

import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from viewing import Client, apply_changes

ROUNDS = int(os.environ.get("WEIR_STRESS_ROUNDS", "30"))
EXPECTED = (psycopg.errors.UndefinedTable, psycopg.errors.DuplicateTable, psycopg.errors.ObjectNotInPrerequisiteState)

# Each commit's amounts add up to 0, so a sum that does not has seen part of one. Any factor keeps that so.
VIEWS = {
    "accounts": "SELECT account, SUM({factor} * amount) AS amount FROM entries GROUP BY account",
    "listed": "SELECT account, {factor} * amount AS amount FROM entries",
    "groups": "SELECT MOD(account, 3) AS account, SUM({factor} * amount) AS amount FROM accounts GROUP BY 1",
    "relisted": "SELECT account, SUM({factor} * amount) AS amount FROM listed GROUP BY account",
    "joined": """SELECT a.account, {factor} * (a.amount + b.amount) AS amount
                 FROM accounts a JOIN relisted b ON a.account = b.account""",
    "mirrored": "SELECT account, SUM({factor} * amount) AS amount FROM mirror GROUP BY account",
}


def define(name, factor=1):
    return f'CREATE OR REPLACE MATERIALIZED VIEW "{name}" AS {VIEWS[name].format(factor=factor)}'


def attempt(db, sql):
    """None if another client's change has got in its way."""
    try:
        return db(sql)
    except EXPECTED:
        return None


def change_catalog(db, rng):
    name, job = rng.choice(list(VIEWS)), rng.choice([*VIEWS, "first", "second"])
    statements = [
        *[define(name, rng.randint(1, 3))] * 4,
        f"EXPLAIN CHANGES {define(name, 5)}",
        f'PAUSE "{job}"; RESUME "{job}"',
        f'DROP MATERIALIZED VIEW "{name}" CASCADE; {define(name)}',
        f"ALTER TABLE entries SET ('on-error' = '{rng.choice(['fail', 'divert'])}')",
        f"""COMMENT ON MATERIALIZED VIEW "{name}" IS 'checked'""",
    ]
    attempt(db, rng.choice(statements))


def insert(db, rng):
    amounts = [rng.randint(1, 99) for _ in range(rng.choice([1, 1, 3, 200]))]
    db.copy("entries", [(rng.randrange(20), sign * amount) for sign in (1, -1) for amount in amounts])


def query(db, rng):
    name = rng.choice([*VIEWS, "mirror"])
    assert attempt(db, f'SELECT SUM(amount) FROM "{name}"') in (None, [(None,)], [(0,)]), name
    attempt(db, f"SELECT * FROM weir.{rng.choice(['jobs', 'operators', 'watermarks', 'topics'])}")


def subscribe(db, rng):
    """It leaves while the subscription may still be waiting."""
    rows = Counter()
    attempt(db, "BEGIN; SET 'query.timeout' = '60 s'")
    if attempt(db, f'DECLARE changes CURSOR FOR SUBSCRIBE "{rng.choice(["accounts", "listed"])}"') is not None:
        insert(db.writer, rng)
        apply_changes(rows, [row[1:] for row in attempt(db, "FETCH 1 FROM changes") or []])
    db("ROLLBACK")


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(int(os.environ.get("WEIR_STRESS_SEEDS", "1"))))
def test_every_view_stays_whole_and_ends_equal_to_its_query(weir, serve, seed):
    server = serve("--threads", 3)
    db = Client(server)
    db("""CREATE TABLE entries (account INT, amount BIGINT) WITH ('partitions' = '3');
          CREATE TABLE mirror (account INT, amount BIGINT);
          CREATE JOB "first" AS INSERT INTO mirror SELECT * FROM entries;
          CREATE JOB "second" AS INSERT INTO mirror SELECT account, -2 * amount FROM entries""")
    insert(db, random.Random(seed))
    for name in VIEWS:
        db(define(name))
    failed = threading.Event()

    def play(number, action):
        rng, client = random.Random(seed * 100 + number), Client(server)
        client.writer = Client(server)
        client("SET 'query.timeout' = '60 s'")
        try:
            for _ in range(ROUNDS):
                if not failed.is_set():
                    action(client, rng)
        except BaseException:
            failed.set()
            raise

    actions = [change_catalog, change_catalog, insert, insert, query, query, subscribe]
    with ThreadPoolExecutor(len(actions)) as pool:
        list(pool.map(play, range(len(actions)), actions))

    present = {name for (name,) in db("SELECT name FROM weir.jobs")}
    for name in present:
        db(f'RESUME "{name}"')
    for again in False, True:
        if again:
            server.kill()
            assert weir("check", server.data_dir).code == 0
            server.start()
            db = Client(server)
        db("SET 'query.catch-up' = '60 s'")
        assert db("SELECT COUNT(*) FROM mirror") == db("SELECT 2 * COUNT(*) FROM entries")
        for name in present & VIEWS.keys():
            db(f'SELECT 1 FROM "{name}" UNION SELECT 1 FROM entries')  # waits for any rebuild that is owed
            sql = db.one("SELECT definition FROM weir.objects WHERE name = %s", [name]).split(" AS ", 1)[1]
            assert db.bag(f'SELECT * FROM "{name}"') == db.bag(sql), name
        assert db("SELECT name, error FROM weir.jobs WHERE state = 'failed'") == []
