"""The controller's planners: pure functions from observed state to desired state.

They do no I/O and take the current time as an argument. `controller.runtime` applies their plans.
"""
