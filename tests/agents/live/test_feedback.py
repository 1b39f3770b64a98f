"""Feedback does no harm, and a page counts once."""

import copy

import numpy as np
import pandas as pd
import pytest
from helpers import same_state
from live_helpers import TABLE, fitted, scores, stars

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.agents.collaborative.query import Visitor


def place(ranker, user, item):
    return list(scores(ranker, user, include_rated=True)).index(item)


def test_a_click_says_nothing_of_aspects_and_a_review_counts_as_one():
    ranker, before = fitted(), stars(fitted(), "dump")
    ranker.feedback("user2", ["dump"], clicked=["dump"])
    assert np.array_equal(stars(ranker, "dump"), before)
    ranker.feedback("user2", ["dump"], rewards={"dump": [1, 1, 1]})
    assert (stars(ranker, "dump") > before).all() and (stars(ranker, "dump") < before + 4 / 41).all()


@pytest.mark.parametrize("later", [False, True])
def test_a_review_says_more_than_its_click(later):
    ranker, item = fitted(), fitted().rank("user1", k=30).items[-1]
    before = place(ranker, "user1", item)
    for user, clicked, reward in (("user1", [item], 0.2), ("fan", [], 1)):
        if later:
            ranker.feedback(user, [item], clicked, page="1")
        ranker.feedback(user, [item], clicked, {item: [reward] * 3}, page="1")
        assert item not in scores(ranker, user)
    assert place(ranker, "user1", item) > before and place(ranker, "fan", item) < place(ranker, None, item)


def test_a_page_without_a_click_buries_nothing():
    ranker = fitted()
    ranker.feedback("user1", items := ranker.rank("user1").items)
    assert len(set(ranker.rank("user1").items) & set(items)) >= 8


@pytest.mark.parametrize("user", [None, "guest", "an id that many share"])
def test_a_shared_id_does_not_decide_how_everybody_browses(user):
    ranker, items = fitted(), fitted().rank(None).items
    for _ in range(100):
        ranker.feedback(user, items, clicked=items[-1:])
    assert (ranker.agent.model.click_model.persistence, ranker.agent.model.click_model.decay) == (0.15, 1)
    assert ranker.explain(user, items[-1]).clicked_before == (user == "an id that many share")


@pytest.mark.parametrize("user", ["user1", "ada", None])
def test_a_page_counts_once_but_for_what_is_new(user, clock):
    once, twice, items = fitted(), fitted(), ["hotel1", "dump", "hotel2"]
    for ranker, repeats in ((once, 1), (twice, 2)):
        for _ in range(repeats):
            ranker.feedback(user, items, ["dump"], {"dump": [1, 0.8, 1]}, page="p")
    assert same_state(once.agent, twice.agent)
    twice.feedback(user, [*items, "hotel3"], ["dump", "hotel2"], page="p")
    assert twice.agent.model.click_model.n_shown == 3 + 1  # the later click is no second showing


@pytest.mark.parametrize(
    ("users", "journalled"),
    [((None, "ada"), False), ((None, "ada"), True), (("ada", None), False), (("guest", "user1"), True)],
)
def test_a_page_counts_once_across_a_login(users, journalled, folder):
    ranker = Ranker.open(folder, fitted()) if journalled else fitted()
    items, states = (page := ranker.rank(users[0])).items, []
    for user in users:
        ranker.feedback(user, items, items[:2], {items[0]: [1, 1, 0.8]}, page=page.id)
        states.append(copy.deepcopy(ranker).agent)
    assert same_state(*states)


def test_two_users_who_give_one_page_id_both_count():
    ranker = fitted()
    for user in ("ada", "bo", "ada", "bo"):
        ranker.feedback(user, ["hotel1"], ["hotel1"], page="1")
    assert ranker.explain("bo", "hotel1").clicked_before and ranker.agent.model.click_model.n_shown == 2


@pytest.mark.parametrize("rewards", [[1, None, np.nan], {"Value": 1}, pd.Series({"value": 1.0})])
def test_a_review_may_leave_aspects_out(rewards):
    ranker, before = fitted(), stars(fitted(), "dump")
    ranker.feedback("ada", ["dump"], rewards={"dump": rewards})
    assert stars(ranker, "dump")[0] > before[0] and stars(ranker, "dump")[1:] == pytest.approx(before[1:])


def test_clicks_reach_other_users_once_they_are_many():
    ranker = fitted()
    before = ranker.agent.model.features(ranker.agent.model.query(Visitor(0), ranker.agent.model.all_items))
    for fan in (f"fan {n}" for n in range(100)):  # strangers' clicks stay their own
        ranker.feedback(fan, ["hotel79"], ["hotel79"])
    for fan in TABLE.user.value_counts().index[:64]:
        assert ranker.agent.model.interactions.n_fitted == 0
        ranker.feedback(fan, ["hotel79"], ["hotel79"])
    model, item = ranker.agent.model, ranker.agent.problem.item_ids.index("hotel79")
    after, row = model.features(model.query(Visitor(0), model.all_items)), model.logistic.names.index("popularity")
    assert after[row].argmax() == item != before[row].argmax()


def test_a_ranker_remembers_only_the_latest_pages(monkeypatch):
    monkeypatch.setattr("mocrb.agents.live.page.REMEMBERED_PAGES", 2)
    ranker = fitted()
    for page in "abcbca":
        ranker.feedback("ada", ["hotel1"], page=page)
    assert ranker.agent.model.click_model.n_shown == 4


def test_feedback_has_the_limit_on_the_length_of_a_list():
    (ranker := fitted()).add_items(items := [f"inn{n}" for n in range(1001)])
    ranker.feedback("ada", items[:1000])
    with pytest.raises(InputError, match="limit of 1,000"):
        ranker.feedback("ada", items)
