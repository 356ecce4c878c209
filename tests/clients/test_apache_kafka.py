"""weir and a real Apache Kafka are sent the same requests, and must give the same answers but for DIFFERENCES."""

import time
from contextlib import closing

import pytest

import apache_kafka
from client_set import NAME
from kafka_target import check_exactly_once
from kafka_transcript import Transcript, errors
from kafka_wire import batch

pytestmark = pytest.mark.skipif(NAME == "debian", reason="`make interop` runs it")

NOW = int(time.time() * 1000)
TOPIC = 2  # as a kind of resource
LATEST, EARLIEST, GREATEST_TIME = -1, -2, -3
OUTCOME = "responses.0.partition_responses.0."
NO_LOG_START = {OUTCOME + "log_start_offset": (0, -1)}  # in a refusal; clients read it only with UNKNOWN_PRODUCER_ID

# For each script, the fields that differ on purpose, under their request's label: (Apache Kafka's, weir's).
DIFFERENCES = {
    "topics": {
        "CreateTopics: only validated": {"topics.0.topic_id": (True, False)},  # no topic was made, so none has an id
    },
    "records": {
        "Produce: cut short": {OUTCOME + "error_code": (87, 2)},  # CORRUPT_MESSAGE, like any other damage
        "Produce: 2 MB": {  # max.message.bytes is not 1 MB by default
            OUTCOME + "error_code": (10, 0),
            OUTCOME + "base_offset": (-1, 6),
            OUTCOME + "log_start_offset": (-1, 4),
        },
        # Only the first record at fault is named.
        "Produce: no key to compact by": NO_LOG_START | {OUTCOME + "record_errors.1.batch_index": (1, None)},
    },
    "idempotence": {
        # To a retry, Apache Kafka gives the record's own time as the time of its append.
        "Produce: retry of the last": {OUTCOME + "log_append_time_ms": (NOW, -1)},
        "Produce: retry of the fifth last": {OUTCOME + "log_append_time_ms": (NOW, -1)},
        "Produce: retry of a forgotten one": NO_LOG_START,
        "Produce: gap": NO_LOG_START,
        "Produce: new epoch not from 0": NO_LOG_START,
        "Produce: old epoch": NO_LOG_START,
    },
    "transactions": {
        "InitProducerId: successor": {"producer_epoch": (2, 1)},  # the abort and the new epoch are one step
    },
    "groups": {
        "JoinGroup: session of a day": {"error_code": (26, 79), "member_id": (False, True)},  # that is weir's limit
        "SyncGroup: no protocol": {  # a protocol is checked only if it is named
            "error_code": (23, 0),
            "protocol_type": (None, "chat"),
            "protocol_name": (None, "p"),
            "assignment": (b"", b"yours"),
        },
    },
}


def create(kafka, label, name, partitions=1, replicas=1, configs=(), assignments=(), **more):
    topics = [(name, partitions, replicas, list(assignments), list(configs))]
    reply = kafka.CreateTopics(label, topics=topics, timeout_ms=60_000, **more)
    if label:  # the brokers know different settings, and `configs` compares some that both know
        answer = kafka.answers[f"CreateTopics: {label}"]
        kafka.answers[f"CreateTopics: {label}"] = {path: answer[path] for path in answer if ".configs" not in path}
    for partition in range(0 if errors(reply) or more else max(partitions, 1)):
        list_offset(kafka, None, name, LATEST, partition, until=lambda reply: not errors(reply))


def produce(kafka, label, topic, records, partition=0, acks=-1, **more):
    more.setdefault("transactional_id", None)
    kafka.Produce(label, acks=acks, timeout_ms=60_000, topic_data=[(topic, [(partition, records)])], **more)


def fetch(kafka, label, topic, offset, partition=0, epoch=-1, limit=1 << 20, **more):
    kafka.Fetch(label, topics=[(topic, [(partition, epoch, offset, -1, -1, limit)])], **more)


def list_offset(kafka, label, topic, when, partition=0, epoch=-1, **more):
    return kafka.ListOffsets(label, replica_id=-1, topics=[(topic, [(partition, epoch, when)])], **more)


def commit(kafka, label, group, topic, offset, partition=0, note="", generation=-1, member="", **more):
    topics = [(topic, [(partition, offset, -1, note)])]
    kafka.OffsetCommit(
        label, group_id=group, generation_id_or_member_epoch=generation, member_id=member, topics=topics, **more
    )


