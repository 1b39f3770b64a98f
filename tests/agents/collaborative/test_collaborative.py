import dataclasses

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import LINEAR_ID, RATINGS_ID, TRADEOFF_ID, random_problem, small_env
from scipy.special import expit

from mocrb import Feedback, History
from mocrb.agents import Ranker, make_agent
from mocrb.agents.collaborative.click_model import CLICKED, click_if_examined
from mocrb.agents.collaborative.interactions import Interactions
from mocrb.agents.collaborative.logistic import DRIFT_FLOOR
from mocrb.agents.collaborative.model import parts
from mocrb.agents.estimators.svd import RANK, singular_vectors
from mocrb.ratings import load_ratings
from mocrb.runner import metrics, run


def trained(env, name="collaborative", **settings):
    agent = make_agent(name, env.unwrapped.problem, 0, **settings)
    return agent, metrics(run(env, agent))


@pytest.mark.parametrize("repeat_clicks", [True, False])
def test_it_beats_popularity_on_the_real_table(data_dir, repeat_clicks):
    options = {"observation": "compact", "repeat_clicks": repeat_clicks, "trials": 3000, "embeddings": False}
    env = gym.make(RATINGS_ID, data="tripadvisor", **options)
    assert trained(env)[1]["ctr"] > 1.2 * trained(env, "popularity")[1]["ctr"]


@pytest.mark.parametrize("monotone", [False, True])
def test_it_recovers_users_weights(monotone):
    env = gym.make(LINEAR_ID, observation="compact", monotone=monotone, n_users=20, trials=2500)
    agent, measured = trained(env)
    assert measured["cosine"] > 0.9 and measured["regret"] < trained(env, "mou-ucb")[1]["regret"] / 2
    assert agent.model.click_model.persistence in (0, 0.05)  # each visit is a fresh draw


@pytest.mark.parametrize("decay", [0, 0.5, 1])
def test_it_learns_that_clicks_repeat_and_how_much_position_matters(decay):
    agent, _ = trained(small_env(click_model="position", position_decay=decay, trials=2000))
    assert (agent.model.click_model.persistence, agent.model.click_model.decay) == (1, decay)


def test_it_learns_that_clicks_do_not_repeat():
    problem = random_problem(rng := np.random.default_rng(0), n_users=30, n_items=60)
    agent, likes, repeats = make_agent("collaborative", problem, 0), rng.random((30, 60)) < 0.3, []
    clicked = np.zeros_like(likes)
    for user in rng.integers(30, size=300):  # a clicked item stays available, and is never clicked again
        slate = agent.act(obs := {"user": user, "user_context": problem.user_context[user], "available": np.ones(60)})
        repeats.append(clicked[user, slate].sum())
        clicks = likes[user, slate] & ~clicked[user, slate]
        clicked[user, slate] |= clicks
        agent.update(obs, slate, Feedback(clicks, np.zeros((3, 3)), np.zeros(3), np.ones(3)))
    assert agent.model.click_model.persistence == -1 and sum(repeats[:100]) > 0 == sum(repeats[100:])


def test_the_memory_of_a_pair_is_bayes_rule():
    assert click_if_examined(0.2, 0.5, 1.0)[0] == pytest.approx(0.2 * 0.5 / (0.2 * 0.5 + 0.8))
    assert [click_if_examined(0.2, CLICKED, each)[0] for each in (1.0, 0.0, -1.0)] == [1, 0.2, 0]
    for unseen in (CLICKED, 0.3, 1.0):
        above, below = (click_if_examined(expit(-1 + step), unseen, 0.6)[0] for step in (1e-6, -1e-6))
        assert click_if_examined(expit(-1), unseen, 0.6)[1] == pytest.approx((above - below) / 2e-6)


@pytest.mark.parametrize("shape", [(60, 90), (90, 60), (500, 450)])
def test_factors_are_the_singular_vectors(shape):
    rng = np.random.default_rng(0)
    same_region = np.arange(shape[0])[:, None] % 4 == np.arange(shape[1]) % 4
    graph = (rng.random(shape) < np.where(same_region, 0.5, 0.05)).astype(float)
    scale = 1 / np.sqrt(graph.sum(axis=0) + 3)
    expected = np.linalg.svd(graph * scale / np.sqrt(graph.sum(axis=1) + 5)[:, None])[2][1:4].T * scale[:, None]
    factors = singular_vectors(scipy.sparse.csr_array(graph))
    assert factors.shape == (shape[1], RANK) and np.allclose(np.abs(factors[:, :3]), np.abs(expected), atol=1e-4)


def test_an_explanation_adds_up_and_names_the_item_behind_it():
    # User 0 rated items 0 and 5. Others who rated 0 rated 1 too, and those who rated 5 rated 6.
    users, items = np.repeat([0, 4, 5, 6, 7, 8, 9], 2), np.array([0, 5, *[0, 1] * 3, *[5, 6] * 3])
    history = History(
        users, items, np.ones(14), np.where(items == 1, 1.0, 0.6)[:, None].repeat(3, 1), np.ones(14, bool)
    )
    problem = dataclasses.replace(random_problem(np.random.default_rng(0)), history=history)
    ranker = Ranker(make_agent("collaborative", problem, 0, exploration=0))
    ranking, why = ranker.rank("0"), ranker.explain("0", "1")
    assert set(ranking.items[:2]) == {"1", "6"} and why.because[0] == "0" and ranker.explain("0", "6").because[0] == "5"
    assert expit(sum(why.logits.values())) == pytest.approx(ranking.scores[ranking.items.index("1")], rel=1e-3)
    assert why.aspect_rewards["0"] > ranker.explain("0", "6").aspect_rewards["0"] and list(why.weights) == [
        "0",
        "1",
        "2",
    ]
    ranker.feedback("0", ["1"], clicked=["1"])
    assert ranker.explain("0", "1").clicked_before and not why.clicked_before


