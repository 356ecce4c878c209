"""A data folder that MQTT and AMQP clients filled under an earlier weir still opens and goes on. See its README."""

import contextlib
import json
import shutil
from pathlib import Path

import paho.mqtt.client as paho
import pytest

from crossing import Site, new_mqtt_client
from serving import Server, eventually

each_half = pytest.mark.parametrize("half", ["early", "late"])


@pytest.fixture(scope="module")
def stored(weir, tmp_path_factory):
    original = Path(__file__).parent / "data/messaging-v1/data"
    folder = shutil.copytree(original, tmp_path_factory.mktemp("stored") / "data")
    assert weir("check", folder).out.startswith(f"{folder} is sound")
    with contextlib.closing(Server(weir.path, folder)) as server:
        site = Site(server)
        with site.connection, site.clients:
            yield site
    assert weir("check", folder).out.startswith(f"{folder} is sound")


@each_half
def test_queues_have_their_backlogs_bindings_and_arguments(stored, half):
    worker = stored.worker()
    assert (worker.depth(f"{half}.work"), worker.depth(f"{half}.ranked")) == (4, 2)
    delivery, properties, body = worker.channel.basic_get(f"{half}.work")
    assert (delivery.exchange, delivery.routing_key, delivery.redelivered) == (f"{half}.orders", "eu.paid", True)
    assert (body, properties.headers) == (b"1", {"n": 1, "tags": ["a", True]})
    assert (properties.content_type, properties.correlation_id, properties.timestamp) == (
        "text/plain",
        "c1",
        1772452800,
    )
    worker.channel.basic_reject(delivery.delivery_tag, requeue=False)
    worker.send("eu.new", "8", exchange=f"{half}.orders")
    worker.send("papers.new", "2", exchange=f"{half}.orders", headers={"format": "pdf"}, priority=2)
    assert [body for *_, body in worker.take(f"{half}.work", 4)] == [b"4", b"6", b"7", b"8"]
    ranked = [(properties.priority, body) for _, properties, body in worker.take(f"{half}.ranked", 4)]
    assert ranked == [(3, b"3"), (2, b"2"), (1, b"1"), (None, b"1")]


@each_half
def test_a_session_and_retained_messages_are_there(stored, half):
    device, heard = stored.device(f"{half}/state/#"), []
    device.send(f"{half}/state/last", "")
    door, last = device.next(), device.next()
    assert (door.topic, door.payload, door.retain, last.topic) == (
        f"{half}/state/door",
        b"open",
        1,
        f"{half}/state/last",
    )
    assert (door.properties.ContentType, door.properties.UserProperty) == ("text/plain", [("by", "ann")])

    device.send(f"{half}/news/c", "third", qos=2)
    client = new_mqtt_client(client_id=half, clean_session=False, protocol=paho.MQTTv311)
    client.on_message = lambda _client, _data, message: heard.append((message.qos, message.payload))
    client.connect("127.0.0.1", stored.server.mqtt_port)
    eventually(lambda: client.loop(0.01) == paho.MQTT_ERR_SUCCESS and len(heard) == 3)
    client.disconnect()
    assert heard == [(1, b"first"), (2, b"second"), (2, b"third")]


@each_half
def test_subjects_and_publish_go_on_from_where_they_were(stored, half):
    worker = stored.worker()
    worker.send(f"{half}.in.lab", "4")
    assert stored(f"SELECT n, room, headers['content-type'] FROM {half} ORDER BY n") == [
        (1, "lab", "text/plain"),
        (2, "lab", None),
        (4, "lab", None),
    ]
    assert [body for *_, body in worker.take(f"{half}.rows", 2)] == [b"2", b"4"]
    assert [json.loads(body)["n"] for *_, body in worker.take(f"{half}.sums", 3)] == [1, 3, 7]


def test_the_row_that_was_held_up_is_published(stored):
    stored("PAUSE slow")
    stored.awaits("SELECT n FROM sink ORDER BY _offset", [(1,), (2,), (3,)])
