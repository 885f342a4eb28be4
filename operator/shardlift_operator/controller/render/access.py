"""Variables and volumes that give a container the store, credentials, API keys and PVCs."""

from collections.abc import Iterable

from shardlift.contract import store_variables
from shardlift.contract.layout import (
    CLAIMS_DIR,
    GATEWAY_KEY_VARIABLE,
    SECRETS_DIR,
    key_file_variable,
)
from shardlift.contract.tasks import SOURCE_PREFIX
from shardlift_operator.api.pods import KeyRef, NameRef
from shardlift_operator.api.settings import StoreSettings
from shardlift_operator.controller.render.locations import claim_of
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.pod import (
    Wiring,
    annotation_file,
    field_variable,
    variables,
    volume,
)

GATEWAY_KEY = KeyRef(name="shardlift-gateway-key", key="key")
"""The Secret entry with the key that a namespace's gateways send to models that require a key."""
_CA_ANNOTATION = "shardlift.dev/store-ca"
_CA_DIR = "/shardlift/store-ca"


def store_access(store: StoreSettings) -> Wiring:
    wiring = variables(store.variables(f"{_CA_DIR}/ca.crt"))
    if store.secret_name:
        wiring += _store_secret(store.secret_name)
    if store.ca:
        # The certificate is an annotation of the pod, so no namespace needs a copy of it.
        wiring += annotation_file("store-ca", _CA_DIR, "ca.crt", _CA_ANNOTATION)
        wiring += Wiring(annotations=((_CA_ANNOTATION, store.ca),))
    return wiring


def _store_secret(name: str) -> Wiring:
    # The Secret is optional, since a namespace may use workload identity instead.
    source, folder = {"secretRef": {"name": name, "optional": True}}, f"{SECRETS_DIR}/store"
    files = {"secret": {"secretName": name, "optional": True}}
    return (
        Wiring(env_from=(source, {"prefix": store_variables.SECRET_PREFIX, **source}))
        + volume("store-secret", folder, files, read_only=True)
        + variables({store_variables.SECRET_NAME: name, store_variables.SECRET_FOLDER: folder})
        + field_variable(store_variables.NAMESPACE, "metadata.namespace")
    )


def api_key_access(variable: str, reference: KeyRef | None) -> Wiring:
    """Provides a Secret's API keys as the variable and file for `ApiKeys.from_environment`."""
    if reference is None:
        return Wiring()
    name = f"api-key-{variable.partition('_')[0].lower()}"
    value = {"name": variable, "valueFrom": {"secretKeyRef": reference.to_json()}}
    return Wiring(env=(value,)) + _key_file(name, key_file_variable(variable), reference)


def gateway_key_access() -> Wiring:
    return _key_file("gateway-key", GATEWAY_KEY_VARIABLE, GATEWAY_KEY)


def _key_file(name: str, variable: str, reference: KeyRef) -> Wiring:
    folder, items = f"{SECRETS_DIR}/{name}", [{"key": reference.key, "path": "keys"}]
    # The Secret is optional, or a pod would wait for a missing one with no reason given.
    files = {"secret": {"secretName": reference.name, "items": items, "optional": True}}
    return volume(name, folder, files, read_only=True) + variables({variable: f"{folder}/keys"})


def source_access(secret: NameRef | None) -> Wiring:
    """Provides the Secret with a source's credentials as variables, under `SOURCE_PREFIX`."""
    if secret is None:
        return Wiring()
    return Wiring(env_from=({"prefix": SOURCE_PREFIX, "secretRef": {"name": secret.name}},))


def claim_access(uris: Iterable[str], read_only: bool = True) -> Wiring:
    """Mounts the PersistentVolumeClaim of each pvc:// URI among `uris`."""
    wiring = Wiring()
    for claim in sorted(set(filter(None, map(claim_of, uris)))):
        source = {"persistentVolumeClaim": {"claimName": claim, "readOnly": read_only}}
        wiring += volume(
            f"claim-{digest(claim, length=8)}", f"{CLAIMS_DIR}/{claim}", source, read_only
        )
    return wiring
