"""`slateq`, and `ppo` with a discount, in a world whose values can be worked out by hand."""

import itertools

import numpy as np
import pytest
from helpers import RETENTION_ID, make, random_problem, random_trial, same_state, small_env

from mocrb import Feedback, InputError, Problem
from mocrb.agents import make_agent
from mocrb.runner import run

# The user takes the one item that is shown with probability 0.8. The bait earns 2 and drives them away. The other earns
# 1, and after it or after nothing they return with probability 0.9.
BAIT, FAIR = 0, 1
CONTEXTS = {"user_context": np.ones((1, 1, 1), np.float32), "item_context": np.array([[[1.0]], [[-1.0]]], np.float32)}
PROBLEM = Problem(
    user_ids=["u"], item_ids=["bait", "fair"], objectives=["x"], slate_size=1, context_width=2, **CONTEXTS
)


def visit(number):
    offer = {"available": np.ones(2), "candidates": np.arange(2), "prices": np.array([2.0, 1.0])}
    return offer | {"user": 0, "user_context": PROBLEM.user_context[0], "visit": number}


def teach(agent, trials, choose):
    rng, number = np.random.default_rng(0), 0
    for _ in range(trials):
        slate, clicks = choose(visit(number), rng), rng.random(1) < 0.8
        agent.update(visit(number), slate, Feedback(clicks, np.zeros((1, 1)), [False], [True]))
        number = 0 if (clicks[0] and slate[0] == BAIT) or rng.random() > 0.9 else number + 1


@pytest.mark.parametrize(("gamma", "best"), [(0.9, FAIR), (0.0, BAIT)])
def test_slateq_learns_the_values_of_the_best_policy_from_random_lists(gamma, best):
    agent = make_agent("slateq", PROBLEM, 0, gamma=gamma, train_every=12, target_rate=0.3, learning_rate=0.001)
    teach(agent, 2400 if gamma else 600, lambda obs, rng: rng.integers(2, size=1))
    later = gamma * 0.9 * 0.8 / (1 - gamma * 0.9)  # V = 0.8 + gamma 0.9 V
    [attractions], [values], [null_value], _ = agent.learner.predict(
        *(each[None] for each in agent._describe(visit(0), np.arange(2)))
    )
    assert [*values, null_value] == pytest.approx([2, 1 + later, later], abs=0.45) and agent.act(visit(0)) == [best]
    assert attractions / (1 + attractions) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(("gamma", "best"), [(0.95, FAIR), (0.0, BAIT)])
def test_ppo_with_a_discount_gives_up_the_bait(gamma, best):
    agent = make_agent("ppo", PROBLEM, 0, gamma=gamma, n_steps=128, batch_size=128, learning_rate=0.01)
    teach(agent, 2560 if gamma else 640, lambda obs, rng: agent.act(obs))
    scores = agent.scores(visit(0))[0]
    assert scores[best] > scores[1 - best] + 1


def test_slateq_shows_the_list_that_its_own_model_values_most():
    env = small_env(RETENTION_ID, slate_size=3, candidates=6, trials=400)
    run(env, agent := make_agent("slateq", env.unwrapped.problem, 0, learning_rate=0.01, target_rate=1))
    for seed in range(10):
        items = np.sort((obs := env.reset(seed=seed)[0])["candidates"])
        [odds], [values], [null_value], looks = agent.learner.predict(
            *(each[None] for each in agent._describe(obs, items))
        )
        lists = np.array(list(itertools.permutations(range(6), 3)))
        worths = (null_value + (odds * values)[lists] @ looks) / (1 + odds[lists] @ looks)
        assert list(agent.act(obs)) == list(items[lists[worths.argmax()]]) and looks[0] > looks[2]


def test_the_buffer_pairs_each_visit_with_the_next_also_once_it_is_full():
    replay = make_agent("slateq", PROBLEM, 0, buffer_size=5).replay
    for number in range(13):
        replay.add(np.full(2, number), np.zeros((2, 5)), [True], [False], True)
    visits, successors = replay.sample(200)
    assert set(visits.state[:, 0]) == {8, 9, 10, 11} and (successors.state == visits.state + 1).all()


@pytest.mark.parametrize("name", ["slateq", "ppo"])
@pytest.mark.parametrize(
    "bad", [{"prices": [1.0]}, {"candidates": [0], "prices": [np.nan]}, {"candidates": [99], "prices": [1]}]
)
def test_bad_prices_are_refused_and_change_nothing(name, bad):
    problem = random_problem(rng := np.random.default_rng(0))
    (obs, slate, feedback), agent = random_trial(rng, problem), make(name, problem)
    with pytest.raises(InputError, match="prices"):
        agent.update(obs | bad, slate, feedback)
    assert same_state(agent, make(name, problem))
