"""Where the parts of the Kafka support meet: transactions, added partitions, drops, 'max-lag' and replaced views."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from kafka.protocol.consumer import ListOffsetsRequest

from kafka_admin import create, delete, grow
from kafka_data import Topic, records_in
from kafka_transactions import Transactor, read_committed
from kafka_wire import Wire, batch
from records import Records, record
from serving import eventually
from viewing import Client


def test_a_table_grows_while_an_insert_is_held(shared_server):
    topic, producer, db = Topic(shared_server), Transactor(shared_server), Client(shared_server)
    producer.write(topic, 1)
    db(f"INSERT INTO {topic.name} VALUES (2)")
    assert grow(topic.wire, topic.name, 40).error_code == 0
    producer.write(topic, 4, partition=39)
    db.copy(topic.name, [(8,)] * 40)
    with ThreadPoolExecutor() as pool:
        total = pool.submit(db.one, f"SELECT sum(n) FROM {topic.name}")
        producer.commit()
        assert total.result() == 327


@pytest.mark.parametrize("is_held", [False, True])
def test_a_table_grows_before_its_rows_are_committed(shared_server, is_held):
    topic, producer, db = Topic(shared_server), Transactor(shared_server), Client(shared_server)
    if is_held:
        producer.write(topic, 1)
    db(f"BEGIN; INSERT INTO {topic.name} VALUES (2)")
    assert grow(topic.wire, topic.name, 40).error_code == 0
    db("COMMIT")
    assert producer.init() == 0
    assert db(f"SELECT n FROM {topic.name}") == [(2,)]


def test_the_last_row_of_a_key_wins_though_its_table_grows_within_the_commit(shared_server):
    db = Client(shared_server)
    db("CREATE TABLE spread (id INT PRIMARY KEY NOT ENFORCED, n INT) WITH ('partitions' = '3'); BEGIN")
    db.copy("spread", [(key, 1) for key in range(50)])
    assert grow(Wire(shared_server.kafka_port), "spread", 4).error_code == 0
    db.copy("spread", [(key, 2) for key in range(50)])
    db("COMMIT")
    assert db("SELECT n, count(*) FROM spread GROUP BY n") == [(2, 50)]


def test_a_dropped_table_needs_nothing_of_the_topic_that_it_leaves(shared_server):
    assert create(Wire(shared_server.kafka_port), "left_over").error_code == 0
    topic = Topic(shared_server, "left_over")
    shared_server.sql("""CREATE TABLE left_over (n INT);
                         CREATE MATERIALIZED VIEW of_left_over AS SELECT sum(n) s FROM left_over""")
    topic.add(batch(b"1", b"2"))
    assert shared_server.sql("SELECT s FROM of_left_over") == [(3,)]
    shared_server.sql("DROP TABLE left_over CASCADE")
    assert topic.delete_before(2) == (0, 2)


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_max_lag_holds_nobody_for_what_its_job_has_passed(server, how):
    server.sql("""CREATE TABLE t (n INT) WITH ('max-lag' = '3');
                  CREATE MATERIALIZED VIEW total AS SELECT sum(n) s FROM t""")
    topic, producer = Topic(server, "t"), Transactor(server)
    producer.write(topic, *range(10)).write(topic, *range(10)).abort()
    producer.write(topic, *range(10)).write(topic, *range(10)).commit()
    server.sql("""CREATE MATERIALIZED VIEW lately WITH ('scan.startup.mode' = 'latest-offset')
                  AS SELECT count(*) c FROM t; SELECT * FROM lately""")
    topic.add(batch(b"10"))
    server.sql("CREATE OR REPLACE MATERIALIZED VIEW total AS SELECT sum(n) + 1 s FROM t")
    topic.add(batch(b"100"))
    getattr(server, how)()
    server.start()
    assert server.sql("SELECT s, c FROM total, lately") == [(201, 2)]
    topic.again().add(batch(b"1000"))
    assert server.sql("SELECT s, c FROM total, lately") == [(1201, 3)]


def test_a_transaction_ends_though_its_records_or_its_topic_were_deleted(weir, server):
    wire, producer = Wire(server.kafka_port), Transactor(server)
    assert [create(wire, name).error_code for name in ("trimmed", "doomed")] == [0, 0]
    trimmed, doomed = Topic(server, "trimmed"), Topic(server, "doomed")
    producer.write(trimmed, 1, 2, 3).write(doomed, 4)
    doomed.wire.send(doomed.fetch_request((0, 0), isolation_level=1, max_wait_ms=600_000), 12)
    assert (trimmed.delete_before(2), delete(wire, "doomed").error_code) == ((0, 2), 0)
    assert doomed.wire.receive().responses[0].partitions[0].error_code == 3
    server.stop()
    server.start()
    trimmed, producer.wire = trimmed.again(), Wire(server.kafka_port)
    server.sql("CREATE TABLE trimmed (n INT)")
    assert server.sql("SELECT n FROM trimmed") == []
    producer.abort()
    producer.write(trimmed, 5).commit()
    assert (read_committed(trimmed, 2), server.sql("SELECT n FROM trimmed")) == ([5], [(5,)])
    server.kill()
    assert " is sound" in weir("check", server.data_dir).out


def test_a_consumer_follows_a_view_through_its_replacement(shared_server):
    topic, producer = Topic(shared_server), Transactor(shared_server)
    query = f"MATERIALIZED VIEW followed AS SELECT n, count(*) c FROM {topic.name} WHERE n > %d GROUP BY n"
    topic.add(batch(b"1", b"2", b"2"))
    shared_server.sql(f"CREATE {query % 0}; SELECT * FROM followed")
    view = Topic(shared_server, "followed")
    producer.write(topic, 3)
    view.wire.send(view.fetch_request((0, view.list_offset(-1)[1]), max_wait_ms=600_000), 12)
    shared_server.sql(f"CREATE OR REPLACE {query % 1}")
    corrections = records_in(view.wire.receive().responses[0].partitions[0])
    assert [(each.key, each.value) for each in corrections] == [(b'{"n":1}', None)]
    producer.commit()
    assert shared_server.sql("SELECT * FROM followed ORDER BY n") == [(2, 2), (3, 1)]
    latest = {each.key: each.value for each in view.records()}
    assert [json.loads(value) for value in latest.values() if value] == [{"n": 2, "c": 2}, {"n": 3, "c": 1}]


@pytest.mark.parametrize(("first", "second"), [(0, 1), (1, 0)])
def test_a_temporal_join_takes_the_versions_of_a_key_from_several_partitions(tracer, shared_server, first, second):
    timed = "t INT, ts AS TO_TIMESTAMP_LTZ(t, 0), WATERMARK FOR ts AS ts"
    query = "SELECT o.t, r.rate FROM orders o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON o.id = r.id"
    tracer(f"""CREATE TABLE rates (id INT PRIMARY KEY NOT ENFORCED, rate INT, {timed}) WITH ('partitions' = '2');
               CREATE TABLE orders (id INT, {timed}); CREATE MATERIALIZED VIEW live AS {query}""")
    kafka = Records(shared_server)
    for partition, key, time in [(first, 1, 10), (first, 1, 30), (second, 1, 20), (first, 2, 40), (second, 2, 40)]:
        kafka.produce("rates", json.dumps({"id": key, "rate": time, "t": time}), partition=partition)
    kafka.produce("rates", record(None, key="1"), partition=second)
    for partition in range(2):
        kafka.produce("rates", '{"id": 2, "t": 99}', partition=partition)
    tracer("INSERT INTO orders VALUES (1, 5), (1, 15), (1, 25), (1, 35), (1, 45), (3, 90)")
    tracer(f"CREATE MATERIALIZED VIEW later AS {query}")
    wanted = [(5, None), (15, 10), (25, 20), (35, 30), (45, None)]
    for view in ("live", "later"):
        eventually(lambda view=view: len(tracer(f"SELECT * FROM {view}")) == 5)
        assert tracer(f"SELECT * FROM {view} ORDER BY t") == wanted


def peak_bytes(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) << 10


def test_a_fetch_reads_a_bounded_amount_however_many_partitions_it_names(server):
    topic, producer = Topic(server), Transactor(server)
    topic.add(batch(b"1"))
    producer.write(topic, 2)
    topic.add(batch(b"3" * 1_000_000))
    before = peak_bytes(server)
    fetched = topic.fetch_many(*[(0, 0)] * 10_000, isolation_level=1)
    assert [each.value for each in records_in(fetched[0])] == [b"1"]
    assert peak_bytes(server) - before < 200 << 20


def test_a_partition_is_searched_once_in_a_request(shared_server):
    topic, kind = Topic(shared_server, partitions=2), ListOffsetsRequest.ListOffsetsTopic
    sought = [kind.ListOffsetsPartition(partition_index=at, timestamp=0) for at in (0, 1, 0)]
    topics = [kind(name=topic.name, partitions=each) for each in (sought[:2], sought[2:])]
    reply = topic.wire(ListOffsetsRequest(replica_id=-1, topics=topics), 7)
    assert [each.error_code for listed in reply.topics for each in listed.partitions] == [42, 0, 42]
