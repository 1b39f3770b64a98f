"""MOU-UCB's model of a user: a logistic regression per rank, from aspect rewards to clicks."""

import math

import numpy as np

from mocrb import Problem
from mocrb.agents.algebra import dot, identities, logistic32, newton_step
from mocrb.agents.learner import Learner
from mocrb.kernel import kernel, vector_kernel
from mocrb.limits import require_memory

CHUNK = 1024  # items at a time, so that the passes over them stay in the nearest cache


class Utility(Learner):
    def __init__(self, problem: Problem) -> None:
        n_users, slate_size, size = problem.n_users, problem.slate_size, problem.n_objectives
        require_memory(8 * n_users * (slate_size + 1) * size * (size + 1), "the agent's user models")
        self.v_inverse = identities((n_users,), size)
        self.h_inverse = identities((n_users, slate_size), size)
        self.beta = np.zeros((n_users, slate_size, size))

    def optimistic(self, user: int, rewards: np.ndarray, gamma: float) -> np.ndarray:
        """(K, A): g(r' beta_k) + gamma * sqrt(r' V^-1 r), for each item's r in `rewards` (I, A)."""
        return _score(rewards, self.beta[user], self.v_inverse[user], gamma)

    def update(
        self, user: int, rewards: np.ndarray, regressors: np.ndarray, clicks: np.ndarray, shown: np.ndarray
    ) -> None:
        """Add `rewards` (K, I) to V, and take a Newton step for each rank's beta on `regressors` (K, I)."""
        _update(self.v_inverse[user], self.h_inverse[user], self.beta[user], rewards, regressors, clicks, shown)


@vector_kernel
def _score(rewards: np.ndarray, beta: np.ndarray, v_inverse: np.ndarray, gamma: float) -> np.ndarray:
    size, n_items = rewards.shape
    scores = np.empty((len(beta), n_items), np.float32)
    scratch = np.empty((2, CHUNK), np.float32)
    for start in range(0, n_items, CHUNK):
        n = min(CHUNK, n_items - start)
        bonus, logits = scratch[0, :n], scratch[1, :n]
        for a in range(n):
            bonus[a] = 0
        for i in range(size):
            _combine(rewards, v_inverse[i], start, logits)
            own = rewards[i, start : start + n]
            for a in range(n):
                bonus[a] += logits[a] * own[a]
        for a in range(n):
            bonus[a] = np.float32(gamma) * math.sqrt(max(bonus[a], np.float32(0)))
        for k in range(len(beta)):
            _combine(rewards, beta[k], start, logits)
            out = scores[k, start : start + n]
            for a in range(n):
                out[a] = logistic32(logits[a]) + bonus[a]
    return scores


@vector_kernel
def _combine(rewards: np.ndarray, weights: np.ndarray, start: int, out: np.ndarray) -> None:
    for a in range(len(out)):
        out[a] = 0
    for i in range(len(weights)):
        if weights[i] != 0:  # most are zero until a user has clicked
            weight, row = np.float32(weights[i]), rewards[i, start : start + len(out)]
            for a in range(len(out)):
                out[a] += weight * row[a]


@kernel
def _update(
    v_inverse: np.ndarray,
    h_inverse: np.ndarray,
    beta: np.ndarray,
    rewards: np.ndarray,
    regressors: np.ndarray,
    clicks: np.ndarray,
    shown: np.ndarray,
) -> None:
    scratch = np.empty(beta.shape[1])
    for k in range(len(beta)):
        if shown[k]:
            newton_step(v_inverse, beta[k], rewards[k], 1.0, 0.0, scratch)  # no error: it moves V alone
            p = 1 / (1 + math.exp(-dot(regressors[k], beta[k])))
            newton_step(h_inverse[k], beta[k], regressors[k], p * (1 - p), clicks[k] - p, scratch)
