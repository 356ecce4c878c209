"""EXPLAIN ROW over random input: every row's fate agrees with the view, the lists and the job's counts.
WEIR_ROUNDS=N makes a longer run."""

import os
import random

import pytest

from tracing import COLUMNS, windowed

ROWS = 30
KEPT = "CREATE VIEW kept AS SELECT id, k, n, ts FROM events WHERE n <> 1 AND 10 / n > 0"
TEN = "INTERVAL '10' SECOND"
TUMBLE = f"tumble(kept, ts, {TEN})"


def ranked(source, partition, order, most):
    return f"""SELECT id AS ids FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY {partition} ORDER BY {order}) AS place
               FROM {source}) WHERE place <= {most}"""


# Each view shows, in `ids`, the rows that it has used.
QUERIES = {
    "tumble": windowed(TUMBLE),
    "hop": windowed(f"hop(kept, ts, INTERVAL '5' SECOND, {TEN})"),
    "hop with gaps": f"""SELECT LISTAGG(CAST(id AS STRING)) AS ids FROM kept
                         GROUP BY HOP(ts, {TEN}, INTERVAL '5' SECOND)""",
    "hop, then a filter": windowed(f"hop(kept, ts, INTERVAL '5' SECOND, {TEN})", "WHERE window_start <= ts"),
    "cumulate": windowed("cumulate(kept, ts, INTERVAL '5' SECOND, INTERVAL '15' SECOND)"),
    "session": windowed("TABLE(SESSION(TABLE kept PARTITION BY k, DESCRIPTOR(ts), INTERVAL '7' SECOND))"),
    "early": windowed(TUMBLE) + " EMIT ON CHANGE",
    "corrected": windowed(TUMBLE) + " ALLOW LATENESS INTERVAL '4' SECOND",
    "over": "SELECT id AS ids, SUM(n) OVER (PARTITION BY k ORDER BY ts) AS total FROM kept",
    "pattern": """SELECT ids FROM kept MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES a.id AS ids PATTERN (a)
                  DEFINE a AS n > 0)""",
    "window top": ranked(TUMBLE, "window_start, window_end", "n DESC", 2),
    "top": ranked("kept", "k", "n", 3),
    "first": ranked("kept", "k, n", "ts", 1),
    "last": ranked("kept", "k", "ts DESC", 1),
    "deduplicate": windowed(f"tumble(deduplicate(kept, n, ts, INTERVAL '6' SECOND), ts, {TEN})"),
    "interval join": """SELECT kept.id AS ids FROM kept LEFT JOIN others o
                        ON kept.k = o.k AND o.ts BETWEEN kept.ts AND kept.ts + INTERVAL '6' SECOND""",
    "window join": f"""SELECT l.id AS ids FROM (SELECT * FROM {TUMBLE}) l
                       LEFT JOIN (SELECT * FROM tumble(others, ts, {TEN})) r
                       ON l.k = r.k AND l.window_start = r.window_start AND l.window_end = r.window_end""",
    "temporal join": "SELECT kept.id AS ids FROM kept LEFT JOIN rates FOR SYSTEM_TIME AS OF kept.ts r ON kept.k = r.k",
}
DROPS_MORE = {"hop with gaps", "window top", "top", "first", "last", "deduplicate"}


def random_rows(rng):
    def seconds(row_id):
        return row_id * 2 - rng.choice([0, 0, 1, 3, 5, 9, 14, 25]) + rng.choice([0, 0, 0.999])

    return [(i, rng.choice("abc"), rng.choice([0, 1, 2, 3, 4, 5, 6, 7]), seconds(i)) for i in range(ROWS)]


def shown(db):
    return {int(row_id) for (ids,) in db("SELECT ids FROM v") for row_id in str(ids).split(",")}


def listed(db, rows, places):
    found = db(f"SELECT source_partition, source_offset FROM {rows} AND source = 'events' AND job = 'v'")
    return {row_id for row_id, place in places.items() if place in found}


def trace_all(db, places):
    fates = {}
    for row_id, (partition, offset) in places.items():
        fates.setdefault(db.row(offset, partition=partition).fate, set()).add(row_id)
    return [fates.pop(fate, set()) for fate in ("used", "waiting", "filtered", "late", "rejected")], fates


@pytest.mark.parametrize(("seed", "name"), list(enumerate(list(QUERIES) * int(os.environ.get("WEIR_ROUNDS", 1)))))
def test_fates_agree_with_the_job(tracer, seed, name):
    db, rng = tracer, random.Random(seed)
    since = db.one("SELECT COUNT(*) FROM weir.late_rows"), db.one("SELECT COUNT(*) FROM weir.rejected_rows")
    partitions = 1 if name == "deduplicate" else rng.choice([1, 2, 3])
    late_rows = rng.choice(["divert", "divert", "drop"])
    db.table(
        columns=f"{COLUMNS}, PRIMARY KEY (id) NOT ENFORCED",
        changelog="append",
        partitions=partitions,
        late_rows=late_rows,
    )
    joined = [table for table in ("others", "rates") if table in QUERIES[name]]
    for table in joined:
        db.table(table, f"{COLUMNS}, PRIMARY KEY (k) NOT ENFORCED" if table == "rates" else COLUMNS)
    db(KEPT)
    rows = random_rows(rng)
    db.add(*rows[:10])
    db.view(QUERIES[name])
    db.add(*rows[10:])
    for table in joined:
        db.add((0, "unmatched", 2, 50), table=table)

    places = db.places()
    (used, waiting, filtered, late, rejected), others = trace_all(db, places)
    assert not others
    assert used <= shown(db) <= used | waiting
    assert used == shown(db) or name in ("interval join", "window join")
    assert rejected == {row_id for row_id, _, n, _ in rows if n == 0}
    assert rejected == listed(db, f"weir.rejected_rows WHERE _offset >= {since[1]}", places)
    in_list = listed(db, f"weir.late_rows WHERE _offset >= {since[0]} AND NOT used", places)
    unwanted = {row_id for row_id, _, n, _ in rows if n == 1}
    assert filtered >= unwanted if name in DROPS_MORE else filtered == unwanted
    read, counted_late, counted_rejected = db("SELECT rows_read, rows_late, rows_rejected FROM weir.jobs")[0]
    assert read - len(joined) == len(used | waiting) + len(filtered) + len(late) + counted_rejected
    if name == "hop, then a filter":  # the job judges a row for each window
        assert late <= in_list or late_rows == "drop"
    else:
        assert len(late) == counted_late
        assert in_list == (late if late_rows == "divert" else set())

    # Rows that the filter drops move time on, in every partition, and so end all waiting.
    db.add(*((ROWS + i, "a", 1, 1000) for i in range(20)))
    for table in joined:
        db.add((0, "unmatched", 2, 1000), table=table)
    (now_used, _, now_filtered, _, _), _ = trace_all(db, {row_id: places[row_id] for row_id in waiting})
    assert shown(db) == used | now_used
    assert waiting == (now_used | now_filtered if name in DROPS_MORE else now_used)
