"""What a site passes to a ranker, checked and turned into plain data that a journal can hold."""

import math
import numbers
import os
import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.limits import MAX_SLATE_SIZE, as_float, require_at_most

NAMELESS = "\0"  # in no id. It starts the name of a user without one: an anonymous author, or one who was forgotten

Rewards = Mapping[Any, Sequence[float | None] | Mapping[str, float | None]]
Facts = dict[str, dict[str, float | str | None]]


def id_of(value: Any) -> str:
    """As the reader of tables spells it: 3, 3.0 and " 3" are "3". None and NaN are ""."""
    if type(value) is str and value.isascii():
        return value.replace(NAMELESS, "").strip()
    if type(value) is int or value is None:
        return "" if value is None else str(value)
    if isinstance(value, list | set | dict | np.ndarray):
        raise InputError(f"an id is one value, not a {type(value).__name__}")
    from mocrb.ratings.reading.column import as_text  # it imports pandas, which plain ids do without

    return as_text(value).replace(NAMELESS, "").strip()


def ids_of(values: Any, what: str) -> list[str]:
    return list(map(id_of, listed(values, what)))


def listed(values: Any, what: str) -> list[Any]:
    if type(values) in (list, tuple):  # the tests below take longer than a hundred ids do
        return list(values)
    if isinstance(values, bytes) or is_table(values) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be a list of ids, perhaps an empty one, not {reprlib.repr(values)}")
    return list(values)


def is_table(value: Any) -> bool:
    """A path or a data frame."""
    return isinstance(value, str | os.PathLike) or is_frame(value)


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")


def facts_of(values: Any, what: str) -> Facts:
    """From a list of ids, or a mapping from ids to what is known of each."""
    ids = ids_of(values, what)
    if "" in ids or len(set(ids)) < len(ids):
        raise InputError(f"{what} must have ids that are not empty, and none twice")
    known = values.values() if isinstance(values, Mapping) else [{}] * len(ids)
    if wrong := [each for each in known if not isinstance(each, Mapping)]:
        raise InputError(f"what is known of {what} is a mapping, such as {{'price': 120}}, not {wrong[0]!r}")
    return {
        each: {str(name): _plain(value) for name, value in own.items()} for each, own in zip(ids, known, strict=True)
    }


def feedback_of(items: Any, clicked: Any, rewards: Rewards | None, objectives: Sequence[str]) -> dict[str, Any]:
    """`items`, the `clicked` ones, and `reviews`: by item, the overall rating and each objective's, or None."""
    if not isinstance(rewards, Mapping | None):
        raise InputError(f"rewards must be a mapping from item ids to their ratings, not a {type(rewards).__name__}")
    require_at_most(len(items := listed(items, "items")), MAX_SLATE_SIZE, "items in one list")
    items, clicked = ids_of(items, "items"), ids_of(clicked, "clicked")
    reviews = {id_of(item): _review(item, values, objectives) for item, values in (rewards or {}).items()}
    if len(shown := set(items)) < len(items):
        raise InputError("a list has no item twice")
    if strays := [item for item in (*clicked, *reviews) if item not in shown]:
        raise InputError(f"there is no item in this list with the id {strays[0]!r}")
    return {"items": items, "clicked": clicked, "reviews": reviews}


def _review(item: Any, values: Any, objectives: Sequence[str]) -> list[float | None]:
    names = ["overall", *objectives]
    if hasattr(values, "keys"):
        given = {str(name).lower(): value for name, value in dict(values).items()}
        if unknown := given.keys() - {name.lower() for name in names}:
            raise InputError(f"item {item!r}: there is no objective {min(unknown)!r}; there are {', '.join(names)}")
        row = [_plain(given.get(name.lower())) for name in names]
    else:
        row = [None, *map(_plain, values)] if isinstance(values, Iterable) else []
    rated: list[Any] = [each for each in row if each is not None]
    if len(row) != len(names) or not rated or not all(type(each) is float and 0 <= each <= 1 for each in rated):
        raise InputError(
            f"item {item!r} needs a number in [0, 1] for each of {', '.join(objectives)}, or None for some of them, "
            f"not {values!r}"
        )
    return row  # type: ignore[return-value]


def _plain(value: Any) -> float | str | None:
    if isinstance(value, Collection) and not isinstance(
        value, str | bytes | Mapping
    ):  # as a table's cell spells a list
        return "|".join(sorted(map(id_of, value))) or "[]"
    if isinstance(value, numbers.Real):
        return None if math.isnan(number := as_float(value)) else number
    return id_of(value) or None
