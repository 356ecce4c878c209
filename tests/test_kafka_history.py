"""A server is killed again and again under librdkafka's idempotent and transactional producers, and a rebalancing group
that copies their records exactly once. WEIR_KAFKA_KILLS=N makes a longer run, and WEIR_SEED=N another."""

import contextlib
import itertools
import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition, libversion

from kafka_groups import committed
from kafka_history import History, Write, anomalies
from kafka_wire import Wire
from serving import TIMEOUT_SECONDS, eventually, lasting_port

KILLS, SEED = int(os.environ.get("WEIR_KAFKA_KILLS", "3")), int(os.environ.get("WEIR_SEED", "1"))
PARTITIONS = 3
INIT = f"""
    CREATE TABLE events (writer STRING, n INT, part INT) WITH ('partitions' = '{PARTITIONS}');
    CREATE TABLE copies (writer STRING, n INT, part INT) WITH ('partitions' = '{PARTITIONS}');
    CREATE MATERIALIZED VIEW echoes AS SELECT writer, n, part FROM events;
"""


def place_of(message):
    row = json.loads(message.value())
    return row["part"], message.offset(), (row["writer"], row["n"])


def insist(call, *args):
    """Repeats a call of the transactional API for as long as librdkafka says to."""
    for _ in range(TIMEOUT_SECONDS):
        try:
            return call(*args, 1)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise
    raise AssertionError(f"{call.__name__} never ended")


class Clients:
    def __init__(self, port):
        self.history, self.progress = History(), Counter()
        self.stop_writing, self.stop_copying = threading.Event(), threading.Event()
        quick = {"reconnect.backoff.ms": 10, "reconnect.backoff.max.ms": 50, "retry.backoff.ms": 10}
        self.config = {"bootstrap.servers": f"127.0.0.1:{port}", "log_level": 2, **quick}
        if libversion()[1] >= 0x020A0000:  # once it has bootstrapped again, librdkafka 2.16 sends no TxnOffsetCommit
            self.config["metadata.recovery.strategy"] = "none"

    def producer(self, name=None):
        kind = {"transactional.id": name} if name else {"enable.idempotence": True}
        producer = Producer(self.config | kind | {"linger.ms": 0})
        with contextlib.suppress(KafkaException):  # or it looks for its topics only after a second
            producer.list_topics(timeout=1)
        if name:
            insist(producer.init_transactions)
        return producer

    def consumer(self, group, **more):
        quick = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 50, "fetch.error.backoff.ms": 10}
        own = {"group.id": group, "enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 20}
        return contextlib.closing(Consumer(self.config | quick | own | more))

    def send(self, producer, source, event, **more):
        """Now and then a record is large enough to go straight to its segment."""
        row = {"writer": event[0], "n": event[1], "part": source.randrange(PARTITIONS)}
        row["pad"] = "x" * (150_000 if source.random() < 0.005 else 0)
        producer.produce("events", json.dumps(row), partition=row["part"], **more)

    def write_idempotently(self, name):
        source, producer = random.Random(f"{SEED}{name}"), self.producer()
        for n in itertools.takewhile(lambda _: not self.stop_writing.is_set(), itertools.count()):
            self.history.writes.append(write := Write([(name, n)]))

            def delivered(error, message, write=write):
                if not error:
                    write.outcome = "committed"
                    self.history.places += [place_of(message)] if message.offset() is not None else []
                    self.progress[name] += 1

            self.send(producer, source, (name, n), on_delivery=delivered)
            producer.poll(0)
            while len(producer) >= 5:
                producer.poll(0.1)
        assert producer.flush(TIMEOUT_SECONDS) == 0

    def transact(self, producer, source, write):
        """Gives whether the producer may be used again."""
        producer.begin_transaction()
        for event in write.events:
            self.send(producer, source, event)
            producer.flush(source.choice([0, TIMEOUT_SECONDS]))
        fate = source.random()
        write.outcome = "aborted" if fate < 0.3 else "unknown"
        if fate < 0.01:  # it dies, and its successor aborts
            producer.flush(TIMEOUT_SECONDS)
            return False
        insist(producer.abort_transaction if write.outcome == "aborted" else producer.commit_transaction)
        write.outcome = write.outcome.replace("unknown", "committed")
        return True

    def write_transactions(self, name):
        source, numbers, producer = random.Random(f"{SEED}{name}"), itertools.count(), self.producer(name)
        while not self.stop_writing.is_set():
            self.history.writes.append(write := Write([(name, next(numbers)) for _ in range(source.randint(1, 5))]))
            is_usable = False
            with contextlib.suppress(KafkaException):
                is_usable = self.transact(producer, source, write)
            producer = producer if is_usable else self.producer(name)
            self.progress[name] += write.outcome == "committed"

    def copy_some(self, consumer, producer, taken):
        """`taken` is emptied if the partitions are revoked meanwhile."""
        while len(taken) < 500 and (message := consumer.poll(0 if taken else 0.02)):
            taken += [] if message.error() else [message]
        if not taken:
            return
        self.history.places += [place_of(message) for message in taken]
        producer.begin_transaction()
        for message in taken:
            producer.produce("copies", message.value(), partition=message.partition())
        ends = {message.partition(): message.offset() + 1 for message in taken}
        offsets = [TopicPartition("events", *end) for end in ends.items()]
        insist(producer.send_offsets_to_transaction, offsets, consumer.consumer_group_metadata())
        insist(producer.commit_transaction)
        self.progress["copies"] += 1

    def copy(self, name):
        """After an error, and every so often, it leaves the group and joins as a new member."""
        source, taken = random.Random(f"{SEED}{name}"), []
        while not self.stop_copying.is_set():
            producer, leaves_at = self.producer(name), time.monotonic() + source.uniform(1, 4)
            with self.consumer("copiers") as consumer, contextlib.suppress(KafkaException):
                consumer.subscribe(
                    ["events"],
                    on_assign=lambda *_: self.progress.update(["assignments"]),
                    on_revoke=lambda *_: taken.clear(),
                )
                while not self.stop_copying.is_set() and time.monotonic() < leaves_at:
                    taken.clear()
                    self.copy_some(consumer, producer, taken)
        self.producer(name)  # which aborts what an error left open

    def read(self, topic, partitions=PARTITIONS):
        places = []
        with self.consumer("reader", **{"enable.partition.eof": True}) as consumer:
            consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(partitions)])
            while partitions:
                message = consumer.poll(TIMEOUT_SECONDS)
                assert not message.error() or message.error().code() == KafkaError._PARTITION_EOF
                partitions -= bool(message.error())
                places += [] if message.error() else [place_of(message)]
        return places


