"""Which columns are aspect ratings, and whether they share the overall rating's scale."""

import re

import numpy as np

from mocrb import InputError
from mocrb.ratings.reading.column import Column, fixed_for
from mocrb.ratings.reading.options import hint
from mocrb.ratings.reading.scale import ENOUGH, USUAL_TOPS, guess_scale
from mocrb.ratings.reading.stars import Reviews, Stars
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
FOLLOWS = 0.3  # a correlation: the weakest real aspect, location, has 0.42


def why_no_aspect(stars: Stars, reviews: Reviews) -> str | None:
    """Why a column is left out. None if it follows the overall rating, or if its name says that it is a rating."""
    column, (low, top), values = stars.column, reviews.scale, stars.rated(reviews.scale)
    known, off = values[~np.isnan(values)], stars.share_off(reviews.scale)
    if not column.name or not len(known) or 2 * stars.unreadable.sum() > (~column.missing).sum():
        return "no name" if not column.name else "text" if stars.unreadable.any() else "no ratings"
    if column.kind == "aspect":
        return None
    if off > 0.5 and np.abs(known).max() > max(USUAL_TOPS[-1], 2 * top):
        return "not on the scale"
    if is_named_otherwise(column):
        return "its name suggests otherwise"
    if owner := fixed_for(values, {"user": reviews.user, "item": reviews.item}):
        return f"fixed for each {owner}"
    # A code such as 99 would hide how the other cells agree.
    on_scale = [np.where((values >= low) & (values <= top), values, np.nan)] if 0 < off < 0.5 else []
    correlation, by_chance = max(map(reviews.agreement, [values, *on_scale]))
    if stars.worded and np.isclose(correlation, 1) and len(known) >= ENOUGH:
        return "the overall rating in words"
    # A survey's `location` may be a code, so a usual name counts only where the rows do not speak against it.
    usual = _USUAL_ASPECTS.search(column.words) and (len(known) < 2 * ENOUGH or correlation > FOLLOWS / 1.5)
    if (usual and off <= 0.5) or ("rating" in column.words and off <= SLIPS):
        return None
    if correlation <= max(by_chance, FOLLOWS):
        return "not shown to follow the overall rating"
    return "a flag" if len(np.unique(known)) <= 2 < top - low and np.ptp(known) == 1 else None


def could_be_ratings(column: Column) -> bool:
    """Going by its name and its first distinct cells."""
    texts = column.texts[:1000]
    values = Stars.of(Column(column.name, np.arange(len(texts)), texts), None).values
    return not is_named_otherwise(column) and bool((np.abs(values) <= USUAL_TOPS[-1]).any())


def is_named_otherwise(column: Column) -> bool:
    return bool(_NOT_RATINGS.search(column.words))


def aspect_scale(stars: Stars, reviews: Reviews) -> Scale:
    """The overall rating's scale, unless the column shows one of its own."""
    (low, top), stated, values = reviews.scale, reviews.scale_is_stated, stars.rated(reviews.scale)
    known, smaller = values[~np.isnan(values)], _smaller_top(values, reviews.scale)
    high = known.max(initial=low)
    piled_up = (known == high).sum() >= ENOUGH  # a scale that went on would hold some ratings above so many
    # On one scale, about half of the reviews whose overall rating is above the smaller top would be so here too.
    n_above = (reviews.overall.values[~np.isnan(values)] > smaller).sum() if piled_up or 2 * smaller <= top else 0
    # Less than a doubled scale, reached to nine tenths, may be a code such as 6 for "does not apply".
    larger = not stated and len(known) >= ENOUGH and stars.share_off((low, top)) > SLIPS and not top < high < 1.8 * top
    if stars.out_of is not None or larger or (high == smaller > 0 and n_above >= (FEW if piled_up else ENOUGH)):
        return guess_scale(reviews.table, stars, "aspect_scales")
    stops_short = known.min(initial=top) < high < top and (
        piled_up or (high <= (low + top) / 2 and len(known) >= 2.5 * ENOUGH)
    )
    if (smaller and n_above >= FEW) if stated else (smaller or stops_short):
        raise InputError(
            f"{reviews.table.name}: {stars.column.path!r} ends at {high:g}, with too few rows to tell its scale; "
            f"say {stars.scale_hint('aspect_scales')}, or {hint('ignore_columns')}"
        )
    return low, top


def _smaller_top(values: np.ndarray, scale: Scale) -> int:
    """The top of a smaller usual scale that holds every value, or 0."""
    return next((top for top in USUAL_TOPS[1:] if 0 < np.nanmax(values, initial=0) <= top < scale[1]), 0)
