"""How much more an item is liked by users with this visitor's attributes than by others.

    lift = z' (the sum of z_u - the mean of z over all likes, over the item's likes) / (the item's likes + 10)
    feature = lift / (1 + |lift| / 2)

z holds a user's standardised attributes. This is the log-likelihood ratio of naive Bayes with Gaussian classes.
"""

from typing import Any

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.query import Query
from mocrb.agents.estimators.algebra import weighted_rows

PSEUDO_LIKES = 10


class Demographics(Block):
    name, needs = "demographics", "extended"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        scaling = problem.user_scaling
        self.first, self.divisor = (scaling.first_attribute, scaling.divisor) if scaling else (0, 1.0)
        self.width = len(scaling.names) - self.first if scaling else 0
        self.features = [Feature("demographic lift", 0.5, 0.5)] if self.width else []
        self.fitted = {"lifts": (np.float32, (self.width,))}  # type: ignore[misc]

    def fit(self, graph: Any) -> None:
        from scipy.sparse import csr_array

        problem, history = self.problem, self.problem.history
        rows = history.liked & (history.users < problem.n_users)
        likes = csr_array(
            (np.ones(rows.sum()), (history.items[rows], history.users[rows])), (problem.n_all_items, problem.n_users)
        )
        sums = likes @ (np.asarray(problem.user_context)[:, 0, self.first :] * self.divisor)
        counts = likes.sum(axis=1)[:, None]
        expected = counts * sums.sum(axis=0) / max(counts.sum(), 1)
        self.lifts = ((sums - expected) / (counts + PSEUDO_LIKES)).astype(np.float32)

    def prepare(self) -> None:
        self.table = self.lifts[: self.problem.n_items].T.copy()

    def fill(self, query: Query, out: np.ndarray) -> None:
        if (context := query.visitor.context) is None:
            return out.fill(0)
        own = (context[0, self.first : self.first + self.width] * self.divisor).astype(np.float32)
        weighted_rows(query.columns(self.table), own, out[0])
        out /= 1 + np.abs(out) / 2
