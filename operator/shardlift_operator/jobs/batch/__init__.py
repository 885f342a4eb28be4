"""Offline inference: what `shardlift batch` and a ModelBatch run."""
