"""What `weir serve` costs beside PostgreSQL: to start, to stand idle, and to answer from a large view."""

import random
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from psycopg.errors import QueryCanceled
from psycopg.rows import TupleRow

import report
from engines import EngineError
from report import at_least, at_most, print_table, under
from servers import Connection, Server, new_postgres, new_weir, postgres_program

VIEWS = 200
VIEW_INPUT_ROWS = 200
REGIONS = 100
SETTLE_SECONDS = 12.0  # for tables to count as idle, their jobs to close, and the memory to be given back
IDLE_SECONDS = 5.0
LATENCY_ROUNDS = 300

PAYMENTS = "CREATE TABLE payments (account int, region int, amount int, note text, ts timestamp(3){})"
WATERMARK = ", WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
ACCOUNTS = (
    "SELECT account, max(region) AS region, count(*) AS payments, CAST(sum(amount) AS int) AS total "
    "FROM payments GROUP BY account"
)
LOOKUP = "SELECT region, payments, total FROM accounts WHERE account = {}"
AGGREGATE = "SELECT region, count(*), sum(total), max(total) FROM accounts GROUP BY region ORDER BY region"
LONG_QUERY = "SELECT note, count(DISTINCT account) FROM payments GROUP BY note ORDER BY 2 DESC LIMIT 1"

# Each is made several times, with another number for {n}.
VARIED = [
    "SELECT account, amount * 2 AS doubled FROM payments WHERE amount > 700 + {n}",
    "SELECT region, count(*) AS n, sum(amount) AS total FROM payments WHERE amount > {n} GROUP BY region",
    "SELECT note, count(DISTINCT region) AS regions FROM payments WHERE amount > {n} GROUP BY note",
    "SELECT DISTINCT region FROM payments WHERE amount > {n}",
    "SELECT {minute} AS starts, max(amount) AS most FROM {windows} WHERE amount > {n} GROUP BY {window}",
    "SELECT p.account, r.name FROM payments p JOIN regions r ON p.region = r.id WHERE p.amount > 700 + {n}",
    "SELECT account, amount FROM (SELECT *, row_number() OVER (PARTITION BY note ORDER BY amount DESC) AS place "
    "FROM payments WHERE amount > {n}) ranked WHERE place <= 3",
    "SELECT count(*) AS n, avg(amount) AS mean FROM payments WHERE amount > {n}",
]
WINDOWS = {
    "weir": {
        "minute": "window_start",
        "windows": "tumble(payments, ts, INTERVAL '1' MINUTE)",
        "window": "window_start, window_end",
    },
    "PostgreSQL": {"minute": "date_trunc('minute', ts)", "windows": "payments", "window": "1"},
}


def load_payments(server: Server, db: Connection, count: int) -> None:
    """One for each account, in no order of account, and a second apart."""
    db.execute(PAYMENTS.format(WATERMARK if server.name == "weir" else ""))
    chance = random.Random(1)
    accounts = chance.sample(range(count), count)
    for first in range(0, count, 100_000):
        with db.cursor().copy("COPY payments FROM STDIN") as copy:
            for n, account in enumerate(accounts[first : first + 100_000], first):
                ts = time.strftime("%F %T", time.gmtime(1_700_000_000 + n))
                copy.write_row((account, chance.randrange(REGIONS), chance.randrange(1000), f"note {n % 7}", ts))


def create_views(server: Server, db: Connection) -> None:
    load_payments(server, db, VIEW_INPUT_ROWS)
    db.execute("CREATE TABLE regions (id int, name text)")
    db.cursor().executemany("INSERT INTO regions VALUES (%s, %s)", [(n, f"region {n}") for n in range(REGIONS)])
    for n in range(VIEWS):
        db.execute(f"CREATE MATERIALIZED VIEW v{n} AS " + VARIED[n % len(VARIED)].format(n=n, **WINDOWS[server.name]))
    read_views(db, VIEWS)


def read_views(db: Connection, count: int) -> None:
    for n in range(count):
        if not db.execute(f"SELECT * FROM v{n}").fetchall():
            raise EngineError(f"the view v{n} has no rows")


