"""'publish': each row of a table or view becomes a message, once. A last row shows that nothing else came before it."""

import json
import random
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from kafka_admin import create, grow, replace
from kafka_data import Topic
from kafka_transactions import Transactor
from kafka_wire import Wire
from records import NOON, Records, record
from serving import eventually

SINK = """CREATE TABLE sink (body STRING, subject STRING METADATA, level STRING METADATA FROM 'subject.2')
          WITH ('subjects' = 'out/#', 'format' = 'raw'{})"""


def test_a_row_reaches_both_protocols_as_it_is_stored(site):
    site("CREATE TABLE t (room STRING, n INT, floor AS n / 100) WITH ('publish' = 'out/floor-{floor}/{ ROOM }')")
    device, worker = site.device("out/#"), site.worker().bind("stored", "out.*.*")
    site("INSERT INTO t VALUES ('v1.2', 207)")
    message, [(delivery, properties, body)] = device.next(), worker.take("stored", 1)
    assert (message.topic, message.qos, message.retain) == ("out/floor-2/v1.2", 2, False)
    assert (delivery.exchange, delivery.routing_key) == ("amq.topic", "out.floor-2.v1/2")
    assert message.payload == body == Topic(site.server, "t").values()[0] == b'{"room":"v1.2","n":207}'
    assert (message.properties.ContentType, properties.content_type) == ("application/json", "application/json")
    assert properties.delivery_mode == 2
    worker.channel.queue_delete("stored")


def test_a_value_stays_one_level_and_can_be_read_back(site):
    site("CREATE TABLE t (v STRING) WITH ('publish' = 'out/{v}');" + SINK.format(""))
    device, source = site.device("out/+"), random.Random(1)
    known = {
        "a/b": "a%2Fb",
        "+#": "%2B%23",
        "$SYS$": "%24SYS$",
        "\0\n\x85\uffff": "%00%0A%C2%85%EF%BF%BF",
        "": "%empty",
        None: "%null",
        "%null": "%25null",
        "é .*": "é .*",
    }
    values = [*known, *("".join(source.choices("/+#$%.2F\0é\U0010ffff", k=source.randrange(9))) for _ in range(200))]
    long = ["/" * 70_000 + "a", "/" * 70_000 + "b"]
    Records(site.server).produce("t", *(json.dumps({"v": each}) for each in values + long))
    subjects = [subject for subject, _ in device.take(len(values) + 2)]
    assert subjects[: len(known)] == [f"out/{level}" for level in known.values()]
    assert subjects[-1] != subjects[-2]
    assert subjects[-1][:-16] == "out/" + "%2F" * 341 + "%~"
    read_back = site(f"SELECT TO_BASE64(level) FROM sink WHERE _offset < {len(values)} ORDER BY _offset")
    assert read_back == site(f"SELECT TO_BASE64(v) FROM t WHERE _offset < {len(values)} ORDER BY _offset")


