"""Idempotent producers and the coordinator of transactions, request by request."""

import contextlib
import random
import shutil
import threading
from pathlib import Path

import pytest
from kafka.protocol.admin import DescribeProducersRequest, ListTransactionsRequest
from kafka.protocol.consumer import ListOffsetsRequest

from kafka_data import Topic
from kafka_groups import alone, commit, committed, fetch_offsets
from kafka_transactions import Transactor, init_request, read_committed
from kafka_wire import Wire, batch, batches_in
from serving import Server, eventually
from test_kafka_login import ADMIN, log_in

UNKNOWN_PARTITION, NOT_NOW, ILLEGAL_GENERATION, UNKNOWN_MEMBER, INVALID_REQUEST = 3, 15, 22, 25, 42
OUT_OF_ORDER, OLD_EPOCH, WRONG_STATE, WRONG_PRODUCER, BAD_TIMEOUT, NOT_ATTEMPTED = 45, 47, 48, 49, 50, 55
NO_RIGHT_TO_TOPIC, NO_RIGHT_TO_GROUP, NO_RIGHT_TO_ID, UNSTABLE, FENCED, ID_NOT_FOUND = 29, 30, 53, 88, 90, 105
LAST_SEQUENCE, LAST_EPOCH = 2**31 - 1, 2**15 - 2


@pytest.fixture
def topic(shared_server):
    return Topic(shared_server, partitions=2)


@pytest.fixture
def producer(shared_server):
    return Transactor(shared_server)


def send(topic, sequence, count=1, epoch=0, size=1):
    sent = batch(*[b"x" * size] * count, producer_id=1 << 40, producer_epoch=epoch, base_sequence=sequence)
    outcome = topic.produce(sent)
    return outcome.error_code, outcome.base_offset


def restart(server, how, *clients):
    getattr(server, how)()
    server.start()
    for client in clients:
        client.wire = Wire(server.kafka_port)


def stable_end(topic):
    kind = ListOffsetsRequest.ListOffsetsTopic
    sought = kind(name=topic.name, partitions=[kind.ListOffsetsPartition(partition_index=0, timestamp=-1)])
    request = ListOffsetsRequest(replica_id=-1, isolation_level=1, topics=[sought])
    listed = topic.wire(request, 7).topics[0].partitions[0].offset
    assert listed == topic.fetch().last_stable_offset
    return listed


def test_no_id_is_given_twice(server):
    given = []
    for how in ("kill", "stop", "kill"):
        wire = Wire(server.kafka_port)
        given += [wire(init_request(None), version) for version in range(5)]
        restart(server, how)
    assert {(each.error_code, each.producer_epoch) for each in given} == {(0, 0)}
    assert len({each.producer_id for each in given}) == 15


def test_the_last_five_batches_are_answered_with_their_first_offsets(topic):
    assert [send(topic, 10 + 2 * n, count=2) for n in range(6)] == [(0, 2 * n) for n in range(6)]
    assert [send(topic, 10 + 2 * n, count=2) for n in range(6)] == [
        (OUT_OF_ORDER, -1),
        *[(0, 2 * n) for n in range(1, 6)],
    ]
    assert [send(topic, 20), send(topic, 23), send(topic, 22)] == [(OUT_OF_ORDER, -1), (OUT_OF_ORDER, -1), (0, 12)]


def test_a_new_epoch_begins_at_zero_and_fences_the_old(topic):
    assert [send(topic, 0), send(topic, 1, epoch=1), send(topic, 0, epoch=1)] == [(0, 0), (OUT_OF_ORDER, -1), (0, 1)]
    assert [send(topic, 0), send(topic, 1)] == [(OLD_EPOCH, -1)] * 2


def test_sequences_wrap(topic):
    assert [send(topic, LAST_SEQUENCE - 1, count=3) for _ in range(2)] == [(0, 0)] * 2
    assert [send(topic, 0), send(topic, 1)] == [(OUT_OF_ORDER, -1), (0, 3)]


@pytest.mark.parametrize("size", [1, 140_000])
def test_a_retry_is_known_after_a_restart(server, size):
    topic = Topic(server)
    for sequence, how in enumerate(("kill", "stop", "kill")):
        assert send(topic, sequence, size=size) == (0, sequence)
        restart(server, how, topic)
        assert [send(topic, each, size=size) for each in (0, sequence, 9)] == [
            (0, 0),
            (0, sequence),
            (OUT_OF_ORDER, -1),
        ]
    assert len(topic.values()) == 3


