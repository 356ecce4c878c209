"""MQTT's messages between connected clients: filters, QoS, properties, options, aliases and flow control."""

import random
import socket

import pytest

import amqp_wire
from mqtt_wire import (
    KEPT,
    NO_LOCAL,
    NO_RETAINED,
    PUBACK,
    PUBCOMP,
    PUBREC,
    PUBREL,
    RETAIN_AS_PUBLISHED,
    RETAINED_IF_NEW,
    packet,
    publish,
    subscribe,
    u16,
)
from serving import eventually


@pytest.mark.parametrize("version", [3, 4, 5])
def test_a_message_has_the_lesser_of_the_two_qos(shared_server, mqtt, top, version):
    sender = mqtt(shared_server, top, version)
    readers = [mqtt(shared_server, f"{top}{qos}", version) for qos in range(3)]
    for qos, reader in enumerate(readers):
        assert reader.subscribe(top, options=qos) == [qos]
    for qos in range(3):
        sender.publish(top, str(qos), qos)
    for granted, reader in enumerate(readers):
        got = [(each.topic, each.text, each.qos, each.dup) for each in reader.drain()]
        assert got == [(top, str(qos), min(qos, granted), False) for qos in range(3)]


TOPICS = ["a", "a/", "a/b", "a/b/c", "a//c", "/a", "a.b", "a/*", "a/é.1", "$a/b"]
MATCHES = {
    "#": TOPICS[:-1],
    "+": ["a", "a.b"],
    "a/#": ["a", "a/", "a/b", "a/b/c", "a//c", "a/*", "a/é.1"],
    "a/+": ["a/", "a/b", "a/*", "a/é.1"],
    "+/+/c": ["a/b/c", "a//c"],
    "/#": ["/a"],
    "+/b": ["a/b"],
    "$a/+": ["$a/b"],
    "a/*": ["a/*"],
    "a.b": ["a.b"],
}


def test_filters_match_live_and_retained_messages_alike(server, mqtt):
    sender, readers = mqtt(server), {each: mqtt(server) for each in MATCHES}
    for each, reader in readers.items():
        reader.subscribe(each)
    for topic in TOPICS:
        sender.publish(topic, "x", retain=True)
    for each, reader in readers.items():
        assert [(got.topic, got.retain) for got in reader.drain()] == [(topic, False) for topic in MATCHES[each]]
        reader.subscribe(each)
        assert sorted((got.topic, got.retain) for got in reader.drain()) == sorted((t, True) for t in MATCHES[each])


def test_a_bad_filter_is_refused_alone(shared_server, mqtt, top):
    bad = ["", "a/#/b", "a+", "#a", "$share/g", "$share//a", "$share/+/a", "$share/g/", "a/" * 300]
    assert mqtt(shared_server).subscribe(*bad, top) == [0x8F] * len(bad) + [1]
    assert mqtt(shared_server, version=4).subscribe(*bad, top) == [0x80] * len(bad) + [1]


def test_unsubscribing_ends_one_subscription(shared_server, mqtt, top):
    client = mqtt(shared_server)
    assert client.unsubscribe(top) == [0x11]
    client.subscribe(f"{top}/a", f"{top}/b")
    assert client.unsubscribe(f"{top}/a", f"{top}/+", "#/") == [0, 0x11, 0x8F]
    client.publish(f"{top}/a", "a")
    client.publish(f"{top}/b", "b")
    assert client.texts() == ["b"]
    assert mqtt(shared_server, version=4).unsubscribe(top) == []


def test_properties_arrive_as_they_were_sent(shared_server, mqtt, top):
    new, old = mqtt(shared_server), mqtt(shared_server, version=4)
    new.subscribe(top)
    old.subscribe(top)
    sent = {
        "payload_format": 1,
        "content_type": "",
        "response_topic": "back/v1.2",
        "correlation_data": b"\0\xff",
        "users": [("b", "1"), ("a", ""), ("b", "ü")],
    }
    new.publish(top, "body", message_expiry=1000, **sent)
    got = new.receive().properties
    assert 800 < got.pop("message_expiry") <= 1000
    assert got == sent
    assert old.receive().text == "body"
    old.publish(top, "bare")
    assert new.receive().properties == {}


def test_what_mqtt_cannot_carry_is_spelt_out_or_left_out(shared_server, mqtt):
    reader = mqtt(shared_server)
    reader.subscribe("amqp/#")
    headers = {"n": 7, "list": [True, "a"], "bytes": b"\xff", "nul": "a\0", "long": "x" * 65536, "text": "ü"}
    sent = {"headers": headers, "reply_to": "a queue", "correlation_id": "c", "delivery_mode": 2}
    with amqp_wire.Client(shared_server) as sender:
        sender.publish("amqp.v1/2.#", b"body", exchange="amq.topic", **sent)
        got = reader.receive()
    assert (got.topic, got.qos, got.text) == ("amqp/v1.2/%23", 1, "body")
    assert got.properties == {"correlation_data": b"c", "users": [("n", "7"), ("list", '[true,"a"]'), ("text", "ü")]}


