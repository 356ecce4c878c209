"""The benchmark's judgements. Nothing here is timed."""

from pathlib import Path

import pytest

from agreement import disagreement
from engines import EngineError
from kafka_latency import KafkaLatency, Scoring, Snapshot, slow_share
from messaging import WIDE, Messaging, Shape
from payments import Payment, Trip, arrivals, running_sum
from report import Rate, print_rates
from workload import QUERIES, Input


def test_rows_agree_in_any_order_and_spelling_of_time():
    weir = [{"ts": "2026-01-01T00:00:00.000", "n": 1}, {"ts": "2026-01-01T00:00:00.120", "n": None}]
    flink = [{"n": None, "ts": "2026-01-01 00:00:00.12"}, {"n": 1, "ts": "2026-01-01 00:00:00"}]
    assert disagreement({"weir": weir, "flink": flink}) is None


def test_a_repeated_missing_or_changed_row_is_a_disagreement():
    row = {"n": 1}
    assert "c has 1 rows that a lacks" in disagreement({"a": [row], "b": [row], "c": [row, row]})
    assert "a has 1 rows that b lacks" in disagreement({"a": [row], "b": []})
    assert disagreement({"a": [row], "b": [{"n": "1"}]})


def test_a_query_is_credited_only_with_the_tables_that_it_reads():
    data = Input(Path(), {"bid": 46, "auction": 3})
    assert {query: data.events_read_by(query) for query in QUERIES} == {
        query: 49 if query.endswith("_join") else 46 for query in QUERIES
    }


def test_each_ratio_meets_its_own_target_and_a_refusal_misses(capsys):
    both = {"weir": Rate([9e6, 12e6, 13e6]), "flink": Rate([1e6])}
    print_rates({"tumble_agg": both, "session": both, "top10": {"flink": Rate([1e6])}}, ["weir", "flink"])
    lines = {line.split()[1]: line for line in capsys.readouterr().out.splitlines() if line}
    assert "12.00× (≥ 15: MISSED)" in lines["tumble_agg"]
    assert "12.00× (≥ 10: met)" in lines["session"]
    assert "refused" in lines["top10"] and "MISSED" in lines["top10"]
    assert "not judged" in lines["mean"]


def test_each_payment_needs_exactly_one_right_result():
    paid = [Payment(1, "blue", "cafe", 5, 1, 5), Payment(2, "blue", "cafe", 7, 2, 12)]
    first, second = '1000000 {"id":1,"total":5}', '2500000 {"id":2,"total":12}'
    assert arrivals(paid, [second, first], running_sum) == [1.0, 2.5]
    for lines, complaint in (
        ([first], "1 of 2 payments got no result"),
        ([first, second, first], "came twice"),
        ([first, '2500000 {"id":2,"total":7}'], "should be"),
    ):
        with pytest.raises(EngineError, match=complaint):
            arrivals(paid, lines, running_sum)


def test_a_payment_counts_as_during_a_snapshot_if_it_was_on_its_way_at_any_moment_of_one():
    trips = [Trip(0, 1), Trip(1, 2.5), Trip(2.5, 2.6), Trip(2.9, 4), Trip(5, 6)]
    _, during, _ = Scoring(trips, [Snapshot(-2, -1, 9_000_000), Snapshot(2, 3, 5_000_000)], trips, 0).rows("")
    assert during[:2] == ["… during its 1 snapshots, of 5 MB", "3"]


def test_only_spans_far_below_the_usual_speed_count_as_slow():
    assert slow_share([100, 100, 900, 26, 24, 0, 100, 100]) == 2 / 8


def test_the_latency_benchmark_gets_every_verdict_and_sum_from_weir(weir, tmp_path):
    benchmark = KafkaLatency(Path(weir.path), tmp_path, threads=2, events=500)
    scoring = benchmark.scoring(history=20_000)
    assert len(scoring.trips) == 500 and scoring.state_bytes > 0
    assert all(trip.arrived > trip.due for trip in scoring.trips)
    assert len(benchmark.own_sum().millis) == 500


@pytest.mark.parametrize("protocol", ["amqp", "mqtt"])
def test_the_messaging_benchmark_gets_each_message_once_and_in_order(weir, tmp_path, protocol):
    benchmark = Messaging(Path(weir.path), tmp_path, threads=2, repeats=1, millis=50, clients=60, backlog=3000)
    with benchmark.weir(protocol, tmp_path / "data") as broker:
        assert broker.move("flow", Shape(3, 20), messages=100).messages == 300
        paced = broker.move("flow", WIDE, messages=20, rate=1000)
        assert paced.micros >= 19_000 and 0 < paced.p50_micros <= paced.p99_micros
        assert broker.idle_mb(benchmark.clients, 0) > 1
        for _ in range(2):
            broker.move("fill", WIDE, messages=10)
        with pytest.raises(EngineError, match="message 1 came in the place of 11"):
            broker.move("drain", WIDE, messages=20)
