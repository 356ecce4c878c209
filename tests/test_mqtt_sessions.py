"""MQTT's sessions, wills and shared subscriptions, while the server runs."""

import time

import pytest

from mqtt_wire import (
    CONNACK,
    KEPT,
    NO_LOCAL,
    PUBACK,
    PUBCOMP,
    PUBREC,
    PUBREL,
    SUBSCRIBE,
    connect,
    packet,
    publish,
    sized,
    u16,
    will,
)
from serving import eventually


@pytest.mark.parametrize("version", [4, 5])
def test_a_kept_session_gets_what_it_missed_but_for_qos_0(shared_server, mqtt, top, version):
    client, sender = mqtt(shared_server, top, version, **KEPT), mqtt(shared_server)
    assert not client.connack.present
    client.subscribe(top, options=2)
    client.disconnect()
    for qos in range(3):
        sender.publish(top, str(qos), qos)
    client = mqtt(shared_server, top, version, **KEPT)
    assert client.connack.present
    assert [(each.text, each.dup) for each in client.drain()] == [("1", False), ("2", False)]
    client.disconnect()
    sender.publish(top, "discarded")
    client = mqtt(shared_server, top, version)
    sender.publish(top, "not subscribed")
    assert (client.connack.present, client.texts()) == (False, [])
    client.disconnect()
    assert not mqtt(shared_server, top, version, **KEPT).connack.present


def test_what_is_not_acknowledged_is_resent_in_order(shared_server, mqtt, top):
    client, sender = mqtt(shared_server, top, receive_maximum=4, **KEPT), mqtt(shared_server)
    client.subscribe(top, options=2)
    for text, qos in zip("abcde", (1, 2, 2, 2, 1), strict=True):
        sender.publish(top, text, qos)
    a, b, c, d = (client.receive(ack=False) for _ in range(4))
    for each in (d, b):
        client.answer(PUBREC, each.number)
        client.expect(PUBREL, each.number)
    client.vanish()
    client = mqtt(shared_server, top, **KEPT)
    for each in (d, b):
        client.expect(PUBREL, each.number)
        client.answer(PUBCOMP, each.number)
    got = client.drain()
    assert [(each.text, each.dup) for each in got] == [("a", True), ("c", True), ("e", False)]
    assert [each.number for each in got[:2]] == [a.number, c.number]


def test_a_second_connection_takes_over(shared_server, mqtt, top):
    watcher, first = mqtt(shared_server), mqtt(shared_server, top, will=will(f"{top}/will"), **KEPT)
    watcher.subscribe(f"{top}/will")
    first.subscribe(top)
    watcher.publish(top, "held")
    first.receive(ack=False)
    second = mqtt(shared_server, top, **KEPT)
    assert first.last_words() == 0x8E
    assert (second.connack.present, second.texts(), watcher.texts()) == (True, ["held"], ["gone"])


def test_client_ids(shared_server, mqtt, dial):
    names = {mqtt(shared_server, clean=clean).connack.properties["assigned_id"] for clean in (True, False)}
    assert len(names) == 2
    assert dial(shared_server, 4).connect(clean=False).connack.reason == 2
    assert "assigned_id" not in mqtt(shared_server, "x" * 1024).connack.properties
    assert dial(shared_server).connect("x" * 1025).connack.reason == 0x85


def test_disconnect_may_change_an_expiry_that_is_not_zero(shared_server, mqtt, top):
    assert mqtt(shared_server, top).disconnect(session_expiry=10) == 0x82
    client = mqtt(shared_server, top, **KEPT)
    assert (client.connack.present, client.disconnect(session_expiry=0)) == (False, None)
    assert not mqtt(shared_server, top, **KEPT).connack.present


