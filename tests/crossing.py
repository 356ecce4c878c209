"""Stock MQTT and AMQP clients, for the tests of 'subjects' and 'publish'."""

import contextlib
import json
import queue
import socket

import paho.mqtt.client as paho
import pika
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from serving import TIMEOUT_SECONDS, eventually
from viewing import Client


def new_mqtt_client(**more):
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, **more)
    client.on_socket_open = lambda _client, _data, sock: sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client


class Device:
    """An MQTT 5 client that waits for each acknowledgement."""

    def __init__(self, server, *filters):
        self.inbox, self.acks = queue.Queue(), queue.Queue()
        self.client = client = new_mqtt_client(protocol=paho.MQTTv5)
        client.on_message = lambda _client, _data, message: self.inbox.put(message)
        client.on_connect = client.on_subscribe = client.on_publish = lambda *args: self.acks.put(args[3])
        client.connect("127.0.0.1", server.mqtt_port)
        client.loop_start()
        self.await_ack()
        for each in filters:
            client.subscribe(each, qos=2)
            assert self.acks.get(timeout=TIMEOUT_SECONDS) == [2]

    def await_ack(self):
        assert not self.acks.get(timeout=TIMEOUT_SECONDS).is_failure

    def start_sending(self, subject, payload, qos=1, retain=False, **named):
        properties = Properties(PacketTypes.PUBLISH)
        for name, value in named.items():
            setattr(properties, name, value)
        self.client.publish(subject, payload, qos, retain, properties)

    def send(self, *args, **more):
        self.start_sending(*args, **more)
        self.await_ack()

    def next(self):
        return self.inbox.get(timeout=TIMEOUT_SECONDS)

    def take(self, count):
        """Each is a subject and its row, which is None for an empty message."""
        messages = [self.next() for _ in range(count)]
        return [(each.topic, json.loads(each.payload) if each.payload else None) for each in messages]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


class Worker:
    """An AMQP channel whose publishes are confirmed."""

    def __init__(self, server):
        self.connection = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", server.amqp_port))
        self.channel = self.connection.channel()
        self.channel.confirm_delivery()

    def bind(self, name, key, **arguments):
        self.channel.queue_declare(name, durable=True, arguments=arguments)
        self.channel.queue_bind(name, "amq.topic", key)
        return self

    def send(self, key, body, exchange="amq.topic", **properties):
        self.channel.basic_publish(exchange, key, body, pika.BasicProperties(delivery_mode=2, **properties))

    def depth(self, name):
        return self.channel.queue_declare(name, passive=True).method.message_count

    def take(self, name, count):
        """Each is a delivery, its properties and its body. They are acknowledged."""
        taken = []
        for each in self.channel.consume(name, inactivity_timeout=TIMEOUT_SECONDS):
            assert each[0], f"only {len(taken)} of {count} messages came"
            taken.append(each)
            if len(taken) == count:
                self.channel.basic_ack(each[0].delivery_tag, multiple=True)
                self.channel.cancel()
                return taken

    def close(self):
        with contextlib.suppress(pika.exceptions.AMQPError):
            self.connection.close()


class Site(Client):
    """A server's SQL, and the clients that a test has connected to it."""

    def __init__(self, server):
        super().__init__(server)
        self.server, self.clients = server, contextlib.ExitStack()

    def device(self, *filters):
        return self.clients.enter_context(contextlib.closing(Device(self.server, *filters)))

    def worker(self):
        return self.clients.enter_context(contextlib.closing(Worker(self.server)))

    def awaits(self, sql, rows):
        """Until there are as many."""
        assert eventually(lambda: len(found := self(sql)) >= len(rows) and found, sql) == rows

    def restart(self, end):
        self.clients.close()
        self.connection.close()
        end()
        self.server.start()
        self.connection = self.server.connect()


@pytest.fixture
def site(shared_server):
    """Its tables are dropped after the test."""
    db = Site(shared_server)
    with db.connection, db.clients:
        yield db
        for (name,) in db("SELECT name FROM weir.objects WHERE kind = 'table'"):
            db(f"DROP TABLE {name} CASCADE")


@pytest.fixture
def own_site(server):
    db = Site(server)
    with db.clients:
        yield db
    db.connection.close()
