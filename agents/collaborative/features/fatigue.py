"""Impression discounting: how often the user has passed over the item since they last clicked it.

    n = the sum of 1 / rank over those showings,    feature = n / (1 + n / 10)

A table has no showings, so feedback alone moves this weight from its prior.
"""

import numpy as np

from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.query import Query
from mocrb.agents.estimators.visits import place_of
from mocrb.kernel import kernel

LIMIT = 10.0  # of the feature


class Fatigue(Block):
    name, needs = "fatigue", "extended"
    features = (Feature("fatigue", -0.5, 0.3),)

    def fill(self, query: Query, out: np.ndarray) -> None:
        if query.impressions:
            out[0] = (ignored := query.impressions.ignored) / (1 + ignored / LIMIT)
        else:
            _fill(*query.past, query.items, query.is_whole, out[0])


@kernel
def _fill(past: np.ndarray, count: int, items: np.ndarray, is_whole: bool, out: np.ndarray) -> None:
    out[:] = 0
    shown, _, ignored = past
    for step in range(count if is_whole or not count else len(items)):
        column, j = (step, int(shown[step])) if is_whole else (place_of(past, count, items[step]), step)
        if column < count and shown[column] == items[j]:
            out[j] = ignored[column] / (1 + ignored[column] / LIMIT)
