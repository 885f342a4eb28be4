"""The proxy between clients and replicas. One program is the activator, the router and the gateway.

A request passes through these modules in order:

1. `clients` accepts its connection, and `root_handler` passes it to `gateway` or `model_proxy`.
2. That module checks its API key, and has `intake` read its body within the `buffer_budget`.
3. `delivery` has the `catalog` choose a `backend`: by the model that the body names in a gateway,
   and by the port in an activator or a router.
4. The request waits in that backend's `fair_queue` until `placement` picks a replica.
5. An `exchange` offers it to the replica, and `answer` writes the reply to the client.
6. `accounting` counts its tokens.

Several deployments share an activator or a router, and `route_ports` gives each its own port.

In the background, `discovery` finds the ready replicas, and `responsiveness` detects frozen ones.
"""
