"""ApiVersions and Metadata, at every version."""

import pytest
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest

from kafka_wire import Wire


@pytest.mark.parametrize("version", range(5))
def test_api_versions_lists_itself(shared_server, version):
    reply = Wire(shared_server.kafka_port)(ApiVersionsRequest(), version)
    assert (18, 0, 4) in [(api.api_key, api.min_version, api.max_version) for api in reply.api_keys]


@pytest.mark.parametrize("version", range(13))
def test_metadata_makes_a_topic_and_names_the_node(shared_server, version):
    wanted = MetadataRequest.MetadataRequestTopic(name=f"made-{version}")
    reply = Wire(shared_server.kafka_port)(MetadataRequest(topics=[wanted]), version)
    assert [(node.host, node.port) for node in reply.brokers] == [("127.0.0.1", shared_server.kafka_port)]
    assert [(topic.error_code, topic.name, len(topic.partitions)) for topic in reply.topics] == [(0, wanted.name, 1)]