def test_clicks_join_the_graph_once_they_are_many():
    problem = random_problem(np.random.default_rng(0), n_users=70)
    agent, clicks = make_agent("collaborative", problem, 0), Feedback([1, 0, 0], np.zeros((3, 3)), [0, 0, 0], [1, 0, 0])
    visits, lifts = [{"user": user, "user_context": problem.user_context[user]} for user in range(70)], []
    for obs in visits[:64]:
        agent.update(obs, [5, 0, 1], clicks)
        lifts.append(
            agent.explain(visits[-1], 5).logits["popularity"] - agent.explain(visits[-1], 6).logits["popularity"]
        )
    assert not any(lifts[:-1]) and lifts[-1] > 0.5


def test_a_newcomer_is_not_taken_for_a_user_of_the_history():
    history = History([0, 4], [0, 1], np.ones(2), np.ones((2, 3)), np.ones(2, bool))  # four users are scored
    interactions = Interactions(dataclasses.replace(random_problem(np.random.default_rng(0)), history=history))
    interactions.add(4, 2)
    interactions.n_fitted = 1
    assert np.array(interactions.graph().nonzero()).T.tolist() == [[0, 0], [4, 1], [5, 2]]


def test_attributes_tell_it_about_items_that_it_has_not_tried():
    rng = np.random.default_rng(0)
    pairs = [(user, item) for user in range(100) for item in rng.choice(400, 20, replace=False)]
    table = pd.DataFrame(pairs, columns=["user", "item"]).assign(overall=lambda f: 1 + 4 * (f["item"] % 5 == 0), food=3)
    pools = pd.DataFrame({"item": range(400), "pool": np.arange(400) % 5 == 0})
    table.loc[rng.random(len(table)) < 0.02, "overall"] = 3
    ratings = load_ratings(table, aspects=["food"], item_attributes=pools)
    env = gym.make(RATINGS_ID, data=ratings, observation="compact", repeat_clicks=False, trials=400, embeddings=False)
    assert trained(env)[1]["ctr"] > 1.1 * trained(env, without="contexts")[1]["ctr"]


def work_of_each_part(agent):
    """How much each part has learned, or moves the scores."""
    model = agent.model
    visits = [{"user": user, "user_context": agent.problem.user_context[user]} for user in range(4)]
    logits = [agent.explain(obs, item).logits for obs in visits for item in model.all_items]
    work = {part: sum(abs(each[part]) for each in logits) for part in logits[0]}
    with_memory = np.array(list(map(agent.item_scores, visits)))
    model.click_model.exposures.tables.clear()
    return work | {
        "user-weights": np.ptp(agent.utility_weights(), axis=0).sum(),
        "item-residuals": work["item residual"],
        "feedback-graph": len(model.interactions.clicks),
        "memory": np.abs(with_memory - list(map(agent.item_scores, visits))).sum(),
        "habits": float((model.click_model.persistence, model.click_model.decay) != (0.15, 1)),
    }


IDLE_PARTS = {
    "contexts",
    "signed-regression",
    "content",
    "demographics",
    "fatigue",
    "trend",
    "transitions",
}  # by default, and without attributes


@pytest.mark.parametrize("part", [part for part in parts() if part not in IDLE_PARTS])
def test_an_ablation_takes_out_its_part_alone(part):
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((200, 30)) < rng.uniform(0.3, 0.8, (200, 1)))
    stars = dict(zip(("overall", "food", "view"), rng.integers(1, 6, (3, len(users))), strict=True))
    dense = pd.DataFrame({"user": users, "item": items} | stars)
    work = work_of_each_part(trained(small_env(data=dense, embeddings=False), without=part)[0])
    idle = {each for each in parts() if not work.get(each)}
    assert idle == {part, *IDLE_PARTS} | ({"user-weights"} if part == "aspects" else set())


@pytest.mark.parametrize("options", [{}, {"utility": "chebyshev"}, {"drift": "sudden"}])
def test_it_has_the_least_regret_where_objectives_conflict(options):
    env = small_env(TRADEOFF_ID, trials=1200, **options)
    rivals = [trained(env, name)[1]["regret"] for name in ("mou-ucb-centred", "shared-lints")]
    assert trained(env)[1]["regret"] < 0.7 * min(rivals)


def test_it_allows_for_drift_only_where_users_drift():
    drifts = [
        trained(small_env(TRADEOFF_ID, trials=1500, drift=each))[0].model.logistic.drift for each in ("none", "slow")
    ]
    assert drifts[0] < DRIFT_FLOOR < drifts[1]


def test_stated_preferences_save_it_from_learning_them():
    hidden, stated = (small_env(TRADEOFF_ID, n_users=100, preferences=each) for each in ("hidden", "stated"))
    assert trained(stated)[1]["regret"] < 0.6 * trained(hidden)[1]["regret"]


def test_contexts_predict_rewards_only_where_they_bear_on_them():
    worlds = small_env(LINEAR_ID, trials=1000), small_env(TRADEOFF_ID, trials=1000)
    assert [trained(env)[0].model.aspects.ridge_lead > 0 for env in worlds] == [True, False]