def kill_repeatedly(server, clients, running):
    """Each time, every kind of client has got somewhere since the last."""
    source, kinds = random.Random(SEED), ("plain", "first", "second", "copies")
    for round_ in range(KILLS + 1):
        if round_:
            time.sleep(source.random() / 10)
            server.kill()
            server.start()
        before = clients.progress.copy()

        def has_progressed(before=before):
            assert not [each.result() for each in running if each.done()]
            return all(clients.progress[kind] > before[kind] + 1 for kind in kinds)

        eventually(has_progressed, "every client to go on")


def test_nothing_is_lost_duplicated_reordered_or_read_though_aborted(serve):
    server = serve("--kafka-port", lasting_port(), init=INIT)
    clients = Clients(server.kafka_port)
    history = clients.history
    with ThreadPoolExecutor(5) as pool:
        writers = [pool.submit(clients.write_idempotently, "plain")]
        writers += [pool.submit(clients.write_transactions, name) for name in ("first", "second")]
        copiers = [pool.submit(clients.copy, name) for name in ("left", "right")]
        try:
            kill_repeatedly(server, clients, writers + copiers)
            clients.stop_writing.set()
            assert not any(each.result() for each in writers)
            history.log = clients.read("events")
            lasts, wire = {("events", part): offset for part, offset, _ in history.log}, Wire(server.kafka_port)
            eventually(lambda: all(committed(wire, "copiers").get(at, 0) > lasts[at] for at in lasts), "the copies")
        finally:
            clients.stop_writing.set()
            clients.stop_copying.set()
    assert not any(each.result() for each in copiers)

    table = server.sql("SELECT part, writer, n FROM events ORDER BY _offset")
    assert server.sql("SELECT count(*) FROM echoes") == [(len(table),)]
    history.derived = {
        "the table": [(part, (writer, n)) for part, writer, n in table],
        "the copy": [(part, event) for part, _, event in clients.read("copies")],
        "the view's topic": [(part, event) for part, _, event in clients.read("echoes", 1)],
    }
    outcomes = Counter(write.outcome for write in history.writes)
    print(f"{KILLS} kills, {len(history.log)} records, {dict(outcomes)}, {dict(clients.progress)}")
    assert anomalies(history)[:10] == []
    assert clients.progress["assignments"] >= 2


A, B, C = ("w", 0), ("w", 1), ("w", 2)


@pytest.mark.parametrize(
    ("outcome", "log", "seen", "copy", "found"),
    [
        ("committed", [A, B], [A], [A, B], None),
        ("unknown", [], [], [], None),
        ("committed", [A], [], [A], "lost"),
        ("unknown", [A], [], [A], "torn"),
        ("aborted", [A, B], [], [A, B], "aborted read"),
        ("aborted", [], [A], [], "not in the log"),
        ("committed", [A, B, B], [], [A, B, B], "duplicated"),
        ("committed", [B, A], [], [B, A], "reordered"),
        ("committed", [A, B, C], [], [A, B, C], "never written"),
        ("committed", [A, B], [], [A, B, A], "copy has too many"),
        ("committed", [A, B], [], [B], "copy lacks"),
        ("committed", [A, B], [], [B, A], "copy is reordered"),
    ],
)
def test_the_checker_names_each_anomaly(outcome, log, seen, copy, found):
    places, log = ([(0, *each) for each in enumerate(events)] for events in (seen, log))
    history = History([Write([A, B], outcome)], places, log, {"copy": [(0, event) for event in copy]})
    assert [each[: len(found)] for each in anomalies(history)] == [found] * bool(found)
