"""What becomes of a message between AMQP 1.0 clients, and on its way to and from the other protocols."""

import json
import struct
import time
import uuid

import pika
import pytest

from amqp1_client import Client, Message, RefusedError, decode, new_name, proton, section, symbol, ulong

pytestmark = pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")

HEADER, FOR_THE_HOP, ANNOTATIONS, PROPERTIES, APPLICATION, DATA, SEQUENCE, VALUE, FOOTER = range(0x70, 0x79)
UUID = uuid.UUID("01234567-89ab-cdef-0123-456789abcdef")
LONG_STRING = b"\0\xa3\x11amqp:amqp-value:*\xb1\0\0\0\2hi"
MANY_NULLS = b"\0\x53\x77\xf0\0\0\0\5%s\x40"


@pytest.fixture
def client(shared_server):
    with Client(shared_server) as client:
        yield client


@pytest.fixture(scope="module")
def channel(shared_server):
    with pika.BlockingConnection(pika.ConnectionParameters(shared_server.host, shared_server.amqp_port)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        yield channel


def to_pika(client, channel, message):
    name = new_name()
    client.sender(name).send(message)
    return channel.basic_get(name, auto_ack=True)[1:]


def from_pika(client, channel, body, **properties):
    receiver = client.receiver(new_name())
    channel.basic_publish("", receiver.link.source.address, body, pika.BasicProperties(**properties))
    return receiver.next()


# Each with the body that the other protocols see.
BODIES = {
    "none": (b"", b""),
    "null": (section(VALUE, None), b""),
    "empty": (section(DATA, b""), b""),
    "text": (section(VALUE, "größe"), "größe".encode()),
    "roundabout": (LONG_STRING, b"hi"),
    "binary": (section(VALUE, b"\xff\0"), b"\xff\0"),
    "pieces": (section(DATA, b"a") + section(DATA, b"") + section(DATA, b"b" * 300), b"a" + b"b" * 300),
    "number": (section(VALUE, -2.5), b"-2.5"),
    "map": (
        section(VALUE, {"a": [1, None, True], 2: {"c": proton.char("é")}}),
        '{"a":[1,null,true],"2":{"c":"é"}}'.encode(),
    ),
    "stream": (
        section(SEQUENCE, [proton.byte(-1), 'x"']) + section(SEQUENCE, [UUID]),
        b'[-1,"x\\"","%s"]' % str(UUID).encode(),
    ),
    "array": (
        section(VALUE, proton.Array(proton.UNDESCRIBED, proton.Data.ULONG, ulong(1), ulong(2**64 - 1))),
        b'[1,"18446744073709551615"]',
    ),
    "nulls": (MANY_NULLS % struct.pack(">I", 3), b"[null,null,null]"),
}


@pytest.mark.parametrize("kind", BODIES)
def test_a_body_stays_byte_for_byte_and_reads_naturally_elsewhere(client, channel, kind):
    body, plain = BODIES[kind]
    kept = section(ANNOTATIONS, {symbol("x-opt-a"): 1}) + section(PROPERTIES, [UUID])
    kept += section(APPLICATION, {"z": symbol("s"), "a": proton.ubyte(1)}) + body + section(FOOTER, {symbol("f"): 1})
    message = bytearray(section(HEADER, [True]) + section(FOR_THE_HOP, {symbol("x-opt-hop"): 1}) + kept)
    name = new_name()
    client.sender(name).send(message)
    receiver = client.receiver(name)
    receiver.decodes = False
    content = receiver.next().content
    assert content.endswith(kept)
    assert [each.descriptor for each in decode(content[: -len(kept)])] == [HEADER]
    assert to_pika(client, channel, message)[1] == plain


def test_a_body_is_stored_once(server):
    with Client(server) as client:
        client.sender("q").send("x" * 1_000_000, b"y" * 1_000_000)
    server.stop()
    stored = b"".join(path.read_bytes() for path in server.data_dir.rglob("*.segment"))
    assert (stored.count(b"x" * 600_000), stored.count(b"y" * 600_000)) == (1, 1)


def test_properties_reach_a_client_of_0_9_1(client, channel):
    values = {"s": "text", "i": proton.int32(-5), "b": True, "none": None, "bytes": b"\xff", "id": UUID}
    message = Message({"k": 1}, durable=True, priority=7, ttl=60, properties=values, id="m", correlation_id="c")
    message.subject, message.reply_to, message.creation_time, message.user_id = (
        "kind",
        "/queues/a%2Fb",
        1000,
        b"anonymous",
    )
    message.group_id, message.group_sequence = "g", 3
    found, body = to_pika(client, channel, message)
    assert (json.loads(body), found.content_type) == ({"k": 1}, "application/json")
    assert found.headers == values | {"id": str(UUID), "JMSXGroupID": "g", "JMSXGroupSeq": 3}
    assert (found.delivery_mode, found.priority, found.expiration, found.timestamp) == (2, 7, "60000", 1000)
    assert (found.message_id, found.correlation_id, found.type, found.reply_to) == ("m", "c", "kind", "a/b")
    assert found.user_id == "anonymous"


def test_properties_come_from_a_client_of_0_9_1(client, channel):
    headers = {"s": "text", "n": -5, "b": False, "bytes": b"\xff", "nested": {"a": [1]}, "JMSXGroupID": "g"}
    given = {"message_id": "m", "correlation_id": "c", "type": "kind", "reply_to": "/odd", "timestamp": 1000}
    given |= {"delivery_mode": 2, "priority": 7, "expiration": "600000", "content_type": "text/plain", "app_id": "app"}
    found = from_pika(client, channel, b"body", headers=headers, **given)
    assert (found.body, found.inferred, found.content_type) == (b"body", True, "text/plain")
    assert found.properties == {
        "s": "text",
        "n": -5,
        "b": False,
        "bytes": b"\xff",
        "nested": '{"a":[1]}',
        "JMSXAppID": "app",
    }
    assert (found.id, found.correlation_id, found.subject, found.reply_to) == ("m", "c", "kind", "/queues/%2Fodd")
    assert (found.durable, found.priority, found.creation_time, found.group_id) == (True, 7, 1000, "g")
    assert 300 < found.ttl <= 600


@pytest.mark.parametrize("value", ["text", "ID:AMQP_ULONG:07", ulong(2**64 - 1), UUID, b"ascii", b"\xff\0"], ids=repr)
def test_an_id_comes_back_from_another_protocol_with_its_type(client, channel, value):
    request, _ = to_pika(client, channel, bytearray(section(PROPERTIES, [value])))
    reply = from_pika(client, channel, b"", correlation_id=request.message_id)
    found = next(each.value[5] for each in decode(reply.content) if each.descriptor == PROPERTIES)
    assert (found, type(found)) == (value, type(value))


def nested(depth):
    return [nested(depth - 1)] if depth else None


BAD = {
    "malformed at byte 0": b"\0\x53\x77\xa1\x05hi",
    "malformed at byte 4": section(VALUE, None) + b"\x01",
    "nested more than 32 deep": section(VALUE, nested(33)),
    "the message is malformed": MANY_NULLS % struct.pack(">I", 2**32 - 1),
    "misplaced section at byte 0": b"\xa1\x02hi",
    "misplaced section at byte 4": section(VALUE, None) + section(DATA, b""),
    "unknown or misplaced section": section(DATA, "not binary"),
}


@pytest.mark.parametrize("error", BAD)
def test_a_bad_message_is_rejected_and_its_link_goes_on(client, error):
    sender = client.sender(new_name())
    with pytest.raises(RefusedError, match=f"decode-error: .*{error}"):
        sender.send(bytearray(BAD[error]))
    sender.send(nested(32))
    assert client.receiver(sender.link.target.address).bodies() == [nested(32)]


def test_a_delivery_delay_is_refused(client):
    sender = client.sender(new_name())
    for name, value in ("time", int(time.time() + 1000) * 1000), ("delay", 1):
        with pytest.raises(RefusedError, match="not-implemented: a delivery delay"):
            sender.send(Message("later", annotations={symbol(f"x-opt-delivery-{name}"): value}))
    sender.send(Message("due", annotations={symbol("x-opt-delivery-time"): 1}))
    assert client.receiver(sender.link.target.address).bodies() == ["due"]
