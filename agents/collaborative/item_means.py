"""Each item's mean rewards and like rate, shrunk towards those of all ratings. See `features/aspects.py`."""

import math
from typing import Any, NamedTuple

import numpy as np

from mocrb import History, Problem
from mocrb.agents.state.declared import Declared, Saved, padded
from mocrb.kernel import in_place, kernel
from mocrb.storage import Arrays

SHARPNESS = 5.0  # of the log-mean-exp
# Before any ratings: the standard deviations of rewards within an item and between items, and their weight in items.
WITHIN_ITEMS, BETWEEN_ITEMS, PRIOR_ITEMS = 0.1, 0.1, 5
LIKE_PSEUDO_COUNT = 5
# With fewer ratings than items, the mean rewards are a guess. If the first rewards show it to be far off, their mean
# takes its place: otherwise an item that was never shown would look much worse or better than all others.
FIRST_REWARDS, FAR_OFF = 100, 0.15


class Totals(NamedTuple):
    """Over each item's ratings and revealed rewards."""

    counts: np.ndarray  # (A,)
    likes: np.ndarray  # (A,)
    sums: np.ndarray  # (A, I)
    exp_sums: np.ndarray  # (A, I)


class MeanPrior(NamedTuple):
    """The means over all ratings."""

    like_rate: float
    rewards: np.ndarray  # (I,)
    exp_rewards: np.ndarray  # (I,)
    pseudo_counts: np.ndarray  # (I,) what they count for in an item's mean


class Tables(NamedTuple):
    """What the features read, in float32."""

    rewards: np.ndarray  # (I, A)
    like_rates: np.ndarray  # (A,)
    variances: np.ndarray  # (A,) of the item's mean rewards, as a multiple of `noise`


