"""Imports vLLM at once, and runs `vllm serve` when the launcher sends the arguments on stdin."""

from shardlift.plugin.fast_start.startup_steps import become_engine, import_vllm, serve_when_told

if __name__ == "__main__":
    command = import_vllm()
    become_engine()
    serve_when_told(command)
