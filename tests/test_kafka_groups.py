"""Joining, leaving, describing and deleting consumer groups, at every version and across restarts."""

import select

import pytest
from kafka.protocol.admin import DeleteGroupsRequest, ListGroupsRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from kafka_groups import Member, alone, assignment, commit, committed, describe, make_topic, pair, subscription
from kafka_wire import Wire
from serving import eventually


@pytest.fixture
def wire(shared_server):
    return Wire(shared_server.kafka_port)


@pytest.fixture
def group(request):
    return request.node.name


def restart(server, *members):
    server.kill()
    server.start()
    for member in members:
        member.wire = Wire(server.kafka_port)


@pytest.mark.parametrize("version", range(5))
def test_find_coordinator(shared_server, wire, version):
    for kind, error in [(0, 0), (1, 0), (2, 42)] if version else [(0, 0)]:
        reply = wire(FindCoordinatorRequest(key="a", key_type=kind, coordinator_keys=["a", "b"]), version)
        found = reply.coordinators if version == 4 else [reply]
        assert {(each.error_code, each.port) for each in found} == {(error, -1 if error else shared_server.kafka_port)}
        assert version < 4 or [each.key for each in found] == ["a", "b"]


@pytest.mark.parametrize("version", range(10))
def test_a_member_joins_syncs_beats_and_leaves(wire, group, version):
    member = Member(wire, group)
    joined = member.join(version)
    assert (joined.error_code, joined.generation_id, joined.protocol_name, joined.leader) == (0, 1, "range", member.id)
    assert [(each.member_id, each.metadata) for each in joined.members] == [(member.id, subscription("t"))]
    assert member.id.startswith("tests-")
    synced = member.sync({member: b"mine"}, min(version, 5))
    assert (synced.error_code, synced.assignment) == (0, b"mine")
    if version >= 7:
        assert (joined.protocol_type, synced.protocol_type, synced.protocol_name) == ("consumer", "consumer", "range")
    assert member.heartbeat(min(version, 4)) == 0
    assert member.leave(min(version, 5)) == 0
    assert (member.heartbeat(min(version, 4)), member.leave(min(version, 5))) == (25, 25)
    refused = member.join(version)
    assert (refused.error_code, refused.generation_id, refused.protocol_name) == (25, -1, None if version >= 7 else "")


def test_joins_that_are_refused(shared_server, wire, group):
    member = alone(shared_server, group)
    member.start_sync(protocol="other")
    assert member.wire.receive().error_code == 23
    for name, more, code in [
        (group, {"protocol": "other"}, 23),
        (group, {"kind": "connect"}, 23),
        ("", {}, 24),
        ("g" * 1001, {}, 24),
    ]:
        assert Member(wire, name).join(3, **more).error_code == code
    assert Member(wire, group, session_ms=99).join(3).error_code == 26
    assert describe(wire, group).group_state == "Stable"


def test_requests_behind_a_parked_join_wait_their_turn(shared_server, wire, group):
    first, second = alone(shared_server, group), Member(wire, group)
    second.start_join()
    wire.send(ListGroupsRequest(), 4)
    first.await_rebalance()
    assert not select.select([wire.socket], [], [], 0)[0]
    assert len(first.join().members) == 2
    assert (second.joined().leader, second.generation) == (first.id, 2)
    assert (group, "CompletingRebalance") in [(each.group_id, each.group_state) for each in wire.receive().groups]


def test_a_silent_member_is_removed_by_the_timer(shared_server, group):
    first, second = pair(shared_server, group, instance="s")
    successor = Member(Wire(shared_server.kafka_port), group, instance="s", session_ms=100)
    assert successor.join().error_code == 0
    first.await_rebalance()
    assert [each.member_id for each in first.join().members] == [first.id]
    assert (second.heartbeat(), successor.heartbeat()) == (25, 25)


def test_a_member_that_does_not_rejoin_is_removed_at_the_deadline(shared_server, wire, group):
    first = alone(shared_server, group, rebalance_ms=200)
    second = Member(wire, group, rebalance_ms=200)
    assert [each.member_id for each in second.join().members] == [second.id]
    assert first.heartbeat() == 25


def test_a_newcomer_that_hangs_up_while_parked_is_not_waited_for(shared_server, wire, group):
    first, second = alone(shared_server, group), Member(wire, group)
    second.start_join()
    first.await_rebalance()
    wire.close()
    eventually(lambda: len(describe(first.wire, group).members) == 1)
    assert [each.member_id for each in first.join().members] == [first.id]


