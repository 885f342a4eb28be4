"""Seconds from a request at zero replicas to its first token, as in `make bench-cold-start`."""

STOCK_SECONDS = 38.1
"""Stock vLLM's pod, which the peers start."""
COLD_SECONDS = 8.3
WARM_SECONDS = 2.6
PARKED_SECONDS = 0.3
