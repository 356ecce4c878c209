"""`weir sql`."""

import json
import os
import pty
import signal
import socket
import subprocess
import termios

import pytest

from serving import TIMEOUT_SECONDS, eventually

EVERY_TYPE = """SELECT TRUE AS b, CAST(-3 AS TINYINT) AS tiny, 9223372036854775807 AS big, 1.50 AS d, 1e-7 AS f,
    CAST(0.1 AS FLOAT) AS single, CAST('NaN' AS DOUBLE) AS nan, 'é "q", \n' AS s, CAST(NULL AS INT) AS nothing,
    X'00ff' AS raw, DATE '2026-03-02' AS `day`, TIME '08:00:01' AS t, TIMESTAMP '2026-03-02 08:00:00.120' AS ts,
    CAST(TIMESTAMP '2026-03-02 08:00:00' AS TIMESTAMP_LTZ(3)) AS ltz, INTERVAL '36' HOUR AS hours,
    INTERVAL '14' MONTH AS months, ARRAY['a,b', NULL] AS texts, ARRAY[1.5, 2.0] AS numbers"""
NESTED = ", MAP['k', ARRAY[1]] AS m, ROW(1, TIMESTAMP '2026-03-02 08:00:00.000') AS r"
TOTALS = """CREATE TABLE sales (shop STRING, amount INT);
CREATE MATERIALIZED VIEW totals AS SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop;
INSERT INTO sales VALUES ('a', 1);"""


@pytest.fixture
def server(serve, monkeypatch):
    server = serve(init=TOTALS)
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGPORT", str(server.port))
    return server


def test_rows_look_as_they_do_in_weir_run(weir, server):
    zone = "SET 'table.local-time-zone' = 'Asia/Kolkata';"
    for shape, more in [("table", NESTED), ("json", NESTED), ("csv", "")]:
        sql = f"{zone} {EVERY_TYPE}{more}; SELECT 1 AS no_rows WHERE FALSE"
        local, remote = (weir(command, "-e", sql, "--format", shape) for command in ("run", "sql"))
        assert (local.code, remote.code, remote.err) == (0, 0, "")
        assert remote.out == local.out


def test_a_long_result_comes_whole(weir, server):
    server.sql("INSERT INTO sales VALUES " + ", ".join(f"('b', {n})" for n in range(5000)))
    rows = weir("sql", "-e", "SELECT amount FROM sales WHERE shop = 'b' ORDER BY amount").rows
    assert rows == [{"amount": n} for n in range(5000)]


def test_a_script_runs_up_to_its_first_error(weir, server, tmp_path):
    script = tmp_path / "script.sql"
    script.write_bytes(
        "\ufeffINSERT INTO sales VALUES ('${SHOP};', 2);; -- a ; in a comment\r\n"
        "SELECT 'é', totl FROM totals;\r\nINSERT INTO sales VALUES ('never', 3);".encode()
    )
    result = weir("sql", script, "--set", "SHOP=é")
    assert result.code == 2
    assert result.err.split("\n")[1:3] == ["LINE 2: SELECT 'é', totl FROM totals;", " " * 20 + "^"]
    assert weir("sql", stdin="SELECT shop FROM totals ORDER BY total").rows == [{"shop": "a"}, {"shop": "é;"}]


def test_a_statement_set_is_one_statement(weir, server):
    sql = """CREATE TABLE x (n INT); CREATE TABLE y (n INT);
        CREATE JOB both_ways AS EXECUTE STATEMENT SET BEGIN
            INSERT INTO x SELECT amount FROM sales; INSERT INTO y SELECT -amount FROM sales;
        END; SELECT 1 AS done"""
    assert weir("sql", "-e", sql).rows == [{"done": 1}]
    assert eventually(lambda: server.sql("SELECT * FROM y")) == [(-1,)]


