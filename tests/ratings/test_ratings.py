"""The built-in sources, the split and the contexts."""

import dataclasses
import functools
import hashlib
import http.server
import threading

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import rdata
import scipy.sparse
from helpers import RATINGS_ID, SMALL, as_frame
from hypothesis import given
from hypothesis import strategies as st

from mocrb import InputError
from mocrb.ratings import load_ratings
from mocrb.ratings.features import embedding
from mocrb.ratings.features.contexts import STATISTIC_NAMES, statistics
from mocrb.ratings.features.dataset import prepare
from mocrb.ratings.sources import published_panels, tripadvisor
from mocrb.ratings.sources.aliases import merge_aliases
from mocrb.ratings.split import split_ratings


def test_tripadvisor_has_the_published_counts(data_dir):
    ratings = load_ratings("tripadvisor")
    split = split_ratings(ratings)
    assert "41,638 ratings by 5,132 accounts" in ratings.notes[1]
    assert (len(ratings.user_ids), len(ratings.item_ids), len(ratings)) == (4767, 7196, 38054)
    assert (split.n_users, split.n_items, split.scored.sum()) == (903, 3055, 10559)
    assert (ratings.overall[split.scored] > 2.5).sum() == 9573
    means = dict(zip(ratings.objectives, np.nanmean(ratings.aspects[split.scored], axis=0).round(2), strict=True))
    assert means == {"value": 3.86, "rooms": 3.98, "location": 4.33, "cleanliness": 4.30, "service": 4.02}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server with a made-up table in the source's form, and no other copy of it."""
    (served := tmp_path / "served").mkdir()
    for name in tripadvisor.CHECKSUMS:
        scipy.sparse.save_npz(
            served / name, scipy.sparse.csr_matrix([[5, 0], [0, 3]] if "tr" in name else [[0, 4], [0, 0]])
        )
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(tripadvisor, "URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(
        tripadvisor, "CHECKSUMS", {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in served.iterdir()}
    )
    monkeypatch.setenv("MOCRB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MOCRB_DATA_DIR", raising=False)
    yield served, lambda: (server.shutdown(), server.server_close())
    server.shutdown()
    server.server_close()


def test_a_download_is_cached_and_a_damaged_cache_is_replaced(mirror, tmp_path):
    assert list(tripadvisor.load_tripadvisor().overall) == [5, 4, 3]
    (tmp_path / "cache/tripadvisor/TA_ts_3.npz").write_bytes(b"damaged")
    tripadvisor.load_tripadvisor()
    mirror[1]()
    assert list(tripadvisor.load_tripadvisor().overall) == [5, 4, 3]


@pytest.mark.parametrize("fault", ["offline", "damaged"])
def test_a_failed_download_says_what_to_put_where(mirror, tmp_path, fault):
    if fault == "offline":
        mirror[1]()
    (mirror[0] / "TA_tr_2.npz").write_bytes(b"damaged")
    with pytest.raises(
        InputError, match=f"Put TA_tr_0.npz to .* into {tmp_path}/cache/tripadvisor, or .*MOCRB_DATA_DIR"
    ):
        tripadvisor.load_tripadvisor()
    assert not (tmp_path / "cache/tripadvisor/TA_tr_2.npz").exists()


def test_the_data_folder_comes_first_and_is_checked(mirror, monkeypatch):
    monkeypatch.setenv("MOCRB_DATA_DIR", str(mirror[0]))
    mirror[1]()
    assert len(tripadvisor.load_tripadvisor()) == 3
    (mirror[0] / "TA_tr_2.npz").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"TA_tr_2\.npz is damaged"):
        tripadvisor.load_tripadvisor()


def test_a_panel_is_downloaded_and_checked_before_it_is_read(mirror, monkeypatch, tmp_path):
    table = {"id": 7.0, "choice": [0.0, 0, 1, 0], "price": [4.0, 3, 2, 1], "feat": 0.0, "brand": [*"dcba"]}
    rdata.write_rda(served := mirror[0] / "yogurt.rda", {"yogurt": pd.DataFrame(table)})
    monkeypatch.setattr(published_panels, "URL", tripadvisor.URL)
    with pytest.raises(InputError, match=rf"yogurt.rda \(wrong checksum\). Put it from .* {tmp_path}/cache/choices"):
        published_panels.load_published("yogurt")
    source = published_panels.PANELS["yogurt"]._replace(checksum=hashlib.sha256(served.read_bytes()).hexdigest())
    monkeypatch.setitem(published_panels.PANELS, "yogurt", source)
    assert published_panels.load_published("yogurt").chosen.tolist() == [False, True, False, False]


def test_aliases_need_three_reviews_and_half_the_smaller_account():
    accounts = [
        [1, 2, 3, 4, 5, 6],
        [1, 2, 3, 7, 8, 9],
        [7, 8, 9],
        [1, 2],
        [4, 5, 6, 10, 11, 12, 13],
        [10, 11, 12, 14, 15, 16, 17],
    ]
    owners = np.repeat(range(6), list(map(len, accounts)))
    assert list(merge_aliases(owners, np.concatenate(accounts))) == [0, 0, 0, 3, 0, 5]


