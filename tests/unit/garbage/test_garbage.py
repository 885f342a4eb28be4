import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift.transfer.location import UnfinishedUpload
from shardlift_operator.controller.clients.garbage import find_artifacts, remove
from shardlift_operator.controller.plan.garbage import StoreReferences, abandoned, unused, usage_of
from shardlift_operator.controller.render.naming import artifact_name, digest

STORE = "s3://models/prod"
NAME = artifact_name("hf://org/Llama-3.1-8B", digest("content"))
FOLDER = f"team/{NAME}"
FILES = ["caches/v1-key.tar.gz", "tp1/manifest.json", "tp1/rank-00000.safetensors"]
NOW = datetime.now(UTC)
LATER = NOW + timedelta(days=1)


def item(kind, namespace="team", **body):
    return {"kind": kind, "metadata": {"name": "x", "namespace": namespace}, **body}


def with_task(kind, **status):
    task = {"name": "SHARDLIFT_TASK", "value": json.dumps({"artifact": f"{STORE}/{FOLDER}"})}
    return item(kind, spec={"containers": [{"env": [task]}]}, status=status)


@pytest.fixture
def store(tmp_path):
    location = open_location(str(tmp_path))
    for path in FILES:
        location.write(f"{FOLDER}/{path}", path.encode())
    return location


def contents(store):
    return {file.path: store.read(file.path) for file in store.list()}


@pytest.mark.parametrize(
    "user",
    [
        item("ModelDeployment", status={"artifacts": [{"uri": f"{STORE}/{FOLDER}/tp2"}]}),
        item("ModelDeployment", spec={"model": {"source": f"store://{NAME}/"}}),
        item("ModelDeployment", "other", spec={"model": {"source": f"{STORE}/{FOLDER}"}}),
        item("Pod", spec={"args": [f"shardlift pull '{STORE}/{FOLDER}' /model"]}),
        with_task("Pod", phase="Pending"),
        with_task("Job", conditions=[{"type": "Failed", "status": "False"}]),
        with_task("ControllerRevision"),
    ],
)
def test_an_artifact_that_anything_names_is_kept(store, user):
    assert unused(find_artifacts(store, ["team"]), usage_of([user], STORE), LATER) == []


@pytest.mark.parametrize(
    "bystander",
    [
        with_task("Pod", phase="Succeeded"),
        with_task("Job", conditions=[{"type": "Complete", "status": "True"}]),
        item("ModelDeployment", "other", spec={"model": {"source": f"store://{NAME}"}}),
        item("ModelDeployment", status={"artifacts": [{"uri": f"{STORE}/other/{NAME}/tp1"}]}),
    ],
)
def test_ended_work_and_equal_names_elsewhere_keep_nothing(store, bystander):
    garbage = unused(find_artifacts(store, ["team"]), usage_of([bystander], STORE), LATER)
    assert [artifact.folder for artifact in garbage] == [FOLDER]


def test_one_recent_file_keeps_its_artifact(store, tmp_path):
    for path in FILES[1:]:
        os.utime(tmp_path / FOLDER / path, (0, 0))
    assert (
        unused(find_artifacts(store, ["team"]), StoreReferences(), NOW - timedelta(hours=1)) == []
    )


@pytest.mark.parametrize("copy", ["checkpoint", "drafts/0123456789abcdef/checkpoint"])
def test_an_artifact_that_holds_only_a_copy_is_kept_while_named_and_then_removed(tmp_path, copy):
    store = open_location(str(tmp_path))
    for name in ("manifest.json", "model.safetensors"):
        store.write(f"{FOLDER}/{copy}/{name}", b"bytes")
    user = item("ModelDeployment", status={"copies": [{"uri": f"{STORE}/{FOLDER}/{copy}"}]})
    found = find_artifacts(store, ["team"])
    assert unused(found, usage_of([user], STORE), LATER) == []

    def usage_now():
        assert list(contents(store)) == [f"{FOLDER}/{copy}/model.safetensors"]
        return StoreReferences()

    assert remove(store, unused(found, StoreReferences(), LATER), usage_now) == found
    assert contents(store) == {}


def test_users_files_are_never_taken_for_artifacts(store):
    for path in (
        "team/own-artifact/tp1/manifest.json",
        "team/batches/nightly/run-1.jsonl",
        f"team/copies/{NAME}/tp1/manifest.json",
        "team/data-0123456789abcdef/tp1/manifest.json",
        "team/data-0123456789abcdef/notes.txt",
    ):
        store.write(path, b"mine")
    assert [artifact.folder for artifact in find_artifacts(store, ["team"])] == [FOLDER]


@pytest.mark.parametrize(
    ("named", "known"), [(STORE, True), (f"{STORE}/", True), (f"{STORE}-eu", False)]
)
def test_a_cluster_knows_only_the_store_that_it_names(named, known):
    operator = item("Pod", spec={"env": json.dumps({"store": {"uri": named}})})
    assert usage_of([operator], STORE).knows_store == known


def test_an_upload_is_abandoned_when_it_is_old_and_no_running_job_names_its_folder():
    old = UnfinishedUpload(f"{FOLDER}/tp1/rank-00000.safetensors", "1", NOW)
    recent = UnfinishedUpload("team/own/big.bin", "2", LATER)
    assert abandoned([old, recent], usage_of([with_task("Pod")], STORE), LATER) == [old]
    assert abandoned([old, recent], usage_of([with_task("Job")], STORE), LATER) == []


def test_manifests_are_gone_before_the_cluster_is_asked_again(store):
    def usage_now():
        assert [path.rpartition("/")[2] for path in contents(store)] == [
            "v1-key.tar.gz",
            "rank-00000.safetensors",
        ]
        return StoreReferences()

    found = find_artifacts(store, ["team"])
    assert remove(store, found, usage_now) == found
    assert contents(store) == {}


def test_an_artifact_taken_up_during_removal_is_put_back(store):
    before = contents(store)
    in_use = StoreReferences(named=frozenset([FOLDER]))
    assert remove(store, find_artifacts(store, ["team"]), lambda: in_use) == []
    assert contents(store) == before


def test_nothing_is_lost_if_the_cluster_stops_answering(store):
    def usage_now():
        raise ShardliftError("cannot reach the API server")

    before = contents(store)
    with pytest.raises(ShardliftError):
        remove(store, find_artifacts(store, ["team"]), usage_now)
    assert contents(store) == before


def test_a_file_written_anew_during_removal_stays(store, tmp_path):
    rank = f"{FOLDER}/{FILES[2]}"
    os.utime(tmp_path / rank, (0, 0))

    def usage_now():
        store.write(rank, b"new")
        return StoreReferences()

    remove(store, find_artifacts(store, ["team"]), usage_now)
    assert contents(store) == {rank: b"new"}
