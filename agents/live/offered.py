"""Candidates that come with this request's own prices, distances and so on."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.live.arguments import id_of
from mocrb.agents.live.catalogue import Catalogue
from mocrb.kernel import kernel
from mocrb.limits import MAX_OBJECTIVES, require_at_most

ITEM_COLUMN, LARGEST = "item", 1e15


def columns_of(frame: Any) -> tuple[list[Any], dict[str, np.ndarray]]:
    """A data frame's item ids, and its other columns by their names in lower case."""
    labels = list(frame.columns)
    require_at_most(len(names := [str(each).strip().lower() for each in labels]) - 1, MAX_OBJECTIVES, "attributes")
    if ITEM_COLUMN not in names or len(set(names)) < len(names):
        raise InputError(f"a frame of candidates needs a column {ITEM_COLUMN!r}, and no name twice; it has {names}")
    # pandas' public ways build a Series for each column, which takes a quarter of the time of a whole page.
    has_arrays = hasattr(type(frame), "_iter_column_arrays")
    arrays = frame._iter_column_arrays() if has_arrays else (frame[label].to_numpy() for label in labels)
    columns = dict(zip(names, map(np.asarray, arrays), strict=True))
    return columns.pop(ITEM_COLUMN).tolist(), columns


def offers_of(frame: Any, catalogue: Catalogue, learned: Collection[str]) -> Offers:
    """Rows of unknown items are passed over. The `learned` names give a column's spelling, or its categories."""
    ids, columns = columns_of(frame)
    rows, numbers = _known_rows(ids, catalogue.items)
    spellings, values = {name.lower(): name for name in learned}, dict[str, np.ndarray]()
    for name, cells in columns.items():
        if categories := [each for each in spellings if each.startswith(f"{name}=")]:
            texts = np.array([f"{name}={id_of(each).lower()}" for each in cells[rows].tolist()], str)
            values |= {spellings[each]: texts == each for each in categories}
        else:
            values[spellings.get(name, name)] = _numbers(name, cells[rows])
    items, table = np.empty(len(rows), np.int64), np.empty((len(rows), len(values)))
    if (twice := _take_distinct(numbers, rows, items)) >= 0:
        raise InputError(f"the item {ids[twice]!r} has two rows among the candidates")
    for place, (name, cells) in enumerate(values.items()):
        if _fill_column(cells.astype(float, copy=False), table, place) > LARGEST:
            raise _not_numbers(name.lower())
    return Offers(items, tuple(values), table)


def _known_rows(ids: list[Any], known: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose items are known, in the order of the items' numbers, and every row's number."""
    try:  # most ids are spelled as they are kept
        numbers = np.fromiter(map(known.__getitem__, ids), np.int64, len(ids))
    except KeyError, TypeError:
        numbers = np.array([known.get(id_of(each), -1) for each in ids], np.int64)
        if (n_unknown := np.count_nonzero(numbers < 0)) == len(ids):
            raise InputError(f"none of the candidates is known, such as {ids[0]!r}; add_items takes new ones") from None
        return numbers.argsort()[n_unknown:], numbers
    return numbers.argsort(), numbers


def _numbers(name: str, cells: np.ndarray) -> np.ndarray:
    if cells.dtype == object:
        from pandas import isna

        cells = np.array(np.where(isna(cells), np.nan, cells).tolist())
    if cells.dtype.kind not in "biuf" or cells.ndim != 1:
        raise _not_numbers(name)
    return cells


def _not_numbers(name: str) -> InputError:
    return InputError(
        f"the candidates' column {name!r} must hold finite numbers. Drop it, or give each category a column of "
        "0 and 1, as pandas.get_dummies does"
    )


@kernel
def _take_distinct(numbers: np.ndarray, rows: np.ndarray, items: np.ndarray) -> int:
    """items = numbers[rows]. Returns a row that repeats the one before it, or -1."""
    for j, row in enumerate(rows):
        items[j] = numbers[row]
        if j and items[j] == items[j - 1]:
            return row
    return -1


@kernel
def _fill_column(cells: np.ndarray, table: np.ndarray, column: int) -> float:
    """A missing cell counts as the mean of the others. Returns the largest magnitude."""
    total, count, largest = 0.0, 0, 0.0
    for cell in cells:
        if not math.isnan(cell):
            total, count, largest = total + cell, count + 1, max(largest, abs(cell))
    for j, cell in enumerate(cells):
        table[j, column] = total / max(count, 1) if math.isnan(cell) else cell
    return largest
