"""Produce, Fetch and their kin for one topic, as single requests."""

import itertools

from kafka.protocol.admin import DeleteRecordsRequest
from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest
from kafka.protocol.producer import ProduceRequest
from kafka.record.util import calc_crc32c

from kafka_wire import Wire, batches_in

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
HEADER_BYTES = 61
numbers = itertools.count()


def altered(batch, at=0, new=b"", records=None):
    """With `new` at a place in its header, or other bytes for its records, and its length and checksum made right."""
    data = bytearray(batch if records is None else batch[:HEADER_BYTES] + records)
    data[at : at + len(new)] = new
    data[8:12] = (len(data) - 12).to_bytes(4)
    data[17:21] = calc_crc32c(bytes(data[21:])).to_bytes(4)
    return bytes(data)


def records_in(fetched):
    return [record for batch in batches_in(fetched.records) for record in batch]


class Topic:
    """A table's topic, on a connection of its own. Without a name it makes a new table."""

    def __init__(self, server, name=None, partitions=1):
        self.server, self.name = server, name or f"data{next(numbers)}"
        if not name:
            server.sql(f"CREATE TABLE {self.name} (n INT) WITH ('partitions' = '{partitions}')")
        self.wire = Wire(server.kafka_port)

    def again(self):
        return Topic(self.server, self.name)

    def produce_request(self, *placed, acks=-1):
        kind = ProduceRequest.TopicProduceData
        data = [kind.PartitionProduceData(index=partition, records=batch) for partition, batch in placed]
        return ProduceRequest(acks=acks, timeout_ms=30_000, topic_data=[kind(name=self.name, partition_data=data)])

    def produce_many(self, *placed, version=9, acks=-1):
        return self.wire(self.produce_request(*placed, acks=acks), version).responses[0].partition_responses

    def produce(self, batch, partition=0, **more):
        return self.produce_many((partition, batch), **more)[0]

    def add(self, *batches, partition=0):
        for batch in batches:
            outcome = self.produce(batch, partition)
            assert outcome.error_code == 0, outcome.error_message

    def fetch_request(self, *placed, room=1 << 20, epoch=-1, **more):
        kind = FetchRequest.FetchTopic
        wanted = [
            kind.FetchPartition(partition=n, fetch_offset=offset, partition_max_bytes=room, current_leader_epoch=epoch)
            for n, offset in placed
        ]
        usual = {"replica_id": -1, "max_wait_ms": 0, "min_bytes": 1, "max_bytes": 1 << 30, "isolation_level": 0}
        return FetchRequest(topics=[kind(topic=self.name, partitions=wanted)], **usual | more)

    def fetch_many(self, *placed, version=12, **more):
        return self.wire(self.fetch_request(*placed, **more), version).responses[0].partitions

    def fetch(self, offset=0, partition=0, **more):
        return self.fetch_many((partition, offset), **more)[0]

    def records(self, offset=0, partition=0):
        found = []
        while offset < (fetched := self.fetch(offset, partition)).high_watermark:
            found += [record for record in records_in(fetched) if record.offset >= offset]
            offset = batches_in(fetched.records)[-1].next_offset
        return found

    def values(self, offset=0, partition=0):
        return [record.value for record in self.records(offset, partition)]

    def list_offset(self, time, partition=0, version=7, epoch=-1):
        kind = ListOffsetsRequest.ListOffsetsTopic
        sought = kind.ListOffsetsPartition(partition_index=partition, timestamp=time, current_leader_epoch=epoch)
        request = ListOffsetsRequest(replica_id=-1, topics=[kind(name=self.name, partitions=[sought])])
        found = self.wire(request, version).topics[0].partitions[0]
        return found.error_code, found.offset, found.timestamp

    def delete_before(self, offset, partition=0, version=2):
        kind = DeleteRecordsRequest.DeleteRecordsTopic
        wanted = kind(
            name=self.name, partitions=[kind.DeleteRecordsPartition(partition_index=partition, offset=offset)]
        )
        done = self.wire(DeleteRecordsRequest(topics=[wanted], timeout_ms=30_000), version).topics[0].partitions[0]
        return done.error_code, done.low_watermark
