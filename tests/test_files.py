"""Reading files, folders, globs, archives and pipes."""

import gzip
import json
import os
import re
import resource
import select
import subprocess
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def table(path, options="", columns="n INT", form="json"):
    return f"CREATE TABLE t ({columns}) WITH ('connector'='filesystem', 'path'='{path}', 'format'='{form}'{options});\n"


def lines(*numbers):
    return "".join(f'{{"n":{n}}}\n' for n in numbers).encode()


def gzipped(data):
    """The same bytes each time, since they name a test."""
    return gzip.compress(data, mtime=0)


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def zstd_frame(data):
    """A zstd frame (RFC 8878) of one raw block."""
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(data)]) + (len(data) << 3 | 1).to_bytes(3, "little") + data


def numbers(result):
    assert result.code == 0, result.err
    return sorted(row["n"] for row in result.rows)


@pytest.fixture
def run(weir, tmp_path):
    return lambda sql, *args, **kwargs: weir("run", "-e", sql, *args, cwd=tmp_path, **kwargs)


@pytest.fixture
def tree(tmp_path):
    put(
        tmp_path,
        {
            "logs/a.jsonl": lines(1),
            "logs/b.json": lines(2),
            "logs/empty.jsonl": b"",
            "logs/deep/er/c.jsonl": lines(3),
            "logs/_d.jsonl": lines(4),
            "logs/.e.jsonl": lines(5),
            "logs/_tmp/f.jsonl": lines(6),
            "odd[1].jsonl": lines(7),
        },
    )
    (tmp_path / "logs/deep/loop").symlink_to("..")
    (tmp_path / "none").mkdir()


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("logs", [1, 2, 3]),
        ("logs/", [1, 2, 3]),
        ("logs/*.jsonl", [1]),
        ("logs/{a,b}.json*", [1, 2]),
        ("logs/**/*.jsonl", [1, 3]),
        ("logs/_*", [4, 6]),
        ("logs/_d.jsonl", [4]),
        ("logs/empty.jsonl", []),
        ("none", []),
        ("odd[1].jsonl", [7]),
        ("file://HERE/logs/a.jsonl", [1]),
        ("file:HERE/logs/a.jsonl", [1]),
    ],
)
def test_paths(run, tmp_path, path, expected):
    assert numbers(run(table(path.replace("HERE", str(tmp_path))) + "SELECT n FROM t")) == expected


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize(
    ("path", "message", "hint"),
    [
        ("logs/a.jsnol", "there is no file or folder 'logs/a.jsnol'", "Did you mean 'logs/a.jsonl'?"),
        ("lgos/a.jsonl", "there is no file or folder", "Did you mean 'logs/a.jsonl'?"),
        ("logs/b", "there is no file or folder", "Did you mean 'logs/b.json'?"),
        ("logs/*.csv", "no file matches 'logs/*.csv'", "names such as 'a.jsonl'"),
        ("s3://bucket/x", "s3:// paths are not supported", "pipe it in"),
        ("file://logs/a.jsonl", "names a host", "file:///"),
        ("logs/**/er/*.jsonl", "** is supported only", "For example"),
    ],
)
def test_bad_paths(run, path, message, hint):
    result = run(table(path) + "SELECT n FROM t")
    assert result.code != 0
    assert message in result.err
    assert hint in result.err


@pytest.mark.parametrize("form", ["json", "csv"])
@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", b"\n\n", gzipped(b"")])
def test_empty_file_is_an_empty_table(run, tmp_path, form, content):
    put(tmp_path, {"data": content})
    assert numbers(run(table("data", form=form) + "SELECT n FROM t")) == []


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + lines(1, 2),
        gzipped(b"\xef\xbb\xbf" + lines(1, 2)),
        gzipped(lines(1) + b'{"n') + gzipped(b'":2}') + bytes(100),
        zstd_frame(lines(1)) + zstd_frame(lines(2)),
        b"\x50\x2a\x4d\x18\x01\0\0\0x" + zstd_frame(lines(1, 2)),
    ],
)
def test_content_tells_the_wrapping(run, tmp_path, content):
    put(tmp_path, {"data": content})
    assert numbers(run("SELECT n FROM 'data'")) == [1, 2]
    assert numbers(run("SELECT n FROM '-'", stdin=content)) == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzipped(lines(1, 2))[:-3], "data is truncated"),
        (gzipped(lines(1, 2))[:-8] + bytes(8), "data is a corrupt gzip archive"),
        (gzipped(lines(1)) + lines(2), "data is a corrupt gzip archive"),
        (zstd_frame(lines(1, 2))[:-1], "data is truncated"),
        (zstd_frame(lines(1)) + lines(2), "data is a corrupt zstd archive"),
        (b"BZh91AY&SY....", "data is a bzip2 archive"),
        (b"PAR1\x15\x04........", "data is a Parquet file"),
        (lines(1).decode().encode("utf-16"), "'encoding' = 'UTF-16'"),
    ],
)
def test_unreadable_content(run, tmp_path, content, message):
    put(tmp_path, {"data": content})
    result = run(table("data") + "SELECT n FROM t")
    assert result.code == 1
    assert message in result.err


