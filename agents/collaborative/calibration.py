"""Shared weights that suit one table, learned from its own ratings before there is any feedback.

Some ratings are hidden (folds.py), and the weights maximise the posterior of a conditional logit (McFadden, 1974): a
softmax over each user's shortlist, in which each hidden like counts 1 / sqrt(that user's hidden likes). Its curvature
gives the weights' covariance, so feedback can move them only as far as it outweighs the table.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mocrb.agents.collaborative.features.content import Content
from mocrb.agents.collaborative.folds import STRANGER_SHARE, Fold, random_folds, windows_of
from mocrb.agents.collaborative.known_ratings import select
from mocrb.agents.collaborative.model import CollaborativeModel
from mocrb.agents.collaborative.query import Query, Visitor

# Only the top of a list matters, and the tail would otherwise decide the weights. With dates, the prior guides less.
SHORTLIST, DATED_SHORTLIST = 60, 150
ENOUGH_CASES, MOST_RATINGS = 5_000, 500_000  # when to stop making folds
MADE_UP_SHARE = 0.3  # of the weight of a made-up stranger's case, which has all of that user's likes to find
PRECISION_PER_RATING = 0.5  # of an item's residual
TOP_INTEREST = 0.05  # a guess at p for the median item of a top ten, which the first feedback corrects
_CHUNK = 256  # cases at a time


class Case(NamedTuple):
    """A user's shortlist of S items, in the order of the prior."""

    features: np.ndarray  # (S, F)
    hits: np.ndarray  # (S,) weighted
    is_open: np.ndarray  # (S,) bool: false for what only fills the list
    gates: np.ndarray  # as `LogisticModel.gates` gives them
    is_cold: bool  # whether it holds only items without ratings


def calibrate(model: CollaborativeModel) -> None:
    problem, logistic, rng = model.problem, model.logistic, np.random.default_rng(0)
    # An item's ratings have shown what clicks would otherwise have to.
    logistic.precisions = PRECISION_PER_RATING * model.aspects.means.totals.counts
    folds = windows_of(problem, rng) if "dated" in model.uses else random_folds(problem, rng, _has_content(model))
    cases: list[Case] = []
    for n, fold in enumerate(folds, 1):
        cases += _FoldModel(model, fold, rng).cases()
        if len(cases) >= ENOUGH_CASES or n * len(problem.history) >= MOST_RATINGS:
            break
    if not cases:
        return
    prior = (each.reshape(len(cases[0].gates), -1) for each in (logistic.mean, logistic.covariance.diagonal()))
    weights, logistic.covariance = fit_softmax(cases, *prior)
    if warm := [each for each in cases if not each.is_cold]:
        weights[:, logistic.names.index("intercept")] += _intercepts(warm, weights)
    logistic.mean = weights.ravel()


def _intercepts(cases: list[Case], weights: np.ndarray) -> np.ndarray:
    """A softmax says nothing of them, so a regression on the gates brings every kind of user to `TOP_INTEREST`."""
    gates = np.array([each.gates for each in cases])
    levels = [np.median(np.sort(each.features[each.is_open] @ (each.gates @ weights))[-10:]) for each in cases]
    penalty = np.diag(np.arange(len(weights)) > 0)  # on the offsets, of which a table may say nothing
    return np.linalg.solve(gates.T @ gates + penalty, gates.T @ (np.log(TOP_INTEREST) - levels))


def _has_content(model: CollaborativeModel) -> bool:
    return any(isinstance(each, Content) for each in model.blocks)


