"""Each rank of each family, on each GPU, against stock vLLM. docs/models.md has what to expect."""

import functools
import re

import pytest

from sandbox.paths import CHECKOUT
from shardlift.artifact.manifest import MANIFEST_NAME, parse_copy_manifest, parse_manifest
from shardlift.container.placement import workers_per_node
from shardlift.contract import engine_channel
from shardlift.contract.arguments import layout_arguments
from shardlift.contract.model import Degree, ModelSettings
from shardlift.errors import ShardliftError
from shardlift.launcher.arguments import ServeInputs, serve_arguments
from tests.cuda_platform.nodes import GPUS, Loader
from tests.engine.serve.replicas import serve_task
from tests.support.slicing import copy, cut

NO_KERNEL = re.compile("No valid attention backend|No FP8 MoE backend")
OPTIONS = {
    "": {},
    "ep": {"engine_args": ("--enable-expert-parallel",)},
    "mtp": {"engine_args": ('--speculative-config={"method":"mtp","num_speculative_tokens":1}',)},
    "draft": {"engine_args": ("--speculative-config.num_speculative_tokens=3",)},
    "context": {"context_degree": 2},
    "stages": {"degree": Degree(pipeline=2)},
}


def expected_results():
    """Returns the results in docs/models.md, by case and GPU.

    The rows look like: | Words | `case` | shards | ... |
    """
    page = (CHECKOUT / "docs/models.md").read_text().partition("| B200 |")[2]
    rows = re.findall(r"^\|[^|]+\| `([\w/+-]+)` \|(.+)\|$", page, re.MULTILINE)
    return {
        case: dict(zip(GPUS, map(str.strip, cells.split("|")), strict=True)) for case, cells in rows
    }


EXPECTED = expected_results()


def for_release(cell, release):
    """Returns a table cell's result for a release. A cell may read: copy (0.36: shards)."""
    usual, _, exception = cell.removesuffix(")").partition(" (")
    minor, _, other = exception.partition(": ")
    return other if minor and release.startswith(minor) else usual


@pytest.fixture(scope="session")
def prepared(family, slicers, tmp_path_factory):
    """A function that runs a case's Jobs, and returns the task that serves the case."""

    @functools.cache
    def prepare(release, case):
        name, _, option = case.partition("+")
        artifact, slicer = tmp_path_factory.mktemp("artifact"), slicers(release)
        fields = {"degree": Degree(tensor=2), "engine_args": ()} | OPTIONS[option]
        layout = layout_arguments(fields["engine_args"], has_draft=option == "draft")
        degree, options = fields["degree"], {"dtype": "auto", "layout_args": layout}
        try:
            cut(slicer, family(name), artifact, degree.tensor, pipeline=degree.pipeline, **options)
        except ShardliftError as error:
            assert error.reason == "Unsliceable", error
            print(error)
            fields["sliced"] = False
        if option == "draft":
            fields["draft"] = str(copy(slicer, family("qwen3"), artifact / "draft"))
        settings = ModelSettings(**options)
        return serve_task(artifact, settings=settings, buffer_bytes=32 << 20, **fields)

    return prepare


def load(node, task, checkpoint, draft, folder, fallback=None):
    with Loader(task, folder, fallback) as loader:
        have = loader.state
        model, parse = (have.model, parse_manifest)
        if have.streaming == "Copy":
            model, parse = (have.copy_folder, parse_copy_manifest)
        ours = ServeInputs(model, 8000, parse((model / MANIFEST_NAME).read_bytes()), have.draft)
        stock = serve_arguments(task, ServeInputs(checkpoint, 8000, draft=draft))
        answer = node.ask(
            "load",
            {
                engine_channel.RUN_VARIABLE: str(folder),
                engine_channel.WORKERS_VARIABLE: str(workers_per_node(task)),
            },
            loader.reconcile,
            arguments=serve_arguments(task, ours),
            stock_arguments=[*stock, "--load-format=auto"],
        )
    assert answer["worker"] == {"forked": True, "cuda_started": False}
    return answer["ranks"]


@pytest.mark.parametrize("case", EXPECTED)
def test_each_rank_holds_what_stock_vllm_loads(node, case, prepared, family, slicers, tmp_path):
    task, checkpoint = prepared(node.release, case), family(case.partition("+")[0])
    draft = family("qwen3") if task.draft else None
    result = "shards" if task.sliced else "copy"
    ranks = load(node, task, checkpoint, draft, tmp_path / "first")
    if mismatch := next(filter(None, (rank.get("mismatch") for rank in ranks)), None):
        print(mismatch)
        copy(slicers(node.release), checkpoint, task.artifact, **dict(task.settings))
        result, ranks = (
            "late copy",
            load(node, task, checkpoint, draft, tmp_path / "second", mismatch),
        )
    if all(NO_KERNEL.search(rank.get("stock_error", "")) for rank in ranks):
        result = "vLLM refuses"
    else:
        assert all(rank.get("differences") == [] and rank["tensors"] for rank in ranks), ranks
    assert result == for_release(EXPECTED[case][node.gpu], node.release), ranks
