"""The driver of librdkafka, through confluent-kafka."""

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic
from driving import Driver, consumed, data, headers_of


def result(futures):
    (future,) = futures.values()
    return future.result()


def send(producer, topic, records):
    outcomes = []
    for record in records:
        options = {"partition": record["partition"], "timestamp": record["time"], "headers": headers_of(record)}
        options["on_delivery"] = lambda error, _: outcomes.append(error)
        producer.produce(topic, data(record["value"]), data(record["key"]), **options)
    producer.flush()
    assert outcomes == [None] * len(records), outcomes


class Librdkafka(Driver):
    def connect(self, address, mechanism=None, user=None, password=None, ca=None):
        self.settings = {"bootstrap.servers": address}
        if mechanism:
            self.settings |= {"security.protocol": "SASL_SSL", "ssl.ca.location": ca, "sasl.mechanism": mechanism}
            self.settings |= {"sasl.username": user, "sasl.password": password}
        self.admin = AdminClient(self.settings)

    def produce(self, topic, codec, records):
        send(Producer(self.settings | {"compression.type": codec}), topic, records)

    def consumer(self, group, commits):
        return Consumer(
            self.settings | {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": commits}
        )

    def subscriber(self, group, topic, commits=True):
        consumer = self.consumer(group, commits)
        consumer.subscribe([topic])
        return consumer

    def next_records(self, consumer):
        if (m := consumer.poll(0.05)) is None:
            return []
        if m.error():
            raise KafkaException(m.error())
        return [consumed(m.partition(), m.offset(), m.key(), m.value(), m.headers(), m.timestamp()[1])]

    def transact(self, group, source, topic, records, commit):
        consumer = self.subscriber(group, source, commits=False)
        producer = Producer(self.settings | {"transactional.id": group})
        producer.init_transactions()
        read = self.first_record(consumer)
        producer.begin_transaction()
        send(producer, topic, records)
        offsets = [TopicPartition(source, read["partition"], read["offset"] + 1)]
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        (producer.commit_transaction if commit else producer.abort_transaction)()
        consumer.close()
        return read["value"]

    def create(self, topic, partitions, retention):
        result(self.admin.create_topics([NewTopic(topic, partitions, 1, config={"retention.ms": retention})]))

    def grow(self, topic, partitions):
        result(self.admin.create_partitions([NewPartitions(topic, partitions)]))

    def alter(self, topic, retention):
        result(self.admin.alter_configs([ConfigResource("topic", topic, {"retention.ms": retention})]))

    def drop(self, topic):
        result(self.admin.delete_topics([topic]))

    def topics(self):
        return list(self.admin.list_topics().topics)

    def describe(self, topic):
        configs = result(self.admin.describe_configs([ConfigResource("topic", topic)]))
        return [len(self.admin.list_topics(topic).topics[topic].partitions), configs["retention.ms"].value]

    def trim(self, topic, offset):
        result(self.admin.delete_records([TopicPartition(topic, 0, offset)]))

    def groups(self):
        return [group.id for group in self.admin.list_groups(timeout=60)]

    def members(self, group):
        return len(self.admin.list_groups(group, timeout=60)[0].members)

    def forget(self, group):
        result(self.admin.delete_consumer_groups([group]))

    def stored(self, group, topic):
        consumer = self.consumer(group, commits=False)
        (place,) = consumer.committed([TopicPartition(topic, 0)])
        consumer.close()
        return place.offset


Librdkafka().serve()
