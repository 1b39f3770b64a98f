"""The two textbook models of discrete choice (Train, "Discrete Choice Methods with Simulation", 2009).

An item's features are its rewards: those of the visit in a choice problem, and elsewhere its mean rewards so far.
`multinomial.py` has the likelihood. Outside a choice problem, the alternatives are the items that were shown.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mocrb import Feedback, Observation, Problem
from mocrb.agents.baselines.multinomial import posterior_mode
from mocrb.agents.built_in import SharedRanking
from mocrb.agents.checks import available_in, checked, context_in, user_in
from mocrb.agents.estimators.choice_log import CLICKED, LEFT_OUT, PASSED_OVER, ChoiceLog, Rows
from mocrb.limits import require_memory
from mocrb.options import Options, option

REFIT_TASKS, REFIT_SHARE = 200, 0.04  # a refit comes after that many new tasks, or that share of all if it is more
EXACT_TASKS = 250  # past that many, a user is fitted again more seldom, so that the work per task stays bounded


@dataclass(frozen=True)
class PooledLogitSettings(Options):
    prior_deviation: float = option(
        6.0, "of a weight, in logits over a reward's whole range", low=1e-3, high=1e3, search=(0.5, 30)
    )


@dataclass(frozen=True)
class HierarchicalLogitSettings(PooledLogitSettings):
    prior_users: float = option(
        1.0, "how many users the starting population counts as", low=1e-3, high=1e6, search=(0.1, 30)
    )
    fading: float = option(0.8, "what is left of a past choice after each task", low=0, high=1, search=(0.3, 0.99))
    em_steps: int = option(15, "at each refit", low=1, high=1000)


class Logit(SharedRanking):
    """What both share: the features, the log, and when to refit."""

    stored: ClassVar = {name: name for name in ("rng", "log", "counts", "sums", "mean", "precision", "next_refit")}

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        self.counts, self.sums = np.ones(problem.n_items), np.full((problem.n_items, problem.n_objectives), 0.5)
        scored = problem.history.items < problem.n_items
        self._count(problem.history.items[scored], problem.history.aspects[scored])
        width = self._width()
        self.log, self.next_refit = ChoiceLog(width), 20
        self.mean, self.precision = np.zeros(width), np.eye(width) / self.settings.prior_deviation**2

    def scores_among(self, obs: Observation, items: np.ndarray) -> np.ndarray:
        return self._features(obs, items) @ self._weights(user_in(obs, self.problem))

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        user, (slate, (clicks, rewards, revealed, shown)) = (
            user_in(obs, self.problem),
            checked(slate, feedback, self.problem),
        )
        items, outcomes = slate[shown], np.where(clicks[shown], CLICKED, PASSED_OVER)
        if self.problem.is_choice:
            (left_out := available_in(obs, self.problem) != 0)[items] = False
            rest = left_out.nonzero()[0]
            items, outcomes = np.append(items, rest), np.append(outcomes, np.full(len(rest), LEFT_OUT))
        features = self._features(obs, items)
        if shown.any() and (outcomes != PASSED_OVER).any():
            self.log.add(user, features, outcomes)
            self._learn(user, items, outcomes)
        if len(self.log) >= self.next_refit:
            self._refit()
            self.next_refit += min(len(self.log), max(REFIT_TASKS, int(REFIT_SHARE * len(self.log))))
        self._count(slate[shown & revealed], rewards[shown & revealed])

    def utility_weights(self) -> np.ndarray:
        return np.array([self._weights(user)[: self.problem.n_objectives] for user in range(self.problem.n_users)])

    def _width(self) -> int:
        return self.problem.n_objectives

    def _features(self, obs: Observation, items: np.ndarray) -> np.ndarray:
        """(n, D)"""
        if self.problem.is_choice:
            return context_in(obs, self.problem)[items, :, 0]
        return self.sums[items] / self.counts[items, None]

    def _count(self, items: np.ndarray, rewards: np.ndarray) -> None:
        np.add.at(self.counts, items, 1)
        np.add.at(self.sums, items, rewards)

    @abstractmethod
    def _weights(self, user: int) -> np.ndarray: ...

    @abstractmethod
    def _learn(self, user: int, items: np.ndarray, outcomes: np.ndarray) -> None:
        """From the log's last task."""

    @abstractmethod
    def _refit(self) -> None: ...


