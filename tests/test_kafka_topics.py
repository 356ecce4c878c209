"""Making, growing, configuring and deleting topics, and how that agrees with SQL."""

import contextlib
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions, NewTopic
from kafka.protocol.admin import CreateTopicsRequest

from kafka_admin import (
    APPEND,
    DELETE,
    NODE,
    SET,
    SUBTRACT,
    create,
    delete,
    describe,
    edit,
    given,
    grow,
    look_up,
    new_topic,
    produce,
    replace,
    topic_names,
)
from kafka_wire import TIMEOUT_SECONDS, Wire, batch
from serving import eventually

WEEK_MS = 7 * 86_400_000


@pytest.fixture
def wire(shared_server):
    with contextlib.closing(Wire(shared_server.kafka_port)) as wire:
        yield wire


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex}"


def kept(server, name):
    """What the log itself goes by."""
    return server.sql(
        "SELECT DISTINCT retention_ms, retention_bytes, compacted FROM weir.topics WHERE name = %s", [name]
    )


def stored_sql(server, name):
    return server.sql(f"SHOW CREATE TABLE `{name}`")[0][0]


@pytest.mark.parametrize("version", range(2, 8))
def test_create_topics(wire, name, version):
    assert create(wire, name, 3, 1, version=version, only_check=True).error_code == 0
    assert look_up(wire, name).error_code == 3
    made = create(wire, name, 3, 1, {"retention.ms": 5000}, version=version)
    found = look_up(wire, name)
    assert (made.error_code, made.error_message, len(found.partitions)) == (0, None, 3)
    if version >= 5:
        assert (made.num_partitions, made.replication_factor) == (3, 1)
        assert {each.name: each.value for each in made.configs if each.config_source == 1} == {"retention.ms": "5000"}
    if version >= 7:
        assert made.topic_id == found.topic_id
    assert create(wire, name, 3, 3, version=version).error_code == 36


def test_defaults_and_assignments(shared_server, wire, name):
    assert create(wire, name).num_partitions == 1
    assert kept(shared_server, name) == [(WEEK_MS, None, False)]
    assert create(wire, name + "2", placed=[(1, [1]), (0, [1])]).num_partitions == 2


@pytest.mark.parametrize(
    ("wanted", "code", "words"),
    [
        ({"partitions": 0}, 37, "from 1 to 10000"),
        ({"partitions": 10_001}, 37, "from 1 to 10000"),
        ({"replicas": 3}, 38, "weir is one node"),
        ({"replicas": 0}, 38, "cannot be 0"),
        ({"partitions": 1, "placed": [(0, [1])]}, 42, "must be -1"),
        ({"placed": [(0, [1, 2])]}, 39, "node 1 alone"),
        ({"placed": [(1, [1])]}, 39, "once"),
        ({"placed": [(0, [1]), (0, [1])]}, 39, "once"),
        ({"configs": {"min.insync.replicas": 2}}, 40, "min.insync.replicas=2 is not supported, only 1"),
        ({"configs": {"retention.hours": 2}}, 40, '"retention.hours" is not supported'),
        ({"configs": {"retention.ms": "soon"}}, 40, "retention.ms takes -1 to"),
        ({"configs": {"retention.ms": -2}}, 40, "retention.ms takes -1 to"),
        ({"configs": {"segment.bytes": 2**31}}, 40, "segment.bytes takes"),
        ({"configs": {"cleanup.policy": "compact,shred"}}, 40, "a list of compact|delete"),
        ({"configs": {"preallocate": "yes"}}, 40, "true or false"),
        ({"configs": {"min.cleanable.dirty.ratio": "NaN"}}, 40, "from 0 to 1"),
    ],
)
def test_a_refused_topic_is_not_made(wire, name, wanted, code, words):
    for only_check in (True, False):
        refusal = create(wire, name, only_check=only_check, **wanted)
        assert refusal.error_code == code
        assert words in refusal.error_message
    assert look_up(wire, name).error_code == 3


@pytest.mark.parametrize("bad", ["", ".", "..", "a b", "weir/audit", "weir.audit", "é", "x" * 250])
def test_bad_names(wire, bad):
    assert create(wire, bad).error_code == look_up(wire, bad, creates=True).error_code == 17


def test_a_name_that_comes_twice_is_refused_once(wire, name):
    reply = wire(CreateTopicsRequest(topics=[new_topic(name), new_topic(name + "2"), new_topic(name)]), 7)
    assert [(topic.name, topic.error_code) for topic in reply.topics] == [(name, 42), (name + "2", 0)]


@pytest.mark.parametrize("version", range(1, 7))
def test_delete_topics(wire, name, version):
    first = create(wire, name, configs={"preallocate": "true"})
    produce(wire, name, batch(b"gone"))
    assert [delete(wire, name, version).error_code for _ in range(2)] == [0, 3]
    assert look_up(wire, name, creates=True).topic_id != first.topic_id
    assert (given(wire, name), produce(wire, name, batch(b"new")).base_offset) == ({}, 0)


