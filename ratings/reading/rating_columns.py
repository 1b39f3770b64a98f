"""A table's overall and aspect ratings, each on the scale that is stated or guessed for it."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.limits import MAX_OBJECTIVES, require_at_most
from mocrb.ratings.reading.aspects import aspect_scale, why_no_aspect
from mocrb.ratings.reading.column import Column
from mocrb.ratings.reading.layout import Layout
from mocrb.ratings.reading.options import EVERY_ASPECT, TableOptions, all_of, hint
from mocrb.ratings.reading.scale import guess_scale, require_one_scale, require_top_reached
from mocrb.ratings.reading.stars import Reviews, Stars
from mocrb.ratings.table import Scale


@dataclass(frozen=True)
class RatingColumns:
    columns: list[Column]  # the overall rating, then the aspects
    scales: list[Scale]
    values: np.ndarray  # (rows, columns), NaN where not rated
    ignored: dict[str, str]  # why each other candidate is no aspect


def read_rating_columns(layout: Layout, options: TableOptions) -> RatingColumns:
    if layout.implicit:
        return RatingColumns([layout.overall], [(0.0, 1.0)], layout.overall.numbers[:, None], {})
    table, overall = layout.table, Stars.of(layout.overall, options.not_rated)
    dates = layout.dates if layout.date else None
    if options.scale:
        scale = options.scale[0], options.scale[1]
    elif np.isnan(overall.values).all():
        ways = f"{hint('overall_column')}, or {hint('implicit', '')} if every row is a like"
        raise InputError(f"{table.name}: {overall.column.path!r} holds no ratings; say {ways}")
    else:
        scale = guess_scale(table, overall, "scale")
        require_one_scale(table, overall, scale, dates, "scale")
    reviews = Reviews(table, layout.user, layout.item, overall, scale, bool(options.scale))

    stated = dict(options.aspect_scales or {})
    every = stated.pop(EVERY_ASPECT, None)
    stated = {table.column(name).path: own for name, own in stated.items() if table.find(name) or name != "overall"}
    columns = layout.free if layout.aspects is None else layout.aspects
    aspects, ignored = [], {}
    against = dataclasses.replace(reviews, scale=every, scale_is_stated=True) if every else reviews
    for stars in (Stars.of(column, options.not_rated) for column in columns):
        if layout.aspects is None and stars.column.path not in stated and (reason := why_no_aspect(stars, against)):
            ignored[stars.column.path] = reason
        else:
            aspects.append(stars)
    require_at_most(len(aspects), MAX_OBJECTIVES, f"aspects in {table.name}")

    steps = [partial(_read_aspect, each, reviews, stated.get(each.column.path, every), dates) for each in aspects]
    read = all_of([lambda: (overall.checked(table, scale, bool(options.scale), "scale"), scale), *steps])
    values, scales = np.array([each for each, _ in read]).T, [own for _, own in read]
    if not options.scale and overall.out_of is None:
        require_top_reached(table, overall, values[:, [own == scale for own in scales]], scale, "scale")
    return RatingColumns([stars.column for stars in (overall, *aspects)], scales, values, ignored)


def _read_aspect(stars: Stars, reviews: Reviews, given: Scale | None, dates: np.ndarray | None) -> tuple[Any, Scale]:
    table, scale, own = reviews.table, reviews.scale, given or aspect_scale(stars, reviews)
    certain = bool(given) or (own == scale and reviews.scale_is_stated)
    option = "scale" if own == scale and not given and not stars.share_off(scale) else "aspect_scales"
    values = stars.checked(table, own, certain, option)
    if not certain and dates is not None:
        require_one_scale(table, stars, own, dates, option)
    if not certain and own != scale and stars.out_of is None:
        require_top_reached(table, stars, values, own, option)
    return values, own
