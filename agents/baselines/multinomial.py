"""The multinomial logit's likelihood, and its posterior mode under a Gaussian prior.

An alternative with the features x is chosen with a probability p that is proportional to exp(w' x). Each click adds
log p. A list without a click adds the log of the summed p of the alternatives that it left out.
"""

import math

import numpy as np

from mocrb.agents.estimators.algebra import dot
from mocrb.agents.estimators.choice_log import CLICKED, LEFT_OUT, Rows
from mocrb.agents.estimators.gaussian import Evidence, Gaussian, posterior
from mocrb.kernel import kernel

TOLERANCE, MAX_STEPS = 1e-4, 50  # of Newton's method


@kernel
def posterior_mode(
    rows: Rows, tasks: np.ndarray, mean: np.ndarray, precision: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mode of w under a Gaussian prior, by Newton's method from `start`, and the precision and covariance there."""
    weights = start.copy()
    height, gradient, curvature, newton = _expansion(rows, tasks, mean, precision, weights)
    length = 1.0
    for _ in range(MAX_STEPS):
        if length * dot(newton.mean, gradient) < TOLERANCE:
            break
        moved = np.empty(len(weights))
        for i in range(len(weights)):
            moved[i] = weights[i] + length * newton.mean[i]
        tried = _expansion(rows, tasks, mean, precision, moved)
        if tried[0] < height:
            length /= 2
        else:
            height, gradient, curvature, newton = tried
            weights, length = moved, 1.0
    return weights, curvature, newton.covariance


@kernel
def _expansion(
    rows: Rows, tasks: np.ndarray, mean: np.ndarray, precision: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, Gaussian]:
    """The log-posterior, its gradient and its curvature, and Newton's step with the curvature's inverse."""
    size, height = len(weights), 0.0
    gradient, curvature = np.zeros(size), precision.copy()
    for i in range(size):
        for j in range(size):
            gradient[i] += precision[i, j] * (mean[j] - weights[j])
        height += gradient[i] * (weights[i] - mean[i]) / 2
    height += _add_derivatives(rows, tasks, weights, gradient, curvature)
    flat = Evidence(np.zeros(size), np.zeros((size, size)))
    return height, gradient, curvature, posterior(Evidence(gradient, curvature), flat)


@kernel
def _add_derivatives(
    rows: Rows, tasks: np.ndarray, weights: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> float:
    """Add the tasks' gradient, and their curvature, which for a miss is Gauss-Newton's. Returns the log-likelihood."""
    width, total = len(weights), 0.0
    mean, direction = np.empty(width), np.empty(width)
    for task in tasks:
        first, stop = rows.start[task], rows.start[task + 1]
        x, outcomes = rows.values[first:stop], rows.outcomes[first:stop]
        p, top, norm = np.empty(len(x)), -np.inf, 0.0
        for j in range(len(x)):
            p[j] = dot(x[j], weights)
            top = max(top, p[j])
        for j in range(len(x)):
            p[j] = math.exp(max(p[j] - top, -30.0))
            norm += p[j]
        mean[:], direction[:], rest, n_clicks = 0.0, 0.0, 0.0, 0
        for j in range(len(x)):
            p[j] /= norm
            rest += p[j] * (outcomes[j] == LEFT_OUT)
            n_clicks += outcomes[j] == CLICKED
            for i in range(width):
                mean[i] += p[j] * x[j, i]
                direction[i] += p[j] * x[j, i] * (outcomes[j] == LEFT_OUT)
        if not n_clicks:
            total += math.log(rest)
            for i in range(width):
                direction[i] = direction[i] / rest - mean[i]
                gradient[i] += direction[i]
            _add_outer(curvature, direction, rest * rest / max(1 - rest, 1e-12))
        for j in range(len(x) if n_clicks else 0):
            total += math.log(p[j]) * (outcomes[j] == CLICKED)
            for i in range(width):
                direction[i] = x[j, i] - mean[i]
                gradient[i] += direction[i] * (outcomes[j] == CLICKED)
            _add_outer(curvature, direction, n_clicks * p[j])
    return total


@kernel
def _add_outer(matrix: np.ndarray, x: np.ndarray, factor: float) -> None:
    for i in range(len(x)):
        scaled = factor * x[i]
        for j in range(len(x)):
            matrix[i, j] += scaled * x[j]
