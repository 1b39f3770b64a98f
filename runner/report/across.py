"""What a report says across the settings of a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mocrb.runner.intervals import Estimate, texts
from mocrb.runner.report import captions, columns
from mocrb.runner.report.columns import Column
from mocrb.runner.report.differences import estimate, known_means
from mocrb.runner.report.part import BOLD, Part
from mocrb.runner.report.tables import Table
from mocrb.runner.sweep.result import short_names

MOST_COLUMNS = 6  # that fit across a page


def everywhere(parts: Sequence[Part]) -> list[str]:
    """The agents that have runs in every setting. Only they can be compared across settings."""
    return [label for label in parts[0].sweep.agents if all(label in each.sweep.agents for each in parts)]


def shared(parts: Sequence[Part]) -> list[Column]:
    """The metrics that are known for these agents in every setting. Worlds with different headlines share none."""
    if len({each.headline for each in parts}) > 1:
        return []
    labels, candidates = set(everywhere(parts)), columns.leading(parts[0].headline.metric)
    return [e for e in candidates if all(labels <= known_means(p.sweep.agents, e.metric).keys() for p in parts)]


def headlines(parts: Sequence[Part]) -> Table | None:
    """A column for each setting, with its own world's headline, where those differ."""
    if shared(parts) or len(parts) > MOST_COLUMNS:
        return None
    labels, names = everywhere(parts), short_names([each.sweep for each in parts])
    header, cells, bold = ["agent"], [], set()
    for place, part in enumerate(parts, start=1):
        metric, heading, digits, sign = part.headline
        header.append(f"{names[part.sweep]}: {heading}")
        cells.append(texts([estimate(part.sweep.agents[label], metric) for label in labels], digits))
        leaders = part.differences.leaders(part.sweep, metric, sign)
        bold |= {(row, place) for row, label in enumerate(labels, start=1) if label in leaders}
    caption = f"Each setting's headline metric, with 95% intervals over {_units(parts)}.{f' {BOLD}' * bool(bold)}"
    return Table([header, *map(list, zip(labels, *cells, strict=True))], caption + _warning(parts), bold)


def mean_ranks(parts: Sequence[Part]) -> Table:
    """Equal means share their ranks. An agent without a value is last."""
    labels = everywhere(parts)
    shown = {each.heading: [each] * len(parts) for each in shared(parts)}
    shown = shown or {"each setting's headline": [each.headline for each in parts]}
    ranks = np.zeros((len(labels), len(shown)))
    for place, by_setting in enumerate(shown.values()):
        for part, column in zip(parts, by_setting, strict=True):
            means = known_means(part.sweep.agents, column.metric)
            scores = np.array([column.sign * means[label] if label in means else -np.inf for label in labels])
            ranks[:, place] += (scores > scores[:, None]).sum(axis=1) + (
                (scores == scores[:, None]).sum(axis=1) + 1
            ) / 2
    rows = [[labels[n], *(f"{each / len(parts):.2f}" for each in ranks[n])] for n in ranks[:, 0].argsort(kind="stable")]
    caption = f"Each agent's mean rank over the {len(parts)} settings; 1 is the best.{_warning(parts)}"
    return Table([["mean rank by", *shown], *rows], caption)


class Trend:
    """Metrics against one option. Each seed's value is its mean over the settings that share a value of it."""

    def __init__(self, parts: Sequence[Part], option: str) -> None:
        self.option, self.parts = option, [each for each in parts if option in each.sweep.setting.varied]
        self.groups: dict[str, list[Part]] = {}
        for part in self.parts:
            self.groups.setdefault(str(part.sweep.setting.varied[option]), []).append(part)
        self.values: list[Any] = [first.sweep.setting.varied[option] for first, *_ in self.groups.values()]
        self.columns = shared(self.parts)
        if columns.CTR in self.columns:  # MRR and P@1 would only repeat it
            self.columns = [each for each in self.columns if each in (columns.CTR, columns.REGRET)]

    def estimates(self, metric: str) -> dict[str, list[Estimate]]:
        def pooled(label: str, parts: Sequence[Part]) -> Estimate:
            runs = [each.sweep.agents[label] for each in parts]
            if any(each.is_panel for each in parts):  # the mean margin holds whether or not they share their people
                return Estimate(*np.mean([estimate(each, metric) for each in runs], axis=0).tolist())
            seeds = [seed for seed in runs[0] if all(seed in each for each in runs)]
            return Estimate.of([np.mean([each[seed].metrics[metric] for each in runs]) for seed in seeds])

        return {label: [pooled(label, each) for each in self.groups.values()] for label in everywhere(self.parts)}

    def table(self, column: Column) -> Table:
        estimates = self.estimates(column.metric)
        cells = [texts(each, column.digits) for each in zip(*estimates.values(), strict=True)]
        rows = map(list, zip(estimates, *cells, strict=True))
        pooled = ", as a mean over the other options" * (len(self.parts) > len(self.groups))
        caption = f"{column.heading} against {self.option}{pooled}, with 95% intervals over {_units(self.parts)}."
        caption += _warning(self.parts)
        return Table([[f"{column.heading}, by {self.option}", *self.groups], *rows], caption)


def nature(parts: Sequence[Part]) -> str:
    """What is not real in any of them."""
    kinds = {each.setup.nature for each in parts}
    return ("simulated" if "simulated" in kinds else max(kinds)) + ", in part" * (len(kinds) > 1 and "" in kinds)


def _units(parts: Sequence[Part]) -> str:
    return " or ".join(sorted({"people" if each.is_panel else "seeds" for each in parts}))


def _warning(parts: Sequence[Part]) -> str:
    simulated = [each.setup.nature == "simulated" for each in parts]
    data = [f"The data is SIMULATED{', in part' * (not all(simulated))}."] * any(simulated)
    caveats = captions.condensed([each.sweep for each in parts], (e for part in parts for e in part.all_caveats))
    return "".join(f" {each}" for each in [*data, *caveats])
