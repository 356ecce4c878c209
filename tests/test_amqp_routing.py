"""Exchanges, queues and bindings, through AMQP 0-9-1."""

import random
import re

import pytest
from pika.spec import Basic, Channel, Exchange, Queue

from amqp_wire import Client, message_frames
from serving import eventually


@pytest.fixture
def client(shared_server):
    with Client(shared_server) as client:
        yield client


def bound(client, exchange, key="", arguments=None):
    return client.bind(client.queue(exclusive=True), exchange, key, arguments)


def test_direct_and_fanout(client):
    for kind, expected in (("direct", [[b"a"], [b"a", b"b"]]), ("fanout", [[b"a", b"b", b"c"]] * 2)):
        exchange = client.exchange(kind, kind)
        one, both = bound(client, exchange, "a"), client.bind(bound(client, exchange, "a"), exchange, "b")
        for key in "abc":
            client.publish(key, key.encode(), exchange=exchange)
        assert [client.drain(one), client.drain(both)] == expected


def topic_matches(pattern, words):
    if not pattern:
        return not words
    if pattern[0] == "#":
        return any(topic_matches(pattern[1:], words[at:]) for at in range(len(words) + 1))
    return bool(words) and pattern[0] in ("*", words[0]) and topic_matches(pattern[1:], words[1:])


def test_topics_match_as_a_naive_model_does(client):
    chance = random.Random(3)

    def names(words, count):
        return sorted({".".join(chance.choices(words, k=chance.randrange(5))) for _ in range(count)})

    def split(name):
        return name.split(".") if name else []

    exchange = client.exchange("topics", "topic")
    keys = names(["a", "b", "", "$c/d"], 60)
    queues = {pattern: bound(client, exchange, pattern) for pattern in names(["a", "b", "", "*", "#", "#"], 40)}
    client.write(b"".join(message_frames(key, key.encode(), exchange) for key in keys))
    for pattern, queue in queues.items():
        assert client.drain(queue) == [key.encode() for key in keys if topic_matches(split(pattern), split(key))]


def test_headers(client):
    wanted = {"kind": "pdf", "size": 2}
    every = bound(client, "amq.headers", arguments=wanted)
    some = bound(client, "amq.headers", arguments=wanted | {"x-match": "any"})
    sent = {b"both": wanted | {"more": 1}, b"one": {"size": 2}, b"other": {"kind": "png", "size": "2"}, b"none": None}
    for body, headers in sent.items():
        client.publish("ignored", body, exchange="amq.headers", headers=headers)
    assert (client.drain(every), client.drain(some)) == ([b"both"], [b"both", b"one"])


def test_exchanges_bound_in_a_circle_give_one_copy(client):
    first, second = client.exchange("first", "fanout"), client.exchange("second", "direct")
    client.call(Exchange.Bind(destination=second, source=first))
    client.call(Exchange.Bind(destination=first, source=second, routing_key="k"))
    near, far = client.bind(bound(client, first), second, "k"), bound(client, second, "k")
    client.publish("k", b"1", exchange=first)
    client.call(Exchange.Unbind(destination=second, source=first))
    client.publish("k", b"2", exchange=first)
    message = client.get(far)
    assert (message.body, message.method.exchange, message.method.routing_key) == (b"1", first, "k")
    assert (client.drain(near), client.drain(far)) == ([b"1", b"2"], [])


def test_an_alternate_exchange_takes_the_rest(client):
    rest = bound(client, client.exchange("rest", "fanout", internal=True))
    taken = bound(client, client.exchange("picky", "direct", arguments={"alternate-exchange": "rest"}), "a")
    client.publish("a", b"a", exchange="picky")
    client.publish("b", b"b", exchange="picky", mandatory=True)
    assert (client.drain(taken), client.drain(rest)) == ([b"a"], [b"b"])
    assert client.refused(message_frames("", exchange="rest")).code == 403


def test_unbinding_and_deleting(client):
    queue = bound(client, client.exchange("brief", "direct", auto_delete=True), "a")
    client.bind(queue, "brief", "b")
    client.call(Queue.Unbind(queue=queue, exchange="brief", routing_key="a"))
    for key in "abb":
        client.publish(key, b"", exchange="brief")
    assert client.refused(Exchange.Delete(exchange="brief", if_unused=True)).code == 406
    assert client.refused(Queue.Delete(queue=queue, if_empty=True)).code == 406
    assert client.call(Queue.Purge(queue=queue)).message_count == 2
    client.publish(queue, b"")
    assert client.call(Queue.Delete(queue=queue)).message_count == 1
    assert client.refused(Exchange.Declare(exchange="brief", passive=True)).code == 404
    client.call(Queue.Unbind(queue=queue, exchange="brief"))
    client.call(Exchange.Delete(exchange="brief"))
    assert client.call(Queue.Delete(queue=queue)).message_count == 0


