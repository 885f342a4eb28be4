"""Our ASGI middleware, which runs in vLLM's API processes. Its entry point is in `app`."""
