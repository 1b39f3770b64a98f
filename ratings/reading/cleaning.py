"""From a table of text to `Ratings`, with an account of every row and column."""

from collections import Counter
from collections.abc import Sequence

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
from mocrb.ratings.reading.rating_columns import RatingColumns, read_rating_columns
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.table import Ratings

MANY_ROWS = 300


def clean(table: TextTable, options: TableOptions, to_ignore: Sequence[str] = ()) -> Ratings:
    """`to_ignore` are the `ignore_columns` that the table must have."""
    layout = find_layout(table, options, to_ignore)
    rated = read_rating_columns(layout, options)
    user, item, stars = layout.user, layout.item, rated.values
    people = _people(user, layout.anonymous, [item.codes, layout.dates, *stars.T])
    kept = _kept_rows(layout, rated, people * len(item.texts) + item.codes)

    _, first_rows, users = np.unique(people[kept], return_index=True, return_inverse=True)
    items, item_codes = pd.factorize(item.codes[kept], sort=True)
    anonymous, user_ids = layout.anonymous[kept][first_rows], user.texts.to_numpy()[user.codes[kept][first_rows]]
    user_ids[anonymous] += [f" #{number}" for number in range(anonymous.sum())]
    objectives, scale, dropped = _objectives(rated.columns[1:]), rated.scales[0], _dropped(layout, rated, kept)
    notes = [
        *_about_columns(layout, rated),
        *layout.notes,
        *(f"dropped: {n:,} rows {why}" for why, n in dropped.items()),
    ]
    unused = [each for each in layout.free if each not in (*rated.columns, layout.date)]
    unread = [
        each for each in unused if (RATING_NAME.search(each.words) if layout.implicit else could_be_ratings(each))
    ]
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
        own_scales={name: own for name, own in zip(objectives, rated.scales[1:], strict=True) if own != scale},
        click_threshold=(scale[1] + min(scale[0], 0)) / 2,
        dates=np.unique(layout.dates[kept], return_inverse=True)[1] if layout.date else None,
        timestamps=as_timestamps(layout.date, layout.dates[kept]) if layout.date else None,
        anonymous=anonymous,
        notes=(*notes, *_about_rows(layout, rated, kept)),
        dropped=dropped,
        unread=tuple(each.path for each in unread),
        implicit=layout.implicit,
    )


def _people(user: Column, shared: np.ndarray, contents: list[np.ndarray]) -> np.ndarray:
    """A number per row. Each row under a shared label is another person, numbered by what the row holds."""
    people, rows = user.codes.copy(), np.flatnonzero(shared)
    order = np.lexsort([each[rows] for each in reversed([user.codes, *contents])])
    people[rows[order]] = len(user.texts) + np.arange(len(rows))
    return people


def _kept_rows(layout: Layout, rated: RatingColumns, pairs: np.ndarray) -> np.ndarray:
    """Each pair's latest row with an overall rating, in the order of the pairs. Of equal dates, the lower is later."""
    stars, rows = rated.values, np.flatnonzero(~np.isnan(rated.values[:, 0]))
    if not len(rows):
        raise InputError(f"{layout.table.name}: no row has a user, an item and {_needed(layout)}")

    def latest(dates: np.ndarray) -> np.ndarray:
        latest_first = rows[np.argsort(dates[rows], kind="stable")][::-1]
        return latest_first[np.unique(pairs[latest_first], return_index=True)[1]]

    kept = latest(layout.dates)
    for column in filter(holds_dates, layout.free if not layout.date and len(kept) < len(rows) else ()):
        dates = np.fmax(
            column.numbers, parse_dates(column.texts.where(column.texts.str.contains(r"\D"), ""))[column.codes]
        )
        if not np.array_equal(stars[latest(np.nan_to_num(dates, nan=-np.inf))], stars[kept], equal_nan=True):
            raise InputError(
                f"{layout.table.name}: some users rated an item twice, and {column.path!r} may say which came later. "
                f"Say {hint('date_column')}, or {hint('ignore_columns')} to keep the lower row"
            )
    return kept


def _needed(layout: Layout) -> str:
    return "a count above 0" if layout.implicit else "an overall rating"


def _objectives(aspects: list[Column]) -> tuple[str, ...]:
    """A nested field goes by its own name where that is enough."""
    counts = Counter(key(column.name) for column in aspects)
    return tuple((column.name if counts[key(column.name)] == 1 else column.path).lower() for column in aspects)


def _about_columns(layout: Layout, rated: RatingColumns) -> list[str]:
    roles = {role: column.path for role in ("user", "item", "overall", "date") if (column := getattr(layout, role))}
    aspects = [column.path for column in rated.columns[1:]]
    others = [column.path for column in layout.table.columns if column.path not in (*roles.values(), *aspects)]
    ignored = [f"{path or 'a column'} ({rated.ignored.get(path, 'not chosen')})" for path in others]
    if layout.implicit:
        roles["overall"] = "every row is a like" + f", whatever its {roles['overall']}" * bool(roles["overall"])
    ways = f"list all the aspects with {hint('aspects')}, and any other scale with {hint('aspect_scales')}"
    return [
        "columns: " + ", ".join(f"{role} = {path}" for role, path in roles.items()),
        "aspects: " + (", ".join(aspects) or "none; the overall rating is the one objective"),
        "ignored: " + (", ".join(ignored) or "no columns"),
        *[f"to make an ignored column an aspect, {ways}"] * bool(set(rated.ignored.values()) - {"text", "no name"}),
    ]


def _dropped(layout: Layout, rated: RatingColumns, kept: np.ndarray) -> dict[str, int]:
    n_rated = int(np.count_nonzero(~np.isnan(rated.values[:, 0])))
    counts = {
        "without a user or an item": layout.n_without_ids,
        f"without {_needed(layout)}": len(rated.values) - n_rated,
        "that the same user's later rating of the item replaces": n_rated - len(kept),
    }
    return {why: count for why, count in counts.items() if count}


def _about_rows(layout: Layout, rated: RatingColumns, kept: np.ndarray) -> list[str]:
    user, shared = layout.user, layout.anonymous
    unrated = [column.numbers[np.isnan(values)] for column, values in zip(rated.columns, rated.values.T, strict=True)]
    codes, counts = np.unique(np.concatenate(unrated), return_counts=True)
    remarks = [
        f"not rated: {count:,} " + ("empty cells" if np.isnan(code) else f"cells of {code:g}")
        for code, count in zip(codes, counts, strict=True)
    ]
    if layout.implicit:  # nothing is rated, and repeats are usual
        remarks = []
    if shared[kept].any():
        remarks.append(f"anonymous: {shared[kept].sum():,} ratings under shared labels are history only")
    before, after = (np.bincount(each, minlength=len(user.texts)) for each in (user.codes, user.codes[kept]))
    if not layout.implicit and (suspects := list(user.texts[(before > MANY_ROWS) & (before > 2 * after)])):
        remarks.append(
            f"note: users {', '.join(suspects[:20])} have over {MANY_ROWS} rows, most of them repeats. "
            "If they are shared labels, list them in anonymous_users"
        )
    return remarks
