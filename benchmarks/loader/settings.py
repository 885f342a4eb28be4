"""Who runs against which store, and with what settings. Shardlift has none."""

from typing import NamedTuple


class Settings(NamedTuple):
    part_mib: int = 0
    parallel: int = 0
    gbps: int = 10
    """Run:ai's throughput target for each of its clients, which sets their connections."""


_CANDIDATES = {
    "runai": (
        (16, 1),
        (64, 1),
        (16, 1, 20),
        (16, 2, 20),
        (8, 1),
        (8, 1, 20),
        (8, 2, 20),
        (5, 1, 40),
    ),
    "obstore": ((64, 4), (16, 8), (16, 24), (16, 48), (8, 64), (4, 96), (2, 64)),
    "boto3": ((64, 4), (32, 8), (16, 24), (8, 24), (4, 32)),
    "s5cmd": ((128, 4), (32, 8), (32, 48), (16, 24), (8, 48), (5, 64), (4, 32), (2, 48)),
    "socket": ((16, 4), (16, 8)),
}
CANDIDATES = {name: [Settings(*one) for one in several] for name, several in _CANDIDATES.items()}
_TUNED_ON = ("minio", "shaped", "stragglers", "tls", "tls-shaped", "tls-link")
_BEST = {
    "runai": ((64, 1), (16, 1, 20), (8, 1, 20), (16, 1, 20), (16, 1, 20), (16, 1)),
    "obstore": ((64, 4), (16, 48), (4, 96), (16, 24), (8, 64), (16, 8)),
    "boto3": ((64, 4), (16, 24), (8, 24), (64, 4), (16, 24), (32, 8)),
    "s5cmd": ((128, 4), (16, 24), (5, 64), (32, 48), (32, 48), (32, 8)),
    "socket": ((16, 4),),
}


def best_settings(contender: str, store: str) -> Settings:
    if contender not in _BEST:
        return Settings()
    return Settings(*_BEST[contender][_TUNED_ON.index(store) if store in _TUNED_ON else 0])


def entrants(store: str) -> list[str]:
    if store == "plain":
        return ["load", "socket"]
    compressed = ["load-compressed", "sidecar-compressed"] if store in ("tls", "tls-shaped") else []
    return ["load", "runai", "obstore", "boto3", "pull", "sidecar", "s5cmd", *compressed]


def is_compressed(contender: str, store: str) -> bool:
    """Whether the contender reads the compressed artifact, which only Shardlift can."""
    is_ours = contender in ("load", "pull", "sidecar")
    return contender.endswith("-compressed") or (is_ours and store == "tls-link")
