"""SASL, TLS and grants on the Kafka port."""

import base64
import contextlib
import hashlib
import hmac
import ssl
import subprocess

import pytest
from confluent_kafka import Producer
from kafka import KafkaAdminClient
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from certificates import EC_KEY, make_certificate
from kafka_admin import create, delete, describe, grow, look_up, produce, replace, topic_names
from kafka_wire import TIMEOUT_SECONDS, Wire, batch
from serving import Server, eventually

ADMIN = {"WEIR_ADMIN_PASSWORD": "open-sesame"}
MECHANISMS = ["PLAIN", "SCRAM-SHA-256"]
BARE = None  # in place of a version of SaslAuthenticate


class RefusedError(Exception):
    pass


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"), *EC_KEY, "-nodes")


@pytest.fixture(scope="module")
def guarded(weir, tmp_path_factory, tls):
    with contextlib.closing(Server(weir.path, tmp_path_factory.mktemp("guarded") / "data", *tls, env=ADMIN)) as server:
        server.sql("CREATE USER ann PASSWORD 'pw'; GRANT WRITE ON 'ann*' TO ann; CREATE TABLE annals (a INT)")
        yield server


def exchange(wire, token, version):
    if version is BARE:
        wire.socket.sendall(len(token).to_bytes(4) + token)
        return wire.read(int.from_bytes(wire.read(4)))
    reply = wire(SaslAuthenticateRequest(auth_bytes=token), version)
    if reply.error_code:
        raise RefusedError(reply.error_code, reply.error_message)
    return reply.auth_bytes


def scram(wire, user, password, version):
    first = f"n={user},r=nonce"
    challenge = exchange(wire, f"n,,{first}".encode(), version).decode()
    parts = dict(part.split("=", 1) for part in challenge.split(","))
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), base64.b64decode(parts["s"]), int(parts["i"]))
    key, final = hmac.digest(salted, b"Client Key", "sha256"), f"c=biws,r={parts['r']}"
    transcript = f"{first},{challenge},{final}".encode()
    mask = hmac.digest(hashlib.sha256(key).digest(), transcript, "sha256")
    proof = base64.b64encode(bytes(a ^ b for a, b in zip(key, mask, strict=True)))
    signature = hmac.digest(hmac.digest(salted, b"Server Key", "sha256"), transcript, "sha256")
    assert exchange(wire, final.encode() + b",p=" + proof, version) == b"v=" + base64.b64encode(signature)


def shake_hands(server, mechanism="PLAIN", version=2):
    wire = Wire(server.kafka_port)
    assert wire(SaslHandshakeRequest(mechanism=mechanism), int(version is not BARE)).error_code == 0
    return wire


def authenticate(wire, user, password, mechanism="PLAIN", version=2):
    if mechanism == "PLAIN":
        assert exchange(wire, f"\0{user}\0{password}".encode(), version) == b""
    else:
        scram(wire, user, password, version)
    return wire


def log_in(server, user, password):
    return authenticate(shake_hands(server), user, password)


def is_closed(wire):
    return wire.socket.recv(1) == b""


@pytest.mark.parametrize("version", [BARE, 0, 1, 2])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_only_the_right_password_gets_in(guarded, mechanism, version):
    wire = authenticate(shake_hands(guarded, mechanism, version), "ann", "pw", mechanism, version)
    assert "annals" in topic_names(wire)
    for user in ("ann", "nobody"):
        wire = shake_hands(guarded, mechanism, version)
        with pytest.raises(ConnectionResetError if version is BARE else RefusedError) as caught:
            authenticate(wire, user, "wrong", mechanism, version)
        reason = f'password authentication failed for user "{user}"'
        assert version is BARE or caught.value.args == (58, reason)
        assert is_closed(wire)
        assert f"Kafka client 127.0.0.1:{wire.socket.getsockname()[1]}: {reason}\n" in guarded.stderr()


