"""Models from files, journals and other rankers: to serve, or to hand over to a site as a challenger."""

import logging
import pickle
from functools import partial
from pathlib import Path

from mocrb.agents.base import Agent
from mocrb.agents.live.handover import collaborative
from mocrb.agents.live.journal_store import read_lineup
from mocrb.agents.live.journals import journal_in
from mocrb.agents.live.lineup import Lineup, Source
from mocrb.agents.live.served import Served
from mocrb.agents.live.store import serve
from mocrb.agents.registry import load_agent, revive
from mocrb.agents.saving import SavedAgent


def load_lineup(path: str | Path, agent_class: type[Agent] | None = None) -> Lineup:
    """From whatever `Ranker.load` takes."""
    if journal := journal_in(path):
        return read_lineup(journal)
    served = serve(load_agent(path, agent_class))
    knows_all = "scale" in served.catalogue.form.options or served.agent.problem.is_choice  # `fit` records a scale
    if Path(path).is_dir() and not knows_all:
        _say_how_little(served.agent)
    return Lineup(served)


def source_of(challenger: Served | str | Path) -> Source:
    """It can be pickled, since another process may be the one to call it."""
    if isinstance(challenger, Served):
        return partial(_revived, pickle.dumps(SavedAgent.of(collaborative(challenger, "a challenger").agent)))
    return partial(_loaded, challenger)


def _revived(saved: bytes) -> Served:
    return serve(revive(pickle.loads(saved)))


def _loaded(path: str | Path) -> Served:
    return load_lineup(path).current


def _say_how_little(agent: Agent) -> None:
    problem, history = agent.problem, agent.problem.history
    logging.getLogger("mocrb").warning(
        f"mocrb: this is a benchmark's agent. It can rank {problem.n_items:,} of its table's "
        f"{problem.n_items + len(problem.history_item_ids):,} items, and knows {problem.n_users:,} of "
        f"{problem.n_all_users:,} users and only the {len(history):,} ratings that were not scored. "
        "To ship a ranker, use Ranker.fit"
    )
