"""A batch's input, parts and output in each kind of store."""

import json

import pytest

from shardlift.transfer.factory import open_location
from shardlift_operator.contract.batch import BatchTask
from shardlift_operator.jobs.batch import run
from tests.support.scripted_endpoint import MODEL, scripted_endpoint


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_a_batch_goes_from_a_bucket_to_a_bucket(empty_bucket, scheme):
    store, prompts = open_location(empty_bucket(scheme)), [f"question {n}" for n in range(40)]
    store.write("in.txt", "\n".join(prompts).encode())
    paths = {"input": f"{store.uri}/in.txt", "output": f"{store.uri}/out.jsonl"}
    with scripted_endpoint() as server:
        run.run_batch(BatchTask(endpoint=server.url, model=MODEL, **paths), lambda _: None)
        assert set(server.prompts) == set(prompts)
    rows = [json.loads(line) for line in store.read("out.jsonl").splitlines()]
    assert [row["response"]["status_code"] for row in rows] == [200] * 40
