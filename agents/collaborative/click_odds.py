"""A Bayesian logistic model of clicks, with a part for everyone, one per user and one per item."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mocrb.agents.collaborative.browsing import SURPRISE, remembered, unseen_of
from mocrb.agents.estimators.algebra import dot, logistic32, newton_step, quadratic_form
from mocrb.agents.state.declared import Declared, Saved
from mocrb.choosing import highest
from mocrb.kernel import borrowing, kernel, vector_kernel
from mocrb.storage import Arrays

MAX_LOGIT = 12.0
ANONYMOUS = -1  # a visitor of whom nothing is kept
# The rows of a user's own model.
WEIGHTS, LAST_STEP, COVARIANCE = range(3)
# A filter that keeps up takes steps that have nothing to do with each other. If a user's steps agree by more
# than the margin, users are drifting, and the doubt that a visit adds to their weights grows.
DRIFT_MARGIN, DRIFT_RATE = 0.05, 0.01
DRIFT_BY_CHANCE = 0.1  # so far the estimate wanders among users who never change


class Priors(NamedTuple):
    """Of the F shared weights. A user's own weights cover the first few."""

    names: np.ndarray  # (F,) text
    mean: np.ndarray  # (F,)
    spread: np.ndarray  # (F,)


class Spreads(NamedTuple):
    """How far a newcomer strays from the shared weights."""

    user: np.ndarray  # the model of a user who has not been seen
    item: float

    @classmethod
    def of(cls, user: list[float], item: float) -> "Spreads":
        return cls(np.vstack([np.zeros((COVARIANCE, len(user))), np.diag(np.square(user))]), item)


class ClickOdds(Declared):
    """logit = (shared + the user's own) weights . features + the item's residual.

    Each part has its own Gaussian posterior, and an impression moves each by one Newton step, in proportion to
    its share of the uncertainty.
    """

    stored: ClassVar = {
        "features": "names",
        "shared": "shared",
        "shared_covariance": "shared_covariance",
        "item_residuals": "residuals",
        "item_information": "information",
        "drift": "drift",
    }

    def __init__(self, priors: Priors, n_own: int, n_items: int) -> None:
        self.names, self.shared, self.shared_covariance = priors.names, priors.mean.copy(), np.diag(priors.spread**2)
        self.residuals, self.information = np.zeros(n_items), np.zeros(n_items)  # the precision that clicks added
        self.drift = np.zeros(1)  # the standard deviation of a weight's change between a user's visits
        self.users: dict[int, np.ndarray] = {}
        self.n_own = n_own

    def weights(self, user: int) -> np.ndarray:
        return weights_of(self.shared, self.users[user]) if user in self.users else self.shared.copy()

    def beliefs(self, user: int, spreads: Spreads) -> Any:
        """For `to_optimistic_chances`."""
        return self.shared, self.users.get(user, spreads.user), self.residuals, self.information, spreads.item

    def learner(self, user: int, spreads: Spreads, drifts: bool) -> Any:
        """For `update_odds`."""
        own = self.users[user] if user in self.users else spreads.user.copy()
        if user != ANONYMOUS:
            self.users[user] = own
        return (
            self.shared,
            own,
            self.residuals,
            self.information,
            spreads.item,
            self.shared_covariance,
            self.drift,
            drifts,
        )

    def dump(self) -> Arrays:
        models = np.array(list(self.users.values())).reshape(-1, COVARIANCE + self.n_own, self.n_own)
        return super().dump() | {"users": np.array(list(self.users), np.int64), "user_models": models}

    def read(self, saved: Saved) -> dict[str, Any]:
        users = saved.take("users", np.int64, (None,))
        models = saved.take("user_models", np.float64, (len(users), COVARIANCE + self.n_own, self.n_own))
        return super().read(saved) | {"users": dict(zip(users.tolist(), map(np.copy, models), strict=True))}

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self.users = values["users"]


@kernel
def weights_of(shared: np.ndarray, own: np.ndarray) -> np.ndarray:
    weights = np.empty(len(shared))
    for i in range(len(shared)):
        weights[i] = shared[i] + (own[WEIGHTS, i] if i < own.shape[1] else 0.0)
    return weights


@borrowing
@vector_kernel
def _stake(beliefs: Any, noise: np.ndarray, worth: float) -> float:
    """The variance that one rating's worth of doubt about an item's rewards gives its logit."""
    shared, own, stake = beliefs[0], beliefs[1], 0.0
    for i in range(1, 1 + len(noise)):
        for j in range(1, 1 + len(noise)):
            product = (shared[i] + own[WEIGHTS, i]) * (shared[j] + own[WEIGHTS, j])
            stake += worth * (product + own[COVARIANCE + i, j]) * noise[i - 1, j - 1]
    return stake


