"""What a ranker makes of dislikes, of attributes, and of visitors whom it does not know."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from live_helpers import scores

from benchmarks.cold_start import new_items, new_users
from mocrb.agents import Ranker
from mocrb.ratings import load_ratings

GENRES = pd.DataFrame({"item": range(80), "genre": ["war", "romance"] * 40})
AGES = pd.DataFrame({"user": range(300), "age": [20, 60] * 150})


@cache
def camps(picky):
    """Even users like even items, and odd users odd ones. If `picky`, they rate little else, and not always well."""
    rng = np.random.default_rng(0)
    users, items = np.indices((300, 80)).reshape(2, -1)
    theirs = users % 2 == items % 2
    rated = rng.random(len(users)) < np.linspace(0.5, 0.05, 80)[items] * np.where(theirs, 1, 0.05 if picky else 1)
    liked = rng.random(len(users)) < (0.8 if picky else np.where(theirs, 0.95, 0.05))
    return pd.DataFrame({"user": users, "item": items, "rating": np.where(liked, 5, 1)})[rated]


def share_of_even(ranker, user, candidates=None):
    return np.mean([int(item) % 2 == 0 for item in ranker.rank_many([user], candidates)[0].items])


@pytest.mark.parametrize("picky", [False, True])
def test_the_table_says_what_a_dislike_means(picky):
    """Where all rate everything, it speaks for the other camp. Where users rate their own kind, it still names that."""
    ranker = Ranker.fit(camps(picky), scale=(1, 5))
    ranker.add_ratings([{"user": "fan", "item": 0, "rating": 5}, {"user": "critic", "item": 0, "rating": 1}])
    assert share_of_even(ranker, "fan") >= 0.9 and scores(ranker, "fan") != scores(ranker, "critic")
    assert share_of_even(ranker, "critic") >= 0.8 if picky else share_of_even(ranker, "critic") <= 0.1
    assert ranker.explain("fan", 2).because == ["0"]
    assert not any(ranker.explain("critic", item).because for item in range(1, 20))


@pytest.mark.parametrize("picky", [False, True])
def test_users_of_opposite_taste_get_new_items_in_opposite_orders(picky):
    ranker, new = Ranker.fit(camps(picky), scale=(1, 5), item_attributes=GENRES), range(100, 120)
    ranker.add_items({item: {"genre": GENRES.genre[item % 2]} for item in new})
    shares = np.array([share_of_even(ranker, user, new) for user in range(40)])
    assert shares[::2].mean() > 0.95 and shares[1::2].mean() < 0.05


def test_items_that_are_held_out_whole_are_ranked_by_taste():
    ratings = load_ratings(camps(True), scale=(1, 5), item_attributes=GENRES)
    ndcg = dict(new_items(ratings, seed=0, share=0.3))
    assert ndcg["`Ranker.fit`"] > 1.3 * ndcg["random"]


def test_a_new_users_attributes_shape_their_first_list(tmp_path):
    Ranker.fit(camps(False), scale=(1, 5), user_attributes=AGES).save(tmp_path / "ranker")
    (ranker := Ranker.load(tmp_path / "ranker")).add_users({"young": {"age": 22}, "old": {"age": 65}})
    assert share_of_even(ranker, "young") >= 0.9 and share_of_even(ranker, "old") <= 0.1
    assert 0.2 < share_of_even(ranker, None) < 0.8 and ranker.explain("young", 0).logits["demographics"] > 0


def test_strangers_match_the_most_liked_and_gain_from_their_first_click_or_rating():
    ndcg = dict(new_users(load_ratings(camps(True), scale=(1, 5)), seed=0))
    assert ndcg["`rank(None)`"] > 0.97 * ndcg["the most liked"]
    assert min(ndcg["after one click"], ndcg["after one rating"]) > 1.3 * ndcg["the most liked"]


def test_strangers_on_movielens(data_dir):
    ndcg = dict(new_users(load_ratings(data_dir / "dated/movielens-small/ratings.csv.gz").undated(), seed=0))
    assert ndcg["after one rating"] > ndcg["`rank(None)`"] > 0.3


def test_a_table_without_stars_is_fitted_as_likes():
    plays = camps(True).drop(columns="rating").assign(plays=lambda frame: 1 + frame.index % 7 * 300)
    ranker = Ranker.fit(plays, overall_column="plays")
    assert ranker.agent.problem.history.liked.all()
    assert share_of_even(ranker, 0) >= 0.9 and share_of_even(ranker, 1) <= 0.1
