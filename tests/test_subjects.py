"""'subjects': a table stores the messages that match, and SQL and Kafka clients read them."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from kafka_data import Topic
from kafka_transactions import Transactor
from records import NOON, Records, record
from serving import TIMEOUT_SECONDS, eventually
from viewing import Client

READINGS = """CREATE TABLE readings (
    degrees DOUBLE, subject STRING METADATA, room STRING METADATA FROM 'subject.2'
) WITH ('subjects' = 'sensors/+/temp')"""


def test_both_protocols_fill_one_table(site):
    site(READINGS)
    device, worker = site.device(), site.worker()
    device.send("sensors/hall/temp", "18.5")
    device.send("sensors/hall/humidity", "40")
    device.send("sensors/v1.2/temp", '{"degrees": 19}', qos=2)
    worker.send("sensors.lab.temp", "21")
    worker.send("sensors.a+b#/c.temp", "22")
    worker.send("sensors.lab.temp", "23", exchange="amq.direct")
    assert site("SELECT * FROM readings ORDER BY _offset") == [
        (18.5, "sensors/hall/temp", "hall"),
        (19, "sensors/v1.2/temp", "v1.2"),
        (21, "sensors/lab/temp", "lab"),
        (22, "sensors/a%2Bb%23.c/temp", "a+b#.c"),
    ]
    device.client.publish("sensors//temp", "0", qos=0)
    site.awaits("SELECT room FROM readings WHERE degrees = 0", [("",)])


@pytest.mark.parametrize(
    ("filters", "stored"),
    [
        ("a/+, b/#", ["a/1", "b", "b/1/2"]),
        (" a/1 ;a/+;\n#", ["a/1", "b", "b/1/2", "c,d", "e f"]),
        (r"c\,d, e f", ["c,d", "e f"]),
    ],
    ids=["commas", "overlapping", "escaped"],
)
def test_each_message_is_stored_once_whichever_filters_match(site, filters, stored):
    site(f"CREATE TABLE t (n INT, subject STRING METADATA) WITH ('subjects' = '{filters}')")
    device = site.device()
    for subject in ["a/1", "b", "b/1/2", "c,d", "e f"]:
        device.send(subject, "1")
    assert site("SELECT subject FROM t ORDER BY _offset") == [(each,) for each in stored]


def test_a_subject_stays_in_order_in_one_partition_with_rows_from_sql(site):
    site("CREATE TABLE t (n INT, subject STRING METADATA) WITH ('subjects' = 's/+', 'partitions' = '4')")
    device = site.device()
    for n in range(200):
        device.start_sending(f"s/{n % 8}", str(n))
    for _ in range(200):
        device.await_ack()
    site.copy("t", [(n, f"s/{n % 8}") for n in range(200, 208)])
    rows = site("SELECT subject, _partition, n FROM t ORDER BY subject, _offset")
    assert [n for *_, n in rows] == [n for first in range(8) for n in range(first, 208, 8)]
    assert len({row[:2] for row in rows}) == 8
    assert len({row[1] for row in rows}) > 1


def test_the_subject_is_the_key_whoever_wrote_it(site):
    site("""CREATE TABLE t (n INT, subject STRING METADATA, unit INT METADATA FROM 'subject.2',
                            rest STRING METADATA FROM 'Subject.3') WITH ('subjects' = 's/#')""")
    site("INSERT INTO t VALUES (1, 's/7/50%'), (2, NULL), (3, 's')")
    Records(site.server).produce("t", record("4", "s/%null/%empty"), record("5", "s/8/%FF"), record("6", "s/x"))
    assert site("SELECT n, unit, rest FROM t ORDER BY n") == [
        (1, 7, "50%"),
        (2, None, None),
        (3, None, None),
        (4, None, ""),
        (5, 8, "%FF"),
    ]
    assert "x" in site.notices[-1]
    assert site("SELECT SUBJECT_LEVEL('', 1), SUBJECT_LEVEL('a/', 2), SUBJECT_LEVEL('a', 0)") == [("", "", None)]


def test_headers_and_properties_reach_kafka_and_sql(site):
    site("""CREATE TABLE t (n INT, headers MAP<STRING, BYTES> METADATA, sent TIMESTAMP_LTZ(3) METADATA FROM 'timestamp')
            WITH ('subjects' = 'in')""")
    site.device().send(
        "in",
        "1",
        UserProperty=[("a", "x"), ("a", "")],
        ContentType="text/plain",
        CorrelationData=b"\xff\x00",
        ResponseTopic="answers/v1.2",
        MessageExpiryInterval=60,
        PayloadFormatIndicator=1,
    )
    typed = {"n": 7, "yes": True, "none": None, "list": [1, "b"]}
    named = {"content_encoding": "identity", "message_id": "m", "type": "reading", "app_id": "app", "reply_to": "q"}
    site.worker().send("in", "2", headers=typed, priority=3, timestamp=NOON // 1000, **named)
    first, second = Topic(site.server, "t").records()
    assert (first.key, first.value, second.timestamp) == (b"in", b"1", NOON)
    assert first.headers == [
        ("a", b"x"),
        ("a", b""),
        ("content-type", b"text/plain"),
        ("message.correlation-id", b"\xff\x00"),
        ("message.response-topic", b"answers/v1.2"),
        ("message.ttl", b"60000"),
        ("message.is-text", b"true"),
    ]
    assert dict(second.headers) == {
        "n": b"7",
        "yes": b"true",
        "none": None,
        "list": b'[1,"b"]',
        "message.content-encoding": b"identity",
        "message.id": b"m",
        "message.type": b"reading",
        "message.app-id": b"app",
        "message.reply-to": b"q",
        "message.priority": b"3",
    }
    assert site("SELECT headers['message.id'], sent FROM t WHERE n = 2") == [
        (b"m", datetime(2026, 3, 2, 12, tzinfo=UTC))
    ]


def test_an_empty_message_is_stored_and_deletes_nothing(site):
    site("""CREATE TABLE latest (id STRING PRIMARY KEY NOT ENFORCED, n INT) WITH ('subjects' = '+');
            CREATE TABLE bodies (body STRING) WITH ('subjects' = '+', 'format' = 'raw')""")
    device = site.device()
    device.send("a", '{"id": "a", "n": 1}')
    device.send("b", '{"id": "a", "n": 2}')
    device.send("a", "", retain=True)
    assert site("SELECT * FROM latest") == [("a", 2)]
    assert "the record is empty" in site.notices[-1]
    assert site("SELECT body FROM bodies WHERE _offset = 2") == [("",)]


def test_the_filters_follow_the_catalog_and_outlast_restarts(own_site):
    site, sent = own_site, iter(range(100))

    def send_and_list():
        device, n = site.device(), next(sent)
        device.send("a", str(n))
        device.send("b", str(n))
        return "".join(each for (each,) in site(f"SELECT subject FROM t WHERE n = {n} ORDER BY _offset"))

    table = "TABLE t (n INT, subject STRING METADATA)"
    site(f"CREATE {table}")
    assert send_and_list() == ""
    site("ALTER TABLE t SET ('subjects' = 'a')")
    assert send_and_list() == "a"
    site.restart(site.server.kill)
    assert send_and_list() == "a"
    site(f"CREATE OR REPLACE {table} WITH ('subjects' = '+')")
    assert send_and_list() == "ab"
    site("ALTER TABLE t RESET ('subjects')")
    assert send_and_list() == ""
    site("ALTER TABLE t SET ('subjects' = 'b')")
    site.restart(site.server.stop)
    assert send_and_list() == "b"
    site(f"DROP TABLE t; CREATE {table}")
    assert send_and_list() == ""


def test_changing_the_filters_under_load_loses_and_repeats_nothing(site):
    site("CREATE TABLE t (n INT) WITH ('subjects' = 'a/+')")
    device = site.device()
    for n in range(600):
        device.start_sending("a/b", str(n))
        if n % 50 == 0:
            site(f"ALTER TABLE t SET ('subjects' = '{['a/#, +/b', 'a/b'][n % 100 == 0]}')")
    for _ in range(600):
        device.await_ack()
    assert site("SELECT n FROM t ORDER BY _offset") == [(n,) for n in range(600)]


def test_max_lag_makes_publishers_wait(site):
    """A job in micro-batches is behind until it is read."""
    site("""CREATE TABLE t (n INT) WITH ('subjects' = 'in', 'max-lag' = '1', 'trigger-interval' = '3650 d');
            CREATE MATERIALIZED VIEW total AS SELECT SUM(n) AS n FROM t; SELECT * FROM total""")
    eventually(lambda: site("SELECT state FROM weir.jobs") == [("running",)])
    device, worker, topic = site.device(), site.worker(), Topic(site.server, "t")
    device.send("in", "1")
    worker.send("in", "10")
    with ThreadPoolExecutor() as pool:
        held = [pool.submit(device.send, "in", "100"), pool.submit(worker.send, "in", "1000")]
        bystander = site.device()
        for _ in range(20):
            bystander.send("elsewhere", "")
        is_held = not any(each.done() for each in held) and topic.values() == [b"1", b"10"]
        site("PAUSE total")
        assert [each.result() for each in held] == [None, None]
    assert is_held
    assert site.one("SELECT SUM(n) FROM t") == 1111


def test_three_bare_readings_give_their_window_with_no_fourth(site):
    """Nothing is tuned, so it takes the usual 'idle-timeout'. The windows may part the readings."""
    site("""CREATE TABLE readings (degrees DOUBLE, ts TIMESTAMP_LTZ(3) METADATA FROM 'arrival',
            WATERMARK FOR ts AS ts) WITH ('subjects' = 'sensors/+/temp');
            CREATE MATERIALIZED VIEW averages AS SELECT window_end, COUNT(*) AS n, AVG(degrees) AS degrees
            FROM tumble(readings, ts, INTERVAL '1' SECOND) GROUP BY window_start, window_end""")
    for degrees in ("20", "21.5", "26"):
        command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(site.server.mqtt_port), "-t", "sensors/hall/temp"]
        subprocess.run([*command, "-m", degrees], check=True, timeout=TIMEOUT_SECONDS)
    eventually(lambda: site.one("SELECT SUM(n) FROM averages") == 3)
    assert site.one("SELECT SUM(n * degrees) / 3 FROM averages") == pytest.approx(22.5)


@pytest.mark.parametrize("key", ["arrival", "timestamp"])
def test_readings_of_one_millisecond_are_not_late_and_the_clock_ends_their_window(site, key):
    """Each millisecond is a window's last. The job is made afterwards, so only the clock can close the final one."""
    site(f"""CREATE TABLE t (n INT, ts TIMESTAMP(3) METADATA FROM '{key}', WATERMARK FOR ts AS ts)
             WITH ('subjects' = 'in', 'idle-timeout' = '1 ms')""")
    device = site.device()
    for _ in range(100):
        device.start_sending("in", "1")
    for _ in range(100):
        device.await_ack()
    site("""CREATE MATERIALIZED VIEW sums AS SELECT window_end, SUM(n) AS n
            FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '0.001' SECOND)) GROUP BY window_start, window_end""")
    late = "SELECT rows_late FROM weir.jobs WHERE name = 'sums'"
    eventually(lambda: site.one("SELECT SUM(n) FROM sums") == 100 or site.one(late))
    assert site.one("SELECT SUM(n) FROM sums") == 100


