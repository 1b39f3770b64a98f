"""The score card as one figure: a panel of bars for each column, with this run's agents in colour."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mocrb.runner.report.style import COLOURS, Style

if TYPE_CHECKING:
    from mocrb.runner.suite.card import Card

PAGE_WIDTH = 6.8  # inches


def draw(card: Card, path: Path) -> None:
    rows, suite = card.rows, card.suite
    style, colours = Style({}, [row.label for row in rows]), ["0.68" if e.is_stored else COLOURS[-1] for e in rows]
    with style.figure(path, height=0.8 + 0.14 * len(rows)) as figure:
        figure.set_figwidth(PAGE_WIDTH)
        panels = figure.subplots(1, len(card.columns), sharex=True, sharey=True)
        for axes, name in zip(panels, card.columns, strict=True):
            means, margins = np.transpose(card.estimates(name))
            axes.barh(range(len(rows)), means, 0.72, xerr=margins, color=colours, error_kw={"lw": 0.6})
            for place in np.flatnonzero(np.isnan(means)):
                axes.text(0.05, place, "no result", va="center", color="0.4", fontsize=6)
            axes.set_title(f"{name}\n{'(modelled users)' * (name in suite.modelled)}", fontsize=7)
            axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
            axes.tick_params(axis="y", length=0)
            axes.grid(axis="x")
            axes.set_axisbelow(True)
        panels[0].set_yticks(range(len(rows)), [style.text(row.label, 34) for row in rows])
        panels[0].set_ylim(len(rows) - 0.4, -0.6)
        for text, row in zip(panels[0].get_yticklabels(), rows, strict=True):
            text.set_fontweight("normal" if row.is_stored else "bold")
        scale = "0 is random, and 1 is the best known policy"
        figure.supxlabel(f"score in version {suite.version} of the mocrb suite: {scale}", fontsize=7)
