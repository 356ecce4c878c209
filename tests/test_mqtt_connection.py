"""How MQTT clients reach the server: stock clients, TLS, WebSocket, logins and grants, and packets that are wrong."""

import contextlib
import queue
import socket
import ssl
import subprocess

import paho.mqtt.client as paho
import pytest

import amqp_wire
from certificates import EC_KEY, make_certificate
from mqtt_wire import (
    AUTH,
    CONNACK,
    CONNECT,
    DISCONNECT,
    KEPT,
    PINGREQ,
    PINGRESP,
    PUBACK,
    PUBLISH,
    PUBREL,
    SUBSCRIBE,
    UNSUBSCRIBE,
    connect,
    frame,
    packet,
    properties,
    publish,
    sized,
    u16,
    upgrade_request,
    will,
)
from serving import TIMEOUT_SECONDS, Server

MALFORMED, PROTOCOL_ERROR, NOT_AUTHORIZED = 0x81, 0x82, 0x87

BAD_PACKETS = {
    "type 0": (b"\0\0", PROTOCOL_ERROR),
    "a server's packet": (packet(PINGRESP), PROTOCOL_ERROR),
    "second CONNECT": (connect(), PROTOCOL_ERROR),
    "AUTH": (packet(AUTH), PROTOCOL_ERROR),
    "length of five bytes": (b"\x30\xff\xff\xff\xff\x01", MALFORMED),
    "too large": (b"\x30\xff\xff\xff\x7f", 0x95),
    "PINGREQ with a body": (packet(PINGREQ, b"x"), MALFORMED),
    "PUBREL's flags": (packet(PUBREL, u16(1), flags=0), MALFORMED),
    "short PUBACK": (packet(PUBACK, b"x"), MALFORMED),
    "QoS 3": (publish("a", qos=3), MALFORMED),
    "DUP at QoS 0": (publish("a", dup=True), MALFORMED),
    "packet id 0": (publish("a", qos=1, number=0), MALFORMED),
    "topic past the end": (packet(PUBLISH, u16(9) + b"a"), MALFORMED),
    "topic not UTF-8": (publish(b"\xed\xa0\x80"), MALFORMED),
    "topic with NUL": (publish("a\0"), MALFORMED),
    "topic with a line break": (publish("a\r"), MALFORMED),
    "content type with a non-character": (publish("a", content_type="\U0001fffe"), MALFORMED),
    "topic with a wildcard": (publish("a/+"), 0x90),
    "no topic": (publish(""), PROTOCOL_ERROR),
    "alias 0": (publish("a", alias=0), 0x94),
    "alias too high": (publish("a", alias=257), 0x94),
    "alias not set": (publish("", alias=1), PROTOCOL_ERROR),
    "repeated property": (publish("a", content_type=["a", "b"]), PROTOCOL_ERROR),
    "property out of place": (publish("a", session_expiry=1), MALFORMED),
    "unknown property": (packet(PUBLISH, sized("a") + b"\x02\x7f\0"), MALFORMED),
    "user property not UTF-8": (publish("a", users=[("a", b"\xff")]), MALFORMED),
    "payload format 2": (publish("a", payload_format=2), PROTOCOL_ERROR),
    "response topic with a wildcard": (publish("a", response_topic="#"), PROTOCOL_ERROR),
    "identifier from a client": (publish("a", subscription_id=1), PROTOCOL_ERROR),
    "SUBSCRIBE to nothing": (packet(SUBSCRIBE, u16(1) + b"\0"), PROTOCOL_ERROR),
    "UNSUBSCRIBE from nothing": (packet(UNSUBSCRIBE, u16(1) + b"\0"), PROTOCOL_ERROR),
    "reserved option": (packet(SUBSCRIBE, u16(1) + b"\0" + sized("a") + b"\x40"), MALFORMED),
    "retain handling 3": (packet(SUBSCRIBE, u16(1) + b"\0" + sized("a") + b"\x30"), PROTOCOL_ERROR),
    "identifier 0": (packet(SUBSCRIBE, u16(1) + properties(subscription_id=0) + sized("a") + b"\0"), PROTOCOL_ERROR),
    "past the Receive Maximum": (b"".join(publish("b", "", 2, number) for number in range(1, 4098)), 0x93),
}


def test_a_bad_packet_closes_only_its_own_connection(shared_server, mqtt):
    bystander, reasons = mqtt(shared_server), {}
    bystander.subscribe("a/#")
    for name, (data, _) in BAD_PACKETS.items():
        client = mqtt(shared_server)
        client.send(data + publish("a", "after it"))
        reasons[name] = client.last_words()
    assert reasons == {name: reason for name, (_, reason) in BAD_PACKETS.items()}
    old = mqtt(shared_server, version=4)
    old.send(publish("a/#", version=4))
    assert old.read() is None
    assert bystander.texts() == []


