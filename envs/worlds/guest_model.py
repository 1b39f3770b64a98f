"""The modelled guests of `RetentionRanking-v0`: who they are, what they book, and whether they return."""

import math
from typing import NamedTuple

import numpy as np

from mocrb.envs.clicks import EpisodeState
from mocrb.envs.draws import CLICKS, NOISE, REVIEWS, STOPS, USERS, uniform
from mocrb.envs.worlds import guest_summary
from mocrb.envs.worlds.tradeoff import draw_candidates
from mocrb.kernel import kernel

RETURNS = ("revenue", "stars", "retention")  # the vector reward
REVENUE, STARS, RETENTION = range(len(RETURNS))


# The world's options of the same names. Kernels get them as an array of one record, which numba takes ten times as
# fast as a named tuple.
_COUNTS = [("candidates", np.int64), ("max_visits", np.int64), ("repeat_clicks", np.bool_)]
_CHOICE = ("concentration", "price_concentration", "sharpness", "no_booking_logit", "usual_stars", "star_noise")
_TRUST = ("trust_rate", "idle_rate", "idle_trust", "return_logit", "trust_effect")
BEHAVIOUR = np.dtype([*_COUNTS, *((name, np.float64) for name in (*_CHOICE, *_TRUST))])
Behaviour = np.record


class Hotels(NamedTuple):
    """Standardised ratings are in standard deviations from the mean of the history."""

    prices: np.ndarray  # (A,)
    means: np.ndarray  # (A, I) standardised, of the history
    start: np.ndarray  # (A + 1,) where each hotel's held-out reviews begin
    reviews: np.ndarray  # (reviews, I) held out, in [0, 1]
    standardised: np.ndarray  # (reviews, I) the same
    correlation: np.ndarray  # (I, I) of the objectives in the history


class Guests(NamedTuple):
    """The guests of N episodes. A checkpoint stores these arrays under their names."""

    weights: np.ndarray  # (N, I) hidden
    trust: np.ndarray  # (N,) hidden
    summary: np.ndarray  # (N, I, W) public: see `guest_summary`
    covariance: np.ndarray  # (N, I, I) of the summary's weights


@kernel
def trust_after_stay(behaviour: Behaviour, trust: float, utility: float) -> float:
    return trust + behaviour.trust_rate * (utility - trust)


@kernel
def trust_after_miss(behaviour: Behaviour, trust: float) -> float:
    return trust + behaviour.idle_rate * (behaviour.idle_trust - trust)


@kernel
def return_probability(behaviour: Behaviour, trust: float) -> float:
    return 1 / (1 + math.exp(-behaviour.return_logit - behaviour.trust_effect * trust))


@kernel
def attraction(behaviour: Behaviour, utility: float) -> float:
    """The odds of booking a hotel at the first rank, against booking nothing. The cap keeps sums finite."""
    return math.exp(min(behaviour.sharpness * utility - behaviour.no_booking_logit, 600.0))


