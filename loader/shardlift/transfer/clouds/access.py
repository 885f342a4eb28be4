"""Works out the GCS or Azure endpoint and credentials of the store or a source, with no I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shardlift.transfer.secrets import StoreSecret, source_variables, trimmed


@dataclass(frozen=True)
class Variables:
    """The names of the environment variables that configure one cloud."""

    places: tuple[str, ...]
    """The variables that say where the store is. The first holds an endpoint."""
    keys: tuple[str, ...]
    """The variables that hold credentials. The first is the usual one, which errors suggest."""
    ca_bundle: str


@dataclass(frozen=True)
class Access:
    """The endpoint, the credentials and the CA bundle with which a cloud's store is reached."""

    variables: Variables
    place: Mapping[str, str]
    keys: Mapping[str, str] = field(repr=False)
    """The credentials, by variable. With none, the SDK finds the pod's or the user's identity."""
    ca_bundle: str | None
    secret: StoreSecret | None = None
    """The mounted Secret that holds the current credentials, which may have been rotated."""
    of_source: bool = False

    @property
    def anonymous(self) -> bool:
        """Whether to send no credentials, because a source has its own endpoint and no key.

        Neither the store's keys nor the pod's identity is ever sent to such an endpoint.
        """
        return self.of_source and self.variables.places[0] in self.place and not self.keys

    @property
    def advice(self) -> str:
        """The sentence that tells the user what to check when access is refused."""
        usual = self.variables.keys[0]
        holder = "the source's Secret" if self.of_source else self.secret
        within = f" in {holder}" if holder else ""
        if self.anonymous:
            return f"Add {usual} to the source's Secret, which names an endpoint and no key"
        if self.keys:
            return f"Check {' and '.join(self.keys)}{within}, and what it may do"
        return (
            "Give the pod's service account a workload identity with a role on the bucket, or set "
            f"{usual}{within}"
        )


def find_access(variables: Variables, environment: Mapping[str, str], source: bool) -> Access:
    """Returns the store's settings, unless a source's Secret has its own endpoint or keys."""

    def among(values: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
        return {name: value for name in names if (value := trimmed(values.get(name)))}

    place, ca_bundle = among(environment, variables.places), environment.get(variables.ca_bundle)
    own = source_variables(environment) if source else {}
    own_place, own_keys = among(own, variables.places), among(own, variables.keys)
    if own_place:
        return Access(variables, own_place, own_keys, None, of_source=True)
    if own_keys:
        return Access(variables, place, own_keys, ca_bundle, of_source=True)
    secret = StoreSecret.from_environment(environment, *variables.keys)
    return Access(variables, place, among(environment, variables.keys), ca_bundle, secret)