@pytest.mark.parametrize("encoding", ["windows-1252", "UTF-16", "UTF-16BE", "UTF-32"])
def test_encoding(run, tmp_path, encoding):
    put(tmp_path, {"data": gzip.compress(("s\n" + "café €\n" * 50_000).encode(encoding))})
    sql = table("data", f", 'encoding'='{encoding}'", "s STRING", "csv") + "SELECT s, COUNT(*) AS n FROM t GROUP BY s"
    assert run(sql).rows == [{"s": "café €", "n": 50_000}]


@pytest.mark.parametrize(
    ("form", "content", "options", "message"),
    [
        ("csv", b"s\ncaf\xe9\n", "", "'encoding'"),
        ("json", b'{"s":"caf\xe9"}\n', "", "'encoding'"),
        ("csv", b"s\ncaf\xe9\n", ", 'encoding'='ASCII'", "data is not ASCII text: byte 6"),
        ("csv", b"s\0\n\0a", ", 'encoding'='UTF-16LE'", "data is truncated"),
        ("csv", b"\xef\xbb\xbfs\na\n", ", 'encoding'='latin1'", "starts with a UTF-8 byte-order mark"),
        ("csv", b"s\na\n", ", 'encoding'='klingon'", "unknown encoding 'klingon'"),
        ("csv", b"s\na\n", ", 'encoding'='latin1//IGNORE'", "unknown encoding"),
    ],
)
def test_wrong_encoding(run, tmp_path, form, content, options, message):
    put(tmp_path, {"data": content})
    result = run(table("data", options, "s STRING", form) + "SELECT s FROM t")
    assert result.code != 0
    assert message in result.err


def test_record_limit(run, tmp_path):
    put(tmp_path, {"data": gzip.compress(lines(1) + b'{"s":"' + b"x" * (65 << 20), 1)})
    result = run(table("data") + "SELECT n FROM t")
    assert result.code == 1
    assert "data: the record at byte 9 is longer than the limit of 64 MiB" in result.err


def test_record_limit_in_inference(run):
    result = run("SELECT * FROM '-'", stdin=gzip.compress(b"x" * (65 << 20), 1))
    assert "standard input: the record at byte 1 is longer than the limit of 64 MiB" in result.err


@pytest.mark.parametrize("step", [[], ["--step-rows", "1"]])
def test_thousands_of_files_with_few_descriptors(weir, tmp_path, step):
    count = 3000
    for i in range(count):
        text = "".join(f'{{"n":{i},"ts":"2026-03-02 0{hour}:00:00"}}\n' for hour in range(3)).encode()
        put(tmp_path, {f"{i % 7}/{i}": gzip.compress(text) if i % 2 else text})
    sql = table(tmp_path, columns="n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts") + (
        "SELECT SUM(n) AS n FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR)) "
        "GROUP BY window_start, window_end"
    )
    done = subprocess.run(
        [weir.path, "run", "-e", sql, *step],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)),
        capture_output=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert [json.loads(line) for line in done.stdout.splitlines()] == [{"n": sum(range(count))}] * 3


def test_inference_samples_first_and_last_files(run, tmp_path):
    put(tmp_path, {f"logs/{i:03}.jsonl": lines(i) for i in range(99)})
    put(tmp_path, {"logs/099.jsonl.gz": gzip.compress(b'{"n":99,"new":"x"}')})
    assert run("SELECT n FROM 'logs' WHERE `new` = 'x'").rows == [{"n": 99}]


def test_inference_reads_past_a_long_first_record(run, tmp_path):
    put(tmp_path, {"data": b'{"s":"' + b"x" * (9 << 20) + b'","n":1}\n' + lines(2)})
    assert numbers(run("SELECT n FROM 'data'")) == [1, 2]


@pytest.mark.parametrize("content", [b"n,s\n1,a\n", b"[x];n\na;1\n", b' [\n {"n": 1}\n]', lines(1)])
def test_format_from_content(run, content):
    assert numbers(run("SELECT n FROM '-'", stdin=content)) == [1]


def test_inference_refuses_mixed_or_empty_input(run, tmp_path):
    put(tmp_path, {"logs/a.csv": b"n\n1\n", "logs/b.jsonl": lines(1), "empty.csv": b""})
    assert "of two formats, as logs/a.csv and logs/b.jsonl show" in run("SELECT * FROM 'logs'").err
    assert "empty.csv is empty, so its columns cannot be inferred" in run("SELECT * FROM 'empty.csv'").err


