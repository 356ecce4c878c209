"""Fixtures for tests of the PostgreSQL protocol: a real PostgreSQL as the oracle, and one weir that they share."""

import itertools
import tempfile
from pathlib import Path

import pytest

from servers import new_postgres
from serving import Server
from wire import Client

NUMBERS = itertools.count(1)


@pytest.fixture(scope="session")
def postgres():
    # Not under pytest's own folder, which PostgreSQL's account may not enter.
    with tempfile.TemporaryDirectory() as folder:
        server = new_postgres(Path(folder) / "data")
        server.command = [*server.command, "--fsync=off", "--timezone=UTC", "--shared_buffers=16MB"]
        with server.running():
            yield server


@pytest.fixture(scope="session")
def shared_server(weir, tmp_path_factory):
    server = Server(weir.path, tmp_path_factory.mktemp("shared") / "data")
    yield server
    server.close()


@pytest.fixture
def client(shared_server):
    with Client(shared_server) as connected:
        yield connected


@pytest.fixture
def oracle(postgres):
    with Client(postgres) as connected:
        yield connected


@pytest.fixture
def table():
    """A name that no other test uses."""
    return f"t{next(NUMBERS)}"
