"""Real weights for the benchmarks' made-up models, since random bytes would not compress."""

import numpy as np

from sandbox import paths
from shardlift.artifact.header import header_size


class RealWeights:
    """An endless supply of bfloat16 values: SmolLM2-135M's, again and again.

    They repeat after 269 MB. No chunk is that long, so they compress no better than the model does.
    """

    def __init__(self) -> None:
        file = paths.model_folder(paths.CHAT_MODEL) / "model.safetensors"
        with file.open("rb") as source:
            start = header_size(source.read(8), file.name)
        self._values, self._taken = np.fromfile(file, "<u2", offset=start), 0

    def take(self, count: int) -> bytes:
        start, self._taken = self._taken, (self._taken + count) % len(self._values)
        return np.resize(np.roll(self._values, -start), count).tobytes()
