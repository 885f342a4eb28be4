"""Runs the self-test's checks one after another, so that only one pod holds GPUs at a time."""

import asyncio
import contextlib
import itertools
import secrets
import signal
import time
from collections.abc import Awaitable, Callable
from functools import partial

from yarl import URL

from shardlift.contract.layout import HTTP_PORT
from shardlift.contract.selftest import Completion, SelftestRequest, SelftestResult, SelftestTask
from shardlift.errors import ShardliftError
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment
from shardlift_operator.api.deployment_status import Start
from shardlift_operator.cli.manifests.operator_presence import OperatorPresence
from shardlift_operator.cli.self_test import verdicts
from shardlift_operator.cli.self_test.cluster import SelftestObjects, find_settings
from shardlift_operator.cli.self_test.manifests import (
    LABEL,
    STOCK_NAME,
    TO_ZERO,
    Manifests,
    without_selected_labels,
)
from shardlift_operator.cli.self_test.verdicts import CheckRow, CheckVerdict
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.render.metadata import as_query, selector
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec

_INTERRUPTED = 130


async def run_selftest(
    spec: DeploymentSpec, gpus: int, timeout: int, namespace: str | None, operator: str | None
) -> int:
    """Runs the self-test, and returns the exit status. `operator` is the operator's namespace."""
    cluster = await Kubernetes.connect()
    try:
        namespace = namespace or cluster.default_namespace
        settings = await find_settings(cluster, namespace, operator)
        presence = OperatorPresence(cluster, namespace, settings.lease.namespace)
        if absence := await _absence(presence):
            raise ShardliftError(absence)
        if spec.pod.labels:
            spec = without_selected_labels(spec, await cluster.list("Service", namespace))
        manifests = Manifests(secrets.token_hex(3), namespace, spec, settings)
        await _require_rights(cluster, manifests)
        checks = Checks(
            manifests, SelftestObjects(cluster, namespace, manifests.run, timeout), presence
        )
        return await _run_and_clean_up(checks, gpus)
    finally:
        await cluster.close()


async def _absence(presence: OperatorPresence) -> str | None:
    """Returns a warning if the operator is known to be down, and otherwise None."""
    with contextlib.suppress(ApiError):
        if (warning := await presence.warning()) and not warning.startswith("unknown"):
            return warning
    return None


async def _require_rights(cluster: Kubernetes, manifests: Manifests) -> None:
    """Applies each kind of object as a dry run, to fail before anything has been created."""
    for item in (
        manifests.to_apply(manifests.deployment(1)),
        manifests.to_apply(manifests.pool()),
        manifests.helper_pod("0", SelftestTask()),
    ):
        try:
            await cluster.apply(item, dry_run=True)
        except ApiError as error:
            if error.transient and error.status != 404:
                raise
            fix = "ask for the role edit" if "cannot patch" in str(error) else "correct that error"
            raise ShardliftError(
                f"cannot make a {item['kind']} in namespace {manifests.namespace}: {error}. Name "
                f"another namespace with -n, or {fix}."
            ) from None


async def _run_and_clean_up(checks: "Checks", gpus: int) -> int:
    """Runs the checks, cleans up even after a signal, and returns the exit status."""
    running = asyncio.create_task(checks.run(gpus))
    loop, signals = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in signals:
        loop.add_signal_handler(number, running.cancel)
    await asyncio.wait([running])
    for number in signals:  # so that a second signal ends the clean-up
        loop.remove_signal_handler(number)
    try:
        await checks.clean_up()
    finally:
        if checks.rows:
            print(f"\n{verdicts.table(checks.rows)}", flush=True)
        if checks.warning:
            print(f"\n{checks.warning}", flush=True)
    if running.cancelled():
        return _INTERRUPTED
    running.result()
    return int(any(row.verdict.result == "FAIL" for row in checks.rows))


