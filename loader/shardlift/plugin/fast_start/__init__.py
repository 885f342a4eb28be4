"""A faster `vllm serve`, which imports vLLM once and forks its engine core and workers.

It also overlaps start-up steps, to keep two CPU cores busy. Most modules hold one speed-up, and
list the private names of vLLM that it uses. A speed-up checks that those names exist before it
changes anything. If they do not, it is skipped and the log says so.
"""
