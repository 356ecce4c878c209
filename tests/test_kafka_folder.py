"""A data folder that Kafka clients filled under an earlier weir still opens and goes on. See its README."""

import contextlib
import shutil
from pathlib import Path

import pytest

from kafka_admin import given
from kafka_data import Topic
from kafka_groups import Member, assignment, committed, describe
from kafka_transactions import Transactor, read_committed
from kafka_wire import Wire, batch, batches_in
from serving import Server, eventually

each_half = pytest.mark.parametrize(("half", "name"), [(0, "early"), (1, "late")])


@pytest.fixture(scope="module")
def stored(weir, tmp_path_factory):
    folder = shutil.copytree(Path(__file__).parent / "data/kafka-v1/data", tmp_path_factory.mktemp("stored") / "data")
    assert weir("check", folder).out.startswith(f"{folder} is sound")
    with contextlib.closing(Server(weir.path, folder)) as server:
        yield server
    assert weir("check", folder).out.startswith(f"{folder} is sound")


@each_half
def test_idempotent_producers_are_remembered(stored, half, name):
    """It comes first, since the next checkpoint forgets those that have been idle for a day."""
    topic, who = Topic(stored, name), {"key": b"k", "producer_id": 2 * half, "producer_epoch": 0}
    retry = topic.produce(batch(b"5", b"6", base_sequence=0, **who))
    assert (retry.error_code, retry.base_offset) == (0, 0)
    assert topic.produce(batch(b"7", base_sequence=3, **who)).error_code == 45


@each_half
def test_topics_have_their_configs_and_batches(stored, half, name):
    topic = Topic(stored, name)
    assert given(topic.wire, name) == {
        "cleanup.policy": "compact",
        "compression.type": "lz4",
        "max.message.bytes": str(5000 + half),
        "retention.ms": "-1",
        "segment.ms": str(10**12),
    }
    assert topic.produce(batch(b"x" * 5000, key=b"k")).error_code == 10
    assert [each.compression_type for each in batches_in(topic.fetch(partition=1).records)] == [1, 2, 3, 4]
    assert [(each.key, each.headers) for each in topic.records(partition=1)] == [
        (b"k%d" % n, [("h", b"x")]) for n in range(1, 5)
    ]
    assert stored.sql(f"CREATE TABLE {name} (n INT); SELECT n FROM {name} ORDER BY n") == [(n,) for n in range(1, 7)]


def test_transactions_end_as_they_should_and_the_view_goes_on(stored):
    topic = Topic(stored, "t")
    early, late = Transactor(stored, "early"), Transactor(stored, "late")
    assert [early.holds[0], late.holds[0], Transactor(stored).holds[0]] == [1, 3, 4]
    assert [read_committed(topic, partition=n) for n in range(2)] == [[1, 4], [11, 14]]
    assert committed(topic.wire, "sent") == {("early", 0): 1, ("late", 0): 1}
    early.write(topic, 100).commit()
    assert stored.sql("SELECT n FROM t ORDER BY n") == [(1,), (4,), (11,), (14,), (100,)]
    eventually(lambda: stored.sql("SELECT s FROM total") == [(130,)])


@pytest.mark.parametrize("name", ["early", "late"])
def test_groups_go_on_without_a_rebalance(stored, name):
    member = Member(Wire(stored.kafka_port), name, "one")
    [known] = describe(member.wire, name).members
    member.id, member.generation = known.member_id, 1
    assert (member.heartbeat(), member.sync().assignment) == (0, assignment(**{name: [0, 1]}))
    assert committed(member.wire, name) == {(name, 0): 2, (name, 1): 3}
