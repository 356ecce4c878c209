"""Writes and reads a topic's records over the wire, for the tests of what SQL makes of them."""

from kafka.protocol.consumer import FetchRequest
from kafka.protocol.producer import ProduceRequest
from kafka.record.memory_records import MemoryRecordsBuilder

from kafka_wire import Wire, batches_in

NOON = 1_772_452_800_000  # 2026-03-02 12:00:00 UTC


def record(value, key=None, headers=(), time=NOON):
    value, key = (each.encode() if isinstance(each, str) else each for each in (value, key))
    return time, key, value, list(headers)


def produce_request(topic, records, partition=0, codec=0):
    builder = MemoryRecordsBuilder(2, codec, 1 << 30)
    for each in records:
        builder.append(*(each if isinstance(each, tuple) else record(each)))
    builder.close()
    topics = ProduceRequest.TopicProduceData
    data = topics.PartitionProduceData(index=partition, records=bytes(builder.buffer()))
    return ProduceRequest(acks=-1, timeout_ms=60_000, topic_data=[topics(name=topic, partition_data=[data])])


class Records(Wire):
    def __init__(self, server):
        super().__init__(server.kafka_port)

    def produce(self, topic, *records, **how):
        """Each is a value, or what `record` gives. They are one batch."""
        outcome = self(produce_request(topic, records, **how), 7).responses[0].partition_responses[0]
        assert outcome.error_code == 0

    def fetch(self, topic, partition=0):
        wanted = FetchRequest.FetchTopic.FetchPartition(
            partition=partition, fetch_offset=0, partition_max_bytes=1 << 24
        )
        request = FetchRequest(max_bytes=1 << 24, topics=[FetchRequest.FetchTopic(topic=topic, partitions=[wanted])])
        answer = self(request, 4).responses[0].partitions[0]
        assert answer.error_code == 0
        return [each for batch in batches_in(answer.records) for each in batch]
