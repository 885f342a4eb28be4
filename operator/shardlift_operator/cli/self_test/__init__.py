"""The parts of `shardlift selftest`."""
