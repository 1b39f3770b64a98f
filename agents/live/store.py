"""Where a ranker keeps what it knows, if that is in memory alone."""

import os
import threading
from collections import OrderedDict
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocrb.agents.base import Agent
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.live.journal import RECENT_PAGES
from mocrb.agents.live.lineup import Lineup
from mocrb.agents.live.page import Page
from mocrb.agents.live.served import Ask, Served
from mocrb.agents.live.served_agent import ServedAgent
from mocrb.agents.live.served_model import ServedModel

NOTED_PAGES = 100_000  # the latest with offers, teams or a session


def serve(agent: Agent) -> Served:
    """A subclass of `collaborative` may act in its own way."""
    return ServedModel(agent) if type(agent) is Collaborative else ServedAgent(agent)


class NotedPage(NamedTuple):
    user: str
    items: list[int]
    offers: Offers | None
    notes: dict[str, Any]


class MemoryStore:
    """Whoever calls `lineup` or `page` holds `lock`."""

    def __init__(self, lineup: Lineup) -> None:
        self._lineup, self.lock, self.rng = lineup, threading.RLock(), np.random.default_rng()
        self.noted: OrderedDict[str, NotedPage] = OrderedDict()
        lineup.numbering.add(lineup.numbering.lacking(lineup.current))

    def lineup(self) -> Lineup:
        return self._lineup

    def page(self, user: str, ask: Ask) -> Page:
        request, choice, teams = plan = (lineup := self._lineup).plan(user, ask, self.rng)
        page = Page(*lineup.current.ranking(choice, request))
        page.id, page.propensities = os.urandom(16).hex(), [1.0] * len(page.items)
        if page.items and (request.offers or request.recent or teams):
            offers, notes = lineup.notes(plan, ask, choice.places)
            items = lineup.numbering.of(lineup.current).of_site(choice.items[choice.places])
            self.noted[page.id] = NotedPage(user, items.tolist(), offers and offers.around(items), notes)
            if len(self.noted) > NOTED_PAGES:
                self.noted.popitem(last=False)
        return page

    def change(self, kind: str, arguments: dict[str, Any]) -> Any:
        with self.lock:
            lineup = self._lineup
            if kind == "feedback" and self.noted and (page := self._page_of(arguments)):
                arguments = lineup.with_notes(arguments, page.items, page.offers, page.notes)
            result = lineup.apply(kind, arguments)
            if kind == "forget_users":
                gone = set(arguments["ids"])
                self.noted = OrderedDict((name, page) for name, page in self.noted.items() if page.user not in gone)
            if kind != "feedback":
                lineup.numbering.add(lineup.numbering.lacking(lineup.current))
            lineup.refit()
            return result

    def back_up(self, path: str | Path) -> None:
        with self.lock:
            self._lineup.current.agent.save(path)

    def check(self) -> None:
        pass

    def close(self) -> None:
        pass

    def _page_of(self, said: dict[str, Any]) -> NotedPage | None:
        """As in a journal, feedback without an id answers the user's latest page that starts with its items, once."""
        items = self._lineup.numbers_of(said["items"])
        if said["page"]:
            return self.noted.get(said["page"])
        for name, page in islice(reversed(self.noted.items()), RECENT_PAGES):
            if page.user == said["user"] and set(page.items[: len(items)]) == items:
                return self.noted.pop(name)
        return None

    def __reduce__(self) -> Any:
        return MemoryStore, (self._lineup,)
