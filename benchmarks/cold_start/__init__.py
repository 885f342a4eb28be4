"""The time to a first token: Shardlift against an s5cmd init container and `vllm serve`."""