def stored(kafka, label, group, topic, **more):
    kafka.OffsetFetch(label, group_id=group, topics=[(topic, [0])], **more)


def topics(kafka):
    create(kafka, "ordinary", "t", partitions=2)
    create(kafka, "again", "t")
    create(kafka, "defaults", "t-defaults", partitions=-1, replicas=-1)
    create(kafka, "only validated", "t-validated", validate_only=True)
    create(kafka, "no partitions", "t-bad", partitions=0)
    create(kafka, "no replicas", "t-bad", replicas=0)
    create(kafka, "three replicas", "t-bad", replicas=3)
    create(kafka, "unknown setting", "t-bad", configs=[("colour", "red")])
    create(kafka, "bad setting", "t-bad", configs=[("retention.ms", "soon")])
    create(kafka, "on another node", "t-bad", partitions=-1, replicas=-1, assignments=[(0, [7])])
    create(kafka, "both a count and places", "t-bad", assignments=[(0, [1])])
    for label, name in {"empty": "", "spaced": "a b", "dots": "..", "long": "x" * 250}.items():
        create(kafka, f"{label} name", name)
    kafka.CreateTopics("twice in one", topics=[("t-twice", 1, 1, [], [])] * 2, timeout_ms=60_000, version=4)

    for label, name in {"of a new topic": "t-defaults", "unknown": "t-validated", "bad name": "a b"}.items():
        kafka.Metadata(label, topics=[(None, name)], allow_auto_topic_creation=False)
    kafka.Metadata("bad name to create", topics=[(None, "a b")], allow_auto_topic_creation=True)
    kafka.Metadata("no topics", topics=[])

    for label, name, count in [("more", "t", 3), ("same", "t", 3), ("fewer", "t", 1), ("unknown", "t-bad", 2)]:
        kafka.CreatePartitions(label, topics=[(name, count, None)], timeout_ms=60_000)
    kafka.DeleteTopics("ordinary", topics=[("t", None)], timeout_ms=60_000)
    kafka.DeleteTopics("unknown", topics=[("t-bad", None)], timeout_ms=60_000)


def configs(kafka):
    def describe(label, key, value, name="c"):
        def shows(reply):
            return [config.value for config in reply.results[0].configs] == ([value] if value else [])

        kafka.DescribeConfigs(label, resources=[(TOPIC, name, [key])], until=shows)

    def change(label, key, operation, value, name="c"):
        kafka.IncrementalAlterConfigs(label, resources=[(TOPIC, name, [(key, operation, value)])])

    create(kafka, None, "c", configs=[("retention.ms", "86400000")])
    describe("given", "retention.ms", "86400000")
    describe("default", "cleanup.policy", "delete")
    describe("unknown setting", "colour", None)
    describe("unknown topic", "retention.ms", None, name="c-unknown")
    change("set", "retention.bytes", 0, "1000000000")
    describe("set", "retention.bytes", "1000000000")
    change("delete", "retention.bytes", 1, None)
    describe("deleted", "retention.bytes", "-1")
    change("set a list", "cleanup.policy", 0, "compact")
    change("append", "cleanup.policy", 2, "delete")
    describe("appended", "cleanup.policy", "compact,delete")
    change("subtract", "cleanup.policy", 3, "compact")
    describe("subtracted", "cleanup.policy", "delete")
    change("append to a number", "retention.ms", 2, "1")
    change("bad value", "cleanup.policy", 0, "shred")
    change("unknown setting", "colour", 0, "red")
    change("unknown topic", "retention.ms", 0, "1", name="c-unknown")
    kafka.AlterConfigs("replaces all", resources=[(TOPIC, "c", [("retention.bytes", "2000000000")])])
    describe("replaced", "retention.ms", "604800000")


