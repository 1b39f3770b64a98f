"""The leading right singular vectors of a degree-normalised user-item graph X.

With the users' degrees d and the items' degrees e, they are those of diag(d + 5)^-1/2 X diag(e + 3)^-1/2, and each
item's row is then divided by sqrt(e + 3).
"""

from typing import Any

import numpy as np

from mocrb.agents.estimators.instructions import prefetch
from mocrb.kernel import kernel
from mocrb.threads import one_blas_thread

RANK = 24
ROUNDS = 10  # of four multiplications each
AHEAD = 8  # edges. Prefetching their rows halves the time once the basis outgrows the cache


def singular_vectors(graph: Any, rounds: int = ROUNDS) -> np.ndarray:
    """(items, RANK) of the normalised graph, without the first, which is popularity.

    A fixed number of subspace iterations keeps the time linear in the edges. Lanczos slows down on the flat
    spectrum of a large sparse graph, to settle an order among the later vectors that does not matter here.
    """
    user_degrees, item_degrees = graph.sum(axis=1), graph.sum(axis=0)
    # In a small graph, the later vectors only echo single nodes.
    kept = min(RANK + 1, *(int(np.count_nonzero(each)) // 3 for each in (user_degrees, item_degrees)))
    vectors = np.zeros((graph.shape[1], RANK), np.float32)
    if kept < 2:
        return vectors
    # The constants keep nodes with an edge or two from forming vectors of their own.
    item_scale = 1 / np.sqrt(item_degrees + 3)
    matrix = (graph * item_scale / np.sqrt(user_degrees + 5)[:, None]).tocsr().astype(np.float32)
    basis = np.random.default_rng(0).normal(size=(graph.shape[1], kept + 7)).astype(np.float32)
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32)
    with one_blas_thread():
        for _ in range(rounds):
            for _ in range(4):
                basis = _times_gram(starts, columns, matrix.data, basis)
            basis = np.ascontiguousarray(np.linalg.qr(basis)[0])
        image = matrix @ basis
        rotation = np.linalg.eigh(image.T @ image)[1][:, ::-1]
        vectors[:, : kept - 1] = basis @ rotation[:, 1:kept] * item_scale[:, None]
    return vectors


@kernel
def _times_gram(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """X' (X basis) for a CSR matrix X, a row at a time, while that row's part of the basis is in the cache."""
    result, image = np.zeros(basis.shape, np.float32), np.empty(basis.shape[1], np.float32)
    for row in range(len(starts) - 1):
        for r in range(len(image)):
            image[r] = 0
        for edge in range(starts[row], starts[row + 1]):
            value, column, ahead = values[edge], columns[edge], columns[min(edge + AHEAD, len(columns) - 1)]
            prefetch(basis[ahead])
            prefetch(result[ahead])
            for r in range(len(image)):
                image[r] += value * basis[column, r]
        for edge in range(starts[row], starts[row + 1]):
            value, column = values[edge], columns[edge]
            for r in range(len(image)):
                result[column, r] += value * image[r]
    return result
