"""Plans one rank's files: vLLM builds the rank and loads a checkpoint without bytes into it.

A file holds the parameters as they are before `process_weights_after_loading`, which repacks them
for a device's kernels and so belongs on the serving device.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

import torch
import vllm

from shardlift.contract.slicer_protocol import (
    ORIGINS,
    PLAN,
    VALUES,
    Ask,
    Question,
    RankJob,
    SlicedPart,
    SlicedRank,
)
from shardlift.errors import ShardliftError
from shardlift.slicer import failures, load_checks, model_builder
from shardlift.slicer.deferred_load import DeferredLoad
from shardlift.slicer.hollow_checkpoint import HollowCheckpoint
from shardlift.slicer.kv_cache import describe_cache
from shardlift.slicer.load_trace import LoadTrace
from shardlift.slicer.rank_file import RankFile
from shardlift.sources.origins import Origins
from shardlift.transfer.files import explained
from shardlift.vllm_model.inventory import quantization_methods
from shardlift.vllm_model.state import StateWatch


def slice_rank(job: RankJob, ask: Ask) -> SlicedRank:
    """Writes the plans for a rank's files to the job's folder.

    Call it only once in a process, since vLLM keeps its rank in globals.
    """
    with _explained(partial(failures.explain_model_config, job)):
        model_builder.check_model(job)
    with _explained(partial(failures.explain_build, job)):
        config = model_builder.configure(job)
    tied = getattr(config.model_config.hf_config, "tie_word_embeddings", False)
    untied = bool(tied and ask(Question(about="head")))
    drafter = config.speculative_config and config.speculative_config.draft_model_config
    # vLLM gives MTP layers an architecture of their own. If there are none, 0.36 and later keep
    # the model's, and fail only when they build it a second time.
    if drafter and drafter.architectures == config.model_config.architectures:
        raise failures.no_mtp_layers()
    for each in filter(None, (config.model_config, drafter)) if untied else ():
        each.hf_config.tie_word_embeddings = each.hf_text_config.tie_word_embeddings = False
    with model_builder.as_rank(job, config), torch.no_grad():
        main = _slice(job, ask, job.name, partial(model_builder.build, config, config.model_config))
        cache, mtp = describe_cache(config), None
        if drafter and job.stage == job.degree.pipeline - 1:  # the only stage that drafts
            mtp = _slice(job, ask, job.mtp_name, partial(model_builder.build, config, drafter))
    return SlicedRank(
        **dict(main),
        dtype=str(config.model_config.dtype).removeprefix("torch."),
        vllm_version=vllm.__version__,
        untied=untied,
        cache=cache,
        mtp=mtp,
    )


def _slice(job: RankJob, ask: Ask, name: str, build: Callable[[], torch.nn.Module]) -> SlicedPart:
    with _explained(partial(failures.explain_build, job)):
        model = build()
        load_checks.refuse_unsliceable(model)
        checkpoint = HollowCheckpoint(job.folder, ask)
        file = RankFile(job.folder / (name + VALUES), model, checkpoint, ask)
    watch, load = StateWatch(model), DeferredLoad(checkpoint, file)
    trace = LoadTrace(file.tensors, load_checks.unstored_tensors(model), load.perform)
    with (
        _explained(lambda error: failures.explain_load(job, error, trace.current_tensor())),
        load,
        trace,
    ):
        model.load_weights(trace.follow(checkpoint.tensors.items()))
    changes, drafts = watch.changes(), name == job.mtp_name
    load_checks.refuse_side_effects(model, file, trace, changes.lost)
    with explained(job.folder):
        load_checks.account_for_parameters(model, file, trace, drafts=drafts)
        origins = trace.origins(name, drafts=drafts)
        (job.folder / (name + PLAN)).write_text(file.finish(origins).model_dump_json())
        Origins((origins,)).write(job.folder / (name + ORIGINS))
    return SlicedPart(quantization=quantization_methods(model), state=changes.recorded)


@contextlib.contextmanager
def _explained(explain: Callable[[Exception], ShardliftError]) -> Iterator[None]:
    try:
        yield
    except ShardliftError:
        raise
    except Exception as error:
        raise explain(error) from error
