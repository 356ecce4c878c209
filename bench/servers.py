"""Starts `weir serve` and PostgreSQL on loopback, and reads what their processes cost."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psycopg
from psycopg.rows import TupleRow

from engines import EngineError

Connection = psycopg.Connection[TupleRow]
START_SECONDS = 60
# Enough memory that no query reads the disk or spills. The rest, parallelism included, is the default.
POSTGRES_SETTINGS = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "shared_buffers=512MB", "work_mem=256MB"]


def postgres_program(name: str) -> str:
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    if not installed:
        raise EngineError(f"PostgreSQL's {name} is not installed")
    return str(installed[-1])


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def family(pid: int) -> list[Path]:
    """A process and its children, as folders of /proc."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [Path("/proc", str(member)) for member in (pid, *children)]


def texts(paths: Sequence[Path]) -> Iterator[str]:
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            yield path.read_text()


def total(paths: Sequence[Path], field: str) -> int:
    return sum(int(found) for text in texts(paths) for found in re.findall(rf"^{field}:\s*(\d+)", text, re.MULTILINE))


def cpu_seconds(pid: int) -> float:
    """In user and kernel mode, with that of the children that have ended."""
    stats = texts([member / "stat" for member in family(pid)])
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


@dataclass
class Server:
    name: str
    command: Sequence[str]
    port: int
    log: Path
    account: str | None = None
    pid: int = 0

    @property
    def address(self) -> str:
        return f"host=127.0.0.1 port={self.port} user=bench dbname=postgres sslmode=disable gssencmode=disable"

    def connect(self) -> Connection:
        return psycopg.connect(self.address, autocommit=True)

    @contextlib.contextmanager
    def running(self) -> Iterator[float]:
        """Gives the seconds from the start of the process to an accepted login."""
        with self.log.open("w") as log:
            start = time.perf_counter()
            process = subprocess.Popen(self.command, stderr=log, user=self.account, cwd="/")
        self.pid = process.pid
        try:
            while not self.accepts():
                if process.poll() is not None or time.perf_counter() - start > START_SECONDS:
                    raise EngineError(f"{self.name} did not start:\n{self.log.read_text()}")
                time.sleep(0.0005)
            yield time.perf_counter() - start
        finally:
            # PostgreSQL's SIGTERM would wait for clients. A SIGINT may be ignored in a run in the background.
            process.send_signal(signal.SIGINT if self.name == "PostgreSQL" else signal.SIGTERM)
            process.wait()

    def accepts(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)

    def wake_ups(self) -> int:
        threads = [status for member in family(self.pid) for status in member.glob("task/*/status")]
        return total(threads, "(?:non)?voluntary_ctxt_switches")

    def memory_mb(self) -> float:
        """Resident. Of several processes it is the proportional size, lest the pages that they share count twice."""
        members = family(self.pid)
        return total([member / "smaps_rollup" for member in members], "Pss" if members[1:] else "Rss") * 1024 / 1e6


def new_weir(program: Path, folder: Path, threads: int) -> Server:
    shutil.rmtree(folder, ignore_errors=True)
    port = free_port()
    command = [
        str(program.resolve()),
        "serve",
        f"--data={folder}",
        f"--pg-port={port}",
        f"--threads={threads}",
        "--kafka-port=0",
        "--mqtt-port=0",
        "--amqp-port=0",
    ]
    return Server("weir", command, port, folder.with_suffix(".log"))


def new_postgres(folder: Path) -> Server:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700)
    account = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    if account:
        folder.parent.chmod(0o711)
        shutil.chown(folder, account)
    initdb = [postgres_program("initdb"), "--auth=trust", "--username=bench", "--encoding=UTF8", "--no-locale"]
    subprocess.run([*initdb, folder], check=True, stdout=subprocess.DEVNULL, user=account, cwd="/")
    port = free_port()
    settings = [f"--{setting}" for setting in (f"port={port}", *POSTGRES_SETTINGS)]
    command = [postgres_program("postgres"), "-D", str(folder), *settings]
    return Server("PostgreSQL", command, port, folder.with_suffix(".log"), account)
