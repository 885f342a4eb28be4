"""A gateway's process in front of one replica, with no cluster."""

import contextlib
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from sandbox.servers import free_port, running
from shardlift.contract.tasks import TASK_VARIABLE
from shardlift_operator.contract.proxy import (
    HEALTH_PATH,
    METRICS_PATH,
    PROXY_COMMAND,
    ClientKey,
    GatewayModel,
    ProxyTask,
    Route,
    Routes,
    Share,
)
from tests.support.mounted_secrets import sync_secret

ALIAS = "assistant"
KEY = "opens-everything"
ALIAS_KEY = "opens-the-alias"


@dataclass(frozen=True)
class Gateway:
    url: str
    control_url: str
    routes_folder: Path

    def follow(self, routes):
        sync_secret(self.routes_folder, file=routes.model_dump_json())


def metric(url, name, **labels):
    """The sum of the samples that have these labels, at a gateway's control port or an engine."""
    with urllib.request.urlopen(url + METRICS_PATH, timeout=60) as response:
        families = text_string_to_metric_families(response.read().decode())
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def routes_to(replica, cors_origins=(), **route_fields):
    """Returns Routes that offer the replica's own names and ALIAS, to KEY and ALIAS_KEY."""
    deployment = replica.task.deployment.split("/")[1]
    names, shares = replica.presence().names, [Share(deployment=deployment)]
    fields = {"hosts": ["127.0.0.1"], "max_length": replica.report().max_length} | route_fields
    return Routes(
        routes=[Route(deployment=deployment, names=names, **fields)],
        models=dict.fromkeys(names, GatewayModel(shares=shares))
        | {ALIAS: GatewayModel(shares=shares, alias=True)},
        keys=[ClientKey(name="all", file="all"), ClientKey(name="one", file="one", models=[ALIAS])],
        requires_key=True,
        cors_origins=cors_origins,
    )


@contextlib.contextmanager
def running_gateway(folder, replica, **fields):
    """Yields a Gateway that follows `routes_to(replica, **fields)`."""
    folder.mkdir(exist_ok=True)
    task = ProxyTask(
        namespace=replica.task.deployment.split("/")[0],
        routes_file=str(folder / "routes/file"),
        keys_folder=str(folder / "keys"),
        host="127.0.0.1",
        port=free_port(),
        control_port=free_port(),
        replica_ready_port=replica.workspace.probe_port,
    )
    urls = (f"http://127.0.0.1:{port}" for port in (task.port, task.control_port))
    gateway = Gateway(*urls, folder / "routes")
    gateway.follow(routes_to(replica, **fields))
    sync_secret(folder / "keys", all=KEY, one=ALIAS_KEY)
    with running(
        [sys.executable, *PROXY_COMMAND[1:]],
        folder / "log",
        ready_url=gateway.control_url + HEALTH_PATH,
        environment={TASK_VARIABLE: task.model_dump_json()},
    ):
        yield gateway
    assert "Traceback" not in (folder / "log").read_text()
