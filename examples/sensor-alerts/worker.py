"""Takes each alert from the queue. It needs pika, and its one argument is the AMQP port if that is not 5672."""

import json
import sys

import pika

port = int(sys.argv[1]) if len(sys.argv) > 1 else 5672
channel = pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", port)).channel()
for delivery, _, body in channel.consume("too_warm"):
    alert = json.loads(body)
    print(f"{alert['room']} averaged {alert['degrees']:.1f} degrees from {alert['window_start']}", flush=True)
    channel.basic_ack(delivery.delivery_tag)
