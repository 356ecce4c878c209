"""Where weir differs from RabbitMQ 3.10 on purpose. Each is a conversation, under the outcomes of its steps that
differ: (RabbitMQ's, weir's). docs/amqp.md lists them for users."""

from pika.spec import Basic, Channel, Exchange, Tx

from amqp_transcript import with_queue
from amqp_wire import field, only_headers

DIFFERENCES = {}

# weir gives a dead letter these as well, as RabbitMQ does from 3.13 on.
NEWER_HEADERS = {"x-last-death-exchange", "x-last-death-queue", "x-last-death-reason"}


def differs(*outcomes):
    def note(script):
        DIFFERENCES[script] = list(outcomes)
        return script

    return note


def delivery(tag, body, again=False):
    redelivered = " redelivered=True" if again else ""
    return f"Basic.Deliver consumer_tag='c' delivery_tag={tag}{redelivered} routing_key='q' b'{body}' as sent"


@differs(
    ("Queue.DeclareOk queue='q'; q (0, 0)", "Channel.Close 406 at 50.10"),
    ("Exchange.DeclareOk", "Channel.Close 406 at 40.10"),
)
def unknown_arguments(talk):
    """They are refused rather than ignored, since one that is misspelt may lose messages."""
    ch = talk.channel()
    ch.queue("q", {"x-colour": "red"})
    ch.exchange("e", arguments={"x-colour": "red"})


@differs(("Basic.ConsumeOk consumer_tag='c'; q (0, 1)", "Connection.Close 540 at 60.20"))
def no_local(talk):
    """Neither server has it. RabbitMQ ignores it."""
    with_queue(talk).consume("q", no_local=True)


@differs(("q (1, 0)", "Channel.Close 406 at 60.40"), ("q (2, 0)", "Channel.Close 406 at 60.40"))
def more_keys_in_headers(talk):
    """They are not supported."""
    ch = with_queue(talk)
    for header in ("CC", "BCC"):
        ch.publish("unknown", headers={header: ["q"]})


@differs(
    (
        "Basic.GetOk delivery_tag=1 routing_key='q' b'0' as sent; q (0, 0)",
        "Basic.GetOk delivery_tag=1 routing_key='q' b'0' {'headers': {'at': 1000000000000000000}}; q (0, 0)",
    )
)
def a_header_with_a_time_in_nanoseconds(talk):
    """A header's time is one for every protocol and for SQL, and this many seconds are none. It stays a number."""
    ch = with_queue(talk)
    ch.publish("q", raw=only_headers(field(b"at", b"T", (10**18).to_bytes(8))))
    ch.get("q")


@differs(("Basic.QosOk", f"Basic.QosOk; {delivery(2, 1)}; q (1, 1)"))
def prefetch_changed_while_consuming(talk):
    """It reaches the consumers that there are. Celery expects that of a server that does not call itself RabbitMQ."""
    ch = with_queue(talk, 3)
    ch.qos(1)
    ch.consume("q")
    ch.qos(2)


@differs((f"Basic.QosOk; {delivery(2, 1)}; q (0, 1)", "Basic.QosOk"))
def prefetch_after_a_global_one(talk):
    """The two limits are independent. In RabbitMQ the consumers' lifts the channel's."""
    ch = with_queue(talk, 2)
    ch.qos(1, shared=True)
    ch.consume("q")
    ch.qos(5)


@differs(
    ("Basic.ConsumeOk consumer_tag='c'; q (1, 2)", f"Basic.ConsumeOk consumer_tag='c'; {delivery(2, 1)}; q (0, 2)")
)
def no_ack_under_a_global_prefetch(talk):
    """The specification says that no prefetch applies to it."""
    ch = with_queue(talk, 2)
    ch.qos(1, shared=True)
    ch.consume("q", "holder")
    ch.consume("q", no_ack=True)


@differs(
    ("Queue.DeclareOk queue='ab'; ab (0, 0)", "Queue.DeclareOk queue='a\\nb'; a\nb (0, 0)"),
)
def line_breaks_in_names(talk):
    """A name is kept as it is given."""
    talk.channel().queue("a\nb")


@differs(("Channel.Close 406 at 90.20; q (1, 0)", "Channel.Close 406 at 90.20"))
def a_full_queue_in_a_transaction(talk):
    """A transaction is atomic."""
    ch = with_queue(talk, 0, {"x-max-length": 1, "x-overflow": "reject-publish"})
    ch(Tx.Select())
    ch.fill("q", 2)
    ch(Tx.Commit())


@differs((f"{delivery(2, 1)}; q (0, 1)", delivery(2, 0, again=True)))
def messages_given_back_to_a_full_queue(talk):
    """A consumer that has room is served before the limit drops anything."""
    ch = with_queue(talk, 1, {"x-max-length": 1})
    ch.qos(1)
    ch.consume("q")
    ch.publish("q")
    ch.nack(1)


@differs(
    ("Basic.CancelOk consumer_tag='old'; q (1, 1)", f"Basic.CancelOk consumer_tag='old'; {delivery(2, 1)}; q (0, 1)")
)
def the_next_active_consumer(talk):
    """It is served at once, and not only when something else happens to the queue."""
    ch = with_queue(talk, 2, {"x-single-active-consumer": True})
    ch.qos(1)
    ch.consume("q", "old")
    ch.consume("q")
    ch.cancel("old")


@differs(
    (
        "Basic.GetOk delivery_tag=1 routing_key='q' b'0' as sent; q (0, 0)",
        "Basic.GetOk delivery_tag=1 routing_key='q' message_count=1 b'0' as sent; q (0, 0)",
    )
)
def the_count_that_comes_with_a_get(talk):
    """It is taken before the next message is found to have expired."""
    ch = with_queue(talk, 1)
    ch.publish("q", expiration="0")
    ch(Basic.Get(queue="q"), until={"q": 0})


@differs(("", "q (1, 0)"))
def the_default_exchange_as_an_alternate(talk):
    """It routes by a queue's name, as it does for dead letters."""
    ch = with_queue(talk)
    ch.exchange("e", arguments={"alternate-exchange": ""})
    ch.publish("q", "e")


@differs(
    ("Channel.Close 406 at 50.10", "Queue.DeclareOk queue='q'"),
    ("Channel.Close 403 at 50.10", "Queue.DeclareOk queue='amq.gen-*'"),
    ("Channel.Close 403 at 40.20", "Exchange.DeleteOk"),
    ("Connection.Close 501 at 0.0", "Queue.BindOk"),
    ("Connection.Close 540 at 20.20", ""),
)
def harmless_requests(talk):
    """Only RabbitMQ refuses them."""
    ch = with_queue(talk)
    ch.queue("q", {"x-queue-mode": "lazy"})  # the arguments that change nothing are not compared
    ch.queue("")
    ch.queue(ch.reply.queue)
    ch(Exchange.Delete(exchange="amq.unknown"))
    ch.bind("q", "amq.direct", b"\xff")
    ch(Channel.Flow(False))
