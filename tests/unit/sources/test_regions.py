import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from shardlift.contract.regions import Region, covered, paired_slices, row_major_strides

SHAPE = (4, 5, 6)
INDICES = np.arange(np.prod(SHAPE)).reshape(SHAPE)
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@st.composite
def views(draw):
    """Draws a random view of INDICES, in which each value is that element's offset."""
    starts = [draw(st.integers(0, size - 1)) for size in SHAPE]
    box = [slice(at, at + draw(st.integers(1, 6)), draw(st.integers(1, 2))) for at in starts]
    return INDICES[tuple(box)].transpose(draw(st.permutations(range(3))))


def region_of(view):
    return Region(int(view.flat[0]), view.shape, tuple(s // view.itemsize for s in view.strides))


@seeded
@given(views())
def test_slices_copy_a_view_out_and_back_as_numpy_does(view):
    dense, flat = Region(0, view.shape, row_major_strides(view.shape)), INDICES.ravel()
    copy, back = np.full(view.size, -1), np.full(flat.size, -1)
    for read, write in paired_slices(region_of(view), dense):
        copy[write] = flat[read]
    for read, write in paired_slices(dense, region_of(view)):
        back[write] = copy[read]
    assert np.array_equal(copy, view.ravel())
    assert np.array_equal(back, np.where(np.isin(flat, view), flat, -1))


@seeded
@given(st.lists(views(), max_size=4))
def test_overlapping_regions_count_each_element_once(some):
    assert covered(map(region_of, some)) == len({index for view in some for index in view.flat})


def test_column_blocks_side_by_side_cover_a_matrix():
    blocks = [Region(start, (1000, 4), (12, 1)) for start in (8, 0, 4, 4)]
    assert covered(blocks) == 12_000
    assert covered(blocks[:2]) == 8000


def test_a_region_that_leaves_its_array_does_not_fit():
    assert Region(2, (2, 3), (5, 1)).fits(10)
    for region in (
        Region(3, (2, 3), (5, 1)),
        Region(-1, (2,), (1,)),
        Region(5, (2,), (-1,)),
        Region(0, (10**9,), (0,)),
        Region(0, (2,), ()),
    ):
        assert not region.fits(10)
