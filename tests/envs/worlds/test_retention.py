"""`RetentionRanking-v0` against plain readings of its specification."""

import itertools
import warnings

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import LINEAR_ID, RETENTION_ID, SMALL, small_env
from scipy import stats
from scipy.special import expit, softmax

from benchmarks.retention_rules import FixedBlend
from mocrb import InputError
from mocrb.assortment import best_assortment
from mocrb.envs import episode_returns
from mocrb.envs.worlds.planning import Oracle


def make(**options):
    return gym.make(RETENTION_ID, data=SMALL, embeddings=False, disable_env_checker=True, **options)


def public_scales(problem):
    """The hotels' standardised mean ratings, and the function that standardises, from the history alone."""
    history = pd.DataFrame(problem.history.aspects).groupby(problem.history.items)
    mean = history.mean().mean().to_numpy()
    deviation = np.sqrt(history.apply(lambda ratings: ((ratings - mean) ** 2).mean()).mean().to_numpy())
    return (history.mean().to_numpy() - mean) / deviation, lambda ratings: (ratings - mean) / deviation


def assert_calibrated(happened, probabilities):
    """In each third of the probabilities, within four standard errors."""
    for third in np.array_split(np.argsort(probabilities), 3):
        p = probabilities[third]
        assert abs(happened[third].sum() - p.sum()) < 4 * np.sqrt((p * (1 - p)).sum())


OTHER = {"sharpness": 0.8, "position_decay": 2.0, "no_booking_logit": 0.5, "usual_stars": 3.0, "star_noise": 1.0}
OTHER |= {"trust_rate": 0.5, "idle_rate": 0.4, "idle_trust": -1.0, "return_logit": 1.0, "trust_effect": 1.5}
OTHER |= {"price_spread": 0.2, "concentration": 2.0, "price_concentration": 0.5}
DEFAULT = dict(zip(OTHER, (1.5, 1, -0.5, 3.5, 0.5, 0.3, 0.09, -0.5, 2.5, 2.5, 0.5, 0.3, 1), strict=True))


@pytest.mark.parametrize(("given", "o"), [({}, DEFAULT), (OTHER, OTHER)], ids=["default", "other"])
def test_a_visit_follows_the_specification(given, o):
    envs = gym.make_vec(RETENTION_ID, 5000, data=SMALL, embeddings=False, vector_reward=True, **given)
    obs, guests, (means, standardise) = envs.reset(seed=0)[0], envs.episodes.guests, public_scales(envs.problem)
    assert (obs["available"].sum(axis=1) == 20).all() and not guests.trust.any() and not obs["visit"].any()
    assert np.take_along_axis(obs["available"], obs["candidates"], 1).all()
    prices = np.exp(-o["price_spread"] * means[:, -1])
    assert np.allclose(obs["prices"], (prices / prices.mean())[obs["candidates"]])

    weights, history = guests.weights.copy(), envs.problem.history
    shares, others = weights / weights.sum(axis=1, keepdims=True), 3 * o["concentration"]
    assert stats.kstest(shares[:, -1], stats.beta(o["price_concentration"], others).cdf).pvalue > 1e-3
    rest = others - o["concentration"] + o["price_concentration"]
    assert stats.kstest(shares[:, 0], stats.beta(o["concentration"], rest).cdf).pvalue > 1e-3
    squares = pd.DataFrame(standardise(history.aspects) @ weights[:9].T) ** 2
    assert np.allclose(squares.groupby(history.items).mean().mean(), 1)

    guests.trust[:] = trust = np.random.default_rng(0).normal(-0.3, 0.5, 5000)
    envs.action_space.seed(0)
    slates = envs.action_space.sample()
    _, rewards, terminated, truncated, info = envs.step(slates)
    logits = o["sharpness"] * np.einsum("nki,ni->nk", means[slates], weights) - o["position_decay"] * np.log([1, 2, 3])
    probabilities = softmax(np.column_stack([logits, np.full(5000, o["no_booking_logit"])]), axis=1)
    for rank in range(3):
        assert_calibrated(info["clicks"][:, rank], probabilities[:, rank])
    assert info["clicks"].sum(axis=1).max() == 1 and np.array_equal(info["revealed"], info["clicks"])

    booked, stays = info["clicks"].any(axis=1), info["aspect_rewards"].sum(axis=1)
    utility, stars = (standardise(stays) * weights).sum(axis=1), info["stars"]
    assert set(stars[booked]) == {1, 2, 3, 4, 5} and not stars[~booked].any() and not stays[~booked].any()
    for least in (3, 4):
        expected = stats.norm.sf(least - 0.5, o["usual_stars"] + utility, o["star_noise"])
        assert_calibrated(stars[booked] >= least, expected[booked].clip(0.01, 0.99))
    trust += np.where(booked, o["trust_rate"] * (utility - trust), o["idle_rate"] * (o["idle_trust"] - trust))
    assert np.allclose(guests.trust, trust) and not truncated.any()
    assert_calibrated(~terminated, expit(o["return_logit"] + o["trust_effect"] * trust))
    revenue = (info["clicks"] * prices[slates]).sum(axis=1) / prices.mean()
    assert np.allclose(rewards, np.column_stack([revenue, stars, ~terminated]))


