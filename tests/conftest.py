"""The `weir` and `server` fixtures, which run the built program: $WEIR, or else build/weir."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from http_receiver import Receiver
from serving import Server
from tracing import Tracer

pytest_plugins = ["mqtt_wire", "crossing", "postgres", "postgres_target"]

ROOT = Path(__file__).resolve().parent.parent
TIMEOUT_SECONDS = 120

# A run in the background or under nohup ignores these, and so would every weir that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        # Not splitlines, which also breaks at characters that a JSON string may hold.
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def killed(self):
        return self.code == -signal.SIGKILL


class Weir:
    def __init__(self, path):
        self.path = str(path)

    def __call__(self, *args, stdin=b"", cwd=None, fault=None):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        command = [self.path, *map(str, args)]
        env = os.environ | (fault or {})
        done = subprocess.run(command, input=data, cwd=cwd, env=env, capture_output=True, timeout=TIMEOUT_SECONDS)
        result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
        # A test that expects a failure must not mistake a crash or a sanitizer's report for it.
        assert result.code in (0, 1, 2) or (fault and result.killed), (
            f"weir ended with status {result.code}:\n{result.err}"
        )
        assert "Sanitizer" not in result.err, result.err
        return result


@pytest.fixture(scope="session")
def weir():
    path = Path(os.environ.get("WEIR", ROOT / "build" / "weir")).resolve()
    if not path.is_file():
        pytest.exit(f"{path} does not exist: run `make`, or set WEIR", returncode=2)
    return Weir(path)


@pytest.fixture
def serve(weir, tmp_path):
    """Starts a server on a new data folder, and stops it after the test. `init` is the text of an INIT.sql, whose path
    is then the first of the server's `args`."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as servers:

        def start(*args, init=None, env=None):
            number = next(numbers)
            if init is not None:
                args = (tmp_path / f"init-{number}.sql", *args)
                args[0].write_text(init)
            server = Server(weir.path, tmp_path / f"data-{number}", *args, env=env)
            servers.callback(server.close)
            return server

        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture(scope="module")
def shared_server(weir, tmp_path_factory):
    with contextlib.closing(Server(weir.path, tmp_path_factory.mktemp("shared") / "data")) as server:
        yield server


@pytest.fixture
def tracer(shared_server):
    """A client whose tables are dropped after the test."""
    db = Tracer(shared_server)
    with db.connection:
        yield db
        for (name,) in db("SELECT name FROM weir.objects WHERE kind = 'table'"):
            db(f"DROP TABLE {name} CASCADE")


@pytest.fixture(scope="session")
def build_library():
    """Compiles a file of user functions as a user would, with the public header and nothing else of weir."""

    def build(source, library):
        flags = ["-std=c11", "-pedantic-errors", "-Wall", "-Werror", "-O2", "-shared", "-fPIC", "-fvisibility=hidden"]
        subprocess.run(["cc", *flags, "-Wl,--no-undefined", "-I", ROOT / "include", source, "-o", library], check=True)

    return build


@pytest.fixture(scope="session")
def fault(build_library, tmp_path_factory):
    """Gives the environment in which weir meets a fault. libraries/faults.c says what each setting means."""
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    build_library(ROOT / "tests" / "libraries" / "faults.c", library)

    def environment(kind, calls, at=1, **more):
        settings = {"FAULT": kind, "FAULT_CALLS": calls, "FAULT_AT": at, "LD_PRELOAD": library}
        settings |= {f"FAULT_{name.upper()}": value for name, value in more.items()}
        return {name: str(value) for name, value in settings.items()} | {"ASAN_OPTIONS": "verify_asan_link_order=0"}

    return environment


@pytest.fixture
def receiver():
    """An HTTP server that is not yet up."""
    with contextlib.closing(Receiver()) as receiver:
        yield receiver


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Makes an empty folder the working one."""
    monkeypatch.chdir(tmp_path)
