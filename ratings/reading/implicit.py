"""Implicit feedback: a table of events or counts, in which every row is a like."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.ratings.reading.column import Column
from mocrb.ratings.reading.dates import holds_dates
from mocrb.ratings.reading.options import TableOptions, hint
from mocrb.ratings.reading.scale import USUAL_TOPS
from mocrb.ratings.reading.stars import Stars
from mocrb.ratings.reading.text_table import TextTable

RATING_NAME = re.compile(r"rating|score|stars|\bstar\b|heart|overall|grade|points|marks|\bliked?\b")
_COUNT_NAME = re.compile(
    r"(n|num|number|times) .*|(.* )?(count|cnt|quantity|qty|freq|frequency)"
    r"|(total )?(play|view|purchase|click|listen|stream|visit|order|download)(s|count)"
)
_VERDICTS = 30  # the most words that a scale has, such as the grades from A+ to F
OR_IMPLICIT = f", or {hint('implicit', '')} if every row is a like"


def is_implicit(table: TextTable, overall: Column | None, others: Iterable[Column], options: TableOptions) -> bool:
    """Whether `overall` holds counts or, without one, no column that varies from row to row could hold ratings."""
    rated = options.scale or options.click_threshold is not None or options.aspects or options.implicit is False
    if not overall and (rated or any(map(_may_be_a_verdict, others))):
        raise table.lacks(["overall"], OR_IMPLICIT)
    named = bool(overall and RATING_NAME.search(overall.words))
    counted = not overall or (not (rated or named) and (is_named_a_count(overall) or _has_a_tail(overall)))
    if overall and not (rated or counted) and _has_a_tail(overall, above=USUAL_TOPS[-1] * named):
        ways = f"say {hint('scale', 'LOW HIGH')} if they are ratings{OR_IMPLICIT}"
        raise InputError(f"{table.name}: the numbers in {overall.path!r} look like counts; {ways}")
    return counted


def as_likes(table: TextTable, counts: list[Column], options: TableOptions) -> Column:
    """In the place of the overall rating: 1 for a row with any count above 0. With `implicit`, a gap will do too."""
    happened = [~(column.numbers <= 0) & (~column.missing | bool(options.implicit)) for column in counts]
    liked = np.any(happened or [np.ones(len(table.rows))], axis=0)
    return Column.of(" and ".join(column.path for column in counts), pd.Series(np.where(liked, 1, np.nan)))


def is_named_a_count(column: Column) -> bool:
    return bool(_COUNT_NAME.fullmatch(column.words)) and not RATING_NAME.search(column.words)


def _has_a_tail(column: Column, above: float = USUAL_TOPS[-1]) -> bool:
    """Past every usual scale and far past the median, with more rows and more values than slips or codes have."""
    values = column.numbers[column.numbers > 0]
    tail = values[values > max(above, 3 * np.median(values))] if len(values) else values
    return len(tail) > len(values) / 100 and len(np.unique(tail)) >= 3


def _may_be_a_verdict(column: Column) -> bool:
    """A rating under an unusual name: numbers, or a few words such as "good" and "poor"."""
    is_index = len(column.texts) >= len(column.codes) > _VERDICTS and not (column.numbers % 1).any()
    is_detail = is_index or re.search(r"\b(id|price)$", column.words) or is_named_a_count(column)
    if is_detail or _has_a_tail(column) or holds_dates(column):
        return bool(RATING_NAME.search(column.words))
    values = Stars.of(column, None).values[~column.missing]
    return len(column.texts) <= _VERDICTS or (np.abs(values) <= 1000).mean() > 0.01
