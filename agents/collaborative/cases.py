"""The cases that the weights are fitted on: for each user of a fold, a shortlist with some of their hidden likes."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mocrb.agents.collaborative.features.content import Content
from mocrb.agents.collaborative.folds import STRANGER_SHARE, Fold
from mocrb.agents.collaborative.known_ratings import select
from mocrb.agents.collaborative.model import CollaborativeModel
from mocrb.agents.collaborative.query import Query, Visitor

# Only the top of a list matters, and the tail would otherwise decide the weights. With dates, the prior guides less.
SHORTLIST, DATED_SHORTLIST = 60, 150
MADE_UP_SHARE = 0.3  # of a case's weight, for a made-up stranger or newcomer, who has unusually many likes to find
DATED_SHARE = 0.3  # of every case's weight, since the likes of one window follow the same few events


class Case(NamedTuple):
    """A user's shortlist of S items."""

    features: np.ndarray  # (S, F)
    hits: np.ndarray  # (S,) weighted
    is_open: np.ndarray  # (S,) bool: false for what only fills the list
    gates: np.ndarray  # as `LogisticModel.gates` gives them
    is_cold: bool  # whether it holds only items without ratings


def has_content(model: CollaborativeModel) -> bool:
    return any(isinstance(each, Content) for each in model.blocks)


class FoldModel:
    """A model of a fold's known ratings, which must find the wanted ones."""

    def __init__(self, whole: CollaborativeModel, fold: Fold, rng: np.random.Generator, effort: float) -> None:
        problem, self.history, self.fold, self.rng = whole.problem, whole.problem.history, fold, rng
        known = copy.copy(problem)  # `replace` would check all its ids again
        vars(known)["history"] = select(self.history, fold.known)
        self.model = CollaborativeModel(known, uses=whole.uses)
        for block in self.model.blocks:
            block.effort = effort
        self.is_cold = np.bincount(known.history.items, minlength=problem.n_items)[: problem.n_items] == 0
        self.times, self.is_dated = self.history.times, "dated" in whole.uses
        self.size = min(DATED_SHORTLIST if self.is_dated else SHORTLIST, problem.n_items)
        self.has_content, self.prior = has_content(whole), self.model.logistic.shared_weights(0).astype(np.float32)
        self.barred = np.where([self.is_cold, ~self.is_cold], -np.inf, 0).astype(np.float32)  # from each kind of list
        self._of_stranger: np.ndarray | None = None

    def cases(self) -> Iterator[Case]:
        """A stranger is asked twice: the second time as a newcomer, whose first rating is known."""
        model, history, rows = self.model, self.history, self.rng.permutation(np.flatnonzero(self.fold.wanted))
        rows = rows[np.lexsort((self.times[rows], history.users[rows]))]
        users, starts = np.unique(history.users[rows], return_index=True)
        known = [user for user in users.tolist() if len(model.ratings.items_of(user))]
        # A window may have too few strangers. Some of its known users are then asked as strangers too.
        n_lacking = max(np.ceil(len(known) - (1 - STRANGER_SHARE) * len(users)), 0)
        stand_ins = set(known[: int(n_lacking) * self.is_dated])
        assert model.profile_weights
        firsts = model.profile_weights.weigh(
            np.arange(len(users)), history.overall[rows[starts]], self.times[rows[starts]]
        )
        for user, own, first in zip(users.tolist(), np.split(rows, starts[1:]), firsts[:, None], strict=False):
            context = np.asarray(model.problem.user_context)[user] if model.problem.user_scaling else None
            rated = (query := model.query(Visitor(user, context), model.all_items)).profile
            if len(rated):
                yield from self._shortlists(query, own, rated, 1.0)
            if not len(rated) or user in stand_ins:
                stranger, newcomer = (self._given(query, own[:n], first[:n]) for n in (0, 1))
                yield from self._shortlists(stranger, own, rated, 1.0 if self.is_dated else MADE_UP_SHARE)
                yield from self._shortlists(newcomer, own[1:], np.append(rated, newcomer.profile), MADE_UP_SHARE)

    def _given(self, query: Query, rows: np.ndarray, weights: np.ndarray) -> Query:
        """As if those ratings were all that is known of the user."""
        return dataclasses.replace(query, n_ratings=len(rows), profile=self.history.items[rows], weights=weights)

    def _shortlists(self, query: Query, rows: np.ndarray, rated: np.ndarray, share: float) -> Iterator[Case]:
        """The prior's best among the items that have ratings, and a sample of those that have only attributes."""
        liked, n_items = self.history.items[rows[self.history.liked[rows]]], len(self.is_cold)
        if not len(liked := liked[liked < n_items]):
            return
        hits = np.zeros(n_items, np.float32)
        hits[liked] = share * (DATED_SHARE if self.is_dated else 1) / np.sqrt(len(liked))
        orders = {False: self._prior_logits(query)}
        if self.has_content and self.is_cold[liked].any():
            orders[True] = self.rng.random(n_items) + (hits > 0)
        for cold, order in orders.items():
            order = order + self.barred[int(cold)]
            order[rated[rated < n_items]] = -np.inf
            top = np.argpartition(order, -self.size)[-self.size :]
            if (found := hits[top] * (is_open := order[top] > -np.inf)).any():
                features = self.model.features(dataclasses.replace(query, items=top, is_whole=False))
                yield Case(features.T, found, is_open, self.model.logistic.gates(len(query.profile)), cold)

    def _prior_logits(self, query: Query) -> np.ndarray:
        """Strangers without attributes all have the same."""
        if len(query.profile) or query.visitor.context is not None:
            return self.model.logits(query, self.prior)
        if self._of_stranger is None:
            self._of_stranger = self.model.logits(query, self.prior)
        return self._of_stranger
