"""A Gaussian over D weights, by its moments and by its natural parameters."""

import math
from typing import NamedTuple

import numpy as np

from mocrb.agents.estimators.algebra import dot
from mocrb.kernel import kernel, vector_kernel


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

    def posteriors(self, prior: Evidence) -> Gaussian:
        """Of several users."""
        _posteriors(self, prior, out := Gaussian(np.empty(self.shift.shape), np.empty(self.precision.shape)))
        return out


@kernel
def posterior(own: Evidence, prior: Evidence) -> Gaussian:
    """Of one user, for other kernels."""
    out = Gaussian(np.empty(own.shift.shape), np.empty(own.precision.shape))
    _write_posterior(own, prior, out)
    return out


@kernel
def _posteriors(users: Evidence, prior: Evidence, out: Gaussian) -> None:
    for user in range(len(users.shift)):
        own = Evidence(users.shift[user], users.precision[user])
        _write_posterior(own, prior, Gaussian(out.mean[user], out.covariance[user]))


@vector_kernel
def _write_posterior(own: Evidence, prior: Evidence, out: Gaussian) -> None:
    """The covariance is W' W, where W is the inverse of the precision's Cholesky factor L.

    Row k of L, and then of W, follows from W's earlier rows. At these sizes that is several times faster than LAPACK.
    """
    (mean, covariance), size = out, len(out.mean)
    inverse_root, given, row = np.empty((size, size)), np.empty(size), np.empty(size)
    for k in range(size):
        for j in range(k + 1):
            given[j], row[j] = own.precision[k, j] + prior.precision[k, j], j == k
        pivot = given[k]
        for i in range(k):
            entry = 0.0  # L[k, i]
            for j in range(i + 1):
                entry += inverse_root[i, j] * given[j]
            pivot -= entry * entry
            for j in range(i + 1):
                row[j] -= entry * inverse_root[i, j]
        scale = 1 / math.sqrt(pivot)
        for j in range(k + 1):
            inverse_root[k, j], covariance[k, j] = row[j] * scale, 0.0
        for i in range(k + 1):
            factor = inverse_root[k, i]
            for j in range(i + 1):
                covariance[i, j] += factor * inverse_root[k, j]
    for i in range(size):
        given[i] = own.shift[i] + prior.shift[i]
        for j in range(i):
            covariance[j, i] = covariance[i, j]
    for i in range(size):
        mean[i] = dot(covariance[i], given)
