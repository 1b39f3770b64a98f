"""What a report says across the settings of a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mocrb.runner.intervals import Estimate
from mocrb.runner.report import columns
from mocrb.runner.report.columns import Column
from mocrb.runner.report.differences import estimate, known_means
from mocrb.runner.report.part import Part
from mocrb.runner.report.tables import Table


def everywhere(parts: Sequence[Part]) -> list[str]:
    """The agents that have runs in every setting. Only they can be compared across settings."""
    return [label for label in parts[0].sweep.agents if all(label in each.sweep.agents for each in parts)]


def shared(parts: Sequence[Part], candidates: Sequence[Column]) -> list[Column]:
    """Those that are known for these agents in every setting."""
    labels = set(everywhere(parts))
    if any(each.is_panel for each in parts):  # whose CTR is constant
        candidates = [columns.P_AT_1, columns.MRR]
    elif all(each.has_episodes for each in parts):
        candidates = [columns.EPISODE_RETURN, columns.EPISODE_LENGTH]
    return [e for e in candidates if all(labels <= known_means(p.sweep.agents, e.metric).keys() for p in parts)]


def mean_ranks(parts: Sequence[Part]) -> Table:
    """Equal means share their ranks."""
    labels = everywhere(parts)
    shown = shared(parts, [columns.CTR, columns.MRR, columns.P_AT_1, columns.REGRET, columns.EXPECTED_UTILITY])
    ranks = np.zeros((len(labels), len(shown)))
    for place, column in enumerate(shown):
        for part in parts:
            means = known_means(part.sweep.agents, column.metric)
            scores = column.sign * np.array([means[label] for label in labels])
            ranks[:, place] += (scores > scores[:, None]).sum(axis=1) + (
                (scores == scores[:, None]).sum(axis=1) + 1
            ) / 2
    rows = [[labels[n], *(f"{each / len(parts):.2f}" for each in ranks[n])] for n in ranks[:, 0].argsort(kind="stable")]
    caption = f"Each agent's mean rank over the {len(parts)} settings; 1 is the best.{_warning(parts)}"
    return Table([["mean rank by", *(each.heading for each in shown)], *rows], caption)


class Trend:
    """Metrics against one option. Each seed's value is its mean over the settings that share a value of it."""

    def __init__(self, parts: Sequence[Part], option: str) -> None:
        self.option, self.parts = option, [each for each in parts if option in each.sweep.setting.varied]
        self.groups: dict[str, list[Part]] = {}
        for part in self.parts:
            self.groups.setdefault(str(part.sweep.setting.varied[option]), []).append(part)
        self.values: list[Any] = [first.sweep.setting.varied[option] for first, *_ in self.groups.values()]
        self.columns = shared(self.parts, [columns.CTR, columns.REGRET])

    def estimates(self, metric: str) -> dict[str, list[Estimate]]:
        def pooled(label: str, parts: Sequence[Part]) -> Estimate:
            runs = [each.sweep.agents[label] for each in parts]
            if any(each.is_panel for each in parts):  # the mean margin holds whether or not they share their people
                return Estimate(*np.mean([estimate(each, metric) for each in runs], axis=0).tolist())
            seeds = [seed for seed in runs[0] if all(seed in each for each in runs)]
            return Estimate.of([np.mean([each[seed].metrics[metric] for each in runs]) for seed in seeds])

        return {label: [pooled(label, each) for each in self.groups.values()] for label in everywhere(self.parts)}

    def table(self, column: Column) -> Table:
        rows = [[label, *(e.text(column.digits) for e in row)] for label, row in self.estimates(column.metric).items()]
        pooled = ", as a mean over the other options" * (len(self.parts) > len(self.groups))
        units = " or ".join(sorted({"people" if each.is_panel else "seeds" for each in self.parts}))
        caption = (
            f"{column.heading} against {self.option}{pooled}, with 95% intervals over {units}.{_warning(self.parts)}"
        )
        return Table([[f"{column.heading}, by {self.option}", *self.groups], *rows], caption)


def nature(parts: Sequence[Part]) -> str:
    """What is not real in any of them."""
    kinds = {each.setup.nature for each in parts}
    return ("simulated" if "simulated" in kinds else max(kinds)) + ", in part" * (len(kinds) > 1 and "" in kinds)


def _warning(parts: Sequence[Part]) -> str:
    caveats = dict.fromkeys(each for part in parts for each in part.all_caveats)
    return "".join(
        f" {each}" for each in [*[f"The data is {nature(parts)}."] * ("simulated" in nature(parts)), *caveats]
    )
