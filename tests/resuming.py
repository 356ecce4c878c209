"""What the tests of --state share. They run in a scratch folder, and keep their state in `state`."""

import fcntl
import json
import signal
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path

from conftest import Result
from test_live import PATIENCE_SECONDS, Job

EVENTS = "k STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts"
SUMS = "SELECT k, SUM(n) AS total FROM tumble(events, ts, INTERVAL '1' MINUTE) GROUP BY k, window_start, window_end"


def table(name, columns, path, *options, partitioned=""):
    settings = {"connector": "filesystem", "path": path, "format": "json"} | dict(o.split("=") for o in options)
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
    return f"CREATE TABLE {name} ({columns}) {partitioned} WITH ({listed});\n"


def event(k, n, second):
    ts = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1_700_000_040 + second))
    return json.dumps({"k": k, "n": n, "ts": ts}) + "\n"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def published(folder):
    """The lines of a sink's files, in the order of writing."""
    return [line for path in sorted(Path(folder).rglob("part-*")) for line in path.read_text().splitlines()]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class LiveJob(Job):
    def feed(self, text):
        """Returns once the job has taken it from the pipe."""
        self.send(text)
        wait_until(lambda: not any(fcntl.ioctl(self.process.stdin, termios.FIONREAD, bytes(4))))

    def said(self):
        return Path("stderr").read_text()

    def ended(self):
        """Waits for the job, with its input still open."""
        out = self.unread + self.process.stdout.read()
        result = Result(self.process.wait(PATIENCE_SECONDS), out.decode(), self.said())
        assert "Sanitizer" not in result.err, result.err
        return result

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        result = self.ended()
        assert result.code == (-number if number == signal.SIGKILL else 0), result.err
        return result

    def kill(self):
        return self.stop(signal.SIGKILL)


@contextmanager
def live(weir, sql, *flags, state="state"):
    command = [weir.path, "run", "-e", sql, *flags, *(["--state", state] if state else [])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with open("stderr", "w") as err, subprocess.Popen(command, stderr=err, **pipes) as process:
        try:
            yield LiveJob(process)
        finally:
            process.kill()


def resume(weir, sql, *flags, state="state", **how):
    return weir("run", "-e", sql, "--state", state, *flags, **how)
