"""An AMQP 0-9-1 client that sends exactly the frames it is told to, in pika's encoding, and hides none that come."""

import socket
import struct
from dataclasses import dataclass

import pika.frame
from pika.spec import Basic, BasicProperties, Channel, Confirm, Connection, Exchange, Queue

from serving import TIMEOUT_SECONDS, eventually

HEADER = b"AMQP\0\0\x09\x01"
METHOD, CONTENT_HEADER, BODY, HEARTBEAT = 1, 2, 3, 8
CAPABILITIES = {"consumer_cancel_notify": True, "connection.blocked": True}
WITH_CONTENT = (Basic.Deliver, Basic.GetOk, Basic.Return)


def frame(kind, channel, payload):
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def method_frame(method, channel=1):
    return pika.frame.Method(channel, method).marshal()


def header_frame(size, properties=b"\0\0", channel=1):
    return frame(CONTENT_HEADER, channel, struct.pack(">HHQ", 60, 0, size) + properties)


def sized(data):
    return struct.pack(">I", len(data)) + data


def field(name, tag, value=b""):
    return bytes([len(name)]) + name + tag + value


def only_headers(fields):
    """Properties, as they are sent."""
    return b"\x20\0" + sized(fields)


def message_frames(key, body=b"", exchange="", mandatory=False, channel=1, raw=None, part=131064, **properties):
    raw = raw or b"".join(BasicProperties(**properties).encode())
    return (
        method_frame(Basic.Publish(exchange=exchange, routing_key=key, mandatory=mandatory), channel)
        + header_frame(len(body), raw, channel)
        + b"".join(frame(BODY, channel, body[at : at + part]) for at in range(0, len(body), part))
    )


@dataclass
class Message:
    method: object
    raw: bytes  # its properties
    body: bytes

    @property
    def properties(self):
        return BasicProperties().decode(self.raw)

    @property
    def tag(self):
        return self.method.delivery_tag


class ClosedError(Exception):
    def __init__(self, close):
        super().__init__(f"{close.reply_code} {close.reply_text}")
        self.code, self.text = close.reply_code, close.reply_text
        self.cause = close.class_id << 16 | close.method_id
        self.ends_connection = isinstance(close, Connection.Close)


