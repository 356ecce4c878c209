"""Runs a Kafka client by remote control, so that one scenario serves them all.

A driver is a small program around one client, which it leaves at its default settings unless an operation says
otherwise. It reads a JSON object from each line, whose `op` is one of these, and answers with one line of JSON. It
ends at the first failure.

    connect(address, mechanism, user, password, ca)  with a mechanism, all that follows uses SASL over TLS
    produce(topic, codec, records)                   a record has partition, key, value, headers and time
    join(member, group, topic)                       consumes in the background, from the start, only what is committed
    poll(member)                                     its `partitions`, and all `records` so far, each with its offset
    leave(member)                                    closes it, which stores its offsets
    transact(group, source, topic, records, commit)  reads one record as the group, and gives its value; one transaction
                                                     then writes the records and moves the group past that one
    create(topic, partitions, retention), grow(topic, partitions), alter(topic, retention), drop(topic), topics()
    describe(topic)                                  its count of partitions, and its retention.ms
    trim(topic, offset)                              deletes the earlier records of partition 0
    groups(), members(group), forget(group)
    stored(group, topic)                             the group's offset in partition 0
"""

import json
import select
import subprocess
import tempfile
from dataclasses import dataclass

import apache_kafka
from client_set import BUILT, HERE, NAME, PYTHON, TOOL_ENVIRONMENT
from kafka_servers import address_of
from serving import TIMEOUT_SECONDS


@dataclass
class Client:
    command: list
    lacks: tuple = ()  # operations and codecs


def java(main):
    return apache_kafka.java(main, classes=BUILT / "kafka-classes")


def python(name):
    return [PYTHON, HERE / f"python/drive_{name}.py"]


if NAME == "debian":
    CLIENTS = {
        "librdkafka": Client(python("librdkafka"), lacks=("trim", "forget")),
        "kafka-python": Client(python("kafka_python"), lacks=("trim", "transact")),
    }
else:
    CLIENTS = {
        "librdkafka": Client(python("librdkafka")),
        "kafka-python": Client(python("kafka_python")),
        "java": Client(java("DriveClient")),
        "kafkajs": Client(["node", HERE / "node/drive-kafkajs.js"], lacks=("snappy", "lz4", "zstd")),
        "franz-go": Client([BUILT / "drive-go", "franz-go"]),
        "sarama": Client([BUILT / "drive-go", "sarama"]),
    }


class Driver:
    """Each operation is a method."""

    def __init__(self, command, server):
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = subprocess.Popen(command, env=TOOL_ENVIRONMENT, text=True, **pipes)
        self.address = address_of(server)

    def __enter__(self):
        self.connect(address=self.address)
        return self

    def __exit__(self, *failure):
        with self.process, self.log:
            self.process.kill()

    def __getattr__(self, op):
        def call(**arguments):
            print(json.dumps({"op": op} | arguments), file=self.process.stdin, flush=True)
            ready, _, _ = select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)
            if not (line := ready and self.process.stdout.readline()):
                self.process.kill()
                self.log.seek(0)
                raise AssertionError(f"{op} {'failed' if ready else 'timed out'}:\n{self.log.read()[-6000:]}")
            return json.loads(line)

        return call
