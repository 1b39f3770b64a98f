"""Everything that happened in a run, a row per trial."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mocrb import Feedback, Problem
from mocrb.envs.clicks import ASSESSMENT
from mocrb.limits import require_memory
from mocrb.storage import Arrays, read_arrays, write_arrays

RECORD_FILE = "record.npz"
POINTS = 50  # on each curve
_PER_TRIAL = ("users", "slates", "clicks", "revealed", "shown", "aspect_rewards", "assessment")


@dataclass(eq=False)
class Record:
    objectives: tuple[str, ...]
    n_items: int
    possible_clicks: int  # pairs that could ever be clicked; 0 if unknown
    users: np.ndarray  # (T,)
    slates: np.ndarray  # (T, K)
    clicks: np.ndarray  # (T, K)
    revealed: np.ndarray  # (T, K)
    shown: np.ndarray  # (T, K)
    aspect_rewards: np.ndarray  # (T, I), summed over the ranks
    assessment: np.ndarray  # (T, 4), the columns of `ASSESSMENT`; NaN if the environment gives none
    cosines: np.ndarray  # between learned and true weights at each of `points`; NaN where unknown
    length: int = 0  # trials so far

    @classmethod
    def blank(cls, problem: Problem, trials: int, possible_clicks: int = 0) -> Self:
        ranks = (trials, problem.slate_size)
        require_memory(trials * (7 * ranks[1] + 8 * problem.n_objectives + 36), f"{trials:,} trials' record")
        return cls(
            problem.objectives,
            problem.n_items,
            possible_clicks,
            np.zeros(trials, np.int32),
            np.zeros(ranks, np.int32),
            np.zeros(ranks, bool),
            np.zeros(ranks, bool),
            np.zeros(ranks, bool),
            np.zeros((trials, problem.n_objectives)),
            np.zeros((trials, len(ASSESSMENT))),
            np.full(min(POINTS, trials), np.nan),
        )

    @property
    def points(self) -> np.ndarray:
        """The trial counts at which curves are measured."""
        return np.arange(1, len(self.cosines) + 1) * len(self.users) // len(self.cosines)

    def extend(self, trials: list[tuple]) -> None:
        """Add `snapshot`s. A batch costs less than a trial at a time."""
        if not trials:
            return
        users, slates, clicks, rewards, revealed, shown, assessment = zip(*trials, strict=True)
        columns = (users, slates, clicks, revealed, shown, np.einsum("tki->ti", rewards), assessment)
        for name, column in zip(_PER_TRIAL, columns, strict=True):
            getattr(self, name)[self.length : self.length + len(trials)] = column
        self.length += len(trials)

    def state(self) -> Arrays:
        return {name: getattr(self, name)[: self.length] for name in _PER_TRIAL} | {"cosines": self.cosines}

    def restore(self, state: Arrays) -> None:
        self.length = len(state["users"])
        for name, array in self.state().items():
            array[...] = state[name]

    def save(self, path: Path) -> None:
        header = {name: getattr(self, name) for name in ("objectives", "n_items", "possible_clicks", "length")}
        write_arrays(path, "record", header, self.state())


def snapshot(user: int, slate: np.ndarray, feedback: Feedback, assessment: np.ndarray) -> tuple:
    """A trial for `Record.extend`, copied: an agent or an environment may write into these arrays later."""
    return int(user), np.array(slate), *map(np.array, feedback), assessment.copy()


def load_record(path: str | Path) -> Record:
    """Open a finished run's record, from its file or its folder."""
    path = Path(path)
    header, arrays = read_arrays(path / RECORD_FILE if path.is_dir() else path, "record")
    fields: dict[str, Any] = header | arrays | {"objectives": tuple(header["objectives"])}
    return Record(**fields)
