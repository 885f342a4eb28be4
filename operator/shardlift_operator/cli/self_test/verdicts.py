"""Judges the self-test's results, and formats the verdicts as a table. This module does no I/O."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shardlift.contract.selftest import PROBE_BYTES, Completion, SelftestResult
from shardlift.errors import ShardliftError
from shardlift_operator.api.deployment_status import DeploymentStatus, Start
from shardlift_operator.cli.manifests.status_text import printable
from shardlift_operator.cli.self_test.manifests import DEFAULT_TP2_MODEL

STORE = "store"
TP1, TP2 = "tokens at TP 1", "tokens at TP 2"
WAKE, FORK, COMPILE_CACHE = "wake from zero", "forked workers", "compile cache"
POOL = "turns in a pool"

_STOCK_LOADING_ADVICE = (
    "`preprocess.enabled: false` has vLLM load the checkpoint itself, and `engine.fastStart: "
    "false` leaves out the speed-ups."
)
_WORKAROUNDS = {
    STORE: "Every model needs the store. Check the chart's `store` values, and the namespace's "
    "Secret or `pod.serviceAccountName`.",
    TP1: _STOCK_LOADING_ADVICE,
    TP2: f"`parallelism.tensor: 1` uses one GPU. {_STOCK_LOADING_ADVICE}",
    WAKE: "`scaling.minReplicas: 1` keeps a replica running.",
    FORK: "This costs only time. `engine.fastStart: false` does not try to fork.",
    COMPILE_CACHE: "This costs only time. `--enforce-eager` in `engine.args` compiles nothing.",
    POOL: "A pool's `parked: 0` turns parking off, and a deployment without `poolRef` has pods "
    "of its own.",
}
NOT_INSPECTED = "NotInspected"
"""The error reason for a deployment whose source could not be read or used."""
_ADVICE_BY_REASON = {
    NOT_INSPECTED: "For the self-test, give --model a small model that generates text. If pods "
    "cannot reach the hub, put one in the store, and give --model store://PATH.",
    "InvalidDegree": "For the self-test, give --model a model with an even number of attention "
    f"heads, such as {DEFAULT_TP2_MODEL}.",
}
_ENGINE_FAULTS = ("EngineCrashed", "EngineHung", "FirstRequestRefused", "SlicingFailed")
_NEAR_TIE = 0.125
"""The largest lead in log-probability that rounding can undo: one bfloat16 step of a large logit.
"""
_WIDTH = 100


@dataclass(frozen=True)
class CheckVerdict:
    """The result of one check, with its explanation."""

    result: Literal["pass", "FAIL", "skip"]
    detail: str
    advice: str | None = None
    """The advice printed after a failure. None selects the check's entry in _WORKAROUNDS."""


@dataclass(frozen=True)
class CheckRow:
    """One row of the table of results."""

    check: str
    verdict: CheckVerdict
    seconds: float | None = None


def judge_error(check: str, error: ShardliftError) -> CheckVerdict:
    """Returns the verdict of a check that ended with an error.

    No workaround is offered if a first start fails outside the engine, as when no GPU is free.
    """
    if check in (TP1, TP2) and error.reason not in _ENGINE_FAULTS:
        return CheckVerdict("FAIL", str(error), _ADVICE_BY_REASON.get(error.reason, ""))
    return CheckVerdict("FAIL", str(error))


def judge_store(result: SelftestResult) -> CheckVerdict:
    read, write = (PROBE_BYTES / 1e6 / s for s in (result.read_seconds, result.write_seconds))
    return CheckVerdict(
        "pass", f"reads at {read:,.0f} MB/s, writes at {write:,.0f} MB/s, and deletes"
    )


def judge_tokens(found: Completion, expected: Completion, reference: str) -> CheckVerdict:
    """Passes if the tokens are equal, or first differ where both engines saw a near tie.

    `reference` says in the verdict's text where the expected tokens came from.
    """
    pairs = zip(found.tokens, expected.tokens, strict=False)
    at = next((at for at, (one, other) in enumerate(pairs) if one != other), None)
    if at is None and len(found.tokens) != len(expected.tokens):
        counts = f"{len(found.tokens)} tokens, and {reference} gave {len(expected.tokens)}"
        return CheckVerdict("FAIL", f"it gave {counts}")
    if at is None:
        return CheckVerdict("pass", f"the same {len(found.tokens)} tokens as {reference}")
    if at and max(found.margins[at], expected.margins[at]) <= _NEAR_TIE:
        return CheckVerdict("pass", f"the same {at} tokens as {reference}, and then a near tie")
    ids = f"has the id {found.tokens[at]}, and {expected.tokens[at]} from {reference}"
    return CheckVerdict("FAIL", f"token {at + 1} {ids}")


