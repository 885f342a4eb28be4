"""The Shardlift operator, with its proxies, its Jobs and the `shardlift` command."""
