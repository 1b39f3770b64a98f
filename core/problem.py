"""What environments and agents share. U users, A items, I objectives, K ranks."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mocrb.errors import InputError
from mocrb.limits import MAX_OBJECTIVES, MAX_PAIRS, MAX_ROWS, MAX_SLATE_SIZE, require_at_most

Observation = Mapping[str, Any]

CLIP = 3.0  # standard deviations
FEW_ITEMS, ITEM_ATTRIBUTE = 20, "item="


def as_id(value: Any) -> str:
    """Ids are text. Those that differ only in how an accent or a space is encoded are the same."""
    return unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ")


def item_attributes(item_ids: Sequence[str]) -> tuple[str, ...]:
    """In a choice among few items, such as brands, to be each of them is an attribute that users weigh. Its names."""
    return tuple(ITEM_ATTRIBUTE + each for each in item_ids) if len(item_ids) <= FEW_ITEMS else ()


def _numbers(name: str, values: Any, shape: tuple[int, ...], kinds: str = "biuf") -> np.ndarray:
    """Kernels check nothing, so a problem's arrays pass through here."""
    array, what = np.asarray(values), "finite numbers" if "f" in kinds else "whole numbers"
    if array.shape != shape or (array.size and (array.dtype.kind not in kinds or not np.isfinite(array).all())):
        raise InputError(f"{name} must hold {what} in the shape {shape}; it is {array.dtype} {array.shape}")
    return array


class Feedback(NamedTuple):
    """A user's response to one list of K items.

    :param clicks: (K,) bool.
    :param aspect_rewards: (K, I) in [0, 1], and zero where not revealed.
    :param revealed: (K,) bool: the ranks whose aspect rewards are known.
    :param shown: (K,) bool. Agents learn from these ranks only.
    """

    clicks: np.ndarray
    aspect_rewards: np.ndarray
    revealed: np.ndarray
    shown: np.ndarray

    @classmethod
    def from_info(cls, info: Mapping[str, Any]) -> Self:
        """From the `info` of an environment's `step`."""
        return tuple.__new__(cls, (info["clicks"], info["aspect_rewards"], info["revealed"], info["shown"]))


@dataclass(frozen=True, eq=False)
class History:
    """The ratings that an agent may know from the start, scaled to [0, 1].

    Users and items are numbered over the whole table, the scored ones first.

    :param users: (n,) whole numbers.
    :param items: (n,) whole numbers.
    :param overall: (n,) overall ratings.
    :param aspects: (n, I) ratings of each objective.
    :param liked: (n,) bool: whether the rating would have been a click.
    :param timestamps: (n,) seconds since 1970 in UTC, NaN for a rating without a date; None if none has one.
    :raises InputError: if the lengths differ, an index is negative, or a rating is not finite.
    """

    users: np.ndarray
    items: np.ndarray
    overall: np.ndarray
    aspects: np.ndarray
    liked: np.ndarray
    timestamps: np.ndarray | None = None

    def __post_init__(self) -> None:
        n = np.size(self.users)
        for name in ("users", "items"):
            indices = _numbers(f"the history's {name}", getattr(self, name), (n,), "iu").astype(np.int64, copy=False)
            if indices.min(initial=0) < 0:
                raise InputError(f"the history's {name} must be indices of at least 0")
            object.__setattr__(self, name, indices)
        object.__setattr__(self, "overall", _numbers("the history's overall", self.overall, (n,)))
        shape = (n, *(np.shape(self.aspects)[1:2] or (1,)))
        object.__setattr__(self, "aspects", _numbers("the history's aspects", self.aspects, shape))
        liked = _numbers("the history's liked", self.liked, (n,), "biu")
        object.__setattr__(self, "liked", liked.astype(bool, copy=False))
        if self.timestamps is not None:
            times = np.asarray(self.timestamps)
            if times.shape != (n,) or times.dtype.kind not in "iuf" or np.isinf(times).any():
                raise InputError(f"the history's timestamps must be {n:,} numbers of seconds since 1970, or NaN")
            object.__setattr__(self, "timestamps", None if np.isnan(times).all() else times.astype(float, copy=False))

    @classmethod
    def empty(cls, n_objectives: int) -> Self:
        """No ratings."""
        index = np.empty(0, np.int64)
        return cls(index, index, np.empty(0), np.empty((0, n_objectives)), np.empty(0, bool))

    @property
    def times(self) -> np.ndarray:
        """(n,) `timestamps`, or NaN for each rating if there are none."""
        return np.full(len(self), np.nan) if self.timestamps is None else self.timestamps

    def __len__(self) -> int:
        return len(self.users)


