"""Single requests to a Kafka broker, encoded and decoded by kafka-python from Kafka's own schemas."""

import socket
from collections import deque

from kafka.protocol.api_message import ApiMessage
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

TIMEOUT_SECONDS = 120


def batch(*values, time=1_700_000_000_000, key=None, headers=(), codec=0, **producer):
    """`producer` may have producer_id, producer_epoch, base_sequence and transactional."""
    builder = MemoryRecordsBuilder(2, codec, 1 << 30, **producer)
    for value in values:
        builder.append(time, key, value, list(headers))
    builder.close()
    return bytes(builder.buffer())


def batches_in(data):
    records = MemoryRecords(bytes(data or b""))
    return list(iter(records.next_batch, None))


class Wire:
    """One connection. Calling it sends a request and gives the reply; `send` and `receive` do the halves."""

    def __init__(self, port, host="127.0.0.1"):
        self.socket = socket.create_connection((host, port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.awaited = deque()
        self.sent = 0

    def send(self, request, version):
        self.sent += 1
        request.API_VERSION = version
        request.with_header(self.sent, "tests")
        self.socket.sendall(request.encode(header=True, framed=True))
        if request.expect_response():
            self.awaited.append((request, version, self.sent))

    def read(self, count):
        data = bytearray()
        while len(data) < count:
            if not (more := self.socket.recv(count - len(data))):
                raise ConnectionResetError("the broker closed the connection")
            data += more
        return bytes(data)

    def receive(self):
        request, version, correlation = self.awaited.popleft()
        data = self.read(int.from_bytes(self.read(4)))
        name = type(request).__name__.split("_v")[0].replace("Request", "Response")
        kind = next(kind for kind in ApiMessage.__subclasses__() if kind.__name__ == name)
        reply = kind.decode(data, version, header=True)
        assert reply.header.correlation_id == correlation
        assert bytes(reply.encode(header=True)) == data, "the reply has bytes that its schema does not"
        return reply

    def __call__(self, request, version):
        self.send(request, version)
        return self.receive()

    def close(self):
        self.socket.close()
