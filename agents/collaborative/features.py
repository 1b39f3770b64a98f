"""The features of a click, from their parts, in the order of `describe_features`.

The kernels take `inputs`, as `CollaborativeModel` packs them for a visitor, and n distinct, ascending items. Each
kernel compiles all that it calls anew, so the steps from `inputs` to `Parts` are not wrapped in one more.
"""

from typing import Any, NamedTuple

import numpy as np

from mocrb.agents.collaborative.aspect_model import leaning_of
from mocrb.agents.collaborative.nearness import nearness, profile_of
from mocrb.agents.estimators.algebra import add_weighted_rows, gather, weighted_rows
from mocrb.kernel import kernel

# Where these features start, less the number of objectives.
NEARNESS, POPULARITY, ATTRIBUTES = 5, 9, 11


class Parts(NamedTuple):
    """Of one visitor and n items."""

    aspects: np.ndarray  # (I + 2, n) as `AspectModel.rows`
    stated: np.ndarray  # (I,) the visitor's preferences, or zeros
    activity: float
    leaning: np.ndarray  # (I,)
    nearness: np.ndarray  # (4, n)
    popularity: np.ndarray  # (2, n)
    attributes: np.ndarray  # (W, n)


@kernel
def parts_of(inputs: Any, near: np.ndarray, items: np.ndarray) -> Parts:
    _, sources, predicted, rows, whitening, popularity, attributes, stated, activity = inputs
    leaning = leaning_of(rows, whitening, sources)
    return Parts(_of(predicted, items), stated, activity, leaning, near, _of(popularity, items), _of(attributes, items))


@kernel
def features_of(inputs: Any, items: np.ndarray) -> np.ndarray:
    """(F, n)"""
    return stacked(parts_of(inputs, nearness(inputs[0], profile_of(inputs[0], inputs[1], items), items), items))


@kernel
def stacked(parts: Parts) -> np.ndarray:
    n, n_items = len(parts.stated), parts.aspects.shape[1]
    features = np.empty((n + ATTRIBUTES + len(parts.attributes), n_items), np.float32)
    for j in range(n_items):
        features[0, j], features[n + 3, j] = 1, parts.activity
    weighted_rows(parts.aspects, parts.stated, features[n + 2])
    weighted_rows(parts.aspects, parts.leaning, features[n + 4])
    for first, rows in _blocks(parts):
        for row in range(len(rows)):
            for j in range(n_items):
                features[first + row, j] = rows[row, j]
    return features


@kernel
def weighted(parts: Parts, weights: np.ndarray) -> np.ndarray:
    """(n,) `weights` times the stacked features, with each part read once and none copied."""
    n, singles = len(parts.stated), np.empty(len(weights), np.float32)
    for row in range(len(weights)):
        singles[row] = weights[row]
    for i in range(n):
        singles[1 + i] += weights[n + 2] * parts.stated[i] + weights[n + 4] * parts.leaning[i]
    logits = np.empty(parts.aspects.shape[1], np.float32)
    constant = np.float32(weights[0] + weights[n + 3] * parts.activity)
    for j in range(len(logits)):
        logits[j] = constant
    for first, rows in _blocks(parts):
        add_weighted_rows(rows, singles[first : first + len(rows)], logits)
    return logits


@kernel
def _blocks(parts: Parts) -> Any:
    """The rows that are features as they stand, and where each block of them starts."""
    n = len(parts.stated)
    return (
        (1, parts.aspects[: n + 1]),
        (n + NEARNESS, parts.nearness),
        (n + POPULARITY, parts.popularity),
        (n + ATTRIBUTES, parts.attributes),
    )


@kernel
def _of(rows: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The columns of `items`, unless `rows` has only those."""
    if rows.shape[1] == len(items):
        return rows
    columns = np.empty((len(rows), len(items)), np.float32)
    gather(rows, items, columns)
    return columns
