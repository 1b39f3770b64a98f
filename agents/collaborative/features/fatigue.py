"""Impression discounting: how often the user has passed over the item since they last clicked it.

    n = the sum of 1 / rank over those showings,    feature = n / (1 + n / 10)

A table has no showings, so feedback alone moves this weight from its prior.
"""

import numpy as np

from mocrb.agents.collaborative.features.block import Feature, SparseBlock
from mocrb.agents.collaborative.query import Query
from mocrb.agents.estimators.visits import place_of
from mocrb.kernel import kernel

LIMIT = 10.0  # of the feature


class Fatigue(SparseBlock):
    name, needs = "fatigue", "extended"
    features = (Feature("fatigue", -0.5, 0.3),)

    def add(self, query: Query, feature: int, weight: float, out: np.ndarray) -> None:
        if query.impressions:
            out += weight * (ignored := query.impressions.ignored) / (1 + ignored / LIMIT)
        elif query.past[1]:
            _add(*query.past, query.items, query.is_whole, weight, out)


@kernel
def _add(past: np.ndarray, count: int, items: np.ndarray, is_whole: bool, weight: float, out: np.ndarray) -> None:
    shown, _, ignored = past
    for step in range(count if is_whole else len(items)):
        column, j = (step, int(shown[step])) if is_whole else (place_of(past, count, items[step]), step)
        if column < count and shown[column] == items[j]:
            out[j] += weight * ignored[column] / (1 + ignored[column] / LIMIT)
