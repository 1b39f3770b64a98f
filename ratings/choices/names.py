"""The usual names of a panel's columns, and of an alternative's place in its task."""

import re
from collections.abc import Sequence

from mocrb.ratings.choices.options import PanelOptions
from mocrb.ratings.reading.column import Column
from mocrb.ratings.reading.header import USUAL_NAMES, key
from mocrb.ratings.reading.text_table import TextTable


def _with_ids(names: str) -> set[str]:
    return {name + end for name in names.split() for end in ("", "id", "no", "nr", "num", "number", "index")}


# Per role, the names that are looked for first, and those that do if no column has one of the first.
ROLES = {
    "user": (USUAL_NAMES["user"] | _with_ids("resp respondent person individual subject participant"), {"id", "hhid"}),
    "task": (_with_ids("task obs choiceset") | {"chid", "choiceid"}, _with_ids("q question set situation scenario")),
    "chosen": ({"chosen", "ischosen", "choice", "selected"}, {"picked", "bought", "purchased", "booked", "response"}),
    "available": ({"available", "availability", "isavailable", "avail", "av"},),
    "item": (USUAL_NAMES["item"],),
}
ALTERNATIVE_NAMES = _with_ids("alt alternative option concept profile position pos place slot order")
HEADER_NAMES = ALTERNATIVE_NAMES.union(*(names for each in ROLES.values() for names in each), {"price"})
_PLACE = re.compile(r"(?:alternative|alt|option|opt|choice|concept|profile|offer|product)?0*(\d+|[a-z])")
_PLACE_WORDS = {"left", "middle", "right", "first", "second", "third", "fourth"}


def paths(table: TextTable, names: Sequence[str | None] | None) -> list[str]:
    return [column.path for name in names or () if name for column in table.within(name)]


def reserved(table: TextTable, options: PanelOptions) -> list[str]:
    """The columns that the options give a purpose, which no guess may give another."""
    lists = options.attributes, options.categories, options.ignore_columns
    names = [getattr(options, f"{role}_column") for role in (*ROLES, "date")]
    return paths(table, names + [name for each in lists for name in each or ()])


def find_role(table: TextTable, role: str, options: PanelOptions) -> Column | None:
    """The column that the options name, or else the one with a usual name for `role`."""
    if name := getattr(options, f"{role}_column"):
        return table.column(name)
    free = table.without(reserved(table, options))
    found = ([each for each in free if key(each.path) in names] for names in ROLES[role])
    return table.only(role, next(filter(None, found), []))


def has_role(name: str, role: str, options: PanelOptions) -> bool:
    stated = getattr(options, f"{role}_column")
    return key(name) == key(stated) if stated else any(key(name) in names for names in ROLES[role])


def label_key(label: str) -> str:
    """Alike for each spelling of a label: `Option A` is "a", `alt01` and `1.0` are "1", `Red bus` is "redbus"."""
    label = re.sub(r"[.,]0+$", "", label)
    if re.fullmatch(r"-\d+|\d+(\W+\d+)+", label):  # -1 is not 1, and 1|2 is not 12
        return label
    return place[1] if (place := _PLACE.fullmatch(key(label))) else key(label)


def is_place(label: str) -> bool:
    return bool(_PLACE.fullmatch(key(label))) or key(label) in _PLACE_WORDS
