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
        self.table = attribute_table(problem) * np.float32(problem.item_scaling.divisor if problem.item_scaling else 1)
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
        self.popularity = np.linalg.solve(gram, inputs @ centred).astype(np.float32)

    def fill(self, query: Query, out: np.ndarray) -> None:
        coldness = query.columns(self.coldness)
        _fill(self.table, query.profile, query.weights, self.popularity, query.columns(self.table), coldness, out)


@vector_kernel
def _fill(
    table: np.ndarray,
    profile: np.ndarray,
    weights: np.ndarray,
    popularity: np.ndarray,
    columns: np.ndarray,
    coldness: np.ndarray,
    out: np.ndarray,
) -> None:
    plain, signed = np.zeros(len(table), np.float32), np.zeros(len(table), np.float32)
    scale = np.float32(1 / ((len(profile) + 2) * math.sqrt(len(table))))
    for n, item in enumerate(profile):
        for i in range(len(table) if item < table.shape[1] else 0):
            plain[i] += scale * table[i, item]
            signed[i] += scale * table[i, item] * weights[n, STARS]
    weighted_rows(columns, plain, out[0])
    weighted_rows(columns, signed, out[1])
    weighted_rows(columns, popularity, out[4])
    for j in range(len(coldness)):
        out[2, j], out[3, j], out[4, j] = coldness[j] * out[0, j], coldness[j] * out[1, j], coldness[j] * out[4, j]
