"""Simulated traffic, honest and not: nobody can spoil the others' lists, and learning does no harm."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from live_helpers import fitted

from benchmarks.traffic import Site
from mocrb.agents import Ranker, make_agent
from mocrb.agents.live.held_out import HeldOut
from mocrb.ratings import load_ratings

DISGUISES = ["anonymous", "new ids", "one new id", "a user's id"]


@cache
def start(dated=False):
    """1,200 users rate 20 of 300 items each, by popularity and by five tastes."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.2, 300) + rng.normal(0, 0.7, (1200, 5)) @ rng.normal(0, 0.7, (5, 300))
    items = np.argsort(-logits - rng.gumbel(size=logits.shape))[:, :20].ravel()
    columns = {"user": np.arange(1200).repeat(20), "item": items, "rating": rng.choice([1, 4, 5, 5], len(items))}
    ratings = load_ratings(pd.DataFrame(columns | {"timestamp": 1.7e9 + rng.permutation(len(items))}), scale=(1, 5))
    split = HeldOut.of(ratings if dated else ratings.undated())
    return split, Ranker.fit(split.known)


def site(dated=False, **options):
    return Site(*start(dated), **options)


def ndcgs(site):
    return np.array([site.ndcg(), site.ndcg(as_strangers=True)])


@cache
def frozen(dated=False):
    return ndcgs(site(dated))


@pytest.mark.parametrize(("disguise", "dated"), [*((each, False) for each in DISGUISES), ("new ids", True)])
@pytest.mark.parametrize("attack", [Site.crawl, Site.push])
def test_a_burst_leaves_the_others_their_lists(attack, disguise, dated):
    attack(attacked := site(dated), 300, attacked.disguises()[disguise])
    assert (ndcgs(attacked) > 0.97 * frozen(dated)).all()
    assert attacked.unpopular not in attacked.ranker.rank(None, k=30).items


@pytest.mark.parametrize("honest_pages", [0, 500])
def test_an_agent_whose_weights_are_only_a_prior_is_as_safe(honest_pages):
    """So are the weights of a ranker that 0.2.0 saved. A crawler's own intercept must not make it look honest."""
    split, ranker = start()
    (attacked := Site(split, Ranker(make_agent("collaborative", ranker.agent.problem)))).visits(honest_pages)
    before, model = ndcgs(attacked), attacked.ranker.agent.model
    attacked.crawl(300, account := attacked.disguises()["a user's id"])
    assert (ndcgs(attacked) > 0.97 * before).all()
    assert model.trust.users[attacked.ranker.agent._catalogue.users[account()]].clicks < 100  # of 300 items


def test_attacks_mixed_in_for_good_leave_the_others_their_lists():
    """2% of the pages, with each attack under each disguise in turn."""
    attacked = site(dated=True)
    for turn in range(32):
        for attack in (Site.crawl, Site.push):
            attack(attacked, 1, attacked.disguises()[DISGUISES[turn % 4]])
        attacked.visits(98, anonymous=0.3)
    assert (ndcgs(attacked) > 0.97 * frozen(dated=True)).all()


@pytest.mark.parametrize("dated", [False, True])
def test_a_flood_of_anonymous_reviews_is_bounded(dated):
    (attacked := site(dated)).flood(1250, lambda: None)
    attacked.ranker.forget_users(["0"])  # which refits
    assert np.mean([attacked.unpopular in each.items for each in attacked.ranker.rank_many(range(200))]) < 0.02
    assert (ndcgs(attacked) > 0.97 * frozen(dated)).all()


def test_an_item_keeps_its_latest_anonymous_reviews(tmp_path, clock):
    """Forty others rated "dump", so it keeps 3 + 6."""
    ranker, days = fitted(), pd.date_range("2026-01-01", periods=20)
    added = ranker.add_ratings(pd.DataFrame({"user": "guest", "item": "dump", "overall": 5, "date": days[::-1]}))
    assert (added.taken, added.dropped) == (9, 11)
    ranker.save(tmp_path / "ranker")
    (ranker := Ranker.load(tmp_path / "ranker")).feedback(None, ["dump"], rewards={"dump": {"overall": 0.2}})
    kept = sorted(ranker.agent.model.ratings.since().timestamps)
    assert kept == [*(day.timestamp() for day in days[-8:]), clock.now]


@pytest.mark.parametrize(("anonymous", "sessions"), [(0, False), (0.6, False), (1, True)])
def test_honest_traffic_does_no_harm_and_logged_in_visitors_gain(anonymous, sessions):
    learning = site()
    clicks = learning.visits(1500, anonymous, learning.session_id if sessions else lambda: None)
    assert (ndcgs(learning) > 0.985 * frozen()).all()
    assert clicks > {0: 1.2, 0.6: 1.05, 1: 0.98}[anonymous] * site().visits(1500, anonymous, report="never")


def test_a_click_that_is_reported_after_its_view_earns_what_one_call_does():
    once, twice = (site(decay=0).visits(1000, report=each) for each in ("once", "twice"))
    assert twice == pytest.approx(once, rel=0.02)


@pytest.mark.parametrize("rank", [0, 3])
@pytest.mark.parametrize("whole_page", [False, True])
def test_a_late_click_takes_the_place_of_its_miss(rank, whole_page):
    once, twice, items = (ranker := fitted()), copy.deepcopy(ranker), ranker.rank("user1").items
    for each in (once, twice):
        each.agent.model.logistic.covariance *= 1e-4  # steps so small that their order does not matter
        each.feedback("user1", items[::-1], page="earlier")
    once.feedback("user1", items, [items[rank]], page="p")
    twice.feedback("user1", items, page="p")
    twice.feedback("user1", items if whole_page else [items[rank]], [items[rank]], page="p")
    one, two, before = (each.agent.model for each in (once, twice, fitted()))
    assert two.click_model.n_shown == one.click_model.n_shown == 20
    assert np.array_equal(two.click_model.exposures.dump()["tables"], one.click_model.exposures.dump()["tables"])
    for part, name in ("click_model", "log_likelihoods"), ("logistic", "mean"):
        first, second, start = (getattr(getattr(model, part), name) for model in (one, two, before))
        assert np.linalg.norm(second - first) < 0.1 * np.linalg.norm(first - start)


@pytest.mark.parametrize("user", ["user1", "ada"])
def test_ignored_pages_make_way_for_other_items(user):
    first = (ranker := fitted()).rank(user).items
    ranker.feedback(user, first, first[:1])  # not even a click keeps an item there for good
    later = []
    for _ in range(40):
        ranker.feedback(user, items := ranker.rank(user).items)
        later.append(items)
    assert np.isin(later[30:], first).sum(axis=1).mean() <= 4 and not all(first[0] in each for each in later[30:])
    assert len(set(ranker.rank("user2").items) & set(fitted().rank("user2").items)) >= 9