def test_the_status_says_whose_fault_it_was(weir, server):
    for sql, code, text in [
        ("SELEC 1", 2, "SELEC"),
        ("SELECT 'open", 2, "never closed"),
        ("SELECT 1\0; DROP TABLE sales", 2, "zero byte"),
        ("COPY sales FROM STDIN", 2, "COPY FROM STDIN is not supported when"),
        ("SELECT 1 / (amount - 1) FROM sales", 1, "division by zero"),
        ("-- nothing", 0, ""),
    ]:
        result = weir("sql", stdin=sql)
        assert (result.code, result.out) == (code, "")
        assert text in result.err
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        refused = weir("sql", "--port", not_listening.getsockname()[1], "-e", "SELECT 1")
    assert refused.code == 1
    assert "Connection refused" in refused.err


def test_copy_goes_through_standard_input_and_output(weir, server):
    assert weir("sql", "-e", "COPY sales FROM STDIN (FORMAT csv)", stdin='"b,c",2\n').code == 0
    copied = weir("sql", "-e", "COPY (SELECT * FROM totals ORDER BY total) TO STDOUT (FORMAT csv)")
    assert copied.out == 'a,1\n"b,c",2\n'


def test_it_logs_in_with_the_password_of_the_environment(weir, server, monkeypatch):
    server.sql("CREATE USER ann PASSWORD 'pw'")
    command = ("sql", "--host", "localhost", "--user", "ann", "-e", "SELECT 1 AS n")
    without = weir(*command)
    assert (without.code, without.err.split("\n")[1]) == (1, "HINT:  Set PGPASSWORD, or use ~/.pgpass.")
    monkeypatch.setenv("PGPASSWORD", "pw")
    assert weir(*command).rows == [{"n": 1}]


@pytest.mark.parametrize(("ending", "code"), [("interrupt", 0), ("closed pipe", 0), ("server stops", 1)])
def test_subscribe_prints_each_change_as_it_comes(weir, server, ending, code):
    client = subprocess.Popen([weir.path, "sql", "-e", "SUBSCRIBE totals"], stdout=subprocess.PIPE)
    try:
        assert json.loads(client.stdout.readline())["shop"] == "a"
        server.sql("INSERT INTO sales VALUES ('b', 2)")
        assert json.loads(client.stdout.readline())["shop"] == "b"
        if ending == "interrupt":
            client.send_signal(signal.SIGINT)
        elif ending == "closed pipe":
            client.stdout.close()
            server.sql("INSERT INTO sales VALUES ('c', 3)")
        else:
            server.stop()
        assert client.wait(TIMEOUT_SECONDS) == code
    finally:
        client.kill()
        client.stdout.close()


def test_on_a_terminal_it_prompts_and_goes_on_after_errors(weir, server):
    keyboard, terminal = pty.openpty()
    modes = termios.tcgetattr(terminal)
    modes[3] &= ~termios.ECHO
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    client = subprocess.Popen(
        [weir.path, "sql"], stdin=terminal, stdout=terminal, stderr=terminal, env=os.environ | {"NO_COLOR": "1"}
    )
    os.close(terminal)

    def answer(typed, until="weir> "):
        os.write(keyboard, typed.encode())
        shown = b""
        while until.encode() not in shown:
            shown += os.read(keyboard, 4096)
        return shown.decode().replace("\r", "")

    try:
        answer("")
        assert answer("SELECT 'a;\n", "... ") == "  ... "
        assert answer("' AS s;\n") == "s\n────\na;\\n\nweir> "
        assert "ERROR:" in answer("SELECT nothing;\n")
        assert "SHOW TABLES" in answer("\\dt\n")
        assert answer("INSERT INTO sales VALUES ('bb', 2);\n") == "INSERT 0 1\nweir> "
        answer("SUBSCRIBE totals;\n", "bb")
        client.send_signal(signal.SIGINT)
        assert "ERROR" not in answer("")
        os.write(keyboard, b"\\q\n")
        assert client.wait(TIMEOUT_SECONDS) == 0
    finally:
        client.kill()
        os.close(keyboard)
