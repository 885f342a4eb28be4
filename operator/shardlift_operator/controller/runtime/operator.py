"""Puts the operator together and runs it."""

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
from shardlift_operator.controller.runtime import metrics
from shardlift_operator.controller.runtime.autoscaler import Autoscaler
from shardlift_operator.controller.runtime.batch import BatchReconciler
from shardlift_operator.controller.runtime.context import Context
from shardlift_operator.controller.runtime.controller import Controller
from shardlift_operator.controller.runtime.deployment import DeploymentReconciler
from shardlift_operator.controller.runtime.election import Election
from shardlift_operator.controller.runtime.evaluation import EvaluationReconciler
from shardlift_operator.controller.runtime.gateway import GatewayReconciler
from shardlift_operator.controller.runtime.health import serve_health
from shardlift_operator.controller.runtime.pool import PoolReconciler
from shardlift_operator.controller.runtime.queue import WORKERS
from shardlift_operator.controller.runtime.watches import Watches

_STUCK_SECONDS = 300
log = logging.getLogger(__name__)


def _why_dead(context: Context) -> str | None:
    """Only what a restart can mend: never the store or Prometheus."""
    return "a worker is stuck" if context.queue.longest_pass() > _STUCK_SECONDS else None


async def _until_one_ends(*loops: Awaitable[object]) -> None:
    """Stops the others then. A loop's exception is passed on, and in the end stops the process."""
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


async def _explained(watching: Awaitable[object]) -> None:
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
    """When one watch fails, kopf leaves the rest running, and they outlast one cancellation."""
    while tasks := asyncio.all_tasks() - others:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=0.1)


async def act(
    context: Context,
    source: LoadSource,
    session: aiohttp.ClientSession,
    store: ShardStore,
    is_leader: Callable[[], bool],
) -> None:
    """One term as leader. It starts from the cache alone, since another may have led meanwhile."""
    autoscaler = Autoscaler(source, session, context.queue, context.clock)
    deployments = DeploymentReconciler(context, store, session, autoscaler, context.clock())
    reconcilers: list[Any] = [
        deployments,
        EvaluationReconciler(context),
        BatchReconciler(context),
        GatewayReconciler(context, autoscaler),
        PoolReconciler(context, session),
    ]
    controller = Controller(context, reconcilers, is_leader)
    await deployments.prepare()
    try:
        with context.queueing():
            workers = [context.queue.work(controller.handle) for _ in range(WORKERS)]
            await _until_one_ends(autoscaler.run(), *workers)
    finally:
        controller.forget_all()


async def _take_turns(
    leadership: Election, watches: Watches, term: Callable[[], Awaitable[None]]
) -> NoReturn:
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
    gc.freeze()  # full collections would walk the imported modules too, and pause every pass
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

        context = Context(settings, api)
        watches = Watches(context)
        leadership = Election(api, settings.lease, settings.namespaces)
        metrics.QUEUE_DEPTH.set_function(lambda: len(context.queue))
        metrics.STANDBY_WANTED.set(not settings.lease.sole)
        metrics.LEADER.set_function(lambda: watches.synced.is_set() and leadership.is_leader())
        health = await serve_health(host, port, lambda: _why_dead(context), watches.synced.is_set)
        stack.push_async_callback(health.cleanup)

        kopf_tasks, stopping = await watches.start(), asyncio.Event()
        # In place of kopf's handlers, which would make the handover wait for its own shutdown.
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        log.info("watching %s", ", ".join(settings.namespaces) or "all namespaces")
        turns = _take_turns(
            leadership, watches, lambda: act(context, source, session, store, leadership.is_leader)
        )
        await _until_one_ends(stopping.wait(), turns, *map(_explained, kopf_tasks))
