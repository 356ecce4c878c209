"""Logging in over AMQP 1.0, its limits, and clients that break its rules."""

import contextlib
import socket
import struct

import pytest

from amqp1_client import (
    TRANSACTIONAL,
    Client,
    Described,
    RefusedError,
    decode,
    new_name,
    proton,
    section,
    symbol,
    ulong,
)
from serving import TIMEOUT_SECONDS, Server

AMQP, SASL = b"AMQP\0\1\0\0", b"AMQP\3\1\0\0"
uint = proton.uint


def frame(code, *fields, payload=b"", layer=0, channel=0):
    return framed(section(code, list(fields)) + payload, layer, channel)


def framed(body, layer=0, channel=0):
    return struct.pack(">IBBH", 8 + len(body), 2, layer, channel) + body


def attach(name, is_receiver, address="q", handle=0):
    ends = Described(ulong(0x28), [address]), Described(ulong(0x29), [address])
    return frame(0x12, name, uint(handle), is_receiver, None, None, *ends, None, False, uint(0))


OPEN, CLOSE = frame(0x10, "raw"), frame(0x18)
BEGIN = frame(0x11, None, uint(0), uint(100), uint(100))
BEGUN = OPEN + BEGIN


def converse(server, content):
    """The performatives that come before the server closes."""
    with socket.create_connection((server.host, server.amqp_port), TIMEOUT_SECONDS) as line:
        line.sendall(content)
        rest, replies = line.makefile("rb").read(), []
    while rest:
        size = 8 if rest.startswith(b"AMQP") else int.from_bytes(rest[:4])
        replies += [rest[:8]] if rest.startswith(b"AMQP") else decode(rest[8:size])[:1]
        rest = rest[size:]
    return replies


