"""A Bayesian logistic model of interest, with weights for everyone, each user's around them, and a residual per item.

    p = g((w + s'd + w_user)' x + e_item)

In an extended model, d holds two offsets of the weights, which are learned as a part of w. A user who has rated or
clicked m items has the first times 1 - log(m) / log(16), or none from 16 items on. A stranger has both.

w, each w_user and each e_item have Gaussian posteriors. An impression updates all three by one step of an extended
Kalman filter, after which they are taken as independent again (the decoupled filter of Gomez-Uribe and Karrer, 2021).
With the predicted probability of a click q, and its derivative q' in the logit:

    error = (click - q) q' / (q (1 - q)),    curvature = q'^2 / (q (1 - q)),    S = the variance of the logit
    mean += C x error / (1 + curvature S),    C -= C x x' C curvature / (1 + curvature S)

No step moves the logit by more than 3. A page's weight (trust.py) multiplies the error and the curvature of w and
e_item. A late click has the error of a click less that of a miss, and no curvature, since the miss has brought that.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mocrb.agents.collaborative.click_model import LEAST_PROBABILITY, ClickModel, click_if_examined, unexamined
from mocrb.agents.collaborative.features.block import Feature
from mocrb.agents.collaborative.query import ANONYMOUS, Impressions, Query
from mocrb.agents.estimators.algebra import dot, logistic32, newton_step, quadratic_form
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import in_place, kernel, vector_kernel
from mocrb.storage import Arrays

MAX_LOGIT, MAX_STEP = 12.0, 3.0
OFFSETS = {"newcomer": 1.4, "stranger": 0.7}  # the standard deviations of their priors, over that of the weight
REGULAR = 16  # items, from which on a user has no offset
_GATES = np.array([(1, 1 - math.log(m or 1, REGULAR), m == 0) for m in range(REGULAR + 1)])
# The steps of a filter that keeps up are uncorrelated. While a user's successive steps correlate by more than the
# margin, users are drifting, and the process noise grows.
DRIFT_MARGIN, DRIFT_RATE = 0.05, 0.01
DRIFT_FLOOR = 0.1  # so far the estimate wanders among users who never change


class UserPosterior(NamedTuple):
    mean: np.ndarray  # (P,) of w_user, for the P personal features
    last_step: np.ndarray  # (P,) of the mean, normalised
    covariance: np.ndarray  # (P, P)


class Prior(NamedTuple):
    """Of a user and an item that have not been seen."""

    user: UserPosterior
    item_variance: float

    @classmethod
    def of(cls, user_deviations: np.ndarray, item_deviation: float) -> Prior:
        zeros = np.zeros(len(user_deviations))
        return cls(UserPosterior(zeros, zeros, np.diag(user_deviations**2)), item_deviation**2)


class Noise(NamedTuple):
    """Of m personal features that are only estimated. For item j, their covariance is scale variances[j] matrix."""

    places: np.ndarray  # (m,) among the personal features
    matrix: np.ndarray  # (m, m)
    variances: np.ndarray  # (n,) float32
    scale: float


class LogisticModel(Declared):
    """Weights are stored by their features' names. A feature that a file lacks starts at its prior."""

    stored: ClassVar = {"item_residuals": "residuals", "item_precisions": "precisions", "drift": "drift"}

    def __init__(
        self, features: Sequence[Feature], personal: Sequence[int], prior: Prior, n_items: int, has_offsets: bool
    ) -> None:
        offsets = [
            Feature(f"{each.name} ({kind})", 0.0, factor * each.deviation)
            for kind, factor in OFFSETS.items()
            for each in features
            if has_offsets
        ]
        self.features, self.has_offsets, self._prior = [*features, *offsets], has_offsets, prior
        self.names = [each.name for each in self.features]
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"two features have one name among {', '.join(self.names)}")
        self.personal = np.array(personal, np.int64)  # the features that each user has a weight for
        self.drifting = np.array([features[place].drifts for place in personal], bool)
        self.mean, self.covariance = _shared_prior(self.features)  # of w, and then of each offset
        self.users: dict[int, UserPosterior] = {}
        self.residuals, self.precisions = np.zeros(n_items), np.zeros(n_items)  # the latter is what evidence added
        self.drift = 0.0  # the standard deviation of a weight's change between a user's visits, and DRIFT_FLOOR

    def gates(self, n_items: int) -> np.ndarray:
        """The factors of w and of each offset, for a user who has rated or clicked that many items."""
        return _GATES[min(n_items, REGULAR), : None if self.has_offsets else 1]

    def shared_weights(self, n_items: int) -> np.ndarray:
        """(F,) the mean of w + s'd."""
        return self.weights(ANONYMOUS, n_items)

    def weights(self, user: int, n_items: int = REGULAR) -> np.ndarray:
        """(F,) the mean of w + s'd + w_user."""
        own = self.users.get(user, self._prior.user).mean
        return _gated(self.mean, self.gates(n_items), self.personal, own)

    def interests(self, query: Query, x: np.ndarray) -> np.ndarray:
        """(n,) p from (F, n) features, without the user's own weights, which would come to excuse a crawler."""
        logits = self.shared_weights(len(query.profile)) @ x + self.residuals[query.items]
        return (1 + np.tanh(logits / 2)) / 2

    def optimistic(
        self, query: Query, weights: np.ndarray, logits: np.ndarray, noise: Noise, prior: Prior, alpha: float
    ) -> None:
        """Turn the (n,) `weights` @ x of ascending items into p at `alpha` standard deviations above the mean logit."""
        own, residuals, precisions = self.users.get(query.visitor.user, prior.user), self.residuals, self.precisions
        if len(items := query.items) < len(residuals):
            residuals, precisions = residuals.take(items), precisions.take(items)
        _optimistic(
            weights, self.personal, own.covariance, residuals, precisions, prior.item_variance, logits, noise, alpha
        )

    def learn(self, query: Query, x: np.ndarray, shown: Impressions, clicks: ClickModel, prior: Prior) -> np.ndarray:
        """From (F, n) features. Returns (n,) p as it was just before each impression was learned from."""
        own = self.users.get(user := query.visitor.user) or UserPosterior(*map(np.copy, prior.user))
        if user != ANONYMOUS:
            self.users[user] = own
        # Only where misses reveal rewards are a user's weights known well enough to see them change.
        if shown.misses_reveal and self.drift > DRIFT_FLOOR:
            drifting = self.drifting & (own.covariance.diagonal() > 0)
            own.covariance.flat[:: len(drifting) + 1] += (self.drift - DRIFT_FLOOR) ** 2 * drifting
        if self.has_offsets:
            x = (self.gates(len(query.profile))[:, None, None] * x).astype(np.float32).reshape(len(self.mean), -1)
        interests, agreement = _update(
            self.mean, self.covariance, self.personal, own, self.residuals, self.precisions, prior.item_variance,
            x, shown.items, shown.ranks, shown.clicks,
            shown.late, shown.exposures, shown.weight, clicks.persistence, clicks.decay,
        )  # fmt: skip
        if shown.misses_reveal:
            self.drift = max(self.drift + DRIFT_RATE * (agreement - DRIFT_MARGIN), 0.0)
        return interests

    def dump(self) -> Arrays:
        names, state = np.array(self.names), super().dump() | {"mean": self.mean, "covariance": self.covariance}
        for field, like in self._prior.user._asdict().items():
            state[f"user_{field}"] = np.reshape(
                [getattr(each, field) for each in self.users.values()], (-1, *like.shape)
            )
        users = np.array(list(self.users), np.int64)
        return state | {"features": names, "user_features": names[self.personal], "users": users}

    def read(self, saved: Saved) -> dict[str, Any]:
        values, users = super().read(saved), saved.take("users", np.int64, (None,))
        shared = _places(saved, "features", self.names)
        own = _places(saved, "user_features", [self.names[place] for place in self.personal])
        for name, prior in zip(("mean", "covariance"), _shared_prior(self.features), strict=True):
            values[name] = _by_name(saved, name, shared, prior)
        fields = [
            _by_name(saved, f"user_{field}", own, prior, len(users))
            for field, prior in self._prior.user._asdict().items()
        ]
        return values | {"users": dict(zip(users.tolist(), map(UserPosterior, *fields, strict=True), strict=True))}

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self.mean, self.covariance, self.users = values["mean"], values["covariance"], values["users"]


