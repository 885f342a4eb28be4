"""The planner of a shared activator or router.

Each deployment's plan asks for a route on the proxy that suits it. The proxy's plan gathers those
routes in one ConfigMap, and gives each a port (`routes`, `planner`). The deployment then learns
that the pods have opened its port (`views`), and only then points its Service at it.
"""