class PooledLogit(Logit):
    """One multinomial logit for everyone, on the items' rewards.

    Each task updates a Gaussian posterior by Laplace's approximation, and each refit finds the exact mode again.
    """

    name = "pooled-logit"
    Settings = PooledLogitSettings

    def _weights(self, user: int) -> np.ndarray:
        return self.mean

    def _learn(self, user: int, items: np.ndarray, outcomes: np.ndarray) -> None:
        last = np.array([len(self.log) - 1])
        self.mean, self.precision, _ = posterior_mode(self.log.rows, last, self.mean, self.precision, self.mean)

    def _refit(self) -> None:
        prior = np.zeros_like(self.mean), np.eye(len(self.mean)) / self.settings.prior_deviation**2
        self.mean, self.precision, _ = posterior_mode(self.log.rows, np.arange(len(self.log)), *prior, self.mean)


class HierarchicalLogit(Logit):
    """A multinomial logit per user under a Gaussian population, which Laplace EM refits.

    Where items last, one more feature is the user's fading count of their clicks on the item (Guadagni and Little,
    1983). A user is scored by their posterior mode w_u, at which the posterior's covariance is C_u. With the n
    `prior_users` and the `prior_deviation` s, a step of EM over U users is:

        mean = the mean of w_u,    covariance = (n s^2 Id + the sum of (w_u - mean)(w_u - mean)' + C_u) / (n + U)
    """

    name = "hierarchical-logit"
    Settings = HierarchicalLogitSettings
    stored: ClassVar = Logit.stored | {name: name for name in ("modes", "clicked", "click_counts")}

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        require_memory(8 * problem.n_users * (len(self.mean) + 64), "the agent's user models")
        self.modes = np.zeros((problem.n_users, len(self.mean)))
        # Each user's most clicked items, and their fading counts.
        self.clicked, self.click_counts = np.zeros((problem.n_users, 32), np.int64), np.zeros((problem.n_users, 32))

    def _width(self) -> int:
        return self.problem.n_objectives + self.problem.lasting_items

    def _features(self, obs: Observation, items: np.ndarray) -> np.ndarray:
        rewards, user = super()._features(obs, items), user_in(obs, self.problem)
        if not self.problem.lasting_items:
            return rewards
        return np.column_stack([rewards, (items[:, None] == self.clicked[user]) @ self.click_counts[user]])

    def _weights(self, user: int) -> np.ndarray:
        return self.modes[user] if user in self.log.tasks else self.mean

    def _learn(self, user: int, items: np.ndarray, outcomes: np.ndarray) -> None:
        if len(tasks := self.log.tasks[user]) % (len(tasks) // EXACT_TASKS + 1) == 0:
            self._fit_user(self.log.rows, user, np.array(tasks))
        clicked, counts = self.clicked[user], self.click_counts[user]
        counts *= self.settings.fading
        for item in items[outcomes == CLICKED]:
            place = (clicked == item).argmax() if item in clicked else counts.argmin()
            counts[place] = counts[place] * (clicked[place] == item) + 1 - self.settings.fading
            clicked[place] = item

    def _refit(self) -> None:
        rows, tasks = self.log.rows, {user: np.array(own) for user, own in self.log.tasks.items()}
        users, prior_users = list(tasks), self.settings.prior_users
        prior = prior_users * self.settings.prior_deviation**2 * np.eye(len(self.mean))
        covariances = sum(self._fit_user(rows, *each) for each in tasks.items())
        for _ in range(self.settings.em_steps):
            self.mean = self.modes[users].mean(axis=0)
            spread = self.modes[users] - self.mean
            self.precision = np.linalg.inv((prior + spread.T @ spread + covariances) / (prior_users + len(users)))
            covariances = sum(self._fit_user(rows, *each) for each in tasks.items())

    def _fit_user(self, rows: Rows, user: int, tasks: np.ndarray) -> np.ndarray:
        """Returns the covariance of their posterior."""
        start = self.modes[user] if len(tasks) > 1 else self.mean
        self.modes[user], _, covariance = posterior_mode(rows, tasks, self.mean, self.precision, start)
        return covariance
