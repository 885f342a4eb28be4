"""Compresses the chunks of a weight file without loss, and restores them.

The high byte of a 16-bit weight holds its sign and exponent, and is predictable. The low byte is
noise. So a chunk's bytes at even offsets are put before those at odd offsets, and the result is
stored as one Zstandard frame. Zeros may follow the frame as padding.

This is a stored format: a change needs a new version of the manifests.
"""

import os
import queue

import numpy as np
import zstandard

CODEC_VERSION = zstandard.ZSTD_VERSION
"""The release of Zstandard. Any release reads any other's frames, but may write different bytes."""

_WORTHWHILE_RATIO = 0.9
"""A chunk that would keep more of its size stays plain, since restoring it also takes time."""
_CHUNKS_AT_ONCE = min(os.cpu_count() or 1, 8)
"""The limit on threads in this module, since each needs a chunk of memory."""
_WINDOW_LOG = 17
# Weights hardly ever repeat, so these settings leave little but the entropy coder to run.
_PARAMETERS = zstandard.ZstdCompressionParameters(
    strategy=zstandard.STRATEGY_FAST,
    window_log=_WINDOW_LOG,
    hash_log=6,
    chain_log=6,
    search_log=1,
    min_match=7,
    write_content_size=1,
)


class _Codec:
    """Zstandard's state and a work buffer, which one thread at a time may use."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(compression_params=_PARAMETERS)
        self.decompressor = zstandard.ZstdDecompressor(max_window_size=1 << _WINDOW_LOG)
        self._buffer = np.empty(0, np.uint8)

    def buffer(self, size: int) -> np.ndarray:
        if len(self._buffer) < size:
            self._buffer = np.empty(size, np.uint8)
        return self._buffer[:size]


_idle_codecs: queue.LifoQueue[_Codec] = queue.LifoQueue()
for _ in range(_CHUNKS_AT_ONCE):
    _idle_codecs.put(_Codec())


def compress(chunk: memoryview, at_least: int = 0) -> bytes | memoryview:
    """Returns the bytes to store for a chunk: the chunk itself, unless it shrinks enough.

    A compressed chunk is padded to `at_least` bytes.
    """
    if len(chunk) % 2:
        return chunk
    words, codec = np.frombuffer(chunk, "<u2"), _idle_codecs.get()
    try:
        shuffled = codec.buffer(len(chunk))
        low, high = shuffled.reshape(2, -1)
        np.copyto(low, words, casting="unsafe")
        np.right_shift(words, 8, out=high, casting="unsafe")
        stored = codec.compressor.compress(shuffled.data).ljust(at_least, b"\0")
    finally:
        _idle_codecs.put(codec)
    return stored if len(stored) <= _WORTHWHILE_RATIO * len(chunk) else chunk


def decompress_in_place(memory: memoryview, stored_size: int) -> bool:
    """Replaces the compressed chunk at the start of `memory` with the plain chunk, which fills it.

    Returns False if those untrusted bytes are not a frame of exactly that size. It never writes
    beyond `memory`. The caller must still compare the result with the chunk's checksum.
    """
    stored, codec = memory[:stored_size], _idle_codecs.get()
    try:
        if len(memory) % 2 or zstandard.frame_content_size(stored) != len(memory):
            return False
        shuffled = codec.buffer(len(memory))
        if codec.decompressor.stream_reader(stored).readinto(shuffled.data) != len(memory):
            return False
        # Arithmetic on whole words is vectorised, and five times as fast as two strided copies.
        (low, high), words = shuffled.reshape(2, -1), np.frombuffer(memory, "<u2")
        np.multiply(high, np.uint16(256), out=words)
        np.add(words, low, out=words)
        return True
    except zstandard.ZstdError:
        return False
    finally:
        _idle_codecs.put(codec)
