"""The interface of a block of features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mocrb import History, Problem
from mocrb.agents.collaborative.query import Impressions, Query, Visitor
from mocrb.agents.estimators.algebra import add_weighted_rows
from mocrb.agents.state.declared import Declared, Saved
from mocrb.storage import Arrays, nest, unnest


class Feature(NamedTuple):
    """A feature's name in saved agents, and the Gaussian prior of its weight, in logits."""

    name: str
    mean: float
    deviation: float
    user_deviation: float = 0.0  # above 0, each user has a weight of their own around the shared one
    drifts: bool = False  # whether that weight may change from visit to visit


class Block(Declared, ABC):
    """Some features, with all that they need. A block needs `name`, `features` and `fill`.

    It may keep two kinds of state:

    - What it learns from feedback is listed in `stored`. New items extend those arrays at their ends.
    - What `fit` computes from the graph is listed in `fitted`, by attribute, with the type and shape of one item's row.
      These arrays have a row for each of `n_all_items`, and are saved only so that loading is quick.
    """

    name: ClassVar[str]  # in saved agents
    part: ClassVar[str] = ""  # in `without=` and in explanations, if that is not `name`
    needs: ClassVar[str] = ""  # a setting without which it is left out. It replaces an earlier block of its name
    features: Sequence[Feature]  # a block that has none for its problem is left out too
    fitted: ClassVar[dict[str, tuple[Any, tuple[int, ...]]]] = {}
    effort = 1.0  # below 1, `fit` may be that much rougher

    def __init_subclass__(cls) -> None:
        cls.part = cls.part or getattr(cls, "name", "")

    def __init__(self, problem: Problem) -> None:
        self.problem, self.is_fitted = problem, False

    @abstractmethod
    def fill(self, query: Query, out: np.ndarray) -> None:
        """Write the features of the n items to `out`, which is (features, n) float32, and change nothing."""

    def add_logits(self, query: Query, weights: np.ndarray, logits: np.ndarray) -> None:
        """logits += weights @ features, in float32. A block may know a way to that sum without writing the features."""
        self.fill(query, features := np.empty((len(weights), len(logits)), np.float32))
        add_weighted_rows(features, weights, logits)

    def fit(self, graph: Any) -> None:
        """Before the first `fill`, and after each refit. `graph` is a CSR matrix of ones, all users x all items."""

    def prepare(self) -> None:
        """Derive what `fill` reads from the state, after `fit` and after loading."""

    def learn(self, visitor: Visitor, impressions: Impressions) -> None:
        """From a list, once the weights have learned from it."""

    def replace_ratings(self, old: History, new: History) -> None:
        """The ratings `new` are now known in the place of `old`."""

    def forget(self, users: set[int]) -> None:
        """Drop anything that is kept by user."""

    def user_deviation_factor(self, misses_reveal: bool, stated: bool) -> float:
        """On each `user_deviation`, by what the world reveals and by whether the visitor states preferences."""
        return 1.0

    def dump(self) -> Arrays:
        fitted = {name: getattr(self, name) for name in self.fitted if self.is_fitted}
        return super().dump() | nest("fitted", fitted) | {"is_fitted": np.array(self.is_fitted)}

    def read(self, saved: Saved) -> dict[str, Any]:
        values = super().read(saved) | {"is_fitted": saved.take("is_fitted", bool, ()).item()}
        for name, (dtype, shape) in self.fitted.items() if values["is_fitted"] else ():
            values[f"fitted.{name}"] = saved.take(f"fitted.{name}", dtype, (self.problem.n_all_items, *shape))
        return values

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        vars(self).update(unnest("fitted", values), is_fitted=values["is_fitted"])
        if self.is_fitted:
            self.prepare()

    def pad(self, state: Arrays) -> Arrays:
        """New items come after the scored ones, and so before those that only the history has."""
        for name in state.keys() & nest("fitted", self.fitted).keys():
            n_new = self.problem.n_all_items - len(state[name])
            state = state | {name: np.insert(state[name], [self.problem.n_items - n_new] * n_new, 0, axis=0)}
        return super().pad(state)


class SparseBlock(Block):
    """Features that are 0 for most items."""

    @abstractmethod
    def add(self, query: Query, feature: int, weight: float, out: np.ndarray) -> None:
        """out += weight times that feature of the n items."""

    def fill(self, query: Query, out: np.ndarray) -> None:
        out.fill(0)
        for feature in range(len(self.features)):
            self.add(query, feature, 1.0, out[feature])

    def add_logits(self, query: Query, weights: np.ndarray, logits: np.ndarray) -> None:
        for feature, weight in enumerate(weights.tolist()):
            self.add(query, feature, weight, logits)


class ItemTable(Block):
    """Features that are the same for every visitor."""

    table: np.ndarray  # (features, A) float32

    def fill(self, query: Query, out: np.ndarray) -> None:
        out[:] = query.columns(self.table)

    def add_logits(self, query: Query, weights: np.ndarray, logits: np.ndarray) -> None:
        add_weighted_rows(query.columns(self.table), weights, logits)
