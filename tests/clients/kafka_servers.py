"""What the tests of Kafka's clients need of a server."""

import contextlib

from kafka.protocol.consumer import FetchRequest

from certificates import EC_KEY, make_certificate
from kafka_wire import Wire, batches_in
from serving import Server

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]  # in the order of their numbers


def address_of(server):
    return f"127.0.0.1:{server.kafka_port}"


def codecs_stored(server, topic):
    """Those of partition 0. A client may quietly send plain batches to a broker that it takes to be too old."""
    partition = FetchRequest.FetchTopic.FetchPartition(partition=0, fetch_offset=0, partition_max_bytes=1 << 20)
    request = FetchRequest(topics=[FetchRequest.FetchTopic(topic=topic, partitions=[partition])])
    with contextlib.closing(Wire(server.kafka_port)) as wire:
        records = wire(request, 12).responses[0].partitions[0].records
    return {CODECS[batch.compression_type] for batch in batches_in(records)}


@contextlib.contextmanager
def secure_server(weir, folder):
    """One that wants TLS and a password. Its `login` has what a client needs."""
    tls = make_certificate(folder, *EC_KEY, "-nodes")
    env = {"WEIR_ADMIN_PASSWORD": "correct horse"}
    with contextlib.closing(Server(weir.path, folder / "data", *tls, "--require-tls", env=env)) as server:
        server.login = {"address": address_of(server), "user": "admin", "password": server.password, "ca": str(tls[1])}
        yield server
