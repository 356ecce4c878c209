"""Queues, exchanges and bindings in SQL, and the system tables of messaging, beside real AMQP and MQTT clients."""

import contextlib
import itertools
import json
import signal

import paho.mqtt.client as mqtt
import pika
import psycopg
import pytest
from psycopg import errors

import amqp1_client
from serving import eventually

ADMIN = {"WEIR_ADMIN_PASSWORD": "secret"}
PERSISTENT = pika.BasicProperties(delivery_mode=2)


@contextlib.contextmanager
def amqp(server, user="guest"):
    login = pika.PlainCredentials(user, "secret")
    with pika.BlockingConnection(pika.ConnectionParameters(server.host, server.amqp_port, credentials=login)) as client:
        channel = client.channel()
        channel.confirm_delivery()
        yield channel


@contextlib.contextmanager
def subscriber(server, client_id, *filters, user=None):
    """A persistent MQTT session."""
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id, clean_session=False)
    if user:
        client.username_pw_set(user, "secret")
    granted = []
    client.on_subscribe = lambda *answer: granted.append(answer)
    client.connect(server.host, server.mqtt_port)
    client.subscribe([(each, 1) for each in filters])
    eventually(lambda: client.loop(0.01) == 0 and granted)
    try:
        yield client
    finally:
        client.disconnect()


def bodies(channel, queue):
    return [body for _, _, body in iter(lambda: channel.basic_get(queue, auto_ack=True), (None, None, None))]


def notices(server, sql):
    said = []
    with server.connect() as connection:
        connection.add_notice_handler(lambda notice: said.append(notice.message_primary))
        connection.execute(sql)
    return said


def test_what_sql_declares_lasts_and_routes(server):
    server.sql("""
        CREATE EXCHANGE orders WITH ('type' = 'Topic', 'alternate-exchange' = 'rest');
        CREATE EXCHANGE rest WITH ('type' = 'fanout');
        CREATE EXCHANGE papers WITH ('type' = 'headers', 'internal' = TRUE);
        CREATE QUEUE eu.Paid; CREATE QUEUE eu.paid; CREATE QUEUE 'left-over'; CREATE QUEUE hot;
        BIND QUEUE eu.Paid TO EXCHANGE orders KEY 'eu.*.paid';
        BIND EXCHANGE papers TO EXCHANGE orders KEY 'papers';
        BIND QUEUE eu.paid TO EXCHANGE papers WITH ('x-match' = 'all', format = 'pdf', pages = 1);
        BIND QUEUE "left-over" TO EXCHANGE rest;
        BIND QUEUE hot TO SUBJECTS 'rooms/+/hot'""")
    server.kill()
    server.start()
    assert server.sql("SHOW BINDINGS") == [
        ("amq.topic", "hot", "queue", None, "rooms/+/hot", None, True),
        ("orders", "eu.Paid", "queue", "eu.*.paid", None, None, True),
        ("orders", "papers", "exchange", "papers", None, None, True),
        ("papers", "eu.paid", "queue", "", None, '{"x-match":"all","format":"pdf","pages":1}', True),
        ("rest", "left-over", "queue", "", None, None, True),
    ]
    assert server.sql("SHOW EXCHANGES LIKE '%ers'")[1:] == [
        ("orders", "topic", True, False, False, '{"alternate-exchange":"rest"}'),
        ("papers", "headers", True, False, True, None),
    ]
    with amqp(server) as channel:
        channel.queue_declare("hot", durable=True)
        channel.exchange_declare("rest", "fanout", durable=True)
        channel.basic_publish("orders", "eu.no.paid", b"paid")
        channel.basic_publish("orders", "us", b"other")
        channel.basic_publish("amq.topic", "rooms.1.hot", b"hot")
        for pages in (1, "1"):
            headers = pika.BasicProperties(headers={"format": "pdf", "pages": pages})
            channel.basic_publish("orders", "papers", repr(pages).encode(), headers)
        assert [bodies(channel, queue) for queue in ("eu.Paid", "eu.paid", "hot")] == [[b"paid"], [b"1"], [b"hot"]]
        assert bodies(channel, "left-over")[0] == b"other"


