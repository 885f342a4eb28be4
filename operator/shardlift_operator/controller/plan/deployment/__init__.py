"""The planner of a ModelDeployment. Start at `planner`, which calls one module for each step."""