def test_overlapping_subscriptions_give_one_copy_with_every_identifier(shared_server, mqtt, top):
    client = mqtt(shared_server)
    client.subscribe(f"{top}/+", options=0, subscription_id=1)
    client.subscribe(f"{top}/+", options=0, subscription_id=268435455)
    client.subscribe(f"{top}/#", options=2, subscription_id=7)
    client.subscribe(f"{top}/a", options=1)
    client.publish(f"{top}/a", qos=2)
    [got] = client.drain()
    assert (got.qos, sorted(got.properties["subscription_id"])) == (2, [7, 268435455])


def test_no_local_leaves_out_a_clients_own(shared_server, mqtt, top):
    client, other = mqtt(shared_server), mqtt(shared_server)
    client.publish(top, "own, retained", retain=True)
    client.subscribe(top, options=1 | NO_LOCAL)
    client.publish(top, "own")
    other.publish(top, "other's")
    assert client.texts() == ["other's"]


def test_retained_messages_follow_the_options(shared_server, mqtt, top):
    client = mqtt(shared_server)

    def seen():
        return [(each.text, each.qos, each.retain) for each in client.drain()]

    client.publish(top, "first", retain=True)
    client.publish(top, "second", qos=2, retain=True)
    client.publish(top, "passing")
    client.subscribe(top, options=1 | RETAINED_IF_NEW)
    assert not client.early, "SUBACK comes first"
    assert seen() == [("second", 1, True)]
    client.subscribe(top, options=1 | RETAINED_IF_NEW)
    client.subscribe(f"{top}/#", options=1 | NO_RETAINED | RETAIN_AS_PUBLISHED)
    assert seen() == []
    client.publish(top, "", retain=True)
    client.publish(top, "passing")
    assert seen() == [("", 1, True), ("passing", 1, False)]
    client.subscribe(top)
    assert seen() == []


def test_aliases_work_both_ways(shared_server, mqtt, top):
    sender, reader = mqtt(shared_server), mqtt(shared_server, alias_maximum=1)
    a, b = f"{top}/a", f"{top}/b/" + "x" * 60000
    reader.subscribe(f"{top}/#")
    most = sender.connack.properties["alias_maximum"]
    for topic in (a, "", b, "", a):
        sender.publish(topic, alias=most)
    got = [reader.receive() for _ in range(5)]
    expected = [(a, 1), ("", 1), (b, None), (b, None), ("", 1)]
    assert [(each.topic, each.properties.get("alias")) for each in got] == expected


def test_a_message_past_the_clients_maximum_is_left_out(shared_server, mqtt):
    sender, reader = mqtt(shared_server), mqtt(shared_server, maximum_packet_size=40, alias_maximum=5)
    reader.subscribe("size")
    for size in (30, 29, 26, 31, 30):
        sender.publish("size", "x" * size)
    got = [reader.receive() for _ in range(3)]
    assert [(len(each.payload), each.size, each.topic) for each in got] == [
        (29, 40, "size"),
        (26, 40, "size"),
        (30, 40, ""),
    ]


@pytest.mark.parametrize("qos", [1, 2])
def test_the_clients_receive_maximum_holds_messages_back(shared_server, mqtt, top, qos):
    sender, reader = mqtt(shared_server), mqtt(shared_server, receive_maximum=2)
    reader.subscribe(top, options=2)
    for text in "abc":
        sender.publish(top, text, qos)
    _, second = reader.receive(ack=False), reader.receive(ack=False)
    if qos == 2:
        reader.answer(PUBREC, second.number)
        reader.expect(PUBREL, second.number)
    reader.ping()
    reader.ping()
    assert not reader.early
    reader.answer(PUBACK if qos == 1 else PUBCOMP, second.number)
    assert reader.receive().text == "c"


def test_a_refusing_pubrec_ends_a_delivery(shared_server, mqtt, top):
    client = mqtt(shared_server, receive_maximum=1)
    client.subscribe(top, options=2)
    client.publish(top, "a", 2)
    client.publish(top, "b", 2)
    client.send(packet(PUBREC, u16(client.receive(ack=False).number) + b"\x80"))
    assert client.texts() == ["b"]


def test_a_late_pubcomp_does_not_harm_the_message_that_has_its_id(shared_server, mqtt, top):
    client = mqtt(shared_server)
    client.subscribe(top, options=2)
    client.publish(top, "a", 2)
    number = client.receive(ack=False).number
    client.answer(PUBCOMP, number)
    client.answer(PUBREC, number)
    assert client.expect(PUBREL, number).reason == 0


