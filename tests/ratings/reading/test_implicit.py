"""Tables of events and counts, in which every row is a like."""

import numpy as np
import pandas as pd
import pytest
from tables import ORDINARY, counts

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.ratings import load_ratings
from mocrb.runner.cli import fit

EVENTS = pd.read_csv(ORDINARY / "no-rating-column.csv")
STARS = pd.read_csv(ORDINARY / "base.csv")["rating"]
PLAYS = pd.read_csv(ORDINARY / "play-counts.tsv", sep="\t")["plays"]


def all_liked(ratings):
    return ratings.implicit and counts(ratings) == (96, 16, 12) and (ratings.overall > ratings.click_threshold).all()


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ORDINARY / "no-rating-column.csv", {}),
        (ORDINARY / "play-counts.tsv", {}),
        (ORDINARY / "play-counts.tsv", {"overall_column": "plays"}),
        (ORDINARY / "base.csv", {"implicit": True}),
        (EVENTS.assign(weight=PLAYS), {}),
        (EVENTS.assign(weight=PLAYS), {"overall_column": "weight"}),
        (EVENTS.assign(purchases=STARS), {"overall_column": "purchases"}),
        (EVENTS.assign(viewCount=STARS, order_id=range(96), event="view", note=[f"no. {n}x" for n in range(96)]), {}),
    ],
)
def test_every_row_is_a_like(source, options):
    assert all_liked(load_ratings(source, **options))


@pytest.mark.parametrize(
    "cells",
    [STARS, STARS * 20, STARS * 200, STARS > 2, STARS.map("{}/5".format), STARS.map(dict(enumerate("-FDCBA")))],
    ids=["stars", "percent", "points", "flags", "fractions", "grades"],
)
def test_ratings_under_an_unusual_name_are_asked_about(cells):
    with pytest.raises(InputError, match=r"no overall column.*'verdict'.*--overall-column.*--implicit"):
        load_ratings(frame := EVENTS.assign(verdict=cells))
    assert all_liked(load_ratings(frame, implicit=True))


@pytest.mark.parametrize("name", ["satisfaction_index", "Unnamed: 2", "star_count", "n_hearts", "good time"])
def test_no_name_of_a_detail_hides_ratings(name):
    with pytest.raises(InputError, match="no overall column"):
        load_ratings(frame := EVENTS.assign(**{name: STARS}))
    assert load_ratings(frame, overall_column=name).overall.sum() == STARS.sum()
    assert all_liked(load_ratings(EVENTS.assign(**{"Unnamed: 0": range(96)})))


def test_an_empty_count_is_no_like_unless_every_row_is_said_to_be():
    assert len(load_ratings(frame := EVENTS.assign(plays=PLAYS.where(STARS > 2)))) == (STARS > 2).sum()
    assert all_liked(load_ratings(frame, implicit=True))


def test_later_counts_of_0_are_no_likes(tmp_path):
    Ranker.fit(EVENTS.assign(weight=PLAYS), overall_column="weight").save(tmp_path / "ranker")
    ranker, rows = (
        Ranker.load(tmp_path / "ranker"),
        pd.DataFrame({"user": "ada", "item": ["i1", "i2"], "weight": [0, 3]}),
    )
    rows.to_csv(tmp_path / "t.csv", index=False)
    assert ranker.add_ratings(rows)[:2] == ranker.add_ratings(tmp_path / "t.csv")[:2] == (1, 1)


def test_counts_that_are_called_ratings_are_asked_about():
    with pytest.raises(InputError, match=r"look like counts.*--scale.*--implicit"):
        load_ratings(frame := EVENTS.assign(rating=PLAYS))
    assert all_liked(load_ratings(frame, implicit=True))
    assert load_ratings(frame, scale=(0, 50_000)).overall.max() == PLAYS.max()


def test_a_stated_scale_or_threshold_keeps_counts_as_ratings():
    for options in ({"scale": (1, 5)}, {"click_threshold": 3}, {"implicit": False}):
        assert load_ratings(EVENTS.assign(plays=STARS), overall_column="plays", **options).overall.sum() == STARS.sum()


def test_a_count_of_0_is_no_like():
    ratings = load_ratings(EVENTS.assign(views=STARS - 1))
    assert len(ratings) == (STARS > 1).sum() and ratings.dropped == {"without a count above 0": (STARS == 1).sum()}


@pytest.mark.parametrize("name", ["timestamp", "played_at", "InvoiceDate"])
def test_repeated_events_keep_their_latest_date(name):
    days = pd.concat([EVENTS.assign(**{name: day}) for day in ("2024-03-01", "2024-01-01")])
    ratings = load_ratings(days.assign(release_date=days["item"].str.replace("i", "1999-01-")))
    assert all_liked(ratings) and (ratings.timestamps == 1_709_251_200).all()


@pytest.mark.parametrize("options", [{}, {"overall_column": "plays"}])
def test_a_ranker_of_likes_takes_more_of_them(options, tmp_path):
    Ranker.fit(load_ratings(ORDINARY / "play-counts.tsv", **options)).save(tmp_path / "ranker")
    for ranker in (Ranker.fit(ORDINARY / "play-counts.tsv", **options), Ranker.load(tmp_path / "ranker")):
        assert ranker.add_ratings([{"user": "ada", "item": "i1"}, {"user": "ada", "item": "i2", "plays": 3}]).taken == 2
        assert ranker.agent.model.ratings.since().liked.tolist() == [True, True]
        assert ranker.add_ratings(ORDINARY / "no-rating-column.csv").taken == 96
        assert set(ranker.rank("ada", k=12).items) == set(EVENTS["item"]) - {"i1", "i2"}
        for name in ("rating", "stars"):
            with pytest.raises(InputError, match=rf"ignore_columns=\['{name}'\]"):
                ranker.add_ratings(row := {"user": "bo", "item": "i1", name: 1})
            assert ranker.add_ratings(row, ignore_columns=[name]).taken == 1


def test_a_ranker_of_stars_takes_no_row_without_them():
    with pytest.raises(InputError, match="no overall column"):
        (ranker := Ranker.fit(ORDINARY / "base.csv")).add_ratings(row := {"user": "ada", "item": "i1"})
    assert ranker.add_ratings(row, implicit=True).taken == 1


def test_the_command_fits_on_likes(tmp_path, capsys):
    assert fit.main([str(ORDINARY / "base.csv"), "--implicit", "--out", str(tmp_path / "ranker")]) == 0
    assert "every row is a like" in capsys.readouterr().out
    assert np.all(Ranker.load(tmp_path / "ranker").agent.problem.history.liked)


def test_small_counts_under_an_unusual_name_are_asked_about():
    frame = EVENTS.assign(weight=np.random.default_rng(0).geometric(0.3, 96))
    with pytest.raises(InputError, match=r"'weight' look like counts.*--implicit"):
        load_ratings(frame, overall_column="weight")
    assert all_liked(load_ratings(frame, overall_column="weight", implicit=True))
