"""Conversations about how messages enter and leave a queue. Each function is one."""

import struct

from pika.spec import Basic, Confirm, Queue, Tx

from amqp_transcript import with_queue
from amqp_wire import sized

REPLY_TO = "amq.rabbitmq.reply-to"
AN_HOUR = 3_600_000


def _with_dead_letters(talk, arguments=None):
    ch = with_queue(talk, 0, {"x-dead-letter-exchange": "amq.fanout"} | (arguments or {}))
    ch.queue("dead")
    ch.bind("dead", "amq.fanout")
    return ch


def getting(talk):
    ch = with_queue(talk, 3)
    ch.get("unknown")
    ch.qos(1)
    for no_ack in (False, True, False, False):
        ch.get("q", no_ack)
    ch.close()
    ch.drain("q")


def consumer_tags(talk):
    ch, other = with_queue(talk), talk.channel()
    ch.consume("unknown")
    ch.cancel("unknown")
    ch.consume("q", "")
    ch.cancel(ch.reply.consumer_tag)
    ch.consume("q", "quiet", nowait=True)
    ch.publish("q")
    ch.ack(1)
    ch(Basic.Cancel("quiet", nowait=True))
    ch.consume("q", "quiet")
    other.consume("q", "quiet")
    ch.consume("q", "quiet")


def exclusive_consumers(talk):
    ch, other = with_queue(talk), talk.channel("second")
    ch.consume("q")
    other.consume("q", exclusive=True)
    ch.cancel()
    other.consume("q", exclusive=True)
    ch.consume("q")
    ch.get("q")
    other.cancel()
    ch.consume("q")


def consumers_take_turns(talk):
    ch = with_queue(talk)
    for tag in "abc":
        ch.consume("q", tag, no_ack=tag == "b")
    ch.fill("q", 4)
    ch.cancel("b")
    ch.fill("q", 3)


def one_active_consumer(talk):
    ch, other = with_queue(talk, 0, {"x-single-active-consumer": True}), talk.channel("second")
    ch.qos(2)
    ch.consume("q")
    other.consume("q")
    ch.fill("q", 3)
    ch.ack(1)
    ch.cancel()
    ch.publish("q")
    ch.close()


def consumer_priorities(talk):
    ch = with_queue(talk)
    ch.qos(2)
    for tag, priority in {"low": -1, "usual": 0, "high": 5, "high too": 5}.items():
        ch.consume("q", tag, arguments={"x-priority": priority})
    ch.fill("q", 7)
    ch.ack(1)
    ch.fill("q", 2)
    ch.consume("q", "bad", arguments={"x-priority": "high"})


def prefetch_of_each_consumer(talk):
    ch = with_queue(talk, 12)
    ch.qos(2)
    ch.consume("q", "a")
    ch.consume("q", "b")
    ch.ack(3)
    ch.ack(2, multiple=True)
    ch.nack(4, requeue=False)
    ch.cancel("b")
    ch.nack(5)
    ch(Basic.Reject(6))
    ch.consume("q", "greedy", no_ack=True)


def prefetch_of_a_channel(talk):
    ch = with_queue(talk, 9)
    ch.queue("r")
    ch.publish("r")
    ch.qos(2, shared=True)
    ch.get("q")
    ch.consume("q")
    ch.consume("r", "other")
    ch.ack(1)
    ch.cancel("other")
    ch.ack(2)
    ch.qos(3, shared=True)
    ch.qos(1, shared=True)
    ch.ack(4, multiple=True)
    ch.ack(5)
    ch.qos(0, shared=True)


def both_kinds_of_prefetch(talk):
    ch = with_queue(talk, 8)
    ch.qos(2)
    ch.qos(3, shared=True)
    ch.consume("q", "a")
    ch.consume("q", "b")
    ch.cancel("a")
    ch.ack(0, multiple=True)


def order_of_redelivery(talk):
    ch = with_queue(talk, 8)
    for _ in range(6):
        ch.get("q")
    ch(Basic.Reject(5))
    ch.nack(2)
    ch.ack(3)
    ch.nack(4, multiple=True)
    ch.get("q")
    ch.nack(0, multiple=True)
    ch.drain("q")


