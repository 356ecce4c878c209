"""What PostgreSQL is no oracle for: starting up, refusals, limits, broken messages, and rows that never end."""

import struct

import psycopg
import pytest

from serving import eventually
from wire import (
    FLUSH,
    GSSENC_REQUEST,
    SSL_REQUEST,
    SYNC,
    TERMINATE,
    VERSION,
    Client,
    bind,
    execute,
    letters,
    message,
    parse,
    query,
    request,
    rows,
    run,
    startup,
)


@pytest.fixture
def numbers(client, table):
    client.sql(f"CREATE TABLE {table} (n INT); INSERT INTO {table} VALUES (1)")
    return table


@pytest.fixture
def view(client, numbers):
    client.sql(f"CREATE MATERIALIZED VIEW {numbers}_view AS SELECT n FROM {numbers}")
    return f"{numbers}_view"


@pytest.fixture
def other(shared_server):
    with Client(shared_server) as connected:
        yield connected


def test_the_greeting(shared_server, client):
    options = r"-c application_name=a\ b --statement-timeout=5s -cTimeZone=Asia/Tokyo -c table.exec.state.ttl=1h"
    with Client(shared_server, database="any", options=options, TimeZone="Europe/Oslo") as fresh:
        status = {reply[1]: reply[2] for reply in fresh.greeting if reply[0] == "S"}
        assert letters(fresh.greeting) == f"R{'S' * len(status)}KZ"
        assert status["server_version"].startswith("15.0 (weir ")
        assert (status["application_name"], status["TimeZone"]) == ("a b", "Europe/Oslo")
        assert status["integer_datetimes"] == status["standard_conforming_strings"] == "on"
        assert fresh.key[0] != client.key[0]
        fresh.sql("SET statement_timeout = 0; SET TIME ZONE 'UTC'; RESET ALL")
        assert fresh.sql("SHOW statement_timeout; SHOW TimeZone") == [("5s",), ("Europe/Oslo",)]
        assert ("TimeZone", "Europe/Oslo") in [row[:2] for row in fresh.sql("SHOW ALL")]


def test_statement_timeout_is_the_engines_timeout(client):
    assert client.sql("SET 'query.timeout' = '2 s'; SHOW statement_timeout") == [("2s",)]
    assert client.sql("RESET statement_timeout; SHOW statement_timeout") == [("5min",)]


def test_encryption_is_declined_and_the_version_negotiated(shared_server):
    with Client(shared_server, log_in=False) as client:
        for code in (GSSENC_REQUEST, SSL_REQUEST):
            client.send(request(code))
            assert client.stream.read(1) == b"N"
        replies = client.ask(startup(VERSION + 2, user="me", **{"_pq_.new": "1"}))
        assert replies[0] == ("v", struct.pack("!II", VERSION, 1) + b"_pq_.new\0")
        assert client.sql("SHOW session_authorization") == [("me",)]
        assert client.ask(TERMINATE) == []


@pytest.mark.parametrize(
    ("content", "sqlstate"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "08P01"),
        (request(), "08P01"),
        (request(VERSION, 0x41414141), "08P01"),
        (startup(2 << 16, user="me"), "0A000"),
        (startup(), "28000"),
        (startup(user=b"\xff"), "22021"),
        (startup(user="me", replication="database"), "0A000"),
        (startup(user="me", client_encoding="LATIN1"), "0A000"),
        (startup(user="me", TimeZone="Mars"), "22023"),
        (startup(user="me", nothing="1"), "42704"),
        (startup(user="me", options="-x"), "42601"),
    ],
)
def test_a_bad_start_is_fatal(shared_server, content, sqlstate):
    with Client(shared_server, log_in=False) as client:
        assert client.ask(content)[-1] == ("E", sqlstate)
        assert client.error["S"] == "FATAL"


@pytest.mark.parametrize(
    ("content", "sqlstate"),
    [
        (message("?"), "08P01"),
        (b"Q\0\0\0\3", "08P01"),
        (b"Q\x7f\0\0\0", "54000"),
        (message("Q", b"SELECT 1"), "08P01"),
        (message("P", b"\0SELECT 1\0\0\1"), "08P01"),
        (message("B", b"\0\0\0\0\0\1\xff\xff\xff\xfe\0\0"), "08P01"),
        (message("D", b"X\0"), "08P01"),
        (message("E", b"\0"), "08P01"),
        (message("S", b"more"), "08P01"),
    ],
)
def test_a_broken_message_closes_its_connection_and_commits_nothing(client, other, numbers, content, sqlstate):
    assert other.ask(run(f"INSERT INTO {numbers} VALUES (2)") + content + SYNC)[-1] == ("E", sqlstate)
    assert client.sql(f"SELECT n FROM {numbers}") == [("1",)]


