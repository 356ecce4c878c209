"""An MQTT client that sends exactly the packets it is told to, over a socket, TLS or a WebSocket."""

import base64
import contextlib
import io
import itertools
import socket
import struct
from dataclasses import dataclass, field

import pytest

from serving import TIMEOUT_SECONDS

CONNECT, CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP, SUBSCRIBE = range(1, 9)
SUBACK, UNSUBSCRIBE, UNSUBACK, PINGREQ, PINGRESP, DISCONNECT, AUTH = range(9, 16)
NO_LOCAL, RETAIN_AS_PUBLISHED, RETAINED_IF_NEW, NO_RETAINED = 4, 8, 16, 32
FOR_EVER = 0xFFFFFFFF
KEPT = {"clean": False, "session_expiry": FOR_EVER}

PROPERTIES = {
    "payload_format": (1, "B"),
    "message_expiry": (2, "I"),
    "content_type": (3, "text"),
    "response_topic": (8, "text"),
    "correlation_data": (9, "binary"),
    "subscription_id": (11, "varint"),
    "session_expiry": (17, "I"),
    "assigned_id": (18, "text"),
    "server_keep_alive": (19, "H"),
    "authentication_method": (21, "text"),
    "authentication_data": (22, "binary"),
    "request_problems": (23, "B"),
    "will_delay": (24, "I"),
    "reason_string": (31, "text"),
    "receive_maximum": (33, "H"),
    "alias_maximum": (34, "H"),
    "alias": (35, "H"),
    "users": (38, "pair"),
    "maximum_packet_size": (39, "I"),
}
NAMES = {number: (name, kind) for name, (number, kind) in PROPERTIES.items()}


def as_bytes(value):
    return value.encode() if isinstance(value, str) else value


def u16(number):
    return struct.pack(">H", number)


def sized(value):
    return u16(len(as_bytes(value))) + as_bytes(value)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def packet(kind, body=b"", flags=None):
    if flags is None:
        flags = 2 if kind in (PUBREL, SUBSCRIBE, UNSUBSCRIBE) else 0
    return bytes([kind << 4 | flags]) + varint(len(body)) + body


def properties(**given):
    """A list stands for a property that is repeated."""
    writers = {"text": sized, "binary": sized, "varint": varint, "pair": lambda pair: b"".join(map(sized, pair))}
    out = b""
    for name, values in given.items():
        number, kind = PROPERTIES[name]
        for value in values if isinstance(values, list) else [values]:
            out += bytes([number]) + (writers[kind](value) if kind in writers else struct.pack(">" + kind, value))
    return varint(len(out)) + out


def will(topic, payload="gone", qos=1, retain=False, **given):
    return 4 | qos << 3 | retain << 5, properties(**given), sized(topic) + sized(payload)


def connect(name="", version=5, clean=True, keep_alive=0, will=None, user=None, password=None, **given):
    will_flags, will_properties, will_rest = will or (0, b"", b"")
    flags = clean << 1 | will_flags | (password is not None) << 6 | (user is not None) << 7
    body = sized("MQIsdp" if version == 3 else "MQTT") + bytes([version, flags]) + u16(keep_alive)
    body += properties(**given) + sized(name) + will_properties if version == 5 else sized(name)
    return packet(CONNECT, body + will_rest + b"".join(sized(each) for each in (user, password) if each is not None))


def publish(topic, payload="", qos=0, number=1, retain=False, dup=False, version=5, **given):
    body = sized(topic) + (u16(number) if qos else b"") + (properties(**given) if version == 5 else b"")
    return packet(PUBLISH, body + as_bytes(payload), dup << 3 | qos << 1 | retain)


def subscribe(*filters, number=1):
    return packet(SUBSCRIBE, u16(number) + properties() + b"".join(sized(each) + b"\1" for each in filters))


