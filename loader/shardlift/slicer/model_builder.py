"""Makes vLLM build the model of one rank, with no GPU, engine or process group.

Private vLLM names, tried on 0.33.0 and 0.36.0: the group globals of `parallel_state`,
`registry._run_in_subprocess`, `Platform.check_and_update_config`, `_supports_cpu_*` in `_cpu_ops`
(`_custom_ops` before 0.36), the activations in `torch.ops._C`, and torch's
`cpu._is_amx_tile_supported`.
"""

import contextlib
import importlib
import mmap
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, NoReturn

import torch
from torch.overrides import TorchFunctionMode
from vllm.config import ModelConfig, VllmConfig, set_current_vllm_config
from vllm.distributed import parallel_state
from vllm.engine.arg_utils import EngineArgs
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.model_executor.models import registry
from vllm.platforms import current_platform
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.utils.torch_utils import set_default_torch_dtype

from shardlift.contract.model_tasks import task_arguments
from shardlift.contract.slicer_protocol import RankJob
from shardlift.errors import ShardliftError

LARGE_BYTES = 1 << 16
_ACTIVATIONS = ("gelu_new", "gelu_fast", "gelu_quick", "relu_squared")

# Llama brings in most of any model's imports, so they are done once, before the slicer forks.
with contextlib.suppress(ImportError):
    importlib.import_module("vllm.model_executor.models.llama")
_inspection_errors: list[Exception] = []


def _inspect_here(inspect: Callable[[], Any]) -> Any:
    """Runs vLLM's inspection of a model class in this process, and keeps any error.

    vLLM would use a new interpreter, to keep CUDA out of its own, and would only log the error.
    """
    try:
        return inspect()
    except Exception as error:
        _inspection_errors.append(error)
        raise


registry._run_in_subprocess = _inspect_here
# The original method prepares kernels, and none runs here. From vLLM 0.34 on it requires
# triton-cpu.
type(current_platform).check_and_update_config = classmethod(lambda cls, config: None)


def _refuse_arguments(message: str) -> NoReturn:
    raise ShardliftError(f"vLLM refuses the engine arguments: {message}", "InvalidArguments")


_PARSER = EngineArgs.add_cli_args(FlexibleArgumentParser())
_PARSER.error = _refuse_arguments


def check_model(job: RankJob) -> None:
    """Builds only vLLM's model config, which depends on the checkpoint and hardly on the device."""
    try:
        _engine_args(job).create_model_config()
    except ValueError:
        if _inspection_errors:
            raise _inspection_errors[0]  # noqa: B904 (it keeps its own cause)
        raise


def configure(job: RankJob) -> VllmConfig:
    return _engine_args(job).create_engine_config()


def _engine_args(job: RankJob) -> EngineArgs:
    settings = job.settings
    arguments = [
        f"--model={job.model_folder}",
        f"--dtype={settings.dtype}",
        f"--tensor-parallel-size={job.degree.tensor}",
        f"--pipeline-parallel-size={job.degree.pipeline}",
        "--distributed-executor-backend=mp",
        # As when serving, this format lets only the config decide whether embeddings are tied.
        "--load-format=sharded_state",
        "--enforce-eager",
        *task_arguments(settings.task),
        *(["--trust-remote-code"] if settings.trust_remote_code else []),
        *settings.layout_args,
    ]
    options = EngineArgs.from_cli_args(_PARSER.parse_args(arguments))
    # The number of speculative tokens changes no tensor, so the settings do not have it.
    if options.speculative_config:
        options.speculative_config["num_speculative_tokens"] = 1
    return options


@contextlib.contextmanager
def as_rank(job: RankJob, config: VllmConfig) -> Iterator[None]:
    """Makes vLLM treat this process as the job's rank, for the rest of the process's life."""
    tensor, pipeline = job.degree.tensor, job.degree.pipeline
    me = job.stage * tensor + job.rank
    stage = range(job.stage * tensor, (job.stage + 1) * tensor)
    members: dict[str, Sequence[int]] = {
        "_WORLD": range(tensor * pipeline),
        "_PP": range(job.rank, tensor * pipeline, tensor),
        **dict.fromkeys(("_TP", "_ETP", "_EP", "_EPLB"), stage),
        **dict.fromkeys(("_DP", "_DCP", "_PCP"), (me,)),
    }
    for name, ranks in members.items():
        setattr(parallel_state, name, _group(me, list(ranks)))
    with set_current_vllm_config(config), set_default_torch_dtype(config.model_config.dtype):
        yield


def _group(me: int, ranks: list[int]) -> Any:
    """Returns a stand-in for a process group, which knows its members but cannot communicate."""
    group = object.__new__(parallel_state.GroupCoordinator)
    vars(group).update(
        rank=me,
        local_rank=me,
        ranks=ranks,
        world_size=len(ranks),
        rank_in_group=ranks.index(me),
        unique_name="slicer",
        device=torch.device("cpu"),
        device_group=SimpleNamespace(size=lambda: len(ranks), rank=lambda: ranks.index(me)),
        cpu_group=None,
        device_communicator=None,
    )
    return group


def build(config: VllmConfig, model_config: ModelConfig) -> torch.nn.Module:
    torch.manual_seed(0)
    # Layers look these operators up when they are built, and a CUDA image has none of them here.
    for name in _ACTIVATIONS:
        if not hasattr(torch.ops._C, name):
            setattr(torch.ops._C, name, None)
    if config.quant_config is not None:
        _claim_every_kernel()
    with torch.device("cpu"), _UntouchedZeros():
        return initialize_model(vllm_config=config, model_config=model_config)


def _claim_every_kernel() -> None:
    """Makes vLLM believe that the CPU has every kernel.

    A quantized layer is built only if the CPU has a kernel for it, although none will run.
    """
    torch.cpu._is_amx_tile_supported = lambda: True
    ops = import_module("vllm._cpu_ops" if find_spec("vllm._cpu_ops") else "vllm._custom_ops")
    for name, value in list(vars(ops).items()):
        if name.startswith("_supports_cpu_") and value is False:
            setattr(ops, name, True)


class _UntouchedZeros(TorchFunctionMode):  # type: ignore[misc]
    """Makes `empty` and `zeros` give zeros that take no memory until they are written.

    So a rank larger than memory can be built, and what vLLM leaves unset is the same each time.
    """

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function not in (torch.empty, torch.zeros) or "meta" in str(kwargs.get("device")):
            return function(*args, **kwargs)
        plan = function(*args, **kwargs | {"device": "meta", "pin_memory": False})
        if plan.nbytes < LARGE_BYTES:
            tensor = function(*args, **kwargs)
            tensor.data.zero_()
            return tensor
        pages = mmap.mmap(-1, plan.nbytes, flags=mmap.MAP_PRIVATE)
        return torch.frombuffer(pages, dtype=plan.dtype).view(plan.shape)