def with_flags(version, flags):
    data = connect("a", version)
    return data[:9] + bytes([flags]) + data[10:]


BAD_CONNECTS = {
    "PUBLISH first": (4, publish("a"), None),
    "another protocol": (4, packet(CONNECT, sized("MQTX") + b"\4\2\0\0\0\0"), None),
    "level 6": (4, connect(version=6), 1),
    "reserved flag": (4, with_flags(4, 3), None),
    "reserved flag, 5": (5, with_flags(5, 3), MALFORMED),
    "will's QoS without a will": (5, with_flags(5, 10), MALFORMED),
    "password without a user": (4, connect(version=4, password="x"), None),
    "will with a wildcard": (5, connect(will=will("#")), 0x90),
    "Receive Maximum 0": (5, connect(receive_maximum=0), PROTOCOL_ERROR),
    "enhanced authentication": (5, connect(authentication_method="SCRAM-SHA-1"), 0x8C),
    "no room for CONNACK": (5, connect(maximum_packet_size=8), 0x95),
    "too large before a login": (4, connect(version=4, user="x" * 20000), None),
}


def test_a_bad_connect_is_refused(shared_server, dial):
    answers = {}
    for name, (version, data, _) in BAD_CONNECTS.items():
        client = dial(shared_server, version)
        client.send(data)
        answers[name] = [(each.kind, each.reason) for each in iter(client.read, None)]
    assert answers == {name: [(CONNACK, code)] if code else [] for name, (*_, code) in BAD_CONNECTS.items()}


def test_packets_may_come_a_byte_at_a_time(shared_server, dial, top):
    client = dial(shared_server)
    for byte in connect() + publish(top, "x" * 200, 1):
        client.send(bytes([byte]))
    assert [client.read().kind for _ in range(2)] == [CONNACK, PUBACK]


def test_one_client_too_many_is_told_so(serve, mqtt, dial):
    server = serve("--max-connections", "1", "--max-message", "16K")
    assert mqtt(server).connack.properties["maximum_packet_size"] == 16384
    assert [dial(server, version).connect().connack.reason for version in (4, 5)] == [3, 0x97]


@pytest.mark.parametrize("version", ["mqttv31", "mqttv311", "mqttv5"])
def test_mosquittos_tools(shared_server, top, version):
    common = ["-h", "127.0.0.1", "-p", str(shared_server.mqtt_port), "-V", version, "-q", "2"]
    subprocess.run(
        ["mosquitto_pub", *common, "-r", "-t", f"{top}/a", "-m", "21.5"], check=True, timeout=TIMEOUT_SECONDS
    )
    command = ["mosquitto_sub", *common, "-t", f"{top}/+", "-C", "1", "-F", "%t %q %r %p"]
    assert subprocess.check_output(command, text=True, timeout=TIMEOUT_SECONDS) == f"{top}/a 2 1 21.5\n"


def test_no_message_makes_mosquitto_hang_up(shared_server, top):
    command = ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(shared_server.mqtt_port), "-V", "5", "-q", "1"]
    command += ["-c", "-i", top, "-t", "poison/#"]
    subprocess.run([*command, "-E"], check=True, timeout=TIMEOUT_SECONDS)
    with amqp_wire.Client(shared_server) as sender:
        sent = {"headers": {"a": "x\ty", "b": "ü"}, "content_type": "\x01", "delivery_mode": 2}
        sender.publish("poison.\n\x85\ufdd0\ufffd", b"body", exchange="amq.topic", **sent)
    got = subprocess.check_output([*command, "-C", "1", "-F", "%t %P %p"], timeout=TIMEOUT_SECONDS)
    assert got.decode() == "poison/%0A%C2%85%EF%B7%90\ufffd b:ü body\n"


@pytest.fixture(scope="module")
def guarded(weir, tmp_path_factory):
    """A server with users and a certificate."""
    folder = tmp_path_factory.mktemp("guarded")
    options = make_certificate(folder, *EC_KEY, "-nodes")
    with contextlib.closing(Server(weir.path, folder / "data", *options, env={"WEIR_ADMIN_PASSWORD": "pw"})) as server:
        server.tls = ssl.create_default_context(cafile=options[1])
        yield server


def login(server, name, *grants):
    server.sql(f"CREATE USER {name} PASSWORD 'pw';" + "".join(f"GRANT {each} TO {name};" for each in grants))
    return {"user": name, "password": "pw"}


ADMIN = {"user": "admin", "password": "pw"}


