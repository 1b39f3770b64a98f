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
from mocrb.agents.collaborative.folds import Fold, random_folds, windows_of
from mocrb.agents.collaborative.known_ratings import select
from mocrb.agents.collaborative.logistic import strangeness
from mocrb.agents.collaborative.model import CollaborativeModel
from mocrb.agents.collaborative.query import Query, Visitor

SHORTLIST = 100  # only the top of a list matters, and the tail would otherwise decide the weights
ENOUGH_CASES, MOST_RATINGS = 5_000, 500_000  # when to stop making folds
FIRST_RATINGS = (1, 2, 4)  # a stranger is asked once more, when so many of their ratings are known
STRANGER_VARIANCE = 0.5  # of the offset of a stranger's weight, over that of the weight
TOP_INTEREST = 0.05  # a guess at p for the median item of a top ten, which the first feedback corrects
_CHUNK = 256  # cases at a time


class Case(NamedTuple):
    """A user's shortlist of S items, in the order of the prior."""

    features: np.ndarray  # (S, F)
    hits: np.ndarray  # (S,) weighted
    is_open: np.ndarray  # (S,) bool: false for what only fills the list
    strangeness: float
    is_cold: bool  # whether it holds only items without ratings


def calibrate(model: CollaborativeModel) -> None:
    problem, logistic, rng = model.problem, model.logistic, np.random.default_rng(0)
    has_content = any(isinstance(each, Content) for each in model.blocks)
    cases: list[Case] = []
    for n, fold in enumerate(
        windows_of(problem, rng) if "dated" in model.uses else random_folds(problem, rng, has_content), 1
    ):
        cases += _cases(model, fold, has_content)
        if len(cases) >= ENOUGH_CASES or n * len(problem.history) >= MOST_RATINGS:
            break
    if not cases:
        return
    size, variances = len(logistic.mean), logistic.covariance.diagonal()
    both, covariance = fit_softmax(
        cases, np.append(logistic.mean, 0 * variances), np.append(variances, STRANGER_VARIANCE * variances)
    )
    mean, offsets = both[:size], both[size:]
    # A softmax says nothing of the intercept. The top tens of strangers and of the others are set alike.
    intercept, tops = logistic.names.index("intercept"), [each for each in cases if not each.is_cold]
    levels = np.array([np.median(np.sort(each.features @ (mean + each.strangeness * offsets))[-10:]) for each in tops])
    shares = np.array([each.strangeness for each in tops])
    if tops:
        slope = np.mean((shares - shares.mean()) * levels) / (shares.var() + 1e-3)
        offsets[intercept] -= slope
        mean[intercept] += np.log(TOP_INTEREST) - np.median(levels - slope * shares)
    logistic.start_from(mean, covariance[:size, :size].copy(), offsets)


def _cases(whole: CollaborativeModel, fold: Fold, has_content: bool) -> Iterator[Case]:
    problem, history = whole.problem, whole.problem.history
    model = CollaborativeModel(dataclasses.replace(problem, history=select(history, fold.known)), uses=whole.uses)
    is_cold = np.bincount(model.problem.history.items, minlength=problem.n_all_items)[: problem.n_items] == 0
    rows = np.flatnonzero(fold.wanted)
    rows = rows[np.lexsort((np.random.default_rng(0).random(len(rows)), history.times[rows], history.users[rows]))]
    for n, own in enumerate(np.split(rows, np.flatnonzero(np.diff(history.users[rows])) + 1) if len(rows) else ()):
        user, liked = history.users.item(own[0]), history.items[own[history.liked[own]]]
        context = np.asarray(problem.user_context)[user] if problem.user_scaling else None
        query = model.query(Visitor(user, context), model.all_items)
        yield from _shortlists(model, query, liked, is_cold, has_content)
        if (
            not query.n_ratings
            and len(own) > (n_first := FIRST_RATINGS[n % len(FIRST_RATINGS)])
            and model.profile_weights
        ):
            first, rest = own[:n_first], own[n_first:]
            weights = model.profile_weights.weigh(0 * first, history.overall[first], history.times[first])
            query = dataclasses.replace(query, n_ratings=n_first, profile=history.items[first], weights=weights)
            yield from _shortlists(model, query, history.items[rest[history.liked[rest]]], is_cold, has_content)


def _shortlists(
    model: CollaborativeModel, query: Query, liked: np.ndarray, is_cold: np.ndarray, has_content: bool
) -> Iterator[Case]:
    """One among the items that have ratings, and one among those that have only attributes, if it holds a like."""
    if not len(liked := liked[liked < len(is_cold)]):
        return
    features, size = model.features(query), min(SHORTLIST, len(is_cold))
    logits, is_liked = model.logistic.mean.astype(np.float32) @ features, np.zeros(len(is_cold), bool)
    logits[query.profile[query.profile < len(is_cold)]], is_liked[liked] = -np.inf, True
    for cold in (False, True)[: 1 + has_content]:
        if (is_cold[liked] == cold).any():
            among = np.where(is_cold == cold, logits, -np.inf)
            top = np.argpartition(-among, size - 1)[:size]
            if (hits := is_liked[top] & (is_open := among[top] > -np.inf)).any():
                yield Case(
                    features[:, top].T, hits / np.sqrt(len(liked)), is_open, strangeness(len(query.profile)), cold
                )


def fit_softmax(cases: list[Case], mean: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The most probable weights and then strangers' offsets, by damped Newton steps, and their covariance (Laplace)."""
    from threadpoolctl import threadpool_limits

    chunks = [
        [np.array(field) for field in zip(*cases[start : start + _CHUNK], strict=True)]
        for start in range(0, len(cases), _CHUNK)
    ]
    weights, precision, n_hits = mean.copy(), 1 / variances.clip(1e-12), sum(each.hits.sum() for each in cases)
    with threadpool_limits(1):  # the same sums on any number of cores
        for _ in range(30):
            gradient, curvature = -precision * (weights - mean), np.diag(precision)
            for features, hits, is_open, shares, _ in chunks:
                more_gradient, more_curvature = _derivatives(features, hits, is_open, shares, weights)
                gradient, curvature = gradient + more_gradient, curvature + more_curvature
            step = np.linalg.solve(curvature, gradient)
            weights += step / max(1, 2 * np.sqrt(step @ gradient / n_hits))
            if step @ gradient < 0.1:
                break
        covariance = np.linalg.inv(curvature)
    return weights, (covariance + covariance.T) / 2


def _derivatives(
    features: np.ndarray, hits: np.ndarray, is_open: np.ndarray, strangeness: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the log-likelihood of n cases: the gradient, and the negative Hessian."""
    gates, totals = np.column_stack([np.ones(len(hits)), strangeness]), hits.sum(axis=1, keepdims=True)
    logits = np.where(is_open, (features @ (gates @ weights.reshape(2, -1))[..., None])[..., 0], -np.inf)
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    centred = features - shares[:, None] @ features
    gradients, curvatures = (hits[:, None] @ centred)[:, 0], (centred * (shares * totals)[..., None]).mT @ centred
    blocks = np.tensordot(gates[:, :, None] * gates[:, None], curvatures, (0, 0))
    return (gates.T @ gradients).ravel(), blocks.transpose(0, 2, 1, 3).reshape(len(weights), -1)
