"""Position bias and repeat clicks: how a user's interest p in an item becomes a click.

    P(click at rank k) = k^-decay ((1 - |rho|) p + |rho| v)

This is the position-based model (Craswell et al., WSDM 2008), with a persistence rho. At 1, a user's verdict on an item
stands for good; at 0, each visit is a fresh draw; at -1, nothing is clicked twice. v is the probability of a click
under a standing verdict. After a click it is 1, or 0 if rho < 0. Before one it is p u / (p u + 1 - p) by Bayes' rule,
where u is the probability that the user examined none of the item's earlier showings.

rho and the decay are the likeliest point of a grid. Each user's share of its log-likelihood is capped.

A click may be reported after its showing was learned from as a miss. It then takes the place of that miss.
"""

import math
from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.query import ANONYMOUS, Impressions, Query
from mocrb.agents.estimators.visits import Visits, place_of
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import in_place, kernel, vector_kernel
from mocrb.limits import MAX_SLATE_SIZE
from mocrb.storage import Arrays

PERSISTENCES = np.array([1, 0.95, 0.85, 0.7, 0.5, 0.3, 0.15, 0.05, 0, -0.5, -1])
DECAYS = np.array([0, 0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2])
_DECAY_AT, _PERSISTENCE_AT = (each.ravel() for each in np.meshgrid(DECAYS, PERSISTENCES))  # by point of the grid
_EXAMINED = np.arange(1.0, MAX_SLATE_SIZE + 1)[:, None] ** -_DECAY_AT  # by rank and point
PRIOR_PERSISTENCE, PRIOR_DECAY = 0.15, 1.0  # as on a web page, where a miss says little
PRIOR_LEAD, USER_CAP = 5.0, 4.0  # in nats. No user, or id that many share, can outweigh the prior alone
LEAST_PROBABILITY = 1e-4  # of any outcome
SCALE_RATE = 0.01
CLICKED = 2.0  # in the place of an exposure
LAPSE = 5.0  # expected examinations without a click, after which the user's earlier click no longer stands


