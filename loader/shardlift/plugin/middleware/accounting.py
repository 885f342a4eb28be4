"""Follows each POST until the engine has finished with it, and records its tokens.

That can be later than the answer's end: vLLM aborts a request a moment after its client has hung
up, and it answers one with `background: true` before it has begun.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from shardlift.container.traffic import Traffic
from shardlift.plugin.middleware.asgi import Message, Send, respond
from shardlift.plugin.middleware.responses import background_task
from shardlift.plugin.middleware.token_counts import Tally, TokenCounter, engine_has_died
from shardlift.plugin.middleware.usage_ledger import Entry, UsageLedger

QUESTION_SECONDS = 0.5
"""How long a replica that is about to stop or park stays for a proxy to ask for the last counts."""
_FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 0.005, 0.5


@dataclass
class Account:
    """One POST, from its admission until the engine has finished with it."""

    scope: Message
    tally: Tally
    entry: Entry | None
    held: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    """What is released when the engine has finished."""
    background: asyncio.Task[None] | None = None

    def is_running(self) -> bool:
        in_background = self.background is not None and not self.background.done()
        return (self.tally.is_running() or in_background) and not engine_has_died(self.scope)


class Accounting:
    def __init__(self, counter: TokenCounter, ledger: UsageLedger, traffic: Traffic) -> None:
        self._counter, self._ledger, self._traffic = counter, ledger, traffic
        self._followers: set[asyncio.Task[None]] = set()

    @contextlib.contextmanager
    def account(self, scope: Message, request_id: bytes) -> Iterator[Account]:
        """Counts what the block gives to the engine, even if that outlasts the block."""
        account = Account(scope, self._counter.begin(), self._ledger.open(request_id))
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

    async def answer_question(self, scope: Message, send: Send, request_id: bytes) -> None:
        """Answers a GET of USAGE_PATH."""
        if (reading := await self._ledger.read(request_id)) is None:
            await respond(scope, send, 404)
            return
        body = reading.usage.model_dump_json(by_alias=False).encode()
        await respond(scope, send, 200 if reading.has_ended else 202, body)

    async def _follow(self, account: Account) -> None:
        pause = _FIRST_LOOK_SECONDS
        try:
            while account.is_running():
                if account.entry:
                    self._ledger.update(account.entry, account.tally.usage(), has_ended=False)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_LOOK_SECONDS)
        finally:
            self._close(account)

    def _close(self, account: Account) -> None:
        if account.entry:
            self._ledger.update(account.entry, account.tally.usage(), has_ended=True)
        account.held.close()
        if account.entry and (self._traffic.is_draining() or self._traffic.is_away()):
            asyncio.get_running_loop().call_later(QUESTION_SECONDS, self._traffic.leave)
        else:
            self._traffic.leave()
