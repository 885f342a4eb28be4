"""Runs slow reads in the background, so that no reconciliation waits for the store or a pod."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from shardlift_operator.controller.runtime.cache import Key

Question = TypeVar("Question", bound=Hashable)
Answer = TypeVar("Answer")

_UNUSED_SECONDS = 900
log = logging.getLogger(__name__)


@dataclass
class _CachedAnswer(Generic[Answer]):
    answer: Answer | None = None
    asked_at: float = float("-inf")
    used_at: float = 0.0
    task: asyncio.Task[None] | None = None
    askers: set[Key] = field(default_factory=set)


class Lookup(Generic[Question, Answer]):
    """Caches the answers of one slow async function, and refreshes them in the background.

    A question is an argument for `ask`. When its answer changes, `notify` is called for each
    resource that has asked it. A question that nobody has asked for a long time is dropped.
    """

    def __init__(
        self, ask: Callable[[Question], Awaitable[Answer | None]], notify: Callable[[Key], None]
    ) -> None:
        """`ask` returns None when it learns nothing. The previous answer is then kept."""
        self._ask = ask
        self._notify = notify
        self._slots: dict[Question, _CachedAnswer[Answer]] = {}
        self._swept_at: float | None = None

    def known(self, question: Question) -> Answer | None:
        """Returns the cached answer, without refreshing it."""
        slot = self._slots.get(question)
        return slot.answer if slot else None

    def forget(self, question: Question) -> None:
        self._slots.pop(question, None)

    async def prime(self, question: Question) -> None:
        """Asks the question and waits, so that the first `peek` has an answer."""
        await self._renew(question, self._slots.setdefault(question, _CachedAnswer()))

    def peek(self, question: Question, asker: Key, max_age: float) -> Answer | None:
        """Returns the cached answer at once, and starts a refresh if it is `max_age` seconds old.

        `asker` is notified when the answer next changes.
        """
        now = asyncio.get_running_loop().time()
        if self._swept_at is None:
            self._swept_at = now
        elif now - self._swept_at > _UNUSED_SECONDS:
            self._slots = {q: s for q, s in self._slots.items() if s.used_at > self._swept_at}
            self._swept_at = now
        slot = self._slots.setdefault(question, _CachedAnswer())
        slot.used_at = now
        slot.askers.add(asker)
        if slot.task is None and now - slot.asked_at >= max_age:
            slot.asked_at = now
            slot.task = asyncio.create_task(self._renew(question, slot))
        return slot.answer

    async def _renew(self, question: Question, slot: _CachedAnswer[Answer]) -> None:
        try:
            answer = await self._ask(question)
        except Exception:
            log.exception("cannot look up %s", question)
            return
        finally:
            slot.task = None
        if answer is not None and answer != slot.answer:
            slot.answer = answer
            askers, slot.askers = slot.askers, set()
            for asker in askers:
                self._notify(asker)
