"""librdkafka's and kafka-python's consumers in groups: eager, cooperative and static, and across a kill."""

import threading
from collections import Counter

import confluent_kafka
import kafka
import pytest
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

from kafka_groups import committed, describe, make_topic
from kafka_wire import Wire
from serving import eventually

PARTITIONS = 4
TIMES = {"heartbeat.interval.ms": 30, "session.timeout.ms": 60_000, "reconnect.backoff.ms": 10, "retry.backoff.ms": 10}


class Reader(threading.Thread):
    """Polls until it is closed, and commits what it has read before it polls again."""

    def __init__(self, server, is_cooperative, instance=None):
        super().__init__(daemon=True)
        self.holds, self.gave_up, self.read = set(), [], []
        self.closing, self.failure = False, None
        settings = TIMES | {
            "bootstrap.servers": f"127.0.0.1:{server.kafka_port}",
            "group.id": "g",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
        }
        self.open(settings | ({"group.instance.id": instance} if instance else {}), is_cooperative)
        self.start()

    def gain(self, partitions):
        self.holds = self.holds | {each.partition for each in partitions}

    def lose(self, partitions):
        self.gave_up += [each.partition for each in partitions]
        self.holds = self.holds - {each.partition for each in partitions}

    def run(self):
        try:
            while not self.closing:
                self.read += self.poll_and_commit()
        except Exception as failure:
            self.failure = failure
        finally:
            self.consumer.close()

    def close(self):
        self.closing = True
        self.join()
        assert not self.failure


class Librdkafka(Reader):
    def open(self, settings, is_cooperative):
        strategy = {"partition.assignment.strategy": "cooperative-sticky" if is_cooperative else "range"}
        self.consumer = confluent_kafka.Consumer(settings | strategy | {"fetch.wait.max.ms": 30})
        self.consumer.subscribe(["t"], lambda _, some: self.gain(some), lambda _, some: self.lose(some))

    def poll_and_commit(self):
        message = self.consumer.poll(0.02)
        if message is None:
            return []
        assert not message.error()
        self.consumer.commit(message, asynchronous=False)
        return [(message.partition(), message.offset())]


class KafkaPython(Reader, kafka.ConsumerRebalanceListener):
    on_partitions_assigned, on_partitions_revoked = Reader.gain, Reader.lose

    def open(self, settings, is_cooperative):
        self.consumer = kafka.KafkaConsumer(
            **{name.replace(".", "_"): value for name, value in settings.items()},
            partition_assignment_strategy=[CooperativeStickyAssignor if is_cooperative else RangePartitionAssignor],
            fetch_max_wait_ms=30,
        )
        # Version 3.0 drops a join that ends between two polls, with Apache Kafka too, so a poll waits for its join.
        coordinate = self.consumer._coordinator.poll
        self.consumer._coordinator.poll = lambda timeout_ms=None: coordinate(60_000)
        self.consumer.subscribe(["t"], listener=self)

    def poll_and_commit(self):
        try:
            read = [(each.partition, each.offset) for some in self.consumer.poll(20).values() for each in some]
        except kafka.errors.KafkaConnectionError:  # while the server is down
            return []
        if read:
            self.consumer.commit()
        return read


class Group:
    def __init__(self, server, kind):
        self.server, self.kind, self.readers, self.written = server, kind, [], 0
        make_topic(server, "t", PARTITIONS)

    def add(self, *args):
        self.readers.append(self.kind(self.server, *args))
        return self.readers[-1]

    def settle(self):
        """Once the readers share the partitions evenly, it writes records, each of which must be read once."""

        def is_shared():
            assert not any(reader.failure for reader in self.readers)
            shares = [reader.holds for reader in self.readers if not reader.closing]
            return len(set().union(*shares)) == PARTITIONS and {len(share) for share in shares} == {
                PARTITIONS // len(shares)
            }

        eventually(is_shared, "a rebalance")
        for _ in range(8):
            self.server.sql("INSERT INTO t VALUES (1)")
        self.written += 8
        eventually(lambda: len(self.counts()) == self.written or not is_shared(), "the records")
        assert list(self.counts().values()) == [1] * self.written
        assert sum(committed(Wire(self.server.kafka_port), "g").values()) == self.written

    def counts(self):
        return Counter(place for reader in self.readers for place in reader.read)

    def describe(self):
        return describe(Wire(self.server.kafka_port), "g")


@pytest.fixture(params=[Librdkafka, KafkaPython])
def group(server, request):
    group = Group(server, request.param)
    yield group
    for reader in group.readers:
        reader.close()


@pytest.mark.parametrize("is_cooperative", [False, True])
def test_consumers_come_and_go_and_outlast_a_kill(server, group, is_cooperative):
    first = group.add(is_cooperative)
    group.settle()
    second = group.add(is_cooperative)
    group.settle()
    assert sorted(first.gave_up) == sorted(second.holds if is_cooperative else range(PARTITIONS))
    held = server.sql("SELECT COUNT(DISTINCT member_id), SUM(lag) FROM weir.consumer_groups")
    assert (held, group.describe().protocol_data) == ([(2, 0)], "cooperative-sticky" if is_cooperative else "range")

    before = list(first.gave_up)
    server.kill()
    server.args = ["--kafka-port", server.kafka_port]
    server.start()
    group.settle()
    assert (first.gave_up, second.gave_up) == (before, [])

    first.close()
    group.settle()
    second.close()
    assert group.describe().group_state == "Empty"


def test_a_static_consumer_restarts_without_a_rebalance(group):
    leader = group.add(False, "a")
    group.settle()
    follower = group.add(False, "b")
    group.settle()
    share = leader.holds
    leader.close()
    successor = group.add(False, "a")
    group.settle()
    assert (successor.holds, follower.gave_up) == (share, [])
    assert sorted(member.group_instance_id for member in group.describe().members) == ["a", "b"]
