"""Prints the benchmark's tables, and holds its targets."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workload import QUERIES

TARGET_EVENTS = 20_000_000

# The least ratio of weir's rate to a peer's: for every query, and for those that must do better.
LEAST_RATIO = {"flink": 8.0, "duckdb": 1.0}
HIGHER_RATIOS = {
    ("filter_project", "flink"): 15.0,
    ("filter_project", "duckdb"): 2.0,
    ("tumble_agg", "flink"): 15.0,
    ("tumble_agg", "duckdb"): 2.0,
    ("session", "flink"): 10.0,
    ("strings", "flink"): 10.0,
}
LEAST_MEAN_RATIO_TO_FLINK = 15.0
LEAST_SHUFFLED_SHARE = 0.5
LEAST_HOT_KEY_SHARE = 0.8
MOST_HEAP_MB = 100.0
MOST_HEAP_GROWTH = 1.1
MOST_STARTUP_MS = 20.0
MOST_STATE_COST_PERCENT = 15.0
MOST_RECOVERY_SECONDS = 3.0
MOST_DELAY_MS = 10.0
MOST_SYNC_RATIO = 1.0
MOST_LOGIN_MS = 50.0
MOST_IDLE_MB = 20.0
MOST_LOOKUP_CPU_SHARE = 0.5
LEAST_AGGREGATE_RATIO = 5.0
LEAST_KAFKA_RATE_RATIO = 1.0
MOST_KAFKA_CPU_SHARE = 0.5
MOST_KAFKA_MEMORY_SHARE = 0.1
MOST_P50_MS = 1.0
MOST_P99_MS = 5.0
MOST_STREAMS_P99_SHARE = 0.1
MOST_SPARK_P99_SHARE = 1.0
LEAST_MOSQUITTO_RATE_RATIO = 5.0
LEAST_RABBITMQ_RATE_RATIO = 5.0
MOST_RABBITMQ_CPU_SHARE = 0.125
MOST_RABBITMQ_P99_SHARE = 0.25
MOST_CLIENTS_MB = 100.0
MOST_BACKLOG_MB = 200.0


@dataclass(frozen=True)
class Rate:
    """Events a second, once for each repeat."""

    samples: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> str:
        half_range = (max(self.samples) - min(self.samples)) / self.median / 2
        return f" ±{half_range:.0%}" if len(self.samples) > 1 else ""

    def __str__(self) -> str:
        return f"{self.median / 1e6:.2f}M{self.spread}"


def at_least(value: float, target: float) -> str:
    return f"{value:.2f}× (≥ {target:g}: {'met' if value >= target else 'MISSED'})"


def at_most(value: float, target: float) -> str:
    return f"{value:.3f}× (≤ {target:g}: {'met' if value <= target else 'MISSED'})"


def under(value: float, target: float, unit: str) -> str:
    return f"{value:.2f}{unit} (< {target:g}: {'met' if value < target else 'MISSED'})"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, ready for the docs."""
    widths = [max(len(row[i]) for row in (header, *rows)) for i in range(len(header))]
    print(f"\n### {title}\n")
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |", flush=True)


def print_rates(rates: Mapping[str, Mapping[str, Rate]], engines: Sequence[str]) -> None:
    """`rates` is by query and then engine, and has no rate for weir where it refused the query."""
    peers = [engine for engine in engines if engine != "weir"] if "weir" in engines else []
    rows, ratios_to_flink = [], []
    for query, by_engine in rates.items():
        row = [query, *(str(by_engine.get(engine, "refused")) for engine in engines)]
        for peer in peers:
            if "weir" not in by_engine:
                row.append("MISSED")
                continue
            ratio = by_engine["weir"].median / by_engine[peer].median
            row.append(at_least(ratio, HIGHER_RATIOS.get((query, peer), LEAST_RATIO[peer])))
            if peer == "flink":
                ratios_to_flink.append(ratio)
        rows.append(row)
    print_table("Events a second", ["query", *engines, *(f"weir / {peer}" for peer in peers)], rows)
    if len(ratios_to_flink) == len(QUERIES):
        mean = at_least(statistics.geometric_mean(ratios_to_flink), LEAST_MEAN_RATIO_TO_FLINK)
        print(f"\nGeometric mean of weir / flink: {mean}")
    elif ratios_to_flink:
        print(
            f"\nGeometric mean of weir / flink over {len(ratios_to_flink)} queries: "
            f"{statistics.geometric_mean(ratios_to_flink):.2f}× (the target of {LEAST_MEAN_RATIO_TO_FLINK:g} "
            f"is for all {len(QUERIES)}, and is not judged)"
        )
