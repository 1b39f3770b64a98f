"""The Gaussian from which users' weights are drawn, learned from each user's evidence (h_u, H_u).

With its covariance S, the prior N(m0, T) of its mean, and a starting covariance S0 that counts as n users:

    C_u = (S^-1 + H_u)^-1,    P = the sum of (S^-1 - S^-1 C_u S^-1)
    mean = (T^-1 + P)^-1 (T^-1 m0 + S^-1 (sum of C_u h_u)),    d_u = C_u (h_u + S^-1 mean) - mean
    the next S solves  X (n S^-1 + P) X = n S0 + sum of d_u d_u'

That is the minorise-maximise step for variance components (Zhou, Hu, Zhou and Lange, 2019). It has the fixed points of
EM, but does not crawl when each user has few tasks.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mocrb.agents.collaborative.choices.basis import LOYALTY, OUTSIDE, POSITION, PRIOR_LOGIT, RESIDUAL, Basis
from mocrb.agents.estimators.gaussian import Evidence

PRIOR_USERS = 5
MAX_VARIANCE = 25.0  # in any direction. People who never err would otherwise drive it up without end
# In logits per standard deviation: the prior mean of a weight, its deviation, and the starting deviation between users.
ATTRIBUTE, BEND = (0.0, 1.0, 0.5), (0.0, 0.2, 0.1)
OTHERS = {OUTSIDE: (-2.0, 1.5, 0.5), LOYALTY: (0.0, 1.0, 0.3)}
OTHERS |= dict.fromkeys((PRIOR_LOGIT, POSITION, RESIDUAL), (0.0, 0.3, 0.1))


class Population(NamedTuple):
    mean: np.ndarray  # (D,)
    covariance: np.ndarray  # (D, D) of a user's weights around the mean
    uncertainty: np.ndarray  # (D, D) of the mean

    @classmethod
    def starting(cls, basis: Basis) -> Population:
        priors = [BEND if bend else OTHERS.get(column, ATTRIBUTE) for column, bend in basis.keys]
        mean, deviation, between_users = np.array(priors).T.copy()
        return cls(mean, np.diag(between_users**2), np.diag(deviation**2))

    def prior(self, is_mean_known: bool = False) -> Evidence:
        """Of a new user's weights."""
        precision = np.linalg.inv(self.covariance if is_mean_known else self.covariance + self.uncertainty)
        return Evidence(precision @ self.mean, precision)

    def improved(self, start: Population, users: Evidence, shares: np.ndarray) -> Population:
        """One step, in which each user counts by their share."""
        of_user, of_start = np.linalg.inv(self.covariance), np.linalg.inv(start.uncertainty)
        centred, covariances = users.posteriors(Evidence(np.zeros(len(of_user)), of_user))  # C_u h_u and C_u
        # einsum's sums do not depend on the number of threads
        total = shares.sum() * of_user - of_user @ np.einsum("u,uij->ij", shares, covariances) @ of_user
        uncertainty = np.linalg.inv(of_start + total)
        mean = uncertainty @ (of_start @ start.mean + of_user @ np.einsum("u,ui->i", shares, centred))
        deviations = centred + np.matvec(covariances, of_user @ mean) - mean

        target = PRIOR_USERS * start.covariance + np.einsum("ui,uj->ij", shares[:, None] * deviations, deviations)
        root = _of_eigenvalues(np.sqrt, total + PRIOR_USERS * of_user)
        inverse_root = np.linalg.inv(root)
        solution = inverse_root @ _of_eigenvalues(np.sqrt, root @ target @ root) @ inverse_root
        return Population(mean, _of_eigenvalues(lambda each: each.clip(1e-6, MAX_VARIANCE), solution), uncertainty)


def _of_eigenvalues(function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    """A function of a symmetric, positive matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * function(values.clip(1e-12)) @ vectors.T