def what_a_consumer_leaves_behind(talk):
    ch, other = with_queue(talk, 5), talk.channel("second")
    ch.consume("q")
    ch.ack(2)
    ch.cancel()
    ch.ack(4)
    ch.close()
    other.consume("q")
    talk.hang_up("second", politely=False, until={"q": 3})
    ch.consume("q")
    ch.get("unknown")
    ch.drain("q")


def recovering(talk):
    ch = with_queue(talk, 4)
    ch(Basic.Recover(requeue=True))
    ch.get("q")
    ch.qos(2)
    ch.consume("q")
    ch(Basic.Recover(requeue=True))
    ch(Basic.RecoverAsync(requeue=True))
    ch.ack(1)
    ch.drain("q")


def unknown_delivery_tags(talk):
    ch = with_queue(talk, 3)
    for method in (
        *(Basic.Ack(0), Basic.Ack(9), Basic.Ack(9, True), Basic.Ack(1), Basic.Ack(1, True), Basic.Ack(2**63)),
        *(Basic.Nack(0), Basic.Nack(9), Basic.Nack(9, True), Basic.Nack(1), Basic.Reject(0), Basic.Reject(1)),
    ):
        ch.publish("q")
        ch.get("q", no_ack=True)
        ch.get("q")
        ch(method)
    ch.ack(0, multiple=True)
    ch.get("q")
    ch.get("q")
    ch.ack(2)
    ch.ack(2, multiple=True)


def confirms_and_returns(talk):
    ch = with_queue(talk, 1, durable=True)
    ch.publish("unknown", mandatory=True, content_type="text/plain", expiration="5", headers={"a": 1})
    ch.publish("unknown")
    ch.confirm()
    for mode in (None, 1, 2):
        ch.publish("q", mandatory=True, delivery_mode=mode)
        ch.publish("unknown", delivery_mode=mode)
        ch.publish("unknown", "amq.topic", mandatory=True, delivery_mode=mode)
    ch(Confirm.Select(nowait=True))
    ch.get("q")
    ch.publish("q")
    ch.publish("q", "unknown")
    ch.confirm()
    ch.publish("q")
    ch(Tx.Select())


def transactions(talk):
    ch = with_queue(talk, durable=True)
    for method in (Tx.Commit(), Tx.Rollback(), Tx.Select(), Tx.Select(), Tx.Commit(), Tx.Rollback()):
        ch(method)
    for end in (Tx.Rollback(), Tx.Commit()):
        ch.fill("q", 2, delivery_mode=2)
        ch.publish("unknown", mandatory=True)
        ch(end)
    ch.get("q")
    ch.get("q")
    ch.ack(1)
    ch.nack(2)
    ch(Tx.Rollback())
    ch.ack(1)
    ch.nack(2)
    ch(Tx.Commit())
    ch.get("q")
    ch.ack(3)
    ch.publish("q")
    ch.close()
    ch(Tx.Select())
    ch.get("q")
    ch.ack(1)
    ch.ack(1)
    ch(Tx.Select())
    ch.publish("q", "unknown")
    ch(Tx.Select())
    ch(Confirm.Select())
    ch.drain("q")


def prefetch_in_a_transaction(talk):
    ch = with_queue(talk, 5)
    ch(Tx.Select())
    ch.qos(2)
    ch.consume("q")
    ch.ack(2, multiple=True)
    ch(Tx.Rollback())
    ch.ack(1)
    ch(Tx.Commit())
    ch.ack(2)
    ch(Basic.Recover(requeue=True))
    ch(Tx.Commit())


