"""All that a ranker knows: an agent, the ids of its users and items, and the state of the catalogue.

Each method that changes it takes plain data, checks it before it changes anything, and has the same effect in every
process. A journal is a list of such calls.
"""

import dataclasses
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from mocrb import InputError, Problem
from mocrb.agents.base import Agent
from mocrb.agents.collaborative.click_odds import ANONYMOUS
from mocrb.agents.live.arguments import NAMELESS, Facts, id_of
from mocrb.agents.live.newcomers import with_item_facts, with_newcomers
from mocrb.agents.live.page import CLICKED, REVIEWED, SHOWN, Heard, Ranking, RecentPages
from mocrb.agents.live.table_form import TableForm
from mocrb.agents.saving import SavedAgent
from mocrb.agents.state.declared import Saved
from mocrb.agents.state.growing import take_over
from mocrb.choosing import count_marked
from mocrb.kernel import kernel
from mocrb.storage import Arrays

INTRODUCTIONS = 10  # pages whose last place a new item is owed
JOURNAL_PAGE = re.compile(r"(j[0-9a-f]{15})-([0-9]{1,18})")  # the journal's identity, and the page's number


class Request(NamedTuple):
    candidates: np.ndarray | None  # distinct and ascending
    k: int
    weights: dict[str, float]
    include_rated: bool


class Choice(NamedTuple):
    """A list, and what it was chosen from."""

    items: np.ndarray  # (n,) ascending: those that were scored
    available: np.ndarray  # (n,) bool
    scores: np.ndarray  # (1, n), or with a row for each of the agent's ranks
    places: np.ndarray  # (k,) in `items`


class Response(NamedTuple):
    """What is news in the feedback on a list."""

    slate: np.ndarray  # (k,)
    shown: np.ndarray  # (k,) bool: the ranks to learn from
    clicks: np.ndarray  # (k,) bool
    reviews: dict[int, list[float | None]]  # by rank: the overall rating, and then each objective's


