"""A first-order Markov chain: how much more often than by chance the item followed those that the user met last.

    count(p, j) = the sum of 0.7^steps 2^(-age / 0.25) over the times that a user rated j within three steps after p
    observed    = the sum of recency_p count(p, j) over the user's items p
    expected    = the sum of recency_p count(p, any item), times j's share of all counts
    feature     = log((observed + 1) / (expected + 1)), or 0 if nothing was observed

Ages are shares of the history. Each item p keeps its `NEIGHBOURS` highest counts, and the others are taken as 0.
"""

import math
from typing import Any, ClassVar

import numpy as np

from mocrb.agents.collaborative.features.block import Feature, SparseBlock
from mocrb.agents.collaborative.features.item_knn import NEIGHBOURS, neighbour_sums
from mocrb.agents.collaborative.known_ratings import undated_first
from mocrb.agents.collaborative.largest import largest_in_groups
from mocrb.agents.collaborative.query import RECENCY, Query
from mocrb.agents.state.declared import Saved
from mocrb.kernel import kernel

STEPS, PER_STEP, HALF_LIFE = 3, 0.7, 0.25
MOST_RATINGS = 2_000_000  # the latest, which bounds the time of a fit


class Transitions(SparseBlock):
    name, needs = "transitions", "dated"
    features = (Feature("transition lift", 0.3, 0.4),)
    fitted: ClassVar = {
        "successors": (np.int32, (NEIGHBOURS,)),
        "counts": (np.float32, (NEIGHBOURS,)),
        "totals": (np.float32, ()),  # of the counts from an item
        "shares": (np.float32, ()),  # of the counts to an item
    }

    def fit(self, graph: Any) -> None:
        counts, size = self._all_counts(), self.problem.n_all_items
        self.totals = counts.sum(axis=1).astype(np.float32)
        self.shares = (counts.sum(axis=0) / (counts.sum() or 1)).astype(np.float32)
        ranks = largest_in_groups(counts.data, counts.indptr.astype(np.int64), NEIGHBOURS)
        kept = ranks < NEIGHBOURS
        cells = np.repeat(np.arange(size), np.diff(counts.indptr))[kept], ranks[kept]
        self.successors, self.counts = np.zeros((size, NEIGHBOURS), np.int32), np.zeros((size, NEIGHBOURS), np.float32)
        self.successors[cells], self.counts[cells] = counts.indices[kept], counts.data[kept]

    def add(self, query: Query, feature: int, weight: float, out: np.ndarray) -> None:
        _lifts(
            self.successors, self.counts, self.totals, self.shares,
            query.profile, query.weights, query.items, query.is_whole, weight, out,
        )  # fmt: skip

    def read(self, saved: Saved) -> dict[str, Any]:
        values = super().read(saved)
        saved.require_below("successors", values.get("fitted.successors", 0), self.problem.n_items)
        return values

    def _all_counts(self) -> Any:
        """A CSR matrix, from all items to the scored ones. Ratings of one date are in no order, and make no step."""
        from scipy.sparse import csr_array

        history, times, size = self.problem.history, undated_first(self.problem.history), self.problem.n_all_items
        rows = np.argsort(times, kind="stable")[-MOST_RATINGS:]
        by_user = np.argsort(history.users[rows], kind="stable")
        rows, fading = rows[by_user], np.exp2((by_user - len(rows)) / (HALF_LIFE * max(len(history), 1)))
        users, items, times, steps = history.users[rows], history.items[rows], times[rows], []
        for step in range(1, STEPS + 1):
            is_step = (users[:-step] == users[step:]) & (times[:-step] < times[step:])
            to = step + np.flatnonzero(is_step & (items[step:] < self.problem.n_items))
            steps.append((PER_STEP**step * fading[to], items[to - step], items[to]))
        counts, sources, targets = map(np.concatenate, zip(*steps, strict=True))
        return csr_array((counts, (sources, targets)), (size, size))


@kernel
def _lifts(
    successors: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
    shares: np.ndarray,
    profile: np.ndarray,
    weights: np.ndarray,
    items: np.ndarray,
    is_whole: bool,
    factor: float,
    out: np.ndarray,
) -> None:
    sums, total = neighbour_sums(successors, counts, profile, weights, items, is_whole), 0.0
    for n, own in enumerate(profile):
        total += weights[n, RECENCY] * totals[own]
    for n in range(len(profile) if is_whole else 1):  # among all items, it visits only the successors
        for j in range(len(items) if not is_whole else NEIGHBOURS if weights[n, RECENCY] else 0):
            item = successors[profile[n], j] if is_whole else items[j]
            if sums[item]:
                out[item if is_whole else j] += factor * math.log((sums[item] + 1) / (total * shares[item] + 1))
                sums[item] = 0 if is_whole else sums[item]
