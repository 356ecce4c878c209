"""A blocking client of AMQP 1.0 on Proton's engine. Debian's package is built for the Python that runs the tests."""

import collections
import contextlib
import itertools
import socket
import sys
import time
from unittest import mock

from serving import TIMEOUT_SECONDS

with mock.patch.object(sys, "path", [*sys.path, "/usr/lib/python3/dist-packages"]):
    import proton
    import proton.reactor
    import proton.utils

Delivery, Described, Endpoint, Message = proton.Delivery, proton.Described, proton.Endpoint, proton.Message
symbol, ulong = proton.symbol, proton.ulong

DECLARE, DISCHARGE, TRANSACTIONAL = 0x31, 0x32, 0x34
SELECTOR, NO_LOCAL = symbol("apache.org:selector-filter:string"), ulong(0x0000468C00000003)
NUMBERS = itertools.count(1)


class RefusedError(Exception):
    def __init__(self, condition):
        super().__init__(f"{condition.name}: {condition.description}" if condition else "closed")


def new_name(start="q"):
    return f"{start}{next(NUMBERS)}"


def encode(*values):
    data = proton.Data()
    for value in values:
        data.put_object(value)
    return data.encode()


def section(code, value):
    return encode(Described(ulong(code), value))


def decode(content):
    values = []
    while content:
        data = proton.Data()
        content = content[data.decode(content) :]
        data.rewind()
        data.next()
        values.append(data.get_object())
    return values


def symbols(*names):
    return proton.Array(proton.UNDESCRIBED, proton.Data.SYMBOL, *map(symbol, names))


