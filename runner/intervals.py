"""Means over seeds with 95% intervals, and tests that allow for how many there are."""

import math
from collections.abc import Sequence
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

    @property
    def varies(self) -> bool:
        """Whether its margin is known, and more than the error of floating point."""
        return self.margin > 1e-7 * max(abs(self.mean), 1)

    def digits(self, least: int) -> int:
        """After the point: enough that the margin does not round to zero."""
        return max(least, -math.floor(math.log10(self.margin))) if self.varies else least

    def text(self, digits: int = 4, sign: str = "") -> str:
        """With more `digits` if the margin needs them. A value that never varies has no margin."""
        if math.isnan(self.mean):
            return ""
        digits = self.digits(digits)
        return f"{self.mean:{sign}z,.{digits}f}" + f" ± {self.margin:,.{digits}f}" * self.varies


def texts(estimates: Sequence[Estimate], digits: int, sign: str = "") -> list[str]:
    """For a column, in which all have the same digits."""
    digits = max((each.digits(digits) for each in estimates), default=digits)
    return [each.text(digits, sign) for each in estimates]


def span(low: float, high: float, digits: int, sign: str = "", kind: str = "f") -> str:
    """An interval by its ends, with more `digits` if they would look equal. `kind` may be "%"."""
    if math.isnan(low) or math.isnan(high):
        return ""
    digits = Estimate(0, (high - low) * (100 if kind == "%" else 1)).digits(digits) if high - low < 1 else digits
    return " to ".join(f"{each:{sign}.{digits}{kind}}" for each in (low, high))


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
