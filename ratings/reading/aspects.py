"""Which columns are aspect ratings, and whether they share the overall rating's scale."""

import re

import numpy as np

from mocrb import InputError
from mocrb.ratings.reading.column import Column, fixed_for
from mocrb.ratings.reading.options import hint
from mocrb.ratings.reading.scale import ENOUGH, USUAL_TOPS, guess_scale
from mocrb.ratings.reading.stars import Stars
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.table import Scale

_NOT_RATINGS = re.compile(
    r"\b(n|num|number|count|avg|average|mean|predicted)\b|^(?!.*(rating|score)).*"
    r"\b(id|index|row|unnamed|no|nr|counter|total|votes?|helpful|likes|readers?|reviews|visits?"
    r"|price|cost|stars|class|nights?|days?|month|year|age|guests|adults|children|floor|rank|time|timestamp|date)\b"
)
_USUAL_ASPECTS = re.compile(
    r"\b(value|rooms?|location|cleanliness|service|staff|comfort|view|food|ambi[ae]nce|atmosphere|quality"
    r"|taste|aroma|look|appearance|palate|story|acting)\b"
)
FEW = 5  # rows: a coin falls the same way this often once in 32 times, which is grounds for doubt
SLIPS = 0.05  # of a column's cells; with more off a scale, they are not mistakes
FOLLOWS, COPY = 0.3, 0.9999  # correlations with the overall rating: the weakest real aspect, location, has 0.42


def why_no_aspect(stars: Stars, overall: Stars, owners: dict[str, Column]) -> str | None:
    """Why a column is left out. None if it follows the overall rating, or if its name says that it is a rating."""
    column, (low, top), values = stars.column, overall.scale, stars.rated(overall.scale)
    known, off = values[~np.isnan(values)], stars.share_off(overall.scale)
    if not column.name or not len(known) or 2 * stars.unreadable.sum() > (~column.missing).sum():
        return "no name" if not column.name else "text" if stars.unreadable.any() else "no ratings"
    if column.kind == "aspect":
        return None
    if is_named_otherwise(column) or (off > 0.5 and np.abs(known).max() > max(USUAL_TOPS[-1], 2 * top)):
        return "its name or its numbers suggest otherwise"
    if owner := fixed_for(values, owners):
        return f"fixed for each {owner}"
    on_scale = np.where((values >= low) & (values <= top), values, np.nan)  # a code such as 99 hides a correlation
    correlation, by_chance = max(_agreement(each, overall.values) for each in [values, on_scale][: 1 + (0 < off < 0.5)])
    # A survey's `location` may be a code, so a usual name counts only where the rows do not speak against it.
    usual = _USUAL_ASPECTS.search(column.words) and (len(known) < 2 * ENOUGH or correlation > FOLLOWS / 1.5)
    if (usual and off <= 0.5) or ("rating" in column.words and off <= SLIPS and correlation < COPY):
        return None
    is_flag = len(np.unique(known)) <= 2 < top - low and np.ptp(known) == 1
    is_count = top > 1 and 0 in stars.values and (known <= 1).mean() > 1 / 3  # of votes, say: people rate high
    return None if max(by_chance, FOLLOWS) < correlation < COPY and not (is_flag or is_count) else "no sign of a rating"


def _agreement(values: np.ndarray, overall: np.ndarray) -> tuple[float, float]:
    """Their correlation, and the one that chance reaches at three standard errors of Fisher's z."""
    both = ~np.isnan(values + overall)
    if both.sum() < 5 or not (np.ptp(values[both]) and np.ptp(overall[both])):
        return 0.0, 1.0
    return np.corrcoef(values[both], overall[both])[0, 1], np.tanh(3 / np.sqrt(both.sum() - 3))


def could_be_ratings(column: Column) -> bool:
    """Going by its name and its first distinct cells."""
    values = Stars.of(Column.of("", column.texts[:1000]), None).values
    return not is_named_otherwise(column) and bool((np.abs(values) <= USUAL_TOPS[-1]).any())


def is_named_otherwise(column: Column) -> bool:
    return bool(_NOT_RATINGS.search(column.words))


def aspect_scale(table: TextTable, stars: Stars, overall: Stars, stated: bool) -> Scale:
    """The overall rating's scale, unless the column shows one of its own."""
    (low, top), values = overall.scale, stars.rated(overall.scale)
    high = (known := values[~np.isnan(values)]).max(initial=low)
    smaller = next((usual for usual in USUAL_TOPS[1:] if 0 < known.max(initial=0) <= usual < top), 0)
    piled_up = (known == high).sum() >= ENOUGH  # a scale that went on would hold some ratings above so many
    # On one scale, about half of the reviews whose overall rating is above the smaller top would be so here too.
    n_above = (overall.values[~np.isnan(values)] > smaller).sum() if piled_up or 2 * smaller <= top else 0
    # Less than a doubled scale, reached to nine tenths, may be a code such as 6 for "does not apply".
    larger = not stated and len(known) >= ENOUGH and stars.share_off((low, top)) > SLIPS and not top < high < 1.8 * top
    if stars.out_of is not None or larger or (high == smaller > 0 and n_above >= (FEW if piled_up else ENOUGH)):
        return guess_scale(table, stars, "aspect_scales")
    far_short = high <= (low + top) / 2 and len(known) >= 2.5 * ENOUGH
    stops_short = known.min(initial=top) < high < top and (piled_up or far_short)
    if (smaller and n_above >= FEW) if stated else (smaller or stops_short):
        cause = f"{stars.column.path!r} ends at {high:g}, with too few rows to tell its scale"
        raise InputError(f"{table.name}: {cause}; say {stars.scale_hint('aspect_scales')}, or {hint('ignore_columns')}")
    return low, top
