"""AMQP 0-9-1's handshake, frames and field tables, good and bad."""

import contextlib
import itertools
import random
import struct

import pytest
from pika.spec import Basic, BasicProperties, Channel, Connection, Exchange, Queue

import mqtt_wire
from amqp_wire import (
    BODY,
    CONTENT_HEADER,
    HEADER,
    HEARTBEAT,
    METHOD,
    Client,
    ClosedError,
    Wire,
    field,
    frame,
    header_frame,
    message_frames,
    method_frame,
    only_headers,
    sized,
)

PUBLISH = method_frame(Basic.Publish(routing_key="nowhere"))


@pytest.fixture
def client(shared_server):
    with Client(shared_server) as client:
        yield client


def test_the_server_says_what_it_can_do(shared_server):
    with Wire(shared_server) as wire:
        start = wire.greet()
        assert (start.version_major, start.version_minor) == (0, 9)
        assert start.mechanisms.split() == [b"PLAIN", b"AMQPLAIN"]
        assert start.server_properties["product"] == "weir"
        assert start.server_properties["version"][0].isdigit()
        offered = {name for name, value in start.server_properties["capabilities"].items() if value is True}
        assert offered == {
            *("publisher_confirms", "basic.nack", "consumer_cancel_notify", "exchange_exchange_bindings"),
            *("connection.blocked", "authentication_failure_close", "per_consumer_qos", "direct_reply_to"),
            "consumer_priorities",
        }
        wire.send(Connection.StartOk({}, "PLAIN", "\0guest\0guest", "en_US"))
        tune = wire.receive()
        assert (tune.channel_max, tune.frame_max, tune.heartbeat) == (2047, 131072, 60)


@pytest.mark.parametrize("header", [b"AMQP\1\1\x08\0", b"GET / HTTP/1.1\r\n"], ids=["0-8", "http"])
def test_another_protocol_is_told_ours(shared_server, header):
    with Wire(shared_server) as wire:
        wire.write(header)
        assert wire.input.read() == HEADER


@pytest.mark.parametrize(
    ("methods", "code", "words"),
    [
        ([Connection.TuneOk(10, 4095)], 530, "frame-max must be from 4096 to 131072"),
        ([Connection.TuneOk(10, 131073)], 530, "frame-max must be from 4096 to 131072"),
        ([Connection.TuneOk(2048, 4096)], 530, "channel-max must be at most 2047"),
        ([Connection.Open("/")], 503, "connection.open is out of place"),
        ([Connection.TuneOk(), Channel.Open()], 504, "before connection.open"),
        ([Connection.TuneOk(), Connection.Open("shop")], 530, 'no virtual host "shop"'),
    ],
    ids=["small frames", "large frames", "channels", "no tuning", "not open", "virtual host"],
)
def test_a_bad_handshake(shared_server, methods, code, words):
    with Wire(shared_server) as wire:
        wire.log_in("guest", "guest")
        for method in methods:
            wire.send(method)
        closed = wire.refusal()
        assert (closed.code, closed.ends_connection) == (code, True)
        assert words in closed.text


def test_nothing_is_served_before_the_login(shared_server):
    for number in (0, 1):
        with Wire(shared_server) as wire:
            wire.greet()
            wire.send(Queue.Declare(queue="early"), number)
            assert wire.refusal().code == 504


def nested(depth):
    fields = b""
    for _ in range(depth):
        fields = field(b"n", b"F", sized(fields))
    return fields


def with_properties(raw):
    return message_frames("nowhere", raw=raw)


