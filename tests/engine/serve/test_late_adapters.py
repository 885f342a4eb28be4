"""Adapters that come and go while the stand-in engine runs."""

import json
from concurrent.futures import ThreadPoolExecutor, wait

from sandbox.waiting import wait_for
from shardlift.contract.assignments import adapters_digest
from shardlift.contract.model import Source
from shardlift.contract.tasks import Adapter
from tests.engine.serve.replicas import greedy, serve_task
from tests.support.checkpoints import tiny_lora


def lora(name, folder, **options):
    return Adapter(name=name, source=Source(uri=str(tiny_lora(folder, **options))))


def give(pod, *adapters):
    pod.assign(pod.task.model_copy(update={"adapters": adapters}))


def wait_loaded(pod, *adapters):
    wait_for(lambda: pod.report().adapters == adapters_digest(adapters), "the adapters")
    names = ("model", *sorted(each.name for each in adapters))
    wait_for(lambda: pod.presence().names == names, "their names")


def folders(pod):
    return list(pod.workspace.scratch.glob("adapter-*"))


def test_adapters_follow_the_assignment_and_a_bad_one_ends_nothing(
    start_standin, artifact, tmp_path
):
    pod = start_standin(serve_task(artifact, lora_rank=16)).wait_ready()
    wait_loaded(pod)
    good, refused = lora("good", tmp_path / "good"), lora("bad", tmp_path / "refused", seed=2)
    config = tmp_path / "refused/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"refused": True}))
    for bad, words in (
        (lora("bad", tmp_path / "large", rank=32), "takes up to 16"),
        (refused, "could not load adapter bad"),
        (Adapter(name="bad", source=Source(uri=str(tmp_path / "absent"))), "absent"),
    ):
        give(pod, bad, good)
        wait_for(lambda w=words: w in str(pod.report().adapter_problem), words)
        wait_loaded(pod, good)
        assert greedy(pod.client, "good", 1) == " word"
    give(pod)
    wait_loaded(pod)
    assert [each.id for each in pod.client.models.list()] == ["model"]
    assert pod.report().adapter_problem is None
    wait_for(lambda: not folders(pod), "the folders to go")


def test_old_and_new_weights_of_one_name_never_run_together(start_standin, artifact, tmp_path):
    old, new = (lora("tuned", tmp_path / str(seed), seed=seed) for seed in (1, 2))
    pod = start_standin(serve_task(artifact, lora_rank=16))
    give(pod, old)
    wait_loaded(pod.wait_ready(), old)
    endless = {"model": "tuned", "prompt": "a", "max_tokens": 30_000, "stream": True}
    with ThreadPoolExecutor() as pool, pod.client.completions.create(**endless) as stream:
        give(pod, new)

        def held_request():
            request = pool.submit(greedy, pod.client, "tuned", 1)
            return not wait([request], timeout=1).done and request

        held = wait_for(held_request, "requests to be held")
        assert (greedy(pod.client, "model", 1), len(folders(pod))) == (" word", 2)
        stream.close()
        assert held.result(60) == " word"
    wait_loaded(pod, new)
