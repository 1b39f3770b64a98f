"""An online mixed logit: each user has weights of their own, drawn from a population that is learned too.

`basis.py` has the features, `likelihood.py` a user's posterior, and `population.py` the population. A task joins its
user's evidence at once. Whenever the tasks have grown by a tenth, all three are fitted again, so a task's mean cost is
constant.
"""

from typing import Any, ClassVar

import numpy as np

from mocrb.agents.collaborative.choices.basis import FIRST_ATTRIBUTE, TRUST, Basis, covers, fit_basis
from mocrb.agents.collaborative.choices.likelihood import add_all_evidence, add_task, normal_points, probabilities
from mocrb.agents.collaborative.choices.offers import MAX_ALTERNATIVES
from mocrb.agents.collaborative.choices.population import Population
from mocrb.agents.collaborative.query import ANONYMOUS
from mocrb.agents.estimators.choice_log import CLICKED, LEFT_OUT, ChoiceLog
from mocrb.agents.estimators.gaussian import Evidence
from mocrb.agents.state.declared import Declared, Saved
from mocrb.storage import Arrays, nest

GROWTH, LEAST_TASKS, STEPS = 0.1, 5, 3  # between two refits, and in one
FEW_TASKS = 500  # up to this many, each step of a refit finds the users' evidence anew
LEARNING_POINTS, SCORING_POINTS = 56, 128
MAX_TASKS, AGE_WITHOUT_CLICK = 200_000, 10  # past that many the oldest go, and one without a click counts as older


