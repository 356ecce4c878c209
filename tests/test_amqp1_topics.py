"""Topics and subscriptions over AMQP 1.0, and who may use them."""

import contextlib

import pika
import pytest

from amqp1_client import NO_LOCAL, Client, Described, Message, RefusedError, decode, new_name, symbol
from serving import Server

USERS = """
CREATE USER ann PASSWORD 'a'; GRANT READ, WRITE ON 'news/*' TO ann; GRANT READ, WRITE ON 'ann*' TO ann;
CREATE USER bob PASSWORD 'b'; GRANT READ ON 'news/*' TO bob;
CREATE USER eve PASSWORD 'e';
"""


@pytest.fixture
def client(shared_server):
    with Client(shared_server) as client:
        yield client


@pytest.fixture(scope="module")
def guarded(weir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded") / "data"
    with contextlib.closing(Server(weir.path, folder, env={"WEIR_ADMIN_PASSWORD": "sesame"})) as server:
        server.sql(USERS)
        yield server


def publish(client, topic, *messages):
    client.sender(topic, "topic").send(*messages)


def numbered(*numbers):
    return [Message(n, properties={"n": n}) for n in numbers]


def test_each_subscriber_gets_what_its_wildcards_and_selector_match(client):
    top = new_name("t")
    keys = [f"{top}.a", f"{top}.*", f"{top}.#"]
    receivers = [*(client.receiver(key, "topic") for key in keys), client.receiver(keys[2], "topic", selector="n > 1")]
    for number, key in enumerate([f"{top}.a", f"{top}.b", f"{top}.a.b", f"other.{top}"]):
        publish(client, key, *numbered(number))
    assert [receiver.bodies() for receiver in receivers] == [[0], [0, 1], [0, 1, 2], [2]]


def test_no_local_leaves_out_the_clients_own(shared_server, client):
    topic = new_name("t")
    receiver = client.receiver(topic, "topic", filters={symbol("no-local"): Described(NO_LOCAL, [])})
    publish(client, topic, "own")
    with Client(shared_server) as other:
        publish(other, topic, "other's")
    assert receiver.bodies() == ["other's"]


def test_a_durable_subscription_outlasts_a_detach_and_ends_with_a_close(client):
    topic = new_name("t")
    client.receiver(topic, "topic", name="s", durable=True, selector="n > 0").detach()
    publish(client, topic, *numbered(0, 1))
    resumed = client.receiver(name="s")
    source = resumed.link.remote_source
    assert (source.address, decode(source.filter.encode())[0]["jms-selector"].value) == (topic, "n > 0")
    assert resumed.bodies() == [1]
    resumed.close()
    with pytest.raises(RefusedError, match='not-found: .* no durable subscription "s"'):
        client.receiver(name="s")


@pytest.mark.parametrize("change", ["topic", "selector"])
def test_a_changed_subscription_starts_afresh_unless_the_change_is_refused(client, change):
    old = new_name("t")
    new, selector = (new_name("t"), "n > 0") if change == "topic" else (old, "n > 2")
    client.receiver(old, "topic", name="s", durable=True, selector="n > 0").detach()
    publish(client, old, *numbered(1))
    with pytest.raises(RefusedError, match="selector"):
        client.receiver(new, "topic", name="s|1", durable=True, selector="n >")
    receiver = client.receiver(old, "topic", name="s", durable=True, selector="n > 0")
    assert receiver.next().body == 1
    with pytest.raises(RefusedError, match='resource-locked: the subscription "s" is in use'):
        client.receiver(new, "topic", name="s|2", durable=True, selector=selector)
    receiver.detach()
    receiver = client.receiver(new, "topic", name="s", durable=True, selector=selector)
    publish(client, old, *numbered(2))
    publish(client, new, *numbered(3))
    assert receiver.bodies() == [3]


def test_a_shared_subscription_gives_each_message_once_and_ends_with_its_last_link(shared_server, client):
    topic = new_name("t")
    with Client(shared_server) as other:
        first, second = (each.receiver(topic, "topic", "shared", "global", name=topic) for each in (client, other))
        local = other.receiver(topic, "topic", "shared", name=f"{topic}|volatile1")
        publish(client, topic, 1, 2, 3)
        assert (first.next().body, second.next().body, local.bodies()) == (1, 2, [1, 2, 3])
        first.close()
        assert second.bodies() == [1, 3]
        second.close()
    assert client.receiver(topic, "topic", "shared", "global", name=topic).drain() == []


def test_a_shared_durable_subscription_cannot_end_while_it_is_in_use(client):
    topic = new_name("t")
    active = client.receiver(topic, "topic", "shared", "global", name=f"{topic}|global", durable=True)
    with pytest.raises(RefusedError, match="resource-locked"):
        client.receiver(name=f"{topic}|global2").close()
    publish(client, topic, "a")
    assert active.bodies() == ["a"]


def test_a_durable_subscription_is_either_shared_or_not(client):
    client.receiver("t", "topic", name="s", durable=True).detach()
    with pytest.raises(RefusedError, match="exists, and is not shared"):
        client.receiver("t", "topic", "shared", name="s", durable=True)


def test_grants_decide_who_sends_receives_and_makes_queues(guarded):
    with Client(guarded, "ann", "a") as ann, Client(guarded, "bob", "b") as bob:
        reader = bob.receiver("news.#", "topic")
        publish(ann, "news.today", "a")
        assert reader.bodies() == ["a"]
        attempts = [
            lambda: bob.sender("news.today", "topic"),
            lambda: bob.sender().send(Message("b", address="/exchanges/amq.topic/news.today")),
            lambda: bob.receiver("#", "topic"),
            lambda: bob.sender("annex"),
            lambda: bob.receiver("annex"),
        ]
        for attempt in attempts:
            with pytest.raises(RefusedError, match='unauthorized-access: permission denied: user "bob"'):
                attempt()
        with pytest.raises(RefusedError, match="not-found"):
            ann.receiver("/queues/annex")
        with pytest.raises(RefusedError, match='user-id is "bob", but the user is "ann"'):
            publish(ann, "news.today", Message("forged", user_id=b"bob"))


def test_users_with_one_client_id_have_their_own_subscriptions(guarded):
    with Client(guarded, "ann", "a", "same", sole=True) as ann, Client(guarded, "bob", "b", "same", sole=True) as bob:
        ann.receiver("news.mine", "topic", name="s", durable=True).detach()
        publish(ann, "news.mine", "for ann")
        taken = bob.receiver("news.mine", "topic", name="s", durable=True)
        assert taken.drain() == []
        taken.close()
        assert ann.receiver(name="s").bodies() == ["for ann"]


def test_a_revoked_grant_ends_the_link_and_the_user_can_still_unsubscribe(guarded):
    guarded.sql("GRANT READ ON 'brief' TO eve")
    with Client(guarded, "eve", "e") as eve:
        receiver = eve.receiver("brief", "topic", name="s", durable=True)
        guarded.sql("REVOKE READ ON 'brief' FROM eve")
        with pytest.raises(RefusedError, match="unauthorized-access"):
            receiver.next()
        receiver.link.close()
        eve.flush()
        eve.receiver(name="s|1").close()
        with pytest.raises(RefusedError, match="not-found"):
            eve.receiver(name="s|2")


def test_temporary_nodes_need_no_grant_and_only_their_maker_receives(guarded):
    with Client(guarded, "eve", "e") as eve, Client(guarded, "bob", "b") as bob:
        for kind, expected in ("temporary-queue", [["a"], []]), ("temporary-topic", [["a"], ["a"]]):
            maker = eve.sender(None, kind, dynamic=True)
            address = maker.link.remote_target.address
            receivers = [eve.receiver(address, kind), eve.receiver(address, kind)]
            sender = bob.sender(address, kind)
            sender.send("a")
            assert [receiver.bodies() for receiver in receivers] == expected
            with pytest.raises(RefusedError, match="resource-locked"):
                bob.receiver(address, kind)
            maker.close()
            with pytest.raises(RefusedError, match="not-found"):
                sender.send("late")


@pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")
def test_a_temporary_topic_cannot_be_tapped_by_another_protocol(shared_server, client):
    address = client.sender(None, "temporary-topic", dynamic=True).link.remote_target.address
    with pika.BlockingConnection(pika.ConnectionParameters(shared_server.host, shared_server.amqp_port)) as connection:
        channel = connection.channel()
        with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="only the connection that made"):
            channel.queue_bind(channel.queue_declare("", exclusive=True).method.queue, address)
