"""Which column is the date, and the order of its cells."""

import numpy as np
import pandas as pd
import pytest
from helpers import as_frame
from tables import INPUTS, ORDINARY, base, believable, counts, read

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.ratings import load_ratings


def order(*dates):
    return load_ratings(
        pd.DataFrame({"user": range(len(dates)), "item": "a", "overall": 5, "date": dates})
    ).dates.tolist()


@pytest.mark.parametrize("name", ["review_time", "unixReviewTime", "submitted_at", "Date of review"])
def test_other_names_for_the_date(name, tmp_path):
    text = (INPUTS / "review_time_newest_first.csv").read_text("utf-8").replace("review_time", name)
    assert as_frame(read(tmp_path, text)).set_index(["user", "item"]).loc[("taster0", "Zürihof"), "overall"] == 1


def test_an_unknown_column_that_would_change_the_latest_rating_is_asked_about():
    frame = pd.read_csv(INPUTS / "review_time_newest_first.csv").rename(columns={"review_time": "stay_date"})
    with pytest.raises(InputError, match=r"'stay_date' may say which came later.*--date-column"):
        load_ratings(frame)
    assert load_ratings(frame.sort_values("stay_date")).dates is None


@pytest.mark.parametrize(
    "cell", ["2024-01-31", "31.01.2024 01:00 CET", "2024-01-30T19:00-05:00", 1706659200, 1706659200000, 45322, 20240131]
)
def test_a_date_gives_its_real_time_to_the_table_and_the_history(cell):
    frame = pd.DataFrame({"user": ["a", "b"], "item": "x", "overall": 5, "date": [cell, None]}, dtype=object)
    ratings = load_ratings(frame)
    assert np.array_equal(ratings.timestamps, [1706659200, np.nan], equal_nan=True)
    problem = Ranker.fit(ratings).agent.problem
    by_user = {
        problem.user_ids[u]: time for u, time in zip(problem.history.users, problem.history.timestamps, strict=True)
    }
    assert by_user["a"] == 1706659200 and np.isnan(by_user["b"])


def test_each_rating_of_the_history_keeps_its_own_time():
    frame = pd.DataFrame({"user": range(20), "item": np.arange(20) % 3, "overall": 5, "date": 10**9 + np.arange(20)})
    problem = Ranker.fit(frame).agent.problem
    assert (problem.history.timestamps - 10**9).tolist() == [int(problem.user_ids[u]) for u in problem.history.users]


def test_numbers_that_only_count_give_an_order_and_no_time():
    ratings = load_ratings(pd.DataFrame({"user": ["a", "b"], "item": "x", "overall": 5, "time": [700, 300]}))
    assert ratings.dates.tolist() == [1, 0] and ratings.timestamps is None


def test_an_aspect_about_time_is_no_date():
    assert "rating_time" in load_ratings(believable().rename(columns={"view": "rating_time"})).objectives


def test_a_form_with_a_named_time_zone():
    ratings = load_ratings(INPUTS / "forms_est.csv", item_column="Which hotel?", overall_column="Overall, how was it?")
    assert np.array_equal(ratings.dates, load_ratings(base()).dates)


@pytest.mark.parametrize(
    "dates",
    [
        ("2024/11/03 1:30:00 AM EDT", "2024/11/03 1:10:00 AM EST"),
        ("2024-01-05 12:00 CET", "2024-01-05 11:30 GMT", "2024-01-05 04:00 PST"),
        ("2024/01/05 3:00:00 PM GMT+2", "2024/01/05 2:30:00 PM GMT+1"),
        ("2024-07-05 12:00 Europe/Paris", "2024-07-05T10:30:00Z", "2024-07-05 07:00 Eastern Daylight Time"),
        ("Fri Jan 05 12:00:00 NPT 2024", "Sat Jan 06 11:00:00 NPT 2024"),
        ("Fri Jan 05 2024 12:00:00 GMT+0100 (Central European Standard Time)", "2024-01-05 11:30"),
        ("2024-01-05 12:00:00.5 +0100 CET", "2024-01-05 11:30:00 +0000 UTC", "2024-01-05 09:00:00 -0300 -03"),
        ("5 Jan 24", "06Jan24", "Jan 7, 2024 08:00", "1/13/24 8:15 PM"),
        (1_500_000_000_000_000_000, 1_600_000_000_000_000, 1_650_000_000_000, 1_700_000_000),
        ("", "2024-01-05", "2200-12-31"),
    ],
)
def test_dates_in_order(dates):
    assert order(*reversed(dates)) == list(reversed(range(len(dates))))


def test_an_unknown_zone_among_others_is_refused():
    with pytest.raises(InputError, match=r"row 2 .*zone is unknown"):
        order("2024-01-05 12:00 CET", "2024-01-05 12:00 XYZT")


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 reads no date past 2262")
def test_the_first_and_the_last_day():
    assert order("9999-12-31", "2024-01-05 12:00", "0001-01-01") == [2, 1, 0]


@pytest.mark.parametrize("cell", ["07:42.3", "8:15 PM", "12:00:00+0100", "now", "today", "5 March", "Mar 5 10:30"])
def test_a_cell_without_a_year_is_no_date(cell):
    with pytest.raises(InputError, match=r"row 2 .*is not a date"):
        order("2024-01-05", cell)


def test_a_time_without_a_day_names_its_row():
    with pytest.raises(InputError, match=r"row 1 .*'07:42.3' is not a date.*--ignore-columns"):
        load_ratings(ORDINARY / "time-only-cell.csv")
    assert counts(load_ratings(ORDINARY / "time-only-cell.csv", ignore_columns=["date"])) == (96, 16, 12)


def test_unix_times_in_several_units():
    ratings = load_ratings(ORDINARY / "mixed-time-units.csv")
    assert as_frame(ratings).set_index(["user", "item"]).loc[("u1", "i6"), "overall"] == 5
    assert 1.6e9 < ratings.timestamps.min() < ratings.timestamps.max() < 1.8e9


@pytest.mark.parametrize("day", [45322, 20240131, 20240131235959])
def test_days_among_unix_times_are_no_older_for_being_smaller(day):
    assert order(1_600_000_000, day, 1_800_000_000_000) == [0, 1, 2]


def test_the_timestamps_of_go():
    ratings = load_ratings(ORDINARY / "go-timestamps.csv")
    assert counts(ratings) == (96, 16, 12) and (ratings.timestamps % 86_400 == 37_230).all()