def test_ids_that_earlier_connections_left_take_none_of_the_receive_maximum(shared_server, mqtt, top):
    client = mqtt(shared_server, top, **KEPT)
    most = client.connack.properties["receive_maximum"]
    client.send(b"".join(publish("b", "", 2, 100 + number) for number in range(most)))
    client.vanish()
    assert mqtt(shared_server, top, **KEPT).publish(top, qos=2).reason == 0


def test_a_long_message_is_read_from_a_client_that_is_not_reading(shared_server, mqtt, top):
    client, other = mqtt(shared_server), mqtt(shared_server)
    client.subscribe(f"{top}/down")
    other.subscribe(f"{top}/up")
    other.publish(f"{top}/down", bytes(8 << 20), qos=0)
    client.socket.recv(1, socket.MSG_PEEK)
    client.publish(f"{top}/up", bytes(1 << 20), qos=0)
    assert len(other.receive().payload) == 1 << 20


@pytest.mark.parametrize("packets", ["one", "many"])
def test_others_get_turns_while_filters_search_the_retained_messages(server, mqtt, packets):
    client, filters = mqtt(server), [f"+/{number}" for number in range(4000)]
    client.send(b"".join(publish(str(number), "x", retain=True) for number in range(10000)))
    client.ping()
    client.send(subscribe(*filters) if packets == "one" else b"".join(map(subscribe, filters)))
    assert eventually(lambda: server.sql("SELECT COUNT(*) FROM weir.subscriptions")[0][0]) < len(filters)


def test_a_session_has_a_limit_on_shared_subscriptions(shared_server, mqtt, top):
    client, filters = mqtt(shared_server), [f"$share/{number}/{top}" for number in range(1001)]
    assert client.subscribe(*filters, filters[0]) == [1] * 1000 + [0x97, 1]
    client.unsubscribe(filters[0])
    assert client.subscribe(filters[-1]) == [1]


def test_a_repeat_before_pubrel_is_not_routed(shared_server, mqtt, top):
    sender, reader = mqtt(shared_server), mqtt(shared_server)
    reader.subscribe(top)
    release = packet(PUBREL, u16(9))
    sender.send(publish(top, "a", 2, 9) + publish(top, "a", 2, 9, dup=True) + release * 2 + publish(top, "b", 2, 9))
    answers = [sender.read() for _ in range(5)]
    expected = [(PUBREC, 0), (PUBREC, 0), (PUBCOMP, 0), (PUBCOMP, 0x92), (PUBREC, 0)]
    assert [(each.kind, each.reason) for each in answers] == expected
    assert reader.texts() == ["a", "b"]


def test_a_pipeline_keeps_its_order_past_a_reader_that_has_stopped(shared_server, mqtt, top):
    sender, reader, stopped = (mqtt(shared_server) for _ in range(3))
    reader.subscribe(top)
    stopped.subscribe(top)
    bodies = [b"%04d" % number * 1000 for number in range(3000)]
    sender.send(b"".join(publish(top, body, number % 2, number) for number, body in enumerate(bodies)))
    for number in range(1, len(bodies), 2):
        sender.expect(PUBACK, number)
    assert [reader.receive().payload for _ in bodies] == bodies
    assert [each.payload for each in stopped.drain()] == bodies


def test_an_id_in_use_is_not_given_again(shared_server, mqtt):
    client = mqtt(shared_server, version=4)
    client.subscribe("wrap")
    client.publish("wrap", "first")
    first = client.receive(ack=False)
    client.subscribe("w", options=0)
    filler = publish("w", "", 1, version=4)
    client.send(filler * 65534 + publish("wrap", "last", 1, version=4))
    # Each of these packets is a PUBACK of 4 bytes or a PUBLISH of 5.
    client.stream.read(65535 * 4 + 65534 * 5)
    client.ping()
    assert not client.early
    client.answer(PUBACK, first.number)
    last = client.receive()
    assert (last.text, last.number) == ("last", first.number)


def test_deliveries_are_acknowledged_in_any_order_and_the_rest_are_resent(shared_server, mqtt, top):
    reader, sender = mqtt(shared_server, f"{top}r", 4, clean=False), mqtt(shared_server, top)
    reader.subscribe(top)
    source, kept = random.Random(1), []
    for start in range(0, 600, 100):
        for n in range(start, start + 100):
            sender.send(publish(top, str(n), 1, n + 1))
        kept += [reader.receive(ack=False) for _ in range(100)]
        source.shuffle(kept)
        while len(kept) > 30:
            reader.answer(PUBACK, kept.pop().number)
    reader.ping()
    reader.vanish()
    assert mqtt(shared_server, f"{top}r", 4, clean=False).texts() == sorted((each.text for each in kept), key=int)