def create_accounts(server: Server, db: Connection, count: int) -> None:
    load_payments(server, db, count)
    if server.name == "weir":
        db.execute(f"CREATE MATERIALIZED VIEW accounts AS {ACCOUNTS}")
        db.execute("SELECT count(*) FROM accounts")  # waits for the backfill
        return
    db.execute(f"CREATE TABLE accounts AS {ACCOUNTS}")
    for statement in ("ALTER TABLE accounts ADD PRIMARY KEY (account)", "VACUUM (FREEZE, ANALYZE)", "CHECKPOINT"):
        db.execute(statement)


@dataclass(frozen=True)
class Rest:
    start_ms: float
    memory_mb: float
    wake_ups: float  # each second
    cpu_percent: float


@dataclass(frozen=True)
class Serving:
    program: Path
    scratch: Path
    threads: int
    repeats: int
    rows: int

    def new_servers(self) -> tuple[Server, Server]:
        return new_weir(self.program, self.scratch / "served", self.threads), new_postgres(self.scratch / "postgres")

    def run(self) -> None:
        self.start_and_idle()
        weir, postgres = servers = self.new_servers()
        with weir.running(), postgres.running():
            for server in servers:
                print(f"loading {self.rows:,} rows into {server.name}", file=sys.stderr)
                with server.connect() as db:
                    create_accounts(server, db, self.rows)
            self.check(servers)
            time.sleep(SETTLE_SECONDS)
            self.queries(weir, postgres)
            self.latency(weir)

    def rest(self, server: Server, views: int) -> Rest:
        with server.running(), server.connect() as db:
            if views:
                create_views(server, db)
        starts = []
        for _ in range(2 * self.repeats + 1):
            with server.running() as seconds:
                starts.append(seconds * 1000)
        with server.running():
            with server.connect() as db:
                read_views(db, views)
            time.sleep(SETTLE_SECONDS)
            wake_ups, cpu = server.wake_ups(), server.cpu_seconds()
            time.sleep(IDLE_SECONDS)
            wake_ups, cpu = server.wake_ups() - wake_ups, server.cpu_seconds() - cpu
            return Rest(
                statistics.median(starts), server.memory_mb(), wake_ups / IDLE_SECONDS, 100 * cpu / IDLE_SECONDS
            )

    def start_and_idle(self) -> None:
        table = []
        for views in (0, VIEWS):
            own, peer = (self.rest(server, views) for server in self.new_servers())
            start, memory = (
                under(own.start_ms, report.MOST_LOGIN_MS, " ms"),
                under(own.memory_mb, report.MOST_IDLE_MB, " MB"),
            )
            table += [
                [
                    f"{views}",
                    "start to login",
                    start,
                    f"{peer.start_ms:.1f} ms",
                    f"{own.start_ms / peer.start_ms:.2f}×",
                ],
                [
                    f"{views}",
                    "idle memory",
                    memory,
                    f"{peer.memory_mb:.1f} MB",
                    f"{own.memory_mb / peer.memory_mb:.2f}×",
                ],
                [f"{views}", "idle wake-ups a second", f"{own.wake_ups:.1f}", f"{peer.wake_ups:.1f}", ""],
                [f"{views}", "idle CPU", f"{own.cpu_percent:.1f}%", f"{peer.cpu_percent:.1f}%", ""],
            ]
        print_table("A server at rest", ["views", "", "weir", "PostgreSQL", "weir / PostgreSQL"], table)

    def check(self, servers: Sequence[Server]) -> None:
        keys = random.Random(2).choices(range(self.rows), k=100)
        answers: list[list[list[TupleRow]]] = []
        for server in servers:
            with server.connect() as db:
                answers.append([db.execute(sql).fetchall() for sql in (AGGREGATE, *map(LOOKUP.format, keys))])
        if answers[0] != answers[1] or not all(answers[0]):
            raise EngineError("weir's and PostgreSQL's answers differ, so their times would mean nothing")

    def lookup_micros(self, server: Server, mode: str) -> float:
        each = max(self.rows // 10, 10_000) // self.threads
        script = f"\\set account random(0, {self.rows - 1})\n{LOOKUP.format(':account')};\n"
        options = [
            "--no-vacuum",
            "--file=-",
            f"--protocol={mode}",
            f"--client={self.threads}",
            f"--transactions={each}",
        ]
        before = server.cpu_seconds()
        command = [postgres_program("pgbench"), *options, server.address]
        subprocess.run(command, input=script, text=True, stdout=subprocess.DEVNULL, check=True)
        time.sleep(0.2)  # PostgreSQL's backends are ending, and would be counted twice or not at all
        return (server.cpu_seconds() - before) * 1e6 / (each * self.threads)

    def aggregate_ms(self, server: Server) -> float:
        with server.connect() as db:
            times = []
            for _ in range(6):
                start = time.perf_counter()
                db.execute(AGGREGATE).fetchall()
                times.append((time.perf_counter() - start) * 1000)
        return statistics.median(times[1:])

    def queries(self, weir: Server, postgres: Server) -> None:
        def in_turn(measure: Callable[..., float], *arguments: str) -> tuple[float, float]:
            pairs = [(measure(weir, *arguments), measure(postgres, *arguments)) for _ in range(self.repeats)]
            return statistics.median(own for own, _ in pairs), statistics.median(peer for _, peer in pairs)

        table = []
        for mode in ("prepared", "simple"):
            own, peer = in_turn(self.lookup_micros, mode)
            share = at_most(own / peer, report.MOST_LOOKUP_CPU_SHARE)
            table.append([f"server CPU for a key lookup, {mode}", f"{own:.1f} µs", f"{peer:.1f} µs", share])
        own, peer = in_turn(self.aggregate_ms)
        speed = at_least(peer / own, report.LEAST_AGGREGATE_RATIO) + " as fast"
        table.append(["time for a grouped aggregate", f"{own:.1f} ms", f"{peer:.1f} ms", speed])
        print_table(f"Queries on {self.rows:,} rows", ["", "weir", "PostgreSQL", "ratio"], table)

    def latency(self, weir: Server) -> None:
        backfill = [
            f"CREATE MATERIALIZED VIEW again AS {ACCOUNTS}",
            "SELECT count(*) FROM again",
            "DROP MATERIALIZED VIEW again",
        ]

        def keep_busy(statements: Sequence[str], stop: threading.Event) -> None:
            with weir.connect() as db:
                while statements and not stop.is_set():
                    for statement in statements:
                        db.execute(statement)

        table = []
        with weir.connect() as writer, closing(weir.connect()) as listener, ThreadPoolExecutor() as pool:
            writer.execute("CREATE TABLE pings (n int)")
            writer.execute("CREATE MATERIALIZED VIEW pongs AS SELECT n + 1 AS n FROM pings")
            writer.execute("INSERT INTO pings VALUES (0)")
            changes = listener.cursor().stream("SUBSCRIBE pongs")
            next(changes)
            for name, statements in (("nothing", []), ("a long query", [LONG_QUERY]), ("a backfill", backfill)):
                stop, times = threading.Event(), []
                busy = pool.submit(keep_busy, statements, stop)
                try:
                    for n in range(LATENCY_ROUNDS):
                        time.sleep(0.005)
                        start = time.perf_counter()
                        writer.execute("INSERT INTO pings VALUES (%s)", [n])
                        change = next(changes)
                        times.append((time.perf_counter() - start) * 1000)
                        if change[-1] != n + 1:
                            raise EngineError(f"SUBSCRIBE gave {change} for the row {n}")
                finally:
                    stop.set()
                busy.result()
                figures = (statistics.median(times), statistics.quantiles(times, n=100)[98], max(times))
                table.append([name, *(f"{figure:.2f} ms" for figure in figures)])
            listener.cancel()
            with suppress(QueryCanceled):
                next(changes)
        print_table("From INSERT to SUBSCRIBE", ["beside", "median", "99th percentile", "longest"], table)
