"""A ranker uses dates: trends, what a user did last, and which of two reviews is the later."""

import copy
import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import same_state
from live_helpers import scores

from mocrb.agents import Ranker
from mocrb.agents.collaborative.features.transitions import Transitions
from mocrb.agents.collaborative.features.trend import Trend
from mocrb.agents.collaborative.query import Visitor
from mocrb.agents.live.backtest import Backtest
from mocrb.ratings import load_ratings

START, DAY = 1_700_000_000, 86_400


def table(lifetime, seed=0, n=6000):
    """120 items come out over 100 days, and each one's appeal falls by e in `lifetime` days. 500 users come and go."""
    rng, days = np.random.default_rng(seed), np.linspace(0, 100, n)
    ages = days[:, None] - rng.uniform(-20, 100, 120)
    logits = np.where(ages >= 0, rng.normal(0, 1, 120) - ages / lifetime, -np.inf)
    items, users = (logits + rng.gumbel(size=ages.shape)).argmax(axis=1), (3 * days + rng.integers(200, size=n))
    columns = {"user": users.astype(int), "item": items, "rating": rng.choice([1, 4, 5], n, p=[0.1, 0.4, 0.5])}
    return pd.DataFrame(columns | {"timestamp": (START + DAY * days).astype(int)})


@cache
def _fitted():
    return Ranker.fit(table(5), scale=(1, 5))


def fitted():
    return copy.deepcopy(_fitted())


def forgotten_item(ranker):
    return ranker.rank(None, k=100).items[-1]


@pytest.mark.parametrize(("lifetime", "half_life"), [(2, 0.005), (1000, 0.3)])
def test_one_set_of_defaults_matches_the_half_life_that_suits_a_table(lifetime, half_life):
    backtest = Backtest.of(load_ratings(table(lifetime), scale=(1, 5)))
    ours = backtest.ndcg(lambda window: window.ranker_lists(Ranker.fit(window.known))).mean()
    suited, other = (backtest.ndcg(lambda w, h=h: w.recent_lists(h)).mean() for h in (half_life, 0.305 - half_life))
    assert ours > 0.97 * suited and ours > 1.1 * other


def test_trend_features_are_the_decayed_likes_and_the_ratings_mean_age():
    model = fitted().agent.model
    history, block = model.problem.history, model.block(Trend)
    ages = (pd.Series(-history.timestamps).rank() - 0.5) / len(history)
    expected = [
        np.log(0.5 + (history.liked * 0.5 ** (ages / each)).groupby(history.items).sum())
        for each in (0.0025, 0.01, 0.04, 0.16)
    ]
    block.fill(model.query(Visitor(0), model.all_items), out := np.empty((5, model.problem.n_items)))
    assert out == pytest.approx(np.array([*expected, np.log(0.01 + ages.groupby(history.items).mean())]), abs=1e-5)


