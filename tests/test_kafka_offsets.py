"""Consumer groups' offsets, at every version, and weir.consumer_groups."""

import itertools

import pytest

from kafka_groups import Member, alone, assignment, commit, committed, delete_offsets, fetch_offsets, make_topic
from kafka_wire import Wire

NUMBERS = itertools.count()


@pytest.fixture
def wire(shared_server):
    return Wire(shared_server.kafka_port)


@pytest.fixture
def name(shared_server):
    """Of a new topic with two partitions, and of a group."""
    make_topic(shared_server, name := f"n{next(NUMBERS)}", 2)
    return name


@pytest.mark.parametrize(("commits", "fetches"), [(version + 1, version) for version in range(1, 8)])
def test_commit_and_fetch(wire, name, commits, fetches):
    offsets = {(name, 1): 1 << 40, (name, 2): 1, (name, -1): 1, ("absent", 0): 1, ("no/name", 0): 1}
    assert commit(wire, name, offsets, commits, metadata="né", epoch=0) == [0, 3, 3, 3, 3]
    assert commit(wire, name, {(name, 0): 1}, commits, metadata="m" * 4097) == [12]
    reply = fetch_offsets(wire, name, {name: [1, 0], "absent": [0]}, fetches)
    assert [
        (each.error_code, each.committed_offset, each.metadata, each.committed_leader_epoch)
        for topic in reply.topics
        for each in topic.partitions
    ] == [(0, 1 << 40, "né", 0 if commits >= 6 else -1), (0, -1, "", -1), (0, -1, "", -1)]
    if fetches >= 2:
        (topic,) = fetch_offsets(wire, name, None, fetches).topics
        assert (topic.name, [each.partition_index for each in topic.partitions]) == (name, [1])


def test_who_may_commit(shared_server, wire, name):
    at = (name, 0)
    assert commit(wire, name, {at: 1}, generation_id_or_member_epoch=1, member_id="m") == [22]
    first, second = alone(shared_server, name), Member(Wire(shared_server.kafka_port), name)
    assert (commit(wire, name, {at: 2}), first.commit({at: 3})) == ([25], [0])
    second.start_join()
    first.await_rebalance()
    assert first.commit({at: 4}) == [0]
    first.join()
    assert first.commit({at: 5}) == [27]
    first.sync()
    first.generation -= 1
    assert first.commit({at: 6}) == [22]
    assert committed(wire, name) == {at: 4}


def test_a_later_topic_of_the_same_name_has_no_offsets(shared_server, wire, name):
    assert commit(wire, name, {(name, 0): 5, (name, 1): 6}) == [0, 0]
    shared_server.sql(f"DROP TABLE {name}")
    assert committed(wire, name) == {}
    make_topic(shared_server, name, 2)
    assert commit(wire, name, {(name, 1): 1}) == [0]
    assert committed(wire, name, {name: [0, 1]}) == {(name, 0): -1, (name, 1): 1}


def test_offset_delete(shared_server, wire, name):
    make_topic(shared_server, other := name + "_other")
    assert delete_offsets(wire, name, (name, 0)) == 69
    member = alone(shared_server, name, topics=[name])
    assert member.commit({(name, 0): 1, (name, 1): 2, (other, 0): 3}) == [0, 0, 0]
    assert delete_offsets(wire, name, (name, 0), (other, 0), (other, 1)) == [86, 0, 3]
    member.leave()
    assert delete_offsets(wire, name, (name, 0)) == [0]
    assert committed(wire, name) == {(name, 1): 2}
    Member(Wire(shared_server.kafka_port), name).join(kind="connect")
    assert delete_offsets(wire, name, (name, 1)) == 68


def test_a_request_that_repeats_itself_is_bounded(wire, name):
    assert commit(wire, name, {(name, 0): 1}, metadata="m" * 4096) == [0]
    assert fetch_offsets(wire, name, {name: [0] * 100_001}).error_code == 42
    partitions = fetch_offsets(wire, name, {name: [0] * 20_000}).topics[0].partitions
    assert (partitions[0].error_code, partitions[-1].error_code) == (0, 10)


def test_the_system_table_joins_offsets_and_members(shared_server, wire, name):
    def rows():
        columns = "state, topic, partition_number, committed_offset, end_offset, lag, committed_at IS NULL, member_id"
        return shared_server.sql(f"SELECT {columns}, client_id, host FROM weir.consumer_groups WHERE name = '{name}'")

    shared_server.sql(f"INSERT INTO {name} VALUES (1), (2), (3), (4), (5), (6)")
    ends = dict(shared_server.sql(f"SELECT partition_number, end_offset FROM weir.topics WHERE name = '{name}'"))
    member = alone(shared_server, name, b"no assignment")
    assert rows() == [("Stable", *[None] * 5, True, None, None, None)]
    member.join()
    member.sync({member: assignment(**{name: [1, 0, 2], "absent": [0]})})
    member.commit({(name, 0): 1})
    holder = (member.id, "tests", "127.0.0.1")
    assert rows() == [
        ("Stable", name, 0, 1, ends[0], ends[0] - 1, False, *holder),
        ("Stable", name, 1, None, ends[1], None, True, *holder),
    ]
    member.leave()
    assert rows() == [("Empty", name, 0, 1, ends[0], ends[0] - 1, False, None, None, None)]


def test_a_commit_whose_sync_fails_is_not_acknowledged(server, fault):
    make_topic(server, "t")
    server.stop()
    trace = server.data_dir.parent / "calls"
    server.env = fault("fail", "sync *.journal", at=1000, trace=trace)
    server.start()
    assert commit(Wire(server.kafka_port), "g", {("t", 0): 1}) == [0]
    syncs = sum(call.startswith("sync") and call.endswith(".journal") for call in trace.read_text().splitlines())
    server.stop()
    server.env = fault("fail", "sync *.journal", at=syncs)
    server.start()
    with pytest.raises(ConnectionResetError):
        commit(Wire(server.kafka_port), "g", {("t", 0): 2})
    with pytest.raises(ConnectionResetError):
        committed(Wire(server.kafka_port), "g")
    server.kill()
