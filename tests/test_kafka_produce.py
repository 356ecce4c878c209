"""Produce: every version and codec, what it refuses, and what a kill or a failing disk leaves."""

import gzip
import random
import threading

import confluent_kafka
import lz4.frame
import pytest
import snappy
import zstandard
from kafka import errors

from kafka_data import CODECS, HEADER_BYTES, Topic, altered, records_in
from kafka_wire import batch, batches_in

ATTRIBUTES, LAST_DELTA, LATEST_TIME, COUNT = 21, 23, 35, 57
TIME = 1_700_000_000_000
PACKERS = {"gzip": gzip.compress, "snappy": snappy.compress, "lz4": lz4.frame.compress, "zstd": zstandard.compress}
PLAIN = batch(b"one", b"two")
BULK = b"x" * 200_000


def rows(count):
    return [b'{"n": %d}' % n for n in range(count)]


def packed(codec, records, like=PLAIN):
    return altered(like, ATTRIBUTES, CODECS[codec].to_bytes(2), records)


@pytest.fixture
def topic(shared_server):
    return Topic(shared_server, partitions=3)


@pytest.mark.parametrize("version", range(3, 10))
def test_each_version_gives_offsets(topic, version):
    outcomes = [topic.produce(PLAIN, version=version, acks=acks) for acks in (1, -1)]
    assert [(each.error_code, each.base_offset) for each in outcomes] == [(0, 0), (0, 2)]
    assert topic.values() == [b"one", b"two"] * 2


@pytest.mark.parametrize("version", range(3))
def test_versions_before_record_batches_are_refused(topic, version):
    assert topic.produce(PLAIN, version=version).error_code == errors.UnsupportedVersionError.errno
    assert topic.values() == []


@pytest.mark.parametrize("codec", CODECS)
def test_a_compressed_batch_is_fetched_as_it_came_and_read_by_sql(topic, codec):
    plain = batch(*rows(300))
    sent = [batch(*rows(300), codec=CODECS[codec]), packed(codec, PACKERS[codec](plain[HEADER_BYTES:]), plain)]
    topic.add(*sent)
    assert [bytes(topic.fetch(offset, room=1).records)[16:] for offset in (0, 300)] == [each[16:] for each in sent]
    assert topic.server.sql(f"SELECT count(*), sum(n) FROM {topic.name}") == [(600, 299 * 300)]
    assert topic.list_offset(TIME) == (0, 0, TIME)


@pytest.mark.parametrize("codec", CODECS)
def test_librdkafka_compresses(topic, codec):
    address = f"127.0.0.1:{topic.server.kafka_port}"
    producer = confluent_kafka.Producer({"bootstrap.servers": address, "compression.type": codec, "linger.ms": 1000})
    producer.list_topics(topic.name)
    for value in rows(500):
        producer.produce(topic.name, value, partition=0, headers=[("h", None)])
    assert producer.flush(60) == 0
    assert CODECS[codec] in {each.compression_type for each in batches_in(topic.fetch().records)}
    assert [(record.value, record.headers) for record in topic.records()] == [(v, [("h", None)]) for v in rows(500)]


@pytest.mark.parametrize("codec", CODECS)
def test_bad_compressed_data_is_refused(topic, codec):
    whole = PACKERS[codec](PLAIN[HEADER_BYTES:])
    for records in (b"", whole[:-1], whole + b"\xff", b"\x05garbage" * 3, PACKERS[codec](PLAIN[HEADER_BYTES:-1])):
        assert topic.produce(packed(codec, records)).error_code == errors.InvalidRecordError.errno
    assert topic.values() == []


@pytest.mark.parametrize("codec", CODECS)
def test_a_batch_cannot_expand_without_bound(topic, codec):
    # Archives may follow one another, and a Snappy block begins with its length.
    bomb = b"\x80\x80\x80\x80\x08" if codec == "snappy" else PACKERS[codec](bytes(1 << 20)) * 70
    outcome = topic.produce(packed(codec, bomb))
    assert outcome.error_code == errors.MessageSizeTooLargeError.errno
    assert outcome.error_message == "a compressed batch expands to more than 67108864 bytes"


def test_a_request_cannot_either(topic):
    outcomes = topic.produce_many(*[(0, packed("zstd", zstandard.compress(bytes(1 << 20)) * 70))] * 6)
    assert outcomes[-1].error_message == "a compressed batch expands to more than 0 bytes"


def test_zstd_needs_its_version_of_produce_but_not_of_fetch(topic):
    """As in Kafka. kafka-python 2 reads zstd, but fetches at version 4."""
    sent, refusal = batch(*rows(100), codec=CODECS["zstd"]), errors.UnsupportedCompressionTypeError.errno
    assert [topic.produce(sent, version=version).error_code for version in (6, 7)] == [refusal, 0]
    assert topic.fetch(version=4).records == topic.fetch(version=10).records != b""


