"""The report's figures. Each legend is in the order in which its curves end."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from mocrb.runner.intervals import Estimate, margin
from mocrb.runner.people import People, hits_by_tasks_seen
from mocrb.runner.report.clusters import Clusters
from mocrb.runner.report.front import Front
from mocrb.runner.report.style import Style
from mocrb.runner.sweep.result import Runs

MARKS = 5  # on a curve


def plot_curves(path: Path, style: Style, results: Mapping[str, Runs], curve: str, axis_label: str) -> None:
    with style.figure(path) as figure:
        axes, lines = figure.subplots(), {}
        for number, (label, runs) in enumerate(results.items()):
            values = np.array([run.curves[curve] for run in runs.values()])
            if not np.isnan(values).all():
                points, mean, half = next(iter(runs.values())).points, values.mean(axis=0), margin(values)
                gap = max(len(points) // MARKS, 1)  # the marks are staggered, so curves that coincide both show
                [lines[label]] = axes.plot(points, mean, markevery=(3 * number % gap, gap), **style.lines[label])
                axes.fill_between(points, mean - half, mean + half, color=lines[label].get_color(), alpha=0.15, lw=0)
        means = np.concatenate([each.get_ydata() for each in lines.values()])
        low, high, room = np.nanmin(means), np.nanmax(means), 0.15 * (np.nanmax(means) - np.nanmin(means))
        if room:  # the first points of few seeds have bands that would dwarf the curves
            axes.set_ylim(max(axes.get_ylim()[0], low - room), min(axes.get_ylim()[1], high + room))
        axes.set(xlabel="trials", ylabel=axis_label, xlim=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        _finish(figure, style, lines)


def plot_ranks(path: Path, style: Style, results: Mapping[str, Runs], slate_size: int, axis_label: str) -> None:
    ranks = list(range(1, slate_size + 1))
    clicks = {
        label: [Estimate.of([run.metrics[f"clicks_at_{k}"] for run in runs.values()]) for k in ranks]
        for label, runs in results.items()
    }
    with style.figure(path) as figure:
        axes = figure.subplots()
        lines = _plot_estimates(axes, style, np.array(ranks), clicks)
        means = np.array([each.get_ydata() for each in lines.values()])
        if 0 < 20 * means.min() < means.max():  # over a narrower range, a log axis would have few ticks or none
            axes.set(yscale="log", ylim=(means.min() / 1.5, means.max() * 1.5))
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:,g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel="rank", ylabel=axis_label)
        _finish(figure, style, lines)


def plot_trend(
    path: Path,
    style: Style,
    values: Sequence[Any],
    estimates: Mapping[str, Sequence[Estimate]],
    option: str,
    axis_label: str,
) -> None:
    """The option's values stand at equal steps. Only numbers have an order, so only they are joined by lines."""
    ordered = all(type(each) in (int, float) for each in values)
    order = np.argsort(values) if ordered else range(len(values))
    with style.figure(path) as figure:
        axes, places = figure.subplots(), np.arange(len(values))
        rows = {name: [row[n] for n in order] for name, row in estimates.items()}
        lines = _plot_estimates(axes, style, places, rows, ordered)
        every = -(-len(values) // 8)
        names = [style.text(str(values[n]), 44 * every // len(values), lines=3) for n in order]
        axes.set_xticks(places[::every], names[::every])
        axes.set(xlabel=style.text(option), ylabel=axis_label, xlim=(-0.5, len(values) - 0.5))
        _finish(figure, style, lines)


def plot_tasks_seen(path: Path, style: Style, results: Mapping[str, Sequence[People]], axis_label: str) -> None:
    hits = {label: list(map(Estimate.of, hits_by_tasks_seen(runs))) for label, runs in results.items()}
    length = min(map(len, hits.values()))
    with style.figure(path) as figure:
        axes = figure.subplots()
        lines = _plot_estimates(axes, style, np.arange(length), {label: row[:length] for label, row in hits.items()})
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel="earlier tasks of the person", ylabel=axis_label)
        _finish(figure, style, lines)


def plot_weights(path: Path, style: Style, weights: np.ndarray, names: Sequence[str], axis_label: str) -> None:
    """A box for each column of the (people, I) weights, in the order of their medians."""
    order = np.argsort(np.median(weights, axis=0))
    with style.figure(path, height=0.6 + 0.16 * len(names)) as figure:
        axes = figure.subplots()
        axes.axvline(0, color="0.6", lw=0.6)
        thin: dict[str, Any] = {f"{each}props": {"lw": 0.6} for each in ("box", "whisker", "cap")}
        axes.boxplot(weights[:, order], orientation="horizontal", whis=(5, 95), widths=0.6, showfliers=False, **thin)
        axes.set_yticks(range(1, len(names) + 1), [style.text(names[each], 22) for each in order])
        axes.set_xlabel(axis_label)
        axes.grid(axis="x")


def plot_trade_offs(
    path: Path, style: Style, results: Mapping[str, Runs], front: Front, objectives: Sequence[str], note: str
) -> None:
    """Each agent is a line, from what it shows those who care most about the price to what it shows the others."""
    both, name = [-1, front.objective], style.text(objectives[front.objective], 14)
    with style.figure(path, height=2.7) as figure:
        axes: Any = figure.subplots()
        lines = {}
        [edge] = axes.plot(*front.points.T, color="0.82", lw=3, zorder=1, solid_capstyle="round")
        for label, runs in results.items():
            shown = np.ma.masked_invalid([run.trade_offs[both][:, both[::-1]] for run in runs.values()]).mean(axis=0)
            line_style = style.lines[label] | {"ms": style.lines[label]["ms"] + 1.3}
            [lines[label]] = axes.plot(*shown.filled(np.nan).T, markevery=[0], **line_style)
            axes.plot(*shown.filled(np.nan)[1], **dict(line_style, mfc="white", mew=0.9))
        axes.set(xlabel=f"{name} shown{note}", ylabel="price shown (1 is the cheapest)")
        axes.grid()
        order = sorted(lines, key=lambda label: -np.nan_to_num(lines[label].get_ydata()[0]))
        ends = [Line2D([], [], color="0.3", ls="", marker="o", ms=4, mfc=fill) for fill in ("0.3", "white")]
        key = ["Pareto front of lists", "to users who care about price", f"to users who care about {name}"]
        axes.legend([edge, *ends], key, loc="lower left", frameon=False, fontsize=6, handlelength=1.2, borderpad=0)
        axes.set_ylim(bottom=axes.get_ylim()[0] - 0.2 * np.ptp(axes.get_ylim()))  # room for that
        style.legend(figure, [(lines[label], label) for label in order])


def plot_clusters(path: Path, style: Style, clusters: Clusters, objectives: Sequence[str], note: str) -> None:
    names, size = [style.text(each, 16) for each in objectives], min(7, 90 / len(objectives))
    panels = {"on the ratings that chose it": clusters.same_half, "on their other ratings": clusters.other_half}
    with style.figure(path, height=3.8) as figure:
        for axes, (name, values) in zip(figure.subplots(2, sharex=True), panels.items(), strict=True):
            axes.imshow(values, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            axes.set_ylabel(name)
            axes.set_xticks(range(len(names)), names, rotation=35, ha="right", size=size)
            axes.set_yticks(range(len(names)), map("{} ({})".format, names, clusters.sizes, strict=True), size=size)
            for (row, column), value in np.ndenumerate(values if len(values) <= 8 else np.empty((0, 0))):
                text, colour = "" if np.isnan(value) else f"{value:.2f}", "white" if value > 0.6 else "black"
                weight = "bold" if row == column else "normal"
                axes.text(column, row, text, ha="center", va="center", color=colour, weight=weight, size=5.5)
        figure.supylabel("preferred aspect (users)", size=7)
        figure.supxlabel(f"correlation with the overall rating{note}", size=7)


def _plot_estimates(
    axes: Any, style: Style, places: np.ndarray, estimates: Mapping[str, Sequence[Estimate]], joined: bool = True
) -> dict[str, Line2D]:
    """Each agent is a little to the side, so that none hides another."""
    reach, dots = (min(0.025 * len(places), 0.3), {}) if joined else (0.4, {"linestyle": "none", "markevery": 1})
    lines, shifts = {}, np.linspace(-reach, reach, len(estimates) + 2)[1:-1]
    for shift, (label, row) in zip(shifts, estimates.items(), strict=True):
        (mean, half), line_style = np.array(row).T, style.lines[label] | {"markevery": -(-len(places) // 20)} | dots
        [lines[label]] = axes.plot(places + shift, mean, **line_style)
        axes.vlines(places + shift, mean - half, mean + half, color=line_style["color"], lw=0.5)
    return lines


def _finish(figure: Any, style: Style, lines: Mapping[str, Any]) -> None:
    figure.axes[0].grid()
    order = sorted(lines, key=lambda label: -np.nan_to_num(lines[label].get_ydata()[-1]))
    style.legend(figure, [(lines[label], label) for label in order])
