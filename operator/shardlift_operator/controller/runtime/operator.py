"""Builds the operator from its parts, and runs it until it is told to stop."""

import asyncio
import contextlib
import gc
import logging
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import aiohttp

from shardlift.errors import ShardliftError
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.clients.load import LoadSource, PodLoad, PrometheusLoad
from shardlift_operator.controller.clients.store import ShardStore, export_store_settings
from shardlift_operator.controller.render.objects import SHARED_PROXY
from shardlift_operator.controller.runtime import metrics
from shardlift_operator.controller.runtime.autoscaler import Autoscaler
from shardlift_operator.controller.runtime.batch import BatchReconciler
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.controller import Controller
from shardlift_operator.controller.runtime.deployment import DeploymentReconciler
from shardlift_operator.controller.runtime.election import Election
from shardlift_operator.controller.runtime.evaluation import EvaluationReconciler
from shardlift_operator.controller.runtime.gateway import GatewayReconciler
from shardlift_operator.controller.runtime.health import serve_health
from shardlift_operator.controller.runtime.pool import PoolReconciler
from shardlift_operator.controller.runtime.queue import WORKERS
from shardlift_operator.controller.runtime.shared_proxies import SharedProxies
from shardlift_operator.controller.runtime.watches import Watches

_STUCK_SECONDS = 300
log = logging.getLogger(__name__)


def _why_dead(context: ControllerContext) -> str | None:
    """Returns why the liveness probe should fail, or None.

    Only what a restart can fix counts, so an outage of the store or of Prometheus never does.
    """
    return "a worker is stuck" if context.queue.longest_reconciliation() > _STUCK_SECONDS else None


async def _until_one_ends(*loops: Awaitable[object]) -> None:
    """Runs the loops until one ends, and then cancels the others.

    An exception from the loop that ended is raised again, and in the end stops the process.
    """
    tasks = [asyncio.ensure_future(loop) for loop in loops]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            if not task.cancelled():
                task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=3)


async def _with_advice(watching: Awaitable[object]) -> None:
    """Awaits a watch task, and turns an unexpected exception into an error with advice."""
    try:
        await watching
    except ShardliftError:
        raise
    except Exception as error:
        raise ShardliftError(
            f"lost the watch on the cluster: {error!r}. Check the API server, and that the "
            "operator has the chart's roles."
        ) from error


async def _cancel_all_but(others: set[asyncio.Task[Any]]) -> None:
    """Cancels every task except `others`, repeatedly, until all have ended.

    When one watch fails, kopf leaves the rest running, and they outlast one cancellation.
    """
    while tasks := asyncio.all_tasks() - others:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=0.1)


async def run_as_leader(
    context: ControllerContext,
    source: LoadSource,
    session: aiohttp.ClientSession,
    store: ShardStore,
    is_leader: Callable[[], bool],
) -> None:
    """Runs the reconcilers and the autoscaler for one term as leader.

    Each term starts from the cache alone, since another operator may have led meanwhile.
    """
    autoscaler = Autoscaler(source, session, context.queue, context.clock)
    proxies = SharedProxies(context, autoscaler, is_leader)
    deployments = DeploymentReconciler(
        context, store, session, autoscaler, proxies, context.clock()
    )
    reconcilers: list[Any] = [
        deployments,
        EvaluationReconciler(context),
        BatchReconciler(context),
        GatewayReconciler(context, autoscaler),
        PoolReconciler(context, session),
    ]
    controller = Controller(context, reconcilers, is_leader)

    def handle(key: Key) -> Awaitable[float | None]:
        return proxies.handle(key) if key.kind == SHARED_PROXY else controller.handle(key)

    try:
        await deployments.prepare()
        with context.queueing():
            workers = [context.queue.work(handle) for _ in range(WORKERS)]
            await _until_one_ends(autoscaler.run(), *workers)
    finally:
        controller.forget_all()
        proxies.forget_all()


async def _lead_or_stand_by(
    leadership: Election, watches: Watches, term: Callable[[], Awaitable[None]]
) -> NoReturn:
    """Alternates for ever between waiting for the Lease and running `term` while holding it."""

    async def lead(was_cut_off: bool) -> None:
        while was_cut_off:
            try:
                await watches.resync()
                break
            except ApiError as error:
                log.warning("cannot list the cluster's objects: %s", error)
                await asyncio.sleep(1)
        await term()

    await watches.synced.wait()
    gc.freeze()  # full collections would walk the imported modules too, and pause all work
    try:
        while True:
            was_cut_off = await leadership.acquire()
            log.info("acting on the cluster")
            await _until_one_ends(leadership.keep(), lead(was_cut_off))
            log.warning("the Lease could not be renewed; standing by")
    finally:
        await leadership.release()


async def run_operator(settings: Settings, host: str, port: int) -> None:
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(_cancel_all_but, asyncio.all_tasks())
        api = await Kubernetes.connect()
        stack.push_async_callback(api.close)
        session = await stack.enter_async_context(
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
        )
        prometheus = settings.prometheus
        source: LoadSource = PrometheusLoad(prometheus) if prometheus.url else PodLoad()
        stack.push_async_callback(source.close)
        export_store_settings(settings.store, Path(stack.enter_context(TemporaryDirectory())))
        store = ShardStore(settings.store)
        stack.callback(store.close)

        context = ControllerContext(settings, api)
        watches = Watches(context)
        leadership = Election(api, settings.lease, settings.namespaces)
        metrics.QUEUE_DEPTH.set_function(lambda: len(context.queue))
        metrics.STANDBY_WANTED.set(not settings.lease.sole)
        metrics.LEADER.set_function(lambda: watches.synced.is_set() and leadership.is_leader())
        health = await serve_health(host, port, lambda: _why_dead(context), watches.synced.is_set)
        stack.push_async_callback(health.cleanup)

        kopf_tasks, stopping = await watches.start(), asyncio.Event()
        # These replace kopf's signal handlers, which would make the handover of the Lease wait for
        # kopf's shutdown.
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        log.info("watching %s", ", ".join(settings.namespaces) or "all namespaces")
        leading = _lead_or_stand_by(
            leadership,
            watches,
            lambda: run_as_leader(context, source, session, store, leadership.is_leader),
        )
        await _until_one_ends(stopping.wait(), leading, *map(_with_advice, kopf_tasks))
