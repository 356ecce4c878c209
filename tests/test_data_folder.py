"""A data folder that an earlier weir wrote still opens and goes on, and `weir check` finds what one has lost."""

import contextlib
import shutil
from pathlib import Path

import pytest

from serving import Server
from viewing import Client, at

STORED = Path(__file__).resolve().parent / "data" / "server-v1" / "data"
MINUTES_JOB = "1010"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "data")


def open_server(weir, folder):
    server = Server(weir.path, folder)
    server.user, server.password = "admin", "first secret"
    return contextlib.closing(server)


def test_it_has_all_that_it_had_and_goes_on(weir, folder):
    assert weir("check", folder).out.startswith(f"{folder} is sound")
    with open_server(weir, folder) as server:
        db = Client(server)
        assert db("SELECT * FROM towns ORDER BY 1") == [("Ayr", 5), ("Bath", 10), ("Cork", 20)]
        assert db("SELECT * FROM minutes") == [(at(0), 11)]
        assert db("SELECT * FROM counted") == [(3,)]
        assert db("SELECT * FROM large ORDER BY 1") == [("b", 20), ("c", 40)]
        assert db("SELECT coupon, COUNT(*) FROM sales GROUP BY 1 ORDER BY 2") == [("spring", 1), (None, 4)]
        assert db("SELECT COUNT(*) FROM paid") == [(4,)]
        assert db("SELECT comment, version FROM weir.objects WHERE name = 'sales'") == [("Tills", 2)]
        assert db("SELECT name, state FROM weir.jobs WHERE state <> 'running'") == [("counted", "paused")]
        assert db("SELECT rows_late FROM weir.jobs WHERE name = 'minutes'") == [(1,)]
        assert db("SELECT object FROM weir.audit WHERE action = 'REPLACE MATERIALIZED VIEW'") == [("totals",)]

        ann = Client(server, user="ann", password="second secret")
        ann.refuses("SELECT * FROM sales", "may not read")
        ann("INSERT INTO shops VALUES ('a', 'Cork')")
        db("RESUME counted; INSERT INTO sales VALUES ('a', 100, '2026-03-02 08:02:30', NULL)")
        assert db("SELECT * FROM minutes ORDER BY 1") == [(at(0), 11), (at(60), 17)]
        assert db("SELECT * FROM counted") == [(6,)]
        assert db("SELECT * FROM large ORDER BY 1") == [("a", 200), ("b", 20), ("c", 40)]
        assert ann("SELECT * FROM towns ORDER BY 1") == [("Bath", 10), ("Cork", 125)]
    assert weir("check", folder).code == 0


def faults(weir, folder):
    checked = weir("check", folder)
    assert checked.code == 1
    return checked.out.replace(str(folder), "DIR").splitlines()[:-1]


def test_a_lost_snapshot_is_found_and_fails_only_its_job(weir, folder):
    shutil.rmtree(folder / "snapshots" / MINUTES_JOB)
    assert faults(weir, folder) == [
        f'the snapshot of materialized view "minutes" in DIR/snapshots/{MINUTES_JOB} is missing'
    ]
    with open_server(weir, folder) as server:
        db = Client(server)
        db.refuses("SELECT * FROM minutes", "is missing")
        assert db("SELECT COUNT(*) FROM towns") == [(3,)]


def test_so_is_the_loss_of_them_all(weir, folder):
    shutil.rmtree(folder / "snapshots")
    assert [fault.endswith("is missing") for fault in faults(weir, folder)] == [True] * 5


def test_a_snapshot_from_an_earlier_copy_is_found(weir, folder):
    with open_server(weir, folder) as server:
        assert server.sql("SELECT COUNT(*) FROM minutes") == [(1,)]
    shutil.rmtree(folder / "snapshots" / MINUTES_JOB)
    shutil.copytree(STORED / "snapshots" / MINUTES_JOB, folder / "snapshots" / MINUTES_JOB)
    [fault] = faults(weir, folder)
    assert fault.endswith("is not the one that goes with the log")


def test_what_a_dropped_job_has_left_is_no_fault(weir, folder):
    left = shutil.copytree(folder / "snapshots" / MINUTES_JOB, folder / "snapshots" / "999")
    (left / "index").unlink()
    checked = weir("check", folder)
    assert (checked.code, checked.out.splitlines()[0]) == (0, f"{left} is no longer needed.")
