"""One door for every kind of log."""

import os
from pathlib import Path
from typing import Any

from mocrb import InputError
from mocrb.locations import JOURNAL_FILE, RECORD_FILE, RUN_FILE, is_url
from mocrb.offline.journal_log import read_journal
from mocrb.offline.log import Log
from mocrb.offline.run_log import read_run
from mocrb.offline.table_log import read_table
from mocrb.ratings.reading.log_options import LOG_OPTIONS, LogOptions


def load_log(source: Any, **options: Any) -> Log:
    """Read what was shown, and what came of it.

    :param source: a journal's folder or URL; a finished run's folder, such as a sweep's `runs/AGENT/seed-N`; or a
        table with a row per shown item, as a data frame or any file that `load_ratings` reads. A table has the columns
        item, position, click and propensity, and perhaps page, user, date and aspect ratings.
    :param options: for a table: `position_column`, `click_column`, `propensity_column` and `page_column`, where the
        names are unusual, and these of `load_ratings`: `user_column`, `item_column`, `date_column`, `date_order`,
        `aspects`, `scale`, `aspect_scales`, `not_rated`, `ignore_columns`, `anonymous_users`, `separator`, `encoding`
        and `column_names`.
    :return: the `Log`. One without propensities is read too, though `estimate` cannot answer from it.
    :raises InputError: if the source is missing, damaged or ambiguous, or an option is unknown. A wrong cell, such as
        a propensity of 0 or above 1, is named with its row.
    """
    if unknown := [name for name in options if name not in LOG_OPTIONS]:
        raise InputError(f"load_log has no option {unknown[0]!r}; it has {', '.join(LOG_OPTIONS)}")
    if is_url(source):
        if options:
            raise InputError(f"{next(iter(options))} is an option for tables, and a journal is none")
        return read_journal(source)
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and not path.exists():
        raise InputError(f"{path} does not exist")
    if path and (path.is_dir() or path.name in (JOURNAL_FILE, RECORD_FILE)):
        if options:
            raise InputError(f"{next(iter(options))} is an option for tables, and {path} is none")
        return _read_stored(path if path.is_dir() else path.parent)
    try:
        return read_table(source, LogOptions(**options))
    except InputError as error:  # the reader's advice names the function that it serves first
        raise InputError(str(error).replace("load_ratings(", "load_log(")) from error.__cause__


def _read_stored(path: Path) -> Log:
    if (path / JOURNAL_FILE).exists():
        return read_journal(path)
    if (path / RECORD_FILE).exists():
        return read_run(path / RECORD_FILE)
    if (path / RUN_FILE).exists():
        raise InputError(f"the run in {path} has not finished; resume it first")
    raise InputError(f"{path} holds neither a journal nor a run; of a sweep, name one run, such as runs/AGENT/seed-0")
