"""Consumers, acknowledgements, confirms and transactions, through AMQP 0-9-1."""

import random
import socket

import pytest
from pika.spec import Basic, Channel, Confirm, Queue, Tx

from amqp_wire import Client, bodies, header_frame, message_frames, method_frame, numbered
from serving import eventually


@pytest.fixture
def client(shared_server):
    with Client(shared_server) as client:
        yield client


def filled(client, count):
    queue = client.queue()
    client.publish(queue, *numbered(count))
    assert client.count(queue) == count
    return queue


def test_consumers_take_turns(client):
    queue = client.queue(exclusive=True)
    for tag in "abc":
        client.consume(queue, tag, no_ack=tag == "b")
    client.publish(queue, *numbered(9))
    got = [(each.method.consumer_tag, each.tag, each.body) for each in client.take(9)]
    assert got == list(zip("abc" * 3, range(1, 10), numbered(9), strict=True))


def test_prefetch_limits_each_consumer_and_reaches_live_ones(client):
    queue = filled(client, 20)
    client.call(Basic.Qos(prefetch_count=2))
    for tag, left in (("a", 18), ("b", 16)):
        client.consume(queue, tag)
        assert [each.method.consumer_tag for each in client.take(2)] == [tag, tag]
        assert client.count(queue) == left
    client.send(Basic.Ack(3))
    assert client.receive().method.consumer_tag == "b"
    assert client.get(queue, no_ack=False).method.message_count == 14
    client.call(Basic.Qos(prefetch_count=3))
    assert sorted(each.method.consumer_tag for each in client.take(2)) == ["a", "b"]
    assert client.count(queue) == 12
    client.consume(queue, no_ack=True)
    assert bodies(client.take(12)) == numbered(12, first=8)


@pytest.mark.parametrize("mode", [1, 2], ids=["transient", "persistent"])
def test_a_consumer_gets_only_what_those_of_higher_priority_leave(client, mode):
    queue = client.queue(exclusive=True)
    client.call(Basic.Qos(prefetch_count=2))
    client.consume(queue, "last", no_ack=True, arguments={"x-priority": -1})
    client.consume(queue, "a", arguments={"x-priority": 5})
    client.consume(queue, "usual")
    client.consume(queue, "b", arguments={"x-priority": 5})
    client.publish(queue, *numbered(7), delivery_mode=mode)
    assert [each.method.consumer_tag for each in client.take(7)] == ["a", "b", "a", "b", "usual", "usual", "last"]
    client.send(Basic.Ack(2))
    client.publish(queue, *numbered(2), delivery_mode=mode)
    assert [each.method.consumer_tag for each in client.take(2)] == ["b", "last"]


def test_a_channels_prefetch_reaches_a_consumer_behind_many_that_have_nothing(client):
    emptied, last = client.queue(exclusive=True), client.queue(exclusive=True)
    client.call(Basic.Qos(prefetch_count=1, global_qos=True))
    client.write(method_frame(Basic.Consume(queue=emptied, nowait=True)) * 200)
    client.consume(last)
    client.publish(emptied, b"1", b"2")
    held = client.receive()
    client.call(Queue.Purge(queue=emptied))
    client.publish(last, b"3")
    assert client.count(last) == 1
    client.send(Basic.Ack(held.tag))
    assert client.receive().body == b"3"


def test_a_connection_has_at_most_100000_consumers(client):
    queue = client.queue(exclusive=True, single_active_consumer=True)
    client.write(method_frame(Basic.Consume(queue=queue, nowait=True)) * 99_999)
    client.consume(queue)
    assert "has 100000 consumers, which is the limit" in client.refused(Basic.Consume(queue=queue)).text
    assert client.consume(queue, "c") == "c"


def test_a_channels_prefetch_is_shared_fairly(client):
    queues = [filled(client, 5) for _ in range(3)]
    client.call(Channel.Flow(False))
    client.call(Basic.Qos(prefetch_count=1, global_qos=True))
    for tag, queue in zip("abc", queues, strict=True):
        client.consume(queue, tag)
    assert [client.count(queue) for queue in queues] == [5, 5, 5]
    assert client.call(Channel.Flow(True)).active
    served = []
    for number in range(1, 10):
        served.append(client.receive().method.consumer_tag)
        assert sum(map(client.count, queues)) == 15 - number
        client.send(Basic.Ack(number))
    assert sorted(served) == list("aaabbbccc")


