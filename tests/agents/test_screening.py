"""Quantised scores rule items out, and never change a list."""

import dataclasses
from unittest.mock import patch

import numpy as np
import pytest
from helpers import random_problem, random_trial
from hypothesis import given, settings
from hypothesis import strategies as st
from test_references import DenseLinUcb, DenseMouUcb

from mocrb.agents import Agent, make_agent
from mocrb.agents.estimators import screen
from mocrb.agents.estimators.quantised_table import quantised_bounds
from mocrb.agents.estimators.utility import RankScores, UserUtility, rank_scores
from mocrb.kernel import expected_trials

CASES = [("mou-ucb", True), ("mou-ucb-centred", True), ("ranked-linucb", False)]


def trained(name, problem, rng, n_trials, *others, **chosen):
    with patch.multiple(screen, MIN_ENTRIES=0, MIN_LEARNED=0, MIN_ITEMS_PER_RANK=0):
        agent = make_agent(name, problem, 0, **chosen)
    for _ in range(n_trials):
        trial = random_trial(rng, problem)
        for each in (agent, *others):
            each.update(*trial)
    return agent


@pytest.mark.parametrize(("name", "split"), CASES)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 999),
    n_items=st.integers(3, 300),
    widths=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    regularization=st.sampled_from([0.001, 1, 100]),
)
def test_the_error_bounds_cover_the_rounding(name, split, seed, n_items, widths, regularization):
    rng = np.random.default_rng(seed)
    problem = random_problem(rng, n_items=n_items, widths=widths, split=split)
    dense = (DenseMouUcb if split else DenseLinUcb)(problem, *[True] * (not split), regularization=regularization)
    agent = trained(name, problem, rng, 30, dense, regularization=regularization)
    for _ in range(2):  # the second time, some of the table is out of date
        obs, *_ = trial = random_trial(rng, problem)
        exact = dense.ridge.optimistic(obs["contexts"].astype(float), 0.2).T if split else dense.scores(obs)
        parts = agent.ridge.parts(obs["user_context" if split else "contexts"])
        estimates, errors = quantised_bounds(agent.ridge.models, agent.screen.table, agent.ridge.changed, parts, 0.2)
        assert (np.linalg.norm(estimates - exact, axis=0) <= errors).all()
        assert regularization < 1 or errors.max() < 0.01
        agent.update(*trial)
        dense.update(*trial)


@pytest.mark.parametrize(("name", "split"), CASES)
@pytest.mark.parametrize("ties", [False, True])
def test_the_list_is_that_of_the_scores(name, split, ties):
    rng, verdicts = np.random.default_rng(0), []
    problem = random_problem(rng, n_items=333, split=split)
    if ties and split:
        problem = dataclasses.replace(problem, item_context=problem.item_context[rng.integers(40, size=333)])
    agent = trained(name, problem, rng, 1 if ties else 50)  # only items that were never shown can tie
    shortlist = agent.screen.shortlist
    with patch.object(agent.screen, "shortlist", lambda *each: verdicts.append(shortlist(*each)) or verdicts[-1]):
        for share in [1, 0.5, 0.06, 0.005] * 40:
            (obs, _, feedback), state = random_trial(rng, problem), agent.rng.bit_generator.state
            obs["available"] = (rng.random(333) < share).astype(np.int8)
            if ties and not split:
                obs["contexts"] = obs["contexts"][rng.integers(40, size=333)]
            slate, after = agent.act(obs), agent.rng.bit_generator.state
            agent.rng.bit_generator.state = state
            assert slate.tolist() == Agent.act(agent, obs).tolist() and agent.rng.bit_generator.state == after
            if not ties:
                agent.update(obs, slate, feedback)
    settled = sum(is_list for _, is_list in verdicts)
    narrowed = sum(items is not None and not is_list for items, is_list in verdicts)
    assert narrowed > 10 if ties else settled > 60


def test_the_lipschitz_constant_bounds_how_far_an_error_moves_a_score():
    rng = np.random.default_rng(0)
    utility = UserUtility(rng.normal(0, 5, (3, 2)), np.eye(2), np.zeros(2), 0.3)
    estimates, errors = rng.normal(0, [[[0.3]], [[0.01]]], (2, 2, 2000)).astype(np.float32)
    exact, quantised = (rank_scores(each, utility) for each in (estimates, estimates + errors))
    slopes = np.abs(quantised.values - exact.values) / np.linalg.norm(errors, axis=0)
    assert 0.7 * exact.lipschitz < slopes.max() <= exact.lipschitz


def test_a_contender_may_reach_what_enough_items_surely_do():
    scores = np.array([[0.9, 0.7, 0.62, 0.5, 0.1, 1.0]], np.float32)
    errors = np.array([0, 0.025, 0.02, 0.05, 0.3, 0], np.float32)  # item 1 scores 0.65 at least
    available = np.array([1, 1, 1, 1, 1, 0], np.int8)
    assert screen._contenders(RankScores(scores, np.zeros(2, np.int64), 2.0), errors, available).tolist() == [
        0,
        1,
        2,
        4,
    ]
    assert np.isinf(scores[0]).tolist() == [False, False, False, True, False, True]


@pytest.mark.parametrize(("trials", "compiled", "screens"), [(10, False, False), (10, True, True), (1e12, False, True)])
def test_a_short_job_does_not_wait_for_the_screen_to_compile(trials, compiled, screens):
    rng = np.random.default_rng(0)
    agent = trained("mou-ucb", problem := random_problem(rng, n_items=333, split=True), rng, 50)
    obs = random_trial(rng, problem)[0] | {"available": np.ones(333, np.int8)}
    with (
        expected_trials.set(trials),
        patch.object(screen, "is_compiled", lambda _: compiled),
        patch.object(screen, "_shortlist", wraps=screen._shortlist) as shortlist,
    ):
        assert agent.act(obs).tolist() == Agent.act(agent, obs).tolist()
    assert shortlist.called == screens
