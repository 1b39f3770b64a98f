"""Users and items that come, change and go."""

import pickle

import numpy as np
import pytest
from helpers import TRADEOFF_ID, play, small_env
from hypothesis import given
from hypothesis import strategies as st
from live_helpers import HOTELS, TABLE, fitted, review, scores, stars

from mocrb import InputError
from mocrb.agents import Ranker, load_agent, make_agent


def through_its_agent(ranker, path, way):
    if way == "state":
        agent = make_agent("collaborative", ranker.agent.problem, extended=True)
        agent.restore(ranker.agent.state())
        return Ranker(agent)
    (ranker if way == "ranker.save" else ranker.agent).save(path)
    load_agent(path).save(path)
    return Ranker(ranker.agent if way == "in memory" else load_agent(path))


@pytest.mark.parametrize("way", ["ranker.save", "agent.save", "in memory", "state"])
def test_a_rankers_agent_keeps_its_users_and_items_apart(way, tmp_path):
    ranker = fitted()
    ranker.feedback("ada", ["hotel1"], ["hotel1"])
    ranker.add_ratings(review("bo", "hotel2", 5))
    ranker.remove_items(["hotel3"])
    again = through_its_agent(ranker, tmp_path / "file", way)
    again.add_users(["cy", "di"])
    assert scores(again, "cy") == scores(again, "di") == scores(again, None)
    if way != "state":  # which has no ids
        assert all(scores(again, user) == scores(ranker, user) for user in ("ada", "bo"))
        assert "hotel3" not in scores(again, None)


def test_a_visitor_joins_without_a_copy_of_the_model():
    agent = (ranker := fitted()).agent
    ranker.add_users(["bo"])
    ranker.feedback("ada", ["hotel1"], clicked=["hotel1"])
    ranker.add_ratings(review("cy", "hotel2", 5))
    assert ranker.agent is agent and ranker.explain("ada", "hotel1").clicked_before
    assert "hotel2" not in scores(ranker, "cy") and "hotel2" in scores(ranker, "ada")


def test_a_refit_keeps_the_rewards_that_trials_revealed():
    env = small_env(TRADEOFF_ID)
    play(env, agent := make_agent("collaborative", env.unwrapped.problem, 0), 300)
    ranker, item = Ranker(agent), agent.problem.item_ids[agent.model.aspects.means.totals.counts.argmax()]
    before = stars(ranker, item)
    ranker.forget_users(["user2"])  # who has no ratings
    untrained = Ranker(make_agent("collaborative", agent.problem, 0))
    assert ranker.agent is not agent and stars(ranker, item) == pytest.approx(before)
    assert before != pytest.approx(stars(untrained, item), abs=0.02)


def test_a_removed_item_loses_its_cold_start_quota():
    (ranker := fitted()).add_items(["inn"])
    assert "inn" in ranker.rank("user1").items
    ranker.remove_items(["inn"])
    ranker.add_items(["inn"])
    assert "inn" not in ranker.rank("user1").items


HUGE = 10**400


@pytest.mark.parametrize(
    "call",
    [
        lambda ranker: ranker.rank("ada", k=1001),
        lambda ranker: ranker.rank_many(["ada"], k=HUGE),
        lambda ranker: ranker.rank("ada", weights={"value": -HUGE}),
        lambda ranker: ranker.feedback("ada", ["dump"], rewards={"dump": [HUGE, 1, 1]}),
        lambda ranker: ranker.add_items({"inn": {"price": HUGE}}),
        lambda ranker: ranker.add_ratings(review("ada", "dump", HUGE)),
        lambda ranker: ranker.add_ratings(review("ada", "dump", 3), click_threshold=HUGE),
        lambda ranker: ranker.add_ratings(review("ada", "dump", 3), scale=(1, HUGE)),
        lambda ranker: ranker.add_ratings(review("ada", "dump", 3), aspect_scales=(1, HUGE)),
        lambda ranker: make_agent("collaborative", ranker.agent.problem, exploration=HUGE),
    ],
)
def test_a_number_past_its_limit_is_refused(call):
    with pytest.raises(InputError):
        call(fitted())


