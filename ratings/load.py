"""From any source to `Ratings`."""

import dataclasses
import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mocrb import InputError
from mocrb.ratings.reading.options import FileOptions, TableOptions, all_of, hint
from mocrb.ratings.sources.simulated import simulate_ratings
from mocrb.ratings.sources.tripadvisor import load_tripadvisor
from mocrb.ratings.table import Ratings

if TYPE_CHECKING:  # the readers import pandas, which the built-in sources do without
    from mocrb.ratings.reading.text_table import TextTable

BUILT_IN = {"simulated": cache(simulate_ratings), "tripadvisor": cache(load_tripadvisor)}
_RULES = ("click_threshold", "min_user_ratings", "min_item_ratings")
_ATTRIBUTES = ("user_attributes", "item_attributes")
_ATTRIBUTE_COLUMNS = ("user_attribute_columns", "item_attribute_columns")


def load_ratings(source: Any = "simulated", **options: Any) -> Ratings:
    """Read and clean a table of ratings: a user, an item, an overall rating, any aspect ratings, and perhaps a date.

    A table of events or counts has no ratings, and every row is a like. What the options leave open is taken from the
    table, and the result's `summary` says how. With `scale`, `aspects` and `aspect_scales` given, no rating is guessed
    at, so even one row loads. Options are keywords.

    :param source: "simulated", "tripadvisor", `Ratings`, a pandas data frame, a folder of the collection of Wang, Lu
        and Zhai, or a file: CSV, TSV, RecBole's .inter, JSON or lines of Python dicts (each perhaps compressed),
        Parquet or xlsx. The first three take only the options from `click_threshold` on
    :param separator: between the cells of a text file; taken from the header if left out
    :param encoding: of a text file that is not UTF-8, UTF-16 or Windows-1252
    :param column_names: for a file that has no header, a name for each column
    :param user_column: the column of user ids, if its name is unusual. A nested field is named like "author.id"
    :param item_column: the column of item ids
    :param overall_column: the column of overall ratings, or of counts
    :param implicit: whether every row is a like. If left out, it is so for counts, and where no column could be ratings
    :param date_column: the column of dates. Of a user's ratings of an item, the latest is kept
    :param aspects: the columns of aspect ratings, or [] for none. If left out, those that follow the overall rating
        or are named as ratings
    :param aspect_column: in a table with a row per aspect, the column that names it
    :param score_column: in such a table, the column that holds the aspect's rating
    :param scale: (lowest, highest) of the overall rating, and of each aspect that does not show a smaller scale
    :param aspect_scales: (lowest, highest) of every aspect, or {aspect: (lowest, highest)}
    :param not_rated: numbers that mean "not rated". So do 0 and -1 below a stated scale
    :param date_order: "day-first" or "month-first", for dates like 01/02/2024
    :param anonymous_users: user ids that many people share. Their ratings are history only
    :param click_threshold: an overall rating above this is a click; half the top of the scale if left out
    :param min_user_ratings: the ratings that a user needs to be scored; 10 if left out
    :param min_item_ratings: the ratings by those users that an item needs to be scored; 2 if left out
    :param user_attributes: a file or data frame with a row per user, whose columns join the contexts
    :param item_attributes: the same for items
    :param user_attribute_columns: `column_names` for `user_attributes`
    :param item_attribute_columns: `column_names` for `item_attributes`
    :param ignore_columns: columns to leave unread, of the ratings or the attributes
    :return: `Ratings`, with a row per user-item pair: `overall` is (n,) and `aspects` (n, objectives)
    :raises InputError: for an unknown option, a file that is missing, damaged or past a limit, a cell that is no
        rating or date, or a table that could be read in two ways. It names the place, and the option that settles it
    """
    chosen = TableOptions.of("load_ratings", **options)
    given = [name for name in options if getattr(chosen, name) is not None]
    built_in = isinstance(source, Ratings) or (isinstance(source, str) and source in BUILT_IN)
    is_folder = isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()
    steps = {} if built_in or is_folder else {"ratings": partial(_read_table, source, chosen)}
    steps |= {name: partial(_read_attribute_table, name, chosen) for name in _ATTRIBUTES if name in given}
    facts = dict(zip(steps, all_of(steps.values()), strict=True))
    rated = facts.pop("ratings", None)
    # What is ignored must exist: those names that the attributes lack are left for the ratings.
    ignore = chosen.ignore_columns or ()
    rest = [name for name in ignore if not any(table.within(name) for table in facts.values())]
    if built_in:
        ratings = source if isinstance(source, Ratings) else BUILT_IN[source]()
        usable = _RULES + _ATTRIBUTES + _ATTRIBUTE_COLUMNS + (() if rest else ("ignore_columns",))
        if unusable := [name for name in given if name not in usable]:
            raise InputError(f"{unusable[0]} applies to a table being read, not to {ratings.name}")
    else:
        ratings = _clean(rated or Path(source).expanduser(), chosen, rest)

    changes = {name: getattr(chosen, name) for name in given if name in _RULES}
    if not ratings.scale[0] <= changes.get("click_threshold", ratings.scale[0]) < ratings.scale[1]:
        raise InputError(f"click_threshold must lie on the scale, {ratings.scale[0]:g} to {ratings.scale[1]:g}")
    for name, table in facts.items():
        from mocrb.ratings.reading.attributes import read_attributes

        side = name.removesuffix("_attributes")
        ids, column = getattr(ratings, f"{side}_ids"), getattr(chosen, f"{side}_column")
        changes[name], note = read_attributes(table, side, column, ids, ignore)
        changes["notes"] = (*changes.get("notes", ratings.notes), note)
    return dataclasses.replace(ratings, **changes) if changes else ratings


def _read_table(source: Any, options: TableOptions) -> TextTable:
    from mocrb.ratings.reading.text_table import TextTable

    naming = (
        f"name each with {hint('column_names', 'user item rating ...')}, "
        f"and if any rating is 0, state the scale with {hint('scale', 'LOW HIGH')}"
    )
    return TextTable.read(source, [options.user_column, options.item_column, options.overall_column], options, naming)


def _read_attribute_table(name: str, options: TableOptions) -> TextTable:
    from mocrb.ratings.reading.text_table import TextTable

    side = name.removesuffix("_attributes")
    option = f"{side}_attribute_columns"
    file = FileOptions(options.separator, options.encoding, getattr(options, option))
    naming = f"name each with {hint(option, f'{side} ...')}"
    return TextTable.read(getattr(options, name), [getattr(options, f"{side}_column"), "id"], file, naming)


def _clean(source: TextTable | Path, options: TableOptions, to_ignore: Sequence[str]) -> Ratings:
    from mocrb.ratings.reading.cleaning import clean
    from mocrb.ratings.sources.lara import read_collection

    return (
        read_collection(source, options, to_ignore) if isinstance(source, Path) else clean(source, options, to_ignore)
    )
