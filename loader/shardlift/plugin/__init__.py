"""The code that runs inside vLLM's own processes: its API server, core and workers."""