BAD_FRAMES = {
    "no end": (method_frame(Basic.Qos())[:-1] + b"\0", 501, "0xCE"),
    "unknown type": (frame(5, 1, b""), 501, "unknown type 5"),
    "too large": (struct.pack(">BHI", BODY, 1, 0xFFFFFFFF), 501, "past the frame-max of 131072"),
    "no method": (frame(METHOD, 1, b"\0"), 501, "not supported"),
    "unknown method": (frame(METHOD, 1, b"\0\x3c\0\x63"), 540, "method 99 of class 60"),
    "short method": (frame(METHOD, 1, b"\0\x3c\0\x50\0"), 501, "basic.ack is malformed: it is cut short"),
    "long method": (frame(METHOD, 1, b"\0\x5a\0\x0a\0"), 501, "tx.select is malformed: bytes follow"),
    "a server's method": (method_frame(Basic.QosOk()), 503, "basic.qos-ok is out of place"),
    "second open": (method_frame(Connection.Open(), 0), 503, "connection.open is out of place"),
    "close on a channel": (method_frame(Connection.Close(200, "", 0, 0)), 503, "out of place"),
    "stray close-ok": (method_frame(Channel.CloseOk()), 503, "out of place"),
    "channel 0": (method_frame(Basic.Qos(), 0), 504, "channel 0"),
    "shut channel": (method_frame(Basic.Qos(), 2), 504, "channel 2 is not open"),
    "content on a shut channel": (frame(BODY, 2, b"x"), 504, "channel 2 is not open"),
    "open channel": (method_frame(Channel.Open()), 504, "open already"),
    "high channel": (method_frame(Channel.Open(), 2048), 530, "past the channel-max of 2047"),
    "heartbeat on a channel": (frame(HEARTBEAT, 1, b""), 505, "heartbeat"),
    "stray header": (header_frame(1), 505, "header frame is out of place"),
    "stray body": (PUBLISH + frame(BODY, 1, b"x"), 505, "body frame is out of place"),
    "content on channel 0": (header_frame(0, channel=0), 505, "out of place"),
    "interrupted": (PUBLISH + header_frame(1) + PUBLISH, 505, "before the end of a message"),
    "short header": (PUBLISH + frame(CONTENT_HEADER, 1, b"\0\x3c"), 501, "cut short"),
    "other class": (PUBLISH + frame(CONTENT_HEADER, 1, b"\0\x32" + bytes(12)), 505, "class 50"),
    "long body": (PUBLISH + header_frame(3) + frame(BODY, 1, b"xx") * 2, 501, "longer than its header says"),
    "unknown property": (with_properties(b"\0\1"), 501, "unknown property"),
    "short property": (with_properties(b"\x80\0\x05ab"), 501, "cut short"),
    "unknown field": (with_properties(only_headers(field(b"a", b"Z"))), 501, 'unknown type "Z"'),
    "short field": (with_properties(only_headers(field(b"a", b"I", b"\0"))), 501, "cut short"),
    "immediate": (method_frame(Basic.Publish(immediate=True)), 540, "immediate"),
    "prefetch-size": (method_frame(Basic.Qos(prefetch_size=1)), 540, "prefetch-size"),
    "no-local": (method_frame(Basic.Consume(no_local=True)), 540, "no-local"),
    "recover": (method_frame(Basic.Recover(requeue=False)), 540, "without requeue"),
    "exchange type": (method_frame(Exchange.Declare(exchange="e", type="x-random")), 503, '"x-random"'),
}


@pytest.mark.parametrize("case", BAD_FRAMES)
def test_a_bad_frame_closes_its_own_connection(shared_server, client, case):
    frames, code, words = BAD_FRAMES[case]
    queue = client.queue(exclusive=True)
    with Client(shared_server) as other:
        other.write(message_frames(queue, b"before") + frames + message_frames(queue, b"after"))
        closed = other.refusal()
        assert (closed.code, closed.ends_connection) == (code, True)
        assert words in closed.text
        assert other.input.read() == b""
    assert client.drain(queue) == [b"before"]


BAD_MESSAGES = {
    "expiration": (message_frames("q", expiration="soon"), 'expiration "soon"'),
    "negative expiration": (message_frames("q", expiration="-1"), 'expiration "-1"'),
    "user-id": (message_frames("q", user_id="eve"), 'the user-id is "eve", but the user is "weir"'),
    "CC": (message_frames("q", headers={"CC": ["a"]}), '"CC"'),
    "BCC": (message_frames("q", headers={"BCC": ["a"]}), '"BCC"'),
    "nesting": (with_properties(only_headers(nested(33))), "more than 32 deep"),
    "size": (PUBLISH + header_frame(2**63) + frame(BODY, 1, b"x"), "past the limit of 67108864"),
}


