"""Holds a conversation in AMQP 0-9-1 frames, and writes down all that each step brings about: the frames that come on
any channel, and the queues whose counts change. What a server is free to choose (texts, names, times) is left out."""

import datetime
import re
import time
from collections import defaultdict

from pika import spec
from pika.spec import Basic, Channel, Confirm, Connection, Exchange, Queue

from amqp_wire import BODY, Client, ClosedError, Message, frame, header_frame, method_frame
from serving import TIMEOUT_SECONDS

FRAME_MAX = 4096
CHOSEN_NAME = re.compile(r"(amq\.gen-|amq\.ctag-|amq\.rabbitmq\.reply-to\.)[\w.=+/-]+")
UNASKED = (Basic.Deliver, Basic.Return, Basic.Ack, Basic.Nack, Basic.Cancel)
# RabbitMQ has no request that waits for all its processes, and a queue answers for its counts ahead of other work. So
# a step is over once this many round trips through every channel and queue have shown nothing new.
QUIET_ROUNDS = 3


def plain(value, unseen=()):
    if isinstance(value, dict):
        return {name: plain(value[name]) for name in sorted(value, key=str) if name not in unseen}
    if isinstance(value, list):
        return [plain(each) for each in value]
    return "a time" if isinstance(value, datetime.datetime) else value


def described(method, *more):
    if isinstance(method, ClosedError):
        closed = "Connection" if method.ends_connection else "Channel"
        return f"{closed}.Close {method.code} at {method.cause >> 16}.{method.cause & 0xFFFF}"
    fields = {name: value for name, value in vars(method).items() if value and name != "reply_text"}
    return " ".join([method.NAME, *(f"{name}={value!r}" for name, value in fields.items()), *more])


class Peer:
    """A connection."""

    def __init__(self, talk):
        self.talk = talk
        self.wire = Client(talk.server, "guest", "guest", frame_max=FRAME_MAX)
        self.lines, self.is_open, self.last_number = {}, True, 1

    def receive(self):
        try:
            heard = self.wire.receive()
        except ClosedError as closed:
            heard = closed
        if self.wire.channel:
            self.lines[self.wire.channel].hear(heard)
            return
        if isinstance(heard, ClosedError):
            self.talk.events["connection"].append(described(heard))
            self.wire.send(Connection.CloseOk())
        self.drop()

    def drop(self):
        self.is_open = False
        for line in self.lines.values():
            line.is_open = False
        self.wire.drop()

    def close(self):
        if self.is_open:
            self.wire.send(Connection.Close(200, "", 0, 0))
        while self.is_open:
            self.receive()


class Line:
    """A channel that keeps its last reply. If the server has closed it, or its connection, it opens again when used."""

    def __init__(self, talk, connection):
        self.talk, self.connection = talk, connection
        self.is_open = self.is_waiting = False

    def open(self):
        if not self.is_open:
            self.peer = self.talk.peer(self.connection)
            self.number = self.peer.last_number = self.peer.last_number + 1
            self.peer.lines[self.number], self.is_open = self, True
            self.unconfirmed, self.published = set(), None
            self.ask(Channel.Open())
            self.wait()

    def ask(self, method):
        self.is_waiting = True
        self.peer.wire.send(method, self.number)

    def wait(self):
        while self.is_open and (self.is_waiting or self.unconfirmed):
            self.peer.receive()

    def hear(self, heard):
        method = heard.method if isinstance(heard, Message) else heard
        if isinstance(method, ClosedError):
            self.peer.wire.send(Channel.CloseOk(), self.number)
        if isinstance(method, ClosedError | Channel.CloseOk):
            self.is_open = False
        if not isinstance(method, UNASKED):
            self.is_waiting = False
        if not isinstance(method, (*UNASKED, Channel.FlowOk)):
            self.reply = method
        return method


class Probe(Line):
    def counts(self):
        self.wait()
        if self.is_open:
            return self.reply.message_count, self.reply.consumer_count
        return {spec.NOT_FOUND: "gone", spec.RESOURCE_LOCKED: "locked"}[self.reply.code]


