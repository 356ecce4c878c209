"""Conversations about declaring queues and exchanges, and about where a message goes. Each function is one."""

import itertools

from pika.spec import Basic, Channel, Exchange, Queue

KINDS = ["direct", "fanout", "topic", "headers"]


def queues_declared_again(talk):
    ch = talk.channel()
    ch.queue("q", passive=True)
    ch.queue("q")
    ch.publish("q")
    ch.queue("q")
    for flag in ("durable", "auto_delete", "exclusive"):
        ch.queue("q", **{flag: True})
        ch.queue("q", passive=True, **{flag: True})
        ch.queue(flag, **{flag: True})
        ch.queue(flag, **{flag: True})
        ch.queue(flag)
    ch.queue("q", {"colour": "red"})
    ch.queue("quiet", nowait=True)
    ch.queue("unknown", passive=True, nowait=True)


def queue_arguments_declared_again(talk):
    ch = talk.channel()
    ch.queue("bare")
    for name, values in {
        "x-message-ttl": (600_000, 700_000),
        "x-expires": (600_000, 700_000),
        "x-max-length": (5, 6),
        "x-max-length-bytes": (5, 6),
        "x-max-priority": (2, 3),
        "x-overflow": ("reject-publish", "reject-publish-dlx"),
        "x-dead-letter-exchange": ("a", ""),
        "x-single-active-consumer": (True, False),
    }.items():
        for value in (values[0], *values):
            ch.queue(name, {name: value})
        ch.queue(name)
        ch.queue(name, {name: values[1]}, passive=True)
        ch.queue("bare", {name: values[0]})
        ch.delete(name)


def bad_queue_arguments(talk):
    ch = talk.channel()
    for name, values in {
        "x-message-ttl": (-1, "1000", 1.5, True, None),
        "x-expires": (0, -1, "1000"),
        "x-max-length": (-1, "5"),
        "x-max-length-bytes": (-1, "5"),
        "x-max-priority": (-1, 256, "5"),
        "x-overflow": ("explode", 1),
        "x-dead-letter-exchange": (1,),
        "x-dead-letter-routing-key": ("without an exchange",),
        "x-single-active-consumer": ("yes",),
        "x-queue-mode": ("idle",),
        "x-queue-type": ("heap",),
    }.items():
        for value in values:
            ch.queue("q", {name: value})


def names(talk):
    ch = talk.channel()
    for name in ("amq.mine", "amq", "AMQ.x", "a b", "a/b#*", "größe", "x" * 255):
        ch.queue(name)
        ch.exchange(name)
        ch.bind(name, name, name)
        ch.publish(name, name)
        ch.delete(name)
    ch.queue("amq.mine", passive=True)
    ch.exchange("amq.mine", passive=True)


def server_named_queues(talk):
    ch = talk.channel()
    ch.queue("")
    name = ch.reply.queue
    ch.publish(name)
    ch.queue(name, passive=True)
    ch.queue("", exclusive=True)
    ch.queue("", durable=True, auto_delete=True)


def the_last_queue_needs_no_name(talk):
    ch = talk.channel()
    for method in (Basic.Get(), Queue.Purge(), Queue.Delete(), Basic.Consume(), Queue.Bind(exchange="amq.direct")):
        ch(method)
    ch.queue("", passive=True)
    ch.queue("q")
    ch.bind("", "amq.direct")
    ch.bind("", "amq.direct", "k")
    for key in ("q", "k", ""):
        ch.publish(key, "amq.direct")
    ch.get("")
    ch(Queue.Purge())
    ch.unbind("", "amq.direct", "k")
    ch.publish("k", "amq.direct")
    ch.consume("")
    ch.delete("")


def purging_and_deleting(talk):
    ch, other = talk.channel(), talk.channel("second")
    ch(Queue.Purge(queue="unknown"))
    ch.delete("unknown")
    ch.queue("q")
    ch.fill("q", 3)
    other.get("q")
    ch.delete("q", if_empty=True)
    ch(Queue.Purge(queue="q"))
    other.nack(1)
    ch(Queue.Purge(queue="q", nowait=True))
    other.consume("q")
    ch.delete("q", if_unused=True)
    ch.publish("q")
    ch.delete("q", if_empty=True)
    other.ack(2)
    other.cancel()
    ch.queue("q")
    ch.fill("q", 2)
    other.get("q")
    ch.delete("q", if_unused=True)
    ch.queue("q")
    other.nack(3)
    ch.delete("q", nowait=True)


