"""Starts and stops `weir serve` on a free port of loopback, and talks to it through psycopg."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import psycopg.conninfo

TIMEOUT_SECONDS = 120
READY = re.compile(r"^weir: listening for PostgreSQL clients on \[?(\S+?)\]?:(\d+)\n", re.MULTILINE)
LISTENING = re.compile(r"^weir: listening for (\w+) clients on \S+:(\d+)\n", re.MULTILINE)
FREE_PORTS = ["--pg-port", "0", "--kafka-port", "0", "--mqtt-port", "0", "--amqp-port", "0"]


def eventually(probe, what="the condition"):
    """Calls `probe` until it gives something true, and returns that."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    pause = 0.002
    while not (result := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result


def lasting_port():
    """A free one below those that the system hands out, so that no client is given it while the server is down."""
    for port in random.sample(range(20_000, 30_000), 100):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


class Server:
    """It is running once it is made. `args` and `env` may be changed between a stop and a start, and `user` and
    `password`, which clients give by default, at any time."""

    def __init__(self, weir_path, data_dir, *args, env=None):
        self.weir_path = weir_path
        self.data_dir = data_dir
        self.args = list(args)
        self.env = dict(env or {})
        self.password = self.env.get("WEIR_ADMIN_PASSWORD")
        self.user = "admin" if self.password else "weir"
        self.process = self._log = None
        self.start()

    def start(self):
        """The port is a new one each time, and so is the log."""
        assert not self.running
        if self._log:
            self._log.close()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [self.weir_path, "serve", "--data", self.data_dir, *FREE_PORTS, *self.args]
        env = os.environ | {name: str(value) for name, value in self.env.items()}
        self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stderr=self._log, env=env)
        try:
            eventually(lambda: not self.running or READY.search(self.stderr()), "the server to listen")
            ready = READY.search(self.stderr())
            assert ready, f"weir serve ended with status {self.process.returncode}:\n{self.stderr()}"
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise
        self.host, self.port = ready[1], int(ready[2])
        ports = {name: int(port) for name, port in LISTENING.findall(self.stderr())}
        self.kafka_port, self.mqtt_port, self.amqp_port = ports.get("Kafka"), ports.get("MQTT"), ports.get("AMQP")

    @property
    def pid(self):
        return self.process.pid

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def stderr(self):
        fd = self._log.fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    def dsn(self, user=None, password=None):
        if user is None:
            user, password = self.user, password or self.password
        return psycopg.conninfo.make_conninfo(
            host=self.host, port=self.port, dbname="weir", user=user, password=password, gssencmode="disable"
        )

    def connect(self, user=None, password=None, **more):
        return psycopg.connect(self.dsn(user, password), **{"autocommit": True} | more)

    def sql(self, text, params=None):
        """On a connection of its own. Of several statements, it gives the rows of the last."""
        with self.connect() as connection:
            cursor = connection.execute(text, params)
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []

    def _end(self, number, status):
        self.process.send_signal(number)
        try:
            self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.process.kill()
        code, self.process, log = self.process.wait(), None, self.stderr()
        assert code == status, f"weir serve ended with status {code}:\n{log}"
        assert "Sanitizer" not in log, log

    def stop(self, number=signal.SIGTERM):
        self._end(number, 0)

    def kill(self):
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def close(self):
        """Stops it, unless the test has. One that has died by itself fails here."""
        try:
            if self.process:
                self.stop()
        finally:
            self._log.close()


def counter(path, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(path).read_text(), re.MULTILINE)[1])


def activity(server):
    """Its time on the CPU, and how often each thread has waited."""
    process = Path(f"/proc/{server.pid}")
    waits = []
    for path in process.glob("task/*/status"):
        with contextlib.suppress(OSError):  # the thread has ended
            waits.append(counter(path, "voluntary_ctxt_switches"))
    return (process / "stat").read_text().split()[13:15], waits


def sleeps_for(server, seconds):
    before = activity(server)
    time.sleep(seconds)
    return activity(server) == before