def test_a_retry_is_not_acknowledged_if_the_original_was_never_synced(serve, fault):
    server = serve(env=fault("fail", "sync */segments/*.segment"))
    topic = Topic(server)
    with pytest.raises(ConnectionResetError):
        send(topic, 0, size=140_000)
    assert send(topic.again(), 0, size=140_000)[0] != 0
    server.kill()


@pytest.mark.parametrize("version", range(5))
def test_each_version_commits_and_aborts(topic, producer, version):
    group, other = f"group-{topic.name}", min(version, 3)
    assert producer.init(version) == 0
    assert producer.holds[1] == 1
    for row, commits in enumerate((True, False, True)):
        assert producer.add((topic.name, 0), (topic.name, 1), version=other) == [0, 0]
        assert [producer.produce(topic, row, partition=n) for n in range(2)] == [0, 0]
        assert (producer.add_group(group, other), producer.send_offset(group, topic.name, row, other)) == (0, 0)
        assert producer.end(commits, other) == 0
        assert committed(topic.wire, group) == {(topic.name, 0): row if commits else 0}
    assert [read_committed(topic, partition=n) for n in range(2)] == [[0, 2]] * 2
    markers = [next(iter(each)) for each in batches_in(topic.fetch().records) if each.is_control_batch]
    assert [(each.offset, each.commit) for each in markers] == [(1, True), (3, False), (5, True)]


@pytest.mark.parametrize("version", range(5))
def test_a_later_producer_aborts_and_fences_the_earlier(topic, producer, version):
    producer.write(topic, 1)
    later = Transactor(topic.server, producer.name)
    other = min(version, 3)
    code = FENCED if other >= 2 else OLD_EPOCH
    assert (producer.add((topic.name, 0), version=other), producer.add_group("g", other)) == ([code], code)
    assert (producer.end(True, other), producer.end(False, other)) == (code, code)
    assert (producer.produce(topic, 2), producer.send_offset("g", topic.name, 1, other)) == (OLD_EPOCH, OLD_EPOCH)
    if version >= 3:
        assert producer.init(version, goes_on=True) == (FENCED if version == 4 else OLD_EPOCH)
    later.write(topic, 3).commit()
    assert read_committed(topic) == [3]


def test_consumers_stop_at_the_oldest_open_transaction(topic, producer):
    topic.add(batch(b'{"n": 0}'))
    producer.write(topic, 1)
    Transactor(topic.server).write(topic, 2).commit()
    assert (stable_end(topic), topic.list_offset(-1)[1], read_committed(topic)) == (1, 4, [0])
    waiting = topic.again()
    waiting.wire.send(waiting.fetch_request((0, 1), isolation_level=1, max_wait_ms=100_000), 12)
    producer.abort()
    fetched = waiting.wire.receive().responses[0].partitions[0]
    assert [(each.producer_id, each.first_offset) for each in fetched.aborted_transactions] == [(producer.holds[0], 1)]
    assert (stable_end(topic), read_committed(topic)) == (5, [0, 2])


def test_interleaved_transactions_are_filtered_from_any_offset(topic):
    source, producers = random.Random(1), [Transactor(topic.server) for _ in range(3)]
    pending, kept, offset = {}, [], 0
    while offset < 80 or pending:
        producer = source.choice(producers)
        if producer in pending and source.random() < 0.4:
            commits = source.random() < 0.5
            assert producer.end(commits) == 0
            kept += pending.pop(producer) * commits
        else:
            pending.setdefault(producer.write(topic, offset), []).append(offset)
        offset += 1
    assert 10 < len(kept) < offset - 30
    for start in range(0, offset, 11):
        assert read_committed(topic, start, room=source.choice([300, 1 << 20])) == sorted(n for n in kept if n >= start)
    assert topic.server.sql(f"SELECT n FROM {topic.name} WHERE n = _offset") == [(n,) for n in sorted(kept)]
    assert topic.delete_before(40) == (0, 40)
    assert read_committed(topic, 40) == sorted(n for n in kept if n >= 40)


