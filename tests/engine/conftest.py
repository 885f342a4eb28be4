"""One replica on real vLLM that several test files share, since a start is slow."""

import json

import pytest

from shardlift.contract.model import Source
from shardlift.contract.tasks import Adapter
from tests.engine.serve.offers import DEPLOYMENT
from tests.engine.serve.replicas import SMALL, Replica, serve_task
from tests.support.artifacts import write_copy
from tests.support.checkpoints import tiny_llama, tiny_lora
from tests.support.tiny_artifact import write_tiny_artifact


@pytest.fixture(scope="session")
def shared_replica(tmp_path_factory, engine_environment):
    """A replica that serves the tiny Llama as `model`, and one adapter as `tuned` and `text`.

    Its shards do not fit the device, so it has loaded the copy of the checkpoint. It stores
    responses. Tests must leave it as it is.
    """
    folder = tmp_path_factory.mktemp("shared")
    file = write_tiny_artifact(folder / "artifact", degrees=[1]) / "tp1/manifest.json"
    fields = json.loads(file.read_text())
    fields["shards"][0]["quantization"] = {"model.layers.0.mlp.down_proj": "MarlinLinearMethod"}
    file.write_text(json.dumps(fields))
    write_copy(tiny_llama(folder / "checkpoint"), folder / "artifact")
    adapter = Source(uri=str(tiny_lora(folder / "adapter", rank=32)))
    task = serve_task(
        folder / "artifact",
        deployment=DEPLOYMENT,
        adapters=[Adapter(name=name, source=adapter) for name in ("tuned", "text")],
        engine_args=(*SMALL, "--dtype=float32"),
    )
    environment = engine_environment | {"VLLM_ENABLE_RESPONSES_API_STORE": "1"}
    with Replica(folder / "pod", task, environment) as replica:
        yield replica.wait_ready()
