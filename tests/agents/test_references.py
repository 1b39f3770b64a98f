"""The tuned agents against plain, dense float64 code written from the equations."""

import dataclasses
from collections import Counter
from functools import partial

import numpy as np
import pytest
from helpers import random_problem, random_trial, shared_features, small_env
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import chisquare

from mocrb import Feedback, History, Problem
from mocrb.agents import make_agent
from mocrb.agents.estimators.algebra import logistic32
from mocrb.choosing import choose


class DenseRidge:
    def __init__(self, shape, width, penalty=1.0):
        self.m, self.b = np.tile(penalty * np.eye(width), (*shape, 1, 1)), np.zeros((*shape, width))

    def add(self, index, x, target):
        self.m[index] += x[..., :, None] * x[..., None, :]
        self.b[index] += np.asarray(target)[..., None] * x

    def optimistic(self, x, alpha):
        solved = np.linalg.solve(self.m, np.broadcast_to(x, self.b.shape)[..., None])[..., 0]
        return (solved * self.b).sum(-1) + alpha * np.sqrt((solved * x).sum(-1))


class DenseMouUcb:
    def __init__(self, problem, alpha=0.2, gamma=0.3, regularization=1.0):
        n, self.alpha, self.gamma = problem.n_objectives, alpha, gamma
        self.ridge = DenseRidge((problem.n_items, n), problem.context_width, regularization)
        self.v = np.tile(np.eye(n), (problem.n_users, 1, 1))
        self.h = np.tile(np.eye(n), (problem.n_users, problem.slate_size, 1, 1))
        self.beta = np.zeros((problem.n_users, problem.slate_size, n))

    def inputs(self, r):
        return r

    def scores(self, obs):
        rhat, user = self.inputs(self.ridge.optimistic(obs["contexts"].astype(float), self.alpha)), obs["user"]
        bonus = np.sqrt(np.einsum("ai,ij,aj->a", rhat, np.linalg.inv(self.v[user]), rhat))
        return expit(self.beta[user] @ rhat.T) + self.gamma * bonus

    def update(self, obs, slate, feedback):
        user = obs["user"]
        for k in np.flatnonzero(feedback.shown):
            r = feedback.aspect_rewards[k]
            self.ridge.add(slate[k], obs["contexts"][slate[k]].astype(float), r)
            r = self.inputs(r)
            self.v[user] += np.outer(r, r)
            p = expit(r @ self.beta[user, k])
            self.h[user, k] += p * (1 - p) * np.outer(r, r)
            self.beta[user, k] += np.linalg.solve(self.h[user, k], (feedback.clicks[k] - p) * r)


class DenseCentredMouUcb(DenseMouUcb):
    def __init__(self, problem, **settings):
        super().__init__(problem, **settings)
        n, self.seen = problem.n_objectives + 1, []
        self.v, self.h = np.tile(np.eye(n), (*self.v.shape[:1], 1, 1)), np.tile(np.eye(n), (*self.h.shape[:2], 1, 1))
        self.beta = np.zeros(self.h.shape[:3])

    def inputs(self, r):
        return np.insert(r - (np.mean(self.seen, axis=0) if self.seen else 0), r.shape[-1], 1, axis=-1)

    def update(self, obs, slate, feedback):
        self.seen += list(feedback.aspect_rewards[feedback.shown])
        super().update(obs, slate, feedback)


class DenseLinUcb:
    def __init__(self, problem, per_rank, alpha=0.2, regularization=1.0):
        self.per_rank, self.alpha, self.slate_size = per_rank, alpha, problem.slate_size
        self.ridge = DenseRidge(
            (self.slate_size if per_rank else 1, problem.n_items), problem.context_width, regularization
        )

    def scores(self, obs):
        scores = self.ridge.optimistic(obs["contexts"].astype(float).mean(axis=1), self.alpha)
        return np.broadcast_to(scores, (self.slate_size, scores.shape[1]))

    def update(self, obs, slate, feedback):
        for k in np.flatnonzero(feedback.shown):
            x = obs["contexts"][slate[k]].astype(float).mean(axis=0)
            self.ridge.add((k * self.per_rank, slate[k]), x, feedback.clicks[k])


def pair(name, problem, **settings):
    utilities = {"mou-ucb": DenseMouUcb, "mou-ucb-centred": DenseCentredMouUcb}
    dense = utilities.get(name, partial(DenseLinUcb, per_rank=name != "linucb"))(problem, **settings)
    return make_agent(name, problem, seed=0, **settings), dense


RIDGE_AGENTS = ["mou-ucb", "mou-ucb-centred", "linucb", "ranked-linucb"]


