"""From any source to a `Panel`."""

import os
from functools import cache, partial
from pathlib import Path
from typing import Any

from mocrb import InputError
from mocrb.ratings.choices.options import PanelOptions
from mocrb.ratings.choices.panel import Panel
from mocrb.ratings.sources.published_panels import PANELS, load_published
from mocrb.ratings.sources.simulated_panel import simulate_panel

BUILT_IN = {"simulated": cache(simulate_panel)} | {name: cache(partial(load_published, name)) for name in PANELS}


def load_panel(source: Any = "simulated", **options: Any) -> Panel:
    """Read a choice panel, with a row per alternative (long form) or per task (wide form). Its `summary` says how.

    :param source: "simulated", "camera", "electricity", "cars_us", "yogurt", "margarine", a `Panel`, a pandas data
        frame, or a file of any format that `load_ratings` takes
    :param options: the fields of `PanelOptions`, for a data frame or a file
    :raises InputError: for a bad cell, a table past a limit or with two readings, or a column that gives the choice
        away. It names the place, and the option that settles it
    """
    checked = PanelOptions.of("load_panel", **options)
    if isinstance(source, Panel) or (isinstance(source, str) and source in BUILT_IN):
        panel = source if isinstance(source, Panel) else BUILT_IN[source]()
        if given := [name for name, value in options.items() if value is not None]:
            raise InputError(f"{given[0]} applies to a table being read, not to {panel.name}")
        return panel
    if isinstance(source, str | os.PathLike) and not Path(source).expanduser().is_file():
        raise InputError(f"{source} is not a file; the built-in panels are {', '.join(BUILT_IN)}")
    from mocrb.ratings.choices.reading import read_panel  # it imports pandas

    try:
        return read_panel(source, checked)
    except InputError as error:  # the reader's advice names the function that it serves first
        raise InputError(str(error).replace("load_ratings(", "load_panel(")) from error.__cause__
