"""Fetch, ListOffsets, OffsetForLeaderEpoch and DeleteRecords, at every version."""

import random
import select

import pytest
from kafka import errors
from kafka.protocol.consumer import OffsetForLeaderEpochRequest
from kafka.record.memory_records import MemoryRecordsBuilder

from kafka_data import Topic, records_in
from kafka_wire import batch, batches_in
from serving import eventually

END, START, LATEST_TIME = -1, -2, -3
LONG = 100_000  # milliseconds, which no test waits
ONE = batch(b"x" * 100)
OUT_OF_RANGE, UNKNOWN = errors.OffsetOutOfRangeError.errno, errors.UnknownTopicOrPartitionError.errno


@pytest.fixture
def topic(shared_server):
    return Topic(shared_server, partitions=3)


def counts(partitions):
    return [len(batches_in(each.records)) for each in partitions]


def is_parked(topic):
    return not select.select([topic.wire.socket], [], [], 0.05)[0]


@pytest.mark.parametrize("version", range(4, 13))
def test_each_version_fetches_whole_batches(topic, version):
    topic.add(batch(b"a", b"b"), batch(b"c", None, key=b""))
    fetched = topic.fetch(1, version=version)
    assert (fetched.error_code, fetched.high_watermark, fetched.last_stable_offset) == (0, 4, 4)
    found = [(record.offset, record.key, record.value) for record in records_in(fetched)]
    assert found == [(0, None, b"a"), (1, None, b"b"), (2, b"", b"c"), (3, b"", None)]
    others = topic.fetch_many((0, 4), (0, 5), (0, -1), (3, 0), version=version)
    assert [(each.error_code, bytes(each.records)) for each in others] == [
        (code, b"") for code in (0, OUT_OF_RANGE, OUT_OF_RANGE, UNKNOWN)
    ]


def test_byte_limits_hold_but_for_the_first_batch(topic):
    for partition in (1, 2):
        topic.add(*[ONE] * 4, partition=partition)
    everything, size = [(n, 0) for n in range(3)], len(ONE)
    assert counts(topic.fetch_many(*everything, room=2 * size)) == [0, 2, 2]
    assert counts(topic.fetch_many(*everything, room=2 * size - 1)) == [0, 1, 1]
    assert counts(topic.fetch_many(*everything, room=1)) == [0, 1, 0]
    assert counts(topic.fetch_many(*everything, max_bytes=6 * size - 1)) == [0, 4, 1]
    assert counts(topic.fetch_many(*everything, max_bytes=0)) == [0, 1, 0]


def test_a_reply_ends_at_the_first_batch_that_it_has_no_room_for(topic):
    large = batch(b"x" * 1000)
    topic.add(large, large)
    topic.add(ONE, partition=1)
    assert counts(topic.fetch_many((0, 0), (1, 0), max_bytes=2 * len(large) - 1)) == [1, 0]
    assert counts(topic.fetch_many((0, 0), (1, 0), room=2 * len(large) - 1)) == [1, 1]


def test_a_reply_has_a_limit_of_its_own(topic):
    topic.add(*[batch(b"x" * 250_000)] * 20)
    assert counts([topic.fetch(room=1 << 30, min_bytes=1 << 30, max_wait_ms=LONG)]) == [16]


def test_a_fetch_waits_for_enough_bytes(topic):
    writer = topic.again()
    topic.wire.send(topic.fetch_request((0, 0), (1, 0), min_bytes=3 * len(ONE), max_wait_ms=LONG), 12)
    for partition in (0, 1, 0):
        assert is_parked(topic)
        writer.add(ONE, partition=partition)
    assert counts(topic.wire.receive().responses[0].partitions) == [2, 1]
    assert counts([topic.fetch(min_bytes=1 << 20, max_wait_ms=20)]) == [2]


def test_a_waiting_fetch_learns_that_its_topic_is_dropped(topic):
    topic.wire.send(topic.fetch_request((0, 0), max_wait_ms=LONG), 12)
    assert is_parked(topic)
    topic.server.sql(f"DROP TABLE {topic.name}")
    assert topic.wire.receive().responses[0].partitions[0].error_code == UNKNOWN


def test_sessions_are_declined(topic):
    reply = topic.wire(topic.fetch_request((0, 0), session_id=0, session_epoch=0), 12)
    assert (reply.error_code, reply.session_id, len(reply.responses)) == (0, 0, 1)
    reply = topic.wire(topic.fetch_request((0, 0), session_id=5, session_epoch=1), 12)
    assert (reply.error_code, reply.responses) == (errors.FetchSessionIdNotFoundError.errno, [])


