"""What runs in a vLLM worker to fill its model. The slicer looks at a model in the same way."""