@contextmanager
def live(weir, sql):
    command = [weir.path, "run", "-e", sql]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
            process.stdin.close()
            assert process.wait(30) == 0
        finally:
            process.kill()


def next_row(process):
    assert select.select([process.stdout], [], [], 30)[0], "no row came while the pipe stayed open"
    return json.loads(process.stdout.readline())


@pytest.mark.parametrize(
    ("sql", "pieces"),
    [
        (table("-") + "SELECT n FROM t", [b'{"n":1}\n{"n"', b":2}\n"]),
        ("SELECT n FROM '-'", [lines(1), lines(2)]),
        ("SELECT n FROM '/dev/stdin'", [b"n,s\n1,a\n", b"2,b\n"]),
        ("SELECT n FROM '-'", [b"n\n1\n", b"2\n"]),
    ],
)
def test_live_rows_come_at_once(weir, sql, pieces):
    with live(weir, sql) as process:
        for n, piece in enumerate(pieces, 1):
            process.stdin.write(piece)
            assert next_row(process)["n"] == n


def test_live_inference_waits_for_a_row_under_the_header(weir):
    with live(weir, "SELECT n + 1 AS n FROM '-'") as process:
        process.stdin.write(b"n,s\n")
        assert not select.select([process.stdout], [], [], 0.5)[0]
        process.stdin.write(b"1,a\n")
        assert next_row(process)["n"] == 2


def test_live_gzip(weir):
    packer = zlib.compressobj(wbits=31)
    with live(weir, "SELECT n FROM '-'") as process:
        for n in (1, 2):
            process.stdin.write(packer.compress(lines(n)) + packer.flush(zlib.Z_SYNC_FLUSH))
            assert next_row(process)["n"] == n
        process.stdin.write(packer.flush())


def test_named_pipe(weir, tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with live(weir, f"SELECT n FROM '{path}'") as process, path.open("r+b", buffering=0) as pipe:
        for n in (1, 2):
            pipe.write(lines(n))
            assert next_row(process)["n"] == n


def test_standard_input_is_bounded_when_a_file_or_declared(weir, run, tmp_path):
    query = "SELECT n FROM t ORDER BY n"
    assert run(table("-") + query, stdin=lines(2, 1)).code == 2
    assert run(table("-", ", 'bounded'='true'") + query, stdin=lines(2, 1)).rows == [{"n": 1}, {"n": 2}]
    put(tmp_path, {"data": lines(3, 2, 1)})
    with (tmp_path / "data").open("rb", buffering=0) as data:
        data.readline()
        out = subprocess.check_output([weir.path, "run", "-e", table("-") + query], stdin=data, timeout=60)
    assert out == lines(1, 2)


def test_standard_input_is_read_once(run):
    result = run(table("-") + "SELECT n FROM t; SELECT n FROM t", stdin=lines(1))
    assert result.code != 0
    assert "standard input can be read only once" in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("'connector'='kinesis', 'stream'='t'", "the connector 'kinesis' is not supported"),
        ("'connector'='filesytem'", 'Did you mean "filesystem"?'),
        ("'conector'='filesystem'", 'Did you mean "connector"?'),
        ("'connector'='filesystem', 'path'='x'", "needs the option 'format'"),
        ("'connector'='filesystem', 'format'='csv'", "option 'path' is missing"),
        ("'connector'='filesystem', 'path'='x', 'format'='parquet'", "the format 'parquet' is not supported"),
        ("'connector'='filesystem', 'path'='x', 'format'='jsonl'", 'Did you mean "json"?'),
        ("'connector'='filesystem', 'path'='x', 'format'='csv', 'encodign'='x'", 'Did you mean "encoding"?'),
        ("'connector'='filesystem', 'path'='x', 'format'='json', 'csv.header'='true'", "no option 'csv.header'"),
        (
            "'connector'='filesystem', 'path'='x', 'format'='csv', 'sink.partition-commit.delay'='1 h'",
            "option 'sink.partition-commit.delay' is not supported",
        ),
        ("'connector'='print'", "the print connector only writes"),
    ],
)
def test_refused_options(run, options, message):
    result = run(f"CREATE TABLE t (n INT) WITH ({options}); SELECT n FROM t")
    assert result.code == 2
    assert message in result.err


def test_every_option_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "src/connector").glob("*.c"))
    page = (ROOT / "docs/connectors.md").read_text()
    options = re.findall(r'\{\.name = "([^"]+)",\s+\.(?:type|help)', source)
    refused = [
        name
        for literals in re.findall(r'\.lacking = ((?:"[^"]*"\s*)+)', source)
        for name in re.sub(r'["\s]', "", literals).split("|")
    ]
    assert {"path", "print-identifier"} <= set(options)
    assert "auto-compaction" in refused
    assert [name for name in options if f"`'{name}'`" not in page] == []
    assert [name for name in refused if f"`{name}" not in page] == []
