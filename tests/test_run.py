"""`weir run` as a user meets it: its options, messages, summary and lists of late and rejected rows."""

import contextlib
import json
import os
import pty
import re
import subprocess

import pytest

COUNT = """SELECT window_start, COUNT(*) AS n FROM tumble(clicks, ts, INTERVAL '1' MINUTE)
    GROUP BY window_start, window_end"""


def clicks(path="clicks.jsonl", options=""):
    return f"""CREATE TABLE clicks (ts TIMESTAMP(3), v INT, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)
        WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'json'{options});\n"""


def click(time, v=1):
    return json.dumps({"ts": f"2026-03-02 08:{time}", "v": v}) + "\n"


def listed(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_an_error_in_sql_points_at_the_place(weir):
    result = weir("run", "-e", "SELECT 'é', x,\n\t'é', totl FROM (VALUES (1, 2)) AS t(x, total)")
    assert (result.code, result.out) == (2, "")
    lines = result.err.splitlines()
    assert lines[1:] == [
        "LINE 2:  'é', totl FROM (VALUES (1, 2)) AS t(x, total)",
        "              ^",
        'HINT:  Did you mean "total"?',
    ]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["rnu"], 'Did you mean "run"?'),
        (["run"], "there is no SQL to run"),
        (["run", "a.sql", "-e", "SELECT 1"], "more than one piece of SQL"),
        (["run", "missing.sql"], "cannot read missing.sql: No such file"),
        (["run", "-e", "SELECT 1", "--treads", "2"], 'Did you mean "--threads"?'),
        (["run", "-e", "SELECT 1", "--threads", "0"], "--threads takes a number from 1 to 256"),
        (["run", "-e", "SELECT 1", "--format"], "--format needs a value"),
        (["run", "-e", "SELECT 1", "--format", "xml"], "table, json or csv"),
        (["run", "-e", "SELECT 1", "--state", ""], "--state takes the name of a folder"),
        (["run", "-e", "SELECT 1", "--snapshot-steps", "5"], "--snapshot-steps needs --state"),
        (["run", "-e", "SET 'pipeline.name' = 'x'"], "no query to run"),
        (["run", "-e", "SELECT '${A}'"], "${A} has no value"),
        (["run", "-e", "SELECT ${A}", "--set", "A=1; SELECT 2"], "must be one number or name"),
    ],
)
def test_wrong_use_is_status_2(weir, args, message):
    result = weir(*args)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_help_lists_the_options(weir):
    assert "--step-rows N" in weir("run", "--help").out
    assert "explain" in weir("--help").out


def test_a_variable_stays_one_value(weir):
    sql = "SELECT '${A}' AS `${B}`, 1-${N} AS n, '$${A}' AS kept -- it's ${UNSET}"
    result = weir("run", "-e", sql, "--set", "A=x', 'y", "--set", "B=a`b", "--set", "N=-2")
    assert result.rows == [{"a`b": "x', 'y", "n": 3, "kept": "${A}"}]


def test_a_job_file_may_have_a_byte_order_mark_and_crlf(weir, tmp_path):
    (tmp_path / "job.sql").write_bytes(b"\xef\xbb\xbf-- one row\r\nSELECT 1 AS a;\r\n")
    assert weir("run", tmp_path / "job.sql").rows == [{"a": 1}]


def test_the_summary_names_a_delay_that_keeps_the_late_rows(weir, tmp_path):
    (tmp_path / "clicks.jsonl").write_text(click("00:10") + click("01:07.5") + "\n" + click("00:59", 7))
    result = weir("run", "-e", clicks() + COUNT, "--late", "late.jsonl", cwd=tmp_path)
    summary, advice = result.err.splitlines()
    assert re.fullmatch(r"3 rows read, 1 late, 0 rejected, 2 written in [\d.]+ s \(.* rows/s\)", summary)
    assert advice == (
        "In clicks, 1 row was late, by up to 2.502 s. A watermark delay of 7.502 s instead of 5 s would have kept it."
    )
    assert listed(tmp_path / "late.jsonl") == [
        {
            "table": "clicks",
            "file": "clicks.jsonl",
            "line": 4,
            "missed_by_ms": 2502,
            "used": False,
            "record": click("00:59", 7).strip(),
        }
    ]
    for delay, late in [("7.502", 0), ("7.501", 1)]:
        assert f" {late} late" in weir("run", "-e", clicks().replace("'5'", f"'{delay}'") + COUNT, cwd=tmp_path).err


