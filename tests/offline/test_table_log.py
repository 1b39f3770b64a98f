import numpy as np
import pandas as pd
import pytest
from offline_helpers import logged_table
from tables import ORDINARY

from mocrb import InputError
from mocrb.offline import estimate, load_log

CLEAN = logged_table(pages=200)
ARRAYS = ("pages", "items", "positions", "clicks", "propensities", "rewards", "users")


def with_cell(column, value, row=6):
    frame = CLEAN.astype(object)
    frame.loc[row, column] = value
    return frame


def test_a_table_is_read():
    rows = [(10, "NA", "b", 1, 0, 0.5, None, 1_700_000_000_000), (9, "ada", "a", 2, 1, 0.25, 4, 1_700_000_000_000)]
    rows.append((9, "ada", "b", 1, 1, 1, 5, 1_700_000_000_000))
    log = load_log(pd.DataFrame(rows, columns=[*CLEAN.columns, "timestamp"]))
    assert (log.pages.tolist(), log.items.tolist(), log.positions.tolist()) == ([0, 0, 1], [0, 1, 0], [0, 1, 0])
    assert log.item_ids == ("b", "a")
    assert (log.clicks.tolist(), log.propensities.tolist()) == ([True, True, False], [1, 0.25, 0.5])
    assert log.objectives == ("view",) and np.array_equal(log.rewards[:, 0], [1, 0.8, np.nan], equal_nan=True)
    assert (log.user_ids[log.users[0]], log.users[1], log.dates.tolist()) == ("ada", -1, [1.7e9, 1.7e9])


