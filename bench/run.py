"""Times weir beside Flink and DuckDB on generated auction events. docs/benchmarks.md gives the method."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psycopg

import nexmark_suite
import report
from agreement import disagreement
from durability import Durability
from engines import Engine, EngineError, Peer, Weir
from kafka_latency import KafkaLatency
from kafka_throughput import KafkaThroughput
from messaging import Messaging
from report import Rate, at_least, print_table, under
from serving import Serving
from workload import QUERIES, Input, generate

ROOT = Path(__file__).resolve().parent.parent
ENGINES = ["weir", "flink", "duckdb"]
AGGREGATE = "tumble_agg"  # the query behind the hot-key, memory and start-up figures
GIGABYTE_SHARE = 0.4  # of the usual number of events: what gives large_state.sql a little over 1 GB
SERVED_SHARE = 0.05  # likewise: what gives a view of a million rows
KAFKA_SHARE = 0.15  # likewise: the records of one run through a broker
LATENCY_SHARE = 0.01  # likewise: the payments that are timed, which take 20 seconds
RUN_MILLIS_SHARE = 0.0001  # likewise: the milliseconds of one run through an MQTT or AMQP broker
CLIENTS_SHARE = 0.0005  # likewise: 10,000 idle clients
BACKLOG_SHARE = 0.5  # likewise: a backlog of 10 million messages
SIX_BIDS = 10  # events: one person and three auctions come first


@dataclass(frozen=True)
class Run:
    engine: Engine
    query: str
    data: Input
    threads: int


class Benchmark:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.threads: int = options.threads
        self.weir = Weir(options.build / "weir")
        self.generator: Path = options.build / "auction_events"
        self.engines: list[Engine] = [
            self.weir if name == "weir" else Peer(name, options.peers_python) for name in options.engines
        ]
        self.durability = Durability(self.weir, scratch, self.threads, options.repeats)
        self.inputs: dict[str, Input] = {}
        self.refusals: dict[str, str] = {}
        for query in options.queries if "weir" in options.engines else []:
            if refusal := self.weir.refusal(query, self.input("six", SIX_BIDS).folder):
                self.refusals[query] = refusal

    def input(self, name: str, events: int, *options: str) -> Input:
        if name not in self.inputs:
            print(f"generating {events:,} events ({name})", file=sys.stderr)
            self.inputs[name] = generate(self.generator, self.scratch / name, events, self.threads, *options)
        return self.inputs[name]

    def discard(self, name: str) -> None:
        shutil.rmtree(self.inputs.pop(name).folder)

    def plain(self) -> Input:
        return self.input("plain", self.options.events)

    def queries_for(self, engine: Engine) -> list[str]:
        return [query for query in self.options.queries if engine is not self.weir or query not in self.refusals]

    def interleave(self, runs: Mapping[str, Run]) -> dict[str, Rate]:
        """Takes the runs in turn, so that a slow spell of the machine falls on all of them."""
        samples: dict[str, list[float]] = {label: [] for label in runs}
        for _ in range(self.options.repeats):
            for label, run in runs.items():
                seconds = run.engine.seconds(run.query, run.data.folder, run.threads)
                print(f"{run.query}, {label}: {seconds:.3f} s", file=sys.stderr)
                samples[label].append(run.data.events_read_by(run.query) / seconds)
        return {label: Rate(rates) for label, rates in samples.items()}

    def check(self) -> None:
        events = min(self.options.events, self.options.check_events)
        folder = self.input("check", events).folder
        results = {engine.name: engine.rows(self.queries_for(engine), folder, self.threads) for engine in self.engines}
        if self.weir in self.engines:
            shuffled = self.input("check-shuffled", events, "--shuffle").folder
            results["weir (shuffled)"] = self.weir.rows(self.queries_for(self.weir), shuffled, self.threads)
        table, wrong = [], False
        for query in self.options.queries:
            answers = {name: rows[query] for name, rows in results.items() if query in rows}
            if len(answers) < 2:
                table.append([query, "", "nothing to compare"])
                continue
            difference = disagreement(answers)
            wrong |= difference is not None
            count = len(next(iter(answers.values())))
            table.append([query, f"{count:,}", f"DIFFERENT: {difference}" if difference else " = ".join(answers)])
        print_table(f"Final rows from {events:,} events", ["query", "rows", "agreement"], table)
        if wrong:
            raise EngineError("the engines' rows differ, so their rates would mean nothing")

    def rates(self) -> None:
        rates = {}
        for query in self.options.queries:
            able = [engine for engine in self.engines if query in self.queries_for(engine)]
            rates[query] = self.interleave({e.name: Run(e, query, self.plain(), self.threads) for e in able})
        report.print_rates(rates, self.options.engines)

    def shuffled(self) -> None:
        inputs = {"plain": self.plain(), "shuffled": self.input("shuffled", self.options.events, "--shuffle")}
        table = []
        for query in self.queries_for(self.weir):
            rates = self.interleave({name: Run(self.weir, query, data, self.threads) for name, data in inputs.items()})
            kept = at_least(rates["shuffled"].median / rates["plain"].median, report.LEAST_SHUFFLED_SHARE)
            table.append([query, str(rates["plain"]), str(rates["shuffled"]), kept])
        self.discard("shuffled")
        print_table("weir with keys shuffled and spaced", ["query", "plain", "shuffled", "rate kept"], table)

    def hot_key(self) -> None:
        inputs = {"plain": self.plain(), "hot": self.input("hot", self.options.events, "--hot-key")}
        runs = {f"{name} {n}": Run(self.weir, AGGREGATE, data, n) for name, data in inputs.items() for n in (1, 2)}
        rates = self.interleave(runs)
        self.discard("hot")
        table = []
        for label, n in (("1 thread", 1), ("2 threads", 2)):
            plain, hot = rates[f"plain {n}"], rates[f"hot {n}"]
            table.append([label, str(plain), str(hot), at_least(hot.median / plain.median, report.LEAST_HOT_KEY_SHARE)])
        plain_gain, hot_gain = (rates[f"{name} 2"].median / rates[f"{name} 1"].median for name in inputs)
        kept = at_least(hot_gain / plain_gain, report.LEAST_HOT_KEY_SHARE)
        table.append(["gain from the second", f"{plain_gain:.2f}×", f"{hot_gain:.2f}×", kept])
        print_table(f"weir's {AGGREGATE} with 90% of bids on one key", ["", "plain", "hot key", "kept"], table)

    def memory(self) -> None:
        events, folder = self.options.events, self.plain().folder
        from_files = self.weir.peak_heap_mb(AGGREGATE, folder, self.threads)
        once, tenfold = (
            self.weir.peak_heap_mb(AGGREGATE, folder, self.threads, [str(self.generator), f"--events={count}", "-"])
            for count in (events, events * 10)
        )
        table = [
            [f"{events:,} events from files", under(from_files, report.MOST_HEAP_MB, " MB")],
            [f"{events:,} events from a pipe", under(once, report.MOST_HEAP_MB, " MB")],
            [f"{events * 10:,} events from a pipe", under(tenfold, report.MOST_HEAP_MB, " MB")],
            ["growth", under(tenfold / once, report.MOST_HEAP_GROWTH, "×")],
        ]
        print_table(f"weir's peak heap in {AGGREGATE}", ["input", "heap"], table)

    def nexmark(self) -> None:
        data, output = self.plain(), self.scratch / "nexmark-output"
        nexmark_suite.write_side_table(data.folder)

        def run(query: str, explain: bool) -> str:
            script = nexmark_suite.script(query, data.folder, output, discard=True, explain=explain)
            return self.weir.output_of(query, self.weir.command_for(script, self.threads))

        table = []
        for query in nexmark_suite.QUERIES:
            events = sum(data.lines.get(name, 0) for name in nexmark_suite.tables_read(run(query, explain=True)))
            samples = []
            for _ in range(self.options.repeats):
                start = time.perf_counter()
                run(query, explain=False)
                seconds = time.perf_counter() - start
                print(f"{query}, weir: {seconds:.3f} s", file=sys.stderr)
                samples.append(events / seconds)
                shutil.rmtree(output, ignore_errors=True)
            table.append([query, str(Rate(samples)), nexmark_suite.summary(query)])
        print_table("Nexmark on weir, in events a second", ["query", "rate", "what it gives"], table)

    def snapshots(self) -> None:
        events = max(SIX_BIDS, int(self.options.events * GIGABYTE_SHARE))
        self.durability.step_delay(self.input("gigabyte", events))
        self.discard("gigabyte")

    def serving(self) -> None:
        rows = max(1, int(self.options.events * SERVED_SHARE))
        Serving(self.weir.program, self.scratch, self.threads, self.options.repeats, rows).run()

    def kafka_throughput(self) -> None:
        records = max(1, int(self.options.events * KAFKA_SHARE))
        KafkaThroughput(self.weir.program, self.scratch, self.threads, self.options.repeats, records).run()

    def kafka_latency(self) -> None:
        events = max(1, int(self.options.events * LATENCY_SHARE))
        KafkaLatency(self.weir.program, self.scratch, self.threads, events).run()

    def messaging(self) -> None:
        shares = (RUN_MILLIS_SHARE, CLIENTS_SHARE, BACKLOG_SHARE)
        sizes = (max(1, round(self.options.events * share)) for share in shares)
        Messaging(self.weir.program, self.scratch, self.threads, self.options.repeats, *sizes).run()

    def startup(self) -> None:
        folder = self.input("six", SIX_BIDS).folder

        def milliseconds(engine: Engine) -> float:
            start = time.perf_counter()
            engine.rows([AGGREGATE], folder, self.threads)
            return (time.perf_counter() - start) * 1000

        own = statistics.median(milliseconds(self.weir) for _ in range(21))
        table = [["weir", under(own, report.MOST_STARTUP_MS, " ms"), ""]]
        for peer in self.engines:
            if peer is not self.weir:
                taken = milliseconds(peer)
                table.append([peer.name, f"{taken:.0f} ms", f"{taken / own:.0f}×"])
        print_table("A six-row job, from start to exit", ["engine", "time", "against weir"], table)


PARTS: dict[str, Callable[[Benchmark], None]] = {
    "check": Benchmark.check,
    "rates": Benchmark.rates,
    "shuffled": Benchmark.shuffled,
    "hot-key": Benchmark.hot_key,
    "memory": Benchmark.memory,
    "startup": Benchmark.startup,
    "nexmark": Benchmark.nexmark,
    "state": lambda benchmark: benchmark.durability.rate_cost(AGGREGATE, benchmark.plain()),
    "recovery": lambda benchmark: benchmark.durability.recovery(benchmark.plain()),
    "snapshots": Benchmark.snapshots,
    "syncs": lambda benchmark: benchmark.durability.syncs(),
    "serving": Benchmark.serving,
    "kafka-throughput": Benchmark.kafka_throughput,
    "kafka-latency": Benchmark.kafka_latency,
    "messaging": Benchmark.messaging,
}
PARTS_WITHOUT_WEIR = ["check", "rates"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)

    def add_choices(flag: str, choices: Sequence[str]) -> None:
        help_text = f"some of {', '.join(choices)} (default: all)"
        parser.add_argument(flag, nargs="+", choices=choices, default=choices, metavar="NAME", help=help_text)

    def add_number(flag: str, default: int, meaning: str) -> None:
        parser.add_argument(flag, type=positive, default=default, metavar="N", help=f"{meaning} (default: {default:,})")

    add_choices("--queries", QUERIES)
    add_choices("--engines", ENGINES)
    add_choices("--parts", list(PARTS))
    add_number("--events", report.TARGET_EVENTS, "events to time")
    add_number("--check-events", 300_000, "events on which the rows must agree")
    add_number("--repeats", 3, "timed runs of each kind")
    add_number("--threads", 2, "threads for each engine, and files for each table")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="where weir and auction_events are")
    parser.add_argument("--scratch", type=Path, help="where to put the input for a while (default: the build folder)")
    parser.add_argument(
        "--peers-python",
        type=Path,
        default=os.environ.get("PEERS_PYTHON"),
        help="a Python that has the peers (default: $PEERS_PYTHON, or else they are installed in the build folder)",
    )
    options = parser.parse_args()
    if options.events < SIX_BIDS:
        parser.error(f"--events must be at least {SIX_BIDS}")
    return options


def install_peers(folder: Path) -> Path:
    subprocess.run([ROOT / "scripts" / "install-python", folder, ROOT / "bench" / "requirements.txt"], check=True)
    return folder / "bin" / "python"


def main() -> None:
    options = read_options()
    if not options.peers_python and options.engines != ["weir"]:
        options.peers_python = install_peers(options.build / "peers")
    print(f"{options.events:,} events, {options.threads} threads, the median of {options.repeats} runs")
    if options.events != report.TARGET_EVENTS:
        print(f"The targets are set for {report.TARGET_EVENTS:,} events, so the verdicts here are only a guide.")
    with tempfile.TemporaryDirectory(prefix="bench-", dir=options.scratch or options.build) as scratch:
        benchmark = Benchmark(options, Path(scratch).resolve())
        for query, refusal in benchmark.refusals.items():
            print(f"weir refuses {query}: {refusal}")
        for name, part in PARTS.items():
            if name in options.parts and ("weir" in options.engines or name in PARTS_WITHOUT_WEIR):
                part(benchmark)


if __name__ == "__main__":
    try:
        main()
    except (EngineError, OSError, psycopg.Error, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
