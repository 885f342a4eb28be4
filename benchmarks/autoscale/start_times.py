"""Seconds from a request at zero replicas to its first token, as in `make bench-cold-start`."""

STOCK_SECONDS = 50.0
"""Stock vLLM's pod, which the peers start."""
COLD_SECONDS = 14.0
WARM_SECONDS = 4.0
PARKED_SECONDS = 1.2
