"""From an alternative's values to its features: each value itself, and where it has more than two levels, two bends.

    feature = (max(value, knot) - its mean over the task) / its standard deviation within tasks

A knot is the column's least value, or one of its terciles. So no unit matters, and a column that a task lacks, or that
is the same for all its alternatives, has no effect.
"""

import math
from typing import NamedTuple

import numpy as np

from mocrb.agents.estimators.choice_log import Rows
from mocrb.kernel import kernel

# The columns before the attributes. The last is no feature.
OUTSIDE, PRIOR_LOGIT, POSITION, LOYALTY, RESIDUAL, TRUST, FIRST_ATTRIBUTE = range(7)
KNOTS = (1 / 3, 2 / 3)
MOST_BENT = 16  # attributes, since a user's posterior grows with the square of the features
NO_KNOT = -1e300


class Basis(NamedTuple):
    """Of D features. The first is the outside option's constant."""

    columns: np.ndarray  # (D,)
    bends: np.ndarray  # (D,) 0 for the value itself, or the number of its knot
    knots: np.ndarray  # (D,)
    scales: np.ndarray  # (D,)

    @property
    def keys(self) -> list[tuple[int, int]]:
        """They tell a feature from one refit to the next."""
        return list(zip(self.columns.tolist(), self.bends.tolist(), strict=True))

    @classmethod
    def of(cls, features: list[tuple[int, int, float]]) -> Basis:
        columns, bends, knots = map(np.array, zip((OUTSIDE, 0, NO_KNOT), *features, strict=True))
        return cls(columns, bends, knots, np.ones(len(knots)))


def fit_basis(rows: Rows) -> Basis:
    """For the columns that vary within some task."""
    sizes, varies, features, bent = np.diff(rows.start), _varies(rows), list[tuple[int, int, float]](), set[int]()
    for column in np.flatnonzero(varies.any(axis=1)).tolist():
        features.append((column, 0, NO_KNOT))
        if column >= FIRST_ATTRIBUTE and len(bent) < MOST_BENT:
            values = np.sort(rows.values[:, column][varies[column].repeat(sizes)])
            knots = {values[int(share * len(values))]: number for number, share in enumerate(KNOTS, start=1)}
            inner = [(column, number, knot) for knot, number in knots.items() if values[0] < knot < values[-1]]
            features += inner
            bent |= {column} if inner else set()
    basis = Basis.of(features)
    deviations = _deviations(rows, basis)
    return Basis(*(each[deviations > 0] for each in basis._replace(scales=deviations)))


@kernel
def design(values: np.ndarray, basis: Basis) -> np.ndarray:
    """(n + 1, D) the features of a task's n alternatives, and last those of the outside option."""
    n = len(values)
    x = np.zeros((n + 1, len(basis.columns)))
    x[n, OUTSIDE] = 1
    for i in range(1, len(basis.columns)):
        column, knot, factor, total = basis.columns[i], basis.knots[i], 1 / basis.scales[i], 0.0
        first = max(values[0, column], knot)
        for j in range(n):  # from the first, so that equal values give exactly 0
            x[j, i] = (max(values[j, column], knot) - first) * factor
            total += x[j, i]
        for j in range(n):
            x[j, i] -= total / n
    return x


@kernel
def covers(columns: np.ndarray, values: np.ndarray) -> bool:
    """Whether a basis's `columns` include all that vary within a task."""
    for column in range(values.shape[1]):
        is_covered = False
        for each in columns:
            is_covered |= each == column
        if not is_covered and _differs(values, 0, len(values), column):
            return False
    return True


@kernel
def _varies(rows: Rows) -> np.ndarray:
    """(columns, T) whether a task's alternatives differ in the column."""
    varies = np.zeros((rows.values.shape[1], len(rows.start) - 1), np.bool_)
    for task in range(varies.shape[1]):
        for column in range(len(varies)):
            varies[column, task] = _differs(rows.values, rows.start[task], rows.start[task + 1], column)
    return varies


@kernel
def _differs(values: np.ndarray, first: int, stop: int, column: int) -> bool:
    differs = False
    for row in range(first + 1, stop):
        differs |= values[row, column] != values[first, column]
    return differs


@kernel
def _deviations(rows: Rows, basis: Basis) -> np.ndarray:
    deviations, n_tasks = np.zeros(len(basis.columns)), len(rows.start) - 1
    for task in range(n_tasks):
        x = design(rows.values[rows.start[task] : rows.start[task + 1]], basis)
        for j in range(len(x) - 1):
            for i in range(len(deviations)):
                deviations[i] += x[j, i] ** 2 / (len(x) - 1)
    for i in range(len(deviations)):
        deviations[i] = 1.0 if i == OUTSIDE else math.sqrt(deviations[i] / n_tasks)
    return deviations