def test_the_summary_names_a_column_that_no_row_has(weir):
    result = weir("run", "-e", clicks("-") + "SELECT * FROM clicks", stdin='{"data": [{"ts": null, "v": 1}]}')
    assert 'In clicks, no row had a value for "ts" or for 1 more of the columns.' in result.err
    assert "no row had" not in weir("run", "-e", clicks("-") + "SELECT v FROM clicks", stdin='{}\n{"v": 1}').err


def test_inferred_numbers_may_be_in_quotes(weir):
    rows = '{"v": "10", "zip": "01234", "phone": "+4712"}\n{"v": "9", "zip": "99999", "phone": "+4713"}'
    result = weir("run", "-e", "SELECT SUM(v) a, MAX(v) b, MIN(zip) c, MIN(phone) d FROM '-'", stdin=rows)
    assert result.rows == [{"a": 19, "b": 10, "c": "01234", "d": "+4712"}]


def test_dropped_late_rows_are_counted_but_not_listed(weir, tmp_path):
    (tmp_path / "clicks.jsonl").write_text(click("02:00") + click("00:00"))
    result = weir("run", "-e", clicks(options=", 'late-rows' = 'drop'") + COUNT, "--late", "late", cwd=tmp_path)
    assert " 1 late" in result.err
    assert listed(tmp_path / "late") == []


def test_a_list_is_not_written_over_the_input(weir, tmp_path):
    (tmp_path / "clicks.jsonl").write_text(click("00:00"))
    result = weir("run", "-e", clicks() + COUNT, "--late", "./clicks.jsonl", cwd=tmp_path)
    assert result.code == 2 and "is an input of this job" in result.err
    assert (tmp_path / "clicks.jsonl").read_text() == click("00:00")


@pytest.mark.parametrize("flag", ["--late", "--rejected"])
def test_the_output_is_not_written_over_a_list(weir, tmp_path, flag):
    (tmp_path / "clicks.jsonl").write_text(click("00:00"))
    copy = """CREATE TABLE copy (v INT) WITH ('connector' = 'filesystem', 'path' = 'out.jsonl', 'format' = 'json');
        INSERT OVERWRITE copy SELECT v FROM clicks"""
    result = weir("run", "-e", clicks() + copy, flag, "./out.jsonl", cwd=tmp_path)
    assert result.code == 2 and "out.jsonl is an output of this job" in result.err


@pytest.mark.threads
@pytest.mark.parametrize("way", [["--threads", 1], ["--threads", 4], ["--step-rows", 997]])
def test_bad_rows_are_found_far_into_a_file(weir, tmp_path, way):
    lines = [click("00:00")] * 40_000
    lines[20_000], lines[30_000], lines[35_000] = click("00:00", "many"), click("00:00", 0), '{"v": 1}\n'
    (tmp_path / "clicks.jsonl").write_text("".join(lines))
    query = COUNT.replace("COUNT(*)", "SUM(1 / v)")

    failed = weir("run", "-e", clicks() + query, *way, cwd=tmp_path)
    assert failed.code == 1 and failed.err.startswith('ERROR:  clicks.jsonl, line 20001: field "v"')

    sql = clicks(options=", 'on-error' = 'divert'") + query
    diverted = weir("run", "-e", sql, "--rejected", "bad", *way, cwd=tmp_path)
    assert [row["n"] for row in diverted.rows] == [39_997]
    assert "40,000 rows read, 0 late, 3 rejected" in diverted.err
    bad = sorted(listed(tmp_path / "bad"), key=lambda row: row["line"])
    assert [(row["line"], row["record"] + "\n") for row in bad] == [(i + 1, lines[i]) for i in (20_000, 30_000, 35_000)]
    assert "division by zero" in bad[1]["error"] and 'event time "ts" is NULL' in bad[2]["error"]


def test_windows_that_closed_before_a_bad_row_are_written(weir):
    result = weir("run", "-e", clicks("-") + COUNT, stdin=click("00:00") + click("01:05") + "oops\n" + click("09:00"))
    assert result.code == 1
    assert result.rows == [{"window_start": "2026-03-02T08:00:00.000", "n": 1}]


