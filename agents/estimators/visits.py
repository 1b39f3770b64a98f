"""What each user was shown and clicked, in memory that grows with the pairs seen."""

from typing import Any

import numpy as np

from mocrb import Problem
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import kernel
from mocrb.storage import Arrays


class Visits(Declared):
    """Per user who came, a column for each item shown to them, in the items' order: the item, and `width` sums."""

    def __init__(self, problem: Problem, width: int) -> None:
        self.n_items, self.blank = problem.n_items, (np.zeros((1 + width, 0)), 0)
        self.tables: dict[int, tuple[np.ndarray, int]] = {}

    def of(self, user: int) -> tuple[np.ndarray, int]:
        """The user's table, and how many of its columns are in use."""
        return self.tables.get(user, self.blank)

    def columns(self, user: int, slate: np.ndarray, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The user's table, and (K,) the column of each shown item, added if it is new; -1 for the others."""
        table, count = self.of(user)
        if count + len(slate) > table.shape[1]:
            table, old = np.zeros((len(table), count * 3 // 2 + 2 * len(slate))), table
            table[:, :count] = old[:, :count]
        columns, count = _columns(table, count, slate, shown)
        self.tables[user] = table, count
        return table, columns

    def dump(self) -> Arrays:
        used = {user: table[:, :count] for user, (table, count) in sorted(self.tables.items()) if count}
        counts = np.zeros(max(used, default=-1) + 1, np.int64)
        counts[list(used)] = [table.shape[1] for table in used.values()]
        return {"counts": counts, "tables": np.concatenate([self.blank[0], *used.values()], axis=1)}

    def read(self, saved: Saved) -> dict[str, Any]:
        counts = saved.take("counts", np.int64, (None,))
        saved.require_below("counts", counts, self.n_items + 1)
        tables = saved.take("tables", np.float64, (len(self.blank[0]), counts.sum()))
        saved.require_below("tables", tables[0], self.n_items)
        pairs = np.repeat(np.arange(len(counts)), counts) * self.n_items + tables[0].astype(np.int64)
        order = np.argsort(pairs, kind="stable")
        saved.require(np.diff(pairs[order]).all(), "tables", "holds a pair twice")
        return {"counts": counts, "tables": tables[:, order]}

    def load(self, values: dict[str, Any]) -> None:
        users = np.flatnonzero(values["counts"])
        tables = np.split(values["tables"], values["counts"][users].cumsum(), axis=1)
        self.tables = {user: (each.copy(), each.shape[1]) for user, each in zip(users.tolist(), tables, strict=False)}


def read_clicks(saved: Saved, n_users: float, n_items: int, n_used: int, name: str = "clicks") -> list[tuple[int, int]]:
    """Stored clicks, as pairs of a user and an item, of which a model has used the first `n_used`."""
    clicks = saved.take(name, np.int64, (None, 2))
    saved.require_below(name, clicks, (n_users, n_items))
    saved.require(0 <= n_used <= len(clicks), name, "are fewer than were used")
    return [(user, item) for user, item in clicks.tolist()]


@kernel
def place_of(table: np.ndarray, count: int, item: int) -> int:
    """The item's column, or else the one before which it belongs. It is a branch-free binary search."""
    low = 0
    while count:
        half = (count + 1) >> 1
        low += half * (table[0, np.uint64(low + half - 1)] < item)
        count -= half
    return low


@kernel
def _columns(table: np.ndarray, count: int, slate: np.ndarray, shown: np.ndarray) -> tuple[np.ndarray, int]:
    columns = np.empty(len(slate), np.int64)
    for k in range(len(slate)):
        place = columns[k] = place_of(table, count, slate[k]) if shown[k] else -1
        if shown[k] and (place == count or table[0, place] != slate[k]):
            for row in range(len(table)):
                for column in range(count, place, -1):
                    table[row, column] = table[row, column - 1]
                table[row, place] = 0 if row else slate[k]
            for above in range(k):
                columns[above] += columns[above] >= place
            count += 1
    return columns, count
