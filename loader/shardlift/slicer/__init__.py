"""The slicer, which uses vLLM's own model code to plan shards. It runs in the engine's image."""