class Client:
    """`user` of None skips SASL, and "" asks for ANONYMOUS."""

    def __init__(self, server, user="", password="", name=None, sole=False, window=None, **transport):
        self.socket = socket.create_connection((server.host, server.amqp_port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection, self.transport = proton.Connection(), proton.Transport()
        self.connection.container = name or new_name("client")
        if sole:
            self.connection.desired_capabilities = symbols("sole-connection-for-container")
        if user:
            self.connection.user, self.connection.password = user, password
        if user is not None:
            self.transport.sasl().allow_insecure_mechs = True
            self.transport.sasl().allowed_mechs("PLAIN" if user else "ANONYMOUS")
        for setting, value in transport.items():
            setattr(self.transport, setting, value)
        self.transport.bind(self.connection)
        self.connection.open()
        self.session = self.connection.session()
        if window:
            self.session.incoming_capacity = window
        self.session.open()
        self.receivers = []
        with contextlib.ExitStack() as unless_open:
            unless_open.callback(self.socket.close)
            self.wait(lambda: self.session.state & Endpoint.REMOTE_ACTIVE)
            unless_open.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def flush(self):
        while (size := self.transport.pending()) > 0:
            self.socket.sendall(self.transport.peek(size))
            self.transport.pop(size)

    def read(self):
        room = self.transport.capacity()
        content = self.socket.recv(room) if room > 0 else b""
        if not content:
            raise RefusedError(self.connection.remote_condition or self.transport.condition)
        self.transport.push(content)
        for receiver in self.receivers:
            receiver.collect()

    def wait(self, is_done, link=None):
        self.flush()
        while not is_done():
            if link and link.state & Endpoint.REMOTE_CLOSED:
                raise RefusedError(link.remote_condition)
            self.read()
            with contextlib.suppress(ConnectionError):
                self.flush()
            self.transport.tick(time.monotonic())

    def close(self):
        self.connection.close()
        self.wait(lambda: self.connection.state & Endpoint.REMOTE_CLOSED)
        self.socket.close()

    def attach(self, link, terminus, remote, address, capabilities, dynamic):
        terminus.address, terminus.dynamic = address, dynamic
        if capabilities:
            terminus.capabilities.put_object(symbols(*capabilities))
        link.open()
        self.wait(lambda: remote.type != proton.Terminus.UNSPECIFIED, link)

    def sender(self, address=None, *capabilities, dynamic=False, settled=False, coordinator=False):
        link = self.session.sender(new_name("sender"))
        if settled:
            link.snd_settle_mode = proton.Link.SND_SETTLED
        if coordinator:
            link.target.type = proton.Terminus.COORDINATOR
        self.attach(link, link.target, link.remote_target, address, capabilities, dynamic)
        return Sender(self, link)

    def receiver(self, address=None, *capabilities, name=None, dynamic=False, durable=False, filters=None, **more):
        link = self.session.receiver(name or new_name("receiver"))
        if durable:
            proton.reactor.DurableSubscription().apply(link)
        if more.pop("browses", False):
            proton.reactor.Copy().apply(link)
        if "selector" in more:
            filters = {symbol("selector"): Described(SELECTOR, more.pop("selector"))}
        if filters:
            link.source.filter.put_dict(filters)
        for setting, value in more.items():
            setattr(link, setting, value)
        self.attach(link, link.source, link.remote_source, address, capabilities, dynamic)
        self.receivers.append(Receiver(self, link))
        return self.receivers[-1]


class Attached:
    def __init__(self, client, link):
        self.client, self.link = client, link

    def wait(self, is_done):
        self.client.wait(is_done, self.link)

    def close(self):
        self.link.close()
        self.client.wait(lambda: self.link.state & Endpoint.REMOTE_CLOSED)
        if self.link.remote_condition:
            raise RefusedError(self.link.remote_condition)

    def detach(self):
        self.link.detach()
        self.client.flush()


class Sender(Attached):
    def begin(self, message, transaction=None):
        """The message is a Message, a body, or in a bytearray its very sections."""
        if not isinstance(message, bytearray):
            message = (message if isinstance(message, Message) else Message(message, durable=True)).encode()
        if not self.link.credit:
            self.wait(lambda: self.link.credit)
        delivery = self.link.delivery(new_name())
        if transaction:
            delivery.local.data = [transaction]
            delivery.update(TRANSACTIONAL)
        self.link.stream(bytes(message))
        self.link.advance()
        if self.link.snd_settle_mode == proton.Link.SND_SETTLED:
            delivery.settle()
        return delivery

    def send(self, *messages, transaction=None):
        """Gives the last delivery, once all are settled."""
        deliveries = [self.begin(message, transaction) for message in messages]
        self.wait(lambda: deliveries[-1].settled)
        for delivery in deliveries:
            if delivery.remote_state == Delivery.REJECTED:
                raise RefusedError(delivery.remote.condition)
        return deliveries[-1]

    def declare(self):
        return bytes(self.send(Message(Described(ulong(DECLARE), []))).remote.data[0])

    def discharge(self, transaction, fail=False):
        self.send(Message(Described(ulong(DISCHARGE), [transaction, fail])))


class Received(Message):
    def __init__(self, delivery, content):
        super().__init__()
        self.delivery, self.content = delivery, content

    def settle(self, outcome=Delivery.ACCEPTED, transaction=None, **fields):
        for name, value in fields.items():
            setattr(self.delivery.local, name, value)
        if transaction:
            self.delivery.local.data = [transaction, Described(ulong(outcome), [])]
        if outcome:
            self.delivery.update(TRANSACTIONAL if transaction else outcome)
        self.delivery.settle()


class Receiver(Attached):
    decodes = True

    def __init__(self, client, link):
        super().__init__(client, link)
        self.pieces, self.messages = [], collections.deque()

    def collect(self):
        while (delivery := self.link.current) and (delivery.pending or not delivery.partial):
            self.pieces.append(self.link.recv(delivery.pending) or b"")
            if not delivery.partial:
                self.messages.append(Received(delivery, b"".join(self.pieces)))
                if self.decodes:
                    self.messages[-1].decode(self.messages[-1].content)
                self.pieces = []
                self.link.advance()

    def next(self):
        if not self.messages and not self.link.credit:
            self.link.flow(1)
        self.wait(lambda: self.messages)
        return self.messages.popleft()

    def drain(self, credit=1000):
        """All that there is just now, unsettled."""
        self.link.drain(credit)
        self.wait(lambda: not self.link.draining() and not self.link.current)
        return [self.messages.popleft() for _ in range(len(self.messages))]

    def bodies(self):
        """Likewise, and accepted."""
        messages = self.drain()
        for message in messages:
            message.settle()
        self.client.flush()
        return [message.body for message in messages]
