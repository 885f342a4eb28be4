"""The planner of a ModelDeployment, one step a module."""
