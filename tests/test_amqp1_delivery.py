"""Queues, outcomes, credit and transactions over AMQP 1.0."""

import contextlib
import time

import pika
import pytest

from amqp1_client import (
    TRANSACTIONAL,
    Client,
    Delivery,
    Described,
    Message,
    RefusedError,
    new_name,
    proton,
    symbol,
    ulong,
)
from serving import eventually

pytestmark = pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")


@pytest.fixture
def client(shared_server):
    with Client(shared_server) as client:
        yield client


@pytest.fixture(scope="module")
def channel(shared_server):
    with pika.BlockingConnection(pika.ConnectionParameters(shared_server.host, shared_server.amqp_port)) as connection:
        yield connection.channel()


def filled(client, *messages, name=None):
    name = name or new_name()
    client.sender(name).send(*messages)
    return name


def declared(channel, **arguments):
    arguments = {"x-" + name.replace("_", "-"): value for name, value in arguments.items()}
    return channel.queue_declare(new_name(), durable=True, arguments=arguments).method.queue


def counts(messages):
    return [(message.body, message.delivery_count) for message in messages]


def test_protons_own_blocking_client_works_with_its_defaults(shared_server):
    url, name = f"amqp://{shared_server.host}:{shared_server.amqp_port}", new_name()
    with contextlib.closing(proton.utils.BlockingConnection(url)) as connection:
        connection.create_sender(name).send(Message("hello"))
        receiver = connection.create_receiver(name)
        assert receiver.receive().body == "hello"
        receiver.accept()
        del receiver


def test_more_messages_than_the_credit_arrive_in_order(client):
    bodies = [b"%d" % n for n in range(1300)]
    receiver = client.receiver(filled(client, *(bytearray(b"\0\x53\x75\xa0%c%s" % (len(b), b)) for b in bodies)))
    receiver.decodes = False
    assert [message.content.rpartition(b"\x75\xa0")[2][1:] for message in receiver.drain(2000)] == bodies


def test_a_receiver_gets_only_its_credit_and_competes_with_another(client):
    name = filled(client, *"abcde")
    first, second = client.receiver(name), client.receiver(name)
    assert counts(first.drain(2)) == [("a", 0), ("b", 0)]
    assert second.bodies() == ["c", "d", "e"]
    assert first.drain() == []


def test_a_drain_finds_what_was_sent_just_before_it(client):
    name = new_name()
    sender, receiver = client.sender(name, settled=True), client.receiver(name)
    for number in range(20):
        sender.begin(Message(number, durable=number % 2 == 0))
        client.flush()
        assert receiver.bodies() == [number]


@pytest.mark.parametrize(
    ("outcome", "fields", "again", "dead"),
    [
        pytest.param(Delivery.ACCEPTED, {}, [], [], id="accepted"),
        pytest.param(Delivery.REJECTED, {}, [], ["a"], id="rejected"),
        pytest.param(Delivery.RELEASED, {}, [("a", 0)], [], id="released"),
        pytest.param(Delivery.MODIFIED, {}, [("a", 0)], [], id="modified"),
        pytest.param(Delivery.MODIFIED, {"failed": True}, [("a", 1)], [], id="failed"),
        pytest.param(Delivery.MODIFIED, {"undeliverable": True}, [], ["a"], id="undeliverable"),
        pytest.param(None, {}, [("a", 1)], [], id="none"),
    ],
)
def test_outcomes(client, channel, outcome, fields, again, dead):
    graveyard = declared(channel)
    name = declared(channel, dead_letter_exchange="", dead_letter_routing_key=graveyard)
    receiver = client.receiver(filled(client, "a", "b", name=name))
    receiver.next().settle(outcome, **fields)
    client.flush()
    assert counts(receiver.drain()) == [*again, ("b", 0)]
    assert client.receiver(graveyard).bodies() == dead