def time_to_live(talk):
    ch = _with_dead_letters(talk, {"x-message-ttl": AN_HOUR})
    ch.publish("q", expiration="20", until={"dead": 1})
    ch.publish("q", expiration="0", until={"dead": 2})
    ch.publish("q", expiration=str(2 * AN_HOUR))
    ch.publish("q", expiration="0")  # it is not at the head
    ch.qos(1)
    ch.consume("q")
    ch.cancel()
    ch.queue("brief", {"x-message-ttl": 20, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
    ch.publish("brief", expiration=str(AN_HOUR), until={"dead": 4})
    ch.drain("dead")
    for expiration in ("", "soon", "-1", "1.5", " 1", "9" * 30):
        ch.publish("q", expiration=expiration)


def no_time_to_live(talk):
    ch = _with_dead_letters(talk, {"x-message-ttl": 0})
    ch.publish("q", until={"dead": 1})
    ch.qos(1)
    ch.consume("q")
    ch.publish("q")
    ch.publish("q", until={"dead": 2})
    ch.cancel()
    ch.nack(1, until={"dead": 3})
    ch.drain("dead")


def unused_queues_expire(talk):
    ch = with_queue(talk, 1, {"x-expires": AN_HOUR})
    ch.queue("brief", {"x-expires": 30}, until={"brief": "gone"})
    ch.publish("brief", mandatory=True)


def length_limits(talk):
    ch = _with_dead_letters(talk, {"x-max-length": 2})
    ch.confirm()
    ch.fill("q", 3)
    ch.get("q")
    ch.fill("q", 1)
    ch.nack(1)
    ch.drain("q")
    ch.queue("none", {"x-max-length": 0, "x-dead-letter-exchange": "amq.fanout"})
    ch.publish("none", mandatory=True)
    ch.consume("none")
    ch.publish("none")
    ch.drain("dead")


def size_limits(talk):
    ch = _with_dead_letters(talk, {"x-max-length-bytes": 10})
    for body in (b"four", b"and 6.", b"1", b"", b"eleven long"):
        ch.publish("q", body=body, headers={"not": "counted"})
    ch.drain("dead")


def refusing_when_full(talk):
    ch = _with_dead_letters(talk)
    ch.confirm()
    for overflow in ("reject-publish", "reject-publish-dlx"):
        for limit in ("x-max-length", "x-max-length-bytes"):
            ch.queue("full", {limit: 2, "x-overflow": overflow, "x-dead-letter-exchange": "amq.fanout"})
            ch.bind("full", "amq.direct")
            ch.bind("q", "amq.direct")
            for body in (b"a", b"b", b"c"):
                ch.publish("", "amq.direct", body, mandatory=True)
            ch.get("full")
            ch.publish("full", body=b"d")
            ch.nack(0, multiple=True)
            ch.drain("full")
            ch.delete("full")
    ch.drain("dead")


def priorities(talk):
    ch = with_queue(talk, 0, {"x-max-priority": 3})
    ch.queue("flat")
    for priority in (1, None, 3, 0, 200, 2, 3):
        ch.publish("q", priority=priority)
        ch.publish("flat", priority=priority)
    for _ in range(3):
        ch.get("q")
    ch.nack(3)
    ch.nack(1)
    ch.drain("flat")
    ch.consume("q")


def priorities_when_full(talk):
    ch = _with_dead_letters(talk, {"x-max-priority": 3, "x-max-length": 2})
    for priority in (1, 2, 0, 3):
        ch.publish("q", priority=priority)
    ch.drain("dead")


def rejected_messages(talk):
    ch = _with_dead_letters(talk)
    ch.publish("q", expiration=str(AN_HOUR), delivery_mode=2, priority=4, message_id="m", headers={"mine": 1})
    ch.fill("q", 4)
    ch.consume("q")
    ch(Basic.Reject(1, requeue=False))
    ch.nack(3, multiple=True, requeue=False)
    ch.cancel()
    ch.nack(4)
    ch(Queue.Purge(queue="q"))
    ch.delete("q")
    ch.nack(5, requeue=False)
    ch.drain("dead")
    ch.queue("lost", {"x-dead-letter-exchange": "unknown"})
    ch.publish("lost")
    ch.get("lost")
    ch.nack(0, multiple=True, requeue=False)


def retrying_through_a_delay(talk):
    ch = with_queue(talk, 0, {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "delay"})
    ch.queue("delay", {"x-message-ttl": 5, "x-dead-letter-exchange": "amq.direct", "x-dead-letter-routing-key": "k"})
    ch.bind("q", "amq.direct", "k")
    ch.publish("k", "amq.direct")
    for tag in (1, 2, 3):
        ch.get("q")
        ch.nack(tag, requeue=False, until={"q": 1})
    ch.drain("q")


def dead_letters_in_a_circle(talk):
    ch = _with_dead_letters(talk, {"x-max-length": 1})
    ch.bind("q", "amq.fanout")
    ch.fill("q", 2)
    ch.get("q")
    ch.nack(1, requeue=False)
    ch.drain("q")
    ch.drain("dead")


def direct_replies(talk):
    asker, server = talk.channel("second"), with_queue(talk)
    asker.publish("q", reply_to=REPLY_TO)
    asker.consume(REPLY_TO)
    asker.queue(REPLY_TO, passive=True)
    asker.consume(REPLY_TO, no_ack=True)
    asker.publish("q", reply_to=REPLY_TO, correlation_id="1")
    server.get("q")
    address = server.last_properties.reply_to
    server.queue(address, passive=True)
    server.confirm()
    server.publish(address, correlation_id="1")
    asker.cancel()
    server.publish(address)
    server.queue(address, passive=True)
    asker.consume(REPLY_TO, "", no_ack=True)
    asker.consume(REPLY_TO, "again", no_ack=True)
    asker.get(REPLY_TO)


def every_property(talk):
    ch = with_queue(talk, durable=True)
    texts = ["content_type", "content_encoding", "correlation_id", "reply_to", "message_id", "type", "app_id"]
    full = {name: f"{name} é" for name in [*texts, "cluster_id"]} | {"user_id": "guest", "expiration": str(AN_HOUR)}
    full |= {"headers": {"a": 1}, "delivery_mode": 2, "priority": 255, "timestamp": 1_700_000_000}
    empty = dict.fromkeys(texts, "") | {"headers": {}, "delivery_mode": 1, "priority": 0, "timestamp": 0}
    odd = {"correlation_id": b"\0\xff", "message_id": "x" * 255, "timestamp": 1_700_000_000_000_000_000}
    ch.consume("q", no_ack=True)
    for properties in (full, empty, odd):
        for name, value in properties.items():
            ch.publish("q", **{name: value})
    ch.publish("q", **full)
    for size in (0, 1, 4087, 4088, 4089, 20_000):
        ch.publish("q", body=(bytes(range(256)) * 80)[:size])
    ch.publish("q", user_id="somebody else")


def every_field_type(talk):
    values = [b"t\0", b"t\1", b"V", b"S" + sized(b""), b"S" + sized(b"\xff\0"), b"x" + sized(b"\xff\0")]
    for tag, size in {b"b": 1, b"B": 1, b"s": 2, b"u": 2, b"I": 4, b"i": 4, b"l": 8}.items():
        values += [tag + b"\x80".ljust(size, b"\0"), tag + b"\xff" * size, tag + b"\x7f".ljust(size, b"\xff")]
    values += [b"f" + struct.pack(">f", 0.1), b"d" + struct.pack(">d", -0.0), b"d" + struct.pack(">d", 5e-324)]
    values += [b"D\x02" + struct.pack(">i", -12345), b"D\xff" + struct.pack(">i", 1)]
    values += [b"T" + struct.pack(">Q", seconds) for seconds in (0, 1_700_000_000, 1_700_000_000_000)]
    values += [b"A" + sized(b""), b"F" + sized(b""), b"A" + sized(b"".join(values))]
    values += [b"F" + sized(b"\x01z" + values[-1] + b"\x01aV\x01zt\1\0V")]
    ch = with_queue(talk, durable=True)
    ch.consume("q", no_ack=True)
    for value in values:
        ch.publish("q", raw=b"\x30\0" + sized(b"\x01h" + value) + b"\2")