def test_what_was_not_added_is_refused(topic, producer):
    assert (producer.produce(topic, 1), producer.end(True), producer.end(False)) == (WRONG_STATE,) * 3
    assert producer.add((topic.name, 1), (topic.name, 2), ("absent", 0)) == [NOT_ATTEMPTED, *[UNKNOWN_PARTITION] * 2]
    assert producer.describe().transaction_state == "Empty"
    producer.write(topic, 2)
    assert (producer.produce(topic, 3, partition=1), producer.send_offset("g", topic.name, 1)) == (WRONG_STATE,) * 2
    identity = {"producer_id": producer.holds[0], "producer_epoch": 0, "base_sequence": 1}
    assert topic.produce(batch(b"outside", **identity)).error_code == WRONG_STATE
    assert topic.produce(batch(b"nameless", **identity, transactional=True)).error_code == NO_RIGHT_TO_ID
    producer.commit()
    assert producer.produce(topic, 4) == WRONG_STATE
    producer.holds = (producer.holds[0] + 1, 0)
    assert (producer.produce(topic, 5), producer.add((topic.name, 0))) == (WRONG_PRODUCER, [WRONG_PRODUCER])
    assert (read_committed(topic), stable_end(topic)) == ([2], 2)


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        (init_request(""), INVALID_REQUEST),
        (init_request("n" * 1001), INVALID_REQUEST),
        (init_request("n", was=(1, -1)), INVALID_REQUEST),
        (init_request("n", timeout_ms=0), BAD_TIMEOUT),
        (init_request("n", timeout_ms=900_001), BAD_TIMEOUT),
    ],
)
def test_a_wrong_init_is_refused(topic, request_, error):
    reply = topic.wire(request_, 4)
    assert (reply.error_code, reply.producer_id, reply.producer_epoch) == (error, -1, -1)


@pytest.mark.parametrize("commits", [True, False])
def test_an_end_may_be_repeated_but_not_changed(topic, producer, commits):
    producer.write(topic, 1)
    assert [producer.end(commits), producer.end(commits), producer.end(not commits)] == [0, 0, WRONG_STATE]
    assert stable_end(topic) == 2


def test_asking_to_go_on_may_be_repeated(topic, producer):
    was = producer.write(topic, 1).holds
    assert producer.init(goes_on=True) == 0
    producer.write(topic, 2)
    again = producer.wire(init_request(producer.name, was=was), 4)
    assert (again.producer_id, again.producer_epoch) == producer.holds == (was[0], 1)
    producer.commit()
    assert read_committed(topic) == [2]


@pytest.mark.parametrize("how", [None, "kill"])
def test_a_transaction_times_out_unasked(server, how):
    topic, producer = Topic(server), Transactor(server, timeout_ms=1000)
    producer.write(topic, 1)
    assert (producer.add_group("g"), producer.send_offset("g", topic.name, 1)) == (0, 0)
    topic.add(batch(b'{"n": 2}'))
    if how:
        restart(server, how, topic, producer)
    assert topic.fetch(isolation_level=1, max_wait_ms=100_000).last_stable_offset == 3
    assert (
        fetch_offsets(topic.wire, "g", {topic.name: [0]}, require_stable=True).topics[0].partitions[0].error_code == 0
    )
    assert (producer.end(True), producer.produce(topic, 3), committed(topic.wire, "g")) == (FENCED, OLD_EPOCH, {})
    assert producer.init(goes_on=True) == 0
    producer.write(topic, 4).commit()
    assert read_committed(topic) == [2, 4]


def test_the_last_epoch_is_followed_by_a_new_id(topic, producer):
    request = init_request(producer.name)
    request.API_VERSION = 0
    request.with_header(0, "tests")
    frame, reply_bytes = request.encode(header=True, framed=True), 24
    for epoch in range(1, LAST_EPOCH, 1000):
        count = min(1000, LAST_EPOCH - epoch)
        producer.wire.socket.sendall(frame * count)
        producer.wire.read(reply_bytes * count)
    assert producer.init() == 0
    old = producer.write(topic, 1).holds
    assert old[1] == LAST_EPOCH
    assert producer.init(goes_on=True) == 0
    assert (producer.holds[0] > old[0], producer.holds[1]) == (True, 0)
    assert producer.wire(init_request(producer.name, was=old), 4).producer_id == producer.holds[0]
    producer.write(topic, 2).commit()
    producer.holds = old
    assert (producer.end(True), read_committed(topic)) == (WRONG_PRODUCER, [2])


