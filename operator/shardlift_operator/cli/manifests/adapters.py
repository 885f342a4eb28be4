"""Parses `--local-adapter`, and checks a LoRA adapter whose base model could not be read."""

from collections.abc import Collection, Sequence
from pathlib import Path

from shardlift.contract.arguments import read_arguments
from shardlift.contract.model import ModelFacts, Source
from shardlift.errors import ShardliftError
from shardlift.sources.adapters import AdapterBase, check_adapter
from shardlift.sources.checkpoint import find_adapter
from shardlift.sources.needed_files import check_whole
from shardlift.sources.snapshot import take_snapshot
from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment


def parse_local_adapters(options: Sequence[str]) -> dict[str, Path]:
    """Returns the folder for each `--local-adapter NAME=FOLDER`."""
    folders = {}
    for option in options:
        name, _, folder = option.partition("=")
        if not (name and folder):
            raise ShardliftError(f"--local-adapter {option} must be written as NAME=FOLDER.")
        if name in folders:
            raise ShardliftError(f"--local-adapter names {name} twice. Keep one.")
        folders[name] = Path(folder).expanduser()  # shells leave a ~ after = as it is
    return folders


def require_adapters(names: Collection[str], resources: Sequence[Resource]) -> None:
    """Refuses a name given to `--local-adapter` that no adapter of these resources has."""
    known = {
        adapter.name
        for each in resources
        if isinstance(each, ModelDeployment)
        for adapter in each.spec.model.adapters
    }
    for name in names:
        if name not in known:
            fix = f"Use one of {', '.join(sorted(known))}" if known else "Remove the option"
            raise ShardliftError(f"--local-adapter names {name}, which is no adapter here. {fix}.")


def inspect_adapter_alone(source: Source, spec: DeploymentSpec) -> None:
    """Refuses an adapter that no model could serve with this task and these engine arguments."""
    adapter = find_adapter(take_snapshot(source))
    check_whole(adapter)
    check_adapter(adapter, _unknown_base(spec))


def _unknown_base(spec: DeploymentSpec) -> AdapterBase:
    """Returns a placeholder base model that rejects no adapter for its shapes or layer names.

    The placeholder lists no tensors and has no sizes to compare. It is multimodal, with adapters
    allowed in its encoders, because such a model accepts the most layer names.
    """
    return AdapterBase(
        facts=ModelFacts.model_construct(layers=0, hidden_size=0),
        tensors={},
        task=spec.model.task,
        config={"vision_config": {"model_type": "unknown"}},
        arguments=read_arguments([*spec.engine.args, "--enable-tower-connector-lora"]),
    )