@pytest.mark.parametrize("case", BAD_MESSAGES)
def test_a_bad_message_closes_its_channel(client, case):
    frames, words = BAD_MESSAGES[case]
    queue = client.queue(exclusive=True)
    closed = client.refused(frames + message_frames(queue, b"dropped") + method_frame(Basic.Qos()))
    assert (closed.code, closed.cause) == (406, Basic.Publish.INDEX)
    assert closed.text.startswith("PRECONDITION_FAILED - ")
    assert words in closed.text
    assert client.count(queue) == 0


def test_a_connections_unfinished_messages_are_limited(client):
    for channel in range(2, 18):
        client.call(Channel.Open(), channel)
        size = (64 << 20) - (channel == 2)
        client.write(method_frame(Basic.Publish(), channel) + header_frame(size, channel=channel))
    queue = client.queue(exclusive=True)
    client.publish(queue, b"1", b"2")
    assert "more than 1024 MB" in client.refused(message_frames(queue, b"33")).text
    assert client.drain(queue) == [b"1", b"2"]


def test_closes_that_cross(client):
    client.write(method_frame(Basic.Ack(7)) + method_frame(Channel.Close(200, "", 0, 0)))
    assert client.refusal().code == 406
    assert isinstance(client.receive(), Channel.CloseOk)
    client.send(Channel.CloseOk())
    client.call(Channel.Open())
    assert client.queue().startswith("amq.gen-")


def random_value(chance, depth):
    tag = chance.choice("tbBsuIilfdDSxTV" + "AF" * 3 * (depth < 3))
    width = {"b": 1, "B": 1, "s": 2, "u": 2, "I": 4, "i": 4, "l": 8, "D": 5, "V": 0}.get(tag)
    if width is not None:
        value = chance.choice([chance.randbytes(width), b"\xff" * width, b"\x80".ljust(width, b"\0")[:width]])
    elif tag in "fd":
        value = struct.pack(">" + tag, chance.choice([chance.uniform(-1e9, 1e9), -0.0, float("inf"), float("nan")]))
    elif tag in "tT":
        value = bytes([chance.randrange(2)]) if tag == "t" else chance.randrange(2**52).to_bytes(8)
    elif tag in "Sx":
        value = sized(chance.randbytes(chance.choice([0, 5, 300])))
    elif tag == "A":
        value = sized(b"".join(random_value(chance, depth + 1) for _ in range(chance.randrange(4))))
    else:
        value = sized(random_fields(chance, depth + 1))
    return tag.encode() + value


def random_fields(chance, depth=0):
    names = [chance.choice([b"", b"a", b"b", b"\xff" * 255]) for _ in range(chance.randrange(5))]
    return b"".join(field(name, random_value(chance, depth)) for name in names)


def random_properties(chance):
    def text(value=None):
        value = chance.randbytes(chance.choice([0, 3, 255])) if value is None else value
        return bytes([len(value)]) + value

    values = [text(), text(), sized(random_fields(chance)), chance.choice([b"\1", b"\2"]), chance.randbytes(1)]
    values += [text(), text(), text(b"600000"), text(), chance.getrandbits(chance.choice([31, 54, 64])).to_bytes(8)]
    values += [text(), text(b"weir"), text(), text()]
    present = [place for place in range(14) if chance.random() < 0.6]
    return sum(0x8000 >> place for place in present).to_bytes(2) + b"".join(values[place] for place in present)


def test_properties_and_headers_come_back_byte_for_byte(client):
    chance = random.Random(7)
    sent = [only_headers(nested(32)), *(random_properties(chance) for _ in range(300))]
    queue = client.queue(exclusive=True)
    client.write(b"".join(message_frames(queue, raw=raw) for raw in sent))
    client.consume(queue, no_ack=True)
    assert [message.raw for message in client.take(len(sent))] == sent


def test_a_headers_time_in_nanoseconds_keeps_its_value(client):
    queue = client.queue(exclusive=True)
    client.publish(queue, b"", raw=only_headers(field(b"at", b"T", (10**18 + 1).to_bytes(8))))
    assert client.get(queue).properties.headers == {"at": 10**18 + 1}


def test_the_specifications_tag_for_a_long_is_taken(client):
    queue = client.queue(exclusive=True)
    client.publish(queue, b"", raw=only_headers(field(b"n", b"L", (2**40).to_bytes(8))))
    assert client.get(queue).properties.headers == {"n": 2**40}


