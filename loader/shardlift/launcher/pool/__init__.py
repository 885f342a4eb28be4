"""The launcher for a pool's pod, which serves whichever model is assigned to it.

The pod has at most one engine awake, and may have others parked. It keeps vLLM imported in a spare
process, so that the next engine starts quickly.
"""
