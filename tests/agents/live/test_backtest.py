import dataclasses
import math

import numpy as np
import pandas as pd
import pytest

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.agents.live.backtest import Backtest, Window
from mocrb.agents.live.held_out import NO_ITEM
from mocrb.ratings import load_ratings

DAY_ONE = 1_600_000_000


def site(seed=0, n_rows=1500):
    """Users and items keep arriving. The rows are shuffled, and `time` is a row's place by date."""
    rng, time = np.random.default_rng(seed), np.arange(n_rows)
    frame = pd.DataFrame({"user": rng.integers(20 + time // 4), "item": rng.integers(30 + time // 20)})
    frame = frame.assign(rating=rng.integers(1, 6, n_rows)).drop_duplicates(["user", "item"])
    frame = frame.assign(user="u" + frame.user.astype(str), item="i" + frame.item.astype(str))
    return frame.head(len(frame) // 100 * 100).assign(time=lambda f: range(len(f))).sample(frac=1, random_state=0)


def load(frame, **options):
    dated = frame.assign(date=DAY_ONE + 86_400 * frame.time).drop(columns="time")
    return load_ratings(dated, scale=(1, 5), **options)


def named(window, lists):
    table = window.table
    rows = ([table.item_ids[item] for item in row if item != NO_ITEM] for row in lists)
    return dict(zip((table.user_ids[user] for user in window.users), rows, strict=True))


SITE = site()


def test_a_case_by_hand():
    """Of 100 rows, 78 are dislikes of "dull". Then "old" is liked before "new" is, and the window has two rows."""
    rows = [(f"critic{n}", "dull", 1) for n in range(78)] + [("ann", "old", 5), ("bob", "new", 5)]
    rows += [("ann", "new", 4), ("eve", "old", 5)] + [(f"late{n}", "old", 5) for n in range(18)]
    backtest = Backtest.of(load(pd.DataFrame(rows, columns=["user", "item", "rating"]).assign(time=range(100))), [0.8])
    [window] = backtest.windows
    assert named(window, window.recent_lists()) == {"ann": ["new", "dull"], "eve": ["new", "old", "dull"]}
    ndcg = backtest.ndcg(Window.recent_lists)
    assert ndcg[backtest.groups["known users"]] == pytest.approx([1])
    assert ndcg[backtest.groups["strangers"]] == pytest.approx([1 / math.log2(3)])


def test_a_like_of_an_item_that_does_not_exist_yet_counts_in_the_ideal_list():
    rows = [(f"fan{n}", "hit", 5) for n in range(98)] + [("eve", "hit", 5), ("eve", "unborn", 5)]
    backtest = Backtest.of(load(pd.DataFrame(rows, columns=["user", "item", "rating"]).assign(time=range(100))), [0.98])
    assert backtest.ndcg(Window.recent_lists) == pytest.approx([1 / (1 + 1 / math.log2(3))])


def decayed_likes(past, half_life):
    weights = (past.rating > 2.5) * 0.5 ** ((past.time.max() - past.time) / (half_life * len(SITE)))
    return past.assign(weight=weights).pivot(index="user", columns="item", values="weight").fillna(0)


def recent_likes(past):
    sums = decayed_likes(past, 0.02).sum()
    return lambda user: sums


def fading_ease(past):
    x, recent = decayed_likes(past, 0.15), recent_likes(past)
    inverse = np.linalg.inv(x.T @ x + 3 * np.eye(x.shape[1]))
    scores = x @ pd.DataFrame(np.eye(len(inverse)) - inverse / inverse.diagonal(), x.columns, x.columns)
    return lambda user: scores.loc[user] if user in x.index and x.loc[user].any() else recent(user)


@pytest.mark.parametrize(
    ("fit", "lists_of"),
    [(recent_likes, Window.recent_lists), (fading_ease, lambda window: window.fading_ease_lists(penalty=3))],
)
def test_against_a_plain_reference(fit, lists_of):
    expected, rows, percent = [], SITE.sort_values("time"), len(SITE) // 100
    for cutoff in (80, 84, 88, 92, 96):
        past, coming = rows[: cutoff * percent], rows[cutoff * percent : (cutoff + 2) * percent]
        scores_of = fit(past)
        for user, liked in coming[coming.rating > 2.5].groupby("user").item:
            top = scores_of(user).drop(past.item[past.user == user]).nlargest(10).index
            gain = sum(1 / math.log2(rank + 2) for rank, item in enumerate(top) if item in set(liked))
            ideal = sum(1 / math.log2(rank + 2) for rank in range(min(len(liked), 10)))
            expected.append((user, user not in set(past.user), round(gain / ideal, 6)))
    backtest = Backtest.of(table := load(SITE))
    users = [table.user_ids[user] for user in backtest.users]
    found = zip(users, backtest.groups["strangers"], backtest.ndcg(lists_of).round(6), strict=True)
    assert sorted(found) == sorted(expected)
    assert {stranger for _, stranger, gain in expected if gain} == {True, False}


def test_the_known_table_is_the_one_that_could_be_read_at_the_cutoff():
    items, users = (SITE[[side]].drop_duplicates().assign(size=lambda f: f.index) for side in ("item", "user"))
    options = {"item_attributes": items, "user_attributes": users, "anonymous_users": ["u3"]}
    by_id = SITE.sort_values(["user", "item"])
    known = Backtest.of(table := load(by_id, **options)).windows[0].known
    then = load(by_id[by_id.time < 0.8 * len(SITE)], **options)
    assert len(known.user_ids) < len(table.user_ids) and len(known.item_ids) < len(table.item_ids)
    assert known.checksum == then.checksum and known.timestamps.tolist() == then.timestamps.tolist()


@pytest.mark.parametrize(
    "lists_of",
    [
        lambda window: window.ranker_lists(Ranker.fit(window.known)),
        Window.recent_lists,
        lambda window: window.fading_ease_lists(name="stars", most_items=40),
        Window.ease_lists,
        Window.popularity_lists,
    ],
)
def test_nothing_after_the_cutoff_changes_a_list(lists_of, monkeypatch):
    """In the other future, the same visitors like new items alone, and then new users love one old item."""
    monkeypatch.setattr(Window, "best_setting", lambda _, __, *axes: [axis[0] for axis in axes])  # it looks on purpose
    other, ahead, later = SITE.copy(), SITE.time >= 0.8 * len(SITE), SITE.time >= 0.82 * len(SITE)
    other.loc[ahead, "item"] = "a new item " + other.time.astype(str)
    other.loc[later, ["item", "rating"]] = "i1", 5
    other.loc[later, "user"] = "a new user " + other.time.astype(str)
    first, second = (Backtest.of(load(each.sort_values("time"))).windows[0] for each in (SITE, other))
    assert named(first, lists_of(first)) == named(second, lists_of(second))
    assert first.strangers.any() and not second.ndcg(lists_of(second)).any()


def test_equal_dates_stay_together_and_windows_never_overlap():
    table = load(SITE.assign(time=SITE.time * 22 // len(SITE)))
    windows = Backtest.of(table).windows
    assert [np.unique(table.dates[window.hidden]).tolist() for window in windows] == [[17, 18], [19], [20], [21]]
    for window in windows:
        assert (window.hidden == np.isin(table.dates, table.dates[window.hidden])).all()
        assert (window.known_rows == (table.dates < table.dates[window.hidden].min())).all()
        assert pd.Series(window.ages).groupby(window.known.dates).nunique().max() == 1


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (load_ratings(SITE.drop(columns="time")), "no dates"),
        (load(SITE.assign(time=0)), r"too few distinct dates \(1\)"),
        (load(SITE.assign(time=SITE.time % 4)), r"too few distinct dates \(4\)"),
        (load(SITE.assign(rating=np.where(SITE.time < 100, 5, 1))), "likes anything"),
    ],
)
def test_tables_that_cannot_be_backtested(table, reason):
    with pytest.raises(InputError, match=reason):
        Backtest.of(table)


def test_undated_rows_are_the_oldest_and_move_no_cutoff():
    table = load(SITE.assign(time=SITE.time.where(SITE.time >= len(SITE) - 200)))
    windows = Backtest.of(table).windows
    assert [window.hidden.sum() for window in windows] == [4] * 5
    assert [len(table) - len(window.known) for window in windows] == [40, 32, 24, 16, 8]
    assert windows[0].ages[np.isnan(windows[0].known.timestamps)].min() == windows[0].ages.max()


def test_anonymous_authors_are_history_and_never_visitors():
    table = load(SITE.assign(user=SITE.user.where(SITE.time % 2 == 0, "guest")), anonymous_users=["guest"])
    backtest = Backtest.of(table)
    assert len(backtest.users) and not table.anonymous[backtest.users].any()
    assert backtest.windows[0].known.anonymous.sum() == 0.4 * len(SITE)


def test_caps_keep_the_latest_windows_and_a_sample_of_their_visitors():
    whole, capped = Backtest.of(table := load(SITE)), Backtest.of(table, most_windows=2, most_visitors=10)
    assert len(capped.users) == 10 and whole.n_users("all visitors") == len(set(whole.users)) < len(whole.users)
    for window, sample in zip(whole.windows[-2:], capped.windows, strict=True):
        ndcg = window.ndcg(window.recent_lists())[np.isin(window.users, sample.users)]
        assert sample.ndcg(sample.recent_lists()).tolist() == ndcg.tolist()


def test_where_every_row_is_liked_every_user_of_a_window_is_a_visitor():
    table = dataclasses.replace(load(SITE), overall=np.ones(len(SITE)), scale=(0, 1), click_threshold=0.5)
    for window in Backtest.of(table).windows:
        assert set(window.users) == set(table.users[window.hidden])
        assert (window.recent_lists() == window.recent_lists(name="ones")).all()
