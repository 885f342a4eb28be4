"""What a pod should serve follows from its task and its assignment file."""

import pytest

from shardlift.container.assignment import Assignment, Assignments, pod_task_class
from shardlift.contract.assignments import EngineName, PodAssignment, PoolTask
from shardlift.contract.model import Source
from shardlift.contract.tasks import TASK_VARIABLE, Adapter, ServeTask

OWN = ServeTask(served_name="own", artifact="s3://models/own", lora_rank=16)
OTHER = ServeTask(
    served_name="other",
    deployment="team/other",
    artifact="s3://models/other",
    adapters=[Adapter(name="tuned", source=Source(uri="hf://acme/tuned"))],
)
ASSIGNING_OTHER = PodAssignment(revision="r1", task=OTHER, at=7).model_dump_json()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "assignment.json"


@pytest.mark.parametrize("task", [OWN, PoolTask(parked=0)])
def test_one_command_reads_either_kind_of_task(task, monkeypatch):
    monkeypatch.setenv(TASK_VARIABLE, task.model_dump_json(exclude_defaults=True))
    assert pod_task_class() is type(task)


def test_an_ordinary_pod_takes_only_adapters_from_the_file_and_keeps_them(file):
    assignments = Assignments(OWN, file)
    assert assignments.read() == Assignment(OWN)
    for content in (ASSIGNING_OTHER, "{", ""):
        file.write_text(content)
        assert assignments.read() == Assignment(OWN.model_copy(update={"adapters": OTHER.adapters}))


def test_adapters_on_the_command_line_ignore_the_file(file):
    fixed = OWN.model_copy(update={"lora_rank": None})
    file.write_text(ASSIGNING_OTHER)
    assert Assignments(fixed, file).read() == Assignment(fixed)


def test_a_pools_pod_serves_what_the_file_says_with_the_pools_sizes(file):
    assignments = Assignments(PoolTask(parked=1, buffer_bytes=5, node_cache_bytes=6), file)
    assert assignments.read() is None
    file.write_text(ASSIGNING_OTHER)
    sized = OTHER.model_copy(update={"buffer_bytes": 5, "node_cache_bytes": 6})
    name = EngineName(deployment="team/other", revision="r1")
    assert assignments.read() == Assignment(sized, name, at=7)
    file.write_text("")
    assert assignments.read() is None
