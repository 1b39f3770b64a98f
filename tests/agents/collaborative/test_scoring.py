"""Ruling items out by their ceilings never changes a list."""

import numpy as np
import pytest
from helpers import LINEAR_ID, TRADEOFF_ID, small_env
from live_helpers import fitted, traffic

from mocrb.agents import make_agent
from mocrb.agents.collaborative.model import Visitor
from mocrb.agents.collaborative.nearness import add_ceilings, nearness, profile_of
from mocrb.runner import run


def served_model():
    traffic(ranker := fitted(), 100)
    return ranker.agent.model


def trained_model(env_id):
    env = small_env(env_id, trials=600)
    run(env, agent := make_agent("collaborative", env.unwrapped.problem, 0))
    return agent.model


@pytest.mark.parametrize("world", [None, LINEAR_ID, TRADEOFF_ID])
def test_the_best_items_are_those_that_scoring_all_finds(world):
    model, rng = trained_model(world) if world else served_model(), np.random.default_rng(0)
    learned, problem = model.odds.shared.copy(), model.problem
    for trial in range(400):
        # Weights of either sign, chances that round to 0 or 1, every way of browsing, and few items or none.
        model.odds.shared[:] = learned + rng.normal(0, rng.choice([0, 0.3, 1, 10]), len(learned))
        model.odds.residuals[:] = rng.normal(0, rng.choice([0, 0.5]), problem.n_items)
        model.browsing.evidence[:], model.exploration = rng.random(model.browsing.evidence.shape), 3.0 * (trial % 3)
        user = int(rng.integers(problem.n_users))
        visitor = Visitor(user, problem.user_context[user] if world else None)
        available = (rng.random(problem.n_items) < rng.choice([0, 0.05, 0.9, 1])).astype(np.int8)
        k, all_chances = min(int(rng.integers(6)), int(available.sum())), model.chances(visitor, model.all_items)
        [(items, chances)] = model.best([(visitor, available, k)])
        assert items.tolist() == np.argsort(np.where(available, -all_chances, 1), kind="stable")[:k].tolist()
        assert chances == pytest.approx(all_chances[items], rel=1e-5)


def test_nearness_stays_below_its_ceiling():
    model, rng = fitted().agent.model, np.random.default_rng(0)
    graph, items = model.graph.tables()[0], model.all_items
    for n_sources in range(40):
        profile, weights = profile_of(graph, rng.permutation(items)[:n_sources], items), rng.normal(size=4)
        add_ceilings(graph, profile, weights, ceilings := np.zeros(len(items), np.float32))
        assert (weights @ nearness(graph, profile, items) <= ceilings + 1e-5).all()