def test_a_stay_is_a_held_out_review_of_its_hotel():
    env, seen = make(return_logit=50, max_visits=2000), {}
    obs, history = env.reset(seed=0)[0], env.unwrapped.problem.history
    for _ in range(2000):
        slate = obs["candidates"][:3]
        obs, _, terminated, _, info = env.step(slate)
        for hotel, stay in zip(slate[info["clicks"]], info["aspect_rewards"][info["clicks"]], strict=True):
            seen.setdefault(hotel, set()).add(tuple(stay[:-1]))
    assert terminated and obs["visit"] == 2000 and max(map(len, seen.values())) > 3
    for hotel, stays in seen.items():
        left = list(
            map(tuple, SMALL.unit_aspects[SMALL.items == SMALL.item_ids.index(env.unwrapped.problem.item_ids[hotel])])
        )
        for known in history.aspects[history.items == hotel, :-1]:
            left.remove(tuple(known))
        assert stays <= set(left)


def test_the_observation_follows_from_what_was_revealed():
    """So it cannot hold the weights, the trust or a review that nobody has seen."""
    env = make(return_logit=50, max_visits=30)
    obs, (means, standardise) = env.reset(seed=3)[0], public_scales(env.unwrapped.problem)
    assert obs.keys() == {"user", "available", "user_context", "candidates", "prices", "visit"}
    precision, evidence = np.eye(4) / 0.4**2, np.full(4, 1.5 / 4) / 0.4**2
    lead, recent, misses = np.zeros(4), 0, 0
    for visit in range(1, 31):
        slate = obs["candidates"][:3]
        obs, _, _, _, info = env.step(slate)
        misses = 0.7 * misses + 0.3 * (not info["clicks"].any())
        for rank in np.flatnonzero(info["clicks"]):
            stay, stars = standardise(info["aspect_rewards"][rank]), info["stars"] - 3.5
            precision, evidence = precision + np.outer(stay, stay) / 0.4, evidence + stay * stars / 0.4
            lead, recent = (
                0.9 * lead + 0.3 * (means[slate[rank]] - means[slate].mean(axis=0)),
                0.7 * recent + 0.3 * stars,
            )
        regression = np.linalg.solve(precision, evidence), np.sqrt(np.linalg.inv(precision).diagonal())
        columns = np.broadcast_arrays(*regression, lead, recent, misses, visit / 30, np.log1p(visit) / np.log(31))
        assert np.allclose(obs["user_context"], np.column_stack(columns), atol=1e-4) and obs["visit"] == visit
    assert info.keys() == {"clicks", "aspect_rewards", "revealed", "shown", "stars"} and 0 < misses < 1


def test_only_distinct_candidates_are_shown_and_discovery_withdraws_bookings():
    env = make(repeat_clicks=False, return_logit=50, no_booking_logit=-50, candidates=1000)
    first, second = env.reset(seed=0)[0]["candidates"][:2]
    obs, reward, *_, info = env.step([first] * 3)
    assert list(info["shown"]) == list(info["clicks"]) == [True, False, False] and reward > 0
    assert list(np.flatnonzero(obs["available"] == 0)) == [first]
    assert list(env.step([first, second, first])[4]["clicks"]) == [False, True, False]
    assert env.reset()[0]["available"].all()


