"""A member of a consumer group that is stepped by hand, and short ways to use offsets."""

from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.consumer import (
    HeartbeatRequest,
    JoinGroupRequest,
    LeaveGroupRequest,
    OffsetCommitRequest,
    OffsetDeleteRequest,
    OffsetFetchRequest,
    SyncGroupRequest,
)

from kafka_wire import Wire
from serving import eventually


def names_of(topics):
    return len(topics).to_bytes(4), [len(topic).to_bytes(2) + topic.encode() for topic in topics]


def subscription(*topics):
    count, names = names_of(topics)
    return b"\0\0" + count + b"".join(names) + b"\xff\xff\xff\xff"


def assignment(**partitions):
    count, names = names_of(partitions)
    lists = [b"".join(number.to_bytes(4) for number in (len(each), *each)) for each in partitions.values()]
    return b"\0\0" + count + b"".join(map(bytes.__add__, names, lists)) + b"\xff\xff\xff\xff"


def make_topic(server, name, partitions=1):
    server.sql(f"CREATE TABLE {name} (n INT) WITH ('partitions' = '{partitions}')")


def commit(wire, group, offsets, version=8, metadata="", epoch=-1, **who):
    """`offsets` is {(topic, partition): offset}. Gives the error of each."""
    topic = OffsetCommitRequest.OffsetCommitRequestTopic
    details = {"committed_metadata": metadata, "committed_leader_epoch": epoch}
    topics = [
        topic(
            name=name,
            partitions=[topic.OffsetCommitRequestPartition(partition_index=at, committed_offset=offset, **details)],
        )
        for (name, at), offset in offsets.items()
    ]
    reply = wire(OffsetCommitRequest(group_id=group, topics=topics, **who), version)
    return [partition.error_code for each in reply.topics for partition in each.partitions]


def fetch_offsets(wire, group, wanted=None, version=7, **more):
    """`wanted` is {topic: partitions}, or None for all."""
    topic = OffsetFetchRequest.OffsetFetchRequestTopic
    topics = wanted and [topic(name=name, partition_indexes=partitions) for name, partitions in wanted.items()]
    return wire(OffsetFetchRequest(group_id=group, topics=topics, **more), version)


def committed(wire, group, wanted=None):
    topics = fetch_offsets(wire, group, wanted).topics
    return {(topic.name, each.partition_index): each.committed_offset for topic in topics for each in topic.partitions}


def delete_offsets(wire, group, *places):
    topic = OffsetDeleteRequest.OffsetDeleteRequestTopic
    topics = [
        topic(name=name, partitions=[topic.OffsetDeleteRequestPartition(partition_index=at)]) for name, at in places
    ]
    reply = wire(OffsetDeleteRequest(group_id=group, topics=topics), 0)
    return reply.error_code or [each.partitions[0].error_code for each in reply.topics]


def describe(wire, group, version=5):
    return wire(DescribeGroupsRequest(groups=[group]), version).groups[0]


class Member:
    def __init__(self, wire, group, instance=None, topics=("t",), session_ms=60_000, rebalance_ms=60_000):
        self.wire, self.group, self.instance = wire, group, instance
        self.timeouts = {"session_timeout_ms": session_ms, "rebalance_timeout_ms": rebalance_ms}
        self.metadata = subscription(*topics)
        self.id, self.generation = "", -1

    @property
    def who(self):
        return {"group_id": self.group, "member_id": self.id, "group_instance_id": self.instance}

    def send_join(self, version=9, kind="consumer", protocol="range"):
        protocols = [JoinGroupRequest.JoinGroupRequestProtocol(name=protocol, metadata=self.metadata)]
        self.wire.send(JoinGroupRequest(**self.who, **self.timeouts, protocol_type=kind, protocols=protocols), version)

    def start_join(self, version=9, **more):
        """Gets an id first, where the version asks for that."""
        if version >= 4 and not self.id and not self.instance:
            self.send_join(version, **more)
            assert self.joined().error_code == 79
        self.send_join(version, **more)

    def joined(self):
        reply = self.wire.receive()
        self.id, self.generation = reply.member_id, reply.generation_id
        return reply

    def join(self, version=9, **more):
        self.start_join(version, **more)
        return self.joined()

    def start_sync(self, assignments=None, version=5, protocol="range"):
        item = SyncGroupRequest.SyncGroupRequestAssignment
        items = [item(member_id=member.id, assignment=data) for member, data in (assignments or {}).items()]
        agreed = {"generation_id": self.generation, "protocol_type": "consumer", "protocol_name": protocol}
        self.wire.send(SyncGroupRequest(**self.who, **agreed, assignments=items), version)

    def sync(self, assignments=None, version=5):
        self.start_sync(assignments, version)
        return self.wire.receive()

    def heartbeat(self, version=4):
        return self.wire(HeartbeatRequest(**self.who, generation_id=self.generation), version).error_code

    def await_rebalance(self):
        eventually(lambda: self.heartbeat() == 27, "a rebalance")

    def leave(self, version=5):
        members = [LeaveGroupRequest.MemberIdentity(member_id=self.id, group_instance_id=self.instance)]
        reply = self.wire(LeaveGroupRequest(group_id=self.group, member_id=self.id, members=members), version)
        return reply.error_code or (reply.members[0].error_code if version >= 3 else 0)

    def commit(self, offsets, version=8):
        who = {
            "member_id": self.id,
            "group_instance_id": self.instance,
            "generation_id_or_member_epoch": self.generation,
        }
        return commit(self.wire, self.group, offsets, version, **who)


def alone(server, group, holds=b"all", **more):
    """The one member of a stable group."""
    member = Member(Wire(server.kafka_port), group, **more)
    assert member.join().error_code == 0
    assert member.sync({member: holds}).error_code == 0
    return member


def pair(server, group, **of_second):
    """The leader and the follower of a stable group, which hold b"first" and b"second"."""
    first, second = alone(server, group), Member(Wire(server.kafka_port), group, **of_second)
    second.start_join()
    first.await_rebalance()
    assert (first.join().error_code, second.joined().error_code) == (0, 0)
    second.start_sync()
    assert first.sync({first: b"first", second: b"second"}).assignment == b"first"
    assert second.wire.receive().assignment == b"second"
    return first, second
