"""The usual messaging patterns with pika. It prints what each brought about; test_amqp_clients.py says what is due."""

import sys
import threading

import pika

PERSISTENT = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)


def connect():
    return pika.BlockingConnection(pika.URLParameters(sys.argv[1]))


def hello(channel):
    channel.queue_declare("greetings")
    channel.basic_publish("", "greetings", "grüezi")
    return next(channel.consume("greetings", auto_ack=True))[2].decode()


def work(channel):
    """One worker takes a job and leaves with it. The other does the rest, and then that one."""
    channel.queue_declare("jobs", durable=True)
    for job in "12345":
        channel.basic_publish("", "jobs", job, PERSISTENT)
    quitter, done = connect().channel(), []
    quitter.basic_qos(prefetch_count=1)
    next(quitter.consume("jobs"))
    channel.basic_qos(prefetch_count=1)
    for delivery, _, body in channel.consume("jobs"):
        done.append(body.decode() + (" again" if delivery.redelivered else ""))
        channel.basic_ack(delivery.delivery_tag)
        if len(done) == 4:
            quitter.connection.close()
        if len(done) == 5:
            return ", ".join(done)


def broadcast(channel, kind, subscriptions, keys):
    """Each subscriber has a queue of its own. Each message holds its key."""
    channel.exchange_declare(f"river-{kind}", kind)
    queues = [channel.queue_declare("", exclusive=True).method.queue for _ in subscriptions]
    for queue, patterns in zip(queues, subscriptions, strict=True):
        for pattern in [*patterns, "end"]:
            channel.queue_bind(queue, f"river-{kind}", pattern)
    for key in [*keys, "end"]:
        channel.basic_publish(f"river-{kind}", key, key)

    def heard(queue):
        for _, _, body in channel.consume(queue, auto_ack=True):
            if body == b"end":
                channel.cancel()
                return
            yield body.decode()

    return " | ".join(" ".join(heard(queue)) for queue in queues)


def subscribe(channel):
    return broadcast(channel, "fanout", [[], []], ["rain", "thaw"])


def routing(channel):
    return broadcast(channel, "direct", [["flood"], ["flood", "high"]], ["low", "high", "flood"])


def topics(channel):
    keys = ["aare.level", "rhine.level", "rhine.basel.heat", "aare.heat"]
    return broadcast(channel, "topic", [["*.level"], ["rhine.#", "#.heat"]], keys)


def rpc(channel):
    def serve():
        with connect() as connection:
            server = connection.channel()
            for _, (delivery, asked, body) in zip(range(3), server.consume("squares"), strict=False):
                properties = pika.BasicProperties(correlation_id=asked.correlation_id)
                server.basic_publish("", asked.reply_to, str(int(body) ** 2), properties)
                server.basic_ack(delivery.delivery_tag)

    channel.queue_declare("squares")
    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    inbox, answers = channel.queue_declare("", exclusive=True).method.queue, []
    for call, number in {"a": "3", "b": "12", "c": "-7"}.items():
        channel.basic_publish("", "squares", number, pika.BasicProperties(reply_to=inbox, correlation_id=call))
        _, properties, body = next(channel.consume(inbox, auto_ack=True))
        answers.append(f"{properties.correlation_id}={body.decode()}")
    thread.join()
    return " ".join(answers)


def confirms(channel):
    channel.queue_declare("ledger", durable=True, arguments={"x-max-length": 20, "x-overflow": "reject-publish"})
    channel.confirm_delivery()
    outcomes = []
    for key in ["ledger"] * 22 + ["nowhere"]:
        try:
            channel.basic_publish("", key, "entry", PERSISTENT, mandatory=True)
            outcomes.append("confirmed")
        except pika.exceptions.NackError:
            outcomes.append("refused")
        except pika.exceptions.UnroutableError:
            outcomes.append("returned")
    return ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ("confirmed", "refused", "returned"))


for pattern in (hello, work, subscribe, routing, topics, rpc, confirms):
    with connect() as connection:
        print(f"{pattern.__name__}: {pattern(connection.channel())}")
