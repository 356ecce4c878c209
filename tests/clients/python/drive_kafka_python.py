"""The driver of kafka-python, whose admin calls changed between versions 2 and 3."""

import kafka
from driving import Driver, consumed, data, headers_of
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource, NewPartitions, NewTopic


def send(producer, topic, records):
    futures = [
        producer.send(topic, data(r["value"]), data(r["key"]), headers_of(r), r["partition"], r["time"])
        for r in records
    ]
    for future in futures:
        future.get()


class Common(Driver):
    def connect(self, address, mechanism=None, user=None, password=None, ca=None):
        self.settings = {"bootstrap_servers": address}
        if mechanism:
            self.settings |= {"security_protocol": "SASL_SSL", "ssl_cafile": ca, "sasl_mechanism": mechanism}
            self.settings |= {"sasl_plain_username": user, "sasl_plain_password": password}
        self.admin = KafkaAdminClient(**self.settings)

    def produce(self, topic, codec, records):
        producer = KafkaProducer(compression_type=None if codec == "none" else codec, **self.settings)
        send(producer, topic, records)
        producer.close()

    def subscriber(self, group, topic, **more):
        return KafkaConsumer(topic, group_id=group, auto_offset_reset="earliest", **self.settings, **more)

    def next_records(self, consumer):
        records = [record for records in consumer.poll(50).values() for record in records]
        return [consumed(r.partition, r.offset, r.key, r.value, r.headers, r.timestamp) for r in records]

    def create(self, topic, partitions, retention):
        self.admin.create_topics([NewTopic(topic, partitions, 1, topic_configs={"retention.ms": retention})])

    def grow(self, topic, partitions):
        self.admin.create_partitions({topic: NewPartitions(partitions)})

    def alter(self, topic, retention):
        self.admin.alter_configs([ConfigResource("topic", topic, {"retention.ms": retention})])

    def drop(self, topic):
        self.admin.delete_topics([topic])

    def topics(self):
        return self.admin.list_topics()

    def describe(self, topic):
        configs = self.admin.describe_configs([ConfigResource("topic", topic, {"retention.ms": None})])
        return [len(self.admin.describe_topics([topic])[0]["partitions"]), self.retention_in(configs, topic)]


class Version2(Common):
    def retention_in(self, configs, topic):
        ((_, value, *_),) = configs[0].resources[0][-1]
        return value

    def groups(self):
        return [name for name, _ in self.admin.list_consumer_groups()]

    def members(self, group):
        return len(self.admin.describe_consumer_groups([group])[0].members)

    def forget(self, group):
        self.admin.delete_consumer_groups([group])

    def stored(self, group, topic):
        return self.admin.list_consumer_group_offsets(group)[topic, 0].offset


class Version3(Common):
    def subscriber(self, group, topic, **more):
        consumer = super().subscriber(group, topic, isolation_level="read_committed", **more)
        consumer.partitions_for_topic(topic)  # or a brief poll may leave it without partitions: see docs/kafka.md
        return consumer

    def transact(self, group, source, topic, records, commit):
        consumer = self.subscriber(group, source, enable_auto_commit=False)
        producer = KafkaProducer(transactional_id=group, **self.settings)
        producer.init_transactions()
        read = self.first_record(consumer)
        producer.begin_transaction()
        send(producer, topic, records)
        offsets = {TopicPartition(source, read["partition"]): OffsetAndMetadata(read["offset"] + 1, "", -1)}
        producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
        (producer.commit_transaction if commit else producer.abort_transaction)()
        producer.close()
        consumer.close()
        return read["value"]

    def retention_in(self, configs, topic):
        return configs["topic"][topic]["retention.ms"]["value"]

    def trim(self, topic, offset):
        self.admin.delete_records({TopicPartition(topic, 0): offset})

    def groups(self):
        return [group["group_id"] for group in self.admin.list_groups()]

    def members(self, group):
        return len(self.admin.describe_groups([group])[group]["members"])

    def forget(self, group):
        self.admin.delete_groups([group])

    def stored(self, group, topic):
        return self.admin.list_group_offsets({group: None})[group][topic, 0].offset


(Version2 if kafka.__version__.startswith("2.") else Version3)().serve()