def records(kafka):
    create(kafka, None, "r")
    for when in (LATEST, EARLIEST, GREATEST_TIME, NOW):
        list_offset(kafka, f"{min(when, 0)} when empty", "r", when)
    fetch(kafka, "empty", "r", 0)

    good = batch(b"a", b"b", time=NOW)
    produce(kafka, "ordinary", "r", good)
    produce(kafka, "later time", "r", batch(b"c" * 500, time=NOW + 2000, codec=1), acks=1)
    produce(kafka, "earlier time", "r", batch(None, time=NOW + 1000))
    produce(kafka, "unknown topic", "r-unknown", good)
    produce(kafka, "unknown partition", "r", good, partition=1)
    produce(kafka, "bad acks", "r", good, acks=2)
    produce(kafka, "bad checksum", "r", good[:-1] + b"\xff")
    produce(kafka, "cut short", "r", good[:-1])
    produce(kafka, "no batch", "r", b"")
    produce(kafka, "two batches", "r", good + good)
    produce(kafka, "zstd too early", "r", batch(b"z" * 500, time=NOW, codec=4), version=6)

    for label, offset in {"all": 0, "inside a batch": 1, "at the end": 4, "past the end": 5, "negative": -1}.items():
        fetch(kafka, label, "r", offset)
    fetch(kafka, "first batch above the limit", "r", 0, limit=1)
    fetch(kafka, "committed", "r", 3, isolation_level=1)
    fetch(kafka, "unknown topic", "r-unknown", 0)
    fetch(kafka, "unknown partition", "r", 0, partition=1)
    fetch(kafka, "future epoch", "r", 0, epoch=5)
    fetch(kafka, "unknown session", "r", 0, session_id=77, session_epoch=1)

    for when in (LATEST, EARLIEST, GREATEST_TIME):
        list_offset(kafka, str(when), "r", when)
    for after in (0, 500, 2000, 2001):
        list_offset(kafka, f"{after} ms on", "r", NOW + after)
    list_offset(kafka, "unknown topic", "r-unknown", LATEST)
    list_offset(kafka, "future epoch", "r", LATEST, epoch=5)
    for epoch in (-1, 0, 5):
        kafka.OffsetForLeaderEpoch(str(epoch), topics=[("r", [(0, -1, epoch)])])

    for label, offset in {"inside a batch": 1, "backwards": 0, "past the end": 9, "negative": -5}.items():
        kafka.DeleteRecords(label, topics=[("r", [(0, offset)])], timeout_ms=60_000)
    fetch(kafka, "deleted", "r", 0)
    fetch(kafka, "first kept", "r", 1)
    list_offset(kafka, "earliest kept", "r", EARLIEST)
    list_offset(kafka, "time of a deleted record", "r", NOW)
    kafka.DeleteRecords("all", topics=[("r", [(0, -1)])], timeout_ms=60_000)
    kafka.DeleteRecords("unknown topic", topics=[("r-unknown", [(0, 0)])], timeout_ms=60_000)
    produce(kafka, "after deleting", "r", good)
    produce(kafka, "2 MB", "r", batch(b"x" * 2_000_000, time=NOW))

    create(kafka, None, "r-compact", configs=[("cleanup.policy", "compact")])
    produce(kafka, "no key to compact by", "r-compact", good)
    kafka.DeleteRecords("compacted", topics=[("r-compact", [(0, 0)])], timeout_ms=60_000)


def idempotence(kafka):
    def send(label, sequence, epoch=0):
        records = batch(b"v", time=NOW, producer_id=me, producer_epoch=epoch, base_sequence=sequence)
        produce(kafka, label, "i", records)

    create(kafka, None, "i")
    me = kafka.InitProducerId("anonymous", transactional_id=None).producer_id
    for sequence in range(7):
        send(f"sequence {sequence}", sequence)
    send("retry of the last", 6)
    send("retry of the fifth last", 2)
    send("retry of a forgotten one", 1)
    send("gap", 8)
    send("new epoch not from 0", 7, epoch=1)
    send("new epoch", 0, epoch=1)
    send("old epoch", 7)


