"""`weir serve` as an operator meets it: options, starting and stopping, INIT.sql, limits and cost."""

import contextlib
import signal
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from serving import FREE_PORTS, TIMEOUT_SECONDS, Server, counter, eventually, sleeps_for

TOTALS = """CREATE TABLE sales (shop STRING, amount INT);
CREATE MATERIALIZED VIEW totals AS SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop;
"""


def message(letter, body):
    return letter + struct.pack("!I", len(body) + 4) + body


def dial(server):
    return socket.create_connection((server.host, server.port), TIMEOUT_SECONDS)


def log_in(server):
    client = dial(server)
    client.sendall(message(b"", struct.pack("!HH", 3, 0) + b"user\0weir\0\0"))
    received = b""
    while not received.endswith(message(b"Z", b"I")):
        received += (more := client.recv(4096))
        assert more, received
    return client


def read_to_end(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def try_connect(server):
    with contextlib.suppress(psycopg.OperationalError):
        return server.connect()


@pytest.mark.parametrize(
    ("args", "error"),
    [
        ("--http-port 7480", "the HTTP protocol is not supported, so --http-port can only be off"),
        *(
            (f"--advertise {bad}", f'--advertise takes HOST or HOST:PORT, such as weir.example:9092, not "{bad}"')
            for bad in ("PLAINTEXT://a:1", "a:0", "a:65536", "a:", ":1", "[]", "a:1,b:2")
        ),
        ("--http-port 0", "the HTTP protocol is not supported, so --http-port can only be off"),
        ("--config weir.conf", "--config is not supported"),
        ("--pg-port 65536", '--pg-port takes a number from 0 to 65535, not "65536"'),
        ("--listen 127.0.0.1:80", '--listen takes an address such as 127.0.0.1, 0.0.0.0 or ::, not "127.0.0.1:80"'),
        ("--max-message 1K", '--max-message takes a size from 16K to 1G, not "1K"'),
        ("--login-timeout 10", '--login-timeout takes a time of up to a day, such as 10s or 500ms, not "10"'),
        ("--tls-cert a.pem", "--tls-cert and --tls-key go together"),
        ("--require-tls", "--require-tls needs --tls-cert and --tls-key"),
        ("--data=", "--data takes a path, which cannot be empty"),
        ("a.sql b.sql", "weir serve takes at most one file of SQL"),
        ("a.sql", "cannot read a.sql: No such file or directory"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_made(weir, tmp_path, args, error):
    result = weir("serve", *args.split(), cwd=tmp_path)
    assert (result.code, result.err.split("\n")[0]) == (2, f"ERROR:  {error}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly_and_clients_are_told(serve, number):
    server = serve("--kafka-port=off", "--mqtt-port=off", "--amqp-port=off", "--http-port=off", init=TOTALS)
    server.sql("INSERT INTO sales VALUES ('a', 1), ('a', 2)")
    client = log_in(server)
    server.stop(number)
    assert b"C57P01\0" in read_to_end(client)
    assert f"weir: listening for PostgreSQL clients on 127.0.0.1:{server.port}\nweir: stopping\n" in server.stderr()
    server.start()
    assert server.sql("SELECT * FROM totals") == [("a", 3)]


def test_a_folder_or_a_port_serves_one_server(weir, server, tmp_path):
    same_folder = weir("serve", "--data", server.data_dir, *FREE_PORTS)
    assert same_folder.code == 1
    assert "another weir is using" in same_folder.err
    others_off = ["--kafka-port=off", "--mqtt-port=off", "--amqp-port=off"]
    same_port = weir("serve", "--data", tmp_path / "other", *others_off, "--pg-port", server.port)
    assert (same_port.code, same_port.err) == (
        1,
        f"ERROR:  cannot listen for PostgreSQL clients on 127.0.0.1:{server.port}: address already in use\n",
    )
    assert server.sql("SELECT 1") == [(1,)]


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


@pytest.mark.parametrize(
    "address", ["127.0.0.2", pytest.param("::1", marks=pytest.mark.skipif(not has_ipv6(), reason="IPv6 is off"))]
)
def test_it_listens_where_it_is_told(serve, address):
    server = serve("--listen", address)
    assert server.host == address
    assert server.sql("SELECT 1") == [(1,)]


def test_init_runs_each_statement_once(weir, serve):
    server = serve("--set", "SHOP=it's", init=TOTALS + "INSERT INTO sales VALUES ('${SHOP}', 1);\n")
    assert server.sql("SELECT * FROM totals") == [("it's", 1)]
    server.stop()
    init = server.args[0]
    init.write_text(init.read_text() + "INSERT INTO sales VALUES ('new', 2);\n")
    server.start()
    assert server.sql("SELECT * FROM totals ORDER BY total") == [("it's", 1), ("new", 2)]
    server.stop()

    init.write_text(init.read_text().replace("SUM", "MAX"))
    changed = weir("serve", *server.args, "--data", server.data_dir, *FREE_PORTS)
    assert changed.code != 0
    assert "OR REPLACE" in changed.err
    assert "listening" not in changed.err


def test_a_mistake_in_init_is_shown_in_its_line(weir, tmp_path):
    (tmp_path / "init.sql").write_text(TOTALS.replace("SUM(amount)", "SUM(amont)"))
    result = weir("serve", "init.sql", *FREE_PORTS, cwd=tmp_path)
    assert result.code == 2
    _, line, caret, hint, _ = result.err.split("\n")
    assert line.startswith("LINE 2: CREATE MATERIALIZED VIEW")
    assert line[caret.index("^") :].startswith("amont)")
    assert "amount" in hint


def test_connections_past_the_limit_are_refused(serve):
    server = serve("--max-connections", 2)
    with server.connect() as first:
        with server.connect(), pytest.raises(psycopg.OperationalError, match="too many"):
            server.connect()
        with eventually(lambda: try_connect(server)) as third:
            assert third.execute("SELECT 3").fetchone() == (3,)
        assert first.execute("SELECT 1").fetchone() == (1,)


def test_connections_leave_the_database_its_descriptors(weir, tmp_path):
    wrapper = tmp_path / "limited"
    wrapper.write_text(f'#!/bin/sh\nulimit -n 160\nexec "{weir.path}" "$@"\n')
    wrapper.chmod(0o755)
    with contextlib.closing(Server(wrapper, tmp_path / "data")) as server, contextlib.ExitStack() as clients:
        assert "the limit of 160 open files allows 16 connections, not 15000" in server.stderr()
        connection = clients.enter_context(server.connect())
        for _ in range(170):
            clients.enter_context(dial(server))
        eventually(lambda: "closed without an answer" in server.stderr())
        connection.execute(TOTALS + "INSERT INTO sales VALUES ('a', 1)")
        assert connection.execute("SELECT * FROM totals").fetchall() == [("a", 1)]


def test_messages_past_the_limit_are_refused(serve):
    server = serve("--max-message", "100K")
    assert server.sql("SELECT CHAR_LENGTH(%s)", ["x" * 100_000]) == [(100_000,)]
    with pytest.raises(psycopg.Error, match="limit"):
        server.sql("SELECT CHAR_LENGTH(%s)", ["x" * 3_000_000])
    before_login = dial(server)
    before_login.sendall(struct.pack("!IHH", 50_000, 3, 0))
    assert b"FATAL" in read_to_end(before_login)


def test_only_a_client_that_has_not_logged_in_runs_out_of_time(serve):
    server = serve("--login-timeout", "300ms")
    with eventually(lambda: try_connect(server)) as connection:
        silent = dial(server)
        port = silent.getsockname()[1]
        assert read_to_end(silent) == b""
        assert f"PostgreSQL client 127.0.0.1:{port}: closed, since it did not log in in time\n" in server.stderr()
        assert connection.execute("SELECT 1").fetchone() == (1,)


def resting_megabytes(server):
    eventually(lambda: sleeps_for(server, 0.1), "the server to stop working")
    return counter(f"/proc/{server.pid}/status", "VmRSS") >> 10


@pytest.mark.parametrize("query", [b"SELECT * FROM wide", b"SELECT a.text FROM wide a, wide b"])
def test_a_reader_that_stalls_costs_bounded_memory(serve, query):
    server = serve(
        env={"ASAN_OPTIONS": "quarantine_size_mb=0"},
        init=f"""CREATE TABLE numbers (n INT);
        INSERT INTO numbers VALUES {", ".join(f"({n})" for n in range(1000))};
        CREATE MATERIALIZED VIEW wide AS SELECT n, REPEAT('x', 1000) AS text FROM numbers;""",
    )
    assert eventually(lambda: len(server.sql("SELECT * FROM wide")) == 1000)
    before = resting_megabytes(server)
    with log_in(server) as client:
        client.sendall(message(b"Q", query + b"\0") * 1000)  # a gigabyte or more, if it were all answered
        assert client.recv(1) == b"T"
        assert resting_megabytes(server) - before < 64
        assert server.sql("SELECT COUNT(*) FROM wide") == [(1000,)]


def test_a_subscriber_that_stalls_costs_bounded_memory(serve):
    server = serve(
        env={"ASAN_OPTIONS": "quarantine_size_mb=0"},
        init="""CREATE TABLE numbers (n INT);
        CREATE MATERIALIZED VIEW wide AS SELECT MAX(n) AS n, REPEAT('x', 100000) AS text FROM numbers;""",
    )
    with server.connect() as writer, contextlib.ExitStack() as stack:

        def change(numbers):
            for n in numbers:
                writer.execute("INSERT INTO numbers VALUES (%s)", [n])
                assert writer.execute("SELECT n FROM wide").fetchall() == [(n,)]

        change(range(50))
        before = resting_megabytes(server)
        for _ in range(20):
            client = stack.enter_context(log_in(server))
            client.sendall(message(b"Q", b"SUBSCRIBE wide\0"))
            assert client.recv(1) == b"T"
        change(range(50, 200))  # 30 MB for each
        assert resting_megabytes(server) - before < 150


def test_a_subscriber_that_stalls_holds_up_nobody_and_misses_nothing(serve):
    server = serve(
        init="""CREATE TABLE numbers (n INT);
        CREATE MATERIALIZED VIEW wide AS SELECT MAX(n) AS n, REPEAT('x', 1000000) AS text FROM numbers;""",
    )
    with server.connect() as writer, server.connect() as reader:

        def change(n):
            writer.execute("INSERT INTO numbers VALUES (%s)", [n])
            assert writer.execute("SELECT n FROM wide").fetchall() == [(n,)]

        change(1000)
        with contextlib.closing(reader.cursor().stream("SUBSCRIBE wide")) as changes:
            assert 1000 in next(changes)
            for n in range(1001, 1016):
                change(n)
            for n in range(1001, 1016):
                assert any(n in row for row in changes)


def test_an_idle_server_sleeps(serve):
    server = serve(init=TOTALS)
    with server.connect() as connection:
        connection.execute("INSERT INTO sales VALUES ('a', 1)")
        assert connection.execute("SELECT * FROM totals").fetchall() == [("a", 1)]
        assert eventually(lambda: sleeps_for(server, 1.1), "a second without a wake-up")


def test_a_key_lookup_takes_one_read_and_one_write(serve):
    server = serve(init=TOTALS + "INSERT INTO sales VALUES ('a', 1)")
    io = f"/proc/{server.pid}/task/{server.pid}/io"
    with server.connect(prepare_threshold=0) as connection:

        def look_up():
            return connection.execute("SELECT total FROM totals WHERE shop = %s", ["a"]).fetchall()

        look_up()
        before = counter(io, "syscr") + counter(io, "syscw")
        assert all(look_up() == [(1,)] for _ in range(500))
        assert counter(io, "syscr") + counter(io, "syscw") - before < 2 * 500 + 100


@pytest.mark.threads
def test_many_clients_at_once_and_a_stop_under_load(serve):
    server = serve("--threads", 3, init=TOTALS)

    def sell(shop):
        with server.connect() as connection:
            for count in range(1, 21):
                connection.execute("INSERT INTO sales VALUES (%s, 1)", [shop])
                assert connection.execute("SELECT total FROM totals WHERE shop = %s", [shop]).fetchone() == (count,)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(sell, "abcdef"))
    with subprocess.Popen(
        ["psql", "-X", "-At", server.dsn(), "-c", "SELECT 'started'", "-c", "SUBSCRIBE totals"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as psql:
        assert psql.stdout.readline() == b"started\n"
        server.stop()
    server.start()
    assert server.sql("SELECT SUM(total) FROM totals") == [(120,)]
