"""The one program between clients and replicas: an activator, a router or a gateway.

A request comes in through `clients`, and `front` checks it, reads its body within the limits of
`room`, and finds its model with `scanning`. `delivery` has the `catalog` choose a `backend`, waits
in that one's `lines` until `placement` names a replica, and offers it there in an `exchange`.
`answer` passes on what comes back. `discovery` knows which replicas are ready.
"""
