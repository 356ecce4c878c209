"""Apache Kafka's command-line tools."""

import pytest

from client_set import NAME
from kafka_drivers import Driver, java
from kafka_servers import address_of

pytestmark = pytest.mark.skipif(NAME == "debian", reason="`make interop` runs it")

MAIN_CLASSES = {
    "topics": "org.apache.kafka.tools.TopicCommand",
    "configs": "org.apache.kafka.tools.ConfigCommand",
    "consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "console-producer": "org.apache.kafka.tools.ConsoleProducer",
    "console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "get-offsets": "org.apache.kafka.tools.GetOffsetShell",
}


@pytest.fixture(scope="module")
def kafka(shared_server):
    """Runs a command line without its `kafka-`, and gives the lines printed, with single spaces."""
    with Driver(java("DriveTools"), shared_server) as tools:

        def run(line, stdin="", status=0):
            name, *args = line.split()
            args += ["--bootstrap-server", address_of(shared_server)]
            found, output = tools.run(tool=MAIN_CLASSES[name], args=args, input=stdin)
            assert found == status, output
            return [" ".join(line.split()) for line in output.splitlines() if line.strip()]

        yield run


def test_topics_and_configs(kafka):
    create = "topics --create --topic orders --partitions 2 --config retention.ms=86400000"
    assert kafka(create) == ["Created topic orders."]
    assert kafka(create, status=1)[0].endswith('the topic "orders" exists already')
    assert "orders" in kafka("topics --list")
    kafka("topics --alter --topic orders --partitions 3")
    kafka("configs --alter --topic orders --add-config cleanup.policy=compact")

    summary, *partitions = kafka("topics --describe --topic orders")
    assert "PartitionCount: 3 ReplicationFactor: 1" in summary
    assert "cleanup.policy=compact" in summary and "retention.ms=86400000" in summary
    assert [line.partition(" Elr")[0] for line in partitions] == [
        f"Topic: orders Partition: {number} Leader: 1 Replicas: 1 Isr: 1" for number in range(3)
    ]
    kafka("configs --alter --topic orders --delete-config retention.ms")
    assert [line.split()[0] for line in kafka("configs --describe --topic orders")[1:]] == ["cleanup.policy=compact"]

    kafka("topics --delete --topic orders")
    assert "orders" not in kafka("topics --list")


def test_consoles_and_consumer_groups(kafka):
    consume = "console-consumer --topic notes --group readers --from-beginning --max-messages 2"
    kafka("console-producer --topic notes", stdin="one\ntwo\nthree\n")
    assert kafka("get-offsets --topic notes") == ["notes:0:3"]
    assert kafka(consume) == ["one", "two"]
    assert kafka("consumer-groups --list") == ["readers"]
    assert kafka("consumer-groups --describe --group readers")[-1] == "readers notes 0 2 3 1 - - -"
    assert kafka("consumer-groups --describe --group readers --state")[-1].endswith("Empty 0")

    reset = kafka("consumer-groups --reset-offsets --group readers --topic notes --shift-by -1 --execute")
    assert reset[-1] == "readers notes 0 1"
    assert kafka(consume) == ["two", "three"]
    assert kafka("consumer-groups --delete-offsets --group readers --topic notes")[-1].endswith("Successful")
    kafka("consumer-groups --delete --group readers")
    assert kafka("consumer-groups --list") == []
