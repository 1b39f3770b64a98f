"""From a table of text to `Ratings`, with an account of every row and column."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.ratings.reading.aspects import could_be_ratings
from mocrb.ratings.reading.column import Column
from mocrb.ratings.reading.dates import as_timestamps, holds_dates, parse_dates
from mocrb.ratings.reading.header import key
from mocrb.ratings.reading.implicit import RATING_NAME
from mocrb.ratings.reading.layout import Layout, find_layout
from mocrb.ratings.reading.options import TableOptions, hint
from mocrb.ratings.reading.rating_columns import read_rating_columns
from mocrb.ratings.reading.stars import Stars
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.table import Ratings

MANY_ROWS = 300


def clean(table: TextTable, options: TableOptions, to_ignore: Sequence[str] = ()) -> Ratings:
    """`to_ignore` are the `ignore_columns` that the table must have."""
    layout = find_layout(table, options, to_ignore)
    rated, ignored = read_rating_columns(layout, options)
    user, item, stars = layout.user, layout.item, np.array([each.values for each in rated]).T
    people = _people(user, layout.anonymous, [item.codes, layout.dates, *stars.T])
    kept = _kept_rows(layout, stars, people * len(item.texts) + item.codes)

    _, first_rows, users = np.unique(people[kept], return_index=True, return_inverse=True)
    items, item_codes = pd.factorize(item.codes[kept], sort=True)
    anonymous, user_ids = layout.anonymous[kept][first_rows], user.texts.to_numpy()[user.codes[kept][first_rows]]
    user_ids[anonymous] += [f" #{number}" for number in range(anonymous.sum())]
    aspects, scale, dropped = [each.column for each in rated[1:]], rated[0].scale, _dropped(layout, stars, kept)
    names = [key(each.name) for each in aspects]  # a nested field goes by its own name where that is enough
    objectives = tuple((each.name if names.count(key(each.name)) == 1 else each.path).lower() for each in aspects)
    unread = [c for c in layout.free if could_be_ratings(c) or (layout.implicit and RATING_NAME.search(c.words))]
    return Ratings(
        name=table.name,
        users=users,
        items=items,
        overall=stars[kept, 0],
        aspects=stars[kept, 1:] if objectives else stars[kept],
        user_ids=tuple(user_ids),
        item_ids=tuple(item.texts[item_codes]),
        objectives=objectives or ("overall",),
        scale=scale,
        own_scales={name: each.scale for name, each in zip(objectives, rated[1:], strict=True) if each.scale != scale},
        click_threshold=(scale[1] + min(scale[0], 0)) / 2,
        dates=np.unique(layout.dates[kept], return_inverse=True)[1] if layout.date else None,
        timestamps=as_timestamps(layout.date, layout.dates[kept]) if layout.date else None,
        anonymous=anonymous,
        notes=(*_about_columns(layout, aspects, ignored), *layout.notes, *_about_rows(layout, rated, kept, dropped)),
        dropped=dropped,
        unread=tuple(each.path for each in unread if each not in aspects),
        implicit=layout.implicit,
    )


def _people(user: Column, shared: np.ndarray, contents: list[np.ndarray]) -> np.ndarray:
    """A number per row. Each row under a shared label is another person, numbered by what the row holds."""
    people, rows = user.codes.copy(), np.flatnonzero(shared)
    order = np.lexsort([each[rows] for each in reversed([user.codes, *contents])])
    people[rows[order]] = len(user.texts) + np.arange(len(rows))
    return people


def _kept_rows(layout: Layout, stars: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each pair's latest row with an overall rating, in the order of the pairs. Of equal dates, the lower is later."""
    if not len(rows := np.flatnonzero(~np.isnan(stars[:, 0]))):
        raise InputError(f"{layout.table.name}: no row has a user, an item and an overall rating, or a count above 0")

    def latest(dates: np.ndarray) -> np.ndarray:
        latest_first = rows[np.argsort(dates[rows], kind="stable")][::-1]
        return latest_first[np.unique(pairs[latest_first], return_index=True)[1]]

    kept = latest(layout.dates)
    for column in filter(holds_dates, layout.free if not layout.date and len(kept) < len(rows) else ()):
        dates = np.where(np.isnan(column.numbers), parse_dates(column.texts)[column.codes], column.numbers)
        if not np.array_equal(stars[latest(np.nan_to_num(dates, nan=-np.inf))], stars[kept], equal_nan=True):
            cause = f"{layout.table.name}: some users rated an item twice, and {column.path!r} may say which came later"
            raise InputError(f"{cause}. Say {hint('date_column')}, or {hint('ignore_columns')} to keep the lower row")
    return kept


def _dropped(layout: Layout, stars: np.ndarray, kept: np.ndarray) -> dict[str, int]:
    n_rated = int(np.count_nonzero(~np.isnan(stars[:, 0])))
    counts = {
        "without a user or an item": layout.n_without_ids,
        "without a count above 0" if layout.implicit else "without an overall rating": len(stars) - n_rated,
        "that the same user's later rating of the item replaces": n_rated - len(kept),
    }
    return {why: count for why, count in counts.items() if count}


def _about_columns(layout: Layout, aspects: list[Column], reasons: dict[str, str | None]) -> Iterator[str]:
    roles = {role: column.path for role in ("user", "item", "overall", "date") if (column := getattr(layout, role))}
    paths = [column.path for column in aspects]
    others = [column.path for column in layout.table.without([*filter(None, roles.values()), *paths])]
    if layout.implicit:
        roles["overall"] = "every row is a like" + f", whatever its {roles['overall']}" * bool(roles["overall"])
    yield "columns: " + ", ".join(f"{role} = {path}" for role, path in roles.items())
    yield "aspects: " + (", ".join(paths) or "none; the overall rating is the one objective")
    left_out = ", ".join(f"{path or 'a column'} ({reasons.get(path, 'not chosen')})" for path in others)
    yield f"ignored: {left_out or 'no columns'}"
    if set(reasons.values()) - {None, "text", "no name"}:
        yield f"to make one an aspect, list all with {hint('aspects')}, and other scales with {hint('aspect_scales')}"


def _about_rows(layout: Layout, rated: list[Stars], kept: np.ndarray, dropped: dict[str, int]) -> Iterator[str]:
    yield from (f"dropped: {n:,} rows {why}" for why, n in dropped.items())
    if n_anonymous := layout.anonymous[kept].sum():
        yield f"anonymous: {n_anonymous:,} ratings under shared labels are history only"
    if layout.implicit:  # nothing is rated, and repeats are usual
        return
    user, unrated = layout.user, np.concatenate([each.column.numbers[np.isnan(each.values)] for each in rated])
    for code, count in zip(*np.unique(unrated, return_counts=True), strict=True):
        yield f"not rated: {count:,} " + ("empty cells" if np.isnan(code) else f"cells of {code:g}")
    before, after = (np.bincount(each, minlength=len(user.texts)) for each in (user.codes, user.codes[kept]))
    if suspects := ", ".join(user.texts[(before > MANY_ROWS) & (before > 2 * after)][:20]):
        yield f"note: users {suspects} have over {MANY_ROWS} rows, mostly repeats; put shared labels in anonymous_users"
