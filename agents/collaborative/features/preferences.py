"""The dot product of the item's rewards with the weights that the visitor states, or 0 if they state none."""

import numpy as np

from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.query import Query
from mocrb.agents.estimators.algebra import weighted_rows


class StatedPreferences(Block):
    name, part = "preferences", "user-weights"
    features = (Feature("stated utility", 10.0, 10.0),)

    def fill(self, query: Query, out: np.ndarray) -> None:
        if query.visitor.preferences is None:
            out.fill(0)
        else:
            weighted_rows(query.rewards, query.visitor.preferences, out[0])

    def add_logits(self, query: Query, weights: np.ndarray, logits: np.ndarray) -> None:
        if query.visitor.preferences is not None:
            super().add_logits(query, weights, logits)