def read_value(stream, kind):
    if kind == "varint":
        byte = read_value(stream, "B")
        return byte if byte < 128 else byte & 127 | read_value(stream, kind) << 7
    if kind == "pair":
        return read_value(stream, "text"), read_value(stream, "text")
    if kind in ("text", "binary"):
        data = stream.read(read_value(stream, "H"))
        return data.decode() if kind == "text" else data
    return struct.unpack(">" + kind, stream.read(struct.calcsize(kind)))[0]


def read_properties(stream):
    found, end = {}, read_value(stream, "varint") + stream.tell()
    while stream.tell() < end:
        name, kind = NAMES[read_value(stream, "B")]
        value = read_value(stream, kind)
        if name in ("users", "subscription_id"):
            found.setdefault(name, []).append(value)
        else:
            assert name not in found
            found[name] = value
    assert stream.tell() == end
    return found


@dataclass
class Packet:
    kind: int
    size: int
    qos: int = 0
    dup: bool = False
    retain: bool = False
    topic: str = ""
    number: int = 0
    present: bool = False
    reason: int = 0
    properties: dict = field(default_factory=dict)
    payload: bytes = b""

    @property
    def text(self):
        return self.payload.decode()


def parse(first, body, version):
    out, stream = Packet(first >> 4, 1 + len(varint(len(body))) + len(body)), io.BytesIO(body)
    if out.kind == PUBLISH:
        out.qos, out.dup, out.retain = first >> 1 & 3, bool(first & 8), bool(first & 1)
        out.topic = read_value(stream, "text")
    else:
        assert first & 15 == (2 if out.kind == PUBREL else 0)
    if out.qos or PUBACK <= out.kind <= UNSUBACK:
        out.number = read_value(stream, "H")
    if out.kind == CONNACK:
        out.present = bool(read_value(stream, "B"))
    if out.kind not in (PUBLISH, SUBACK, UNSUBACK) and stream.tell() < len(body):
        out.reason = read_value(stream, "B")
    if version == 5 and stream.tell() < len(body):
        out.properties = read_properties(stream)
    out.payload = stream.read()
    return out


def frame(data, opcode=2, last=True, mask=b"\x11\x22\x33\x44"):
    size = len(data)
    length = bytes([size]) if size < 126 else b"\x7e" + u16(size) if size < 65536 else b"\x7f" + size.to_bytes(8)
    masked = bytes(a ^ b for a, b in zip(data, itertools.cycle(mask))) if mask else data
    return bytes([last << 7 | opcode, length[0] | bool(mask) << 7]) + length[1:] + mask + masked


def upgrade_request(**changes):
    fields = {
        "Host": "localhost",
        "Upgrade": "websocket",
        "Connection": "keep-alive, Upgrade",
        "Sec_WebSocket_Key": base64.b64encode(b"the sample nonce").decode(),
        "Sec_WebSocket_Version": "13",
        "Sec_WebSocket_Protocol": "mqtt",
    } | changes
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"GET /mqtt HTTP/1.1\r\n{lines}\r\n".encode()


