"""A logistic regression per user, from aspect rewards to clicks, which ranks the items by their mean rewards.

m and s are the mean and the standard deviation of all the rewards known so far: the history's, and those revealed
since. Item a has n_a of them, where one of the history's counts as `history_weight`. f is a click, and g the logistic
function.

    features    x(r) = [(r - m) / s, 1]
    item a      r_a = (the sum of its rewards + shrinkage * (m + optimism * s)) / (n_a + shrinkage)
    score       w_u' x(r_a)
    impression  p = g(w_u' x);  H_u += p(1-p) x x';  w_u += H_u^-1 (f - p) x

An impression's x is that of its revealed reward, or else of r_a. The step is the online Laplace approximation of
Spiegelhalter and Lauritzen (1990), from H_u = regularization * Id and weights of prior_weight / I for each objective.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mocrb import Feedback, Observation, Problem
from mocrb.agents.built_in import SharedRanking
from mocrb.agents.checks import checked, context_in, user_in
from mocrb.agents.estimators.algebra import dot, identities, newton_step
from mocrb.kernel import kernel
from mocrb.limits import require_memory
from mocrb.options import Options, option


@dataclass(frozen=True)
class UserLogisticSettings(Options):
    regularization: float = option(1.0, "the precision of a user's prior", low=1e-3, high=1e6, search=(0.1, 30))
    prior_weight: float = option(2.0, "the sum of a new user's weights", low=0, high=100, search=(0.3, 10))
    shrinkage: float = option(
        0.1, "how many rewards an item's starting mean counts as", low=1e-3, high=1e6, search=(0.01, 10)
    )
    optimism: float = option(
        1.0, "an item's starting mean, in standard deviations above the typical", low=0, high=100, search=(0.01, 3)
    )
    history_weight: float = option(
        0.3, "what a rating in the history counts for in an item's mean", low=0, high=1e6, search=(0.01, 3)
    )


class Rewards(NamedTuple):
    """The rewards known so far, and the prior of an item's mean."""

    moments: np.ndarray  # (3, I) row p is the sum of r^p
    counts: np.ndarray  # (A,)
    sums: np.ndarray  # (A, I)
    shrinkage: float
    optimism: float


class UserLogistic(SharedRanking):
    """An online logistic regression per user on the revealed rewards, greedy on the items' mean rewards."""

    name = "user-logistic"
    Settings = UserLogisticSettings
    settings: UserLogisticSettings
    stored: ClassVar = {name: name for name in ("rng", "moments", "counts", "sums", "weights", "h_inverse")}

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        n_users, n_items, size = problem.n_users, problem.n_items, problem.n_objectives + 1
        require_memory(8 * n_users * size * (size + 1), "the agent's user models")
        items, rewards = problem.history.items, problem.history.aspects.astype(np.float64)
        # The sums of 1, r and r^2. Each starts with one uniform reward's, which keeps s above 0.
        self.moments = np.array([(rewards**power).sum(axis=0) + 1 / (power + 1) for power in range(3)])
        self.counts, self.sums = np.zeros(n_items), np.zeros((n_items, size - 1))
        np.add.at(self.counts, items[scored := items < n_items], self.settings.history_weight)
        np.add.at(self.sums, items[scored], self.settings.history_weight * rewards[scored])
        self.weights = np.zeros((n_users, size))
        self.weights[:, :-1] = self.settings.prior_weight / problem.n_objectives
        self.h_inverse = identities((n_users,), size, 1 / self.settings.regularization)

    def scores_among(self, obs: Observation, items: np.ndarray) -> np.ndarray:
        if self.problem.is_choice:  # the rewards are known, so no mean need stand in for them
            slopes = self.weights[user_in(obs, self.problem), :-1] / _mean_and_deviation(self.moments)[1]
            return context_in(obs, self.problem)[items, :, 0] @ slopes
        return _scores(self.weights[user_in(obs, self.problem)], self._rewards, items)

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        user = user_in(obs, self.problem)
        _update(self.weights[user], self.h_inverse[user], self._rewards, *checked(slate, feedback, self.problem))

    def utility_weights(self) -> np.ndarray:
        """Per unit of reward."""
        return self.weights[:, :-1] / _mean_and_deviation(self.moments)[1]

    @property
    def _rewards(self) -> Rewards:
        return Rewards(self.moments, self.counts, self.sums, self.settings.shrinkage, self.settings.optimism)


@kernel
def _mean_and_deviation(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, deviation = np.empty(moments.shape[1]), np.empty(moments.shape[1])
    for i in range(len(mean)):
        mean[i] = moments[1, i] / moments[0, i]
        deviation[i] = math.sqrt(max(moments[2, i] / moments[0, i] - mean[i] ** 2, 1e-12))
    return mean, deviation


@kernel
def _item_features(x: np.ndarray, rewards: Rewards, item: int, mean: np.ndarray, deviation: np.ndarray) -> None:
    count, shrinkage = rewards.counts[item], rewards.shrinkage
    for i in range(len(mean)):
        total = (rewards.sums[item, i] - count * mean[i]) / deviation[i]
        x[i] = (total + shrinkage * rewards.optimism) / (count + shrinkage)


@kernel
def _scores(weights: np.ndarray, rewards: Rewards, items: np.ndarray) -> np.ndarray:
    (mean, deviation), x, scores = _mean_and_deviation(rewards.moments), np.ones(len(weights)), np.empty(len(items))
    for n, item in enumerate(items):
        _item_features(x, rewards, item, mean, deviation)
        scores[n] = dot(weights, x)
    return scores


@kernel
def _update(
    weights: np.ndarray, h_inverse: np.ndarray, rewards: Rewards, slate: np.ndarray, feedback: Feedback
) -> None:
    moments, counts, sums = rewards.moments, rewards.counts, rewards.sums
    (mean, deviation), x, scratch = _mean_and_deviation(moments), np.ones(len(weights)), np.empty(len(weights))
    for k, item in enumerate(slate):
        if not feedback.shown[k]:
            continue
        if feedback.revealed[k]:
            counts[item] += 1
            for i, reward in enumerate(feedback.aspect_rewards[k]):
                x[i] = (reward - mean[i]) / deviation[i]
                sums[item, i] += reward
                for power in range(3):
                    moments[power, i] += reward**power
        else:
            _item_features(x, rewards, item, mean, deviation)
        p = 1 / (1 + math.exp(-dot(weights, x)))
        newton_step(h_inverse, weights, x, p * (1 - p), feedback.clicks[k] - p, scratch)
