"""Values of each type go in as parameters and come out as results, in text and in binary, as they do in PostgreSQL."""

import datetime as dt
import math
import random
import struct
import uuid
from decimal import Decimal

import pytest
from psycopg.types.json import Json, Jsonb

from wire import SYNC, bind, describe, execute, parse, rows, run

OIDS = {"bool": 16, "bytea": 17, "name": 19, "int8": 20, "int2": 21, "int4": 23, "text": 25, "json": 114}
OIDS |= {"float4": 700, "float8": 701, "bpchar": 1042, "varchar": 1043, "date": 1082, "time": 1083, "timestamp": 1114}
OIDS |= {"timestamptz": 1184, "interval": 1186, "numeric": 1700, "uuid": 2950, "oid": 26, "bool[]": 1000}
OIDS |= {"bytea[]": 1001, "int4[]": 1007, "text[]": 1009, "float8[]": 1022, "timestamptz[]": 1185, "interval[]": 1187}

TIMES = """2026-03-02 08:00:00|2026-03-02T08:00:00.120Z|2026-3-2 8:00|2026-03-02|2026-03-02 08:00:00.1234565|epoch
2026-03-02 08:00:00.9999999+05:30|2026-03-02 +01|2026-03-02 08:00:00 -0800|2026-07-02 08:00 America/New_York
20260302T080000|March 2, 2026 8:05 PM|02-Mar-2026 12:00 am|2026-Mar-02|Mon Mar 02 08:00:00 2026 UTC|2026/03/02 24:00
1969-12-31 23:59:59.999999|1999-12-31 23:59:59|0001-01-01 00:00:00|0001-06-01 00:00:00 BC|9999-12-30 00:00:00
1850-01-01 00:00:00Z|2026-02-30|2026-03-02 25:00|2026-03-02 08:60|2026-03|soon|"""

# Each is read as that type, or refused with the same SQLSTATE.
TEXTS = {
    "bool": "t|TRUE| yes |on|1|f|No|of|0|o|2|truer|",
    "int2": "0|-32768|32767| +7 |32768|1.0|1e3|",
    "int4": "-2147483648|2147483647|2147483648|007|x",
    "int8": "-9223372036854775808|9223372036854775807|9223372036854775808|- 1",
    "float4": "0|-0|1.5|100000|1e6|0.1|1e-5|3.4028235e38|1e39|1e-45|33554450|16777216|nan|-INF|x",
    "float8": "0|-0|.5|5.|1e14|1e15|0.0001|0.00001|1e23|5e-324|1.7976931348623157e308|1e309|NaN|+Infinity| 1 |1,5",
    "numeric": "0|0.00|-1.50|1e3|1.5e-7|12345.6789|10000|0.0001| 1 |.|1 000|" + "9" * 38 + "|-0." + "9" * 38,
    "text": "| a |é😀|a\\b\n",
    "bytea": "\\x|\\x00fF 10|abc|a\\\\b\\001\\377|\\400|\\q",
    "date": TIMES,
    "time": "08:00|8:05:09.25|23:59:59.999999|080000|8:00 pm|12:30 AM|08:00:00+02|2026-03-02 08:00:00|08:61|25:00|x",
    "timestamp": TIMES,
    "timestamptz": TIMES,
    "interval": "0|1 day|-1 days|2 days 03:04:05.5|-1 day -00:00:01|90 min|1.5|00:00:00.000001|P1DT2H|@ 5 secs ago|"
    "3 4:05:06|0 years 0 mons 1 days 2 hours 3 mins 4.5 secs|1 fortnight",
    "bool[]": "{t,f,NULL}",
    "int4[]": '{}|{ }|{1, -2 ,null,"3"}|{1,}|{,1}|{1|1|{x}',
    "text[]": '{a b, c ,"","NULL",NULL,N\\ULL,"x,\\"\\\\",\\{,é}|{a"b"}|{"a"b}|{"a}',
    "bytea[]": '{"\\\\x01",abc}',
    "float8[]": "{1e15,NaN}",
    "timestamptz[]": '{"2026-03-02 08:00:00+01"}',
    "interval[]": '{"1 day",01:00}',
}


