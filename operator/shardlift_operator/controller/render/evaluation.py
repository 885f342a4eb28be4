"""Builds the Job that runs a ModelEvaluation."""

from shardlift.contract.layout import API_KEY_VARIABLE
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.evaluation import ModelEvaluation, TaskFiles
from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.evaluation import EVALUATION_COMMAND, EvaluationTask, Measure
from shardlift_operator.controller.render.access import api_key_access
from shardlift_operator.controller.render.locations import resolve
from shardlift_operator.controller.render.model_job import model_job
from shardlift_operator.controller.render.naming import candidate_service, main_name, service_url
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.pod import task, volume

_CONFIG_MAP_DIR = "/shardlift/taskFiles"


def evaluation_job(
    evaluation: ModelEvaluation,
    model: ModelDeployment,
    results: str,
    settings: Settings,
    inputs: str,
) -> Object:
    spec, namespace = evaluation.spec, evaluation.metadata.namespace
    wiring = api_key_access(API_KEY_VARIABLE, model.spec.engine.api_key_secret_ref)
    files, folders = spec.task_files or TaskFiles(), []
    if files.source:
        folders.append(resolve(files.source, namespace, settings.store))
    if files.config_map_ref:
        # The ConfigMap is optional, so that the Job can report that it is missing. The kubelet
        # would wait for it in silence.
        source = {"configMap": {"name": files.config_map_ref.name, "optional": True}}
        wiring += volume("task-files", _CONFIG_MAP_DIR, source, read_only=True)
        folders.append(_CONFIG_MAP_DIR)
    service = (candidate_service if spec.model_ref.candidate else main_name)(model.metadata.name)
    work = EvaluationTask(
        endpoint=service_url(service, namespace),
        model=model.served_name,
        tasks=tuple(dict.fromkeys(spec.tasks)),
        results=results,
        task_folders=tuple(folders),
        chat=spec.endpoint == "Chat",
        limit=spec.limit,
        few_shot=spec.few_shot,
        parallelism=spec.parallelism,
        temperature=spec.temperature,
        top_p=spec.top_p,
        judged=tuple(Measure(task=each.task, metric=each.metric) for each in spec.thresholds),
    )
    wiring += task(work)
    return model_job(evaluation, "evaluation", EVALUATION_COMMAND, wiring, settings, inputs)
