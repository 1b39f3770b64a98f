"""The interface that every agent has."""

import dataclasses
import math
import operator
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from mocrb import Feedback, InputError, Observation, Problem
from mocrb.agents.learner import Learner
from mocrb.agents.saving import SavedAgent, write_agent
from mocrb.choosing import choose
from mocrb.kernel import kernel
from mocrb.options import Options


def agent_rng(seed: int | None) -> np.random.Generator:
    """A stream apart from that of an environment with the same seed."""
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))


class Agent(Learner, ABC):
    """Ranks items for a user, and learns from the response. A subclass needs `scores` and `update`."""

    Settings: ClassVar[type[Options]] = Options
    observation: ClassVar[str] = "full"  # "compact" if it needs no `contexts` where `item_context` exists
    rebuilt: ClassVar[tuple[str, ...]] = ("problem", "settings")

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        self.problem = problem
        self.settings = self.Settings.of(self.name, **settings)
        self.rng = agent_rng(seed)

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def scores(self, obs: Observation) -> np.ndarray:
        """(K, A): how much the agent wants each item at each rank. It changes nothing."""

    @abstractmethod
    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        """Learn from the response to `slate`. It needs nothing from `act`, so it may come late."""

    def act(self, obs: Observation) -> np.ndarray:
        """K distinct items: each rank's best among those available and not yet placed."""
        return self.best(self.scores(obs), obs)

    def act_with_scores(self, obs: Observation) -> tuple[np.ndarray, np.ndarray]:
        """`act`, and the scores behind it: (K, A), or (A,) for all ranks alike."""
        scores = self.scores(obs)
        return self.best(scores, obs) if type(self).act is Agent.act else self.act(obs), scores

    def utility_weights(self) -> np.ndarray | None:
        """(U, I): what the agent believes each user makes of each objective, if it has such a belief."""
        return None

    def save(self, path: str | Path) -> None:
        """Write the agent, its ids and contexts included, to one file. `load_agent` reads it."""
        write_agent(Path(path), self.saved())

    def saved(self, **extra: np.ndarray) -> SavedAgent:
        return SavedAgent(self.name, dataclasses.asdict(self.settings), self.problem, self.state(), extra)

    def best(self, scores: np.ndarray, obs: Observation) -> np.ndarray:
        """The list for `scores`, which are (K, A), or (A,) for all ranks alike. Ties break at random."""
        slate_size, n_items = self.problem.slate_size, self.problem.n_items
        scores = np.asarray(scores)
        if scores.shape not in ((slate_size, n_items), (n_items,)):
            raise InputError(f"{self.name}'s scores have the shape {scores.shape}, not {(slate_size, n_items)}")
        scores = np.ascontiguousarray(scores, None if scores.dtype == np.float32 else np.float64)
        slate = choose(scores.reshape(-1, n_items), self.available(obs), self.rng.random(slate_size))
        if slate[0] < 0:
            raise InputError(f"{self.name}'s scores hold NaN")
        return slate

    # Kernels do not check their indices, so whatever reaches one passes through these first.

    def user(self, obs: Observation) -> int:
        user = operator.index(obs["user"])
        if not 0 <= user < self.problem.n_users:
            raise InputError(f"user {user} is out of range: users run from 0 to {self.problem.n_users - 1}")
        return user

    def available(self, obs: Observation) -> np.ndarray:
        available = np.ascontiguousarray(obs["available"], np.int8)
        if available.shape != (self.problem.n_items,):
            raise InputError(f"available has the shape {available.shape}, not {(self.problem.n_items,)}")
        return available

    def context(self, obs: Observation) -> np.ndarray:
        """The part of the contexts that `problem` lacks: `user_context`, or else all of `contexts`."""
        problem = self.problem
        name, shape = "user_context", (problem.n_objectives, problem.user_context_width)
        if problem.item_context is None:
            name, shape = "contexts", (problem.n_items, *shape)  # type: ignore[assignment]
        context = np.asarray(obs.get(name, ()))
        if context.shape != shape or not math.isfinite(np.vdot(context, context)):
            raise InputError(f"the observation's {name} must be finite numbers in the shape {shape}")
        return context

    def checked(self, slate: np.ndarray, feedback: Feedback) -> tuple[np.ndarray, Feedback]:
        """`slate` and `feedback` in their documented types, or an error before anything is learned."""
        slate, rewards = np.asarray(slate), np.ascontiguousarray(feedback.aspect_rewards, np.float64)
        clicks, revealed, shown = _flags(feedback.clicks), _flags(feedback.revealed), _flags(feedback.shown)
        shape = (self.problem.slate_size, self.problem.n_objectives)
        if rewards.shape != shape or not slate.shape == clicks.shape == revealed.shape == shown.shape == shape[:1]:
            raise InputError(f"aspect_rewards needs the shape {shape}; the slate and the rest, {shape[:1]}")
        if slate.dtype.kind not in "iu":
            raise InputError(f"a slate holds item indices, which are whole numbers, not {slate}")
        slate = np.ascontiguousarray(slate, np.int64)
        if fault := _fault(slate, rewards, revealed, self.problem.n_items):
            raise InputError(_FAULTS[fault])
        return slate, Feedback(clicks, rewards, revealed, shown)


def _flags(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "b":
        return values
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"clicks, revealed and shown hold 0 or 1, not {values}")
    return values.astype(bool)


_FAULTS = {
    1: "the slate holds an item index that is out of range",
    2: "aspect_rewards must lie in [0, 1], and cannot be NaN",
    3: "aspect_rewards must be zero where not revealed",
}


@kernel
def _fault(slate: np.ndarray, rewards: np.ndarray, revealed: np.ndarray, n_items: int) -> int:
    for k in range(len(slate)):
        if not 0 <= slate[k] < n_items:
            return 1
        for i in range(rewards.shape[1]):
            if not 0 <= rewards[k, i] <= 1:
                return 2
            if rewards[k, i] > 0 and not revealed[k]:
                return 3
    return 0


class BuiltIn(Agent):
    """The library's own agents, which go by a name and work from compact observations."""

    observation = "compact"
    key: ClassVar[str]

    @property
    def name(self) -> str:
        return self.key if "key" in vars(type(self)) else super().name  # a subclass is someone's own


class SharedRanking(BuiltIn):
    """An agent whose scores are the same at every rank."""

    @abstractmethod
    def item_scores(self, obs: Observation) -> np.ndarray:
        """(A,)"""

    def scores(self, obs: Observation) -> np.ndarray:
        return np.tile(self.item_scores(obs), (self.problem.slate_size, 1))

    def act(self, obs: Observation) -> np.ndarray:
        return self.best(self.item_scores(obs), obs)

    def act_with_scores(self, obs: Observation) -> tuple[np.ndarray, np.ndarray]:
        scores = self.item_scores(obs)
        return self.best(scores, obs) if type(self).act is SharedRanking.act else self.act(obs), scores
