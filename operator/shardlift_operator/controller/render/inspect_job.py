"""Builds the inspect Job, which reads a model's config and headers and pins its version."""

from shardlift.contract.layout import INSPECT_COMMAND, SCRATCH_DIR
from shardlift.contract.model import Source
from shardlift.contract.tasks import Adapter, InspectTask
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.deployment_status import ResolvedModel
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.render.access import claim_access, source_access, store_access
from shardlift_operator.controller.render.job import job
from shardlift_operator.controller.render.locations import resolve
from shardlift_operator.controller.render.naming import child_name, digest
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.placement import DO_NOT_EVICT
from shardlift_operator.controller.render.pod import Container, empty_dir, resources, task
from shardlift_operator.controller.render.pod_template import pod_template
from shardlift_operator.controller.render.resolved_spec import inspection_inputs, model_settings


def inspect_job(
    deployment: ModelDeployment, settings: Settings, pinned: ResolvedModel | None = None
) -> Object:
    """Returns the Job for the current spec. With `pinned`, hub sources are read at its commits."""
    spec, defaults = deployment.spec, settings.pods
    model, options = spec.model, spec.pod.without_placement(spec.preprocess.node_selector)

    def source(uri: str, revision: str | None = None) -> Source:
        located = resolve(uri, deployment.metadata.namespace, settings.store)
        return Source(uri=located, revision=revision)

    commit = pinned.facts.revision if pinned else None
    draft_commit = pinned.draft.revision if pinned and pinned.draft else None
    commits = {name: each.revision for name, each in pinned.adapters.items()} if pinned else {}
    work = InspectTask(
        source=source(model.source, commit or model.revision),
        settings=model_settings(deployment, settings.engine),
        adapters=tuple(
            Adapter(name=one.name, source=source(one.source, commits.get(one.name)))
            for one in model.adapters
        ),
        draft=source(model.draft.source, draft_commit) if model.draft else None,
        engine_args=(*settings.engine.args, *spec.engine.args),
    )
    companions = [one.source for one in model.adapters]
    companions += [model.draft.source] if model.draft else []
    wiring = (
        task(work)
        + store_access(settings.store)
        + source_access(model.secret_ref)
        + claim_access([model.source, *companions])
        + empty_dir("scratch", SCRATCH_DIR)
    )
    needs = resources(
        {"cpu": "100m", "memory": "128Mi", "ephemeral-storage": "64Mi"},
        {"cpu": "1", "memory": "1Gi"},
        defaults.resources.get("inspect"),
    )
    main = Container("inspect", settings.image, INSPECT_COMMAND, wiring, needs)
    inputs = inspection_inputs(deployment)
    return job(
        deployment,
        child_name(deployment, "inspect", inputs),
        "inspect",
        pod_template(deployment, "inspect", defaults, options, main, annotations=DO_NOT_EVICT),
        inputs=digest(
            inputs,
            work.engine_args,
            options.without_defaults(),
            settings.image,
            settings.store.without_defaults(),
            *filter(None, [defaults.without_defaults()]),
        ),
        retries=0,  # the planner retries, and reports the cause meanwhile
    )
