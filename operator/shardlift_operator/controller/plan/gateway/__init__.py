"""The planner of a ModelGateway: its routes, keys, pods and status. Start at `planner`."""
