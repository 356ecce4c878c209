"""What `make live` runs, on free ports: every command that it prints must work."""

import json
import os
import shlex
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

from serving import FREE_PORTS, TIMEOUT_SECONDS, eventually

SCRIPT = Path(__file__).resolve().parent.parent / "examples" / "card-payments" / "live.sh"


def run(command):
    return subprocess.run(
        command, shell=True, check=True, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    ).stdout


def test_the_printed_commands_work(weir, tmp_path):
    env = os.environ | {"WEIR": weir.path, "TMPDIR": str(tmp_path)}
    with ExitStack() as stack:

        def start(*command):
            process = stack.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            return process

        live = start(SCRIPT, *FREE_PORTS)
        commands = (line.strip() for line in live.stdout if line.startswith("  "))
        produce, insert, psql, tally, consume, subscribe = (next(commands) for _ in range(6))
        run(produce)
        run(insert)
        eventually(lambda: "215.50" in run(psql))
        assert "decline: over the limit" in run(tally)
        eventually(lambda: "card-1" in run(psql.replace("'blue'", "'card-1'")), "the script's own payment")
        verdicts = [json.loads(line) for line in run(f"{consume} -e -X fetch.wait.max.ms=1").splitlines()]
        assert [row["verdict"] for row in verdicts if row["card"] == "blue"] == ["approve", "decline: over the limit"]
        assert json.loads(start(*shlex.split(subscribe)).stdout.readline())["_op"] == "+I"
        live.send_signal(signal.SIGINT)
        assert live.wait(TIMEOUT_SECONDS) == 0
    assert list(tmp_path.iterdir()) == []
