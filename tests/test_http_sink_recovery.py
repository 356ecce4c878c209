"""The courier under `weir run`: a receiver that is down, stops, kills and failed syncs. WEIR_HTTP_KILLS sets how often
the last test kills each side."""

import json
import os
import random
import re
import select
import signal
import subprocess
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

import http_receiver
from http_receiver import http_table, noted_in
from resuming import live, resume, table, wait_until
from test_http_sink import COPY, KEYED, lines, numbered, rejected

pytestmark = pytest.mark.usefixtures("scratch")

RETRYING = 'Table "hook" cannot be written for now'


def copying(receiver, rows, *source_options, columns="n INT", options=None):
    Path("in.jsonl").write_text(lines(rows))
    return table("source", columns, "in.jsonl", *source_options) + http_table(receiver.url, columns, options) + COPY


def wide_rows(count):
    return ({"n": n, "pad": "x" * 250_000} for n in range(count))


def status_of(pid, field):
    return int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[1])


def is_left_in_peace(pid, receiver):
    """Whether the main thread sleeps until the courier next tries."""
    before, tries = status_of(pid, "voluntary_ctxt_switches"), len(receiver.requests)
    wait_until(lambda: len(receiver.requests) > tries)
    woken = status_of(pid, "voluntary_ctxt_switches") - before
    return woken <= 2 and "(sleeping)" in Path(f"/proc/{pid}/status").read_text()


def fail_until_delivered(weir, sql, *flags):
    """On a busy machine, the second for which a failed job goes on delivering may be too short."""
    results = (weir("run", "-e", sql, *flags) for _ in range(20))
    return next(result for result in results if "has yet to take" not in result.err)


def test_a_bounded_job_waits_for_the_receiver_through_a_stop(weir, receiver):
    sql = copying(receiver, numbered(range(20)))
    with live(weir, sql) as job:
        wait_until(lambda: RETRYING in job.said())
        assert 'Table "hook" has yet to take some of the rows' in job.stop().err
    with live(weir, sql) as job:
        wait_until(lambda: RETRYING in job.said())
        receiver.up()
        result = job.ended()
    assert (result.code, receiver.numbers()) == (0, list(range(20)))
    assert "is being written again" in result.err
    assert "finished already" in resume(weir, sql).err


@pytest.mark.parametrize("state", ["state", None])
def test_behind_a_stuck_row_output_waits_on_disk_or_else_the_job_waits(weir, receiver, state):
    receiver.up().answer = lambda request: 200 if request.row["n"] else 503
    sql = copying(receiver, wide_rows(80), columns="n INT, pad STRING")
    sql += ";" + table("seen", "n INT", "-") + "INSERT INTO seen SELECT n FROM source WHERE n = 79"
    with live(weir, sql, "--step-rows", "4", state=state) as job:
        if state:
            assert job.row() == {"n": 79}
        wait_until(lambda: len(receiver.requests) > 30 and is_left_in_peace(job.process.pid, receiver))
        assert len(receiver.numbers()) <= 44  # the 8 MB that the courier holds, and a record more
        assert not select.select([job.process.stdout], [], [], 0)[0]
        receiver.answer = lambda request: 200
        assert job.ended().code == 0
    assert receiver.numbers() == list(range(80))


@pytest.mark.parametrize("count", [1, 60], ids=["idle", "held-up"])
def test_without_state_a_stop_with_rows_left_is_an_error(weir, receiver, count):
    sql = copying(receiver, wide_rows(count), columns="n INT, pad STRING")
    with live(weir, sql, "--follow", state=None) as job:
        wait_until(lambda: RETRYING in job.said())
        job.process.send_signal(signal.SIGTERM)
        result = job.ended()
    assert result.code == 1
    assert 'the job was stopped with rows that table "hook" has not taken' in result.err


@pytest.mark.parametrize("flags", [[], ["--state", "state"]], ids=["plain", "state"])
def test_the_rows_before_a_bad_record_are_delivered(weir, receiver, flags):
    sql = copying(receiver.up(), numbered([1, 2, "three"]))
    assert fail_until_delivered(weir, sql, "--step-rows", 1, *flags).code == 1
    assert receiver.numbers() == [1, 2]


