"""Who rated or clicked what: each user's profile, and the user-item graph that blocks are fitted on."""

from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.estimators.visits import read_clicks
from mocrb.agents.state.declared import Declared, Saved
from mocrb.limits import MAX_ROWS
from mocrb.storage import Arrays


class Interactions(Declared):
    """A click joins its user's profile at once. If it is shared, it joins the graph at the next refit."""

    stored: ClassVar = {"n_fitted": "n_fitted"}

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n_fitted = problem, 0  # the clicks that the graph has
        self.clicks: list[tuple[int, int]] = []  # each pair's first, if it is shared
        self.clicked: dict[int, dict[int, float]] = {}  # by user and item, the time of the first, or 0
        self._profiles: dict[int, tuple[int, np.ndarray]] = {}  # of those users, with the number of their ratings

    @property
    def is_stale(self) -> bool:
        """Whether the clicks have grown by a quarter. With refits that seldom, the cost per trial does not grow."""
        return len(self.clicks) - self.n_fitted >= max(64, len(self.problem.history) / 50, self.n_fitted / 4)

    def add(self, user: int, item: int, time: float = 0.0, is_shared: bool = True) -> None:
        if is_shared:
            self.clicks.append((user, item))
        self.clicked.setdefault(user, {})[item] = time
        self._profiles.pop(user, None)

    def profile(self, user: int, rated: np.ndarray) -> np.ndarray:
        """The distinct items that the user rated or clicked."""
        if user not in self.clicked:
            return rated
        if self._profiles.get(user, (-1,))[0] != len(rated):
            self._profiles[user] = len(rated), np.array([*dict.fromkeys([*rated.tolist(), *self.clicked[user]])])
        return self._profiles[user][1]

    def graph(self) -> Any:
        """A CSR matrix of ones. Newcomers' rows come after those of the users that only the history has."""
        from scipy.sparse import coo_array

        problem, history, n_known = self.problem, self.problem.history, self.problem.n_all_users
        users, items = np.array(self.clicks[: self.n_fitted], np.int64).reshape(-1, 2).T
        users = np.append(history.users, np.where(users < problem.n_users, users, users - problem.n_users + n_known))
        shape = max(users.max(initial=0) + 1, n_known), problem.n_all_items
        return (
            coo_array((np.ones(len(users), np.float32), (users, np.append(history.items, items))), shape).tocsr().sign()
        )

    def forget(self, users: set[int]) -> None:
        self.clicks = [(user, item) for user, item in self.clicks if user not in users]
        self.clicked, self._profiles = {user: own for user, own in self.clicked.items() if user not in users}, {}

    def dump(self) -> Arrays:
        times = {(user, item): time for user, own in self.clicked.items() for item, time in own.items()}
        pairs = {"clicks": self.clicks, "clicked": list(times)}
        arrays = {name: np.array(each, np.int64).reshape(-1, 2) for name, each in pairs.items()}
        return super().dump() | arrays | {"times": np.array(list(times.values()), float)}

    def read(self, saved: Saved) -> dict[str, Any]:
        values, problem = super().read(saved), self.problem
        limits = problem.n_users + MAX_ROWS, problem.n_items
        clicks, clicked = read_clicks(saved, *limits, values["n_fitted"]), read_clicks(saved, *limits, 0, "clicked")
        return values | {
            "clicks": clicks,
            "clicked": clicked,
            "times": saved.take("times", np.float64, (len(clicked),)),
        }

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self.clicks, self.clicked, self._profiles = values["clicks"], {}, {}
        for (user, item), time in zip(values["clicked"], values["times"].tolist(), strict=True):
            self.add(user, item, time, is_shared=False)
