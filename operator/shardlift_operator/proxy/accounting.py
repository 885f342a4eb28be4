"""Records each request's metrics and token counts once the request has ended.

If the answer did not carry the token counts, the replica is asked for them in the background.
"""

import asyncio
import contextlib
from collections.abc import Iterable

import aiohttp

from shardlift.contract.admission import USAGE_PATH, USAGE_WAIT_SECONDS, TokenUsage
from shardlift_operator.proxy.metrics import Metrics
from shardlift_operator.proxy.replica import ProxyReplica
from shardlift_operator.proxy.replica_queries import ReplicaReply, first_found, query_replica
from shardlift_operator.proxy.request_record import RequestRecord

_ENDED, _RUNNING = 200, 202
_PAUSE_SECONDS = 0.1


class ProxyAccounting:
    def __init__(self, session: aiohttp.ClientSession, metrics: Metrics) -> None:
        self._session = session
        self._metrics = metrics
        self._asking: set[asyncio.Task[None]] = set()

    def note_end(self, record: RequestRecord) -> None:
        """Records the metrics of a request that has ended. Its tokens may be counted later."""
        self._metrics.note_end(record)
        if record.offered is None:
            return
        if record.answer.lacks_tokens:
            task = asyncio.create_task(self._count_later(record, *record.offered))
            self._asking.add(task)
            task.add_done_callback(self._asking.discard)
        else:
            self._metrics.note_tokens(record, *record.answer.tokens.totals())

    async def find(self, request_id: str, replicas: Iterable[ProxyReplica]) -> ReplicaReply | None:
        """Asks the replicas for a request's token counts. None if no replica knows the request."""

        async def ask_one(replica: ProxyReplica) -> ReplicaReply | None:
            path, seconds = USAGE_PATH + request_id, 2 * USAGE_WAIT_SECONDS
            reply = await query_replica(self._session, replica, path, {}, seconds)
            return reply if reply and reply.status in (_ENDED, _RUNNING) else None

        return await first_found(map(ask_one, replicas))

    def close(self) -> None:
        for task in self._asking:
            task.cancel()

    async def _count_later(
        self, record: RequestRecord, replica: ProxyReplica, request_id: str
    ) -> None:
        """Polls the replica until the request has ended there, and then records its tokens."""
        totals = record.answer.tokens.totals()
        while reply := await self.find(request_id, [replica]):
            with contextlib.suppress(ValueError):
                usage = TokenUsage.model_validate_json(reply.body)
                totals = usage.prompt_tokens, usage.completion_tokens
            if reply.status == _ENDED:
                break
            await asyncio.sleep(_PAUSE_SECONDS)
        self._metrics.note_tokens(record, *totals)
