"""Made-up traffic for many models, of which a few get most of it.

Popularity follows Zipf's law, and each model's drifts over the hour. Requests come in sessions, so
a rarely used model sees a few of them close together and then none for a long time.
"""

import random

from benchmarks.autoscale.shapes import SECONDS, drifting, moments, request_seconds
from benchmarks.autoscale.trace import Request, with_warm_up

MODELS = 20
_ZIPF_EXPONENT = 1.5
_SESSION_REQUESTS, _PAUSE_SECONDS, _REQUEST_SECONDS = 4, 20, 6  # each is a mean


def long_tail(requests_a_second: float, seed: int = 0) -> list[list[Request]]:
    """Returns each model's requests, with the most popular model first."""
    chance = random.Random(seed)
    weights = [rank**-_ZIPF_EXPONENT for rank in range(1, MODELS + 1)]
    return [_sessions(requests_a_second * weight / sum(weights), chance) for weight in weights]


def _sessions(requests_a_second: float, chance: random.Random) -> list[Request]:
    requests = []
    for arrival in list(moments(drifting(requests_a_second / _SESSION_REQUESTS, chance), chance)):
        while arrival < SECONDS:
            requests.append(Request(arrival, request_seconds(_REQUEST_SECONDS, chance)))
            if chance.random() < 1 / _SESSION_REQUESTS:
                break
            arrival += requests[-1].seconds + chance.expovariate(1 / _PAUSE_SECONDS)
    return with_warm_up(sorted(requests))
