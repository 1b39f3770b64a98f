"""How to read a table. The command lines make a flag of each option."""

import codecs
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mocrb import InputError
from mocrb.limits import as_float
from mocrb.options import Options, option
from mocrb.ratings.table import Scale

EVERY_ASPECT = ""


@dataclass(frozen=True)
class FileOptions(Options):
    """For any table, of ratings or not."""

    separator: str | None = option(None, "between the cells of a text file, such as ';', '::' or '\\t'", kind=str)
    encoding: str | None = option(None, "of text that is not UTF-8, UTF-16 or Windows-1252", kind=str)
    column_names: tuple[str, ...] | None = option(None, "for a file that has no header", kind=str, many=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separator == r"\t":  # as a shell passes it
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (not isinstance(self.separator, str) or set(self.separator) & set('\r\n"')):
            raise InputError(f"separator is text without quotes or line ends, not {self.separator!r}")
        try:
            codecs.lookup(str(self.encoding or "utf-8"))
        except LookupError:
            raise InputError(f"encoding is one of Python's, such as 'cp1251', not {self.encoding!r}") from None


@dataclass(frozen=True)
class ColumnOptions(FileOptions):
    """For a table of users and items: of ratings, or of choices."""

    user_column: str | None = option(None, "the column of user ids, if its name is unusual", kind=str)
    item_column: str | None = option(None, "the column of item ids", kind=str)
    date_column: str | None = option(None, "the column of dates", kind=str)
    date_order: str | None = option(None, "of dates like 01/02/2024", choices=("day-first", "month-first"), kind=str)
    ignore_columns: tuple[str, ...] | None = option(None, "to leave unread, attributes too", kind=str, many=True)


@dataclass(frozen=True)
class TableOptions(ColumnOptions):
    overall_column: str | None = option(None, "the column of overall ratings", kind=str)
    implicit: bool | None = option(None, "every row is a like, as in a table of plays or purchases", kind=bool)
    aspects: tuple[str, ...] | None = option(None, "the columns of aspect ratings", kind=str, many=True)
    aspect_column: str | None = option(None, "in a table with a row per aspect, the column that names it", kind=str)
    score_column: str | None = option(None, "in such a table, the column that holds the aspect's rating", kind=str)
    scale: tuple[float, ...] | None = option(None, "the lowest and the highest rating", kind=float, many=True)
    aspect_scales: Any = option(None, "LOW HIGH for every aspect, or NAME=LOW:HIGH for each", kind=str, many=True)
    not_rated: tuple[float, ...] | None = option(None, "numbers that mean 'not rated'", kind=float, many=True)
    anonymous_users: tuple[str, ...] | None = option(None, "shared user ids, never scored", kind=str, many=True)
    click_threshold: float | None = option(None, "a rating above it is a click (default: half the top)", kind=float)
    min_user_ratings: int = option(10, "the ratings that a user needs to be scored", low=1)
    min_item_ratings: int = option(2, "the ratings by those users that an item needs to be scored", low=1)
    user_attributes: Any = option(None, "a table with a row per user, whose columns join the contexts", kind=str)
    item_attributes: Any = option(None, "a table with a row per item, whose columns join the contexts", kind=str)
    user_attribute_columns: tuple[str, ...] | None = option(None, "--column-names of the users", kind=str, many=True)
    item_attribute_columns: tuple[str, ...] | None = option(None, "--column-names of the items", kind=str, many=True)

    def __post_init__(self) -> None:
        stated = self.aspect_scales
        super().__post_init__()
        if self.aspects and self.ignore_columns:  # errors offer to ignore a column, though it be listed
            object.__setattr__(self, "aspects", tuple(each for each in self.aspects if each not in self.ignore_columns))
        if self.implicit and set(self.aspects or ()) - {"overall"}:
            raise InputError("a table of likes has no aspects; leave out implicit or aspects")
        if self.scale is not None:
            _scale("scale", self.scale)
        object.__setattr__(self, "aspect_scales", None if stated is None else _by_aspect(stated))


def _by_aspect(stated: Any) -> dict[str, Scale]:
    if isinstance(stated, Mapping):
        scales = stated
    elif all("=" in str(each) for each in stated):
        scales = {name: ends.split(":") for name, _, ends in (str(each).rpartition("=") for each in stated)}
    else:
        scales = {EVERY_ASPECT: stated}
    return {name: _scale("a scale in aspect_scales", ends) for name, ends in scales.items()}


def _scale(what: str, ends: Any) -> Scale:
    try:
        low, high = map(as_float, ends)
    except TypeError, ValueError:
        low = high = math.nan
    if isinstance(ends, str) or not -math.inf < low < high < math.inf:
        raise InputError(f"{what} is two numbers, the lowest rating and then the highest, not {ends!r}")
    return low, high


def hint(name: str, value: str = "...") -> str:
    """An option as both interfaces spell it, for error messages."""
    flag = f"--{name.replace('_', '-')} {value}".strip()
    return f"{flag} (in Python, load_ratings(..., {name}={'' if value else True}))"


def all_of(steps: Iterable[Callable[[], Any]]) -> list[Any]:
    """The results of independent steps, or one error that says all that is wrong."""
    results, errors = [], []
    for step in steps:
        try:
            results.append(step())
        except InputError as error:
            errors.append(error)
    if errors:
        raise errors[0] if len(errors) == 1 else InputError(".\n".join(map(str, errors)))
    return results
