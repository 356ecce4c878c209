"""Records through `weir serve`, which syncs them, and through Apache Kafka, which does not, with the same clients."""

import contextlib
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

import apache_kafka
import report
from engines import EngineError
from report import Rate, at_least, at_most, print_table
from servers import cpu_seconds, free_port, new_weir, total

RECORD_BYTES = 200
PARTITIONS = (1, 100)
PAYLOADS = 10_000
PIECE_RECORDS = 5000
WARM_UP_ROUNDS = 3  # for Kafka's compiler
WAIT_SECONDS = 60


def output_of(*command: object) -> bytes:
    done = subprocess.run(list(map(str, command)), capture_output=True, check=False)
    if done.returncode:
        raise EngineError(f"{command[0]} ended with status {done.returncode}:\n{done.stderr.decode()[-2000:]}")
    return done.stdout


@dataclass(frozen=True)
class Load:
    address: str
    topic: str
    records: int
    payloads: Path  # one a line: as many as there are records, or some to choose from


class Kcat:
    """librdkafka, whose batches are up to 1 MB. Each method gives the seconds that it took."""

    name = "kcat"
    needs_every_payload = True

    def produce(self, load: Load) -> float:
        start = time.perf_counter()
        output_of("kcat", "-b", load.address, "-t", load.topic, "-P", "-X", "acks=all", "-l", load.payloads)
        return time.perf_counter() - start

    def consume(self, load: Load) -> float:
        # With the usual queue, librdkafka stops fetching for up to a second whenever that fills.
        queue = ["-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2000000"]
        start = time.perf_counter()
        marks = output_of("kcat", "-b", load.address, "-t", load.topic, "-C", "-qe", "-c", load.records, "-f.", *queue)
        if len(marks) != load.records:
            raise EngineError(f"kcat read {len(marks):,} of {load.records:,} records")
        return time.perf_counter() - start


class Java:
    """Kafka's own performance tools, whose batches are up to 16 KB. Their times leave out the JVM's start."""

    name = "Java"
    needs_every_payload = False

    def tool(self, name: str, load: Load, *args: object) -> str:
        place = ["--bootstrap-server", load.address, "--topic", load.topic, "--num-records", load.records]
        command = apache_kafka.java(f"org.apache.kafka.tools.{name}", *place, *args, jvm=["-Xmx512m"])
        return output_of(*command).decode().splitlines()[-1]

    def produce(self, load: Load) -> float:
        summary = self.tool("ProducerPerformance", load, "--throughput", -1, "--payload-file", load.payloads)
        found = re.match(rf"{load.records} records sent, ([\d.]+) records/sec", summary)
        if not found:
            raise EngineError(f"the Java producer did not send every record: {summary}")
        return load.records / float(found[1])

    def consume(self, load: Load) -> float:
        _, _, _, _, count, _, _, fetch_ms, *_ = self.tool("ConsumerPerformance", load).split(", ")
        if int(count) != load.records:
            raise EngineError(f"the Java consumer read {int(count):,} of {load.records:,} records")
        return int(fetch_ms) / 1000


@dataclass(frozen=True)
class Sample:
    produce_seconds: float
    consume_seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Broker:
    name: str
    address: str
    pid: int

    def stored(self, topic: str, partitions: int) -> int:
        with contextlib.closing(Consumer({"bootstrap.servers": self.address, "group.id": "bench"})) as consumer:
            places = (TopicPartition(topic, number) for number in range(partitions))
            return sum(consumer.get_watermark_offsets(place, WAIT_SECONDS)[1] for place in places)

    def move(self, client: Kcat | Java, load: Load, partitions: int) -> Sample:
        admin = AdminClient({"bootstrap.servers": self.address})
        admin.create_topics([NewTopic(load.topic, partitions)])[load.topic].result(WAIT_SECONDS)
        os.sync()  # so that neither waits for what the other left unwritten
        before = cpu_seconds(self.pid)
        seconds = client.produce(load), client.consume(load)
        sample = Sample(*seconds, cpu_seconds(self.pid) - before)
        if (stored := self.stored(load.topic, partitions)) != load.records:
            raise EngineError(f"{self.name} holds {stored:,} records, where {load.records:,} were sent")
        admin.delete_topics([load.topic])[load.topic].result(WAIT_SECONDS)
        print(f"{self.name}, {client.name}, {partitions} partitions: {sample}", file=sys.stderr)
        return sample

    def peak_mb(self) -> float:
        return total([Path(f"/proc/{self.pid}/status")], "VmHWM") * 1024 / 1e6


