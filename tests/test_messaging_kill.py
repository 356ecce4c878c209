"""The whole way from sensors, through SQL, to a worker's queue: as the example has it, and while the server is killed
again and again. WEIR_MESSAGING_KILLS=N makes a longer run, and WEIR_SEED=N another."""

import contextlib
import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paho.mqtt.client as paho
import pika
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from crossing import Site, Worker, new_mqtt_client
from serving import TIMEOUT_SECONDS, eventually, lasting_port

KILLS, SEED = int(os.environ.get("WEIR_MESSAGING_KILLS", "4")), int(os.environ.get("WEIR_SEED", "1"))
EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "sensor-alerts"
INIT = """
    CREATE TABLE readings (
        n INT, sensor STRING METADATA FROM 'subject.2', ts TIMESTAMP_LTZ(3) METADATA FROM 'arrival',
        WATERMARK FOR ts AS ts
    ) WITH ('subjects' = 'sensors/+', 'partitions' = '3', 'idle-timeout' = '20 ms', 'publish' = 'echoes/{sensor}');
    CREATE QUEUE echoes; BIND QUEUE echoes TO SUBJECTS 'echoes/+';
    CREATE QUEUE alerts; BIND QUEUE alerts TO SUBJECTS 'alerts/+';
    CREATE MATERIALIZED VIEW counts AS SELECT sensor, COUNT(*) AS n FROM readings GROUP BY sensor;
    CREATE MATERIALIZED VIEW windows WITH ('publish' = 'alerts/{sensor}') AS
    SELECT sensor, window_start, COUNT(*) AS n FROM tumble(readings, ts, INTERVAL '0.02' SECOND)
    GROUP BY sensor, window_start, window_end;
"""


