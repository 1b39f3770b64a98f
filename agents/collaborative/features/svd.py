"""Similarity to the user's items in the graph's leading singular vectors (PureSVD: Cremonesi et al., RecSys 2010).

    s = sum over the user's items p of (c_p v_p)' D (c_j v_j) / sqrt(items + 1),    feature = s / (1 + |s| / 10)

v are the items' rows of `singular_vectors`, and D = diag(exp(-r / span)) weighs the r-th vector. A span of 3 gives a
broad similarity, such as a region or a genre, and one of 16 a fine one. c is proportional to (v' D v)^(-1/4), which is
halfway to a cosine. Its constant gives s a variance near 1, so that one prior fits any table.

`WeightedSvd` adds the fine similarity with each p weighted by the user's centred rating, and by its recency. The sum of
the weights' sizes then stands in for the number of items.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.query import Query
from mocrb.agents.estimators.instructions import LANES, sum_lanes
from mocrb.agents.estimators.svd import RANK, ROUNDS, singular_vectors
from mocrb.kernel import kernel, vector_kernel

SPANS = (3.0, 16.0)
DECAYS = np.exp(-np.arange(RANK) / np.array(SPANS)[:, None]).astype(np.float32)
FINE = 1  # among the spans
LEAST_ROUNDS = 2  # of the subspace iteration, however rough the fit


class Svd(Block):
    name, part = "svd", "factors"
    features: Sequence[Feature] = (Feature("broad similarity", 0.3, 0.2), Feature("fine similarity", 0.25, 0.2))
    fitted: ClassVar = {"vectors": (np.float32, (RANK,)), "scales": (np.float32, (len(SPANS),))}

    def fit(self, graph: Any) -> None:
        rounds = max(round(self.effort * ROUNDS), LEAST_ROUNDS)
        self.vectors, scored = singular_vectors(graph, rounds), graph[: self.problem.n_users]
        self.scales = np.column_stack([self._scales(decay, scored) for decay in DECAYS]).astype(np.float32)

    def prepare(self) -> None:
        self.tiles, self.scale_table = _lay_out(self.vectors, self.scales, np.arange(self.problem.n_items))

    def fill(self, query: Query, out: np.ndarray) -> None:
        if not len(query.profile):
            return out.fill(0)
        _similarities(
            self.vectors, self.scales, query.profile, query.weights,
            self.tiles, self.scale_table, query.items, query.is_whole, out,
        )  # fmt: skip

    def _scales(self, decay: np.ndarray, scored_users: Any) -> np.ndarray:
        counts, factors = np.diff(scored_users.indptr), self.vectors * np.sqrt(decay)
        scales = 1 / np.sqrt(np.maximum(np.linalg.norm(factors, axis=1), 1e-6))
        factors *= scales[:, None]
        users = scored_users @ factors / np.sqrt(counts + 1)[:, None]
        variance = ((users**2).sum(axis=0) * (factors[: self.problem.n_items] ** 2).mean(axis=0)).sum()
        return scales / ((variance / max(np.count_nonzero(counts), 1)) ** 0.25 or 1)


class WeightedSvd(Svd):
    needs = "extended"
    features = (*Svd.features, Feature("signed similarity", 0.1, 0.1), Feature("recent similarity", 0.1, 0.2))


@vector_kernel
def _similarities(
    vectors: np.ndarray,
    scales: np.ndarray,
    profile: np.ndarray,
    weights: np.ndarray,
    tiles: np.ndarray,
    scale_table: np.ndarray,
    items: np.ndarray,
    is_whole: bool,
    out: np.ndarray,
) -> None:
    """The broad and the fine one, and with four rows the fine one by each column of `weights`.

    `tiles` and `scale_table` are what `_lay_out` gives for all items.
    """
    if not is_whole:
        tiles, scale_table = _lay_out(vectors, scales, items)
    user = np.zeros((len(out), RANK), np.float32)
    for row in range(len(out)):
        span, size, own = min(row, FINE), 1.0, user[row]
        for n, item in enumerate(profile):
            if weight := weights[n, row - 2] if row >= 2 else np.float32(1):
                scale, size = weight * scales[item, span], size + abs(float(weight))
                for r in range(vectors.shape[1]):
                    own[r] += scale * vectors[item, r]
        for r in range(RANK):
            own[r] *= DECAYS[span, r] / math.sqrt(size)
    products = np.empty(LANES, np.float32)
    for tile in range(len(tiles)):
        for row in range(len(out)):
            sum_lanes(tiles[tile], user[row], products)
            own, item_scales = out[row, tile * LANES :], scale_table[min(row, FINE), tile * LANES :]
            for lane in range(min(LANES, len(own))):  # a few huge products must not decide the weight of the rest
                similarity = products[lane] * item_scales[lane]
                own[lane] = similarity / (np.float32(1) + np.float32(0.1) * abs(similarity))


@kernel
def _lay_out(vectors: np.ndarray, scales: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The items' vectors as (tiles, RANK, LANES), which are read in one stream, and their (2, n) scales."""
    tiles = np.zeros((-(-len(items) // LANES), RANK, LANES), np.float32)
    scale_table = np.empty((2, len(items)), np.float32)
    for j, item in enumerate(items):
        scale_table[0, j], scale_table[1, j] = scales[item, 0], scales[item, 1]
        for r in range(RANK):
            tiles[j // LANES, r, j % LANES] = vectors[item, r]
    return tiles, scale_table
