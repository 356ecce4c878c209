"""Runs each folder of examples/: its job on its own data, and its job.test."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
NAMES = sorted(path.parent.name for path in EXAMPLES.glob("*/job.sql"))

# What each job's summary says, and its final rows.
EXPECTED = {
    "sensors": (
        "1 late, 0 rejected",
        [
            ("2026-03-02T08:00:00.000", "hall", 3, 18.1, 18.3),
            ("2026-03-02T08:00:00.000", "lab", 2, 20.4, 20.9),
            ("2026-03-02T08:01:00.000", "hall", 2, 18.4, 18.6),
            ("2026-03-02T08:01:00.000", "lab", 2, 21.6, 22.8),
            ("2026-03-02T08:02:00.000", "hall", 1, 18.5, 18.5),
            ("2026-03-02T08:02:00.000", "lab", 2, 23.7, 24.1),
        ],
    ),
    "card-payments": (
        "0 late, 0 rejected",
        [
            (1, "blue", 120, 120, 200, "approve"),
            (2, "gold", 1, 1, 1000, "approve"),
            (3, "gold", 1, 2, 1000, "approve"),
            (4, "gold", 1, 3, 1000, "approve"),
            (5, "gold", 899, 902, 1000, "decline: too many tries"),
            (6, "blue", 95.5, 215.5, 200, "decline: over the limit"),
            (7, "blue", 95.5, 311, 500, "approve"),
            (8, "grey", 15, 15, None, "decline: unknown account"),
            (9, "blue", 30, 30, 500, "approve"),
        ],
    ),
    "transit-taps": (
        "0 late, 0 rejected",
        [
            ("Harbour", "2026-03-02 08:00:00.000", 3),
            ("Harbour", "2026-03-02 08:05:00.000", 1),
            ("Market", "2026-03-02 08:00:00.000", 2),
            ("Market", "2026-03-02 08:05:00.000", 1),
            ("Market", "2026-03-02 08:20:00.000", 2),
        ],
    ),
    "sensor-silence": (
        "0 late, 0 rejected",
        [("freezer", "2026-03-02T02:02:00.000", -17.9, "2026-03-02T02:07:00.000")],
    ),
    "clickstream-offer": (
        "0 late, 0 rejected",
        [("v1", "kettle", 36, "2026-03-02T10:15:00.000"), ("v3", "kettle", 36, "2026-03-02T10:17:00.000")],
    ),
    "user-functions": ("0 late, 1 rejected", [("bakery", 25, 7), ("cinema", 50, 20)]),
}


@pytest.fixture(scope="module", params=NAMES)
def example(request, tmp_path_factory, build_library):
    folder = shutil.copytree(EXAMPLES / request.param, tmp_path_factory.mktemp("example") / request.param)
    for source in folder.glob("*.c"):
        build_library(source, source.with_suffix(".so"))
    return folder


def final_rows(rows):
    if "_version" not in rows[0]:
        return [tuple(row.values()) for row in rows]
    by_version = sorted(rows, key=lambda row: row["_version"])
    latest = {(row["station"], row["period"]): row["passengers"] for row in by_version}
    return [(*key, passengers) for key, passengers in latest.items()]


@pytest.mark.parametrize("flags", ["", "--threads 1 --step-rows 1", "--threads 3 --step-rows 4"])
@pytest.mark.parametrize("example", [name for name in NAMES if name != "delivery"], indirect=True)
def test_job(weir, example, flags):
    summary, rows = EXPECTED[example.name]
    result = weir("run", "job.sql", *flags.split(), cwd=example)
    assert result.code == 0, result.err
    assert sorted(final_rows(result.rows)) == rows
    assert summary in result.err


def test_one_crash_under_each_delivery(weir):
    env = os.environ | {"PATH": f"{Path(weir.path).parent}:{os.environ['PATH']}"}
    shown = subprocess.run([EXAMPLES / "delivery" / "crash.sh"], env=env, capture_output=True, text=True, timeout=120)
    assert (shown.returncode, shown.stderr) == (0, "")
    assert shown.stdout == "at-most-once: 1 2 3 5 6\nat-least-once: 1 2 3 1 2 3 4 5 6\nexactly-once: 1 2 3 4 5 6\n"


def test_its_test_file(weir, example):
    result = weir("test", "job.test", cwd=example)
    assert result.code == 0, result.out + result.err


def test_the_index_lists_every_example():
    index = (EXAMPLES / "README.md").read_text()
    assert [each.name for each in EXAMPLES.iterdir() if each.is_dir() and f"]({each.name}/" not in index] == []