class Checks:
    """The checks of one self-test run. Later checks use the objects and results of earlier ones."""

    def __init__(
        self, manifests: Manifests, objects: SelftestObjects, presence: OperatorPresence
    ) -> None:
        self._manifests, self._objects, self._presence = manifests, objects, presence
        self.warning: str | None = None
        self._numbers = itertools.count(1)
        self._has_probed = False
        self.rows: list[CheckRow] = []

    async def run(self, gpus: int) -> None:
        manifests = self._manifests
        self._objects.print_progress(
            f"Its objects in {manifests.namespace} have the label {self._label}"
        )
        await self._check(verdicts.STORE, self._probe_store)
        await self._check(verdicts.TP1, self._compare_at_tp1, verdicts.STORE)
        await self._check(verdicts.WAKE, self._wake, verdicts.TP1)
        self._judge_starts()
        if gpus > 1:
            await self._check(verdicts.TP2, self._compare_at_tp2, verdicts.TP1)
        await self._check(verdicts.POOL, self._share_a_pool, verdicts.TP1)

    async def clean_up(self) -> None:
        """Deletes the run's objects from the cluster, and its files from the store."""
        manifests, objects = self._manifests, self._objects
        by_hand = f"kubectl delete sld,slp,pod -n {manifests.namespace} -l {self._label}"
        objects.print_progress(f"Removing what was made. If this is cut short, run: {by_hand}")
        try:
            await objects.remove()
        except ShardliftError as error:
            raise ShardliftError(
                f"the self-test left objects behind: {error}. Run: {by_hand}. Its shards are left "
                "too, for `shardlift gc`."
            ) from None
        inspected = [each for each in objects.seen.values() if each.status.model]
        folders = {self._resolved(each).artifact for each in inspected if not each.spec.pool_ref}
        folders |= set() if self._has_probed else {manifests.probe_folder}
        try:
            await self._in_a_pod(SelftestTask(remove=tuple(sorted(folders))))
        except ShardliftError as error:
            problem = f"the self-test may have left files in {', '.join(sorted(folders))}"
            if self._has_probed:
                raise ShardliftError(f"{problem}: {error}") from None
            objects.print_progress(problem)  # the table's row for the store gives the cause
        finally:
            await objects.remove("Pod")

    @property
    def _label(self) -> str:
        return f"{LABEL}={self._manifests.run}"

    async def _check(
        self, check: str, step: Callable[[], Awaitable[CheckVerdict]], needs: str | None = None
    ) -> None:
        """Runs one check and records its verdict. It is skipped unless the check `needs` passed."""
        if needs and not self._has_passed(needs):
            self.rows.append(CheckRow(check, CheckVerdict("skip", f'needs "{needs}"')))
            return
        self._objects.print_progress(f"Checking: {check}")
        began = time.monotonic()
        try:
            verdict = await step()
        except ShardliftError as error:
            verdict = verdicts.judge_error(check, error)
            if absence := await _absence(self._presence):
                verdict = CheckVerdict("FAIL", f"{error}; {absence}", advice="")
        except asyncio.CancelledError:
            self.rows.append(
                CheckRow(check, CheckVerdict("skip", "interrupted, and no later check was run"))
            )
            raise
        self._objects.print_progress(f"  {verdict.result}")
        self.rows.append(CheckRow(check, verdict, time.monotonic() - began))

    def _has_passed(self, check: str) -> bool:
        return any(row.check == check and row.verdict.result == "pass" for row in self.rows)

    async def _probe_store(self) -> CheckVerdict:
        result = await self._in_a_pod(SelftestTask(probe=self._manifests.probe_folder))
        self._has_probed = True
        return verdicts.judge_store(result)

    async def _compare_at_tp1(self) -> CheckVerdict:
        """Compares a replica with stock vLLM, and leaves the deployment at zero for `_wake`."""
        deployment = await self._start(self._manifests.deployment(1))
        caches = f"{self._resolved(deployment).artifact}/caches"
        result = await self._in_a_pod(SelftestTask(ask=(_request(deployment),), await_files=caches))
        self._first, self._published = deployment, result.found_files
        (self._expected,) = result.completions
        self.warning = verdicts.gpu_warning(deployment.status)
        patch = {"spec": {"scaling": TO_ZERO.without_defaults()}}
        await self._objects.patch(self._manifests.to_apply(deployment), patch)
        await self._objects.await_deployment(
            deployment.metadata.name, lambda found: not found.status.replicas, "scale to zero"
        )
        await self._objects.await_no_pod(as_query(selector(deployment, "engine")))
        return await self._compare_with_stock(deployment, self._expected)

    async def _wake(self) -> CheckVerdict:
        """Sends a request to the deployment at zero replicas, and checks the answer."""
        (answer,) = await self._ask(self._first)
        self._second_start = await self._start_after(self._first)
        verdict = verdicts.judge_tokens(answer, self._expected, "the first replica")
        return CheckVerdict(
            verdict.result, f"answered after {answer.seconds:.1f} s: {verdict.detail}"
        )

    def _judge_starts(self) -> None:
        """Records whether the woken replica forked its workers and used the compile cache."""
        if not self._has_passed(verdicts.WAKE):
            skipped = CheckVerdict("skip", f'needs "{verdicts.WAKE}"')
            self.rows += [
                CheckRow(verdicts.FORK, skipped),
                CheckRow(verdicts.COMPILE_CACHE, skipped),
            ]
            return
        first, second, spec = self._first.status.last_start, self._second_start, self._first.spec
        assert first
        forked = verdicts.judge_fork(second, spec.engine.fast_start and spec.executor != "Ray")
        cached = verdicts.judge_compile_cache(first, second, self._published)
        self.rows += [
            CheckRow(verdicts.FORK, forked, second.phases.get("engineInit")),
            CheckRow(verdicts.COMPILE_CACHE, cached, second.phases.get("compile") or None),
        ]

    async def _compare_at_tp2(self) -> CheckVerdict:
        await self._objects.remove()
        deployment = await self._start(self._manifests.deployment(2))
        (answer,) = await self._ask(deployment)
        await self._objects.remove()
        return await self._compare_with_stock(deployment, answer)

    async def _share_a_pool(self) -> CheckVerdict:
        """Has two deployments share one pod of a pool, and checks that the first is woken again."""
        manifests, objects = self._manifests, self._objects
        if manifests.spec.engine.executor == "Ray":
            return CheckVerdict("skip", "pools do not run engines with `engine.executor: Ray`")
        await objects.remove()
        await objects.apply(manifests.to_apply(manifests.pool()))
        one = await self._start(manifests.pooled("a"))
        (before,) = await self._ask(one)
        other = await self._start(manifests.pooled("b"))
        turns = (before, *await self._ask(other, one))
        return verdicts.judge_pool(turns, self._expected, await self._start_after(one))

    async def _compare_with_stock(
        self, deployment: ModelDeployment, answer: Completion
    ) -> CheckVerdict:
        self._objects.print_progress("  Starting stock vLLM")
        try:
            pod = self._manifests.stock_pod(self._resolved(deployment))
            url = URL.build(
                scheme="http", host=await self._objects.start_server(pod), port=HTTP_PORT
            )
            task = SelftestTask(ask=(SelftestRequest(url=str(url / "v1"), model=STOCK_NAME),))
            (stock,) = (await self._in_a_pod(task)).completions
        except ShardliftError as error:
            raise ShardliftError(f"Shardlift answered, but stock vLLM did not: {error}") from None
        await self._objects.remove("Pod")
        sliced = deployment.spec.preprocess.enabled
        return verdicts.judge_shards(answer, stock, deployment.status, sliced)

    async def _start(self, deployment: ModelDeployment) -> ModelDeployment:
        """Applies a deployment, and returns it once its first start is in its status."""
        await self._objects.apply(self._manifests.to_apply(deployment))
        return await self._objects.await_deployment(
            deployment.metadata.name,
            lambda found: found.status.is_true("Ready") and found.status.last_start,
            "be ready",
        )

    async def _start_after(self, deployment: ModelDeployment) -> Start:
        """Waits for a start after the one that `deployment` shows, and returns it."""
        is_later = partial(_has_started_since, deployment.status.last_start)
        found = await self._objects.await_deployment(
            deployment.metadata.name, is_later, "report its start"
        )
        assert found.status.last_start
        return found.status.last_start

    async def _ask(self, *deployments: ModelDeployment) -> tuple[Completion, ...]:
        """Sends the test request to each deployment in turn, from a pod in the cluster."""
        task = SelftestTask(ask=tuple(map(_request, deployments)))
        return (await self._in_a_pod(task)).completions

    async def _in_a_pod(self, task: SelftestTask) -> SelftestResult:
        pod = self._manifests.helper_pod(str(next(self._numbers)), task)
        return await self._objects.run_pod(pod)

    def _resolved(self, deployment: ModelDeployment) -> ResolvedSpec:
        assert deployment.status.model
        return ResolvedSpec(deployment, deployment.status.model, self._manifests.settings, {})


def _has_started_since(earlier: Start | None, deployment: ModelDeployment) -> bool:
    return deployment.status.last_start != earlier


def _request(deployment: ModelDeployment) -> SelftestRequest:
    return SelftestRequest(url=deployment.status.url or "", model=deployment.served_name)
