"""ApiVersions, Metadata and DescribeCluster at every version, and the address that they advertise."""

import socket
import uuid

import pytest
from kafka.protocol.admin import DescribeClusterRequest
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest

from kafka_admin import create, look_up
from kafka_wire import Wire

Wanted = MetadataRequest.MetadataRequestTopic


def advertised(wire):
    (node,) = wire(MetadataRequest(topics=[]), 12).brokers
    return node.host, node.port


@pytest.mark.parametrize("version", range(5))
def test_api_versions_lists_itself(shared_server, version):
    reply = Wire(shared_server.kafka_port)(ApiVersionsRequest(), version)
    assert (18, 0, 4) in [(api.api_key, api.min_version, api.max_version) for api in reply.api_keys]


@pytest.mark.parametrize("version", range(13))
def test_metadata_makes_a_topic_and_names_the_node(shared_server, version):
    wire, wanted = Wire(shared_server.kafka_port), Wanted(name=f"made-{version}")
    if version >= 4:
        assert look_up(wire, wanted.name, version=version).error_code == 3
    reply = wire(MetadataRequest(topics=[wanted, wanted]), version)
    assert [(node.host, node.port) for node in reply.brokers] == [("127.0.0.1", shared_server.kafka_port)]
    assert [(topic.error_code, topic.name, len(topic.partitions)) for topic in reply.topics] == [(0, wanted.name, 1)]
    (partition,) = reply.topics[0].partitions
    assert (partition.leader_id, partition.replica_nodes, partition.isr_nodes) == (1, [1], [1])

    everything = wire(MetadataRequest(topics=None if version else []), version)
    assert wanted.name in [topic.name for topic in everything.topics]
    assert not [topic.name for topic in everything.topics if "/" in topic.name]
    assert not version or not wire(MetadataRequest(topics=[]), version).topics


@pytest.mark.parametrize("version", range(10, 13))
def test_metadata_by_id(shared_server, version):
    wire, name, unknown = Wire(shared_server.kafka_port), f"by-id-{version}", uuid.uuid4()
    known = create(wire, name).topic_id
    wanted = [Wanted(topic_id=known, name=""), Wanted(name=name), Wanted(topic_id=unknown, name=None)]
    found = wire(MetadataRequest(topics=wanted), version).topics
    assert [(topic.error_code, topic.name, topic.topic_id) for topic in found] == [
        (0, name, known),
        (100, None if version >= 12 else "", unknown),
    ]


@pytest.mark.parametrize("version", range(2))
def test_describe_cluster(shared_server, version):
    wire = Wire(shared_server.kafka_port)
    reply = wire(DescribeClusterRequest(), version)
    assert (reply.error_code, reply.controller_id) == (0, 1)
    assert reply.cluster_id == wire(MetadataRequest(), 12).cluster_id
    assert [(node.broker_id, node.host, node.port) for node in reply.brokers] == [(1, *advertised(wire))]
    assert not version or wire(DescribeClusterRequest(endpoint_type=2), version).error_code == 114


@pytest.mark.parametrize(
    ("given", "host", "port"),
    [("weir.example", "weir.example", None), ("10.1.2.3:19092", "10.1.2.3", 19092), ("[fd00::1]:5", "fd00::1", 5)],
)
def test_the_advertised_address_can_be_set(serve, given, host, port):
    server = serve("--advertise", given)
    assert advertised(Wire(server.kafka_port)) == (host, port or server.kafka_port)


def test_an_ipv4_client_of_an_ipv6_socket_is_told_an_ipv4_address(serve):
    try:
        socket.socket(socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    server = serve("--listen", "::ffff:127.0.0.2")
    assert advertised(Wire(server.kafka_port, "127.0.0.2")) == ("127.0.0.2", server.kafka_port)
