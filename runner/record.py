"""Everything that happened in a run, a row per trial."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from mocrb import Feedback, Problem
from mocrb.envs.clicks import ASSESSMENT_FIELDS
from mocrb.limits import require_memory
from mocrb.locations import RECORD_FILE
from mocrb.storage import Arrays, read_arrays, write_arrays

POINTS = 50  # on each curve
_PER_TRIAL: tuple[str, ...] = ("users", "slates", "clicks", "revealed", "shown", "aspect_rewards", "assessment")
_PER_TRIAL += ("rewards", "ndcg", "appraisal", "priorities", "propensities", "candidates")  # format 1 lacks these
_OF_EPISODES = ("payoffs", "ends")  # only where episodes terminate


def cutoffs(slate_size: int) -> list[int]:
    """The k of P@k, R@k and NDCG@k."""
    return [k for k in (1, 3, 5, 10) if k < slate_size] + [slate_size]


@dataclass(eq=False)
class Record:
    """Everything that happened in a run of T trials, with lists of K items and I objectives.

    `run` returns one, `load_record` opens one, and `metrics` measures it. Users and items are indices into the
    problem's `user_ids` and `item_ids`. In a record of format 1, `rewards`, `ndcg` and `appraisal` are NaN.

    :ivar objectives: the names of the I objectives.
    :ivar n_items: the number of items.
    :ivar possible_clicks: the user-item pairs that could ever be clicked; 0 if unknown.
    :ivar users: (T,) the visitor.
    :ivar slates: (T, K) the list, best first.
    :ivar clicks: (T, K) bool.
    :ivar revealed: (T, K) bool, whether the rank's aspect rewards were revealed.
    :ivar shown: (T, K) bool, false for a repeated or unavailable item and for a rank that was not reached.
    :ivar aspect_rewards: (T, I) the revealed rewards, summed over the ranks.
    :ivar assessment: (T, 4) from the ground truth: the items that the user would click, the list's expected
        clicks, those of the best list, and the clicks that are new. NaN in an environment of your own, and under a
        wrapper that changes the lists, clicks, visitors or available items.
    :ivar rewards: (T, K, I) float32, each rank's aspect rewards; zero where not revealed.
    :ivar ndcg: (T, cutoffs) at k = 1, 3, 5, 10 and K, as far as K. It and the next two need the ground truth too.
    :ivar appraisal: (T, 3) the list's expected utility, its Pareto gap and its hypervolume. The last two are
        measured at evenly spaced trials, and are NaN between them.
    :ivar priorities: (T,) the objective that the visitor cared about most; -1 where unknown.
    :ivar propensities: (T, K) each item's probability of getting its rank. (T, 0) unless the run was randomised.
    :ivar candidates: (T, A / 8) the available items, as `np.packbits` gives them; (T, 0) likewise.
    :ivar cosines: between the learned and the true weights, at each of `points`; NaN where unknown.
    :ivar length: the trials played so far, which is T in a finished run.
    :ivar user_ids: the problem's, in a randomised run.
    :ivar item_ids: likewise.
    :ivar weights: (U, I) the agent's `utility_weights` at the end of a panel. (0, 0) elsewhere, or if it has none.
    :ivar returns: the names of the D parts of the vector reward, in a world whose episodes terminate. The first is the
        scalar reward. Elsewhere this and the next two are empty.
    :ivar payoffs: (T, D) each trial's vector reward.
    :ivar ends: (T,) bool, whether the trial was its episode's last.
    """

    objectives: tuple[str, ...]
    n_items: int
    possible_clicks: int
    users: np.ndarray
    slates: np.ndarray
    clicks: np.ndarray
    revealed: np.ndarray
    shown: np.ndarray
    aspect_rewards: np.ndarray
    assessment: np.ndarray
    rewards: np.ndarray
    ndcg: np.ndarray
    appraisal: np.ndarray
    priorities: np.ndarray
    propensities: np.ndarray
    candidates: np.ndarray
    cosines: np.ndarray
    length: int = 0
    user_ids: Sequence[str] = ()
    item_ids: Sequence[str] = ()
    weights: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    returns: Sequence[str] = ()
    payoffs: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    ends: np.ndarray = field(default_factory=lambda: np.empty(0, bool))

    @classmethod
    def blank(cls, problem: Problem, trials: int, possible_clicks: int = 0) -> Self:
        """Room for `trials`, or an `InputError` if they would not fit in memory."""
        ranks = (trials, problem.slate_size)
        require_memory(
            trials * (7 * ranks[1] + (4 * ranks[1] + 8) * problem.n_objectives + 101), f"{trials:,} trials' record"
        )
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
            np.zeros((trials, len(ASSESSMENT_FIELDS))),
            rewards=np.full((*ranks, problem.n_objectives), np.nan, np.float32),
            ndcg=np.full((trials, len(cutoffs(problem.slate_size))), np.nan),
            appraisal=np.full((trials, 3), np.nan),
            priorities=np.full(trials, -1, np.int8),
            propensities=np.empty((trials, 0)),
            candidates=np.empty((trials, 0), np.uint8),
            cosines=np.full(min(POINTS, trials), np.nan),
        )

    def make_room_for_a_log(self, problem: Problem) -> None:
        """For what a randomised run keeps besides."""
        trials, n_bytes = len(self.users), -(-self.n_items // 8)
        require_memory(trials * (n_bytes + 8 * problem.slate_size), f"{trials:,} trials' candidates")
        self.propensities, self.candidates = np.zeros(self.slates.shape), np.zeros((trials, n_bytes), np.uint8)
        self.user_ids, self.item_ids = problem.user_ids, problem.item_ids

    def make_room_for_episodes(self, returns: Sequence[str]) -> None:
        """For what a run keeps besides in a world whose episodes terminate."""
        trials = len(self.users)
        self.returns, self.payoffs, self.ends = returns, np.zeros((trials, len(returns))), np.zeros(trials, bool)

    def episodes(self, start: int = 0, stop: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The (n,) lengths and (n, D) vector returns of the episodes that ended in these trials, or in any."""
        edges = np.append(0, np.flatnonzero(self.ends[:stop]) + 1)
        edges = edges[edges.searchsorted(start, side="right") - 1 :]
        return np.diff(edges), np.add.reduceat(self.payoffs[: edges[-1]], edges[:-1])

    @property
    def _per_trial(self) -> tuple[str, ...]:
        return _PER_TRIAL + _OF_EPISODES * bool(self.returns)

    @property
    def points(self) -> np.ndarray:
        """The trial counts at which curves are measured."""
        return np.arange(1, len(self.cosines) + 1) * len(self.users) // len(self.cosines)

    @property
    def is_finished(self) -> bool:
        """Whether every trial has been played."""
        return self.length == len(self.users)

    def extend(self, trials: list[tuple]) -> None:
        """Add `snapshot`s. A batch costs less than a trial at a time."""
        if not trials:
            return
        users, slates, clicks, rewards, revealed, shown, assessment = zip(*trials, strict=True)
        by_rank = np.array(rewards)
        columns = (users, slates, clicks, revealed, shown, np.einsum("tki->ti", by_rank), assessment, by_rank)
        for name, column in zip(_PER_TRIAL, columns, strict=False):  # the rest is for `appraise`
            getattr(self, name)[self.length : self.length + len(trials)] = column
        self.length += len(trials)

    def end_here(self) -> None:
        """Drop the rows of the trials not yet played. That moves `points`, so the cosines so far are lost."""
        for name in self._per_trial:
            setattr(self, name, getattr(self, name)[: self.length])
        self.cosines = np.full(min(POINTS, self.length), np.nan)

    def drop_ground_truth(self, since: int) -> None:
        """Drop what the ground truth said of the trials from `since` on, and of the run as a whole."""
        for known in (self.assessment, self.ndcg, self.appraisal):
            known[since : self.length] = np.nan
        self.priorities[since : self.length], self.cosines[:], self.possible_clicks = -1, np.nan, 0

    def repeats(self, stored: Arrays, since: int = 0) -> bool:
        """Whether the trials from `since` on are as in the `state` of an earlier record, wherever both know."""
        names = [name for name in self._per_trial if name in stored and name != "priorities"]  # they have no NaN
        pairs = [(getattr(self, name)[since : self.length], stored[name][since : self.length]) for name in names]
        if self.is_finished:
            pairs.append((self.cosines, stored["cosines"]))
        return all(_agree(*pair) for pair in pairs)

    def state(self) -> Arrays:
        """The arrays of the trials so far, for `restore`."""
        return {name: getattr(self, name)[: self.length] for name in self._per_trial} | {"cosines": self.cosines}

    def restore(self, state: Arrays) -> None:
        """Take over the trials of `state`."""
        self.length = len(state["users"])
        for name, array in self.state().items():
            array[...] = state[name]

    def save(self, path: Path) -> None:
        """Write the file that `load_record` opens."""
        names = ("objectives", "n_items", "possible_clicks", "length", "user_ids", "item_ids", "returns")
        write_arrays(
            path, "record", {name: getattr(self, name) for name in names}, self.state() | {"weights": self.weights}
        )


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape or first.dtype.kind != "f":
        return np.array_equal(first, second)
    return bool((np.isclose(first, second, rtol=1e-6) | np.isnan(first + second)).all())  # up to the order of sums


def snapshot(user: int, slate: np.ndarray, feedback: Feedback, assessment: np.ndarray) -> tuple:
    """A trial for `Record.extend`, copied: an agent or an environment may write into these arrays later."""
    return int(user), np.array(slate), *map(np.array, feedback), assessment.copy()


def load_record(path: str | Path) -> Record:
    """Open a finished run's record.

    :param path: a run's folder, such as a sweep's `runs/AGENT/seed-N`, or the `record.npz` in it.
    :return: the `Record`, with a row per trial.
    :raises InputError: if the file is absent, as it is until the run ends, or damaged, or from a newer mocrb.
    """
    path = Path(path)
    header, arrays = read_arrays(path / RECORD_FILE if path.is_dir() else path, "record")
    fields: dict[str, Any] = header | arrays | {"objectives": tuple(header["objectives"])}
    return Record(**fields)
