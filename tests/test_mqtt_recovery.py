"""What MQTT's acknowledgements promise, over a stop, a kill and a failing disk."""

import contextlib
import random
import shutil
from pathlib import Path

import pytest

from mqtt_wire import (
    DISCONNECT,
    FOR_EVER,
    KEPT,
    PUBACK,
    PUBCOMP,
    PUBLISH,
    PUBREC,
    PUBREL,
    SUBACK,
    packet,
    publish,
    subscribe,
    will,
)
from serving import Server, eventually


def leave_unfinished(server, mqtt):
    """Leaves each kind of thing that is stored. It gives the ids of the deliveries that are under way."""
    watcher = mqtt(server, "watcher", **KEPT)
    watcher.subscribe("wills/#", subscription_id=5)
    watcher.subscribe("$share/g/jobs")
    watcher.disconnect()
    mqtt(server, "delayed", will=will("wills/delayed", will_delay=FOR_EVER), **KEPT).vanish()
    mqtt(server, "discarded", **KEPT).subscribe("a")
    mqtt(server, "discarded").disconnect()
    passing, device = mqtt(server, "passing", will=will("wills/passing")), mqtt(server, "device", **KEPT)
    passing.subscribe("$share/deserted/jobs")
    device.subscribe("a", options=2)
    passing.publish("jobs", "job")
    passing.publish("state", "on", retain=True, users=[("by", "switch")])
    passing.publish("a", "released", 2)
    passing.publish("a", "sent", 1)
    device.send(publish("a", "received", 2, 77))
    device.expect(PUBREC, 77)
    numbers = [device.receive(ack=False).number for _ in range(3)]
    device.answer(PUBREC, numbers[0])
    device.expect(PUBREL, numbers[0])
    return numbers


def expect_to_finish(server, mqtt, numbers):
    device = mqtt(server, "device", **KEPT)
    assert device.connack.present
    device.expect(PUBREL, numbers[0])
    device.answer(PUBCOMP, numbers[0])
    device.send(publish("a", "received", 2, 77, dup=True))
    device.expect(PUBREC, 77)
    got = [(each.text, each.number, each.dup) for each in device.drain()]
    assert got == [("sent", numbers[1], True), ("received", numbers[2], True)]
    device.subscribe("state", "$share/deserted/jobs")
    assert [(each.text, each.properties) for each in device.drain()] == [("on", {"users": [("by", "switch")]})]
    assert not any(mqtt(server, name, **KEPT).connack.present for name in ("passing", "discarded"))
    watcher = mqtt(server, "watcher", **KEPT)
    got = sorted((each.topic, each.properties) for each in (watcher.receive(), watcher.receive()))
    assert got == [("jobs", {}), ("wills/passing", {"subscription_id": [5]})]
    assert watcher.drain() == []
    mqtt(server, "delayed")
    assert watcher.receive().topic == "wills/delayed"


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_sessions_and_wills_go_on(server, mqtt, end):
    numbers = leave_unfinished(server, mqtt)
    client = mqtt(server)
    getattr(server, end)()
    assert client.last_words() == (0x8B if end == "stop" else None)
    server.start()
    expect_to_finish(server, mqtt, numbers)


def test_sessions_that_an_earlier_weir_stored_go_on(weir, tmp_path, mqtt):
    folder = shutil.copytree(Path(__file__).parent / "data/mqtt-v1/data", tmp_path / "data")
    with contextlib.closing(Server(weir.path, folder)) as server:
        expect_to_finish(server, mqtt, [1, 2, 3])


BULK = b"x" * (1 << 20)  # it goes straight to a segment, so the faults know which call is its


@pytest.mark.parametrize("qos", [1, 2])
def test_a_message_whose_sync_fails_is_neither_acknowledged_nor_delivered(serve, mqtt, dial, fault, qos):
    server = serve(env=fault("fail", "sync */segments/*.segment"))
    client = mqtt(server, version=4)
    client.subscribe("a")
    client.send(publish("a", BULK, qos, version=4))
    assert client.read() is None
    assert dial(server).connect().connack.reason == 0x88
    server.kill()


def test_publishers_wait_for_a_full_disk(serve, mqtt, fault):
    server = serve(env=fault("full", "write */segments/*.segment"))
    reader, sender, hasty = (mqtt(server) for _ in range(3))
    reader.subscribe("a")
    sender.send(publish("a", BULK, 1))
    eventually(lambda: "publishers must wait" in server.stderr())
    hasty.send(publish("a", "last reading") + packet(DISCONNECT))
    hasty.vanish()
    assert sender.expect(PUBACK).reason == 0
    assert [each.payload for each in reader.drain()] == [BULK, b"last reading"]


