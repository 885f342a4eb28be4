import re

from hypothesis import given, settings
from hypothesis import strategies as st

from shardlift.contract.model import Degree
from shardlift_operator.api.base import Resource
from shardlift_operator.controller.render import naming
from shardlift_operator.controller.render.weight_folder import WeightFolder

LEGAL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
# In an object's name, a dot stands between letters or digits.
dotted = st.text("ab9-.", max_size=251).map(lambda text: re.sub(r"[-.]*\.[-.]*", ".", f"9{text}z"))
names = dotted | st.text("ab-", max_size=70).map(lambda middle: f"a{middle}z")
seeded = settings(derandomize=True, deadline=None, max_examples=200)


def all_names(name, kind="ModelDeployment"):
    owner = Resource(kind=kind, metadata={"name": name})
    return {naming.child_name(owner, role) for role in ("activator", "router", "candidate")}


@seeded
@given(names, names)
def test_derived_names_are_legal_and_never_shared(first, second):
    mine, theirs = ({naming.main_name(name), *all_names(name)} for name in (first, second))
    assert len(mine) == 4
    assert all(map(LEGAL.fullmatch, mine))
    assert max(map(len, all_names(first))) <= 52
    assert first == second or not mine & theirs
    assert not all_names(first) & all_names(first, "ModelBatch")


def test_a_legal_name_is_kept_and_look_alikes_stay_apart():
    assert naming.main_name("llama-3-1-8b") == "llama-3-1-8b"
    assert naming.main_name("llama-3.1-8b").startswith("llama-3-1-8b-")
    assert naming.main_name("chat-router") not in all_names("chat")


@seeded
@given(st.text(max_size=300))
def test_any_source_gives_a_plain_artifact_and_job_name(source):
    artifact = naming.artifact_name(source, "0123456789abcdef")
    assert LEGAL.fullmatch(artifact)
    assert LEGAL.fullmatch(
        naming.preprocess_job(WeightFolder(artifact, Degree(tensor=256, pipeline=256)))
    )
