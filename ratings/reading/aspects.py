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

NOT_RATINGS = re.compile(
    r"\b(n|num|number|count|avg|average|mean|predicted)\b|\b(type|code|source|category)$|^(?!.*(rating|score)).*"
    r"\b(id|index|row|unnamed|no|nr|counter|total|\w*votes?|helpful|useful|funny|cool|likes|readers?|reviews|visits?"
    r"|price|cost|stars|class|nights?|days?|month|year|age|guests|adults|children|floor|rank|time|timestamp|date)\b"
)
USUAL_ASPECTS = re.compile(
    r"\b(value|rooms?|location|cleanliness|service|staff|comfort|view|food|ambi[ae]nce|atmosphere|quality"
    r"|taste|aroma|look|appearance|palate|story|acting)\b"
)
FEW = 5  # rows: a coin falls the same way this often once in 32 times, which is grounds for doubt
SLIPS = 0.05  # of a column's cells; with more off a scale, they are not mistakes
WEAK, FOLLOWS, COPY = 0.1, 0.3, 0.9999  # correlations with the overall rating: TripAdvisor's weakest aspect has 0.42
UNSURE, UNRELATED = "it may be a rating", "no sign of a rating"


def why_no_aspect(stars: Stars, overall: Stars, owners: dict[str, Column]) -> str | None:
    """Why a column is left out, or UNSURE. None if it follows the overall rating, or is named as a rating."""
    column, (low, top), values = stars.column, overall.scale, stars.rated(overall.scale)
    known, off, suspect = values[~np.isnan(values)], stars.share_off(overall.scale), NOT_RATINGS.search(column.words)
    if not column.name or not len(known) or 2 * stars.unreadable.sum() > (~column.missing).sum():
        return "no name" if not column.name else "text" if stars.unreadable.any() else "no ratings"
    if column.kind == "aspect":
        return None
    if (suspect and off > SLIPS) or (off > 0.5 and np.abs(known).max() > max(USUAL_TOPS[-1], 2 * top)):
        return "not on the scale"
    if owner := fixed_for(values, owners):
        return f"fixed for each {owner}"
    on_scale = np.where((values >= low) & (values <= top), values, np.nan)  # a code such as 99 hides a correlation
    correlation, error = max(_agreement(each, overall.values) for each in [values, on_scale][: 1 + (0 < off < 0.5)])
    follows, is_copy = correlation > max(FOLLOWS, np.tanh(2.5 * error)), correlation > COPY and len(known) >= ENOUGH
    # A survey's `location` may be a code, so in a large table a usual name needs the scale's top or a correlation.
    usual = USUAL_ASPECTS.search(column.words) and off <= 0.5
    named = (re.search("rating|score", column.words) or (usual and top in known)) and off <= SLIPS and not is_copy
    if not suspect and (named or (usual and (len(known) < 2 * ENOUGH or correlation > max(WEAK, 2 * error)))):
        return None
    is_count = top > 1 and 0 in stars.values and (known <= 1).mean() > 1 / 3  # of votes, say: people rate high
    if is_copy or is_count or np.ptp(known) <= 1 <= known.max() <= 2 < top - low:
        return "a copy of the overall rating" if is_copy else "a count or a flag"
    if len(known) < len(values) / 10 and correlation < np.tanh(4 * error):  # of many optional keys, some agree by luck
        return UNSURE if follows else "too few ratings"
    if suspect or follows:
        return "its name suggests otherwise" if not follows else UNSURE if suspect else None
    unrelated = -FOLLOWS < correlation < min(WEAK, FOLLOWS - 2 * error)  # which few rows cannot show
    return UNRELATED if unrelated else UNSURE


def _agreement(values: np.ndarray, overall: np.ndarray) -> tuple[float, float]:
    """Their correlation, and the standard error of its Fisher's z."""
    n_rows = (both := ~np.isnan(values + overall)).sum()
    varies = n_rows >= FEW and np.ptp(values[both]) and np.ptp(overall[both])
    return np.corrcoef(values[both], overall[both])[0, 1] if varies else 0.0, max(n_rows - 3, 1) ** -0.5


def could_be_ratings(column: Column) -> bool:
    """Going by its name and its first distinct cells."""
    values = Stars.of(Column.of("", column.texts[:1000]), None).values
    return not NOT_RATINGS.search(column.words) and bool((np.abs(values) <= USUAL_TOPS[-1]).any())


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
