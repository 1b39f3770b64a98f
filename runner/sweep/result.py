"""What reports need of a sweep's runs. The records themselves would not fit in memory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, Self

import numpy as np

from mocrb.envs import World
from mocrb.runner.measures import WINDOW, Tally, metrics, regret_curve
from mocrb.runner.people import People
from mocrb.runner.provenance import Description
from mocrb.runner.record import Record
from mocrb.runner.sweep.grid import Setting
from mocrb.runner.sweep.references import REFERENCES


@dataclass(frozen=True)
class Result:
    settings: dict[str, Any]  # of the agent, after any tuning
    metrics: dict[str, float]
    points: np.ndarray
    curves: dict[str, np.ndarray]  # at `points`
    trade_offs: np.ndarray  # (I, I) the mean rewards shown, in the second half, to users who care most about the row's
    people: People | None = None  # where the world replays a panel
    episodes: np.ndarray = field(
        default_factory=lambda: np.empty((0, 1))
    )  # (n, 1 + D) each one's length and vector return

    @classmethod
    def of(cls, record: Record, settings: dict[str, Any], world: World | None = None) -> Self:
        points, headline = record.points, world.headline if world else "ctr"
        people = People.of(record, world.problem.n_users) if world and world.replays_people else None
        curves = {} if people or record.returns else _click_curves(record)  # there, CTR and regret say little
        curves |= {} if headline in curves else _curves(record, headline)
        return cls(
            settings, metrics(record), points, curves, _trade_offs(record), people, np.column_stack(record.episodes())
        )


Runs = dict[int, Result]  # of one agent, by seed


@dataclass(eq=False)
class Sweep:
    """All that one setting's folder holds, with the agents and seeds of earlier commands."""

    setting: Setting
    folder: Path
    description: Description
    results: dict[str, Runs] = field(default_factory=dict)  # by label
    failures: list[str] = field(default_factory=list)
    earlier_failures: list[str] = field(default_factory=list)  # of runs that were not asked for this time

    @property
    def agents(self) -> dict[str, Runs]:
        """Without the best lists."""
        return {label: runs for label, runs in self.results.items() if label not in REFERENCES}

    @property
    def headline(self) -> str:
        return self.description["headline"]

    def label(self, key: str) -> str:
        return self.description["labels"].get(key, key)

    def chosen(self, label: str, settings: Mapping[str, Any]) -> list[str]:
        """Those of an agent's `settings` that were given or tuned."""
        agents = {self.label(key): each for key, each in self.description["agents"].items()}
        asked = agents.get(label, {"chosen": (), "settings": {}})
        return [e for e in settings if e in asked["chosen"] or settings[e] != asked["settings"].get(e)]


def short_names(sweeps: Sequence[Sweep]) -> dict[Sweep, str]:
    """For narrow titles: "tradeoff, cascade, delay=5", as long as that tells the settings apart."""

    def short(option: str, value: Any) -> str:
        if option == "env":
            return re.sub(r"(Ranking)?-v\d+$", "", str(value)).lower()
        return value if isinstance(value, str) else f"{option}={value}"

    names = [", ".join(starmap(short, each.setting.varied.items())) for each in sweeps]
    return dict(zip(sweeps, names if len(set(names)) == len(names) else (e.setting.name for e in sweeps), strict=True))


def _click_curves(record: Record) -> dict[str, np.ndarray]:
    points = record.points
    totals = np.array([record.clicks.mean(axis=1).cumsum()[points - 1], points])
    lately = totals - np.pad(totals, ((0, 0), (WINDOW, 0)))[:, :-WINDOW]
    curves = {"ctr": totals[0] / points, "regret": regret_curve(record)[points - 1]}
    return curves | {"window_ctr": lately[0] / lately[1], "cosine": record.cosines}


def _curves(record: Record, headline: str) -> dict[str, np.ndarray]:
    tally, names = Tally(), (headline, *["episode_length"] * bool(record.returns))
    so_far, lately = zip(*(tally.add(record, *each) for each in pairwise([0, *record.points.tolist()])), strict=True)
    curves = {headline: np.array([each.get(headline, np.nan) for each in so_far])}
    return curves | {f"window_{name}": np.array([each.get(name, np.nan) for each in lately]) for name in names}


def _trade_offs(record: Record) -> np.ndarray:
    late = slice(record.length // 2, None)
    cares = record.priorities[late] == np.arange(len(record.objectives))[:, None]
    counts = cares @ record.revealed[late].sum(axis=1)
    return cares @ record.aspect_rewards[late] / np.where(counts, counts, np.nan)[:, None]
