"""Describes a model that vLLM has built, in the same way for the slicer and for a worker."""
