"""A cleaned table of multi-criteria ratings."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

Scale = tuple[float, float]  # the lowest and the highest rating
LIST_MARKS = "|;,/"  # the least likely to be part of a category comes first


def to_unit(values: Any, scale: Scale) -> Any:
    """Ratings divided by the top of their scale; a scale that starts below 0 is shifted first."""
    shift = min(scale[0], 0.0)
    return (values - shift) / (scale[1] - shift)


def as_list(cell: str, separators: str = LIST_MARKS) -> list[str]:
    """The categories in a cell such as `Drama|Crime`, `['Drama', 'Crime']` or `[{"id": 18, "name": "Drama"}]`."""
    if records := re.findall(r"""['"]name['"]: ?(['"])(.*?)\1""", cell):
        return [name for _, name in records]
    separator = next((each for each in separators if each in cell), separators[0])
    return [part for each in cell.split(separator) if (part := each.strip(" []{}'\""))]


@dataclass(frozen=True, eq=False)
class Attributes:
    """Numbers that describe users or items. A category is one 0/1 column per value, named `city=Paris`."""

    names: tuple[str, ...]
    values: np.ndarray  # (ids, len(names)), in the order of the table's ids; NaN where unknown


@dataclass(frozen=True, eq=False, kw_only=True)
class Ratings:
    """A table with one row per user-item pair, each column on its own scale. `load_ratings` makes and checks it.

    Below, n is `len(ratings)` and I the number of objectives. Rewards are `unit_overall` and `unit_aspects`.

    :param name: of the source, for summaries and messages
    :param users: (n,) int64 positions in `user_ids`
    :param items: (n,) int64 positions in `item_ids`
    :param overall: (n,) float64 overall ratings, on `scale`
    :param aspects: (n, I) float64 aspect ratings, on `aspect_scales`; NaN where the review left one out
    :param user_ids: the users' ids, as text
    :param item_ids: the items' ids, as text
    :param objectives: the I aspects' names. A table without aspects has one, "overall", which copies `overall`
    :param scale: the lowest and the highest overall rating
    :param own_scales: by name, the scales of the aspects that are not on `scale`
    :param click_threshold: an overall rating above this is a click
    :param min_user_ratings: the ratings that a user needs to be scored
    :param min_item_ratings: the ratings by those users that an item needs to be scored
    :param dates: (n,) int64, each row's place among the table's distinct dates, undated rows first; or None
    :param timestamps: (n,) float64 seconds since 1970 in UTC, NaN for undated rows; or None if the table has no dates,
        or only numbers that give their order
    :param anonymous: (users,) bool, true for the author of a row under a shared label, who is never scored; or None
    :param user_attributes: numbers that describe the users, or None
    :param item_attributes: numbers that describe the items, or None
    :param implicit: whether the table has no stars, and every row is a like: 1 on a scale of 0 to 1
    :param simulated: whether the ratings are made up
    :param notes: the lines of `summary` that say what reading did
    :param dropped: by reason, the number of rows that reading left out
    :param unread: the columns that were not read, though they hold what could be ratings
    """

    name: str
    users: np.ndarray = field(repr=False)
    items: np.ndarray = field(repr=False)
    overall: np.ndarray = field(repr=False)
    aspects: np.ndarray = field(repr=False)
    user_ids: tuple[str, ...] = field(repr=False)
    item_ids: tuple[str, ...] = field(repr=False)
    objectives: tuple[str, ...]
    scale: Scale = (1.0, 5.0)
    own_scales: Mapping[str, Scale] = field(default_factory=dict)
    click_threshold: float = 2.5
    min_user_ratings: int = 10
    min_item_ratings: int = 2
    dates: np.ndarray | None = field(default=None, repr=False)
    timestamps: np.ndarray | None = field(default=None, repr=False)
    anonymous: np.ndarray | None = field(default=None, repr=False)
    user_attributes: Attributes | None = field(default=None, repr=False)
    item_attributes: Attributes | None = field(default=None, repr=False)
    implicit: bool = False
    simulated: bool = False
    notes: tuple[str, ...] = field(default=(), repr=False)
    dropped: Mapping[str, int] = field(default_factory=dict, repr=False)
    unread: tuple[str, ...] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.users)

    def undated(self) -> Ratings:
        """The same ratings without their dates."""
        return replace(self, dates=None, timestamps=None)

    @property
    def aspect_scales(self) -> dict[str, Scale]:
        """Every objective's scale, in the form that `load_ratings` takes."""
        return {name: self.own_scales.get(name, self.scale) for name in self.objectives}

    @property
    def unit_overall(self) -> np.ndarray:
        """(n,) overall ratings in [0, 1], computed on each use."""
        return to_unit(self.overall, self.scale)

    @property
    def unit_aspects(self) -> np.ndarray:
        """(n, I) aspect ratings in [0, 1], computed on each use. `unit_overall` stands in for one that was left out."""
        scales = self.aspect_scales
        unit = np.column_stack([to_unit(self.aspects[:, i], scales[name]) for i, name in enumerate(self.objectives)])
        return np.where(np.isnan(unit), self.unit_overall[:, None], unit)

    @property
    def title(self) -> str:
        """The name, which says so if the table is simulated."""
        return self.name + " (SIMULATED: these are not real ratings)" * self.simulated

    @property
    def summary(self) -> tuple[str, ...]:
        """Lines for a person: the source, what reading did, the counts and the scales."""
        own = "".join(f"; {name}: {low:g} to {high:g}" for name, (low, high) in self.own_scales.items())
        return (
            f"data: {self.title}",
            *self.notes,
            f"table: {len(self):,} ratings by {len(self.user_ids):,} users of {len(self.item_ids):,} items",
            f"scale: {self.scale[0]:g} to {self.scale[1]:g}; a click is above {self.click_threshold:g}{own}",
        )

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of everything that can change a result, however the file spelled it."""
        attributes = [each for each in (self.user_attributes, self.item_attributes) if each]
        labels = [self.user_ids, self.item_ids, self.objectives, [each.names for each in attributes]]
        rules = [*self.scale, self.click_threshold, self.min_user_ratings, self.min_item_ratings]
        if self.own_scales:
            rules += [end for scale in self.aspect_scales.values() for end in scale]
        digest = hashlib.sha256(json.dumps(labels).encode())
        columns = [self.users, self.items, self.overall, self.aspects, self.dates, self.anonymous]
        for column in [rules, *columns, *(each.values for each in attributes)]:
            if column is not None:
                digest.update(np.nan_to_num(np.asarray(column, np.float64), nan=np.inf).tobytes())
        return digest.hexdigest()