class ItemMeans(Declared):
    def __init__(self, problem: Problem) -> None:
        history, n_items, n = problem.history, problem.n_items, problem.n_objectives
        self.totals = Totals(*np.zeros((2, n_items)), *np.zeros((2, n_items, n)))
        self._count(history, 1.0)
        self._of_history, self.is_thin = self._pool(), len(history) < n_items
        self.pooled = np.zeros((3, n))  # what the means come from, once that is no longer the history alone
        like_rate = (self.totals.likes.sum() + 1) / (self.totals.counts.sum() + 1)
        self.noise, between = self._variances(history, (means := _means(self._of_history))[0])
        self.prior = MeanPrior(float(like_rate), *means, self.noise.diagonal() / between)
        self.tables = Tables(np.empty((n, n_items), np.float32), *np.empty((2, n_items), np.float32))
        _refresh(self.totals, self.prior, self.tables, np.arange(n_items))

    def of(self, items: np.ndarray | slice) -> np.ndarray:
        """(I, n) plain mean rewards, in [0, 1]."""
        counts, prior = self.prior.pseudo_counts[:, None], self.prior.rewards[:, None]
        return (self.totals.sums[items].T + counts * prior) / (self.totals.counts[items] + counts)

    def reveal(self, items: np.ndarray, rewards: np.ndarray, chosen: np.ndarray) -> float:
        """Count the `chosen` of the (n, I) rewards. Returns the squared error with which `of` had predicted them."""
        error = _reveal(self.totals, self.prior, self.tables, items, rewards, chosen)
        if self.is_thin and self.totals.counts.sum() <= FIRST_REWARDS:
            pooled = self._pool()
            if np.abs(_means(pooled)[0] - self.prior.rewards).mean() > FAR_OFF:
                self._adopt(pooled)
        return error

    def replace(self, old: History, new: History) -> None:
        self._count(old, -1.0)
        self._count(new, 1.0)
        changed, n_items = np.append(old.items, new.items), len(self.totals.counts)
        items = changed[changed < n_items] if len(changed) < n_items else np.arange(n_items)
        _refresh(self.totals, self.prior, self.tables, items)

    def dump(self) -> Arrays:
        return self.totals._asdict() | {"pooled": self.pooled}

    def read(self, saved: Saved) -> dict[str, Any]:
        return {name: saved.take(name, np.float64, like.shape) for name, like in self.dump().items()}

    def load(self, values: dict[str, Any]) -> None:
        self.totals = Totals(*map(values.__getitem__, Totals._fields))
        self._adopt(values["pooled"])

    def pad(self, state: Arrays) -> Arrays:
        return state | {name: padded(state[name], np.zeros_like(new)) for name, new in self.dump().items()}

    def _pool(self) -> np.ndarray:
        """(3, I) the count, the sums and the sums of exponentials, over all items."""
        counts, _, sums, exp_sums = (each.sum(axis=0) for each in self.totals)
        return np.array(np.broadcast_arrays(counts, sums, exp_sums))

    def _adopt(self, pooled: np.ndarray) -> None:
        self.pooled, (rewards, exp_rewards) = pooled, _means(pooled if pooled.any() else self._of_history)
        self.prior = self.prior._replace(rewards=rewards, exp_rewards=exp_rewards)
        _refresh(self.totals, self.prior, self.tables, np.arange(len(self.totals.counts)))

    def _count(self, ratings: History, sign: float) -> None:
        # Copies, since a read-only array would have the kernel compiled again.
        _count(
            self.totals, ratings.items.copy(), ratings.liked.copy(), np.array(ratings.aspects, float, order="C"), sign
        )

    def _variances(self, history: History, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariance (I, I) of rewards within an item, and the variance (I,) of the items' true means."""
        rated = self.totals.counts > 0
        counts, sums = self.totals.counts[rated], self.totals.sums[rated].T
        rewards = history.aspects[history.items < len(rated)]
        scatter = np.einsum("ni,nj->ij", rewards, rewards) - np.einsum("ia,ja->ij", sums, sums / counts)
        noise = (scatter + PRIOR_ITEMS * WITHIN_ITEMS**2 * np.eye(len(sums))) / (PRIOR_ITEMS + (counts - 1).sum())
        excess = ((sums / counts - mean[:, None]) ** 2 - noise.diagonal()[:, None] / counts).sum(axis=1)
        return noise, (excess.clip(0) + PRIOR_ITEMS * BETWEEN_ITEMS**2) / (PRIOR_ITEMS + len(counts))


def _means(pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the rewards and of their exponentials. One rating is made up, so that an empty history has means too."""
    count, sums, exp_sums = pooled
    return (sums + 0.5) / (count + 1), (exp_sums + math.exp(SHARPNESS / 2)) / (count + 1)


@in_place
@kernel
def _count(totals: Totals, items: np.ndarray, liked: np.ndarray, rewards: np.ndarray, sign: float) -> None:
    for row, item in enumerate(items):
        if item < len(totals.counts):  # the others are only in the history
            _add(totals, item, 1.0 * liked[row], rewards[row], sign)


@in_place
@kernel
def _reveal(
    totals: Totals, prior: MeanPrior, tables: Tables, items: np.ndarray, rewards: np.ndarray, chosen: np.ndarray
) -> float:
    error = 0.0
    for row, item in enumerate(items):
        if chosen[row]:
            for i, count in enumerate(prior.pseudo_counts):
                mean = (totals.sums[item, i] + count * prior.rewards[i]) / (totals.counts[item] + count)
                error += (rewards[row, i] - mean) ** 2
            _add(totals, item, prior.like_rate, rewards[row], 1.0)  # a reward does not say whether it was liked
    _refresh(totals, prior, tables, items)
    return error


@in_place
@kernel
def _add(totals: Totals, item: int, liked: float, rewards: np.ndarray, sign: float) -> None:
    totals.counts[item] += sign
    totals.likes[item] += sign * liked
    for i, reward in enumerate(rewards):
        totals.sums[item, i] += sign * reward
        totals.exp_sums[item, i] += sign * math.exp(SHARPNESS * reward)


@in_place
@kernel
def _refresh(totals: Totals, prior: MeanPrior, tables: Tables, items: np.ndarray) -> None:
    pseudo_count = prior.pseudo_counts.mean()
    for item in items:
        count, likes = totals.counts[item], totals.likes[item] / prior.like_rate
        for i, pseudo in enumerate(prior.pseudo_counts):
            mean = (totals.exp_sums[item, i] + pseudo * prior.exp_rewards[i]) / (count + pseudo)
            tables.rewards[i, item] = math.log(mean) / SHARPNESS - prior.rewards[i]
        tables.like_rates[item] = math.log((likes + LIKE_PSEUDO_COUNT) / (count + LIKE_PSEUDO_COUNT))
        tables.variances[item] = 1 / (count + pseudo_count)