@pytest.mark.parametrize("selector", ["", "TRUE"])
def test_an_undeliverable_message_waits_for_another_link(client, selector):
    name = filled(client, *"abc")
    picky, other = client.receiver(name, selector=selector), client.receiver(name)
    first, second = picky.drain(2)
    first.settle(Delivery.MODIFIED, failed=True, undeliverable=True)
    second.settle(Delivery.RELEASED)
    client.flush()
    assert picky.bodies() == ["b", "c"]
    other.next().settle(Delivery.RELEASED)
    client.flush()
    assert picky.drain() == []
    assert counts(other.drain()) == [("a", 1)]


def test_a_receiver_that_settles_second_hears_that_the_server_has(client):
    receiver = client.receiver(filled(client, "a"), rcv_settle_mode=proton.Link.RCV_SECOND)
    delivery = receiver.next().delivery
    delivery.update(Delivery.ACCEPTED)
    client.wait(lambda: delivery.settled)
    receiver.close()
    assert client.receiver(receiver.link.source.address).drain() == []


@pytest.mark.parametrize(
    ("capabilities", "leaving", "count"),
    [
        ([], "link", 1),
        ([], "socket", 1),
        (["queue"], "link", 0),
        (["queue"], "connection", 0),
        (["queue"], "socket", 1),
    ],
    ids=str,
)
def test_unsettled_messages_come_back(shared_server, client, capabilities, leaving, count):
    name = filled(client, "a")
    with Client(shared_server) as other:
        receiver = other.receiver(name, *capabilities)
        receiver.next()
        {"link": receiver.close, "connection": other.close, "socket": other.socket.close}[leaving]()
    assert counts([client.receiver(name).next()]) == [("a", count)]


def test_a_receiver_that_wants_no_outcomes_holds_nothing(client):
    name = filled(client, "a")
    receiver = client.receiver(name, snd_settle_mode=proton.Link.SND_SETTLED)
    assert receiver.next().delivery.settled
    receiver.close()
    assert client.receiver(name).drain() == []


def test_a_browser_and_a_selector_leave_the_rest(client):
    name = filled(client, *(Message(n, properties={"n": n}, priority=n, subject=f"t{n}") for n in range(5)))
    assert client.receiver(name, browses=True).bodies() == [0, 1, 2, 3, 4]
    assert client.receiver(name, browses=True, selector="JMSPriority = 4 OR JMSType = 't0'").bodies() == [0, 4]
    assert client.receiver(name, selector="n BETWEEN 1 AND 2").bodies() == [1, 2]
    assert client.receiver(name).bodies() == [0, 3, 4]


def test_priorities_order_a_queue_that_has_them_and_the_usual_one_is_four(client, channel):
    name = declared(channel, max_priority=9)
    filled(client, Message("low", priority=3), Message("usual"), Message("high", priority=5), name=name)
    assert client.receiver(name).bodies() == ["high", "usual", "low"]


def test_an_expired_message_is_dead_lettered_with_its_history_and_without_its_ttl(client, channel):
    graveyard = declared(channel)
    name = declared(channel, dead_letter_exchange="", dead_letter_routing_key=graveyard)
    brief = Message({"a": 1}, id=ulong(7), ttl=0.001, expiry_time=time.time(), properties={"kept": symbol("s")})
    filled(client, brief, Message("past", expiry_time=1), Message("lasting", ttl=1000), name=name)
    receiver = client.receiver(graveyard)
    dead = receiver.next()
    assert (dead.body, dead.id, dead.ttl, dead.expiry_time) == ({"a": 1}, 7, 0, 0)
    assert isinstance(dead.properties["kept"], symbol)
    assert dead.properties["x-first-death-reason"] == "expired"
    assert dead.properties["x-death"].startswith(f'[{{"count":1,"reason":"expired","queue":"{name}"')
    assert receiver.next().body == "past"
    assert 500 < client.receiver(name).next().ttl <= 1000


def test_addresses_of_queues_and_exchanges(client, channel):
    name, exchange = channel.queue_declare(new_name("a/b c")).method.queue, new_name("e")
    channel.exchange_declare(exchange)
    channel.queue_bind(name, exchange, "k/1")
    address = "/queues/" + name.replace("/", "%2F").replace(" ", "%20")
    tap = client.receiver(f"/exchanges/{exchange}/k%2f1")
    client.sender(address).send("direct")
    client.sender(f"/exchanges/{exchange}/k%2F1").send("routed")
    client.sender().send(Message("relayed", address=address), Message("plain", address=name))
    assert client.sender(f"/exchanges/{exchange}").send("unrouted").remote_state == Delivery.RELEASED
    assert client.receiver(address).bodies() == ["direct", "routed", "relayed", "plain"]
    assert tap.bodies() == ["routed"]


