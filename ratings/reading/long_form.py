"""A table with a row per aspect, made into one with a row per review."""

import dataclasses
import re

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_OBJECTIVES, require_at_most
from mocrb.ratings.reading.column import Column
from mocrb.ratings.reading.dates import holds_dates
from mocrb.ratings.reading.header import USUAL_NAMES, key
from mocrb.ratings.reading.options import TableOptions, hint
from mocrb.ratings.reading.stars import Stars
from mocrb.ratings.reading.text_table import TextTable

_LABELS = r"(rating|review)?(aspect|criterion|criteria|dimension|attribute|question|variable|facet|metric)(id|name)?"
_OVERALL = USUAL_NAMES["overall"]
_SCORES = ("score", "value", "rating", "stars", "answer", "aspectrating", "aspectscore")


def find_labels(table: TextTable, pairs: np.ndarray, others: list[Column], options: TableOptions) -> Column | None:
    """The column that names each row's aspect, if there is one. `pairs` number the rows' user-item pairs."""
    if options.aspect_column:
        return table.column(options.aspect_column)
    if options.aspects and all(map(table.find, options.aspects)):
        return None
    n_pairs = len(pd.unique(pairs))
    n_repeats = len(pairs) - n_pairs
    many = n_repeats >= len(pairs) / 5  # two aspects make half of the rows repeats, less any gaps
    for column in (column for column in others if n_repeats and len(column.texts) <= 2 * MAX_OBJECTIVES):
        is_text, named = np.isnan(column.numbers).all(), re.fullmatch(_LABELS, key(column.name))
        if not (named or (many and is_text and not holds_dates(column))):
            continue
        # The share of the repeats that differ in this column: all but those of a second review, if it names aspects.
        told_apart = (len(pd.unique(pairs * len(column.texts) + column.codes)) - n_pairs) / n_repeats
        sure = many and told_apart > 0.9  # a column of five ratings would differ in 0.8 at most
        if (named and sure) or (is_text and told_apart > 0.5 and (named or _OVERALL & set(map(key, column.texts)))):
            return column
        if sure and len(pairs) >= 4 * len(column.texts):  # labels recur; comments do not
            raise InputError(
                f"{table.name}: most users have several rows for an item, and {column.path!r} tells them apart. "
                f"If it names aspects, say {hint('aspect_column')}; if the rows are repeats, {hint('ignore_columns')}"
            )
    return None


def widen(
    table: TextTable, pairs: np.ndarray, dates: np.ndarray, labels: Column, paths: list[str], options: TableOptions
) -> tuple[TextTable, np.ndarray]:
    """The table with a column per aspect, and a mask of the rows of `table` that stand for its reviews.

    `paths` are the columns that may hold the ratings.
    """
    if (unlabelled := labels.missing).any():
        raise table.error(unlabelled, labels, "names no aspect; correct it, or remove the row")
    aspects, keys = pd.factorize(labels.texts.map(key).to_numpy()[labels.codes])
    require_at_most(len(keys) - 1, MAX_OBJECTIVES, f"aspects in {table.name}")
    rows = pd.DataFrame({"pair": pairs, "date": dates, "aspect": aspects}).sort_values("date", kind="stable")
    # A date tells reviews apart, unless each answer was stamped as it was given.
    review = ["pair", "date"] if rows.duplicated(["pair", "date"]).mean() >= 1 / 5 else ["pair"]
    rows["age"] = rows.groupby([*review, "aspect"]).cumcount(ascending=False)
    reviews = rows.groupby([*review, "age"]).ngroup().sort_index().to_numpy()
    last = ~pd.Series(reviews).duplicated(keep="last").to_numpy()
    place = np.argsort(reviews[last])[reviews]  # of each row's review, among the last rows

    columns: list[Column] = []
    varying: list[Column] = []
    for column in table.columns:  # what belongs to the whole review may be on all of its rows, or on just one
        codes, given = column.codes[last], ~column.missing
        codes[place[given]] = column.codes[given]
        varies = column.path in paths and (codes[place] != column.codes)[given].any()
        (varying if varies else columns).append(column if varies else dataclasses.replace(column, codes=codes))
    scores = table.column(options.score_column) if options.score_column else _scores(table, labels, varying, paths)
    texts = pd.Series([*scores.texts, *[""] * ("" not in set(scores.texts))], dtype=object)
    cells = np.full((len(keys), last.sum()), texts.tolist().index(""))
    cells[aspects, place] = scores.codes
    names = [labels.cell(int((aspects == aspect).argmax())) for aspect in range(len(keys))]
    columns = [column for column in columns if column.path not in (labels.path, scores.path)]
    if twice := {key(column.path) for column in columns} & set(keys):
        raise InputError(f"{table.name}: {twice.pop()!r} is both a column and a value of {labels.path!r}; rename one")
    columns += [Column(name, codes, texts, "aspect") for name, codes in zip(names, cells, strict=True)]
    return TextTable(table.name, columns, table.rows[last]), last


def _scores(table: TextTable, labels: Column, varying: list[Column], paths: list[str]) -> Column:
    """The column of the ratings: it varies within a review, unless every review is alike in all its aspects."""
    found = [column for column in varying if key(column.name) in _SCORES]
    found = found or [each for each in varying if each is not labels and not Stars.of(each, None).unreadable.any()]
    found = found or [column for column in table.columns if column.path in paths and key(column.name) in _SCORES]
    if len(found) != 1:
        raise table.lacks(["score"], ", since it has a row per aspect")
    return found[0]
