"""EASE (Steck, WWW 2019) among the H most rated items, with a penalty that grows with an item's ratings (Steck, 2020).

    P = (X'X + diag(200 + diag(X'X)))^-1,    B[p, j] = -P[p, j] / P[j, j], or 0 where p is j
    z = the sum of B[p, j] over the user's items p, divided by its root mean square over j
    feature = z / sqrt(1 + |z|), or 0 for an item outside the H

X is the graph with each user's row scaled by (degree + 1)^(-1/4): a user of everything says less of each pair.

`SignedEase` has the users' centred ratings in the place of the ones, both in X and in the sum. So it learns which items
are liked by those who dislike another.
"""

import math
from typing import Any

import numpy as np

from mocrb.agents.collaborative.features.block import Feature, SparseBlock
from mocrb.agents.collaborative.profile_weights import centred, scale_of
from mocrb.agents.collaborative.query import NO_WEIGHTS, STARS, Query
from mocrb.agents.estimators.ease import fit_ease
from mocrb.agents.state.declared import Saved
from mocrb.kernel import vector_kernel
from mocrb.storage import Arrays

LEAST_DEGREE = 12  # with fewer users, the regression is only a count of paths
LEAST_ITEMS = 512  # in the place of H, however rough the fit
PENALTY = 200.0


class Ease(SparseBlock):
    name, part = "ease", "regression"
    features = (Feature("ease", 0.5, 0.4),)
    most_items, is_signed = 2_048, False  # H

    def fit(self, graph: Any) -> None:
        degrees, activity = abs(graph.sign()).sum(axis=0)[: self.problem.n_items], np.diff(graph.indptr) + 1
        head = np.argsort(-degrees, kind="stable")[: max(round(self.effort * self.most_items), LEAST_ITEMS)]
        self.head = np.sort(head[degrees[head] >= LEAST_DEGREE])
        graph = graph[:, self.head] * ((activity / activity.mean()) ** -0.25)[:, None].astype(np.float32)
        scales = (PENALTY + (graph * graph).sum(axis=0)) ** -0.5
        weights = fit_ease(graph * scales, 1.0) * (scales[:, None] / scales)
        # Only their ratios count, and int16 is half the bytes to read.
        self.weights = np.rint(weights * (32_767 / np.abs(weights).max(initial=1e-9))).astype(np.int16)

    def prepare(self) -> None:
        self.slots = np.full(self.problem.n_all_items, len(self.head), np.int32)  # in `head`, or one past its end
        self.slots[self.head] = np.arange(len(self.head))

    def add(self, query: Query, feature: int, weight: float, out: np.ndarray) -> None:
        stars = query.weights if self.is_signed else NO_WEIGHTS
        _predict(self.weights, self.head, self.slots, query.profile, stars, query.items, query.is_whole, weight, out)

    def dump(self) -> Arrays:
        return super().dump() | ({"fitted.head": self.head, "fitted.weights": self.weights} if self.is_fitted else {})

    def read(self, saved: Saved) -> dict[str, Any]:
        if (values := super().read(saved))["is_fitted"]:
            head = values["fitted.head"] = saved.take("fitted.head", np.int64, (None,))
            saved.require_below("head", head, self.problem.n_items)
            values["fitted.weights"] = saved.take("fitted.weights", np.int16, (len(head), len(head)))
        return values


class SignedEase(Ease):
    name, part, needs = "signed_ease", "signed-regression", "extended"
    features = (Feature("signed ease", 0.1, 0.3),)
    most_items, is_signed = 1_024, True

    def fit(self, graph: Any) -> None:
        from scipy.sparse import csr_array

        history = self.problem.history
        stars = centred(history.users, history.overall, *scale_of(history.overall)).astype(np.float32)
        super().fit(csr_array((stars, (history.users, history.items)), graph.shape))


@vector_kernel
def _predict(
    weights: np.ndarray,
    head: np.ndarray,
    slots: np.ndarray,
    profile: np.ndarray,
    stars: np.ndarray,
    items: np.ndarray,
    is_whole: bool,
    factor: float,
    out: np.ndarray,
) -> None:
    n_head, rows, n_rows = len(weights), np.empty(len(profile), np.int64), 0
    sums, squares = np.zeros(n_head + 1, np.float32), np.float32(0)
    for n, item in enumerate(profile):
        rows[n_rows] = slots[item]
        if not len(stars):
            n_rows += slots[item] < n_head
        elif slots[item] < n_head:
            weight, line = stars[n, STARS], weights[slots[item]]
            for slot in range(n_head):
                sums[slot] += weight * np.float32(line[slot])
    for i in range(0, n_rows - 3, 4):  # side by side, so that the waits for memory overlap
        a, b, c, d = weights[rows[i]], weights[rows[i + 1]], weights[rows[i + 2]], weights[rows[i + 3]]
        for slot in range(n_head):
            sums[slot] += np.float32(np.int32(a[slot] + b[slot] + c[slot] + d[slot]))
    for row in rows[n_rows // 4 * 4 : n_rows]:
        for slot in range(n_head):
            sums[slot] += np.float32(weights[row, slot])
    for slot in range(n_head):
        squares += sums[slot] * sums[slot]
    scale = np.float32(1 / math.sqrt(squares / (n_head + 1) + 1e-12))
    for slot in range(n_head):
        standard = scale * sums[slot]
        sums[slot] = standard / math.sqrt(np.float32(1) + abs(standard))
    for j in range(0 if is_whole else len(items)):
        out[j] += np.float32(factor) * sums[slots[items[j]]]
    for slot in range(n_head if is_whole else 0):
        out[np.uint64(head[slot])] += np.float32(factor) * sums[slot]
