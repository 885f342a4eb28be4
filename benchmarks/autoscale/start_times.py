"""Seconds from a request at zero replicas to its first token, as in `make bench-cold-start`."""

STOCK_SECONDS = 65.1
"""Stock vLLM's pod, which the peers start."""
COLD_SECONDS = 16.0
WARM_SECONDS = 4.6
PARKED_SECONDS = 0.6
