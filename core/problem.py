"""What environments and agents share. U users, A items, I objectives, K ranks."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mocrb.errors import InputError
from mocrb.limits import MAX_OBJECTIVES, MAX_PAIRS, MAX_SLATE_SIZE, require_at_most

Observation = Mapping[str, Any]

CLIP = 3.0  # standard deviations


def as_id(value: Any) -> str:
    """Ids are text. Those that differ only in how an accent or a space is encoded are the same."""
    return unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ")


class Feedback(NamedTuple):
    """A user's response to one list."""

    clicks: np.ndarray  # (K,) bool
    aspect_rewards: np.ndarray  # (K, I) in [0, 1], zero where not revealed
    revealed: np.ndarray  # (K,) bool
    shown: np.ndarray  # (K,) bool; agents learn from these ranks only

    @classmethod
    def from_info(cls, info: Mapping[str, Any]) -> Self:
        return cls(info["clicks"], info["aspect_rewards"], info["revealed"], info["shown"])


@dataclass(frozen=True, eq=False)
class History:
    """The ratings that an agent may know from the start, scaled to [0, 1].

    Users and items are numbered over the whole table, the scored ones first.
    """

    users: np.ndarray  # (n,)
    items: np.ndarray  # (n,)
    overall: np.ndarray  # (n,)
    aspects: np.ndarray  # (n, I)
    liked: np.ndarray  # (n,) whether the rating would have been a click

    @classmethod
    def empty(cls, n_objectives: int) -> Self:
        index = np.empty(0, np.int64)
        return cls(index, index, np.empty(0), np.empty((0, n_objectives)), np.empty(0, bool))

    def __len__(self) -> int:
        return len(self.users)


@dataclass(frozen=True, eq=False)
class Scaling:
    """How raw features become one side's part of a context; kept so that newcomers get the same."""

    names: tuple[str, ...]  # (W,)
    mean: np.ndarray  # (I, W)
    weight: np.ndarray  # (I, W) one over the standard deviation, or 0 for a constant feature
    divisor: float

    def apply(self, raw: np.ndarray) -> np.ndarray:
        """(..., I, W) features, NaN where unknown, to contexts of the same shape."""
        standard = np.nan_to_num((raw - self.mean) * self.weight)
        return (standard.clip(-CLIP, CLIP) / self.divisor).astype(np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """All that an agent is told about its task.

    Where contexts split into a user and an item part, give `user_context` and `item_context`. Where they
    do not, give `context_width` alone, and agents read the observation's `contexts` (A, I, width).
    """

    user_ids: tuple[str, ...]
    item_ids: tuple[str, ...]
    objectives: tuple[str, ...]
    slate_size: int
    context_width: int
    user_context: np.ndarray | None = None  # (U, I, user_context_width)
    item_context: np.ndarray | None = None  # (A, I, item_context_width)
    history: History = None  # type: ignore[assignment]  # None becomes an empty history
    history_item_ids: tuple[str, ...] = ()  # of the items numbered from A on, which only the history has
    user_scaling: Scaling | None = None
    item_scaling: Scaling | None = None

    def __post_init__(self) -> None:
        for name in ("user_ids", "item_ids", "objectives"):
            names = tuple(map(as_id, getattr(self, name)))
            if not names or len(set(names)) < len(names):
                raise InputError(f"{name} must hold at least one name, and none twice")
            object.__setattr__(self, name, names)
        if self.history is None:
            object.__setattr__(self, "history", History.empty(self.n_objectives))
        require_at_most(self.n_objectives, MAX_OBJECTIVES, "objectives")
        require_at_most(self.slate_size, MAX_SLATE_SIZE, "ranks")
        require_at_most(self.n_users * self.n_items, MAX_PAIRS, "users x items")
        if not 1 <= self.slate_size <= self.n_items:
            raise InputError(f"slate_size must be from 1 to the {self.n_items} items, not {self.slate_size}")
        self._require_context("item_context", (self.n_items, self.n_objectives, self.item_context_width))
        self._require_context("user_context", (self.n_users, self.n_objectives, self.user_context_width))

    def _require_context(self, name: str, shape: tuple[int, ...]) -> None:
        context = getattr(self, name)
        if context is not None and (np.shape(context) != shape or not np.isfinite(context).all()):
            raise InputError(f"{name} must hold finite numbers in the shape {shape}; it is {context.shape}")

    def item_id(self, item: int) -> str:
        """Of a scored item, or of one in the history."""
        if item < self.n_items:
            return self.item_ids[item]
        return self.history_item_ids[item - self.n_items] if self.history_item_ids else f"history item {item}"

    @cached_property
    def n_users(self) -> int:
        return len(self.user_ids)

    @cached_property
    def n_items(self) -> int:
        return len(self.item_ids)

    @cached_property
    def n_objectives(self) -> int:
        return len(self.objectives)

    @cached_property
    def item_context_width(self) -> int:
        return 0 if self.item_context is None else self.item_context.shape[-1]

    @cached_property
    def user_context_width(self) -> int:
        return self.context_width - self.item_context_width
