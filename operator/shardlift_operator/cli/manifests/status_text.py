"""Formats the status of a resource, or of a whole namespace, as text for `shardlift status`."""

from collections.abc import Iterable, Iterator, Sequence

from shardlift.transfer.progress import format_size
from shardlift_operator.api.base import Status
from shardlift_operator.api.batch import ModelBatchStatus
from shardlift_operator.api.deployment_status import DeploymentStatus, Start
from shardlift_operator.api.evaluation import ModelEvaluationStatus
from shardlift_operator.api.gateway import GatewayStatus
from shardlift_operator.api.kinds import KINDS
from shardlift_operator.api.pool import PoolStatus
from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.controller.plan.deployment.startup import PHASES
from shardlift_operator.controller.plan.evaluation import describe_score
from shardlift_operator.controller.plan.gateway.problems import SEPARATOR
from shardlift_operator.controller.render.metadata import as_query, owner_label
from shardlift_operator.controller.render.objects import Object, name_of

_BAR_WIDTH = 30
_PROBLEM_WHEN_TRUE = ("Stalled", "Degraded", "Reconciling")
_SHORT_NAMES = {kind.__name__: kind.short_name for kind in KINDS}


def describe_status(
    title: str,
    generation: int,
    status: Status,
    logs: str | None = None,
    operator_warning: str | None = None,
) -> str:
    """Formats one resource's status. `logs` is the command that shows its pods' logs."""
    lines = [f"{title}: {status.phase or 'Pending'}"]
    if operator_warning:
        lines[0] += " (as last recorded)"
        lines.append(f"  {'Operator':<12}{operator_warning}")
    lines += [f"  {label:<12}{text}" for label, text in _facts(generation, status)]
    if isinstance(status, DeploymentStatus) and status.last_start:
        lines += _phases(status.last_start)
    if logs:
        lines.append(f"  {'Logs':<12}{logs}")
    return "\n".join(map(printable, lines))


def describe_namespace(
    namespace: str,
    resources: Sequence[Object],
    operator_warning: str | None = None,
    notes: Iterable[str] = (),
) -> str:
    """Formats a namespace's resources as a list, with those that have a problem first.

    `resources` are raw objects, as the API server returns them.
    """
    rows = sorted(map(_row, resources))
    failing = sum(not is_healthy for is_healthy, *_ in rows)
    count = f"{len(rows)} resource{'s' * (len(rows) != 1)}, {failing} stalled or degraded"
    lines = [f"{namespace}: {count if rows else 'no resources'}"]
    if operator_warning:
        lines[0] += " (as last recorded)" * bool(rows)
        lines.append(f"  {'Operator':<12}{operator_warning}")
    lines += [f"  {'Note':<12}{note}" for note in notes]
    width = max((len(title) for _, _, title, _, _ in rows), default=0)
    for _, _, title, summary, problems in rows:
        lines.append(f"{title:<{width}}  {summary}".rstrip())
        lines += [f"  {label:<12}{text}" for label, text in problems]
    return "\n".join(map(printable, lines))


def _row(resource: Object) -> tuple[bool, bool, str, str, list[tuple[str, str]]]:
    """Returns two sort keys for a resource, followed by its name, summary and problems."""
    stored = resource.get("status", {})
    # Only the fields that all kinds share are parsed, so a newer operator's status can be read too.
    status = Status.model_validate(stored, extra="ignore")
    problems = [*problems_of(resource["metadata"]["generation"], status)]
    progress = ""
    if (desired := stored.get("desiredReplicas")) is not None:
        progress = f"{stored.get('readyReplicas', 0)} of {desired} ready"
    elif (rows := stored.get("rows")) and rows.get("total"):
        progress = str(RowCounts.model_validate(rows, extra="ignore"))
    return (
        not (status.is_true("Stalled") or status.is_true("Degraded")),
        not problems,
        f"{_SHORT_NAMES[resource['kind']]}/{name_of(resource)}",
        f"{status.phase or 'Pending':<14}{progress}",
        problems,
    )


def printable(line: str) -> str:
    """Returns the line with its control characters replaced by spaces.

    Messages quote pods' logs, which must not be able to send escape sequences to the terminal.
    """
    return "".join(c if c.isprintable() else " " for c in line)


def log_command(kind: str, namespace: str, name: str) -> str:
    """Returns the kubectl command that prints the logs of all of a resource's pods."""
    selector = as_query(owner_label(kind, name))
    return f"kubectl logs -n {namespace} -l {selector} --all-containers --prefix --tail=-1"


def _bar(share: float) -> str:
    filled = round(min(max(share, 0), 1) * _BAR_WIDTH)
    return "#" * filled + "." * (_BAR_WIDTH - filled)


def problems_of(generation: int, status: Status) -> Iterator[tuple[str, str]]:
    """Yields a label and a message for each problem in a status, an unseen spec included."""
    if status.observed_generation != generation:
        yield "Note", "the operator has not seen this spec yet. If that lasts, check that it runs"
    yield from _condition_problems(status)


def _facts(generation: int, status: Status) -> Iterator[tuple[str, str]]:
    yield from problems_of(generation, status)
    match status:
        case DeploymentStatus():
            yield from _deployment_facts(status)
        case ModelEvaluationStatus():
            yield from _evaluation_facts(status)
        case ModelBatchStatus():
            yield from _batch_facts(status)
        case GatewayStatus():
            yield from _gateway_facts(status)
        case PoolStatus():
            yield from _pool_facts(status)


