"""Linear algebra kernels that the estimators share."""

import math

import numpy as np

from mocrb.kernel import in_place, kernel, vector_kernel


@in_place
@vector_kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@in_place
@vector_kernel
def add_weighted_rows(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out += weights @ rows, over as many columns as `out` has.

    Reading seven rows side by side keeps the memory bus full. Four at a time then finish the rest.
    """
    i = 0
    for _ in range(len(weights) // 7):
        w, r = weights[i : i + 7], rows[i : i + 7]
        w0, w1, w2, w3, w4, w5, w6 = w[0], w[1], w[2], w[3], w[4], w[5], w[6]
        for a in range(len(out)):
            out[a] += (
                w0 * r[0, a] + w1 * r[1, a] + w2 * r[2, a] + w3 * r[3, a] + w4 * r[4, a] + w5 * r[5, a] + w6 * r[6, a]
            )
        i += 7
    if len(weights) % 7 >= 4:
        w, r = weights[i : i + 4], rows[i : i + 4]
        w0, w1, w2, w3 = w[0], w[1], w[2], w[3]
        for a in range(len(out)):
            out[a] += w0 * r[0, a] + w1 * r[1, a] + w2 * r[2, a] + w3 * r[3, a]
        i += 4
    for last in range(i, len(weights)):
        weight, row = weights[last], rows[last]
        for a in range(len(out)):
            out[a] += weight * row[a]


@in_place
@vector_kernel
def weighted_rows(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out = weights @ rows."""
    for a in range(len(out)):
        out[a] = 0
    add_weighted_rows(rows, weights, out)


@vector_kernel
def quadratic_forms(rows: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """out[a] = x' matrix x for each column x of the first float32 rows. The matrix is symmetric."""
    weights, partial = np.empty(len(matrix), np.float32), np.empty(len(out), np.float32)
    for a in range(len(out)):
        out[a] = partial[a] = 0
    for i in range(len(matrix)):
        for j in range(i + 1):
            weights[j] = matrix[i, j] * (1 if i == j else 2)
        add_weighted_rows(rows, weights[: i + 1], partial)
        for a in range(len(out)):
            out[a] += partial[a] * rows[i, a]
            partial[a] = 0


@in_place
@vector_kernel
def newton_step(
    inverse: np.ndarray, weights: np.ndarray, x: np.ndarray, curvature: float, error: float, scratch: np.ndarray
) -> None:
    """M += curvature x x', then weights += M^-1 error x, on `inverse` = M^-1 (Sherman and Morrison).

    With curvature 1 and the residual as the error, this is exactly ridge regression. `inverse`, `weights` and
    `x` are of one size, and `scratch` may be longer.
    """
    n, variance = len(x), 0.0
    for j in range(n):
        total = 0.0
        for i in range(n):
            total += inverse[j, i] * x[i]
        scratch[j] = total
        variance += total * x[j]
    shrink = 1 / (1 + curvature * variance)
    root = math.sqrt(curvature * shrink)
    for j in range(len(weights)):
        weights[j] += error * shrink * scratch[j]
        scratch[j] *= root  # the same factor on both sides keeps the matrix exactly symmetric
    for j in range(len(inverse)):
        factor = scratch[j]
        for i in range(n):
            inverse[j, i] -= factor * scratch[i]


@vector_kernel
def logistic32(logit: np.float32) -> np.float32:
    """The logistic function to within 1e-6, in arithmetic that is vectorised, as `exp` is not."""
    one, limit = np.float32(1), np.float32(16)
    logit = logit if logit > -limit else -limit
    y = -(logit if logit < limit else limit) / limit
    power = np.float32(1 / 720) * y + np.float32(1 / 120)  # Taylor series of exp(y)
    power = (power * y + np.float32(1 / 24)) * y + np.float32(1 / 6)
    power = ((power * y + np.float32(1 / 2)) * y + one) * y + one
    for _ in range(4):
        power *= power
    return one / (one + power)


def identities(shape: tuple[int, ...], size: int, scale: float = 1.0) -> np.ndarray:
    """An array of `shape` whose entries are scaled identity matrices."""
    return np.broadcast_to(scale * np.eye(size), (*shape, size, size)).copy()


@in_place
@vector_kernel
def quadratic_form(matrix: np.ndarray, x: np.ndarray) -> float:
    total = 0.0
    for i in range(len(matrix)):
        total += x[i] * dot(matrix[i], x)
    return total


@vector_kernel
def potter_step(theta: np.ndarray, root: np.ndarray, x: np.ndarray, target: float) -> float:
    """Bayesian linear regression with covariance root' root, so that sampling needs no Cholesky (Potter's update).

    Returns how much the penalised sum of squared errors grew.
    """
    size, whitened, gain = len(theta), np.empty(len(theta)), np.empty(len(theta))
    for i in range(size):
        whitened[i], gain[i] = dot(root[i], x), 0.0
    add_weighted_rows(root, whitened, gain)
    shrink, error = 1 / (1 + dot(whitened, whitened)), target - dot(theta, x)
    for i in range(size):
        theta[i] += shrink * error * gain[i]
        factor, line = whitened[i] * shrink / (1 + math.sqrt(shrink)), root[i]
        for j in range(size):
            line[j] -= factor * gain[j]
    return shrink * error * error


@in_place
@kernel
def gather(rows: np.ndarray, items: np.ndarray, block: np.ndarray) -> None:
    """Copy the columns `items` to the start of `block`."""
    for row in range(len(rows)):
        source, target = rows[row], block[row]
        for n in range(len(items)):
            target[n] = source[np.uint64(items[n])]  # unsigned, which spares the test for a negative index
