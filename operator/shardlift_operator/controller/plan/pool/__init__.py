"""The planner of an EnginePool, which assigns models to the pool's pods. Start at `planner`."""
