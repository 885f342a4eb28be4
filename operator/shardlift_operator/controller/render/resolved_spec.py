"""Derives a deployment's revision and its folders in the store from its spec and inspected model.

Once a revision is stored, what it recorded takes precedence over what this operator would compute:
the chart's engine defaults, the settings that change tensors, and the artifact. So an upgrade that
reads a spec differently neither restarts its pods nor separates them from their shards. If pods
must be replaced because the contract version has changed, their new revision inherits all three.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from shardlift.contract.arguments import layout_arguments, read_arguments
from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.contract.tasks import Adapter
from shardlift.contract.version import CONTRACT_VERSION
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.deployment_status import ResolvedModel
from shardlift_operator.api.settings import EngineDefaults, Settings
from shardlift_operator.controller.render.locations import claim_of, resolve
from shardlift_operator.controller.render.metadata import restart_token
from shardlift_operator.controller.render.naming import artifact_name, digest, revision_name
from shardlift_operator.controller.render.objects import REFRESH_ANNOTATION
from shardlift_operator.controller.render.revision import Lora, Revision
from shardlift_operator.controller.render.weight_folder import WeightFolder

_LORA_RANKS = (64, 128, 256, 320, 512)
"""The maximum LoRA ranks that vLLM accepts, starting at one that nearly every adapter fits."""
_FLAGS_IN_STORED_NAMES = ((), ("--enable-scale-out",))
"""The vLLM flags that earlier releases hashed into the names of PrefixAware revisions, or none."""


def _layout_arguments(deployment: ModelDeployment, defaults: Sequence[str] = ()) -> tuple[str, ...]:
    spec = deployment.spec
    return layout_arguments([*defaults, *spec.engine.args], has_draft=spec.model.draft is not None)


def model_settings(deployment: ModelDeployment, engine: EngineDefaults) -> ModelSettings:
    model = deployment.spec.model
    return ModelSettings(
        dtype=model.dtype,
        task=model.task,
        trust_remote_code=model.trust_remote_code,
        layout_args=_layout_arguments(deployment, engine.args),
    )


def refresh_token(deployment: ModelDeployment) -> str | None:
    return deployment.metadata.annotations.get(REFRESH_ANNOTATION)


def inspection_inputs(deployment: ModelDeployment, layout: Sequence[str] | None = None) -> str:
    """Returns a digest of the settings whose change makes the source be inspected again.

    It includes nothing from the chart, so that an upgrade does not pick up a branch that has moved.
    """
    model = deployment.spec.model.without_defaults()
    for irrelevant in ("servedName", "maxLength"):
        model.pop(irrelevant, None)
    layout = _layout_arguments(deployment) if layout is None else layout
    return digest(model, layout, refresh_token(deployment))


@dataclass(frozen=True)
class ResolvedSpec:
    """A deployment with its inspected model, the chart's settings and its stored revisions."""

    deployment: ModelDeployment
    model: ResolvedModel
    settings: Settings
    revisions: Mapping[str, Revision]

    @cached_property
    def lora(self) -> Lora | None:
        """The pods' settings for loading adapters at run time. If None, adapters are in the task.

        A running or stored revision's settings are reused if they cover the adapters.
        """
        needed = self._needed_lora
        stored = (each.lora for each in self.revisions.values() if self._can_load_at_run_time)
        choices = [needed, *(lora for lora in stored if lora and lora.covers(needed))]
        for known in ({self.deployment.status.revision}, self.revisions.keys()):
            if found := [lora for lora in choices if known & {*self._names_of(lora)}]:
                return found[0]
        return needed

    @property
    def _can_load_at_run_time(self) -> bool:
        """Whether running pods can load this spec's adapters.

        Every adapter's rank must be known. A group cannot, since its pods would each get an adapter
        at a different time.
        """
        spec, pinned = self.deployment.spec, self.model.adapters
        ranked = all(each.name in pinned and pinned[each.name].rank for each in spec.model.adapters)
        return spec.parallelism.nodes == 1 and ranked

    @property
    def _needed_lora(self) -> Lora | None:
        spec = self.deployment.spec
        is_on = spec.model.adapters or read_arguments(spec.engine.args).is_on("--enable-lora")
        if not (is_on and self._can_load_at_run_time):
            return None
        highest = max((each.rank or 0 for each in self.model.adapters.values()), default=0)
        claims = filter(None, (claim_of(each.source) for each in spec.model.adapters))
        rank = next((rank for rank in _LORA_RANKS if rank >= highest), highest)
        return Lora(rank=rank, claims=tuple(sorted(set(claims))))

    @cached_property
    def _names(self) -> tuple[str, str]:
        return self._names_of(self.lora)

    @cached_property
    def _chosen(self) -> list[dict[str, object]]:
        spec = self.deployment.spec
        gpu = spec.gpu.model_copy(update={"memory": None, "check_fit": True})
        parts = (spec.model, spec.parallelism, gpu, spec.engine, spec.loader, spec.pod)
        return [part.without_defaults() for part in (*parts, self.settings.store)]

    def _names_of(
        self, lora: Lora | None, contract: int = CONTRACT_VERSION, flags: Sequence[str] = ()
    ) -> tuple[str, str]:
        """Returns the two names that a revision of this spec can have.

        The first is the spec's digest. The second is for a revision that replaces it if the model
        later changes between being served from shards and from a copy.
        """
        spec, draft, (model, *rest) = self.deployment.spec, self.model.draft, self._chosen
        adapters = {name: pinned.identity for name, pinned in self.model.adapters.items()}
        if lora:
            model, adapters = {k: v for k, v in model.items() if k != "adapters"}, {}
        extras = {
            "restart": restart_token(self.deployment),
            "lora": lora and lora.model_dump(),
            "pool": spec.pool_ref and spec.pool_ref.name,
            "deregistration": spec.service.model_dump(
                include={"deregistration_seconds"}, exclude_none=True
            ),
        }
        name = digest(
            [model, *rest],
            spec.rollout.drain_seconds,
            spec.preprocess.enabled,
            flags,
            self.model.facts.identity,
            adapters,
            *([draft.identity] if draft else []),
            *({key: value} for key, value in extras.items() if value),
            length=10,
        )
        name = revision_name(name, contract)
        return name, digest(name, length=10)

    @cached_property
    def revision(self) -> str:
        """The name of the spec's revision, which changes exactly when the pods must be replaced."""
        status = self.deployment.status
        first, second = sorted(self._names, key=lambda name: name != status.revision)
        if first not in self.revisions:
            return second if second in self.revisions and first != status.revision else first
        if not self.deployment.spec.preprocess.enabled:
            return first
        uri = WeightFolder(self.artifact, self.degrees[0]).uri
        outdated_by = "Unsliceable" if self.revisions[first].loads_shards else "Ready"
        outdated = any((entry.uri, entry.state) == (uri, outdated_by) for entry in status.artifacts)
        return second if outdated else first

    @cached_property
    def recorded(self) -> Revision | None:
        """The stored revision of exactly this spec, or else one of another contract version."""
        replaced = (
            each
            for each in self.revisions.values()
            if each.contract != CONTRACT_VERSION
            for flags in _FLAGS_IN_STORED_NAMES
            if each.name in self._names_of(each.lora, each.contract, flags)
        )
        return next(filter(None, map(self.revisions.get, self._names)), next(replaced, None))

    @property
    def engine(self) -> EngineDefaults:
        return self.recorded.engine if self.recorded else self.settings.engine

    @property
    def engine_image(self) -> str:
        return self.deployment.spec.engine.image or self.engine.image

    @property
    def engine_args(self) -> tuple[str, ...]:
        return (*self.engine.args, *self.deployment.spec.engine.args)

    @property
    def model_settings(self) -> ModelSettings:
        task = self.recorded.task if self.recorded else None
        return task.settings if task else model_settings(self.deployment, self.engine)

    def _located(self, uri: str) -> str:
        return resolve(uri, self.deployment.metadata.namespace, self.settings.store)

    @property
    def source(self) -> Source:
        """The model's source, pinned to the version that was inspected."""
        spec, facts = self.deployment.spec, self.model.facts
        uri = self._located(spec.model.source)
        return Source(uri=uri, revision=facts.revision, identity=facts.identity)

    @property
    def adapters(self) -> tuple[Adapter, ...]:
        """The adapters, with their pinned sources, as they are given to replicas."""

        def source(name: str, uri: str) -> Source:
            if (pinned := self.model.adapters.get(name)) is None:
                return Source(uri=self._located(uri))
            return Source(
                uri=self._located(uri), revision=pinned.revision, identity=pinned.identity
            )

        return tuple(
            Adapter(name=adapter.name, source=source(adapter.name, adapter.source))
            for adapter in self.deployment.spec.model.adapters
        )

    @property
    def draft_source(self) -> Source | None:
        draft, pinned = self.deployment.spec.model.draft, self.model.draft
        if draft is None or pinned is None:
            return None
        uri = self._located(draft.source)
        return Source(uri=uri, revision=pinned.revision, identity=pinned.identity)

    @cached_property
    def artifact(self) -> str:
        """The artifact's URI. It is under the namespace's prefix, whatever the inspect pod said."""
        settings = self.model_settings.model_dump(mode="json", exclude_defaults=True)
        key = digest(self.model.facts.identity, self.engine_image, settings)
        folder = self.settings.store.folder(self.deployment.metadata.namespace)
        return f"{folder}/{artifact_name(self.deployment.spec.model.source, key)}"

    @property
    def copy(self) -> WeightFolder:
        """The folder for the verified copy of the checkpoint."""
        return WeightFolder(self.artifact)

    @property
    def draft(self) -> WeightFolder | None:
        """The folder for the copy of the draft model, if there is one."""
        if self.model.draft is None:
            return None
        key = re.sub(r"[^0-9a-z]", "-", self.model.draft.identity[:16])  # untrusted: from a pod
        return WeightFolder(f"{self.artifact}/drafts/{key}")

    @property
    def degrees(self) -> list[Degree]:
        """The serving degree, then the extra ones."""
        spec = self.deployment.spec
        extra = spec.preprocess.tensor_parallel_degrees if spec.preprocess.enabled else []
        return [
            Degree(tensor=tensor, pipeline=spec.parallelism.pipeline)
            for tensor in dict.fromkeys([spec.parallelism.tensor, *extra])
        ]

    def is_ready_made(self, degree: Degree) -> bool:
        """Whether the source itself already holds shards for `degree`."""
        return degree in self.model.facts.ready_degrees

    @property
    def degrees_to_make(self) -> list[Degree]:
        if not self.deployment.spec.preprocess.enabled:
            return []
        return [degree for degree in self.degrees if not self.is_ready_made(degree)]

    @property
    def folders(self) -> list[WeightFolder]:
        """The folders that are known to be needed, and that preprocess Jobs must fill."""
        needed = {entry.uri for entry in self.deployment.status.copies or ()}
        return [
            *(WeightFolder(self.artifact, degree) for degree in self.degrees_to_make),
            *([self.copy] if self.copy.uri in needed else []),
            *([self.draft] if self.draft else []),
        ]


def resolve_spec(
    deployment: ModelDeployment, settings: Settings, revisions: Mapping[str, Revision]
) -> ResolvedSpec | None:
    """Returns the resolved spec, or None until the current spec's source has been inspected."""
    model = deployment.status.model
    if model is None:
        return None
    resolved = ResolvedSpec(deployment, model, settings, revisions)
    current = model.inputs == inspection_inputs(deployment) or _inspected_as_recorded(resolved)
    return resolved if current else None


def _inspected_as_recorded(resolved: ResolvedSpec) -> bool:
    """Whether the inspection matches the spec when the stored revision's arguments are used.

    An earlier operator may have counted other arguments among those that change tensors.
    """
    if resolved.recorded is None:
        return False
    layout, charts = resolved.model_settings.layout_args, layout_arguments(resolved.engine.args)
    return any(
        resolved.model.inputs == inspection_inputs(resolved.deployment, own)
        for own in (layout, [argument for argument in layout if argument not in charts])
    )
