"""'max-lag': clients wait while a running job is too far behind. A job in micro-batches is behind until it is read."""

import select
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from records import Records, produce_request
from serving import eventually
from viewing import Client

pytestmark = pytest.mark.threads


@pytest.fixture
def db(tracer):
    """The job is four records behind, of the three that it may be."""
    tracer("""CREATE TABLE t (n INT) WITH ('max-lag' = '3', 'trigger-interval' = '3650 d');
              CREATE MATERIALIZED VIEW total AS SELECT SUM(n) AS n FROM t; SELECT * FROM total""")
    eventually(lambda: tracer("SELECT state FROM weir.jobs") == [("running",)])
    tracer("INSERT INTO t VALUES (1), (1), (1)")
    tracer("INSERT INTO t VALUES (1)")
    return tracer


def is_quiet(connection):
    return not select.select([connection], [], [], 0.1)[0]


@pytest.mark.parametrize(
    "release",
    [
        "ALTER TABLE t RESET ('max-lag')",
        "ALTER TABLE t SET ('max-lag' = '100')",
        "PAUSE total",
        "DROP MATERIALIZED VIEW total",
    ],
)
def test_every_protocol_waits(db, shared_server, release):
    kafka = Records(shared_server)
    with ThreadPoolExecutor() as pool:
        writes = [
            pool.submit(Client(shared_server), "INSERT INTO t VALUES (10)"),
            pool.submit(Client(shared_server).copy, "t", [(100,)]),
        ]
        kafka.send(produce_request("t", ["1000"]), 7)
        held = is_quiet(kafka.socket) and not any(write.done() for write in writes)
        held &= len(Records(shared_server).fetch("t")) == 4
        db(release)
        assert held
        assert [write.exception() for write in writes] == [None, None]
    assert kafka.receive().responses[0].partition_responses[0].error_code == 0
    assert db.one("SELECT SUM(n) FROM t") == 1114


def test_a_client_that_gives_up_stores_nothing(db, shared_server):
    kafka, client = Records(shared_server), Client(shared_server)
    kafka.send(produce_request("t", ["1000"]), 7)
    with ThreadPoolExecutor() as pool:
        write = pool.submit(client, "INSERT INTO t VALUES (10)")
        assert is_quiet(kafka.socket)
        eventually(lambda: client.connection.cancel() or write.done())
        assert isinstance(write.exception(), psycopg.errors.QueryCanceled)
    kafka.socket.shutdown(socket.SHUT_WR)
    assert kafka.socket.recv(1) == b""
    db("PAUSE total")
    client("INSERT INTO t VALUES (100)")
    assert db.one("SELECT SUM(n) FROM t") == 104


def test_producers_keep_the_pace_of_the_job(server):
    server.sql("""CREATE TABLE t (n INT) WITH ('max-lag' = '10', 'trigger-interval' = '20 ms');
                  CREATE MATERIALIZED VIEW total AS SELECT SUM(n) AS n FROM t""")
    server.stop()
    server.start()
    db, kafka = Client(server), Records(server)
    eventually(lambda: db("SELECT state FROM weir.jobs") == [("running",)])
    for _ in range(100):
        kafka.send(produce_request("t", ["1"] * 4), 7)
    assert [kafka.receive().responses[0].partition_responses[0].base_offset for _ in range(100)] == [*range(0, 400, 4)]
    eventually(lambda: db.one("SELECT n FROM total") == 400)
    sums = [0] + [int(record.value.strip(b'{"n:}')) for record in kafka.fetch("total") if b"null" not in record.value]
    assert max(after - before for before, after in zip(sums, sums[1:], strict=False)) <= 14
