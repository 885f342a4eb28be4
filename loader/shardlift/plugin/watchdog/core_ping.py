"""ASGI middleware that has each API process ping vLLM's core and send heartbeats.

vLLM's /health only says that the core's process exists. `is_sleeping()` is answered by the core's
main loop, between two steps, and travels the same way as requests and tokens do. So an answer
shows that the last step has ended, with or without vLLM's statistics.

Private vLLM name, tried on 0.33.0: `engine_client` of the app's state.
"""

import asyncio
import contextlib
from typing import Any

from shardlift.container import event_socket
from shardlift.contract.heartbeats import BEAT_SECONDS, Heartbeat
from shardlift.plugin.middleware.asgi import App, Message, Receive, Send


class CorePing:
    """Starts the heartbeats on the process's first request. Passes every request on unchanged."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if self._task is None and scope["type"] != "lifespan":
            self._task = asyncio.create_task(_send_heartbeats(scope["app"].state))
        await self._app(scope, receive, send)


async def _send_heartbeats(state: Any) -> None:
    while True:
        # Count heartbeats and not elapsed time, so that the core is not blamed for time in which
        # this event loop was blocked.
        ping, beats = asyncio.create_task(_ping(state)), 0
        while not ping.done():
            event_socket.send_heartbeat(
                Heartbeat(role="Server", stalled_seconds=beats * BEAT_SECONDS)
            )
            await asyncio.sleep(BEAT_SECONDS)
            beats += 1


async def _ping(state: Any) -> None:
    with contextlib.suppress(Exception):  # a core that has died is not hung, and /health says so
        await state.engine_client.is_sleeping()
