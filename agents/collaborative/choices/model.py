"""`collaborative`'s choice model, by names and items: it lays a visit's offers out for the mixed logit."""

import math
from typing import Any, ClassVar

import numpy as np

from mocrb import InputError, Problem
from mocrb.agents.collaborative.choices.basis import (
    FIRST_ATTRIBUTE,
    LOYALTY,
    POSITION,
    PRIOR_LOGIT,
    RESIDUAL,
    TRUST,
    design,
)
from mocrb.agents.collaborative.choices.habits import Habits
from mocrb.agents.collaborative.choices.mixed_logit import MixedLogit
from mocrb.agents.collaborative.choices.offers import Offers, Response
from mocrb.agents.collaborative.choices.residuals import OfferResiduals
from mocrb.agents.collaborative.query import ANONYMOUS
from mocrb.agents.estimators.choice_log import CLICKED, LEFT_OUT, PASSED_OVER
from mocrb.agents.state.declared import Declared
from mocrb.kernel import kernel
from mocrb.limits import MAX_OBJECTIVES
from mocrb.problem import FEW_ITEMS, ITEM_ATTRIBUTE, item_attributes

NO_COLUMN = -1


class ChoiceModel(Declared):
    """`logits` are what the rest of the model says of the offered items. A choice problem has none."""

    stored: ClassVar = {"logit": "logit", "habits": "habits", "residuals": "residuals"}

    def __init__(self, problem: Problem) -> None:
        self.problem, self.habits = problem, Habits(problem.n_items)
        self.residuals = OfferResiduals(problem.lasting_items)
        self.logit = MixedLogit(problem.objectives if problem.is_choice else ())
        self._number_columns()

    def require_room(self, names: tuple[str, ...]) -> None:
        if len(known := {*self.columns, *names}) - len(self._item_columns) > MAX_OBJECTIVES:
            raise InputError(
                f"candidates may have {MAX_OBJECTIVES} attributes in all; {names[-1]!r} makes {len(known)}"
            )

    def scores(self, user: int, offers: Offers, logits: np.ndarray | None) -> np.ndarray:
        """(n,) the probability that each offer is the one chosen."""
        return self.logit.probabilities(user, self._values(user, offers, logits))

    def learn(
        self, user: int, offers: Offers, logits: np.ndarray | None, response: Response, trust: float = 1.0
    ) -> None:
        """`logits` are those of all `offers`."""
        if not len(response.items):
            return
        kept = offers.around(response.items)
        items, logits = kept.items, None if logits is None else logits[offers.items.searchsorted(kept.items)]
        if not self.columns.keys() >= set(names := offers.names + self._item_names):
            self.logit.attributes = tuple(dict.fromkeys([*self.columns, *names]))
            self._number_columns()
        values, places = self._values(user, kept, logits), items.searchsorted(response.items)
        outcomes = _note(places, response.ranks, response.clicks, trust, values)
        if response.is_late:
            self.logit.take_back(user, values)
        # The miss of a late click has already counted its probability.
        expected = np.zeros(len(items)) if response.is_late else self.logit.probabilities(user, values)
        self.residuals.learn(items, values, places, response.clicks, expected, trust)
        self.logit.learn(user, values, outcomes)
        if self.problem.lasting_items:
            self.habits.learn(None if user == ANONYMOUS else user, response.items, response.items[response.clicks])

    def slopes(self, user: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """(attributes,) the logits that the user gains as each attribute goes from `low` to `high`."""
        ends = np.pad([low, high], ((0, 0), (FIRST_ATTRIBUTE, len(self.columns) - len(low))))
        terms = self._terms(user, ends)[:, FIRST_ATTRIBUTE : FIRST_ATTRIBUTE + len(low)]
        return terms[1] - terms[0]

    def explain(
        self, user: int, offers: Offers, logits: np.ndarray | None, place: int
    ) -> tuple[dict[str, float], dict[str, float]]:
        """By name: what each part adds to one offer's logit, against the mean offer, and the logits per unit of each
        attribute, over the range that it has among these offers."""
        values = self._values(user, offers, logits)
        terms = self._terms(user, values)[place]
        parts = {name: terms.item(column) for name, column in self.columns.items() if name in offers.names}
        parts |= {"item": terms[self._item_columns].sum().item(), "loyalty": terms.item(LOYALTY)}
        parts["residual"] = terms.item(RESIDUAL)
        parts["recalibration"], prior = terms.item(PRIOR_LOGIT), values[:, PRIOR_LOGIT]
        if logits is None:  # otherwise the rest of the model explains the prior logit
            parts["popularity"] = parts.pop("recalibration") + (prior[place] - prior.mean()).item()
        low, high = values[:, FIRST_ATTRIBUTE:].min(axis=0), values[:, FIRST_ATTRIBUTE:].max(axis=0)
        high = np.where(high > low, high, low + 1)
        slopes = dict(zip(self.columns, (self.slopes(user, low, high) / (high - low)).tolist(), strict=True))
        return dict.fromkeys(offers.names, 0.0) | parts, {name: slopes.get(name, 0.0) for name in offers.names}

    def forget(self, users: set[int]) -> None:
        self.logit.forget(users)
        for user in users:
            self.habits.latest.pop(user, None)

    def load(self, values: dict[str, Any]) -> None:
        self._number_columns()

    def _number_columns(self) -> None:
        self.columns = {name: column for column, name in enumerate(self.logit.attributes, FIRST_ATTRIBUTE)}
        self._item_names = item_attributes(self.problem.item_ids) if self.problem.lasting_items else ()
        own = (ITEM_ATTRIBUTE + each for each in self.problem.item_ids[:FEW_ITEMS] if self.problem.lasting_items)
        self._column_of_item = np.array([self.columns.get(name, NO_COLUMN) for name in own], np.int64)
        self._item_columns = self._column_of_item[self._column_of_item != NO_COLUMN]
        self._given = tuple[str, ...](), np.empty(0, np.int64)  # the latest offers' names, and their columns

    def _values(self, user: int, offers: Offers, logits: np.ndarray | None) -> np.ndarray:
        """(n, columns). An attribute that nothing was learned of is left out."""
        items, values = offers.items, np.zeros((len(offers.items), FIRST_ATTRIBUTE + len(self.columns)))
        if offers.names != self._given[0]:
            self._given = offers.names, np.array([self.columns.get(each, NO_COLUMN) for each in offers.names], np.int64)
        _lay_out(items, offers.values, self._given[1], self._column_of_item, values)
        if self.problem.lasting_items:
            values[:, LOYALTY] = self.habits.loyalty(user, items)
            values[:, PRIOR_LOGIT] = self.habits.popularity(items) if logits is None else logits
        self.residuals.fill(items, values)
        return values

    def _terms(self, user: int, values: np.ndarray) -> np.ndarray:
        """(n, columns) what each column adds to the utility, at the user's mean weights."""
        basis = self.logit.basis
        terms = design(values, basis)[:-1] * self.logit.weights(user)
        return terms @ (basis.columns[:, None] == np.arange(values.shape[1]))


@kernel
def _lay_out(
    items: np.ndarray, given: np.ndarray, columns: np.ndarray, column_of_item: np.ndarray, values: np.ndarray
) -> None:
    """Copy each attribute of `given` to its column. An item with a column of its own has 1 there, and the others 0."""
    for i, column in enumerate(columns):
        for j in range(len(items) if column != NO_COLUMN else 0):
            values[j, column] = given[j, i]
    for item, column in enumerate(column_of_item):
        for j in range(len(items) if column != NO_COLUMN else 0):
            values[j, column] = items[j] == item


@kernel
def _note(places: np.ndarray, ranks: np.ndarray, clicks: np.ndarray, trust: float, values: np.ndarray) -> np.ndarray:
    """Write the trust, and the positions of the offers shown, into `values`. Returns the (n,) outcomes."""
    outcomes = np.empty(len(values), np.int8)
    for j in range(len(values)):
        outcomes[j], values[j, TRUST] = LEFT_OUT, trust
    for k, j in enumerate(places):
        outcomes[j], values[j, POSITION] = CLICKED if clicks[k] else PASSED_OVER, -math.log1p(ranks[k])
    return outcomes
