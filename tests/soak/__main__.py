"""make soak: seeded random faults under steady streams. docs/contributing.md describes it."""

import argparse
import logging
import random
import signal
import tempfile
import time
from pathlib import Path

from sandbox import chart, paths
from sandbox.cluster import Cluster
from sandbox.kubectl import Kubectl
from sandbox.lifecycle import running_cluster
from sandbox.program import run_program
from tests.soak import specs
from tests.soak.run import Soak
from tests.support.gateways import client_of
from tests.support.tiny_artifact import write_tiny_artifact

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def _minutes(text: str) -> float:
    if not 0 < (minutes := float(text)) < 100_000:
        raise argparse.ArgumentTypeError(f"{text} is no length. Give minutes above 0, such as 60")
    return minutes


def _interrupt(*_: object) -> None:
    """Raises KeyboardInterrupt, and ignores later signals, since `make` repeats the first."""
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _deploy(cluster: Cluster) -> Kubectl:
    chart.install_chart(cluster)
    kube = chart.make_tenant(cluster, "soak")
    with tempfile.TemporaryDirectory() as folder:
        artifact = write_tiny_artifact(Path(folder), degrees=[1])
        cluster.bucket.upload(artifact, f"{kube.namespace}/{specs.ARTIFACT}")
    kube.apply(*specs.manifests())
    for name in specs.DEPLOYMENTS:
        kube.wait_ready("sld", name)
    client_of(kube, specs.STEADY_TOKEN, [*specs.DEPLOYMENTS, specs.ALIAS])
    return kube


def _main() -> int:
    parser = argparse.ArgumentParser("python -m tests.soak", description=__doc__)
    parser.add_argument("--minutes", type=_minutes, default=10, help="how long faults go on")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    for number in _SIGNALS:
        signal.signal(number, _interrupt)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # it warns while the API server is down

    print(f"Starting a soak of {options.minutes:g} minutes with SEED={options.seed}", flush=True)
    with running_cluster(nodes=2) as cluster:
        cluster.enter()
        kube = _deploy(cluster)
        print(f"00:00.0 is {time.strftime('%Y-%m-%d %H:%M:%S %Z')}", flush=True)
        logs = paths.CHECKOUT / "build/soak" / time.strftime("%Y%m%d-%H%M%S")
        soak, status = Soak(cluster, kube, options.seed, logs), 0
        try:
            soak.run(options.minutes * 60)
        except KeyboardInterrupt:
            status = 128 + signal.SIGINT
        finally:
            passed = soak.print_totals()
    return status if passed else 1


if __name__ == "__main__":
    run_program(_main)
