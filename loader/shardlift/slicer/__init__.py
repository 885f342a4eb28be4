"""Slicing a checkpoint with vLLM's own model code. Runs in the engine's environment."""
