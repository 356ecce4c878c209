"""The usual messaging patterns with each AMQP 0-9-1 client, and a Celery worker, all with their defaults."""

import subprocess
import sys

import pytest

from apache_kafka import BRIEF_JVM
from client_set import BUILT, HERE, NAME, TOOL_ENVIRONMENT, run
from serving import TIMEOUT_SECONDS

PROGRAMS = {
    "debian": {"pika": [sys.executable, HERE / "python/amqp_patterns.py"]},
    "current": {
        "amqplib": ["node", HERE / "node/amqp-patterns.js"],
        "java": ["java", *BRIEF_JVM, "-cp", f"{BUILT}/amqp:{BUILT}/amqp/*", "AmqpPatterns"],
    },
}[NAME]


def url_of(server):
    return f"amqp://127.0.0.1:{server.amqp_port}"


@pytest.mark.parametrize("client", PROGRAMS)
def test_patterns(server, client):
    done = run(server, [*PROGRAMS[client], url_of(server)])
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "hello: grüezi",
        "work: 2, 3, 4, 5, 1 again",
        "subscribe: rain thaw | rain thaw",
        "routing: flood | high flood",
        "topics: aare.level rhine.level | rhine.level rhine.basel.heat aare.heat",
        "rpc: a=9 b=144 c=49",
        "confirms: 20 confirmed, 2 refused, 1 returned",
    ]


@pytest.mark.skipif(NAME == "current", reason="`make test` runs it")
def test_celery(server, tmp_path):
    env = {"CELERY_BROKER_URL": url_of(server), "PYTHONPATH": str(HERE / "python")}
    command = [sys.executable, "-m", "celery", "--app=celery_tasks", "worker", "--concurrency=2", "--hostname=w@test"]
    log = tmp_path / "worker.log"
    with log.open("w") as out:
        worker = subprocess.Popen(command, env=TOOL_ENVIRONMENT | env, stdout=out, stderr=out)
    try:
        done = run(server, [sys.executable, "-m", "celery_tasks"], **env)
    finally:
        worker.terminate()
        worker.wait(TIMEOUT_SECONDS)
    assert done.stdout.splitlines() == [
        "results: [51, 54, 57]",
        "chain: 42",
        "retries: 2",
        "failure: TypeError True",
        "countdown kept: True",
        "ping: [{'w@test': {'ok': 'pong'}}]",
    ], done.stderr + log.read_text()
    assert worker.returncode == 0
    assert "connection to broker lost" not in log.read_text().lower()