def test_the_example_goes_from_a_sensor_to_a_worker_and_a_kafka_consumer(serve):
    """Its minute is shortened, so the readings may fall in several windows. Each of the lab's is too warm."""
    script = (EXAMPLE / "live.sql").read_text().replace("'1' MINUTE", "'0.1' SECOND")
    server = serve(init=f"SET 'table.exec.source.idle-timeout' = '20 ms'; {script}")
    sent = [(b"sensors/hall/temp", b"19"), (b"sensors/lab/temp", b"31.5"), (b"sensors/lab/temp", b"31.5")]
    for subject, degrees in sent:
        command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(server.mqtt_port), "-q", "1", "-t", subject]
        subprocess.run([*command, "-m", degrees], check=True, timeout=TIMEOUT_SECONDS)
    eventually(lambda: server.sql("SELECT SUM(readings) FROM averages") == [(3,)])
    rooms = server.sql("SELECT room FROM alerts")
    assert set(rooms) == {("lab",)}

    command = [sys.executable, EXAMPLE / "worker.py", str(server.amqp_port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert all(worker.stdout.readline().startswith("lab averaged 31.5 degrees from 2") for _ in rooms)
        finally:
            worker.kill()
    config = {"bootstrap.servers": f"127.0.0.1:{server.kafka_port}", "group.id": "history", "fetch.wait.max.ms": 10}
    with contextlib.closing(Consumer(config | {"enable.auto.commit": False})) as consumer:
        consumer.assign([TopicPartition("readings", 0, OFFSET_BEGINNING)])
        assert [(each.key(), each.value()) for each in consumer.consume(3, TIMEOUT_SECONDS)] == sent


class Session:
    """An MQTT client that comes back to its session, and sends again what was not acknowledged. It waits until the
    server is up, since after a failed attempt paho publishes anew the QoS 2 messages that it has already released."""

    def __init__(self, server, name, is_up):
        self.is_up = is_up
        self.client = new_mqtt_client(client_id=name, clean_session=False, protocol=paho.MQTTv311)
        self.client.connect("127.0.0.1", server.mqtt_port)

    def run_until(self, is_done, timeouts=1):
        deadline = time.monotonic() + timeouts * TIMEOUT_SECONDS
        while not (self.client.socket() and self.client.is_connected() and is_done()):
            assert time.monotonic() < deadline
            if self.client.loop(0.02) != paho.MQTT_ERR_SUCCESS:
                assert self.is_up.wait(TIMEOUT_SECONDS)
                with contextlib.suppress(OSError):
                    self.client.reconnect()

    def close(self):
        self.client.disconnect()


class Sensors:
    def __init__(self, server):
        self.server, self.acknowledged = server, Counter()
        self.stop, self.is_up = threading.Event(), threading.Event()
        self.is_up.set()

    def send_by_mqtt(self, name, qos):
        """It counts up, with several readings under way, and gives how many it has sent."""
        sent = 0
        with contextlib.closing(Session(self.server, name, self.is_up)) as session:
            session.client.on_publish = lambda *_: self.acknowledged.update([name])
            while not self.stop.is_set():
                session.run_until(lambda sent=sent: sent - self.acknowledged[name] < 10)
                session.client.publish(f"sensors/{name}", str(sent), qos)
                sent += 1
            session.run_until(lambda: self.acknowledged[name] == sent)
        return sent

    def send_by_amqp(self, name):
        while not self.stop.is_set():
            with contextlib.suppress(pika.exceptions.AMQPError), contextlib.closing(Worker(self.server)) as worker:
                while not self.stop.is_set():
                    worker.send(f"sensors.{name}", str(self.acknowledged[name]))
                    self.acknowledged[name] += 1
            time.sleep(0.005)
        return self.acknowledged[name]


def kill_repeatedly(server, sensors, running):
    """Each time, every sensor has got somewhere since the last."""
    source = random.Random(SEED)
    for round_ in range(KILLS + 1):
        if round_:
            time.sleep(source.random() / 20)
            sensors.is_up.clear()
            server.kill()
            server.start()
            sensors.is_up.set()
        before = sensors.acknowledged.copy()

        def has_progressed(before=before):
            assert not [each.result() for each in running.values() if each.done()]
            return all(sensors.acknowledged[name] > before[name] + 10 for name in running)

        eventually(has_progressed, "every sensor to go on")


def check_readings(site, sent):
    """Gives each sensor's, in their order. Only those of QoS 2 cannot have been sent twice."""
    stored = {name: [] for name in sent}
    for name, n in site("SELECT sensor, n FROM readings ORDER BY _offset"):
        stored[name].append(n)
    assert stored["once"] == list(range(sent["once"]))
    assert all(set(stored[name]) >= set(range(sent[name])) for name in sent)
    assert dict(site("SELECT * FROM counts")) == {name: len(rows) for name, rows in stored.items()}
    return stored


def check_queues(site, stored):
    """Gives the alerts."""
    total, worker = sum(map(len, stored.values())), site.worker()
    echoes = [(each.routing_key, int(body)) for each, _, body in worker.take("echoes", total)]
    assert {name: [n for key, n in echoes if key == f"echoes.{name}"] for name in stored} == stored
    eventually(lambda: site.one("SELECT SUM(n) FROM windows") == total or site("SELECT * FROM weir.late_rows"))
    assert site("SELECT * FROM weir.late_rows") == []
    windows = site.bag("SELECT sensor, n FROM windows")
    alerts = [body for *_, body in worker.take("alerts", windows.total())]
    assert worker.depth("echoes") == worker.depth("alerts") == 0
    assert len(set(alerts)) == len(alerts)
    assert Counter((row["sensor"], row["n"]) for row in map(json.loads, alerts)) == windows
    return alerts


@pytest.mark.threads
def test_nothing_acknowledged_is_lost_and_each_row_crosses_once(serve):
    server = serve("--mqtt-port", lasting_port(), "--amqp-port", lasting_port(), init=INIT)
    sensors, heard, granted = Sensors(server), [], []
    listener = Session(server, "listener", sensors.is_up)
    listener.client.on_message = lambda _client, _data, message: heard.append(message.payload)
    listener.client.on_subscribe = lambda *args: granted.extend(args[3])
    listener.client.subscribe("alerts/+", qos=2)
    listener.run_until(lambda: granted == [2])

    with ThreadPoolExecutor(4) as pool:
        listening = pool.submit(listener.run_until, sensors.stop.is_set, KILLS + 1)
        running = {name: pool.submit(sensors.send_by_mqtt, name, qos) for name, qos in [("once", 2), ("again", 1)]}
        running["amqp"] = pool.submit(sensors.send_by_amqp, "amqp")
        try:
            kill_repeatedly(server, sensors, running)
        finally:
            sensors.stop.set()
    listening.result()
    sent, site = {name: each.result() for name, each in running.items()}, Site(server)
    with site.connection, site.clients, contextlib.closing(listener):
        stored = check_readings(site, sent)
        alerts = check_queues(site, stored)
        listener.run_until(lambda: heard[-1:] == alerts[-1:])
        assert heard == alerts
    print(f"{KILLS} kills, {sent} sent, {sum(map(len, stored.values()))} stored, {len(alerts)} alerts")
