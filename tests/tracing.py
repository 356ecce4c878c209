"""What the tests of EXPLAIN ROW share: a table of events, and ways to ask about its rows."""

from collections import namedtuple

from viewing import Client, at

Path = namedtuple("Path", "path fate operator reason record")
COLUMNS = "id INT, k STRING, n INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND"


def windowed(window, rest=""):
    return f"""SELECT window_start, k, LISTAGG(CAST(id AS STRING)) AS ids FROM {window} {rest}
               GROUP BY window_start, window_end, k"""


class Tracer(Client):
    def table(self, name="events", columns=COLUMNS, **options):
        options = {"idle_timeout": 0} | options
        listed = ", ".join(f"'{key.replace('_', '-')}' = '{value}'" for key, value in options.items())
        self(f"CREATE TABLE {name} ({columns}) WITH ({listed})")

    def view(self, query, name="v"):
        self(f"CREATE MATERIALIZED VIEW {name} AS {query}")

    def add(self, *rows, table="events"):
        """Each is an id, a key, a number and a number of seconds. They are one commit."""
        self.copy(table, [(*values, None if seconds is None else at(seconds)) for *values, seconds in rows])

    def paths(self, offset, job="v", table="events", partition=0):
        rows = self(f"EXPLAIN ROW {table} PARTITION %s OFFSET %s IN {job}", (partition, offset))
        return [Path(*row) for row in rows]

    def row(self, offset, *args, **more):
        [path] = self.paths(offset, *args, **more)
        return path

    def fates(self, count, *args, **more):
        return [self.row(offset, *args, **more).fate for offset in range(count)]

    def places(self, table="events"):
        return {row[0]: row[1:] for row in self(f"SELECT id, _partition, _offset FROM {table}")}

    def row_with(self, row_id, job="v"):
        partition, offset = self.places()[row_id]
        return self.row(offset, job, partition=partition)
