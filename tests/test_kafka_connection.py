"""Frames: bad ones, their order, and clients that ask for too much."""

import contextlib
import re
import struct
from pathlib import Path

import pytest
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest

from kafka_admin import create, topic_names
from kafka_wire import Wire


def frame(key, version, body=b"", correlation=7):
    request = struct.pack("!hhih", key, version, correlation, -1) + body
    return len(request).to_bytes(4) + request


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\0\0\0\0", "a request's header is malformed"),
        (b"\xff\xff\xff\xff", "a request of 4294967295 bytes is past the limit"),
        (b"GET / HTTP/1.1\r\n\r\n", "a request of 1195725856 bytes is past the limit"),
        (frame(999, 0), "the API 999 is not supported"),
        (frame(3, 13), "version 13 of Metadata is not supported"),
        (frame(18, -1), "version -1 of ApiVersions is not supported"),
        (frame(3, 1), "its Metadata request is malformed"),
        (frame(3, 1, b"\x7f\xff\xff\xff"), "its Metadata request is malformed"),
        (frame(3, 1, b"\0\0\0\1\0\5abc"), "its Metadata request is malformed"),
        (frame(3, 9, b"\0" + b"\xff" * 11), "its Metadata request is malformed"),
        (frame(3, 1, (20_001).to_bytes(4) + b"\0\1a" * 20_001), "its Metadata request is malformed, or names too many"),
    ],
    ids=range(11),
)
def test_a_bad_frame_closes_its_connection_after_the_earlier_replies(shared_server, data, reason):
    bystander, wire = Wire(shared_server.kafka_port), Wire(shared_server.kafka_port)
    port = wire.socket.getsockname()[1]
    wire.send(MetadataRequest(topics=[MetadataRequest.MetadataRequestTopic(name=f"t{port}")]), 1)
    wire.socket.sendall(data + frame(18, 0))
    assert wire.receive().topics[0].error_code == 0
    assert wire.socket.recv(1) == b""
    assert f":{port}: closed, since {reason}" in shared_server.stderr()
    assert f"t{port}" in topic_names(bystander)


def test_api_versions_that_is_too_new_is_answered_at_version_0(shared_server):
    wire = Wire(shared_server.kafka_port)
    wire.socket.sendall(frame(18, 99, b"whatever comes then"))
    assert wire.read(20) == struct.pack("!iihihhh", 16, 7, 35, 1, 18, 0, 4)
    assert wire(ApiVersionsRequest(), 4).error_code == 0


def test_replies_keep_their_order_around_those_that_wait_for_a_sync(shared_server):
    wire = Wire(shared_server.kafka_port)
    requests = [
        frame(3, 1, b"\0\0\0\1\0\5o%04d" % i, i) if i % 50 == 0 else frame(18, 0, correlation=i) for i in range(2000)
    ]
    wire.socket.sendall(b"".join(requests))
    assert [int.from_bytes(wire.read(int.from_bytes(wire.read(4)))[:4]) for _ in requests] == list(range(2000))


def test_a_request_may_come_a_byte_at_a_time(shared_server):
    wire = Wire(shared_server.kafka_port)
    for byte in frame(18, 0):
        wire.socket.sendall(bytes([byte]))
    assert wire.read(10)[4:] == struct.pack("!ih", 7, 0)


def resident_mb(server):
    return int(re.search(r"^VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text(), re.MULTILINE)[1]) >> 10


def test_a_client_that_asks_without_end_and_reads_nothing_costs_little(serve):
    server = serve(env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    bystander, wire = Wire(server.kafka_port), Wire(server.kafka_port)
    create(bystander, "wide", 10_000)
    before = resident_mb(server)
    repeated = frame(3, 1, (10_000).to_bytes(4) + b"\0\4wide" * 10_000)  # each copy would be 260 KB of reply
    burst, sent = repeated + frame(3, 1, b"\xff" * 4) * 50_000, 0
    wire.socket.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        while sent < 200 << 20:
            wire.socket.sendall(burst)
            sent += len(burst)
    assert sent < 40 << 20, "the server went on reading"
    assert resident_mb(server) - before < 40
    assert create(bystander, "other").error_code == 0
    wire.socket.settimeout(None)
    assert int.from_bytes(wire.read(4)) < 300_000
