"""The proxy, as a gateway with keys, beside a direct connection and vllm-router.

    python -m benchmarks.proxy [--prefix-cache]

All stand in front of the same token source, and every answer is compared with the source's.
The last line is JSON.
"""

import argparse
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.proxy.overhead import Load, measure_overhead
from benchmarks.proxy.prefix_cache import measure_hits


def report_overhead(folder: Path, load: Load) -> dict[str, object]:
    results = measure_overhead(folder, load)
    for name, result in results.items():
        print(
            f"{name:12} {result.cpu_microseconds_per_token:5.1f} us of CPU a token, at "
            f"{result.tokens_per_second:,.0f} tokens/s; a single request takes "
            f"{result.single_milliseconds:.2f} ms ({result.added_milliseconds:+.2f})"
        )
    return {"load": asdict(load)} | {name: asdict(result) for name, result in results.items()}


def report_hits(folder: Path) -> dict[str, object]:
    results = measure_hits(folder)
    for policy, hits in results.items():
        print(
            f"{policy}: {hits.cached_tokens / hits.prompt_tokens:.0%} of {hits.prompt_tokens:,} "
            f"prompt tokens were cached, and {hits.prompt_tokens - hits.cached_tokens:,} computed"
        )
    return {policy: asdict(hits) for policy, hits in results.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=256)
    parser.add_argument("--tokens", type=int, default=128, help="Of each stream.")
    parser.add_argument("--step-seconds", type=float, default=0.03)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--singles", type=int, default=400, help="Requests sent one at a time.")
    parser.add_argument(
        "--prefix-cache", action="store_true", help="Compare the policies on real vLLM instead."
    )
    given = parser.parse_args()
    load = Load(given.streams, given.tokens, given.step_seconds, given.rounds, given.singles)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        figures = report_hits(folder) if given.prefix_cache else report_overhead(folder, load)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
