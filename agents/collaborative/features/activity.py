"""log(1 + the user's ratings), less its mean over the users.

It orders no items, but it keeps heavy users from distorting the other weights.
"""

import math
from typing import ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.query import Query


class Activity(Block):
    name = "activity"
    features = (Feature("activity", 0.5, 0.5),)
    stored: ClassVar = {"mean": "mean"}  # newcomers must not move it, or every logit would move too

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        counts = np.bincount(problem.history.users, minlength=problem.n_users)[: problem.n_users]
        self.mean = float(np.log1p(counts).mean())

    def fill(self, query: Query, out: np.ndarray) -> None:
        out.fill(self._value(query))

    def add_logits(self, query: Query, weights: np.ndarray, logits: np.ndarray) -> None:
        logits += weights.item() * self._value(query)

    def _value(self, query: Query) -> float:
        return math.log1p(query.n_ratings) - self.mean
