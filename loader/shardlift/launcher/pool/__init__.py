"""The launcher of a pool's pod: one engine awake, some parked, and vLLM imported for the next."""
