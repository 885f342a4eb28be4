"""Fetches and prints the status for `shardlift status`, once or repeatedly with `--watch`."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from shardlift.errors import ShardliftError
from shardlift_operator.api.base import GROUP, Resource
from shardlift_operator.api.kinds import KINDS
from shardlift_operator.cli.manifests.operator_presence import OperatorPresence
from shardlift_operator.cli.manifests.status_text import (
    describe_namespace,
    describe_status,
    log_command,
)
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.render.objects import Object, name_of

_POLL_SECONDS = 1


def check_names(*words: str | None) -> None:
    """Refuses a word that no Kubernetes object could have as its name."""
    for word in words:
        if word is not None and not re.fullmatch(r"[a-z0-9][-a-z0-9.]*", word):
            raise ShardliftError(f"'{word}' is not a name. `shardlift status` lists them.")


async def show_status(
    reference: str | None, namespace: str | None, watch: bool, operator_namespace: str | None = None
) -> None:
    """Prints the status of one resource, or of the whole namespace if `reference` is None.

    `reference` is KIND/NAME or a bare name. A bare name selects the first kind that has a resource
    of that name.
    """
    kind, _, name = (reference or "").rpartition("/")
    kinds = [_kind_named(kind)] if kind else KINDS
    check_names(None if reference is None else name, namespace or None, operator_namespace or None)
    cluster, console = await Kubernetes.connect(), Console()
    namespace = namespace or cluster.default_namespace
    operator = OperatorPresence(cluster, namespace, operator_namespace)
    fetch = (
        partial(_report, cluster, operator, kinds, namespace, name)
        if name
        else partial(_overview, cluster, operator, namespace)
    )
    try:
        report = await fetch()
        if not (watch and console.is_terminal):
            print(report, flush=True)
        with (
            Live(console=console, auto_refresh=False) if watch else contextlib.nullcontext() as live
        ):
            while live:
                if console.is_terminal:
                    live.update(Text(report), refresh=True)
                await asyncio.sleep(_POLL_SECONDS)
                earlier, report = report, await _report_or_outage(fetch)
                if report != earlier and not console.is_terminal:
                    print(f"\n{report}", flush=True)
    finally:
        await cluster.close()


def _kind_named(word: str) -> type[Resource]:
    """Returns the kind for any name that kubectl accepts or prints for it."""
    spelling = word.lower().removesuffix(f".{GROUP}")
    for kind in KINDS:
        if spelling in (kind.__name__.lower(), kind.plural, kind.short_name):
            return kind
    choices = ", ".join(f"{kind.short_name} for a {kind.__name__}" for kind in KINDS)
    raise ShardliftError(f"{word} is none of Shardlift's kinds. Write {choices}.")


async def _report_or_outage(fetch: Callable[[], Awaitable[str]]) -> str:
    """Returns the fetched status, or a line about the error if the API server's is transient."""
    try:
        return await fetch()
    except ApiError as error:
        if not error.transient:
            raise
        return f"Trying again: {error}"


async def _overview(cluster: Kubernetes, operator: OperatorPresence, namespace: str) -> str:
    resources: list[Object] = []
    unread: dict[str, ApiError] = {}
    for kind in KINDS:
        try:
            resources += await cluster.list(kind.__name__, namespace)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            unread[kind.plural] = error
    if len(unread) == len(KINDS):
        if all(each.status == 404 for each in unread.values()):
            raise ShardliftError("this cluster has none of Shardlift's kinds. Install the chart.")
        raise ShardliftError(
            f"you may not list Shardlift's resources in namespace {namespace}. Name another "
            "namespace with -n, or ask for the role view in this one."
        )
    notes = [
        f"you may not list {plural}" if each.status == 403 else f"this cluster has no {plural}"
        for plural, each in unread.items()
    ]
    return describe_namespace(namespace, resources, await operator.warning(), notes)


async def _report(
    cluster: Kubernetes,
    operator: OperatorPresence,
    kinds: Sequence[type[Resource]],
    namespace: str,
    name: str,
) -> str:
    for kind in kinds:
        if found := await cluster.get(kind.__name__, namespace, name):
            status_kind: Any = kind.model_fields["status"].annotation
            # Unknown fields are ignored, since the operator may be newer than this command.
            status = status_kind.model_validate(found.get("status", {}), extra="ignore")
            # A pooled model's replicas run in its pool's pods.
            pool = (found["spec"].get("poolRef") or {}).get("name")
            logs = log_command("EnginePool" if pool else kind.__name__, namespace, pool or name)
            generation = found["metadata"]["generation"]
            warning = await operator.warning()
            return describe_status(f"{namespace}/{name}", generation, status, logs, warning)
    raise await _not_found(cluster, kinds, namespace, name)


async def _not_found(
    cluster: Kubernetes, kinds: Sequence[type[Resource]], namespace: str, name: str
) -> ShardliftError:
    names: list[str] = []
    for kind in kinds:
        try:
            names += map(name_of, await cluster.list(kind.__name__, namespace))
        except ApiError as error:
            if error.status == 404:
                return ShardliftError(
                    f"this cluster has no {kind.plural}. Install the chart first."
                )
    like = get_close_matches(name, names, 1)
    hint = f"Did you mean {like[0]}?" if like else "Name another namespace with -n."
    sought = " or ".join(kind.__name__ for kind in kinds)
    return ShardliftError(f"there is no {sought} {name} in namespace {namespace}. {hint}")