@pytest.mark.parametrize("token", [b"", b"ann", b"\0ann", b"\0ann\0", b"\0\0pw", b"admin\0ann\0pw", b"\0ann\0pw\0"])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_bad_token_is_refused(guarded, mechanism, token):
    wire = shake_hands(guarded, mechanism)
    assert wire(SaslAuthenticateRequest(auth_bytes=token), 2).error_code == 58
    assert is_closed(wire)


def test_nothing_is_served_before_a_login(guarded):
    for wire in (Wire(guarded.kafka_port), shake_hands(guarded)):
        assert wire(ApiVersionsRequest(), 3).error_code == 0
        wire.send(MetadataRequest(), 1)
        assert is_closed(wire)
    wire = shake_hands(guarded)
    wire.send(SaslAuthenticateRequest(auth_bytes=b"\0ann\0wrong"), 2)
    wire.send(SaslAuthenticateRequest(auth_bytes=b"\0ann\0pw"), 2)
    assert wire.receive().error_code == 58
    assert is_closed(wire)
    wire = Wire(guarded.kafka_port)
    wire.socket.sendall((20_000).to_bytes(4))
    assert is_closed(wire)


def test_steps_out_of_turn_and_other_mechanisms(guarded):
    plain, token = SaslHandshakeRequest(mechanism="PLAIN"), SaslAuthenticateRequest(auth_bytes=b"\0ann\0pw")
    for wire, request in [
        (Wire(guarded.kafka_port), token),
        (shake_hands(guarded), plain),
        (log_in(guarded, "ann", "pw"), plain),
        (log_in(guarded, "ann", "pw"), token),
    ]:
        assert wire(request, 1).error_code == 34
        assert is_closed(wire)
    reply = Wire(guarded.kafka_port)(SaslHandshakeRequest(mechanism="SCRAM-SHA-512"), 1)
    assert (reply.error_code, reply.mechanisms) == (33, MECHANISMS)


@pytest.mark.threads
def test_clients_that_leave_during_the_check_of_a_password(guarded):
    for wire in [shake_hands(guarded) for _ in range(20)]:
        wire.send(SaslAuthenticateRequest(auth_bytes=b"\0ann\0pw"), 2)
        wire.close()
    assert "annals" in topic_names(log_in(guarded, "ann", "pw"))


def test_an_open_server_takes_any_login_until_it_has_users(server):
    wire = log_in(server, "visitor", "anything")
    assert create(wire, "t").error_code == 0
    assert server.sql("SELECT user_name FROM weir.audit") == [("visitor",)]
    reply = Wire(server.kafka_port)(SaslHandshakeRequest(mechanism="SCRAM-SHA-256"), 1)
    assert (reply.error_code, reply.mechanisms) == (33, ["PLAIN"])
    server.sql("CREATE USER ann PASSWORD 'pw'")
    assert (topic_names(wire), produce(wire, "t", batch(b"a")).error_code) == ([], 29)


def test_anonymous_clients_read_and_write_and_administer_nothing(serve):
    server = serve("--allow-anonymous", env=ADMIN)
    for name, wire in [("a", Wire(server.kafka_port)), ("b", log_in(server, "anonymous", "x"))]:
        assert [create(wire, name).error_code, produce(wire, name, batch(b"a")).error_code] == [0, 0]
        assert delete(wire, name).error_code == 29
    with pytest.raises(RefusedError):
        log_in(server, "admin", "wrong")
    assert delete(log_in(server, "admin", "open-sesame"), "a").error_code == 0


