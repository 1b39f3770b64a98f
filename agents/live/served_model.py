"""`collaborative` in live use. Its model takes any user, any candidates, and ratings as they come."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from mocrb import Feedback, History, InputError, Problem
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.collaborative.choices import offers as choices
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.collaborative.known_ratings import joined, latest, select
from mocrb.agents.collaborative.model import Explanation, as_logits
from mocrb.agents.collaborative.query import ANONYMOUS, Visitor
from mocrb.agents.collaborative.refitting import grow, refitted
from mocrb.agents.live.anonymous_reviews import authors
from mocrb.agents.live.arguments import NAMELESS, Facts, id_of
from mocrb.agents.live.catalogue import FREE
from mocrb.agents.live.newcomers import with_newcomers, with_user_ids
from mocrb.agents.live.offered import offers_of
from mocrb.agents.live.page import Ranking
from mocrb.agents.live.served import Ask, Choice, Request, Response, Served
from mocrb.agents.live.site_changes import mark_of
from mocrb.agents.live.slider import pushes
from mocrb.agents.live.table_form import TableForm
from mocrb.choosing import choose

EXPORT = 100  # this many ratings at once are worth a refit
STALE_SHARE = 0.02  # and so are those that came singly, once they are this share of the history
QUICK_TASKS = 500  # up to this many, the choice model is refitted in milliseconds, and so on the spot
DISLIKED = 1e-4  # what is left of an item's probability with a user who rated it low
OUTDATED = "with a later one by that user, or too many later anonymous ones of that item"


class ServedModel(Served):
    agent: Collaborative
    replaces_reviews = takes_offers = True

    def __init__(self, agent: Collaborative, form: TableForm | None = None) -> None:
        super().__init__(agent, form)
        # A state that came without its catalogue may have users without ids. No newcomer may take their numbers.
        self.catalogue.name_users(
            f"{NAMELESS}{user}" for user in range(self.catalogue.n_users, agent.model.n_users_met)
        )
        if not self.catalogue.changes.rated:  # a file of 0.2.0 does not list them
            self.catalogue.changes.note_ratings((since := agent.model.ratings.since()).users, since.items)

    @property
    def is_stale(self) -> bool:
        return self.agent.model.choices.logit.is_stale or self._graph_is_stale()

    @property
    def size(self) -> int:
        """In ratings, or what takes as long to load."""
        model = self.agent.model
        return len(model.problem.history) + 10 * (self.catalogue.n_users + len(model.choices.logit.log))

    def request(self, ask: Ask) -> Request:
        standing = self.catalogue.weights
        return super().request(ask._replace(weights=standing | ask.weights) if standing else ask)

    def set_weights(self, weights: dict[str, float]) -> None:
        """The standing slider. It may name a column of the candidates that feedback has come with."""
        columns, self.catalogue.weights = set(map(str.lower, self.agent.model.choices.columns)), {}
        self._pushes({name: weights[name] for name in weights.keys() - columns}, self.catalogue.all_items, None)
        self.catalogue.weights = weights

    def ranking(self, choice: Choice, request: Request) -> Ranking:
        """Under weights, items were compared by their logits, which do not round to equal probabilities."""
        items, scores = super().ranking(choice, request)
        return Ranking(items, ((1 + np.tanh(np.divide(scores, 2))) / 2).tolist() if request.weights else scores)

    def read_offers(self, frame: Any) -> Offers:
        offers = offers_of(frame, self.catalogue, self.agent.model.choices.columns)
        self.agent.model.choices.require_room(offers.names)
        return offers

    def check_feedback(self, offers: Offers | None, has_reviews: bool) -> None:
        if has_reviews and self.agent.problem.is_choice:
            raise InputError(
                "this ranker has learned from choices, and takes no ratings; Ranker.fit gives one that does"
            )
        if offers:
            self.agent.model.choices.require_room(offers.names)

    def add_ratings(self, users: list[str], items: list[str], time: float, **columns: list[Any]) -> dict[str, int]:
        self.check_feedback(None, has_reviews=True)
        new_items, item_numbers = _numbered(items, self.catalogue.items, len(self.catalogue.all_items))
        dates = np.array(columns.get("timestamps", [None] * len(items)), float)
        users = self._authors(list(map(self.catalogue.personal_id, users)), item_numbers, dates)
        new_users, user_numbers = _numbered(users, self.catalogue.users, self.catalogue.n_users)
        overall, aspects = np.array(columns["overall"]), np.array(columns["aspects"]).T
        ratings = self._history(user_numbers, item_numbers, overall, aspects, dates)
        if any(each.startswith(NAMELESS) for each in users):  # only these can name a pair twice
            ratings = latest(select(ratings, np.argsort(dates, kind="stable")))
        ratings = select(ratings, ~self.agent.model.ratings.outdated(ratings))
        ratings = dataclasses.replace(ratings, timestamps=np.nan_to_num(ratings.times, nan=time))
        self._take(ratings, new_users, new_items)
        self.catalogue.changes.note_ratings(ratings.users, ratings.items)
        return {OUTDATED: len(items) - len(ratings)} if len(ratings) < len(items) else {}

    def later_ratings(self) -> list[tuple[Any, ...]]:
        """Those that have come since the fit: each one's user's id, item's id, time, overall rating and aspects."""
        problem, (users, items) = self._problem(), self.catalogue.changes.pairs.T
        known = latest(joined(problem.history, self.agent.model.ratings.since()))
        width = problem.n_all_items
        later = select(known, np.isin(known.users * width + known.items, users * width + items))
        names = ["" if (name := problem.user_ids[user]).startswith(NAMELESS) else id_of(name) for user in later.users]
        columns = later.times.tolist(), later.overall.tolist(), map(tuple, later.aspects.tolist())
        return list(zip(names, (id_of(problem.item_ids[item]) for item in later.items), *columns, strict=True))

    def forget_users(self, ids: list[str]) -> None:
        """Their numbers stay, with nothing under them."""
        self._drop({self.catalogue.users[each] for each in ids if each in self.catalogue.users}, NAMELESS)
        forgotten = self.catalogue.changes.forgotten
        forgotten.update({mark: forgotten.get(mark, 0) + 1 for mark in map(mark_of, ids)})

    def expire(self, before: float, now: float) -> None:
        """Drop the users without ratings who have not been heard of since `before`. Newcomers take their numbers."""
        last_seen = self.catalogue.last_seen
        last_seen.update({user: now for user in self.agent.model.logistic.users if user not in last_seen})
        idle = {user for user, time in last_seen.items() if time < before and not len(self._rated(user))}
        self._drop(idle, FREE)
        self.catalogue.free = sorted([*self.catalogue.free, *idle])

    def refit(self) -> None:
        if (logit := self.agent.model.choices.logit).is_stale:
            logit.refit()
        if self._graph_is_stale():
            try:
                self._refit(self._problem())
            except InputError as error:  # which would say that the call had changed nothing
                raise MemoryError(str(error)) from error

    def explain(self, user_id: str, item_id: str, weights: Mapping[str, float], offers: Offers | None) -> Explanation:
        model, [item] = self.agent.model, self.catalogue.find([item_id])
        items = offers.items if offers else np.array([item])
        if item not in items:
            raise InputError(f"the item {item_id!r} is not among the candidates")
        weights = self.catalogue.weights | dict(weights)
        place, offers = items.searchsorted(item), self._or_bare(offers, items)
        asked = {f"slider: {name}": float(each[place]) for name, each in self._pushes(weights, items, offers).items()}
        why = model.explain(self._visitor(self.catalogue.users.get(user_id, ANONYMOUS)), item, offers)
        return why._replace(logits=why.logits | asked)

    def similar(self, item_id: str, k: int) -> Ranking:
        [item], available = self.catalogue.find([item_id]), self.catalogue.offered.astype(np.int8)
        if self.agent.problem.is_choice:
            raise InputError("similar needs ratings, and this ranker has learned from choices")
        scores, available[item] = self.agent.model.similarities(item), 0
        items = choose(scores[None], available, np.zeros(min(k, int(available.sum()))))
        return Ranking([self.agent.problem.item_ids[each] for each in items.tolist()], scores[items].tolist())

    def _take(self, ratings: History, new_users: Facts, new_items: Facts) -> None:
        if len(ratings) >= EXPORT:
            problem = with_newcomers(with_newcomers(self._problem(), "user", new_users), "item", new_items)
            return self._refit(problem, ratings)
        if new_items:
            self._move_to(with_newcomers(self._problem(), "item", new_items))
        self.catalogue.name_users(new_users)
        self.agent.model.add_ratings(ratings)

    def _drop(self, users: set[int], prefix: str) -> None:
        if not users:
            return
        problem, catalogue = with_user_ids(self._problem(), {user: f"{prefix}{user}" for user in users}), self.catalogue
        if (contexts := problem.user_context) is not None:
            (contexts := contexts.copy())[list(users)] = 0
        self._refit(dataclasses.replace(problem, user_context=contexts), forgotten=users)
        catalogue.recent.forget(users)
        catalogue.changes.drop_ratings(users)
        catalogue.users = {name: user for name, user in catalogue.users.items() if user not in users}
        catalogue.last_seen = {user: time for user, time in catalogue.last_seen.items() if user not in users}

    def _move_to(self, problem: Problem) -> None:
        if problem.history is self.agent.problem.history:
            grow(self.agent, problem)
            self.catalogue.grow(problem)
        else:
            super()._move_to(problem)

    def _pushes(self, weights: Mapping[str, float], items: np.ndarray, offers: Offers | None) -> dict[str, np.ndarray]:
        return pushes(self.agent.model, self.catalogue, weights, items, offers)

    def _rated(self, user: int) -> np.ndarray:
        return self.agent.model.ratings.items_of(user)

    def _best(
        self, user: int, items: np.ndarray, available: np.ndarray, request: Request, as_page: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        model, offers = self.agent.model, self._or_bare(request.offers, items)
        asked = self._pushes(request.weights, items, offers) if request.weights else {}
        if not request.k:
            return np.zeros((1, len(items))), items[:0]
        scores = (
            np.zeros(len(items))
            if model.problem.is_choice
            else model.scores(self._visitor(user, request.recent), items)
        )
        if request.include_rated:
            own = model.ratings.of(user)
            scores[np.isin(items, own.items[~own.liked])] *= DISLIKED
        if offers:
            logits, scores = None if model.problem.is_choice else as_logits(scores[available]), np.zeros(len(items))
            scores[available] = model.choices.scores(user, offers.only(available), logits)
        if asked:
            scores = as_logits(scores) + sum(asked.values())
        return scores[None], choose(scores[None], available.view(np.int8), np.zeros(request.k))

    def _or_bare(self, offers: Offers | None, items: np.ndarray) -> Offers | None:
        """A choice problem has only the choice model, so there plain ids are offers without attributes."""
        if offers and offers.names:
            return offers
        return Offers(items, (), np.empty((len(items), 0))) if self.agent.problem.is_choice else None

    def _learn(self, user: int, response: Response) -> None:
        model, clicks, seen = self.agent.model, response.clicks.copy(), response.seen
        offers = self._or_bare(response.offers, np.sort(response.slate))
        logits = model.prior_logits(self._visitor(user, response.recent), offers.items) if offers else None
        trust = 1.0 if model.problem.is_choice else self._learn_interests(user, response)
        if offers and (clicks.any() or not seen.any()):  # a later report of a page counts only for its new clicks
            chosen = choices.Response.among(offers, response.slate, clicks, np.ones_like(seen), bool(seen.any()))
            model.choices.learn(user, offers, logits, chosen, trust)
            if model.choices.logit.is_stale and len(model.choices.logit.log) <= QUICK_TASKS:
                model.choices.logit.refit()

    def _learn_interests(self, user: int, response: Response) -> float:
        """Reviews are ratings, and not the rewards of a click. Whether one is liked says more than the click does.

        Returns the page's weight.
        """
        model, (slate, shown, clicks, reviews, seen, time, _, recent, given), weight = self.agent.model, response, 0.0
        is_page = len(reviews) < len(slate) or clicks.any()  # reviews alone say nothing of how lists are browsed
        if reviews:
            ranks, ratings = list(reviews), self._as_ratings(user, slate[list(reviews)], list(reviews.values()), time)
            liked_anew = ratings.liked & [
                not model.click_model.has_clicked(user, item) for item in ratings.items.tolist()
            ]
            clicks[ranks] = ratings.liked & clicks[ranks] | liked_anew & (shown[ranks] | (user != ANONYMOUS))
            shown = shown | clicks
        if shown.any():
            nothing = np.zeros((len(slate), model.problem.n_objectives)), np.zeros(len(slate), bool)
            visitor = self._visitor(user, recent)._replace(time=time, weight=given if given or is_page else 0.0)
            weight = model.learn(visitor, slate, Feedback(clicks, *nothing, shown), clicks & seen)
        if reviews:
            model.add_ratings(ratings)
            self.catalogue.changes.note_ratings(ratings.users, ratings.items)
        return weight

    def _as_ratings(self, user: int, items: np.ndarray, reviews: list[list[float | None]], time: float) -> History:
        """As in a table, the overall rating stands in for a missing aspect. With neither, the item's mean stays."""
        values = np.array(reviews, float)
        overall, aspects = values[:, :1], values[:, 1:]
        filled = np.where(np.isnan(overall), self.agent.model.aspects.means.of(items).T, overall)
        aspects_or_overall = np.where(np.isnan(overall), aspects, overall)
        users, dates = np.full(len(items), user), np.full(len(items), time, float)
        if user == ANONYMOUS:
            names = self._authors([""] * len(items), items, dates)
            new, users = _numbered(names, self.catalogue.users, self.catalogue.n_users)
            self.catalogue.name_users(new)
        verdicts = np.nanmean(aspects_or_overall, axis=1).round(12)
        return self._history(users, items, verdicts, np.where(np.isnan(aspects), filled, aspects), dates)

    def _history(
        self, users: np.ndarray, items: np.ndarray, overall: np.ndarray, aspects: np.ndarray, dates: np.ndarray
    ) -> History:
        return History(users, items, overall, aspects, overall > self.catalogue.form.liked_above + 1e-9, dates)

    def _authors(self, users: list[str], items: np.ndarray, dates: np.ndarray) -> list[str]:
        """`users`, with a name for each that is empty."""
        anonymous = np.array([not each for each in users], bool)
        n_named, names, users = Counter(items[~anonymous].tolist()), {}, list(users)
        for row in np.flatnonzero(anonymous)[np.argsort(dates[anonymous], kind="stable")].tolist():
            if (item := items.item(row)) not in names:
                names[item] = authors(self.agent.model, self.catalogue.users, item, n_named[item])
            users[row] = next(names[item])
        return users

    def _add_users(self, facts: Facts) -> None:
        if any(facts.values()):
            self._move_to(with_newcomers(self._problem(), "user", facts))
        else:
            self.catalogue.name_users(facts)

    def _visitor(self, user: int, recent: tuple[int, ...] = ()) -> Visitor:
        problem = self.agent.problem
        known = problem.user_context is not None and problem.user_context_width and 0 <= user < problem.n_users
        return Visitor(user, np.asarray(problem.user_context)[user] if known else None, recent=recent)

    def _graph_is_stale(self) -> bool:
        model = self.agent.model
        return model.interactions.is_stale or model.ratings.n_since >= max(
            EXPORT, STALE_SHARE * len(model.problem.history)
        )

    def _refit(self, problem: Problem, ratings: History | None = None, forgotten: set[int] | None = None) -> None:
        self._adopt(refitted(self.agent, problem, ratings, forgotten or ()))


def _numbered(ids: list[str], known: Mapping[str, int], first_free: int) -> tuple[Facts, np.ndarray]:
    """Those of `ids` that are new, and the number of each id once they have joined."""
    new = {name: number for number, name in enumerate(dict.fromkeys(n for n in ids if n not in known), first_free)}
    return {name: {} for name in new}, np.array([new[name] if name in new else known[name] for name in ids], np.int64)
