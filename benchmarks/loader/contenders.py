"""Each loader, called in the fastest way that we found for it."""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks.loader.rank import SHARD
from benchmarks.loader.settings import Settings
from benchmarks.loader.stores import BUCKET, Endpoint
from sandbox.paths import tool
from shardlift.artifact.header import TORCH_NAMES, header_size, parse_header
from shardlift.transfer.memory import allocate

MIB = 1 << 20
Tensors = Mapping[str, Any]


@dataclass(frozen=True)
class Job:
    endpoint: Endpoint
    artifact: str
    source: Path
    """The rank's file behind the store, for checking results."""
    tmpfs: Path
    settings: Settings
    buffer_bytes: int = 1 << 30

    @property
    def key(self) -> str:
        return f"{self.artifact}/tp1/{SHARD}"

    @property
    def uri(self) -> str:
        return f"s3://{BUCKET}/{self.artifact}"

    def ranges(self) -> list[tuple[int, int]]:
        size, step = self.source.stat().st_size, self.settings.part_mib * MIB
        return [(start, min(start + step, size)) for start in range(0, size, step)]


Contender = Callable[[Job], Tensors | Path | None]


def shardlift_load(job: Job) -> Tensors:
    import shardlift

    return shardlift.load(job.uri)


def runai(job: Job) -> Tensors:
    from runai_model_streamer import SafetensorsStreamer

    os.environ.update(
        RUNAI_STREAMER_S3_USE_VIRTUAL_ADDRESSING="0",
        RUNAI_STREAMER_CHUNK_BYTESIZE=str(job.settings.part_mib * MIB),
        RUNAI_STREAMER_CONCURRENCY=str(job.settings.parallel),
        RUNAI_STREAMER_S3_TARGET_GBPS=str(job.settings.gbps),
    )
    with SafetensorsStreamer() as streamer:
        streamer.stream_file(f"s3://{BUCKET}/{job.key}")
        return dict(streamer.get_tensors())


def obstore_ranges(job: Job) -> Tensors:
    """It has no tensor loader, so it is lent ours: huge pages, and tensors that are views."""
    import numpy as np
    from obstore.store import S3Store

    options: Any = {"allow_http": True, "timeout": "120s"}
    if job.endpoint.certificate:
        options["root_certificate"] = job.endpoint.certificate.read_bytes()
    store = S3Store(BUCKET, client_options=options)
    memory = allocate(job.source.stat().st_size)
    target, ranges = np.frombuffer(memory, np.uint8), iter(job.ranges())

    async def work() -> None:
        for start, end in ranges:
            answer = await store.get_async(job.key, options={"range": (start, end)})
            async for piece in answer.stream(min_chunk_size=MIB):
                target[start : start + len(piece)] = np.frombuffer(piece, np.uint8)
                start += len(piece)

    async def work_in_parallel() -> None:
        await asyncio.gather(*(work() for _ in range(job.settings.parallel)))

    asyncio.run(work_in_parallel())
    return _as_tensors(memory)


def boto3_safetensors(job: Job) -> Tensors:
    import boto3
    from boto3.s3.transfer import TransferConfig
    from botocore.config import Config
    from safetensors.torch import load_file

    client = boto3.client("s3", config=Config(max_pool_connections=job.settings.parallel))
    config = TransferConfig(
        multipart_chunksize=job.settings.part_mib * MIB,
        max_concurrency=job.settings.parallel,
        io_chunksize=MIB,
    )
    client.download_file(BUCKET, job.key, str(job.tmpfs / SHARD), Config=config)
    return load_file(job.tmpfs / SHARD)


def bare_socket(job: Job) -> Tensors:
    """The limit: no signature, no checksum and no handling of faults."""
    url, ranges = urlsplit(job.endpoint.url), iter(job.ranges())
    memory = allocate(job.source.stat().st_size)
    request = f"GET /{BUCKET}/{job.key} HTTP/1.1\r\nHost: store\r\nRange: bytes=%d-%d\r\n\r\n"

    def work(_: int) -> None:
        with socket.create_connection((url.hostname, url.port or 80)) as link:
            for start, end in ranges:
                link.sendall((request % (start, end - 1)).encode())
                link.recv(link.recv(4096, socket.MSG_PEEK).index(b"\r\n\r\n") + 4)
                link.recv_into(memoryview(memory)[start:end], 0, socket.MSG_WAITALL)

    with ThreadPoolExecutor(job.settings.parallel) as pool:
        list(pool.map(work, range(job.settings.parallel)))
    return _as_tensors(memory)


def shardlift_pull(job: Job) -> Path:
    _run(sys.executable, "-m", "shardlift_operator", "pull", job.uri, job.tmpfs)
    return job.tmpfs / SHARD


def init_container(job: Job) -> None:
    _run(sys.executable, "-m", "benchmarks.loader.sidecar", job.uri, job.tmpfs, job.buffer_bytes)


def s5cmd(job: Job) -> Path:
    options = [f"--part-size={job.settings.part_mib}", f"--concurrency={job.settings.parallel}"]
    command = [tool("s5cmd"), f"--endpoint-url={job.endpoint.url}", "cp", *options]
    _run(*command, f"s3://{BUCKET}/{job.key}", job.tmpfs / SHARD)
    return job.tmpfs / SHARD


def _run(*command: object) -> None:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr}")


def _as_tensors(memory: Any) -> Tensors:
    import torch

    header = parse_header(memory[: header_size(memory[:8], SHARD)], SHARD)
    return {
        name: torch.frombuffer(memory, dtype=torch.uint8, count=entry.size, offset=entry.offset)
        .view(getattr(torch, TORCH_NAMES[entry.dtype]))
        .view(entry.shape)
        for name, entry in header.tensors.items()
    }


CONTENDERS: dict[str, Contender] = {
    "load": shardlift_load,
    "runai": runai,
    "obstore": obstore_ranges,
    "boto3": boto3_safetensors,
    "socket": bare_socket,
    "pull": shardlift_pull,
    "sidecar": init_container,
    "s5cmd": s5cmd,
    "load-compressed": shardlift_load,
    "sidecar-compressed": init_container,
}