class Speaker(Line):
    """A channel of the script's. Each call is a step. `until` gives queues and the counts of ready messages, or "gone",
    that time will bring: the step lasts until then."""

    def __init__(self, talk, connection, name):
        super().__init__(talk, connection)
        self.name, self.held, self.last_properties = name, [], None

    def open(self):
        if not self.is_open:
            self.held = []
        super().open()

    def hear(self, heard):
        method = super().hear(heard)
        # Deliveries come from another source than replies do, in no set order with them.
        events = self.talk.events[self.name + (" gets" if isinstance(method, Basic.Deliver | Basic.Cancel) else "")]
        if isinstance(method, Basic.Ack | Basic.Nack):
            tag = method.delivery_tag
            numbers = {each for each in self.unconfirmed if each <= tag} if method.multiple else {tag}
            self.unconfirmed -= numbers
            events += [f"{method.NAME} {number}" for number in sorted(numbers)]
        elif isinstance(heard, Message):
            self.held += [] if isinstance(method, Basic.Return) else [heard.tag]
            self.last_properties = heard.properties
            events.append(described(method, repr(heard.body), self.talk.describe_properties(heard)))
        elif not isinstance(method, Channel.OpenOk | Channel.FlowOk):
            events.append(described(method))

    def __call__(self, method, content=b"", until=None, label=None):
        self.open()
        if method.synchronous and not getattr(method, "nowait", False):
            self.ask(method)
        else:
            self.peer.wire.write(method_frame(method, self.number) + content)
        self.wait()
        if isinstance(method, Queue.Declare) and self.is_open and not method.passive:
            self.talk.watch(method.queue if method.nowait else self.reply.queue, self.connection)
        if isinstance(method, Exchange.Declare):
            self.talk.exchanges.add(method.exchange)
        self.talk.end_step(label or described(method), until or {})

    def queue(self, name, arguments=None, until=None, **flags):
        self(Queue.Declare(queue=name, arguments=arguments, **flags), until=until)

    def exchange(self, name, kind="direct", arguments=None, **flags):
        self(Exchange.Declare(exchange=name, type=kind, arguments=arguments, **flags))

    def bind(self, queue, exchange, key="", arguments=None):
        self(Queue.Bind(queue=queue, exchange=exchange, routing_key=key, arguments=arguments))

    def unbind(self, queue, exchange, key="", arguments=None):
        self(Queue.Unbind(queue=queue, exchange=exchange, routing_key=key, arguments=arguments))

    def link(self, source, destination, key="", method=Exchange.Bind):
        self(method(destination=destination, source=source, routing_key=key))

    def delete(self, queue, **flags):
        self(Queue.Delete(queue=queue, **flags))

    def confirm(self):
        self(Confirm.Select())
        self.published = self.published or 0

    def publish(self, key, exchange="", body=None, mandatory=False, immediate=False, until=None, raw=None, **more):
        """`more` are its properties, or else `raw` is their encoding. By default its body is a new number."""
        self.open()
        body = b"%d" % len(self.talk.sent) if body is None else body
        properties = self.talk.sent[body] = raw or b"".join(spec.BasicProperties(**more).encode())
        content = header_frame(len(body), properties, self.number)
        for start in range(0, len(body), FRAME_MAX - 8):
            content += frame(BODY, self.number, body[start : start + FRAME_MAX - 8])
        if self.published is not None:
            self.published += 1
            self.unconfirmed.add(self.published)
        method = Basic.Publish(0, exchange, key, mandatory, immediate)
        self(method, content, until, described(method, *(f"{name}={value!r:.100}" for name, value in more.items())))

    def fill(self, queue, count, **more):
        for _ in range(count):
            self.publish(queue, **more)

    def get(self, queue, no_ack=False):
        self(Basic.Get(queue=queue, no_ack=no_ack))

    def drain(self, queue):
        for _ in range(self.talk.counts[queue][0]):
            self.get(queue, no_ack=True)

    def consume(self, queue, tag="c", **more):
        self(Basic.Consume(queue=queue, consumer_tag=tag, **more))

    def cancel(self, tag="c"):
        self(Basic.Cancel(tag))

    def qos(self, count, shared=False):
        self(Basic.Qos(0, count, shared))

    def ack(self, tag, multiple=False):
        self(Basic.Ack(tag, multiple))

    def nack(self, tag, multiple=False, requeue=True, until=None):
        self(Basic.Nack(tag, multiple, requeue), until=until)

    def close(self):
        self(Channel.Close(200, "", 0, 0))