class Served(ABC):
    def __init__(self, agent: Agent, form: TableForm | None = None) -> None:
        if agent.problem.user_context is None or agent.problem.item_context is None:
            raise InputError("live use needs a problem with user_context and item_context; call the agent itself")
        self.form, self.recent = form or TableForm.guessed(agent.problem), RecentPages()
        self.offered, self.owed = np.empty(0, bool), np.empty(0, np.int8)
        self.any_owed: bool = False
        self.shared_ids = set(map(id_of, self.form.options.get("anonymous_users", ())))
        self._adopt(agent)

    def choose(self, user_id: str, request: Request, as_page: bool) -> Choice:
        """It learns nothing. Only a page makes room for a new item, or draws on an agent's random stream."""
        user, items, available, request = self._offer(user_id, request)
        scores, places = self._best(user, items, available, request, as_page)
        if as_page and self.any_owed and request.k > 1:  # an agent may never try an item that it knows nothing good of
            owed = (self.owed if items is self.all_items else self.owed[items]) * available
            if owed[first := owed.argmax()] and not owed[places].any():
                places[-1] = first
        return Choice(items, available, scores, places)

    def rankings(self, user_ids: list[str], request: Request) -> list[Ranking]:
        """Lists that are no pages."""
        return [self.ranking(self.choose(each, request, as_page=False), request) for each in user_ids]

    def ranking(self, choice: Choice, request: Request) -> Ranking:
        ids, (items, _, scores, places) = self.agent.problem.item_ids, choice
        shown = scores.take(places) if len(scores) == 1 else scores[np.arange(len(places)) % len(scores), places]
        return Ranking([ids[item] for item in items.take(places).tolist()], shown.tolist())

    def feedback(
        self,
        user: str,
        items: list[str],
        clicked: list[str],
        reviews: dict[str, list[float | None]],
        page: str | None,
        heard: Iterable[tuple[int, int]] | None = None,
    ) -> Heard:
        """`heard` is what earlier feedback said of this page, if a journal knows. Returns that, brought up to date."""
        slate, clicks, user = self.find(items), set(clicked), self.personal_id(user)
        earlier = dict(heard) if heard is not None else self.recent.heard(page, user) if page else {}
        said = [SHOWN | CLICKED * (item in clicks) | REVIEWED * (item in reviews) for item in items]
        news = [flags & ~earlier.get(item, 0) for item, flags in zip(slate, said, strict=True)]
        fresh = {
            rank: reviews[item]
            for rank, item in enumerate(items)
            if item in reviews and (news[rank] & REVIEWED or (user and self.replaces_reviews))
        }
        if not fresh and not any(news):
            return earlier
        number, flags = self._join(user), np.array(news)
        self._learn(number, Response(np.array(slate), (flags & (SHOWN | CLICKED)) > 0, (flags & CLICKED) > 0, fresh))
        if self.any_owed:
            self.owed[slate] -= (self.owed[slate] > 0) & (flags & SHOWN > 0)
            self.any_owed = bool(self.owed.any())
        earlier |= {item: earlier.get(item, 0) | flags for item, flags in zip(slate, said, strict=True)}
        if page and heard is None:
            self.recent.note(page, user, number, earlier)
        if page and (named := JOURNAL_PAGE.fullmatch(page)):
            learned = self.agent.logs_learned
            self.agent.logs_learned = {**learned, named[1]: max(learned.get(named[1], 0), int(named[2]))}
        return earlier

    def add_users(self, facts: Facts) -> None:
        _require_new(facts.keys() & self.users.keys(), "a user")
        self._add_users(facts)

    def add_items(self, facts: Facts) -> None:
        """An item that was removed is offered again."""
        known = {self.items[item]: own for item, own in facts.items() if item in self.items}
        _require_new([self.agent.problem.item_ids[item] for item in known if self.offered[item]], "an item")
        new, n_before = {item: own for item, own in facts.items() if item not in self.items}, len(self.offered)
        if new or any(known.values()):
            self._move_to(with_newcomers(with_item_facts(self._problem(), known), "item", new))
        self.offered[list(known)], self.owed[n_before:] = True, INTRODUCTIONS
        self.any_owed = bool(self.owed.any())

    def update_items(self, facts: Facts) -> None:
        self._move_to(with_item_facts(self._problem(), dict(zip(self.find(facts), facts.values(), strict=True))))

    def remove_items(self, ids: list[str]) -> None:
        """Their ratings still say something of their users and of the other items."""
        items = self.find(ids)
        self.offered[items], self.owed[items] = False, 0
        self.any_owed = bool(self.owed.any())

    def personal_id(self, user_id: str) -> str:
        """Empty, like an anonymous visitor's, if many people share it."""
        return "" if user_id in self.shared_ids else user_id

    def known_among(self, ids: list[Any]) -> np.ndarray:
        """The numbers of those that are known, distinct and ascending. An item keeps its number for good."""
        try:
            found = set(map(self.items.get, ids))  # most ids are spelled as they are kept
        except TypeError:
            found = {None}
        if None in found:
            found = set(map(self.items.get, map(id_of, ids))) - {None}
        (numbers := np.fromiter(found, np.int64, len(found))).sort()
        return numbers

    def find(self, ids: Iterable[str]) -> list[int]:
        try:
            return [self.items[each] for each in ids]
        except KeyError as error:
            raise InputError(f"there is no item with the id {error}") from None

    def saved(self) -> SavedAgent:
        owed = np.flatnonzero(self.owed)
        about = {"form": self.form.dump(), "newcomers": self.newcomers}
        return SavedAgent.of(
            self.agent,
            owed=np.column_stack([owed, self.owed[owed]]),
            removed=np.flatnonzero(~self.offered),
            ranker=np.frombuffer(json.dumps(about).encode(), np.uint8),
            **self.recent.dump(),
        )

    @classmethod
    def revived(cls, agent: Agent, extra: Arrays) -> "Served":
        """`extra` is what `saved` added to the agent. A plain agent has none, and format 1 has `owed` alone."""
        saved, n_items = Saved(extra), agent.problem.n_items
        if "ranker" not in extra:
            served = cls(agent)
        else:
            try:
                about = json.loads(saved.take("ranker", np.uint8, (None,)).tobytes())
                served = cls(agent, TableForm(**about["form"]))
                served._name(about["newcomers"])
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"the saved ranker is damaged ({error})") from error
            saved.require_below("removed", removed := saved.take("removed", np.int64, (None,)), n_items)
            served.offered[removed] = False
            served.recent.load(saved)
        if np.size(extra.get("owed", ())):
            owed = saved.take("owed", np.int64, (None, 2))
            saved.require_below("owed", owed - (0, 1), (n_items, INTRODUCTIONS))
            served.owed[owed[:, 0]], served.any_owed = owed[:, 1], True
        return served

    replaces_reviews = False  # whether a user's later review of an item takes the place of the earlier one

    @abstractmethod
    def add_ratings(self, users: list[str], items: list[str], overall: list[float], aspects: list[list[float]]) -> None:
        """Columns, as `TableForm.read` gives them."""

    @abstractmethod
    def forget_users(self, ids: list[str]) -> None: ...

    @abstractmethod
    def explain(self, user_id: str, item_id: str, weights: Mapping[str, float]) -> Any: ...

    @abstractmethod
    def _rated(self, user: int) -> np.ndarray:
        """The items that the user has rated, perhaps with some that only the history has."""

    @abstractmethod
    def _best(
        self, user: int, items: np.ndarray, available: np.ndarray, request: Request, as_page: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """A `Choice`'s scores and places."""

    @abstractmethod
    def _learn(self, user: int, response: Response) -> None: ...

    @abstractmethod
    def _add_users(self, facts: Facts) -> None: ...

    def _offer(self, user_id: str, request: Request) -> tuple[int, np.ndarray, np.ndarray, Request]:
        """The user's number, a `Choice`'s items and which are available, and a request for no more than those."""
        user = self.users.get(user_id, ANONYMOUS)
        rated = self.all_items[:0] if request.include_rated else self._rated(user)
        items = self.all_items if request.candidates is None else request.candidates
        available, count = _available(self.offered, items, rated)
        return user, items, available, request if request.k <= count else request._replace(k=count)

    def _join(self, user_id: str) -> int:
        if user_id and user_id not in self.users:
            self._add_users({user_id: {}})
        return self.users.get(user_id, ANONYMOUS)

    def _name(self, newcomers: Iterable[str]) -> None:
        """Number users after those of the problem, without making it anew."""
        for name in newcomers:
            if not name.startswith(NAMELESS):
                self.users[name] = self.n_users
            self.newcomers.append(name)

    @property
    def n_users(self) -> int:
        return self.agent.problem.n_users + len(self.newcomers)

    def _problem(self) -> Problem:
        """With every user who has joined."""
        return with_newcomers(self.agent.problem, "user", {name: {} for name in self.newcomers})

    def _move_to(self, problem: Problem) -> None:
        old = self.agent
        new = type(old)(problem, 0, **dataclasses.asdict(old.settings))
        take_over(new, old)
        self._adopt(new)

    def _adopt(self, agent: Agent) -> None:
        """Its problem has every user and item so far, and perhaps more after them."""
        self.agent, problem = agent, agent.problem
        self.newcomers: list[str] = []
        self.users = {id_of(name): user for user, name in enumerate(problem.user_ids) if not name.startswith(NAMELESS)}
        self.items = {id_of(name): item for item, name in enumerate(problem.item_ids)}
        self.all_items, more = np.arange(problem.n_items), (0, problem.n_items - len(self.offered))
        self.offered, self.owed = np.pad(self.offered, more, constant_values=True), np.pad(self.owed, more)
        self.any_owed = bool(self.owed.any())


def _require_new(taken: Iterable[str], what: str) -> None:
    if first := min(taken, default=""):
        raise InputError(f"there is already {what} with the id {first!r}")


@kernel
def _available(offered: np.ndarray, items: np.ndarray, rated: np.ndarray) -> tuple[np.ndarray, int]:
    """Which of the ascending `items` are offered and not rated, and how many."""
    whole = len(items) == len(offered)
    available = offered.copy() if whole else offered[items]
    for item in rated:
        place = item if whole else np.searchsorted(items, item)
        if place < len(items) and items[place] == item:
            available[place] = False
    return available, count_marked(available.view(np.int8))
