"""EASE (Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", WWW 2019) in closed form.

P = (X'X + lambda*Id)^-1 for users x items X, and the weight of item i for item j is -P[i, j] / P[j, j], or 0
where i is j. All is float32, on one thread, so that the sums are the same on any number of cores.
"""

from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.limits import require_memory
from mocrb.threads import one_blas_thread

MAX_SIZE = 25_000  # of a dense matrix's side: the time grows with its cube, to some ten minutes here
_CHUNK = 512  # rows at a time, which keeps temporary arrays small


def fit_ease(interactions: Any, penalty: float, items: np.ndarray | None = None) -> np.ndarray:
    """The item-to-item weights: a user's scores are their row of `interactions` times these.

    :param interactions: a SciPy sparse matrix, users x items.
    :param penalty: lambda, above 0.
    :param items: (n,) the items to return weights among; by default all. The others still shape the fit.
    :return: (n, n) float32, with a row per source item and a zero diagonal.
    :raises InputError: if the matrices would pass `MAX_SIZE` or the free memory.
    """
    items = np.arange(interactions.shape[1]) if items is None else items
    return to_weights(inverse_gram(interactions, penalty, items))


def require_room(shape: tuple[int, int], n_kept: int) -> None:
    """Refuse a fit of users x items that keeps `n_kept` items, if it would not fit."""
    side = min(shape)
    if max(side, n_kept) > MAX_SIZE:
        raise InputError(f"ease needs a dense matrix of {max(side, n_kept):,} rows, past the limit of {MAX_SIZE:,}")
    require_memory(4 * (side**2 + side * n_kept + 2 * n_kept**2), "ease's matrices")


def inverse_gram(interactions: Any, penalty: float, items: np.ndarray) -> np.ndarray:
    """P among `items`, through the users x users matrix where that is the smaller."""
    matrix = interactions.tocsr().astype(np.float32)
    matrix = matrix[np.diff(matrix.indptr) > 0]
    require_room(matrix.shape, len(items))
    if matrix.shape[1] <= matrix.shape[0]:
        return _inverse(matrix.T.tocsr(), penalty)[np.ix_(items, items)]
    columns = matrix.T.tocsr()[items]  # P = (Id - X' (XX' + lambda*Id)^-1 X) / lambda
    solved, inverse = columns @ _inverse(matrix, penalty), np.empty((len(items), len(items)), np.float32)
    for start in range(0, len(items), _CHUNK):
        inverse[start : start + _CHUNK] = (columns @ solved[start : start + _CHUNK].T).T / np.float32(-penalty)
    inverse[np.diag_indices(len(items))] += np.float32(1 / penalty)
    return inverse


def with_users(inverse: np.ndarray, rows: Any) -> np.ndarray:
    """P once the sparse `rows` have joined X (Woodbury's identity): cheap where they are few."""
    from scipy.linalg import cholesky, solve_triangular

    rows = rows[np.diff(rows.indptr) > 0].astype(np.float32)
    reach = rows @ inverse
    with one_blas_thread():
        root = cholesky(rows @ reach.T + np.eye(len(reach), dtype=np.float32), lower=True)
        whitened = solve_triangular(root, reach, lower=True)
        change = whitened.T @ whitened
    return np.subtract(inverse, change, out=change)


def to_weights(inverse: np.ndarray) -> np.ndarray:
    """Turn P into the weights, in place."""
    inverse /= -inverse.diagonal()
    np.fill_diagonal(inverse, 0)
    return inverse


def _inverse(rows: Any, penalty: float) -> np.ndarray:
    """(rows rows' + penalty * Id)^-1"""
    from scipy.linalg.lapack import spotrf, spotri

    size, columns = rows.shape[0], rows.T.tocsr()
    gram = np.empty((size, size), np.float32)
    if not size:
        return gram
    for start in range(0, size, _CHUNK):
        (rows[start : start + _CHUNK] @ columns).toarray(out=gram[start : start + _CHUNK])
    gram[np.diag_indices(size)] += np.float32(penalty)
    with one_blas_thread():
        root, failed = spotrf(gram.T, overwrite_a=True, clean=False)
        if failed:
            raise InputError(f"ease's penalty of {penalty} is too small for this table")
        gram = spotri(root, overwrite_c=True)[0].T
    for start in range(0, size, _CHUNK):  # LAPACK filled the lower triangle
        rest = start + _CHUNK
        corner = gram[start:rest, start:rest]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        gram[start:rest, rest:] = gram[rest:, start:rest].T
    return gram