@pytest.mark.parametrize("transport", ["tcp", "websockets"])
@pytest.mark.parametrize(("version", "has_tls"), [(paho.MQTTv311, False), (paho.MQTTv5, True)], ids=["3.1.1", "5-tls"])
def test_paho(guarded, top, transport, version, has_tls):
    client, got = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=version, transport=transport), queue.Queue()
    bodies = [bytes([qos]) * size for qos, size in enumerate((1, 1000, 70000))]
    client.username_pw_set("admin", "pw")
    if has_tls:
        client.tls_set_context(guarded.tls)
    client.on_connect = lambda *_: client.subscribe(top, 2)
    client.on_subscribe = lambda *_: [client.publish(top, body, qos) for qos, body in enumerate(bodies)]
    client.on_message = lambda _client, _data, message: got.put((message.qos, message.payload))
    client.connect("127.0.0.1", guarded.mqtt_port)
    client.loop_start()
    try:
        assert [got.get(timeout=TIMEOUT_SECONDS) for _ in bodies] == list(enumerate(bodies))
    finally:
        client.disconnect()
        client.loop_stop()


def test_tls_may_be_required(serve, guarded, dial):
    server = serve(*guarded.args, "--require-tls")
    assert dial(server, tls=guarded.tls).connect().connack.reason == 0
    plain = dial(server)
    plain.send(connect())
    assert plain.read() is None


def test_logins(guarded, dial):
    tries = [{}, {"user": "admin"}, ADMIN | {"password": "no"}, ADMIN | {"user": "nobody"}, ADMIN]
    assert [dial(guarded, 4).connect(**each).connack.reason for each in tries] == [4, 4, 4, 4, 0]
    assert [dial(guarded, 5).connect(**each).connack.reason for each in tries] == [0x86] * 4 + [0]


def test_a_client_that_does_not_wait_for_connack_loses_nothing(guarded, mqtt, dial, top):
    reader, hasty = mqtt(guarded, **ADMIN), dial(guarded)
    reader.subscribe(top)
    hasty.send(connect(will=will(top), **ADMIN) + publish(top, "reading") + packet(DISCONNECT))
    hasty.vanish()
    assert reader.texts() == ["reading"]


def test_grants_apply_to_topics_filters_and_wills(guarded, mqtt, dial):
    ann = login(guarded, "ann", "READ ON 'news/*'", "WRITE ON 'news/ann'")
    client = mqtt(guarded, **ann)
    filters = ["news/#", "#", "$share/g/news/+/x", "$share/g/secret"]
    assert client.subscribe(*filters) == [1, NOT_AUTHORIZED, 1, NOT_AUTHORIZED]
    assert mqtt(guarded, version=4, **ann).subscribe(*filters) == [1, 0x80, 1, 0x80]
    for qos in (1, 2):
        refusal = client.publish("news/bob", "forged", qos)
        assert refusal.reason == NOT_AUTHORIZED
        assert refusal.properties == {"reason_string": 'permission denied: user "ann" may not write "news/bob"'}
    assert mqtt(guarded, request_problems=0, **ann).publish("news/bob").properties == {}
    old = mqtt(guarded, version=4, **ann)
    old.send(publish("news/bob", "forged", 1, version=4))
    assert old.read() is None
    assert dial(guarded).connect(will=will("news/bob"), **ann).connack.reason == NOT_AUTHORIZED
    client.publish("news/ann", "true")
    assert client.receive().text == "true"
    client.publish("news/bob", "forged", qos=0)
    assert client.last_words() == NOT_AUTHORIZED


def test_a_session_is_its_users(guarded, mqtt, dial, top):
    bob, admin = login(guarded, "bob", "READ ON '*'"), mqtt(guarded, **ADMIN)
    client = mqtt(guarded, top, **KEPT, **bob)
    client.subscribe(top)
    assert dial(guarded).connect(top, **ADMIN).connack.reason == NOT_AUTHORIZED
    assert client.disconnect() is None
    admin.publish(top, "for bob")
    guarded.sql("DROP USER bob")
    heir = mqtt(guarded, top, **KEPT, **ADMIN)
    assert (heir.connack.present, heir.texts()) == (False, [])


