"""Candidates that come with this request's own prices, distances and so on."""

from collections.abc import Collection
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.live.arguments import id_of
from mocrb.agents.live.catalogue import Catalogue
from mocrb.limits import MAX_OBJECTIVES, require_at_most

ITEM_COLUMN, LARGEST = "item", 1e15


def columns_of(frame: Any) -> tuple[list[Any], dict[str, np.ndarray]]:
    """A data frame's item ids, and its other columns by their names in lower case."""
    require_at_most(
        len(names := [str(each).strip().lower() for each in frame.columns]) - 1, MAX_OBJECTIVES, "attributes"
    )
    if ITEM_COLUMN not in names or len(set(names)) < len(names):
        raise InputError(f"a frame of candidates needs a column {ITEM_COLUMN!r}, and no name twice; it has {names}")
    columns = {name: frame[label].to_numpy() for name, label in zip(names, frame.columns, strict=True)}
    return columns.pop(ITEM_COLUMN).tolist(), columns


def offers_of(frame: Any, catalogue: Catalogue, learned: Collection[str]) -> Offers:
    """Rows of unknown items are passed over. The `learned` names give a column's spelling, or its categories."""
    ids, columns = columns_of(frame)
    numbers = np.array([catalogue.items.get(id_of(each), -1) for each in ids], np.int64)
    rows = numbers.argsort()[np.count_nonzero(numbers < 0) :]
    if len(ids) and not len(rows):
        raise InputError(f"none of the candidates is known, such as {ids[0]!r}; add_items takes new ones")
    if len(twice := rows[1:][np.diff(numbers[rows]) == 0]):
        raise InputError(f"the item {ids[twice[0]]!r} has two rows among the candidates")
    spellings, values = {name.lower(): name for name in learned}, dict[str, np.ndarray]()
    for name, cells in columns.items():
        if categories := [each for each in spellings if each.startswith(f"{name}=")]:
            texts = np.array([f"{name}={id_of(each).lower()}" for each in cells[rows].tolist()], str)
            values |= {spellings[each]: texts == each for each in categories}
        else:
            values[spellings.get(name, name)] = _numbers(name, cells[rows])
    table = np.array(list(values.values()), float).reshape(len(values), len(rows))
    return Offers(numbers[rows], tuple(values), np.ascontiguousarray(table.T))


def _numbers(name: str, cells: np.ndarray) -> np.ndarray:
    """What is missing counts as the mean of the others."""
    if cells.dtype == object:
        from pandas import isna

        cells = np.array(np.where(isna(cells), np.nan, cells).tolist())
    if cells.dtype.kind not in "biuf" or cells.ndim != 1 or (np.abs(numbers := cells.astype(float)) > LARGEST).any():
        raise InputError(
            f"the candidates' column {name!r} must hold finite numbers. Drop it, or give each category a column of "
            "0 and 1, as pandas.get_dummies does"
        )
    if (missing := np.isnan(numbers)).any():
        numbers[missing] = 0.0 if missing.all() else numbers[~missing].mean()
    return numbers
