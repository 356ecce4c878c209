"""What AMQP 0-9-1 clients find after a restart, a kill, or trouble with the disk."""

import random

import pytest
from pika.spec import Basic, Connection, Exchange, Tx

from amqp_wire import HEARTBEAT, Client, ClosedError, bodies, frame, message_frames, method_frame, numbered


def take_all(client, queue):
    count = client.count(queue)
    tag = client.consume(queue)
    messages = client.take(count)
    client.call(Basic.Cancel(tag))
    return messages


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_what_is_durable_comes_back(server, end):
    with Client(server) as client:
        client.exchange("passing", "direct")
        client.bind(
            client.queue("kept", durable=True, max_priority=2), client.exchange("lasting", "topic", durable=True)
        )
        client.bind("kept", "lasting", "a.*")
        client.queue("plain")
        client.queue("own", durable=True, exclusive=True)
        client.confirm()
        client.publish("kept", *numbered(6), delivery_mode=2, headers={"n": [1]})
        client.confirms(6)
        with Client(server) as consumer:
            take_all(consumer, "kept")
            consumer.send(Basic.Ack(2, multiple=True))
            consumer.send(Basic.Ack(5))
            consumer.close()
        getattr(server, end)()
        if end == "stop":
            closed = client.refusal()
            assert (closed.code, closed.text) == (320, "CONNECTION_FORCED - the server is stopping")
    server.start()
    with Client(server) as client:
        assert (client.exists("plain"), client.exists("own")) == (False, False)
        assert client.refused(Exchange.Declare(exchange="passing", passive=True)).code == 404
        client.queue("kept", durable=True, max_priority=2)
        client.publish("a.b", b"new", exchange="lasting", priority=1)
        new, *old = take_all(client, "kept")
        assert (new.body, new.method.redelivered) == (b"new", False)
        assert bodies(old) == [b"2", b"3", b"5"]
        assert all(each.method.redelivered and each.properties.headers == {"n": [1]} for each in old)


def test_kills_lose_nothing_confirmed_and_split_no_transaction(server):
    chance = random.Random(5)
    confirmed, moved = [], []
    for turn in range(4):
        with Client(server) as publisher, Client(server) as mover:
            for name in ("inbox", "left", "right"):
                mover.queue(name, durable=True)
            waiting = take_all(mover, "inbox")
            with Client(server) as reader:
                left, right = bodies(take_all(reader, "left")), bodies(take_all(reader, "right"))
            found = left + bodies(waiting)
            assert left == right
            assert left[: len(moved)] == moved
            assert found == sorted(set(found), key=int)
            assert set(confirmed) <= set(found)

            sent = numbered(600, first=turn * 1000)
            publisher.confirm()
            mover.call(Tx.Select())
            mover.write(
                b"".join(
                    message_frames("left", each.body, delivery_mode=2)
                    + method_frame(Basic.Ack(each.tag))
                    + message_frames("right", each.body, delivery_mode=2)
                    + method_frame(Tx.Commit())
                    for each in waiting[:100]
                )
            )
            publisher.publish("inbox", *sent[:300], delivery_mode=2)
            commits = mover.take(min(len(waiting), chance.randrange(1, 20)))
            assert all(isinstance(each, Tx.CommitOk) for each in commits)
            moved = left + bodies(waiting[: len(commits)])
            publisher.publish("inbox", *sent[300:], delivery_mode=2)
            confirmed += sent[: len(publisher.confirms(chance.randrange(100, 600)))]
            server.kill()
        server.start()
    assert len(moved) > 3


def test_a_failed_sync_confirms_nothing(serve, fault):
    server = serve(env=fault("fail", "sync */segments/*.segment"))
    with Client(server) as idle, Client(server) as client:
        client.queue("q", durable=True)
        client.confirm()
        client.publish("q", bytes(2 << 20), delivery_mode=2)
        with pytest.raises(ClosedError, match="541 INTERNAL_ERROR"):
            client.receive()
        assert idle.refusal().code == 541
    server.kill()


def outlast_a_silent_client(server, *lively):
    """They send a heartbeat whenever the server does."""
    with Client(server, heartbeat=1) as silent, pytest.raises(EOFError):
        while True:
            assert silent.read_frame() == (HEARTBEAT, 0, b"")
            for each in lively:
                each.write(frame(HEARTBEAT, 0, b""))


def test_a_full_disk_blocks_only_publishers_and_their_silence_does_not_count(serve, fault, tmp_path):
    full = tmp_path / "full"
    server = serve(env=fault("full", "write */segments/*.segment", **{"while": full}))
    sent = [bytes(2 << 20), b"next"]
    with Client(server, heartbeat=1) as publisher, Client(server, heartbeat=1) as consumer:
        publisher.queue("q", durable=True)
        publisher.confirm()
        publisher.publish("q", b"early", delivery_mode=2)
        publisher.confirms(1)
        full.touch()
        publisher.publish("q", *sent, delivery_mode=2)
        assert vars(publisher.receive()) == vars(Connection.Blocked("low on disk"))
        publisher.publish("q", b"held up", delivery_mode=2)
        assert consumer.drain(consumer.queue("q", durable=True)) == [b"early"]
        outlast_a_silent_client(server, consumer)
        assert server.stderr().count("missed its heartbeats") == 1
        full.unlink()
        assert isinstance(publisher.receive(), Connection.Unblocked)
        assert publisher.confirms(4, first=2) == [True] * 3
        assert consumer.drain("q") == [*sent, b"held up"]
