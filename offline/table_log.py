"""A table with a row per shown item as a log."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_OBJECTIVES, MAX_SLATE_SIZE, require_at_most
from mocrb.offline.log import UNKNOWN_USER, Log
from mocrb.ratings.reading.aspects import NOT_RATINGS, USUAL_ASPECTS, could_be_ratings
from mocrb.ratings.reading.column import NO_ID, Column, as_numbers, fixed_for
from mocrb.ratings.reading.dates import as_timestamps, find_date, read_dates
from mocrb.ratings.reading.header import key
from mocrb.ratings.reading.log_options import LogOptions
from mocrb.ratings.reading.options import EVERY_ASPECT, hint
from mocrb.ratings.reading.scale import guess_scale, require_top_reached
from mocrb.ratings.reading.stars import Stars
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.table import Scale, to_unit

USUAL_NAMES = {
    "position": ("position", "pos", "rank", "slot"),
    "click": ("click", "clicked", "clicks", "isclick", "isclicked"),
    "propensity": ("propensity", "propensities", "propensityscore", "pscore", "probability", "prob"),
    "page": ("page", "pageid", "impression", "impressionid", "request", "requestid", "slate", "slateid"),
}
_OF_THE_SYSTEM = re.compile(r"\b(features?|affinity|embedding|model|version|hour|weekday)\b|^score$")
_OF_A_VISIT = re.compile(r"\b(dwell|duration|seconds|secs?|minutes|revenue|amount|quantity|qty|bid|cpc)\b")
# Not the standing rating of the item or of the visitor, which is a context.
_RATING_NAME = re.compile(r"^(?!.*\b(user|visitor|item|hotel|product|seller|host|star)\b).*\b(rating|reward)s?\b")
_LIKE_A_POSITION = re.compile(r"pos(ition)?\b|rank|slot|\b(place|spot|order|index|idx)$")


def read_table(source: Any, options: LogOptions) -> Log:
    named = [getattr(options, f"{role}_column") for role in (*USUAL_NAMES, "user", "item", "date")]
    expected = [*named, *(name for names in USUAL_NAMES.values() for name in names)]
    table = TextTable.read(source, expected, options, f"name each with {hint('column_names', 'item click ...')}")
    named += [*(options.aspects or ()), *(options.ignore_columns or ())]
    taken = [column.path for name in named if name for column in table.within(name) or [table.column(name)]]
    item = table.role("item", options.item_column, taken)
    position, click, propensity, page = (_find(table, role, options, taken) for role in USUAL_NAMES)
    user, date = table.role("user", options.user_column, taken), find_date(table, options.date_column, taken)
    used = [column.path for column in (item, position, click, propensity, page, user, date) if column]
    free = table.without(used + taken)
    needed = {"item": item, "position": position or _has_pages_of_one(page, free), "click": click}
    if lacking := [role for role, found in needed.items() if not found]:
        single = f", or, if each row is a page of one item, {hint('ignore_columns')} of any column of pages or places"
        raise table.lacks(lacking, single * ("position" in lacking))
    assert item and click
    item = table.ids(item.path)
    if len(set(used)) < len(used):
        raise InputError(f"{table.name}: one column is named for two purposes among {', '.join(used)}")
    if (nameless := item.among(NO_ID)).any():
        raise table.error(nameless, item, "is no item; each row is an item that was shown")

    positions = _positions(table, position) if position else np.zeros(len(table.rows), np.int64)
    users, clicks = np.full(len(table.rows), UNKNOWN_USER), _clicks(table, click)
    if user:
        user = table.ids(user.path)
        users = np.where(user.among([*NO_ID, *(options.anonymous_users or ())]), UNKNOWN_USER, user.codes)
    dates = read_dates(table, date, options.date_order) if date else np.zeros(len(users))
    pages = _pages(table, page and table.ids(page.path), dates, users, positions)
    order = np.argsort(pages * MAX_SLATE_SIZE + positions)
    first_rows = order[np.flatnonzero(np.diff(pages[order], prepend=-1))]
    owners = {"item": item, "user": user, "page": position and page}
    aspects, rewards = _rewards(table, free, clicks, {role: each for role, each in owners.items() if each}, options)
    left_out = [each for each in free if each.path not in aspects and options.aspects is None]
    items, shown = pd.factorize(item.codes[order])  # `texts` may hold more, such as the cell of an empty row
    users, visitors = pd.factorize(pd.Series(users[first_rows], dtype="Int64").replace(UNKNOWN_USER, pd.NA))
    return Log(
        name=table.name,
        item_ids=tuple(item.texts[shown]),
        user_ids=tuple(user.texts[visitors]) if user else (),
        pages=pages[order],
        items=items,
        positions=positions[order],
        clicks=clicks[order],
        propensities=_propensities(table, propensity)[order] if propensity else None,
        objectives=aspects,
        rewards=rewards[order],
        users=users,
        dates=as_timestamps(date, dates[first_rows]) if date else None,
        notes=tuple(note.replace("load_ratings(", "load_log(") for note in _notes(position, left_out)),
    )


def _notes(position: Column | None, left_out: list[Column]) -> Iterator[str]:
    if not position:
        yield f"Without positions, each row is a page of one item; if a column has them, say {hint('position_column')}."
    if others := [each.path for each in left_out if _may_name_an_aspect(each) and could_be_ratings(each)]:
        yield f"These columns are not read as ratings: {', '.join(others)}. To read some, say {hint('aspects')}."


def _has_pages_of_one(page: Column | None, free: list[Column]) -> bool:
    """No page has two rows, and no column may hold positions under an unusual name."""
    if page and pd.Index(page.codes).has_duplicates:
        return False
    return not any(_LIKE_A_POSITION.search(each.words) and (each.numbers <= 1).sum() > 1 for each in free)


def _find(table: TextTable, role: str, options: LogOptions, taken: list[str]) -> Column | None:
    if name := getattr(options, f"{role}_column"):
        return table.column(name)
    usual = [column for column in table.columns if key(column.name) in USUAL_NAMES[role] and column.path not in taken]
    return table.only(role, usual)


def _positions(table: TextTable, column: Column) -> np.ndarray:
    """From 0, which is also where the table counts from if any row has it."""
    numbers = column.numbers
    if (wrong := ~((numbers >= 0) & (numbers == numbers.round()))).any():
        raise table.error(wrong, column, "is not a position, which is a whole number from 0 or from 1")
    positions = numbers - (numbers.min() > 0)
    if (wrong := positions >= MAX_SLATE_SIZE).any():
        raise table.error(wrong, column, f"is past the limit of {MAX_SLATE_SIZE:,} positions")
    return positions.astype(np.int64)


def _clicks(table: TextTable, column: Column) -> np.ndarray:
    clicks = column.flags
    if not (clicks == 0).any():  # as a join with the clicks leaves it; beside zeros, a gap could mean "not known"
        clicks[column.missing] = 0
    if (wrong := (clicks != 0) & (clicks != 1)).any():
        raise table.error(wrong, column, "is not a click, which is 1 or 0, true or false, or yes or no")
    return clicks == 1


def _propensities(table: TextTable, column: Column) -> np.ndarray:
    probabilities = column.numbers
    if np.isnan(probabilities).any():
        percent = as_numbers(column.texts.str.extract(r"(.*?)\s*%$")[0].fillna("")) / 100
        probabilities = np.fmax(probabilities, percent[column.codes])
    if (wrong := ~((probabilities > 0) & (probabilities <= 1))).any():
        raise table.error(wrong, column, "is not a propensity, which is above 0 and at most 1")
    return probabilities


def _pages(
    table: TextTable, column: Column | None, dates: np.ndarray, users: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Each row's page, numbered by date and then by id. A row without one is a page of its own.

    The order of the rows is not trusted: in a table sorted by item, the past would give away what comes next.
    """
    if column is None:
        codes = np.random.default_rng(0).permutation(len(dates))
    else:
        if (nameless := column.among(NO_ID)).any():
            raise table.error(nameless, column, f"is no page's id; fill it in, or say {hint('ignore_columns')}")
        numbers = as_numbers(column.texts)  # so that page 10 follows page 9
        codes = pd.factorize(np.argsort(np.argsort(numbers, kind="stable"))[column.codes], sort=True)[0]
        advice = f"If the column is not the id of one list shown once, say {hint('ignore_columns')}"
        if (twice := pd.Index(codes * MAX_SLATE_SIZE + positions).duplicated()).any():
            raise table.error(twice, column, f"has this position in an earlier row too. {advice}")
        if (other := users != pd.Series(users).groupby(codes).transform("first").to_numpy()).any():
            raise table.error(other, column, f"has another user in an earlier row. {advice}")
    earliest = np.full(codes.max() + 1, np.inf)
    np.minimum.at(earliest, codes, dates)
    pages = np.empty(len(earliest), np.int64)
    pages[np.argsort(earliest, kind="stable")] = np.arange(len(pages))
    return pages[codes]