def test_offsets_are_pending_until_the_end(topic, producer):
    group = f"group-{topic.name}"

    def fetched(**more):
        found = fetch_offsets(topic.wire, group, {topic.name: [0]}, **more).topics[0].partitions[0]
        return found.error_code, found.committed_offset

    assert commit(topic.wire, group, {(topic.name, 0): 1}) == [0]
    assert (producer.add_group(group), producer.send_offset(group, topic.name, 2)) == (0, 0)
    assert producer.send_offset(group, "absent", 2) == UNKNOWN_PARTITION
    assert (fetched(), fetched(require_stable=True)) == ((0, 1), (UNSTABLE, -1))
    producer.commit()
    assert fetched(require_stable=True) == (0, 2)


def test_a_stale_member_may_not_send_offsets(topic, producer):
    member = alone(topic.server, f"group-{topic.name}")
    assert producer.add_group(member.group) == 0
    claims = [(member.id, member.generation + 1), ("other", member.generation), (member.id, member.generation)]
    errors = [producer.send_offset(member.group, topic.name, 1, member_id=id, generation_id=n) for id, n in claims]
    assert errors == [ILLEGAL_GENERATION, UNKNOWN_MEMBER, 0]


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_an_open_transaction_goes_on_after_a_restart(server, how):
    topic, producer = Topic(server, partitions=2), Transactor(server)
    producer.write(topic, 1).abort()
    assert producer.write(topic, 2).add((topic.name, 1)) == [0]
    assert (producer.add_group("g"), producer.send_offset("g", topic.name, 7)) == (0, 0)
    restart(server, how, topic, producer)
    assert (stable_end(topic), committed(topic.wire, "g")) == (2, {})
    assert producer.produce(topic, 3, partition=1) == 0
    producer.commit()
    restart(server, how, topic, producer)
    producer.commit()
    assert [read_committed(topic, partition=n) for n in range(2)] == [[2], [3]]
    assert committed(topic.wire, "g") == {(topic.name, 0): 7}


def test_transactions_that_were_stored_by_version_1_go_on(weir, tmp_path):
    """Rows 1 and 4 were committed, and row 2 aborted. Row 3 was open, and has since timed out."""
    folder = shutil.copytree(Path(__file__).parent / "data" / "transactions-v1", tmp_path / "data")
    with contextlib.closing(Server(weir.path, folder)) as server:
        topic = Topic(server, "t")
        eventually(lambda: topic.fetch().last_stable_offset == 8, "the time-out")
        assert (read_committed(topic), server.sql("SELECT n FROM t")) == ([1, 4], [(1,), (4,)])
        assert topic.wire(init_request(None), 4).producer_id == 2


def test_a_transaction_outlives_one_of_its_topics(topic, producer):
    doomed = Topic(topic.server)
    producer.write(doomed, 1).write(topic, 2)
    topic.server.sql(f"DROP TABLE {doomed.name}; CREATE TABLE {doomed.name} (n INT)")
    producer.commit()
    assert (read_committed(topic), doomed.values()) == ([2], [])


def test_an_end_waits_for_a_large_insert(topic, producer):
    def copy():
        with topic.server.connect() as connection, connection.cursor().copy(f"COPY {topic.name} FROM STDIN") as stream:
            stream.write("0\n" * 150_000)

    inserter, count = threading.Thread(target=copy), 0
    inserter.start()
    while inserter.is_alive():
        producer.write(topic, 1).write(topic, 1, partition=1).commit()
        count += 2
    assert topic.server.sql(f"SELECT count(*), sum(n) FROM {topic.name}") == [(150_000 + count, count)]


