"""What SQL sees of Kafka's transactions: only committed ones, and each of those whole."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka
import psycopg
import pytest

from kafka_data import Topic
from kafka_transactions import Transactor
from kafka_wire import Wire
from serving import eventually


def rows(topic):
    return sorted(n for (n,) in topic.server.sql(f"SELECT n FROM {topic.name}"))


def counted(topic):
    """Makes a view of the topic, and gives what reads it."""
    topic.server.sql(f"CREATE MATERIALIZED VIEW {topic.name}_sum AS SELECT count(*) c, sum(n) s FROM {topic.name}")
    return lambda: topic.server.sql(f"SELECT c, s FROM {topic.name}_sum")[0]


def test_aborted_rows_are_seen_by_no_query_view_or_trace(server):
    topic, producer = Topic(server), Transactor(server)
    total = counted(topic)
    producer.write(topic, 1).commit()
    producer.write(topic, 10, 20)
    assert (rows(topic), total()) == ([1], (1, 1))
    producer.abort()
    producer.write(topic, 2).commit()
    for _ in range(2):  # the second time, the view has taken its steps again
        assert (rows(topic), total()) == ([1, 2], (2, 3))
        traces = [str(server.sql(f"EXPLAIN ROW {topic.name} OFFSET {n} IN {topic.name}_sum")) for n in (2, 5)]
        assert ('"n": 10' in traces[0], '"n": 2' in traces[1]) == (False, True)
        server.kill()
        server.start()


def test_a_range_of_times_passes_over_aborted_rows(shared_server):
    shared_server.sql("CREATE TABLE timed (n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts)")
    topic, producer = Topic(shared_server, "timed"), Transactor(shared_server)
    producer.write(topic, 100).commit()
    producer.write(topic, 900_000).abort()
    producer.write(topic, 200).commit()
    query = "SELECT extract(epoch FROM max(latest)) FROM weir.time_spans WHERE name = 'timed' AND end_offset = 6"
    assert eventually(lambda: shared_server.sql(query)[0][0]) == 200
    assert shared_server.sql("SELECT n FROM timed WHERE ts > TO_TIMESTAMP_LTZ(150, 0)") == [(200,)]


@pytest.mark.parametrize("how", [None, "kill", "stop"])
def test_a_transaction_behind_an_open_one_is_held_wherever_it_wrote(server, how):
    near, far, apart = Topic(server), Topic(server), Topic(server)
    total = counted(far)
    slow, first, second = (Transactor(server) for _ in range(3))
    slow.write(near, 1)
    first.write(near, 2).write(far, 2).commit()
    second.write(far, 3).commit()
    second.write(apart, 4).commit()
    if how:
        getattr(server, how)()
        server.start()
        slow.wire = Wire(server.kafka_port)
    assert (rows(near), rows(far), rows(apart), total()) == ([], [], [4], (0, None))
    slow.abort()
    assert (rows(near), rows(far), total()) == ([2], [2, 3], (2, 5))


def test_an_interleaved_transaction_is_not_seen_in_part(shared_server):
    topic, first, second = Topic(shared_server), Transactor(shared_server), Transactor(shared_server)
    first.write(topic, 1)
    second.write(topic, 2)
    first.write(topic, -1).commit()
    assert rows(topic) == []
    second.commit()
    assert rows(topic) == [-1, 1, 2]


def test_a_hold_ends_though_its_own_topic_was_dropped(shared_server):
    doomed, topic, slow = Topic(shared_server), Topic(shared_server), Transactor(shared_server)
    total = counted(topic)
    slow.write(doomed, 1)
    Transactor(shared_server).write(doomed, 2).write(topic, 2).commit()
    shared_server.sql(f"DROP TABLE {doomed.name}")
    slow.abort()
    assert total() == (1, 2)


@pytest.mark.parametrize("query", ["SELECT count(*) FROM {0}", "SELECT c FROM {0}_sum"])
def test_an_insert_behind_an_open_transaction_is_held_whole_and_its_connection_waits(shared_server, query):
    topic, other, producer = Topic(shared_server, partitions=2), Topic(shared_server), Transactor(shared_server)
    counted(topic)
    producer.write(topic, 1)
    with shared_server.connect() as connection, ThreadPoolExecutor() as pool:
        connection.execute(f"INSERT INTO {topic.name} VALUES (5), (6)")
        assert rows(topic) == []
        assert connection.execute(f"SELECT count(*) FROM {other.name}").fetchone() == (0,)
        connection.execute("SET 'query.timeout' = '50 ms'")
        with pytest.raises(psycopg.errors.QueryCanceled):
            connection.execute(query.format(topic.name))
        connection.execute("SET 'query.timeout' = '1 min'")
        answer = pool.submit(lambda: connection.execute(query.format(topic.name)).fetchone())
        producer.abort()
        assert answer.result() == (2,)


def test_transactions_that_always_overlap_are_made_to_drain(shared_server):
    topic, holder, successor = Topic(shared_server), Transactor(shared_server), Transactor(shared_server)
    holder.write(topic, 0)
    successor.wire.socket.settimeout(0.5)
    for written in range(1, 10_000):
        successor.wire.send(successor.add_request((topic.name, 0)), 3)
        try:
            successor.wire.receive()
        except TimeoutError:
            break
        assert successor.produce(topic, written) == 0
        holder.write(topic, 0).commit()
        assert rows(topic) == []
        holder, successor = successor, holder
        successor.wire.socket.settimeout(0.5)
        holder.wire.socket.settimeout(None)
    holder.write(topic, 0).commit()
    assert len(rows(topic)) == 2 * written


def test_the_sum_of_concurrent_transfers_is_always_zero(server):
    server.sql("""
        CREATE TABLE debits (account INT, amount INT) WITH ('partitions' = '3');
        CREATE TABLE credits (account INT, amount INT) WITH ('partitions' = '2');
        CREATE VIEW entries AS SELECT * FROM debits UNION ALL SELECT * FROM credits;
        CREATE MATERIALIZED VIEW balances AS
            SELECT account, sum(amount) balance, count(*) n FROM entries GROUP BY account;
        CREATE MATERIALIZED VIEW total AS SELECT sum(balance) s, sum(n) n FROM balances""")
    address, stop = {"bootstrap.servers": f"127.0.0.1:{server.kafka_port}"}, threading.Event()

    def transfer(seed):
        source, producer = (
            random.Random(seed),
            confluent_kafka.Producer(address | {"transactional.id": f"teller{seed}"}),
        )
        producer.list_topics()
        producer.init_transactions(60)
        committed = 0
        while not stop.is_set():
            amount, commits = source.randrange(1, 1000), source.random() < 0.7
            producer.begin_transaction()
            for table, signed in [("debits", -amount), ("credits", amount)][: 2 if commits else 1]:
                account = source.randrange(20)
                producer.produce(table, json.dumps({"account": account, "amount": signed}), str(account))
                producer.flush(60)
            (producer.commit_transaction if commits else producer.abort_transaction)(60)
            committed += 2 * commits
        return committed

    counts = set()
    with ThreadPoolExecutor() as pool, server.connect() as connection:
        tellers = [pool.submit(transfer, seed) for seed in range(4)]

        def has_moved_on():
            for query in ("SELECT s, n FROM total", "SELECT sum(amount), count(*) FROM entries"):
                total, count = connection.execute(query).fetchone()
                assert not total
                counts.add(count or 0)
            return len(counts) > 3 and max(counts) > 300

        try:
            eventually(has_moved_on, "SQL to read on while the transfers overlap")
        finally:
            stop.set()
    assert server.sql("SELECT s, n FROM total") == [(0, sum(teller.result() for teller in tellers))]
    changes = [json.loads(value) for value in Topic(server, "total").values() if value]
    assert len(changes) > 1
    assert not any(change["s"] for change in changes)
