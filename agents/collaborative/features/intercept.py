"""The constant 1. Each user has an intercept of their own around the shared one."""

import numpy as np

from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.query import Query


class Intercept(Block):
    name = "intercept"
    features = (Feature("intercept", -4.5, 2.0, user_deviation=0.3),)

    def fill(self, query: Query, out: np.ndarray) -> None:
        out.fill(1)

    def add_logits(self, query: Query, weights: np.ndarray, logits: np.ndarray) -> None:
        logits += weights[0]
