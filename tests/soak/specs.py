"""The resources that a soak runs, and what each version of its gateway's spec allows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sandbox.kubectl import Object
from tests.support.deployments import secret
from tests.support.gateways import engine_pool, resource
from tests.support.manifests import model_deployment, standin, standin_env

GATEWAY, POOL, ALIAS = "llm", "shared", "assistant"
ORDINARY = ("chat", "sleepy")
POOLED = ("pooled-a", "pooled-b", "pooled-c")
DEPLOYMENTS = (*ORDINARY, *POOLED)
"""Each serves its own name, so the `model` of an answer says which one gave it."""
ARTIFACT = "tiny"
TOKEN_SECONDS = 0.1

STEADY_TOKEN = "steady"
"""The bearer token of the steady streams."""
EDITED_TOKENS = ("amber", "beige", "coral")
"""The tokens that edits grant and revoke."""
UNKNOWN_TOKEN = "unknown"
PROBED_MODELS = (ALIAS, "chat", "pooled-a")


@dataclass(frozen=True)
class Key:
    """One of a gateway's keys. Its token is also the name of its entry in the Secret."""

    name: str
    token: str
    models: tuple[str, ...] | None = None


@dataclass(frozen=True)
class GatewaySpec:
    keys: tuple[Key, ...] = (Key("steady", STEADY_TOKEN), Key("first", "amber", (ALIAS,)))
    aliases: Mapping[str, Mapping[str, int]] = field(
        default_factory=lambda: {ALIAS: {"chat": 1, "pooled-a": 1}}
    )
    """The weight of each backend of each alias."""

    def grants(self, token: str, model: str) -> bool:
        return any(key.token == token and model in (key.models or (model,)) for key in self.keys)

    def backends(self, model: str) -> set[str]:
        """Returns the deployments that may answer a request for this model name."""
        return {name for name, weight in self.aliases.get(model, {model: 1}).items() if weight}

    def manifest(self) -> Object:
        keys = [
            {"name": key.name, "secretRef": {"name": "keys", "key": key.token}}
            | ({"models": key.models} if key.models else {})
            for key in self.keys
        ]
        aliases = [
            {"name": name, "backends": [{"name": n, "weight": w} for n, w in weights.items()]}
            for name, weights in self.aliases.items()
        ]
        return resource("ModelGateway", GATEWAY, keys=keys, aliases=aliases)


def manifests() -> list[Object]:
    """Returns the soak's resources.

    Three models share a pool's two pods, so that they displace each other, and one of them may
    overflow.
    """
    source, engine = f"store://{ARTIFACT}", {"env": standin_env(token_seconds=TOKEN_SECONDS)}
    sleeps = {"minReplicas": 0, "idleSeconds": 10, "scaleDownDelaySeconds": 0}
    return [
        secret("keys", **{token: token for token in (STEADY_TOKEN, *EDITED_TOKENS)}),
        standin("chat", source, engine=engine, scaling={"minReplicas": 2}),
        standin("sleepy", source, engine=engine, scaling=sleeps),
        engine_pool(replicas=2, parked=2, engine=engine),
        *(
            model_deployment(
                name, source, scaling=sleeps, poolRef={"name": POOL, "overflow": name == "pooled-c"}
            )
            for name in POOLED
        ),
        GatewaySpec().manifest(),
    ]
