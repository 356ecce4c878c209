"""A real PostgreSQL for the sink to write, which a test may crash, and a relay that loses its answers."""

import contextlib
import itertools
import os
import select
import signal
import socket
import tempfile
import threading
from pathlib import Path

import psycopg
import pytest

from servers import family, new_postgres
from serving import lasting_port

NUMBERS = itertools.count(1)
# Without fsync, a crash of the processes loses just the commits that did not wait.
SETTINGS = ["fsync=off", "synchronous_commit=off", "wal_writer_delay=10s", "shared_buffers=16MB", "timezone=Asia/Tokyo"]


class Target:
    def __init__(self, folder):
        self.server = server = new_postgres(folder)
        server.port = self.port = lasting_port()
        server.command = [*server.command, f"--port={self.port}", *(f"--{setting}" for setting in SETTINGS)]
        (folder / "pg_hba.conf").write_text("host all bench 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n")
        self.life = contextlib.ExitStack()
        self.schema = "public"
        self.start()

    def start(self):
        self.life.enter_context(self.server.running())
        self.db = self.life.enter_context(contextlib.closing(self.connect()))

    def connect(self):
        options = f"-c synchronous_commit=on -c search_path={self.schema} -c timezone=UTC"
        return psycopg.connect(self.server.address, autocommit=True, options=options)

    def stop(self):
        self.life.close()

    def crash(self):
        for child in family(self.server.pid)[1:]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child.name), signal.SIGKILL)
        os.kill(self.server.pid, signal.SIGQUIT)
        self.stop()

    def __call__(self, sql):
        cursor = self.db.execute(sql)
        return cursor.fetchall() if cursor.description else None

    def url(self, more="", port=None):
        place = f"127.0.0.1:{port or self.port}/postgres"
        return f"jdbc:postgresql://{place}?currentSchema={self.schema}&sslmode=disable&gssEncMode=disable{more}"

    def table(self, columns, name="sunk", **options):
        """Declares the table `name` to weir."""
        options = {"connector": "jdbc", "url": self.url(), "table_name": name, "username": "bench"} | options
        listed = (
            f"'{key.replace('_', '-')}' = '{value.replace(chr(39), chr(39) * 2)}'" for key, value in options.items()
        )
        return f"CREATE TABLE {name} ({columns}) WITH ({', '.join(listed)});\n"


@pytest.fixture(scope="session")
def shared_target():
    # Not under pytest's own folder, which PostgreSQL's account may not enter.
    with tempfile.TemporaryDirectory() as folder:
        target = Target(Path(folder) / "data")
        yield target
        target.stop()


@pytest.fixture
def target(shared_target):
    """With a schema of its own."""
    shared_target.schema = f"s{next(NUMBERS)}"
    shared_target(f"CREATE SCHEMA {shared_target.schema}; SET search_path = {shared_target.schema}")
    return shared_target


class Relay:
    """Passes on one connection at a time. It hangs up in place of each answer for which `loses` holds."""

    def __init__(self, port, loses):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.thread = threading.Thread(target=self.serve, args=(port, loses))
        self.thread.start()

    def serve(self, port, loses):
        while True:
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            with client, socket.create_connection(("127.0.0.1", port)) as server, contextlib.suppress(OSError):
                self.carry(client, server, loses)

    @staticmethod
    def carry(client, server, loses):
        while True:
            source = select.select([client, server], [], [])[0][0]
            data = source.recv(1 << 16)
            if not data or (source is server and loses(data)):
                return
            (client if source is server else server).sendall(data)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()
