"""A multinomial logit's probabilities and evidence, averaged over a Gaussian posterior of its weights w.

    utility = the prior logit + w' x,    p = exp(utility) / its sum over the task
    o = g(the outside option's weight),  the probability of choosing nothing

A list with clicks has the likelihood (1 - o) times the product of their p. One without has 1 - (1 - o) q, where q sums
the p of all that it showed. A task's evidence is the Gaussian factor exp(w' shift - w' precision w / 2) whose gradient
and curvature are the posterior means of the log-likelihood's. Repeating that is variational message passing (Knowles
and Minka, 2011).
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from mocrb.agents.collaborative.choices.basis import PRIOR_LOGIT, Basis, design
from mocrb.agents.collaborative.choices.offers import MAX_ALTERNATIVES
from mocrb.agents.estimators.algebra import dot
from mocrb.agents.estimators.choice_log import CLICKED, LEFT_OUT, Rows
from mocrb.agents.estimators.gaussian import Evidence, Gaussian, posterior
from mocrb.kernel import kernel, vector_kernel

_TAYLOR = tuple(1 / math.factorial(degree) for degree in range(8, -1, -1))


@cache
def normal_points(n_points: int) -> np.ndarray:
    """(MAX_ALTERNATIVES + 1, n_points) a Latin hypercube, with the standard normal's first three moments exactly."""
    half, rng = n_points // 2, np.random.default_rng(0)
    quantiles = [NormalDist().inv_cdf((number + 0.5) / half) for number in range(half)]
    orthogonal = np.linalg.qr(np.array([rng.permutation(quantiles) for _ in range(MAX_ALTERNATIVES + 1)]).T)[0]
    return math.sqrt(half) * np.ascontiguousarray(np.vstack([orthogonal, -orthogonal]).T)


@vector_kernel
def probabilities(values: np.ndarray, basis: Basis, own: Evidence, prior: Evidence, points: np.ndarray) -> np.ndarray:
    """(n,) of being chosen by a user. Past MAX_ALTERNATIVES, they are those at the user's mean weights."""
    x, weights = design(values, basis), posterior(own, prior)
    utilities, means = _utilities(values, x, weights.mean), np.empty(len(values))
    p = _draws(utilities, x, weights.covariance, points) if len(x) <= len(points) else utilities.reshape(-1, 1)
    _to_probabilities(p)
    for j in range(len(means)):
        total = 0.0
        for s in range(p.shape[1]):
            total += p[j, s] * (1 - p[len(means), s])
        means[j] = total / p.shape[1]
    return means


