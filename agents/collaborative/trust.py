"""How much a visitor's page may teach the parts of the model that other visitors share. It bounds anyone's influence.

    weight = standing * max(P(honest), 0.05 / (1 + n)) * budget / (50 + n) / max(1, clicks / 2),  after n earlier pages
    standing = r / (r + 3),    r = the visitor's ratings + their earlier clicks, each times its P(honest) + r0

P(honest) is the posterior of two hypotheses: that the visitor clicks as the model predicts, or that they click a tenth
of all items blindly. r0 is all that an anonymous visitor or a new id has, since ids cost nothing. It is 600 over the
history's ratings, and at least 0.05: the less a table knows, the more it must learn from strangers.

The budget is 50 pages. If the weights are not a table's posterior, only other visitors can outweigh this one. The
budget is then 1 + a tenth of their pages, up to 50.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.query import ANONYMOUS, Impressions
from mocrb.agents.state.declared import Declared, Saved
from mocrb.storage import Arrays

BLIND_RATE = 0.1
PRIOR_LOG_ODDS, PER_LOG_RATING = 3.0, 2.0  # of honesty: a stranger's, and what each unit of log(1 + ratings) adds
LEAST_EVIDENCE, MOST_EVIDENCE = -30.0, 3.0  # in nats, so that no past is beyond repair, and none excuses a burst
LEAST_HONESTY = 0.05  # if the model is so wrong that all visitors look blind, it can still learn
HALF_STANDING, FULL_CLICKS = 3.0, 2
BUDGET, PER_OTHERS_PAGE = 50, 0.1
STRANGERS_RATINGS, LEAST_RECORD = 600, 0.05


class Record(NamedTuple):
    evidence: float = 0.0  # the log-likelihood ratio of honest to blind
    clicks: float = 0.0  # first clicks, each times its P(honest)
    pages: float = 0.0


class Trust(Declared):
    def __init__(self, problem: Problem, is_fitted: bool) -> None:
        self.start = max(STRANGERS_RATINGS / (len(problem.history) + 1), LEAST_RECORD)
        self.least_budget = BUDGET if is_fitted else 1
        self._set_users({})

    def weigh(self, user: int, n_ratings: int, shown: Impressions, expected: np.ndarray) -> float:
        """The weight of a page, whose (n,) clicks had the probabilities `expected`. It joins the user's record."""
        own, evidence, n_clicks = self.users.get(user, Record()), 0.0, 0
        for q, click, late in zip(expected.tolist(), shown.clicks.tolist(), shown.late.tolist(), strict=True):
            miss = max(math.log((1 - q) / (1 - BLIND_RATE)), 0.0)  # its click may yet be reported
            evidence += math.log(q / BLIND_RATE) - late * miss if click else miss
            n_clicks += click
        evidence = min(max(own.evidence + evidence, LEAST_EVIDENCE), MOST_EVIDENCE)
        honest = 1 / (1 + math.exp(-PRIOR_LOG_ODDS - PER_LOG_RATING * math.log1p(n_ratings) - evidence))
        budget = min(self.least_budget + PER_OTHERS_PAGE * (self.n_pages - own.pages), BUDGET)
        if user != ANONYMOUS:
            clicks = own.clicks + honest * int(np.count_nonzero(shown.first_clicks))
            self.users[user] = Record(evidence, clicks, own.pages + (is_new := not shown.late.all()))
            self.n_pages += is_new
        standing = 1 - HALF_STANDING / (HALF_STANDING + n_ratings + own.clicks + self.start)
        return (
            standing
            * max(honest, LEAST_HONESTY / (1 + own.pages))
            * budget
            / (BUDGET + own.pages)
            / max(1, n_clicks / FULL_CLICKS)
        )

    def forget(self, users: set[int]) -> None:
        self._set_users({user: own for user, own in self.users.items() if user not in users})

    def dump(self) -> Arrays:
        records = np.array(list(self.users.values()), float).reshape(-1, len(Record._fields))
        return {"users": np.array(list(self.users), np.int64), "records": records}

    def read(self, saved: Saved) -> dict[str, Any]:
        users = saved.take("users", np.int64, (None,))
        records = saved.take("records", np.float64, (len(users), len(Record._fields)))
        saved.require((records >= (LEAST_EVIDENCE, 0, 0)).all(), "records")
        return {"users": dict(zip(users.tolist(), map(Record._make, records.tolist()), strict=True))}

    def load(self, values: dict[str, Any]) -> None:
        self._set_users(values["users"])

    def _set_users(self, users: dict[int, Record]) -> None:
        self.users, self.n_pages = users, sum(own.pages for own in users.values())
