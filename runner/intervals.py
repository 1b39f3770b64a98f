"""Means over seeds with 95% intervals, and tests that allow for how many there are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

LEVEL = 0.05


def margin(values: np.ndarray) -> np.ndarray:
    """Half the width of Student's 95% interval for the mean along the first axis; NaN for one value."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return stdtrit(len(values) - 1, 1 - LEVEL / 2) * values.std(axis=0, ddof=1) / math.sqrt(len(values))


class Estimate(NamedTuple):
    mean: float
    margin: float

    @classmethod
    def of(cls, values: ArrayLike) -> Estimate:
        values = np.asarray(values, float)
        return cls(float(values.mean()) if len(values) else math.nan, float(margin(values)))

    def text(self, digits: int = 4, sign: str = "") -> str:
        if math.isnan(self.mean):
            return ""
        return f"{self.mean:{sign}z,.{digits}f}" + ("" if math.isnan(self.margin) else f" ± {self.margin:,.{digits}f}")


def p_value(differences: np.ndarray) -> float:
    """Of Student's two-sided test that their mean is 0; NaN for fewer than two."""
    from scipy.special import stdtr

    if len(differences) < 2:
        return math.nan
    mean, error = abs(differences.mean()), differences.std(ddof=1) / math.sqrt(len(differences))
    return float(2 * stdtr(len(differences) - 1, -mean / error) if error else mean == 0)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's adjusted p-values. A NaN is no test, and stays."""
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return values