def test_grants_apply_to_an_open_connection(guarded):
    def codes():
        calls = look_up(wire, "app-1", creates=True), describe(wire, "app-1"), produce(wire, "app-1", batch(b"a"))
        calls += create(wire, "app-2", only_check=True), grow(wire, "app-1", 2), replace(wire, "app-1", {})
        return [call.error_code for call in calls]

    guarded.sql("CREATE USER bob PASSWORD 'pw'")
    wire = log_in(guarded, "bob", "pw")
    assert (codes(), topic_names(wire)) == ([29] * 6, [])
    guarded.sql("GRANT READ ON 'app-*' TO bob")
    assert codes() == [3, 3, 29, 29, 29, 29]
    guarded.sql("GRANT WRITE ON 'app-*' TO bob")
    assert (codes(), topic_names(wire)) == ([0, 0, 0, 0, 29, 29], ["app-1"])
    found = look_up(wire, "app-1")
    assert found.authorized_operations == {3, 4, 5, 8, 10}
    assert delete(wire, topic_id=found.topic_id).error_code == create(wire, "annals").error_code == 29
    guarded.sql("GRANT ADMINISTER ON 'app-*' TO bob")
    assert codes() == [0] * 6
    guarded.sql("DROP USER bob; CREATE USER bob PASSWORD 'new'; GRANT ADMINISTER ON '*' TO bob")
    assert codes() == [29] * 6
    assert look_up(wire, None, topic_id=found.topic_id).error_code == 100


@pytest.mark.parametrize("protocol", ["SASL_PLAINTEXT", "SASL_SSL"])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_real_clients_log_in(guarded, tls, mechanism, protocol):
    address, topic = f"127.0.0.1:{guarded.kafka_port}", f"ann-{mechanism}-{protocol}"
    options = {"bootstrap.servers": address, "security.protocol": protocol, "ssl.ca.location": str(tls[1])}
    options |= {"sasl.mechanism": mechanism, "sasl.username": "ann", "sasl.password": "pw"}
    producer = Producer(options)
    producer.produce(topic, b"x" * 100_000)
    assert producer.flush(TIMEOUT_SECONDS) == 0

    # Debian's librdkafka repeats its SCRAM nonce.
    kcat = ["kcat", "-P", "-t", topic, *(f"-X{key}={value}" for key, value in options.items())]
    subprocess.run(kcat, input=b"line\n", check=True, timeout=TIMEOUT_SECONDS)

    admin = KafkaAdminClient(
        bootstrap_servers=address,
        security_protocol=protocol,
        ssl_cafile=str(tls[1]),
        sasl_mechanism=mechanism,
        sasl_plain_username="ann",
        sasl_plain_password="pw",
    )
    with contextlib.closing(admin):
        assert topic in admin.list_topics()
    assert guarded.sql("SELECT end_offset FROM weir.topics WHERE name = %s", [topic]) == [(2,)]


def with_tls(server, tls):
    wire = Wire(server.kafka_port)
    wire.socket = ssl.create_default_context(cafile=tls[1]).wrap_socket(wire.socket, server_hostname="127.0.0.1")
    return wire


def test_tls_can_be_required(serve, tls):
    server = serve(*tls, "--require-tls")
    assert create(with_tls(server, tls), "t").error_code == 0
    wire = Wire(server.kafka_port)
    wire.send(ApiVersionsRequest(), 0)
    assert is_closed(wire)
    assert "takes only connections with TLS" in server.stderr()


def test_tls_without_a_certificate_is_named_in_the_log(server, tls):
    with pytest.raises(ssl.SSLError):
        with_tls(server, tls)
    assert "it began TLS and the server has no certificate" in server.stderr()


def test_the_limits_on_connections_and_on_the_time_to_log_in(serve):
    server = serve("--max-connections", 1, "--login-timeout", "300ms", env=ADMIN)
    assert is_closed(Wire(server.kafka_port))
    assert "did not log in in time" in server.stderr()
    server.stop()
    server.args[-1] = "1 min"
    server.start()
    first = log_in(server, "admin", "open-sesame")
    assert is_closed(Wire(server.kafka_port))
    assert "too many clients" in server.stderr()
    first.close()

    def gets_in():
        with contextlib.suppress(ConnectionError):
            return log_in(server, "admin", "open-sesame")

    assert topic_names(eventually(gets_in)) == []
