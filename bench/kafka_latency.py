"""From a Kafka producer, through a job, to a consumer: weir beside the floor, Kafka Streams and Spark."""

import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import latency_peers
import payments
import report
from payments import RATE, Till, Trip
from report import at_most, print_table, under
from servers import Server, free_port, new_weir

CARD_SCORING = Path(__file__).resolve().parent.parent / "examples" / "card-payments" / "live.sql"
RUNNING_SUM = latency_peers.SOURCES / "sum.sql"
HISTORY_PER_EVENT = 10
HISTORY_RATE = 200_000
STREAMS_COMMIT_MS = 100  # its default with exactly_once_v2
BRISK_COMMIT_MS = 10
FLOOR_ROUNDS = 5000
FLOOR_BYTES = 512
LOOK_SECONDS = 0.01
SPIN_SPANS = 1000  # of LOOK_SECONDS each
SLOWDOWN = 4
COLUMNS = ["events", "p50", "p99", "p99.9", "longest"]


class Latencies:
    def __init__(self, trips: Iterable[Trip]) -> None:
        self.millis = sorted((trip.arrived - trip.due) * 1000 for trip in trips)

    def percentile(self, percent: float) -> float:
        return self.millis[min(int(len(self.millis) * percent / 100), len(self.millis) - 1)]

    def cells(self) -> list[str]:
        return [f"{len(self.millis):,}", *(f"{self.percentile(percent):.2f} ms" for percent in (50, 99, 99.9, 100))]

    def judged_cells(self) -> list[str]:
        if not self.millis:
            return ["0", "MISSED", "MISSED", "", ""]
        count, _, _, *tail = self.cells()
        p50, p99 = self.percentile(50), self.percentile(99)
        return [count, under(p50, report.MOST_P50_MS, " ms"), under(p99, report.MOST_P99_MS, " ms"), *tail]


def floor(path: Path) -> Latencies:
    """One write and sync within a file's size, and two round trips to another process."""
    message, trips = bytes(FLOOR_BYTES), []
    with socket.create_server(("127.0.0.1", 0)) as listener, path.open("wb", buffering=0) as file:
        file.writelines([message] * FLOOR_ROUNDS)
        os.fsync(file)
        near = socket.create_connection(listener.getsockname())
        with listener.accept()[0] as far, subprocess.Popen("cat", stdin=far.fileno(), stdout=far.fileno()), near:
            for n in range(FLOOR_ROUNDS):
                start = time.monotonic()
                os.pwrite(file.fileno(), message, n * FLOOR_BYTES)
                os.fdatasync(file)
                for _ in range(2):
                    near.sendall(message)
                    near.recv(FLOOR_BYTES, socket.MSG_WAITALL)
                trips.append(Trip(start, time.monotonic()))
    path.unlink()
    return Latencies(trips)


def spin() -> list[int]:
    """How often a busy loop goes round in each span. A host can slow its guest without making a timer late."""
    rounds, start = [0] * SPIN_SPANS, time.monotonic()
    while (span := int((time.monotonic() - start) / LOOK_SECONDS)) < SPIN_SPANS:
        rounds[span] += 1
    return rounds


def slow_share(rounds: Sequence[int]) -> float:
    usual = statistics.median(rounds)
    return sum(each * SLOWDOWN < usual for each in rounds) / len(rounds)


@dataclass(frozen=True)
class Snapshot:
    """From the last look before its first file, to the first look after its index was replaced."""

    began: float
    ended: float
    written_bytes: int


def files_in(folder: Path) -> dict[str, os.stat_result]:
    files = {}
    for entry in os.scandir(folder):
        with contextlib.suppress(FileNotFoundError):
            files[entry.name] = entry.stat()
    return files


@contextlib.contextmanager
def watching(folder: Path) -> Iterator[tuple[list[Snapshot], list[Trip]]]:
    """Gives lists that grow: of the snapshots stored in `folder`, and of the wake-ups of the thread that looks."""
    wake_ups: list[Trip] = []
    snapshots: list[Snapshot] = []
    over = threading.Event()

    def watch() -> None:
        idle_at, stored = time.monotonic(), files_in(folder)
        while not over.is_set():
            due = time.monotonic() + LOOK_SECONDS
            time.sleep(LOOK_SECONDS)
            now, files = time.monotonic(), files_in(folder)
            wake_ups.append(Trip(due, now))
            new = files.keys() - stored.keys()
            if files["index"].st_mtime_ns != stored["index"].st_mtime_ns:
                snapshots.append(Snapshot(idle_at, now, sum(files[name].st_size for name in new)))
                idle_at, stored = now, files
            elif not new:
                idle_at = now

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield snapshots, wake_ups
    finally:
        over.set()
        watcher.join()


