"""Creates, watches and deletes a self-test's objects in the cluster."""

import asyncio
import contextlib
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial

import yaml
from pydantic import ValidationError

from shardlift.contract.reports import TerminationMessage
from shardlift.contract.selftest import SelftestResult
from shardlift.errors import ShardliftError
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.settings import Settings
from shardlift_operator.cli.manifests.status_text import printable, problems_of
from shardlift_operator.cli.self_test.manifests import HELPER, LABEL
from shardlift_operator.cli.self_test.verdicts import NOT_INSPECTED
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.render.metadata import as_query, owner_label
from shardlift_operator.controller.render.objects import (
    Object,
    condition_of,
    name_of,
    true_condition,
)

_POLL_SECONDS = 0.5
_LOG_TAIL = 600
_CANNOT_START = ("CreateContainerConfigError", "ImagePullBackOff", "InvalidImageName")
_KINDS = ("ModelDeployment", "EnginePool", "Pod")


async def find_settings(cluster: Kubernetes, namespace: str, where: str | None) -> Settings:
    """Returns the settings of the operator that watches `namespace`.

    They are searched for in the namespace `where`, or in all namespaces if that is None.
    """
    try:
        found = await cluster.list(
            "ConfigMap", where, labelSelector="app.kubernetes.io/name=shardlift"
        )
    except ApiError as error:
        if error.status != 403:
            raise
        raise ShardliftError(
            f"you may not list ConfigMaps in {where or 'all namespaces'}, and the self-test needs "
            "the operator's settings. Ask an administrator to run it"
            + ("." if where else ", or name the operator's namespace with --operator-namespace.")
        ) from None
    for text in filter(None, (each.get("data", {}).get("settings.yaml") for each in found)):
        settings = Settings.model_validate(yaml.safe_load(text), extra="ignore")
        if not settings.namespaces or namespace in settings.namespaces:
            return settings
    if where and not found:
        raise ShardliftError(f"there is no operator in {where}. Correct --operator-namespace.")
    raise ShardliftError(
        f"no operator watches namespace {namespace}. Install the chart, or name another namespace "
        "with -n."
    )


def pod_problem(pod: Object) -> tuple[str, bool]:
    """Returns what keeps a pod from running ("" if nothing), and whether that is permanent."""
    status = pod["status"]
    for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        ended, waiting = (each["state"].get(state, {}) for state in ("terminated", "waiting"))
        if ended.get("exitCode"):
            return _cause(ended), True
        if waiting.get("message"):
            return waiting["message"], waiting["reason"] in _CANNOT_START
    if status["phase"] == "Failed":
        return status.get("message", "it failed"), True
    return (condition_of(pod, "PodScheduled") or {}).get("message", ""), False


def _cause(ended: Object) -> str:
    """Returns why a container failed: the problem that it reported, or else the end of its log."""
    message = ended.get("message", "")
    try:
        problem = TerminationMessage.model_validate_json(message).problem
    except ValidationError:
        problem = None
    how = f"it ended with status {ended['exitCode']} ({ended.get('reason')})"
    return problem.message if problem else f"{how}: {message[-_LOG_TAIL:]}".rstrip(": ")


