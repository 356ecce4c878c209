"""The same conversations with weir and with PostgreSQL, whose replies must be the same but for errors' wording.

A step is SQL, for a Query, or messages that end with the one to which ReadyForQuery or CopyInResponse is the answer.
Each conversation has a table `@` of its own, which starts empty; NUMBERS is a query that gives 1 to 5."""

import struct

import pytest

from wire import COPY_DONE, FLUSH, SYNC, bind, close, data, describe, execute, message, parse, query, run

NUMBERS = "SELECT n FROM (VALUES (1), (2), (3), (4), (5)) AS v (n) ORDER BY n"
ALL = "SELECT a, b FROM @ ORDER BY a"
INSERT = "INSERT INTO @ VALUES (1, 'x')"
BAD = "SELECT a FROM nowhere"

CONVERSATIONS = {
    "empty queries": ["", " ; ;", "-- ping", "/* a; b */ ;", run("") + describe("S") + describe("P") + SYNC],
    "several statements": ["SELECT 1 AS a; ; SELECT ';' AS b -- ;\n; /* ; */ SELECT 2 AS \"c;\";", f"{INSERT}; {ALL}"],
    "a failure undoes its query": [f"{INSERT}; {BAD}; {INSERT}", ALL],
    "commit inside a query": [f"{INSERT}; COMMIT; {INSERT}; {BAD}", ALL],
    "begin takes in what came before": [f"{INSERT}; BEGIN; {INSERT}", "ROLLBACK", ALL],
    "commit": ["BEGIN", INSERT, "BEGIN WORK", "END", "COMMIT", "ABORT", ALL],
    "failed transaction": [
        parse(NUMBERS, "s") + SYNC,
        "START TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE",
        INSERT,
        BAD,
        "SELECT 1",
        "",
        parse("SELECT 1") + SYNC,
        bind(statement="s") + SYNC,
        describe("S", "s") + SYNC,
        run("COMMIT") + SYNC,
        ALL,
    ],
    "read only": ["BEGIN READ ONLY", "SHOW transaction_read_only", ALL, INSERT, "ROLLBACK", INSERT],
    "read only by default": [
        "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
        INSERT,
        "COPY @ FROM STDIN",
        f"BEGIN READ WRITE; {INSERT}; COMMIT",
        "CREATE TABLE @_other (a INT)",
        "SHOW TRANSACTION ISOLATION LEVEL",
    ],
    "chains": ["COMMIT AND CHAIN", "BEGIN READ ONLY", "COMMIT AND CHAIN", INSERT, "ROLLBACK AND NO CHAIN", INSERT],
    "describe": [
        parse("SELECT a, b FROM @ WHERE a = $1 AND b = $2", "s") + describe("S", "s") + SYNC,
        parse("INSERT INTO @ VALUES ($1, $2)") + describe("S") + SYNC,
        parse("SELECT a FROM @ WHERE a = $1", oids=[21, 25]) + describe("S") + bind(1, "x") + execute() + SYNC,
        bind(1, None, statement="s", portal="p", results=[1, 0]) + describe("P", "p") + execute("p") + SYNC,
        describe("S", "none") + SYNC,
        describe("P", "p") + SYNC,
    ],
    "skipping to sync": [run(INSERT) + run(BAD) + run(INSERT) + query("SELECT 1") + FLUSH + SYNC, SYNC, ALL],
    "a pipeline is one transaction": [run(INSERT) + run("INSERT INTO @ VALUES ($1, $2)", 2, None) + SYNC, ALL],
    "row limits": [
        parse(NUMBERS) + bind() + execute(rows=2) + execute(rows=3) + execute(rows=1) + execute() + SYNC,
        execute() + SYNC,
        "BEGIN",
        parse(NUMBERS, "s") + bind(statement="s", portal="p") + bind(statement="s", portal="q") + SYNC,
        execute("p", 1) + execute("q", 4) + close("S", "s") + execute("p", 1) + SYNC,
        "FETCH 2 FROM p",
        execute("q", 4) + SYNC,
        "COMMIT",
        execute("p") + SYNC,
    ],
    "a portal runs once": [run(INSERT) + execute() + SYNC, run("SET TimeZone = 'UTC'") + execute() + SYNC, ALL],
    "names": [
        parse(NUMBERS, "s") + parse(NUMBERS, "s") + SYNC,
        bind(statement="s", portal="p") + bind(statement="s", portal="p") + SYNC,
        close("S", "s") + close("S", "s") + close("P", "none") + bind(statement="s") + SYNC,
        parse(NUMBERS) + SYNC,
        bind() + execute(rows=1) + SYNC,
        "SELECT 1 AS a",
        bind() + SYNC,
    ],
    "bad binds": [
        parse("SELECT a, b FROM @ WHERE a = $1") + SYNC,
        bind() + SYNC,
        bind(1, formats=[0, 0]) + SYNC,
        bind(1, formats=[2]) + SYNC,
        bind(1, results=[0, 0, 0]) + SYNC,
        bind("x") + SYNC,
        bind(2**31) + SYNC,
        bind(b"\0\0\0\0\1", formats=[1]) + SYNC,
        parse("SELECT 1; SELECT 2") + SYNC,
        "SELECT a FROM @ WHERE a = $1",
    ],
    "bad text": [query(b"SELECT '\xff'"), run(b"SELECT '\xc3'") + SYNC, run("SELECT $1::text AS a", b"a\0b") + SYNC],
    "errors": ["SELEC 1", BAD, "SELECT c FROM @", "SELECT nothing(1)", "CREATE TABLE @ (a INT)"],
    "cursors": [
        f"DECLARE c CURSOR FOR {NUMBERS}",
        "BEGIN",
        f"DECLARE c NO SCROLL CURSOR WITHOUT HOLD FOR {NUMBERS}",
        "FETCH C",
        "MOVE FORWARD 2 IN c",
        "FETCH NEXT FROM c",
        "FETCH ALL c",
        "FETCH 3 c",
        "MOVE ALL c",
        f'DECLARE "C" BINARY CURSOR FOR {NUMBERS}',
        'FETCH FORWARD 2 "C"',
        "CLOSE c",
        "FETCH c",
        "ROLLBACK",
        'CLOSE "C"',
    ],
    "cursors in the extended flow": [
        "BEGIN",
        parse("DECLARE c CURSOR FOR SELECT n FROM (VALUES (1), (2), (3), (4), (5)) AS v (n) WHERE n > $1 ORDER BY n")
        + describe("S")
        + bind(1)
        + execute()
        + describe("P", "c")
        + SYNC,
        parse("FETCH 3 c") + describe("S") + bind(results=[1]) + describe("P") + execute(rows=2) + execute() + SYNC,
        execute("c") + SYNC,
        f"DECLARE c CURSOR FOR {NUMBERS}",
    ],
    "cursors with hold": [
        f"DECLARE kept CURSOR WITH HOLD FOR {NUMBERS}",
        f"BEGIN; DECLARE lost CURSOR WITH HOLD FOR {NUMBERS}; FETCH kept; ROLLBACK",
        "FETCH kept",
        "FETCH lost",
        "CLOSE ALL",
        "FETCH kept",
    ],
    "a cursor keeps its snapshot": [INSERT, f"DECLARE c CURSOR WITH HOLD FOR {ALL}", INSERT, "FETCH ALL c", ALL],
    "prepare": [
        "PREPARE put (int, text) AS INSERT INTO @ VALUES ($1, $2)",
        "EXECUTE put (-1, 'it''s'); EXECUTE PUT ('2', NULL)",
        "EXECUTE put (1)",
        "PREPARE put AS SELECT 1",
        "PREPARE get AS SELECT b FROM @ WHERE a = $1",
        parse("EXECUTE get (-1)") + describe("S") + bind() + execute() + SYNC,
        bind(2, statement="get") + execute() + SYNC,
        "DEALLOCATE PREPARE get",
        "DEALLOCATE get",
        "DEALLOCATE ALL",
        "EXECUTE put (1, '')",
    ],
    "discard all": [
        f"SET application_name = one; PREPARE s AS SELECT 1; DECLARE c CURSOR WITH HOLD FOR {NUMBERS}",
        "BEGIN; DISCARD ALL",
        "ROLLBACK",
        "DISCARD ALL",
        "EXECUTE s",
        "FETCH c",
        "CLOSE ALL; UNLISTEN *; RESET ALL",
    ],
    "settings": [
        "SET application_name TO 'Über'",
        run("SHOW APPLICATION_NAME") + describe("P") + SYNC,
        "SET statement_timeout = 120000; SHOW statement_timeout",
        "SET statement_timeout TO '90.5 s'; SHOW statement_timeout",
        "SET statement_timeout TO soon",
        "SET statement_timeout = 0; SHOW statement_timeout; RESET statement_timeout",
        "SET extra_float_digits = -3; SHOW extra_float_digits",
        "SET extra_float_digits = 4",
        "SET DateStyle = ISO, DMY; SET datestyle = 'ISO'; SHOW datestyle",
        "SET NAMES 'unicode'; SET client_encoding = 'utf-8'",
        'SET search_path = "$user", PUBLIC; SHOW search_path',
        "SET standard_conforming_strings = true",
        "SET server_version = '1'",
        "SET client_min_messages = error; COMMIT",
    ],
    "settings and transactions": [
        "BEGIN; SET application_name = one",
        "ROLLBACK",
        "BEGIN; SET application_name = two; SET LOCAL application_name = three",
        "COMMIT",
        f"SET TIME ZONE 'Asia/Tokyo'; {BAD}",
        "SELECT '2026-01-01 00:00:00+00'::timestamptz::timestamp(0)::text AS a",
        "SET LOCAL application_name = four",
        "SET application_name = DEFAULT",
    ],
    "copy out": [
        "INSERT INTO @ VALUES (1, E'a\\tb\\\\c\\nd,\"e\"\\r'), (2, NULL), (3, ''), (4, '\\.'), (5, 'NA')",
        f"COPY ({ALL}) TO STDOUT",
        f"COPY ({ALL}) TO STDOUT (FORMAT csv, HEADER)",
        f"COPY ({ALL}) TO STDOUT WITH (FORMAT 'csv', NULL 'NA', DELIMITER ';', QUOTE '''', ESCAPE '\\')",
        f"COPY ({ALL}) TO STDOUT CSV FORCE QUOTE a",
        f"COPY ({ALL}) TO STDOUT (DELIMITER ',', NULL '-', HEADER on)",
        f"COPY ({ALL}) TO STDOUT BINARY",
        "COPY (SELECT b FROM @ WHERE a = 4) TO STDOUT CSV",
        "COPY (SELECT b FROM @ WHERE a = 0) TO STDOUT (FORMAT binary)",
        run(f"COPY ({ALL}) TO STDOUT (FORMAT csv, FORCE_QUOTE *)") + describe("P") + SYNC,
    ],
    "copy a table": [INSERT, "COPY @ TO STDOUT", "COPY public.@ (b, a) TO STDOUT", "COPY nowhere TO STDOUT"],
    "copy in text": [
        "COPY @ FROM STDIN",
        data("1\ta\\tb\\\\\\x41\\101\\q\\xz\\\nc\n2\t\\N\n3\t") + data("\\\\N\n4\t\n") + data("5\tend") + COPY_DONE,
        "COPY @ (b, a) FROM STDIN WITH DELIMITER AS '|' NULL AS 'nil'",
        data("nil|6\r\na\\|b|7\r\n\\.\r\n") + COPY_DONE,
        ALL,
    ],
    "copy in csv": [
        "COPY @ FROM STDIN CSV HEADER",
        data('x,y\n1,"a,""b""\nc"\n2,\n3,""\n4,a"b,c"d\n"5", e \n') + COPY_DONE,
        "COPY @ FROM STDIN (FORMAT csv, HEADER match, QUOTE '''', ESCAPE '\\', FORCE_NOT_NULL (b))",
        data("a,b\r6,'\\'\\\\\\x'\r7,\r") + COPY_DONE,
        "COPY @ FROM STDIN (FORMAT csv, NULL 'NA', FORCE_NULL (b))",
        data('8,"NA"\n9,\n') + COPY_DONE,
        ALL,
    ],
    "copy in binary": [
        'copy "@" ( "a", "b" ) from stdin binary;',
        data(b"PGCOPY\n\xff\r\n\0" + struct.pack("!II2shiii1s", 1, 2, b"..", 2, 4, 7, 1, b"x"))
        + data(struct.pack("!hiiih", 2, 4, 8, -1, -1))
        + COPY_DONE,
        "COPY @ FROM STDIN (FORMAT binary)",
        data("1,x\n" * 9) + COPY_DONE,
        ALL,
    ],
    "copy in fails": [
        *("COPY @ FROM STDIN", data("1\tx\n2\n") + data("3\tx\n") + COPY_DONE),
        *("COPY @ FROM STDIN", data("1\tx\ty\n") + COPY_DONE),
        *("COPY @ FROM STDIN", data("one\tx\n") + COPY_DONE),
        *("COPY @ FROM STDIN", data(b"1\t\xff\n") + COPY_DONE),
        *("COPY @ FROM STDIN", data("1\t\\0\n") + COPY_DONE),
        *("COPY @ FROM STDIN", data("1\tx\n2\tx\ry\n") + COPY_DONE),
        *("COPY @ FROM STDIN CSV", data('1,"x\n') + COPY_DONE),
        *("COPY @ FROM STDIN (FORMAT csv, HEADER match)", data("a,c\n") + COPY_DONE),
        *("COPY @ FROM STDIN", data("1\tx\n") + message("f", b"no more\0")),
        "COPY @ (c) FROM STDIN",
        ALL,
    ],
    "copy in the extended flow": [
        run("COPY @ FROM STDIN") + SYNC,
        data("1\tx\n") + FLUSH + COPY_DONE + SYNC,
        run("COPY @ FROM STDIN") + SYNC,
        data("x\ty\n") + COPY_DONE + SYNC,
        f"{INSERT}; COPY @ FROM STDIN; {BAD}",
        data("2\ty\n") + COPY_DONE,
        ALL,
    ],
}