@kernel
def add_task(
    values: np.ndarray,
    outcomes: np.ndarray,
    basis: Basis,
    share: float,
    before: Evidence,
    prior: Evidence,
    points: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A user's evidence with one more task. A second round finds it again, at the posterior that knows the task."""
    after = before
    for _ in range(2):
        weights, after = posterior(after, prior), Evidence(before.shift.copy(), before.precision.copy())
        add_evidence(values, outcomes, basis, share, weights, points, after)
    return after.shift, after.precision


@kernel
def add_all_evidence(
    rows: Rows, basis: Basis, slots: np.ndarray, shares: np.ndarray, users: Gaussian, points: np.ndarray, out: Evidence
) -> None:
    """Of every task, to the user in its slot, counted by its share."""
    for task, slot in enumerate(slots):
        first, stop = rows.start[task], rows.start[task + 1]
        own, into = Gaussian(users.mean[slot], users.covariance[slot]), Evidence(out.shift[slot], out.precision[slot])
        add_evidence(rows.values[first:stop], rows.outcomes[first:stop], basis, shares[task], own, points, into)


@vector_kernel
def add_evidence(
    values: np.ndarray,
    outcomes: np.ndarray,
    basis: Basis,
    share: float,
    weights: Gaussian,
    points: np.ndarray,
    out: Evidence,
) -> None:
    """Of one task."""
    x = design(values, basis)
    p = _draws(_utilities(values, x, weights.mean), x, weights.covariance, points)
    _to_probabilities(p)
    gradient, curvature, n_clicks = np.zeros(len(x)), np.zeros((len(x), len(x))), 0
    for outcome in outcomes:
        n_clicks += outcome == CLICKED
    if n_clicks:
        _of_clicks(p, outcomes, n_clicks, gradient, curvature)
    else:
        _of_no_click(p, outcomes, gradient, curvature)
    row = np.empty(x.shape[1])
    for j in range(len(x)):
        for i in range(len(row)):
            row[i] = 0
        for k in range(len(x)):
            factor = share * curvature[j, k]
            for i in range(len(row) if factor else 0):
                row[i] += factor * x[k, i]
        pull = share * gradient[j] + dot(row, weights.mean)
        for i in range(len(row)):
            feature = x[j, i]
            out.shift[i] += feature * pull
            for k in range(len(row) if feature else 0):
                out.precision[i, k] += feature * row[k]


@vector_kernel
def _of_clicks(p: np.ndarray, outcomes: np.ndarray, n_clicks: int, gradient: np.ndarray, curvature: np.ndarray) -> None:
    """The mean derivatives in the utilities, from the (n + 1, draws) of p and o."""
    n, n_draws, likelihood, left_out = len(outcomes), p.shape[1], 0.0, np.zeros(p.shape[1])
    for j in range(n):
        mean = _mean(p[j])
        gradient[j] = (outcomes[j] == CLICKED) - n_clicks * mean
        curvature[j, j] = n_clicks * mean * (outcomes[j] != LEFT_OUT)
        likelihood += (outcomes[j] == CLICKED) * mean
        for s in range(n_draws if outcomes[j] == LEFT_OUT else 0):
            left_out[s] += p[j, s]
    least, outside = _least_curvature(likelihood), _mean(p[n])
    for j in range(n):
        for k in range(j + 1):
            # All that was left out counts as one alternative, as it does after a miss. More would overstate the mean
            # curvature, and people would then seem more alike than they are.
            total = 0.0
            for s in range(n_draws if outcomes[j] == LEFT_OUT and outcomes[k] == LEFT_OUT else 0):
                total += p[j, s] * p[k, s] / left_out[s]
            for s in range(n_draws):
                total -= p[j, s] * p[k, s]
            curvature[j, k] += least * gradient[j] * gradient[k] + n_clicks * total / n_draws
            curvature[k, j] = curvature[j, k]
    gradient[n] = -outside
    curvature[n, n] = outside - dot(p[n], p[n]) / n_draws + _least_curvature(1 - outside) * outside**2


@vector_kernel
def _of_no_click(p: np.ndarray, outcomes: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> None:
    """The same, but it overwrites `p`. The exact curvature may be negative, so this is Gauss-Newton's."""
    n, n_draws, likelihood = len(outcomes), p.shape[1], 0.0
    q, by_miss, by_deviation = np.zeros(n_draws), np.empty(n_draws), np.empty(n_draws)
    for j in range(n):
        for s in range(n_draws if outcomes[j] != LEFT_OUT else 0):
            q[s] += p[j, s]
    for s in range(n_draws):
        miss = min(max(1 - (1 - p[n, s]) * q[s], 1e-9), 1 - 1e-9)
        likelihood += miss / n_draws
        by_miss[s], by_deviation[s] = (1 - p[n, s]) / miss, (1 - p[n, s]) / math.sqrt(miss * (1 - miss))
    for j in range(n + 1):
        was_shown, total = 1.0 * (j < n and outcomes[j] != LEFT_OUT), 0.0
        for s in range(n_draws):
            slope = p[j, s] * (q[s] - was_shown)  # of `miss`, over 1 - o
            total += slope * by_miss[s]
            p[j, s] = slope * by_deviation[s]
        gradient[j] = total / n_draws
    least = _least_curvature(likelihood)
    for j in range(n + 1):
        for k in range(j + 1):
            curvature[j, k] = curvature[k, j] = dot(p[j], p[k]) / n_draws + least * gradient[j] * gradient[k]


@kernel
def _least_curvature(likelihood: float) -> float:
    """A surprise has almost none. This times its squared gradient keeps its factor below a probability of 1."""
    likelihood = min(max(likelihood, 1e-9), 1 - 1e-9)
    return max(-0.5 / math.log(likelihood) - likelihood / (1 - likelihood), 0.0)


@kernel
def _utilities(values: np.ndarray, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    utilities = np.empty(len(x))
    for j in range(len(x)):
        utilities[j] = dot(x[j], weights) + (values[j, PRIOR_LOGIT] if j < len(values) else 0.0)
    return utilities


@vector_kernel
def _draws(utilities: np.ndarray, x: np.ndarray, covariance: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(J, draws) of the utilities, through the Cholesky factor of their covariance, which may be singular."""
    root, row, draws = np.zeros((len(x), len(x))), np.empty(len(covariance)), np.empty((len(x), points.shape[1]))
    for j in range(len(x)):
        for i in range(len(row)):
            row[i] = dot(covariance[i], x[j])
        for s in range(draws.shape[1]):
            draws[j, s] = utilities[j]
        for k in range(j + 1):
            rest = dot(row, x[k]) - dot(root[j], root[k])
            root[j, k] = math.sqrt(max(rest, 0.0) + 1e-6) if k == j else rest / root[k, k]
            factor = root[j, k]
            for s in range(draws.shape[1]):
                draws[j, s] += factor * points[k, s]
    return draws


@vector_kernel
def _to_probabilities(utilities: np.ndarray) -> None:
    """From (n + 1, draws) utilities to p and o, in place."""
    n, n_draws = len(utilities) - 1, utilities.shape[1]
    top, total = np.empty(n_draws), np.empty(n_draws)
    for s in range(n_draws):
        top[s], total[s] = utilities[0, s], 0.0
        odds = _exp(-abs(utilities[n, s]))
        utilities[n, s] = (odds if utilities[n, s] < 0 else 1.0) / (1 + odds)
    for j in range(1, n):
        for s in range(n_draws):
            top[s] = max(top[s], utilities[j, s])
    for j in range(n):
        for s in range(n_draws):
            utilities[j, s] -= top[s]
    flat = utilities.reshape(-1)  # one long loop, which is vectorised even with a single draw
    for place in range(n * n_draws):
        flat[place] = _exp(flat[place])
    for j in range(n):
        for s in range(n_draws):
            total[s] += utilities[j, s]
    for j in range(n):
        for s in range(n_draws):
            utilities[j, s] /= total[s]


@vector_kernel
def _exp(x: float) -> float:
    """exp(max(x, -300)) for x <= 0, as exp(x / 256)^256. Unlike `math.exp`, this arithmetic is vectorised."""
    y, power = max(x, -300.0) / 256, 0.0
    for coefficient in _TAYLOR:
        power = power * y + coefficient
    for _ in range(8):
        power *= power
    return power


@vector_kernel
def _mean(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += value
    return total / len(values)
