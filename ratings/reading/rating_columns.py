"""A table's overall and aspect ratings, each on the scale that is stated or guessed for it."""

import shlex
from dataclasses import replace
from functools import partial

import numpy as np

from mocrb import InputError
from mocrb.limits import MAX_OBJECTIVES, require_at_most
from mocrb.ratings.reading.aspects import UNRELATED, UNSURE, aspect_scale, why_no_aspect
from mocrb.ratings.reading.implicit import OR_IMPLICIT
from mocrb.ratings.reading.layout import Layout
from mocrb.ratings.reading.options import EVERY_ASPECT, TableOptions, all_of, hint
from mocrb.ratings.reading.scale import guess_scale, require_one_scale, require_top_reached
from mocrb.ratings.reading.stars import Stars


def read_rating_columns(layout: Layout, options: TableOptions) -> tuple[list[Stars], dict[str, str | None]]:
    """The overall rating and then the aspects, and by its path, why each other candidate is no aspect."""
    if layout.implicit:
        return [Stars.of(layout.overall, None)], {}
    table, overall = layout.table, Stars.of(layout.overall, options.not_rated)
    dates, is_stated = layout.dates if layout.date else None, bool(options.scale)
    if not is_stated and np.isnan(overall.values).all():
        complaint = f"is no rating; say {hint('overall_column')}{OR_IMPLICIT}"
        raise table.error(overall.unreadable, overall.column, complaint)
    scale = (options.scale[0], options.scale[1]) if options.scale else guess_scale(table, overall, "scale")
    if not is_stated:
        require_one_scale(table, overall, scale, dates, "scale")

    stated = dict(options.aspect_scales or {})
    every = stated.pop(EVERY_ASPECT, None)
    stated = {table.column(name).path: own for name, own in stated.items() if table.find(name) or name != "overall"}
    found = [Stars.of(each, options.not_rated) for each in (layout.free if layout.aspects is None else layout.aspects)]
    unnamed = [each for each in found if layout.aspects is None and each.column.path not in stated]
    against, owners = replace(overall, scale=every or scale), {"user": layout.user, "item": layout.item}
    ignored = {each.column.path: why_no_aspect(each, against, owners) for each in unnamed}
    aspects = [each for each in found if not ignored.get(each.column.path)]
    require_at_most(len(aspects), MAX_OBJECTIVES, f"aspects in {table.name}")

    def settle(stars: Stars) -> Stars:
        given = stated.get(stars.column.path, every)
        own = given or aspect_scale(table, stars, replace(overall, scale=scale), is_stated)
        certain = bool(given) or (own == scale and is_stated)
        option = "scale" if own == scale and not given and not stars.share_off(scale) else "aspect_scales"
        settled = stars.checked(table, own, certain, option)
        if not certain and dates is not None:
            require_one_scale(table, stars, own, dates, option)
        if not certain and own != scale:
            require_top_reached(table, [settled], option)
        return settled

    def require_no_doubt() -> None:
        if UNSURE in ignored.values():
            doubtful = ", ".join(repr(path) for path, why in ignored.items() if why in (UNSURE, UNRELATED))
            paths = shlex.join(each.column.path for each in found if ignored.get(each.column.path) in (None, UNSURE))
            advice = f"List all that are, as in {hint('aspects', paths)}; an empty list means none"
            raise InputError(f"{table.name}: these columns may or may not be aspect ratings: {doubtful}. {advice}")

    settle_overall = partial(overall.checked, table, scale, is_stated, "scale", optional=False)
    _, *rated = all_of([require_no_doubt, settle_overall, *(partial(settle, each) for each in aspects)])
    if not is_stated:
        require_top_reached(table, [each for each in rated if each.scale == scale], "scale")
    return rated, ignored
