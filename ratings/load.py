"""From any source to `Ratings`."""

from functools import cache
from typing import Any

from mocrb.ratings.table import Ratings


def load_ratings(source: Any = "simulated", **options: Any) -> Ratings:
    if isinstance(source, Ratings):
        return source
    return _built_in(source)


@cache
def _built_in(name: str) -> Ratings:
    from mocrb.ratings.simulated import simulate_ratings
    from mocrb.ratings.tripadvisor import load_tripadvisor

    return simulate_ratings() if name == "simulated" else load_tripadvisor()