def _rewards(
    table: TextTable, free: list[Column], clicks: np.ndarray, owners: dict[str, Column], options: LogOptions
) -> tuple[tuple[str, ...], np.ndarray]:
    stated = dict(options.aspect_scales or {})
    every = stated.pop(EVERY_ASPECT, options.scale)
    stated = {table.column(name).path: scale for name, scale in stated.items()}
    if options.aspects is not None:
        aspects = [Stars.of(table.column(name), options.not_rated) for name in options.aspects]
    else:
        named = (each for each in free if each.path in stated or _may_name_an_aspect(each))
        found = (Stars.of(column, options.not_rated) for column in named)
        aspects = [each for each in found if each.column.path in stated or _holds_ratings(each, every, clicks, owners)]
    require_at_most(len(aspects), MAX_OBJECTIVES, f"aspects in {table.name}")

    rewards = np.full((len(table.rows), len(aspects)), np.nan)
    guessed: dict[Scale, list[Stars]] = {}  # the aspects that seem to share each scale
    for number, stars in enumerate(aspects):
        given = stated.get(stars.column.path, every)
        if given or not np.isnan(stars.values).all():
            scale = given or guess_scale(table, stars, "scale")
            stars = stars.checked(table, scale, bool(given), "scale")
            rewards[:, number] = to_unit(stars.values, scale)
            if not given:
                guessed.setdefault(scale, []).append(stars)
    for sharing in guessed.values():
        require_top_reached(table, sharing, "scale")
    return tuple(stars.column.path for stars in aspects), rewards