def test_options_are_the_arguments_that_clients_give(shared_server):
    create = """CREATE QUEUE IF NOT EXISTS limited WITH ('message-ttl' = '2 min', 'Max-Length' = 1,
        'overflow' = 'DROP-HEAD', 'max-length-bytes' = '1 kb', 'dead-letter-exchange' = '',
        'single-active-consumer' = TRUE)"""
    arguments = {"x-message-ttl": 120_000, "x-max-length": 1, "x-overflow": "drop-head", "x-max-length-bytes": 1024}
    arguments |= {"x-dead-letter-exchange": "", "x-single-active-consumer": True}
    assert notices(shared_server, create) == []
    assert json.loads(shared_server.sql("SHOW QUEUES LIKE 'limited'")[0][-1]) == arguments
    with amqp(shared_server) as channel:
        channel.queue_declare("limited", durable=True, arguments=arguments)
    assert notices(shared_server, create) == ['The queue "limited" exists already.']
    assert 'differs in "x-message-ttl"' in notices(shared_server, "CREATE QUEUE IF NOT EXISTS limited")[0]


@pytest.mark.parametrize(
    ("sql", "text"),
    [
        ("CREATE QUEUE q WITH ('mesage-ttl' = '1 s')", "(?s)has no option 'mesage-ttl'.*Did you mean .message-ttl"),
        ("CREATE QUEUE q WITH ('message-ttl' = 'soon')", "takes a duration"),
        ("CREATE QUEUE q WITH ('max-priority' = 256)", "at most 255"),
        ("CREATE QUEUE amq.q", "the server's own"),
        ("CREATE QUEUE ''", "1 to 255 bytes"),
        ("CREATE EXCHANGE e WITH ('type' = 'topics')", "cannot be 'topics'"),
        ("CREATE EXCHANGE amq.direct", "already exists"),
        ("DROP EXCHANGE amq.topic CASCADE", "the server's own"),
        ("DROP QUEUE q", 'there is no queue "q"'),
        ("PURGE QUEUE q", 'there is no queue "q"'),
        ("PURGE SUBSCRIPTION 'mqtt/q'", 'there is no subscription "mqtt/q"'),
        ("BIND EXCHANGE amq.fanout TO EXCHANGE e", 'there is no exchange "e"'),
        ("BIND EXCHANGE amq.fanout TO EXCHANGE amq.direct", "needs a KEY"),
        ("BIND EXCHANGE amq.direct TO EXCHANGE amq.fanout KEY 'k'", "takes no KEY"),
        ("BIND EXCHANGE amq.direct TO EXCHANGE amq.topic KEY 'k' WITH (a = 1)", "takes no headers"),
        ("BIND EXCHANGE amq.direct TO EXCHANGE amq.headers WITH (a = 1e999)", "out of range"),
        ("BIND EXCHANGE amq.direct TO SUBJECTS 'a/#/b'", "is no filter"),
        ("UNBIND EXCHANGE amq.direct FROM SUBJECTS 'a'", "has no such binding"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(shared_server, sql, text):
    count = "SELECT COUNT(*) FROM weir.audit"
    before = shared_server.sql(count)
    with pytest.raises(psycopg.Error, match=text):
        shared_server.sql(sql)
    assert shared_server.sql(count) == before


def test_purge_unbind_and_drop(server):
    backlog = "SELECT ready, ready_bytes, unacknowledged FROM weir.queues"
    with amqp(server) as channel:
        channel.exchange_declare("e", "headers", durable=True)
        channel.queue_declare("q", durable=True)
        channel.queue_bind("q", "e", "k", {"b": 2, "a": 1 << 40})
        channel.queue_bind("q", "e", "other")
        for _ in range(3):
            channel.basic_publish("", "q", b"12345", PERSISTENT)
        channel.basic_get("q")
        assert server.sql(backlog) == [(2, 10, 1)]
        assert notices(server, "PURGE QUEUE q") == ["Removed 2 messages."]
        server.sql(f"UNBIND QUEUE q FROM EXCHANGE e KEY 'k' WITH (a = {1 << 40}, b = 2)")
    server.kill()
    server.start()
    assert server.sql(backlog) == [(1, 5, 0)]
    assert server.sql("SELECT routing_key FROM weir.bindings") == [("other",)]
    with amqp(server) as channel:
        channel.basic_consume("q", lambda *_: None)
        for what in ("QUEUE q", "EXCHANGE e"):
            with pytest.raises(psycopg.Error, match=r"(?s)is in use.*Add CASCADE"):
                server.sql(f"DROP {what}")
        server.sql("DROP EXCHANGE e CASCADE; DROP QUEUE q CASCADE")
        eventually(lambda: channel.connection.process_data_events() or not channel.consumer_tags)
    assert len(notices(server, "DROP QUEUE IF EXISTS q; UNBIND IF EXISTS QUEUE q FROM EXCHANGE e")) == 2
    assert server.sql("SHOW QUEUES") == []
    audit = server.sql("SELECT action, object, statement FROM weir.audit ORDER BY _offset")
    assert [row[:2] for row in audit] == [("PURGE", "q"), ("UNBIND", "q"), ("DROP EXCHANGE", "e"), ("DROP QUEUE", "q")]
    assert audit[0][2] == "PURGE QUEUE q"


def test_a_script_runs_each_statement_once(serve):
    script = "CREATE QUEUE q; PURGE QUEUE q; CREATE QUEUE gone; DROP QUEUE IF EXISTS later;"
    server = serve(init=script)
    server.sql("DROP QUEUE gone; CREATE QUEUE later")
    with amqp(server) as channel:
        channel.basic_publish("", "q", b"kept", PERSISTENT)
    server.kill()
    server.args[0].write_text(script.replace("gone", "Gone"))
    server.start()
    assert server.sql("SELECT name, ready FROM weir.queues ORDER BY name") == [("Gone", 0), ("later", 0), ("q", 1)]


def test_a_script_that_is_killed_at_any_write_goes_on(serve, fault, tmp_path):
    """None of its statements could run twice."""
    server = serve(init="")
    server.stop()
    server.args[0].write_text("CREATE QUEUE a; CREATE QUEUE b; DROP QUEUE a")
    for at in itertools.count(1):
        server.data_dir = tmp_path / f"killed{at}"
        server.env = fault("kill", "write */journal*", at)
        try:
            server.start()
        except AssertionError:
            assert server.process.returncode == -signal.SIGKILL
        else:
            break
        server.env = {}
        server.start()
        assert server.sql("SELECT name FROM weir.queues") == [("b",)]
        assert server.sql("SELECT COUNT(DISTINCT statement) FROM weir.audit") == [(3,)]
        server.kill()
    server.kill()
    assert at > 3


def test_subscriptions_consumers_and_clients(server):
    listed = "SELECT name, filter, ready, connected, durable FROM weir.subscriptions ORDER BY filter"
    with amqp(server) as channel:
        channel.queue_declare("q")
        channel.queue_bind("q", "amq.direct", b"\xffkey", {"raw": b"\xff"})
        channel.basic_consume("q", lambda *_: None, consumer_tag="worker")
        assert server.sql("SELECT routing_key, arguments, durable FROM weir.bindings") == [
            ("\\xffkey", '{"raw":"/w=="}', False)
        ]
        with subscriber(server, "dev", "a/+", "b/#"):
            assert server.sql(listed) == [("mqtt/dev", "a/+", 0, True, True), ("mqtt/dev", "b/#", 0, True, True)]
            assert server.sql(
                """SELECT source, source_kind, LEFT(protocol, 4), address LIKE '127.0.0.1%' FROM weir.consumers
                JOIN weir.clients USING (connection_id) WHERE tag = 'worker' OR name = 'dev' ORDER BY 1"""
            ) == [("mqtt/dev", "subscription", "MQTT", True), ("q", "queue", "AMQP", True)]
        eventually(lambda: server.sql("SELECT COUNT(*) FROM weir.clients") == [(1,)])
        channel.basic_publish("amq.topic", "a.1", b"missed", PERSISTENT)
        assert server.sql("SELECT published FROM weir.clients") == [(1,)]
    assert server.sql(listed)[0] == ("mqtt/dev", "a/+", 1, False, True)
    assert notices(server, "PURGE SUBSCRIPTION 'mqtt/dev'") == ["Removed 1 message."]
    assert server.sql(listed)[0] == ("mqtt/dev", "a/+", 0, False, True)


def test_rights_decide_what_is_done_and_seen(serve):
    init = """CREATE USER ann PASSWORD 'secret'; CREATE USER bob PASSWORD 'secret';
        GRANT ADMINISTER ON 'ann*' TO ann; GRANT READ, WRITE ON 'a*' TO bob; GRANT READ ON 'bob*' TO bob;
        CREATE EXCHANGE hidden WITH ('type' = 'fanout'); CREATE QUEUE other;
        CREATE QUEUE ann.jobs; BIND QUEUE ann.jobs TO EXCHANGE hidden; BIND QUEUE other TO SUBJECTS 'ann/#'"""
    server = serve(init=init, env=ADMIN)
    with server.connect("ann", "secret") as ann, server.connect("bob", "secret") as bob, server.connect() as admin:

        def seen(column, table):
            sql = f"SELECT {column} FROM weir.{table} ORDER BY 1"
            return [[value for (value,) in each.execute(sql)] for each in (ann, bob, admin)]

        ann.execute("BIND QUEUE ann.jobs TO SUBJECTS 'ann/#'; PURGE QUEUE ann.jobs")
        for who, sql in [
            (bob, "PURGE QUEUE ann.jobs"),
            (bob, "CREATE QUEUE bob"),
            (ann, "DROP QUEUE IF EXISTS other"),
            (ann, "BIND QUEUE ann.jobs TO SUBJECTS '#'"),
            (ann, "BIND QUEUE ann.jobs TO EXCHANGE hidden"),
            (ann, "CREATE QUEUE ann.more WITH ('dead-letter-exchange' = 'hidden')"),
            (ann, "PURGE SUBSCRIPTION 'ann'"),
        ]:
            with pytest.raises(errors.InsufficientPrivilege):
                who.execute(sql)
        assert seen("name", "exchanges WHERE name = 'hidden'") == [[], [], ["hidden"]]
        assert seen("destination", "bindings") == [["ann.jobs"], ["ann.jobs"], ["ann.jobs", "ann.jobs", "other"]]
        with amqp(server, "ann") as channel, subscriber(server, "dev", "ann/a", "bob/b", user="bob"):
            private = channel.queue_declare("", exclusive=True).method.queue
            channel.basic_consume(private, lambda *_: None)
            assert seen("name", "queues") == [[private, "ann.jobs"], ["ann.jobs"], [private, "ann.jobs", "other"]]
            assert seen("source", "consumers") == [[private], ["mqtt/dev"], [private, "mqtt/dev"]]
            assert seen("filter", "subscriptions") == [["ann/a"], ["ann/a", "bob/b"], ["ann/a", "bob/b"]]
            assert seen("user_name", "clients") == [["ann"], ["bob"], ["ann", "bob"]]
            with pytest.raises(psycopg.Error, match="exclusive to another connection"):
                admin.execute(f'DROP QUEUE "{private}" CASCADE')
        with amqp1_client.Client(server, "ann", "secret") as jms:
            topic = jms.sender(None, "temporary-topic", dynamic=True).link.remote_target.address
            jms.receiver(topic, "temporary-topic")
            jms.receiver("ann.*", "topic", selector="n > 1")
            assert seen("name", "exchanges WHERE name LIKE 'amq.gen%'") == [[], [], [topic]]
            assert seen("exchange", "subscriptions WHERE name LIKE 'jms/%'") == [
                [topic, "amq.topic"],
                [],
                [topic, "amq.topic"],
            ]
            assert seen("filter", "subscriptions WHERE selector = 'n > 1'") == [["ann/*"], [], ["ann/*"]]