def test_items_are_updated_removed_and_brought_back():
    ranker, cheap = fitted(), {"price": -100}
    assert ranker.rank(None, weights=cheap).items[0] == HOTELS.item[0]
    ranker.update_items({"hotel79": {"price": 1}})
    assert ranker.rank(None, weights=cheap).items[0] == "hotel79"
    assert ranker.explain(None, "hotel79", {"city=Rome": 1}).logits["slider: city=rome"] > 0
    ranker.remove_items(["hotel79"])
    ranker.feedback("ada", ["hotel79"], clicked=["hotel79"])
    assert "hotel79" not in scores(ranker, "ada") and not ranker.rank("ada", ["hotel79"]).items
    ranker.add_items(["hotel79"])
    assert ranker.explain("ada", "hotel79").clicked_before and "hotel79" in scores(ranker, "ada")
    for mistake in ({"nowhere": {"price": 1}}, {"hotel1": {"pool": 1}}, {"hotel1": 3}, ["hotel1"]):
        with pytest.raises(InputError):
            ranker.update_items(mistake)


def test_a_table_of_items_updates_the_known_and_adds_the_new(tmp_path):
    (path := tmp_path / "hotels.csv").write_text("Hotel;Price;City;Name\nhotel1;€ 70,5;oslo;A\ninn;;Rome;B\n")
    ranker, by_hand = fitted(), fitted()
    ranker.update_items(path)
    ranker.add_items(path)
    by_hand.update_items({"hotel1": {"price": 70.5, "city": "Oslo"}})
    by_hand.add_items({"inn": {"city": "Rome"}})
    assert np.array_equal(ranker.agent.problem.item_context, by_hand.agent.problem.item_context)
    assert scores(ranker, None) == scores(by_hand, None) != scores(fitted(), None)
    with pytest.raises(InputError, match="list of ids"):
        ranker.remove_items(HOTELS)


def test_forgotten_users_leave_no_trace(tmp_path):
    ranker, gone = fitted(), ["critic7", "user19", "Ada Lovelace"]
    for user in gone:
        ranker.feedback(user, ["hotel1", "hotel2"], ["hotel1"], {"hotel1": [0.987654321] * 3}, page=user)
    ranker.forget_users([*gone, "nobody"])
    ranker.save(tmp_path / "hotels")
    for content in (pickle.dumps(ranker), (tmp_path / "hotels").read_bytes()):
        assert b"critic8" in content
        assert not any(each in content for each in (*map(str.encode, gone), np.float64(0.987654321).tobytes()))
    model = ranker.agent.model
    assert not (model.logistic.users or model.interactions.clicks or model.click_model.users)
    assert not model.click_model.exposures.tables
    assert model.click_model.log_likelihoods == pytest.approx(
        fitted().agent.model.click_model.log_likelihoods, abs=1e-5
    )
    assert (
        len(model.problem.history)
        == np.count_nonzero(~TABLE.user.isin(gone))
        == model.aspects.means.totals.counts.sum()
    )
    assert scores(ranker, "user19") == scores(ranker, None) and not ranker.agent._catalogue.recent.pages


@pytest.mark.parametrize("call", ["add_ratings", "forget_users", "rank"])
def test_another_agent_says_what_it_cannot_do(call):
    arguments = {"add_ratings": [TABLE], "forget_users": [["user1"]], "rank": ["user1", None, 3, {"value": 1}]}
    with pytest.raises(InputError, match="needs collaborative"):
        getattr(Ranker(make_agent("popularity", small_env().unwrapped.problem)), call)(*arguments[call])


USERS, ITEMS = st.sampled_from(["user1", "ada", "bo"]), st.sampled_from(["hotel1", "dump", "inn", "hut"])


@given(st.lists(st.tuples(st.sampled_from(["rate", "review", "click", "toggle", "forget"]), USERS, ITEMS), max_size=8))
def test_after_any_calls_each_user_is_offered_what_they_have_not_rated(calls):
    ranker, rated = fitted(), set(zip(TABLE.user, TABLE.item, strict=True))
    known, removed = set(TABLE.item), set()
    for call, user, item in calls:
        if call == "forget":
            ranker.forget_users([user])
            rated = {pair for pair in rated if pair[0] != user}
        elif call == "toggle":
            (ranker.remove_items if item in known - removed else ranker.add_items)([item])
            removed ^= {item} & known
            known.add(item)
        elif call == "rate" or item not in known:
            ranker.add_ratings(review(user, item, 3))
            rated.add((user, item))
            known.add(item)
        else:
            ranker.feedback(user, [item], [item], {item: {"overall": 1}} if call == "review" else None)
            rated |= {(user, item)} if call == "review" else set()
    assert ranker.agent.model.aspects.means.totals.counts.sum() == pytest.approx(len(rated))
    for user in ("user1", "ada", "bo"):
        assert scores(ranker, user).keys() == {item for item in known - removed if (user, item) not in rated}