@pytest.mark.parametrize("how", ["nack", "recover", "channel", "connection"])
def test_what_is_given_back_keeps_its_place(shared_server, client, how):
    queue = filled(client, 6)
    with Client(shared_server) as other:
        other.call(Basic.Qos(prefetch_count=4))
        tag = other.consume(queue)
        other.take(4)
        other.call(Basic.Cancel(tag))
        other.send(Basic.Ack(2))
        if how == "nack":
            other.send(Basic.Reject(4))
            other.send(Basic.Nack(3, multiple=True))
        elif how == "connection":
            other.drop()
        else:
            other.call(Basic.Recover(True) if how == "recover" else Channel.Close(200, "", 0, 0))
        eventually(lambda: client.count(queue) == 5)
    got = [(each.body, each.method.redelivered) for each in iter(lambda: client.get(queue), None)]
    assert got == [(b"0", True), (b"2", True), (b"3", True), (b"4", False), (b"5", False)]


@pytest.mark.parametrize("has_transactions", [False, True], ids=["plain", "transactions"])
def test_settling_in_any_order_agrees_with_a_model(client, has_transactions):
    chance = random.Random(11)
    queue = filled(client, 1500)
    tag = client.consume(queue)
    held = {each.tag for each in client.take(1500)}
    client.call(Basic.Cancel(tag))
    if has_transactions:
        client.call(Tx.Select())
    gone, committed = set(), (set(held), set())
    while len(held) > 100:
        multiple = chance.random() < 0.1
        tag = chance.choice(sorted(held)[: 20 if multiple else None])
        settled = {each for each in held if each <= tag} if multiple else {tag}
        method = chance.choice([Basic.Ack(tag, multiple), *(Basic.Nack(tag, multiple, again) for again in (0, 1))])
        client.send(method)
        held -= settled
        gone |= set() if getattr(method, "requeue", False) else settled
        if has_transactions and chance.random() < 0.05:
            if isinstance(client.call(chance.choice([Tx.Commit, Tx.Rollback])()), Tx.CommitOk):
                committed = set(held), set(gone)
            held, gone = map(set, committed)
    client.call(Channel.Close(200, "", 0, 0))
    client.call(Channel.Open())
    left = [b"%d" % (tag - 1) for tag in range(1, 1501) if tag not in (committed[1] if has_transactions else gone)]
    assert client.count(queue) == len(left)
    client.consume(queue, no_ack=True)
    assert bodies(client.take(len(left))) == left


def test_a_consumer_holds_at_most_65535_and_may_settle_them_backwards(client):
    queue = client.queue(exclusive=True)
    client.write(message_frames(queue) * 65600)
    client.consume(queue, "c")
    size = len(method_frame(Basic.Deliver("c", 1, False, "", queue)) + header_frame(0))
    client.input.read(size * 65534)
    assert client.receive().tag == 65535
    assert client.count(queue) == 65
    client.call(Basic.Cancel("c"))
    ack = method_frame(Basic.Ack(1))
    client.write(b"".join(ack[:11] + tag.to_bytes(8) + ack[19:] for tag in range(65535, 1, -1)))
    client.call(Basic.Recover(True))
    assert client.count(queue) == 66


def test_an_unknown_tag_closes_the_channel(client):
    queue = filled(client, 2)
    for frames in ([Basic.Ack(3)], [Basic.Ack(3, True)], [Basic.Ack(0)], [Basic.Reject(1), Basic.Nack(1)]):
        assert [client.get(queue, no_ack=False).tag for _ in range(2)] == [1, 2]
        closed = client.refused(b"".join(map(method_frame, frames)))
        assert (closed.code, closed.cause) == (406, frames[-1].INDEX)
        assert closed.text == f"PRECONDITION_FAILED - unknown delivery tag {frames[-1].delivery_tag}"
    assert [client.get(queue, no_ack=False).body for _ in range(2)] == numbered(2)
    client.send(Basic.Ack(0, True))
    client.call(Basic.Recover(True))
    assert client.count(queue) == 0


def test_deleting_a_queue_cancels_its_consumers(shared_server, client):
    queue = filled(client, 1)
    with Client(shared_server) as told, Client(shared_server, capabilities={}) as untold:
        told.consume(queue, "c")
        held = told.receive()
        untold.consume(queue, "c")
        client.call(Queue.Delete(queue=queue))
        assert vars(told.receive()) == vars(Basic.Cancel("c", nowait=True))
        told.send(Basic.Nack(held.tag))
        for each in (told, untold):
            assert each.consume(each.queue(exclusive=True), "c") == "c"