def exclusive_queues(talk):
    owner, sibling, stranger = talk.channel(), talk.channel(), talk.channel("second")
    owner.queue("q", exclusive=True)
    owner.bind("q", "amq.direct")
    for ch in (stranger, sibling):
        ch.queue("q", exclusive=True)
        ch.queue("q", passive=True)
        ch.bind("q", "amq.direct")
        ch.unbind("q", "amq.direct")
        ch.publish("q")
        ch.get("q")
        ch(Queue.Purge(queue="q"))
        ch.consume("q")
    stranger.delete("q")
    owner.close()
    sibling.close()
    talk.hang_up("first")
    stranger.queue("r", exclusive=True, durable=True)
    stranger.queue("r", exclusive=True)
    talk.hang_up("second", politely=False, until={"r": "gone"})


def auto_deleted_queues(talk):
    ch, other = talk.channel(), talk.channel("second")
    for name in ("cancelled", "closed", "hung up", "only read"):
        ch.queue(name, auto_delete=True)
        ch.publish(name)
    ch.get("only read")
    ch.consume("cancelled", "a")
    other.consume("cancelled", "b")
    ch.cancel("a")
    other.cancel("b")
    ch.consume("closed")
    ch.close()
    other.consume("hung up")
    talk.hang_up("second")


def exchanges_declared_again(talk):
    ch = talk.channel()
    ch.exchange("e", passive=True)
    for kind in KINDS:
        ch.exchange("e", kind)
        ch.exchange("e", kind, passive=True)
    for flag in ("durable", "auto_delete", "internal"):
        ch.exchange("e", **{flag: True})
        ch.exchange(flag, **{flag: True})
        ch.exchange(flag)
    ch.exchange("e", arguments={"alternate-exchange": "a"})
    ch.exchange("e", arguments={"colour": "red"})
    ch.exchange("quiet", nowait=True)
    ch.exchange("e", "sideways", passive=True)
    ch.exchange("f", "sideways")
    ch.exchange("f", "")


def built_in_exchanges(talk):
    ch = talk.channel()
    ch.queue("q")
    for name, kind in {"": "direct", "amq.match": "headers", **{f"amq.{kind}": kind for kind in KINDS}}.items():
        ch.exchange(name, passive=True)
        ch.exchange(name, kind, durable=True)
        ch.exchange(name, kind)
        ch(Exchange.Delete(exchange=name))
    ch.bind("q", "", "k")
    ch.unbind("q", "", "q")
    for method in (Exchange.Bind, Exchange.Unbind):
        ch.link("", "amq.direct", method=method)
        ch.link("amq.direct", "", method=method)


def deleting_exchanges(talk):
    ch = talk.channel()
    ch(Exchange.Delete(exchange="unknown"))
    ch.queue("q")
    for name in ("e", "before"):
        ch.exchange(name, "fanout")
    ch.bind("q", "e")
    ch.link("before", "e")
    ch(Exchange.Delete(exchange="e", if_unused=True))
    ch(Exchange.Delete(exchange="e"))
    ch.publish("", "e")
    ch.exchange("e", "fanout")
    ch.publish("", "e", mandatory=True)
    ch.link("before", "e")
    ch(Exchange.Delete(exchange="e", if_unused=True, nowait=True))
    ch(Exchange.Delete(exchange="before", if_unused=True))


def auto_deleted_exchanges(talk):
    ch = talk.channel()
    ch.queue("q")
    for name in ("e", "first", "second", "never bound"):
        ch.exchange(name, auto_delete=True)
    ch.unbind("q", "never bound")
    ch.exchange("never bound", passive=True)
    for key in "ab":
        ch.bind("q", "e", key)
    for key in "ab":
        ch.unbind("q", "e", key)
        ch.exchange("e", passive=True)
    ch.link("first", "second")
    ch.bind("q", "second")
    ch.delete("q")
    for name in ("first", "second"):
        ch.exchange(name, passive=True)


def bindings(talk):
    ch = talk.channel()
    ch.queue("q")
    ch.exchange("e")
    for queue, exchange in [("q", "unknown"), ("unknown", "e"), ("unknown", "unknown")]:
        ch.bind(queue, exchange)
        ch.unbind(queue, exchange)
    ch.unbind("q", "e", "never bound")
    for arguments in (None, None, {"a": 1, "b": 2}, {"b": 2, "a": 1}):
        ch.bind("q", "e", "k", arguments)
    for arguments in ({"a": 2}, None, {"b": 2, "a": 1}):
        ch.unbind("q", "e", "k", arguments)
        ch.publish("k", "e")
    ch(Queue.Bind(queue="q", exchange="e", routing_key="k", nowait=True))
    ch.delete("q")
    ch.queue("q")
    ch.publish("k", "e")


