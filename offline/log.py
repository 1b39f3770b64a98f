"""What was shown, with what probability, and what came of it."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mocrb import InputError

UNKNOWN_USER = -1
_BY_ROW, _BY_PAGE = ("items", "positions", "clicks", "propensities", "rewards"), ("users", "dates", "serials")


@dataclass(frozen=True, eq=False, kw_only=True)
class Log:
    """A log of n shown items on P pages, with I objectives. `load_log` makes one, and `estimate` reads it.

    Pages are numbered from 0 in the order in which they were shown, none is empty, and rows are in their order.

    :param name: for messages and titles.
    :param item_ids: the ids that `items` and `candidates` are indices into.
    :param pages: (n,) each row's page.
    :param items: (n,) the item that was shown.
    :param positions: (n,) its place on the page, from 0.
    :param clicks: (n,) bool.
    :param propensities: (n,) the probability of this item at this position, or NaN on a page that the site changed;
        None if the log does not say.
    :param objectives: I names, perhaps none.
    :param rewards: (n, I) aspect ratings in [0, 1]; NaN where there is none.
    :param user_ids: the ids that `users` are indices into.
    :param users: (P,) each page's visitor, or `UNKNOWN_USER`.
    :param dates: (P,) seconds since 1970 in UTC; None if the log does not say.
    :param candidates: from a page's number to the distinct items that it was chosen from. Each of them had a
        probability above 0 at each position, except where the row's propensity is 1. None if the log does not say.
    :param offers: from a page's number to the data frame of candidates that `Ranker.rank` was given, or to None.
    :param sessions: from a page's number to the `recent` ids that `Ranker.rank` was given.
    :param identity: of the journal or run. A ranker whose `agent.logs_learned[identity]` is s may have learned from
        the pages with `serials` up to s, so it is judged on the later ones alone.
    :param serials: (P,) rising whole numbers, which the pages keep as the log grows or forgets; None for 0, 1, 2...
    :param n_interleaved: the pages of a journal that were part of an experiment.
    :param notes: what must stand beside any figure from this log, such as that its users are simulated.
    :raises InputError: if there are no rows, the arrays do not fit together, or a value is out of range.
    """

    name: str
    item_ids: tuple[str, ...]
    pages: np.ndarray
    items: np.ndarray
    positions: np.ndarray
    clicks: np.ndarray
    propensities: np.ndarray | None
    objectives: tuple[str, ...]
    rewards: np.ndarray
    user_ids: tuple[str, ...]
    users: np.ndarray
    dates: np.ndarray | None = None
    candidates: Callable[[int], np.ndarray] | None = None
    offers: Callable[[int], Any] | None = None
    sessions: Callable[[int], Sequence[str]] | None = None
    identity: str = ""
    serials: np.ndarray | None = None
    n_interleaved: int = 0
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (n := len(self.pages)):
            raise InputError(f"{self.name} holds no shown item")
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(_BY_ROW, (n,))
        shapes |= dict.fromkeys(_BY_PAGE, (self.n_pages,)) | {"rewards": (n, len(self.objectives))}
        for name, shape in shapes.items():
            if (array := getattr(self, name)) is not None and np.shape(array) != shape:
                raise InputError(f"{self.name}: {name} must have the shape {shape}, not {np.shape(array)}")
        steps = np.diff(self.pages, prepend=-1)
        self._require((steps == 0) | (steps == 1), "pages must be numbered in order from 0")
        self._require((self.items >= 0) & (self.items < len(self.item_ids)), "the item is not among item_ids")
        self._require(self.positions >= 0, "the position is below 0")
        self._require((self.clicks == 0) | (self.clicks == 1), "a click is 0 or 1")
        self._require(~((self.rewards < 0) | (self.rewards > 1)), "a reward is outside [0, 1]")
        known = (self.users >= UNKNOWN_USER) & (self.users < len(self.user_ids))
        self._require(known[self.pages], "the user is not among user_ids")
        if self.propensities is not None:
            self._require(
                ~((self.propensities <= 0) | (self.propensities > 1)), "a propensity is above 0 and at most 1"
            )

    @property
    def n_pages(self) -> int:
        return int(self.pages[-1]) + 1

    def only(self, kept: np.ndarray) -> Self:
        """The pages that the (P,) mask `kept` marks."""
        if kept.all():
            return self
        rows, numbers = kept[self.pages], np.flatnonzero(kept)
        masks = dict.fromkeys(_BY_ROW, rows) | dict.fromkeys(_BY_PAGE, kept)
        arrays = {name: array[mask] for name, mask in masks.items() if (array := getattr(self, name)) is not None}
        arrays["pages"] = (kept.cumsum() - 1)[self.pages[rows]]
        for name in ("candidates", "offers", "sessions"):
            arrays[name] = (of := getattr(self, name)) and (lambda page, of=of: of(numbers[page]))
        return dataclasses.replace(self, **arrays)

    def __len__(self) -> int:
        return len(self.pages)

    def __repr__(self) -> str:
        return f"<Log {self.name}: {len(self):,} shown items on {self.n_pages:,} pages, {self.clicks.sum():,} clicks>"

    def _require(self, right: np.ndarray, rule: str) -> None:
        if not right.all():
            raise InputError(f"{self.name}, row {np.argwhere(~right)[0, 0] + 1:,}: {rule}")
