"""Headers, nested records, and tables that hold no ratings."""

import gzip

import pandas as pd
import pytest
from tables import INPUTS, ORDINARY, base, counts

from mocrb import InputError
from mocrb.ratings import load_ratings
from mocrb.ratings.reading.text_table import TextTable


def test_nested_aspects():
    assert (
        load_ratings(INPUTS / "nested_aspects.jsonl", item_column="hotel_url").checksum == load_ratings(base()).checksum
    )


def test_a_nested_author_and_overall_rating():
    path = INPUTS / "nested_overall.jsonl"
    ratings = load_ratings(path)
    assert (len(ratings), ratings.objectives) == (96, ("value", "rooms", "service"))
    assert (
        ratings.user_ids == tuple(f"TASTER{n}" for n in range(8)) and ratings.overall.sum() == base()["overall"].sum()
    )
    assert load_ratings(pd.read_json(path, lines=True)).checksum == ratings.checksum
    named = load_ratings(
        path, user_column="author.username", aspects=["ratings.rooms", "value"], ignore_columns=["author"]
    )
    assert named.user_ids[0] == "taster0" and named.objectives == ("rooms", "value")


def test_a_header_with_unusual_names_is_still_the_header():
    with pytest.raises(InputError, match=r"no user or item column among .*'review_profilename'.*--user-column"):
        load_ratings(INPUTS / "unnamed_first_column.csv")


def test_a_file_without_a_header():
    with pytest.raises(InputError, match=r"has no header.*--column-names"):
        load_ratings(INPUTS / "no_header.data")
    ratings = load_ratings(INPUTS / "no_header.data", column_names=["user", "item", "rating", "date"])
    assert ratings.checksum == load_ratings(INPUTS / "no_aspects.csv").checksum
    with pytest.raises(InputError, match="has 4 columns"):
        load_ratings(INPUTS / "no_header.data", column_names=list("abcde"))


def test_a_table_that_holds_no_ratings(tmp_path):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(b",shown,position,chance\n0,007,1,2.5e-2\n1,7,3,1\n"))
    table = TextTable.read(tmp_path / "log.csv.gz", ["shown"])
    assert table.column("chance").numbers.tolist() == [0.025, 1] and table.ids("shown").texts.tolist() == ["007", "7"]


def test_one_message_names_every_column_of_a_wordy_header():
    user, item, overall = "name of the customer who wrote", "id of the game", "marks out of five"
    with pytest.raises(InputError, match=f"'{user}', '{item}', '{overall}'.*--user-col.*--item-col.*--overall-col"):
        load_ratings(path := ORDINARY / "wordy-header.csv")
    assert counts(load_ratings(path, user_column=user, item_column=item, overall_column=overall)) == (96, 16, 12)


def test_names_replace_a_header():
    ratings = load_ratings(ORDINARY / "base.csv", column_names=["user", "item", "overall"])
    assert ratings.checksum == load_ratings(ORDINARY / "base.csv").checksum
