"""Item-based nearest neighbours by a random walk item -> user -> item (as in RP3beta: Paudel et al., TiiS 2017).

    walk(p, j) = sum over the users u of both of 1 / ((degree_p + 2) (degree_u + 2))
    lift(p, j) = walk(p, j) edges / (degree_j + 2)
    feature    = L / (L + 10 (items + 1)),  where L sums lift(p, j) over the user's items p

Each item p keeps the `NEIGHBOURS` items j with the highest walk times lift. All other lifts count as 0.

`RecentItemKnn` adds the same with each p weighted by its recency. The weights' sum stands in for the number of items.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mocrb.agents.collaborative.features.block import Feature, SparseBlock
from mocrb.agents.collaborative.largest import largest
from mocrb.agents.collaborative.query import NO_WEIGHTS, RECENCY, Query
from mocrb.agents.state.declared import Saved
from mocrb.kernel import kernel, vector_kernel

NEIGHBOURS = 48
FAN_OUT = 128  # the edges that are followed from a node, evenly spaced. This keeps the time linear in the edges


class ItemKnn(SparseBlock):
    name, part = "item_knn", "paths"
    features: Sequence[Feature] = (Feature("neighbour lift", 0.9, 0.7),)
    fitted: ClassVar = {"neighbours": (np.int32, (NEIGHBOURS,)), "lifts": (np.float32, (NEIGHBOURS,))}

    def fit(self, graph: Any) -> None:
        by_item = graph.T.tocsr()
        edges = (each.astype(np.int64) for each in (graph.indptr, graph.indices, by_item.indptr, by_item.indices))
        self.neighbours, self.lifts = _nearest(*edges, self.problem.n_items)  # type: ignore[call-arg]

    def add(self, query: Query, feature: int, weight: float, out: np.ndarray) -> None:
        recencies = query.weights if feature else NO_WEIGHTS
        _summed_lifts(self.neighbours, self.lifts, query.profile, recencies, query.items, query.is_whole, weight, out)

    def read(self, saved: Saved) -> dict[str, Any]:
        values = super().read(saved)
        saved.require_below("neighbours", values.get("fitted.neighbours", 0), self.problem.n_items)
        return values


class RecentItemKnn(ItemKnn):
    needs = "extended"
    features = (*ItemKnn.features, Feature("recent lift", 0.3, 0.5))


@vector_kernel
def neighbour_sums(
    neighbours: np.ndarray,
    values: np.ndarray,
    profile: np.ndarray,
    weights: np.ndarray,
    items: np.ndarray,
    is_whole: bool,
) -> np.ndarray:
    """By item, the sum of its `values` as a neighbour of the profile's items, each times any recency in `weights`.

    Only the sums of `items` may be read.
    """
    sums = np.empty(len(values), np.float32)
    for j in range(len(items)):
        sums[np.uint64(j if is_whole else items[j])] = 0
    for n, own in enumerate(profile):
        weight = weights[n, RECENCY] if len(weights) else np.float32(1)
        for place in range(NEIGHBOURS if weight else 0):
            sums[np.uint32(neighbours[np.uint64(own), place])] += weight * values[np.uint64(own), place]
    return sums


@vector_kernel
def _summed_lifts(
    neighbours: np.ndarray,
    lifts: np.ndarray,
    profile: np.ndarray,
    weights: np.ndarray,
    items: np.ndarray,
    is_whole: bool,
    factor: float,
    out: np.ndarray,
) -> None:
    sums, half_way = neighbour_sums(neighbours, lifts, profile, weights, items, is_whole), np.float32(10)
    for n in range(len(profile)):
        half_way += np.float32(10) * (weights[n, RECENCY] if len(weights) else np.float32(1))
    for j in range(len(items)):
        total = sums[np.uint64(j if is_whole else items[j])]
        out[j] += np.float32(factor) * (total / (total + half_way))


@kernel
def _nearest(
    user_start: np.ndarray, user_items: np.ndarray, item_start: np.ndarray, item_users: np.ndarray, n_items: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's neighbours among the first `n_items`, and their lifts, from the graph's CSR and CSC arrays."""
    shape = (len(item_start) - 1, NEIGHBOURS)
    neighbours, lifts = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    walks, reached = np.zeros(n_items), np.empty(n_items + 1, np.int64)
    merits, best = np.empty(n_items), np.empty(NEIGHBOURS, np.int64)
    for source in range(shape[0]):
        first, end, n_reached = item_start[source], item_start[source + 1], 0
        stride = (end - first) // FAN_OUT + 1
        for edge in range(first, end, stride):
            start, stop = user_start[item_users[edge]], user_start[item_users[edge] + 1]
            step = (stop - start) // FAN_OUT + 1
            probability = stride * step / ((end - first + 2) * (stop - start + 2))
            for other in range(start + source % step, stop, step):
                target = user_items[other]
                if target < n_items and target != source:
                    reached[n_reached] = target
                    n_reached += walks[target] == 0
                    walks[target] += probability
        for n, target in enumerate(reached[:n_reached]):
            merits[n] = walks[target] ** 2 / (item_start[target + 1] - item_start[target] + 2)
        for place in range(largest(merits[:n_reached], best)):
            target = neighbours[source, place] = reached[best[place]]
            lifts[source, place] = walks[target] * len(user_items) / (item_start[target + 1] - item_start[target] + 2)
        for target in reached[:n_reached]:
            walks[target] = 0
    return neighbours, lifts
