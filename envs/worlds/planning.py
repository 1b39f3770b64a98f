"""The oracles of `RetentionRanking-v0`. They know the guest's weights and trust, and the hotels' held-out reviews.

Once the weights are known, a guest is a Markov decision process in trust x and visit t. With weights w of the three
returns, and p(x) the probability of returning,

    C_t(x) = p(x) (w_retention + gamma V_t+1(x))                       what is still to come after visit t
    q(hotel) = w_revenue price + w_stars E[stars] + E[C_t(x after the stay)]
    V_t(x) = E[the worth of the best list of the candidates, given q and C_t(x after no booking)]

Dynamic programming solves this backwards for each new guest, with three approximations: trust lies on a grid, the
candidates are sampled, and a stay's utility is its hotel's mean plus or minus one standard deviation.
"""

from typing import Any, NamedTuple

import numpy as np

from mocrb import InputError, Observation
from mocrb.assortment import best_assortment
from mocrb.choosing import filler
from mocrb.envs.ranking import RankingEnv
from mocrb.envs.returns import episode_returns
from mocrb.envs.worlds.base import World
from mocrb.envs.worlds.guest_model import (
    RETENTION,
    RETURNS,
    REVENUE,
    STARS,
    Behaviour,
    attraction,
    return_probability,
    trust_after_miss,
    trust_after_stay,
)
from mocrb.kernel import kernel

MAX_TRUST = 2.0  # the grid's ends. Beyond them, values are those of the ends
# From revenue alone to stars alone, and then retention. A visit has about 1 of revenue, 3 stars and 1 of retention.
FRONT_WEIGHTS = ((1, 0, 0), (1, 0.1, 0), (1, 0.25, 0), (1, 0.6, 0), (0, 1, 0), (1, 0, 2), (0, 0, 1))


class Prospects(NamedTuple):
    """What each hotel would be to one guest. Each is (A,)."""

    appeal: np.ndarray  # the utility of its mean ratings in the history, by which the guest chooses
    utility: np.ndarray  # the mean over its held-out reviews
    deviation: np.ndarray  # their standard deviation
    reward: np.ndarray  # weighted and expected, of booking it


class Oracle:
    """Shows the list with the highest expected return. It acts as an agent does, in one environment.

    :param env: a `RetentionRanking-v0`.
    :param gamma: the discount. 0 makes the myopic oracle, and 1 the planning oracle.
    :param weights: of revenue, stars and retention.
    :param levels: the points of the grid of trust.
    :param samples: the sets of candidates that are drawn for each visit of a plan.
    """

    def __init__(
        self, env: Any, gamma: float = 1.0, weights: Any = (1, 0, 0), levels: int = 17, samples: int = 3
    ) -> None:
        self.episodes, self.world = env.unwrapped.episodes, env.unwrapped.world
        self.gamma, self.weights, self.levels = float(gamma), np.array(weights, float), levels
        rng, n_visits = np.random.default_rng(0), self.world.options.max_visits
        shape = n_visits, samples if gamma else 0, self.world.n_candidates
        offers = [rng.choice(self.episodes.n_items, shape[2], replace=False) for _ in range(shape[0] * shape[1])]
        self.offers = np.array(offers, np.int64).reshape(shape)
        self.guest = None  # the key of the episode that `to_come` was planned for

    def act(self, obs: Observation) -> np.ndarray:
        state, world = self.episodes.state, self.world
        if state.keys[0] != self.guest:
            self.guest, self.prospects = state.keys[0], self._prospects(self.episodes.guests.weights[0])
            model = self.prospects, world.behaviour, world.examination
            self.to_come = _plan(*model, self.offers, self.levels, self.weights[RETENTION], self.gamma)
        to_come = self.to_come[min(state.trials[0], len(self.to_come) - 1)]
        hotels, trust = obs["candidates"][obs["available"][obs["candidates"]] > 0], self.episodes.guests.trust[0]
        return _best_list(self.prospects, world.behaviour, world.examination, hotels, trust, to_come)

    def _prospects(self, guest: np.ndarray) -> Prospects:
        hotels = self.world.hotels

        def by_hotel(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, hotels.start[:-1]) / np.diff(hotels.start)

        stays = hotels.standardised @ guest
        utility, reward = by_hotel(stays), self.weights[REVENUE] * hotels.prices
        if self.weights[STARS]:
            reward += self.weights[STARS] * by_hotel(expected_stars(self.world.options, stays))
        return Prospects(hotels.means @ guest, utility, np.sqrt((by_hotel(stays**2) - utility**2).clip(0)), reward)