REFUSED = {
    "missing queue": (Queue.Declare(queue="missing", passive=True), 404, '"missing"'),
    "missing exchange": (Queue.Bind(queue="known", exchange="missing"), 404, '"missing"'),
    "binding a missing queue": (Queue.Bind(queue="missing", exchange="known"), 404, '"missing"'),
    "binding a missing exchange": (Exchange.Bind(destination="missing", source="known"), 404, '"missing"'),
    "consuming": (Basic.Consume(queue="missing"), 404, '"missing"'),
    "getting": (Basic.Get(queue="missing"), 404, '"missing"'),
    "purging": (Queue.Purge(queue="missing"), 404, '"missing"'),
    "reserved queue": (Queue.Declare(queue="amq.mine"), 403, '"amq."'),
    "reserved exchange": (Exchange.Declare(exchange="amq.mine"), 403, '"amq."'),
    "built in": (Exchange.Delete(exchange="amq.topic"), 403, '"amq.topic"'),
    "declaring the default": (Exchange.Declare(exchange=""), 403, "the server's own"),
    "deleting the default": (Exchange.Delete(exchange=""), 403, "without a name"),
    "binding the default": (Queue.Bind(queue="known", exchange=""), 403, "without a name"),
    "other type": (Exchange.Declare(exchange="known", type="topic"), 406, '"type"'),
    "other durability": (Queue.Declare(queue="known", durable=True), 406, '"durable"'),
    "other arguments": (Queue.Declare(queue="known", arguments={"x-max-length": 1}), 406, '"x-max-length"'),
    "bad argument": (Queue.Declare(arguments={"x-message-ttl": "1"}), 406, '"x-message-ttl"'),
    "stream": (Queue.Declare(arguments={"x-queue-type": "stream"}), 406, '"x-queue-type"'),
    "consumer priority": (Basic.Consume(queue="known", arguments={"x-priority": "5"}), 406, '"x-priority"'),
    "stream offset": (Basic.Consume(queue="known", arguments={"x-stream-offset": 5}), 406, '"x-stream-offset"'),
    "matching": (Queue.Bind(0, "known", "amq.match", arguments=dict.fromkeys(map(str, range(257)))), 406, "up to 256"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_method_and_cause(client, case):
    method, code, words = REFUSED[case]
    client.exchange(client.queue("known"), "direct")
    closed = client.refused(method)
    assert (closed.code, closed.cause) == (code, method.INDEX)
    assert words in closed.text


def test_an_empty_name_is_the_last_declared_queue(client):
    assert client.refused(Queue.Delete()).code == 404
    earlier, queue = client.queue(exclusive=True), client.queue(exclusive=True)
    assert re.fullmatch(r"amq\.gen-\w+", queue)
    client.bind("", "amq.direct")
    client.publish(queue, b"1", exchange="amq.direct")
    assert client.drain("") == [b"1"]
    client.call(Queue.Delete())
    assert (client.exists(earlier), client.exists(queue)) == (True, False)


def test_an_exclusive_queue_is_its_connections(shared_server, client):
    with Client(shared_server) as owner:
        queue = owner.queue("mine", exclusive=True)
        for kind in (Queue.Declare, Queue.Purge, Queue.Delete, Basic.Get, Basic.Consume):
            assert client.refused(kind(queue=queue)).code == 405
        client.publish(queue, b"1")
        owner.call(Channel.Close(200, "", 0, 0))
        owner.call(Channel.Open())
        assert owner.wait_for(queue).body == b"1"
        owner.close()
    assert not client.exists(queue)
    with Client(shared_server) as owner:
        owner.queue(queue)
        queue = owner.queue(auto_delete=True)
        owner.consume(queue)
    eventually(lambda: not client.exists(queue))


def test_auto_delete_waits_for_the_last_consumer(client):
    queue = client.queue(auto_delete=True)
    assert client.get(queue) is None
    first, second = client.consume(queue), client.consume(queue)
    client.call(Basic.Cancel(first))
    assert client.call(Queue.Declare(queue=queue, passive=True)).consumer_count == 1
    assert client.refused(Queue.Delete(queue=queue, if_unused=True)).code == 406
    assert first != second
    assert not client.exists(queue)


def test_a_mandatory_message_comes_back_before_its_confirm(client):
    client.confirm()
    client.publish("nowhere", b"dropped")
    assert client.confirms(1) == [True]
    client.publish("nowhere", b"back", exchange="amq.direct", mandatory=True, message_id="m", delivery_mode=2)
    returned = client.receive()
    assert vars(returned.method) == vars(Basic.Return(312, "NO_ROUTE", "amq.direct", "nowhere"))
    assert (returned.body, returned.properties.message_id) == (b"back", "m")
    assert client.confirms(2, first=2) == [True]


def test_direct_reply_to(shared_server, client):
    pseudo = "amq.rabbitmq.reply-to"
    requests = client.queue(exclusive=True)
    with Client(shared_server) as caller:
        assert caller.exists(pseudo)
        assert "no consumer" in caller.refused(message_frames(requests, reply_to=pseudo)).text
        assert "no-ack" in caller.refused(Basic.Consume(queue=pseudo)).text
        caller.consume(pseudo, no_ack=True)
        assert "already" in caller.refused(Basic.Consume(queue=pseudo, no_ack=True)).text
        tag = caller.consume(pseudo, no_ack=True)
        caller.publish(requests, b"ping", reply_to=pseudo)
        address = client.wait_for(requests).properties.reply_to
        assert address.startswith(pseudo + ".")
        assert client.exists(address)
        client.publish(address, b"pong")
        assert caller.receive().body == b"pong"
        caller.call(Basic.Cancel(tag))
        assert not client.exists(address)
