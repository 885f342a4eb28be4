"""Moves, casts and the schedule, against torch and against brute force."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from shardlift.contract.slicer_protocol import CAST_DTYPES, Pattern
from shardlift.preprocess.casts import bits_of, cast
from shardlift.preprocess.moves import StridedMove
from shardlift.preprocess.schedule import keep_after

TORCH = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
repeatably = settings(derandomize=True, deadline=None, max_examples=60)


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(CAST_DTYPES, 2)))
def test_a_cast_gives_torchs_bits(source, target):
    bits = np.arange(1 << 16, dtype=bits_of(source))
    if source == "F32":  # every exponent, with the fractions around each tie
        lows = [0, 1, 0x0FFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF]
        bits = ((bits << 16)[:, None] | np.array(lows, "<u4")).ravel()
    expected = torch.frombuffer(bits, dtype=TORCH[source]).to(TORCH[target])
    made = torch.frombuffer(cast(bits, source, target).copy(), dtype=TORCH[target])
    whole = torch.int32 if target == "F32" else torch.int16
    assert torch.equal(made.isnan(), expected.isnan())
    assert torch.equal(made.view(whole)[~made.isnan()], expected.view(whole)[~made.isnan()])


@st.composite
def views(draw, shape):
    """A view of this shape into a larger array: transposed, stepped and offset."""
    order = draw(st.permutations(range(len(shape))))
    steps = [(draw(st.integers(0, 2)), draw(st.integers(1, 2))) for _ in shape]
    whole = [first + step * shape[axis] for axis, (first, step) in zip(order, steps, strict=True)]
    array = np.zeros(whole, "<u2")
    view = array[tuple(slice(first, None, step) for first, step in steps)]
    return array, view.transpose(np.argsort(order))


@repeatably
@given(st.data(), st.lists(st.integers(1, 5), min_size=1, max_size=3), st.integers(1, 40))
def test_a_move_cut_anywhere_on_both_sides_does_what_it_did_whole(data, shape, elements):
    (source, of), (target, to) = data.draw(views(shape)), data.draw(views(shape))
    source.flat = range(1, source.size + 1)
    starts = (view.ctypes.data - base.ctypes.data for view, base in ((of, source), (to, target)))
    move = StridedMove(0, *starts, Pattern(tuple(shape), of.strides, to.strides, "BF16", "BF16"))
    made, size, moved = bytearray(target.nbytes), 2 * elements, 0
    for part, chunk in itertools.product(range(0, len(made), size), range(0, source.nbytes, size)):
        for of_part in move.within("target", part, part + size):
            for piece in of_part.within("source", chunk, chunk + size):
                read = memoryview(source.tobytes()[chunk : chunk + size])
                piece.carry_out(read, chunk, memoryview(made)[part : part + size], part)
                moved += piece.target_bytes
    to[...] = of
    assert (made, moved) == (target.tobytes(), to.nbytes)


def reads_and_peak(uses, keep):
    held, reads, peak = set(), 0, 0
    for chunk, is_kept in zip(uses, keep, strict=True):
        reads += chunk not in held
        held = held | {chunk} if is_kept else held - {chunk}
        peak = max(peak, len(held))
    return reads, peak


@repeatably
@given(st.lists(st.integers(0, 3), max_size=8), st.integers(0, 3))
def test_the_chunks_that_are_kept_fit_and_no_other_choice_reads_less(uses, capacity):
    reads, peak = reads_and_peak(uses, keep_after(uses, capacity))
    choices = (reads_and_peak(uses, keep) for keep in itertools.product((0, 1), repeat=len(uses)))
    assert peak <= capacity
    assert reads == min(count for count, held in choices if held <= capacity)