def transactions(kafka):
    def init(label, **more):
        reply = kafka.InitProducerId(label, **{"transactional_id": "x", "transaction_timeout_ms": 60_000} | more)
        return {"transactional_id": "x", "producer_id": reply.producer_id, "producer_epoch": reply.producer_epoch}

    def add(label, who, *partitions):
        named = {f"v3_and_below_{name}": value for name, value in who.items()}
        kafka.AddPartitionsToTxn(label, v3_and_below_topics=[("x", list(partitions))], **named)

    def send(label, who, sequence):
        ids = {name: who[name] for name in ("producer_id", "producer_epoch")}
        records = batch(b"v", time=NOW, transactional=True, base_sequence=sequence, **ids)
        produce(kafka, label, "x", records, transactional_id="x")

    def move(label, who, offset):
        kafka.TxnOffsetCommit(label, group_id="x", topics=[("x", [(0, offset, -1, "")])], **who)

    def stable_at(offset):
        def reached(reply):
            return reply.topics[0].partitions[0].offset == offset

        list_offset(kafka, None, "x", LATEST, isolation_level=1, until=reached)

    create(kafka, None, "x")
    kafka.FindCoordinator("transaction", key_type=1, coordinator_keys=["x"])
    kafka.FindCoordinator("group", key_type=0, coordinator_keys=["x"])
    init("empty id", transactional_id="")
    init("no timeout", transaction_timeout_ms=0)
    init("timeout of a day", transaction_timeout_ms=86_400_000)
    me = init("first")
    kafka.EndTxn("none open", committed=True, **me)
    send("partition not added", me, 0)
    add("unknown partition", me, 9)
    add("another's id", me | {"producer_id": me["producer_id"] + 500}, 0)
    add("unknown transactional id", me | {"transactional_id": "x-unknown"}, 0)
    add("future epoch", me | {"producer_epoch": 9}, 0)

    add("ordinary", me, 0)
    send("ordinary", me, 0)
    move("group not added", me, 1)
    kafka.AddOffsetsToTxn("ordinary", group_id="x", **me)
    move("ordinary", me, 1)
    stored(kafka, "pending", "x", "x")
    stored(kafka, "pending, wanted stable", "x", "x", require_stable=True)
    fetch(kafka, "open, committed", "x", 0, isolation_level=1)
    fetch(kafka, "open, uncommitted", "x", 0)
    list_offset(kafka, "open, committed", "x", LATEST, isolation_level=1)
    list_offset(kafka, "open, committed, by time", "x", NOW, isolation_level=1)
    kafka.EndTxn("commit", committed=True, **me)
    kafka.EndTxn("commit again", committed=True, **me)
    kafka.EndTxn("abort after commit", committed=False, **me)
    stored(kafka, "committed", "x", "x", require_stable=True, until=lambda reply: not errors(reply))
    send("after the end", me, 1)

    add(None, me, 0)
    send("to abort", me, 1)
    kafka.EndTxn("abort", committed=False, **me)
    stable_at(4)
    fetch(kafka, "with an abort", "x", 0, isolation_level=1)
    fetch(kafka, "from its marker", "x", 3, isolation_level=1)

    add(None, me, 0)
    send("to be fenced", me, 2)
    init("successor")
    stable_at(6)
    send("fenced", me, 3)
    add("fenced", me, 0)
    kafka.AddOffsetsToTxn("fenced", group_id="x", **me)
    kafka.EndTxn("fenced", committed=True, **me)
    kafka.EndTxn("fenced, to an old client", version=1, committed=True, **me)
    init("fenced", **me)
    fetch(kafka, "with two aborts", "x", 0, isolation_level=1)


def offsets(kafka):
    create(kafka, None, "o")
    kafka.FindCoordinator(None, key_type=0, coordinator_keys=["o"])
    stored(kafka, "unknown group", "o", "o")
    commit(kafka, "generation of an unknown group", "o", "o", 1, generation=3, member="m")
    commit(kafka, "ordinary", "o", "o", 5, note="hello")
    commit(kafka, "unknown topic", "o", "o-unknown", 1)
    commit(kafka, "unknown partition", "o", "o", 1, partition=1)
    commit(kafka, "long note", "o", "o", 6, note="x" * 5000)
    stored(kafka, "ordinary", "o", "o")
    stored(kafka, "unknown topic", "o", "o-unknown")
    kafka.OffsetFetch("all", group_id="o", topics=None)
    kafka.DescribeGroups("only offsets", groups=["o"])
    kafka.OffsetDelete("unknown group", group_id="o-unknown", topics=[("o", [0])])
    kafka.OffsetDelete("unknown topic", group_id="o", topics=[("o-unknown", [0])])
    kafka.OffsetDelete("ordinary", group_id="o", topics=[("o", [0])])
    stored(kafka, "deleted", "o", "o")


