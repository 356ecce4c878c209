"""What the Python drivers share. kafka_drivers.py describes the operations."""

import json
import os
import sys
import threading
import traceback


def text(data):
    return None if data is None else bytes(data).decode()


def data(text):
    return None if text is None else text.encode()


def consumed(partition, offset, key, value, headers, time):
    place = {"partition": partition, "offset": offset, "time": time}
    return place | {"key": text(key), "value": text(value), "headers": {name: text(v) for name, v in headers or ()}}


def headers_of(record):
    return [(name, data(value)) for name, value in record["headers"].items()]


class Member(threading.Thread):
    """`poll` gives the consumer's next records."""

    def __init__(self, consumer, poll):
        super().__init__(daemon=True)
        self.consumer, self.poll = consumer, poll
        self.records, self.partitions, self.leaving = [], [], False
        self.start()

    def run(self):
        while not self.leaving:
            self.records += self.poll(self.consumer)
            self.partitions = [place.partition for place in self.consumer.assignment()]
        self.consumer.close()


class Driver:
    """A subclass has `subscriber` and `next_records`, and the other operations."""

    def __init__(self):
        self.joined = {}

    def join(self, member, group, topic):
        self.joined[member] = Member(self.subscriber(group, topic), self.next_records)

    def poll(self, member):
        return {"partitions": self.joined[member].partitions, "records": list(self.joined[member].records)}

    def leave(self, member):
        self.joined[member].leaving = True
        self.joined.pop(member).join()

    def first_record(self, consumer):
        while not (records := self.next_records(consumer)):
            pass
        return records[0]

    def serve(self):
        def fail(failure):
            traceback.print_exception(failure.exc_value)
            os._exit(1)

        threading.excepthook = fail
        for request in map(json.loads, sys.stdin):
            print(json.dumps(getattr(self, request.pop("op"))(**request)), flush=True)
