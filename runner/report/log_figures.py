"""The figures of a log's report."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DayLocator
from matplotlib.ticker import PercentFormatter

from mocrb.offline.estimation import ESTIMATORS, column
from mocrb.runner.report.style import COLOURS, MARKERS, Style


def plot_estimates(path: Path, style: Style, tables: Mapping[str, pd.DataFrame], measures: Mapping[str, str]) -> None:
    """A panel for each measure, with a row for each policy, and the logger's own value as a line."""
    with style.figure(path, height=len(measures) * (0.5 + 0.3 * len(tables))) as figure:
        panels, rows = figure.subplots(len(measures), squeeze=False)[:, 0], np.arange(len(tables))
        for axes, (measure, label) in zip(panels, measures.items(), strict=True):
            entries = []
            for number, name in enumerate(ESTIMATORS):
                found = pd.DataFrame([table.loc[name] for table in tables.values()])
                value, low, high, logged = (found[column(measure, part)] for part in ("", "low", "high", "logged"))
                places, colour = rows + 0.22 * (number - 1), COLOURS[number]
                axes.hlines(places, low, high, colour, lw=1)
                entries.append((axes.plot(value, places, MARKERS[number], color=colour, ms=3)[0], name.upper()))
            line = axes.vlines(logged, rows - 0.5, rows + 0.5, "black", "dashed", lw=0.7)
            axes.set_yticks(rows, [style.text(name, 18, lines=2) for name in tables])
            axes.set(xlabel=style.text(label, 40), ylim=(len(tables) - 0.5, -0.5))
            axes.locator_params(axis="x", nbins=5)
            axes.grid(axis="x")
        style.legend(figure, [*entries, (line, "the logging policy")])


def plot_experiment(path: Path, style: Style, effects: pd.DataFrame) -> None:
    """A panel for each measure that has evidence. The first intervals are too wide to be shown whole."""
    measures = effects.dropna().groupby("measure", sort=False)
    with style.figure(path, height=0.6 + 0.9 * measures.ngroups) as figure:
        panels = figure.subplots(measures.ngroups, sharex=True, squeeze=False)[:, 0]
        for axes, (measure, own) in zip(panels, measures, strict=True):
            size, low, high = (own[name].clip(upper=10) for name in ("size", "low", "high"))
            axes.fill_between(own["pages"], low, high, color=COLOURS[0], alpha=0.2, lw=0)
            axes.plot(own["pages"], size, color=COLOURS[0], lw=1)
            axes.axhline(0, color="black", linestyle="dashed", lw=0.7)
            reach = 1.5 * min(max(-low.iloc[-1], high.iloc[-1]), 2)
            axes.set(ylabel=style.text(measure, 16, lines=2), ylim=(-reach, reach))
            if axes is panels[0]:
                axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.grid()
        axes.set_xlabel("interleaved pages")
        figure.supylabel("the challenger's advantage", size=7)


def plot_days(path: Path, style: Style, days: pd.DataFrame, measures: Mapping[str, str]) -> None:
    with style.figure(path, height=0.9 + 0.9 * len(measures)) as figure:
        panels, margin = figure.subplots(len(measures), sharex=True, squeeze=False)[:, 0], pd.Timedelta(hours=12)
        for axes, (measure, label) in zip(panels, measures.items(), strict=True):
            axes.plot(days.index, days[measure], marker="o", ms=2.5, lw=1, color=COLOURS[0])
            axes.vlines(days.index, *(days[column(measure, end)] for end in ("low", "high")), COLOURS[0], alpha=0.4)
            axes.set(ylabel=style.text(label, 16, lines=2), xlim=(days.index[0] - margin, days.index[-1] + margin))
            axes.grid()
        locator = (
            DayLocator() if (days.index[-1] - days.index[0]).days < 10 else AutoDateLocator(minticks=3, maxticks=7)
        )
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        axes.set_xlabel("day (UTC)")