@pytest.mark.parametrize(
    ("address", "error"),
    [
        ("/queues/absent", 'not-found: there is no queue "absent"'),
        ("/exchanges/absent/k", 'not-found: there is no exchange "absent"'),
        ("amq.gen-gone", "not-found"),
        ("amq.gen-topic-gone", "not-found"),
        ("/queue/old", "invalid-field: .* is neither /queues/NAME nor"),
        ("/queues/a/b", "percent-encoded"),
        ("/queues/a%2", "percent-encoded"),
        pytest.param("x" * 256, "1 to 255 bytes", id="long"),
    ],
)
def test_a_bad_address_costs_only_its_link(client, address, error):
    for attempt in client.sender, client.receiver, lambda to: client.sender().send(Message("a", address=to)):
        with pytest.raises(RefusedError, match=error):
            attempt(address)
    assert client.receiver(filled(client, "a")).bodies() == ["a"]


def test_what_a_source_cannot_do_is_refused_by_name(client):
    with pytest.raises(RefusedError, match='not-implemented: the filter "xquery"'):
        client.receiver(new_name(), filters={symbol("xquery"): Described(ulong(0x468C00000005), "/a")})
    with pytest.raises(RefusedError, match="no-local is not supported on a queue"):
        client.receiver(new_name(), filters={symbol("n"): Described(ulong(0x468C00000003), [])})
    with pytest.raises(RefusedError, match="invalid-field: .*selector"):
        client.receiver(new_name(), selector="a = = 1")


def test_properties_have_a_limit_so_that_a_selector_has_one(client):
    name = filled(client, Message("fits", properties={"p": "x" * (255 << 10)}))
    with pytest.raises(RefusedError, match="properties are past the limit of 256 KB"):
        filled(client, Message(properties={"p": "x" * (256 << 10)}), name=name)
    assert client.receiver(name, selector="p LIKE '%x'").bodies() == ["fits"]


def test_a_full_queue_rejects(client, channel):
    name = declared(channel, max_length=1, overflow="reject-publish")
    with pytest.raises(RefusedError, match="resource-limit-exceeded: a queue is full"):
        filled(client, "a", "b", name=name)
    unanswered = client.sender(name, settled=True)
    unanswered.begin("c")
    with pytest.raises(RefusedError, match="a queue is full"):
        unanswered.wait(lambda: False)
    assert client.receiver(name).bodies() == ["a"]


def test_a_deleted_queue_ends_its_receivers_and_a_sender_makes_it_again(client, channel):
    name = filled(client, "a")
    sender, receiver = client.sender(name), client.receiver(name)
    held = receiver.next()
    channel.queue_delete(name)
    with pytest.raises(RefusedError, match="resource-deleted"):
        receiver.next()
    held.settle()
    sender.send("b")
    assert client.receiver(name).bodies() == ["b"]


def test_a_temporary_queue_is_its_connections_and_ends_with_its_link(shared_server, client):
    replies = client.receiver(dynamic=True)
    address = replies.link.remote_source.address
    with Client(shared_server) as other:
        sender = other.sender(address)
        sender.send("reply")
        with pytest.raises(RefusedError, match="resource-locked"):
            other.receiver(address)
        assert replies.bodies() == ["reply"]
        replies.close()
        with pytest.raises(RefusedError, match="not-found"):
            sender.send("late")