def _shared_prior(features: Sequence[Feature]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of w."""
    return np.array([each.mean for each in features], float), np.diag([float(each.deviation) ** 2 for each in features])


def _places(saved: Saved, name: str, names: list[str]) -> list[int]:
    """Where each stored name is among today's."""
    stored = saved.take(name, str, (None,)).tolist()
    saved.require(set(stored) <= set(names) and len(set(stored)) == len(stored), name, "names other weights")
    return list(map(names.index, stored))


def _by_name(saved: Saved, name: str, places: list[int], prior: np.ndarray, *first_axis: int) -> np.ndarray:
    """The prior, with the stored values in their places along each of its axes."""
    result, index = (
        np.array(np.broadcast_to(prior, (*first_axis, *prior.shape)), order="C"),
        np.ix_(*[places] * prior.ndim),
    )
    result[(..., *index)] = saved.take(name, np.float64, (*first_axis, *[len(places)] * prior.ndim))  # type: ignore[index]
    return result


@kernel
def _gated(mean: np.ndarray, gates: np.ndarray, personal: np.ndarray, own: np.ndarray) -> np.ndarray:
    weights = np.zeros(len(mean) // len(gates))
    for n, gate in enumerate(gates):
        for place in range(len(weights)):
            weights[place] += gate * mean[n * len(weights) + place]
    for i, place in enumerate(personal):
        weights[place] += own[i]
    return weights


@in_place
@vector_kernel
def _optimistic(
    weights: np.ndarray,
    personal: np.ndarray,
    user_covariance: np.ndarray,
    residuals: np.ndarray,
    precisions: np.ndarray,
    item_variance: float,
    logits: np.ndarray,
    noise: Noise,
    alpha: float,
) -> None:
    of_noise = 0.0
    for row, i in enumerate(noise.places):
        for column, j in enumerate(noise.places):
            second_moment = weights[personal[i]] * weights[personal[j]] + user_covariance[i, j]
            of_noise += second_moment * noise.matrix[row, column]
    scale, prior, one = np.float32(noise.scale * of_noise), np.float32(item_variance), np.float32(1)
    for j in range(len(logits)):
        variance = scale * noise.variances[j] + prior / (one + prior * np.float32(precisions[j]))
        logits[j] += np.float32(residuals[j]) + np.float32(alpha) * math.sqrt(max(variance, np.float32(0)))
    for j in range(len(logits)):
        logits[j] = logistic32(min(logits[j], np.float32(MAX_LOGIT)))


@kernel
def _update(
    mean: np.ndarray,
    covariance: np.ndarray,
    personal: np.ndarray,
    user: UserPosterior,
    residuals: np.ndarray,
    precisions: np.ndarray,
    item_variance: float,
    features: np.ndarray,
    items: np.ndarray,
    ranks: np.ndarray,
    clicks: np.ndarray,
    late: np.ndarray,
    exposures: np.ndarray,
    weight: float,
    persistence: float,
    decay: float,
) -> tuple[np.ndarray, float]:
    """Returns each impression's p, and the correlation of the user's step with their last one."""
    interests, x, scratch = np.empty(len(items)), np.empty(len(mean)), np.empty(len(mean))
    own_x, before, gradient = np.empty(len(personal)), user.mean.copy(), np.zeros(len(personal))
    for n in range(len(items)):
        item = items[n]
        for i in range(len(x)):
            x[i] = features[i, n]
        for i in range(len(own_x)):
            own_x[i] = x[personal[i]]
        logit = dot(mean, x) + dot(user.mean, own_x) + residuals[item]
        interests[n] = 1 / (1 + math.exp(-min(max(logit, -MAX_LOGIT), MAX_LOGIT)))
        q, slope = click_if_examined(interests[n], unexamined(exposures[n], decay), persistence)
        examined = (ranks[n] + 1.0) ** -decay
        q, slope = q * examined, slope * examined
        noise = max(q * (1 - q), LEAST_PROBABILITY**2)
        error, curvature = (clicks[n] - q) * slope / noise, slope * slope / noise
        error, counted = (slope / noise, 0.0) if late[n] else (error, curvature)
        of_shared, of_user = quadratic_form(covariance, x), quadratic_form(user.covariance, own_x)
        of_item = item_variance / (1 + item_variance * precisions[item])
        total = of_shared + of_user + of_item
        error /= max(1.0, abs(error) * total / (1 + curvature * total) / MAX_STEP)
        # To each part, the variance of the other two is noise.
        share = weight / (1 + curvature * (total - of_shared))
        newton_step(covariance, mean, x, share * counted, share * error, scratch)
        share = 1 / (1 + curvature * (total - of_user))
        newton_step(user.covariance, user.mean, own_x, share * counted, share * error, scratch)
        residuals[item] += weight * of_item * error / (1 + curvature * total)
        precisions[item] += weight * counted / (1 + curvature * (total - of_item))
        for i in range(len(gradient)):
            gradient[i] += error * own_x[i]

    length = math.sqrt(max(dot(gradient, user.mean) - dot(gradient, before), 0.0)) + 1e-9
    agreement = min(max(dot(gradient, user.last_step) / length, -1.0), 1.0)
    for i in range(len(user.last_step)):
        user.last_step[i] = (user.mean[i] - before[i]) / length
    return interests, agreement
