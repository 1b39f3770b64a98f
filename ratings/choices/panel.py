"""A choice panel, with T tasks that have R alternatives in all, and I attributes."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel:
    """A row per alternative. The rows are grouped by task, and the tasks by person, in the recorded order.

    :ivar name: of the source or the file.
    :ivar users: (T,) each task's person, ascending.
    :ivar start: (T + 1,) the first row of each task.
    :ivar values: (R, I) the attributes in their own units. A category has a column of 0 and 1 for each of its values.
    :ivar chosen: (R,) bool. A task may have no choice, or several.
    :ivar items: (R,) where alternatives last from task to task, as brands do; otherwise None.
    :ivar user_ids: the people's.
    :ivar item_ids: empty without `items`.
    :ivar attributes: the I names.
    :ivar simulated: whether the people are.
    :ivar notes: how it was read, and whom to credit.
    """

    name: str
    users: np.ndarray
    start: np.ndarray
    values: np.ndarray
    chosen: np.ndarray
    items: np.ndarray | None = None
    user_ids: tuple[str, ...]
    item_ids: tuple[str, ...] = ()
    attributes: tuple[str, ...]
    simulated: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def from_rows(
        cls,
        users: np.ndarray,
        tasks: np.ndarray,
        values: np.ndarray,
        chosen: np.ndarray,
        items: np.ndarray | None = None,
        **fields: Any,
    ) -> Self:
        """From rows in any order. `users` and `items` are ids, and a person's `tasks` are numbers that grow with time.

        A task's rows are sorted by item or by attributes, since many tables list the chosen alternative first.
        """
        user_ids, users = _numbered(users)
        item_ids, items = ((), None) if items is None else _numbered(items)
        order = np.lexsort((chosen, *(values.T[::-1] if items is None else [items]), tasks, users))
        first = np.append(True, (np.diff(users[order]) != 0) | (np.diff(tasks[order]) != 0))
        values, items = values[order].astype(float, copy=False), None if items is None else items[order]
        if items is None:  # of identical alternatives, the chosen one must not always come last
            run = np.cumsum(first | np.append(True, (values[1:] != values[:-1]).any(axis=1)))
            order = order[np.lexsort((np.random.default_rng(0).random(len(run)), run))]
        return cls(
            users=users[order][first],
            start=np.append(np.flatnonzero(first), len(order)),
            values=values,
            chosen=chosen[order],
            items=items,
            user_ids=user_ids,
            item_ids=item_ids,
            **fields,
        )

    def __len__(self) -> int:
        return len(self.users)

    @property
    def most_alternatives(self) -> int:
        """Of any one task."""
        return int(np.diff(self.start).max())

    @property
    def title(self) -> str:
        return f"{self.name} (SIMULATED: these are not real people)" if self.simulated else self.name

    @cached_property
    def summary(self) -> tuple[str, ...]:
        """Lines for whoever loads it."""
        sizes = f"{len(self.user_ids):,} people, {len(self):,} tasks of up to {self.most_alternatives} alternatives"
        return f"data: {self.title}", f"{sizes}; attributes: {', '.join(self.attributes)}", *self.notes

    @cached_property
    def checksum(self) -> str:
        arrays = self.users, self.start, self.values, self.chosen, *(() if self.items is None else (self.items,))
        names = repr((self.user_ids, self.item_ids, self.attributes)).encode()
        return hashlib.sha256(b"".join(each.tobytes() for each in arrays) + names).hexdigest()


def _numbered(ids: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct ids as sorted text, and each row's place among them."""
    texts = list(map(str, ids.tolist()))
    places = {text: place for place, text in enumerate(sorted(set(texts)))}
    return tuple(places), np.array([places[text] for text in texts], np.int64)
