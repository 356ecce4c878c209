"""A Kafka cluster as the target of a sink: declaring its topics as tables, and reading them as a consumer does."""

import json
import os
import random
import time
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, TopicPartition

from kafka_admin import create
from kafka_wire import Wire
from serving import TIMEOUT_SECONDS, eventually

KILLS = int(os.environ.get("WEIR_KAFKA_KILLS", "3"))
PARTITIONS = 3


def declare(port, columns, more=None, topic="sunk"):
    options = {"connector": "kafka", "topic": topic, "properties.bootstrap.servers": f"127.0.0.1:{port}"}
    options |= {"value.format": "json"} | (more or {})
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in options.items() if value is not None)
    return f"CREATE TABLE sunk ({columns}) WITH ({listed});"


def make_topic(port, topic="sunk"):
    with closing(Wire(port)) as wire:
        assert create(wire, topic, PARTITIONS).error_code == 0


def consume(port, topic="sunk", partitions=PARTITIONS):
    """All that is committed, by partition and then offset."""
    options = {"bootstrap.servers": f"127.0.0.1:{port}", "group.id": "reader", "enable.auto.commit": False}
    options |= {"isolation.level": "read_committed", "enable.partition.eof": True, "fetch.wait.max.ms": 5}
    messages, ended, deadline = [], set(), time.monotonic() + TIMEOUT_SECONDS
    with closing(Consumer(options)) as consumer:
        consumer.list_topics(topic, TIMEOUT_SECONDS)
        consumer.assign([TopicPartition(topic, partition, 0) for partition in range(partitions)])
        while len(ended) < partitions:
            assert time.monotonic() < deadline
            if (message := consumer.poll(0.05)) is None:
                continue
            if message.error():
                assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                ended.add(message.partition())
            else:
                messages.append(message)
    return sorted(messages, key=lambda message: (message.partition(), message.offset()))


def check_exactly_once(server, port, topic, restart_target=None):
    """Kills the server, and perhaps the target, at moments when rows are on their way."""
    make_topic(port, topic)
    server.sql(declare(port, "k INT, n INT", {"key.format": "json", "key.fields": "k"}, topic))
    server.sql("CREATE TABLE input (n INT); INSERT INTO sunk SELECT n % 7, n FROM input")
    chance, total = random.Random(8), 0

    def feed(connection):
        nonlocal total
        connection.execute("INSERT INTO input VALUES " + ", ".join(f"({n})" for n in range(total, total + 20)))
        total += 20

    def is_delivered():
        return server.sql("SELECT state, backlog FROM weir.connectors") == [("running", 0)]

    for _ in range(KILLS):
        for victim in filter(None, [restart_target, lambda: (server.kill(), server.start())]):
            with server.connect() as connection:
                feed(connection)
                eventually(lambda: len(consume(port, topic)) >= total)  # so the sink is at work
                until = time.monotonic() + chance.uniform(0.005, 0.04)
                while time.monotonic() < until:
                    feed(connection)
                victim()
    with server.connect() as connection:
        feed(connection)

    def has_all():
        rows = [json.loads(message.value()) for message in consume(port, topic)] if is_delivered() else []
        return len(rows) >= total and rows

    rows = eventually(has_all)
    for k in range(7):
        assert [row["n"] for row in rows if row["k"] == k] == list(range(k, total, 7))
