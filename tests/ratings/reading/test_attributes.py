"""Tables that describe users or items."""

import re

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import RATINGS_ID
from tables import INPUTS, ORDINARY, base, believable, counts

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.ratings import load_ratings


def test_attributes_join_the_contexts(tmp_path):
    rows = (f"{item};${50 + item};{('Paris', 'rome')[item % 2]};Inn {item}" for item in range(1, 20))
    (path := tmp_path / "hotels.csv").write_text("\n".join(["Hotel;Price;City;Name", *rows]))
    users = pd.DataFrame({"user_id": range(50), "age": np.arange(50) + 20})
    ratings = load_ratings(believable(), item_attributes=path, user_attributes=users)
    problem = gym.make(RATINGS_ID, data=ratings).unwrapped.problem
    assert problem.item_scaling.names[13:] == ("price", "city=rome", "city=paris") and problem.context_width == 30
    prices = {int(item): context[0, 13] for item, context in zip(problem.item_ids, problem.item_context, strict=True)}
    assert prices[0] == 0 and (np.diff([prices[item] for item in range(1, 20)]) > 0).all()
    for text, cause in [
        ("item,price\n1,5\n1,6", "twice"),
        ('item,price\n1,"1,200"\n2,90', "thousands"),
        ("item,price\nx,5", "no item"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            load_ratings(believable(), item_attributes=path)


def attributes(source, **options):
    ratings = load_ratings(base(), item_attributes=source, **options)
    return pd.DataFrame(ratings.item_attributes.values, ratings.item_ids, ratings.item_attributes.names)


def test_recboles_tokens_are_categories():
    row = attributes(INPUTS / "rb.item").loc["Øresund Inn"]
    assert row[row != 0].to_dict() == {
        "name=inn": 1,
        "brewer_id=5007": 1,
        "abv": 5.9,
        "style=pale": 1,
        "style=lager": 1,
    }


@pytest.mark.parametrize("name", ["zip", "area"])
def test_one_odd_postcode(name):
    table = attributes(pd.read_csv(INPUTS / "attributes_postcode.csv").rename(columns={"zip": name}))
    assert table.sum().to_dict() == {f"{name}=2002": 6, f"{name}=1001": 5, "price=high": 6, "price=low": 6}


def test_ignore_columns_reaches_attributes():
    path = INPUTS / "attributes_postcode.csv"
    assert list(attributes(path, ignore_columns=["zip", "rooms"])) == ["price=high", "price=low"]
    assert (
        len(load_ratings(load_ratings(base()), item_attributes=path, ignore_columns=["zip"]).item_attributes.names) == 2
    )
    with pytest.raises(InputError, match="no column 'zap'"):
        attributes(path, ignore_columns=["zap"])


def test_commas_inside_a_tsv(tmp_path):
    (tmp_path / "t.tsv").write_text(
        "hotel\taddress\tprice\nInn A\t1, Rue X, Paris, France\t90\nInn B\t2, Via Y, Rome, Italy\t70\n"
    )
    assert attributes(tmp_path / "t.tsv").dropna().to_dict() == {"price": {"Inn A": 90, "Inn B": 70}}


GENRES = pd.read_csv(ORDINARY / "genre-lists.csv")


def of_items(source, **options):
    ratings = load_ratings(ORDINARY / "base.csv", item_attributes=source, **options)
    return pd.DataFrame(ratings.item_attributes.values, ratings.item_ids, ratings.item_attributes.names)


def of_cells(*cells, name="x"):
    items = [f"i{n + 1}" for n in range(len(cells))]
    return of_items(pd.DataFrame({"item": items, name: cells, "n": 1})).loc[items].drop(columns="n")


def braces(values):
    return "{" + ",".join(values) + "}"


def records(values):
    return str([{"id": len(value), "name": value} for value in values])


@pytest.mark.parametrize(
    "spell", [*(mark.join for mark in ("|", ", ", ";", " / ")), list, str, np.array, braces, records]
)
def test_a_list_gives_a_column_for_each_value(spell):
    table = of_items(GENRES.assign(genres=[spell(cell.split("|")) for cell in GENRES["genres"]]))
    assert table.sum().to_dict() == {"genres=drama": 7, "genres=comedy": 5, "genres=crime": 5, "genres=war": 4}


@pytest.mark.parametrize("name", ["t.jsonl", "t.csv"])
def test_lists_in_files(name, tmp_path):
    frame = GENRES.assign(genres=GENRES["genres"].str.split("|"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    assert of_items(tmp_path / name).equals(of_items(ORDINARY / "genre-lists.csv"))


def test_a_list_of_numbers():
    assert of_cells("1|2", "2", "1", "2").sum().to_dict() == {"x=2": 3, "x=1": 2}


def test_a_stray_mark_does_not_decide_how_lists_are_split():
    assert of_cells("a, b", "b, c", "a, c", "c; or so").sum().to_dict() == {"x=a": 2, "x=b": 2, "x=c": 2}


def test_a_comma_alone_makes_no_list():
    assert list(of_cells(*["Paris, France", "Lyon, France"] * 2)) == ["x=lyon, france", "x=paris, france"]


@pytest.mark.parametrize(
    "genres", ["Crime|Drama", "drama, crime, Noir", ["Drama", "Crime"], frozenset(["Crime", "Drama"])]
)
def test_later_items_take_lists(genres):
    ranker = Ranker.fit(ORDINARY / "base.csv", item_attributes=GENRES)
    ranker.add_items({"a": {"genres": genres}})
    ranker.update_items({"i1": {"genres": genres}})
    ranker.add_items(pd.DataFrame({"item": ["b"], "genres": [genres]}))
    ranker.update_items(pd.DataFrame({"item": ["i2"], "genres": [genres]}))
    contexts = dict(zip(ranker.agent.problem.item_ids, ranker.agent.problem.item_context.tolist(), strict=True))
    assert contexts["a"] == contexts["b"] == contexts["i1"] == contexts["i2"] == contexts["i8"] != contexts["i10"]


def test_a_later_category_with_a_comma_is_no_list():
    ranker = Ranker.fit(ORDINARY / "base.csv", item_attributes=GENRES.assign(city=["Rome", "Oslo"] * 6))
    ranker.add_items({city: {"city": city} for city in ("Rome, Georgia", "Bern", "Rome")})
    georgia, bern, rome = ranker.agent.problem.item_context[-3:].tolist()
    assert georgia == bern != rome


def test_none_is_a_category_and_the_summary_counts_what_is_unknown():
    assert of_items(ORDINARY / "none-category.csv")["parking=garage"].value_counts().to_dict() == {0: 9, 1: 3}
    frame = pd.read_csv(ORDINARY / "none-category.csv").replace("none", "N/A")
    assert "unknown: parking for 9" in load_ratings(ORDINARY / "base.csv", item_attributes=frame).notes[-1]


def test_codes_are_no_numbers():
    assert list(of_items(ORDINARY / "isbn-attribute.csv")) == ["year"]
    assert list(of_items(pd.read_csv(ORDINARY / "isbn-attribute.csv").rename(columns={"isbn": "ref"}))) == ["year"]
    assert list(of_cells(9780306406157, 9781861972712, name="ISBN13")) == []
    assert list(of_cells("1984", "300", "Up", name="title")) == list(of_cells(0, 1, 2, name="Unnamed: 0")) == []
    assert list(of_cells(7, 7, 3, 3, name="brand_id")) == ["brand_id=3", "brand_id=7"]


@pytest.mark.parametrize(
    "cells",
    [
        ("1,450.0", "1,200", "99.5"),
        ("1.450,0", "1.200", "99,5"),
        ("$1,450", "$1,200", "$99.50"),
        ("R$ 1.450,00", "₹1.200", "99,50 kr"),
        ("1 450 €", "1 200,00 €", "99,5 €"),
        ("1'450.00", "CHF 1200", "99.5"),
    ],
)
def test_prices_as_people_write_them(cells):
    assert of_cells(*cells)["x"].tolist() == [1450, 1200, 99.5]


def test_the_comma_of_dollars_marks_thousands():
    assert of_cells("$1,450", "$980")["x"].tolist() == [1450, 980]


@pytest.mark.parametrize("cells", [("1,450", "950"), ("1.499", "950"), ("1.450 €", "95 €")])
def test_a_price_that_could_be_two_is_refused(cells):
    with pytest.raises(InputError, match=r"row 1 .*thousands"):
        of_cells(*cells)
    assert of_cells(re.sub("[.,]", "", cells[0]), cells[1])["x"].iloc[0] > 1000


def test_attributes_without_a_header():
    with pytest.raises(InputError, match=r"its 5 columns.*--item-attribute-columns item \.\.\."):
        of_items(path := ORDINARY / "headerless-attributes.item")
    names = ["item", "title", "year", "new", "old"]
    assert of_items(path, item_attribute_columns=names).loc["i2"].to_dict() == {"year": 1991, "new": 1, "old": 0}
    ranker = Ranker.fit(ORDINARY / "base.csv", item_attributes=path, item_attribute_columns=names)
    before = np.array(ranker.agent.problem.item_context)
    ranker.update_items(path)
    assert np.array_equal(ranker.agent.problem.item_context, before)


def test_the_id_of_an_attribute_table():
    expected = of_items(GENRES)
    assert of_items(GENRES.rename(columns={"item": "movie_id", "title": "movie"})).equals(expected)
    with pytest.raises(InputError, match="call it item_id"):
        of_items(GENRES.rename(columns={"item": "asin"}))
    assert of_items(GENRES.rename(columns={"item": "item_id"})).equals(expected)


def test_the_users_attributes():
    ratings = load_ratings(ORDINARY / "base.csv", user_attributes=ORDINARY / "user-attributes.csv")
    table = pd.DataFrame(ratings.user_attributes.values, ratings.user_ids, ratings.user_attributes.names)
    assert table.loc["u1"].to_dict() == {"city=bern": 1, "city=oslo": 0} and table.sum().sum() == 16


def test_movielens_loads_with_its_genres(data_dir):
    folder = data_dir / "dated" / "movielens-small"
    ratings = load_ratings(folder / "ratings.csv.gz", item_attributes=folder / "movies.csv.gz")
    sums = dict(zip(ratings.item_attributes.names, ratings.item_attributes.values.sum(axis=0), strict=True))
    assert counts(ratings) == (100_836, 610, 9724) and sums["genres=drama"] == 4349
    assert len(sums.keys() - {"genres=(no genres listed)"}) == 19


def test_movietweetings_loads_after_one_message(data_dir):
    path, movies = (data_dir / "dated" / "movietweetings" / f"{name}.dat.gz" for name in ("ratings", "movies"))
    with pytest.raises(InputError, match=r"(?s)--column-names.*--scale.*--item-attribute-columns"):
        load_ratings(path, item_attributes=movies)
    names = {"column_names": ["user", "item", "rating", "date"], "item_attribute_columns": ["item", "title", "genres"]}
    ratings = load_ratings(path, item_attributes=movies, scale=(0, 10), **names)
    assert counts(ratings) == (100_000, 16_554, 10_506) and len(ratings.item_attributes.names) == 25
    assert not np.isnan(ratings.timestamps).any()
