"""Content-based filtering: how well the item's attributes match those of the user's own items.

    affinity = a_j' (the sum of a_p over the user's items p) / ((items + 2) sqrt(attributes))

a holds an item's standardised attributes. The signed affinity weighs each p by the user's centred rating of it. Both
come again times the item's coldness, 2 / (2 + its ratings), since they matter most where nothing else is known. So does
the popularity that a ridge regression predicts from a_j.
"""

import math
from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.features.attributes import attribute_table
from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.query import STARS, Query
from mocrb.agents.estimators.algebra import weighted_rows
from mocrb.kernel import vector_kernel

HALF_COLD = 2.0  # ratings
PENALTY = 30.0
PRIOR_MEANS = {"affinity": 0.2, "signed affinity": 0.1, "cold affinity": 0.5, "cold signed affinity": 0.3}
PRIOR_MEANS |= {"cold popularity": 1.0}


class Content(Block):
    name, needs = "content", "extended"
    fitted: ClassVar = {"degrees": (np.float32, ())}

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.divisor = np.float32(problem.item_scaling.divisor if problem.item_scaling else 1)
        self.table = attribute_table(problem) * self.divisor
        self.features = [Feature(name, mean, 0.5) for name, mean in PRIOR_MEANS.items() if len(self.table)]

    def fit(self, graph: Any) -> None:
        self.degrees = graph.sum(axis=0)

    def prepare(self) -> None:
        degrees, table = self.degrees[: self.problem.n_items], self.table.astype(float)
        self.coldness = (HALF_COLD / (HALF_COLD + degrees)).astype(np.float32)
        rated = np.flatnonzero(degrees)
        inputs, counts = table[:, rated], np.log(degrees[rated])
        gram = np.einsum("ia,ja->ij", inputs, inputs) + PENALTY * np.eye(len(table))
        centred = counts - counts.sum() / max(len(rated), 1)
        self.by_item = self.table.T.copy()
        self.popularity = np.linalg.solve(gram, inputs @ centred).astype(np.float32)

    def fill(self, query: Query, out: np.ndarray) -> None:
        _fill(self._directions(query), query.columns(self.table), query.columns(self.coldness), out)

    def add_logits(self, query: Query, weights: np.ndarray, logits: np.ndarray) -> None:
        columns, coldness = query.columns(self.table), query.columns(self.coldness)
        _add_logits(self._directions(query), weights, query.attribute_weights, self.divisor, columns, coldness, logits)

    def _directions(self, query: Query) -> np.ndarray:
        return _directions(self.by_item, query.profile, query.weights, self.popularity)


@vector_kernel
def _directions(by_item: np.ndarray, profile: np.ndarray, weights: np.ndarray, popularity: np.ndarray) -> np.ndarray:
    """(3, attributes): what a_j is multiplied with, for the affinity, the signed affinity and the popularity."""
    directions = np.zeros((3, len(popularity)), np.float32)
    scale = np.float32(1 / ((len(profile) + 2) * math.sqrt(len(popularity))))
    for n, item in enumerate(profile):
        signed = scale * weights[n, STARS]
        for i in range(len(popularity) if item < len(by_item) else 0):
            directions[0, i] += scale * by_item[np.uint64(item), i]
            directions[1, i] += signed * by_item[np.uint64(item), i]
    for i in range(len(popularity)):
        directions[2, i] = popularity[i]
    return directions


@vector_kernel
def _fill(directions: np.ndarray, columns: np.ndarray, coldness: np.ndarray, out: np.ndarray) -> None:
    weighted_rows(columns, directions[0], out[0])
    weighted_rows(columns, directions[1], out[1])
    weighted_rows(columns, directions[2], out[4])
    for j in range(len(coldness)):
        out[2, j], out[3, j], out[4, j] = coldness[j] * out[0, j], coldness[j] * out[1, j], coldness[j] * out[4, j]


@vector_kernel
def _add_logits(
    directions: np.ndarray,
    weights: np.ndarray,
    attribute_weights: np.ndarray,
    divisor: np.float32,
    columns: np.ndarray,
    coldness: np.ndarray,
    logits: np.ndarray,
) -> None:
    """The features are linear in the directions, so those are weighted first. It reads four rows side by side."""
    always, if_cold = np.empty(len(columns), np.float32), np.empty(len(columns), np.float32)
    for i in range(len(columns)):
        plain, signed, popularity = directions[0, i], directions[1, i], directions[2, i]
        always[i] = weights[0] * plain + weights[1] * signed + attribute_weights[i] / divisor
        if_cold[i] = weights[2] * plain + weights[3] * signed + weights[4] * popularity
    for i in range(0, len(columns) - 3, 4):
        a0, a1, a2, a3 = always[i], always[i + 1], always[i + 2], always[i + 3]
        c0, c1, c2, c3 = if_cold[i], if_cold[i + 1], if_cold[i + 2], if_cold[i + 3]
        row0, row1, row2, row3 = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
        for j in range(len(logits)):
            x0, x1, x2, x3 = row0[j], row1[j], row2[j], row3[j]
            logits[j] += a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3 + coldness[j] * (c0 * x0 + c1 * x1 + c2 * x2 + c3 * x3)
    for i in range(len(columns) // 4 * 4, len(columns)):
        a, c, row = always[i], if_cold[i], columns[i]
        for j in range(len(logits)):
            logits[j] += (a + coldness[j] * c) * row[j]