def test_the_clock_does_not_pass_a_reading_that_waits_to_be_read(site):
    """An open transaction keeps the second from the job until long after its window."""
    site("""CREATE TABLE t (n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'arrival',
            WATERMARK FOR ts AS ts) WITH ('subjects' = 'in', 'idle-timeout' = '1 ms');
            CREATE MATERIALIZED VIEW sums AS SELECT window_end, SUM(n) AS n
            FROM tumble(t, ts, INTERVAL '0.01' SECOND) GROUP BY window_start, window_end""")
    device = site.device()
    device.send("in", "1")
    site.awaits("SELECT n FROM sums", [(1,)])
    transaction = Transactor(site.server).write(Topic(site.server, "t"), 10)
    device.send("in", "100")
    time.sleep(0.03)
    transaction.commit()
    eventually(lambda: site.one("SELECT SUM(n) FROM sums") == 111 or site("SELECT * FROM weir.late_rows"))
    assert site.one("SELECT SUM(n) FROM sums") == 111


@pytest.mark.parametrize(
    ("rest", "phrases"),
    [
        (") WITH ('subjects' = 'a/b+')", ["'a/b+' is no filter", "+ is a whole level"]),
        (") WITH ('subjects' = 'a/#/b')", ["'a/#/b' is no filter"]),
        (") WITH ('subjects' = 'a,,b')", ["'' is no filter"]),
        (") WITH ('subjects' = '')", ["'' is no filter"]),
        (") WITH ('subjects' = 'sensors.*.temp')", ["Write + for any one level"]),
        (") WITH ('subjects' = 'sensors/{room}')", ["METADATA FROM 'subject.2'"]),
        (") WITH ('subjects' = '$share/g/a')", ["shares none"]),
        (") WITH ('subject' = 'a')", ["subjects"]),
        (") WITH ('subjects' = 'a', 'connector' = 'blackhole')", ["'subjects' is not supported outside a server's"]),
        (", s STRING METADATA FROM 'subject.0')", ["'subject.0' is not supported", "from 'subject.1' on"]),
    ],
    ids=range(10),
)
def test_refusals(site, rest, phrases):
    site.refuses(f"CREATE TABLE t (n INT{rest}", *phrases)