def test_headers_become_the_messages_and_properties_come_back(site):
    site("CREATE TABLE t (n INT) WITH ('subjects' = 'in', 'publish' = 'out')")
    device, worker = site.device("out"), site.worker().bind("headers", "out")
    headers = [
        ("a", b"x"),
        ("bin", b"\xff"),
        ("none", None),
        ("message.priority", b"high"),
        ("message.user-id", b"root"),
    ]
    Records(site.server).produce("t", record("1", headers=[*headers, ("message.id", b"m")]))
    named = {"content_type": "text/plain", "correlation_id": "c", "reply_to": "q", "priority": 3, "expiration": "90000"}
    worker.send("in", "2", **named)
    device.send("in", "3", ResponseTopic="answers/v1.2", UserProperty=[("k", "v")])
    (_, first, _), (_, second, _), _ = worker.take("headers", 3)
    assert first.headers == {
        "a": "x",
        "bin": b"\xff",
        "none": None,
        "message.priority": "high",
        "message.user-id": "root",
    }
    assert (first.message_id, first.user_id, first.timestamp) == ("m", None, NOON // 1000)
    assert {name: getattr(second, name) for name in named} == named
    third = [device.next() for _ in range(3)][2].properties
    assert (third.ResponseTopic, third.UserProperty) == ("answers/v1.2", [("k", "v")])
    worker.channel.queue_delete("headers")


def test_a_keyed_view_gives_upserts_and_clears_the_subject_that_a_row_had(site):
    site("""CREATE TABLE t (room STRING PRIMARY KEY NOT ENFORCED, n INT);
            CREATE MATERIALIZED VIEW v WITH ('publish' = 'out/{state}/{room}', 'publish-retain' = 'true') AS
            SELECT room, n, IF(n > 30, 'hot', 'mild') AS state FROM t WHERE n > 0""")
    device = site.device("out/#")
    for room, n in [("hall", 20), ("hall", 21), ("hall", 31), ("lab", 5), ("lab", 0)]:
        site(f"INSERT INTO t VALUES ('{room}', {n}); SELECT * FROM v")
    hot = ("out/hot/hall", {"room": "hall", "n": 31, "state": "hot"})
    assert [(subject, row and row["n"]) for subject, row in device.take(5)] == [
        ("out/mild/hall", 20),
        ("out/mild/hall", 21),
        ("out/mild/hall", None),
        ("out/hot/hall", 31),
        ("out/mild/lab", 5),
    ]
    deleted = device.next()
    assert (deleted.topic, deleted.payload) == ("out/mild/lab", b"")
    assert deleted.properties.UserProperty == [("weir.deleted-key", '{"room":"lab"}')]
    late = site.device("out/#")
    site("INSERT INTO t VALUES ('hall', 0)")
    assert late.take(2) == [hot, ("out/hot/hall", None)]


def test_a_view_without_a_key_gives_retractions(site):
    site("""CREATE TABLE t (k INT, n INT);
            CREATE MATERIALIZED VIEW v WITH ('publish' = 'out/{total}') AS SELECT SUM(n) AS total FROM t GROUP BY k""")
    device = site.device("out/#")
    site("INSERT INTO t VALUES (1, 100); SELECT * FROM v")
    site("INSERT INTO t VALUES (1, 30)")
    assert device.take(3) == [
        ("out/100", {"total": 100, "_op": "+I"}),
        ("out/100", {"total": 100, "_op": "-U"}),
        ("out/130", {"total": 130, "_op": "+U"}),
    ]


def test_updates_of_large_rows_are_not_parted(site):
    site("""CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, pad STRING);
            CREATE MATERIALIZED VIEW v WITH ('publish' = 'out/{k}') AS SELECT * FROM t""")
    device = site.device("out/#")
    for letter in "ab":
        site.copy("t", [(k, letter * 150_000) for k in range(3)])
        assert sorted((subject, row["pad"][0]) for subject, row in device.take(3)) == [
            (f"out/{k}", letter) for k in range(3)
        ]


def test_a_keyed_table_gives_deletes_and_passes_over_what_is_no_row(site):
    site("CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, n INT) WITH ('publish' = 'out/{id}')")
    device = site.device("out/#")
    records = ['{"id":7,"n":1}', '{"id":7,"n":"x"}', record(None, "7"), '{"id":8,"_op":"-D"}', '{"id":9}']
    Records(site.server).produce("t", *records)
    assert device.take(4) == [("out/7", {"id": 7, "n": 1}), ("out/7", None), ("out/8", None), ("out/9", {"id": 9})]
    assert '"t" does not publish some of its records' in site.server.stderr()


def test_a_debezium_event_is_one_message(site):
    site("CREATE TABLE t (id INT, room STRING) WITH ('format' = 'debezium-json', 'publish' = 'out/{room}')")
    device = site.device("out/#")
    a, b = {"id": 1, "room": "a"}, {"id": 1, "room": "b"}
    events = [{"before": a, "after": b, "op": "u"}, {"before": b, "after": None, "op": "d"}]
    Records(site.server).produce("t", json.dumps(events[0]), record(None, "1"), json.dumps(events[1]))
    assert device.take(2) == [("out/b", each) for each in events]


def test_only_committed_transactions_cross(site):
    site("CREATE TABLE t (n INT) WITH ('publish' = 'out/{n}');" + SINK.format(""))
    topic, first = Topic(site.server, "t"), Transactor(site.server)
    first.write(topic, 1, 2).abort()
    first.write(topic, 3)
    site("INSERT INTO t VALUES (4)")
    assert site("SELECT * FROM sink") == []
    first.write(topic, 5).commit()
    site.awaits("SELECT level FROM sink ORDER BY _offset", [("3",), ("4",), ("5",)])


def test_it_begins_after_the_rows_that_are_there(own_site):
    site, wire = own_site, Wire(own_site.server.kafka_port)
    assert create(wire, "t").error_code == 0
    Records(site.server).produce("t", "1")
    site(SINK.format("") + "; CREATE TABLE t (n INT) WITH ('publish' = 'out/{n}')")
    site.restart(site.server.kill)
    site("INSERT INTO t VALUES (2)")
    site.awaits("SELECT level FROM sink", [("2",)])
    site("ALTER TABLE t RESET ('publish')")
    site("INSERT INTO t VALUES (3)")
    site("ALTER TABLE t SET ('publish' = 'out/again-{n}')")
    site.restart(site.server.stop)
    assert grow(Wire(site.server.kafka_port), "t", 2).error_code == 0
    Records(site.server).produce("t", "4", partition=1)
    site.awaits("SELECT level FROM sink ORDER BY _offset", [("2",), ("again-4",)])
    assert grow(Wire(site.server.kafka_port), "t", 3).error_code == 0
    Records(site.server).produce("t", "5", partition=2)
    site.awaits("SELECT level FROM sink WHERE _offset > 1", [("again-5",)])


def test_a_new_view_gives_its_history_and_a_replacement_its_corrections(site):
    site("CREATE TABLE t (k STRING, n INT); INSERT INTO t VALUES ('a', 1), ('b', 2), ('b', -1), ('c', -5)")
    device = site.device("out/#")
    view = "CREATE OR REPLACE MATERIALIZED VIEW v {} AS SELECT k, SUM(n) AS n{} FROM t {} GROUP BY k"
    options = "WITH ('publish' = 'out/{k}')"

    def take(count):
        return {subject: row and row["n"] for subject, row in device.take(count)}

    site(view.format(options, "", ""))
    assert take(3) == {"out/a": 1, "out/b": 1, "out/c": -5}
    site(view.format(options, "", "WHERE n > 0"))
    assert take(2) == {"out/b": 2, "out/c": None}
    site(view.format(options, ", COUNT(*) AS c", "WHERE n > 0"))
    site("INSERT INTO t VALUES ('a', 10)")
    assert device.take(1) == [("out/a", {"k": "a", "n": 11, "c": 2})]
    site(view.format("", "", ""))
    site("INSERT INTO t VALUES ('a', 100)")
    site(view.format(options, "", ""))
    site("INSERT INTO t VALUES ('d', 7)")
    assert take(1) == {"out/d": 7}


def hold_up(site, source):
    """The sink's job is in micro-batches, so its publishers wait after the second row, until it is paused."""
    site(SINK.format(", 'max-lag' = '1', 'trigger-interval' = '3650 d'"))
    site("CREATE MATERIALIZED VIEW slow AS SELECT COUNT(*) FROM sink; SELECT * FROM slow")
    eventually(lambda: site("SELECT state FROM weir.jobs WHERE name = 'slow'") == [("running",)])
    site(source)
    site("INSERT INTO t VALUES (1), (2)")
    sink = Topic(site.server, "sink")
    eventually(lambda: len(sink.values()) == 2)
    return sink


def test_retention_spares_what_waits_to_be_published(site):
    sink = hold_up(site, "CREATE TABLE t (n INT) WITH ('publish' = 'out/{n}')")
    topic = Topic(site.server, "t")
    assert replace(topic.wire, "t", {"retention.ms": "1", "segment.bytes": "14"}).error_code == 0
    for n in range(3, 6):
        site(f"INSERT INTO t VALUES ({n})")
    eventually(lambda: topic.list_offset(-2)[1] == 2, "retention")
    assert len(sink.values()) == 2
    site("PAUSE slow")
    site.awaits("SELECT level FROM sink ORDER BY _offset", [(str(n),) for n in range(1, 6)])


def test_a_replacement_with_other_columns_waits_for_the_old_rows(site):
    view = "CREATE OR REPLACE MATERIALIZED VIEW v WITH ('publish' = 'out/{%s}') AS SELECT %s FROM t"
    hold_up(site, "CREATE TABLE t (n INT);" + view % ("n", "n"))
    site("INSERT INTO t VALUES (3); SELECT * FROM v")
    with ThreadPoolExecutor() as pool:
        replacing = pool.submit(site.server.sql, view % ("s", "'x' || CAST(n AS STRING) AS s"))
        is_held = not wait([replacing], 0.2).done
        site("PAUSE slow")
        assert (is_held, replacing.result()) == (True, [])
    site("INSERT INTO t VALUES (4)")
    site.awaits("SELECT level FROM sink ORDER BY _offset", [("1",), ("2",), ("3",), ("x4",)])


def test_a_large_commit_crosses_whole_and_in_order(site):
    site("CREATE TABLE t (n INT) WITH ('publish' = 'out/{n}');" + SINK.format(""))
    site.copy("t", [(n,) for n in range(20_000)])
    eventually(lambda: site.one("SELECT COUNT(*) FROM sink") == 20_000)
    assert site("SELECT * FROM sink WHERE CAST(level AS INT) <> _offset") == []


def test_a_table_does_not_store_its_own_messages(site):
    site("CREATE TABLE t (n INT) WITH ('subjects' = 'out/#', 'publish' = 'out/{n}')")
    device = site.device("out/1", "out/2")
    device.send("out/first", "1")
    site("INSERT INTO t VALUES (2)")
    assert device.take(2) == [("out/1", 1), ("out/2", {"n": 2})]
    assert site("SELECT n FROM t ORDER BY n") == [(1,), (2,)]


@pytest.mark.parametrize(
    "objects",
    [
        "CREATE TABLE a (n INT) WITH ('subjects' = 'dead/a', 'publish' = 'out/a')",
        """CREATE TABLE a (n INT) WITH ('subjects' = 'dead/a');
           CREATE MATERIALIZED VIEW v WITH ('publish' = 'out/a') AS SELECT * FROM a""",
        """CREATE TABLE a (n INT) WITH ('subjects' = 'dead/b', 'publish' = 'out/a');
           CREATE TABLE b (n INT) WITH ('subjects' = 'dead/a', 'publish' = 'out/b')""",
    ],
    ids=["itself", "view", "two-queues"],
)
def test_dead_letters_do_not_go_round_through_tables(site, objects):
    """A letter enters all of its tables in one commit, so `a` would have any that the archive has."""
    site(objects + "; CREATE TABLE archive (n INT) WITH ('subjects' = 'dead/#')")
    worker = site.worker()
    for name in "ab":
        dead = {"x-dead-letter-exchange": "amq.topic", "x-dead-letter-routing-key": f"dead.{name}"}
        worker.bind(name, f"out.{name}", **dead, **{"x-max-length": 0})
    site("INSERT INTO a VALUES (1)")
    eventually(lambda: site.one("SELECT COUNT(*) FROM archive") >= objects.count("'publish'"))
    assert site("SELECT n FROM a") == [(1,)]
    site("DROP QUEUE a; DROP QUEUE b")


def test_a_row_that_a_consumer_rejects_may_come_back(site):
    site("CREATE TABLE t (n INT) WITH ('subjects' = 'out', 'publish' = 'out')")
    worker = site.worker().bind("retry", "out", **{"x-dead-letter-exchange": "amq.topic"})
    site("INSERT INTO t VALUES (1)")
    delivery = eventually(lambda: worker.channel.basic_get("retry")[0])
    worker.channel.basic_reject(delivery.delivery_tag, requeue=False)
    site.awaits("SELECT n FROM t", [(1,), (1,)])
    site("DROP QUEUE retry")


def test_circles_are_refused_by_whichever_statement_would_close_them(site):
    site("""CREATE TABLE a (n INT) WITH ('subjects' = 'a/+/x');
            CREATE TABLE b (n INT) WITH ('publish' = 'a/{n}/x');
            CREATE MATERIALIZED VIEW v WITH ('publish' = 'c/id-{n}') AS SELECT * FROM a""")
    circle = 'would feed itself for ever, since the \'subjects\' of "{}" match what "{}" publishes'.format
    site.refuses("INSERT INTO b SELECT * FROM v", circle("a", "b"))
    site.refuses("ALTER TABLE a SET ('subjects' = 'c/id-7')", circle("a", "v"))
    site.refuses("ALTER TABLE b SET ('subjects' = '#')", circle("b", "v"))
    site.refuses("CREATE MATERIALIZED VIEW w WITH ('publish' = '{n}/b/x') AS SELECT * FROM v", circle("a", "w"))
    site.refuses(
        "CREATE OR REPLACE MATERIALIZED VIEW v WITH ('publish' = 'a/b/x') AS SELECT * FROM a", circle("a", "v")
    )
    site("ALTER TABLE a SET ('subjects' = 'c/7, c, c/+/+, a/#')")


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ("'publish' = 'out/{rom}'", ["'publish': the table has no column \"rom\"", "room"]),
        ("'publish' = 'out/+'", ["cannot publish to 'out/+'", "no wildcards"]),
        ("'publish' = 'out/#'", ["no wildcards"]),
        ("'publish' = 'out/{room'", ["in braces"]),
        ("'publish' = 'out/{}'", ["in braces"]),
        ("'publish' = 'out/{room}{n}'", ["may name one column"]),
        ("'publish' = '$SYS/{room}'", ["the server's own"]),
        ("'publish' = ''", ["Write a subject"]),
        (f"'publish' = '{'a/' * 32}'", ["at most 32 levels"]),
        ("'publish' = 'out/{n}'", ['"n", which is outside the PRIMARY KEY', "publish a materialized view"]),
        ("'publish-retain' = 'true'", ["'publish-retain' needs 'publish'"]),
        ("'publish' = 'out', 'connector' = 'blackhole'", ["'publish' is not supported outside a server's topic"]),
    ],
    ids=range(12),
)
def test_refusals(site, options, phrases):
    site.refuses(f"CREATE TABLE t (room STRING PRIMARY KEY NOT ENFORCED, n INT) WITH ({options})", *phrases)


def test_the_columns_of_a_subject_must_stay(site):
    site("CREATE TABLE t (room STRING, n INT) WITH ('publish' = 'out/{room}')")
    site.refuses("ALTER TABLE t DROP COLUMN room", "'publish': the table has no column \"room\"")
    site.refuses("CREATE MATERIALIZED VIEW v WITH ('publish' = '{room}') AS SELECT n FROM t", "the view has no column")