def test_on_a_full_disk_an_end_changes_nothing_and_can_be_repeated(serve, fault, tmp_path):
    def begin(server):
        topic, producer = Topic(server), Transactor(server, "t")
        assert (producer.write(topic, 1).add_group("g"), producer.send_offset("g", topic.name, 7)) == (0, 0)
        return topic, producer

    writes, trace = "write */journal/*", tmp_path / "trace"
    begin(serve(env=fault("full", writes, at=1000, trace=trace)))
    count = sum(line.startswith("write") and "/journal/" in line for line in trace.read_text().splitlines())
    topic, producer = begin(serve(env=fault("full", writes, at=count + 1)))
    assert producer.end(True) == NOT_NOW
    assert (stable_end(topic), committed(topic.wire, "g"), producer.describe().transaction_state) == (0, {}, "Ongoing")
    producer.commit()
    assert (read_committed(topic), committed(topic.wire, "g")) == ([1], {(topic.name, 0): 7})


def test_it_takes_rights_on_the_id_the_topic_and_the_group(serve):
    server = serve(env=ADMIN)
    server.sql("CREATE USER ann PASSWORD 'pw'; GRANT READ, WRITE ON 'ann*' TO ann")
    own, others = Topic(server, "annals"), Topic(server, "ledger")
    server.sql("CREATE TABLE annals (n INT); CREATE TABLE ledger (n INT)")
    Transactor(server, "admin's", wire=log_in(server, "admin", server.password))
    producer = Transactor(server, "ann's", wire=log_in(server, "ann", "pw"))
    assert producer.add((own.name, 0), (others.name, 0)) == [NOT_ATTEMPTED, NO_RIGHT_TO_TOPIC]
    assert (producer.write(own, 1).add_group("other"), producer.add_group("ann's")) == (NO_RIGHT_TO_GROUP, 0)
    sent = [("other", own), ("ann's", others), ("ann's", own)]
    assert [producer.send_offset(group, topic.name, 1) for group, topic in sent] == [
        NO_RIGHT_TO_GROUP,
        NO_RIGHT_TO_TOPIC,
        0,
    ]
    assert [each.transactional_id for each in producer.wire(ListTransactionsRequest(), 0).transaction_states] == [
        "ann's"
    ]

    producer.name = "admin's"
    errors = [producer.init(), *producer.add((own.name, 0)), producer.produce(own, 2), producer.add_group("ann's")]
    errors += [producer.send_offset("ann's", own.name, 1), producer.end(False), producer.describe().error_code]
    assert errors == [NO_RIGHT_TO_ID] * 7


def test_transactions_and_producers_are_listed_and_described(server):
    topic, (idle, done, busy) = (
        Topic(server, partitions=2),
        (Transactor(server, name) for name in ("idle", "done", "busy")),
    )
    done.write(topic, 1, 2).commit()
    assert (busy.write(topic, 3).add((topic.name, 1)), busy.add_group("g")) == ([0], 0)

    def listed(version=1, **filters):
        reply = topic.wire(ListTransactionsRequest(**filters), version)
        return reply.unknown_state_filters, {
            each.transactional_id: each.transaction_state for each in reply.transaction_states
        }

    assert listed(0) == ([], {"idle": "Empty", "done": "CompleteCommit", "busy": "Ongoing"})
    assert listed(state_filters=["Ongoing", "Dead", "Odd"]) == (["Odd"], {"busy": "Ongoing"})
    assert listed(producer_id_filters=[99, idle.holds[0]]) == ([], {"idle": "Empty"})
    assert listed(state_filters=["Ongoing"], duration_filter=600_000) == ([], {})
    eventually(lambda: listed(state_filters=["Ongoing"], duration_filter=1)[1])
    found = busy.describe()
    assert (found.producer_id, found.producer_epoch, found.transaction_timeout_ms) == (*busy.holds, 60_000)
    assert [(each.topic, each.partitions) for each in found.topics] == [(topic.name, [0, 1])]
    idle.name = "absent"
    assert idle.describe().error_code == ID_NOT_FOUND

    wanted = DescribeProducersRequest.TopicRequest(name=topic.name, partition_indexes=[0, 2])
    first, absent = topic.wire(DescribeProducersRequest(topics=[wanted]), 0).topics[0].partitions
    assert [
        (each.producer_id, each.last_sequence, each.current_txn_start_offset) for each in first.active_producers
    ] == [
        (done.holds[0], 1, -1),
        (busy.holds[0], 0, 3),
    ]
    assert absent.error_code == UNKNOWN_PARTITION
