"""The 'kafka' and 'upsert-kafka' sinks, with a second server as the other cluster."""

import re
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest
from kafka.partitioner.default import murmur2

from certificates import EC_KEY, make_certificate
from kafka_groups import commit, delete_offsets
from kafka_target import PARTITIONS, check_exactly_once, consume, declare, make_topic
from kafka_wire import Wire
from resuming import table
from serving import Server, eventually, lasting_port

pytestmark = pytest.mark.usefixtures("scratch")
AT_LEAST_ONCE = {"sink.delivery-guarantee": "at-least-once"}
UPSERT = {"connector": "upsert-kafka", "key.format": "json"}
KEYED = "k STRING PRIMARY KEY NOT ENFORCED, n INT"


def run(weir, sql, *args, code=0):
    result = weir("run", "-e", sql, *args)
    assert result.code == code, result.err
    return result


def pairs(port, topic="sunk", partitions=1):
    return [(message.key(), message.value()) for message in consume(port, topic, partitions)]


def connector(server):
    return eventually(lambda: server.sql("SELECT state, error FROM weir.connectors"))[0]


def test_keys_headers_and_times(weir, server):
    make_topic(server.kafka_port)
    columns = "k STRING, v STRING, headers MAP<STRING, STRING> METADATA, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'"
    options = {"key.format": "raw", "key.fields": "k", "value.fields-include": "EXCEPT_KEY", "value.format": "csv"}
    options |= {"scan.startup.mode": "group-offsets", "properties.group.id": "g", "properties.compression.type": "lz4"}
    rows = ", ".join(f"('k{i}', 'a\nb', MAP['h', 'x', 'none', NULL], TO_TIMESTAMP_LTZ(1500, 3))" for i in range(20))
    run(weir, declare(server.kafka_port, columns, options) + f"INSERT INTO sunk VALUES {rows}")
    messages = consume(server.kafka_port)
    keys = [b"k%d" % i for i in range(20)]
    assert sorted((m.key(), m.partition()) for m in messages) == sorted(
        (key, (murmur2(key) & 0x7FFFFFFF) % PARTITIONS) for key in keys
    )
    for message in messages:
        assert message.value() == b'"a\nb"'
        assert message.headers() == [("h", b"x"), ("none", None)]
        assert message.timestamp()[1] == 1500


@pytest.mark.parametrize(("partitioner", "places"), [("fixed", [0, 0, 0]), ("round-robin", [0, 1, 2])])
def test_partitioners(weir, server, partitioner, places):
    make_topic(server.kafka_port)
    options = AT_LEAST_ONCE | {"sink.partitioner": partitioner, "value.format": None, "format": "raw"}
    run(weir, declare(server.kafka_port, "v STRING", options) + "INSERT INTO sunk VALUES ('a'), (''), (NULL)")
    found = [(message.partition(), message.value()) for message in consume(server.kafka_port)]
    assert found == list(zip(places, [b"a", b"", None], strict=True))


def test_changes(weir, server):
    port = server.kafka_port
    Path("in.jsonl").write_text('{"k":"a"}\n' * 3)
    query = table("input", "k STRING", "in.jsonl")
    query += "INSERT INTO sunk SELECT k, CAST(COUNT(*) AS INT) FROM input GROUP BY k HAVING COUNT(*) < 3"
    run(weir, declare(port, KEYED, UPSERT | AT_LEAST_ONCE) + query, "--step-rows", 1)
    key = b'{"k":"a"}'
    assert pairs(port) == [(key, b'{"k":"a","n":1}'), (key, b'{"k":"a","n":2}'), (key, None)]
    debezium = AT_LEAST_ONCE | {"value.format": "debezium-json"}
    run(weir, declare(port, "k STRING, n INT", debezium, "events") + query, "--step-rows", 1)
    assert [re.search(rb'"op":"(.)"', value)[1] for _, value in pairs(port, "events")] == [b"c", b"d", b"c", b"d"]


