"""All that a ranker knows: an agent, and the catalogue of its users and items.

Each method that changes it takes plain data, checks it before it changes anything, and has the same effect in every
process. A journal is a list of such calls.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mocrb import InputError, Problem
from mocrb.agents.base import Agent
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.collaborative.query import ANONYMOUS
from mocrb.agents.growing import take_over
from mocrb.agents.live.arguments import Facts, id_of, is_frame
from mocrb.agents.live.catalogue import COLD_START_QUOTA, Catalogue
from mocrb.agents.live.newcomers import understood, with_item_facts, with_newcomers, with_user_ids
from mocrb.agents.live.page import CLICKED, JOURNAL_PAGE, REVIEWED, SHOWN, Heard, Ranking, with_review
from mocrb.agents.live.table_form import TableForm
from mocrb.kernel import kernel


class Ask(NamedTuple):
    """What a site asks for, by ids. Each model reads it as a `Request`, in its own numbers."""

    candidates: Any  # None, a list of ids, or a data frame
    k: int | None
    weights: dict[str, float]
    include_rated: bool
    exclude: list[Any]
    recent: list[str]


class Request(NamedTuple):
    candidates: np.ndarray | None  # distinct and ascending
    k: int
    weights: dict[str, float]
    include_rated: bool
    offers: Offers | None = None  # of the candidates
    exclude: np.ndarray | None = None
    recent: tuple[int, ...] = ()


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
    seen: np.ndarray  # (k,) bool: the ranks that earlier feedback said were shown
    time: float  # seconds since 1970
    offers: Offers | None = None
    recent: tuple[int, ...] = ()
    weight: float | None = None  # in what all users share. None leaves it to `trust.py`


class Served(ABC):
    def __init__(self, agent: Agent, form: TableForm | None = None) -> None:
        splits = agent.problem.user_context is not None and agent.problem.item_context is not None
        if not (splits or (agent.problem.is_choice and self.takes_offers)):
            raise InputError("live use needs a problem with user_context and item_context; call the agent itself")
        if not isinstance(agent._catalogue, Catalogue):
            stored = agent._catalogue.dump() if agent._catalogue else {}
            agent._catalogue = Catalogue(agent.problem, form) if form else Catalogue.read(agent.problem, stored)
        self.agent, self.catalogue = agent, agent._catalogue

    def request(self, ask: Ask) -> Request:
        known_among, offers = self.catalogue.known_among, None
        if is_frame(candidates := ask.candidates):
            candidates = (offers := self.read_offers(candidates)).items
        elif candidates is not None:
            candidates = known_among(candidates)
        k = self.agent.problem.slate_size if ask.k is None else ask.k
        exclude = known_among(ask.exclude) if ask.exclude else None
        recent = self._session(ask.recent) if ask.recent else ()
        return Request(candidates, k, ask.weights, ask.include_rated, offers, exclude, recent)

    def choose(self, user_id: str, request: Request, as_page: bool) -> Choice:
        """It learns nothing. Only a page draws on an agent's random stream."""
        user, items, available, request = self._offer(user_id, request)
        return Choice(items, available, *self._best(user, items, available, request, as_page))

    def make_room(self, choice: Choice) -> None:
        """Give a page's last place to an item with a cold-start quota, since an agent may never try an unknown one."""
        if self.catalogue.has_quotas and len(choice.places) > 1:
            quotas = self.catalogue.quotas[choice.items] * choice.available
            if quotas[first := quotas.argmax()] and not quotas[choice.places].any():
                choice.places[-1] = first

    def ranking(self, choice: Choice, request: Request) -> Ranking:
        ids, (items, _, scores, places) = self.agent.problem.item_ids, choice
        shown = scores.take(places) if len(scores) == 1 else scores[np.arange(len(places)) % len(scores), places]
        return Ranking([ids[item] for item in items.take(places).tolist()], shown.tolist())

    def heard(self, page: str | None, user_id: str) -> Heard:
        """What this model remembers of a page's feedback."""
        user_id = self.catalogue.personal_id(user_id)
        return self.catalogue.recent.heard(page, user_id, self.catalogue.users.get(user_id)) if page else {}

    def acceptable(self, kind: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Of a change that another model has accepted, the part that this one can take."""
        if "facts" not in arguments:
            return arguments
        facts, known = arguments["facts"], self.catalogue
        if kind == "add_users":
            facts = {user: own for user, own in facts.items() if user not in known.users}
        if kind == "add_items":
            facts = {item: own for item, own in facts.items() if not known.is_offered(item)}
        return {"facts": understood(self.agent.problem, "user" if kind == "add_users" else "item", facts)}

    def feedback(
        self,
        user: str,
        items: list[str],
        clicked: list[str],
        reviews: dict[str, list[float | None]],
        page: str | None,
        heard: Iterable[tuple[int, int]] | None = None,
        time: float = 0.0,
        offers: list[Any] | None = None,
        recent: Sequence[str] = (),
        weight: float | None = None,
    ) -> Heard:
        """`heard` is what earlier feedback said of this page, if a journal knows. Returns that, brought up to date."""
        catalogue, offered = self.catalogue, Offers.from_lists(*offers) if offers else None
        self.check_feedback(offered, bool(reviews))
        slate, user = catalogue.find(items), catalogue.personal_id(user)
        heard = self.heard(page, user).items() if heard is None else heard
        earlier, clicks = dict(heard), set(clicked)
        if earlier.keys() > set(slate):  # a later report may name only what was clicked, but the ranks are the first's
            slate, items = list(earlier), [id_of(self.agent.problem.item_ids[item]) for item in earlier]
        said = [SHOWN | CLICKED * (item in clicks) | REVIEWED * (item in reviews) for item in items]
        news = np.array([flags & ~earlier.get(item, 0) for item, flags in zip(slate, said, strict=True)], int)
        later = earlier | {item: earlier.get(item, 0) | flags for item, flags in zip(slate, said, strict=True)}
        fresh = {}
        for rank, (name, item) in enumerate(zip(items, slate, strict=True)):
            if name in reviews and (news[rank] & REVIEWED or (user and self.replaces_reviews)):
                later[item] = with_review(later[item], reviews[name])
                if later[item] != earlier.get(item):
                    fresh[rank] = reviews[name]
        if later == earlier:
            return earlier
        number = self._join(user)
        shown, new_clicks = (news & (SHOWN | CLICKED)) > 0, (news & CLICKED) > 0
        seen, session = news & SHOWN == 0, self._session(recent) if recent else ()
        self._learn(number, Response(np.array(slate), shown, new_clicks, fresh, seen, time, offered, session, weight))
        if user:
            self.catalogue.last_seen[number] = time
        if self.catalogue.has_quotas:
            self.catalogue.use_quotas(np.array(slate)[news & SHOWN > 0])
        if page:
            self.catalogue.recent.note(page, user, number, later)
        if page and (named := JOURNAL_PAGE.fullmatch(page)):
            learned = self.agent.logs_learned
            self.agent.logs_learned = {**learned, named[1]: max(learned.get(named[1], 0), int(named[2]))}
        return later

    def add_users(self, facts: Facts) -> None:
        _require_new(facts.keys() & self.catalogue.users.keys(), "a user")
        self._add_users(facts)

    def add_items(self, facts: Facts, quota: int = COLD_START_QUOTA) -> None:
        """An item that was removed is offered again."""
        numbers, n_before = self.catalogue.items, self.agent.problem.n_items
        known = {numbers[item]: own for item, own in facts.items() if item in numbers}
        _require_new([self.agent.problem.item_ids[item] for item in known if self.catalogue.offered[item]], "an item")
        new = {item: own for item, own in facts.items() if item not in numbers}
        if new or any(known.values()):
            self._move_to(with_newcomers(with_item_facts(self._problem(), known), "item", new))
            self._note_facts(facts)
        self.catalogue.offered[list(known)] = True
        self.catalogue.set_quotas(np.arange(n_before, n_before + len(new)), quota)
        self.catalogue.changes.own(facts)

    def update_items(self, facts: Facts) -> None:
        by_number = dict(zip(self.catalogue.find(facts), facts.values(), strict=True))
        self._move_to(with_item_facts(self._problem(), by_number))
        self._note_facts(facts)

    def remove_items(self, ids: list[str]) -> None:
        """Their ratings still say something of their users and of the other items."""
        items = self.catalogue.find(ids)
        self.catalogue.offered[items] = False
        self.catalogue.set_quotas(items, 0)
        self.catalogue.changes.own(ids)

    def borrow_items(self, ids: Iterable[str]) -> None:
        """Know another model's items too, and so take feedback on them, but do not offer them."""
        if new := [each for each in ids if each not in self.catalogue.items]:
            self.add_items({each: {} for each in new})
            self.remove_items(new)
            self.catalogue.changes.borrowed += new

    @property
    def is_stale(self) -> bool:
        """Whether it is time for `refit`."""
        return False

    def refit(self) -> None:  # noqa: B027
        """Bring what has come since the last one into the parts that are not learned online."""

    replaces_reviews = False  # whether a user's later review of an item takes the place of the earlier one
    translation: Any = None  # which a `Numbering` keeps here
    takes_offers = False  # whether candidates may come with attributes of their own

    @abstractmethod
    def read_offers(self, frame: Any) -> Offers: ...

    def check_feedback(self, offers: Offers | None, has_reviews: bool) -> None:  # noqa: B027
        """Refuse what `_learn` could not take."""

    @abstractmethod
    def add_ratings(self, users: list[str], items: list[str], time: float, **columns: list[Any]) -> dict[str, int]:
        """Columns, as `TableForm.read` gives them, and when they came. Returns how many it left out, by reason."""

    @abstractmethod
    def forget_users(self, ids: list[str]) -> None: ...

    @abstractmethod
    def explain(self, user_id: str, item_id: str, weights: Mapping[str, float], offers: Offers | None) -> Any: ...

    @abstractmethod
    def similar(self, item_id: str, k: int) -> Ranking: ...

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
        user, all_items = self.catalogue.users.get(user_id, ANONYMOUS), self.catalogue.all_items
        rated = all_items[:0] if request.include_rated else self._rated(user)
        if request.recent and not request.include_rated:
            rated = np.append(rated, request.recent)
        if request.exclude is not None:
            rated = np.append(rated, request.exclude)
        items = all_items if request.candidates is None else request.candidates
        count = int(np.count_nonzero(available := _available(self.catalogue.offered, items, rated)))
        return user, items, available, request if request.k <= count else request._replace(k=count)

    def _session(self, ids: Sequence[str]) -> tuple[int, ...]:
        """The known items, each at its latest place."""
        items = self.catalogue.items
        return tuple(dict.fromkeys(items[each] for each in reversed(ids) if each in items))[::-1]

    def _note_facts(self, facts: Facts) -> None:
        self.catalogue.rare.note(self.agent.problem, dict(zip(self.catalogue.find(facts), facts.values(), strict=True)))
        said = self.catalogue.changes.facts
        said.update({item: said.get(item, {}) | own for item, own in facts.items() if own})

    def _join(self, user_id: str) -> int:
        if user_id and user_id not in self.catalogue.users:
            self.catalogue.reuse_number(user_id) if self.catalogue.free else self._add_users({user_id: {}})
        return self.catalogue.users.get(user_id, ANONYMOUS)

    def _problem(self) -> Problem:
        """With every user who has joined."""
        problem = with_user_ids(self.agent.problem, self.catalogue.renamed)
        return with_newcomers(problem, "user", {name: {} for name in self.catalogue.newcomers})

    def _move_to(self, problem: Problem) -> None:
        old = self.agent
        new = type(old)(problem, 0, **dataclasses.asdict(old.settings))
        take_over(new, old)
        self._adopt(new)

    def _adopt(self, agent: Agent) -> None:
        self.catalogue.grow(agent.problem)
        self.agent, agent._catalogue = agent, self.catalogue


def _require_new(taken: Iterable[str], what: str) -> None:
    if first := min(taken, default=""):
        raise InputError(f"there is already {what} with the id {first!r}")


@kernel
def _available(offered: np.ndarray, items: np.ndarray, rated: np.ndarray) -> np.ndarray:
    """Which of the ascending `items` are offered and not rated."""
    whole = len(items) == len(offered)
    available = offered.copy() if whole else offered[items]
    for item in rated:
        place = item if whole else np.searchsorted(items, item)
        if place < len(items) and items[place] == item:
            available[place] = False
    return available
