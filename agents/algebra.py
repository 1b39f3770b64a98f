"""The small pieces of mathematics that the estimators share."""

import math

import numpy as np

from mocrb.kernel import vector_kernel


@vector_kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@vector_kernel
def add_weighted_rows(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out += weights @ rows, four rows to a pass."""
    whole = len(weights) & ~3
    for i in range(0, whole, 4):
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for a in range(len(out)):
            out[a] += w0 * rows[i, a] + w1 * rows[i + 1, a] + w2 * rows[i + 2, a] + w3 * rows[i + 3, a]
    for i in range(whole, len(weights)):
        weight = weights[i]
        for a in range(len(out)):
            out[a] += weight * rows[i, a]


@vector_kernel
def newton_step(
    inverse: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    curvature: float,
    error: float,
    scratch: np.ndarray,
) -> None:
    """M += curvature x x', then weights += M^-1 error x, on `inverse` = M^-1 (Sherman and Morrison).

    With curvature 1 and the residual as the error, this is exactly ridge regression.
    """
    n, spread = len(x), 0.0
    for i in range(n):
        scratch[i] = 0.0
    for j in range(n):
        for i in range(n):
            scratch[i] += inverse[j, i] * x[j]
    for i in range(n):
        spread += scratch[i] * x[i]
    shrink = 1 / (1 + curvature * spread)
    root = math.sqrt(curvature * shrink)
    for i in range(n):
        weights[i] += error * shrink * scratch[i]
        scratch[i] *= root  # the same factor on both sides keeps the matrix exactly symmetric
    for j in range(n):
        factor = scratch[j]
        for i in range(n):
            inverse[j, i] -= factor * scratch[i]


@vector_kernel
def logistic32(logit: np.float32) -> np.float32:
    """The logistic function to within 1e-6, as arithmetic that runs on vectors; `exp` would not."""
    one, limit = np.float32(1), np.float32(16)
    y = -min(max(logit, -limit), limit) / limit
    power = np.float32(1 / 720) * y + np.float32(1 / 120)  # Taylor series of exp(y)
    power = (power * y + np.float32(1 / 24)) * y + np.float32(1 / 6)
    power = ((power * y + np.float32(1 / 2)) * y + one) * y + one
    for _ in range(4):
        power *= power
    return one / (one + power)


def identities(shape: tuple[int, ...], size: int, scale: float = 1.0) -> np.ndarray:
    """An array of `shape` whose entries are scaled identity matrices."""
    return np.broadcast_to(scale * np.eye(size), (*shape, size, size)).copy()
