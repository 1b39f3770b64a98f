"""Where a ranker keeps what it knows, if that is in memory alone."""

import os
import threading
from pathlib import Path
from typing import Any

from mocrb.agents.base import Agent
from mocrb.agents.collaborative.agent import Collaborative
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
        self.served, self.lock = served, threading.RLock()

    def current(self) -> Served:
        return self.served

    def page(self, user: str, request: Request) -> Page:
        page = Page(*self.served.ranking(self.served.choose(user, request, as_page=True), request))
        page.id, page.propensities = os.urandom(16).hex(), [1.0] * len(page.items)
        return page

    def change(self, kind: str, arguments: dict[str, Any]) -> Any:
        return getattr(self.served, kind)(**arguments)

    def back_up(self, path: Path) -> None:
        with self.lock:
            self.served.agent.save(path)

    def close(self) -> None:
        pass

    def __reduce__(self) -> Any:
        return MemoryStore, (self.served,)
