"""Decides which API keys each gateway pod accepts, including while an edit of `keys` rolls out.

A pod can check only the Secrets that it was created with, and the operator reads no Secret. So when
the spec names a Secret that a pod does not mount, nobody knows whether that Secret holds a value
which the pod already accepts. The pod then keeps each of its grants that the new spec may also
make, loses the others at once, and gains only what the new spec is certain to grant. It thus grants
no more than the union of the old and the new spec, and no less than their intersection.

For example, one edit replaces the key `a` (models x and y) with `b` (models y and z) in another
Secret. An old pod then accepts a's value for y alone, since b might have the same value.

A value that is in several keys' Secrets belongs to the first of those keys.
"""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from shardlift_operator.api.gateway import GatewayKey, GatewaySpec
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.contract.proxy import ClientKey, Routes

Keys = tuple[ClientKey, ...] | None
"""The keys that a pod accepts. None admits every caller."""

# A key that matches no caller. A pod of the last release does not know `requires_key`, and during
# an upgrade would take an empty list of keys for an open gateway.
_NOBODY = ClientKey(name="", file="never-mounted", models=())


def client_key_files(spec: GatewaySpec) -> dict[str, KeyRef]:
    """Returns the Secret entry of each client key, by the file name under which pods mount it."""
    return {_file(key): key.secret_ref for key in spec.keys or ()}


def current_keys(spec: GatewaySpec) -> Keys:
    """Returns the keys that a pod of the current spec accepts. It mounts `client_key_files`."""
    return None if spec.is_open else tuple(_entry(key, _file(key)) for key in spec.keys or ())


def unmounted_keys(spec: GatewaySpec, key_files: Mapping[str, KeyRef]) -> list[GatewayKey]:
    """Returns the spec's keys that a pod with these files cannot check."""
    mounted = set(key_files.values())
    return [key for key in spec.keys or () if key.secret_ref not in mounted]


def earlier_keys(spec: GatewaySpec, key_files: Mapping[str, KeyRef], had: Routes | None) -> Keys:
    """Returns the keys for a pod that mounts an earlier spec's `key_files`.

    `had` is the routes that the pod was last given.
    """
    if spec.is_open:
        return None
    wanted, files = spec.keys or [], {ref: file for file, ref in key_files.items()}
    certain = list(takewhile(lambda key: key.secret_ref in files, wanted))
    keys = [_entry(key, files[key.secret_ref]) for key in certain]
    if had and (uncertain := wanted[len(certain) :]):
        if not (had.keys or had.requires_key):
            return None  # any caller may be sending a key that the pod cannot check
        decided = {key.secret_ref for key in certain}
        for key in had.keys:
            if (reference := key_files.get(key.file)) not in decided:
                others = [each for each in uncertain if each.secret_ref not in decided]
                keys.append(_narrowed(key, _possible_owners(reference, others)))
                decided |= {reference} if reference else set()
    return tuple(keys) or (_NOBODY,)


def _possible_owners(reference: KeyRef | None, keys: Sequence[GatewayKey]) -> Sequence[GatewayKey]:
    """Returns the keys that could own this Secret entry's value: its own key and those before it.

    If no key refers to the entry, any of them could.
    """
    references = [key.secret_ref for key in keys]
    return keys[: references.index(reference) + 1] if reference in references else keys


def _narrowed(key: ClientKey, owners: Sequence[GatewayKey]) -> ClientKey:
    """Returns the key, with only the models that one of `owners` grants.

    A key that is left with no models must stay in the pod's list. Otherwise a later key with the
    same value would take its place.
    """
    if any(owner.models is None for owner in owners):
        return key
    granted = {model for owner in owners for model in owner.models or ()}
    kept = granted if key.models is None else granted.intersection(key.models)
    return key.model_copy(update={"models": tuple(sorted(kept))})


def _file(key: GatewayKey) -> str:
    return f"key-{key.name}"


def _entry(key: GatewayKey, file: str) -> ClientKey:
    return ClientKey(name=key.name, file=file, models=tuple(key.models) if key.models else None)
