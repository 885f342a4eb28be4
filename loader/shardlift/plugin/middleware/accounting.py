"""Tracks each POST until the engine has finished with it, and records its token counts.

The engine can finish later than the HTTP response does: vLLM aborts a request a moment after its
client has disconnected, and it responds to a request with `background: true` before running it.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from shardlift.container.traffic import TrafficState
from shardlift.plugin.middleware.asgi import Message, Send, respond
from shardlift.plugin.middleware.responses_api import background_task
from shardlift.plugin.middleware.token_counts import RequestTokens, TokenCounter, engine_has_died
from shardlift.plugin.middleware.usage_ledger import LedgerSlot, UsageLedger

USAGE_QUERY_SECONDS = 0.5
"""How long a replica that is draining or parking waits for a proxy to query the last counts."""
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.005, 0.5


@dataclass
class TrackedRequest:
    """One POST, from its admission until the engine has finished with it."""

    scope: Message
    tally: RequestTokens
    entry: LedgerSlot | None
    held: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """Resources to release when the engine has finished with the request."""
    background: asyncio.Task[None] | None = None

    def is_running(self) -> bool:
        in_background = self.background is not None and not self.background.done()
        return (self.tally.is_running() or in_background) and not engine_has_died(self.scope)


class RequestTracker:
    """Counts requests as in flight while the engine runs them, and writes their token counts."""

    def __init__(self, counter: TokenCounter, ledger: UsageLedger, traffic: TrafficState) -> None:
        self._counter, self._ledger, self._traffic = counter, ledger, traffic
        self._followers: set[asyncio.Task[None]] = set()

    @contextlib.contextmanager
    def account(self, scope: Message, request_id: bytes) -> Iterator[TrackedRequest]:
        """Tracks the request that the `with` block gives to vLLM, even after the block ends."""
        account = TrackedRequest(scope, self._counter.begin(), self._ledger.open(request_id))
        self._traffic.enter()
        try:
            yield account
        finally:
            account.background = background_task(scope)
            if account.is_running():
                self._followers.add(follower := asyncio.create_task(self._follow(account)))
                follower.add_done_callback(self._followers.discard)
            else:
                self._close(account)

    async def answer_usage_query(self, scope: Message, send: Send, request_id: bytes) -> None:
        """Responds to a proxy's GET of USAGE_PATH with one request's token counts.

        The status is 200 if the request has ended, 202 if it still runs, and 404 with no counts.
        """
        if (reading := await self._ledger.read(request_id)) is None:
            await respond(scope, send, 404)
            return
        body = reading.usage.model_dump_json(by_alias=False).encode()
        await respond(scope, send, 200 if reading.has_ended else 202, body)

    async def _follow(self, account: TrackedRequest) -> None:
        pause = _FIRST_POLL_SECONDS
        try:
            while account.is_running():
                if account.entry:
                    self._ledger.update(account.entry, account.tally.usage(), has_ended=False)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_POLL_SECONDS)
        finally:
            self._close(account)

    def _close(self, account: TrackedRequest) -> None:
        if account.entry:
            self._ledger.update(account.entry, account.tally.usage(), has_ended=True)
        account.held.close()
        if account.entry and (self._traffic.is_draining() or self._traffic.is_declining()):
            asyncio.get_running_loop().call_later(USAGE_QUERY_SECONDS, self._traffic.leave)
        else:
            self._traffic.leave()