def test_simulated_has_the_papers_size_and_the_real_statistics():
    ratings = load_ratings("simulated")
    split = split_ratings(ratings)
    assert (split.n_users, split.n_items, split.scored.sum(), split.n_moved) == (777, 1875, 11552, 0)
    scored = as_frame(ratings)[split.scored].iloc[:, 2:]
    assert list(scored.mean()) == pytest.approx([3.99, 3.86, 3.98, 4.33, 4.30, 4.02], abs=0.05)
    assert list(scored.std()) == pytest.approx([1.02, 1.10, 1.08, 0.89, 0.95, 1.10], abs=0.05)
    assert list(scored.corr()["overall"][1:]) == pytest.approx([0.70, 0.73, 0.42, 0.65, 0.69], abs=0.06)
    assert not as_frame(ratings).duplicated(["user", "item"]).any() and "SIMULATED" in ratings.summary[0]


@given(seed=st.integers(0, 999), min_user=st.integers(1, 6), min_item=st.integers(1, 4))
def test_the_split_matches_the_filter_written_in_pandas(seed, min_user, min_item):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"user": rng.integers(15, size=90), "item": rng.integers(20, size=90)}).drop_duplicates()
    frame = frame.assign(overall=5, food=4, date=rng.permutation(len(frame)))
    ratings = load_ratings(frame, aspects=["food"], min_user_ratings=min_user, min_item_ratings=min_item)
    active = frame[frame.groupby("user")["item"].transform("size") >= min_user]
    scored = active[active.groupby("item")["user"].transform("size") >= min_item]
    if len(active) - len(scored) < len(active) / 10:
        dates = scored.groupby("user")["date"]
        scored = scored[dates.rank() > (dates.transform("size") / 5).round()]
    ours = as_frame(ratings)[split_ratings(ratings).scored]
    assert set(zip(ours["user"].astype(int), ours["item"].astype(int), strict=True)) == set(
        zip(scored["user"], scored["item"], strict=True)
    )


DENSE = pd.DataFrame(
    [(u, i, 1 + (u + i) % 5, 1 + u * i % 5) for u in range(6) for i in range(10)],
    columns=["user", "item", "overall", "food"],
)


@pytest.mark.parametrize("ratings", [SMALL, load_ratings(DENSE)], ids=["own history", "moved history"])
def test_no_context_moves_when_scored_ratings_change(ratings):
    scored = split_ratings(ratings).scored
    overall, aspects = (
        np.where(scored, 6 - ratings.overall, ratings.overall),
        np.where(scored[:, None], 1.0, ratings.aspects),
    )
    changed = dataclasses.replace(ratings, overall=overall, aspects=aspects)
    for features, same in [("history", True), ("all", False)]:
        first, second = (prepare(each, 3, features).problem for each in (ratings, changed))
        assert np.array_equal(first.user_context, second.user_context) == same
        assert np.array_equal(first.item_context, second.item_context) == same
        assert all(np.array_equal(each, vars(second.history)[name]) for name, each in vars(first.history).items())


def test_an_item_rated_in_the_history_is_unavailable():
    env = gym.make(RATINGS_ID, data=load_ratings(DENSE), slate_size=10)
    obs, history = env.reset(seed=0)[0], env.unwrapped.problem.history
    rated = sorted(history.items[history.users == obs["user"]])
    assert len(rated) == 2 and list(np.flatnonzero(obs["available"] == 0)) == rated
    assert list(np.flatnonzero(~env.step(range(10))[4]["shown"])) == rated


def test_contexts_are_standardised_to_a_length_near_one():
    problem = prepare(SMALL, 3).problem
    assert problem.item_context.shape == (80, 3, 13) and problem.context_width == 26
    squares = sum((each**2).sum(axis=-1).mean() for each in (problem.user_context, problem.item_context))
    assert 0.75 < squares <= 1 and np.abs(problem.item_context.mean(axis=0)).max() < 0.02
    assert not prepare(SMALL, 3, embeddings=False).problem.item_context[..., :5].any()


def test_statistics_by_hand():
    found = statistics(np.array([0, 0, 5]), np.array([0.6, 1.0, 0.2]), np.array([[0.8, 0.4], [0.4, 0.4], [1, 1]]), 2)
    assert found[0, 0] == pytest.approx([0.6, 0.2, -0.2, 0.4, 0.1, 0.8, 0.2, np.log(3)])
    assert np.isnan(found[1, :, :-1]).all() and not found[1, :, -1].any()


def test_one_rating_has_a_mean_and_no_spread():
    found = statistics(np.array([0]), np.array([0.8]), np.array([[0.6]]), 1)[0, 0]
    assert [name for name, each in zip(STATISTIC_NAMES, found, strict=True) if np.isnan(each)] == [
        "aspect spread",
        "overall spread",
    ]


def test_embeddings_learn_the_ratings_and_survive_a_damaged_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MOCRB_CACHE_DIR", str(tmp_path))
    rng = np.random.default_rng(0)
    users, items, quality = rng.integers(20, size=4000), rng.integers(40, size=4000), rng.random(40)
    vectors = embedding.embed(users, items, quality[items], 20, 41)
    fitted = np.column_stack([vectors[20:60], np.ones(40)])
    assert np.corrcoef(fitted @ np.linalg.lstsq(fitted, quality)[0], quality)[0, 1] > 0.95
    assert np.array_equal(vectors[60], embedding.embed(users[:0], items[:0], quality[:0], 20, 41)[60])  # never rated
    for path in tmp_path.rglob("*.npz"):
        path.write_bytes(b"damaged")
    assert np.array_equal(embedding.embed(users, items, quality[items], 20, 41), vectors)
