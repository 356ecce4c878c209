"""Logins, TLS and grants on the AMQP port."""

import contextlib
import ssl

import pika
import pika.exceptions
import pytest
from pika.spec import Basic, Connection, Exchange, Queue

from amqp_wire import Client, ClosedError, Wire, field, message_frames, sized
from certificates import EC_KEY, make_certificate
from serving import Server


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"), *EC_KEY, "-nodes")


@pytest.fixture(scope="module")
def guarded(weir, tmp_path_factory, tls):
    folder, env = tmp_path_factory.mktemp("guarded") / "data", {"WEIR_ADMIN_PASSWORD": "secret"}
    with contextlib.closing(Server(weir.path, folder, *tls, env=env)) as server:
        server.sql("CREATE USER ann PASSWORD 'pw'; GRANT READ ON 'ann*' TO ann; GRANT WRITE ON 'ann*' TO ann")
        yield server


def amqplain(user, password):
    return field(b"LOGIN", b"S", sized(user)) + field(b"PASSWORD", b"S", sized(password))


LOGINS = {
    "PLAIN": ("PLAIN", b"\0ann\0pw", None),
    "AMQPLAIN": ("AMQPLAIN", amqplain(b"ann", b"pw"), None),
    "wrong password": ("PLAIN", b"\0ann\0other", 'password authentication failed for user "ann"'),
    "unknown user": ("AMQPLAIN", amqplain(b"guest", b"guest"), 'password authentication failed for user "guest"'),
    "no user": ("AMQPLAIN", amqplain(b"", b""), 'password authentication failed for user "anonymous"'),
    "bad PLAIN": ("PLAIN", b"ann", "malformed PLAIN message"),
    "bad AMQPLAIN": ("AMQPLAIN", b"\x05LOG", "malformed AMQPLAIN message: a field is cut short"),
    "empty AMQPLAIN": ("AMQPLAIN", b"", "malformed AMQPLAIN message: it needs LOGIN and PASSWORD"),
    "EXTERNAL": ("EXTERNAL", b"", 'the mechanism "EXTERNAL" is not supported: use PLAIN or AMQPLAIN'),
}


@pytest.mark.parametrize("case", LOGINS)
def test_logging_in(guarded, case):
    mechanism, response, refusal = LOGINS[case]
    with Wire(guarded) as wire:
        wire.greet()
        wire.send(Connection.StartOk({}, mechanism, response, "en_US"))
        if refusal:
            closed = wire.refusal()
            assert (closed.code, closed.text) == (403, "ACCESS_REFUSED - " + refusal)
        else:
            assert isinstance(wire.receive(), Connection.Tune)


@pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")
def test_pika_over_tls(guarded, tls):
    def connect(password):
        options = pika.SSLOptions(ssl.create_default_context(cafile=tls[1]), guarded.host)
        login = pika.PlainCredentials("ann", password)
        return pika.BlockingConnection(
            pika.ConnectionParameters(guarded.host, guarded.amqp_port, credentials=login, ssl_options=options)
        )

    with connect("pw") as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.queue_declare("ann.tls")
        channel.basic_publish("", "ann.tls", bytes(300000), pika.BasicProperties(user_id="ann"))
        _, properties, body = channel.basic_get("ann.tls")
        assert (properties.user_id, body) == ("ann", bytes(300000))
    with pytest.raises(pika.exceptions.ProbableAuthenticationError):
        connect("other")


def test_tls_can_be_required(serve, tls):
    server = serve(*tls, "--require-tls")
    with Client(server, tls=ssl.create_default_context(cafile=tls[1])) as client:
        assert client.queue("q") == "q"
    with pytest.raises(EOFError):
        Client(server)


def test_grants(guarded):
    with Client(guarded) as admin, Client(guarded, "ann", "pw") as ann:
        admin.exchange(admin.queue("payroll"), "fanout")
        own = ann.queue()
        for request in (
            Queue.Declare(queue="other"),
            Queue.Declare(queue="payroll", passive=True),
            Queue.Declare(queue="ann.leak", arguments={"x-dead-letter-exchange": "payroll"}),
            Queue.Purge(queue="payroll"),
            Queue.Delete(queue="payroll"),
            Queue.Bind(queue=own, exchange="payroll"),
            Queue.Bind(queue=own, exchange="amq.topic", routing_key="#"),
            Exchange.Declare(exchange="other"),
            Exchange.Delete(exchange="payroll"),
            Basic.Get(queue="payroll"),
            Basic.Consume(queue="payroll"),
            message_frames("payroll"),
            message_frames("", exchange="payroll"),
            message_frames("payroll.ann", exchange="amq.topic"),
        ):
            closed = ann.refused(request)
            assert closed.code == 403
            assert 'permission denied: user "ann"' in closed.text
        ann.bind(own, ann.exchange("ann.news", "fanout"))
        ann.publish("", b"1", exchange="ann.news")
        assert (ann.drain(own), admin.count("payroll")) == ([b"1"], 0)


def test_a_revoked_grant_ends_a_consumer(guarded):
    guarded.sql("CREATE USER bob PASSWORD 'pw'; GRANT READ ON jobs TO bob")
    with Client(guarded, "bob", "pw") as bob:
        bob.consume(bob.queue("jobs"), "c")
        guarded.sql("REVOKE READ ON jobs FROM bob")
        assert vars(bob.receive()) == vars(Basic.Cancel("c", nowait=True))
        guarded.sql("DROP USER bob")
        with pytest.raises(ClosedError, match="403"):
            bob.queue()