@dataclass(frozen=True)
class KafkaThroughput:
    program: Path
    scratch: Path
    threads: int
    repeats: int
    records: int

    @contextlib.contextmanager
    def brokers(self) -> Iterator[list[Broker]]:
        port, folder = free_port(), self.scratch / "brokers"
        node = apache_kafka.new_node(folder / "kafka", jvm=apache_kafka.STOCK_JVM)
        weir = new_weir(self.program, folder / "weir", self.threads)
        weir = replace(weir, command=[*weir.command, f"--kafka-port={port}"])
        with weir.running(), node.running():
            yield [Broker("weir", f"127.0.0.1:{port}", weir.pid), Broker("Kafka", node.address, node.pid)]
        shutil.rmtree(folder)

    def write_payloads(self, count: int) -> Path:
        source = random.Random(1)
        lines = [source.randbytes(RECORD_BYTES // 2).hex() + "\n" for _ in range(PAYLOADS)]
        path = self.scratch / "payloads"
        with path.open("w") as file:
            file.writelines(lines[i % PAYLOADS] for i in range(count))
        return path

    def disk_rate(self) -> Rate:
        """Of the payloads alone, written in pieces of a megabyte and synced at the end."""
        path, piece = self.scratch / "floor", random.Random(1).randbytes(PIECE_RECORDS * RECORD_BYTES)
        pieces = 1 + self.records // PIECE_RECORDS
        os.sync()
        start = time.perf_counter()
        with path.open("wb", buffering=0) as file:
            file.writelines([piece] * pieces)
            os.fdatasync(file)
        rate = Rate([pieces * PIECE_RECORDS / (time.perf_counter() - start)])
        path.unlink()
        return rate

    def compare(self, client: Kcat | Java, partitions: int) -> None:
        payloads = self.write_payloads(self.records if client.needs_every_payload else PAYLOADS)
        with self.brokers() as brokers:
            rounds = [
                [each.move(client, Load(each.address, f"t{n}", self.records, payloads), partitions) for each in brokers]
                for n in range(WARM_UP_ROUNDS + self.repeats)
            ]
            memory = [broker.peak_mb() for broker in brokers]
        payloads.unlink()
        samples = list(zip(*rounds[WARM_UP_ROUNDS:], strict=True))
        produced = [Rate([self.records / sample.produce_seconds for sample in own]) for own in samples]
        consumed = [Rate([self.records / sample.consume_seconds for sample in own]) for own in samples]
        cpu = [statistics.median(sample.cpu_seconds for sample in own) / self.records * 1e6 for own in samples]
        table = [
            [title, *map(str, rates), at_least(rates[0].median / rates[1].median, report.LEAST_KAFKA_RATE_RATIO)]
            for title, rates in (("produced a second", produced), ("consumed a second", consumed))
        ]
        table.insert(1, ["what the disk takes", str(self.disk_rate()), "", ""])
        for title, style, costs, target in (
            ("CPU for a million", "{:.2f} s", cpu, report.MOST_KAFKA_CPU_SHARE),
            ("peak memory", "{:.0f} MB", memory, report.MOST_KAFKA_MEMORY_SHARE),
        ):
            table.append([title, *map(style.format, costs), at_most(costs[0] / costs[1], target) if costs[1] else ""])
        title = f"{self.records:,} records by {client.name}, {partitions} partition{'s' * (partitions > 1)}"
        print_table(title, ["", "weir, syncing", "Kafka, not syncing", "weir / Kafka"], table)

    def run(self) -> None:
        for client in (Kcat(), Java()):
            for partitions in PARTITIONS:
                self.compare(client, partitions)
