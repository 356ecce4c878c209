"""Qpid JMS, by the checks in java/Jms*.java. One JVM runs them all."""

import json
import queue
import select
import subprocess

import paho.mqtt.client as mqtt
import pika
import pytest

import apache_kafka
from certificates import EC_KEY, make_certificate
from client_set import BUILT, NAME
from serving import TIMEOUT_SECONDS

pytestmark = pytest.mark.skipif(NAME == "debian", reason="`make interop` runs it")

QUEUES = """
CREATE QUEUE dead;
CREATE QUEUE brief WITH ('dead-letter-exchange' = '', 'dead-letter-routing-key' = 'dead');
CREATE QUEUE ranked WITH ('max-priority' = '9');
CREATE QUEUE small WITH ('max-length' = '1', 'overflow' = 'reject-publish');
"""
CHECKS = {
    "JmsMessages": "fiveTypes headersAndSelectors deliveryDelay timeToLive",
    "JmsQueues": "listenerAndContext pulling acknowledging browsing priorities transactions failedCommit "
    "redeliveryLimit temporaryDestinations clientIds",
    "JmsTopics": "subscribers shared",
}


def start_driver():
    command = ["java", *apache_kafka.BRIEF_JVM, "-cp", f"{BUILT}/jms-classes:{BUILT}/qpid-jms/*", "JmsDriver"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


@pytest.fixture
def check():
    with start_driver() as driver:

        def run(name, server, url="amqp://{}:{}"):
            print(name, url.format(server.host, server.amqp_port), file=driver.stdin)
            assert select.select([driver.stdout], [], [], TIMEOUT_SECONDS)[0], f"{name} did not end"
            assert driver.stdout.readline() == "ok\n", name

        yield run
        driver.kill()


def cross_protocols(check, server):
    check("JmsMessages.subscribeToSensors", server)
    replies = queue.Queue()
    device = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
    device.on_message = lambda _client, _data, message: replies.put(message)
    device.connect(server.host, server.mqtt_port)
    device.loop_start()
    device.subscribe("replies/v1.2", 1)
    request = mqtt.Properties(mqtt.PacketTypes.PUBLISH)
    request.PayloadFormatIndicator, request.UserProperty = 1, [("unit", "C"), ("unit", "repeated")]
    request.ResponseTopic, request.CorrelationData = "replies/v1.2", b"\xff\0"
    device.publish("sensors/hall", "21.5", 1)
    device.publish("sensors/hall", "22", 1, properties=request).wait_for_publish(TIMEOUT_SECONDS)
    with pika.BlockingConnection(pika.ConnectionParameters(server.host, server.amqp_port)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        reply_to = channel.queue_declare("", exclusive=True).method.queue
        properties = pika.BasicProperties("application/json", None, {"floor": 3}, correlation_id="c", reply_to=reply_to)
        channel.basic_publish("amq.topic", "sensors.roof", b"{}", properties)
        channel.basic_publish("amq.topic", "sensors.roof", b"\xff", pika.BasicProperties("text/plain"))
        check("JmsMessages.answerOtherProtocols", server)
        _, found, body = channel.basic_get(reply_to)
    assert (json.loads(body), found.correlation_id, found.headers) == ({"mean": 21.75}, "c", {"count": 2})
    reply = replies.get(timeout=TIMEOUT_SECONDS)
    device.disconnect()
    device.loop_stop()
    assert (json.loads(reply.payload), reply.properties.CorrelationData) == ({"mean": 21.75}, b"\xff\0")
    assert (reply.properties.UserProperty, reply.properties.ContentType) == ([("count", "2")], "application/json")


def log_in_over_tls(check, server, certificate, store):
    options = ["-importcert", "-noprompt", "-storepass", "secret", "-file", certificate, "-keystore", store]
    subprocess.run(["keytool", "-J-XX:TieredStopAtLevel=1", *options], check=True, capture_output=True)
    server.sql("CREATE USER ann PASSWORD 'pw'; GRANT READ, WRITE ON 'mine' TO ann")
    trust = f"transport.trustStoreLocation={store}&transport.trustStorePassword=secret"
    check("JmsQueues.guarded", server, "amqps://{}:{}?jms.username=ann&jms.password=pw&" + trust)


@pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")
def test_every_feature(check, serve, tmp_path):
    """It is one test, since each of pytest's workers would start its own JVM."""
    tls = make_certificate(tmp_path / "tls", *EC_KEY, "-nodes")
    server = serve(*tls, init=QUEUES)
    for group, names in CHECKS.items():
        for name in names.split():
            check(f"{group}.{name}", server)
    cross_protocols(check, server)
    check("JmsTopics.beforeRestart", server)
    server.stop()
    server.start()
    check("JmsTopics.afterRestart", server)
    assert server.sql("SELECT filter FROM weir.subscriptions") == [("sensors/#",)]
    log_in_over_tls(check, server, tls[1], tmp_path / "trust.p12")