class ClickModel(Declared):
    """A pair's exposure is CLICKED, or else the probability of an examination so far if the decay were 1.

    `unexamined` turns that into u under any decay, so that the memory of pairs follows what is learned of the decay.
    Beside its exposure, a pair has the sum of 1 / rank over its showings since its last click.
    """

    stored: ClassVar = {name: name for name in ("log_likelihoods", "odds_scales", "exposures")}
    stored |= {name: name for name in ("n_shown", "n_revealed", "n_misses", "n_revealed_misses")}

    def __init__(self, problem: Problem) -> None:
        is_prior = (_PERSISTENCE_AT == PRIOR_PERSISTENCE) * 1.0 + (_DECAY_AT == PRIOR_DECAY)
        # Certainty needs more evidence, since it stops the trials that could refute it.
        self.log_likelihoods = PRIOR_LEAD * (is_prior - _PERSISTENCE_AT**2)
        # Interest is learned under the likeliest point, which would thus fit best for ever. So each point has a factor
        # of its own on the odds.
        self.odds_scales = np.ones(self.log_likelihoods.shape)
        self.users: dict[int, np.ndarray] = {}  # each user's log-likelihoods, less their highest
        self.exposures = Visits(problem, width=2)
        self.n_shown = self.n_revealed = self.n_misses = self.n_revealed_misses = 0
        self._choose_likeliest()

    def revise(self, query: Query, interests: np.ndarray) -> None:
        """Turn (n,) p into the probabilities of a click if examined, given the user's past. The items must ascend."""
        past, count = query.past
        if count and self.persistence:
            _revise(interests, query.items, query.is_whole, past, count, self.persistence, self.decay)

    @property
    def misses_reveal(self) -> bool:
        """Whether items that are not clicked reveal their rewards too."""
        return self.n_revealed_misses > 0.9 * self.n_misses + 5

    def note(
        self,
        user: int,
        items: np.ndarray,
        ranks: np.ndarray,
        clicks: np.ndarray,
        rewards: np.ndarray,
        revealed: np.ndarray,
        late: np.ndarray,
    ) -> Impressions:
        """Count and remember the n items that were shown."""
        n_late = int(np.count_nonzero(late))
        self.n_shown += len(items) - n_late
        self.n_revealed += int(np.count_nonzero(revealed))
        # A model that was deployed between a page and its late click never counted that miss.
        self.n_misses = max(self.n_misses + len(items) - int(np.count_nonzero(clicks)) - n_late, 0)
        self.n_revealed_misses += int(np.count_nonzero(revealed > clicks))
        exposures, ignored, misses_reveal = np.zeros(len(items)), np.zeros(len(items)), self.misses_reveal
        if user != ANONYMOUS:
            _expose(*self.exposures.columns(user, items, ranks >= 0), ranks, clicks, late, exposures, ignored)
        # A repeated click reveals the same review again, unless every showing reveals one.
        is_new = exposures != CLICKED
        new_rewards = revealed if misses_reveal else revealed & is_new
        return Impressions(
            items, ranks, clicks, rewards, revealed,
            exposures, ignored, late, clicks & is_new, new_rewards, misses_reveal,
        )  # fmt: skip

    def expected(self, shown: Impressions, interests: np.ndarray) -> np.ndarray:
        """(n,) the probabilities of the clicks."""
        return _expected(interests, shown.exposures, shown.ranks, self.persistence, self.decay)

    @staticmethod
    def surprises(shown: Impressions, expected: np.ndarray) -> np.ndarray:
        """(n,) first clicks less their probabilities, which count for at most a half: a site may report only clicks."""
        return (shown.clicks - np.minimum(expected, 0.5) * ~shown.late) * (shown.exposures != CLICKED)

    def learn(self, user: int, impressions: Impressions, interests: np.ndarray) -> None:
        if user not in self.users:
            self.users[user] = np.zeros(self.log_likelihoods.shape, np.float32)
        _weigh(
            self.log_likelihoods, self.users[user], self.odds_scales, interests,
            impressions.exposures, impressions.ranks, impressions.clicks, impressions.late, impressions.weight,
        )  # fmt: skip
        self._choose_likeliest()

    def has_clicked(self, user: int, item: int) -> bool:
        (items, exposures, _), count = self.exposures.of(user)
        return bool((exposures[:count][items[:count] == item] == CLICKED).any())

    def forget(self, users: set[int]) -> None:
        for user in sorted(users):
            self.exposures.tables.pop(user, None)
            self.log_likelihoods -= np.maximum(self.users.pop(user, 0), -USER_CAP)
        self._choose_likeliest()

    def dump(self) -> Arrays:
        own = np.array(list(self.users.values()), np.float32).reshape(-1, *self.log_likelihoods.shape)
        return super().dump() | {"users": np.array(list(self.users), np.int64), "user_log_likelihoods": own}

    def read(self, saved: Saved) -> dict[str, Any]:
        users = saved.take("users", np.int64, (None,))
        own = saved.take("user_log_likelihoods", np.float32, (len(users), *self.log_likelihoods.shape))
        return super().read(saved) | {"users": dict(zip(users.tolist(), map(np.copy, own), strict=True))}

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self.users = values["users"]
        self._choose_likeliest()

    def _choose_likeliest(self) -> None:
        point = self.log_likelihoods.argmax()
        self.persistence, self.decay = _PERSISTENCE_AT.item(point), _DECAY_AT.item(point)


@kernel
def unexamined(exposure: float, decay: float) -> float:
    """u, or CLICKED. It is exact for one showing, and for the decays 0 and 1."""
    if exposure == CLICKED or exposure == 0:
        return exposure or 1.0
    return 0.0 if decay == 0 else 1 - (exposure if decay == 1 else exposure**decay)


@vector_kernel
def click_if_examined(p: float, u: float, persistence: float) -> tuple[float, float]:
    """The probability of a click, and its derivative in the logit of p."""
    fresh, v = 1 - abs(persistence), p * u / (p * u + 1 - p)
    v = 1.0 * (persistence > 0) if u == CLICKED else v
    return fresh * p + (1 - fresh) * v, fresh * p * (1 - p) + (1 - fresh) * v * (1 - v)


