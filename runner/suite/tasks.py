"""The suite's tasks. A change to one of them, or to what its world does, needs a new version."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Task(NamedTuple):
    name: str
    options: Mapping[str, Any]  # of `compare`. Several tables count equally
    metric: str  # a column of results.csv
    best_known: str  # the policy that scores 1
    modelled: bool = True  # whether its users are


class Suite(NamedTuple):
    version: int
    seeds: int
    tasks: tuple[Task, ...]
    stored: Path  # the scales, and the built-in agents' results

    @property
    def modelled(self) -> list[str]:
        return [task.name for task in self.tasks if task.modelled]


_PANELS = ["camera", "electricity", "cars_us", "yogurt", "margarine"]
_REPLAY = {"env": "TripAdvisorRanking-v0", "data": "tripadvisor", "trials": 10_000}
_TRADEOFF = {"env": "TradeoffRanking-v0", "data": "tripadvisor", "trials": 10_000}
_RETENTION = {"env": "RetentionRanking-v0", "data": "tripadvisor", "trials": 40_000}

# Where real people's answers are replayed, an oracle would only read them. There the best known policy is an agent.
SUITE = Suite(
    version=1,
    seeds=5,
    tasks=(
        Task("choices", {"env": "ChoiceRanking-v0", "data": _PANELS}, "p_at_1", "collaborative", modelled=False),
        Task("replay", _REPLAY, "ctr", "collaborative", modelled=False),
        Task("trade-off", _TRADEOFF, "ctr", "best possible"),
        Task("hard", _TRADEOFF | {"n_users": 4000, "trials": 20_000, "reveal": "clicked"}, "ctr", "best possible"),
        Task("retention", _RETENTION, "episode_return", "planning oracle"),
    ),
    stored=Path(__file__).with_name("version-1.json"),
)
