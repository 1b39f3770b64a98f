"""The ratings that a column's cells hold, and whether they lie on a given scale."""

import shlex
from dataclasses import dataclass
from typing import Self

import numpy as np

from mocrb.ratings.reading.column import Column, as_numbers
from mocrb.ratings.reading.options import hint
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.table import Scale

NOT_RATED = (-1, 0)  # where the scale starts above them
_NUMBER = r"-?\d+(?:[.,]\d+)?"
_WORDED = (
    r"(?i)^(?=.{1,60}$)"
    rf"(?:({_NUMBER}) ?(?:/|(?:stars? )?(?:out )?of) ?(100|[1-9]\d?)(?:[.,]0)?(?: [a-z]+)?"  # 16/20, 4 of 5 stars
    rf"|({_NUMBER}) ?(?:[-\u2013\u2014:=.()] ?[^\W\d_][^\d]*|stars?)"  # 4 - Very good, 4 stars
    rf"|[^\W\d_][^\d]*?(?:\(| - |: |= ?)({_NUMBER})\)?)$"  # Very good (4)
)


@dataclass(frozen=True)
class Stars:
    column: Column
    values: np.ndarray  # (rows,) NaN where a cell is empty, is no rating, or is among `not_rated`
    unreadable: np.ndarray  # (rows,) bool
    out_of: np.ndarray | None  # (rows,) the 20 of 16/20, or NaN; None where no cell is a fraction
    worded: bool  # most cells are more than a number

    @classmethod
    def of(cls, column: Column, not_rated: tuple[float, ...] | None) -> Self:
        values, out_of = column.numbers, None
        if (words := np.isnan(values) & ~column.missing).any():
            parts = column.texts.str.extract(_WORDED).fillna("")
            values = np.where(words, as_numbers(parts[0] + parts[2] + parts[3])[column.codes], values)
            out_of = as_numbers(parts[1])[column.codes]
        return cls(
            column,
            values=np.where(np.isin(values, not_rated), np.nan, values) if not_rated else values,
            unreadable=words & np.isnan(values),
            out_of=None if out_of is None or np.isnan(out_of).all() else out_of,
            worded=bool(2 * words.sum() > (~column.missing).sum()),
        )

    def rated(self, scale: Scale) -> np.ndarray:
        """(rows,) with fractions brought to `scale`, and NaN for the usual codes below it."""
        values = self.values
        if self.out_of is not None:
            values = np.where(np.isnan(self.out_of), values, values * (scale[1] / self.out_of))
        return np.where((values < scale[0]) & np.isin(values, NOT_RATED), np.nan, values)

    def share_off(self, scale: Scale) -> float:
        values = self.rated(scale)
        return ((values < scale[0]) | (values > scale[1])).sum() / max((~np.isnan(values)).sum(), 1)

    def scale_hint(self, option: str, low: str = "LOW", high: str = "HIGH") -> str:
        """How to state this column's scale, and no other aspect's."""
        return hint(option, f"{low} {high}" if option == "scale" else shlex.quote(f"{self.column.path}={low}:{high}"))

    def checked(self, table: TextTable, scale: Scale, stated: bool, option: str) -> np.ndarray:
        """`rated`, or an error about the first cell that is not on `scale`. `option` is the one that states it."""
        column, name_scale = self.column, self.scale_hint(option)
        if self.unreadable.any():
            raise table.error(self.unreadable, column, "is not a number; correct it, or leave the cell empty")
        if not stated and scale[0] >= 0 and self.out_of is None and (zeros := self.values == 0).any():
            ways = f"{hint('not_rated', '0')} or {self.scale_hint(option, '0', f'{scale[1]:g}')}"
            raise table.error(zeros, column, f"may be a rating, or mean 'not rated'; say {ways}")
        if not stated and scale[1] == 1 and (minus_ones := self.values == -1).any():
            raise table.error(minus_ones, column, f"may be a rating; say {hint('not_rated', '-1')} or {name_scale}")
        values = self.rated(scale)
        off = (values < scale[0]) | (values > scale[1])
        if self.out_of is not None:
            off &= ~((self.values > 0) & (self.values <= self.out_of))  # 1/10 is a rating, though it is 0.5 of 5
            if (bare := np.isnan(self.out_of) & (self.values > 0)).any() and np.nanmin(self.out_of) < scale[1]:
                raise table.error(bare, column, "does not say out of what, as the column's other cells do")
        if off.any():
            ways = f"correct it, or say {name_scale} or {hint('not_rated')}"
            raise table.error(off, column, f"is off the scale of {scale[0]:g} to {scale[1]:g}; {ways}")
        return values


@dataclass(frozen=True)
class Reviews:
    """What is known of a table before its aspects are, and what its other columns are held against."""

    table: TextTable
    user: Column
    item: Column
    overall: Stars
    scale: Scale
    scale_is_stated: bool

    def agreement(self, values: np.ndarray) -> tuple[float, float]:
        """The correlation with the overall rating, and the one that chance reaches at three standard errors."""
        both = ~np.isnan(values + self.overall.values)
        values, overall = values[both], self.overall.values[both]
        if len(values) < 5 or not (np.ptp(values) and np.ptp(overall)):
            return 0.0, 1.0
        return np.corrcoef(values, overall)[0, 1], np.tanh(3 / np.sqrt(len(values) - 3))  # by Fisher's z