def groups(kafka):
    def join(label, member="", **more):
        request = {"group_id": "g", "session_timeout_ms": 60_000, "rebalance_timeout_ms": 60_000}
        request |= {"member_id": member, "protocol_type": "chat", "protocols": [("p", b"hello")]}
        return kafka.JoinGroup(label, **request | more).member_id

    def beat(label, member, generation=1, group="g", **more):
        kafka.Heartbeat(label, group_id=group, generation_id=generation, member_id=member, **more)

    def sync(label, member, generation=1, **more):
        request = {"group_id": "g", "generation_id": generation, "member_id": member}
        request |= {"protocol_type": "chat", "protocol_name": "p"}
        kafka.SyncGroup(label, assignments=[(member, b"yours")], **request | more)

    create(kafka, None, "g")
    kafka.FindCoordinator(None, key_type=0, coordinator_keys=["g"])
    beat("unknown group", "m")
    sync("unknown group", "m")
    kafka.LeaveGroup("unknown group", group_id="g", members=[("m", None, None)])
    kafka.DescribeGroups("unknown", groups=["g"])
    kafka.DeleteGroups("unknown", groups_names=["g"])
    join("no group id", group_id="")
    join("short session", session_timeout_ms=1)
    join("session of a week", session_timeout_ms=604_800_000)
    join("session of a day", session_timeout_ms=86_400_000, group_id="g-patient")
    join("no protocols", protocols=[], group_id="g-none")
    join("unknown member", "m")

    me = join("needs an id")
    join("ordinary", me)
    kafka.DescribeGroups("awaiting its assignment", groups=["g"])
    commit(kafka, "awaiting its assignment", "g", "g", 1, generation=1, member=me)
    sync("wrong generation", me, generation=2)
    sync("wrong protocol", me, protocol_name="q")
    sync("no protocol", me, protocol_type=None, protocol_name=None)
    sync("ordinary", me)
    sync("again", me)
    beat("ordinary", me)
    beat("wrong generation", me, generation=2)
    beat("unknown member", "m")
    join("another kind", protocol_type="other")
    join("no protocol in common", protocols=[("q", b"")])
    commit(kafka, "member", "g", "g", 1, generation=1, member=me)
    commit(kafka, "wrong generation", "g", "g", 1, generation=2, member=me)
    commit(kafka, "outsider", "g", "g", 1)
    kafka.DescribeGroups("stable", groups=["g"])
    kafka.ListGroups("stable", states_filter=["Stable"])
    kafka.DeleteGroups("in use", groups_names=["g"])
    kafka.OffsetDelete("in use", group_id="g", topics=[("g", [0])])
    kafka.LeaveGroup("one of two", group_id="g", members=[("m", None, None), (me, None, None)])
    kafka.DescribeGroups("empty", groups=["g"])
    kafka.DeleteGroups("ordinary", groups_names=["g"])
    stored(kafka, "deleted group", "g", "g")

    static = {"group_id": "g-static", "group_instance_id": "pod"}
    old = join("static", **static)
    sync("static", old, **static)
    new = join("static again", **static)
    sync("static again", new, **static)
    beat("replaced", old, group="g-static", group_instance_id="pod")
    kafka.LeaveGroup("by instance", group_id="g-static", members=[("", "pod", None)])


@pytest.fixture(scope="module")
def real_port(tmp_path_factory):
    node = apache_kafka.new_node(tmp_path_factory.mktemp("kafka"), apache_kafka.QUICK_COORDINATORS)
    with node.running():
        yield node.port


def answers(script, port):
    kafka = Transcript(port)
    with closing(kafka.wire):
        script(kafka)
    return kafka.answers


def differences(real, ours):
    pairs = {label: {p: (real[label].get(p), ours[label].get(p)) for p in real[label] | ours[label]} for label in real}
    unequal = {label: {path: (a, b) for path, (a, b) in found.items() if a != b} for label, found in pairs.items()}
    return {label: found for label, found in unequal.items() if found}


@pytest.mark.parametrize("script", [topics, configs, records, idempotence, transactions, offsets, groups])
def test_same_answers(real_port, server, script):
    found = differences(answers(script, real_port), answers(script, server.kafka_port))
    assert found == DIFFERENCES.get(script.__name__, {})


def test_the_sink_writes_exactly_once_while_weir_is_killed(real_port, server):
    check_exactly_once(server, real_port, "sink-target")
