"""Ratings that come after the fit."""

import numpy as np
import pandas as pd
import pytest
from helpers import same_state, small_env
from live_helpers import ASPECTS, TABLE, fitted, review, scores, stars, traffic

from mocrb import InputError
from mocrb.agents import Ranker, make_agent


@pytest.mark.parametrize("n_rows", [1, 20, 200])
def test_added_ratings_give_the_totals_of_a_fit_on_them_all(n_rows, tmp_path):
    rng = np.random.default_rng(0)
    rows = [review(f"user{rng.integers(40)}", f"hotel{rng.integers(90)}", rng.integers(1, 6)) for _ in range(n_rows)]
    rows[0] = review("critic0", "dump", 3)
    pd.DataFrame(rows).to_csv(tmp_path / "night.csv", index=False)
    ranker, whole = fitted(), Ranker.fit(pd.concat([TABLE, pd.DataFrame(rows)]), aspects=ASPECTS)
    for _ in range(2):  # the second time, each replaces itself
        ranker.add_ratings(tmp_path / "night.csv")

    def totals(agent):
        return np.column_stack(agent.model.aspects.means.totals)[np.argsort(agent.problem.item_ids)]

    np.testing.assert_allclose(totals(ranker.agent), totals(whole.agent), atol=1e-9)
    assert all(scores(ranker, row["user"]).keys() == scores(whole, row["user"]).keys() for row in rows[:20])


@pytest.mark.parametrize("start", [fitted, lambda: Ranker(make_agent("collaborative", small_env().unwrapped.problem))])
def test_an_export_keeps_what_feedback_taught(start):
    ranker = start()
    traffic(ranker, 30)
    ranker.feedback("ada", ["hotel1"], clicked=["hotel1"], rewards={"hotel1": [1, 1, 1]})
    old, weights = ranker.agent.model, ranker.explain("ada", "hotel1").weights
    ranker.add_ratings([review(f"fan{n}", item, 5) for n in range(60) for item in ("hotel1", "annex")], scale=(1, 5))
    new, why = ranker.agent.model, ranker.explain("ada", "hotel1")
    assert new is not old and why.clicked_before and why.weights == weights
    assert new.interactions.clicks == old.interactions.clicks
    assert np.array_equal(new.logistic.residuals[:-1], old.logistic.residuals)
    assert ranker.rank("ada").items[0] == "annex"


def test_ratings_that_come_singly_reach_other_users_once_they_are_many():
    ranker, lifts = fitted(), []
    ranker.add_ratings(review("ada", "hotel78", 5))
    for fan in range(50):
        lifts.append(ranker.explain("ada", "hotel79").logits["paths"])
        ranker.add_ratings([review(f"fan {fan}", item, 5) for item in ("hotel78", "hotel79")])
    assert len(set(lifts)) == 1 and abs(ranker.explain("ada", "hotel79").logits["paths"]) > abs(lifts[0])


def test_a_rating_after_a_click_counts_at_once():
    ranker = fitted()
    ranker.feedback("ada", ["hotel1"], ["hotel1"])
    before = ranker.explain("ada", "hotel3").logits["factors"]
    ranker.add_ratings(review("ada", "hotel2", 5))
    assert ranker.explain("ada", "hotel3").logits["factors"] != before


def test_a_harsh_rater_is_expected_to_rate_lower():
    ranker = fitted()
    ranker.add_ratings([review("ada", f"hotel{n}", 1) for n in range(5)])
    assert (stars(ranker, "hotel9", "ada") < stars(ranker, "hotel9", None) - 1).all()


def test_added_ratings_keep_their_dates_through_a_save_and_a_refit(tmp_path, clock):
    ranker = Ranker.fit(TABLE.assign(date="2020-01-01"), aspects=ASPECTS)
    ranker.add_ratings([review("ada", "dump", 5) | {"date": "2024-01-01 00:00 EST"}, review("bo", "dump", 5)])
    ranker.save(tmp_path / "ranker")
    (ranker := Ranker.load(tmp_path / "ranker")).forget_users(["critic1"])
    times = ranker.agent.problem.history.timestamps
    assert set(times[:-2]) == {1_577_836_800} and times[-2] == 1_704_085_200 and times[-1] == clock.now


def test_later_ratings_are_read_as_the_table_was():
    names = {"user": "who", "item": "where", "overall": "points"}
    table = TABLE.assign(overall=2 * TABLE.overall).rename(columns=names)
    options = {f"{role}_column": name for role, name in names.items()}
    ranker = Ranker.fit(table, scale=(1, 10), aspect_scales=(1, 5), anonymous_users=["guest"], **options)
    ranker.add_ratings({"who": "ada", "where": "dump", "points": 4, "value": 4})
    ranker.add_ratings({"user": "bo", "item": "dump", "overall": 6, "comment": "fine", "room": "12b"})
    for _ in range(2):
        ranker.add_ratings(pd.DataFrame([review("guest", "dump", 5)]))
    by_rows = [{"user": "cy", "item": "dump", "aspect": name, "score": 2} for name in ("overall", "rooms")]
    ranker.add_ratings(by_rows)
    since = ranker.agent.model.ratings.since()
    assert since.aspects.tolist() == [[0.8, 0.4, 0.4], [0.6] * 3, [1] * 3, [1] * 3, [0.2, 0.4, 0.2]]
    assert since.liked.tolist() == [False, True, False, False, False] and "dump" in scores(ranker, "guest")


ADA = {"user": "ada", "item": "dump"}


@pytest.mark.parametrize(
    "source",
    [
        ADA | {"overall": 5, "vaule": 1},
        ADA | {"overall": 5, "value for money": "1/5"},
        [review("bo", "dump", 5), ADA | {"overall": 5, "vaule": 1, "rooms": 5, "location": 5}],
        [ADA | {"aspect": name, "score": 2} for name in ("overall", "rooms", "vaule")],
    ],
)
def test_a_misspelt_aspect_is_refused(source):
    with pytest.raises(InputError, match=r"(vaule|value for money)' holds numbers"):
        (ranker := fitted()).add_ratings(source)
    assert same_state(ranker.agent, fitted().agent)


def test_columns_that_are_known_to_be_no_aspects_are_passed_over():
    partial = ADA | {"overall": 5, "party": 2}
    assert fitted().add_ratings(partial, ignore_columns=["party"]).taken == 1
    assert fitted().add_ratings(review("ada", "dump", 5) | {"party": 2}).taken == 1
    assert fitted().add_ratings(ADA | {"overall": 5, "nights": 2, "booking": 123456}).taken == 1
    assert Ranker.fit(TABLE.assign(party=3), aspects=ASPECTS).add_ratings(partial).taken == 1


def test_adding_ratings_says_what_was_taken_and_dropped():
    rows = [review("ada", "dump", 1), review("ada", "dump", 2), review(None, "dump", 3), review("bo", "dump", None)]
    taken, dropped, reasons = fitted().add_ratings([*rows, review("", "inn", 3), review("cy", "inn", 3)])
    assert (taken, dropped) == (2, 4) and list(reasons.values()) == [2, 1, 1]
    assert reasons["without a user or an item"] == 2


@pytest.mark.parametrize("source", [review("ada", "new", 9), {"user": "ada"}, [["ada", "new", 5]], "absent.csv"])
def test_bad_ratings_change_nothing(source):
    with pytest.raises(InputError):
        (ranker := fitted()).add_ratings(source)
    assert same_state(ranker.agent, fitted().agent)