REFUSALS = {
    "plugin": ({"properties.plugin.library.paths": "x"}, "'properties.plugin.library.paths' is not supported"),
    "kerberos": ({"properties.sasl.mechanism": "GSSAPI"}, "'GSSAPI' is not supported"),
    "no mechanism": ({"properties.security.protocol": "SASL_SSL"}, "SASL needs"),
    "jaas": ({"properties.sasl.jaas.config": 'Other required token="hunter2";'}, "takes only a PlainLoginModule"),
    "no servers": ({"properties.bootstrap.servers": None}, "'properties.bootstrap.servers' is required"),
    "two topics": ({"topic": "a;b"}, "'topic' takes one name"),
    "avro": ({"value.format": "avro"}, "the format 'avro' is not supported"),
    "misspelt": ({"value.json.nothing": "x"}, "json.nothing"),
    "key": ({"key.format": "json", "key.fields": "x"}, "not a stored column"),
    "no key": (UPSERT, "needs a PRIMARY KEY"),
    "reading": ({}, "cannot be read: the kafka connector only writes"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals(weir, case):
    options, message = REFUSALS[case]
    said = run(weir, declare(1, "n INT", options) + "SELECT * FROM sunk", code=2).err
    assert message in said
    assert "hunter2" not in said


def test_a_large_record_fails_the_job_and_is_kept(weir, server):
    Path("in.jsonl").write_text('{"n":1}\n{"n":1100000}\n')
    query = table("input", "n INT", "in.jsonl") + "INSERT INTO sunk SELECT REPEAT('x', n) FROM input"
    options = {"value.format": "raw"}
    said = run(weir, declare(server.kafka_port, "v STRING", options) + query, "--state", "state", code=1).err
    assert "cannot send a record of 1100000 bytes" in said
    options["properties.max.request.size"] = 2_000_000
    run(weir, declare(server.kafka_port, "v STRING", options) + query, "--state", "state")
    assert [len(value) for _, value in pairs(server.kafka_port)] == [1, 1_100_000]


@pytest.mark.parametrize(("mechanism", "module"), [("SCRAM-SHA-256", "scram.Scram"), ("PLAIN", "plain.Plain")])
def test_logins_and_rights(serve, tmp_path, mechanism, module):
    tls = make_certificate(tmp_path / "tls", *EC_KEY, "-nodes")
    target, server = serve(*tls, env={"WEIR_ADMIN_PASSWORD": "open-sesame"}), serve("--files", tmp_path / "tls")
    target.sql("CREATE USER ann PASSWORD 'hunter2'; CREATE TABLE sunk (n INT)")
    jaas = f'org.apache.kafka.common.security.{module}LoginModule required username="ann" password="{{}}";'
    options = {"properties.security.protocol": "SASL_SSL", "properties.sasl.mechanism": mechanism}
    options |= {"properties.ssl.truststore.location": "cert.pem", "properties.sasl.jaas.config": jaas.format("hunter1")}
    server.sql(declare(target.kafka_port, "n INT", options))
    server.sql("CREATE TABLE input (n INT); INSERT INTO input VALUES (7); INSERT INTO sunk SELECT n FROM input")
    eventually(lambda: connector(server)[0] == "failed")
    assert "authentication" in connector(server)[1].lower()

    # A login that is meant for another cluster does not reach this one.
    login, address = f"'properties.sasl.jaas.config' = '{jaas.format('hunter2')}'", "'properties.bootstrap.servers'"
    server.sql(f"ALTER TABLE sunk SET ({login}, {address} = '127.0.0.1:1'); RESUME JOB sunk")
    eventually(lambda: connector(server)[0] == "failed")
    assert "authentication" in connector(server)[1].lower()

    server.sql(f"ALTER TABLE sunk SET ({address} = '127.0.0.1:{target.kafka_port}'); RESUME JOB sunk")
    eventually(lambda: "authorization failed" in (connector(server)[1] or "") and connector(server)[0] == "failed")
    target.sql("GRANT READ, WRITE ON 'sunk' TO ann; GRANT READ, WRITE ON 'weir-*' TO ann")
    server.sql("RESUME JOB sunk")
    assert eventually(lambda: target.sql("SELECT n FROM sunk")) == [(7,)]
    assert "hunter" not in str(server.sql("SHOW CREATE TABLE sunk")) + server.stderr()


def test_an_outage_is_shown_and_a_lost_position_is_noticed(serve):
    target, server = serve("--kafka-port", lasting_port()), serve()
    port = target.kafka_port
    target.stop()
    server.sql(declare(port, "n INT", {"sink.position-renewal-interval": "200 ms"}))
    server.sql("CREATE TABLE input (n INT); INSERT INTO input VALUES (1); INSERT INTO sunk SELECT n FROM input")
    eventually(lambda: connector(server)[0] == "retrying" and "refused" in connector(server)[1])
    target.start()
    eventually(lambda: target.sql("SELECT * FROM weir.topics WHERE name = 'sunk' AND end_offset > 0"))
    eventually(lambda: server.sql("SELECT state, backlog FROM weir.connectors") == [("running", 0)])
    [(group,)] = target.sql("SELECT name FROM weir.consumer_groups")
    with closing(Wire(port)) as wire:
        # Only a renewal can notice, since no row comes.
        eventually(lambda: (delete_offsets(wire, group, ("sunk", 0)), connector(server)[0] == "failed")[1])
        assert f'group "{group}" has no offset' in connector(server)[1]
        commit(wire, group, {("sunk", 0): 1})
    server.sql("RESUME JOB sunk; INSERT INTO input VALUES (2)")
    eventually(lambda: len(pairs(port)) > 1)
    assert pairs(port) == [(None, b'{"n":1}'), (None, b'{"n":2}')]


def test_a_lost_position_is_noticed_before_any_delivery_is_noted(weir, server):
    """The state is as a kill after the first commit leaves it: the job has tried to send, and knows of no delivery."""
    port = server.kafka_port
    Path("in.jsonl").write_text('{"n":1100000}\n')
    query = table("input", "n INT", "in.jsonl") + "INSERT INTO sunk SELECT REPEAT('x', n) FROM input"
    options = {"value.format": "raw"}
    run(weir, declare(port, "v STRING", options) + query, "--state", "state", code=1)
    sql = declare(port, "v STRING", options | {"properties.max.request.size": 2_000_000}) + query
    [(group,)] = server.sql("SELECT name FROM weir.consumer_groups")
    with closing(Wire(port)) as wire:
        delete_offsets(wire, group, ("sunk", 0))
        said = run(weir, sql, "--state", "state", code=1).err
        assert f'group "{group}" has no offset' in said
        assert "partition 0 to 0." in said
        assert pairs(port) == []
        commit(wire, group, {("sunk", 0): 0})
    run(weir, sql, "--state", "state")
    assert [len(value) for _, value in pairs(port)] == [1_100_000]


def test_a_later_copy_of_a_job_shuts_out_the_earlier(weir, serve, tmp_path):
    port, first = serve().kafka_port, serve()
    make_topic(port)
    first.sql(declare(port, "n INT", {"sink.partitioner": "fixed"}))
    first.sql("CREATE TABLE input (n INT); INSERT INTO sunk SELECT n FROM input")
    first.sql("INSERT INTO input VALUES (1)")
    eventually(lambda: pairs(port))
    first.sql("PAUSE JOB sunk")
    first.stop()
    shutil.copytree(first.data_dir, tmp_path / "later")
    first.start()
    first.sql("RESUME JOB sunk; INSERT INTO input VALUES (2)")
    eventually(lambda: len(pairs(port)) == 2)
    with closing(Server(weir.path, tmp_path / "later")) as later:
        later.sql("RESUME JOB sunk")
        eventually(lambda: connector(later)[0] == "failed")
        assert "the target has more of this job's output" in connector(later)[1]
    first.sql("INSERT INTO input VALUES (3)")
    eventually(lambda: connector(first)[0] == "failed")
    assert "a later run of this job has taken over" in connector(first)[1]
    assert pairs(port) == [(None, b'{"n":1}'), (None, b'{"n":2}')]


def test_exactly_once_while_both_are_killed(serve):
    target = serve("--kafka-port", lasting_port())
    check_exactly_once(serve(), target.kafka_port, "sunk", lambda: (target.kill(), target.start()))


def test_a_stop_does_not_wait_for_a_frozen_cluster(serve):
    target, server = serve(), serve()
    server.sql(declare(target.kafka_port, "n INT") + "CREATE TABLE input (n INT); INSERT INTO sunk SELECT n FROM input")
    server.sql("INSERT INTO input VALUES (1)")
    eventually(lambda: target.sql("SELECT * FROM weir.topics WHERE name = 'sunk' AND end_offset > 1"))
    target.process.send_signal(signal.SIGSTOP)
    try:
        server.sql("INSERT INTO input VALUES (2)")
        eventually(lambda: server.sql("SELECT * FROM weir.connectors WHERE backlog > 0"))
        server.stop()
    finally:
        target.process.send_signal(signal.SIGCONT)
    server.start()
    eventually(lambda: len(pairs(target.kafka_port)) > 1)
    assert pairs(target.kafka_port) == [(None, b'{"n":1}'), (None, b'{"n":2}')]


@pytest.mark.parametrize("key", ["properties.sasl.jaas.config", "http.sink.header.X-Token"])
def test_a_secret_is_hidden_under_a_key_without_quotes(weir, key):
    said = run(weir, f"CREATE TABLE t (n INT) WITH ({key} = 'hunter2' oops)", code=2).err
    assert "*** oops" in said
    assert "hunter2" not in said


@pytest.mark.parametrize(("guard", "value"), [(None, b"=a"), ("true", b'"\'=a"')])
def test_csv_has_no_formula_guard_unless_asked(weir, server, guard, value):
    options = {"key.format": "csv", "key.fields": "v", "value.format": "csv", "csv.formula-guard": guard}
    run(weir, declare(server.kafka_port, "v STRING", options) + "INSERT INTO sunk VALUES ('=a')")
    assert pairs(server.kafka_port) == [(b"=a", value)]
