"""Loads weights into the model in a vLLM worker, and checks LoRA adapters.

The slicer inspects a model with the same functions, from `shardlift.vllm_model`.
"""
