"""A server that is killed while clients insert, views update and one is replaced."""

import contextlib
import os
import random
import threading
import time
from collections import Counter

import psycopg
import pytest

from viewing import Client, at

ROUNDS = int(os.environ.get("WEIR_KILLS", 8))
TABLES = """
CREATE TABLE orders (id BIGINT, shop STRING, amount INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '20' SECOND)
WITH ('partitions' = '3', 'idle-timeout' = '0');
CREATE TABLE shops (shop STRING PRIMARY KEY NOT ENFORCED, region INT);
CREATE TABLE large (id BIGINT, amount INT);
INSERT INTO large SELECT id, amount FROM orders WHERE amount > 50;
"""
VIEWS = {
    "totals": "SELECT shop, COUNT(*) AS n, SUM(amount) AS total FROM orders GROUP BY shop",
    "regions": "SELECT region, SUM(total) AS total, MIN(n) AS n FROM totals JOIN shops USING (shop) GROUP BY region",
    "top": """SELECT shop, total FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY total DESC, shop) AS place FROM totals)
              WHERE place <= 3""",
    "even": "SELECT * FROM orders WHERE amount % 2 = 0",
    "minutes": """SELECT window_start, COUNT(*) AS n, SUM(amount) AS total FROM tumble(even, ts, INTERVAL '1' MINUTE)
                  GROUP BY window_start, window_end EMIT ON CHANGE""",
    "counted": "SELECT COUNT(*) AS n, COUNT(DISTINCT id) AS ids FROM large",
    "unkeyed": "SELECT n % 3 AS rest FROM totals",
}


def until_killed(action):
    def run():
        with contextlib.suppress(psycopg.OperationalError):
            for turn in range(1_000_000):
                action(turn)

    thread = threading.Thread(target=run)
    thread.start()
    return thread


class Writer:
    """The rows of one commit share an id, from which their number can be told."""

    def __init__(self, number):
        self.rng = random.Random(number)
        self.next_id = number * 10**9
        self.acknowledged = set()

    @staticmethod
    def size_of(commit):
        return [1, 1, 2, 7, 1, 40, 3, 2500][commit % 8] if commit % 64 < 8 else 1 + commit % 5

    def write(self, client):
        self.next_id += 1
        commit, rng = self.next_id, self.rng
        time_of = commit % 10**9
        rows = [
            (commit * 10**4 + i, f"s{rng.randrange(12)}", rng.randrange(100), at(time_of - rng.randrange(40)))
            for i in range(self.size_of(commit))
        ]
        with client.connection.transaction():
            client.copy("orders", rows)
            client("INSERT INTO shops VALUES (%s, %s)", [f"s{rng.randrange(12)}", rng.randrange(3)])
        self.acknowledged.add(commit)


@pytest.mark.threads
def test_it_comes_back_with_every_acknowledged_row_and_each_view_equals_its_query(weir, server):
    server.sql(TABLES + ";".join(f"CREATE MATERIALIZED VIEW {name} AS {query}" for name, query in VIEWS.items()))
    rng, writers, seen = random.Random(1), [Writer(number) for number in (1, 2, 3)], Counter()
    position = 0

    def replace(client, turn):
        name = rng.choice(["totals", "regions", "minutes", "unkeyed"])
        client(
            rng.choice([f"CREATE OR REPLACE MATERIALIZED VIEW {name} AS {VIEWS[name]}", f"PAUSE {name}; RESUME {name}"])
        )

    def follow(client, turn):
        nonlocal position
        if not turn:
            client(f"BEGIN; DECLARE changes CURSOR FOR SUBSCRIBE totals FROM {position}")
        for place, op, *row in client("FETCH 100 FROM changes"):
            seen[tuple(row)] += 1 if op[0] == "+" else -1
            position = place

    def start(action):
        client = Client(server)
        return until_killed(lambda turn: action(client, turn))

    for _ in range(ROUNDS):
        acknowledged = sum(len(writer.acknowledged) for writer in writers)
        threads = [start(lambda client, _, writer=writer: writer.write(client)) for writer in writers]
        threads += [start(replace), start(follow)]
        goal = acknowledged + rng.choice([1, 30, 150])
        while sum(len(writer.acknowledged) for writer in writers) < goal:
            assert all(thread.is_alive() for thread in threads)
            time.sleep(0.002)
        server.kill()
        for thread in threads:
            thread.join()
        server.start()
        db = Client(server)
        db(";".join(f"RESUME {name}" for name in VIEWS))
        stored = dict(db("SELECT CAST(id / 10000 AS BIGINT), COUNT(*) FROM orders GROUP BY 1"))
        assert all(count == Writer.size_of(commit) for commit, count in stored.items())
        assert all(writer.acknowledged <= stored.keys() for writer in writers)
        for name, query in VIEWS.items():
            assert db.bag(f"SELECT * FROM {name}") == db.bag(query), name
        assert db.bag("SELECT * FROM large") == db.bag("SELECT id, amount FROM orders WHERE amount > 50")
        assert db("SELECT name, error FROM weir.jobs WHERE error IS NOT NULL") == []

    final, client, turn = db.bag("SELECT * FROM totals"), Client(server), 0
    while +seen != final:
        follow(client, turn)
        turn += 1
    assert not -seen
    server.stop()
    assert weir("check", server.data_dir).code == 0
