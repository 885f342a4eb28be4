"""A batch's client against the real proxy."""

import asyncio

from shardlift_operator.jobs import endpoint as client
from shardlift_operator.jobs.batch.requests import user_message
from shardlift_operator.jobs.batch.routes import CHAT
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig
from tests.unit.proxy.rig import rigged, route


async def test_a_row_that_replicas_drop_fails_and_does_not_end_the_run(tmp_path, monkeypatch):
    def ask(url):
        with EndpointClient(EndpointConfig(url, "chat", outage_timeout_seconds=0), 1) as endpoint:
            return endpoint.post_all([(CHAT, user_message("fatal"))])

    monkeypatch.setattr(client, "_ATTEMPTS", 3)
    async with rigged(tmp_path) as rig:
        replica = await rig.replica()
        replica.faults = ["drop"] * 99
        proxy = await rig.proxy(route(replica))
        [reply] = await asyncio.to_thread(ask, proxy.url)
    assert (reply.status, len(replica.received)) == (502, 3 * 3)
