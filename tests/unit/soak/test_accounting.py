"""Each of a soak's counts can rise, and only what had to happen is excused."""

from dataclasses import replace

import pytest

from tests.soak.accounting import OPERATOR, Count, clean_seconds, judge
from tests.soak.history import SPEC_LAG_SECONDS, History, Injection, Request, SpecVersion, Status
from tests.soak.report import totals, unexcused_spans
from tests.soak.schedule import Fault, Kind
from tests.soak.specs import ALIAS, GATEWAY, POOL, GatewaySpec, Key

OLD = GatewaySpec((Key("a", "old", (ALIAS,)), Key("b", "both")), {ALIAS: {"chat": 1, "sleepy": 0}})
NEW = GatewaySpec((Key("a", "new", ("chat",)), Key("b", "both")), {ALIAS: {"pooled-a": 1}})
WHOLE = Request("both", "chat", 100, 110, 200, first_token=101, backend="chat", pod="chat-1")
CUT = replace(WHOLE, error="the connection broke", disconnected=True)
FAILED = Request("both", "chat", 100, 110, 502, error="502 replica_failed")
REFUSED = replace(FAILED, status=401, error="401 invalid_api_key")
UNCONNECTED = replace(FAILED, status=None, error="connection refused", disconnected=True)


def history(*injections, statuses=()):
    return History([SpecVersion(OLD, 0, 1)], list(injections), [Status(0, {}, 1), *statuses])


def edited(applied, ready=None):
    made = history(statuses=[Status(ready, {}, 2)] if ready else [])
    made.versions.append(SpecVersion(NEW, applied, 2))
    return made


def fault(kind, at, target="engine", pod="chat-1"):
    return Injection(Fault(at, kind, target), at, pod, ended=at + 0.1)


def verdict(request, history):
    finding = judge(request, history)
    return finding and (finding.count, finding.excused)


def test_whole_streams_and_refusals_that_the_spec_asks_for_count_as_nothing():
    assert judge(WHOLE, history()) is None
    assert judge(replace(REFUSED, token="old"), history()) is None


def test_a_waiting_stream_may_be_refused_in_an_event_only_once_its_key_is_gone():
    waited = replace(FAILED, token="old", model=ALIAS, status=200, error="event: invalid_api_key")
    assert judge(waited, edited(105)) is None
    assert verdict(waited, history()) == (Count.FAILED, False)


def test_a_request_with_no_token_has_failed_even_after_a_200():
    error_event = replace(FAILED, status=200, error="an error event")
    for request in (FAILED, REFUSED, UNCONNECTED, error_event):
        assert verdict(request, history(fault(Kind.KILL, 105))) == (Count.FAILED, False)


@pytest.mark.parametrize("kind", [Kind.KILL, Kind.HANG, Kind.FREEZE])
def test_a_cut_is_excused_by_a_fault_of_its_own_pod_while_it_streamed(kind):
    own, later = fault(kind, 105), fault(Kind.RESTART, 108, "pool", None)
    assert verdict(CUT, history(own, later)) == (Count.CUT, True)
    assert judge(CUT, history(own, later)).after is own
    for other in (fault(kind, 105, pod="chat-2"), fault(kind, 90), fault(kind, 111)):
        assert verdict(CUT, history(other)) == (Count.CUT, False)


def test_a_request_may_fail_once_three_engines_were_lost_while_it_waited():
    def verdict_after(*times):
        return verdict(FAILED, history(*(fault(Kind.HANG, at) for at in times)))

    assert verdict_after(90, 102, 105) == (Count.FAILED, True)
    assert verdict_after(102, 105) == verdict_after(10, 102, 105) == (Count.FAILED, False)


def test_a_drain_excuses_nothing_and_is_named_as_the_last_fault():
    drain = fault(Kind.DELETE, 105)
    finding = judge(CUT, history(fault(Kind.KILL, 50), drain))
    assert (finding.count, finding.excused, finding.after) == (Count.CUT, False, drain)


def test_a_killed_gateway_excuses_only_the_connections_of_that_moment():
    def killed(at):
        return history(fault(Kind.KILL, at, "gateway", "llm-1"))

    assert verdict(CUT, killed(109.9)) == (Count.CUT, True)
    assert verdict(CUT, killed(103)) == (Count.CUT, False)
    assert verdict(UNCONNECTED, killed(95)) == (Count.FAILED, True)
    assert verdict(UNCONNECTED, killed(60)) == (Count.FAILED, False)
    assert verdict(FAILED, killed(109.9)) == (Count.FAILED, False)