@pytest.mark.parametrize("version", range(5, 10))
def test_a_static_leader_comes_back_without_a_rebalance(shared_server, wire, group, version):
    old, new = alone(shared_server, group, instance="i"), Member(wire, group, instance="i")
    joined = new.join(version)
    assert (joined.generation_id, joined.leader) == (1, new.id if version == 9 else old.id)
    assert [each.group_instance_id for each in joined.members] == (["i"] if version == 9 else [])
    assert version < 9 or joined.skip_assignment
    assert new.sync().assignment == b"all"
    assert (old.heartbeat(), old.commit({("t", 0): 1}), old.leave(), old.join().error_code) == (82, [82], 82, 82)
    assert Member(wire, group, instance="i").leave() == 0
    assert describe(wire, group).group_state == "Empty"


@pytest.mark.parametrize("version", range(6))
def test_describe_groups(shared_server, wire, group, version):
    assert (describe(wire, group, version).error_code, describe(wire, group, version).group_state) == (0, "Dead")
    member = alone(shared_server, group, assignment(t=[0]), instance="i")
    info = describe(wire, group, version)
    assert (info.group_state, info.protocol_type, info.protocol_data) == ("Stable", "consumer", "range")
    (only,) = info.members
    assert (only.member_id, only.client_id, only.client_host) == (member.id, "tests", "/127.0.0.1")
    assert (only.member_metadata, only.member_assignment) == (subscription("t"), assignment(t=[0]))
    assert only.group_instance_id == ("i" if version >= 4 else None)


@pytest.mark.parametrize("version", range(6))
def test_list_groups(shared_server, wire, group, version):
    def listed(**filters):
        groups = wire(ListGroupsRequest(**filters), version).groups
        return {each.group_id.removeprefix(group): each.protocol_type for each in groups if group in each.group_id}

    alone(shared_server, group + "a")
    alone(shared_server, group + "b").leave()
    assert listed() == {"a": "consumer", "b": "consumer"}
    assert version < 4 or listed(states_filter=["STABLE", "Dead"]) == {"a": "consumer"}
    assert version < 5 or (len(listed(types_filter=["Classic"])), listed(types_filter=["consumer"])) == (2, {})


@pytest.mark.parametrize("version", range(3))
def test_delete_groups(shared_server, wire, group, version):
    def delete(*names):
        return [each.error_code for each in wire(DeleteGroupsRequest(groups_names=names), version).results]

    make_topic(shared_server, topic := f"deleted_{version}")
    member = alone(shared_server, group)
    assert member.commit({(topic, 0): 4}) == commit(wire, group + "2", {(topic, 0): 5}) == [0]
    assert delete(group, "no such") == [68, 69]
    member.leave()
    assert delete(group, group) == [0, 69]
    assert (committed(wire, group), committed(wire, group + "2")) == ({}, {(topic, 0): 5})
    assert describe(wire, group).group_state == "Dead"


def test_membership_outlasts_a_kill(server):
    make_topic(server, "t")
    first, second = pair(server, "g", instance="s")
    restart(server, first, second)
    assert (first.heartbeat(), second.heartbeat(), second.commit({("t", 0): 7})) == (0, 0, [0])
    assert (first.sync().assignment, second.sync().assignment) == (b"first", b"second")

    # A successor that comes in the middle of a rebalance stays the successor.
    first.start_join()
    second.await_rebalance()
    successor = Member(Wire(server.kafka_port), "g", instance="s")
    assert (successor.join().generation_id, first.joined().generation_id) == (3, 3)
    restart(server, first, second, successor)
    assert second.commit({("t", 0): 1}) == [82]
    assert first.sync({successor: b"third"}).assignment == b""
    assert successor.sync().assignment == b"third"

    assert first.leave() == 0
    restart(server, first, successor)
    assert (first.commit({("t", 0): 2}), successor.heartbeat(), successor.join().generation_id) == ([25], 27, 4)
    assert committed(first.wire, "g") == {("t", 0): 7}

    assert successor.leave() == 0
    assert successor.wire(DeleteGroupsRequest(groups_names=["g"]), 2).results[0].error_code == 0
    restart(server, first)
    assert first.wire(ListGroupsRequest(), 4).groups == []


def test_a_server_stops_cleanly_under_parked_members(server):
    first, second = pair(server, "g")
    first.start_join()
    second.await_rebalance()
    server.stop()
    server.start()
    info = describe(Wire(server.kafka_port), "g")
    assert (info.group_state, {each.member_id for each in info.members}) == (
        "PreparingRebalance",
        {first.id, second.id},
    )