class _FoldModel:
    """A model of a fold's known ratings, and the cases in which it must find the wanted ones."""

    def __init__(self, whole: CollaborativeModel, fold: Fold, rng: np.random.Generator) -> None:
        problem, self.history, self.fold, self.rng = whole.problem, whole.problem.history, fold, rng
        self.model = CollaborativeModel(
            dataclasses.replace(problem, history=select(self.history, fold.known)), uses=whole.uses
        )
        self.is_cold = np.bincount(self.history.items[fold.known], minlength=problem.n_items)[: problem.n_items] == 0
        self.times, self.is_dated = self.history.times, "dated" in whole.uses
        self.size = min(DATED_SHORTLIST if self.is_dated else SHORTLIST, problem.n_items)

    def cases(self) -> Iterator[Case]:
        model, history, rows = self.model, self.history, self.rng.permutation(np.flatnonzero(self.fold.wanted))
        rows = rows[np.lexsort((self.times[rows], history.users[rows]))]
        users, starts = np.unique(history.users[rows], return_index=True)
        # A window may have too few strangers. Some of its known users then stand in for them too.
        n_lacking = STRANGER_SHARE * len(users) - sum(not len(model.ratings.items_of(user)) for user in users.tolist())
        for user, own in zip(users.tolist(), np.split(rows, starts[1:]), strict=False):
            context = np.asarray(model.problem.user_context)[user] if model.problem.user_scaling else None
            rated = (query := model.query(Visitor(user, context), model.all_items)).profile
            yield from self._shortlists(query, own, rated, 1.0 if len(rated) or self.is_dated else MADE_UP_SHARE)
            if len(rated) and self.is_dated and (n_lacking := n_lacking - 1) > -1:
                yield from self._shortlists(self._given(query, own[:0]), own, rated, 1.0)
            elif len(rated):
                continue
            yield from self._shortlists(
                self._given(query, own[:1]), own[1:], np.append(rated, history.items[own[0]]), MADE_UP_SHARE
            )

    def _given(self, query: Query, rows: np.ndarray) -> Query:
        """As if those ratings were all that is known of the user."""
        assert self.model.profile_weights
        weights = self.model.profile_weights.weigh(0 * rows, self.history.overall[rows], self.times[rows])
        return dataclasses.replace(query, n_ratings=len(rows), profile=self.history.items[rows], weights=weights)

    def _shortlists(self, query: Query, rows: np.ndarray, rated: np.ndarray, share: float) -> Iterator[Case]:
        """The prior's best among the items that have ratings, and a sample of those that have only attributes."""
        liked, n_items = self.history.items[rows[self.history.liked[rows]]], len(self.is_cold)
        if not len(liked := liked[liked < n_items]):
            return
        features, hits = self.model.features(query), np.zeros(n_items)
        hits[liked] = share / np.sqrt(len(liked))
        orders = {False: self.model.logistic.shared_weights(0).astype(np.float32) @ features}
        if _has_content(self.model) and self.is_cold[liked].any():
            orders[True] = self.rng.random(n_items) + (hits > 0)
        for cold, order in orders.items():
            order[self.is_cold != cold] = order[rated[rated < n_items]] = -np.inf
            top = np.argpartition(-order, self.size - 1)[: self.size]
            if (found := hits[top] * (is_open := order[top] > -np.inf)).any():
                yield Case(features[:, top].T, found, is_open, self.model.logistic.gates(len(query.profile)), cold)


def fit_softmax(cases: list[Case], mean: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The most probable (gates, F) weights, by damped Newton steps, and their covariance (Laplace)."""
    from threadpoolctl import threadpool_limits

    chunks = [
        [np.array(field) for field in zip(*cases[start : start + _CHUNK], strict=True)]
        for start in range(0, len(cases), _CHUNK)
    ]
    weights, precision, n_hits = mean.copy(), 1 / variances.ravel().clip(1e-12), sum(each.hits.sum() for each in cases)
    with threadpool_limits(1):  # the same sums on any number of cores
        for _ in range(30):
            gradient, curvature = -precision * (weights - mean).ravel(), np.diag(precision)
            for features, hits, is_open, gated, _ in chunks:
                more_gradient, more_curvature = _derivatives(features, hits, is_open, gated, weights)
                gradient, curvature = gradient + more_gradient, curvature + more_curvature
            step = np.linalg.solve(curvature, gradient)
            weights += step.reshape(mean.shape) / max(1, 2 * np.sqrt(step @ gradient / n_hits))
            if step @ gradient < 0.1:
                break
        covariance = np.linalg.inv(curvature)
    return weights, (covariance + covariance.T) / 2


def _derivatives(
    features: np.ndarray, hits: np.ndarray, is_open: np.ndarray, gates: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the log-likelihood of n cases: the gradient, and the negative Hessian."""
    totals = hits.sum(axis=1, keepdims=True)
    logits = np.where(is_open, (features @ (gates @ weights)[..., None])[..., 0], -np.inf)
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    centred = features - shares[:, None] @ features
    gradients, curvatures = (hits[:, None] @ centred)[:, 0], (centred * (shares * totals)[..., None]).mT @ centred
    blocks = np.tensordot(gates[:, :, None] * gates[:, None], curvatures, (0, 0))
    return (gates.T @ gradients).ravel(), blocks.transpose(0, 2, 1, 3).reshape(weights.size, -1)
