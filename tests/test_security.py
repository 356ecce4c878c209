"""Logins, TLS, and `weir user`."""

import socket
import ssl
import struct
import subprocess

import psycopg
import pytest

from certificates import EC_KEY, make_certificate
from serving import FREE_PORTS, TIMEOUT_SECONDS

ADMIN = {"WEIR_ADMIN_PASSWORD": "open-sesame"}
SSL_REQUEST = struct.pack("!II", 8, 80877103)


def psql(server, *commands, user=None, password=None, more=""):
    arguments = [argument for command in commands for argument in ("-c", command)]
    command = ["psql", "-X", "-At", "-w", f"{server.dsn(user, password)} {more}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def refusal(server, *args, **more):
    with pytest.raises(psycopg.OperationalError) as caught:
        server.connect(*args, **more).close()
    return str(caught.value)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"), *EC_KEY, "-nodes", "-sha384")


def test_loopback_is_open_until_there_is_a_user(server):
    with server.connect("anyone") as connection:
        connection.execute("CREATE USER ann PASSWORD 'pw'; GRANT ADMINISTER ON '*' TO ann")
    assert "no password supplied" in refusal(server, "anyone")
    assert psql(server, "SELECT 1", user="ann", password="pw").stdout == "1\n"


@pytest.mark.parametrize("address", ["0.0.0.0", "::"])
def test_another_address_is_refused_without_users(weir, tmp_path, address):
    result = weir("serve", "--listen", address, *FREE_PORTS, cwd=tmp_path)
    assert result.code == 2
    assert result.err.startswith("ERROR:  a server that other machines can reach needs users, and there are none\n")


def test_the_admin_password_makes_only_the_first_user(weir, serve, tmp_path, monkeypatch):
    server = serve(env=ADMIN)
    server.sql("CREATE USER ann PASSWORD 'pw'")
    server.stop()
    server.env["WEIR_ADMIN_PASSWORD"] = "another"
    server.start()
    assert [row[0] for row in server.sql("SHOW USERS")] == ["admin", "ann"]
    assert "FATAL" in refusal(server, "admin", "another")

    monkeypatch.setenv("WEIR_ADMIN_PASSWORD", "")
    empty = weir("serve", *FREE_PORTS, cwd=tmp_path)
    assert (empty.code, empty.err) == (2, "ERROR:  WEIR_ADMIN_PASSWORD: a password cannot be empty\n")


def test_a_wrong_password_and_an_unknown_user_look_alike(serve):
    server = serve(env=ADMIN)
    wrong = refusal(server, "admin", "guess")
    assert "password authentication failed" in wrong
    assert refusal(server, "nobody", "guess") == wrong.replace("admin", "nobody")
    refusal(server, "x\nweir: \x1b[1mforged", "guess")
    events = [line for line in server.stderr().split("\n") if "authentication failed" in line]
    assert len(events) == 3
    assert all(event.startswith("weir: PostgreSQL client 127.0.0.1:") for event in events)
    assert r"x\nweir: \x1b[1mforged" in events[2]


def test_passwords_are_prepared_as_libpq_prepares_them(serve):
    server = serve(env=ADMIN)
    passwords = ["it's \\", "I\u00adX \u2168\u00a0", "e\u0301", "a\u200bb", "\u00aa\U0001f600", "\u0627\u00b9"]
    passwords += ["\u00ad", "\u05d0\u05d1", "\uff21\u3000\u6771"]
    failed = []
    for number, password in enumerate(passwords):
        server.sql(f"CREATE USER u{number} PASSWORD '{password.replace(chr(39), chr(39) * 2)}'")
        try:
            server.connect(f"u{number}", password).close()
        except psycopg.OperationalError:
            failed.append(ascii(password))
    assert not failed


def test_a_verifier_stands_for_its_password(serve):
    server = serve(env=ADMIN)
    with server.connect() as connection:
        verifier = connection.pgconn.encrypt_password(b"never sent", b"ann", b"scram-sha-256").decode()
        connection.execute(f"CREATE USER ann PASSWORD '{verifier}'")
    assert psql(server, "SELECT 1", user="ann", password="never sent").stdout == "1\n"
    assert "FATAL" in refusal(server, "ann", verifier)


def test_no_password_is_stored_or_shown(weir, serve):
    env = {"WEIR_ADMIN_PASSWORD": "sesame-1", "FROM_ENV": "sesame-2"}
    init = "CREATE USER ann PASSWORD 'sesame-3'; CREATE USER bob PASSWORD '${env:FROM_ENV}';\n"
    server = serve(env=env, init=init)
    server.connect("bob", "sesame-2").close()
    refusal(server, "ann", "sesame-4")
    commands = ["ALTER USER ann PASSWORD 'sesame-5'", "SHOW USERS", "SELECT * FROM weir.audit"]
    shown = psql(server, *commands)
    assert (shown.returncode, shown.stderr) == (0, "")
    assert "ALTER USER" in shown.stdout.split("\n", 1)[1]
    with pytest.raises(psycopg.Error) as caught:
        server.sql("CREATE USER cy PASSWORD sesame_6")
    server.kill()

    server.args[0].write_text(init + "CREATE USER di PASSWORD 'sesame-7' SUPERUSER;")
    mistake = weir("serve", server.args[0], "--data", server.data_dir, *FREE_PORTS)
    assert mistake.code == 2
    assert "LINE 2: CREATE USER di PASSWORD ****" in mistake.err
    assert "sesame" not in shown.stdout + caught.value.diag.message_primary + server.stderr() + mistake.err
    assert server.data_dir.stat().st_mode & 0o777 == 0o700
    stored = [path.read_bytes() for path in server.data_dir.rglob("*") if path.is_file()]
    assert any(b"bob" in content for content in stored)
    assert not any(b"sesame" in content for content in stored)


@pytest.mark.threads
def test_tls_is_verified_and_bound_to_the_login(serve, tls):
    server = serve(*tls, env=ADMIN)
    strict = {"sslmode": "verify-full", "sslrootcert": tls[1], "channel_binding": "require"}
    for version in ("TLSv1.2", "TLSv1.3"):
        with server.connect(**strict, ssl_max_protocol_version=version) as connection:
            text = "0123456789" * 300_000
            assert connection.execute("SELECT %s", [text]).fetchone() == (text,)
    assert "password authentication failed" in refusal(server, "admin", "guess", **strict)
    for more in ("channel_binding=require", "sslmode=require channel_binding=disable", "sslmode=disable"):
        assert psql(server, "SELECT 1", more=more).stdout == "1\n"


def test_a_certificate_that_has_no_binding_still_serves(serve, tmp_path):
    server = serve(*make_certificate(tmp_path / "tls", "-newkey", "ed25519", "-nodes"), env=ADMIN)
    assert psql(server, "SELECT 1", more="sslmode=require channel_binding=disable").stdout == "1\n"


def test_tls_can_be_required_and_is_never_pretended(serve, tls):
    assert "does not support SSL" in refusal(serve(), sslmode="require")
    server = serve(*tls, "--require-tls")
    assert "TLS" in refusal(server, sslmode="disable")
    assert server.sql("SELECT 1") == [(1,)]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_old_tls_and_plain_text_after_the_request_are_refused(serve, tls):
    server = serve(*tls)
    old = ssl.create_default_context(cafile=tls[1])
    old.set_ciphers("ALL:@SECLEVEL=0")
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    with socket.create_connection((server.host, server.port), TIMEOUT_SECONDS) as client:
        client.sendall(SSL_REQUEST)
        assert client.recv(1) == b"S"
        with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"):
            old.wrap_socket(client, server_hostname=server.host)
    assert "TLS failed: unsupported protocol" in server.stderr()

    with socket.create_connection((server.host, server.port), TIMEOUT_SECONDS) as client:
        client.sendall(SSL_REQUEST + struct.pack("!IHH", 16, 3, 0) + b"user\0x\0\0")
        with client.makefile("rb") as stream:
            assert b"server_version" not in stream.read()
    assert server.sql("SELECT 1") == [(1,)]


def test_unusable_tls_files_are_named(weir, tls, tmp_path):
    other = make_certificate(tmp_path / "other", *EC_KEY, "-nodes")
    locked = make_certificate(tmp_path / "locked", *EC_KEY, "-passout", "pass:secret")
    for certificate, key, error in [
        ("missing.pem", tls[3], "cannot use missing.pem as a PEM certificate: No such file or directory"),
        (tls[3], tls[3], f"cannot use {tls[3]} as a PEM certificate: no start line"),
        (tls[1], other[3], f"cannot use {other[3]} as the PEM key of {tls[1]}: key values mismatch"),
        (locked[1], locked[3], f"cannot use {locked[3]} as the PEM key of {locked[1]}: it has a passphrase"),
    ]:
        result = weir("serve", *FREE_PORTS, "--tls-cert", certificate, "--tls-key", key, cwd=tmp_path)
        assert (result.code, result.err) == (1, f"ERROR:  {error}\n")


def test_weir_user_changes_a_stopped_server(weir, server):
    def user(*args, stdin=""):
        return weir("user", *args, "--data", server.data_dir, stdin=stdin)

    running = user("list")
    assert running.code == 1
    assert "Stop the server" in running.err
    server.stop()
    odd = "O'Brien `x`; DROP"
    assert user("add", odd, stdin="\ufeff it's \r\n").code == 0
    assert user("add", "root", stdin="lost").code == 0
    assert user("password", "root", "--admin", stdin="found\n").code == 0
    assert user("add", "gone", "--admin", stdin="pw").code == 0
    assert user("remove", "gone").code == 0
    for args, stdin, error in [
        (("add", "root"), "pw", "exists"),
        (("remove", "gone"), "", "gone"),
        (("add", "x"), "", "standard input must hold the password"),
        (("add", "x"), "a\nb\n", "standard input must hold the password"),
        (("add", "x"), "pw".encode("utf-16"), "UTF-8"),
        (("add", "x", "sesame"), "", "A password is asked for"),
        (("remove", "root", "--admin"), "", "--admin goes only with"),
    ]:
        result = user(*args, stdin=stdin)
        assert result.code == 2
        assert error in result.err
        assert "sesame" not in result.err
    assert [next(iter(row.values())) for row in user("list").rows] == [odd, "root"]

    server.start()
    server.connect(odd, " it's ").close()
    with server.connect("root", "found") as connection:
        connection.execute("CREATE USER one_more PASSWORD 'pw'")


def test_weir_user_makes_no_folder_to_list(weir, tmp_path):
    assert weir("user", "list", cwd=tmp_path).code == 1
    assert not list(tmp_path.iterdir())


def test_a_table_keeps_the_reference_to_a_secret_and_never_its_value(serve, tmp_path):
    (tmp_path / "sesame.csv").write_text("7\n")
    (tmp_path / "secret").write_text(f"{tmp_path}/sesame.csv\r\n")
    references = {"a": "${env:WHERE}", "b": f"${{file:{tmp_path}/secret}}"}
    table = "CREATE TABLE {} (n INT) WITH ('connector' = 'filesystem', 'format' = '${{FORMAT}}', 'path' = '{}');"
    init = "".join(table.format(*pair) for pair in references.items())
    server = serve("--set", "FORMAT=csv", init=init, env={"WHERE": tmp_path / "sesame.csv"})
    for name, reference in references.items():
        assert server.sql(f"SELECT * FROM {name}") == [(7,)]
        assert reference in server.sql(f"SHOW CREATE TABLE {name}")[0][0]
    (tmp_path / "sesame.csv").unlink()
    with pytest.raises(psycopg.Error, match="env:WHERE") as caught:
        server.sql("SELECT * FROM a")
    server.stop()
    assert "sesame" not in str(caught.value) + server.stderr()
    assert not any(b"sesame" in path.read_bytes() for path in server.data_dir.rglob("*") if path.is_file())