@pytest.fixture(scope="module")
def guarded(weir, tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("guarded") / "data", {"WEIR_ADMIN_PASSWORD": "sesame"}
    with contextlib.closing(Server(weir.path, folder, "--max-message", "100K", env=env)) as server:
        yield server


@pytest.mark.parametrize("user", [None, "", "anybody"], ids=["without SASL", "ANONYMOUS", "PLAIN"])
def test_a_server_without_users_lets_anybody_in(shared_server, user):
    with Client(shared_server, user, "x") as client:
        offered = list(client.connection.remote_offered_capabilities)
        assert offered == ["ANONYMOUS-RELAY", "SHARED-SUBS", "sole-connection-for-container"]
        assert client.transport.remote_idle_timeout == 30


def test_a_server_with_users_wants_a_password(guarded):
    Client(guarded, "admin", "sesame").close()
    for user in "admin", "nobody", "":
        with pytest.raises(RefusedError, match="unauthorized-access"):
            Client(guarded, user, "wrong")
    assert 'password authentication failed for user "admin"' in guarded.stderr()
    assert converse(guarded, AMQP + BEGUN) == [SASL]
    _, offered, outcome = converse(guarded, SASL + frame(0x41, symbol("ANONYMOUS"), layer=1) + AMQP + BEGUN)
    assert (list(offered.value[0]), outcome.value) == (["PLAIN"], [1])


def test_plain_may_wait_for_a_challenge_and_all_may_come_at_once(guarded):
    login = frame(0x41, symbol("PLAIN"), layer=1) + frame(0x43, b"\0admin\0sesame", layer=1)
    replies = converse(guarded, SASL + login + AMQP + BEGUN + CLOSE)
    kinds = [getattr(reply, "descriptor", reply) for reply in replies]
    assert kinds == [SASL, 0x40, 0x42, 0x44, AMQP, 0x10, 0x11, 0x18]


def test_a_client_id_is_one_connections_if_either_asks(shared_server):
    name = new_name("id")
    with Client(shared_server, name=name) as first:
        Client(shared_server, name=name).close()
        with pytest.raises(RefusedError, match=f'invalid-field: another connection has the id "{name}"'):
            Client(shared_server, name=name, sole=True)
        first.close()
    with Client(shared_server, name=name, sole=True), pytest.raises(RefusedError, match="another connection"):
        Client(shared_server, name=name)


def test_the_server_keeps_an_idle_connection_alive(shared_server):
    with socket.create_connection((shared_server.host, shared_server.amqp_port), TIMEOUT_SECONDS) as line:
        line.sendall(AMQP + frame(0x10, "idle", None, None, None, uint(100)))
        stream = line.makefile("rb")
        assert stream.read(8) == AMQP
        stream.read(int.from_bytes(stream.read(4)) - 4)
        assert stream.read(16) == framed(b"") * 2


def test_a_message_past_the_limit_costs_only_its_link(guarded):
    with Client(guarded, "admin", "sesame") as client:
        sender = client.sender("large")
        assert sender.link.remote_max_message_size == 100 << 10
        with pytest.raises(RefusedError, match="past the limit of 102400 bytes"):
            sender.send(bytes(100 << 10))
        client.sender("large").send(bytes(99 << 10))
        assert [len(body) for body in client.receiver("large").bodies()] == [99 << 10]


def test_a_transaction_does_not_commit_without_a_message_that_was_too_large(guarded):
    with Client(guarded, "admin", "sesame") as client:
        control, sender = client.sender(coordinator=True), client.sender("whole")
        transaction = control.declare()
        sender.send("small", transaction=transaction)
        unfinished = sender.link.delivery("t")
        unfinished.local.data = [transaction]
        unfinished.update(TRANSACTIONAL)
        sender.link.stream(bytes(101 << 10))
        with pytest.raises(RefusedError, match="message-size-exceeded"):
            sender.wait(lambda: False)
        with pytest.raises(RefusedError, match="rolled back, since a message is past the limit"):
            control.discharge(transaction)
        assert client.receiver("whole").drain() == []


def test_a_delivery_id_that_is_repeated_after_a_message_in_pieces_is_refused(shared_server):
    with Client(shared_server) as client:
        client.sender("t", "topic")
        client.socket.sendall(
            b"".join(frame(0x14, uint(0), uint(0), b"t", None, True, more) for more in (True, False, False))
        )
        with pytest.raises(RefusedError, match="repeats a delivery-id"):
            client.wait(lambda: False)


def test_one_client_too_many_is_turned_away_and_a_stopping_server_says_so(serve):
    server = serve("--max-connections", "1")
    with Client(server) as client:
        with pytest.raises(RefusedError):
            Client(server)
        assert "there are too many clients already" in server.stderr()
        server.stop()
        with pytest.raises(RefusedError, match="connection:forced: the server is stopping"):
            client.wait(lambda: False)


NESTED = b"\0\x53\x11" + b"".join(b"\xd0" + struct.pack(">II", 9 * n + 5, 1) for n in range(99, -1, -1)) + b"\x40"
BROKEN = {
    "has more than 1024 values": OPEN + framed(b"\0\x53\x11\xc0\x0b\x01\xf0\0\0\0\5\xff\xff\xff\xff\x40"),
    "a frame is malformed": OPEN + framed(NESTED),
    "past the limit of 65536": OPEN + struct.pack(">IBBH", 1 << 30, 2, 0, 0),
    "header is malformed": OPEN + frame(0x41, symbol("PLAIN"), layer=1),
    "unknown or untimely performative": OPEN + frame(0x19),
    "field 2 of a frame of attach has the wrong type": BEGUN + frame(0x12, "a", "b"),
    "an open must come first, and only once": OPEN + OPEN,
    "an idle timeout is at least 100 ms": frame(0x10, "raw", None, None, None, uint(1)),
    "id has up to 255 bytes": frame(0x10, "x" * 256),
    "a channel is in use": BEGUN + BEGIN,
    "a channel is past the limit": OPEN + frame(0x11, None, uint(0), uint(1), uint(1), channel=1024),
    "a channel has no session": OPEN + attach("a", True),
    "a handle is in use": BEGUN + attach("a", True) + attach("b", True),
    "a handle is past the limit": BEGUN + attach("a", True, handle=1 << 31) + attach("a", True, handle=1),
    "is malformed, or has": BEGUN + attach("a", True) + framed(b"\0\x53\x12" + attach("b", True, handle=1)[8:]),
    "a handle has no link": BEGUN + frame(0x16, uint(3)),
    "a receiver sent a transfer": BEGUN + attach("a", True) + frame(0x14, uint(0), uint(0), b"t"),
    "a transfer has no delivery-id": BEGUN + attach("a", False) + frame(0x14, uint(0), None, b"t", None, None, True),
    "sent without credit": BEGUN + attach("a", False, "/absent") + frame(0x14, uint(0), uint(0), b"t"),
}


@pytest.mark.parametrize("error", BROKEN)
def test_a_client_that_breaks_a_rule_is_told_which(shared_server, error):
    close = converse(shared_server, AMQP + BROKEN[error])[-1]
    assert close.descriptor == 0x18
    assert error in close.value[0].value[1]


POLICY = {symbol("lifetime-policy"): Described(ulong(0x2D), [])}
UNSUPPORTED = {
    "lifetime-policy": frame(
        0x12, "a", uint(0), False, None, None, None, Described(ulong(0x29), [None, None, None, None, True, POLICY])
    ),
    "kind of source or target": frame(0x12, "a", uint(0), True, None, None, Described(ulong(0x30), [])),
    "transactional acquisition": attach("a", True, "/exchanges/amq.fanout")
    + frame(0x13, *[uint(0)] * 7, None, None, None, {symbol("txn-id"): b"t"}),
}


@pytest.mark.parametrize("feature", UNSUPPORTED)
def test_a_link_that_asks_for_what_is_not_supported_is_told_so(shared_server, feature):
    detach = converse(shared_server, AMQP + BEGUN + UNSUPPORTED[feature] + CLOSE)[-2]
    condition, description = detach.value[2].value[:2]
    assert (condition, feature in description) == ("amqp:not-implemented", True)


def test_another_message_format_is_refused(shared_server):
    with Client(shared_server) as client:
        sender = client.sender("t", "topic")
        client.socket.sendall(frame(0x14, uint(0), uint(0), b"t", uint(0x80013700), True))
        with pytest.raises(RefusedError, match="not-implemented: the only message-format"):
            sender.wait(lambda: False)
