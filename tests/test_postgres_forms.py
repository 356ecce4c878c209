"""SQL that only PostgreSQL has gives what it gives there, or is refused by name."""

import random

import pytest

from wire import SYNC, query, rows, run

CODES = "YYYY YY IYYY Q MM Month MONTH month Mon MON mon WW IW DDD DD D ID Day DAY day Dy DY dy HH24 HH12 HH AM pm MI"
CODES += " SS SSSS MS US OF yyyy mm dd hh24 mi ss"
ZONES = ["UTC", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe", "Etc/GMT+3"]
EDGES = ["2026-03-08 02:30", "2026-11-01 01:30", "2026-04-05 01:45", "2027-01-01 00:00", "2024-12-30 12:00"]


def moments():
    rng = random.Random(5)
    times = EDGES + [
        f"{rng.randrange(1975, 2035)}-{rng.randint(1, 12)}-{rng.randint(1, 28)} {rng.randrange(24)}:"
        f"{rng.randrange(60):02}:{rng.randrange(60):02}.{rng.randrange(10 ** rng.randint(1, 6)):06}"
        for _ in range(100)
    ]
    values = ", ".join(f"({i}, '{time}'::timestamp, '{time}Z'::timestamptz)" for i, time in enumerate(times))
    return f"(VALUES {values}, (-1, NULL, NULL)) AS m (i, t, z)"


def agree(client, oracle, sql):
    expected = oracle.sql(sql)
    assert expected
    assert client.sql(sql) == expected


@pytest.mark.parametrize("zone", ZONES)
def test_times_are_moved_and_written(client, oracle, zone):
    moved = f"t AT TIME ZONE '{zone}', z AT TIME ZONE '{zone}', date(z) AT TIME ZONE '{zone}'"
    agree(client, oracle, f"SELECT {moved} FROM {moments()} ORDER BY i")
    pattern = " ".join(f"{code} FM{code}" for code in CODES.split()) + ' "T\\"é" \\" é'
    for each in (client, oracle):
        each.sql(f"SET TimeZone = '{zone}'")
    written = f"to_char(t, '{pattern}'), to_char(z, '{pattern}'), to_char(t::date, 'YYYYMMDD' || i), to_char(t, '')"
    agree(client, oracle, f"SELECT {written} FROM {moments()} ORDER BY i")


@pytest.mark.parametrize(
    "items",
    [
        "'{1, -2,NULL}'::int[], '{}'::text[], '{\"a,b\",\"NULL\",c d}'::text[], '{2026-03-02}'::date[], '{t}'::bool[]",
        "2 = ANY('{1,2}'), 3 <> ALL('{1,2}'), 3 = ANY('{1,NULL}'), 1 = ANY('{}'), ARRAY[1, 2] = '{1,2}'",
        "a::int[] FROM (VALUES ('{1}'), (NULL), ('{}'), ('{2,3}')) AS v (a)",
        "2.5::int, (-2.5)::int, 2.49::int8, 2.5::float8::int, 3.5::float8::int, (-2.7)::float4::int2, '7'::int",
        "percentile_cont(0.25) WITHIN GROUP (ORDER BY a) FILTER (WHERE a < 9) FROM (VALUES (1), (4), (9)) AS v (a)",
    ],
)
def test_an_expression_agrees(client, oracle, items):
    agree(client, oracle, f"SELECT {items}")


def test_text_stands_for_an_array_in_an_insert_and_a_parameter(client, table):
    client.sql(f"CREATE TABLE {table} (i INT, a INT[]); INSERT INTO {table} VALUES (1, '{{1,2}}'), (3, '{{}}')")
    for oid in (0, 25):
        replies = client.ask(run(f"SELECT a FROM {table} WHERE i = ANY($1)", "{1,2}", oids=[oid]) + SYNC)
        assert rows(replies) == [(b"{1,2}",)]


@pytest.mark.parametrize(
    ("items", "said"),
    [
        ("now() AT TIME ZONE '+02'", "not an offset"),
        ("now() AT TIME ZONE 'PST'", "abbreviation"),
        ("to_char(1.5, '9.9')", "TO_CHAR of DECIMAL"),
        ("to_char(now(), 'DDth')", 'from "th" on'),
        ("to_char(now(), 'IDDD')", 'from "IDDD" on'),
        ("to_date('02/03/2026', 'DD/MM/YYYY')", "DD is the day of the year"),
        ("to_date('2026-03', 'YYYY-MM')", "YYYY is the year of the week"),
        ("to_timestamp('2026-03-02', 'yyyy-mm-dd')", "mm is the minute"),
        ("'{{1}}'::int[]", "one dimension"),
        ("'{1,x}'::int[]", "cannot cast 'x' to INT"),
        ("DISTINCT ON (1) 1", "QUALIFY"),
        ("'{}' ->> 'a'", "JSON_VALUE"),
        ("2 ^ 3", "POWER"),
        ("1 ISNULL", "ISNULL is not supported"),
        ("percentile_cont(0.5) WITHIN GROUP (ORDER BY 1 DESC)", "without DESC"),
    ],
)
def test_the_rest_is_refused_by_name(client, items, said):
    assert "E" in [reply[0] for reply in client.ask(query(f"SELECT {items}"))]
    assert said in client.error["M"] + client.error.get("H", "")
