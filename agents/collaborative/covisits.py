"""Who went where: the graph of the ratings and of the clicks so far."""

from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.graph_index import NEIGHBOURS, RANK, SPANS, GraphIndex, index_graph
from mocrb.agents.collaborative.nearness import Views
from mocrb.agents.estimators.visits import read_clicks
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import kernel
from mocrb.limits import MAX_ROWS
from mocrb.storage import Arrays, nest

_NONE = np.empty(0, np.int64)
_BY_ITEM = {
    "degrees": (np.float32, ()),
    "vectors": (np.float32, (RANK,)),
    "scales": (np.float32, (len(SPANS),)),
    "neighbours": (np.int32, (NEIGHBOURS,)),
    "lifts": (np.float32, (NEIGHBOURS,)),
}


class CoVisits(Declared):
    """Scores items by their popularity, and by their nearness to those that a user rated or clicked.

    A click counts for its user at once, and for the others when the graph is next indexed.
    """

    stored: ClassVar = {"n_indexed": "n_indexed"}

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n_indexed, self._least_growth = problem, 0, max(64, len(problem.history) / 50)
        self.n_all_items = max(problem.history.items.max(initial=0) + 1, problem.n_items)
        self.clicks: list[tuple[int, int]] = []
        self.clicked: dict[int, np.ndarray] = {}
        self.index: GraphIndex | None = None  # not made before it is needed, since a loaded agent brings its own

    def add(self, user: int, item: int) -> None:
        """A user's first click on an item."""
        self.clicks.append((user, item))
        self.clicked[user] = np.append(self.clicked.get(user, _NONE), item)

    @property
    def is_stale(self) -> bool:
        """Whether the clicks have grown by a quarter: indexing that seldom, the cost per trial does not grow."""
        return len(self.clicks) - self.n_indexed >= max(self._least_growth, self.n_indexed / 4)

    def reindex(self) -> None:
        self.n_indexed, self.index = len(self.clicks), None

    def sources(self, user: int, rated: np.ndarray) -> np.ndarray:
        """The items that the user rated or clicked."""
        clicked = self.clicked.get(user)
        return rated if clicked is None else _joined(rated, clicked)

    def tables(self) -> tuple[Any, np.ndarray]:
        """The `Views`, and (2, A) the log of each item's popularity, and its square."""
        self._indexed()
        return self._tables

    def forget(self, users: set[int]) -> None:
        self._set_clicks([(user, item) for user, item in self.clicks if user not in users])

    def dump(self) -> Arrays:
        index = nest("index", self._indexed()._asdict())
        return super().dump() | index | {"clicks": np.array(self.clicks, np.int64).reshape(-1, 2)}

    def read(self, saved: Saved) -> dict[str, Any]:
        values, n_items = super().read(saved), self.problem.n_items
        if "index.head" in saved.left:
            by_item = {
                name: saved.take(f"index.{name}", dtype, (self.n_all_items, *shape))
                for name, (dtype, shape) in _BY_ITEM.items()
            }
            head = saved.take("index.head", np.int64, (None,))
            saved.require_below("index.head", head, n_items)
            saved.require_below("index.neighbours", by_item["neighbours"], n_items)
            weights = saved.take("index.weights", np.int16, (len(head), len(head)))
            values["index"] = GraphIndex(**by_item, head=head, weights=weights)
        return values | {"clicks": read_clicks(saved, self.problem.n_users + MAX_ROWS, n_items, values["n_indexed"])}

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self._set_clicks(values["clicks"])
        self.index = None
        if "index" in values:
            self._adopt(values["index"])

    def pad(self, state: Arrays) -> Arrays:
        """New items come after the scored ones, and so before those that only the history has."""
        if "index.head" not in state:
            return state
        n_new = self.n_all_items - len(state["index.degrees"])
        places = [self.problem.n_items - n_new] * n_new
        return state | {name: np.insert(state[name], places, 0, axis=0) for name in nest("index", _BY_ITEM)}

    def _set_clicks(self, clicks: list[tuple[int, int]]) -> None:
        self.clicks, self.clicked = [], {}
        for click in clicks:
            self.add(*click)

    def _indexed(self) -> GraphIndex:
        return self.index or self._adopt(self._make_index())

    def _make_index(self) -> GraphIndex:
        from scipy.sparse import coo_array

        problem, history = self.problem, self.problem.history
        users, items = np.array(self.clicks[: self.n_indexed], np.int64).reshape(-1, 2).T
        n_known = max(history.users.max(initial=0) + 1, problem.n_users)
        users = np.append(history.users, np.where(users < problem.n_users, users, users - problem.n_users + n_known))
        shape = max(users.max(initial=0) + 1, n_known), self.n_all_items
        graph = coo_array((np.ones(len(users), np.float32), (users, np.append(history.items, items))), shape)
        return index_graph(graph.tocsr().sign(), problem.n_users, problem.n_items)

    def _adopt(self, index: GraphIndex) -> GraphIndex:
        views, count = Views.of(index, self.problem.n_items), _log_counts(self.problem, index.degrees)
        self.index, self._tables = index, (tuple(views), np.array([count, count**2], np.float32))
        return index


def _log_counts(problem: Problem, degrees: np.ndarray) -> np.ndarray:
    """(A,) centred over the items that have any. Where the history is withheld, the contexts' count stands in."""
    count, scaling = np.log1p(degrees[: problem.n_items]), problem.item_scaling
    if not len(problem.history) and scaling and (column := scaling.count_column) is not None:
        standard = np.asarray(problem.item_context)[:, 0, column] * scaling.divisor
        count = np.log(np.exp(scaling.mean[0, column] + standard / (scaling.weight[0, column] or 1)) + np.expm1(count))
    return count - count.sum() / max(np.count_nonzero(count), 1)


@kernel
def _joined(rated: np.ndarray, clicked: np.ndarray) -> np.ndarray:
    sources, count = np.empty(len(rated) + len(clicked), np.int64), len(rated)
    for place in range(count):
        sources[place] = rated[place]
    for item in clicked:
        sources[count], is_rated = item, False
        for place in range(len(rated)):
            is_rated |= rated[place] == item
        count += not is_rated
    return sources[:count]
