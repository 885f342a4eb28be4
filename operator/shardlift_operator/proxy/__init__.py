"""The one program between clients and replicas: an activator, a router or a gateway.

A request comes in through `clients`. `front` passes it to `gateway` or `model_proxy`, which checks
its key, reads its body within the limits of `room`, and finds its `subject`. `delivery` has the
`catalog` choose a `backend`, waits in that one's `lines` until `placement` names a replica, and
offers it there in an `exchange`. `answer` passes on what comes back, and `accounting` counts its
tokens. `discovery` knows which replicas are ready, and `responsiveness` which of them are frozen.
"""