def echo(client, kind, value, binary, results):
    content = run("SELECT $1 AS v", value, oids=[OIDS[kind]], formats=[binary], results=[results])
    return [reply for reply in client.ask(content + SYNC) if reply[0] in "DE"]


def compare(client, oracle, kind, text):
    for results in (0, 1):
        expected = echo(oracle, kind, text, 0, results)
        assert echo(client, kind, text, 0, results) == expected, (text, client.error)
    if expected[0][0] == "D":
        assert echo(client, kind, expected[0][1], 1, 1) == expected, (text, client.error)


@pytest.mark.parametrize("kind", TEXTS)
def test_text_is_read_and_written_as_postgresql_does(client, oracle, kind):
    for text in (TEXTS[kind].replace("\n", "|") if TEXTS[kind] is TIMES else TEXTS[kind]).split("|"):
        compare(client, oracle, kind, text)


@pytest.mark.parametrize(
    "zone",
    [
        "'America/New_York'",
        "'asia/kolkata'",
        "-7",
        "5.5",
        "'GMT-02:00'",
        "'+05:30'",
        "INTERVAL '-03:30' HOUR TO MINUTE",
    ],
)
def test_time_zones(client, oracle, zone):
    for server in (client, oracle):
        server.sql(f"SET TIME ZONE {zone}")
    assert client.sql("SHOW TIME ZONE") == oracle.sql("SHOW TIME ZONE")
    for text in ["2026-01-15 12:00", "2026-07-15 12:00:00.5Z", "2026-03-08 02:30", "1850-01-01 00:00Z"]:
        compare(client, oracle, "timestamptz", text)


def test_the_engines_name_for_the_zone_is_the_same_setting(client):
    replies = client.ask(run("SET 'table.local-time-zone' = '+05:30'") + SYNC)
    assert ("S", "TimeZone", "<+05:30>-05:30") in replies
    assert echo(client, "timestamptz", "epoch", 0, 0) == [("D", b"1970-01-01 05:30:00+05:30")]


@pytest.mark.parametrize("digits", [1, 0, -3])
def test_random_floats(client, oracle, digits):
    rng = random.Random(digits)
    for oid, code, width, top in [(700, "f", 4, 30), (701, "d", 8, 30)]:
        values = [rng.randbytes(width) for _ in range(2000)]
        short = (rng.randrange(10 ** rng.randrange(1, 18)) * 10.0 ** rng.randrange(-20, top - 10) for _ in range(4000))
        values += [struct.pack("!" + code, number) for number in short]
        array = struct.pack("!5i", 1, 0, oid, len(values), 1) + b"".join(struct.pack("!i", width) + v for v in values)
        content = run(f"SET extra_float_digits = {digits}") + run(
            "SELECT $1 AS v", array, oids=[oid + 321], formats=[1]
        )
        ours, theirs = (rows(server.ask(content + SYNC))[0][0].split(b",") for server in (client, oracle))
        assert ours == theirs


def test_random_numerics(client, oracle):
    rng = random.Random(1)
    for _ in range(60):
        digits = rng.randrange(10 ** rng.randrange(1, 30)) * 10 ** rng.randrange(9)
        compare(client, oracle, "numeric", f"{rng.choice('+-')}{digits}e-{rng.randrange(39)}")


def test_a_date_that_does_not_begin_with_its_year_needs_an_order(client, oracle):
    assert echo(client, "date", "03/04/2026", 0, 0) == [("E", "22007")]
    assert "SET DateStyle" in client.error["H"]
    for order in ["DMY", "MDY"]:
        for server in (client, oracle):
            server.sql(f"SET DateStyle = 'ISO, {order}'")
        for text in ["03/04/2026", "3.4.26", "13-04-1999"]:
            compare(client, oracle, "date", text)