@pytest.mark.parametrize(
    "request_",
    [
        replace(WHOLE, backend="sleepy"),
        replace(WHOLE, model=ALIAS, backend="sleepy"),  # its weight is 0
        replace(WHOLE, token="unknown"),
        replace(FAILED, status=404, error='404 {"error": {"type": "NotFoundError"}}'),
        replace(CUT, backend="sleepy"),
    ],
)
def test_no_fault_excuses_a_misrouted_request(request_):
    assert verdict(request_, history(fault(Kind.KILL, 105))) == (Count.MISROUTED, False)


def test_during_an_edit_a_key_gets_what_either_spec_grants_and_no_mixture():
    during = edited(applied=105)
    assert judge(replace(WHOLE, token="new"), during) is None
    assert judge(replace(REFUSED, token="new"), during) is None
    assert judge(replace(WHOLE, token="old", model=ALIAS), during) is None
    assert verdict(replace(WHOLE, token="old"), during) == (Count.MISROUTED, False)
    assert verdict(REFUSED, during) == (Count.FAILED, False)


def test_a_spec_counts_from_its_edit_until_the_gateway_is_ready_with_the_next():
    stale = replace(WHOLE, model=ALIAS)
    assert judge(stale, edited(applied=10)) is None
    assert judge(stale, edited(applied=10, ready=101 - SPEC_LAG_SECONDS)) is None
    assert verdict(stale, edited(applied=10, ready=20)) == (Count.MISROUTED, False)
    assert verdict(replace(WHOLE, token="new"), edited(applied=111)) == (Count.MISROUTED, False)


def seconds(requests, history, now=1000):
    judged = [(request, judge(request, history)) for request in requests]
    return {each.at: each.excused for each in clean_seconds(judged, history, now)}


def test_each_second_of_failures_under_a_clean_status_counts_once():
    requests = [FAILED, replace(FAILED, ended=110.5), replace(FAILED, ended=112)]
    assert seconds(requests, history()) == {110: False, 112: False}


def test_a_request_that_hangs_counts_for_each_overdue_second_until_status_names_a_cause():
    hanging = replace(WHOLE, ended=200, overdue=((160, 200),))
    named = history(statuses=[Status(195, {"chat": "EngineHung"})])
    assert seconds([hanging], named) == {second: second >= 165 for second in range(160, 194)}


def test_a_hang_is_one_line_and_follows_the_last_fault_before_its_last_token():
    hanging = replace(WHOLE, ended=200, overdue=((165, 200),))
    faults = history(fault(Kind.FREEZE, 105), fault(Kind.RESTART, 150, "pool", None))
    [line] = unexcused_spans(clean_seconds([(hanging, None)], faults, now=1000))
    assert line.startswith("02:45.0 35 seconds failing under a clean status, NOT EXCUSED")
    assert "after freeze engine chat-1 at 01:45.0" in line


def test_only_the_status_of_what_serves_the_request_explains_it():
    def counted(request, name):
        return bool(seconds([request], history(statuses=[Status(50, {name: "Degraded"})])))

    pooled = replace(FAILED, model="pooled-a")
    assert not any(counted(FAILED, name) for name in ("chat", GATEWAY, OPERATOR))
    assert all(counted(FAILED, name) for name in ("sleepy", POOL))
    assert not counted(pooled, POOL)


def test_a_second_is_excused_by_a_kill_or_while_status_still_has_time():
    killed = history(fault(Kind.KILL, 109))
    assert seconds([CUT], killed) == {110: True}
    assert seconds([CUT, FAILED], killed) == seconds([FAILED, CUT], killed) == {110: False}
    assert seconds([FAILED], history(), now=120) == {110: True}


def test_totals_give_each_count_by_the_fault_that_it_followed():
    killed = history(fault(Kind.KILL, 105))
    findings = [judge(each, killed) for each in (CUT, CUT, replace(CUT, pod="chat-2"), FAILED)]
    assert [" ".join(line.split()) for line in totals(findings)] == [
        "excused not excused",
        "failed 0 1",
        "after kill engine chat-1 at 01:45.0 0 1",
        "cut 2 1",
        "after kill engine chat-1 at 01:45.0 2 1",
        "misrouted 0 0",
        "seconds failing under a clean status 0 0",
    ]


def test_a_wait_but_no_failure_is_excused_for_a_minute_after_a_named_problem():
    named = history(statuses=[Status(90, {"chat": "EngineCrashed"}), Status(105, {})])
    hanging = replace(WHOLE, ended=200, overdue=((160, 170),))
    assert seconds([hanging], named) == {second: second < 165 for second in range(160, 170)}
    assert seconds([FAILED], named) == {110: False}
