"""Hypothesis strategies for nearly valid input, which reaches the deepest checks of a parser."""

import copy
import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
_ODD = [None, True, -1, 0, 1, 2, 2**63, 10**40, 1.5, float("nan"), "", "..", "F16", "\ud800"]
_VALUES = st.sampled_from([*_ODD, [], [0], [0, 0], [[1]], {}, {"a": 1}, "x" * 5000])


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def damaged_json(draw, document):
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 2))):
        places = list(_places(document))
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        if draw(st.integers(0, 4)):
            parent[key] = copy.deepcopy(draw(_VALUES | st.integers(0, 100)))
        else:
            del parent[key]
    return json.dumps(document).encode()


@st.composite
def damaged_bytes(draw, data):
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.integers(0, 4)) :]