def name_table(step, table):
    """Puts the name in each message, and mends its length."""
    if isinstance(step, str):
        return query(step.replace("@", table))
    named = b""
    while step:
        end = 1 + struct.unpack_from("!I", step, 1)[0]
        body = step[5:end].replace(b"@", table.encode()) if step[:1] in b"PQ" else step[5:end]
        named, step = named + message(step[:1], body), step[end:]
    return named


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_replies_are_those_of_postgresql(client, oracle, table, name):
    for step in ["CREATE TABLE @ (a INT, b TEXT)", *CONVERSATIONS[name]]:
        messages = name_table(step, table)
        assert client.ask(messages, "G") == oracle.ask(messages, "G"), (step, client.error, oracle.error)


@pytest.mark.parametrize(
    "messages",
    [
        query("SELECT 'é' AS a;\nSELECT 'ü' AS a FROM nowhere"),
        query("BEGIN; DECLARE \"é\" CURSOR FOR SELECT 'ü' AS a FROM nowhere"),
        query("SELECT 1; PREPARE \"é\" AS SELECT 'ü' AS a FROM nowhere"),
        query("COPY (SELECT 'ü' AS a FROM nowhere) TO STDOUT"),
        query("/* é */ COMMIT NOW"),
        run("\n  SELECT 'ü' AS a FROM nowhere;") + SYNC,
    ],
)
def test_an_error_points_at_the_same_character(client, oracle, messages):
    client.ask(messages)
    oracle.ask(messages)
    assert client.error["P"] == oracle.error["P"]