BAD = {
    "null": (None, errors.InvalidRecordError),
    "empty": (b"", errors.InvalidRecordError),
    "two batches": (PLAIN * 2, errors.InvalidRecordError),
    "short": (PLAIN[:30], errors.CorruptRecordError),
    "cut": (PLAIN[:-1], errors.CorruptRecordError),
    "checksum": (PLAIN[:-2] + b"?\0", errors.CorruptRecordError),
    "old format": (altered(PLAIN, 16, b"\1"), errors.InvalidRecordError),
    "unknown codec": (altered(PLAIN, ATTRIBUTES, b"\0\5"), errors.InvalidRecordError),
    "control": (altered(PLAIN, ATTRIBUTES, b"\0\x30"), errors.InvalidRecordError),
    "too many": (altered(PLAIN, COUNT, b"\x7f\xff\xff\xff"), errors.InvalidRecordError),
    "too few": (altered(PLAIN, COUNT, b"\0\0\0\1"), errors.InvalidRecordError),
    "skips offsets": (altered(PLAIN, LAST_DELTA, b"\0\0\0\7"), errors.InvalidRecordError),
    "no sequence": (altered(PLAIN, 43, bytes(10)), errors.InvalidRecordError),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_batch_fails_alone(topic, case):
    sent, error = BAD[case]
    outcomes = topic.produce_many((0, PLAIN), (1, sent), (2, PLAIN))
    assert [(each.error_code, each.base_offset) for each in outcomes] == [(0, 0), (error.errno, -1), (0, 0)]
    assert [len(topic.values(partition=n)) for n in range(3)] == [2, 0, 2]


def test_wrong_places_and_acks_are_refused(topic):
    unknown = errors.UnknownTopicOrPartitionError.errno
    outcomes = topic.produce_many((3, PLAIN), (-1, PLAIN), (0, PLAIN), (0, batch(b"again")))
    assert [each.error_code for each in outcomes] == [unknown, unknown, 0, errors.InvalidRequestError.errno]
    assert Topic(topic.server, "absent").produce(PLAIN).error_code == unknown
    assert topic.produce(PLAIN, acks=2).error_code == errors.InvalidRequiredAcksError.errno
    assert topic.values() == [b"one", b"two"]


@pytest.mark.parametrize("stated", [-1, TIME + 5])
def test_a_wrong_latest_time_and_leader_epoch_are_mended(topic, stated):
    topic.add(altered(altered(PLAIN, LATEST_TIME, stated.to_bytes(8, signed=True)), 12, b"\xff" * 4))
    (stored,) = batches_in(topic.fetch().records)
    assert (stored.validate_crc(), stored.max_timestamp, stored.leader_epoch) == (True, TIME, 0)


def test_without_acks_records_arrive_and_an_error_closes(topic):
    topic.wire.send(topic.produce_request((0, PLAIN), acks=0), 9)
    assert len(records_in(topic.fetch(max_wait_ms=60_000))) == 2
    topic.wire.send(topic.produce_request((7, PLAIN), acks=0), 9)
    assert topic.wire.socket.recv(1) == b""
    assert "a Produce with acks=0 failed: the topic has no such partition" in topic.server.stderr()


def test_a_producer_waits_for_a_large_insert(shared_server):
    topic = Topic(shared_server)
    data = "".join(f"{n}\n" for n in range(100_000))

    def copy():
        with shared_server.connect() as connection:
            for _ in range(3):
                with connection.cursor().copy(f"COPY {topic.name} FROM STDIN") as stream:
                    stream.write(data)

    inserter, offsets = threading.Thread(target=copy), []
    inserter.start()
    while inserter.is_alive():
        offsets.append(topic.produce(batch(b'{"n": -1}')).base_offset)
    assert shared_server.sql(f"SELECT count(*) FROM {topic.name}") == [(300_000 + len(offsets),)]
    assert offsets == sorted(set(offsets))
    assert offsets[0] >= 0


def test_a_flood_is_held_off_and_all_of_it_arrives(server):
    """Each request leaves as many files waiting for a sync as the log allows."""
    topic, sent = Topic(server, partitions=64), batch(BULK[:140_000])
    for _ in range(3):
        topic.wire.send(topic.produce_request(*((n, sent) for n in range(64)), acks=0), 9)
    assert topic.produce(PLAIN, partition=63).base_offset == 3
    assert topic.values(partition=0) == [BULK[:140_000]] * 3


def test_what_was_acknowledged_survives_kills(weir, server):
    source, topic = random.Random(1), Topic(server, partitions=2)
    sent = [batch(BULK), PLAIN, batch(*rows(100), codec=CODECS["lz4"])]
    acknowledged = []
    for _ in range(3):
        placed = [(source.randrange(2), source.choice(sent)) for _ in range(30)]
        for each in placed:
            topic.wire.send(topic.produce_request(each), 9)
        for partition, data in placed[:15]:
            acknowledged.append((partition, topic.wire.receive().responses[0].partition_responses[0].base_offset, data))
        server.kill()
        server.start()
        topic = topic.again()
    for partition, offset, data in acknowledged:
        assert bytes(topic.fetch(offset, partition, room=1).records)[16:] == data[16:]
    server.stop()
    assert weir("check", server.data_dir).code == 0


def test_nothing_is_acknowledged_or_shown_after_a_failed_sync(serve, fault):
    server = serve(env=fault("fail", "sync */segments/*.segment"))
    topic = Topic(server)
    topic.add(PLAIN)
    with pytest.raises(ConnectionResetError):
        topic.produce(batch(BULK))
    topic = topic.again()
    assert topic.produce(PLAIN).error_code == errors.KafkaStorageError.errno
    assert (topic.values(), topic.list_offset(-1)[1]) == ([b"one", b"two"], 2)
    server.kill()
    server.env = {}
    server.start()
    assert topic.again().values() == [b"one", b"two"]


def test_a_full_disk_refuses_the_whole_request_and_no_other(serve, fault):
    topic = Topic(serve(env=fault("full", "write */segments/*.segment", at=2)), partitions=2)
    replies = [topic.produce_many((0, PLAIN), (1, batch(BULK))) for _ in range(3)]
    found = [[(each.error_code, each.base_offset) for each in reply] for reply in replies]
    assert found == [[(0, 0), (0, 0)], [(errors.KafkaStorageError.errno, -1)] * 2, [(0, 2), (0, 1)]]
    assert topic.values(partition=1) == [BULK] * 2
