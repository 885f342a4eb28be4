"""The clients of a soak. None of them retries.

They read events with aiohttp: the `openai` client of `tests.support.traffic` costs several times
the CPU, and does not say when each token came.
"""

import asyncio
import contextlib
import json
import random
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import aiohttp

from tests.soak.accounting import OVERDUE_SECONDS
from tests.soak.history import Request
from tests.soak.specs import ALIAS, EDITED_TOKENS, PROBED_MODELS, STEADY_TOKEN, UNKNOWN_TOKEN

TIMEOUT_SECONDS = 300
"""A client gives up once it has waited this long for a token."""


@dataclass(frozen=True)
class User:
    """A simulated user, who sends one request after another, with choices drawn from the fields."""

    models: tuple[str, ...]
    tokens: tuple[str, ...] = (STEADY_TOKEN,)
    length: tuple[int, int] = (5, 80)
    pause_seconds: tuple[float, float] = (0.05, 0.5)


USERS = (
    *[User(("chat",)), User((ALIAS,))] * 3,
    *[User(("pooled-a",))] * 2,
    User(("pooled-b",), pause_seconds=(0, 10)),
    # These pause for long enough that their models go to zero.
    User(("pooled-c",), pause_seconds=(5, 60)),
    User(("sleepy",), pause_seconds=(5, 60)),
    *[User(PROBED_MODELS, (*EDITED_TOKENS, UNKNOWN_TOKEN), length=(1, 1))] * 2,
)


class BadAnswer(Exception):
    """An error status, an error event, or a stream that lacks tokens."""


class Call:
    """One request while it is under way."""

    def __init__(self, token: str, model: str, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._last_token = clock()
        self._seen = Request(token, model, began=self._last_token, ended=self._last_token)

    def so_far(self) -> Request:
        now, due = self._clock(), self._last_token + OVERDUE_SECONDS
        late = ((due, now),) if now > due else ()
        return replace(self._seen, ended=now, overdue=self._seen.overdue + late)

    async def send(self, session: aiohttp.ClientSession, length: int) -> Request:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS) as timeout:
                await self._stream(session, length, timeout)
        except BadAnswer as error:
            return replace(self.so_far(), error=str(error))
        except aiohttp.ClientError as error:
            return replace(
                self.so_far(), error=f"{type(error).__name__}: {error}", disconnected=True
            )
        except TimeoutError:
            return replace(self.so_far(), error=f"no token for {TIMEOUT_SECONDS} s")
        except (ValueError, LookupError) as error:
            return replace(self.so_far(), error=f"a malformed event: {error!r}")
        return self.so_far()

    async def _stream(
        self, session: aiohttp.ClientSession, length: int, timeout: asyncio.Timeout
    ) -> None:
        messages = [{"role": "user", "content": "a b c"}]
        body = {"model": self._seen.model, "messages": messages, "max_tokens": length}
        headers = {"Authorization": f"Bearer {self._seen.token}"}
        async with session.post(
            "/v1/chat/completions", json=body | {"stream": True}, headers=headers
        ) as response:
            self._seen = replace(self._seen, status=response.status)
            if response.status != 200:
                raise BadAnswer(f"{response.status} {await response.text()}")
            reasons, is_done = [], False
            async for line in response.content:
                if line.strip() == b"data: [DONE]":
                    is_done = True
                elif line.startswith(b"data:"):
                    reasons.append(self._take_event(line.removeprefix(b"data:").decode()))
                    timeout.reschedule(asyncio.get_running_loop().time() + TIMEOUT_SECONDS)
        if not is_done or reasons != [None] * (length - 1) + ["length"]:
            raise BadAnswer(f"it ended after {len(reasons)} of {length} tokens, as {reasons[-1:]}")

    def _take_event(self, text: str) -> str | None:
        """Notes a token, and returns its `finish_reason`."""
        event = json.loads(text)
        if "error" in event:
            raise BadAnswer(f"an error event: {text.strip()}")
        self._seen = self.so_far()
        self._last_token = self._seen.ended
        if self._seen.first_token is None:
            origin = {"backend": event["model"], "pod": event["system_fingerprint"]}
            self._seen = replace(self._seen, first_token=self._last_token, **origin)
        return event["choices"][0]["finish_reason"]


class Clients:
    """Runs all the simulated users on one background thread."""

    def __init__(
        self, url: str, seed: int, clock: Callable[[], float], record: Callable[[Request], None]
    ) -> None:
        self.calls: set[Call] = set()
        """The requests that are under way."""
        self.sending = True
        """Set it to False to let the users finish their requests and send no more."""
        self._url, self._seed, self._clock, self._record = url, seed, clock, record

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        loop = asyncio.new_event_loop()
        task = loop.create_task(self._run())
        thread = threading.Thread(target=loop.run_until_complete, args=(asyncio.wait([task]),))
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join()
            loop.close()
        if not task.cancelled():
            task.result()

    async def _run(self) -> None:
        async with (
            aiohttp.ClientSession(self._url, timeout=aiohttp.ClientTimeout()) as session,
            asyncio.TaskGroup() as tasks,
        ):
            for number, user in enumerate(USERS):
                draws = random.Random(f"{self._seed}/{number}")
                tasks.create_task(self._act_as(user, session, draws))

    async def _act_as(
        self, user: User, session: aiohttp.ClientSession, draws: random.Random
    ) -> None:
        while self.sending:
            call = Call(draws.choice(user.tokens), draws.choice(user.models), self._clock)
            self.calls.add(call)
            self._record(await call.send(session, draws.randint(*user.length)))
            self.calls.remove(call)
            await asyncio.sleep(draws.uniform(*user.pause_seconds))
