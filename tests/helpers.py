"""Small tables and environments for the tests."""

import dataclasses

import gymnasium as gym
import numpy as np
import pandas as pd

from mocrb import Feedback, History, Problem
from mocrb.agents import make_agent
from mocrb.ratings import load_ratings
from mocrb.ratings.sources.simulated import simulate_ratings
from mocrb.ratings.sources.simulated_panel import simulate_panel

RATINGS_ID, LINEAR_ID, TRADEOFF_ID = "TripAdvisorRanking-v0", "LinearUtilityRanking-v0", "TradeoffRanking-v0"
CHOICE_ID, RETENTION_ID = "ChoiceRanking-v0", "RetentionRanking-v0"
QUICK = {
    "ppo": {"n_steps": 32, "batch_size": 16},
    "neural-linear": {"train_every": 32, "train_steps": 3, "buffer_size": 300},
    "slateq": {"batch_size": 8, "buffer_size": 120},
}
SMALL = simulate_ratings(n_users=30, n_items=80, n_ratings=400, n_aspects=3)


SMALL_WORLDS = {
    RATINGS_ID: {"data": SMALL},
    LINEAR_ID: {"n_users": 8, "n_items": 40, "n_objectives": 3},
    TRADEOFF_ID: {"data": SMALL, "n_users": 8, "candidates": 20},
    CHOICE_ID: {"data": simulate_panel(n_users=30, n_tasks=10, n_alternatives=5)},
    RETENTION_ID: {"data": SMALL, "embeddings": False},
}


def small_env(env_id=RATINGS_ID, **options):
    return gym.make(env_id, **SMALL_WORLDS[env_id] | {"slate_size": 4, "trials": 300} | options)


def twins_env(stars, **options):
    """Two users who both gave the item with index i `stars[i]` overall and for food, and 1 for the view."""

    def make(names):
        rows = [(user, item, each) for user in "uv" for item, each in zip(names, stars, strict=False)]
        rows += [("u", "y", 5), ("v", "z", 5)]  # a history, so that none of the rest is moved there
        table = pd.DataFrame([(*row, row[2], 1) for row in rows], columns=["user", "item", "overall", "food", "view"])
        ratings = load_ratings(table, aspects=["food", "view"], min_user_ratings=3, scale=(1, 5))
        return gym.make(RATINGS_ID, data=ratings, embeddings=False, **options)

    return make(make("abcdefgh").unwrapped.problem.item_ids)  # the first tells the order of the ids


def as_frame(ratings):
    ids = {"user": np.array(ratings.user_ids)[ratings.users], "item": np.array(ratings.item_ids)[ratings.items]}
    return pd.DataFrame(
        ids | {"overall": ratings.overall} | dict(zip(ratings.objectives, ratings.aspects.T, strict=True))
    )


def make(name, problem, seed=0):
    """A built-in agent that trains within a short test."""
    return make_agent(name, problem, seed=seed, **QUICK.get(name, {}))


def play(env, agent, trials, seed=0):
    """The plain loop of the README. Returns the lists, and the observation that waits."""
    obs, slates = env.reset(seed=seed)[0], []
    for _ in range(trials):
        slates.append(agent.act(obs))
        next_obs, _, _, _, info = env.step(slates[-1])
        agent.update(obs, slates[-1], Feedback.from_info(info))
        obs = next_obs
    return np.array(slates), obs


def same_state(first, second):
    first, second = first.state(), second.state()
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def random_problem(rng, n_users=4, n_items=9, n_objectives=3, slate_size=3, widths=(4, 3), split=True):
    contexts = {
        "user_context": rng.normal(0, 0.3, (n_users, n_objectives, widths[0])).astype(np.float32),
        "item_context": rng.normal(0, 0.3, (n_items, n_objectives, widths[1])).astype(np.float32),
    }
    return Problem(
        user_ids=range(n_users),
        item_ids=range(n_items),
        objectives=range(n_objectives),
        slate_size=slate_size,
        context_width=sum(widths),
        **contexts if split else {},
    )


def with_history(problem, x):
    """Each entry of the users x items matrix `x` as a liked rating."""
    users, items = x.nonzero()
    ones = np.ones(len(users))
    return dataclasses.replace(problem, history=History(users, items, ones, np.outer(ones, [1, 1, 1]), ones > 0))


def random_trial(rng, problem):
    """An observation, a list and feedback that owe nothing to the library's environments."""
    n_items, n_objectives, slate_size = problem.n_items, problem.n_objectives, problem.slate_size
    user = int(rng.integers(problem.n_users))
    obs = {"user": user, "available": np.ones(n_items, np.int8)}
    if problem.item_context is None:
        obs["contexts"] = rng.normal(0, 0.3, (n_items, n_objectives, problem.context_width))
    else:
        obs["user_context"] = own = problem.user_context[user]
        obs["contexts"] = np.concatenate([np.broadcast_to(own, (n_items, *own.shape)), problem.item_context], axis=-1)
    shown = rng.random(slate_size) < 0.9
    clicks = shown & (rng.random(slate_size) < 0.4)
    revealed = clicks | shown & (rng.random(slate_size) < 0.3)
    rewards = rng.random((slate_size, n_objectives)) * revealed[:, None]
    return obs, rng.permutation(n_items)[:slate_size], Feedback(clicks, rewards, revealed, shown)


def item_based_trials(rng, agent, x):
    """Teach `ease` or `svd`, and add the clicks to its history `x`.

    Yields the observation, `x` at the last fit, the user's 1 for a past click or -1 for a miss, and all who clicked.
    """
    problem, fitted = agent.problem, x.copy()
    shown, clicked = np.zeros((2, problem.n_users, problem.n_items), bool)
    for _ in range(45):
        obs, slate, feedback = trial = random_trial(rng, problem)
        n_fitted, user = agent.n_fitted, obs["user"]
        agent.update(*trial)
        shown[user, slate[feedback.shown]] = clicked[user, slate[feedback.clicks]] = True
        x[user, slate[feedback.clicks]] = 1
        fitted = fitted if agent.n_fitted == n_fitted else x.copy()
        yield obs, fitted, 2 * clicked[user] - shown[user], clicked
    assert 32 <= agent.n_fitted < clicked.sum()


def shared_features(problem, obs):
    """(A, n): the features that docs/agents.md gives the agents with one model for all items."""
    n, items = problem.n_items, problem.item_context
    if items is None:
        return np.column_stack([obs["contexts"].reshape(n, -1), np.ones(n)])
    user = obs["user_context"].mean(axis=0)
    width = min(len(user), items.shape[-1])
    products = items.mean(axis=1)[:, :width] * user[:width]
    return np.column_stack([items.reshape(n, -1), products, np.tile(user, (n, 1)), np.ones(n)])


def curves(folder):
    """A run's TensorBoard scalars, as TensorBoard's own reader sees them: tag -> [(step, value)]."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    log = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
    return {tag: [(each.step, each.value) for each in log.Scalars(tag)] for tag in log.Tags()["scalars"]}
