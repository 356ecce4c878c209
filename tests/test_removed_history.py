"""Restatements of views whose tables have lost records to retention."""

from datetime import datetime, timedelta

import psycopg
import pytest

from serving import eventually

QUERIES = {
    "hours": "SELECT window_start, SUM({}) AS total FROM tumble(t, ts, INTERVAL '1' HOUR)"
    " GROUP BY window_start, window_end",
    "ends": "SELECT window_end, SUM({}) AS total FROM tumble(t, ts, INTERVAL '30' MINUTE)"
    " GROUP BY window_start, window_end",
    "daily": "SELECT window_start, SUM({}) AS total FROM tumble(t, ts, INTERVAL '1' DAY)"
    " GROUP BY window_start, window_end",
    "plain": "SELECT ts, {} AS total FROM t",
    "running": "SELECT ts, SUM({}) OVER (ORDER BY ts) AS total FROM t",
}


def at(minutes):
    return datetime(2024, 3, 1) + timedelta(minutes=minutes)


def insert(server, times):
    with server.connect() as connection, connection.cursor().copy("COPY t FROM STDIN") as copy:
        for time in times:
            copy.write_row((time, "x" * 200))


def replace(server, view, start=None):
    options = f"WITH ('restate-from' = '{start}')" if start else ""
    server.sql(f"CREATE OR REPLACE MATERIALIZED VIEW {view} {options} AS {QUERIES[view].format(2)}")


def refusal(server, view, start=None):
    with pytest.raises(psycopg.Error, match="the history is gone") as caught:
        replace(server, view, start)
    return f"{caught.value.diag.message_primary}. {caught.value.diag.message_hint}"


def totals(server, view):
    return [total for _, total in server.sql(f"SELECT * FROM {view} ORDER BY 1 NULLS FIRST")]


@pytest.mark.threads
def test_a_restatement_needs_only_its_own_period_and_the_open_windows(server):
    server.sql(
        "CREATE TABLE t (ts TIMESTAMP(3), pad STRING, WATERMARK FOR ts AS ts - INTERVAL '5' MINUTE)"
        " WITH ('retention-size' = '20 KB')"
    )
    for view, query in QUERIES.items():
        server.sql(f"CREATE MATERIALIZED VIEW {view} AS {query.format(1)}")
    insert(server, [None, datetime(2999, 1, 1), *map(at, range(200))])
    insert(server, map(at, range(200, 290)))
    assert totals(server, "hours") == [60] * 4
    eventually(lambda: server.sql("SELECT MAX(end_offset) FROM weir.time_spans") == [(292,)], "the index")
    server.stop()  # so the jobs have snapshots, and need no record again
    server.start()
    eventually(lambda: server.sql("SELECT start_offset FROM weir.topics WHERE name = 't'") == [(202,)], "retention")

    for start in None, at(180), at(199):
        assert refusal(server, "hours", start) == (
            'the history is gone: retention has removed offsets 0 to 201 of "t", partition 0. What is kept allows'
            " 'restate-from' = '2024-03-01 03:19:01' or later. Or start again from what is kept with"
            " 'scan.startup.mode' = 'earliest-offset'."
        )
    assert "'2024-03-01 03:49:01' or later" in refusal(server, "ends", at(200))
    assert "windows that are still open" in refusal(server, "daily", at(1440))
    assert "restate-from" not in refusal(server, "running", at(280))

    # With this delay the new job would not have closed the hour that has lost rows.
    server.sql("ALTER TABLE t MODIFY WATERMARK FOR ts AS ts - INTERVAL '1' HOUR")
    assert "windows that are still open" in refusal(server, "hours", at(240))
    server.sql("ALTER TABLE t MODIFY WATERMARK FOR ts AS ts - INTERVAL '5' MINUTE")

    replace(server, "hours", "2024-03-01 03:19:01")
    replace(server, "ends", "2024-03-01 03:49:01")
    replace(server, "plain", at(250))
    assert "removed offsets 0 to 201" in refusal(server, "hours")
    server.kill()
    server.start()
    insert(server, map(at, range(290, 306)))
    assert totals(server, "hours") == [60] * 4 + [120]
    assert totals(server, "ends") == [30] * 7 + [60] * 3
    assert totals(server, "plain") == [1] * 251 + [2] * 56

    # The record of 2999 would now be taken, and it is gone.
    server.sql("ALTER TABLE t SET ('max-future' = '1000000 d')")
    assert "2024" not in refusal(server, "plain", at(300))
