"""The ratings that a column's cells hold, and whether they lie on a given scale."""

import shlex
from dataclasses import dataclass, replace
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
    scale: Scale = (0.0, 1.0)  # once it is known

    @classmethod
    def of(cls, column: Column, not_rated: tuple[float, ...] | None) -> Self:
        values, out_of = column.numbers, None
        if (words := np.isnan(values) & ~column.missing).any():
            parts = column.texts.str.extract(_WORDED).fillna("")
            values = np.where(words, as_numbers(parts[0] + parts[2] + parts[3])[column.codes], values)
            out_of = as_numbers(parts[1])[column.codes]
        values, unreadable = np.where(np.isin(values, not_rated or ()), np.nan, values), words & np.isnan(values)
        return cls(column, values, unreadable, None if out_of is None or np.isnan(out_of).all() else out_of)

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

    def checked(self, table: TextTable, scale: Scale, stated: bool, option: str, optional: bool = True) -> Self:
        """Settled on `scale`, or an error about the first cell that is off it. `option` is the one that states it."""
        column, way_out = self.column, f", or {hint('ignore_columns')}" * optional
        if self.unreadable.any():
            raise table.error(self.unreadable, column, "is not a number; correct it, or leave the cell empty")
        code = 0 if scale[0] >= 0 and self.out_of is None and 0 in self.values else -1 if scale[1] == 1 else np.nan
        if not stated and (unclear := self.values == code).any():
            ways = f"{hint('not_rated', str(code))} or {self.scale_hint(option, str(code), f'{scale[1]:g}')}"
            raise table.error(unclear, column, f"may be a rating, or mean 'not rated'; say {ways}{way_out}")
        values = self.rated(scale)
        off = (values < scale[0]) | (values > scale[1])
        if self.out_of is not None:
            off &= ~((self.values > 0) & (self.values <= self.out_of))  # 1/10 is a rating, though it is 0.5 of 5
            if (bare := np.isnan(self.out_of) & (self.values > 0)).any() and np.nanmin(self.out_of) < scale[1]:
                raise table.error(bare, column, "does not say out of what, as the column's other cells do")
        if off.any():
            ways = f"correct it, or say {self.scale_hint(option)} or {hint('not_rated')}{way_out}"
            raise table.error(off, column, f"is off the scale of {scale[0]:g} to {scale[1]:g}; {ways}")
        return replace(self, values=values, scale=scale)
