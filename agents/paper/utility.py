"""MOU-UCB's model of a user: a logistic regression per rank, from aspect rewards to clicks."""

import math
from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.estimators.algebra import add_weighted_rows, dot, identities, logistic32, newton_step, quadratic_forms
from mocrb.agents.state.declared import Declared
from mocrb.kernel import kernel, vector_kernel
from mocrb.limits import require_memory

# `Utility`'s beta and V^-1, the user, (I,) the rewards' centre, and gamma.
Belief = tuple[np.ndarray, np.ndarray, int, np.ndarray, float]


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
        _update((self.v_inverse, self.h_inverse, self.beta), user, rewards, regressors, clicks, shown)


@vector_kernel
def utilities(estimates: np.ndarray, belief: Any) -> tuple[np.ndarray, np.ndarray, float]:
    """g(r' beta_k) + gamma * sqrt(r' V^-1 r), for each column of (I, n) `estimates`.

    Where beta has an intercept, r is the column less the centre, and then 1. Returns rows of n scores, (K,) each
    rank's row, and the steepest slope of a score in r: g's is 1/4, and V^-1 only shrinks. Ranks at which the user
    never clicked share a row. With no belief, rank k's scores are row k of `estimates`.
    """
    if belief is None:
        rows = np.empty(len(estimates), np.int64)
        for k in range(len(rows)):
            rows[k] = k
        return estimates, rows, 1.0
    betas, v_inverses, user, centre, gamma = belief
    beta, v_inverse, rewards = betas[user], v_inverses[user], estimates
    if beta.shape[1] > len(estimates):
        rewards = np.empty((beta.shape[1], estimates.shape[1]), np.float32)
        for i in range(len(rewards)):
            for a in range(rewards.shape[1]):
                rewards[i, a] = estimates[i, a] - np.float32(centre[i]) if i < len(centre) else np.float32(1)
    n_items = rewards.shape[1]
    scores, bonus = np.empty((len(beta), n_items), np.float32), np.empty(n_items, np.float32)
    weights, rows = np.empty(beta.shape[1], np.float32), np.empty(len(beta), np.int64)
    quadratic_forms(rewards, v_inverse, bonus)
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
    return scores, rows, math.sqrt(longest) / 4 + gamma


@kernel
def _update(
    users: tuple[np.ndarray, ...],
    user: int,
    rewards: np.ndarray,
    regressors: np.ndarray,
    clicks: np.ndarray,
    shown: np.ndarray,
) -> None:
    v_inverse, h_inverse, beta = users[0][user], users[1][user], users[2][user]
    scratch = np.empty(beta.shape[1])
    for k in range(len(beta)):
        if shown[k]:
            newton_step(v_inverse, beta[k], rewards[k], 1.0, 0.0, scratch)  # no error: it moves V alone
            p = 1 / (1 + math.exp(-dot(regressors[k], beta[k])))
            newton_step(h_inverse[k], beta[k], regressors[k], p * (1 - p), clicks[k] - p, scratch)
