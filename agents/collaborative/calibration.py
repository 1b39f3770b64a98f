"""Shared weights that suit one table, learned from its own ratings before there is any feedback.

Some ratings are hidden (folds.py), and the weights maximise the posterior of a conditional logit (McFadden, 1974): a
softmax over each user's shortlist, in which each hidden like counts 1 / sqrt(that user's hidden likes). Its curvature
gives the weights' covariance, so feedback can move them only as far as it outweighs the table.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from mocrb.agents.collaborative.cases import Case, FoldModel, has_content
from mocrb.agents.collaborative.folds import cutoffs, random_folds, windows_of
from mocrb.agents.collaborative.model import CollaborativeModel

ENOUGH_CASES, MOST_RATINGS = 5_000, 500_000  # when to stop making folds
PRECISION_PER_RATING = 0.5  # of an item's residual
TOP_INTEREST = 0.05  # a guess at p for the median item of a top ten, which the first feedback corrects
_CHUNK = 256  # cases at a time


def calibrate(model: CollaborativeModel) -> None:
    logistic, rng = model.logistic, np.random.default_rng(0)
    # An item's ratings have shown what clicks would otherwise have to.
    logistic.precisions = PRECISION_PER_RATING * model.aspects.means.totals.counts
    cases: list[Case] = []
    for fold_model in _fold_models(model, rng):
        cases += fold_model.cases()
        if len(cases) >= ENOUGH_CASES:
            break
    if not cases:
        return
    prior = (each.reshape(len(cases[0].gates), -1) for each in (logistic.mean, logistic.covariance.diagonal()))
    weights, logistic.covariance = fit_softmax(cases, *prior)
    if warm := [each for each in cases if not each.is_cold]:
        weights[:, logistic.names.index("intercept")] += _intercepts(warm, weights)
    logistic.mean = weights.ravel()


def _fold_models(model: CollaborativeModel, rng: np.random.Generator) -> Iterator[FoldModel]:
    """Many rough windows teach more than a few exact ones, so the windows share the effort of one fit."""
    problem, n_folds = model.problem, math.ceil(MOST_RATINGS / max(len(model.problem.history), 1))
    if "dated" in model.uses:
        effort, folds = 1 / max(min(n_folds, len(cutoffs(problem.history))), 1), windows_of(problem, rng)
    else:
        effort, folds = 1.0, random_folds(problem, rng, has_content(model))
    return (FoldModel(model, fold, rng, effort) for fold in itertools.islice(folds, n_folds))


def _intercepts(cases: list[Case], weights: np.ndarray) -> np.ndarray:
    """A softmax says nothing of them, so a regression on the gates brings every kind of user to `TOP_INTEREST`."""
    gates = np.array([each.gates for each in cases])
    logits = [
        np.where(each.is_open, each.features @ own, np.nan) for each, own in zip(cases, gates @ weights, strict=True)
    ]
    levels = -np.nanmedian(np.sort(-np.array(logits))[:, :10], axis=1)
    penalty = np.diag(np.arange(len(weights)) > 0)  # on the offsets, of which a table may say nothing
    return np.linalg.solve(gates.T @ gates + penalty, gates.T @ (np.log(TOP_INTEREST) - levels))


def fit_softmax(cases: list[Case], mean: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The most probable (gates, F) weights, by damped Newton steps, and their covariance (Laplace)."""
    chunks = [
        [np.array(field) for field in zip(*cases[start : start + _CHUNK], strict=True)]
        for start in range(0, len(cases), _CHUNK)
    ]
    weights, precision, n_hits = mean.copy(), 1 / variances.ravel().clip(1e-12), sum(each.hits.sum() for each in cases)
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
    logits = np.where(is_open, (features @ (gates @ weights).astype(features.dtype)[..., None])[..., 0], -np.inf)
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    centred = features - shares[:, None] @ features
    gradients, curvatures = (hits[:, None] @ centred)[:, 0], (centred * (shares * totals)[..., None]).mT @ centred
    blocks = np.tensordot(gates[:, :, None] * gates[:, None], curvatures, (0, 0))
    return (gates.T @ gradients).ravel(), blocks.transpose(0, 2, 1, 3).reshape(weights.size, -1)