def test_bodies_are_split_by_each_clients_frame_max(shared_server, client):
    queue = client.queue()
    sent = [random.Random(size).randbytes(size) for size in (0, 1, 4088, 4089, 131064, 131065, 1000000)]
    with Client(shared_server, frame_max=4096) as small:
        client.publish(queue, *sent)
        client.count(queue)
        assert small.drain(queue) == sent
        small.publish(queue, *sent)
        small.count(queue)
        assert client.drain(queue) == sent


def test_headers_that_do_not_fit_a_frame_are_counted(shared_server, client):
    queue = client.queue()
    exact = {"a": "x" * (4096 - 8 - 14 - 4 - 7)}
    for headers in (exact, {"a": exact["a"] + "x"}, {"a": "x" * 3000, "b": "x" * 3000, "c": 1}):
        client.publish(queue, b"body", headers=headers)
    client.count(queue)
    with Client(shared_server, frame_max=4096) as small:
        assert [small.get(queue).properties.headers for _ in range(3)] == [
            exact,
            {"x-omitted-headers": 1},
            {"a": "x" * 3000, "c": 1, "x-omitted-headers": 1},
        ]


def test_what_is_too_long_for_a_short_string_moves_to_a_header(shared_server, client):
    queue = client.bind(client.queue(exclusive=True), "amq.topic", "long.#")
    topic, kind, data = "long/x" + "é" * 200, "k" * 255, "d" * 256
    users = [("n" * 256, "lost"), ("n" * 255, "kept"), ("x-routing-key", "forged")]
    with contextlib.closing(mqtt_wire.Client(shared_server).connect()) as device:
        device.publish(topic, "21.5", content_type=kind, correlation_data=data, response_topic="a/b", users=users)
    message = client.get(queue)
    assert (message.body, message.method.routing_key) == (b"21.5", "long.x" + "é" * 124)
    headers = {"x-routing-key": topic.replace("/", "."), "x-correlation-id": data, "x-reply-to-topic": "a.b"}
    headers |= {"n" * 255: "kept", "x-omitted-headers": 1}
    assert vars(message.properties) == vars(BasicProperties(kind, headers=headers, delivery_mode=2))


def test_channels_interleave_and_bytes_come_singly(client):
    queue = client.queue(exclusive=True)
    client.call(Channel.Open(), 2047)
    streams = [
        [method_frame(Basic.Publish(routing_key=queue), number), header_frame(4, channel=number)]
        + [frame(BODY, number, part) for part in parts]
        for number, parts in ((1, [b"ab", b"", b"cd"]), (2047, [b"wxyz"]))
    ]
    for byte in b"".join(itertools.chain(*itertools.zip_longest(*streams, fillvalue=frame(HEARTBEAT, 0, b"")))):
        client.write(bytes([byte]))
    assert client.drain(queue) == [b"wxyz", b"abcd"]


def test_no_wait_gets_no_reply(client):
    for method in (
        Exchange.Declare(exchange="silent", type="fanout", nowait=True),
        Exchange.Bind(destination="silent", source="amq.fanout", nowait=True),
        Exchange.Unbind(destination="silent", source="amq.fanout", nowait=True),
        Queue.Declare(queue="silent", nowait=True),
        Queue.Bind(exchange="silent", nowait=True),
        Basic.Consume(consumer_tag="c", nowait=True),
        Basic.Cancel("c", nowait=True),
        Queue.Purge(nowait=True),
        Exchange.Delete(exchange="silent", nowait=True),
    ):
        client.send(method)
    assert client.exists("silent")
    client.send(Queue.Delete(nowait=True))
    assert not client.exists("silent")


def test_the_servers_limits_apply(serve):
    server = serve("--max-message", "16K", "--max-connections", "1")
    with Client(server) as client:
        assert client.frame_max == 16384
        queue = client.queue()
        client.publish(queue, bytes(16384))
        assert client.drain(queue) == [bytes(16384)]
        assert "past the limit of 16384" in client.refused(message_frames(queue, bytes(16385), part=9000)).text
        with pytest.raises(ClosedError, match="530 NOT_ALLOWED - there are too many clients"):
            Client(server)
