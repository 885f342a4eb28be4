"""What a load leaves behind in a model is found by comparison, whatever it is called."""

import dataclasses
import functools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from shardlift.vllm_model.inventory import stored_tensors
from shardlift.vllm_model.state import StateWatch, restore_state
from tests.support.fuzzing import SEEDED


@dataclasses.dataclass
class Settings:
    fused: bool = False


class Method:
    def __init__(self):
        self.settings, self.seen = Settings(), []


class Layer(torch.nn.Module):
    loads = 0

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(2))
        self.quant_method, self.notes, self.hook = Method(), set(), self.forward
        self.scratch = {"table": torch.zeros(1)}

    @functools.cached_property
    def kernel(self):
        return "of this device"


def model():
    return torch.nn.Sequential(Layer(), Layer())


def changes_by(load):
    watch = StateWatch(loaded := model())
    load(loaded[1])
    return loaded, watch.changes()


def test_plain_changes_to_layers_parameters_and_methods_are_made_again():
    def load(layer):
        layer.notes.add("w2_bias")
        layer.weight.is_transposed = True
        layer.quant_method.seen.append(("q", 1.5))

    _, changes = changes_by(load)
    assert changes.lost == []
    assert restore_state(fresh := model(), changes.recorded) is None
    assert (fresh[0].notes, fresh[1].notes) == (set(), {"w2_bias"})
    assert fresh[1].weight.is_transposed
    assert fresh[1].quant_method.seen == [("q", 1.5)]


def test_values_and_what_a_device_works_out_for_itself_are_not_state():
    _, changes = changes_by(lambda layer: (layer.weight.data.fill_(1), layer.kernel))
    assert (changes.recorded, changes.lost) == ({}, [])


@pytest.mark.parametrize(
    ("load", "lost"),
    [
        (lambda layer: setattr(layer, "folded", torch.ones(1)), "1.folded"),
        (lambda layer: setattr(layer, "quant_method", Method()), "1.quant_method"),
        (lambda layer: setattr(layer, "hook", print), "1.hook"),
        (lambda layer: setattr(layer, "bound", float("inf")), "1.bound"),
        (lambda layer: setattr(layer, "weight", None), "1.weight"),
        (lambda layer: delattr(layer, "notes"), "1.notes"),
        (lambda layer: layer.scratch.update(table=torch.ones(1)), "1.scratch.table"),
        (lambda layer: setattr(layer.quant_method.settings, "fused", True), "settings.fused"),
        (lambda layer: setattr(Layer, "loads", Layer.loads + 1), "__class__.loads"),
    ],
)
def test_any_other_change_is_reported_as_lost(load, lost):
    _, changes = changes_by(load)
    [path] = changes.lost
    assert path.endswith(lost)


@pytest.mark.parametrize(
    "path", ["2.notes", "1.quant_method.settings.fused", "1.__class__", "1._modules", "1.weight"]
)
def test_a_manifest_reaches_nothing_but_the_plain_attributes_of_layers(path):
    assert "no place for" in restore_state(model(), {path: "True"})


ATOMS = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=5)


@SEEDED
@given(
    st.recursive(
        ATOMS | st.sets(ATOMS),
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(ATOMS, inner),
        max_leaves=6,
    )
)
def test_any_plain_value_comes_back_the_same(value):
    _, changes = changes_by(lambda layer: setattr(layer, "note", value))
    restore_state(fresh := model(), changes.recorded)
    assert (type(fresh[1].note), fresh[1].note) == (type(value), value)


def test_tensors_that_share_memory_are_stored_once():
    layers = torch.nn.Module()
    whole = torch.zeros(4, 4)
    views = {"tied_b": whole, "tied_a": whole.view(16), "part": whole[1], "turned": whole.T}
    for name, view in (views | {"own": torch.zeros(2, 2).T, "empty": torch.zeros(0)}).items():
        layers.register_buffer(name, view)
    assert stored_tensors(layers).keys() == {"tied_a", "own"}