def _may_name_an_aspect(column: Column) -> bool:
    return bool(column.name) and not (NOT_RATINGS.search(column.words) or _OF_THE_SYSTEM.search(column.words))


def _holds_ratings(stars: Stars, scale: Scale | None, clicks: np.ndarray, owners: dict[str, Column]) -> bool:
    """A visitor's stars or shares: they come after clicks alone, or are named as ratings. A context is on every row."""
    values, given, words = stars.values[~np.isnan(stars.values)], stars.values > 0, stars.column.words
    if len(values) <= stars.unreadable.sum() or not given.any() or _OF_A_VISIT.search(words):
        return False
    after_clicks = 10 * given[~clicks].sum() * clicks.sum() < given[clicks].sum() * (~clicks).sum()  # tenfold
    # A `location` or a `room` that every row has is more likely a code.
    usual_name = USUAL_ASPECTS.fullmatch(words) and not (words in ("location", "room") and given.all())
    named = (usual_name or _RATING_NAME.search(words)) and not fixed_for(stars.values, owners)
    high = np.quantile(stars.values[given], 0.95, method="higher")  # a slip of the keyboard hides no column
    usual = stars.out_of is not None or 3 < high <= 10 or (high <= 1 and (values % 1).any())
    return bool((after_clicks or named) and (high <= scale[1] if scale else usual))
