"""Real vLLM, given adapters that no inspection has seen."""

from functools import partial

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from sandbox.waiting import wait_for
from shardlift.contract.model import Degree, Source
from tests.engine.serve.replicas import SMALL, greedy, serve_task
from tests.engine.serve.test_late_adapters import give, lora, wait_loaded
from tests.support.checkpoints import tiny_llama


def is_refused(pod, words):
    return (problem := pod.report().adapter_problem) and words in problem.message


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
def test_an_adapter_with_an_unused_module_or_useless_values_is_refused(start, tmp_path, ranks):
    good, bad = lora("good", tmp_path / "good"), lora("bad", tmp_path / "bad")
    file = tmp_path / "bad/adapter_model.safetensors"
    old, new = "layers.1.self_attn.v_proj", "layers.1.attention.v_proj"
    save_file({name.replace(old, new): each for name, each in load_file(file).items()}, file)
    task = serve_task(
        None,
        source=Source(uri=str(tiny_llama(tmp_path / "llama"))),
        degree=Degree(tensor=ranks),
        lora_rank=16,
        engine_args=(*SMALL, "--dtype=float32"),
    )
    pod = start(task).wait_ready()
    give(pod, good)
    wait_loaded(pod, good)
    tuned = greedy(pod.client, "good")

    give(pod, good, bad)
    problem = wait_for(lambda: pod.report().adapter_problem, "the refusal")
    assert problem.reason == "InvalidAdapter"
    assert f"adapter bad has tensors for model.{new}" in problem.message
    for name, value, words in (("zero", 0, "is zero in each of"), ("nan", np.nan, "has NaN")):
        useless = lora(name, tmp_path / name)
        file = tmp_path / name / "adapter_model.safetensors"
        save_file({key: each * value for key, each in load_file(file).items()}, file)
        give(pod, good, useless)
        wait_for(partial(is_refused, pod, f"adapter {name} {words}"), "the refusal")
    again = lora("again", tmp_path / "again")
    give(pod, good, again)
    wait_loaded(pod, good, again)
    assert greedy(pod.client, "good") == greedy(pod.client, "again") == tuned != greedy(pod.client)
