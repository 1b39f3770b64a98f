"""An agent's input, checked. Kernels do not check their indices, so whatever reaches one passes through here."""

import operator
from functools import lru_cache
from typing import Any

import numpy as np

from mocrb import Feedback, InputError, Observation, Problem
from mocrb.choosing import choose, choose_by_rows, count_marked, marked
from mocrb.kernel import in_place, kernel

FEW = 0.25  # where at most this share of the items is available, only those are scored
_FLOAT32, _BOOL = np.dtype(np.float32), np.dtype(bool)


def best_list(agent: Any, scores: np.ndarray, obs: Observation) -> np.ndarray:
    """The list for `scores`, which are (K, A), or (A,) for all ranks alike. Ties break at random."""
    slate_size, n_items = agent.problem.slate_size, agent.problem.n_items
    scores = np.asarray(scores)
    if scores.shape not in ((slate_size, n_items), (n_items,)):
        raise InputError(f"{agent.name}'s scores have the shape {scores.shape}, not {(slate_size, n_items)}")
    scores = np.ascontiguousarray(scores, None if scores.dtype == np.float32 else np.float64)
    return best_among(agent, scores, every_item(n_items), available_in(obs, agent.problem))


def best_among(
    agent: Any, scores: np.ndarray, items: np.ndarray, available: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """The list for (n,) or (K, n) `scores` of `offer_in`'s items. With `rows`, rank k's are `scores[rows[k]]`."""
    draws, scores = agent.rng.random(agent.problem.slate_size), scores if scores.ndim == 2 else scores[None]
    places = choose(scores, available, draws) if rows is None else choose_by_rows(scores, rows, available, draws)
    if places[0] < 0:
        raise InputError(f"{agent.name}'s scores hold NaN")
    return items[places]


def offer_in(obs: Observation, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The (n,) items to score, ascending, and which of them are available: all items, unless few are."""
    available = available_in(obs, problem)
    count = count_marked(available)
    if not problem.slate_size <= count <= FEW * len(available):
        return every_item(len(available)), available
    items = marked(available)
    return items, available[items]


@lru_cache(maxsize=8)
def every_item(n_items: int) -> np.ndarray:
    """The array is shared between callers, so none may write to it."""
    return np.arange(n_items)


def narrowed_to(values: np.ndarray, items: np.ndarray, axis: int = -1) -> np.ndarray:
    """The entries of `items` along `axis`, without a copy if those are all items."""
    return values if len(items) == values.shape[axis] else values.take(items, axis)


def user_in(obs: Observation, problem: Problem) -> int:
    user = operator.index(obs["user"])
    if not 0 <= user < problem.n_users:
        raise InputError(f"user {user} is out of range: users run from 0 to {problem.n_users - 1}")
    return user


def available_in(obs: Observation, problem: Problem) -> np.ndarray:
    available = np.ascontiguousarray(obs["available"], np.int8)
    if available.shape != (problem.n_items,):
        raise InputError(f"available has the shape {available.shape}, not {(problem.n_items,)}")
    return available


def context_in(obs: Observation, problem: Problem) -> np.ndarray:
    """The part of the contexts that `problem` lacks: `user_context`, or else all of `contexts`."""
    name, shape = "user_context", (problem.n_objectives, problem.user_context_width)
    if problem.item_context is None:
        name, shape = "contexts", (problem.n_items, *shape)  # type: ignore[assignment]
    context = np.ascontiguousarray(obs.get(name, ()))
    context = context if context.dtype == _FLOAT32 else context.astype(np.float64, copy=False)
    if context.shape != shape or not _is_finite(context):
        raise InputError(f"the observation's {name} must be finite numbers in the shape {shape}")
    return context


def checked(slate: np.ndarray, feedback: Feedback, problem: Problem) -> tuple[np.ndarray, Feedback]:
    """`slate` and `feedback` in their documented types, or an error before anything is learned."""
    slate, rewards = np.asarray(slate), np.ascontiguousarray(feedback.aspect_rewards, np.float64)
    clicks, revealed, shown = _flags(feedback.clicks), _flags(feedback.revealed), _flags(feedback.shown)
    shape = (problem.slate_size, problem.n_objectives)
    if rewards.shape != shape or not slate.shape == clicks.shape == revealed.shape == shown.shape == shape[:1]:
        raise InputError(f"aspect_rewards needs the shape {shape}; the slate and the rest, {shape[:1]}")
    if slate.dtype.kind not in "iu":
        raise InputError(f"a slate holds item indices, which are whole numbers, not {slate}")
    slate = np.ascontiguousarray(slate, np.int64)
    _require_valid(slate, rewards, revealed, problem.n_items)
    return slate, tuple.__new__(Feedback, (clicks, rewards, revealed, shown))


def _flags(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values)
    if values.dtype == _BOOL:
        return values
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"clicks, revealed and shown hold 0 or 1, not {values}")
    return values.astype(bool)


@in_place
@kernel
def _require_valid(slate: np.ndarray, rewards: np.ndarray, revealed: np.ndarray, n_items: int) -> None:
    for k in range(len(slate)):
        if not 0 <= slate[k] < n_items:
            raise InputError("the slate holds an item index that is out of range")
        for i in range(rewards.shape[1]):
            if not 0 <= rewards[k, i] <= 1:
                raise InputError("aspect_rewards must lie in [0, 1], and cannot be NaN")
            if rewards[k, i] > 0 and not revealed[k]:
                raise InputError("aspect_rewards must be zero where not revealed")


@in_place
@kernel
def _is_finite(values: np.ndarray) -> bool:
    """Whether every value is finite, and small enough that its square is a finite float32."""
    entries, is_finite = values.flat, True
    for place in range(values.size):
        is_finite &= abs(entries[np.uint64(place)]) < np.float32(1e19)
    return is_finite
