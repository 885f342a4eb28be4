"""The HTTP server for the operator's liveness and readiness probes, and its metrics."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from shardlift.errors import ShardliftError


async def serve_health(
    host: str, port: int, why_dead: Callable[[], str | None], is_ready: Callable[[], bool]
) -> web.AppRunner:
    async def live(_: web.Request) -> web.Response:
        reason = why_dead()
        return web.Response(status=503 if reason else 200, text=reason or "alive")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(status=200 if is_ready() else 503)

    async def page(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", live), web.get("/readyz", ready), web.get("/metrics", page)]
    )
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, host or None, port).start()  # None is IPv4 and IPv6
    except OSError as error:
        await runner.cleanup()
        raise ShardliftError(
            f"cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from error
    return runner