def pareto_front(world: World, gamma: float, weights: Any, episodes: int) -> list[np.ndarray]:
    import moocore

    weights = np.array(FRONT_WEIGHTS if weights is None else weights, float, ndmin=2)
    if weights.shape[1:] != (len(RETURNS),) or not (weights.size and np.isfinite(weights).all()):
        raise InputError(f"weights must be rows of {len(RETURNS)} finite numbers: {', '.join(RETURNS)}")
    if not (0 <= gamma <= 1 and episodes >= 1):
        raise InputError(f"gamma must be from 0 to 1 and episodes at least 1, not {gamma} and {episodes}")
    options: dict[str, Any] = vars(world.options) | {"vector_reward": True, "observation": "compact"}
    env = RankingEnv(type(world), **options)
    returns = [episode_returns(env, Oracle(env, gamma, each).act, episodes, gamma=gamma) for each in weights]
    return list(moocore.filter_dominated(np.mean(returns, axis=1), maximise=True))


def expected_stars(options: Any, utilities: np.ndarray) -> np.ndarray:
    """One star, and another for each half-way point that the unrounded stars pass."""
    from scipy.special import ndtr

    leads = options.usual_stars + utilities - np.arange(1.5, 5)[:, None]
    return 1 + ndtr(leads / max(options.star_noise, 1e-9)).sum(axis=0)


@kernel
def _at(values: np.ndarray, trust: float) -> float:
    """Linear interpolation on the grid."""
    place = min(max((trust + MAX_TRUST) / (2 * MAX_TRUST), 0.0), 1.0) * (len(values) - 1)
    below = min(int(place), len(values) - 2)
    return values[below] + (place - below) * (values[below + 1] - values[below])


@kernel
def _attractions(prospects: Prospects, behaviour: Behaviour, hotels: np.ndarray) -> np.ndarray:
    attractions = np.empty(len(hotels))
    for place in range(len(hotels)):
        attractions[place] = attraction(behaviour, prospects.appeal[hotels[place]])
    return attractions


@kernel
def _fill_values(
    values: np.ndarray,
    prospects: Prospects,
    behaviour: Behaviour,
    hotels: np.ndarray,
    trust: float,
    to_come: np.ndarray,
) -> float:
    """Write q of each of `hotels` to `values`, and return that of no booking."""
    for place in range(len(hotels)):
        utility, deviation = prospects.utility[hotels[place]], prospects.deviation[hotels[place]]
        worse = _at(to_come, trust_after_stay(behaviour, trust, utility - deviation))
        better = _at(to_come, trust_after_stay(behaviour, trust, utility + deviation))
        values[place] = prospects.reward[hotels[place]] + (worse + better) / 2
    return _at(to_come, trust_after_miss(behaviour, trust))


@kernel
def _plan(
    prospects: Prospects,
    options: np.ndarray,
    examination: np.ndarray,
    offers: np.ndarray,
    levels: int,
    retention_weight: float,
    gamma: float,
) -> np.ndarray:
    """(visits, levels) C. `offers` are (visits, samples, candidates)."""
    n_visits, n_samples, n_candidates = offers.shape
    to_come, values, places = np.zeros((n_visits, levels)), np.empty(n_candidates), np.empty(len(examination), np.int64)
    behaviour, worths = options[0], np.empty(levels)
    for visit in range(n_visits - 1, 0, -1):
        worths[:] = 0
        for hotels in offers[visit]:
            attractions = _attractions(prospects, behaviour, hotels)
            for level in range(levels):
                trust = MAX_TRUST * (2 * level / (levels - 1) - 1)
                null_value = _fill_values(values, prospects, behaviour, hotels, trust, to_come[visit])
                worths[level] += best_assortment(attractions, values, null_value, examination, places) / n_samples
        for level in range(levels):
            probability = return_probability(behaviour, MAX_TRUST * (2 * level / (levels - 1) - 1))
            to_come[visit - 1, level] = probability * (retention_weight + gamma * worths[level])
    return to_come


@kernel
def _best_list(
    prospects: Prospects,
    options: np.ndarray,
    examination: np.ndarray,
    hotels: np.ndarray,
    trust: float,
    to_come: np.ndarray,
) -> np.ndarray:
    behaviour, values, slate = options[0], np.empty(len(hotels)), np.empty(len(examination), np.int64)
    null_value = _fill_values(values, prospects, behaviour, hotels, trust, to_come)
    best_assortment(_attractions(prospects, behaviour, hotels), values, null_value, examination, slate)
    for k in range(len(slate)):
        slate[k] = hotels[slate[k]] if k < len(hotels) else filler(slate, k)
    return slate