def test_it_is_refused_where_it_would_do_nothing(site, weir):
    site("CREATE TABLE t (n INT) WITH ('subjects' = 'a')")
    site.refuses("SELECT * FROM t /*+ OPTIONS('subjects' = 'b') */", "a hint that changes 'subjects'")
    site.refuses("CREATE MATERIALIZED VIEW v WITH ('subjects' = 'a') AS SELECT * FROM t", "subjects")
    for option in ("subjects", "publish"):
        result = weir("run", "-e", f"CREATE TABLE t (n INT) WITH ('{option}' = 'a')")
        assert result.code == 2
        assert f"the option '{option}' is not supported outside a server's topic" in result.err


def test_both_options_take_rights_on_their_subjects(serve):
    server = serve(env={"WEIR_ADMIN_PASSWORD": "correct horse"})
    server.sql("""CREATE USER ann PASSWORD 'battery staple'; GRANT ADMINISTER ON 't*' TO ann;
                  GRANT READ ON 'sensors/*' TO ann; GRANT WRITE ON 'alerts/*' TO ann; GRANT WRITE ON '*room*' TO ann""")
    ann = Client(server, user="ann", password="battery staple")
    ann.refuses("CREATE TABLE t (room STRING) WITH ('subjects' = 'sensors/#, +/temp')", 'may not read "+/temp"')
    ann("CREATE TABLE t (room STRING) WITH ('subjects' = 'sensors/#', 'publish' = 'alerts/{room}')")
    ann.refuses("ALTER TABLE t SET ('subjects' = '#')", 'may not read "#"')
    ann.refuses("ALTER TABLE t SET ('publish' = 'x/{room}')", 'may not write "x/+"')
    ann.refuses("CREATE MATERIALIZED VIEW tv WITH ('publish' = 'x') AS SELECT * FROM t", 'may not write "x"')
