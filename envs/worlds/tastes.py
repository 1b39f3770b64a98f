"""The users of the trade-off world: from a review to the chance of a click."""

import math
from typing import Any, NamedTuple

import numpy as np

from mocrb.kernel import kernel, vector_kernel

SAMPLE = 8_192  # reviews over which a user's utility is standardised
GRID = np.linspace(-10, 10, 4_001)  # of standardised utilities, on which the CTR of a random list is worked out


class Tastes(NamedTuple):
    """logit = intercept + the sum, or else the least, of slopes * (rewards - 1). Drift passes through S stages."""

    slopes: np.ndarray  # (S, U, I)
    intercepts: np.ndarray  # (S, U)
    chebyshev: bool
    drift_trials: int  # until the last stage


def calibrate(tastes: Tastes, sample: np.ndarray, sharpness: float, random_ctr: float) -> tuple[Tastes, np.ndarray]:
    """Turn weights into slopes, so that the logit is `sharpness` * z + b and a click on `sample` has `random_ctr`.

    Returns each stage's b too.
    """
    from scipy.optimize import brentq

    spread = sample.std(axis=0)
    slopes = tastes.slopes / np.where(spread > 1e-9, spread, np.inf)
    tastes = tastes._replace(slopes=slopes, intercepts=np.zeros(slopes.shape[:2]))
    shifts = np.empty(len(slopes))
    for stage, intercepts in enumerate(tastes.intercepts):
        counts = np.zeros(len(GRID))  # of z, over all users
        for user in range(len(intercepts)):
            utilities = logits(tastes, stage, user, sample)
            mean, scale = utilities.mean(), 1 / (utilities.std() or 1)
            slopes[stage, user] *= sharpness * scale
            intercepts[user] = -sharpness * scale * mean
            places = (scale * (utilities - mean) - GRID[0]) / (GRID[1] - GRID[0])
            counts += np.bincount(places.round().clip(0, len(GRID) - 1).astype(int), minlength=len(GRID))
        reach = GRID[-1] * sharpness + 50
        shifts[stage] = brentq(_excess_ctr, -reach, reach, args=(sharpness * GRID, counts, random_ctr))
        intercepts += shifts[stage]
    return tastes, shifts


def _excess_ctr(shift: float, logits: np.ndarray, counts: np.ndarray, wanted: float) -> float:
    return np.average(0.5 + 0.5 * np.tanh((logits + shift) / 2), weights=counts) - wanted


@kernel
def stage_at(tastes: Tastes, trial: int) -> int:
    return int(min(trial / tastes.drift_trials, 1.0) * (len(tastes.slopes) - 1) + 0.5)


@kernel
def _logit(tastes: Tastes, stage: int, user: int, reviews: np.ndarray, row: int) -> float:
    utility = 0.0
    for i in range(reviews.shape[1]):
        term = tastes.slopes[stage, user, i] * (reviews[row, i] - 1)
        utility = min(utility, term) if tastes.chebyshev else utility + term
    return tastes.intercepts[stage, user] + utility


@kernel
def logits(tastes: Tastes, stage: int, user: int, reviews: np.ndarray) -> np.ndarray:
    found = np.empty(len(reviews))
    for row in range(len(reviews)):
        found[row] = _logit(tastes, stage, user, reviews, row)
    return found


@kernel
def mean_logits(
    tastes: Tastes, stages: np.ndarray, users: np.ndarray, slates: np.ndarray, reviews: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """(T, K) over each item's reviews, which begin at its `start`."""
    found = np.zeros(slates.shape)
    for t in range(len(slates)):
        for k in range(slates.shape[1]):
            first, end = start[slates[t, k]], start[slates[t, k] + 1]
            for row in range(first, end):
                found[t, k] += _logit(tastes, stages[t], users[t], reviews, row)
            found[t, k] /= end - first
    return found


@kernel
def stages_at(plain_tastes: Any, trials: np.ndarray) -> np.ndarray:
    stages = np.empty(len(trials), np.int64)
    for t in range(len(trials)):
        stages[t] = stage_at(Tastes(*plain_tastes), trials[t])
    return stages


@kernel
def click_chance(tastes: Tastes, stage: int, user: int, reviews: np.ndarray, row: int) -> float:
    return 1 / (1 + math.exp(-_logit(tastes, stage, user, reviews, row)))


@kernel
def mean_chances(
    tastes: Tastes, stage: int, user: int, items: np.ndarray, reviews: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """(n,) of a click, over each item's reviews, which begin at its `start`."""
    count = 0
    for item in items:
        count += start[item + 1] - start[item]
    rows, chances, count = np.empty(count, np.uint64), np.empty(len(items)), 0
    for item in items:
        for row in range(start[item], start[item + 1]):
            rows[count] = row
            count += 1
    values = np.zeros(count)
    for i in range(reviews.shape[1]):
        slope = tastes.slopes[stage, user, i]
        for n in range(count):
            term = slope * (reviews[rows[n], i] - 1)
            values[n] = min(values[n], term) if tastes.chebyshev else values[n] + term
    _to_chances(values, tastes.intercepts[stage, user])
    count = 0
    for place in range(len(items)):
        total, n_reviews = 0.0, start[items[place] + 1] - start[items[place]]
        for n in range(count, count + n_reviews):
            total += values[n]
        chances[place], count = total / n_reviews, count + n_reviews
    return chances


@vector_kernel
def _to_chances(utilities: np.ndarray, intercept: float) -> None:
    """The logistic function to within 1e-12, as arithmetic that runs on vectors; `exp` would not."""
    for n in range(len(utilities)):
        y, power = -min(max(intercept + utilities[n], -512.0), 512.0) / 1024, 1.0
        for degree in range(7, 0, -1):  # Taylor series of exp(y)
            power = 1 + power * y * (1 / degree)
        for _ in range(10):
            power *= power
        utilities[n] = 1 / (1 + power)
