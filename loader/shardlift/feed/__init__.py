"""The feed: a bounded stream of verified weights from a pod's loader to its engine.

A stream is one shard, or all the weight files of a checkpoint's copy, end to end. The producer
fills a few files in a memory-backed folder and offers them over a Unix socket. Each reader copies a
block to its destination and then releases the block. Each stream has its own share of the buffer,
so no rank waits for another's shard. A reader says what it already has whenever it connects, so
either side may be restarted at any time.

Only `producer` and `channel` need packages that a stock vLLM image lacks.
"""
