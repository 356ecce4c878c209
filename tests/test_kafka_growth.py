"""A table whose topic gains partitions while jobs read and write it."""

import json
import random

import pytest

from kafka_admin import grow
from records import Records
from serving import eventually
from viewing import SALES, TOTALS, Client, at


def sale(n):
    return json.dumps({"shop": f"s{n % 7}", "amount": n, "ts": str(at(n))})


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(2))
def test_every_record_counts_once_across_growth_and_crashes(server, seed):
    db, kafka, rng = Client(server), Records(server), random.Random(seed)
    db(f"""{SALES}; CREATE TABLE latest (shop STRING PRIMARY KEY NOT ENFORCED, n BIGINT, total INT);
           CREATE MATERIALIZED VIEW totals AS {TOTALS}; CREATE MATERIALIZED VIEW resting AS {TOTALS};
           INSERT INTO latest {TOTALS}; CREATE MATERIALIZED VIEW copied AS SELECT * FROM latest""")
    db("SELECT * FROM resting; PAUSE resting")
    count, sent = 1, 0
    for ending in rng.sample([server.kill, server.kill, server.stop, None], 4):
        for _ in range(2):
            for partition in rng.choices(range(count), k=4):
                kafka.produce("sales", sale(sent), sale(sent + 1), partition=partition)
                sent += 2
            count += 1
            assert [grow(kafka, name, count).error_code for name in ["sales", "latest"]] == [0, 0]
            kafka.produce("sales", sale(sent), partition=count - 1)
            sent += 1
        if ending:
            ending()
            server.start()
            db, kafka = Client(server), Records(server)
        assert db("SELECT COUNT(*), SUM(amount) FROM sales") == [(sent, sum(range(sent)))]
        db("SET 'query.catch-up' = '60 s'")
        for name in ["totals", "latest", "copied"]:
            assert db.bag(f"SELECT * FROM {name}") == db.bag(TOTALS), name
    db("RESUME resting")
    eventually(lambda: db.bag("SELECT * FROM resting") == db.bag(TOTALS))
    assert db("SELECT DISTINCT state FROM weir.jobs") == [("running",)]


def test_what_else_follows_a_table_takes_the_new_partitions(server):
    db, kafka = Client(server), Records(server)
    db(f"{SALES}; CREATE MATERIALIZED VIEW totals AS {TOTALS}")
    insert = "INSERT INTO sales VALUES (%s, %s, %s)"
    db.connection.execute(insert, ("a", 1, at(0)), prepare=True)
    with db.connection.transaction():
        db.sell(("a", 2, 1))
        assert grow(kafka, "sales", 3).error_code == 0
        db.sell(*[("b", 4, 2)] * 3)
    for _ in range(3):
        db.connection.execute(insert, ("c", 8, at(3)), prepare=True)
    assert db("SELECT _partition, COUNT(*) FROM sales GROUP BY 1 ORDER BY 1") == [(0, 4), (1, 2), (2, 2)]
    assert db("EXPLAIN ROW sales PARTITION 2 OFFSET 1 IN totals")[0][1] == "used"
    eventually(lambda: db.one("SELECT COUNT(DISTINCT partition_number) FROM weir.time_spans") == 3)
    db("CREATE OR REPLACE MATERIALIZED VIEW totals AS SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop")
    assert db("SELECT * FROM totals ORDER BY 1") == [("a", 3), ("b", 12), ("c", 24)]
