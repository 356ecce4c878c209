"""MQTT and AMQP through `weir serve`, beside Mosquitto and a RabbitMQ quorum queue, with the same load program."""

import contextlib
import getpass
import json
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import rabbitmq
import report
from apache_kafka import BUILD
from engines import EngineError
from report import Rate, at_least, at_most, print_table, under
from servers import Server, cpu_seconds, free_port, new_weir, total
from unpacking import unpack

QUIET_RATE = 1000
PEER_RATE_SHARE = 0.5


@dataclass(frozen=True)
class Shape:
    """A lane is a queue or a topic, with its own clients. The window bounds what each of those has in flight."""

    lanes: int
    window: int

    def __str__(self) -> str:
        return f"{self.lanes} × {self.window:,} in flight"


WIDE, MODEST = Shape(1, 1000), Shape(50, 20)


@dataclass(frozen=True)
class Outcome:
    messages: int
    micros: int
    p50_micros: int = 0
    p99_micros: int = 0
    cpu_seconds: float = 0

    @property
    def rate(self) -> float:
        return self.messages / self.micros * 1e6


class Mosquitto(Server):
    def accepts(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def new_mosquitto(folder: Path) -> Server:
    """With Debian's persistence, which saves every half hour and at the end."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    port, config = free_port(), folder / "mosquitto.conf"
    settings = {
        "listener": f"{port} 127.0.0.1",
        "allow_anonymous": "true",
        "user": getpass.getuser(),
        "persistence": "true",
        "persistence_location": folder,
        "max_inflight_messages": WIDE.window,
        "max_queued_messages": 100_000_000,
        "set_tcp_nodelay": "true",
    }
    config.write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    unpack(BUILD / "mosquitto", ["mosquitto"])
    program = str(BUILD / "mosquitto/usr/sbin/mosquitto")
    return Mosquitto("Mosquitto", [program, "-c", str(config)], port, folder / "server.log")


@dataclass(frozen=True)
class Broker:
    name: str
    load: Path
    protocol: str
    port: int
    pid: int

    def command(self, task: str, shape: Shape, *limits: int) -> list[str]:
        words = (self.load, self.protocol, self.port, task, f"lane{shape.lanes}", shape.lanes, shape.window, *limits)
        return list(map(str, words))

    def move(self, task: str, shape: Shape, messages: int = 0, millis: int = 0, rate: int = 0) -> Outcome:
        before = cpu_seconds(self.pid)
        done = subprocess.run(self.command(task, shape, messages, millis, rate), capture_output=True, text=True)
        if done.returncode:
            raise EngineError(f"with {self.name}: {done.stderr}")
        outcome = Outcome(**json.loads(done.stdout), cpu_seconds=cpu_seconds(self.pid) - before)
        print(f"{self.name}, {self.protocol}, {task}, {shape}: {outcome}", file=sys.stderr)
        return outcome

    def memory_mb(self, field: str) -> float:
        return total([Path(f"/proc/{self.pid}/status")], field) * 1024 / 1e6

    def idle_mb(self, clients: int, seconds: float) -> float:
        command = self.command("idle", Shape(clients, MODEST.window), 1, 0, 0)
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdout
            process.stdout.readline()
            time.sleep(seconds)
            resident = self.memory_mb("VmRSS")
            process.communicate()
        if process.returncode:
            raise EngineError(f"{self.name} did not serve all {clients:,} clients")
        return resident


@dataclass(frozen=True)
class Targets:
    """For weir's figure divided by the peer's."""

    rate: float | None = None
    cpu: float | None = None
    p99: float | None = None


def cost_row(title: str, style: str, costs: Sequence[float], target: float | None) -> list[str]:
    share = costs[0] / costs[1] if costs[1] else float("inf")
    return [title, *map(style.format, costs), at_most(share, target) if target else f"{share:.3f}×"]


@dataclass(frozen=True)
class Messaging:
    program: Path
    scratch: Path
    threads: int
    repeats: int
    millis: int  # for which publishers send in one run
    clients: int
    backlog: int

    def broker(self, name: str, protocol: str, port: int, pid: int) -> Broker:
        return Broker(name, self.program.with_name("messaging_load"), protocol, port, pid)

    @contextlib.contextmanager
    def weir(self, protocol: str, folder: Path) -> Iterator[Broker]:
        """It goes on with what the folder holds."""
        port, server = free_port(), new_weir(self.program, self.scratch / "weir", self.threads)
        server = replace(server, command=[*server.command, f"--{protocol}-port={port}", f"--data={folder}"])
        with server.running():
            yield self.broker("weir", protocol, port, server.pid)

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        path = self.scratch / "brokers"
        path.mkdir()
        yield path
        shutil.rmtree(path)

    @contextlib.contextmanager
    def brokers(self, protocol: str) -> Iterator[list[Broker]]:
        with self.folder() as folder, self.weir(protocol, folder / "weir") as own:
            is_mqtt = protocol == "mqtt"
            peer = new_mosquitto(folder / "peer") if is_mqtt else rabbitmq.new_node(folder / "peer")
            with peer.running():
                yield [own, self.broker("Mosquitto" if is_mqtt else "RabbitMQ", protocol, peer.port, peer.pid)]

    def in_turns(self, brokers: Sequence[Broker], shape: Shape, millis: int, rate: int = 0) -> list[list[Outcome]]:
        """Gives each broker's outcomes."""
        outcomes: list[list[Outcome]] = [[] for _ in brokers]
        for _ in range(self.repeats):
            for broker, own in zip(brokers, outcomes, strict=True):
                os.sync()  # so that neither waits for what the other left unwritten
                own.append(broker.move("flow", shape, millis=millis, rate=rate))
        return outcomes

    def flat_out(self, brokers: Sequence[Broker], shape: Shape, targets: Targets) -> tuple[list[list[str]], float]:
        """Gives rows of the table, and the peer's rate."""
        for broker in brokers:
            broker.move("flow", shape, millis=self.millis)  # to warm up
        outcomes = self.in_turns(brokers, shape, self.millis)
        rates = [Rate([each.rate / 1000 for each in own]) for own in outcomes]
        cpu = [statistics.median(each.cpu_seconds / each.messages * 1e6 for each in own) for own in outcomes]
        ratio = rates[0].median / rates[1].median
        verdict = at_least(ratio, targets.rate) if targets.rate else f"{ratio:.2f}×"
        rows = [
            [f"{shape}: thousands a second", *(f"{rate.median:,.1f}{rate.spread}" for rate in rates), verdict],
            cost_row("… CPU for a message", "{:.2f} µs", cpu, targets.cpu),
        ]
        return rows, rates[1].median * 1000

    def on_schedule(self, brokers: Sequence[Broker], rate: int, target: float | None) -> list[list[str]]:
        outcomes = self.in_turns(brokers, WIDE, self.millis, rate)
        p50 = [statistics.median(each.p50_micros for each in own) / 1000 for own in outcomes]
        p99 = [statistics.median(each.p99_micros for each in own) / 1000 for own in outcomes]
        return [
            cost_row(f"at {rate:,} a second: p50", "{:.2f} ms", p50, None),
            cost_row("… p99", "{:.2f} ms", p99, target),
        ]

    def compare(self, protocol: str, title: str, targets: Targets) -> None:
        with self.brokers(protocol) as brokers:
            table, peer_rate = self.flat_out(brokers, WIDE, targets)
            table += self.on_schedule(brokers, int(peer_rate * PEER_RATE_SHARE), targets.p99)
            table += self.on_schedule(brokers, QUIET_RATE, None)
            table += self.flat_out(brokers, MODEST, Targets())[0]
        print_table(title, ["", "weir", brokers[1].name, f"weir / {brokers[1].name}"], table)

    def backlog_peaks(self) -> list[tuple[str, float]]:
        with self.folder() as folder:
            with self.weir("amqp", folder) as broker:
                filled = broker.move("fill", WIDE, self.backlog)
                peaks = [(f"filled at {filled.rate:,.0f} a second", broker.memory_mb("VmHWM"))]
            with self.weir("amqp", folder) as broker:
                peaks.append(("after a restart", broker.memory_mb("VmHWM")))
                drained = broker.move("drain", WIDE, self.backlog)
                return [*peaks, (f"drained at {drained.rate:,.0f} a second", broker.memory_mb("VmHWM"))]

    def memory(self) -> None:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        with self.brokers("mqtt") as brokers:
            own, peer = (broker.idle_mb(self.clients, self.millis / 1000) for broker in brokers)
        table = [[f"{self.clients:,} idle MQTT clients", under(own, report.MOST_CLIENTS_MB, " MB"), f"{peer:.2f} MB"]]
        for stage, peak in self.backlog_peaks():
            table.append([f"{self.backlog:,} messages, {stage}: peak", under(peak, report.MOST_BACKLOG_MB, " MB"), ""])
        print_table("Resident size with many clients, and with a backlog", ["", "weir", "Mosquitto"], table)

    def run(self) -> None:
        mqtt = Targets(report.LEAST_MOSQUITTO_RATE_RATIO)
        amqp = Targets(report.LEAST_RABBITMQ_RATE_RATIO, report.MOST_RABBITMQ_CPU_SHARE, report.MOST_RABBITMQ_P99_SHARE)
        self.compare("mqtt", "MQTT at QoS 1, which weir syncs and Mosquitto does not", mqtt)
        self.compare("amqp", "AMQP with confirms through a quorum queue, which both sync", amqp)
        self.memory()