@pytest.mark.parametrize("name", RIDGE_AGENTS)
@given(
    seed=st.integers(0, 999),
    n_items=st.integers(3, 150),
    n_objectives=st.integers(1, 12),
    widths=st.tuples(st.integers(1, 15), st.integers(1, 15)),
    split=st.booleans(),
    alpha=st.sampled_from([0, 0.2, 2]),
    regularization=st.sampled_from([0.1, 1, 5]),
)
def test_scores_match_at_any_shape(name, seed, n_items, n_objectives, widths, split, alpha, regularization):
    rng = np.random.default_rng(seed)
    problem = random_problem(rng, n_items=n_items, n_objectives=n_objectives, widths=widths, split=split)
    agent, dense = pair(name, problem, alpha=alpha, regularization=regularization)
    for _ in range(25):
        trial = random_trial(rng, problem)
        agent.update(*trial)
        dense.update(*trial)
    obs = random_trial(rng, problem)[0]
    np.testing.assert_allclose(agent.scores(obs), dense.scores(obs), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("name", RIDGE_AGENTS)
def test_each_rank_takes_the_references_best_remaining_item(name):
    env = small_env(repeat_clicks=False)
    agent, dense = pair(name, env.unwrapped.problem)
    obs = env.reset(seed=0)[0]
    for _ in range(150):
        slate, left = agent.act(obs), obs["available"].astype(bool)
        for row, item in zip(dense.scores(obs), slate, strict=True):
            assert left[item] and row[item] > row[left].max() - 1e-6
            left[item] = False
        next_obs, *_, info = env.step(slate)
        agent.update(obs, slate, Feedback.from_info(info))
        dense.update(obs, slate, Feedback.from_info(info))
        obs = next_obs


@pytest.mark.parametrize("name", ["mou-ucb", "linucb"])
def test_scores_match_after_100_000_updates_with_constant_and_collinear_columns(name):
    rng = np.random.default_rng(0)
    problem = random_problem(rng, n_users=6, n_items=3, slate_size=1, widths=(6, 4))
    for context in (problem.user_context, problem.item_context):
        context[..., 0], context[..., 1], context[..., 2] = 0.2, 0, 2 * context[..., 3]
    agent, dense = pair(name, problem)
    trials = [random_trial(rng, problem) for _ in range(500)]
    for number in rng.integers(500, size=100_000):
        agent.update(*trials[number])
        dense.update(*trials[number])
    for obs, _, _ in trials[:20]:
        np.testing.assert_allclose(agent.scores(obs), dense.scores(obs), atol=1e-5)


def test_linucb_matches_mabwiser():
    from mabwiser.mab import MAB, LearningPolicy

    rng = np.random.default_rng(0)
    problem = random_problem(rng, n_objectives=1)
    agent, theirs = make_agent("linucb", problem), MAB(list(range(9)), LearningPolicy.LinUCB(alpha=0.2, l2_lambda=1))
    rows = []
    for _ in range(60):
        obs, slate, feedback = trial = random_trial(rng, problem)
        agent.update(*trial)
        rows += [
            (slate[k], int(feedback.clicks[k]), obs["contexts"][slate[k], 0]) for k in np.flatnonzero(feedback.shown)
        ]
    theirs.fit(*(np.array(column) for column in zip(*rows, strict=True)))
    expected = [theirs.predict_expectations(obs["contexts"][item])[item] for item in range(9)]
    np.testing.assert_allclose(agent.scores(obs)[0], expected, atol=1e-5)


def test_mou_ucb_ablations():
    rng = np.random.default_rng(0)
    problem = random_problem(rng)
    frozen, mean = (make_agent("mou-ucb", problem, utility=each) for each in ("frozen", "mean"))
    for _ in range(40):
        trial = random_trial(rng, problem)
        frozen.update(*trial)
        mean.update(*trial)
    assert not frozen.utility_weights().any()
    assert mean.utility_weights().all() and np.ptp(mean.utility_weights(), axis=1).max() < 1e-12


@pytest.mark.parametrize("split", [True, False])
def test_shared_lints_keeps_the_exact_posterior(split):
    rng = np.random.default_rng(0)
    problem = random_problem(rng, split=split)
    agent = make_agent("shared-lints", problem, regularization=2.0)

    dense = DenseRidge((), len(agent.theta), 2.0)
    for _ in range(80):
        obs, slate, feedback = trial = random_trial(rng, problem)
        agent.update(*trial)
        for k in np.flatnonzero(feedback.shown):
            dense.add((), shared_features(problem, obs)[slate[k]], feedback.clicks[k])
    np.testing.assert_allclose(
        agent.scores(obs)[0], shared_features(problem, obs) @ np.linalg.solve(dense.m, dense.b), atol=1e-5
    )
    np.testing.assert_allclose(agent.root.T @ agent.root, np.linalg.inv(dense.m), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_pucb1_draws_uniformly_from_the_pareto_front(seed):
    rng = np.random.default_rng(seed)
    problem = random_problem(rng, n_items=25, slate_size=1)
    agent, sums, counts = make_agent("ranked-pucb1", problem, seed=0, alpha=0.1), np.zeros((25, 3)), np.zeros(25)
    for _ in range(150):
        obs, _, feedback = random_trial(rng, problem)
        assert counts[slate := agent.act(obs)] == 0 or counts.all()  # each item once, first
        agent.update(obs, slate, feedback)
        sums[slate] += feedback.aspect_rewards
        counts[slate] += feedback.shown
    bounds = sums / counts[:, None] + 0.1 * np.sqrt(2 * np.log(counts.sum() * 75**0.25) / counts)[:, None]
    front = {a for a in range(25) if not ((bounds >= bounds[a]).all(axis=1) & (bounds > bounds[a]).any(axis=1)).any()}
    drawn = Counter(int(agent.act(obs)[0]) for _ in range(2000))
    assert set(drawn) == front
    assert len(front) == 1 or chisquare(list(drawn.values())).pvalue > 1e-3


def test_epsilon_greedy_explores_at_its_rate():
    problem = random_problem(np.random.default_rng(0), n_items=10, n_objectives=1, slate_size=1)
    agent, obs = (
        make_agent("ranked-epsilon-greedy", problem, seed=0, epsilon=0.3),
        {"user": 0, "available": np.ones(10)},
    )
    agent.update(obs, [7], Feedback([1], [[1.0]], [1], [1]))
    assert np.mean([agent.act(obs)[0] == 7 for _ in range(4000)]) == pytest.approx(0.7 + 0.3 / 10, abs=0.02)


def test_epsilon_greedy_and_pucb1_score_by_their_equations():
    problem = random_problem(rng := np.random.default_rng(0), n_items=4)
    greedy, pucb1 = (make_agent(name, problem) for name in ("ranked-epsilon-greedy", "ranked-pucb1"))
    counts, clicks, rewards = np.zeros((3, 3, 4))
    for _ in range(60):
        obs, slate, feedback = trial = random_trial(rng, problem)
        greedy.update(*trial)
        pucb1.update(*trial)
        counts[range(3), slate] += feedback.shown
        clicks[range(3), slate] += feedback.clicks
        rewards[range(3), slate] += feedback.aspect_rewards.mean(axis=1)
    bonus = np.sqrt(2 * np.log(counts.sum(axis=1, keepdims=True) * 12**0.25) / counts)
    np.testing.assert_allclose(greedy.scores(obs), clicks / counts, rtol=1e-6)
    np.testing.assert_allclose(pucb1.scores(obs), rewards / counts + bonus, rtol=1e-6)


def test_popularity_puts_past_clicks_first_and_past_misses_last():
    problem = Problem(user_ids="uv", item_ids="abcd", objectives="x", slate_size=4, context_width=1)
    history = History(np.arange(2, 8), [0, 0, 0, 1, 1, 2], np.ones(6), np.ones((6, 1)), np.ones(6, bool))
    agent = make_agent("popularity", dataclasses.replace(problem, history=history), click_weight=2.5)
    first, second = ({"user": user, "available": np.ones(4)} for user in (0, 1))
    assert list(agent.act(first)) == [0, 1, 2, 3]
    for _ in range(2):  # the same user's second click adds no popularity
        agent.update(first, [3, 0, 1, 2], Feedback([1, 0, 0, 0], np.zeros((4, 1)), [0] * 4, [1, 1, 0, 0]))
    assert list(agent.act(first)) == [3, 1, 2, 0]
    assert list(agent.act(second)) == [0, 3, 1, 2]


@given(seed=st.integers(0, 999), n_items=st.integers(6, 300), shared=st.booleans())
def test_choose_is_greedy_rank_by_rank(seed, n_items, shared):
    rng = np.random.default_rng(seed)
    scores = rng.choice([-np.inf, -1, 0, 0.5, 2, np.inf], (1 if shared else 6, n_items))
    left = rng.random(n_items) < rng.random()
    slate = choose(scores, left.astype(np.int8), rng.random(6))
    assert len(set(slate)) == 6
    for row, item in zip(np.broadcast_to(scores, (6, n_items)), slate, strict=True):
        assert not left.any() or (left[item] and row[item] == row[left].max())
        left[item] = False


def test_ties_break_uniformly():
    rng, scores = np.random.default_rng(0), np.zeros((1, 200))
    scores[0, tied := [3, 4, 63, 64, 199]] = 1
    drawn = Counter(int(choose(scores, np.ones(200, np.int8), rng.random(1))[0]) for _ in range(3000))
    assert sorted(drawn) == tied and chisquare(list(drawn.values())).pvalue > 1e-3


def test_the_vector_logistic_is_within_a_millionth():
    logits = np.append(np.linspace(-30, 30, 5001), [-1e9, 1e9]).astype(np.float32)
    np.testing.assert_allclose([logistic32(each) for each in logits], expit(logits), atol=1e-6, rtol=0)
