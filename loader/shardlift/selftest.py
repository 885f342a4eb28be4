"""The program of the pods that `shardlift selftest` starts.

It runs the steps that need the store's credentials or the pods' network.
"""

import hashlib
import json
import os
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from shardlift.container.task import run_task
from shardlift.contract.layout import SCRATCH_DIR
from shardlift.contract.selftest import (
    CHECKPOINT_DIR,
    PROBE_BYTES,
    Completion,
    SelftestRequest,
    SelftestResult,
    SelftestTask,
)
from shardlift.errors import ShardliftError
from shardlift.sources.fetch import fetch_checkpoint
from shardlift.transfer.factory import open_location
from shardlift.transfer.location import Location

_COMPLETION = {
    "prompt": "The capital of France is",
    "max_tokens": 32,
    "temperature": 0,
    "logprobs": 2,
    "ignore_eos": True,
    "return_token_ids": True,
    "return_tokens_as_token_ids": True,
}
_WAIT_SECONDS = 30
_CONNECTION_ERRORS = (ConnectionError, urllib.error.URLError)


def probe(folder: Location, file: Path) -> tuple[float, float]:
    """Writes, reads, lists and deletes a file in the store, as Jobs and replicas do.

    Returns the seconds that writing and reading took.
    """
    digest = hashlib.sha256()
    with file.open("wb") as stream:
        for _ in range(PROBE_BYTES >> 20):
            digest.update(piece := os.urandom(1 << 20))
            stream.write(piece)
    folder.write("small", b"", only_if_absent=True)
    began = time.monotonic()
    folder.upload(file, "large")
    write_seconds = time.monotonic() - began
    file.unlink()
    began = time.monotonic()
    folder.download("large", file)
    read_seconds = time.monotonic() - began
    with file.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").digest() != digest.digest():
            raise ShardliftError(f"{folder.uri}/large came back with other bytes than were written")
    if not folder.list("large"):
        raise ShardliftError(f"a listing of {folder.uri} lacks the file that was just written")
    empty(folder)
    return write_seconds, read_seconds


def empty(folder: Location) -> None:
    """Deletes a folder's files and unfinished uploads."""
    for entry in folder.list():
        folder.delete(entry.path)
    try:
        uploads = folder.unfinished_uploads()
    except ShardliftError as error:
        if error.reason != "AccessDenied":  # a namespace needs no right to list uploads
            raise
        return
    for upload in uploads:
        folder.abort_upload(upload)


def ask(request: SelftestRequest) -> Completion:
    """Asks a server for the fixed greedy completion, and returns its tokens and their margins."""
    began = time.monotonic()
    choice = _post(request)["choices"][0]
    ranked = [sorted(each.values(), reverse=True) for each in choice["logprobs"]["top_logprobs"]]
    return Completion(
        tokens=choice["token_ids"],
        margins=tuple(round(each[0] - each[1], 3) for each in ranked),
        seconds=round(time.monotonic() - began, 2),
    )


def _post(request: SelftestRequest) -> Any:
    """Posts the completion request, and returns the decoded answer.

    A failed connection is tried again, since a Service learns of its pods a moment late.
    """
    body = json.dumps(_COMPLETION | {"model": request.model}).encode()
    url, deadline = f"{request.url}/completions", time.monotonic() + _WAIT_SECONDS
    post = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        try:
            with direct.open(post) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            said = error.read().decode(errors="replace")
            raise ShardliftError(f"{url} answered {error.code}: {said}") from None
        except _CONNECTION_ERRORS as error:
            if time.monotonic() > deadline:
                raise ShardliftError(
                    f"cannot reach {url} from another pod: {error}. Check the cluster's DNS, and "
                    "that the namespace's NetworkPolicies let its pods reach each other."
                ) from None
            time.sleep(0.5)


def await_files(folder: Location) -> bool:
    """Waits up to _WAIT_SECONDS for a file to appear in the folder. Returns whether one did."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while not (found := folder.list()) and time.monotonic() < deadline:
        time.sleep(1)
    return bool(found)


def carry_out(task: SelftestTask) -> SelftestResult:
    """Runs the steps that the task sets, in order."""
    scratch = Path(SCRATCH_DIR)
    wrote, read = probe(open_location(task.probe), scratch / "probe") if task.probe else (0, 0)
    if task.fetch:
        Path(CHECKPOINT_DIR).symlink_to(fetch_checkpoint(task.fetch, scratch / "download"))
    completions = tuple(map(ask, task.ask))
    found = task.await_files is not None and await_files(open_location(task.await_files))
    for uri in task.remove:
        empty(open_location(uri))
    return SelftestResult(
        write_seconds=wrote, read_seconds=read, completions=completions, found_files=found
    )


if __name__ == "__main__":
    run_task(SelftestTask, carry_out)
