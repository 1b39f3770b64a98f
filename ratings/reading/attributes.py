"""A table that describes users or items, as numbers for their contexts."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_ATTRIBUTES, require_at_most
from mocrb.ratings.reading.column import NO_ID, Column, as_amounts
from mocrb.ratings.reading.header import USUAL_NAMES, key
from mocrb.ratings.reading.options import all_of, hint
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.table import LIST_MARKS, Attributes, as_list

MAX_CATEGORIES, MAX_LISTED = 12, 32  # per column: the commonest values, where a cell holds one or a list
_CODE_NAME = re.compile(r"(\b(zip|postal|plz|ids?|isbn|ean|upc|gtin|sku|phone|title|unnamed)|code|dbid) ?(\d*|no)$")


def read_attributes(
    table: TextTable, side: str, id_name: str | None, ids: Sequence[str], ignore: Sequence[str]
) -> tuple[Attributes, str]:
    """The attributes of `ids`, which are those of the users or the items, and a line for the summary."""
    unread = [column.path for name in ignore for column in table.within(name)]
    table, own = by_id(table, side, id_name, unread)
    rows = pd.Index(own.texts[own.codes]).get_indexer(pd.Index(ids))
    if (rows < 0).all():
        samples = f"its ids look like {own.cell(0)!r}, theirs like {ids[0]!r}"
        raise InputError(f"{table.name}: no {side} in {own.name!r} has ratings; {samples}")

    read = [column for column in table.without([own.path, *unread]) if column.name]
    encoded = zip(read, all_of(partial(_encode, table, column) for column in read), strict=True)
    if not (frames := {column.path: frame.reindex(rows) for column, frame in encoded if frame.size}):
        raise InputError(f"{table.name} has no column of numbers or of repeated categories among {table.names}")
    features = pd.concat(frames.values(), axis="columns")
    require_at_most(features.shape[1], MAX_ATTRIBUTES, f"numbers and categories in {table.name}")
    gaps = [f"{path} for {n:,}" for path, frame in frames.items() if (n := frame.iloc[rows >= 0, 0].isna().sum())]
    ignored = [column.path or "a column" for column in table.without([own.path, *frames])]
    note = f"{side} attributes: {', '.join(features)}; known for {(rows >= 0).sum():,} of {len(ids):,} {side}s"
    note += f"; unknown: {', '.join(gaps)}" * bool(gaps) + f"; ignored: {', '.join(ignored)}" * bool(ignored)
    return Attributes(tuple(features), np.array(features, float, order="C")), note


def by_id(table: TextTable, side: str, id_name: str | None, unread: Sequence[str]) -> tuple[TextTable, Column]:
    """The rows that have an id, and their ids."""
    usual = [each for each in table.without(unread) if key(each.path) in USUAL_NAMES[side]]
    usual = [each for each in usual if key(each.path).endswith("id")] or usual  # beside `hotel_id`, `hotel` is a name
    own = (table.find(id_name) if id_name else None) or (usual[0] if len(usual) == 1 else None)
    if not (own := own or (None if usual else table.role(side, None, unread) or table.find("id"))):
        raise InputError(f"{table.name} has no sure column of ids among {table.names}; call it {side}_id in a header")
    if not (with_id := ~own.among(NO_ID)).any():
        raise InputError(f"{table.name}: {own.path!r} holds no ids")
    table = table.at(with_id)
    own = table.ids(own.path)
    if (repeated := pd.Series(own.codes).duplicated().to_numpy()).any():
        raise table.error(repeated, own, f"appears twice; keep one row per {side}")
    return table, own


def read_amounts(table: TextTable, column: Column, way_out: str) -> np.ndarray:
    if (bad := np.isnan(numbers := as_amounts(column.texts)[column.codes]) & ~column.missing).any():
        raise table.error(bad, column, f"is no plain number; write it without words or thousands marks, or {way_out}")
    return numbers


def has_category(column: Column) -> np.ndarray:
    """Among categories, "none" is one."""
    return ~column.missing | column.matches("(?i)none")


def _encode(table: TextTable, column: Column) -> pd.DataFrame:
    """Numbers are postcodes, ISBNs or the like by their name, or by a few words that are spelled as they are."""
    words = np.isnan(as_amounts(column.texts, unclear="0"))[column.codes] & ~column.missing
    numbers = column.texts[np.unique(column.codes[~words & ~column.missing])]
    alike = numbers.str.fullmatch(r"\d{4,}").all() and numbers.map(len).clip(upper=8).nunique() == 1
    codes = alike and words.any() and column.matches(r"(?=.*\d)[A-Z\d -]+")[words].all()
    named = _CODE_NAME.search(column.words) or "token" in column.kind
    if codes or named or column.matches(r".*\|.*").any() or 2 * words.sum() >= (~column.missing).sum():
        return _categories(column)
    return pd.DataFrame({column.path.lower(): read_amounts(table, column, f"say {hint('ignore_columns')}")})


def _categories(column: Column) -> pd.DataFrame:
    """A 0/1 column for each of the commonest values. There is none for names and titles, which seldom repeat."""
    texts, given = column.texts.str.lower(), has_category(column)
    uses = {mark: texts.str.contains(rf"\{mark}" if mark != "/" else r"\D/\D").sum() for mark in LIST_MARKS}
    mark = " " if column.kind == "token_seq" else next(each for each in uses if 2 * uses[each] >= max(uses.values()))
    values = texts.map(lambda text: list(dict.fromkeys(as_list(text, mark)))).explode().dropna()  # indexed by code
    # A value of a list may come first or later, which the parts of "Paris, France" do not.
    moves = values[~(later := values.index.duplicated())].isin(values[later]).any()
    values = values if (listed := mark in " |" or moves or texts.str.fullmatch(r"[\[{].*[\]}]").any()) else texts
    rows = np.bincount(column.codes[given], minlength=len(texts))[values.index]
    counts = pd.Series(rows).groupby(values.to_numpy()).sum()
    repeated = counts[counts > 1].sort_values(ascending=False, kind="stable")
    usable = not column.missing.all() and (column.kind or 2 * repeated.sum() >= counts.sum())
    kept = repeated.index[: MAX_LISTED if listed else MAX_CATEGORIES] if usable else []
    flags = {f"{column.path.lower()}={each}": np.isin(column.codes, values.index[values == each]) for each in kept}
    return pd.DataFrame(flags, range(len(given)), dtype=float)[given].reindex(range(len(given)))