def test_only_the_one_leader_epoch_is_known(topic):
    codes = [errors.FencedLeaderEpochError.errno, 0, 0, errors.UnknownLeaderEpochError.errno]
    assert [topic.fetch(epoch=epoch).error_code for epoch in range(-2, 2)] == codes
    assert [topic.list_offset(END, epoch=epoch)[0] for epoch in range(-2, 2)] == codes


@pytest.mark.parametrize("version", range(2, 5))
def test_the_end_of_a_leader_epoch(topic, version):
    topic.add(ONE, ONE)
    kind = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
    sought = [kind.OffsetForLeaderPartition(partition=n, leader_epoch=epoch) for n, epoch in [(0, 0), (0, 1), (9, 0)]]
    reply = topic.wire(OffsetForLeaderEpochRequest(topics=[kind(topic=topic.name, partitions=sought)]), version)
    found = [(each.error_code, each.leader_epoch, each.end_offset) for each in reply.topics[0].partitions]
    assert found == [(0, 0, 2), (0, -1, -1), (UNKNOWN, -1, -1)]


@pytest.mark.parametrize("version", range(1, 8))
def test_each_version_lists_offsets(topic, version):
    topic.add(*(batch(b"v", time=time) for time in (100, 300, 200)))
    found = [topic.list_offset(time, version=version) for time in (START, END, 0, 101, 301)]
    assert found == [(0, 0, -1), (0, 3, -1), (0, 0, 100), (0, 1, 300), (0, -1, -1)]
    latest = (0, 1, 300) if version == 7 else (errors.UnsupportedVersionError.errno, -1, -1)
    assert topic.list_offset(LATEST_TIME, version=version) == latest
    assert topic.list_offset(END, partition=3, version=version) == (UNKNOWN, -1, -1)


def test_times_are_found_as_a_list_would_find_them(topic):
    source, times = random.Random(1), []
    for codec in [0, 1, 2, 3, 4] * 4:
        builder = MemoryRecordsBuilder(2, codec, 1 << 20)
        for _ in range(10):
            times.append(source.randrange(1000))
            builder.append(times[-1], None, b"v" * 300)
        builder.close()
        topic.add(bytes(builder.buffer()))
    for start in (0, 55, 133, 195, 200):
        assert topic.delete_before(start) == (0, start)
        for sought in (*source.sample(range(1000), 10), LATEST_TIME):
            least = max(times[start:], default=0) if sought == LATEST_TIME else sought
            matches = ((0, offset, time) for offset, time in enumerate(times) if offset >= start and time >= least)
            assert topic.list_offset(sought) == next(matches, (0, -1, -1))


@pytest.mark.parametrize("version", range(3))
def test_each_version_deletes_records(topic, version):
    topic.add(*(batch(b'{"n": %d}' % n) for n in range(4)))
    done = [topic.delete_before(offset, version=version) for offset in (2, 1, 5, -2)]
    assert done == [(0, 2), (0, 2), (OUT_OF_RANGE, -1), (OUT_OF_RANGE, -1)]
    assert (topic.fetch(1).error_code, topic.fetch(2).log_start_offset) == (OUT_OF_RANGE, 2)
    assert topic.server.sql(f"SELECT n FROM {topic.name} ORDER BY n") == [(2,), (3,)]
    assert topic.delete_before(-1, version=version) == (0, 4)
    assert topic.produce(ONE).base_offset == 4


def test_records_that_a_job_needs_are_not_deleted(server):
    topic = Topic(server)
    server.sql(f"CREATE MATERIALIZED VIEW total AS SELECT sum(n) AS n FROM {topic.name}")
    server.sql("PAUSE total")
    topic.add(batch(b'{"n": 1}', b'{"n": 2}'))
    assert topic.delete_before(1) == (errors.PolicyViolationError.errno, -1)
    assert Topic(server, "total").delete_before(0) == (errors.TopicAuthorizationFailedError.errno, -1)
    server.sql("RESUME total")
    assert server.sql("SELECT n FROM total") == [(3,)]
    server.sql("DROP MATERIALIZED VIEW total")
    eventually(lambda: topic.delete_before(1) == (0, 1), "the job to let go")
    server.kill()
    server.start()
    assert topic.again().list_offset(START) == (0, 1, -1)
