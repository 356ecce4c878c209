"""Installs Apache Kafka from Maven under build/, and runs one KRaft node of it on loopback. As a script it installs."""

import contextlib
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engines import EngineError

PROJECT = Path(__file__).resolve().with_suffix(".xml")
BUILD = PROJECT.parent.parent / "build"
JARS = BUILD / "apache-kafka"
CLUSTER_ID = "d2Vpci1vbi1sb29wYmFjaw"
START_SECONDS = 180

# For a JVM that lives for seconds, and for one that is measured: the options of Kafka's own start script.
BRIEF_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx512m")
STOCK_JVM = ("-Xms1G", "-Xmx1G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35")

ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
}
# For tests: the first group and the first transaction each wait for a topic of their coordinator's to be made.
QUICK_COORDINATORS = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1}


def install(project: Path, jars: Path) -> str:
    """Gives the class path of a Maven project's dependencies, which it puts in the folder `jars` if need be."""
    installed = jars / project.name
    if not installed.exists() or installed.read_text() != project.read_text():
        shutil.rmtree(jars, ignore_errors=True)
        maven = ["mvn", "--quiet", "--batch-mode", f"--file={project}", f"-Dmaven.repo.local={BUILD / 'maven'}"]
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        subprocess.run([*maven, goal, f"-DoutputDirectory={jars}"], check=True)
        shutil.copy(project, installed)
    return f"{jars}/*"


def class_path() -> str:
    """Of the broker, its tools, the client and Streams."""
    return install(PROJECT, JARS)


def java(main: str, *args: object, jvm: Sequence[str] = BRIEF_JVM, classes: Path | None = None) -> list[str]:
    """The command that runs a class of Kafka's, or one in the folder `classes`. It logs warnings to standard error."""
    path = f"{classes}:{class_path()}" if classes else class_path()
    return ["java", *jvm, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", path, main, *map(str, args)]


@dataclass
class Node:
    command: Sequence[str]
    port: int
    log: Path
    reserved: Sequence[socket.socket]
    pid: int = 0

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @contextlib.contextmanager
    def running(self) -> Iterator[float]:
        """Gives the seconds from the start of the process to its first answer. It is killed at the end."""
        with self.log.open("w") as log:
            start = time.perf_counter()
            process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.pid = process.pid
        try:
            while not self.answers():
                if process.poll() is not None or time.perf_counter() - start > START_SECONDS:
                    raise EngineError(f"Apache Kafka did not start:\n{self.log.read_text()}")
                time.sleep(0.02)
            yield time.perf_counter() - start
        finally:
            process.kill()
            process.wait()
            for holder in self.reserved:
                holder.close()

    def answers(self) -> bool:
        api_versions = bytes.fromhex("0000000a 0012 0000 00000000 ffff")
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1) as connection:
            connection.sendall(api_versions)
            return bool(connection.recv(1))
        return False


def reserve_port() -> socket.socket:
    """A JVM takes seconds to start. Meanwhile nobody is given this port by chance, yet it can listen there."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def new_node(folder: Path, settings: Mapping[str, object] | None = None, jvm: Sequence[str] = BRIEF_JVM) -> Node:
    """Formats `folder` for a node with Kafka's defaults, apart from `settings` and what a lone node needs."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    reserved = [reserve_port(), reserve_port()]
    port, controller_port = (holder.getsockname()[1] for holder in reserved)
    place = {
        "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller_port}",
        "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
        "log.dirs": folder.resolve() / "data",
    }
    config = folder / "server.properties"
    config.write_text("".join(f"{name}={value}\n" for name, value in {**ONE_NODE, **place, **(settings or {})}.items()))
    storage = java("kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID, "--config", config)
    subprocess.run(storage, check=True, stdout=subprocess.DEVNULL)
    return Node(java("kafka.Kafka", config, jvm=jvm), port, folder / "server.log", reserved)


if __name__ == "__main__":
    class_path()