def test_gymnasiums_checker_passes_and_bad_options_are_named():
    with warnings.catch_warnings(action="error"):
        check_env(make(observation="full").unwrapped)
    assert "MODELLED" in make().unwrapped.world.name and "MODELLED" in make().unwrapped.world.caveats[0]
    for name, value in {"candidates": 2, "click_model": "cascade", "trust_rate": 2, "max_visits": 0}.items():
        with pytest.raises(InputError, match=name):
            make(**{name: value})


def test_the_best_assortment_is_the_best_of_all_lists():
    rng = np.random.default_rng(0)
    for n_items in [1, 2, *[6] * 60]:
        attractions, values, null, looks = (
            rng.lognormal(0, 2, n_items),
            rng.normal(size=n_items),
            rng.normal(),
            [1, 0.5, 0.4],
        )
        lists = map(list, itertools.permutations(range(n_items), min(n_items, 3)))
        odds = {tuple(each): attractions[each] * looks[: len(each)] for each in lists}
        worths = {each: (null + mass @ values[list(each)]) / (1 + mass.sum()) for each, mass in odds.items()}
        worth = best_assortment(attractions, values, null, np.array(looks), slate := np.zeros(3, np.int64))
        assert worth == pytest.approx(max(worths.values())) == worths[tuple(slate[:n_items])]


@pytest.mark.parametrize("data", ["simulated", "tripadvisor"])
def test_planning_earns_twice_the_myopic_return_and_more_than_any_fixed_blend(data, request):
    if data == "tripadvisor":
        request.getfixturevalue("data_dir")
    env = gym.make(RETENTION_ID, data=data, embeddings=False).unwrapped
    planned, myopic = (episode_returns(env, Oracle(env, gamma).act, 150) for gamma in (1, 0))
    assert planned.mean() > 2 * myopic.mean()
    for blend in (0.7, 1.5, 3):  # around the best, which `python -m benchmarks.retention` searches for
        blended = episode_returns(env, FixedBlend(env, blend, 0.0).act, 150)
        assert planned.mean() > 1.1 * blended.mean() and stats.ttest_rel(planned, blended).pvalue < 0.01


def test_the_plan_foresees_what_the_oracle_then_earns():
    env, foreseen = make(max_visits=6, return_logit=1.0, vector_reward=True).unwrapped, []
    oracle = Oracle(env, gamma=0.9, weights=(1, 0.5, 2), samples=10)

    def act(obs):
        slate = oracle.act(obs)
        if obs["visit"] == 1:  # what the plan expected at this trust, before it was known that the guest returns
            trust = env.episodes.guests.trust[0]
            ahead = np.interp(trust, np.linspace(-2, 2, 17), oracle.to_come[0]) / expit(1 + 2.5 * trust)
            foreseen.append(ahead - 2)
        return slate

    env.reset(seed=0)
    earned = []
    for _ in range(600):
        obs, ended, rewards = env.reset()[0], False, []
        while not ended:
            obs, reward, ended, _, _ = env.step(act(obs))
            rewards.append(reward @ (1, 0.5, 2) * 0.9 ** len(rewards))
        earned += [sum(rewards[1:])] * (len(rewards) > 1)
    assert np.mean(earned) == pytest.approx(np.mean(foreseen), rel=0.05)


def test_the_pareto_front_trades_revenue_for_stars():
    env = make(max_visits=12).unwrapped
    before = env.reset(seed=0)[0]
    front = np.array(env.pareto_front(weights=[(1, 0, 0), (0, 1, 0), (-1, -1, -1)], episodes=80))
    assert front.shape == (2, 3) and front[0, 0] > 1.2 * front[1, 0] and front[1, 1] > 1.2 * front[0, 1]
    assert np.array_equal(env.observe()["candidates"], before["candidates"])
    assert all(each[2] <= 1 for each in env.pareto_front(gamma=0, episodes=3))
    for bad in ({"gamma": 2}, {"weights": [1, 2]}, {"episodes": 0}):
        with pytest.raises(InputError, match=next(iter(bad))):
            env.pareto_front(**bad)
    with pytest.raises(InputError, match="RetentionRanking"):
        small_env(LINEAR_ID).unwrapped.pareto_front()
