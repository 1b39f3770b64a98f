"""Ruling items out by their ceilings never changes a list."""

import numpy as np
import pytest
from helpers import LINEAR_ID, RATINGS_ID, small_env
from live_helpers import fitted

from mocrb.agents import make_agent
from mocrb.agents.collaborative.model import Visitor
from mocrb.agents.collaborative.nearness import add_ceilings, nearness, profile_of
from mocrb.agents.collaborative.scoring import best_of
from mocrb.ratings.sources.simulated import simulate_ratings
from mocrb.runner import run

RATINGS = simulate_ratings(n_users=60, n_items=400, n_ratings=3_000, n_aspects=3)
WORLDS = {RATINGS_ID: {"data": RATINGS, "embeddings": False}, LINEAR_ID: {"n_items": 400}}


@pytest.mark.parametrize("world", WORLDS)
def test_the_best_items_are_those_that_scoring_all_finds(world):
    env = small_env(world, trials=100, **WORLDS[world])
    run(env, agent := make_agent("collaborative", env.unwrapped.problem, 0))
    model, rng, n_screened = agent.model, np.random.default_rng(0), 0
    learned, problem = model.odds.shared.copy(), model.problem
    for trial in range(1_000):
        # Weights of either sign, chances that round to 0 or 1, every way of browsing, and few items or none.
        model.odds.shared[:] = learned + rng.normal(0, rng.choice([0, 0.3, 1, 10]), len(learned))
        model.odds.residuals[:] = rng.normal(0, rng.choice([0, 0.5]), problem.n_items)
        model.browsing.evidence[:], model.exploration = rng.random(model.browsing.evidence.shape), 3.0 * (trial % 3)
        user = int(rng.integers(problem.n_users))
        visitor = Visitor(user, problem.user_context[user])
        available = (rng.random(problem.n_items) < rng.choice([0, 0.05, 0.9, 1])).astype(np.int8)
        k, all_chances = min(int(rng.integers(6)), int(available.sum())), model.chances(visitor, model.all_items)
        packed = model._inputs(visitor, model.all_items), model._judge(visitor)
        items, chances, in_full = best_of(*packed, model.all_items, available, k, True)
        n_screened += k > 0 and not in_full
        assert items.tolist() == np.argsort(np.where(available, -all_chances, 1), kind="stable")[:k].tolist()
        assert chances == pytest.approx(all_chances[items], rel=1e-5)
    assert n_screened > 200


def test_nearness_stays_below_its_ceiling():
    model, rng = fitted().agent.model, np.random.default_rng(0)
    graph, items = model.graph.tables()[0], model.all_items
    for n_sources in range(40):
        profile, weights = profile_of(graph, rng.permutation(items)[:n_sources], items), rng.normal(size=4)
        add_ceilings(graph, profile, weights, ceilings := np.zeros(len(items), np.float32))
        assert (weights @ nearness(graph, profile, items) <= ceilings + 1e-5).all()


def test_a_batch_goes_on_without_ceilings_that_rule_nothing_out():
    ranker, users = fitted(), [f"user{n}" for n in range(20)]
    assert ranker.rank_many(users, k=40) == [ranker.rank(user, k=40) for user in users]
