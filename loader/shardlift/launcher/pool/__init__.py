"""The parts of the launcher that let several engines take turns in a pool's pod.

The pod has at most one engine awake, and may have others parked. It keeps vLLM imported in a spare
process, so that the next engine starts quickly.
"""
