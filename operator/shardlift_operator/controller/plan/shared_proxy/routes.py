"""Decides which routes a shared proxy has, and gives each its port.

A port must never lead a client to the wrong model, although Services, load balancers and pods all
learn of a change at different times. So a deployment keeps its port for as long as it has a route,
and a freed port is not given out again until all others have been. The ConfigMap records where that
rotation stands. A port that a Service or a pod still uses is skipped in any case.
"""

import itertools
from collections.abc import Mapping

from shardlift_operator.contract.proxy import Route
from shardlift_operator.controller.plan.shared_proxy.observed import ObservedProxy
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.objects import annotation
from shardlift_operator.controller.render.shared_proxy import NEXT_PORT_ANNOTATION, PORTS


def plan_routes(
    observed: ObservedProxy, requested: Mapping[str, Route], undecided: set[str], now: float
) -> tuple[list[Route], int]:
    """Returns the proxy's routes, and the port for the next deployment to join.

    `requested` has the routes that deployments ask for. Such a route names a port only for a
    proxy that is not shared. A stored route that nobody asks for stays while a Service leads to it,
    or while its deployment is `undecided`: not yet planned, or not yet able to use another proxy.
    """
    kept = undecided | observed.service_ports.keys()
    routes = {name: route for name, route in observed.routes.items() if name in kept}
    ports = {name: route.port for name, route in observed.routes.items()}
    # If the ConfigMap was lost, the running pods and the Services still agree on these ports.
    for name, port in observed.service_ports.items():
        is_its_own = observed.open_ports.get(port, {name}) == {name}
        if port in PORTS and is_its_own and port not in ports.values():
            ports.setdefault(name, port)

    taken = {*ports.values(), *observed.service_ports.values(), *observed.open_ports}
    next_port = _next_port(observed, now)
    rotation = itertools.chain(range(next_port, PORTS.stop), range(PORTS.start, next_port))
    free = (port for port in rotation if port not in taken)
    for name, route in sorted(requested.items()):
        port = route.port or ports.get(name) or 0
        if not port:
            port = next(free)
            next_port = port + 1 if port + 1 in PORTS else PORTS.start
        routes[name] = route.model_copy(update={"port": port})
    return [routes[name] for name in sorted(routes)], next_port


def _next_port(observed: ObservedProxy, now: float) -> int:
    stored = annotation(observed.config, NEXT_PORT_ANNOTATION) if observed.config else None
    if stored and stored.isdecimal() and int(stored) in PORTS:
        return int(stored)
    # A proxy that is made again must not begin with the ports that its predecessor has just freed.
    return PORTS[int(digest(now), 16) % len(PORTS)]
