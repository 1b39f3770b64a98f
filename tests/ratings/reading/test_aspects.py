"""Which columns are aspects, and on what scale."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from tables import INPUTS, ORDINARY, believable, counts

from mocrb import InputError
from mocrb.ratings import load_ratings
from mocrb.runner.cli import fit


def test_a_column_that_is_no_rating_never_becomes_an_aspect():
    frame, rng = believable(), np.random.default_rng(1)
    others = {
        "seq": np.arange(600) % 12 + 1,
        "posted": 1.7e9 + rng.integers(1e6, size=600),
        "price": rng.integers(40, 300, 600),
        "category": frame["item"] % 5 + 1,
        "review": "lovely",
        "label": frame["overall"].map("{:g} stars".format),
        "trip": rng.choice(["1 - Work", "2 - Leisure"], 600),
        "useful": rng.choice(["0/0", "1/2", "7/9"], 600),
        "party": rng.integers(1, 6, 600),
        "helpful": rng.integers(1, 6, 600),
        "room_type": rng.integers(1, 6, 600),
        "wifi": rng.integers(1, 11, 600),
        "pool": 1 + (frame["food"] > 3),
        "cool": rng.poisson((frame["overall"] / 3) ** 2),
        "location": rng.integers(1, 4, 600),
        "rating_count": rng.integers(1, 6, 600),
        "rating_source": rng.integers(1, 4, 600),
    }
    ratings = load_ratings(frame.assign(**others))
    assert ratings.objectives == ("food", "view") and all(f"{name} (" in ratings.notes[2] for name in others)


def advised(source, **options):
    """The aspects that the message lists."""
    with pytest.raises(InputError, match="may or may not be aspect ratings") as stop:
        load_ratings(source, **options)
    return tuple(shlex.split(re.search(r"--aspects (.*?) \(in Python", str(stop.value))[1]))


def correlated(n_rows, **correlations):
    rng = np.random.default_rng(0)
    liking = rng.normal(size=n_rows)
    columns = {name: r * liking + (1 - r**2) ** 0.5 * rng.normal(size=n_rows) for name, r in correlations.items()}
    stars = (3.7 + 1.1 * pd.DataFrame({"overall": liking} | columns)).round().clip(1, 5)
    return stars.assign(user=np.arange(n_rows) // 6, item=np.arange(n_rows) % 23)


def test_votes_are_left_out_and_the_summary_says_how_to_bring_them_in():
    ratings = load_ratings(path := ORDINARY / "vote-counts.csv")
    assert (counts(ratings), ratings.scale, ratings.objectives) == ((96, 16, 12), (1, 5), ("overall",))
    assert "funny (" in ratings.notes[2] and "--aspects" in ratings.notes[3]
    assert load_ratings(path, aspects=["funny"], aspect_scales=(0, 100)).objectives == ("funny",)


def test_one_message_names_the_codes_of_a_small_survey():
    with pytest.raises(InputError, match=r"'companion', 'transport'.*an empty list means none"):
        load_ratings(path := ORDINARY / "context-codes.csv")
    assert counts(load_ratings(path, aspects=[])) == (96, 16, 12)


def test_the_codes_of_a_large_survey_are_left_out():
    rng = np.random.default_rng(0)
    codes = {f"q{n}": rng.integers(-(n % 3), 2 + n // 2, 2000) for n in range(14)}
    assert load_ratings(correlated(2000, plot=0.6).assign(**codes)).objectives == ("plot",)


@pytest.mark.parametrize(
    ("n_rows", "correlations"),
    [
        (4, {"plot": 0.6}),
        (12, {"food": 0.6, "the music": 0.3}),
        (96, {"food": 0.7, "parking": 0.25}),
        (2000, {"plot": 0.2, "music": 0.2}),
        (600, {"food": 0.7, "price": 0.6, "delivery_time": 0.6}),
        (600, {"difficulty": -0.5}),
    ],
)
def test_what_may_be_an_aspect_is_asked_about(n_rows, correlations):
    names = advised(frame := correlated(n_rows, **correlations), scale=(1, 5))
    assert names == tuple(correlations) == load_ratings(frame, aspects=names, scale=(1, 5)).objectives
    assert load_ratings(frame, ignore_columns=names, scale=(1, 5)).objectives == ("overall",)


def test_a_name_makes_up_for_a_weak_correlation():
    assert load_ratings(correlated(2000, location=0, plot_score=0)).objectives == ("location", "plot_score")


def test_optional_columns_do_not_become_aspects_by_luck():
    frame, rng = correlated(600, spa=0.9), np.random.default_rng(1)
    frame.loc[40:, "spa"] = np.nan
    keys = {f"k{n}": np.where(rng.random(600) < 0.03, rng.integers(1, 6, 600), np.nan) for n in range(20)}
    assert load_ratings(frame.assign(**keys)).objectives == ("spa",)


def test_an_aspect_follows_the_overall_rating_or_is_named_as_one():
    frame = believable().rename(columns={"food": "q1", "view": "q2"})
    assert load_ratings(frame.assign(wifi_rating=believable(seed=1)["food"])).objectives == ("q1", "q2", "wifi_rating")


def test_an_empty_list_of_aspects_means_none(tmp_path, capsys):
    assert load_ratings(INPUTS / "base.csv", aspects=[]).objectives == ("overall",)
    assert load_ratings(ORDINARY / "context-codes.csv", aspects=[]).objectives == ("overall",)
    assert fit.main([str(INPUTS / "base.csv"), "--aspects", "--no-check", "--out", str(tmp_path / "ranker")]) == 0
    assert "aspects: none" in capsys.readouterr().out


def test_one_message_settles_every_aspect():
    frame = believable(top=10).assign(**{name: believable(top=11)[name] - 1 for name in ("food", "view")})
    with pytest.raises(InputError, match=r"(?s)'food': '0'.*--scale 0 10.*'view': '0'"):
        load_ratings(frame)
    assert load_ratings(frame, scale=(0, 10)).aspects.min() == 0


def test_advice_on_one_aspects_scale_leaves_the_others_alone():
    frame = believable().assign(food=believable(top=11)["food"] - 1)
    with pytest.raises(InputError, match="--aspect-scales food=0:10"):
        load_ratings(frame)
    assert load_ratings(frame, aspect_scales=["food=0:10"]).aspect_scales == {"food": (0, 10), "view": (1, 5)}


@pytest.mark.parametrize("options", [{}, {"aspects": ["food", "view"]}])
def test_an_aspect_that_stops_the_reading_can_be_ignored(options):
    (frame := believable()).loc[0, "food"] = 55
    with pytest.raises(InputError, match=r"off the scale.*--ignore-columns"):
        load_ratings(frame, **options)
    assert load_ratings(frame, ignore_columns=["food"], **options).objectives == ("view",)


@pytest.mark.parametrize(
    ("name", "tops"),
    [
        ("overall_10_aspects_5.csv", [10, 5, 5, 5]),
        ("beer_20_10_5.csv", [20, 10, 5, 10]),
        ("fraction_cells.csv", [20, 10, 5, 10]),
    ],
)
def test_each_column_has_its_own_scale(name, tops):
    for options in ({}, {"scale": (1, tops[0])}, {"aspects": pd.read_csv(INPUTS / name).columns[3:6]}):
        ratings = load_ratings(INPUTS / name, **options)
        assert [top for _, top in (ratings.scale, *ratings.aspect_scales.values())] == tops
        assert ratings.unit_aspects.mean(axis=0).round(2).tolist() == [0.70, 0.71, 0.66]


@pytest.mark.parametrize(("overall", "food"), [(5, 10), (5, 100), (7, 5), (100, 5), (10, 10), (13, 13)])
def test_any_two_scales(overall, food):
    frame = believable(top=overall).assign(food=believable(top=food)["food"])
    assert load_ratings(frame).aspect_scales == {"food": (1, food), "view": (1, overall)}


def test_too_few_rows_to_tell_a_scale():
    frame = pd.read_csv(INPUTS / "overall_10_aspects_5.csv")[:12]
    for options in ({}, {"aspects": ["value"]}, {"aspects": ["value"], "scale": (1, 10)}):
        with pytest.raises(InputError, match=r"'value'.*too few rows.*--aspect-scales"):
            load_ratings(frame, **options)
    assert load_ratings(frame, aspect_scales=(1, 5)).unit_aspects.mean() == pytest.approx(
        frame.iloc[:, 3:6].mean(axis=None) / 5
    )


@pytest.mark.parametrize("code", [6, 7, 9, 99])
def test_a_code_for_not_rated_does_not_become_an_aspects_top(code):
    frame = believable()
    frame.loc[::12, "food"] = code
    with pytest.raises(InputError, match="'food'"):
        load_ratings(frame)
    assert np.isnan(load_ratings(frame, not_rated=[code]).aspects).sum() == 50
