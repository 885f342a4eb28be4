"""Builds the archive that `shardlift report` writes. Only `cluster.py` and `archive.py` do I/O."""
