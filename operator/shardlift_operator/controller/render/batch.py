"""Builds the Job that runs a ModelBatch."""

from collections.abc import Mapping

from shardlift.contract.layout import API_KEY_VARIABLE
from shardlift_operator.api.batch import ModelBatch
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.batch import (
    BATCH_COMMAND,
    EMBED_API_KEY_VARIABLE,
    BatchTask,
    RetrievalSettings,
)
from shardlift_operator.controller.render.access import api_key_access, claim_access, source_access
from shardlift_operator.controller.render.locations import resolve
from shardlift_operator.controller.render.model_job import model_job
from shardlift_operator.controller.render.naming import main_name, service_url
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.pod import task


def output_uri(batch: ModelBatch, run: str, settings: Settings) -> str:
    """Returns where a run writes its output.

    An index, or an output that ends in .jsonl, is replaced by each run. Otherwise each run has its
    own file in the output folder.
    """
    output = batch.spec.output or f"store://batches/{batch.metadata.name}"
    uri = resolve(output, batch.metadata.namespace, settings.store)
    replaced = batch.spec.mode == "Index" or (batch.spec.output or "").endswith(".jsonl")
    return uri if replaced else f"{uri}/{run}.jsonl"


def batch_job(
    batch: ModelBatch,
    run: str,
    models: Mapping[str, ModelDeployment],
    settings: Settings,
    inputs: str,
) -> Object:
    spec, namespace = batch.spec, batch.metadata.namespace
    model, retrieval = models[spec.model_ref.name], None
    wiring = api_key_access(API_KEY_VARIABLE, model.spec.engine.api_key_secret_ref)
    if spec.retrieval:
        embedder = models[spec.retrieval.model_ref.name]
        wiring += api_key_access(EMBED_API_KEY_VARIABLE, embedder.spec.engine.api_key_secret_ref)
        retrieval = RetrievalSettings(
            index=resolve(spec.retrieval.index, namespace, settings.store),
            endpoint=_url(embedder),
            model=embedder.served_name,
            top_k=spec.retrieval.top_k,
        )
    work = BatchTask(
        mode=spec.mode,
        input=resolve(spec.input, namespace, settings.store),
        output=output_uri(batch, run, settings),
        endpoint=_url(model),
        model=model.served_name,
        column=spec.column,
        template=spec.template,
        answer_schema=spec.answer_schema,
        max_tokens=spec.max_tokens,
        temperature=spec.temperature,
        retrieval=retrieval,
        chunk_size=spec.chunking.size,
        chunk_overlap=spec.chunking.overlap,
        concurrency=spec.concurrency,
        ray_address=spec.ray_address,
        run=run,
    )
    wiring += task(work) + source_access(spec.secret_ref) + claim_access([spec.input])
    return model_job(batch, "batch", BATCH_COMMAND, wiring, settings, inputs)


def _url(model: ModelDeployment) -> str:
    return service_url(main_name(model.metadata.name), model.metadata.namespace)