class Conversation:
    """`steps` is a list of each step's request and outcome. "q (2, 1)" says that q now has two messages ready, and one
    consumer."""

    def __init__(self, server, unseen_headers):
        self.server, self.unseen_headers = server, unseen_headers
        self.peers, self.speakers, self.probes, self.exchanges = {}, [], {}, set()
        self.steps, self.events, self.counts, self.sent = [], defaultdict(list), {}, {}

    def peer(self, connection):
        if connection not in self.peers or not self.peers[connection].is_open:
            self.peers[connection] = Peer(self)
        return self.peers[connection]

    def channel(self, connection="first"):
        self.speakers.append(Speaker(self, connection, f"channel {len(self.speakers) + 1}"))
        return self.speakers[-1]

    def watch(self, queue, connection):
        if queue not in self.probes:
            self.probes[queue] = Probe(self, connection)

    def hang_up(self, connection, politely=True, until=None):
        self.peers[connection].close() if politely else self.peers[connection].drop()
        self.end_step(f"hang up {connection}", until or {})

    def describe_properties(self, message):
        if message.raw == self.sent.get(message.body):
            return "as sent"
        given = {name: value for name, value in vars(message.properties).items() if value is not None}
        return repr({name: plain(value, self.unseen_headers) for name, value in given.items()})

    def round_trip(self):
        speakers = [speaker for speaker in self.speakers if speaker.is_open]
        for speaker in speakers:
            speaker.ask(Channel.Flow(True))
        for speaker in speakers:
            speaker.wait()
        for queue, probe in self.probes.items():
            probe.open()
            probe.ask(Queue.Declare(queue=queue, passive=True))
        counts = {queue: probe.counts() for queue, probe in self.probes.items()}
        self.probes = {queue: probe for queue, probe in self.probes.items() if counts[queue] != "gone"}
        return counts

    def end_step(self, label, until):
        counts, seen, quiet, pause = dict(self.counts), None, 0, 0.005
        while quiet < QUIET_ROUNDS:
            counts |= self.round_trip()
            now = (dict(counts), sum(map(len, self.events.values())))
            seen, quiet = now, quiet + 1 if now == seen else 1
            if any(wanted not in (counts[queue], counts[queue][0]) for queue, wanted in until.items()):
                assert pause < TIMEOUT_SECONDS / 4, f"{label} brought {counts}, and not {until}"
                time.sleep(pause)  # ever longer, since to ask about a queue renews its lease
                quiet, pause = 0, pause * 2
        form = "{0}: {1}" if len(self.speakers) > 1 else "{1}"
        outcome = [form.format(name, event) for name, events in sorted(self.events.items()) for event in events]
        outcome += [f"{queue} {now}" for queue, now in counts.items() if now != self.counts.get(queue)]
        self.steps.append((CHOSEN_NAME.sub(r"\1*", label), CHOSEN_NAME.sub(r"\1*", "; ".join(outcome))))
        self.counts, self.events = counts, defaultdict(list)

    def close(self):
        """Leaves the server as it was found."""
        for peer in self.peers.values():
            peer.close()
        line = Line(self, "last")
        leftovers = [Queue.Delete(queue=name) for name in self.probes]
        for method in leftovers + [Exchange.Delete(exchange=name) for name in self.exchanges]:
            line.open()
            line.ask(method)
            line.wait()
        self.peer("last").close()


def with_queue(talk, count=0, arguments=None, **flags):
    """A channel that has declared the queue q, and published so many messages to it."""
    ch = talk.channel()
    ch.queue("q", arguments, **flags)
    ch.fill("q", count)
    return ch
