"""The choices that a logit agent has seen, and the derivatives of their multinomial log-likelihood.

An alternative with the features x is chosen with a probability p that is proportional to exp(w' x). Each click adds
log p. A list without a click adds the log of the summed p of the alternatives that it left out.
"""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from mocrb.agents.estimators.algebra import dot
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import kernel
from mocrb.storage import Arrays

PASSED_OVER, CLICKED, LEFT_OUT = range(3)  # what became of an alternative
TOLERANCE, MAX_STEPS = 1e-4, 50  # of Newton's method


class Rows(NamedTuple):
    """The R alternatives of T tasks. The arrays have room for more."""

    features: np.ndarray  # (R, D)
    outcomes: np.ndarray  # (R,)
    start: np.ndarray  # (T + 1,) each task's first row


class ChoiceLog(Declared):
    def __init__(self, n_users: int, width: int) -> None:
        self.n_users, self.width = n_users, width
        self._take(Rows(np.empty((0, width)), np.empty(0, np.int8), np.zeros(1, np.int64)), [])

    def __len__(self) -> int:
        return len(self.users)

    def add(self, user: int, features: np.ndarray, outcomes: np.ndarray) -> None:
        task, first = len(self), self.rows.start[len(self)]
        if (stop := first + len(outcomes)) > len(self.rows.outcomes) or task + 2 > len(self.rows.start):
            self.rows = Rows(*(np.resize(each, (2 * stop + 2, *each.shape[1:])) for each in self.rows))
        self.rows.features[first:stop], self.rows.outcomes[first:stop] = features, outcomes
        self.rows.start[task + 1] = stop
        self.users.append(user)
        self.tasks[user].append(task)

    def dump(self) -> Arrays:
        (features, outcomes, start), users = self.rows, np.array(self.users, np.int64)
        stop, sizes = start[len(self)], np.diff(start[: len(self) + 1])
        return {"features": features[:stop], "outcomes": outcomes[:stop], "sizes": sizes, "users": users}

    def read(self, saved: Saved) -> dict[str, Any]:
        saved.require_below("users", users := saved.take("users", np.int64, (None,)), self.n_users)
        saved.require_below("sizes", sizes := saved.take("sizes", np.int64, users.shape), 2**31, start=1)
        features = saved.take("features", np.float64, (sizes.sum(), self.width))
        outcomes = saved.take("outcomes", np.int8, (sizes.sum(),))
        return {"rows": Rows(features, outcomes, np.append(0, sizes.cumsum())), "users": users.tolist()}

    def load(self, values: dict[str, Any]) -> None:
        self._take(**values)

    def _take(self, rows: Rows, users: list[int]) -> None:
        self.rows, self.users, self.tasks = rows, users, defaultdict[int, list[int]](list)
        for task, user in enumerate(users):
            self.tasks[user].append(task)


def posterior_mode(
    rows: Rows, tasks: np.ndarray, mean: np.ndarray, precision: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mode of w under a Gaussian prior, by Newton's method from `weights`, and the precision there."""

    def derivatives(at: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        gradient, curvature = precision @ (mean - at), precision.copy()
        return gradient @ (at - mean) / 2 + add_derivatives(rows, tasks, at, gradient, curvature), gradient, curvature

    height, gradient, curvature = derivatives(weights)
    step = np.linalg.solve(curvature, gradient)
    for _ in range(MAX_STEPS):
        if step @ gradient < TOLERANCE:
            break
        if (tried := derivatives(weights + step))[0] < height:
            step /= 2
        else:
            weights, (height, gradient, curvature) = weights + step, tried
            step = np.linalg.solve(curvature, gradient)
    return weights, curvature


@kernel
def add_derivatives(
    rows: Rows, tasks: np.ndarray, weights: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> float:
    """Add the tasks' gradient, and their curvature, which for a miss is Gauss-Newton's. Returns the log-likelihood."""
    width, total = len(weights), 0.0
    mean, of_rest = np.empty(width), np.empty(width)
    for task in tasks:
        x, outcomes = (
            rows.features[rows.start[task] : rows.start[task + 1]],
            rows.outcomes[rows.start[task] : rows.start[task + 1]],
        )
        p, top, norm = np.empty(len(x)), -np.inf, 0.0
        for j in range(len(x)):
            p[j] = dot(x[j], weights)
            top = max(top, p[j])
        for j in range(len(x)):
            p[j] = math.exp(max(p[j] - top, -30.0))
            norm += p[j]
        mean[:], of_rest[:], rest, n_clicks = 0.0, 0.0, 0.0, 0
        for j in range(len(x)):
            p[j] /= norm
            rest += p[j] * (outcomes[j] == LEFT_OUT)
            n_clicks += outcomes[j] == CLICKED
            for i in range(width):
                mean[i] += p[j] * x[j, i]
                of_rest[i] += p[j] * x[j, i] * (outcomes[j] == LEFT_OUT)
        if not n_clicks:
            total += math.log(rest)
            for i in range(width):
                of_rest[i] = of_rest[i] / rest - mean[i]
                gradient[i] += of_rest[i]
            _add_outer(curvature, of_rest, rest * rest / max(1 - rest, 1e-12))
        for j in range(len(x) if n_clicks else 0):
            total += math.log(p[j]) * (outcomes[j] == CLICKED)
            for i in range(width):
                of_rest[i] = x[j, i] - mean[i]
                gradient[i] += of_rest[i] * (outcomes[j] == CLICKED)
            _add_outer(curvature, of_rest, n_clicks * p[j])
    return total


@kernel
def _add_outer(matrix: np.ndarray, x: np.ndarray, factor: float) -> None:
    for i in range(len(x)):
        for j in range(len(x)):
            matrix[i, j] += factor * x[i] * x[j]
