"""A column of cells as text."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mocrb.problem import as_id
from mocrb.ratings.reading.header import name_and_kind

MISSING = {"", "n/a", "na", "#n/a", "n.a.", "nan", "null", "none", "unknown", "-", "--", "?", "\\n", "\N{EN DASH}", "—"}
# As programs write them, letter case included: Na, Nan and Unknown may be names.
NO_ID = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "-", "--", "?")
_FLAGS = dict.fromkeys(("true", "yes", "t", "y"), 1.0) | dict.fromkeys(("false", "no", "f", "n"), 0.0)


def as_text(value: Any) -> str:
    """A cell of any format, as a CSV file would hold it."""
    if type(value) is str and value.isascii():  # most cells: there is nothing to normalise
        return value.strip()
    if isinstance(value, float | np.floating):  # an id column with a gap arrives as floats
        return "" if np.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return "|".join(map(as_text, value)) or "[]"
    if isinstance(value, bytes | bytearray):
        text = value.decode(errors="surrogateescape")
        value = text if text.isprintable() else value.hex()
    return "" if value is None or value is pd.NA or value is pd.NaT else as_id(value).strip().strip("\ufeff")


def as_numbers(texts: pd.Series) -> np.ndarray:
    """NaN where a text is not a finite number. A comma is a decimal point."""
    plain = np.array([text.replace(",", ".").replace("\N{MINUS SIGN}", "-") for text in texts.to_numpy()], object)
    numbers = pd.to_numeric(plain, errors="coerce").astype(float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def as_amounts(cells: pd.Series, unclear: str = "") -> np.ndarray:
    """Prices such as `$1,450.00` or `1.450,0 €`. `1,450` is `unclear` unless another cell shows the decimal mark."""
    texts = cells.str.replace(r"[A-Z]{0,2}\$|[\s£¥\u20a0-\u20bf%'\u2019]|EUR|USD|GBP|CHF|kr\.?$|[,.]-$", "", regex=True)
    by_comma, by_point = (texts.str.fullmatch(rf"-?[1-9]\d?\d?(\{a}\d{{3}})+(\{b}\d*)?") for a, b in (",.", ".,"))
    either = texts.str.fullmatch(r"-?[1-9]\d?\d?[.,]\d{3}")
    dollars = by_comma & cells.str.match(r"[$£]")  # nobody writes 1.45 dollars as $1,450
    point = (dollars | ~either & (by_comma | ~by_point & texts.str.fullmatch(r"-?\d*\.\d+"))).any()
    comma = (~either & (by_point | ~by_comma & texts.str.fullmatch(r"-?\d*,\d+"))).any()
    doubt = texts.str.fullmatch(r"\d{2,3}").any()  # a lone point is decimal, unless 1.450 stands beside 95
    texts = texts.mask(either & (by_comma | doubt) & (point == comma), unclear)
    texts = texts.mask(by_comma & (~either | point), texts.str.replace(",", ""))
    return as_numbers(texts.mask(by_point & (~either | (comma and not point)), texts.str.replace(".", "")))


@dataclass(frozen=True, eq=False)
class Column:
    """Each distinct cell is parsed once, which keeps a million rows quick."""

    name: str
    codes: np.ndarray  # (rows,) positions in `texts`
    texts: pd.Series  # distinct, in no order
    kind: str = ""  # the type in a RecBole header, or "aspect" for a column that was a label of rows
    parent: str = ""  # the record that a nested field lies in

    @classmethod
    def of(cls, title: Any, cells: pd.Series, parent: str = "") -> Self:
        try:
            codes, values = pd.factorize(cells)
        except TypeError:  # lists and BLOBs
            codes, values = pd.factorize(cells.map(as_text))
        spell = str if pd.api.types.infer_dtype(values) == "integer" else as_text
        texts = [*map(spell, values.tolist()), *[""] * bool((codes < 0).any())]  # an empty cell's code is -1
        merged, distinct = pd.factorize(np.array(texts, object))
        name, kind = name_and_kind(as_text(title))
        return cls(name, merged.astype(np.int32)[codes], pd.Series(distinct, dtype=object), kind, parent)

    @property
    def path(self) -> str:
        """The name, after those of the records around it: `author.id`."""
        return f"{self.parent}.{self.name}" if self.parent else self.name

    @property
    def words(self) -> str:
        """Of the path: `numHelpful_votes` is "num helpful votes"."""
        return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", self.path).lower()

    def at(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, codes=self.codes[rows])

    def cell(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def among(self, texts: Sequence[str]) -> np.ndarray:
        return self.texts.isin(texts).to_numpy()[self.codes]

    def matches(self, pattern: str) -> np.ndarray:
        return self.texts.str.fullmatch(pattern).to_numpy(bool)[self.codes]

    @cached_property
    def missing(self) -> np.ndarray:
        return np.array([text.lower() in MISSING for text in self.texts.to_numpy()], bool)[self.codes]

    @cached_property
    def numbers(self) -> np.ndarray:
        """(rows,) float64; NaN where a cell is not a finite number."""
        return as_numbers(self.texts)[self.codes]

    @cached_property
    def flags(self) -> np.ndarray:
        """(rows,) 1.0 for 1, true or yes, 0.0 for 0, false or no, and NaN for any other cell."""
        words = self.texts.str.lower().map(_FLAGS).to_numpy(float)[self.codes]
        return np.where(np.isin(self.numbers, (0, 1)), self.numbers, words)


def fixed_for(values: np.ndarray, owners: dict[str, Column]) -> str | None:
    """The first of `owners`, such as "item", whose rows all agree in their `values`, on 20 occasions or more."""
    given = pd.Series(values).dropna()
    steps = ((name, given.groupby(owner.codes[given.index]).diff().dropna()) for name, owner in owners.items())
    return next((name for name, each in steps if len(each) >= 20 and not each.any()), None)