def test_a_revoked_right_ends_subscriptions_their_backlog_and_a_will(guarded, mqtt):
    rights = ["READ ON 'lost/*'", "WRITE ON 'lost/*'", "READ ON 'kept/+'", "READ ON '$drain/*'", "WRITE ON '$drain/*'"]
    cat, admin = login(guarded, "cat", *rights), mqtt(guarded, **ADMIN)
    admin.subscribe("lost/will")
    client = mqtt(guarded, "cat", will=will("lost/will"), **KEPT, **cat)
    assert client.subscribe("lost/a", "$share/g/lost/b", "kept/+") == [1, 1, 1]
    guarded.sql("REVOKE WRITE ON 'lost/*' FROM cat; REVOKE READ ON 'lost/*' FROM cat")
    assert client.last_words() == NOT_AUTHORIZED
    for topic in ("lost/a", "lost/b", "kept/a"):
        admin.publish(topic, topic)
    client = mqtt(guarded, "cat", **KEPT, **cat)
    assert (client.texts(), admin.texts()) == (["kept/a"], [])
    assert client.unsubscribe("lost/a", "$share/g/lost/b", "kept/+") == [0x11, 0x11, 0]


def test_packets_may_straddle_websocket_frames(shared_server, dial, top):
    client = dial(shared_server)
    head = client.upgrade(upgrade_request(Sec_WebSocket_Protocol="chat, mqtt"))
    assert "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n" in head  # RFC 6455's example
    assert "Sec-WebSocket-Protocol: mqtt\r\n" in head
    data = connect() + publish(top, "x" * 300, 1, retain=True)
    frames = frame(data[:3], last=False) + frame(b"hi", 9) + frame(b"", 0, last=False) + frame(data[3:20], 0)
    for byte in frames + frame(data[20:]):
        client.socket.sendall(bytes([byte]))
    assert client.read_frame() == (10, b"hi")
    assert [client.read().kind for _ in range(2)] == [CONNACK, PUBACK]
    client.subscribe(top)
    assert client.receive().text == "x" * 300
    client.socket.sendall(frame(u16(1000), 8))
    assert (client.read_frame(), client.stream.read()) == ((8, u16(1000)), b"")


def test_the_last_websocket_ping_is_answered_behind_a_long_delivery(shared_server, mqtt, dial, top):
    client, other = dial(shared_server), mqtt(shared_server)
    client.upgrade()
    client.connect().subscribe(top)
    other.subscribe(f"{top}/pinged")
    other.publish(top, bytes(8 << 20), qos=0)
    client.socket.recv(1, socket.MSG_PEEK)
    client.socket.sendall(frame(b"ping", 9) + frame(publish(f"{top}/pinged")))
    other.receive()
    assert len(client.receive().payload) == 8 << 20
    assert client.read_frame() == (10, b"ping")


def test_bad_websocket_frames_are_refused(shared_server, dial):
    bad = [frame(b"a", mask=b""), frame(b"a", 0), frame(b"a", 3), frame(b"a", 0x42), frame(b"a" * 126, 9)]
    for data, status in [(each, 1002) for each in bad] + [(frame(b"a", 1), 1003)]:
        client = dial(shared_server)
        client.upgrade()
        client.socket.sendall(data)
        assert client.read_frame() == (8, u16(status)), data


def status_of(server, request=None, **fields):
    with socket.create_connection(("127.0.0.1", server.mqtt_port), TIMEOUT_SECONDS) as connection:
        connection.sendall(request or upgrade_request(**fields))
        return int(connection.recv(4096).split()[1])


def test_other_http_requests_are_refused(shared_server):
    assert status_of(shared_server, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n") == 426
    assert status_of(shared_server, b"GOT\r\n\r\n") == 400
    assert status_of(shared_server, Sec_WebSocket_Version="8") == 426
    assert status_of(shared_server, Sec_WebSocket_Protocol=None) == 400
    assert status_of(shared_server, Sec_WebSocket_Key="c2hvcnQ=") == 400
    assert status_of(shared_server, Cookie="x" * 20000) == 431


OWN_PAGES = ["http://localhost:3000", "https://127.0.0.1", "http://[::1]:80"]
FOREIGN_PAGES = ["https://a.example", "http://localhost.a.example", "http://127.0.0.1.a.example", "null", "", "file://"]


def test_a_foreign_page_needs_a_password(shared_server, guarded, serve):
    anonymous = serve("--allow-anonymous", "--advertise", "weir.example", env={"WEIR_ADMIN_PASSWORD": "pw"})
    for server in (shared_server, anonymous):
        assert [status_of(server, Origin=page) for page in OWN_PAGES] == [101] * len(OWN_PAGES)
        assert [status_of(server, Origin=page) for page in FOREIGN_PAGES] == [403] * len(FOREIGN_PAGES)
        assert status_of(server, Host="a.example", Origin="http://a.example") == 403
    assert [status_of(server, Host="a.example:1883") for server in (shared_server, anonymous)] == [403, 101]
    assert status_of(anonymous, Host="weir.example:1883", Origin="https://weir.example") == 101
    assert status_of(guarded, Host="a.example", Origin="https://b.example") == 101