@kernel
def utility_of(ratings: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += ratings[i] * weights[i]
    return total


@kernel
def _normal(key: np.uint64, trial: int, stream: int, index: int | np.int64) -> float:
    """By the Box-Muller transform, from the draws `index` and `index + 1`."""
    radius = math.sqrt(-2 * math.log1p(-uniform(key, trial, stream, index)))
    return radius * math.cos(2 * math.pi * uniform(key, trial, stream, index + 1))


@kernel
def _log_gamma_draw(key: np.uint64, number: int, shape: float) -> float:
    """By Marsaglia and Tsang's method, for shape + 1 and then scaled down. A small shape's draw would underflow."""
    d, index = shape + 2 / 3, np.int64(1)
    while True:
        x = _normal(key, number, USERS, index)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log1p(-uniform(key, number, USERS, index + 2)) < x * x / 2 + d * (1 - v + math.log(v)):
            return math.log(d * v) + math.log1p(-uniform(key, number, USERS, index + 3)) / shape
        index += 4


@kernel
def _draw_weights(weights: np.ndarray, key: np.uint64, correlation: np.ndarray, behaviour: Behaviour) -> None:
    """Gamma draws are Dirichlet weights but for their scale, which is then set to give a utility of variance 1."""
    last, highest, variance = len(weights) - 1, -np.inf, 0.0
    for i in range(len(weights)):
        weights[i] = _log_gamma_draw(key, i, behaviour.price_concentration if i == last else behaviour.concentration)
        highest = max(highest, weights[i])
    for i in range(len(weights)):
        weights[i] = math.exp(weights[i] - highest)
    for i in range(len(weights)):
        variance += weights[i] * utility_of(correlation[i], weights)
    for i in range(len(weights)):
        weights[i] /= math.sqrt(max(variance, 1e-12))


@kernel
def new_guests(
    episodes: np.ndarray,
    keys: np.ndarray,
    state: EpisodeState,
    guests: Guests,
    correlation: np.ndarray,
    options: np.ndarray,
) -> None:
    for place in range(len(episodes)):
        n = episodes[place]
        state.keys[n], state.trials[n], guests.trust[n] = keys[place], 0, 0
        state.clicked[n] = False
        _draw_weights(guests.weights[n], keys[place], correlation, options[0])
        guest_summary.start_summary(guests.summary[n], guests.covariance[n])


@kernel
def offer(state: EpisodeState, repeat_clicks: bool, available: np.ndarray, candidates: np.ndarray) -> None:
    """Fill the (N, C) `candidates` of each episode's visit, and mark them in the (N, A) zeros of `available`."""
    for n in range(len(available)):
        drawn = draw_candidates(available[n], state, n, candidates.shape[1], repeat_clicks)
        for place in range(len(drawn)):
            candidates[n, place] = drawn[place]


@kernel
def visit(
    slates: np.ndarray,
    state: EpisodeState,
    guests: Guests,
    hotels: Hotels,
    options: np.ndarray,
    examination: np.ndarray,
    assessment: np.ndarray,
    clicks: np.ndarray,
    shown: np.ndarray,
    rewards: np.ndarray,
    outcomes: np.ndarray,
    terminated: np.ndarray,
) -> None:
    """Show each guest their list.

    It fills the arrays from `assessment` on. The (N, K, I) `rewards` and the (N, 3) vector rewards, `outcomes`, must
    be zeros.
    """
    behaviour, odds, available = options[0], np.empty(slates.shape[1]), np.empty(len(hotels.prices), np.int8)
    for n in range(len(slates)):
        key, trial, weights, summary = state.keys[n], state.trials[n], guests.weights[n], guests.summary[n]
        available[:], total = 0, 0.0
        draw_candidates(available, state, n, behaviour.candidates, behaviour.repeat_clicks)
        for k in range(len(odds)):
            hotel = slates[n, k]
            shown[n, k], available[hotel] = available[hotel], 0  # so that a repeat is not shown
            odds[k] = shown[n, k] * examination[k] * attraction(behaviour, utility_of(hotels.means[hotel], weights))
            total += odds[k]
        draw, booked = uniform(key, trial, CLICKS, np.int64(0)) * (1 + total), -1
        for k in range(len(odds)):
            clicks[n, k] = 0 <= draw < odds[k]
            draw, booked = draw - odds[k], k if clicks[n, k] else booked

        assessment[n].expected_clicks, assessment[n].new_clicks = total / (1 + total), 0
        if booked < 0:
            guests.trust[n] = trust_after_miss(behaviour, guests.trust[n])
        else:
            hotel = slates[n, booked]
            first, count = hotels.start[hotel], hotels.start[hotel + 1] - hotels.start[hotel]
            review = first + int(uniform(key, trial, REVIEWS, hotel) * count)
            utility = utility_of(hotels.standardised[review], weights)
            stars = behaviour.usual_stars + utility + behaviour.star_noise * _normal(key, trial, NOISE, np.int64(0))
            stars = min(max(np.rint(stars), 1.0), 5.0)
            guests.trust[n] = trust_after_stay(behaviour, guests.trust[n], utility)
            outcomes[n, REVENUE], outcomes[n, STARS] = hotels.prices[hotel], stars
            for i in range(len(weights)):
                rewards[n, booked, i] = hotels.reviews[review, i]
            assessment[n].new_clicks, state.clicked[n, hotel] = not state.clicked[n, hotel], True
            guest_summary.note_booking(summary, hotels.means, slates[n], shown[n], hotel)
            guest_summary.note_stay(
                summary, guests.covariance[n], hotels.standardised[review], stars - behaviour.usual_stars
            )
        state.trials[n] += 1
        guest_summary.note_visit(summary, trial + 1, behaviour.max_visits, booked < 0)
        returns = uniform(key, trial, STOPS, np.int64(0)) < return_probability(behaviour, guests.trust[n])
        terminated[n] = not returns or trial + 1 >= behaviour.max_visits
        outcomes[n, RETENTION] = not terminated[n]
