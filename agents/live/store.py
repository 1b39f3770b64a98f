"""Where a ranker keeps what it knows, if that is in memory alone."""

import os
import threading
from pathlib import Path
from typing import Any

from mocrb.agents.base import Agent
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.live.offered import RecentOffers
from mocrb.agents.live.page import Page
from mocrb.agents.live.served import Request, Served
from mocrb.agents.live.served_agent import ServedAgent
from mocrb.agents.live.served_model import ServedModel
from mocrb.agents.registry import load_agent


def serve(agent: Agent) -> Served:
    """A subclass of `collaborative` may act in its own way."""
    return ServedModel(agent) if type(agent) is Collaborative else ServedAgent(agent)


def read_served(path: Path, agent_class: type[Agent] | None = None) -> Served:
    return serve(load_agent(path, agent_class))


class MemoryStore:
    """Whoever calls its methods holds `lock`, except for `back_up`."""

    def __init__(self, served: Served) -> None:
        self.served, self.lock, self.recent_offers = served, threading.RLock(), RecentOffers()

    def current(self) -> Served:
        return self.served

    def page(self, user: str, request: Request) -> Page:
        page = Page(*self.served.ranking(choice := self.served.choose(user, request, as_page=True), request))
        page.id, page.propensities = os.urandom(16).hex(), [1.0] * len(page.items)
        if request.offers and page.items:
            self.recent_offers.note(page.id, user, choice.items[choice.places], request.offers.only(choice.available))
        return page

    def change(self, kind: str, arguments: dict[str, Any]) -> Any:
        if kind == "forget_users":
            self.recent_offers.forget(set(arguments["ids"]))
        if kind == "feedback" and self.recent_offers.pages and "offers" not in arguments:
            items = self.served.catalogue.find(arguments["items"])
            if offers := self.recent_offers.find(arguments["page"], arguments["user"], items):
                arguments = arguments | {"offers": offers.as_lists()}
        return getattr(self.served, kind)(**arguments)

    def back_up(self, path: Path) -> None:
        with self.lock:
            self.served.agent.save(path)

    def close(self) -> None:
        pass

    def __reduce__(self) -> Any:
        return MemoryStore, (self.served,)
