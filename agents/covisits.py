"""Who went where: the graph of the history's ratings and of the clicks so far."""

import math
from typing import Any

import numpy as np

from mocrb import Problem
from mocrb.agents.algebra import weighted_rows
from mocrb.agents.learner import Learner
from mocrb.kernel import kernel, vector_kernel
from mocrb.storage import Arrays

RANK = 24
SPANS = (3.0, 16.0)  # how many factors count towards the broad and the fine affinity
FAN_OUT = 48  # edges followed from a node, which bounds the cost of a trial
DENSE_BELOW = 400  # nodes on a side, under which a dense decomposition is quicker and always converges


class CoVisits(Learner):
    """Scores items by their nearness to those a user rated or clicked, with no items x items matrix.

    Two scores come from the graph's leading singular vectors, which find its regions or genres. The third
    follows the paths item - user - item. A click counts for its user at once. The graph is indexed again
    whenever the clicks have grown by a quarter, so that the cost per trial does not grow.
    """

    rebuilt = ("problem", "clicks", "own", "factors", "rows", "by_user", "by_item")

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n_indexed = problem, 0
        self.clicks: list[tuple[int, int]] = []
        self._index()

    def add(self, user: int, item: int) -> None:
        """A user's first click on an item."""
        self.clicks.append((user, item))
        self.own[user] = np.append(self.own[user], item)
        if len(self.clicks) - self.n_indexed >= max(64, self.n_indexed / 4, len(self.problem.history) / 50):
            self.n_indexed = len(self.clicks)
            self._index()

    def affinities(self, user: int, sources: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` (3, A) with each item's broad, fine and path affinity to the items `sources`."""
        _spectral(self.factors, self.rows, sources, out)
        _paths(*self.by_user, *self.by_item, user, sources, out[-1])

    def state(self) -> Arrays:
        return super().state() | {"clicks": np.array(self.clicks, np.int64).reshape(-1, 2)}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        self.clicks = [(user, item) for user, item in state["clicks"].tolist()]
        self._index()

    def _index(self) -> None:
        from scipy.sparse import coo_array

        problem, history = self.problem, self.problem.history
        clicks = np.array(self.clicks, np.int64).reshape(-1, 2)
        users, items = np.append(history.users, clicks[:, 0]), np.append(history.items, clicks[:, 1])
        scored = np.flatnonzero(users < problem.n_users)
        scored = scored[np.argsort(users[scored], kind="stable")]
        self.own = np.split(items[scored], np.searchsorted(users[scored], np.arange(1, problem.n_users)))

        shape = max(users.max(initial=0) + 1, problem.n_users), max(items.max(initial=0) + 1, problem.n_items)
        n = len(history) + self.n_indexed
        graph = coo_array((np.ones(n), (users[:n], items[:n])), shape).tocsr()
        self.by_user, self.by_item = (
            (each.indptr.astype(np.int64), each.indices.astype(np.int64)) for each in (graph, graph.tocsc())
        )
        self.factors = _span_factors(_item_factors(graph), graph[: problem.n_users], problem.n_items)
        self.rows = np.ascontiguousarray(self.factors[:, : problem.n_items].transpose(0, 2, 1))


def _span_factors(vectors: np.ndarray, scored_graph: Any, n_items: int) -> np.ndarray:
    """(spans, items, RANK), scaled so that each affinity has a spread near 1 and one prior fits any table."""
    factors = vectors * np.exp(-np.arange(RANK) / (2 * np.array(SPANS)[:, None, None]))
    factors /= np.sqrt(np.maximum(np.linalg.norm(factors, axis=-1, keepdims=True), 1e-6))  # halfway to a cosine
    counts = np.diff(scored_graph.indptr)
    for span in factors:
        tastes = scored_graph @ span / np.sqrt(counts + 1)[:, None]
        variance = ((tastes**2).sum(axis=0) * (span[:n_items] ** 2).mean(axis=0)).sum()
        span /= (variance / max(np.count_nonzero(counts), 1)) ** 0.25 or 1
    return factors.astype(np.float32)


def _item_factors(graph: Any) -> np.ndarray:
    """(items, RANK) singular vectors of the normalised graph, without the first, which is popularity."""
    from scipy.sparse.linalg import svds
    from threadpoolctl import threadpool_limits

    user_degrees, item_degrees = graph.sum(axis=1), graph.sum(axis=0)
    items = np.flatnonzero(item_degrees)
    # The constants keep nodes with an edge or two from forming factors of their own.
    item_scale = 1 / np.sqrt(item_degrees[items] + 3)
    matrix = (graph[:, items] * item_scale / np.sqrt(user_degrees + 5)[:, None]).tocsr()[np.flatnonzero(user_degrees)]
    factors = np.zeros((graph.shape[1], RANK), np.float32)
    if min(matrix.shape) < 2:
        return factors
    with threadpool_limits(1):  # the same sums on any number of cores
        if min(matrix.shape) >= DENSE_BELOW:
            _, values, vectors = svds(matrix, RANK + 1, tol=0.03, rng=0, return_singular_vectors="vh")
            vectors = vectors.T
        elif matrix.shape[0] >= matrix.shape[1]:
            values, vectors = np.linalg.eigh((matrix.T @ matrix).toarray())
        else:
            values, left = (each[..., -RANK - 1 :] for each in np.linalg.eigh((matrix @ matrix.T).toarray()))
            vectors = matrix.T @ left / np.sqrt(np.maximum(values, 1e-9))
    leading = np.argsort(-values)[1 : min(RANK + 1, min(matrix.shape) // 3)]  # later ones only echo single nodes
    vectors = vectors[:, leading[values[leading] > 1e-9]] * item_scale[:, None]
    factors[items, : vectors.shape[1]] = vectors
    return factors


@vector_kernel
def _spectral(factors: np.ndarray, rows: np.ndarray, sources: np.ndarray, out: np.ndarray) -> None:
    for span in range(len(factors)):
        weights, scale = np.zeros(factors.shape[2], np.float32), np.float32(1 / math.sqrt(len(sources) + 1))
        for item in sources:
            for j in range(len(weights)):
                weights[j] += scale * factors[span, item, j]
        row = out[span]
        weighted_rows(rows[span], weights, row)
        for a in range(len(row)):  # a few huge products must not decide the weight of the rest
            row[a] /= np.float32(1) + np.float32(0.1) * abs(row[a])


@kernel
def _paths(
    user_start: np.ndarray,
    user_items: np.ndarray,
    item_start: np.ndarray,
    item_users: np.ndarray,
    user: int,
    sources: np.ndarray,
    out: np.ndarray,
) -> None:
    """How much likelier a walk source - user - item is to reach each item than its popularity implies."""
    for a in range(len(out)):
        out[a] = 0
    sources = sources[-FAN_OUT:]
    for source in sources:
        others = item_users[item_start[source] : item_start[source + 1]][:FAN_OUT]
        for other in others:
            if other != user:
                targets = user_items[user_start[other] : user_start[other + 1]][:FAN_OUT]
                share = np.float32(len(user_items) / ((len(others) + 2) * (len(targets) + 2) * (len(sources) + 1)))
                for target in targets:
                    if target < len(out):
                        out[target] += share
    for a in range(len(out)):
        out[a] /= out[a] + np.float32(10 * (item_start[a + 1] - item_start[a] + 2))
