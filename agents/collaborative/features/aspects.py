"""The item's aspect rewards, its like rate, and how similar its rewards are to those of the user's own items.

    reward i   = log(mean(exp(5 r_i))) / 5 - mu_i        like rate = log(mean(liked) / its mean over all ratings)
    similarity = (sum of the user's items' rewards)' C^-1 rewards / ((items + 5) sqrt(I))

Each mean is over the item's ratings and revealed rewards, with k pseudo-ratings at the mean of all ratings. For a
reward, k is its variance within items over its variance between them (empirical Bayes); for the like rate it is 5.
mu is the mean reward, and C the covariance of the items' rewards. The log-mean-exp weighs an item's best reviews
most, since they are the ones that win a rare click. Each user has weights of their own for the rewards.

Where the user's context predicts rewards better than the items' means do, MOU-UCB's ridge regressions (Wanigasekara
et al., IJCAI 2019) give the rewards instead.
"""

import math
from typing import ClassVar

import numpy as np

from mocrb import History, Problem
from mocrb.agents.collaborative.features.block import Block, Feature
from mocrb.agents.collaborative.item_means import BETWEEN_ITEMS, ItemMeans
from mocrb.agents.collaborative.query import Impressions, Query, Visitor
from mocrb.agents.estimators.algebra import dot, weighted_rows
from mocrb.agents.estimators.ridge import ItemRidge
from mocrb.kernel import kernel, vector_kernel

RIDGE_PENALTY = 0.3
RIDGE_MARGIN = 0.9  # the share of the means' squared error that the ridge must stay below, as it has no log-mean-exp
RIDGE_INFLATION = 2.0  # of the ridge's own variance, whose penalty is a guess
RIDGE_DISCOUNT = 0.999  # per list, of the past errors


class Aspects(Block):
    name = "aspects"
    stored: ClassVar = {"means": "means", "ridge": "ridge", "ridge_lead": "ridge_lead"}

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        n = problem.n_objectives
        self.reward_names = [f"aspect {name}" for name in problem.objectives]
        self.features = [Feature(name, 2 / n, 1.0, user_deviation=0.5, drifts=True) for name in self.reward_names]
        self.features += [Feature("like rate", 0.5, 0.3), Feature("reward similarity", 0.3, 0.2)]
        self.means, self.ridge = ItemMeans(problem), ItemRidge(problem, np.eye(n), RIDGE_PENALTY)
        self.ridge_lead = 0.0  # the recent squared errors of the means, less those of the ridge
        rewards, counts = self.means.tables.rewards.astype(np.float64), self.means.totals.counts
        scatter = np.einsum("ia,ja->ij", rewards * counts, rewards) + BETWEEN_ITEMS**2 * np.eye(n)
        self.precision = np.linalg.inv(scatter / (counts.sum() + 1)) / math.sqrt(n)

    def fill(self, query: Query, out: np.ndarray) -> None:
        tables, query.rewards = self.means.tables, out[: self.problem.n_objectives]
        _fill(tables.rewards, tables.like_rates, self.precision, query.profile, query.items, query.is_whole, out)
        if self.uses_context(query.visitor):
            query.rewards[:] = self._ridge(query, 0.0)
            out[-1] = _similarity_weights(tables.rewards, self.precision, query.profile) @ query.rewards
        # Where only clicks reveal rewards, their being there would give the click away.
        if (shown := query.impressions) and shown.misses_reveal:
            _put_revealed(shown.rewards, shown.revealed, self.means.prior.rewards, query.rewards)

    def variances(self, query: Query) -> np.ndarray:
        """(n,) the covariance of each item's predicted rewards, as a multiple of `means.noise`."""
        if not self.uses_context(query.visitor):
            return query.columns(self.means.tables.variances)
        return RIDGE_INFLATION * np.square(self._ridge(query, 1.0) - query.rewards).mean(axis=0)

    def expected_rewards(self, query: Query, own: History) -> np.ndarray:
        """(I, n) in [0, 1]. The user's `own` ratings show how much higher than others they rate."""
        rewards, scored = self.means.of(query.items), own.items < self.problem.n_items
        if self.uses_context(query.visitor):
            rewards = self._ridge(query, 0.0) + self.means.prior.rewards[:, None]
        user_bias = (own.aspects[scored].T - self.means.of(own.items[scored])).sum(axis=1) / (scored.sum() + 3)
        return (rewards + user_bias[:, None]).clip(0, 1)

    def uses_context(self, visitor: Visitor) -> bool:
        return visitor.context is not None and self.ridge_lead > 0

    def learn(self, visitor: Visitor, impressions: Impressions) -> None:
        items, rewards, new, means = impressions.items, impressions.rewards, impressions.new_rewards, self.means
        if not np.count_nonzero(new):
            return
        error_of_means = means.reveal(items, rewards, new)
        self.ridge_lead *= RIDGE_DISCOUNT
        # The few rewards of clicks alone cannot teach the ridge more than a history knows.
        if visitor.context is not None and (impressions.misses_reveal or not self.problem.history):
            errors = self.ridge.update(visitor.context, items, rewards - means.prior.rewards, new).compress(new, 0)
            self.ridge_lead += RIDGE_MARGIN * error_of_means - float(np.vdot(errors, errors))

    def replace_ratings(self, old: History, new: History) -> None:
        self.means.replace(old, new)

    def user_deviation_factor(self, misses_reveal: bool, stated: bool) -> float:
        """A click can be put down to the user's own weights only where the rewards of a miss are known too."""
        return 1.0 if not misses_reveal else 3.0 if stated else 10.0

    def _ridge(self, query: Query, alpha: float) -> np.ndarray:
        if not query.impressions:
            return self.ridge.optimistic(query.visitor.context, alpha, query.items)  # type: ignore[arg-type]
        items, places = np.unique(query.items, return_inverse=True)  # it takes them in their order
        return self.ridge.optimistic(query.visitor.context, alpha, items).take(places, axis=1)  # type: ignore[arg-type]


@vector_kernel
def _fill(
    rewards: np.ndarray,
    like_rates: np.ndarray,
    precision: np.ndarray,
    profile: np.ndarray,
    items: np.ndarray,
    is_whole: bool,
    out: np.ndarray,
) -> None:
    for row in range(len(rewards) + 1):
        table = rewards[row] if row < len(rewards) else like_rates
        for j in range(len(items)):
            out[row, j] = table[np.uint64(j if is_whole else items[j])]
    weighted_rows(out, _similarity_weights(rewards, precision, profile), out[-1])


@vector_kernel
def _similarity_weights(rewards: np.ndarray, precision: np.ndarray, profile: np.ndarray) -> np.ndarray:
    own, weights = np.zeros(len(rewards)), np.empty(len(rewards), np.float32)
    for item in profile:
        for i in range(len(own) if item < rewards.shape[1] else 0):
            own[i] += rewards[i, item]
    for i in range(len(own)):
        weights[i] = dot(precision[i], own) / (len(profile) + 5)
    return weights


@kernel
def _put_revealed(rewards: np.ndarray, revealed: np.ndarray, mean: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(rewards)):
        for i in range(len(mean) if revealed[j] else 0):
            out[i, j] = rewards[j, i] - mean[i]