class SelftestObjects:
    """The Kubernetes objects of one self-test run.

    A wait that times out raises a ShardliftError that names the last problem seen.
    """

    def __init__(self, cluster: Kubernetes, namespace: str, run: str, timeout: float) -> None:
        self._cluster, self._namespace, self._timeout = cluster, namespace, timeout
        self._selector = f"{LABEL}={run}"
        self._began = time.monotonic()
        self._pod_selectors = {self._selector}
        self._printed: set[str] = set()
        self.seen: dict[str, ModelDeployment] = {}
        """Each deployment, as it was last read."""

    def print_progress(self, text: str) -> None:
        """Prints a line of progress.

        Write errors are ignored, because a closed terminal must not stop the clean-up.
        """
        with contextlib.suppress(OSError):
            print(f"[{time.monotonic() - self._began:4.0f} s] {printable(text)}", file=sys.stderr)

    async def apply(self, item: Object) -> None:
        if item["kind"] != "Pod":
            self._pod_selectors.add(as_query(owner_label(item["kind"], name_of(item))))
        await self._retry(partial(self._cluster.apply, item))

    async def patch(self, item: Object, patch: Object) -> None:
        await self._retry(partial(self._cluster.patch, item, patch))

    async def run_pod(self, pod: Object) -> SelftestResult:
        """Runs a pod from `Manifests.helper_pod` to its end, and returns the result it reports."""

        def ending(found: Object) -> Object:
            statuses = found["status"].get("containerStatuses", ())
            states = {each["name"]: each["state"] for each in statuses}
            return dict(states.get(HELPER, {}).get("terminated", {}))

        found = await self._start_pod(pod, ending, "end")
        return SelftestResult.model_validate_json(ending(found)["message"])

    async def start_server(self, pod: Object) -> str:
        """Starts a pod, and returns its IP address once it is ready."""
        found = await self._start_pod(pod, lambda each: true_condition(each, "Ready"), "be ready")
        return str(found["status"]["podIP"])

    async def _start_pod(self, pod: Object, holds: Callable[[Object], object], verb: str) -> Object:
        await self.apply(pod)
        name, found = name_of(pod), pod

        async def poll() -> str | None:
            nonlocal found
            found = await self._get("Pod", name)
            problem, is_final = pod_problem(found)
            if is_final:
                raise ShardliftError(f"pod {name}: {problem}")
            return None if holds(found) else problem

        await self._wait(poll, f"pod {name} to {verb}")
        return found

    async def await_deployment(
        self, name: str, holds: Callable[[ModelDeployment], object], what: str
    ) -> ModelDeployment:
        """Waits until `holds` is true of a deployment, and returns it. A stall raises an error.

        `what` describes the condition in the timeout's message, as in "be ready".
        """

        async def poll() -> str | None:
            found = self._record(await self._get("ModelDeployment", name))
            status, generation = found.status, found.metadata.generation
            problems = "\n".join(text for _, text in problems_of(generation, status))
            if status.observed_generation != generation:
                return ""
            if (stall := status.condition("Stalled")) and stall.status == "True":
                reason = stall.reason if status.model else NOT_INSPECTED
                raise ShardliftError(f"{name} is stalled ({stall.reason}): {stall.message}", reason)
            return None if holds(found) else problems

        await self._wait(poll, f"{name} to {what}")
        return self.seen[name]

    async def await_no_pod(self, selector: str) -> None:
        async def poll() -> str | None:
            pods = await self._cluster.list("Pod", self._namespace, labelSelector=selector)
            return "" if pods else None

        await self._wait(poll, f"the pods with {selector} to go")

    async def remove(self, *kinds: str) -> None:
        """Deletes the run's objects of these kinds, or of all, and waits for their pods to go."""

        async def delete() -> None:
            for kind in kinds or _KINDS:
                found = self._cluster.list(kind, self._namespace, labelSelector=self._selector)
                for item in await found:
                    if kind == "ModelDeployment":
                        self._record(item)
                    await self._cluster.delete(item)

        await self._retry(delete)
        for selector in (self._selector,) if kinds == ("Pod",) else self._pod_selectors:
            await self.await_no_pod(selector)

    def _record(self, item: Object) -> ModelDeployment:
        """Parses a ModelDeployment, and records it in `seen`."""
        # Unknown fields are ignored, since the operator may be newer than this command.
        self.seen[name_of(item)] = ModelDeployment.model_validate(item, extra="ignore")
        return self.seen[name_of(item)]

    async def _get(self, kind: str, name: str) -> Object:
        if found := await self._cluster.get(kind, self._namespace, name):
            return found
        raise ShardliftError(f"{kind} {name} was deleted while the self-test ran")

    async def _retry(self, call: Callable[[], Awaitable[object]]) -> None:
        """Repeats a call while the API server is unreachable or busy, up to the timeout."""

        async def poll() -> None:
            await call()

        await self._wait(poll, "the API server")

    async def _wait(self, poll: Callable[[], Awaitable[str | None]], what: str) -> None:
        """Calls `poll` until it returns None, or until the timeout.

        Any other result lists what is still in the way, one item on each line. New lines are
        printed as progress.
        """
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                cause = await poll()
            except ApiError as error:
                if not error.transient:
                    raise
                cause = str(error)
            if cause is None:
                return
            if time.monotonic() > deadline:
                waited = f"waited {self._timeout:g} s (--timeout) for {what}"
                raise ShardliftError(f"{waited}: {cause}" if cause else waited)
            for line in cause.splitlines():
                if line not in self._printed:
                    self._printed.add(line)
                    self.print_progress(f"  {line}")
            await asyncio.sleep(_POLL_SECONDS)