ENDINGS = {
    "disconnect": (lambda client: client.disconnect(), []),
    "disconnect with will": (lambda client: client.disconnect(4), ["gone"]),
    "lost": (lambda client: client.vanish(), ["gone"]),
    "bad packet": (lambda client: (client.send(b"\0\0"), client.last_words()), ["gone"]),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_will_follows_any_end_but_a_normal_one(shared_server, mqtt, top, ending):
    end, expected = ENDINGS[ending]
    watcher = mqtt(shared_server)
    watcher.subscribe(top)
    end(mqtt(shared_server, will=will(top, will_delay=1000)))
    assert watcher.texts() == expected


def test_a_will_has_its_flags_and_properties(shared_server, mqtt, top):
    sent = {"content_type": "text/plain", "users": [("why", "lost")], "response_topic": "a/b"}
    mqtt(shared_server, will=will(top, b"\xff", qos=2, retain=True, **sent)).vanish()
    watcher = mqtt(shared_server)
    watcher.subscribe(top, options=2)
    got = watcher.receive()
    assert (got.payload, got.qos, got.retain, got.properties) == (b"\xff", 2, True, sent)


def test_a_delayed_will_is_cancelled_by_resuming_and_sent_by_a_clean_start(shared_server, mqtt, top):
    watcher = mqtt(shared_server)
    watcher.subscribe(top)
    mqtt(shared_server, top, will=will(top, "first", will_delay=1000), **KEPT).vanish()
    mqtt(shared_server, top, will=will(top, "second", will_delay=1000), **KEPT).vanish()
    assert watcher.texts() == []
    mqtt(shared_server, top)
    assert watcher.texts() == ["second"]


def test_all_that_waits_for_the_clock(shared_server, mqtt, top):
    """One test, so that the waits overlap. The wills tell when each time has come."""
    watcher, away = mqtt(shared_server), mqtt(shared_server, f"{top}-away", **KEPT)
    watcher.subscribe(f"{top}/will")
    away.subscribe(f"{top}/data", options=2)
    watcher.publish(f"{top}/data", "begun", 2, message_expiry=1)
    begun = away.receive(ack=False)
    away.vanish()
    watcher.publish(f"{top}/data", "brief", message_expiry=1, retain=True)
    watcher.publish(f"{top}/data", "lasting", message_expiry=1000)
    mqtt(shared_server, f"{top}-longer", session_expiry=1).disconnect(session_expiry=1000)

    start = time.monotonic()
    silent = mqtt(shared_server, keep_alive=1, will=will(f"{top}/will", "silent"))
    mqtt(shared_server, f"{top}-delay", will=will(f"{top}/will", "delayed", will_delay=1), **KEPT).vanish()
    mqtt(shared_server, f"{top}-brief", will=will(f"{top}/will", "expired", will_delay=1000), session_expiry=1).vanish()
    waited = {watcher.receive().text: time.monotonic() - start for _ in range(3)}
    assert min(waited["delayed"], waited["expired"]) >= 1
    assert waited["silent"] >= 1.5
    assert silent.last_words() == 0x8D
    present = [mqtt(shared_server, f"{top}-{each}", **KEPT).connack.present for each in ("delay", "brief", "longer")]
    assert present == [True, False, True]

    away = mqtt(shared_server, f"{top}-away", **KEPT)
    away.expect(PUBREL, begun.number)
    away.subscribe(f"{top}/data")
    [got] = away.drain()
    assert got.text == "lasting"
    assert got.properties["message_expiry"] < 1000


def test_a_client_that_is_held_up_is_not_taken_for_silent(server, mqtt, dial):
    """A job in micro-batches is behind until it is read."""
    server.sql("""CREATE TABLE t (n INT) WITH ('subjects' = 'in', 'max-lag' = '1', 'trigger-interval' = '3650 d');
                  CREATE MATERIALIZED VIEW total AS SELECT SUM(n) AS n FROM t; SELECT * FROM total""")
    eventually(lambda: server.sql("SELECT state FROM weir.jobs") == [("running",)])
    early, held = mqtt(server), dial(server)
    early.publish("in", "1")
    early.publish("in", "10")
    held.send(connect(keep_alive=1) + publish("in", "100", 1) + publish("in", "1000", 1, 2))
    held.expect(CONNACK)
    held.expect(PUBACK, 1)
    assert mqtt(server, keep_alive=1).last_words() == 0x8D
    assert server.sql("SELECT SUM(n) FROM t") == [(111,)]
    server.sql("PAUSE total")
    assert held.expect(PUBACK, 2).reason == 0


def test_the_server_may_shorten_a_keep_alive(serve, mqtt):
    server = serve("--mqtt-max-keep-alive", "60")
    told = [mqtt(server, keep_alive=asked).connack.properties.get("server_keep_alive") for asked in (0, 60, 61)]
    assert told == [60, None, 60]


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_members_of_a_share_take_turns(shared_server, mqtt, top, qos):
    sender, first, second, other = (mqtt(shared_server, version=version) for version in (5, 5, 4, 5))
    sender.publish(top, "retained", retain=True)
    assert first.subscribe(f"$share/g/{top}", options=2, subscription_id=3) == [2]
    assert second.subscribe(f"$share/g/{top}", options=1) == [1]
    other.subscribe(f"$share/other/{top}/#")
    for text in "abcd":
        sender.publish(top, text, qos)
    of_first, of_second = ([member.receive() for _ in range(2)] for member in (first, second))
    assert sorted(each.text for each in of_first + of_second) == list("abcd")
    assert [(each.qos, each.properties) for each in of_first] == [(qos, {"subscription_id": [3]})] * 2
    assert [each.qos for each in of_second] == [min(qos, 1)] * 2
    assert [other.receive().text for _ in range(4)] == list("abcd")


def test_only_qos_1_moves_to_another_member(shared_server, mqtt, top):
    share = f"$share/g/{top}"
    first, second = mqtt(shared_server, top, receive_maximum=2, **KEPT), mqtt(shared_server)
    first.subscribe(share, options=2)
    for text, qos in (("once", 2), ("at least once", 1), ("waiting", 2)):
        second.publish(top, text, qos)
    held = {each.text: each for each in (first.receive(ack=False), first.receive(ack=False))}
    second.subscribe(share, options=2)
    assert second.receive().text == "waiting"
    first.vanish()
    assert second.receive().text == "at least once"
    [again] = mqtt(shared_server, top, **KEPT).drain()
    assert (again.text, again.number, again.dup) == ("once", held["once"].number, True)


def test_a_share_lasts_while_it_has_members(shared_server, mqtt, top):
    share = f"$share/g/{top}"
    member, client = mqtt(shared_server, top, **KEPT), mqtt(shared_server)
    member.subscribe(share)
    member.disconnect()
    client.publish(top, "kept")
    client.subscribe(share)
    assert client.receive().text == "kept"
    assert client.unsubscribe(share, share) == [0, 0x11]
    client.publish(top, "goes with the last member")
    mqtt(shared_server, top)
    client.subscribe(share)
    client.publish(top, "new")
    assert client.receive().text == "new"
    client.send(packet(SUBSCRIBE, u16(1) + b"\0" + sized(share) + bytes([NO_LOCAL])))
    assert client.last_words() == 0x82
