"""Seconds from a request at zero replicas to its first token, as in `make bench-cold-start`."""

STOCK_SECONDS = 71.0
"""Stock vLLM's pod, which the peers start."""
COLD_SECONDS = 18.0
WARM_SECONDS = 6.2
PARKED_SECONDS = 0.43