def test_delete_by_id(wire, name):
    topic_id = create(wire, name).topic_id
    assert delete(wire, name, topic_id=topic_id).error_code == delete(wire).error_code == 42
    deleted = delete(wire, topic_id=topic_id)
    assert (deleted.error_code, deleted.name) == (0, name)
    create(wire, name)
    assert delete(wire, topic_id=topic_id).error_code == 100


@pytest.mark.parametrize("version", range(4))
def test_create_partitions(wire, name, version):
    assert grow(wire, name, 2, version=version).error_code == 3
    create(wire, name, 2, configs={"retention.ms": -1})
    produce(wire, name, batch(b"a"), 1)
    assert [grow(wire, name, count, version=version).error_code for count in (-1, 1, 2, 10_001)] == [37] * 4
    assert [grow(wire, name, 4, placed, version).error_code for placed in ([[1]], [[1], [2]])] == [39, 39]
    assert grow(wire, name, 9, version=version, only_check=True).error_code == 0
    assert grow(wire, name, 4, [[1], [1]], version).error_code == 0
    assert [produce(wire, name, batch(b"b"), at).base_offset for at in range(5)] == [0, 1, 0, 0, -1]
    assert given(wire, name) == {"retention.ms": "-1"}


@pytest.mark.parametrize("version", range(1, 5))
def test_describe_configs(wire, name, version):
    assert describe(wire, name, version=version).error_code == 3
    create(wire, name, configs={"retention.ms": " 01000 "})
    keys = ["retention.ms", "cleanup.policy", "unheard.of"]
    policy, retention = describe(wire, name, keys=keys, version=version, include_synonyms=True).configs
    assert [(each.value, each.source) for each in policy.synonyms] == [("delete", 5)]
    assert [(each.value, each.source) for each in retention.synonyms] == [("1000", 1), (str(WEEK_MS), 5)]
    assert (retention.value, retention.config_source, retention.read_only) == ("1000", 1, False)
    assert version < 3 or (policy.config_type, retention.config_type) == (7, 5)
    node = {each.name: each.value for each in describe(wire, "1", NODE, version=version).configs}
    assert (node["log.retention.ms"], node["message.max.bytes"]) == (str(WEEK_MS), str(64 << 20))
    assert describe(wire, "2", NODE, version=version).error_code == describe(wire, "1", 8).error_code == 42


@pytest.mark.parametrize("version", range(3))
def test_alter_configs_replaces_them_all(shared_server, wire, name, version):
    create(wire, name, configs={"retention.ms": 1000, "flush.ms": 5})
    assert replace(wire, name, {"retention.bytes": "1"}, version=version, only_check=True).error_code == 0
    assert replace(wire, name, {"retention.bytes": "1", "bogus": "1"}, version=version).error_code == 40
    assert given(wire, name) == {"retention.ms": "1000", "flush.ms": "5"}
    assert replace(wire, name, {"retention.bytes": "4096", "flush.ms": None}, version=version).error_code == 0
    assert (given(wire, name), kept(shared_server, name)) == ({"retention.bytes": "4096"}, [(WEEK_MS, 4096, False)])
    assert replace(wire, "1", {"num.partitions": "2"}, NODE, version).error_code == 42


@pytest.mark.parametrize("version", range(2))
def test_incremental_alter_configs(shared_server, wire, name, version):
    def after(*edits):
        assert edit(wire, name, *edits, version=version).error_code == 0
        return kept(shared_server, name)[0]

    create(wire, name, configs={"retention.ms": 90_000})
    assert after((APPEND, "cleanup.policy", "compact")) == (90_000, None, True)
    assert given(wire, name) == {"cleanup.policy": "compact,delete", "retention.ms": "90000"}
    assert after((SUBTRACT, "cleanup.policy", "delete")) == (None, None, True)
    assert given(wire, name) == {"cleanup.policy": "compact", "retention.ms": "90000"}
    for edits, code in [
        ([(SUBTRACT, "cleanup.policy", "compact")], 40),
        ([(APPEND, "retention.ms", "1")], 40),
        ([(SET, "retention.ms", None)], 40),
        ([(9, "retention.ms", "1")], 42),
        ([(SET, "retention.ms", "1"), (DELETE, "retention.ms", None)], 42),
    ]:
        assert edit(wire, name, *edits, version=version).error_code == code
    assert after((DELETE, "cleanup.policy", None)) == (90_000, None, False)
    assert after((SET, "retention.ms", str(2**63 - 1)))[0] > 1000 * 365 * 86_400_000
    assert given(wire, name) == {"retention.ms": str(2**63 - 1)}


