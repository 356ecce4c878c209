"""Sends single requests to a broker, and keeps its answers in a form that two brokers can have in common."""

from kafka.protocol import admin, consumer, metadata, producer

from kafka_wire import Wire, batches_in
from serving import eventually

# The newest that weir serves.
VERSIONS = {
    metadata: {"Metadata": 12, "FindCoordinator": 4},
    producer: {"Produce": 9, "InitProducerId": 4, "AddPartitionsToTxn": 3, "AddOffsetsToTxn": 3, "EndTxn": 3}
    | {"TxnOffsetCommit": 3},
    consumer: {"Fetch": 12, "ListOffsets": 7, "OffsetForLeaderEpoch": 4, "OffsetCommit": 8, "OffsetFetch": 7}
    | {"OffsetDelete": 0, "JoinGroup": 9, "SyncGroup": 5, "Heartbeat": 4, "LeaveGroup": 5},
    admin: {"CreateTopics": 7, "DeleteTopics": 6, "CreatePartitions": 3, "DeleteRecords": 2, "DescribeConfigs": 4}
    | {"AlterConfigs": 2, "IncrementalAlterConfigs": 1, "DescribeGroups": 5, "ListGroups": 5, "DeleteGroups": 2},
}
APIS = {
    name: (getattr(module, f"{name}Request"), version)
    for module, versions in VERSIONS.items()
    for name, version in versions.items()
}

# Fields that each broker fills in its own way. Of an identifier, only whether there is one is kept.
IGNORED = {"throttle_time_ms", "cluster_id", "port", "client_host", "documentation", "synonyms"}
IDENTIFIERS = {"topic_id", "member_id", "leader", "producer_id"}
# Apache Kafka is not ready yet: no leader (5, 6), no coordinator (14 to 16), or a transaction is still ending (51).
TRANSIENT = {5, 6, 14, 15, 16, 51}


def fields(value, path=""):
    """Gives the path and value of each leaf of a reply."""
    name = path.rpartition(".")[2]
    if name in IGNORED or name.endswith("error_message"):
        return
    if name in IDENTIFIERS:
        yield path, value not in (None, "", -1)
    elif name == "aborted_transactions" and not value:  # Apache Kafka has both null and empty for none
        yield path, None
    elif name == "records":
        yield path, [(b.base_offset, b.last_offset_delta, b.attributes, b.leader_epoch) for b in batches_in(value)]
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, inner in enumerate(value):
            yield from fields(inner, f"{path}.{index}")
    else:
        yield path, value


def errors(reply):
    return {value for path, value in fields(reply.to_dict(json=False)) if path.endswith("error_code")} - {0}


class Transcript:
    """Each API is a method, which takes a label and the request's fields, with a tuple for each structure. It repeats
    the request until the broker is ready and `until` holds of the reply, and keeps that reply under the label."""

    def __init__(self, port):
        self.wire = Wire(port)
        self.answers = {}

    def __getattr__(self, api):
        kind, newest = APIS[api]

        def ask(label, version=newest, until=lambda reply: True, **request):
            def settled():
                reply = self.wire(kind(**request), version)
                return [reply] if not errors(reply) & TRANSIENT and until(reply) else None

            (reply,) = eventually(settled, f"{api}: {label}")
            if label:
                assert f"{api}: {label}" not in self.answers
                self.answers[f"{api}: {label}"] = dict(fields(reply.to_dict(json=False)))
            return reply

        return ask