@borrowing
@kernel
def most_optimism(beliefs: Any, of_items: np.ndarray, doubts: Any) -> float:
    """No less than `to_optimistic_chances` adds to any item's logit, beside its residual."""
    noise, worth, exploration = doubts
    stake = _stake(beliefs, noise, worth)
    return exploration * math.sqrt((stake * highest(of_items) if stake > 0 else 0.0) + beliefs[4] ** 2)


@vector_kernel
def to_optimistic_chances(
    logits: np.ndarray, beliefs: Any, items: np.ndarray, of_items: np.ndarray, doubts: Any
) -> None:
    """Add each item's residual to its logit (n,), and `exploration` standard deviations, and apply the logistic.

    An item's predicted rewards have `of_items` (n,) times `noise` (I, I) as their covariance, and showing it reveals
    them with the chance `worth`.
    """
    (_, _, residuals, information, item_spread), (noise, worth, exploration) = beliefs, doubts
    stake = _stake(beliefs, noise, worth)
    prior, optimism, one = np.float32(item_spread**2), np.float32(exploration), np.float32(1)
    if len(items) < len(residuals):
        residuals, information = residuals[items], information[items]
    for j in range(len(items)):
        variance = np.float32(stake) * of_items[j] + prior / (one + prior * np.float32(information[j]))
        logits[j] += np.float32(residuals[j]) + optimism * math.sqrt(max(variance, np.float32(0)))
    for j in range(len(logits)):
        logits[j] = logistic32(min(logits[j], np.float32(MAX_LOGIT)))


@kernel
def update_odds(
    learner: Any,
    slate: np.ndarray,
    features: np.ndarray,
    exposures: np.ndarray,
    persistence: float,
    decay: float,
    clicks: np.ndarray,
    shown: np.ndarray,
) -> np.ndarray:
    """From (F, K) `features`. Returns (K,) the chance that the model gave each item just before it learned from it."""
    shared, own, residuals, information, item_spread, shared_covariance, drift, drifts = learner
    weights, covariance, n_own = own[WEIGHTS], own[COVARIANCE:], own.shape[1]
    chances, x, scratch = np.zeros(len(slate)), np.empty(len(shared)), np.empty(len(shared))
    before, gradient = weights.copy(), np.zeros(n_own)
    for i in range(1, n_own if drifts else 1):
        covariance[i, i] += max(drift[0] - DRIFT_BY_CHANCE, 0.0) ** 2 * (covariance[i, i] > 0)
    for k in range(len(slate)):
        if not shown[k]:
            continue
        item = slate[k]
        for i in range(len(x)):
            x[i] = features[i, k]
        logit = dot(shared, x) + dot(weights, x) + residuals[item]
        chances[k] = 1 / (1 + math.exp(-min(max(logit, -MAX_LOGIT), MAX_LOGIT)))
        p, slope = remembered(chances[k], unseen_of(exposures[k], decay), persistence)
        look = (k + 1.0) ** -decay
        p, slope = p * look, slope * look
        noise = max(p * (1 - p), SURPRISE**2)
        error, curvature = (clicks[k] - p) * slope / noise, slope * slope / noise  # Fisher scoring
        of_shared, of_own = quadratic_form(shared_covariance, x), quadratic_form(covariance, x)
        of_item = item_spread**2 / (1 + item_spread**2 * information[item])
        total = of_shared + of_own + of_item
        # A surprise under great uncertainty would overshoot: no step moves a logit by more than 3.
        error /= max(1.0, abs(error) * total / (1 + curvature * total) / 3)
        part = 1 / (1 + curvature * (total - of_shared))
        newton_step(shared_covariance, shared, x, part * curvature, part * error, scratch)
        part = 1 / (1 + curvature * (total - of_own))
        newton_step(covariance, weights, x[:n_own], part * curvature, part * error, scratch)
        residuals[item] += of_item * error / (1 + curvature * total)
        information[item] += curvature / (1 + curvature * (total - of_item))
        for i in range(n_own):
            gradient[i] += error * x[i]

    length = math.sqrt(max(dot(gradient, weights) - dot(gradient, before), 0.0)) + 1e-9
    agreement = min(max(dot(gradient, own[LAST_STEP]) / length, -1.0), 1.0)
    if drifts:
        drift[0] = max(drift[0] + DRIFT_RATE * (agreement - DRIFT_MARGIN), 0.0)
    for i in range(n_own):
        own[LAST_STEP, i] = (weights[i] - before[i]) / length
    return chances
