"""What the tests of a server's views share: a table of sales, and ways to feed it and to compare results."""

import contextlib
from collections import Counter
from datetime import datetime, timedelta

import psycopg
import pytest

T0 = datetime(2026, 3, 2, 8)
SALES = (
    """CREATE TABLE sales (shop STRING, amount INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)"""
)
TOTALS = "SELECT shop, COUNT(*) AS n, SUM(amount) AS total FROM sales GROUP BY shop"
MINUTES = """SELECT window_start, window_end, window_time, shop, SUM(amount) AS total
             FROM tumble(sales, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end, window_time, shop"""


def at(seconds):
    return T0 + timedelta(seconds=seconds)


class Client:
    """One connection, which keeps the notices that it is sent."""

    def __init__(self, server, **more):
        self.connection = server.connect(**more)
        self.notices = []
        self.connection.add_notice_handler(lambda notice: self.notices.append(notice.message_primary))

    def __call__(self, sql, params=None):
        cursor = self.connection.execute(sql, params)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []

    def bag(self, sql, params=None):
        return Counter(self(sql, params))

    def one(self, sql, params=None):
        [(value,)] = self(sql, params)
        return value

    def copy(self, table, rows):
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def sell(self, *rows):
        """Each is a shop, an amount and a number of seconds. They are one commit."""
        self.copy("sales", [(shop, amount, at(seconds)) for shop, amount, seconds in rows])

    def refuses(self, sql, *phrases):
        with pytest.raises(psycopg.Error) as failure:
            self(sql)
        said = f"{failure.value.diag.message_primary}\n{failure.value.diag.message_hint}"
        for phrase in phrases:
            assert phrase in said
        return failure.value


class Subscriber:
    """A cursor over SUBSCRIBE, on a connection of its own."""

    def __init__(self, server, what):
        self.client = Client(server)
        self.client(f"BEGIN; DECLARE changes CURSOR FOR SUBSCRIBE {what}")

    def take(self, count):
        rows = []
        while len(rows) < count:
            rows += self.client(f"FETCH {count - len(rows)} FROM changes")
        return rows

    def changes(self, count):
        return [row[1:] for row in self.take(count)]

    def close(self):
        with contextlib.suppress(psycopg.Error):
            self.client.connection.close()


def apply_changes(rows, changes):
    """Changes are rows that begin with their _op. It fails on the removal of a row that is not there."""
    for op, *values in changes:
        row = tuple(values)
        assert op[0] == "+" or rows[row] > 0, f"{op} of {row}, which is not there"
        rows[row] += 1 if op[0] == "+" else -1
        if not rows[row]:
            del rows[row]
    return rows
