"""Unpacks Debian's RabbitMQ under build/, and runs one private node of it on loopback. As a script it unpacks."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from apache_kafka import BUILD, START_SECONDS, reserve_port
from engines import EngineError
from unpacking import unpack

UNPACKED = BUILD / "rabbitmq"
ERLANG = UNPACKED / "usr/lib/erlang"
ERLANG_PARTS = "asn1 base crypto eldap inets mnesia os-mon public-key runtime-tools ssl syntax-tools tools xmerl"
PACKAGES = ["rabbitmq-server", *(f"erlang-{part}" for part in ERLANG_PARTS.split())]
# For a node that shares its cores with tests: one scheduler, which is not bound to a core.
BRIEF_VM = ("+S", "1", "+stbt", "u")


def move_erlang() -> None:
    for script in ERLANG.glob("**/bin/erl"):
        script.write_text(script.read_text().replace("ROOTDIR=/usr/lib/erlang", f"ROOTDIR='{ERLANG}'"))


def install() -> None:
    unpack(UNPACKED, PACKAGES, move_erlang)


@contextlib.contextmanager
def spawned(command: Sequence[str | Path], env: Mapping[str, str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("a") as out:
        process = subprocess.Popen(command, env=env, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@dataclass
class Node:
    """Its login is guest, with the password guest. `pid` is that of the Erlang machine."""

    env: Mapping[str, str]
    port: int
    log: Path
    reserved: Sequence[socket.socket]
    pid: int = 0

    @property
    def url(self) -> str:
        return f"amqp://guest:guest@127.0.0.1:{self.port}"

    @contextlib.contextmanager
    def running(self) -> Iterator[float]:
        """Gives the seconds from the start of the process to its first answer. It is killed at the end."""
        with contextlib.ExitStack() as stack:
            for holder in self.reserved:
                stack.enter_context(holder)
            stack.enter_context(spawned([ERLANG / "bin/epmd"], self.env, self.log))
            start = time.perf_counter()
            script = UNPACKED / "usr/lib/rabbitmq/bin/rabbitmq-server"
            process = stack.enter_context(spawned([script, "-noinput"], self.env, self.log))
            self.pid = process.pid
            while not self.answers():
                if process.poll() is not None or time.perf_counter() - start > START_SECONDS:
                    raise EngineError(f"RabbitMQ did not start:\n{self.log.read_text()}")
                time.sleep(0.02)
            yield time.perf_counter() - start

    def answers(self) -> bool:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1) as connection:
            connection.sendall(b"AMQP\0\0\x09\x01")
            return bool(connection.recv(1))
        return False


def new_node(folder: Path, settings: Mapping[str, object] | None = None, vm: Sequence[str] = ()) -> Node:
    """Prepares `folder` for a node with RabbitMQ's defaults, apart from `settings`, as rabbitmq.conf names them."""
    install()
    folder = folder.resolve()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    reserved = [reserve_port() for _ in range(3)]
    port, distribution_port, epmd_port = (holder.getsockname()[1] for holder in reserved)
    config = folder / "rabbitmq.conf"
    lines = {"listeners.tcp.default": f"127.0.0.1:{port}", **(settings or {})}
    config.write_text("".join(f"{name} = {value}\n" for name, value in lines.items()))
    env = {
        "PATH": f"{ERLANG / 'bin'}:{os.environ['PATH']}",
        "HOME": folder,
        "LANG": "C.UTF-8",
        "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": epmd_port,
        "RABBITMQ_ALLOW_INPUT": "true",  # with this the start script becomes the Erlang machine, and not its parent
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": " ".join(vm),
        "RABBITMQ_NODENAME": "rabbit@localhost",
        "RABBITMQ_DIST_PORT": distribution_port,
        "RABBITMQ_CONFIG_FILE": config,
        "RABBITMQ_CONFIG_FILES": folder / "conf.d",
        "RABBITMQ_ADVANCED_CONFIG_FILE": folder / "advanced.config",
        "RABBITMQ_CONF_ENV_FILE": folder / "rabbitmq-env.conf",
        "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "enabled_plugins",
        "RABBITMQ_PLUGINS_DIR": next(UNPACKED.glob("usr/lib/rabbitmq/lib/*/plugins")),
        "RABBITMQ_MNESIA_BASE": folder / "data",
        "RABBITMQ_LOG_BASE": folder,
        "RABBITMQ_LOGS": "-",
    }
    return Node({name: str(value) for name, value in env.items()}, port, folder / "server.log", reserved)


if __name__ == "__main__":
    install()