def test_columns_are_described_as_in_postgresql(client, oracle, table):
    columns = "a bool, b int2, c int4, d int8, e numeric(10, 2), f real, g float8, h text, i varchar(5), j char(3), "
    columns += "k bytea, l date, m time(3), n timestamp(0), o timestamptz(3), p int[], q numeric(5, 1)[]"
    content = run(f"CREATE TABLE {table} ({columns})") + parse(f"SELECT * FROM {table}") + describe("S")
    content += parse(f"INSERT INTO {table} VALUES ({', '.join(f'${i}' for i in range(1, 18))})")
    values = [1, 1, 1, 1, 1.005, 1, 1, 1, 1, "abc", 1, "epoch", "08:00:00.5", "epoch", "epoch", "{1}", "{1.25}"]
    content += bind(*values) + execute() + bind(*[None] * 17) + execute() + SYNC
    assert client.ask(content) == oracle.ask(content), client.error
    for results in (0, 1):
        content = run(f"SELECT * FROM {table} ORDER BY a NULLS FIRST", results=[results]) + SYNC
        assert client.ask(content) == oracle.ask(content)


@pytest.mark.parametrize("text", ["1 year", "-14 mons", "1-6", "P2Y", "1 mon"])
def test_intervals_of_months(client, oracle, text):
    for results in (0, 1):
        content = run("SELECT COALESCE($1, INTERVAL '1' YEAR) AS v", text, oids=[1186], results=[results]) + SYNC
        assert client.ask(content) == oracle.ask(content), client.error


@pytest.mark.parametrize(
    ("kind", "text", "sqlstate"),
    [
        ("numeric", "NaN", "22P02"),
        ("numeric", "1e38", "22003"),
        ("timestamp", "infinity", "22008"),
        ("timestamp", "10000-01-01", "22008"),
        ("timestamp", "now", "22007"),
        ("timestamptz", "2026-03-02 08:00 PST", "22007"),
        ("time", "24:00", "22008"),
        ("interval", "1 month 1 day", "22015"),
        ("int4[]", "{{1}}", "0A000"),
        ("int4[]", "[0:0]={1}", "0A000"),
        ("json", "{", "22P02"),
        ("uuid", "a0ee", "22P02"),
        ("oid", "4294967296", "22003"),
    ],
)
def test_what_weir_cannot_hold_is_refused(client, kind, text, sqlstate):
    assert echo(client, kind, text, 0, 0) == [("E", sqlstate)]
    assert client.error["W"] == "parameter $1"


def test_a_type_that_weir_lacks_is_refused(client):
    assert client.ask(parse("SELECT $1", oids=[600]) + SYNC) == [("E", "0A000"), ("Z", "I")]


def test_a_nul_in_a_result_is_replaced(client):
    for results in (0, 1):
        replies = client.ask(run("SELECT 'a' || CHR(0) || 'b'", results=[results]) + SYNC)
        assert rows(replies) == [("a\ufffdb".encode(),)]


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
@pytest.mark.parametrize("binary", [False, True])
def test_psycopg_gets_back_what_it_sent(shared_server, placeholder, binary):
    key = uuid.UUID(int=0xABC << 100)
    values = [True, 1, 2**20, 2**40, 2**70, Decimal("-1.50"), math.pi, "é", b"\0\xff", dt.date(1999, 12, 31), None]
    values += [dt.time(8, 0, 0, 5), dt.datetime(2026, 3, 2, 8, 0, 0, 1), dt.datetime(2026, 3, 2, tzinfo=dt.UTC)]
    values += [dt.timedelta(-1, 5, 7), [1, None], [Decimal("0.25")], [dt.date(2026, 3, 2)]]
    with shared_server.connect() as connection:
        for sent, expected in [*zip(values, values, strict=True), (key, str(key)), (Jsonb([1]), "[1]")]:
            assert connection.execute(f"SELECT {placeholder}", [sent], binary=binary).fetchone() == (expected,)


@pytest.mark.parametrize("binary", [False, True])
def test_deeper_nesting_is_json(shared_server, table, binary):
    values = [{"id": 1, "at": "2026-03-02T08:00:00.000"}, {"k": 2.5}, [[1], None]]
    with shared_server.connect() as connection:
        connection.execute(
            f"CREATE TABLE {table} (r ROW<id INT, `at` TIMESTAMP(3)>, m MAP<STRING, DOUBLE>, a ARRAY<ARRAY<INT>>)"
        )
        connection.execute(
            f"INSERT INTO {table} VALUES (%t, %b, %t)", [Json(values[0]), Jsonb(values[1]), "[[1],null]"]
        )
        assert connection.execute(f"SELECT * FROM {table}", binary=binary).fetchall() == [tuple(values)]
