"""The choices that an agent has seen: for each task, its user, and each alternative's values and outcome."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from mocrb.agents.state.declared import Declared, Saved
from mocrb.storage import Arrays

PASSED_OVER, CLICKED, LEFT_OUT = range(3)  # what became of an alternative. One that was left out was not shown


class Rows(NamedTuple):
    """The R alternatives of T tasks."""

    values: np.ndarray  # (R, columns)
    outcomes: np.ndarray  # (R,) int8
    start: np.ndarray  # (T + 1,) each task's first row

    def of(self, task: int) -> slice:
        return slice(*self.start[task : task + 2].tolist())


class ChoiceLog(Declared):
    """With a `width`, every task has that many columns. Without one, a task may have more than the earlier ones had."""

    def __init__(self, width: int | None = None) -> None:
        self.width, self.users, self.tasks = width, list[int](), defaultdict[int, list[int]](list)
        self._room = Rows(np.empty((0, width or 0)), np.empty(0, np.int8), np.zeros(1, np.int64))

    def __len__(self) -> int:
        return len(self.users)

    @property
    def rows(self) -> Rows:
        """Views, which hold until the next change."""
        values, outcomes, start = self._room
        return Rows(values[: (stop := start[len(self)])], outcomes[:stop], start[: len(self) + 1])

    def add(self, user: int, values: np.ndarray, outcomes: np.ndarray) -> None:
        room, task = self._room, len(self)
        first, n_new = room.start[task], values.shape[1] - room.values.shape[1]
        if (stop := first + len(outcomes)) > len(room.outcomes) or task + 2 > len(room.start):
            room = Rows(*(np.resize(each, (2 * stop, *each.shape[1:])) for each in room))
        self._room = room = room._replace(values=np.pad(room.values, ((0, 0), (0, n_new)))) if n_new else room
        room.values[first:stop], room.outcomes[first:stop], room.start[task + 1] = values, outcomes, stop
        self.users.append(user)
        self.tasks[user].append(task)

    def keep(self, kept: np.ndarray) -> None:
        """Drop the tasks that the (T,) mask does not mark."""
        state = self.dump()
        rows = kept.repeat(state["sizes"])
        self.load({name: each[kept if name in ("sizes", "users") else rows] for name, each in state.items()})

    def dump(self) -> Arrays:
        values, outcomes, start = self.rows
        return {
            "values": values,
            "outcomes": outcomes,
            "sizes": np.diff(start),
            "users": np.array(self.users, np.int64),
        }

    def read(self, saved: Saved) -> dict[str, Any]:
        users = saved.take("users", np.int64, (None,))
        saved.require_below("sizes", sizes := saved.take("sizes", np.int64, users.shape), 2**31, start=1)
        values = saved.take("values", np.float64, (sizes.sum(), self.width))
        saved.require_below("outcomes", outcomes := saved.take("outcomes", np.int8, (len(values),)), LEFT_OUT + 1)
        return {"values": values, "outcomes": outcomes, "sizes": sizes, "users": users}

    def load(self, values: dict[str, Any]) -> None:
        self._room = Rows(values["values"], values["outcomes"], np.append(0, values["sizes"].cumsum()))
        self.users = values["users"].tolist()
        self.tasks.clear()
        for task, user in enumerate(self.users):
            self.tasks[user].append(task)
