"""Requests that administer one topic each, over a Wire. Each gives that topic's part of the reply."""

from kafka.protocol.admin import (
    AlterConfigsRequest,
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DeleteTopicsRequest,
    DescribeConfigsRequest,
    IncrementalAlterConfigsRequest,
)
from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.producer import ProduceRequest

TOPIC, NODE = 2, 4
SET, DELETE, APPEND, SUBTRACT = range(4)


def new_topic(name, partitions=-1, replicas=-1, configs=None, placed=()):
    kind = CreateTopicsRequest.CreatableTopic
    return kind(
        name=name,
        num_partitions=partitions,
        replication_factor=replicas,
        assignments=[kind.CreatableReplicaAssignment(partition_index=at, broker_ids=nodes) for at, nodes in placed],
        configs=[kind.CreatableTopicConfig(name=key, value=str(value)) for key, value in (configs or {}).items()],
    )


def create(wire, *args, version=7, only_check=False, **more):
    return wire(CreateTopicsRequest(topics=[new_topic(*args, **more)], validate_only=only_check), version).topics[0]


def delete(wire, name=None, version=6, **more):
    doomed = DeleteTopicsRequest.DeleteTopicState(name=name, **more)
    return wire(DeleteTopicsRequest(topics=[doomed], topic_names=[name]), version).responses[0]


def grow(wire, name, count, placed=None, version=3, only_check=False):
    kind = CreatePartitionsRequest.CreatePartitionsTopic
    placed = placed and [kind.CreatePartitionsAssignment(broker_ids=nodes) for nodes in placed]
    topic = kind(name=name, count=count, assignments=placed)
    return wire(CreatePartitionsRequest(topics=[topic], validate_only=only_check), version).results[0]


def describe(wire, name, kind=TOPIC, keys=None, version=4, **more):
    wanted = DescribeConfigsRequest.DescribeConfigsResource(
        resource_type=kind, resource_name=name, configuration_keys=keys
    )
    return wire(DescribeConfigsRequest(resources=[wanted], **more), version).results[0]


def given(wire, name):
    """The configs that are not defaults."""
    told = describe(wire, name)
    assert told.error_code == 0
    return {config.name: config.value for config in told.configs if config.config_source == 1}


def replace(wire, name, configs, kind=TOPIC, version=2, only_check=False):
    resource = AlterConfigsRequest.AlterConfigsResource
    configs = [resource.AlterableConfig(name=key, value=value) for key, value in configs.items()]
    resources = [resource(resource_type=kind, resource_name=name, configs=configs)]
    return wire(AlterConfigsRequest(resources=resources, validate_only=only_check), version).responses[0]


def edit(wire, name, *edits, kind=TOPIC, version=1, only_check=False):
    resource = IncrementalAlterConfigsRequest.AlterConfigsResource
    configs = [resource.AlterableConfig(name=key, config_operation=how, value=value) for how, key, value in edits]
    resources = [resource(resource_type=kind, resource_name=name, configs=configs)]
    return wire(IncrementalAlterConfigsRequest(resources=resources, validate_only=only_check), version).responses[0]


def look_up(wire, name, creates=False, version=12, **more):
    wanted = MetadataRequest.MetadataRequestTopic(name=name, **more)
    request = MetadataRequest(
        topics=[wanted], allow_auto_topic_creation=creates, include_topic_authorized_operations=True
    )
    return wire(request, version).topics[0]


def topic_names(wire):
    return [topic.name for topic in wire(MetadataRequest(topics=None), 12).topics]


def produce(wire, topic, records, partition=0):
    kind = ProduceRequest.TopicProduceData
    data = kind(name=topic, partition_data=[kind.PartitionProduceData(index=partition, records=records)])
    return wire(ProduceRequest(acks=-1, topic_data=[data]), 9).responses[0].partition_responses[0]