def test_retention_removes_records(shared_server, wire, name):
    create(wire, name, configs={"retention.ms": 0})
    produce(wire, name, batch(b"a", b"b"))
    eventually(lambda: shared_server.sql("SELECT start_offset FROM weir.topics WHERE name = %s", [name]) == [(2,)])


def test_a_batch_past_the_topics_limit_is_refused(wire, name):
    small = batch(b"x" * 100)
    create(wire, name, configs={"max.message.bytes": len(small)})
    assert [produce(wire, name, each).error_code for each in (small, batch(b"x" * 101))] == [0, 10]


def test_the_manual_lists_every_config(wire, name):
    create(wire, name)
    manual = (Path(__file__).parent.parent / "docs" / "kafka.md").read_text()
    listed = re.findall(r"`([a-z.4]+)`", manual.split("### Configs")[1].split("\n#")[0])
    assert {config.name for config in describe(wire, name).configs} <= set(listed)


def test_changes_outlast_a_kill_and_are_audited(server):
    wire = Wire(server.kafka_port)
    configs = {"cleanup.policy": "compact", "max.message.bytes": "200", "compression.type": "lz4"}
    create(wire, "kept", 2, configs=configs)
    create(wire, "gone")
    produce(wire, "kept", batch(b"a", key=b"k"), 1)
    grow(wire, "kept", 3)
    produce(wire, "kept", batch(b"a", b"b", key=b"k"), 2)
    delete(wire, "gone")
    topic_id = look_up(wire, "kept").topic_id
    for end in (server.kill, server.stop):
        end()
        server.start()
        wire = Wire(server.kafka_port)
        assert (topic_names(wire), look_up(wire, "kept").topic_id, given(wire, "kept")) == (["kept"], topic_id, configs)
        assert sorted(server.sql("SELECT partition_number, end_offset FROM weir.topics WHERE name = 'kept'")) == [
            (0, 0),
            (1, 1),
            (2, 2),
        ]
        assert produce(wire, "kept", batch(b"x" * 200, key=b"k")).error_code == 10
    details = "cleanup.policy=compact max.message.bytes=200 compression.type=lz4"
    assert server.sql("SELECT action, object, statement FROM weir.audit ORDER BY _offset") == [
        ("CREATE TOPIC", "kept", f"partitions=2 {details}"),
        ("CREATE TOPIC", "gone", "partitions=1"),
        ("ALTER TOPIC", "kept", f"partitions=3 {details}"),
        ("DROP TOPIC", "gone", ""),
    ]


def test_a_server_has_a_bounded_number_of_partitions(server):
    wire = Wire(server.kafka_port)
    assert [create(wire, f"t{i}", 10_000).error_code for i in range(10)] == [0] * 9 + [44]
    assert create(wire, "small", 9000).error_code == 0
    assert "more than 100000 partitions" in grow(wire, "small", 10_000).error_message
    delete(wire, "t0")
    assert grow(wire, "small", 10_000).error_code == 0


def test_a_tables_retention_and_its_topics_are_one(shared_server, wire, name):
    shared_server.sql(f"CREATE TABLE {name} (a INT)")
    assert (given(wire, name), describe(wire, name, keys=["retention.ms"]).configs[0].value) == ({}, "-1")
    replace(wire, name, {"flush.ms": "1"})
    assert kept(shared_server, name) == [(None, None, False)]

    edit(wire, name, (SET, "retention.ms", str(WEEK_MS)), (SET, "retention.bytes", "123456"))
    shared_server.sql(f"ALTER TABLE {name} ADD COLUMN b INT")
    assert "'retention' = '7 d'" in stored_sql(shared_server, name)
    assert kept(shared_server, name) == [(WEEK_MS, 123456, False)]

    shared_server.sql(f"ALTER TABLE {name} SET ('retention' = '1 h'), RESET ('retention-size')")
    assert given(wire, name) == {"retention.ms": "3600000", "retention.bytes": "-1", "flush.ms": "1"}

    edit(wire, name, (SET, "cleanup.policy", "compact"))
    assert "retention" not in stored_sql(shared_server, name)
    shared_server.sql(f"ALTER TABLE {name} SET ('retention' = '2 h')")
    assert given(wire, name)["cleanup.policy"] == "compact,delete"
    assert kept(shared_server, name) == [(7_200_000, None, True)]

    shared_server.sql(f"DROP TABLE {name}; CREATE TABLE {name} (a INT)")
    assert given(wire, name) == {}


@pytest.mark.parametrize("amount", [0, 2**63 - 1])
def test_a_table_can_say_any_retention_that_its_topic_can(shared_server, wire, name, amount):
    shared_server.sql(f"CREATE TABLE {name} (a INT)")
    configs = {"retention.ms": str(amount), "retention.bytes": str(amount)}
    assert replace(wire, name, configs).error_code == 0
    shared_server.sql(f"ALTER TABLE {name} ADD COLUMN b INT; INSERT INTO {name} VALUES (1, 2)")
    assert given(wire, name) == configs


