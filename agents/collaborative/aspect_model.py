"""What to expect of each item's aspect rewards, from its ratings and from the rewards revealed since."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from mocrb import History, Problem
from mocrb.agents.estimators.algebra import dot
from mocrb.agents.estimators.ridge import ItemRidge
from mocrb.agents.state.declared import Declared
from mocrb.kernel import borrowing, kernel, vector_kernel

# A rare click is won by an item's best reviews, and not by its average one. So items are compared by their
# soft means, log(mean(exp(SOFTNESS * reward))) / SOFTNESS.
SOFTNESS = 5.0
# Before any ratings: the spread of a reward around its item's mean, and of the items' means.
NOISE, ITEM_SPREAD, PRIOR_ITEMS = 0.1, 0.1, 5
PENALTY = 0.3
RIDGE_MARGIN = 0.9  # the share of the means' squared errors that the ridge must stay below, as it has no soft means
RIDGE_DOUBT = 2.0  # on the ridge's own variance, whose penalty is a guess
RIDGE_MEMORY = 0.999  # per list, of the evidence on whether contexts predict rewards
# The rows of `totals`. Then come each objective's rewards, and then their exponentials.
COUNT, LIKES, SUMS = range(3)


class AspectModel(Declared):
    """Each item's mean rewards, shrunk to the typical ones by as much as the history shows to be right.

    Where rewards depend on the user's context, MOU-UCB's ridge regression per item and objective takes over,
    for as long as its predictions prove better.
    """

    stored: ClassVar = {"totals": "totals", "ridge": "ridge", "ridge_lead": "ridge_lead"}

    def __init__(self, problem: Problem) -> None:
        history, n_objectives = problem.history, problem.n_objectives
        self.ridge = ItemRidge(problem, np.eye(n_objectives), PENALTY)
        self.ridge_lead = np.zeros(1)  # the recent squared errors of the means, less those of the ridge
        self.totals = totals_of(history, problem.n_items)
        overall = self.totals.sum(axis=1) + totals_of(_average_ratings(n_objectives), 1)[:, 0]
        self.typical = overall / overall[COUNT]
        self.typical_rewards = self.typical[SUMS : SUMS + n_objectives]
        self.noise, between = _spreads(history, self.totals, self.typical_rewards)
        shrink = self.noise.diagonal() / between
        self.pseudo_counts = np.concatenate([[shrink.mean(), 5], shrink, shrink])
        # Soft means less the typical rewards; the log of the share who liked it; one over the ratings' count.
        self.rows = np.empty((n_objectives + 2, problem.n_items), np.float32)
        self._refresh(np.arange(problem.n_items))
        profiles, counts = self.rows[:n_objectives].astype(np.float64), self.totals[COUNT]
        scatter = np.einsum("ia,ja->ij", profiles * counts, profiles) + ITEM_SPREAD**2 * np.eye(n_objectives)
        self.whitening = np.linalg.inv(scatter / (counts.sum() + 1)) / math.sqrt(n_objectives)

    @property
    def uses_contexts(self) -> bool:
        return self.ridge_lead.item() > 0

    def means(self, items: np.ndarray | slice) -> np.ndarray:
        """(I, n) the items' mean rewards, in [0, 1]."""
        rows = slice(SUMS, SUMS + len(self.noise))
        counts = self.pseudo_counts[rows, None]
        return (self.totals[rows, items] + counts * self.typical[rows, None]) / (self.totals[COUNT, items] + counts)

    def of(self, items: np.ndarray, context: np.ndarray | None) -> np.ndarray:
        """`rows`, or if the context predicts better, the ridge's (I + 2, n) for the distinct, ascending items."""
        if context is None or not self.uses_contexts:
            return self.rows
        rows = self.rows.take(items, axis=1)
        rows[:-2] = self.ridge.optimistic(context, 0.0, items)
        rows[-1] = RIDGE_DOUBT * np.square(self.ridge.optimistic(context, 1.0, items) - rows[:-2]).mean(axis=0)
        return rows

    def update(self, slate: np.ndarray, rewards: np.ndarray, news: np.ndarray, context: np.ndarray | None) -> None:
        """`news` (K,) marks the revealed rewards that are not a repeat of ones seen before."""
        errors = rewards
        if context is not None:
            _centre(rewards, self.typical_rewards, targets := np.empty(rewards.shape))
            errors = self.ridge.update(context, slate, targets, news)
        lead = _add(self.rows, self.totals, self.typical, self.pseudo_counts, slate, rewards, news, errors)
        self.ridge_lead[0] = RIDGE_MEMORY * self.ridge_lead.item() + lead * (context is not None)

    def replace(self, old: History, new: History) -> None:
        """Count the ratings `new` in the place of `old`."""
        for sign, ratings in ((-1, old), (1, new)):
            np.add.at(self.totals.T, ratings.items, sign * np.column_stack(list(_terms(ratings))))
        self._refresh(new.items)

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self._refresh(np.arange(self.rows.shape[1]))

    def _refresh(self, items: np.ndarray) -> None:
        _summarise(self.rows, self.totals, self.typical, self.pseudo_counts, items)


