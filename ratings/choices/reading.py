"""From a user's table to a `Panel`: who chose, in which task, and what."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_SLATE_SIZE
from mocrb.ratings.choices.attributes import Alternatives
from mocrb.ratings.choices.names import HEADER_NAMES, ROLES, find_role, paths, reserved
from mocrb.ratings.choices.options import PanelOptions
from mocrb.ratings.choices.panel import Panel
from mocrb.ratings.choices.wide_form import to_long_form
from mocrb.ratings.reading.column import NO_ID, Column, as_numbers
from mocrb.ratings.reading.dates import find_date, holds_dates, read_dates
from mocrb.ratings.reading.options import hint
from mocrb.ratings.reading.text_table import TextTable


def read_panel(source: Any, options: PanelOptions) -> Panel:
    expected = [*(getattr(options, f"{role}_column") for role in ROLES), *HEADER_NAMES]
    file = TextTable.read(source, expected, options, f"name each with {hint('column_names', 'user task chosen ...')}")
    user, task, date = _ids(file, "user", options), _ids(file, "task", options), _find_date(file, options)
    if not user:
        raise file.lacks(["user"])
    tasks, used = _number_tasks(file, user, task, date, options), _paths_of([user, task, date])

    wide = None
    if options.alternatives or len(tasks) < 1.5 * (tasks.max() + 1):  # most tasks have one row
        # It may be no one column, but a family such as `chosen_A` and `chosen_B`.
        choice = file.find(options.chosen_column) if options.chosen_column else find_role(file, "chosen", options)
        free = file.without([*used, *_paths_of([choice]), *paths(file, options.ignore_columns)])
        wide = to_long_form(file, free, choice, options)
    if not (wide or task):
        raise file.lacks(["task"], ". With a row per task, name the columns like price_A and price_B")
    table = wide or file
    if absent := [name for name in options.ignore_columns or () if not (file.within(name) or table.within(name))]:
        raise InputError(f"{file.name} has no column {absent[0]!r} to ignore; its columns are {file.names}")
    if wide and task and (twice := pd.Index(tasks).duplicated()).any():
        raise file.error(twice, task, "is this person's task in an earlier row too; remove one, or renumber it")
    if task and (large := np.bincount(tasks)[tasks] > MAX_SLATE_SIZE).any():
        raise file.error(large, task, f"is a task past the limit of {MAX_SLATE_SIZE:,} alternatives")

    choice, available = find_role(table, "chosen", options), find_role(table, "available", options)
    if not choice:
        raise file.lacks(["chosen"])
    table, chosen = _on_offer(table, choice, available)
    rows = np.searchsorted(file.rows, table.rows)
    alternatives = Alternatives(table, np.unique(tasks[rows], return_inverse=True)[1], chosen, options)
    if not alternatives.varies(chosen):
        raise InputError(f"{file.name}: {choice.path!r} is the same within every task; make it 1 on chosen rows alone")
    used = _paths_of([choice, available]) + ([] if wide else used)
    item = alternatives.find_item(used)
    attributes, left_out = alternatives.find_attributes(used + _paths_of([item]))

    roles = {"user": user, "task": task, "date": date, "chosen": choice, "available": available, "item": item}
    n_chosen = np.bincount(alternatives.tasks, chosen)
    unusual = {"no choice": (n_chosen == 0).sum(), "several choices": (n_chosen > 1).sum()}
    return Panel.from_rows(
        user.texts.to_numpy()[user.codes[rows]],
        alternatives.tasks,
        np.column_stack(list(attributes.values())),
        chosen,
        item.texts.to_numpy()[item.codes] if item else None,
        name=file.name,
        attributes=tuple(attributes),
        notes=(
            f"read: {len(file.rows):,} rows, one per {'task' if wide else 'alternative'}",
            "columns: " + ", ".join(f"{role} = {column.path}" for role, column in roles.items() if column),
            *(wide.notes if wide else ()),
            *(f"ignored: {name or 'a column'} ({why})" for name, why in left_out.items()),
            *(f"tasks with {what}: {count:,}" for what, count in unusual.items() if count),
        ),
    )


def _paths_of(columns: Iterable[Column | None]) -> list[str]:
    return [each.path for each in columns if each]


def _ids(table: TextTable, role: str, options: PanelOptions) -> Column | None:
    if (column := find_role(table, role, options)) and (nameless := column.among(NO_ID)).any():
        raise table.error(nameless, column, f"is no {role}'s id; fill it in, or remove the row")
    return column and table.ids(column.path)


def _find_date(table: TextTable, options: PanelOptions) -> Column | None:
    durations = [each.path for each in table.within("time") if not holds_dates(each)]
    taken = set(reserved(table, options)) - set(paths(table, [options.task_column]))  # a task may go by its date
    return find_date(table, options.date_column, [*taken, *durations])


def _number_tasks(
    table: TextTable, user: Column, task: Column | None, date: Column | None, options: PanelOptions
) -> np.ndarray:
    """Each row's task, numbered from 0 by date, then by the number in its id, and then as the table has them."""
    tasks = pd.factorize(user.codes * len(task.texts) + task.codes)[0] if task else np.arange(len(table.rows))
    numbers, dates = np.zeros(tasks.max() + 1), np.full(tasks.max() + 1, -np.inf)
    if task:
        own = as_numbers(task.texts.str.replace(r"^\D+(?=\d+$)", "", regex=True))[task.codes]  # Q10 follows Q9
        numbers[tasks] = own if np.isfinite(own).all() else 0
    if date:
        np.maximum.at(dates, tasks, read_dates(table, date, options.date_order))
        if (undated := np.isinf(dates)[tasks]).any():
            raise table.error(undated, date, f"is no date; fill it in, or say {hint('ignore_columns', date.path)}")
    return np.argsort(np.lexsort((numbers, dates)))[tasks]


def _on_offer(table: TextTable, choice: Column, available: Column | None) -> tuple[TextTable, np.ndarray]:
    """The rows of the alternatives that are available, and whether each is chosen."""
    offered = np.ones(len(table.rows), bool)
    if available:
        offered = _flags(table, available, f"say {hint('ignore_columns', available.path)}")
        if (wrong := (choice.flags == 1) & ~offered).any():
            raise table.error(wrong, available, "says that the chosen alternative is not on offer")
    table = table.at(offered)
    return table, _flags(table, choice.at(offered), f"name another column with {hint('chosen_column')}")


def _flags(table: TextTable, column: Column, way_out: str) -> np.ndarray:
    """An empty cell is a no, unless other cells spell theirs out: then it could mean "not known"."""
    is_blank = column.missing & (not (column.flags == 0).any())
    if (wrong := np.isnan(column.flags) & ~is_blank).any():
        raise table.error(wrong, column, f"is not 1 or 0, true or false, or yes or no; correct it, or {way_out}")
    return column.flags == 1
