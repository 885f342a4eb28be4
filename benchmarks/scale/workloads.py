"""Notices each ModelDeployment's new Deployments, with one watch.

Polling would list all Deployments for each edit in progress, which overloads the API server.
"""

import asyncio
import contextlib
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping

from sandbox.kubectl import Kubectl
from shardlift_operator.controller.render.objects import DEPLOYMENT_LABEL, label

Creations = Mapping[str | None, asyncio.Queue[None]]
"""By the name of a ModelDeployment, a queue that gets an item for each of its new Deployments."""
_LONGEST_EVENT_BYTES = 4 << 20


@contextlib.asynccontextmanager
async def watch_creations(kubectl: Kubectl) -> AsyncIterator[Creations]:
    path = f"/apis/apps/v1/namespaces/{kubectl.namespace}/deployments"
    now = json.loads(kubectl.run("get", f"--raw={path}?limit=1"))["metadata"]["resourceVersion"]
    watch = f"--raw={path}?watch=1&resourceVersion={now}"
    process = await asyncio.create_subprocess_exec(
        *kubectl.command, "get", watch, stdout=asyncio.subprocess.PIPE, limit=_LONGEST_EVENT_BYTES
    )
    creations: Creations = defaultdict(asyncio.Queue)

    async def read() -> None:
        assert process.stdout
        async for line in process.stdout:
            if (event := json.loads(line))["type"] == "ADDED":
                creations[label(event["object"], DEPLOYMENT_LABEL)].put_nowait(None)
        raise RuntimeError("the watch of Deployments has ended")

    async with asyncio.TaskGroup() as tasks:
        reader = tasks.create_task(read())
        try:
            yield creations
        finally:
            reader.cancel()
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
