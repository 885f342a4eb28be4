"""Finds out whether an operator is running for a namespace, by reading the operator's Lease."""

import asyncio
import time

from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.render.objects import Object, annotation, name_of, to_seconds
from shardlift_operator.controller.runtime.election import (
    LEASE_LABEL,
    NAMESPACES_ANNOTATION,
    TERM_SECONDS,
)

_RENEWAL_WAIT_SECONDS = 5
"""How long a Lease is watched for a renewal. A leader renews it twice in this time."""
_POLL_SECONDS = 0.5
_CONSEQUENCE = (
    "this status may be out of date, no edit takes effect, and nothing scales or wakes from zero"
)


class OperatorPresence:
    """Reads the Leases of the operators that watch one namespace, once or repeatedly.

    This machine's clock may differ from the operator's. So a Lease whose time does not look recent
    is watched for a few seconds, and counts as held if it is renewed.
    """

    def __init__(self, cluster: Kubernetes, namespace: str, operator_namespace: str | None) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._operator_namespace = operator_namespace
        self._renewals: set[str] | None = None
        self._renewed_at = float("-inf")
        self._began_at = asyncio.get_running_loop().time()

    async def warning(self) -> str | None:
        """Returns a warning if the operator is down or its state is unknown, and otherwise None."""
        loop = asyncio.get_running_loop()
        while True:
            leases = await self._leases()
            if leases is None:
                return (
                    "unknown, since you may not read its Lease. If the operator is down, "
                    f"{_CONSEQUENCE}. If you may list Leases in its namespace, name that with "
                    "--operator-namespace"
                )
            held = [lease for lease in leases if lease.get("spec", {}).get("holderIdentity")]
            renewals = {lease["spec"].get("renewTime") or "" for lease in held} - {""}
            if self._renewals is not None and renewals - self._renewals:
                self._renewed_at = loop.time()
            self._renewals = renewals
            looks_recent = any(abs(time.time() - to_seconds(at)) < TERM_SECONDS for at in renewals)
            if looks_recent or (held and loop.time() - self._renewed_at < TERM_SECONDS):
                return None
            if not held or loop.time() - self._began_at > _RENEWAL_WAIT_SECONDS:
                return self._absence(leases)
            await asyncio.sleep(_POLL_SECONDS)

    async def _leases(self) -> list[Object] | None:
        """Returns the Leases of the operators that watch the namespace.

        Returns None if such a Lease may exist where the user is not allowed to look.
        """
        try:
            return await self._list(self._operator_namespace)
        except ApiError as error:
            if error.status != 403:
                raise
        try:
            return await self._list(self._namespace) or None
        except ApiError as error:
            if error.status != 403:
                raise
        return None

    async def _list(self, namespace: str | None) -> list[Object]:
        leases = await self._cluster.list("Lease", namespace, labelSelector=f"{LEASE_LABEL}=true")
        return [lease for lease in leases if self._is_watched_by(lease)]

    def _is_watched_by(self, lease: Object) -> bool:
        watched = annotation(lease, NAMESPACES_ANNOTATION)
        return not watched or self._namespace in watched.split(",")

    def _absence(self, leases: list[Object]) -> str:
        """Returns the warning that no operator holds a Lease, with what to check."""
        if not leases:
            where = f" in {self._operator_namespace}" if self._operator_namespace else ""
            return (
                f"no operator holds a Lease{where} for namespace {self._namespace}, so "
                f"{_CONSEQUENCE}. Check that the chart is installed and up to date, that its "
                "operator runs, and that the chart's `namespaces` is empty or names this one"
            )
        namespace, name = leases[0]["metadata"]["namespace"], name_of(leases[0])
        return (
            f"no operator holds the Lease {namespace}/{name}, so {_CONSEQUENCE}. Run: "
            f"kubectl get pods -n {namespace} -l app.kubernetes.io/name=shardlift"
        )
