"""The parts of the middleware, which runs in vLLM's API processes."""
