"""A choice panel, with T tasks that have R alternatives in all, and I attributes."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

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
