"""Reads a stream's bytes in a vLLM worker, and waits for a loader that is absent or restarting."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TypeVar

from shardlift.errors import ShardliftError
from shardlift.feed import client
from shardlift.feed.client import Block, ReceivedBlocks
from shardlift.feed.read_ahead import take_over

Result = TypeVar("Result")


class StreamReader:
    def __init__(
        self,
        run_dir: Path,
        stream: str,
        retry_reasons: Collection[str] = (),
        *,
        alone: bool = False,
    ) -> None:
        """Fetches the stream's header. Failures with one of `retry_reasons` are waited out."""
        self._run_dir, self._retry_reasons, self._alone = run_dir, retry_reasons, alone
        self.name = stream
        self.header, digest = client.with_loader(
            run_dir, lambda peer: client.ask_header(peer, stream), retry_reasons
        )
        self._received = ReceivedBlocks(stream, digest)

    def skip(self, offset: int, size: int) -> None:
        """Tells the loader that it need not send the blocks that lie wholly inside this range."""
        self._received.sizes[offset] = size

    def read(self, take: Callable[[Block], Result]) -> Iterator[Result]:
        """Calls `take` on each block and yields its results, starting with blocks that were read
        ahead.

        A block whose transfer is cut off is given to `take` again.
        """
        with (
            contextlib.suppress(ConnectionError, FileNotFoundError),
            contextlib.closing(take_over(self._run_dir, self._received)) as blocks,
        ):
            yield from map(take, blocks)
        while True:
            try:
                with (
                    client.connect(self._run_dir) as peer,
                    contextlib.closing(
                        client.ask_blocks(peer, self._received, alone=self._alone)
                    ) as blocks,
                ):
                    yield from map(take, blocks)
                return
            except (OSError, ShardliftError) as error:
                client.pause_or_raise(error, self._retry_reasons)
