"""A Gaussian over D weights, by its moments and by its natural parameters."""

import math
from typing import NamedTuple

import numpy as np

from mocrb.agents.estimators.algebra import dot
from mocrb.kernel import vector_kernel


class Gaussian(NamedTuple):
    """Of D weights; of several users' with one more axis in front."""

    mean: np.ndarray  # (D,)
    covariance: np.ndarray  # (D, D)


class Evidence(NamedTuple):
    """A user's likelihood, exp(w' shift - w' precision w / 2); several users' with one more axis in front."""

    shift: np.ndarray  # (D,)
    precision: np.ndarray  # (D, D)

    @classmethod
    def none(cls, *shape: int) -> Evidence:
        return cls(np.zeros(shape), np.zeros((*shape, shape[-1])))

    def posterior(self, prior: Evidence) -> Gaussian:
        mean, covariance = np.empty(self.shift.shape), np.empty(self.precision.shape)
        _posteriors(*self, *prior, mean, covariance)
        return Gaussian(mean, covariance)


@vector_kernel
def _posteriors(
    shifts: np.ndarray,
    precisions: np.ndarray,
    prior_shift: np.ndarray,
    prior_precision: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
) -> None:
    size = len(prior_shift)
    shifts, means = shifts.reshape(-1, size), means.reshape(-1, size)
    precisions, covariances = precisions.reshape(-1, size, size), covariances.reshape(-1, size, size)
    root, line = np.empty((size, size)), np.empty(size)
    for user in range(len(shifts)):
        for i in range(size):
            for j in range(size):
                covariances[user, i, j] = precisions[user, i, j] + prior_precision[i, j]
        invert(covariances[user], root, line)
        for i in range(size):
            line[i] = shifts[user, i] + prior_shift[i]
        for i in range(size):
            means[user, i] = dot(covariances[user, i], line)


@vector_kernel
def invert(matrix: np.ndarray, root: np.ndarray, line: np.ndarray) -> None:
    """A positive definite matrix, in place, as W' W. W is the inverse of its Cholesky factor L, and grows by rows.

    At these sizes that is several times faster than LAPACK. `root` and `line` are room for W' and for a row of L.
    """
    size = len(matrix)
    for k in range(size):
        pivot = matrix[k, k]
        for j in range(k):
            line[j] = 0
        for i in range(k):
            total = 0.0
            for j in range(i + 1):
                total += root[i, j] * matrix[k, j]
            pivot -= total * total
            for j in range(i + 1):
                line[j] -= total * root[i, j]
        line[k], scale = 1.0, 1 / math.sqrt(pivot)
        for j in range(k + 1):
            root[k, j], matrix[k, j] = line[j] * scale, 0.0
        for i in range(k + 1):
            factor = root[k, i]
            for j in range(i + 1):
                matrix[i, j] += factor * root[k, j]
    for i in range(size):
        for j in range(i):
            matrix[j, i] = matrix[i, j]