def direct_and_fanout_keys(talk):
    ch = talk.channel()
    keys = ["", "k", "K", "k.l", "#", "*", "a/b", "\0", "é", "x" * 255]
    ch.queue("all")
    ch.bind("all", "amq.fanout", "ignored")
    for number, key in enumerate(keys):
        ch.queue(f"q{number}")
        ch.bind(f"q{number}", "amq.direct", key)
    for key in keys:
        ch.publish(key, "amq.direct")
        ch.publish(key, "amq.fanout")
    ch.drain("all")


def topic_keys(talk):
    ch = talk.channel()
    both = ["", "a", "#", "*", "a..b", ".", "a*", "a.#b", "+", "a/b"]
    for pattern in [
        *both,
        "*.*",
        "#.#",
        "*.#",
        "#.*",
        "a.*",
        "*.b",
        "a.#",
        "#.b",
        "a.#.b",
        "a.*.b",
        "#.a.#",
        ".#",
        "*.",
    ]:
        ch.queue(f"[{pattern}]")
        ch.bind(f"[{pattern}]", "amq.topic", pattern)
    for key in [*both, "b", "A", "a.b", "a.a.b", "a.b.c", "a.b.b", "..", "a.", ".b", "$SYS.a", b"\xff"]:
        ch.publish(key, "amq.topic")


def header_matching(talk):
    ch = talk.channel()
    matches = [{}, *({"x-match": how} for how in ("all", "any", "all-with-x", "any-with-x"))]
    for number, (match, wanted) in enumerate(itertools.product(matches, [{}, {"a": 1, "b": "t"}, {"x-a": 1}])):
        ch.queue(f"q{number}")
        ch.bind(f"q{number}", "amq.headers", "ignored", match | wanted)
    ch.queue("values")
    for wanted in ({"present": None}, {"flag": True}, {"list": [1, "a"]}, {"table": {"a": 1}}, {"real": 1.5}):
        ch.bind("values", "amq.headers", "", wanted)
    for headers in (
        *(None, {}, {"a": 1}, {"b": "t", "a": 1, "c": 0}, {"a": 2, "b": "t"}, {"a": "1"}, {"A": 1}, {"x-a": 1}),
        *({"present": 0}, {"flag": True}, {"flag": 1}, {"list": [1, "a"]}, {"list": [1]}, {"table": {"a": 1}}),
        *({"real": 1.5}, {"a": 1.0}, {"b": b"t"}),
    ):
        ch.publish("", "amq.headers", headers=headers)
    ch.publish("", "amq.headers", raw=b"\x20\0\0\0\0\x04\x01ab\x01")  # a is 1, in eight bits
    for how in ("most", 1):
        ch.bind("values", "amq.headers", "", {"x-match": how})


def exchange_to_exchange(talk):
    ch = talk.channel()
    for name, kind in {"in": "topic", "left": "direct", "right": "fanout"}.items():
        ch.exchange(name, kind, internal=name == "right")
        ch.queue(name)
        ch.bind(name, name, "k")
    ch.bind("left", "right")
    for source, destination, key in [("in", "left", "#"), ("in", "right", "*"), ("right", "in", ""), ("in", "in", "#")]:
        ch.link(source, destination, key)
    for key in ("k", "l", "k.l"):
        ch.publish(key, "in", mandatory=True)
    ch.publish("k", "right")
    ch.link("in", "right", "*", Exchange.Unbind)
    ch.publish("k", "in")
    ch.drain("left")
    for method in (Exchange.Bind, Exchange.Unbind):
        ch.link("in", "unknown", method=method)
        ch.link("unknown", "in", method=method)


def alternate_exchanges(talk):
    ch = talk.channel()
    ch.exchange("a", arguments={"alternate-exchange": "b"})
    ch.publish("b", "a", mandatory=True)
    ch.exchange("b", arguments={"alternate-exchange": "c"})
    ch.exchange("c", arguments={"alternate-exchange": "a"}, internal=True)
    for name in "abc":
        ch.queue(name)
        ch.bind(name, name, name)
    for key in "abcd":
        ch.publish(key, "a", mandatory=True)
    ch.drain("c")
    ch.exchange("dead end")
    ch.link("a", "dead end", "b")
    ch.publish("b", "a", mandatory=True)


def misuse_of_channels(talk):
    ch = talk.channel()
    ch(Channel.Open())
    ch(Basic.Qos(prefetch_size=1000))
    ch(Basic.Recover(requeue=False))
    ch.publish("q", immediate=True)
