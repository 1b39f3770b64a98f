"""Every two agents in every setting, seed by seed, or in a panel person by person. Both meet the same visits."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mocrb.runner.intervals import LEVEL, Estimate, holm, p_value
from mocrb.runner.people import METRICS, pseudo_values
from mocrb.runner.sweep.result import Runs, Sweep


class Difference(NamedTuple):
    mean: float
    margin_95: float  # of this difference alone
    p: float
    p_holm: float

    @property
    def is_real(self) -> bool:
        return self.p_holm < LEVEL


Pairs = dict[tuple[Sweep, str, str], Difference]  # the first agent minus the second


class Differences:
    """A metric's tests are one family, over all settings: the family-wise error rate is 5%."""

    def __init__(self, sweeps: Sequence[Sweep]) -> None:
        self.sweeps, self.known = sweeps, dict[str, Pairs]()

    def of(self, metric: str) -> Pairs:
        if metric not in self.known:
            paired = {
                (sweep, first, second): _paired(agents[first], agents[second], metric)
                for sweep, agents in ((each, each.agents) for each in self.sweeps)
                if known_means(agents, metric)
                for first, second in itertools.combinations(agents, 2)
            }
            p = list(map(p_value, paired.values()))
            tests = zip(paired.items(), p, holm(p).tolist(), strict=True)
            self.known[metric] = {pair: Difference(*Estimate.of(values), *each) for (pair, values), *each in tests}
        return self.known[metric]

    def between(self, sweep: Sweep, first: str, second: str, metric: str) -> Difference:
        if (sweep, first, second) in (pairs := self.of(metric)):
            return pairs[sweep, first, second]
        return pairs[sweep, second, first]._replace(mean=-pairs[sweep, second, first].mean)

    def leaders(self, sweep: Sweep, metric: str, sign: int) -> list[str]:
        """The agent with the highest `sign` * mean, and those not shown to differ from it. One seed shows nothing."""
        means = known_means(sweep.agents, metric)
        if len(means) < 2:
            return []
        best = max(means, key=lambda label: sign * means[label])
        tests = {label: self.between(sweep, best, label, metric) for label in means if label != best}
        if all(np.isnan(each.p) for each in tests.values()):
            return []
        return [best, *(label for label, each in tests.items() if not each.is_real)]


def sample(runs: Runs, metric: str) -> np.ndarray:
    """The independent values whose mean is the metric: one for each seed, or in a panel for each person."""
    if people := [run.people for run in runs.values() if run.people]:
        return pseudo_values(people, metric) if metric in METRICS else np.full(1, np.nan)
    return np.array([run.metrics.get(metric, np.nan) for run in runs.values()])


def estimate(runs: Runs, metric: str) -> Estimate:
    return Estimate.of(sample(runs, metric))


def known_means(agents: Mapping[str, Runs], metric: str) -> dict[str, float]:
    return {label: mean for label, runs in agents.items() if not np.isnan(mean := estimate(runs, metric).mean)}


def _paired(first: Runs, second: Runs, metric: str) -> np.ndarray:
    seeds = [seed for seed in first if seed in second]
    return sample({e: first[e] for e in seeds}, metric) - sample({e: second[e] for e in seeds}, metric)