def test_a_transaction_sends_and_settles_together_or_not_at_all(client):
    source, target = filled(client, "in"), new_name()
    control, receiver = client.sender(coordinator=True), client.receiver(source)
    sender, results = client.sender(target), client.receiver(target)
    for attempt, fail in enumerate([True, False]):
        transaction = control.declare()
        message = receiver.next()
        assert counts([message]) == [("in", attempt)]
        message.settle(transaction=transaction)
        answer = sender.send(f"out{attempt}", transaction=transaction).remote.data
        assert answer == [transaction, Described(ulong(Delivery.ACCEPTED), [])]
        assert results.drain() == []
        control.discharge(transaction, fail)
    assert (results.bodies(), receiver.drain()) == (["out1"], [])
    for use in lambda: control.discharge(transaction), lambda: sender.send("late", transaction=transaction):
        with pytest.raises(RefusedError, match="transaction:unknown-id"):
            use()


@pytest.mark.parametrize("cause", ["refused send", "full queue", "lost link"])
def test_a_transaction_that_cannot_commit_rolls_back(client, channel, cause):
    source, target = filled(client, "in"), declared(channel, max_length=1, overflow="reject-publish")
    control, receiver, sender = client.sender(coordinator=True), client.receiver(source), client.sender(target)
    transaction = control.declare()
    receiver.next().settle(transaction=transaction)
    sender.send("out", Message("b", user_id=b"other" if cause == "refused send" else b""), transaction=transaction)
    if cause == "lost link":
        control.close()
    else:
        with pytest.raises(RefusedError, match="was rolled back, since .*(user-id|is full)"):
            control.discharge(transaction)
    assert (counts(receiver.drain()), client.receiver(target).drain()) == ([("in", 1)], [])


@pytest.mark.parametrize("ending", ["open", "detached", "finished"])
def test_a_transaction_does_not_commit_with_half_a_message(client, ending):
    name, content = new_name(), Message("second").encode()
    control, sender = client.sender(coordinator=True), client.sender(name)
    transaction = control.declare()
    sender.send("first", transaction=transaction)
    delivery = sender.link.delivery("t")
    delivery.local.data = [transaction]
    delivery.update(TRANSACTIONAL)
    sender.link.stream(content[:5])
    client.flush()
    if ending == "detached":
        sender.close()
    if ending == "finished":
        sender.link.stream(content[5:])
        sender.link.advance()
        control.discharge(transaction)
    else:
        with pytest.raises(RefusedError, match="rolled back, since one of its messages was not sent to its end"):
            control.discharge(transaction)
    assert client.receiver(name).bodies() == (["first", "second"] if ending == "finished" else [])


@pytest.mark.parametrize("cause", ["past the receiver's limit", "one of its links has ended"])
def test_a_transaction_does_not_commit_if_what_it_settles_has_been_given_back(client, cause):
    source, target = filled(client, "in", "x" * 200), new_name()
    control, receiver = client.sender(coordinator=True), client.receiver(source, max_message_size=100)
    transaction, held = control.declare(), receiver.next()
    if "limit" in cause:
        with pytest.raises(RefusedError, match=cause):
            receiver.next()
    else:
        receiver.detach()
    held.settle(transaction=transaction)
    client.flush()
    client.sender(target).send("out", transaction=transaction)
    with pytest.raises(RefusedError, match=f"rolled back, since .*{cause}"):
        control.discharge(transaction)
    assert (client.receiver(source).next().body, client.receiver(target).drain()) == ("in", [])


def test_a_distributed_transaction_is_refused(client):
    with pytest.raises(RefusedError, match="not-implemented: distributed"):
        client.sender(coordinator=True).send(Message(Described(symbol("amqp:declare:list"), [b"xid"])))


@pytest.mark.parametrize("limits", [{}, {"max_frame_size": 512, "window": 2048}], ids=["plain", "narrow"])
def test_large_messages_pass_in_pieces_on_two_links_at_once(shared_server, client, limits):
    bodies = [bytes([n]) * (40_000 if limits else 1_000_000) for n in range(4)]
    names = [filled(client, *bodies[:2]), filled(client, *bodies[2:])]
    with Client(shared_server, **limits) as reader:
        receivers = [reader.receiver(name) for name in names]
        for receiver in receivers:
            receiver.link.flow(2)
        assert [bytes(receiver.next().body) for receiver in receivers for _ in range(2)] == bodies


