"""`Ranker.fit`, and the lists that it gives."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, same_state, small_env
from live_helpers import ASPECTS, TABLE, fitted, scores, traffic
from scipy.special import expit

from mocrb import InputError
from mocrb.agents import Ranker, make_agent


def test_it_knows_every_user_item_and_rating():
    problem = fitted().agent.problem
    history = zip(problem.history.users, problem.history.items, np.round(5 * problem.history.overall), strict=True)
    known = {(problem.user_ids[user], problem.item_ids[item], stars) for user, item, stars in history}
    assert known == set(TABLE[["user", "item", "overall"]].itertuples(index=False, name=None))


def test_overall_ratings_alone_and_numbers_as_ids():
    rows = [(user, item, 5) for user in range(1, 9) for item in ((1, 2), (3, 4))[user % 2]] + [(9, 3, 5)]
    ranker = Ranker.fit(pd.DataFrame(rows, columns=["user", "item", "rating"]), scale=(1, 5))
    assert ranker.rank(9.0).items[0] == "4" and ranker.rank(np.int64(9), [4.0, 3, " 1"]).items == ["4", "1"]
    ranker.feedback(9, [4.0], clicked=[4], rewards={4: [1.0]})
    ranker.add_ratings({"user": 9, "item": 2.0, "rating": 4})
    assert ranker.rank("9").items == ["1"]


def test_fitting_overrules_priors_that_the_table_contradicts():
    """Items 0 to 19 are popular and have the best food, and yet nobody likes them."""
    rng = np.random.default_rng(0)
    rated = [(u, i) for u in range(300) for i in (*rng.choice(20, 8, False), *20 + rng.choice(200, 8, False))]
    table = pd.DataFrame(rated, columns=["user", "item"]).assign(
        overall=lambda f: np.where(f.item < 20, 1, 5), food=lambda f: 6 - f.overall
    )
    ranker = Ranker.fit(table, scale=(1, 5), aspects=["food"], aspect_scales=(1, 5))
    by_priors = Ranker(make_agent("collaborative", ranker.agent.problem))
    disliked = [
        np.mean([int(i) < 20 for items, _ in r.rank_many(range(50)) for i in items]) for r in (ranker, by_priors)
    ]
    assert disliked[0] < 0.1 and disliked[1] > 0.9


def test_a_top_tens_median_item_starts_near_a_click_in_twenty():
    ranker = Ranker.fit("simulated")
    lists = ranker.rank_many(ranker.agent.problem.user_ids[:200])
    assert 0.035 < np.median([each.scores for each in lists]) < 0.09


def test_a_table_of_one_rating():
    ranker = Ranker.fit(pd.DataFrame({"user": ["a"], "item": ["x"], "rating": [4]}), scale=(1, 5))
    assert (ranker.rank("a").items, ranker.rank("b").items) == ([], ["x"])


def test_rated_items_are_left_out_unless_they_are_asked_for():
    ranker, rated = fitted(), TABLE.item[TABLE.user == "user3"].tolist()
    assert scores(ranker, "user3").keys() == set(TABLE.item) - set(rated)
    assert ranker.rank("user3", [*rated, "dump", "no such hotel"]).items == ["dump"]
    assert sorted(ranker.rank("user3", rated, k=99, include_rated=True).items) == sorted(rated)


@pytest.mark.parametrize("weights", [None, {"value": 1, "price": -1}])
def test_candidates_and_batches_get_the_scores_of_a_whole_list(weights):
    ranker, some = fitted(), [f"hotel{n}" for n in range(0, 80, 3)]
    users, whole = ["user1", "nobody", None], scores(ranker, "user1", weights=weights)
    page = ranker.rank("user1", some, 5, weights)
    assert page.items == [item for item in whole if item in some][:5] and page.propensities == [1] * 5
    assert page.scores == pytest.approx([whole[item] for item in page.items], rel=1e-4)
    assert ranker.rank_many(users, weights=weights) == [ranker.rank(user, weights=weights) for user in users]
    assert pickle.loads(pickle.dumps(page)).id == page.id


@pytest.mark.parametrize("name", ["collaborative", "mou-ucb", "random"])
def test_any_agent_serves_strangers_and_any_length(name):
    ranker = Ranker(make_agent(name, small_env().unwrapped.problem, 0))
    assert ranker.rank_many([None, "user1"], k=9) == ranker.rank_many([None, "user1"], k=9)
    for user in (None, "ada", "user1"):
        assert len(set(items := ranker.rank(user, k=11).items)) == 11
        before = {name: each.copy() for name, each in ranker.agent.state().items()}
        ranker.feedback(user, items, clicked=items[-1:], rewards={items[-1]: {"value": 1}})
        assert name == "random" or any(not np.array_equal(before[n], v) for n, v in ranker.agent.state().items())
    with pytest.raises(InputError, match="already a user"):
        ranker.add_users(["ada"])


def test_ranking_changes_nothing_and_threads_may_share_it():
    ranker, users = fitted(), [f"user{n % 30}" for n in range(1500)]
    expected, interval = ranker.rank_many(users), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(ranker.rank, users)) == expected and same_state(ranker.agent, fitted().agent)
            list(pool.map(lambda seed: traffic(ranker, 50, seed), range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert ranker.agent.model.click_model.n_shown == 4 * 50 * 4  # every item that was shown


@pytest.mark.parametrize(
    "mistake",
    [{"k": -1}, {"k": 2.5}, {"candidates": "hotel1"}, {"weights": {"pool": 1}}, {"weights": {"value": np.nan}}],
)
def test_a_bad_request_is_refused(mistake):
    with pytest.raises(InputError):
        fitted().rank("user1", **mistake)


@pytest.mark.parametrize("name", [*ASPECTS, "price", "city=Rome"])
def test_the_slider_favours_what_is_asked_for(name):
    ranker, facts = fitted(), TABLE.groupby("item")[ASPECTS].mean().drop("dump")
    numbers = facts.index.str.removeprefix("hotel").astype(int)
    facts = facts.assign(price=numbers, **{"city=Rome": numbers % 2})[name]
    less, plain, more = (facts[ranker.rank("ada", facts.index, 10, {name: w}).items].mean() for w in (-3, 0, 3))
    assert less < plain < more


def test_an_explanation_shows_the_slider():
    ranker, weights = fitted(), {"Value": 0.5, "price": -1}
    page = ranker.rank("user1", weights=weights)
    logits = ranker.explain("user1", page.items[0], weights).logits
    assert logits["slider: value"] and logits["slider: price"] > 0
    plain = scores(ranker, "user1")[page.items[0]]
    assert page.scores[0] == pytest.approx(
        expit(np.log(plain / (1 - plain)) + logits["slider: value"] + logits["slider: price"]), rel=1e-4
    )


def test_a_saved_ranker_goes_on_as_the_original(tmp_path, clock):
    ranker = fitted()
    pages = traffic(ranker, 40)
    ranker.remove_items(["hotel3"])
    ranker.feedback("ada", ["hotel1"], page="mine")
    ranker.save(tmp_path / "hotels")
    copy = Ranker.load(tmp_path / "hotels")
    copy.feedback("ada", ["hotel1"], page="mine")
    assert [each.items for each in traffic(copy, 150, 1)] == [each.items for each in traffic(ranker, 150, 1)] != pages
    assert same_state(copy.agent, ranker.agent) and "hotel3" not in scores(copy, None)


def test_a_runs_folder_says_how_little_it_knows(tmp_path, caplog):
    (agent := make_agent("collaborative", small_env().unwrapped.problem, 0)).save(tmp_path)
    Ranker.load(tmp_path)
    problem = agent.problem
    assert f"{problem.n_items} of its table's {len(SMALL.item_ids)} items" in caplog.text
    assert f"{problem.n_users} of {len(SMALL.user_ids)} users" in caplog.text
    caplog.clear()
    fitted().save(tmp_path)
    Ranker.load(tmp_path)
    assert not caplog.text