def judge_shards(
    found: Completion, stock: Completion, status: DeploymentStatus, sliced: bool
) -> CheckVerdict:
    """Passes if the tokens match stock vLLM's and, if `sliced`, the replica loaded shards."""
    verdict = judge_tokens(found, stock, "stock vLLM")
    shards, gpu = status.condition("UsingShards"), status.condition("UsingGpu")
    if verdict.result == "pass" and sliced and shards and shards.status != "True":
        return CheckVerdict("FAIL", f"the tokens are right, but not from shards: {shards.message}")
    is_on_gpu = gpu is not None and gpu.status == "True"
    return CheckVerdict(verdict.result, verdict.detail + ("" if is_on_gpu else ", on the CPU"))


def judge_fork(start: Start, tries: bool) -> CheckVerdict:
    """Passes if vLLM's workers were forked.

    `tries` is whether the launcher attempts to fork with this spec. If it does not, workers that
    were not forked give a skip instead of a failure.
    """
    if start.workers == "Forked":
        left_out = "; ".join(start.speed_ups_left_out or ())
        return CheckVerdict("pass", f"speed-ups left out: {left_out or 'none'}")
    cause = start.why_spawned or "Ray starts them"
    return CheckVerdict("FAIL" if tries else "skip", f"they were not forked: {cause}")


def judge_compile_cache(first: Start, second: Start, published: bool) -> CheckVerdict:
    """Passes if the second start hit the compile cache. Skipped if vLLM compiled nothing.

    `published` is whether the first replica uploaded its caches to the store.
    """
    before, after = (each.phases.get("compile", 0) for each in (first, second))
    times = f"compiling and graph capture took {before:g} s, and {after:g} s in the next replica"
    if second.compile_cache == "Hit":
        return CheckVerdict("pass", times)
    if first.compile_cache is None and second.compile_cache is None:
        return CheckVerdict("skip", "vLLM compiled nothing, as with --enforce-eager")
    cause = "the next replica compiled again" if published else "no replica published its caches"
    return CheckVerdict("FAIL", f"{cause}: {times}")


def judge_pool(turns: Sequence[Completion], expected: Completion, start: Start) -> CheckVerdict:
    """Passes if all answers are right, and the first model was woken from its parked engine.

    `turns` are the answers of the first model, of the second, and of the first again. `start` is
    the first model's second start.
    """
    before, other, after = turns
    for verdict in (
        judge_tokens(before, expected, "an ordinary pod"),
        judge_tokens(other, expected, "an ordinary pod"),
        judge_tokens(after, before, "before its sleep"),
    ):
        if verdict.result != "pass":
            return verdict
    if start.kind != "Parked":
        cause = start.why_not_woken or "the pod had not kept it, as when host memory is short"
        return CheckVerdict("FAIL", f"the first model was started afresh, and not woken: {cause}")
    return CheckVerdict("pass", f"woken in {start.total_seconds:g} s, with {verdict.detail}")


def gpu_warning(status: DeploymentStatus) -> str | None:
    """Returns a warning if a replica was given a GPU and did not use it, and otherwise None."""
    if (found := status.condition("UsingGpu")) and found.status == "False":
        return printable(f"Warning: no GPU was tested, since {found.message}")
    return None


def table(rows: Sequence[CheckRow]) -> str:
    width = max(len(row.check) for row in rows)
    lines = [f"{'Check':<{width}}  Verdict    Time"]
    for row in rows:
        seconds = "" if row.seconds is None else f"{row.seconds:.1f} s"
        head = f"{row.check:<{width}}  {row.verdict.result:<7}{seconds:>8}  "
        notes, advice = [printable(row.verdict.detail)], row.verdict.advice
        if row.verdict.result == "FAIL":
            notes.append(_WORKAROUNDS[row.check] if advice is None else advice)
        wrapped = [
            line
            for note in notes
            for line in textwrap.wrap(
                note, _WIDTH - len(head), break_long_words=False, break_on_hyphens=False
            )
        ]
        lines.append((head + f"\n{' ' * len(head)}".join(wrapped)).rstrip())
    return "\n".join(lines)
