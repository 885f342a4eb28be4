"""Finds, checks and reads checkpoints on the Hugging Face hub, in buckets and in folders."""