@pytest.fixture
def disk_that_fills(serve, fault, mqtt, tmp_path):
    """Starts a server whose `fill` makes publishers wait until `full` is removed."""

    def start(*args):
        full = tmp_path / "full"
        server = serve(*args, env=fault("full", "write */segments/*.segment", **{"while": full}))
        sender = mqtt(server)
        sender.subscribe("bulk", options=0)

        def fill():
            full.touch()
            sender.send(publish("bulk", BULK, 1))
            eventually(lambda: "publishers must wait" in server.stderr())

        server.fill, server.full, server.sender = fill, full, sender
        return server

    return start


def test_a_subscriber_that_speaks_first_can_still_drain_a_full_disk(disk_that_fills, mqtt):
    server = disk_that_fills()
    client = mqtt(server, "device", **KEPT)
    client.subscribe("a")
    client.disconnect()
    for text in "abc":
        server.sender.publish("a", text)
    server.fill()
    client = mqtt(server, "device", receive_maximum=1, **KEPT)
    client.send(subscribe("a") + subscribe("b", number=2) + publish("b", "online", 1))
    assert [client.receive().text for _ in range(3)] == list("abc")
    server.full.unlink()
    assert [client.expect(kind).number for kind in (SUBACK, SUBACK, PUBACK)] == [1, 2, 1]
    assert client.texts() == ["online"]


def test_clients_that_hang_up_on_a_full_disk_shut_nobody_out(disk_that_fills, mqtt, dial):
    server = disk_that_fills("--max-connections", "3")
    server.sender.subscribe("a")
    server.fill()
    for text in "abcd":
        hasty = eventually(lambda: (each := dial(server).connect()).connack.reason == 0 and each)
        hasty.send(publish("a", text) + packet(DISCONNECT))
        hasty.close()
    server.full.unlink()
    server.sender.expect(PUBACK)
    got = sorted(server.sender.receive().payload for _ in range(3))
    assert got == [b"c", b"d", BULK]


@pytest.mark.parametrize("end", ["vanish", "kill"])
def test_a_purge_frees_the_ids_that_the_client_may_hold(server, mqtt, end):
    client = mqtt(server, "device", **KEPT)
    client.subscribe("a", options=2)
    for qos in (2, 1, 2):
        client.publish("a", "purged", qos)
    numbers = [client.receive(ack=False).number for _ in range(3)]
    if end == "kill":
        server.kill()
        server.start()
    else:
        client.vanish()
    mqtt(server).publish("a", "never sent", 2)
    server.sql("PURGE SUBSCRIPTION 'mqtt/device'")
    client = mqtt(server, "device", **KEPT)
    for number in numbers[::2]:
        client.expect(PUBREL, number)
        client.answer(PUBCOMP, number)
    assert client.texts() == []


class Device:
    """Publishes numbers at QoS 2 to itself, and keeps its side of the session as the specification has it."""

    WINDOW = 20

    def __init__(self, count):
        self.unsent = list(range(count, 0, -1))
        self.sent = {}  # by packet id: the number, or None once it is released
        self.received = set()
        self.got = []

    def resume(self, client):
        for packet_id, number in self.sent.items():
            if number:
                client.send(publish("n", str(number), 2, packet_id, dup=True))
            else:
                client.answer(PUBREL, packet_id)

    def step(self, client):
        while self.unsent and len(self.sent) < self.WINDOW:
            packet_id = min(set(range(1, self.WINDOW + 1)) - set(self.sent))
            self.sent[packet_id] = self.unsent.pop()
            client.send(publish("n", str(self.sent[packet_id]), 2, packet_id))
        got = client.read()
        if got.kind == PUBREC:
            self.sent[got.number] = None
            client.answer(PUBREL, got.number)
        elif got.kind == PUBCOMP:
            del self.sent[got.number]
        elif got.kind == PUBLISH:
            if got.number not in self.received:
                self.got.append(int(got.text))
            self.received.add(got.number)
            client.answer(PUBREC, got.number)
        else:
            self.received.discard(got.number)
            client.answer(PUBCOMP, got.number)


@pytest.mark.parametrize("subscription", ["n", "$share/g/n"], ids=["own", "shared"])
def test_qos_2_is_exactly_once_under_kills(server, mqtt, subscription):
    count, rounds, choose = 600, 8, random.Random(1)
    device, client = Device(count), mqtt(server, "device", **KEPT)
    client.subscribe(subscription, options=2)
    for _ in range(rounds):
        for _ in range(choose.randrange(1, 3 * count // rounds)):
            device.step(client)
        server.kill()
        server.start()
        client = mqtt(server, "device", **KEPT)
        device.resume(client)
    while device.sent or device.received or count not in device.got:
        device.step(client)
    assert device.got == list(range(1, count + 1))
