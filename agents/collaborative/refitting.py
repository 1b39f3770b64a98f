"""A model with more ratings, items or users, or fewer users, that keeps what feedback has taught."""

import copy
import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from mocrb import History, Problem
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.collaborative.features.activity import Activity
from mocrb.agents.collaborative.features.aspects import Aspects
from mocrb.agents.collaborative.features.block import Block
from mocrb.agents.collaborative.features.trend import Trend
from mocrb.agents.collaborative.known_ratings import joined, latest, select
from mocrb.agents.state.declared import grown_state, plan_restore, state_of
from mocrb.storage import nest


def refitted(
    old: Collaborative, problem: Problem, ratings: History | None = None, forgotten: Collection[int] = ()
) -> Collaborative:
    """A new agent, whose history holds every rating that `old` knows, and whose graph holds every click.

    :param old: it is left as it was.
    :param problem: `old.problem`, or that with newcomers after the others. It must have every user that `old` met.
    :param ratings: more ratings, in that problem's numbers. Each replaces an earlier one of its pair.
    :param forgotten: users whose ratings, clicks and own models are left out.
    """
    known = latest(joined(problem.history, old.model.ratings.since()))
    history = latest(joined(known, ratings)) if ratings else known
    history = select(history, ~np.isin(history.users, list(forgotten)))
    new = type(old)(dataclasses.replace(problem, history=history), 0, **dataclasses.asdict(old.settings))

    learned = {name: each for name, each in old.state().items() if ".fitted." not in name}
    learned |= {name: np.array(False) for name in learned if name.endswith(".is_fitted")}
    new.restore(grown_state(new, learned) | nest("model.ratings", state_of(new.model.ratings)))
    new.logs_learned = old.logs_learned
    for block in new.model.blocks:
        block.replace_ratings(known, history)
    new.model.forget(set(forgotten))
    new.model.refit()
    new.model.fit()  # no visitor should wait for that
    return new


def grow(agent: Collaborative, problem: Problem) -> None:
    """Move `agent` to a problem with the same history, in a time that does not depend on the number of ratings.

    :param problem: its own, with newcomers after the others or with other contexts of items. Newcomers must not take
        numbers that the history uses.
    """
    (model := agent.model).fit()
    has_same_items = problem.item_context is agent.problem.item_context and problem.n_items == agent.problem.n_items
    model.move_to(problem, model.blocks if has_same_items else [_grown(each, problem) for each in model.blocks])
    agent.problem = problem


def _grown(old: Block, problem: Problem) -> Block:
    """The blocks that read a long history when they are made get none, and take what they need from `old`."""
    if type(old) not in (Activity, Aspects, Trend) or len(problem.history) < problem.n_items:
        new: Any = type(old)(problem)
    else:
        vars(bare := copy.copy(problem))["history"] = History.empty(problem.n_objectives)
        new = type(old)(bare)
        new.problem = problem
        if isinstance(old, Aspects):
            blank, new.means, new.precision = new.means, copy.copy(old.means), old.precision
            new.means.totals, new.means.tables = blank.totals, blank.tables
        if isinstance(old, Trend):
            new.size, new.times = old.size, old.times
    for step in plan_restore(new, grown_state(new, state_of(old)))[0]:
        step()
    return new
