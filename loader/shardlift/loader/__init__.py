"""A replica's loader container, which fetches weights, adapters and caches for the engine."""