class Wire:
    """A socket that has sent nothing yet."""

    def __init__(self, server, tls=None):
        self.socket = socket.create_connection((server.host, server.amqp_port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=server.host)
        self.input = self.socket.makefile("rb")
        self.frame_max = 131072

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drop()

    def drop(self):
        self.input.close()
        self.socket.close()

    def write(self, data):
        self.socket.sendall(data)

    def send(self, method, channel=1):
        self.write(method_frame(method, 0 if method.INDEX >> 16 == Connection.INDEX else channel))

    def read_frame(self):
        start = self.input.read(7)
        if len(start) < 7:
            raise EOFError
        kind, channel, size = struct.unpack(">BHI", start)
        assert size + 8 <= self.frame_max
        rest = self.input.read(size + 1)
        if len(rest) <= size:
            raise EOFError
        assert rest[-1] == 0xCE
        return kind, channel, rest[:-1]

    def read_content(self, method, channel):
        kind, number, header = self.read_frame()
        assert (kind, number, header[:4]) == (CONTENT_HEADER, channel, b"\0\x3c\0\0")
        body = bytearray()
        while len(body) < int.from_bytes(header[4:12]):
            kind, number, part = self.read_frame()
            assert (kind, number) == (BODY, channel)
            body += part
        assert len(body) == int.from_bytes(header[4:12])
        return Message(method, header[12:], bytes(body))

    def receive(self):
        """The next method or Message. A close is raised. `channel` then says where it came."""
        kind = HEARTBEAT
        while kind == HEARTBEAT:
            kind, self.channel, payload = self.read_frame()
        assert kind == METHOD
        method = pika.frame.decode_frame(frame(kind, self.channel, payload))[1].method
        if isinstance(method, Channel.Close | Connection.Close):
            raise ClosedError(method)
        return self.read_content(method, self.channel) if isinstance(method, WITH_CONTENT) else method

    def call(self, method, channel=1):
        self.send(method, channel)
        reply = self.receive()
        name = getattr(reply, "method", reply).NAME
        assert name in (method.NAME + "Ok", method.NAME + "Empty"), reply
        return reply

    def refusal(self):
        """Passes over all that comes before a close."""
        try:
            while True:
                self.receive()
        except ClosedError as closed:
            return closed

    def greet(self):
        self.write(HEADER)
        return self.receive()

    def log_in(self, user, password, capabilities=CAPABILITIES):
        self.greet()
        self.send(Connection.StartOk({"capabilities": capabilities}, "PLAIN", f"\0{user}\0{password}", "en_US"))
        return self.receive()


class Client(Wire):
    """An open connection, with channel 1."""

    def __init__(self, server, user=None, password=None, tls=None, capabilities=CAPABILITIES, **tuning):
        super().__init__(server, tls)
        try:
            offer = self.log_in(user or server.user, password or server.password or "", capabilities)
            tuned = Connection.TuneOk(**{"channel_max": offer.channel_max, "frame_max": offer.frame_max} | tuning)
            self.frame_max = tuned.frame_max
            self.send(tuned)
            self.call(Connection.Open("/"))
            self.call(Channel.Open())
        except BaseException:
            self.drop()
            raise

    def close(self):
        self.call(Connection.Close(200, "", 0, 0))
        self.drop()

    def refused(self, what):
        """Sends a method or frames that must close channel 1, and opens that again."""
        self.write(what if isinstance(what, bytes) else method_frame(what))
        closed = self.refusal()
        assert not closed.ends_connection, closed
        self.send(Channel.CloseOk())
        self.call(Channel.Open())
        return closed

    def queue(self, name="", durable=False, exclusive=False, auto_delete=False, **arguments):
        """`max_length=1` is the argument x-max-length."""
        arguments = {"x-" + name.replace("_", "-"): value for name, value in arguments.items()}
        return self.call(Queue.Declare(0, name, False, durable, exclusive, auto_delete, False, arguments)).queue

    def exchange(self, name, kind, **more):
        self.call(Exchange.Declare(exchange=name, type=kind, **more))
        return name

    def bind(self, queue, exchange, key="", arguments=None):
        self.call(Queue.Bind(queue=queue, exchange=exchange, routing_key=key, arguments=arguments))
        return queue

    def count(self, queue):
        return self.call(Queue.Declare(queue=queue, passive=True)).message_count

    def exists(self, queue):
        try:
            self.count(queue)
        except ClosedError as closed:
            if closed.code != 404:
                raise
            self.send(Channel.CloseOk())
            self.call(Channel.Open())
            return False
        return True

    def publish(self, key, *bodies, **more):
        self.write(b"".join(message_frames(key, body, part=self.frame_max - 8, **more) for body in bodies))

    def confirm(self):
        self.call(Confirm.Select())

    def confirms(self, last, first=1):
        """Whether each of those publishes was taken."""
        taken = []
        while first + len(taken) <= last:
            answer = self.receive()
            count = answer.delivery_tag + 1 - first - len(taken)
            assert count == 1 or (count > 1 and answer.multiple)
            taken += [isinstance(answer, Basic.Ack)] * count
        return taken

    def consume(self, queue, tag="", channel=1, **more):
        return self.call(Basic.Consume(queue=queue, consumer_tag=tag, **more), channel).consumer_tag

    def take(self, count):
        return [self.receive() for _ in range(count)]

    def get(self, queue, no_ack=True):
        reply = self.call(Basic.Get(queue=queue, no_ack=no_ack))
        return reply if isinstance(reply, Message) else None

    def wait_for(self, queue, no_ack=True):
        return eventually(lambda: self.get(queue, no_ack), f"a message in {queue}")

    def drain(self, queue):
        return bodies(iter(lambda: self.get(queue), None))


def bodies(messages):
    return [message.body for message in messages]


def numbered(count, first=0):
    return [b"%d" % number for number in range(first, first + count)]
