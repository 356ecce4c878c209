"""INSERTs that run as one job, and what a job leaves behind when it fails or is stopped."""

import signal
import subprocess
import time

import pytest

from changelogs import lines, table

ROWS = lines({"a": a, "b": a * 10} for a in (1, 2, 3))
SOURCE = table("src", "a INT, b INT, c INT", "-")
SINKS = table("x", "n INT", "x.csv", "csv") + table("y", "n INT", "y.csv", "csv")
BOTH = "INSERT INTO x SELECT a FROM src; INSERT INTO y SELECT b FROM src WHERE a > 1;"


def files(folder):
    return {path.name: path.read_text().split() for path in folder.iterdir()}


@pytest.mark.parametrize("form", ["{}", "EXECUTE STATEMENT SET BEGIN {} END;", "BEGIN STATEMENT SET; {} END;"])
def test_standard_input_is_read_once(weir, tmp_path, form):
    done = weir("run", "-e", SOURCE + SINKS + form.format(BOTH), stdin=ROWS, cwd=tmp_path)
    assert done.err.startswith("3 rows read, 0 late, 0 rejected, 5 written")
    assert files(tmp_path) == {"x.csv": ["1", "2", "3"], "y.csv": ["20", "30"]}


def test_declarations_hints_and_inference_do_not_split_the_job(weir, tmp_path):
    sql = SINKS + "INSERT INTO x SELECT a FROM '-'; CREATE VIEW v AS SELECT b FROM '-'; INSERT INTO y SELECT b FROM v"
    assert weir("run", "-e", sql, stdin=ROWS, cwd=tmp_path).code == 0
    assert files(tmp_path) == {"x.csv": ["1", "2", "3"], "y.csv": ["10", "20", "30"]}


def test_columns_are_pruned_for_all_together(weir, tmp_path):
    done = weir("run", "-e", SOURCE + SINKS + f"EXPLAIN STATEMENT SET BEGIN {BOTH} END", cwd=tmp_path)
    assert done.out.count("a, b (2 of 3 columns)") == 2
    assert not files(tmp_path)


def test_one_that_ends_early_does_not_end_the_others(weir, tmp_path):
    sql = SOURCE + SINKS + BOTH.replace("src;", "src LIMIT 1;")
    assert weir("run", "-e", sql, "--step-rows", 1, stdin=ROWS, cwd=tmp_path).code == 0
    assert files(tmp_path) == {"x.csv": ["1"], "y.csv": ["20", "30"]}


def test_two_may_append_to_one_file(weir, tmp_path):
    assert weir("run", "-e", SOURCE + SINKS + BOTH.replace("INTO y", "INTO x"), stdin=ROWS, cwd=tmp_path).code == 0
    assert sorted(files(tmp_path)["x.csv"]) == ["1", "2", "20", "3", "30"]


def test_two_tables_may_not_be_one_file(weir, tmp_path):
    done = weir("run", "-e", SOURCE + SINKS.replace("y.csv", "./x.csv") + BOTH, stdin=ROWS, cwd=tmp_path)
    assert "would each write the whole file" in done.err
    assert not files(tmp_path)


@pytest.mark.parametrize("reads", ["x", "again", "'x.csv'", "'./*.csv'"])
def test_a_later_insert_sees_an_earlier_one_finished(weir, tmp_path, reads):
    sql = SOURCE + SINKS + table("again", "n INT", f"file://{tmp_path}", "csv")
    sql += f"INSERT INTO x SELECT a FROM src; INSERT INTO y SELECT COUNT(*) FROM {reads}"
    done = weir("run", "-e", "SET 'execution.runtime-mode' = 'batch';" + sql, stdin=ROWS, cwd=tmp_path)
    assert files(tmp_path)["y.csv"] == ["3"], done.err


def test_a_pattern_that_cannot_match_the_output_does_not_split_the_job(weir, tmp_path):
    (tmp_path / "in.jsonl").write_text(ROWS)
    done = weir("run", "-e", SOURCE.replace("'-'", "'*.jsonl'") + SINKS + BOTH, cwd=tmp_path)
    assert done.err.startswith("3 rows read, 0 late, 0 rejected, 5 written")


def test_a_select_sees_the_inserts_before_it(weir, tmp_path):
    sql = (
        SINKS
        + "INSERT INTO x VALUES (1); SELECT * FROM x; INSERT OVERWRITE x VALUES (2); INSERT OVERWRITE x VALUES (3)"
    )
    assert weir("run", "-e", sql, cwd=tmp_path).rows == [{"n": 1}]
    assert files(tmp_path) == {"x.csv": ["3"]}


def test_upserts_in_a_folder_read_back_in_the_order_of_writing(weir, tmp_path):
    sql = table("t", "k INT PRIMARY KEY NOT ENFORCED, v INT", "t")
    sql += "".join(f"INSERT INTO t VALUES (1, {v});" for v in range(20)) + "SELECT v FROM t"
    assert weir("run", "-e", sql, cwd=tmp_path).rows == [{"v": 19}]


def test_if_one_fails_none_publishes(weir, tmp_path):
    done = weir("run", "-e", SOURCE + SINKS + BOTH.replace("SELECT b", "SELECT b / (a - 3)"), stdin=ROWS, cwd=tmp_path)
    assert done.code == 1
    assert not files(tmp_path)


def start(weir, folder):
    command = [weir.path, "run", "-e", SOURCE + SINKS + BOTH]
    job = subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    for _ in range(3000):
        if len(files(folder)) == 2:
            break
        time.sleep(0.01)
    assert [name[0] for name in files(folder)] == [".", "."]
    return job


def test_if_one_cannot_publish_none_does(weir, tmp_path):
    with start(weir, tmp_path) as job:
        (tmp_path / "y.csv").write_text("mine")
        job.communicate(ROWS.encode(), timeout=60)
    assert (job.returncode, files(tmp_path)) == (1, {"y.csv": ["mine"]})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_hidden_file(weir, tmp_path, number):
    with start(weir, tmp_path) as job:
        job.send_signal(number)
        assert job.wait(timeout=60) == -number
    assert not files(tmp_path)


@pytest.mark.parametrize(("options", "expected"), [({}, "1\t2\n"), ({"csv.field-delimiter": ";"}, "1;2\n")])
def test_a_tsv_file_has_tabs(weir, tmp_path, options, expected):
    weir(
        "run", "-e", table("t", "a INT, b INT", "t.tsv", "csv", **options) + "INSERT INTO t VALUES (1, 2)", cwd=tmp_path
    )
    assert (tmp_path / "t.tsv").read_text() == expected