class MixedLogit(Declared):
    """Its tasks are (n, columns) values, laid out as `basis.py` says. All anonymous visitors are one user."""

    stored: ClassVar = {"tasks_to_refit": "tasks_to_refit"}

    def __init__(self, attributes: tuple[str, ...]) -> None:
        self.attributes = attributes  # the names of the columns from FIRST_ATTRIBUTE on. More may join them
        self.log, self.tasks_to_refit, self.users = ChoiceLog(), 1, dict[int, Evidence]()
        self._adopt(basis := Basis.of([]), Population.starting(basis))

    @property
    def is_stale(self) -> bool:
        """Whether it is time for `refit`."""
        return self.tasks_to_refit <= 0 < len(self.log)

    def weights(self, user: int) -> np.ndarray:
        """(D,) the mean of the user's posterior."""
        own = self.users.get(user, self._no_evidence)
        return np.linalg.solve(own.precision + self._prior.precision, own.shift + self._prior.shift)

    def probabilities(self, user: int, values: np.ndarray) -> np.ndarray:
        own = self.users.get(user, self._no_evidence)
        return probabilities(values, self.basis, own, self._prior, normal_points(SCORING_POINTS))

    def learn(self, user: int, values: np.ndarray, outcomes: np.ndarray) -> None:
        """From a task of up to MAX_ALTERNATIVES. It may have more columns than the earlier ones."""
        self.log.add(user, values, outcomes)
        own, share = self.users.get(user, self._no_evidence), values.item(0, TRUST) if user == ANONYMOUS else 1.0
        points = normal_points(LEARNING_POINTS)
        self.users[user] = Evidence(*add_task(values, outcomes, self.basis, share, own, self._prior, points))
        self.tasks_to_refit = self.tasks_to_refit - 1 if covers(self.basis.columns, values) else 0

    def take_back(self, user: int, values: np.ndarray) -> None:
        """Void the user's latest task without a click that had these attributes, from the next refit on."""
        rows = self.log.rows
        for task in reversed(self.log.tasks.get(user, [])[-100:]):
            then, outcomes = rows.values[rows.of(task), FIRST_ATTRIBUTE:], rows.outcomes[rows.of(task)]
            if np.array_equal(then, values[:, FIRST_ATTRIBUTE:]) and CLICKED not in outcomes:
                outcomes[:] = LEFT_OUT
                return

    def forget(self, users: set[int]) -> None:
        if not users.isdisjoint(self.users):
            self.log.keep(~np.isin(self.log.users, list(users)))
            self.users = {user: own for user, own in self.users.items() if user not in users}

    def refit(self) -> None:
        self._drop_the_oldest()
        rows, tasks_users = self.log.rows, np.array(self.log.users)
        users, firsts, slots, counts = np.unique(tasks_users, True, True, True)
        # An id costs nothing, so a user's only task, like an anonymous one, counts as far as it was trusted.
        trust = rows.values[rows.start[:-1], TRUST]
        of_tasks, of_users = np.where(tasks_users == ANONYMOUS, trust, 1.0), np.where(counts == 1, trust[firsts], 1.0)

        start = Population.starting(basis := fit_basis(rows))
        evidence = Evidence(*map(np.array, zip(*map(self.users.get, users.tolist()), strict=True)))
        # The evidence is a step's costly part. From many whole lists it hardly moves, so finding it once is enough.
        population, is_settled = self.population, len(self.log) > FEW_TASKS and LEFT_OUT not in rows.outcomes
        if basis.keys != self.basis.keys:
            evidence = self._moved(evidence, basis, Evidence.none(len(users), len(start.mean)))
            population, is_settled = self._moved(population, basis, Population.starting(basis)), False
        for step in range(STEPS):
            if step == 1 or not is_settled:
                weights = evidence.posteriors(population.prior(is_mean_known=True))
                evidence = Evidence.none(*evidence.shift.shape)
                add_all_evidence(rows, basis, slots, of_tasks, weights, normal_points(LEARNING_POINTS), evidence)
            population = population.improved(start, evidence, of_users)
        self._adopt(basis, population)
        self.users = dict(zip(users.tolist(), map(Evidence, *evidence, strict=True), strict=True))
        self.tasks_to_refit = max(LEAST_TASKS, int(GROWTH * len(self.log)))

    def dump(self) -> Arrays:
        state = super().dump() | nest("basis", self.basis._asdict()) | nest("population", self.population._asdict())
        for field, like in self._prior._asdict().items():
            own = [getattr(each, field) for each in self.users.values()]
            state[f"evidence.{field}"] = np.reshape(own, (-1, *like.shape))
        names = {"attributes": np.array(self.attributes, str), "evidence.users": np.array(list(self.users), np.int64)}
        return state | self.log.dump() | names

    def read(self, saved: Saved) -> dict[str, Any]:
        log, attributes = self.log.read(saved), tuple(saved.take("attributes", str, (None,)).tolist())
        users, size = (
            saved.take("evidence.users", np.int64, (None,)).tolist(),
            np.size(saved.left.get("basis.columns", 0)),
        )

        def take(part: str, like: Any) -> Any:
            fields = like._asdict().items()
            return type(like)(*(saved.take(f"{part}.{name}", each.dtype, each.shape) for name, each in fields))

        basis = take("basis", like := Basis.of([(FIRST_ATTRIBUTE, 0, 0.0)] * (size - 1)))
        saved.require((basis.scales > 0).all(), "basis.scales")
        saved.require_below("basis.columns", basis.columns, n_columns := FIRST_ATTRIBUTE + len(attributes))
        saved.require_below("sizes", log["sizes"], MAX_ALTERNATIVES + 1)
        saved.require(log["values"].shape[1] <= n_columns and set(log["users"].tolist()) == set(users), "values")
        evidence = map(Evidence, *take("evidence", Evidence.none(len(users), size)), strict=True)
        values = {
            "log": log,
            "attributes": attributes,
            "basis": basis,
            "population": take("population", Population.starting(like)),
        }
        return super().read(saved) | values | {"users": dict(zip(users, evidence, strict=True))}

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self._adopt(values["basis"], values["population"])
        self.log.load(values["log"])
        self.attributes, self.users = values["attributes"], values["users"]

    def _adopt(self, basis: Basis, population: Population) -> None:
        self.basis, self.population, self._prior = basis, population, population.prior()
        self._no_evidence = Evidence.none(len(basis.columns))

    def _moved[Parts: (Evidence, Population)](self, old: Parts, basis: Basis, new: Parts) -> Parts:
        """`new`, with the entries of `old` for the features that `basis` keeps. It is where a refit starts."""
        places = {key: place for place, key in enumerate(self.basis.keys)}
        here: Any = np.flatnonzero([key in places for key in basis.keys])
        there: Any = np.array([places[key] for key in basis.keys if key in places])
        new[0][..., here] = old[0][..., there]
        for into, matrix in zip(new[1:], old[1:], strict=True):
            into[..., here[:, None], here] = matrix[..., there[:, None], there]
        return new

    def _drop_the_oldest(self) -> None:
        if (n_tasks := len(self.log)) > MAX_TASKS:
            clicked = np.logical_or.reduceat((rows := self.log.rows).outcomes == CLICKED, rows.start[:-1])
            ages = np.arange(n_tasks, 0, -1) * np.where(clicked, 1, AGE_WITHOUT_CLICK)
            self.log.keep(ages.argsort(kind="stable").argsort() < MAX_TASKS)
