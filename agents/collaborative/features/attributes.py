"""The item's attributes, or its whole context where that is not built from the history, as means over the objectives.

The embedding and the statistics in a table's contexts only summarise its history, so they are left out.
"""

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.query import Query


class Attributes(Block):
    name, part = "attributes", "contexts"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.table = attribute_table(problem)
        self.features = [Feature(f"context {number}", 0.0, 1.0) for number in range(len(self.table))]

    def fill(self, query: Query, out: np.ndarray) -> None:
        out[:] = query.columns(self.table)

    def add_logits(self, query: Query, weights: np.ndarray, logits: np.ndarray) -> None:
        """`Content` adds these with its own, so that the table is read once."""
        query.attribute_weights = weights


def attribute_table(problem: Problem) -> np.ndarray:
    """(attributes, A) float32."""
    if problem.item_context is None:
        return np.empty((0, problem.n_items), np.float32)
    first = problem.item_scaling.first_attribute if problem.item_scaling else 0
    return np.ascontiguousarray(problem.item_context[..., first:].mean(axis=1).T, np.float32)
