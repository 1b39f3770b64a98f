"""A table that describes users or items, as numbers for their contexts."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_ATTRIBUTES, require_at_most
from mocrb.ratings.reading.categories import parts_of, values_of
from mocrb.ratings.reading.column import NO_ID, Column, as_amounts
from mocrb.ratings.reading.header import USUAL_NAMES, key
from mocrb.ratings.reading.options import all_of, hint
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.table import Attributes

MAX_CATEGORIES, MAX_LISTED = 12, 32  # per column: the commonest values, where a cell holds one or a list
_CODE_NAME = re.compile(r"\b(zip|postal|plz|id|isbn\d*|ean\d*|upc|gtin|sku|asin|phone)\b|(code|dbid)\b")


def read_attributes(
    table: TextTable, side: str, id_name: str | None, ids: Sequence[str], ignore: Sequence[str]
) -> tuple[Attributes, str]:
    """The attributes of `ids`, which are those of the users or the items, and a line for the summary."""
    unread = [column.path for name in ignore for column in table.within(name)]
    table, own = _by_id(table, side, id_name, unread)
    rows = pd.Index(own.texts[own.codes]).get_indexer(pd.Index(ids))
    if (rows < 0).all():
        samples = f"its ids look like {own.cell(0)!r}, theirs like {ids[0]!r}"
        raise InputError(f"{table.name}: no {side} in {own.name!r} has ratings; {samples}")

    read = [column for column in table.without([own.path, *unread]) if column.name]
    encoded = dict(zip(read, all_of(partial(_encode, table, column) for column in read), strict=True))
    features = {name: values for each in encoded.values() for name, values in each.items()}
    if not features:
        raise InputError(f"{table.name} has no column of numbers or of repeated categories among {table.names}")
    require_at_most(len(features), MAX_ATTRIBUTES, f"numbers and categories in {table.name}")
    values = np.where((rows >= 0)[:, None], np.column_stack(list(features.values()))[rows], np.nan)
    gaps = {
        column: np.isnan(next(iter(each.values()))[rows[rows >= 0]]).sum() for column, each in encoded.items() if each
    }
    unknown = ", ".join(f"{column.path} for {count:,}" for column, count in gaps.items() if count)
    ignored = ", ".join(column.path or "a column" for column in table.without([own.path]) if column not in gaps)
    note = f"{side} attributes: {', '.join(features)}; known for {(rows >= 0).sum():,} of {len(ids):,} {side}s"
    note += f"; unknown: {unknown}" * bool(unknown) + f"; ignored: {ignored}" * bool(ignored)
    return Attributes(tuple(features), values), note


def read_facts(
    table: TextTable, side: str, id_name: str | None, names: Sequence[str], unread: Sequence[str]
) -> tuple[list[str], Attributes]:
    """A table's ids, and what it has of the `names` that `read_attributes` gave an earlier table."""
    table, own = _by_id(table, side, id_name, unread)
    features: dict[str, np.ndarray] = {}
    for column in table.columns:
        path = column.path.lower()
        if known := [name.removeprefix(f"{path}=") for name in names if name.startswith(f"{path}=")]:
            split = str.split if column.kind == "token_seq" else partial(values_of, known=known)
            features |= _indicators(column, column.texts.str.lower().map(split).explode(), known)
        elif path in names:
            features[path] = _plain_numbers(
                table, column, as_amounts(column.texts)[column.codes], "leave the column out"
            )
    if names and not features:
        raise InputError(f"{table.name} has none of the attributes {', '.join(names)} among {table.names}")
    values_by_name = np.reshape(list(features.values()), (len(features), len(own.codes)))
    return own.texts[own.codes].tolist(), Attributes(tuple(features), values_by_name.T)


def _by_id(table: TextTable, side: str, id_name: str | None, unread: Sequence[str]) -> tuple[TextTable, Column]:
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


def _encode(table: TextTable, column: Column) -> dict[str, np.ndarray]:
    numbers = as_amounts(column.texts)[column.codes]
    words = np.isnan(numbers) & ~column.missing & ~column.matches(r"\W*\d+[.,]\d{3}\W*")  # which is only unclear
    if column.kind.startswith("token") or 2 * words.sum() >= (~column.missing).sum() or _are_codes(column, words):
        return _categories(column)
    return {column.path.lower(): _plain_numbers(table, column, numbers, f"say {hint('ignore_columns')}")}


def _plain_numbers(table: TextTable, column: Column, numbers: np.ndarray, way: str) -> np.ndarray:
    if (bad := np.isnan(numbers) & ~column.missing).any():
        raise table.error(bad, column, f"is not a plain number; write it without words or thousands marks, or {way}")
    return numbers


def _are_codes(column: Column, words: np.ndarray) -> bool:
    """Whether numbers are postcodes, ISBNs or the like: by name, or by a few `words` that are spelled as they are."""
    numbers = column.texts[np.unique(column.codes[~words & ~column.missing])]
    alike = numbers.str.fullmatch(r"\d{4,}").all() and (numbers.str.len().nunique() == 1 or min(map(len, numbers)) > 7)
    odd_ones = alike and words.any() and column.matches(r"(?=.*\d)[A-Z\d -]+")[words].all()
    return bool(_CODE_NAME.search(column.words) or odd_ones)


def _categories(column: Column) -> dict[str, np.ndarray]:
    """A 0/1 column for each of the commonest values. There is none for names and titles, which seldom repeat."""
    texts = column.texts.str.lower()
    values = texts.map(str.split if column.kind == "token_seq" else parts_of).explode().dropna()  # indexed by code
    # A value of a list may come first or later, which the parts of "Paris, France" do not.
    moves = values[~values.index.duplicated()].isin(values[values.index.duplicated()]).any()
    listed = column.kind == "token_seq" or moves or texts.str.contains(r"\||^\[.*\]$").any()
    values = values if listed else texts
    rows = np.bincount(column.codes[_given(column)], minlength=len(texts))
    pairs = pd.DataFrame({"code": values.index, "value": values.to_numpy(), "rows": rows[values.index]})
    counts = pairs.drop_duplicates().groupby("value")["rows"].sum().sort_values(ascending=False, kind="stable")
    if column.missing.all() or (not column.kind and 2 * counts[counts > 1].sum() < counts.sum()):
        return {}
    return _indicators(column, values, list(counts[counts > 1].index[: MAX_LISTED if listed else MAX_CATEGORIES]))


def _given(column: Column) -> np.ndarray:
    """Among categories, "none" is one."""
    return ~column.missing | column.matches("(?i)none")


def _indicators(column: Column, values: pd.Series, wanted: Sequence[str]) -> dict[str, np.ndarray]:
    given, path = _given(column), column.path.lower()
    return {f"{path}={v}": np.where(given, np.isin(column.codes, values.index[values == v]), np.nan) for v in wanted}
