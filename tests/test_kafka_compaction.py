"""Topics with settings of their own: compacted ones as Kafka Streams' changelogs use them, and a limit on batches."""

import confluent_kafka
import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from kafka import errors

from kafka_data import CODECS, Topic
from kafka_wire import batch, batches_in
from serving import eventually

FILLING = b"." * 400


def create(server, name, **settings):
    admin = AdminClient({"bootstrap.servers": f"127.0.0.1:{server.kafka_port}"})
    config = {setting.replace("_", "."): value for setting, value in settings.items()}
    admin.create_topics([NewTopic(name, 1, config=config)])[name].result(60)
    return Topic(server, name)


def committed(server, name):
    settings = {"group.id": "g", "enable.partition.eof": True, "check.crcs": True, "fetch.wait.max.ms": 1}
    consumer = confluent_kafka.Consumer({"bootstrap.servers": f"127.0.0.1:{server.kafka_port}"} | settings)
    consumer.assign([confluent_kafka.TopicPartition(name, 0, 0)])
    found = []
    while not (message := consumer.poll(60)).error():
        found.append((message.key().decode(), message.value().rstrip(b".").decode()))
    assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
    consumer.close()
    return found


def test_changelogs_keep_the_latest_committed_values(weir, server):
    transactions = [
        ("commit", "aabc", 1),
        ("abort", "ab", 2),
        ("commit", "abb", 3),
        ("abort", "c", 4),
        ("commit", "d", 5),
    ]
    for codec in CODECS:
        topic = create(server, codec, cleanup_policy="compact", segment_ms="1")
        address = {"bootstrap.servers": f"127.0.0.1:{server.kafka_port}"}
        producer = confluent_kafka.Producer(address | {"transactional.id": codec, "compression.type": codec})
        producer.list_topics(codec)
        producer.init_transactions()
        for ending, keys, number in transactions:
            producer.begin_transaction()
            for key in keys:
                producer.produce(codec, b"%d" % number + FILLING, key)
            producer.flush()
            getattr(producer, f"{ending}_transaction")()
        del producer
    server.stop()  # so that the segments are in their files
    server.start()
    for codec, number in CODECS.items():
        topic = Topic(server, codec)
        eventually(lambda topic=topic: topic.records()[0].key == b"c", "compaction")
        assert committed(server, codec) == [("c", "1"), ("a", "3"), ("b", "3"), ("d", "5")]
        stored = batches_in(topic.fetch().records)
        assert stored[0].compression_type == number
        assert not any(record.value.startswith((b"2", b"4")) for record in topic.records())
    server.stop()
    assert weir("check", server.data_dir).code == 0


def test_a_compacted_topic_needs_keys_and_keeps_its_start(shared_server):
    topic = create(shared_server, "keyed", cleanup_policy="compact")
    outcome = topic.produce(batch(b"v"))
    assert outcome.error_code == errors.InvalidRecordError.errno
    assert [fault.batch_index for fault in outcome.record_errors] == [0]
    topic.add(batch(b"v", key=b""))
    assert topic.delete_before(1) == (errors.PolicyViolationError.errno, -1)


@pytest.mark.parametrize(("spare", "code"), [(0, 0), (-1, errors.MessageSizeTooLargeError.errno)])
def test_a_topic_may_limit_batches(shared_server, spare, code):
    sent = batch(FILLING)
    topic = create(shared_server, f"limit{code}", max_message_bytes=str(len(sent) + spare))
    assert topic.produce(sent).error_code == code
