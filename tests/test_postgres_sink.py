"""What the PostgreSQL sink writes, and what it refuses."""

import json
import random
from pathlib import Path

import psycopg
import pytest

from resuming import table
from serving import eventually

pytestmark = pytest.mark.usefixtures("scratch")
KEYED = "k STRING PRIMARY KEY NOT ENFORCED, n BIGINT"


def run(weir, sql, *args, code=0):
    result = weir("run", "-e", sql, *args)
    assert result.code == code, result.err
    return result


def source(columns, rows, *options):
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return table("input", columns, "in.jsonl", *options)


# weir's type and value, the target's type, and what PostgreSQL then shows.
VALUES = [
    ("BOOLEAN", "TRUE", "boolean", "true"),
    ("TINYINT", "CAST(-128 AS TINYINT)", "smallint", "-128"),
    ("BIGINT", "9223372036854775807", "bigint", "9223372036854775807"),
    ("DECIMAL(38, 10)", f"-{'9' * 28}.0000000001", "numeric", f"-{'9' * 28}.0000000001"),
    ("FLOAT", "CAST(0.1 AS FLOAT)", "real", "0.1"),
    ("DOUBLE", "0.1e0 + 0.2e0", "float8", "0.30000000000000004"),
    ("DOUBLE", "CAST('NaN' AS DOUBLE)", "float8", "NaN"),
    ("DOUBLE", "CAST('-Infinity' AS DOUBLE)", "float8", "-Infinity"),
    ("DOUBLE", "CAST('4.9e-324' AS DOUBLE)", "float8", "5e-324"),
    ("STRING", "''", "text", ""),
    ("STRING", "'a' || CHR(0)", "text", "a\ufffd"),
    ("STRING", "'abc'", "char(3)", "abc"),
    ("BYTES", "x'00ff5c'", "bytea", "\\x00ff5c"),
    ("DATE", "DATE '0000-02-29'", "date", "0001-02-29 BC"),
    ("TIME(6)", "TIME '23:59:59.999999'", "time", "23:59:59.999999"),
    ("TIMESTAMP(6)", "TIMESTAMP '1969-12-31 23:59:59.000001'", "timestamp", "1969-12-31 23:59:59.000001"),
    ("TIMESTAMP_LTZ(3)", "TO_TIMESTAMP_LTZ(1500, 3)", "timestamptz", "1970-01-01 00:00:01.5+00"),
    ("INTERVAL DAY TO SECOND", "INTERVAL '-1 02:03:04.5' DAY TO SECOND", "interval", "-1 days -02:03:04.5"),
    ("INTERVAL YEAR TO MONTH", "INTERVAL '1-2' YEAR TO MONTH", "interval", "1 year 2 mons"),
    ("ARRAY<INT>", "ARRAY[1, NULL]", "int[]", "{1,NULL}"),
    ("ARRAY<STRING>", """ARRAY['NULL', 'a,"b\\', '']""", "text[]", '{"NULL","a,\\"b\\\\",""}'),
    ("ARRAY<BYTES>", "ARRAY[x'00']", "bytea[]", '{"\\\\x00"}'),
    ("ARRAY<INT>", "ARRAY[1, NULL]", "jsonb", "[1, null]"),
    ("ARRAY<ARRAY<INT>>", "ARRAY[ARRAY[1], ARRAY[2, 3]]", "jsonb", "[[1], [2, 3]]"),
    ("ROW<a INT, b STRING>", "ROW(1, 'x')", "jsonb", '{"a": 1, "b": "x"}'),
    ("MAP<STRING, INT>", "MAP['k', 1]", "json", '{"k":1}'),
    ("STRING", """'{"a":[1]}'""", "jsonb", '{"a": [1]}'),
    ("STRING", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("STRING", "'glad'", '"Mood"', "glad"),
]


def test_types(weir, target):
    target("""CREATE TYPE "Mood" AS ENUM ('glad')""")
    target(f"CREATE TABLE sunk (id serial, {', '.join(f'c{i} {v[2]}' for i, v in enumerate(VALUES))})")
    columns = ", ".join(f"c{i} {v[0]}" for i, v in enumerate(VALUES))
    given, nulls = ", ".join(v[1] for v in VALUES), ", ".join("NULL" for _ in VALUES)
    run(weir, target.table(columns) + f"INSERT INTO sunk VALUES ({given}), ({nulls})")
    rows = target(f"SELECT {', '.join(f'c{i}::text' for i in range(len(VALUES)))} FROM sunk ORDER BY id")
    assert rows == [tuple(v[3] for v in VALUES), (None,) * len(VALUES)]
    assert target("SELECT * FROM weir_positions") == []


@pytest.mark.parametrize(
    ("zone", "utc", "local"), [("America/New_York", "17:00", "07:00"), ("-03:30", "15:30", "08:30")]
)
def test_a_time_of_the_other_kind_goes_by_the_jobs_zone(weir, target, zone, utc, local):
    target("CREATE TABLE sunk (a timestamptz, b timestamp)")
    sql = f"SET 'table.local-time-zone' = '{zone}';" + target.table("a TIMESTAMP(3), b TIMESTAMP_LTZ(3)")
    run(weir, sql + "INSERT INTO sunk VALUES (TIMESTAMP '1970-01-01 12:00:00', TO_TIMESTAMP_LTZ(43200000, 3))")
    assert target("SELECT a::text, b::text FROM sunk") == [(f"1970-01-01 {utc}:00+00", f"1970-01-01 {local}:00")]


@pytest.mark.threads
@pytest.mark.parametrize("step_rows", [7, 10_000])
def test_an_updating_query_upserts_and_deletes(weir, target, step_rows):
    rng = random.Random(1)
    rows = [{"k": f"k{rng.randrange(40)}"} for _ in range(600)]
    keys = [row["k"] for row in rows]
    target(
        "CREATE TABLE sunk (k text PRIMARY KEY, n bigint, note text DEFAULT 'kept'); CREATE TABLE seen (k text UNIQUE)"
    )
    sql = source("k STRING", rows) + target.table(KEYED) + target.table("k STRING PRIMARY KEY NOT ENFORCED", "seen")
    sql += "INSERT INTO sunk SELECT k, COUNT(*) FROM input GROUP BY k HAVING COUNT(*) % 3 > 0;"
    run(weir, sql + "INSERT INTO seen SELECT k FROM input", "--step-rows", step_rows)
    assert set(target("SELECT * FROM sunk")) == {(k, keys.count(k), "kept") for k in keys if keys.count(k) % 3}
    assert set(target("SELECT * FROM seen")) == {(k,) for k in keys}


def test_keys_that_only_the_target_takes_for_one(weir, target):
    target("CREATE TABLE sunk (k numeric(3, 1) PRIMARY KEY, n bigint); INSERT INTO sunk VALUES (5, 5)")
    rows = [{"k": k, "n": n} for n, k in enumerate(["1.01", "2", "1.02", "1.0"])]
    run(weir, source("k STRING, n BIGINT", rows) + target.table(KEYED) + "INSERT INTO sunk SELECT * FROM input")
    assert target("SELECT * FROM sunk ORDER BY k") == [(1, 3), (2, 1), (5, 5)]
    rows = [{"k": "2.01", "n": 7}, {"k": "2.01", "_op": "-D"}]
    run(weir, source(KEYED, rows) + target.table(KEYED) + "INSERT INTO sunk SELECT * FROM input", "--step-rows", 1)
    assert target("SELECT * FROM sunk ORDER BY k") == [(1, 3), (5, 5)]


@pytest.mark.parametrize(
    ("mode", "added", "expected"),
    [
        ("retract", ", _op text", [(1, "+I"), (1, "-U"), (3, "+U")]),
        ("delta", "", [(1,), (2,)]),
        ("versions", ", _version bigint, _timing text, _op text", [(1, 1), (3, 2)]),
    ],
    ids=["retract", "delta", "versions"],
)
def test_other_changelogs_are_appended(weir, target, mode, added, expected):
    target(f"CREATE TABLE sunk (id serial, k text, n bigint{added})")
    sql = source("k STRING, n BIGINT", [{"k": "a", "n": 1}, {"k": "a", "n": 2}]) + target.table(KEYED, changelog=mode)
    run(weir, sql + "INSERT INTO sunk SELECT k, SUM(n) FROM input GROUP BY k", "--step-rows", 1)
    assert [row[2:4] for row in target("SELECT * FROM sunk ORDER BY id")] == expected


def test_odd_names_and_values_stay_text(weir, target):
    name = '''"Odd.schema"."t""; DROP TABLE x; --'"'''
    target(
        f"""CREATE SCHEMA "Odd.schema"; CREATE TABLE {name} ("select" text PRIMARY KEY, "a""$1 %s" text, userid int)"""
    )
    texts = ["'); DROP TABLE t; --", '\\.\n\t"{},', "NULL", "\\N", "東京 🙂", "x" * 100_000]
    columns = '`select` STRING PRIMARY KEY NOT ENFORCED, `a"$1 %s` STRING, userId INT'
    sql = source("t STRING", [{"t": text} for text in texts]) + target.table(columns, table_name=name)
    run(weir, sql + "INSERT INTO sunk SELECT LEFT(t, 30), t, 1 FROM input")
    assert set(target(f"SELECT * FROM {name}")) == {(text[:30], text, 1) for text in texts}


@pytest.mark.parametrize(
    ("made", "named"), [("orders", "Orders"), ('"Orders"', "Orders"), ('"my orders"', "my orders")]
)
def test_a_tables_name_needs_no_quotes(weir, target, made, named):
    target(f"CREATE TABLE {made} (n int)")
    url = f"postgres://bench@127.0.0.1:{target.port}/postgres"
    sql = target.table(
        "n INT", connector="postgres", url=url, username="", table_name=f"{target.schema.upper()}.{named}"
    )
    run(weir, sql + "INSERT INTO sunk VALUES (1)")
    assert target(f"SELECT * FROM {made}") == [(1,)]


REFUSED = {
    "mysql": ({"url": "jdbc:mysql://u:hunter2@127.0.0.1/db"}, "the database 'mysql' is not supported"),
    "scheme": ({"url": "127.0.0.1?password=hunter2"}, "must begin with jdbc:postgresql:"),
    "port": ({"url": "postgresql://u:hunter2?x@127.0.0.1/db"}, "has a port that is not a number"),
    "escape": ({"url": "postgresql://u:hunter2%@127.0.0.1/db"}, "has a % that stands for no character"),
    "parameter": ({"url": "jdbc:postgresql:db?sslfactory=x"}, "the URL parameter 'sslfactory' is not supported"),
    "driver": ({"driver": "com.mysql.Driver"}, "the driver 'com.mysql.Driver' is not supported"),
    "name": ({"table_name": "a.b.c"}, "'a.b.c' is not the name of a table"),
    "delivery": ({"delivery": "at-most-once"}, "'at-most-once' is not supported"),
    "upsert": ({"changelog": "upsert"}, "needs a PRIMARY KEY"),
    "mode": ({"compatible_mode": "mysql"}, "option 'compatible-mode' is not supported"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_options(weir, target, case):
    options, message = REFUSED[case]
    said = run(weir, target.table("n INT", **options) + "INSERT INTO sunk VALUES (1)", code=2).err
    assert message in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("INSERT OVERWRITE sunk VALUES (1)", "does not support INSERT OVERWRITE"),
        ("SELECT * FROM sunk", "the jdbc connector only writes"),
        ("SELECT s.n FROM input i JOIN sunk FOR SYSTEM_TIME AS OF i.t AS s ON i.n = s.n", "connector only writes"),
    ],
    ids=["overwrite", "scan", "lookup"],
)
def test_refused_statements(weir, target, statement, message):
    tables = source("n INT, t AS PROCTIME()", [{"n": 1}]) + target.table("n INT", **{"sink.max-retries": "3"})
    assert message in run(weir, tables + statement, code=2).err


def test_a_server_shows_no_password_and_lets_only_administrators_out(serve, target):
    target("CREATE ROLE shown SUPERUSER LOGIN PASSWORD 'hunter2@/&'; CREATE TABLE sunk (n int)")
    server = serve(env={"WEIR_ADMIN_PASSWORD": "admin"})
    place = f"127.0.0.1:{target.port}/postgres?currentSchema={target.schema}"
    ways = {
        "a": {"username": "shown", "password": "hunter2@/&"},
        "b": {"username": "", "url": f"postgresql://shown:hunter2@/&@{place}"},
        "c": {"username": "", "url": f"jdbc:postgresql://{place}&user=shown&password=hunter2%40%2F%26"},
    }
    shown = []
    with server.connect() as db:
        db.execute("CREATE TABLE input (n INT); INSERT INTO input VALUES (1); CREATE USER ann PASSWORD 'ann'")
        db.execute("GRANT ADMINISTER ON 'mine' TO ann")
        for name, options in ways.items():
            db.execute(target.table("n INT", name, table_name="sunk", **options))
            db.execute(f"INSERT INTO {name} SELECT * FROM input")
            for query in f"SHOW CREATE TABLE {name}", f"EXPLAIN INSERT INTO {name} SELECT * FROM input":
                shown += db.execute(query).fetchall()
        eventually(lambda: target("SELECT * FROM sunk") == [(1,)] * 3)
        for name in "audit", "objects", "connectors", "jobs":
            shown += db.execute(f"SELECT * FROM weir.{name}").fetchall()
    assert f"'postgresql://shown:********@{place}'" in str(shown)
    assert "&user=shown&password=********'" in str(shown)
    assert "hunter2" not in str(shown) + server.stderr()
    with server.connect("ann", "ann") as db, pytest.raises(psycopg.errors.InsufficientPrivilege, match="other hosts"):
        db.execute(target.table("n INT", "mine"))