def _average_ratings(n_objectives: int) -> History:
    """One made-up rating, so that an empty history has typical values too."""
    return History(np.zeros(1, int), np.zeros(1, int), np.ones(1), np.full((1, n_objectives), 0.5), np.ones(1, bool))


def _terms(ratings: History) -> Iterator[np.ndarray]:
    yield from (np.ones(len(ratings)), ratings.liked, *ratings.aspects.T)
    yield from (np.exp(SOFTNESS * rewards) for rewards in ratings.aspects.T)


def totals_of(ratings: History, n_items: int) -> np.ndarray:
    return np.array([np.bincount(ratings.items, term, n_items)[:n_items] for term in _terms(ratings)], np.float64)


def _spreads(history: History, totals: np.ndarray, typical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The covariance (I, I) of rewards within an item, and the variance (I,) of the items' true means."""
    rated = totals[COUNT] > 0
    counts, sums = totals[COUNT, rated], totals[SUMS : SUMS + len(typical), rated]
    rewards = history.aspects[history.items < len(rated)]
    scatter = np.einsum("ni,nj->ij", rewards, rewards) - np.einsum("ia,ja->ij", sums, sums / counts)
    noise = (scatter + PRIOR_ITEMS * NOISE**2 * np.eye(len(typical))) / (PRIOR_ITEMS + (counts - 1).sum())
    excess = ((sums / counts - typical[:, None]) ** 2 - noise.diagonal()[:, None] / counts).sum(axis=1)
    return noise, (excess.clip(0) + PRIOR_ITEMS * ITEM_SPREAD**2) / (PRIOR_ITEMS + len(counts))


@borrowing
@kernel
def _centre(rewards: np.ndarray, typical: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(rewards)):
        for i in range(len(typical)):
            out[k, i] = rewards[k, i] - typical[i]


@borrowing
@kernel
def _add(
    rows: np.ndarray,
    totals: np.ndarray,
    typical: np.ndarray,
    pseudo: np.ndarray,
    slate: np.ndarray,
    rewards: np.ndarray,
    news: np.ndarray,
    ridge_errors: np.ndarray,
) -> float:
    """Returns the squared errors of the means as they were, less those of the ridge."""
    n_objectives, lead = rewards.shape[1], 0.0
    for k in range(len(slate)):
        if news[k]:
            own = totals[:, slate[k]]
            for row in range(SUMS, SUMS + n_objectives):
                reward = rewards[k, row - SUMS]
                error = reward - (own[row] + pseudo[row] * typical[row]) / (own[COUNT] + pseudo[row])
                lead += RIDGE_MARGIN * error**2 - ridge_errors[k, row - SUMS] ** 2
                own[row] += reward
                own[row + n_objectives] += math.exp(SOFTNESS * reward)
            own[COUNT] += 1
            own[LIKES] += typical[LIKES]  # a reward does not say, so it counts as a typical rating
    _summarise(rows, totals, typical, pseudo, slate)
    return lead


@borrowing
@kernel
def _summarise(
    rows: np.ndarray, totals: np.ndarray, typical: np.ndarray, pseudo: np.ndarray, items: np.ndarray
) -> None:
    n_objectives = len(rows) - 2
    for item in items:
        count = totals[COUNT, item]
        for i in range(n_objectives + 1):
            row = SUMS + n_objectives + i if i < n_objectives else LIKES
            mean = math.log((totals[row, item] + pseudo[row] * typical[row]) / (count + pseudo[row]))
            rows[i, item] = mean / SOFTNESS - typical[SUMS + i] if i < n_objectives else mean - math.log(typical[row])
        rows[-1, item] = 1 / (count + pseudo[COUNT])


@vector_kernel
def leaning_of(rows: np.ndarray, whitening: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """(I,) weights that favour items whose rewards stray from the typical as those of `sources` do."""
    profile, weights = np.zeros(len(whitening)), np.empty(len(whitening), np.float32)
    for source in sources:
        for i in range(len(profile) if source < rows.shape[1] else 0):
            profile[i] += rows[i, source]
    for i in range(len(profile)):
        weights[i] = dot(whitening[i], profile) / (len(sources) + 5)
    return weights