def test_what_a_user_did_last_counts_most():
    """Each user stays with one of ten genres for a while, and then moves on to another."""
    rng, rows = np.random.default_rng(0), []
    genres = rng.integers(10, size=300)
    for time, user in enumerate(rng.integers(300, size=7000)):
        genres[user] = rng.integers(10) if rng.random() < 0.12 else genres[user]
        rows.append((user, 20 * genres[user] + rng.integers(20), 5, START + 60 * time))
    ranker = Ranker.fit(pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"]), scale=(1, 5))
    for user, items in ("ada", [0, 1, 2, 20, 21, 22]), ("bo", [20, 21, 22, 0, 1, 2]):
        for item in items:
            ranker.feedback(user, [item], [item])
        assert {int(item) // 20 for item in ranker.rank(user, range(3, 200), 12).items[3:]} == {items[-1] // 20}


def test_the_next_part_of_a_series_comes_first():
    """Users start anywhere, and mostly go on to the next item. Which items go together cannot tell next from last."""
    rng = np.random.default_rng(0)
    items = (rng.integers(100, size=(500, 1)) + np.cumsum(rng.choice([1, 1, 1, 17], (500, 8)), axis=1)) % 100
    times = START + DAY * (rng.uniform(0, 100, (500, 1)) + np.arange(8))
    columns = {"user": np.arange(500).repeat(8), "item": items.ravel(), "timestamp": times.ravel().astype(int)}
    ranker = Ranker.fit(pd.DataFrame(columns))
    steps = []
    for item in range(99):
        ranker.feedback(user := f"reader {item}", [item], [item])
        steps.append(int(ranker.rank(user, set(range(100)) - {item}).items[0]) - item)
    assert steps.count(1) > 75 and steps.count(-1) < 3


def test_transition_lifts_are_those_of_a_plain_count():
    model = Ranker.fit(table(50, n=1500).assign(item=lambda frame: frame.item % 40), scale=(1, 5)).agent.model
    history, counts = model.problem.history, np.zeros((40, 40))
    ages = (len(history) - np.argsort(np.argsort(history.timestamps))) / len(history)
    for user in np.unique(history.users):
        rows = sorted(np.flatnonzero(history.users == user), key=history.timestamps.__getitem__)
        for (first, source), (second, target) in itertools.combinations(enumerate(rows), 2):
            weight = 0.7 ** (second - first) * 0.5 ** (ages[target] / 0.25) * (second - first <= 3)
            counts[history.items[source], history.items[target]] += weight
    recency = 0.7 ** np.arange(len(rows))[::-1] * (np.arange(len(rows))[::-1] < 10)  # of the last user
    observed = recency @ counts[history.items[rows]]
    expected = observed.sum() * counts.sum(axis=0) / counts.sum()
    model.block(Transitions).fill(
        model.query(Visitor(int(user)), model.all_items), out := np.empty((1, 40), np.float32)
    )
    assert observed.any() and out[0] == pytest.approx(
        np.log((observed + 1) / (expected + 1)) * (observed > 0), abs=1e-5
    )


@pytest.mark.parametrize("way", ["clicks", "reviews", "added ratings"])
def test_a_trend_that_starts_after_the_fit_is_picked_up(way):
    item = forgotten_item(ranker := fitted())
    for user in range(300, 360):
        if way == "clicks":
            ranker.feedback(user, list(dict.fromkeys([*ranker.rank(user, k=4).items, item])), [item])
        elif way == "reviews":
            ranker.feedback(user, [item], rewards={item: [1.0]})
        else:
            ranker.add_ratings({"user": user, "item": item, "rating": 5})
    assert item in ranker.rank(None).items
    ranker.forget_users([0])  # which refits
    assert item in ranker.rank(None).items


@pytest.mark.parametrize("is_weighed", [True, False])
@pytest.mark.parametrize("name", [lambda n: None, "session {}".format, lambda n: "bot", lambda n: 300])
def test_no_one_visitor_and_no_crowd_of_strangers_makes_a_trend(name, is_weighed, monkeypatch):
    if not is_weighed:  # which shows that the attack would work
        monkeypatch.setattr("mocrb.agents.collaborative.trust.Trust.weigh", lambda *arguments: 1.0)
    item = forgotten_item(ranker := fitted())
    for n in range(300):
        ranker.feedback(name(n), list(dict.fromkeys([*ranker.rank(None, k=4).items, item])), [item])
    is_one_user = name(0) == name(1) is not None  # whose repeated clicks are no news
    assert (item in ranker.rank(None).items) == (not is_weighed and not is_one_user)


def test_old_reviews_that_arrive_late_are_no_trend():
    item = forgotten_item(ranker := fitted())
    ranker.add_ratings([{"user": f"old {n}", "item": item, "rating": 5, "timestamp": START} for n in range(60)])
    assert item not in ranker.rank(None, k=20).items


def test_a_pause_forgets_no_trend(clock):
    before = (ranker := fitted()).rank(None).items
    clock.now += 3650 * DAY
    ranker.add_ratings({"user": "ada", "item": before[0], "rating": 5})
    assert ranker.rank(None).items == before


@pytest.mark.parametrize("others", [0, 100])
@pytest.mark.parametrize("first", ["table", "added", "feedback"])
def test_a_late_old_review_does_not_replace_a_newer_one(first, others, tmp_path):
    new = {"user": "ada", "item": "7", "rating": 5, "date": "2026-03-01"}
    rows = table(5, n=600).drop(columns="timestamp").assign(date="2018-01-01")
    ranker = Ranker.fit(pd.concat([rows, pd.DataFrame([new] * (first == "table"))]), scale=(1, 5))
    if first == "added":
        ranker.add_ratings(new)
    elif first == "feedback":
        ranker.add_items([] if "7" in ranker.agent.problem.item_ids else ["7"])
        ranker.feedback("ada", ["7"], rewards={"7": [1.0]})
    ranker.save(tmp_path / "ranker")
    ranker = Ranker.load(tmp_path / "ranker")

    def stars():
        return (5 * ranker.agent.model.ratings.of(ranker.agent._catalogue.users["ada"]).overall).tolist()

    added = ranker.add_ratings(
        [new | {"rating": 1, "date": "2019-05-01"}, *(new | {"user": f"u{n}"} for n in range(others))]
    )
    assert stars() == [5] and (added.taken, added.dropped, sum(added.reasons.values())) == (others, 1, 1)
    ranker.add_ratings({"user": "ada", "item": "7", "rating": 2})  # without a date, it is of today
    assert stars() == [2]


def test_a_date_without_a_time_stands_for_its_whole_day():
    ranker, review = fitted(), {"user": "ada", "item": "7", "rating": 5}
    dates = "2026-03-01 15:00", "2026-03-01 09:00", "2026-03-01", "2026-02-28"
    assert [ranker.add_ratings(review | {"date": each}).taken for each in dates] == [1, 0, 1, 0]


def test_a_journal_replays_to_the_same_model_at_a_later_time(folder, clock):
    ranker = Ranker.open(folder, fitted())
    for user in range(300, 440):
        clock.now += 1000
        page = ranker.rank(name := [user, None][user % 2])
        ranker.feedback(name, page.items, page=page.id)
        ranker.feedback(name, page.items, page.items[2:3], {page.items[2]: [user % 5 / 4]}, page=page.id)
    ranker.add_ratings({"user": "ada", "item": "7", "rating": 5})
    clock.now += 365 * DAY
    for path in sorted(folder.glob("snapshot-*.npz"))[2:]:  # so that every event is replayed
        path.write_bytes(b"")
    again = Ranker.load(folder)
    assert same_state(again.agent, ranker.agent) and scores(again, 302) == scores(ranker, 302)
    assert again.agent.model.ratings.of(again.agent._catalogue.users["ada"]).timestamps == [1_800_140_000]


def test_numbers_that_give_only_the_order_serve_as_dates():
    ordered = table(5).assign(timestamp=lambda frame: frame.index + 1)
    assert Ranker.fit(ordered, scale=(1, 5)).rank(None).items == fitted().rank(None).items
