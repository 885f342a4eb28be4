"""Reads, validates and reviews manifests, and shows the status of resources.

These are the parts of `shardlift check`, `init` and `status`.
"""
