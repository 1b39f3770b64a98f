"""From cells to `Ratings`."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import as_frame
from hypothesis import given
from hypothesis import strategies as st
from tables import CLEAN, INPUTS, base, read

from mocrb import InputError
from mocrb.ratings import load_ratings
from mocrb.ratings.split import split_ratings


def test_the_clean_file(tmp_path):
    ratings = read(tmp_path, CLEAN)
    rows = as_frame(ratings).fillna(0).to_numpy().tolist()
    assert rows == [["007", "a", 5, 4.5, 5], ["7", "a", 2, 0, 1], ["7", "b #1", 3, 3, 4], ["Na", "b #1", 4, 5, 3.5]]
    assert (ratings.scale, ratings.click_threshold, ratings.objectives) == ((1, 5), 2.5, ("food", "view"))
    assert "read: 5 rows" in ratings.summary and any(line.startswith("dropped: 1 rows") for line in ratings.summary)


@given(seed=st.integers(0, 999))
def test_a_repeated_pair_keeps_its_latest_rating(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(1, 6, (60, 5)), columns=["user", "item", "overall", "food", "date"])
    for table, ordered in [(frame, frame.sort_values("date", kind="stable")), (frame.drop(columns="date"), frame)]:
        expected = ordered.drop_duplicates(["user", "item"], keep="last").sort_values(["user", "item"]).iloc[:, :4]
        assert np.array_equal(as_frame(load_ratings(table, aspects=["food"], scale=(1, 5))).astype(float), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "t.csv is empty"),
        ("user,item,overall,food\n", "no rows"),
        (CLEAN.replace("overall", "total"), "no overall column.*--overall-column"),
        (CLEAN.replace("view", "rating"), "'overall' and 'rating'.*--overall-column"),
        (CLEAN.replace("view", "Food"), "two columns called"),
        (CLEAN.replace("b #1,3,", "b #1,33,"), r"t.csv, row 3 .*'overall': '33' is off the scale of 1 to 5.*--scale"),
        (CLEAN.replace("b #1,3,3", "b #1,3,three"), "row 3 .*'food': 'three' is not a number"),
        (CLEAN.replace(",,", ",0,"), "row 2 .*'food': '0' may be a rating.*--not-rated 0.*--scale 0 5"),
        (CLEAN.replace("2024-02-01", "soon"), "row 2 .*'soon' is not a date"),
        (re.sub(r"(\d{4})-(\d\d)-\d\d", r"03/\2/\1", CLEAN), "day or the month.*--date-order"),
        (CLEAN.replace("4.5", "4,5"), "row 1 .*past the header's last column"),
        (CLEAN.replace("5", "3").replace("4,", "3,"), "scale is unclear"),
        (CLEAN.replace("007", "#REF!"), "row 1 .*'#REF!' .* left of an id"),
        (CLEAN.replace("007", "1.23457E+17"), "left of an id"),
    ],
)
def test_errors_name_the_cause(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "rows", "aspects", "top"),
    [
        ("tables/yahoo13.inter", 62156, 4, 13),
        ("tables/opentable.inter", 19537, 4, 5),
        ("tables/itm.inter", 5230, 3, 5),
        ("lara/parsed", 1472, 5, 5),
        ("lara/tagged", 1439, 5, 5),
        ("lara/json", 233, 5, 5),
    ],
)
def test_public_tables_load_and_every_row_is_accounted_for(name, rows, aspects, top, data_dir):
    ratings = load_ratings(data_dir / name)
    dropped = sum(int(line.split()[1].replace(",", "")) for line in ratings.notes if line.startswith("dropped"))
    assert f"read: {rows:,} rows" in ratings.notes and len(ratings) + dropped == rows
    assert (len(ratings.objectives), ratings.scale) == (aspects, (1, top))
    if "yahoo" in name:
        split = split_ratings(ratings)
        assert (split.n_users, split.n_items, split.scored.sum() + split.n_moved) == (1716, 944, 34779)


@pytest.mark.parametrize("nobody", ["NA", r"\N", "NULL"])
def test_a_missing_id_is_no_user(nobody, tmp_path):
    text = (INPUTS / "r_export_na_user.csv").read_text("utf-8").replace("\nNA,", f"\n{nobody},")
    ratings = read(tmp_path, text)
    assert (len(ratings), len(ratings.user_ids)) == (84, 8)
    assert "dropped: 12 rows without a user or an item" in ratings.notes
    assert read(tmp_path, text, anonymous_users=[nobody]).anonymous.sum() == 12


@given(seed=st.integers(0, 999))
def test_the_order_of_anonymous_rows_does_not_matter(seed):
    frame = base().replace({"user": {"taster1": "guest", "taster2": "guest", "taster3": "A TripAdvisor Member"}})
    first, second = (
        load_ratings(each, anonymous_users=["guest"]) for each in (frame, frame.sample(frac=1, random_state=seed))
    )
    assert first.checksum == second.checksum and first.anonymous.sum() == 36


def test_a_table_with_only_an_overall_rating():
    ratings = load_ratings(INPUTS / "no_aspects.csv")
    assert len(ratings) == 96 and ratings.objectives == ("overall",)
    assert np.array_equal(ratings.unit_aspects[:, 0], ratings.overall / 5)