def test_a_table_over_an_existing_topic(shared_server, wire):
    create(wire, "my-app.events", 2)
    produce(wire, "my-app.events", batch(b'{"a": 7}'), 1)
    notices = []
    with shared_server.connect() as connection:
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        connection.execute("CREATE TABLE `my-app.events` (a INT)")
    assert notices == ["The table has its topic's 'retention', of 7 d."]
    assert shared_server.sql('SELECT a FROM "my-app.events"') == [(7,)]
    assert "'partitions' = '2'" in stored_sql(shared_server, "my-app.events")
    shared_server.sql("ALTER TABLE `my-app.events` RESET ('retention'); DROP TABLE `my-app.events`")
    assert given(wire, "my-app.events") == {"retention.ms": "-1"}
    assert delete(wire, "my-app.events").error_code == 0


def test_names_that_differ_only_in_case(shared_server, wire):
    create(wire, "Orders")
    with pytest.raises(psycopg.Error, match='the topic "Orders" differs from "orders" only in letter case'):
        shared_server.sql("CREATE TABLE orders (a INT)")
    shared_server.sql("CREATE TABLE Orders (a INT)")
    produce(wire, "Orders", batch(b'{"a": 1}'))
    assert shared_server.sql("SELECT a FROM orders") == [(1,)]
    assert 'from the topic of the table "Orders"' in create(wire, "ORDERS").error_message
    assert look_up(wire, "orders", creates=True).error_code == 17


def test_only_sql_drops_a_tables_topic_or_changes_a_views(shared_server, wire, name):
    view = name + "_v"
    shared_server.sql(
        f"""CREATE TABLE {name} (a INT);
        CREATE MATERIALIZED VIEW {view} WITH ('retention' = '1 s') AS SELECT a, COUNT(*) AS n FROM {name} GROUP BY a"""
    )
    assert given(wire, view) == {"cleanup.policy": "compact,delete", "retention.ms": "1000"}
    for refusal, words in [
        (delete(wire, name), "use DROP TABLE"),
        (delete(wire, view), "use DROP MATERIALIZED VIEW"),
        (replace(wire, view, {}), "CREATE OR REPLACE"),
        (grow(wire, view, 2), "CREATE OR REPLACE"),
    ]:
        assert refusal.error_code == 44
        assert words in refusal.error_message


@pytest.mark.threads
def test_changes_wait_for_a_rebuilds_switch(server):
    view = "MATERIALIZED VIEW v AS SELECT a, COUNT(*) * {} AS n FROM t GROUP BY a"
    rows = ", ".join(f"({i})" for i in range(10_000))
    server.sql(f"CREATE TABLE t (a INT); INSERT INTO t VALUES {rows}; CREATE {view.format(1)}")
    wire, made = Wire(server.kafka_port), []
    with ThreadPoolExecutor() as pool:
        rebuilds = pool.submit(server.sql, ";".join(f"CREATE OR REPLACE {view.format(n)}" for n in (2, 3)))
        while not rebuilds.done():
            made.append(f"a{len(made):05}")
            assert (look_up(wire, made[-1], creates=True) if len(made) % 2 else create(wire, made[-1])).error_code == 0
            assert delete(wire, made[-1]).error_code == 0
        rebuilds.result()
    assert topic_names(wire) == ["t", "v"]
    assert server.sql("SELECT SUM(n) FROM v") == [(30_000,)]
    assert server.sql("SELECT COUNT(*) FROM weir.audit WHERE action LIKE '% TOPIC'") == [(2 * len(made),)]


def test_librdkafkas_admin_client(shared_server, name):
    def done(futures):
        return next(iter(futures.values())).result(TIMEOUT_SECONDS)

    admin = AdminClient({"bootstrap.servers": f"127.0.0.1:{shared_server.kafka_port}"})
    done(admin.create_topics([NewTopic(name, 2, config={"cleanup.policy": "compact"})]))
    done(admin.create_partitions([NewPartitions(name, 5)]))
    entry = ConfigEntry("retention.ms", "1234", incremental_operation=AlterConfigOpType.SET)
    done(admin.incremental_alter_configs([ConfigResource("topic", name, incremental_configs=[entry])]))
    configs = done(admin.describe_configs([ConfigResource("topic", name)]))
    assert {key: each.value for key, each in configs.items() if not each.is_default} == {
        "cleanup.policy": "compact",
        "retention.ms": "1234",
    }
    assert len(admin.list_topics().topics[name].partitions) == 5
    done(admin.delete_topics([name]))
    assert name not in admin.list_topics().topics