@dataclass(frozen=True)
class Scoring:
    trips: Sequence[Trip]
    snapshots: Sequence[Snapshot]
    wake_ups: Sequence[Trip]
    state_bytes: int

    def rows(self, title: str) -> list[list[str]]:
        first, last = self.trips[0].due, self.trips[-1].due
        spans = [each for each in self.snapshots if each.ended >= first and each.began <= last]
        during = (trip for trip in self.trips if any(s.began <= trip.arrived and trip.due <= s.ended for s in spans))
        timer = Latencies(each for each in self.wake_ups if each.arrived >= first and each.due <= last)
        written = sum(each.written_bytes for each in spans)
        return [
            [f"{title}, ending with {self.state_bytes / 1e6:.0f} MB", *Latencies(self.trips).judged_cells()],
            [f"… during its {len(spans)} snapshots, of {written / 1e6:.0f} MB", *Latencies(during).judged_cells()],
            ["… how late a bare timer was meanwhile", *timer.cells()],
        ]


@dataclass(frozen=True)
class KafkaLatency:
    program: Path
    scratch: Path
    threads: int
    events: int

    @property
    def load(self) -> Path:
        return self.program.with_name("kafka_load")

    @contextlib.contextmanager
    def weir(self, script: Path) -> Iterator[tuple[Server, str]]:
        port, folder = free_port(), self.scratch / "weir"
        server = new_weir(self.program, folder, self.threads)
        server = replace(server, command=[*server.command, f"--kafka-port={port}", str(script)])
        with server.running():
            yield server, f"127.0.0.1:{port}"
        shutil.rmtree(folder)

    def timed(self, till: Till) -> list[Trip]:
        """The warm-up is a run of its own, so that a cold JVM's backlog is gone before the timed one begins."""
        till.pay(self.events)
        os.sync()
        return till.pay(self.events + self.events // 10)[-self.events :]

    def scoring(self, history: int) -> Scoring:
        print(f"scoring after {history:,} payments", file=sys.stderr)
        with self.weir(CARD_SCORING) as (server, address), server.connect() as connection:
            with connection.cursor().copy("COPY limits (account, allowed) FROM STDIN") as copy:
                for limit in payments.LIMITS.items():
                    copy.write_row(limit)
            connection.execute("SELECT COUNT(*) FROM verdicts")  # which waits until the job has read the limits
            till = Till(self.load, address, "verdicts", payments.verdict)
            till.pay(1 + history, HISTORY_RATE)
            first_job = min((self.scratch / "weir" / "snapshots").iterdir(), key=lambda path: int(path.name))
            with watching(first_job) as (snapshots, wake_ups):
                trips = self.timed(till)
            ((state_bytes,),) = connection.execute("SELECT state_bytes FROM weir.jobs WHERE name = 'verdicts'")
        return Scoring(trips, snapshots, wake_ups, state_bytes)

    def sum_at(self, address: str) -> Latencies:
        return Latencies(self.timed(Till(self.load, address, "sums", payments.running_sum)))

    def own_sum(self) -> Latencies:
        with self.weir(RUNNING_SUM) as (_, address):
            return self.sum_at(address)

    def compare_scoring(self) -> None:
        history = self.events * HISTORY_PER_EVENT
        table = [
            ["the floor: a sync and two round trips", *floor(self.scratch / "floor").cells()],
            *self.scoring(0).rows("from no state"),
            *self.scoring(history).rows(f"after {history:,} payments"),
        ]
        print_table(f"Card scoring at {RATE:,} payments a second, producer to consumer", ["", *COLUMNS], table)
        print(
            f"A busy loop, alone, is over {SLOWDOWN} times slower than usual for {slow_share(spin()):.1%} of the time."
        )

    def compare_sums(self) -> None:
        folder, streams = self.scratch / "peer", "Kafka Streams, exactly once, committing every {} ms".format
        own = self.own_sum()
        table = [["weir, synced and exactly once", *own.cells(), ""]]
        for name, peer, target in (
            (
                streams(STREAMS_COMMIT_MS),
                latency_peers.streams(folder, STREAMS_COMMIT_MS),
                report.MOST_STREAMS_P99_SHARE,
            ),
            (streams(BRISK_COMMIT_MS), latency_peers.streams(folder, BRISK_COMMIT_MS), None),
            ("Spark's real-time mode, at least once", latency_peers.spark(folder), report.MOST_SPARK_P99_SHARE),
        ):
            print(name, file=sys.stderr)
            with peer as address:
                latencies = self.sum_at(address)
            share = own.percentile(99) / latencies.percentile(99)
            table.append([name, *latencies.cells(), at_most(share, target) if target else f"{share:.3f}×"])
        print_table(f"A running sum at {RATE:,} payments a second", ["", *COLUMNS, "weir's p99 / this"], table)

    def run(self) -> None:
        self.compare_scoring()
        self.compare_sums()
