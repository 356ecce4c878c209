"""A queue's arguments, through AMQP 0-9-1: times to live, limits, priorities and dead letters."""

import datetime

import pytest
from pika.spec import Basic

from amqp_wire import Client, bodies, message_frames, method_frame, numbered
from serving import eventually


@pytest.fixture
def client(shared_server):
    with Client(shared_server) as client:
        yield client


def with_dead_letters(client, **arguments):
    dead = client.queue(exclusive=True)
    return client.queue(exclusive=True, dead_letter_exchange="", dead_letter_routing_key=dead, **arguments), dead


def deaths(message):
    return [(each["queue"], each["reason"], each["count"]) for each in message.properties.headers["x-death"]]


def test_the_shorter_time_to_live_counts(client):
    for of_queue, of_message in ((20, "600000"), (600000, "20")):
        queue, dead = with_dead_letters(client, message_ttl=of_queue)
        client.publish(queue, b"old", expiration=of_message, headers={"own": 1})
        properties = client.wait_for(dead).properties
        (death,) = properties.headers.pop("x-death")
        assert abs(death.pop("time") - datetime.datetime.now(datetime.UTC)) < datetime.timedelta(minutes=5)
        assert death == {
            **{"count": 1, "reason": "expired", "queue": queue, "exchange": "", "routing-keys": [queue]},
            "original-expiration": of_message,
        }
        assert properties.headers == {"own": 1} | {
            f"x-{which}-death-{name}": death[name]
            for which in ("first", "last")
            for name in ("queue", "reason", "exchange")
        }
        assert (properties.expiration, client.count(queue)) == (None, 0)


@pytest.mark.parametrize("mode", [1, 2], ids=["transient", "persistent"])
def test_a_time_to_live_of_0_reaches_only_a_waiting_consumer(client, mode):
    queue = client.queue(durable=True, message_ttl=0)
    client.publish(queue, b"missed", delivery_mode=mode)
    assert client.get(queue) is None
    client.consume(queue)
    client.publish(queue, b"taken", delivery_mode=mode)
    assert client.receive().body == b"taken"


def test_a_get_finds_the_message_behind_many_that_have_expired(client):
    queue = client.queue(exclusive=True)
    client.publish(queue, b"first")
    client.write(message_frames(queue, expiration="0") * 7000)
    client.publish(queue, b"last")
    client.write(method_frame(Basic.Get(queue=queue, no_ack=True)) * 2)
    assert bodies(client.take(2)) == [b"first", b"last"]


def test_an_unused_queue_expires(client):
    client.confirm()
    queue = client.queue(expires=30)

    def is_gone():
        client.publish(queue, b"", mandatory=True)
        return not isinstance(client.receive(), Basic.Ack)

    assert eventually(is_gone)


@pytest.mark.parametrize("mode", [1, 2], ids=["transient", "persistent"])
@pytest.mark.parametrize("limit", [{"max_length": 3}, {"max_length_bytes": 3}], ids=["messages", "bytes"])
def test_a_full_queue_drops_its_head(client, limit, mode):
    queue, dead = with_dead_letters(client, **limit)
    client.publish(queue, *numbered(5), delivery_mode=mode)
    assert client.count(queue) == 3
    assert client.drain(queue) == numbered(3, first=2)
    dropped = [client.wait_for(dead) for _ in range(2)]
    assert bodies(dropped) == numbered(2)
    assert deaths(dropped[0]) == [(queue, "maxlen", 1)]


@pytest.mark.parametrize(("overflow", "lost"), [("reject-publish", []), ("reject-publish-dlx", [b"2", b"3"])])
def test_a_full_queue_refuses(client, overflow, lost):
    queue, dead = with_dead_letters(client, max_length=2, overflow=overflow)
    client.confirm()
    client.publish(queue, *numbered(4))
    client.publish("nowhere", b"")
    assert client.confirms(5) == [True, True, False, False, True]
    assert (client.drain(queue), client.drain(dead)) == (numbered(2), lost)


def test_priorities(client):
    queue = client.queue(exclusive=True, max_priority=5)
    for body, priority in enumerate([None, 3, 9, 0, 5, 3]):
        client.publish(queue, b"%d" % body, priority=priority)
    first = client.get(queue, no_ack=False)
    assert (first.body, first.properties.priority) == (b"2", 9)
    client.send(Basic.Reject(first.tag))
    assert b"".join(client.drain(queue)) == b"241503"


def test_a_retry_loop_counts_its_deaths(client):
    client.queue("work", exclusive=True, dead_letter_exchange="", dead_letter_routing_key="pause")
    client.queue("pause", exclusive=True, dead_letter_exchange="", dead_letter_routing_key="work", message_ttl=1)
    client.consume("work")
    client.publish("work", b"task", delivery_mode=2)
    for _ in range(3):
        client.send(Basic.Reject(client.receive().tag, requeue=False))
    message = client.receive()
    assert deaths(message) == [("pause", "expired", 3), ("work", "rejected", 3)]
    headers = message.properties.headers
    assert (headers["x-first-death-queue"], headers["x-last-death-queue"]) == ("work", "pause")


def test_a_circle_without_a_rejection_ends(client):
    exchange = client.exchange("circle", "fanout")
    queue = client.bind(client.queue(exclusive=True, dead_letter_exchange=exchange, message_ttl=1), exchange)
    witness = client.bind(client.queue(exclusive=True), exchange)
    client.publish(queue, b"once")
    assert deaths(client.wait_for(witness)) == [(queue, "expired", 1)]
    assert (client.count(queue), client.count(witness)) == (0, 0)


def test_a_delivery_limit(client):
    queue, dead = with_dead_letters(client, delivery_limit=2)
    client.publish(queue, b"poison", headers={"own": 1})
    for count in range(3):
        message = client.get(queue, no_ack=False)
        assert message.properties.headers == {"own": 1} | ({"x-delivery-count": count} if count else {})
        client.send(Basic.Nack(message.tag))
    assert client.get(queue) is None
    assert deaths(client.get(dead)) == [(queue, "delivery_limit", 1)]


def test_a_single_active_consumer(client):
    queue = client.queue(exclusive=True, single_active_consumer=True)
    for tag in "ab":
        client.consume(queue, tag, no_ack=True)
    for tag in "ab":
        client.publish(queue, *numbered(3))
        assert [each.method.consumer_tag for each in client.take(3)] == [tag] * 3
        client.call(Basic.Cancel(tag))
