"""From any source to a `Panel`."""

from functools import cache, partial
from typing import Any

from mocrb import InputError
from mocrb.ratings.choices.options import PanelOptions
from mocrb.ratings.choices.panel import Panel
from mocrb.ratings.sources.published_panels import PANELS, load_published
from mocrb.ratings.sources.simulated_panel import simulate_panel

BUILT_IN = {"simulated": cache(simulate_panel)} | {name: cache(partial(load_published, name)) for name in PANELS}


def load_panel(source: Any = "simulated", **options: Any) -> Panel:
    """Read a choice panel."""
    PanelOptions.of("load_panel", **options)
    if isinstance(source, Panel) or (isinstance(source, str) and source in BUILT_IN):
        panel = source if isinstance(source, Panel) else BUILT_IN[source]()
        if given := [name for name, value in options.items() if value is not None]:
            raise InputError(f"{given[0]} applies to a table being read, not to {panel.name}")
        return panel
    raise InputError(f"the built-in panels are {', '.join(BUILT_IN)}")
