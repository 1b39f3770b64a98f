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
from mocrb.agents.estimators.svd import RANK, ROUNDS, singular_vectors
from mocrb.kernel import vector_kernel

SPANS = (3.0, 16.0)
DECAYS = np.exp(-np.arange(RANK) / np.array(SPANS)[:, None]).astype(np.float32)
FINE = 1  # among the spans
LEAST_ROUNDS = 2  # of the subspace iteration, however rough the fit
TILE = 1_024  # items, whose vectors stay in the cache from one pair of features to the next


class Svd(Block):
    name, part = "svd", "factors"
    features: Sequence[Feature] = (Feature("broad similarity", 0.3, 0.2), Feature("fine similarity", 0.25, 0.2))
    fitted: ClassVar = {"vectors": (np.float32, (RANK,)), "scales": (np.float32, (len(SPANS),))}

    def fit(self, graph: Any) -> None:
        rounds = max(round(self.effort * ROUNDS), LEAST_ROUNDS)
        self.vectors, scored = singular_vectors(graph, rounds), graph[: self.problem.n_users]
        self.scales = np.column_stack([self._scales(decay, scored) for decay in DECAYS]).astype(np.float32)

    def prepare(self) -> None:
        self.vector_table, self.scale_table = (
            each[: self.problem.n_items].T.copy() for each in (self.vectors, self.scales)
        )

    def fill(self, query: Query, out: np.ndarray) -> None:
        if not len(query.profile):
            return out.fill(0)
        _similarities(
            self.vectors, self.scales, query.profile, query.weights,
            self.vector_table, self.scale_table, query.items, query.is_whole, out,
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
    table: np.ndarray,
    scale_table: np.ndarray,
    items: np.ndarray,
    is_whole: bool,
    out: np.ndarray,
) -> None:
    """The broad and the fine one, and with four rows the fine one by each column of `weights`.

    The tables are `vectors` and `scales` transposed.
    """
    if not is_whole:
        table, scale_table = np.empty((RANK, len(items)), np.float32), np.empty((2, len(items)), np.float32)
        for j, item in enumerate(items):
            scale_table[0, j], scale_table[1, j] = scales[item, 0], scales[item, 1]
            for r in range(RANK):
                table[r, j] = vectors[item, r]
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
    for start in range(0, len(items), TILE):
        tile = slice(start, start + TILE)
        for row in range(0, len(out), 2):
            _two_products(user[row], user[row + 1], table, start, out[row, tile], out[row + 1, tile])
        for row in range(len(out)):
            products, item_scales = out[row, tile], scale_table[min(row, FINE), tile]
            for j in range(len(products)):  # a few huge products must not decide the weight of the rest
                similarity = products[j] * item_scales[j]
                products[j] = similarity / (np.float32(1) + np.float32(0.1) * abs(similarity))


@vector_kernel
def _two_products(
    b: np.ndarray, f: np.ndarray, table: np.ndarray, start: int, first: np.ndarray, second: np.ndarray
) -> None:
    """first = b @ table and second = f @ table, from the column `start` on."""
    for j in range(len(first)):
        first[j] = second[j] = 0
    for r in range(0, RANK, 4):  # both products and four vectors to a pass, since reading them is what takes the time
        b0, b1, b2, b3, f0, f1, f2, f3 = b[r], b[r + 1], b[r + 2], b[r + 3], f[r], f[r + 1], f[r + 2], f[r + 3]
        row0, row1, row2, row3 = table[r, start:], table[r + 1, start:], table[r + 2, start:], table[r + 3, start:]
        for j in range(len(first)):
            x0, x1, x2, x3 = row0[j], row1[j], row2[j], row3[j]
            first[j] += b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
            second[j] += f0 * x0 + f1 * x1 + f2 * x2 + f3 * x3