def test_a_step_that_fails_lists_nothing(weir, receiver):
    receiver.up().answer = lambda request: 400
    Path("in.jsonl").write_text(lines(numbered([1, 2, "bad", 2**31 - 1])))
    sql = table("source", "n INT", "in.jsonl", "on-error=divert") + http_table(receiver.url) + COPY + ";"
    sql += table("total", "n INT PRIMARY KEY NOT ENFORCED", "-") + "INSERT INTO total SELECT SUM(n) FROM source"
    for _ in range(2):
        assert fail_until_delivered(weir, sql, "--state", "state", "--step-rows", 2, "--rejected", "rejected").code == 1
        assert sorted(entry["record"] for entry in rejected()) == ['{"n":1}', '{"n":2}']


def test_output_that_was_not_synced_is_never_sent(weir, receiver, fault):
    sql = copying(receiver.up(), numbered([1]))
    for at in count(1):
        result = resume(weir, sql, state=f"state{at}", fault=fault("fail", "sync *.journal", at, trace=f"calls{at}"))
        if receiver.requests:
            break
        assert result.code == 1
    # The last run that sent nothing had the row in its journal, and lacked only the sync.
    assert any(b'{"n":1}' in path.read_bytes() for path in Path(f"state{at - 1}").rglob("*.journal"))


def test_a_diverted_row_is_listed_and_counted_once_at_any_kill(weir, receiver, fault):
    receiver.up().answer = lambda request: 400 if request.row["n"] % 2 else 200
    sql = copying(receiver, numbered(range(4)))
    for at in count(1):
        Path("rejected").unlink(missing_ok=True)
        receiver.requests.clear()
        flags = ["--state", f"state{at}", "--step-rows", 2, "--rejected", "rejected"]
        first = weir("run", "-e", sql, *flags, fault=fault("kill", "@(sync *.journal|write *rejected)", at))
        last = weir("run", "-e", sql, *flags) if first.killed else first
        assert "2 rejected, 2 written" in last.err or "finished already" in last.err, last.err
        assert sorted(entry["record"] for entry in rejected()) == ['{"n":1}', '{"n":3}']
        assert receiver.numbers() == [0, 1, 2, 3]
        if not first.killed:
            break
    assert at > 4


def test_with_both_sides_killed_each_key_has_one_body_and_every_result_arrives(weir, receiver):
    kills = int(os.environ.get("WEIR_HTTP_KILLS", "3"))
    chance = random.Random(8)
    events = [{"k": f"k{chance.randrange(7)}", "n": 1} for _ in range(150 * kills)]
    log, source = Path("received"), Path("in.jsonl")
    log.touch()
    source.touch()
    sql = table("source", "k STRING, n INT", source) + http_table(receiver.url, "k STRING, u STRING", name="each")
    sql += http_table(receiver.url + "/totals/{k}", KEYED) + "INSERT INTO each SELECT k, UUID() FROM source;"
    sql += "INSERT INTO hook SELECT k, SUM(n) FROM source GROUP BY k"
    flags = ["--follow", "--step-rows", "5"]
    program = [sys.executable, "-S", http_receiver.__file__, str(receiver.port), log]

    def feed(part):
        size = log.stat().st_size + chance.randrange(1, 4000)
        with source.open("a") as file:
            file.write(lines(events[75 * part : 75 * (part + 1)]))
        wait_until(lambda: log.stat().st_size >= size)

    def has_all():
        notes = noted_in(log)
        totals = {path: json.loads(body)["n"] for _, method, path, body in notes if method == "PUT"}
        posted = {key for key, method, _, _ in notes if method == "POST"}
        return len(posted) >= len(events) and totals == Counter(f"/totals/{event['k']}" for event in events)

    other = subprocess.Popen(program)
    try:
        for turn in range(kills):
            with live(weir, sql, *flags) as job:
                feed(2 * turn)
                other.kill()
                other.wait()
                other = subprocess.Popen(program)
                feed(2 * turn + 1)
                job.kill()
        with live(weir, sql, *flags) as job:
            wait_until(has_all)
            job.stop()
    finally:
        other.kill()
        other.wait()
    notes = noted_in(log)
    requests = {key: (method, path, body) for key, method, path, body in notes}
    assert all(requests[key] == (method, path, body) for key, method, path, body in notes)
    assert len({key.rsplit("-", 1)[0] for key in requests}) == len(requests)  # even without the checksum
    posted = Counter(json.loads(body)["k"] for method, _, body in requests.values() if method == "POST")
    assert posted == Counter(event["k"] for event in events)
    for k, total in posted.items():
        sums = [json.loads(body)["n"] for _, path, body in requests.values() if path == f"/totals/{k}"]
        assert (sums, sums[-1]) == (sorted(set(sums)), total)