def test_messages_may_come_a_byte_at_a_time(shared_server):
    with Client(shared_server, log_in=False) as client:
        for byte in startup(user="me") + run("SELECT $1::int + 1", 41) + SYNC:
            client.send(bytes([byte]))
        client.read_until()
        assert rows(client.read_until()) == [(b"42",)]


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("SAVEPOINT a", "savepoints"),
        ("ROLLBACK TO a", "savepoints"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "serializable"),
        ("SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ", "repeatable read"),
        ("PREPARE TRANSACTION 'a'", "PREPARE TRANSACTION"),
        ("DECLARE c SCROLL CURSOR FOR SELECT 1", "scrolling"),
        ("FETCH BACKWARD 1 c", "scrolling"),
        ("MOVE 0 c", "scrolling"),
        ("EXECUTE s (1 + 1)", "expression"),
        ("LISTEN news", "LISTEN"),
        ("SET ROLE me", "SET ROLE"),
        ("SET DateStyle = German", "german"),
        ("SET IntervalStyle = iso_8601", "iso_8601"),
        ("SET search_path = other", "other"),
        ("SET standard_conforming_strings = off", "standard_conforming_strings"),
        ("COPY t FROM 'rows.csv'", "a file"),
        ("COPY t TO PROGRAM 'true'", "PROGRAM"),
        ("COPY t FROM STDIN (FREEZE)", "FREEZE"),
        ("COPY t FROM STDIN (ENCODING 'latin1')", "latin1"),
        ("COPY t FROM STDIN WHERE a > 1", "WHERE"),
    ],
)
def test_refusals_name_the_thing(client, sql, named):
    sqlstate, text = client.refusal(sql)
    assert sqlstate == "0A000"
    assert named in text
    assert client.ask(SYNC) == [("Z", "I")]


def test_a_function_call_is_refused(client):
    assert client.ask(message("F", bytes(10))) == [("E", "0A000"), ("Z", "I")]


def test_a_statement_set_is_one_statement(client, numbers):
    client.sql(f"CREATE TABLE {numbers}_a (n INT); CREATE TABLE {numbers}_b (n INT)")
    insert = f"INSERT INTO {numbers}_{{}} SELECT n FROM {numbers} WHERE TRUE = CASE WHEN n > 0 THEN TRUE END;"
    for opening, sink in [("BEGIN STATEMENT SET;", "a"), ("EXECUTE STATEMENT SET BEGIN", "b")]:
        replies = client.ask(query(f"SELECT 1; {opening} {insert.format(sink)} END; SELECT 2"))
        assert letters(replies).replace("N", "") == "TDCCTDCZ", client.error
        eventually(lambda sink=sink: client.sql(f"SELECT n FROM {numbers}_{sink}") == [("1",)])


def test_statements_and_portals_are_bounded(client):
    client.send(b"".join(parse("", f"s{i}") for i in range(10001)))
    assert letters(client.ask(SYNC)) == "1" * 10000 + "EZ"
    assert letters(client.ask(b"".join(bind(statement="s7", portal=f"p{i}") for i in range(1001)) + SYNC)) == (
        "2" * 1000 + "EZ"
    )
    assert client.error["C"] == "54000"
    client.sql("DEALLOCATE s0; PREPARE another AS SELECT 1")


def test_an_insert_is_not_acknowledged_before_its_commit(client, other, numbers):
    client.send(run(f"INSERT INTO {numbers} VALUES (2)"))
    assert letters(client.read_until("2")) == "12"
    assert other.sql(f"SELECT n FROM {numbers}") == [("1",)]
    client.socket.setblocking(False)
    assert client.stream.peek() == b""
    client.socket.setblocking(True)
    assert client.ask(FLUSH, "C") == [("C", "INSERT 0 1")]
    assert other.sql(f"SELECT n FROM {numbers}") == [("1",)]
    assert client.ask(SYNC) == [("Z", "I")]
    assert other.sql(f"SELECT n FROM {numbers} ORDER BY n") == [("1",), ("2",)]


