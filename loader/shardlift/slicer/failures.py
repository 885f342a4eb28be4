"""Turns the exceptions that vLLM raises during slicing into errors for the user.

There are three outcomes. If no device could serve the model, it is refused. If only a CPU cannot
build it, it is `Unsliceable` and a copy of the checkpoint is served. If the cause is not the model,
the error is transient, and the same attempt may work next time.
"""

import errno
import re

import vllm

from shardlift.container.packages import missing_module
from shardlift.contract.slicer_protocol import SLICER_OUT_OF_MEMORY, RankJob, unsliceable
from shardlift.errors import ShardliftError
from shardlift.sources.tensors import BROKEN_CHECKPOINT

_REFUSALS = (AssertionError, ValueError, RuntimeError, ImportError, AttributeError, KeyError)
"""The exceptions with which vLLM's layers say that they cannot run on this device."""
_MISMATCHES = (AssertionError, ValueError, KeyError, IndexError, RuntimeError)
_NO_MEMORY = re.compile(r"can't allocate memory|Cannot allocate memory|bad_alloc|can't start new")
_ABOUT_THE_DEVICE = re.compile(r"cpu|cuda|gpu|rocm|platform|device|capability", re.IGNORECASE)


def explain_model_config(job: RankJob, error: Exception) -> ShardliftError:
    """Explains an error from the model config, which reads only the checkpoint and arguments."""
    said = _summary(error)
    if known := _known_cause(job, error):
        return known
    if unknown := re.search(r"Unknown quantization method: ([\w-]+)", said):
        return ShardliftError(
            f"vLLM {vllm.__version__} cannot serve the quantization {unknown[1]} on any device. "
            "Use a checkpoint in FP8, AWQ, GPTQ or compressed-tensors, or an engine image with a "
            f"plugin for {unknown[1]}.",
            "UnsupportedModel",
        )
    if isinstance(error, ValueError) and not _ABOUT_THE_DEVICE.search(said):
        return ShardliftError(
            f"vLLM {vllm.__version__} refuses this model with these settings ({said}). Correct "
            "its config.json, model.dtype or engine.args.",
            "UnsupportedModel",
        )
    return explain_build(job, error)


def explain_build(job: RankJob, error: Exception) -> ShardliftError:
    if known := _known_cause(job, error):
        return known
    if isinstance(error, _REFUSALS):
        return unsliceable(f"vLLM could not build it on a CPU ({_summary(error)})")
    return unexpected(error)


def explain_load(
    job: RankJob, error: Exception, tensor: tuple[str, tuple[int, ...]] | None
) -> ShardliftError:
    """Explains an error from loading weights. `tensor` is the name and shape of the current one."""
    if known := _missing_resource(job, error):
        return known
    # If a layer has no parameter for a tensor, vLLM mistakes the layer for the parameter.
    misplaced = isinstance(error, AttributeError) and "has no attribute 'data'" in str(error)
    if isinstance(error, NotImplementedError | ImportError | AttributeError) and not misplaced:
        return unsliceable(f"vLLM could not load it on a CPU ({_summary(error)})")
    if not misplaced and not isinstance(error, _MISMATCHES):
        return unexpected(error)
    subject = f"Tensor {tensor[0]}, of shape {list(tensor[1])}," if tensor else "The checkpoint"
    return ShardliftError(
        f"{subject} does not fit the model that config.json describes ({_summary(error)}). "
        "Check that the config and the weights belong together.",
        BROKEN_CHECKPOINT,
    )


def no_mtp_layers() -> ShardliftError:
    return ShardliftError(
        f"vLLM {vllm.__version__} finds no MTP layers in this model. Remove "
        "--speculative-config, or name a draft model in model.draft.source.",
        "InvalidArguments",
    )


def unexpected(error: Exception) -> ShardliftError:
    return ShardliftError(
        f"Slicing failed ({_summary(error)}). The slicer's log has the details. If it fails again "
        "in the same way, set preprocess.enabled: false, or preprocess with --copy.",
        "SlicingFailed",
        transient=True,
    )


def _missing_resource(job: RankJob, error: Exception) -> ShardliftError | None:
    """Returns the error for a lack of disk, memory or a Python module, if that is the cause."""
    if isinstance(error, ShardliftError):
        return error
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return ShardliftError(f"The volume that holds {job.folder} is full.", "VolumeFull")
    if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
        return ShardliftError(
            f"The slicer ran out of memory for {job.name}. Give it more (preprocess.resources).",
            SLICER_OUT_OF_MEMORY,
            transient=True,
        )
    if module := _module_not_found(error):
        return missing_module(module)
    return None


def _module_not_found(error: BaseException | None) -> str | None:
    """Returns the module that could not be imported, unless it is one of vLLM's own.

    vLLM's modules may be absent only because there is no GPU. Any other is absent on a GPU too.
    """
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__
    module = (error.name or "").partition(".")[0] if isinstance(error, ImportError) else None
    return None if module == "vllm" else module


def _known_cause(job: RankJob, error: Exception) -> ShardliftError | None:
    if missing := _missing_resource(job, error):
        return missing
    said = _summary(error)
    if "trust_remote_code" in str(error):
        return ShardliftError(
            "This model needs the Python code that comes with it. If you trust that code, set "
            "model.trustRemoteCode (--trust-remote-code).",
            "RemoteCodeNeeded",
        )
    if "are not supported for now" in said or "does not recognize this architecture" in said:
        return ShardliftError(
            f"vLLM {vllm.__version__} does not know this architecture "
            f"({said.partition('. ')[0]}). Use a newer engine.",
            "UnsupportedModel",
        )
    if "Unsupported speculative method" in said:
        return no_mtp_layers()
    if any(words in said for words in ("divisible", "Pipeline parallelism is not supported")):
        return ShardliftError(
            f"vLLM cannot split this model as {job.degree.folder} ({said}). Use a smaller degree.",
            "InvalidDegree",
        )
    return None


def _summary(error: Exception) -> str:
    details = getattr(error, "errors", None)  # pydantic wraps what vLLM's validators say
    text = details()[0]["msg"] if callable(details) else f"{type(error).__name__}: {error}"
    return " ".join(text.partition("The available parameters")[0].split()).rstrip(":.")[:400]
