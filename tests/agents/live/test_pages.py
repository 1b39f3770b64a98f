"""Similar items, sessions, second pages, rare categories, and newcomers that cost no copy of the model."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import same_state, small_env
from live_helpers import fitted, scores

from mocrb import InputError
from mocrb.agents import Ranker, make_agent
from mocrb.offline import load_log
from mocrb.offline.policies import ranker_choices

# Thirty cities: the first fifteen have three hotels each, and the others one.
CITIES = pd.DataFrame({"item": range(60), "city": [f"Town {n // 3 if n < 45 else n - 30}" for n in range(60)]})


@cache
def _regional():
    """Each user rates six hotels of one of four regions. A hotel's region is its number modulo 4."""
    rng = np.random.default_rng(0)
    rows = [(user, 4 * each + user % 4) for user in range(300) for each in rng.choice(15, 6, replace=False)]
    table = pd.DataFrame(rows, columns=["user", "item"]).assign(rating=rng.choice([2, 4, 5, 5], len(rows)))
    ages = pd.DataFrame({"user": range(300), "age": 20 + np.arange(300) % 4 * 10})
    dated = table.assign(timestamp=1.7e9 + rng.permutation(len(rows)))
    return Ranker.fit(dated, scale=(1, 5), item_attributes=CITIES, user_attributes=ages)


def regional():
    return copy.deepcopy(_regional())


def test_similar_items_are_of_the_same_region():
    (ranker := regional()).remove_items([5])
    for item in range(8):
        items, gains = ranker.similar(item, k=8)
        assert {int(each) % 4 for each in items} == {item % 4} and not {str(item), "5"} & set(items)
        assert gains == sorted(gains, reverse=True) and gains[-1] > 0
    assert len(ranker.similar(0, k=1000).items) == 58


def test_a_session_gets_the_list_of_a_user_with_those_clicks_and_stores_no_user():
    ranker, before = regional(), regional().agent
    page = ranker.rank(None, recent=[2, "unknown", 6])
    assert {int(each) % 4 for each in page.items} == {2} and not {"2", "6"} & set(page.items)
    assert same_state(ranker.agent, before)
    ranker.feedback(None, page.items, page.items[:1], page=page.id)
    assert ranker.agent._catalogue.n_users == 300 and not ranker.agent.model.interactions.clicked
    session = scores(ranker, None, recent=[6, 2, 6])
    for time, item in enumerate(["2", "6"], 1):
        ranker.agent.model.interactions.add(300, ranker.agent.problem.item_ids.index(item), time)
    ranker.add_users(["ada"])
    assert scores(ranker, "ada", exclude=[2, 6]) == pytest.approx(session) != scores(ranker, None, recent=[6, 2])


def test_a_journal_keeps_a_session_for_its_feedback_and_for_judging(folder, clock):
    journalled, plain, blind = Ranker.open(folder, regional(), exploration=0), regional(), regional()
    for ranker in (journalled, plain):
        page = ranker.rank(None, recent=[2], exclude=[6])
        assert ranker is plain or ranker_choices(load_log(folder), blind, None).probabilities.all()
        ranker.feedback(None, page.items, page.items[:1], page=page.id)
    blind.feedback(None, page.items, page.items[:1])
    assert same_state(Ranker.load(folder).agent, plain.agent) and not same_state(plain.agent, blind.agent)


def test_a_second_page_repeats_nothing_whatever_was_learned_between():
    ranker = fitted()
    for user in ("user1", "ada", None):
        ranker.feedback(user, first := ranker.rank(user).items, first[:1])
        rest = [item for item in scores(ranker, user) if item not in first]
        assert ranker.rank(user, exclude=[*first, "unknown"]).items == rest[:10]
    frame = pd.DataFrame({"item": ["hotel1", "hotel2"], "price": [1, 2]})
    assert ranker.rank(None, frame, exclude=["hotel1"]).items == ["hotel2"]


def test_the_slider_takes_every_category(tmp_path):
    regional().save(tmp_path / "hotels")
    ranker = Ranker.load(tmp_path / "hotels")
    assert len(ranker.agent.problem.item_scaling.names) == 15
    for city, own in CITIES.groupby("city"):
        assert set(ranker.rank(None, k=len(own), weights={f"city={city}": 9}).items) == set(map(str, own["item"]))
    common, rare = (
        ranker.explain(None, item, {f"city=town {n}": 1}).logits[f"slider: city=town {n}"]
        for n, item in ((0, 0), (20, 50))
    )
    assert common == pytest.approx(rare)
    ranker.add_items({"inn": {"city": "Elsewhere"}})
    ranker.update_items({59: {"city": "Elsewhere"}})
    assert set(ranker.rank(None, k=2, weights={"city=elsewhere": 9}).items) == {"inn", "59"}
    with pytest.raises(InputError, match="no 'city=town 29'"):
        ranker.rank(None, weights={"city=town 29": 1})


@pytest.mark.parametrize("start", [regional, fitted])
def test_newcomers_cost_no_copy_and_give_the_model_that_its_file_gives(start, tmp_path, clock):
    ranker = start()
    ranker.feedback("ada", items := ranker.rank("ada").items, items[:1])
    model, ratings = ranker.agent.model, ranker.agent.model.ratings
    ranker.add_items({"inn": {"city": "Town 1"}})
    ranker.update_items({items[1]: {"city": "Town 0"}})
    ranker.add_users({"bo": {"age": 30}} if start is regional else ["bo"])
    assert ranker.agent.model is model and model.ratings is ratings
    ranker.save(tmp_path / "hotels")
    for each in (ranker, loaded := Ranker.load(tmp_path / "hotels")):
        each.feedback("bo", ["inn", *items], ["inn"], {"inn": {"overall": 1}})
    assert same_state(ranker.agent, loaded.agent)
    assert all(scores(ranker, user) == scores(loaded, user) for user in ("ada", "bo", None))


@pytest.mark.parametrize(
    "call",
    [
        lambda: fitted().similar("nowhere"),
        lambda: fitted().similar("dump", k=-1),
        lambda: fitted().rank(None, recent="hotel1"),
        lambda: fitted().rank(None, exclude="hotel1"),
        lambda: Ranker(make_agent("popularity", small_env().unwrapped.problem)).similar("hotel1"),
    ],
)
def test_a_mistake_is_refused(call):
    with pytest.raises(InputError):
        call()