def test_replies_are_not_withheld_without_bound(client, other, numbers):
    many = f"SELECT REPEAT('x', 100000 * n) FROM (VALUES {', '.join(['(1)'] * 200)}) AS v (n)"
    client.send(query(f"INSERT INTO {numbers} VALUES (2); {many}"))
    assert client.read() == ("C", "INSERT 0 1")
    assert other.sql(f"SELECT count(*) FROM {numbers}") == [("2",)]
    assert sorted(letters(client.read_until())) == sorted("TNCZ" + "D" * 200)


def test_a_changed_result_asks_the_client_to_prepare_again(client, numbers):
    client.ask(parse(f"SELECT * FROM {numbers}", "s") + SYNC)
    client.sql(f"DROP TABLE {numbers}; CREATE TABLE {numbers} (n STRING)")
    assert client.ask(bind(statement="s") + execute() + SYNC)[-2] == ("E", "0A000")
    assert client.error["R"] == "RevalidateCachedQuery"


def test_subscribe_sends_rows_until_it_is_cancelled(client, other, numbers, view):
    assert client.ask(query(f"INSERT INTO {numbers} VALUES (1); SUBSCRIBE {view}"), "D")[-1][-1] == b"1"
    assert client.read()[-1] == b"1"
    client.cancel((client.key[0], client.key[1] ^ 1))
    other.sql(f"INSERT INTO {numbers} VALUES (2)")
    assert client.read()[-1] == b"2"
    client.cancel()
    assert client.read_until() == [("E", "57014"), ("Z", "I")]
    client.cancel()
    assert client.sql("SELECT 1") == [("1",)]


def test_a_full_server_still_takes_a_cancel_request(serve):
    with Client(serve("--max-connections", 1)) as client:
        client.sql("CREATE TABLE t (n INT)")
        assert letters(client.ask(query("COPY t FROM STDIN"), "G")) == "G"
        client.cancel()
        assert client.read_until() == [("E", "57014"), ("Z", "I")]


def test_a_part_of_an_endless_result_is_what_is_ready(client, other, numbers, view):
    client.sql(f"BEGIN; DECLARE c CURSOR FOR SUBSCRIBE {view}")
    assert letters(client.ask(query("FETCH 100 c"))) == "TDCZ"
    assert letters(client.ask(parse(f"SUBSCRIBE {view}") + bind(portal="p") + execute("p", 9) + SYNC)) == "12DsZ"
    client.send(query("FETCH ALL c"))
    other.sql(f"INSERT INTO {numbers} VALUES (2)")
    assert [reply[-1] for reply in client.read_until()[1:]] == [b"2", "FETCH 1", "T"]
    assert letters(client.ask(execute("p", 9) + SYNC)) == "DsZ"
    assert letters(client.ask(query("FETCH c"), "T")) == "T"
    client.cancel()
    assert client.read_until() == [("E", "57014"), ("Z", "E")]


def test_psycopg_streams_a_subscription(shared_server, view):
    with (
        shared_server.connect() as connection,
        pytest.raises(psycopg.errors.QueryCanceled),
        connection.cursor().copy(f"COPY (SUBSCRIBE {view}) TO STDOUT") as copy,
    ):
        assert copy.read_row()[-1] == "1"
        connection.cancel_safe()
        copy.read_row()


def test_a_reader_that_stalls_holds_up_nobody(client, other, numbers):
    client.sql(f"INSERT INTO {numbers} VALUES {', '.join(['(1)'] * 199)}")
    assert letters(client.ask(query(f"SELECT REPEAT('x', 100000 * n) FROM {numbers}"), "T")) == "T"
    assert other.sql("SELECT 1") == [("1",)]
    assert letters(client.read_until()) == "D" * 200 + "CZ"


def test_psycopg_with_pipelines_cursors_and_transactions(shared_server, numbers):
    with shared_server.connect(autocommit=False) as connection:
        connection.cursor().executemany(f"INSERT INTO {numbers} VALUES (%s)", [(n,) for n in range(2, 301)])
        connection.commit()
        connection.execute(f"INSERT INTO {numbers} VALUES (0)")
        connection.rollback()
        for n in range(8):
            assert connection.execute(f"SELECT count(*) FROM {numbers} WHERE n <= %s", [n]).fetchone() == (n,)
        with connection.cursor("named") as cursor:
            cursor.execute(f"SELECT n FROM {numbers} WHERE n > %s ORDER BY n", [50])
            cursor.scroll(10)
            assert [n for (n,) in cursor] == list(range(61, 301))
