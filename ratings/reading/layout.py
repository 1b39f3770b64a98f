"""Which column of a table is which, with a row per review."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mocrb import InputError
from mocrb.ratings.reading.column import NO_ID, Column, fixed_for
from mocrb.ratings.reading.dates import find_date, holds_dates, read_dates
from mocrb.ratings.reading.header import key
from mocrb.ratings.reading.implicit import as_likes, is_implicit, is_named_a_count
from mocrb.ratings.reading.long_form import find_labels, widen
from mocrb.ratings.reading.options import TableOptions, hint
from mocrb.ratings.reading.text_table import TextTable

SHARED_LABELS = ("A TripAdvisor Member", "lass=")


@dataclass(frozen=True)
class Layout:
    table: TextTable  # the rows that have a user and an item
    user: Column
    item: Column
    overall: Column
    implicit: bool  # every row is a like, and `overall` only says so
    date: Column | None
    dates: np.ndarray  # (rows,) growing with the date; zeros if there is none
    anonymous: np.ndarray  # (rows,) bool: under a label that many people share
    aspects: list[Column] | None  # those that the options list
    free: list[Column]  # the columns that have no purpose yet
    notes: list[str]
    n_without_ids: int  # the rows that were left out


def find_layout(table: TextTable, options: TableOptions, to_ignore: Sequence[str]) -> Layout:
    """`to_ignore` are the `ignore_columns` that the table must have; the others may be columns of the attributes."""
    as_read, taken, notes = table, _named_paths(table, options), [f"read: {len(table.rows):,} rows"]
    user, item = (table.role(role, getattr(options, f"{role}_column"), taken) for role in ("user", "item"))
    if not (user and item):
        rated = options.overall_column or options.implicit or table.role("overall", None)
        more = "" if rated else f" and, for any overall rating, {hint('overall_column')}"
        raise table.lacks(["user"] * (not user) + ["item"] * (not item), more)
    shared = [*SHARED_LABELS, *(options.anonymous_users or ())]
    without_ids = (user.among(NO_ID) & ~user.among(shared)) | item.among(NO_ID)
    if without_ids.all():
        raise InputError(f"{table.name}: no row has a user and an item")
    table, n_lost = table.at(~without_ids), int(without_ids.sum())
    user, item, date = table.ids(user.path), table.ids(item.path), find_date(table, options.date_column, taken)
    dates = read_dates(table, date, options.date_order) if date else np.zeros(len(table.rows))

    used, overall_name = [column.path for column in (user, item, date) if column], options.overall_column
    pairs, free = user.codes * len(item.texts) + item.codes, table.without(used + taken)
    if not options.implicit and (labels := find_labels(table, pairs, free, options)):
        paths = [column.path for column in (*free, *table.within(overall_name or "overall"))]
        table, last = widen(table, pairs, dates, labels, paths, options)
        user, item, dates, taken = user.at(last), item.at(last), dates[last], _named_paths(table, options)
        gone = [column.path for column in as_read.columns if not table.find(column.path)]
        notes.append(f"joined: {len(last):,} rows into {last.sum():,}; aspects replace the columns {', '.join(gone)}")
        if overall_name and as_read.find(overall_name) and not table.find(overall_name):
            overall_name = None  # it held the ratings of every aspect

    if absent := [name for name in to_ignore if not (table.within(name) or as_read.within(name))]:
        raise InputError(f"{table.name} has no column {absent[0]!r} to ignore; its columns are {table.names}")
    overall, aspects = _rating_columns(table, overall_name, options, taken)
    used += [column.path for column in (overall, *(aspects or ())) if column]
    if len(set(used)) < len(used):
        raise InputError(f"{table.name}: one column is named for two purposes among {', '.join(used)}")
    free, owners = table.without(used + taken), {"user": user, "item": item}
    varying = (each for each in free if not (each.missing.all() or fixed_for(each.codes, owners)))
    if (implicit := options.implicit or is_implicit(table, overall, varying, options)) or not overall:
        overall = as_likes(table, [overall] if overall else list(filter(is_named_a_count, free)), options)
        free = [each for each in free if not is_named_a_count(each)]
    if implicit and not date:  # of events, any dates will do but a user's or an item's own
        date = table.only("date", [each for each in free if holds_dates(each) and not fixed_for(each.codes, owners)])
        dates = read_dates(table, date, options.date_order) if date else dates
    return Layout(table, user, item, overall, implicit, date, dates, user.among(shared), aspects, free, notes, n_lost)


def _named_paths(table: TextTable, options: TableOptions) -> list[str]:
    """The columns that the options give a purpose, which no guess may give another."""
    roles = (options.user_column, options.item_column, options.overall_column, options.date_column)
    names = [*(options.aspects or ()), *(options.ignore_columns or ()), *filter(None, roles)]
    return [column.path for name in names for column in table.within(name)]


def _rating_columns(
    table: TextTable, overall_name: str | None, options: TableOptions, taken: list[str]
) -> tuple[Column | None, list[Column] | None]:
    alone = [key(name) for name in options.aspects or ()] == ["overall"]  # the one objective of a table without aspects
    if options.implicit:
        return table.column(overall_name) if overall_name else None, []
    overall = table.role("overall", overall_name, taken)
    if alone:
        overall = overall or table.role("overall", None)
        return overall, [column for column in table.within("overall") if column is not overall]
    return overall, None if options.aspects is None else [table.column(name) for name in options.aspects]