def _gateway_facts(status: GatewayStatus) -> Iterator[tuple[str, str]]:
    if status.url:
        yield "URL", status.url
    yield "Pods", f"{status.ready_replicas} ready"
    for model in status.models:
        why = " (unavailable)" if model.unavailable else ""
        yield "Model", f"{model.name} -> {', '.join(model.backends)}{why}"


def _pool_facts(status: PoolStatus) -> Iterator[tuple[str, str]]:
    for pod in status.pods:
        state = "free" if pod.ready else "not ready"
        if (awake := pod.awake) and awake.ready_at:
            state = f"{awake.deployment} is awake, from a {(awake.start or 'warm').lower()} start"
        elif awake and awake.blocked:
            state = f"{awake.deployment} waits for another model's requests to end"
        elif awake:
            state = f"{awake.deployment} is starting"
        parked = f"; parked: {', '.join(pod.parked)}" if pod.parked else ""
        yield "Pod", f"{pod.name}: {state}{parked}"
    for waiting in status.waiting:
        yield "Waiting", f"{waiting.deployment}, for {waiting.replicas} of its replicas"
    for failure in status.failures:
        yield "Failed", f"{failure.deployment}: {failure.reason}: {failure.message}"


def _evaluation_facts(status: ModelEvaluationStatus) -> Iterator[tuple[str, str]]:
    for score in status.scores:
        yield "Score", describe_score(score)
    if status.results:
        yield "Results", status.results


def _batch_facts(status: ModelBatchStatus) -> Iterator[tuple[str, str]]:
    if status.run:
        yield "Run", status.run.name
    if (rows := status.rows) and rows.total:
        yield (
            "Rows",
            f"{_bar((rows.done + rows.failed) / rows.total)} {RowCounts(**rows.model_dump())}",
        )
    if status.output:
        yield "Output", status.output
    if status.preview:
        yield "Preview", status.preview
    if status.next_schedule_time:
        yield "Next run", status.next_schedule_time


def _deployment_facts(status: DeploymentStatus) -> Iterator[tuple[str, str]]:
    if status.url:
        yield "URL", status.url
    if status.model:
        facts = status.model.facts
        yield "Model", f"{status.model.source} ({facts.dtype}, {format_size(facts.weight_bytes)})"
    for artifact in status.artifacts:
        yield "Shards", f"{artifact.state}: {artifact.uri}"
    for copy in status.copies or ():
        yield "Copy", f"{copy.state}: {copy.uri}"
    if status.desired_replicas is not None:
        ready = f"{status.ready_replicas} of {status.desired_replicas} ready"
        yield "Replicas", f"{ready}, {status.updated_replicas} up to date"
    if schedule := status.schedule:
        asked = f"at least {schedule.min_replicas} now" if schedule.min_replicas else "closed"
        lead = f"replicas start {schedule.lead_seconds} s ahead"
        yield "Schedule", f"{asked}; the next window opens at {schedule.next_window_time}, {lead}"
    if (transfer := status.transfer) and transfer.bytes_total:
        sizes = f"{format_size(transfer.bytes_done)} of {format_size(transfer.bytes_total)}"
        yield "Streaming", f"{_bar(transfer.bytes_done / transfer.bytes_total)} {sizes}"
    if status.gate:
        yield "Gate", f"{'passed' if status.gate.passed else 'failed'}: {status.gate.message}"
    if scaling := status.last_scaling:
        step = f"{scaling.from_replicas} -> {scaling.to_replicas} at {scaling.time}"
        yield "Scaled", f"{step} ({scaling.reason}). {scaling.message}"


def _condition_problems(status: Status) -> Iterator[tuple[str, str]]:
    """Yields a label and a message for each problem that the conditions report.

    A problem that several conditions share appears once, and a condition with several is split.
    """
    shown = {""}
    for found in sorted(status.conditions, key=lambda c: c.type not in _PROBLEM_WHEN_TRUE):
        healthy = "False" if found.type in _PROBLEM_WHEN_TRUE else "True"
        label = found.type if healthy == "False" else "Note"
        for number, message in enumerate(found.message.split(SEPARATOR)):
            if found.status != healthy and message not in shown:
                shown.add(message)
                yield label, message if number else f"{found.reason}: {message}"


def _phases(start: Start) -> Iterator[str]:
    yield f"  {'Last start':<12}{start.total_seconds:g} s, {start.kind.lower()}, {start.pod}"
    for name in filter(start.phases.__contains__, PHASES):
        seconds = start.phases[name]
        note = " (beside the others)" if name == "transfer" else ""
        yield f"    {name:<12}{_bar(seconds / (start.total_seconds or 1))} {seconds:5.1f} s{note}"
    if start.bytes_from_cache is not None:
        cached, fetched = map(format_size, (start.bytes_from_cache, start.bytes_from_store or 0))
        yield f"  {'Node cache':<12}gave {cached}, and the store {fetched}"
    if start.compile_cache:
        yield f"  {'Compiling':<12}cache {start.compile_cache.lower()}"
    for speed_up in start.speed_ups_left_out or ():
        yield f"  {'Left out':<12}{speed_up}"
    if start.why_not_woken:
        yield f"  {'Not woken':<12}{start.why_not_woken}"
    if start.workers:
        why = f": {start.why_spawned}" if start.why_spawned else ""
        yield f"  {'Workers':<12}{start.workers}{why}"