@kernel
def _expected(
    interests: np.ndarray, exposures: np.ndarray, ranks: np.ndarray, persistence: float, decay: float
) -> np.ndarray:
    expected = np.empty(len(ranks))
    for n, rank in enumerate(ranks):
        q = (rank + 1.0) ** -decay * click_if_examined(interests[n], unexamined(exposures[n], decay), persistence)[0]
        expected[n] = min(max(q, 1e-9), 1 - LEAST_PROBABILITY)
    return expected


@in_place
@kernel
def _revise(
    interests: np.ndarray,
    items: np.ndarray,
    is_whole: bool,
    past: np.ndarray,
    count: int,
    persistence: float,
    decay: float,
) -> None:
    shown, exposures, ignored = past
    for step in range(count if is_whole else len(items)):
        column, j = (step, int(shown[step])) if is_whole else (place_of(past, count, items[step]), step)
        if column < count and shown[column] == items[j]:
            exposure = 1.0 if exposures[column] == CLICKED and ignored[column] > LAPSE else exposures[column]
            revised, _ = click_if_examined(interests[j], unexamined(exposure, decay), persistence)
            # A trace of p keeps an order among certain clicks, and among certain misses.
            interests[j] = revised + 1e-4 * interests[j]


@in_place
@kernel
def _expose(
    past: np.ndarray,
    columns: np.ndarray,
    ranks: np.ndarray,
    clicks: np.ndarray,
    late: np.ndarray,
    earlier: np.ndarray,
    earlier_ignored: np.ndarray,
) -> None:
    _, exposures, ignored = past
    for n, column in enumerate(columns):
        before, passed, look = exposures[column], ignored[column], 1 / (ranks[n] + 1)
        if late[n]:  # take the miss back. At the first rank it has erased the exposure, which the sum then bounds
            passed = passed - look if passed > look + 1e-9 else 0.0
            if before != CLICKED:
                before = min(max(before - look, 0.0) / (1 - look) if ranks[n] else 1.0, passed)
        earlier[n], earlier_ignored[n] = before, passed
        exposures[column] = CLICKED if clicks[n] or before == CLICKED else before + (1 - before) / (ranks[n] + 1)
        ignored[column] = 0.0 if clicks[n] else passed + look


@vector_kernel
def _weigh(
    total: np.ndarray,
    own: np.ndarray,
    odds_scales: np.ndarray,
    interests: np.ndarray,
    exposures: np.ndarray,
    ranks: np.ndarray,
    clicks: np.ndarray,
    late: np.ndarray,
    weight: float,
) -> None:
    """Add one list's log-likelihood at each point of the grid to the user's `own`, and replace their capped share of
    the `total`. It also moves `odds_scales` a step towards their best fit."""
    n_points = len(_PERSISTENCE_AT)
    logs, likelihoods, errors = np.zeros(n_points), np.ones(n_points), np.zeros(n_points)
    us = np.empty(n_points)
    for n, rank in enumerate(ranks):
        for column in range(len(DECAYS)):
            u = unexamined(exposures[n], DECAYS[column])
            for row in range(len(PERSISTENCES)):
                us[row * len(DECAYS) + column] = u
        examined, interest, click = _EXAMINED[min(rank, len(_EXAMINED) - 1)], interests[n], clicks[n]
        for point in range(n_points):
            odds = interest * odds_scales[point]
            q = examined[point] * click_if_examined(odds / (odds + 1 - interest), us[point], _PERSISTENCE_AT[point])[0]
            likelihoods[point] *= max(q if click else 1 - q, LEAST_PROBABILITY)
            errors[point] += click - q
            if late[n]:
                likelihoods[point] /= max(1 - q, LEAST_PROBABILITY)
                errors[point] += q
        if n % 32 == 31 or n == len(ranks) - 1:  # a product of few enough terms not to underflow
            for point in range(n_points):
                logs[point] += weight * math.log(likelihoods[point])
                likelihoods[point] = 1
    top = -np.inf
    for point in range(n_points):
        top = max(top, own[point] + logs[point])
    for point in range(n_points):
        total[point] -= max(own[point], -USER_CAP)
        own[point] += logs[point] - top
        total[point] += max(own[point], -USER_CAP)
        step = weight * SCALE_RATE * min(max(errors[point], -10.0), 10.0)
        odds_scales[point] = min(max(odds_scales[point] * (1 + step), 0.01), 100.0)
