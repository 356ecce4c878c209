"""A transactional producer that is stepped by hand, and what a consumer of committed records makes of a partition."""

import itertools
from collections import Counter

from kafka.protocol.admin import DescribeTransactionsRequest
from kafka.protocol.producer import (
    AddOffsetsToTxnRequest,
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
    TxnOffsetCommitRequest,
)

from kafka_wire import Wire, batch, batches_in

numbers = itertools.count()


def init_request(name, timeout_ms=60_000, was=(-1, -1)):
    return InitProducerIdRequest(
        transactional_id=name, transaction_timeout_ms=timeout_ms, producer_id=was[0], producer_epoch=was[1]
    )


class Transactor:
    """It has its id and epoch once it is made. Methods named after a request give its error."""

    def __init__(self, server, name=None, timeout_ms=60_000, wire=None):
        self.name, self.timeout_ms = name or f"transactor{next(numbers)}", timeout_ms
        self.wire = wire or Wire(server.kafka_port)
        assert self.init() == 0

    def init(self, version=4, goes_on=False):
        reply = self.wire(init_request(self.name, self.timeout_ms, self.holds if goes_on else (-1, -1)), version)
        if not reply.error_code:
            self.holds, self.sequences = (reply.producer_id, reply.producer_epoch), Counter()
        return reply.error_code

    @property
    def who(self):
        return {"transactional_id": self.name, "producer_id": self.holds[0], "producer_epoch": self.holds[1]}

    def add_request(self, *places):
        topics = [AddPartitionsToTxnRequest.AddPartitionsToTxnTopic(name=name, partitions=[at]) for name, at in places]
        return AddPartitionsToTxnRequest(
            **{f"v3_and_below_{key}": value for key, value in (self.who | {"topics": topics}).items()}
        )

    def add(self, *places, version=3):
        topics = self.wire(self.add_request(*places), version).results_by_topic_v3_and_below
        return [each.partition_error_code for topic in topics for each in topic.results_by_partition]

    def produce(self, topic, *rows, partition=0):
        place = topic.name, partition
        values = [b'{"n": %d}' % row for row in rows]
        identity = {"producer_id": self.holds[0], "producer_epoch": self.holds[1], "transactional": True}
        request = topic.produce_request((partition, batch(*values, **identity, base_sequence=self.sequences[place])))
        request.transactional_id = self.name
        error = self.wire(request, 9).responses[0].partition_responses[0].error_code
        self.sequences[place] += 0 if error else len(rows)
        return error

    def write(self, topic, *rows, partition=0):
        assert self.add((topic.name, partition)) == [0]
        assert self.produce(topic, *rows, partition=partition) == 0
        return self

    def add_group(self, group, version=3):
        return self.wire(AddOffsetsToTxnRequest(**self.who, group_id=group), version).error_code

    def send_offset(self, group, topic, offset, version=3, **member):
        kind = TxnOffsetCommitRequest.TxnOffsetCommitRequestTopic
        sent = kind.TxnOffsetCommitRequestPartition(partition_index=0, committed_offset=offset, committed_metadata="m")
        topics = [kind(name=topic, partitions=[sent])]
        reply = self.wire(TxnOffsetCommitRequest(**self.who, group_id=group, topics=topics, **member), version)
        return reply.topics[0].partitions[0].error_code

    def end(self, commits, version=3):
        return self.wire(EndTxnRequest(**self.who, committed=commits), version).error_code

    def commit(self):
        assert self.end(True) == 0

    def abort(self):
        assert self.end(False) == 0

    def describe(self):
        return self.wire(DescribeTransactionsRequest(transactional_ids=[self.name]), 0).transaction_states[0]


def read_committed(topic, offset=0, partition=0, **more):
    """Each row's n, filtered as Kafka's Java consumer does it."""
    rows = []
    while offset < (fetched := topic.fetch(offset, partition, isolation_level=1, **more)).last_stable_offset:
        ahead, aborting = list(fetched.aborted_transactions), set()
        for each in batches_in(fetched.records):
            while ahead and ahead[0].first_offset < each.next_offset:
                aborting.add(ahead.pop(0).producer_id)
            if each.is_control_batch:
                aborting.discard(each.producer_id)
            elif each.producer_id not in aborting:
                rows += [int(record.value[6:-1]) for record in each if record.offset >= offset]
            offset = each.next_offset
    return rows
