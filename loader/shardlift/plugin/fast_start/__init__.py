"""`vllm serve` that imports vLLM once, forks its engine and workers, and keeps two cores busy.

Each module is a speed-up, and names the private parts of vLLM that it uses. It checks that they
are there before it changes anything. If they are not, it is left out and the log says so.
"""
