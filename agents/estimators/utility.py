"""MOU-UCB's model of a user (Wanigasekara et al., IJCAI 2019): a logistic regression per rank, from rewards to clicks.

score at rank k     g(r' beta_k) + gamma * sqrt(r' V^-1 r)
update              V += r r';  p = g(r' beta_k);  H_k += p(1-p) r r';  beta_k += H_k^-1 (click - p) r
"""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from mocrb import Problem
from mocrb.agents.estimators.algebra import add_weighted_rows, dot, identities, logistic32, newton_step, quadratic_forms
from mocrb.agents.state.declared import Declared
from mocrb.kernel import in_place, kernel, vector_kernel
from mocrb.limits import require_memory


class UserUtility(NamedTuple):
    """One user's model. Where beta has an intercept, r is the rewards less `centre`, followed by 1."""

    beta: np.ndarray  # (K, size)
    v_inverse: np.ndarray  # (size, size)
    centre: np.ndarray  # (I,)
    gamma: float


class RankScores(NamedTuple):
    """Rank k's scores of n items are `values[rows[k]]`."""

    values: np.ndarray  # (K, n) float32
    rows: np.ndarray  # (K,)
    lipschitz: float  # no score moves by more than this times the norm of a change in its item's estimates


class Utility(Declared):
    stored: ClassVar = {"v_inverse": "v_inverse", "h_inverse": "h_inverse", "beta": "beta"}

    def __init__(self, problem: Problem, size: int) -> None:
        n_users, slate_size = problem.n_users, problem.slate_size
        require_memory(8 * n_users * (slate_size + 1) * size * (size + 1), "the agent's user models")
        self.v_inverse = identities((n_users,), size)
        self.h_inverse = identities((n_users, slate_size), size)
        self.beta = np.zeros((n_users, slate_size, size))

    def update(
        self, user: int, rewards: np.ndarray, regressors: np.ndarray, clicks: np.ndarray, shown: np.ndarray
    ) -> None:
        """Add `rewards` (K, I) to V, and take a Newton step for each rank's beta on `regressors` (K, I)."""
        beta, scratch = self.beta[user], np.empty(self.beta.shape[2])
        _update(self.v_inverse[user], self.h_inverse[user], beta, rewards, regressors, clicks, shown, scratch)


@vector_kernel
def rank_scores(estimates: np.ndarray, utility: UserUtility | None) -> RankScores:
    """For (I, n) estimated rewards. With no `utility`, rank k's scores are row k of `estimates`.

    The ranks at which the user never clicked have beta = 0, and share a row.
    """
    if utility is None:
        rows = np.empty(len(estimates), np.int64)
        for k in range(len(rows)):
            rows[k] = k
        return RankScores(estimates, rows, 1.0)
    beta, centre, gamma, rewards = utility.beta, utility.centre, utility.gamma, estimates
    if beta.shape[1] > len(estimates):
        rewards = np.empty((beta.shape[1], estimates.shape[1]), np.float32)
        for i in range(len(rewards)):
            for a in range(rewards.shape[1]):
                rewards[i, a] = estimates[i, a] - np.float32(centre[i]) if i < len(centre) else np.float32(1)
    n_items = rewards.shape[1]
    scores, bonus = np.empty((len(beta), n_items), np.float32), np.empty(n_items, np.float32)
    weights, rows = np.empty(beta.shape[1], np.float32), np.empty(len(beta), np.int64)
    quadratic_forms(rewards, utility.v_inverse, bonus)
    for a in range(n_items):
        bonus[a] = np.float32(gamma) * math.sqrt(bonus[a] if bonus[a] > 0 else np.float32(0))
    shared, longest = -1, 0.0
    for k in range(len(beta)):
        out, rows[k] = scores[k], k
        square = dot(beta[k], beta[k])
        if square > 0:
            longest = square if square > longest else longest
            for i in range(len(weights)):
                weights[i] = beta[k, i]
            for a in range(n_items):
                out[a] = 0
            add_weighted_rows(rewards, weights, out)
            for a in range(n_items):
                out[a] = logistic32(out[a]) + bonus[a]
        elif shared < 0:
            shared = k
            for a in range(n_items):
                out[a] = np.float32(0.5) + bonus[a]
        else:
            rows[k] = shared
    return RankScores(scores, rows, math.sqrt(longest) / 4 + gamma)  # g's slope is at most 1/4, and V^-1 <= Id


@in_place
@kernel
def _update(
    v_inverse: np.ndarray,
    h_inverse: np.ndarray,
    beta: np.ndarray,
    rewards: np.ndarray,
    regressors: np.ndarray,
    clicks: np.ndarray,
    shown: np.ndarray,
    scratch: np.ndarray,
) -> None:
    for k in range(len(beta)):
        if shown[k]:
            newton_step(v_inverse, beta[k], rewards[k], 1.0, 0.0, scratch)  # with an error of 0, only V changes
            p = 1 / (1 + math.exp(-dot(regressors[k], beta[k])))
            newton_step(h_inverse[k], beta[k], regressors[k], p * (1 - p), clicks[k] - p, scratch)
