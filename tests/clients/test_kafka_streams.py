"""A Kafka Streams application with exactly_once_v2, which java/DriveStreams.java defines."""

import random
import time
from collections import Counter, defaultdict
from contextlib import closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from client_set import NAME
from kafka_drivers import Driver, java
from kafka_servers import address_of
from serving import TIMEOUT_SECONDS, eventually

pytestmark = pytest.mark.skipif(NAME == "debian", reason="`make interop` runs it")

MINUTE = 60_000
START = int(time.time()) // 60 * MINUTE - 10 * MINUTE


class Clicks:
    """Writes the input, and reads the committed results. Each key's must be 1, 2, 3 and so on up to its count."""

    def __init__(self, server):
        settings = {"bootstrap.servers": address_of(server), "log_level": 0}
        admin = AdminClient(settings)
        topics = [NewTopic("clicks", 2), NewTopic("totals", 1), NewTopic("minutes", 1)]
        for future in admin.create_topics(topics).values():
            future.result()
        self.producer = Producer(settings | {"enable.idempotence": True})
        self.consumer = Consumer(settings | {"group.id": "checker", "enable.auto.commit": False})
        self.consumer.assign([TopicPartition("totals", 0, 0), TopicPartition("minutes", 0, 0)])
        self.random = random.Random(6)
        self.counts, self.results = Counter(), defaultdict(list)

    def write(self, count):
        for _ in range(count):
            user, page = f"user{self.random.randrange(50)}", f"page{self.random.randrange(7)}"
            when = START + self.random.randrange(5 * MINUTE)
            self.producer.produce("clicks", page, user, timestamp=when)
            self.counts.update([page, f"{page}@{when - when % MINUTE}"])
        assert self.producer.flush(TIMEOUT_SECONDS) == 0

    def read(self):
        """Gives the count of results so far."""
        for message in self.consumer.consume(10_000, 0):
            assert not message.error(), message.error()
            self.results[message.key().decode()].append(int(message.value()))
        return sum(map(len, self.results.values()))

    def write_until_results_move(self):
        """Then the application is at work, and has more input waiting."""
        before = self.read()
        eventually(lambda: self.write(20) or self.read() > before, "a result")

    def check(self, streams):
        eventually(lambda: streams.state() and self.read() >= self.counts.total(), "all results")
        assert self.results == {key: list(range(1, count + 1)) for key, count in self.counts.items()}

    def close(self):
        self.consumer.close()


def test_each_click_is_counted_once_through_kills(server, tmp_path):
    server.args += ["--kafka-port", server.kafka_port]
    with closing(Clicks(server)) as clicks, Driver(java("DriveStreams"), server) as streams:
        streams.start(folder=str(tmp_path / "first"))
        clicks.write(500)
        clicks.check(streams)

        for _ in range(2):
            clicks.write_until_results_move()
            server.kill()
            server.start()
        clicks.write(500)
        clicks.check(streams)

        streams.stop()
        streams.start(folder=str(tmp_path / "second"))  # whose stores must come from their changelogs
        clicks.write(500)
        clicks.check(streams)
