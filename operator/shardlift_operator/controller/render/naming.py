"""Names of child objects and artifacts. Changing one would orphan what users already run."""

import hashlib
import json
import re

from shardlift_operator.api.base import Resource
from shardlift_operator.controller.render.weight_folder import WeightFolder

_SERVICE_NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
# A StatefulSet's or CronJob's name must leave room for a suffix in a 63-character label.
_CHILD_LENGTH = 52


def digest(*parts: object, length: int = 16) -> str:
    """Returns the first `length` hex digits of the SHA-256 of `parts` as JSON."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def revision_name(spec_digest: str, contract: int) -> str:
    """Returns the name of the revision whose pods run a spec and speak this contract version."""
    return spec_digest if contract == 1 else digest(spec_digest, contract, length=10)


def _slug(text: str) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    return slug if slug[:1].isalpha() else f"m-{slug}".rstrip("-")


def _shortened(stem: str, suffix: str) -> str:
    return f"{_slug(stem)[: _CHILD_LENGTH - len(suffix) - 1].rstrip('-')}-{suffix}"


def main_name(deployment: str) -> str:
    """Returns the name of a deployment's Service, which is also its label value.

    That is the deployment's own name if it is legal for a Service, and else a shortened form with a
    digest.
    """
    if _SERVICE_NAME.fullmatch(deployment):
        return deployment
    return _shortened(deployment, digest(deployment, length=8))


def child_name(owner: Resource, role: str, *inputs: object) -> str:
    """Returns a child's name: its owner's name, its role, and a digest that includes `inputs`.

    The digest keeps the router of `chat` apart from a deployment that is named `chat-router`.
    """
    return _child_name(owner.kind, owner.metadata.name, role, *inputs)


def _child_name(kind: str, name: str, role: str, *inputs: object) -> str:
    return _shortened(name, f"{role}-{digest(kind, name, role, *inputs, length=8)}")


def candidate_service(deployment: str) -> str:
    return _child_name("ModelDeployment", deployment, "candidate")


def replica_pods_service(deployment: str) -> str:
    return _child_name("ModelDeployment", deployment, "pods")


def pool_service(pool: str) -> str:
    return _child_name("EnginePool", pool, "pods")


def service_host(service: str, namespace: str) -> str:
    return f"{service}.{namespace}.svc"


def service_url(service: str, namespace: str) -> str:
    return f"http://{service_host(service, namespace)}"


def artifact_name(source: str, key: str) -> str:
    return f"{_slug(source.rstrip('/').rpartition('/')[2])[:40].rstrip('-')}-{key}"


def preprocess_job(folder: WeightFolder) -> str:
    """Returns the name of the Job that fills `folder`.

    The name depends on the folder alone, so that the API server admits one Job however many
    deployments ask for it.
    """
    artifact = folder.artifact
    return _shortened(artifact.rpartition("/")[2], f"{folder.name}-{digest(artifact, length=10)}")