@dataclass(frozen=True, eq=False)
class Scaling:
    """How raw features become one side's part of a context; kept so that newcomers get the same."""

    names: tuple[str, ...]  # (W,)
    mean: np.ndarray  # (I, W)
    weight: np.ndarray  # (I, W) one over the standard deviation, or 0 for a constant feature
    divisor: float
    count_column: int | None = None  # of log(1 + ratings), the last that sums up the history; attributes follow

    @property
    def first_attribute(self) -> int:
        return 0 if self.count_column is None else self.count_column + 1

    def apply(self, raw: np.ndarray) -> np.ndarray:
        """(..., I, W) features, NaN where unknown, to contexts of the same shape."""
        standard = np.nan_to_num((raw - self.mean) * self.weight)
        return (standard.clip(-CLIP, CLIP) / self.divisor).astype(np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """All that an agent is told about its task.

    Where contexts split into a user and an item part, give `user_context` and `item_context`. Where they
    do not, give `context_width` alone, and agents read the observation's `contexts` (A, I, width).

    :param user_ids: U distinct names. Other values are turned into text.
    :param item_ids: A distinct names.
    :param objectives: I distinct names.
    :param slate_size: K, the length of a list, from 1 to A.
    :param context_width: of one objective's whole context: the user's part, and then the item's.
    :param user_context: (U, I, user_context_width).
    :param item_context: (A, I, item_context_width).
    :param history: the ratings known from the start. None becomes an empty history.
    :param history_item_ids: of the items numbered from A on, which only the history has.
    :param user_scaling: how a new user's features become a context.
    :param item_scaling: the same for a new item.
    :param is_choice: whether each visit is a choice among the available items, whose `contexts` (A, I, 1) are their
        rewards at that visit, such as today's price.
    :param lasting_items: False if an item's index is only its place in one visit, and says nothing of the next.
    :param ranges: in a choice problem, each objective's values at the rewards 0 and 1, in its own unit.
    :raises InputError: for a repeated name, a wrong shape, a number that is not finite, or a size past the limits.
    """

    user_ids: tuple[str, ...]
    item_ids: tuple[str, ...]
    objectives: tuple[str, ...]
    slate_size: int
    context_width: int
    user_context: np.ndarray | None = None
    item_context: np.ndarray | None = None
    history: History = None  # type: ignore[assignment]
    history_item_ids: tuple[str, ...] = ()
    user_scaling: Scaling | None = None
    item_scaling: Scaling | None = None
    is_choice: bool = False
    lasting_items: bool = True
    ranges: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        for name in ("user_ids", "item_ids", "objectives"):
            names = tuple(map(as_id, getattr(self, name)))
            if not names or len(set(names)) < len(names):
                raise InputError(f"{name} must hold at least one name, and none twice")
            object.__setattr__(self, name, names)
        for name in ("slate_size", "context_width"):
            if not isinstance(size := getattr(self, name), int | np.integer) or size < 0:
                raise InputError(f"{name} must be a whole number of at least 0, not {size!r}")
            object.__setattr__(self, name, int(size))
        object.__setattr__(self, "history_item_ids", tuple(self.history_item_ids))
        if self.history is None:
            object.__setattr__(self, "history", History.empty(self.n_objectives))
        require_at_most(self.n_objectives, MAX_OBJECTIVES, "objectives")
        require_at_most(self.slate_size, MAX_SLATE_SIZE, "ranks")
        require_at_most(self.n_users * self.n_items, MAX_PAIRS, "users x items")
        if not 1 <= self.slate_size <= self.n_items:
            raise InputError(f"slate_size must be from 1 to the {self.n_items} items, not {self.slate_size}")
        if self.is_choice and (self.context_width != 1 or self.item_context is not None):
            raise InputError("a problem with is_choice has a context_width of 1, and no item_context")
        if len(self.ranges):
            ranges = _numbers("ranges", self.ranges, (self.n_objectives, 2)).tolist()
            object.__setattr__(self, "ranges", tuple(map(tuple, ranges)))
        self._require_context("item", self.n_items, self.item_context_width)
        self._require_context("user", self.n_users, self.user_context_width)
        if self.history.aspects.shape[1] != self.n_objectives:
            raise InputError(f"the history's aspects need a column for each of the {self.n_objectives} objectives")
        require_at_most(self.history.users.max(initial=0), self.n_users + MAX_ROWS, "as a user of the history")
        last_item = self.n_items + (len(self.history_item_ids) or MAX_ROWS) - 1
        require_at_most(self.history.items.max(initial=0), last_item, "as an item of the history")

    def _require_context(self, side: str, count: int, width: int) -> None:
        name, scaling = f"{side}_context", getattr(self, f"{side}_scaling")
        if width < 0:
            raise InputError(f"context_width is {self.context_width}, which is less than item_context's alone")
        if getattr(self, name) is not None:
            object.__setattr__(self, name, _numbers(name, getattr(self, name), (count, self.n_objectives, width)))
            if scaling:
                for values in (scaling.mean, scaling.weight):
                    _numbers(f"{side}_scaling", values, (self.n_objectives, width))
                if len(scaling.names) != width or scaling.count_column not in (None, *range(width)):
                    raise InputError(f"{side}_scaling must describe the {width} columns of {name}")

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
    def n_all_users(self) -> int:
        """With those that only the history has."""
        return max(int(self.history.users.max(initial=0)) + 1, self.n_users)

    @cached_property
    def n_all_items(self) -> int:
        """With those that only the history has."""
        return max(int(self.history.items.max(initial=0)) + 1, self.n_items)

    @cached_property
    def n_objectives(self) -> int:
        return len(self.objectives)

    @cached_property
    def item_context_width(self) -> int:
        return np.shape(self.item_context)[-1] if np.ndim(self.item_context) else 0  # type: ignore[arg-type]

    @cached_property
    def user_context_width(self) -> int:
        return self.context_width - self.item_context_width
