"""What Kafka clients did and saw, and the anomalies in that. An event is (writer, n), and each writer counts up."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise


@dataclass
class Write:
    """A transaction, or one record of an idempotent producer."""

    events: list
    outcome: str = "unknown"  # or "committed", or "aborted"


@dataclass
class History:
    writes: list = field(default_factory=list)
    places: list = field(default_factory=list)  # (partition, offset, event), as a producer or a consumer was told
    log: list = field(default_factory=list)  # likewise: the committed records, read at the end
    derived: dict = field(default_factory=dict)  # for each thing made from the log, its (partition, event) in order


def by_partition(pairs):
    events = defaultdict(list)
    for partition, event in pairs:
        events[partition].append(event)
    return events


def write_anomalies(history):
    counts = Counter(event for _, _, event in history.log)
    yield from (f"duplicated: {event}" for event, count in counts.items() if count > 1)
    for write in history.writes:
        present = [event for event in write.events if counts.pop(event, 0)]
        if present and write.outcome == "aborted":
            yield f"aborted read: {present}"
        elif present != write.events and write.outcome == "committed":
            yield f"lost: {write.events}"
        elif present and present != write.events:
            yield f"torn: {write.events}"
    yield from (f"never written: {event}" for event in counts)


def order_anomalies(history):
    runs = by_partition(((partition, writer), n) for partition, _, (writer, n) in history.log)
    yield from (f"reordered: {key}, {a} before {b}" for key, run in runs.items() for a, b in pairwise(run) if a > b)
    yield from (f"not in the log: {place}" for place in set(history.places) - set(history.log))


def derived_anomalies(history):
    wanted = by_partition((partition, event) for partition, _, event in history.log)
    for name, pairs in history.derived.items():
        extra, lacking = Counter(pairs), Counter((partition, event) for partition, _, event in history.log)
        extra, lacking = extra - lacking, lacking - extra
        yield from (f"{name} has too many of {pair}" for pair in extra)
        yield from (f"{name} lacks {pair}" for pair in lacking)
        if not extra and not lacking and by_partition(pairs) != wanted:
            yield f"{name} is reordered"


def anomalies(history):
    return [*write_anomalies(history), *order_anomalies(history), *derived_anomalies(history)]