def test_consumers_that_rule_each_other_out(shared_server, client):
    queue = client.queue()
    with Client(shared_server) as other:
        other.consume(queue, "c", exclusive=True)
        closed = client.refused(Basic.Consume(queue=queue))
        assert (closed.code, closed.cause) == (403, Basic.Consume.INDEX)
        assert "in exclusive use" in closed.text
        other.send(Basic.Consume(queue=queue, consumer_tag="c"))
        assert other.refusal().code == 530


def test_a_consumer_that_does_not_read_slows_nobody(shared_server, client):
    slow, quick = (client.bind(client.queue(), client.exchange("feed", "fanout")) for _ in range(2))
    with Client(shared_server) as stuck, Client(shared_server) as reader:
        stuck.consume(slow, no_ack=True)
        reader.consume(quick, no_ack=True)
        sent = [bytes([number]) * 250000 for number in range(100)]
        for body in sent:
            client.publish("", body, exchange="feed")
            assert reader.receive().body == body
        assert client.count(slow) > 0
        stuck.publish(quick, *numbered(2000))
        assert bodies(reader.take(2000)) == numbered(2000)
        assert bodies(stuck.take(100)) == sent


def test_confirms_count_by_channel_and_are_coalesced(client):
    queue = client.queue(durable=True)
    client.publish(queue, b"uncounted")
    client.confirm()
    client.call(Channel.Open(), 2)
    client.call(Confirm.Select(), 2)
    client.write(b"".join(message_frames(queue, channel=1 + n % 2, delivery_mode=2) for n in range(2000)))
    last, answers = {1: 0, 2: 0}, 0
    while last != {1: 1000, 2: 1000}:
        answer = client.receive()
        assert isinstance(answer, Basic.Ack)
        assert answer.multiple == (answer.delivery_tag > last[client.channel] + 1)
        last[client.channel] = answer.delivery_tag
        answers += 1
    assert answers < 500
    assert client.count(queue) == 2001


def test_what_came_before_a_client_stopped_sending_is_published(shared_server, client):
    queue = client.queue(exclusive=True)
    with Client(shared_server) as hasty:
        hasty.call(Tx.Select())
        hasty.write((message_frames(queue, delivery_mode=2) + method_frame(Tx.Commit())) * 20)
        hasty.socket.shutdown(socket.SHUT_WR)
        hasty.input.read()
    assert client.count(queue) == 20


def test_confirms_come_before_a_close(client):
    queue = client.queue(durable=True)
    client.confirm()
    client.write(message_frames(queue, delivery_mode=2) * 3 + message_frames(queue, exchange="missing"))
    assert client.confirms(3) == [True] * 3
    assert client.refusal().code == 404


def test_a_transaction_shows_nothing_until_it_commits(shared_server, client):
    source, target = filled(client, 2), client.queue()
    with Client(shared_server) as mover:
        mover.call(Tx.Select())
        mover.call(Basic.Qos(prefetch_count=1))
        mover.consume(source)
        first = mover.receive()
        for end in (Tx.Rollback(), Tx.Commit()):
            mover.publish(target, end.NAME.encode())
            mover.send(Basic.Ack(first.tag))
            assert (mover.count(source), client.count(target)) == (1, 0)
            mover.send(end)
            replies = mover.take(1 if isinstance(end, Tx.Rollback) else 2)
        assert {type(getattr(each, "method", each)) for each in replies} == {Tx.CommitOk, Basic.Deliver}
        mover.publish("nowhere", b"back", mandatory=True)
        assert mover.count(source) == 0
        mover.send(Tx.Commit())
        returned, done = mover.take(2)
        assert (returned.method.reply_code, returned.body, type(done)) == (312, b"back", Tx.CommitOk)
        mover.publish(target, b"never committed")
        mover.send(Basic.Ack(2))
        mover.close()
    assert (client.drain(source), client.drain(target)) == ([b"1"], [b"Tx.Commit"])


def test_a_transaction_that_does_not_fit_does_nothing(client):
    source, roomy, small = filled(client, 1), client.queue(), client.queue(max_length=1, overflow="reject-publish")
    client.call(Tx.Select())
    client.send(Basic.Ack(client.get(source, no_ack=False).tag))
    client.publish(roomy, b"")
    client.publish(small, b"", b"")
    assert "is full" in client.refused(Tx.Commit()).text
    assert [client.count(queue) for queue in (source, roomy, small)] == [1, 0, 0]


def test_confirms_and_transactions_exclude_each_other(client):
    for first, second in ((Tx.Select(), Confirm.Select()), (Confirm.Select(), Tx.Select())):
        client.call(first)
        assert client.refused(second).code == 406
    for method in (Tx.Commit(), Tx.Rollback()):
        assert "not transactional" in client.refused(method).text