def test_a_receiver_that_stops_reading_leaves_the_backlog_to_others(shared_server, client, channel):
    name = filled(client, *[bytearray(b"\0\x53\x75\xb0\0\x10\0\0" + bytes(1 << 20))] * 24)
    with Client(shared_server) as stuck:
        stuck.receiver(name).link.flow(100)
        stuck.flush()
        eventually(lambda: channel.queue_declare(name, passive=True).method.message_count < 24)
        receiver = client.receiver(name)
        receiver.decodes = False
        taken = len(receiver.drain())
        assert taken >= 8
    assert all(len(receiver.next().content) > 1 << 20 for _ in range(24 - taken))


def test_a_message_past_a_receivers_limit_stays_in_its_queue(client):
    name = filled(client, "x" * 200)
    with pytest.raises(RefusedError, match="message-size-exceeded"):
        client.receiver(name, max_message_size=100).next()
    assert counts(client.receiver(name).drain()) == [("x" * 200, 0)]


def test_an_aborted_message_is_not_stored(client):
    name = new_name()
    sender = client.sender(name)
    sender.wait(lambda: sender.link.credit)
    delivery = sender.link.delivery("t")
    sender.link.stream(Message("aborted").encode())
    client.flush()
    delivery.abort()
    sender.send("whole")
    assert client.receiver(name).bodies() == ["whole"]


def test_a_table_that_is_behind_withholds_credit_and_receivers_go_on(serve):
    """A job in micro-batches is behind until it is read."""
    server = serve(
        init="""CREATE TABLE t (n INT) WITH ('subjects' = 'in', 'max-lag' = '1', 'trigger-interval' = '3650 d');
                CREATE MATERIALIZED VIEW total AS SELECT SUM(n) AS n FROM t"""
    )
    server.sql("SELECT * FROM total")
    eventually(lambda: server.sql("SELECT state FROM weir.jobs") == [("running",)])
    with Client(server) as client:
        receiver, sender = client.receiver(filled(client, "work")), client.sender("in", "topic")
        for message in Message({"n": 1}, durable=True), "10", "100":
            sender.send(message)
        late = client.sender("in", "topic")
        assert receiver.bodies() == ["work"]
        assert late.link.credit == 0
        server.sql("PAUSE total")
        late.send("1000")
    assert server.sql("SELECT SUM(n) FROM t") == [(1111,)]


def test_what_was_answered_survives_a_kill(server):
    with Client(server, name="me") as client:
        client.receiver("news", "topic", name="mine", durable=True).detach()
        client.sender("news", "topic").send("headline")
        control, sender = client.sender(coordinator=True), client.sender("work")
        sender.send("done", "waiting")
        committed, unfinished = control.declare(), control.declare()
        client.receiver("work").next().settle(transaction=committed)
        sender.send("result", transaction=committed)
        sender.send("never", transaction=unfinished)
        control.discharge(committed)
        server.kill()
    server.start()
    with Client(server, name="me") as client:
        assert counts(client.receiver("/queues/work").drain()) == [("waiting", 1), ("result", 1)]
        assert client.receiver("news", "topic", name="mine", durable=True).bodies() == ["headline"]


@pytest.mark.parametrize("in_transaction", [False, True], ids=["send", "commit"])
def test_nothing_is_accepted_whose_sync_fails(serve, fault, tmp_path, in_transaction):
    def prepare(client):
        control = client.sender(coordinator=True)
        transaction = control.declare() if in_transaction else None
        sender = client.sender("q")
        if transaction:
            sender.send("a", transaction=transaction)
        return (lambda: control.discharge(transaction)) if transaction else lambda: sender.send("a")

    trace = tmp_path / "trace"
    with Client(serve(env=fault("fail", "sync *.journal", at=1000, trace=trace))) as client:
        prepare(client)
        syncs = sum(line.startswith("sync ") and line.endswith(".journal") for line in trace.read_text().splitlines())
    server = serve(env=fault("fail", "sync *.journal", at=syncs + 1))
    with Client(server) as client:
        finish = prepare(client)
        with pytest.raises(RefusedError, match="internal-error|forced"):
            finish()
    server.process.kill()
    server.process.wait()
    server.process = None