def test_a_window_appears_as_soon_as_the_row_that_closes_it_arrives(weir):
    command = [weir.path, "run", "-e", clicks("-") + COUNT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        for minute in range(3):
            job.stdin.write(click(f"0{minute}:30") + click(f"0{minute + 1}:04.999"))
            job.stdin.flush()
            assert json.loads(job.stdout.readline())["window_start"] == f"2026-03-02T08:0{minute}:00.000"
        job.stdin.close()
        assert len(job.stdout.readlines()) == 1


def test_limit_ends_a_job_whose_input_does_not(weir):
    command = [weir.path, "run", "-e", clicks("-") + "SELECT v FROM clicks LIMIT 2 OFFSET 1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        job.stdin.write("".join(click("00:00", v) for v in range(5)))
        job.stdin.flush()
        assert job.stdout.read() == '{"v":1}\n{"v":2}\n'
        assert job.wait() == 0


def test_limit_stops_rows_from_being_multiplied(weir, tmp_path):
    (tmp_path / "clicks.jsonl").write_text("".join(click("00:00", v) for v in range(20_000)))
    sql = "SELECT v FROM hop(clicks, ts, INTERVAL '1' SECOND, INTERVAL '10' DAY) LIMIT 2 OFFSET 863999"
    assert weir("run", "-e", clicks() + sql, cwd=tmp_path).rows == [{"v": 0}, {"v": 1}]


def test_short_records_of_a_wide_table_are_read_a_few_at_a_time(weir, tmp_path):
    (tmp_path / "t.jsonl").write_text("".join(f'{{"c{i % 2000}":1}}\n' for i in range(40_000)))
    sql = "CREATE TABLE nowhere WITH ('connector' = 'blackhole') AS SELECT * FROM 't.jsonl'"
    with subprocess.Popen([weir.path, "run", "-e", sql, "--threads", "1"], cwd=tmp_path, stderr=subprocess.PIPE) as job:
        assert b"40,000 written" in job.stderr.read()
        assert os.wait4(job.pid, 0)[2].ru_maxrss < 600_000  # KiB; all the rows at once take over 700 MB


def test_a_terminal_shows_progress_and_then_the_summary(weir):
    terminal, side = pty.openpty()
    os.set_blocking(terminal, False)
    command = [weir.path, "run", "-e", clicks("-") + COUNT]
    shown = b""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=side) as job:
        for _ in range(1_000_000):
            job.stdin.write(click("00:30").encode() * 100)
            with contextlib.suppress(BlockingIOError):
                shown += os.read(terminal, 4096)
            if b"\033[K" in shown:
                break
    os.set_blocking(terminal, True)
    while not shown.endswith(b"\n"):
        shown += os.read(terminal, 4096)
    os.close(side)
    os.close(terminal)
    assert re.match(rb"\r[\d,]+ read  .* rows/s  watermark 2026-03-02 08:00:25\033\[K", shown)
    assert re.search(rb"\r\033\[K[\d,]+ rows read, 0 late", shown)


@pytest.mark.threads
def test_a_large_sort_with_and_without_a_limit(weir, tmp_path):
    values = [(i * 7919) % 1009 for i in range(150_000)]
    (tmp_path / "t.csv").write_text("i,v\n" + "".join(f"{i},{v}\n" for i, v in enumerate(values)))
    expected = sorted(range(len(values)), key=lambda i: -values[i])
    for suffix, wanted in [("", expected), ("LIMIT 300 OFFSET 5", expected[5:305])]:
        sql = f"SELECT i FROM 't.csv' ORDER BY v DESC {suffix}"
        result = weir("run", "-e", sql, "--format", "csv", "--threads", 3, "--step-rows", 40_000, cwd=tmp_path)
        assert list(map(int, result.out.split()[1:])) == wanted


@pytest.mark.threads
def test_many_windows_for_few_rows_come_in_order(weir, tmp_path):
    (tmp_path / "clicks.jsonl").write_text(click("00:00", 1) + click("00:01", 2) + click("00:02", 3))
    sql = """SELECT window_end, v FROM hop(clicks, ts, INTERVAL '0.01' SECOND, INTERVAL '2' MINUTE)
        GROUP BY window_start, window_end, v"""
    lines = weir("run", "-e", clicks() + sql, "--format", "csv", "--threads", 4, cwd=tmp_path).out.split()[1:]
    assert len(set(lines)) == 36_000 and lines == sorted(lines)


@pytest.mark.parametrize(
    ("sql", "name"),
    [
        ("SHOW TABLES", "SHOW"),
        ("DROP TABLE t CASCADE", "DROP TABLE … CASCADE"),
        ("EXPLAIN CREATE MATERIALIZED VIEW v AS SELECT 1", "CREATE MATERIALIZED VIEW"),
        ("CREATE USER u PASSWORD 'sesame'", "CREATE USER"),
        ("CREATE QUEUE q", "CREATE QUEUE"),
    ],
)
def test_a_statement_for_a_server_is_refused_before_anything_runs(weir, sql, name):
    result = weir("run", "-e", f"SELECT 1; {sql}")
    assert (result.code, result.out) == (2, "")
    assert f"{name} needs a server" in result.err
    assert "sesame" not in result.err
