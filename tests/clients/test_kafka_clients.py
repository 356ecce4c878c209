"""Each Kafka client plays the same scenarios. They mostly wait for heartbeats, so the clients run side by side."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kafka_drivers import CLIENTS, Driver
from kafka_servers import CODECS, codecs_stored, secure_server
from serving import eventually

NOW = int(time.time() * 1000)
DAY = "86400000"


def record(value, key=None, partition=0, headers=None, time=NOW):
    return {"partition": partition, "key": key, "value": value, "headers": headers or {}, "time": time}


def values(records):
    return sorted(record["value"] for record in records)


def received(client, member, count):
    return eventually(lambda: len(found := client.poll(member=member)["records"]) >= count and found, "the records")


def consume(client, topic, count):
    """What a new group reads, once it has `count` records."""
    client.join(member="reader", group=f"{topic}-reader", topic=topic)
    records = received(client, "reader", count)
    client.leave(member="reader")
    return records


def records_come_back_as_they_went(client, name, server):
    codecs = [codec for codec in CODECS if codec not in CLIENTS[name].lacks]
    records = [
        record("naïve ☃ " * 500, key="clé", headers={"trace": "a1", "empty": ""}),
        record(None, key="tombstone", time=NOW - 3_600_000),
        record("", key="", time=NOW + 1),
        record("no key"),
    ]
    client.create(topic=name, partitions=1, retention=DAY)
    for codec in codecs:
        client.produce(topic=name, codec=codec, records=records)
    expected = [record | {"offset": offset} for offset, record in enumerate(records * len(codecs))]
    assert consume(client, name, len(expected)) == expected
    assert codecs_stored(server, name) == set(codecs)


def a_group_shares_partitions_and_resumes(client, name, server):
    topic = group = f"{name}-shared"

    def produce(lot):
        client.produce(topic=topic, codec="none", records=[record(f"{lot}{n}", partition=n) for n in range(4)])

    def shares():
        first, second = (client.poll(member=member)["partitions"] for member in "ab")
        return len(first) == 2 and sorted(first + second) == [0, 1, 2, 3] and (sorted(first), sorted(second))

    client.create(topic=topic, partitions=4, retention=DAY)
    produce("alone")
    client.join(member="a", group=group, topic=topic)
    assert values(received(client, "a", 4)) == ["alone0", "alone1", "alone2", "alone3"]

    client.join(member="b", group=group, topic=topic)
    first, second = eventually(shares, "the rebalance")
    assert client.members(group=group) == 2
    produce("both")
    assert values(received(client, "a", 6)[4:]) == [f"both{n}" for n in first]
    assert values(received(client, "b", 2)) == [f"both{n}" for n in second]
    client.leave(member="a")
    client.leave(member="b")
    assert client.stored(group=group, topic=topic) == 2

    produce("later")
    client.join(member="c", group=group, topic=topic)
    assert values(received(client, "c", 4)) == ["later0", "later1", "later2", "later3"]
    client.leave(member="c")

    assert group in client.groups()
    if "forget" not in CLIENTS[name].lacks:
        client.forget(group=group)
        assert group not in client.groups()


def an_aborted_transaction_leaves_no_trace(client, name, server):
    if "transact" in CLIENTS[name].lacks:
        return
    source, topic = f"{name}-source", f"{name}-results"

    def transact(label, commit):
        records = [record(f"{label}{n}", partition=n) for n in range(2)]
        return client.transact(group=f"{name}-relay", source=source, topic=topic, records=records, commit=commit)

    client.create(topic=source, partitions=1, retention=DAY)
    client.create(topic=topic, partitions=2, retention=DAY)
    client.produce(topic=source, codec="none", records=[record("one"), record("two"), record("three")])
    assert [transact("a", True), transact("b", False), transact("c", True)] == ["one", "two", "two"]
    found = sorted((record["value"], record["offset"]) for record in consume(client, topic, 4))
    assert found == [("a0", 0), ("a1", 0), ("c0", 4), ("c1", 4)]


def a_topic_is_administered(client, name, server):
    topic = f"{name}-managed"
    client.create(topic=topic, partitions=1, retention=DAY)
    assert client.describe(topic=topic) == [1, DAY]
    assert topic in client.topics()
    if "trim" not in CLIENTS[name].lacks:
        client.produce(topic=topic, codec="none", records=[record("gone"), record("gone"), record("kept")])
        client.trim(topic=topic, offset=2)
        assert consume(client, topic, 1) == [record("kept") | {"offset": 2}]
    client.grow(topic=topic, partitions=3)
    client.alter(topic=topic, retention="172800000")
    assert client.describe(topic=topic) == [3, "172800000"]
    client.drop(topic=topic)
    assert topic not in client.topics()


def a_table_feeds_a_view_whose_topic_is_read(client, name, server):
    table = f"orders_{name.replace('-', '_')}"
    server.sql(f"CREATE TABLE {table} (item STRING, amount INT)")
    server.sql(
        f"CREATE MATERIALIZED VIEW big_{table} AS SELECT item, amount * 2 AS twice FROM {table} WHERE amount > 9"
    )
    orders = [{"item": "tea", "amount": 10}, {"item": "gum", "amount": 1}, {"item": "pie", "amount": 21}]
    client.produce(topic=table, codec="gzip", records=[record(json.dumps(order)) for order in orders])
    results = [json.loads(record["value"]) for record in consume(client, f"big_{table}", 2)]
    assert results == [{"item": "tea", "twice": 20}, {"item": "pie", "twice": 42}]
    assert server.sql(f"SELECT sum(amount) FROM {table}") == [(32,)]


def it_logs_in_over_tls(client, name, server):
    for mechanism in ("PLAIN", "SCRAM-SHA-256"):
        topic = f"{name}-{mechanism}"
        client.connect(mechanism=mechanism, **server.login)
        client.create(topic=topic, partitions=1, retention=DAY)
        client.produce(topic=topic, codec="none", records=[record("secret")])
        assert values(consume(client, topic, 1)) == ["secret"]


SCENARIOS = [
    records_come_back_as_they_went,
    a_group_shares_partitions_and_resumes,
    an_aborted_transaction_leaves_no_trace,
    a_topic_is_administered,
    a_table_feeds_a_view_whose_topic_is_read,
]


def play(name, server, secure):
    with Driver(CLIENTS[name].command, server) as client:
        for scenario in SCENARIOS:
            scenario(client, name, server)
        it_logs_in_over_tls(client, name, secure)


@pytest.fixture(scope="module")
def plays(request, weir, shared_server, tmp_path_factory):
    names = [item.callspec.params["name"] for item in request.session.items if item.originalname == "test_client"]
    with secure_server(weir, tmp_path_factory.mktemp("secure")) as secure, ThreadPoolExecutor(len(names)) as pool:
        yield {name: pool.submit(play, name, shared_server, secure) for name in names}


@pytest.mark.parametrize("name", CLIENTS)
def test_client(plays, name):
    plays[name].result()