FORMS = {
    "csv": lambda path: CLEAN.to_csv(path),
    "tsv.gz": lambda path: CLEAN.assign(position=CLEAN["position"] - 1).to_csv(path, sep="\t", index=False),
    "txt": lambda path: path.write_text(
        "Clicks in May\n\n" + CLEAN.rename(columns=str.upper).to_csv(sep=";", decimal=",")
    ),
    "jsonl": lambda path: CLEAN.assign(click=CLEAN["click"] > 0).to_json(path, orient="records", lines=True),
    "xlsx": lambda path: CLEAN.assign(click=CLEAN["click"].replace(0, None)).to_excel(path, index=False),
    "gaps.csv": lambda path: path.write_text(CLEAN.to_csv(index=False) + ",,,,,,\n\n"),
    "shuffled.csv": lambda path: CLEAN.sample(frac=1, random_state=0).to_csv(path, index=False),
    "percent.csv": lambda path: CLEAN.assign(propensity=CLEAN["propensity"].map("{:.0%}".format)).to_csv(path),
    "more.csv": lambda path: CLEAN.assign(price=4.5, device=CLEAN["page"] % 3, score=0.3, city="Rome").to_csv(path),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_log(form, tmp_path):
    FORMS[form](path := tmp_path / f"log.{form}")
    log, clean = load_log(path), load_log(CLEAN)
    assert all(np.array_equal(getattr(log, name), getattr(clean, name), equal_nan=True) for name in ARRAYS)
    assert log.item_ids == clean.item_ids


@pytest.mark.parametrize("noon", ["2024-05-10 14:00+02:00", 1_715_342_400, 1_715_342_400_000_000, 45_422.5])
def test_dates_become_seconds(noon):
    assert (load_log(CLEAN.assign(date=noon)).dates == 1_715_342_400).all()


def test_unusual_names_and_scales_are_options():
    frame = CLEAN.rename(columns={"position": "place", "click": "booked", "propensity": "p", "view": "stars"})
    with pytest.raises(
        InputError, match=r"no position or click column .* load_log\(\.\.\., position_column=\).*--click-column"
    ):
        load_log(frame)
    names = {"position_column": "place", "click_column": "booked", "propensity_column": "p"}
    log, clean = load_log(frame, **names, aspects=["stars"], scale=(1, 10)), load_log(CLEAN)
    assert np.array_equal(log.propensities, clean.propensities)
    assert np.array_equal(2 * log.rewards, clean.rewards, equal_nan=True)
    with pytest.raises(InputError, match="no option 'overall_column'"):
        load_log(CLEAN, overall_column="view")


def test_a_table_sorted_by_its_clicks_does_not_fool_the_model():
    frame = logged_table(pages=5000).drop(columns="page")
    plain, ordered = (estimate(load_log(each), "random") for each in (frame, frame.sort_values(["click", "item"])))
    assert ordered["ctr"].tolist() == pytest.approx(plain["ctr"].tolist(), abs=0.003)


@pytest.mark.parametrize(
    ("column", "value", "complaint"),
    [
        *(("propensity", each, "is not a propensity") for each in (0, 1.2, -0.1, None, "high")),
        *(("click", each, "is not a click") for each in (2, 0.5, None, "maybe")),
        *(("position", each, "is not a position") for each in (-1, 1.5, None)),
        ("position", 1e12, "past the limit"),
        ("item", None, "is no item"),
        ("page", None, "is no page's id"),
        ("page", 0, "has this position in an earlier row"),
        ("view", 55, "off the scale"),
        ("view", 0, "may be a rating, or mean 'not rated'"),
    ],
)
def test_a_wrong_cell_names_its_row(column, value, complaint):
    with pytest.raises(InputError, match=f"row 7 under the header, column '{column}': .*{complaint}"):
        load_log(with_cell(column, value))


def test_a_page_has_one_user():
    with pytest.raises(InputError, match=r"row 8 .* has another user"):
        load_log(with_cell("user", "ada"))


def test_what_is_no_log_says_so(tmp_path):
    for source, message in ((tmp_path, "neither a journal nor a run"), (tmp_path / "x.csv", "does not exist")):
        with pytest.raises(InputError, match=message):
            load_log(source)


@pytest.mark.parametrize(
    ("name", "clicks", "column"), [("log-context-columns.csv", 33, "site"), ("log-share-column.csv", 34, "epsilon")]
)
def test_a_context_is_no_reward(name, clicks, column):
    log = load_log(ORDINARY / name)
    assert (len(log), log.clicks.sum(), log.objectives) == (108, clicks, ())
    assert column in log.notes[0] and "load_log(..., aspects=)" in log.notes[0]
    assert load_log(ORDINARY / name, aspects=[column], scale=(0, 10)).objectives == (column,)


def test_a_reward_comes_after_clicks_or_is_named_as_one():
    stars = np.random.default_rng(0).integers(1, 6, len(CLEAN))
    frame = CLEAN.assign(
        food_rating=stars,
        food=stars,
        location=stars,
        device=stars,
        dwell=CLEAN["view"],
        user_rating=stars,
        imdb_rating=CLEAN["item"].map(ord) % 5 + 1,
    )
    assert load_log(frame).objectives == ("view", "food_rating", "food")
    assert load_log(frame, aspects=[]).objectives == ()


def test_an_unclear_scale_names_its_column():
    with pytest.raises(InputError, match=r"'view' is above 0\.5.*--scale"):
        load_log(frame := CLEAN.assign(view=CLEAN["view"] / 10))
    assert np.nanmax(load_log(frame, scale=(0, 1)).rewards) == 0.5


def test_without_positions_each_row_is_a_page():
    log = load_log(ORDINARY / "log-no-position.csv")
    assert (len(log), log.n_pages, log.positions.max()) == (100, 100, 0)
    assert estimate(log, "random").loc["ips", "ctr"] == pytest.approx(0.27)


@pytest.mark.parametrize(("dropped", "column"), [("place", "page"), ("page", "place")])
def test_a_log_of_longer_pages_needs_its_positions(dropped, column):
    frame = CLEAN.rename(columns={"position": "place"}).drop(columns=dropped)
    with pytest.raises(InputError, match=r"no position column.*--position-column.*--ignore-columns"):
        load_log(frame)
    assert load_log(frame, ignore_columns=[column]).n_pages == len(frame)