class Client:
    """Deliveries that come while it awaits another packet are kept for `receive`."""

    def __init__(self, server, version=5, tls=None):
        self.version = version
        self.socket = socket.create_connection(("127.0.0.1", server.mqtt_port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self.stream = self.socket.makefile("rb")
        self.is_websocket = False
        self.numbers = itertools.cycle(range(1, 65536))
        self.early = []
        self.connack = None

    def close(self):
        self.stream.close()
        self.socket.close()

    def upgrade(self, request=None):
        """Gives the head of the answer."""
        self.socket.sendall(request or upgrade_request())
        self.is_websocket = True
        return b"".join(itertools.takewhile(bytes.strip, self.stream)).decode()

    def read_frame(self):
        first, size = self.stream.read(2)
        if size >= 126:
            size = int.from_bytes(self.stream.read(2 if size == 126 else 8))
        assert first & 0xF0 == 0x80
        return first & 15, self.stream.read(size)

    def send(self, data):
        self.socket.sendall(frame(data) if self.is_websocket else data)

    def read(self):
        """None once the server has closed."""
        stream = self.stream
        if self.is_websocket:
            opcode, data = self.read_frame()
            stream = io.BytesIO(data if opcode == 2 else b"")
        first = stream.read(1)
        return parse(first[0], stream.read(read_value(stream, "varint")), self.version) if first else None

    def expect(self, kind, number=None):
        while (got := self.read()) and got.kind == PUBLISH and kind != PUBLISH:
            self.early.append(got)
        assert got, "the server has closed"
        assert (got.kind, got.number) == (kind, got.number if number is None else number), got
        return got

    def connect(self, name="", **more):
        self.send(connect(name, self.version, **more))
        self.connack = self.expect(CONNACK)
        return self

    def answer(self, kind, number):
        self.send(packet(kind, u16(number)))

    def publish(self, topic, payload="", qos=1, **more):
        """Gives the first acknowledgement."""
        number = next(self.numbers)
        self.send(publish(topic, payload, qos, number, version=self.version, **more))
        ack = self.expect(PUBACK if qos == 1 else PUBREC, number) if qos else None
        if qos == 2 and ack.reason < 0x80:
            self.answer(PUBREL, number)
            assert self.expect(PUBCOMP, number).reason == 0
        return ack

    def _request(self, kind, filters, given):
        number = next(self.numbers)
        self.send(packet(kind, u16(number) + (properties(**given) if self.version == 5 else b"") + b"".join(filters)))
        return list(self.expect(kind + 1, number).payload)

    def subscribe(self, *filters, options=1, **given):
        return self._request(SUBSCRIBE, [sized(each) + bytes([options]) for each in filters], given)

    def unsubscribe(self, *filters):
        return self._request(UNSUBSCRIBE, map(sized, filters), {})

    def receive(self, ack=True):
        got = self.early.pop(0) if self.early else self.expect(PUBLISH)
        if ack and got.qos:
            self.answer(PUBACK if got.qos == 1 else PUBREC, got.number)
        if ack and got.qos == 2:
            self.expect(PUBREL, got.number)
            self.answer(PUBCOMP, got.number)
        return got

    def drain(self):
        """All that its own queue holds: a message to itself goes behind that."""
        topic = f"$drain/{id(self)}"
        self.subscribe(topic)
        self.publish(topic)
        got = list(itertools.takewhile(lambda each: each.topic != topic, iter(self.receive, None)))
        self.unsubscribe(topic)
        return got

    def texts(self):
        return [each.text for each in self.drain()]

    def ping(self):
        self.send(packet(PINGREQ))
        self.expect(PINGRESP)

    def last_words(self):
        """Waits until the server has closed, and gives the reason of its DISCONNECT, or None."""
        reasons = [each.reason for each in iter(self.read, None) if each.kind == DISCONNECT]
        return reasons.pop() if reasons else None

    def disconnect(self, reason=0, **given):
        self.send(packet(DISCONNECT, bytes([reason]) + properties(**given) if reason or given else b""))
        return self.last_words()

    def vanish(self):
        """Ends without DISCONNECT, and waits until the server has seen that."""
        self.socket.shutdown(socket.SHUT_WR)
        self.last_words()


@pytest.fixture
def dial():
    """Opens a connection, which is closed after the test."""
    with contextlib.ExitStack() as clients:
        yield lambda *args, **more: clients.enter_context(contextlib.closing(Client(*args, **more)))


@pytest.fixture
def mqtt(dial):
    """Connects a client that must be let in."""

    def start(server, name="", version=5, **more):
        client = dial(server, version).connect(name, **more)
        assert client.connack.reason == 0, client.connack
        return client

    return start


@pytest.fixture
def top(request):
    """A first level of topics, or a client id, that no other test of a shared server has."""
    return request.node.name.replace("/", "_").replace("+", "_").replace("#", "_")
