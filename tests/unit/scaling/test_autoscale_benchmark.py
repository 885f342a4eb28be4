"""The autoscaling simulation counts correctly, and its peers behave as their makers describe."""

import pytest

from benchmarks.autoscale.cluster import SLOTS, EngineQueues, Scenario
from benchmarks.autoscale.contest import make_scenarios
from benchmarks.autoscale.proxy_queue import ProxyQueue
from benchmarks.autoscale.scalers import Hpa, Keda, KubeAi, Shardlift
from benchmarks.autoscale.shapes import make_trace
from benchmarks.autoscale.simulation import score, simulate
from benchmarks.autoscale.trace import Request, concurrency_by_minute, read_trace, resize
from shardlift.errors import ShardliftError


class Scripted:
    def __init__(self, counts):
        self.counts = counts

    def act(self, cluster, now):
        cluster.scale(self.counts.get(now, cluster.replicas), now)


def replicas_ordered(scaler, at_once):
    """Returns each second's replica count, after `at_once` long requests arrive at time 0."""
    counts = []

    class Watched:
        def act(self, cluster, now):
            scaler.act(cluster, now)
            counts.append(cluster.replicas)

    requests = [Request(0.5, 100)] * at_once + [Request(900, 1)]
    simulate(EngineQueues(Scenario(requests, 1000, 99)), Watched())
    return counts[-901:]


@pytest.mark.parametrize("queue", [EngineQueues, ProxyQueue])
def test_late_requests_and_the_gpus_of_starting_and_draining_pods_are_counted(queue):
    requests = [Request(0, 1)] * SLOTS + [Request(0, 3)] * SLOTS + [Request(0, 1)] * 3
    requests += [Request(40, 30)] * 2 + [Request(99, 1)]
    outcome = simulate(queue(Scenario(requests, 20, 9)), Scripted({10: 2, 50: 1}))
    assert outcome.late_requests == 3
    assert outcome.gpu_seconds == 100 + (70 - 10)
    assert outcome.ready_replicas.index(2) == 30


def test_the_99th_percentile_is_the_wait_that_one_request_in_100_exceeds():
    assert score([0] * 980 + [1.5] * 15 + [60] * 5, 0)[:3] == (5, 0, 1.5)


@pytest.mark.parametrize(("queue", "longest"), [(EngineQueues, 100), (ProxyQueue, 21)])
def test_only_behind_the_proxy_does_a_new_replica_serve_the_queue(queue, longest):
    cluster = queue(Scenario([Request(0, 100)] * 2 * SLOTS, 20, 9))
    simulate(cluster, Scripted({1: 2}))
    assert max(cluster.waits) == pytest.approx(longest, abs=0.3)


def test_the_proxy_reports_its_queue_and_the_engine_none():
    cluster = ProxyQueue(Scenario([Request(0, 100)] * (SLOTS + 30), 20, 9))
    engine = cluster.start(-20, 20)
    cluster.advance(5)
    assert (engine.scraped.running, engine.scraped.waiting, cluster.held) == (SLOTS, 0, 30)


def test_the_proxys_shortcut_changes_no_outcome():
    class StepByStep(ProxyQueue):
        def _route_while_slots_are_free(self, until):
            pass

    scenario = Scenario(make_trace("bursts")[:2000], 20, 9)
    fast, slow = (simulate(q(scenario), Scripted({0: 2})) for q in (ProxyQueue, StepByStep))
    assert fast == slow


def test_on_bursty_traffic_the_policy_is_late_less_often_than_keda_for_fewer_gpus():
    trace = [request for request in make_trace("bursts", seed=1) if request.arrival < 1500]
    scenario = make_scenarios(trace, ((3, 3),))["size 3, 120 s start"]
    ours = simulate(ProxyQueue(scenario), Shardlift(SLOTS))
    theirs = simulate(EngineQueues(scenario), Keda(SLOTS))
    assert ours.late_requests < theirs.late_requests
    assert ours.gpu_seconds <= theirs.gpu_seconds


@pytest.mark.parametrize("scaler", [Keda, KubeAi])
def test_a_peer_sleeps_and_wakes_in_the_instant_of_a_request(scaler):
    cluster = EngineQueues(Scenario([Request(500.25, 1)], 50, 9, min_replicas=0))
    outcome = simulate(cluster, scaler(8), 599)
    assert cluster.waits == [50]
    assert outcome.gpu_seconds < 100


def test_the_hpa_at_most_doubles_or_adds_four_pods_every_15_seconds():
    counts = replicas_ordered(Hpa(1), SLOTS + 30)
    assert [counts[second] for second in (15, 16, 31, 46, 61)] == [1, 5, 10, 20, 30]


def test_keda_keeps_its_replicas_for_five_minutes_after_the_load():
    counts = replicas_ordered(Keda(4), SLOTS)
    assert (counts[16], counts[385], counts[400]) == (4, 4, 1)


def test_kubeai_follows_a_ten_minute_average():
    counts = replicas_ordered(KubeAi(1), 12)
    assert (counts[40], counts[100], counts[600], counts[800]) == (1, 2, 2, 1)


def test_a_trace_is_read_and_resized(tmp_path):
    rows = [f"2023-11-16 18:{n // 60:02}:{n % 60:02}.6805900,8000,100" for n in range(600)]
    (tmp_path / "t.csv").write_text("\n".join(["TIMESTAMP,ContextTokens,GeneratedTokens", *rows]))
    trace = read_trace(tmp_path / "t.csv")
    assert trace[:2] == [(0, 4), (1, 4)]
    assert max(concurrency_by_minute(resize(trace, 30, 30))) == pytest.approx(30, rel=0.1)


@pytest.mark.parametrize("text", ["", "a,b\n1,2", "TIMESTAMP,ContextTokens,GeneratedTokens\nx,1"])
def test_a_bad_trace_gets_one_message(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ShardliftError, match=r"t\.csv"):
        read_trace(tmp_path / "t.csv")
