import re

import numpy as np
import pandas as pd
import pytest
from helpers import as_frame
from live_helpers import TABLE, review

from mocrb.agents import Ranker
from mocrb.agents.live.backtest import Backtest, Window
from mocrb.limits import MAX_SLATE_SIZE
from mocrb.ratings import load_ratings
from mocrb.ratings.sources.simulated import simulate_ratings
from mocrb.runner.cli import fit
from mocrb.runner.intervals import margin

UNDATED = as_frame(simulate_ratings(n_users=100, n_items=80, n_ratings=1200, n_aspects=2))
DATED = UNDATED.assign(date=10**9 + np.random.default_rng(0).permutation(len(UNDATED)))
FIGURE = r"\d\.\d{4}"


@pytest.fixture(autouse=True)
def reviews(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.concat([TABLE, pd.DataFrame([review("=1+1", "dump", 2), review("-7", "dump", 2)])])
    table.rename(columns={"user": "who"}).assign(date=range(10**9, 10**9 + len(table))).to_csv("t.csv", index=False)


def test_it_saves_and_writes_the_lists():
    assert fit.main(["t.csv", "--out", "hotels", "--user-column", "who", "--lists", "top.csv", "--top", "3"]) == 0
    ranker, lists = Ranker.load("hotels"), pd.read_csv("top.csv")
    assert len(lists) == 3 * (TABLE.user.nunique() + 2) and {"'=1+1", "-7"} <= set(lists.user)
    assert lists.item[lists.user == "user4"].tolist() == ranker.rank("user4", k=3).items
    ranker.add_ratings("t.csv")  # it remembers the column's name


@pytest.fixture
def check(capsys, monkeypatch):
    monkeypatch.setattr("mocrb.agents.collaborative.folds.MOST_WINDOWS", 2)  # for quick fits

    def printed(table):
        table.to_csv("checked.csv", index=False)
        assert fit.main(["checked.csv", "--out", "hotels"]) == 0
        return capsys.readouterr().out.partition("Saved")[2]

    return printed


def test_a_dated_table_is_backtested_for_known_users_and_strangers(check):
    printed = check(DATED.assign(user=DATED.user.where(DATED.date % 2 == 0, "once" + DATED.date.astype(str))))
    backtest = Backtest.of(load_ratings("checked.csv"))
    gains = backtest.ndcg(lambda each: each.ranker_lists(Ranker.fit(each.known))), backtest.ndcg(Window.recent_lists)
    assert "80%, 84%, 88%, 92%, 96%" in printed and "fifth" not in printed
    for name, group in backtest.groups.items():
        figures = [f"{figure:.4f}" for each in gains for figure in (each[group].mean(), margin(each[group]))]
        assert re.search(f"{name}(.*)", printed)[1].split() == [str(group.sum()), *figures]


def test_a_handful_of_strangers_gets_a_count_and_no_figure(check):
    printed = check(DATED.assign(user=DATED.user.where(DATED.date != 10**9 + int(0.81 * len(DATED)), "new"), overall=5))
    assert "strangers: too few users to judge (1;" in printed
    assert re.findall(rf"(\w+) +\d+ +{FIGURE}", printed) == ["visitors", "users"]


def test_a_large_table_gets_fewer_windows(check, monkeypatch):
    monkeypatch.setattr(fit, "BACKTEST_RATINGS", 2 * len(DATED))
    printed = check(DATED)
    assert "keeps 2 of its cutoffs" in printed and "the first 92%, 96% of" in printed


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (UNDATED, "a random fifth"),
        (DATED.assign(date=10**9 + DATED.date % 3), r"too few distinct dates \(3\)\n.* the latest fifth"),
        (
            DATED.assign(date=DATED.date.where(DATED.date < 10**9 + 50)),
            r"too few users to judge \(\d;.*\n.* latest fifth",
        ),
    ],
)
def test_a_table_that_cannot_be_backtested_has_a_fifth_held_out(check, table, said):
    printed = check(table)
    assert re.search(said, printed) and re.findall(rf"(\w+) +{FIGURE} +0", printed) == ["ranker", "EASE", "popularity"]


def test_a_handful_of_held_out_users_gets_a_count_and_no_figure(check):
    printed = check(UNDATED[UNDATED.user.isin(UNDATED.user.value_counts().index[:12])].assign(overall=5))
    assert "too few users to judge (12;" in printed and not re.search(FIGURE, printed)


def test_users_attributes_are_fitted_and_never_overwritten():
    UNDATED.to_csv("checked.csv", index=False)
    UNDATED[["user"]].drop_duplicates().assign(age=lambda frame: frame.index % 50).to_csv("users.csv", index=False)
    flags = ["checked.csv", "--user-attributes", "users.csv", "--no-check", "--out"]
    assert fit.main([*flags, "users.csv"]) != 0 and fit.main([*flags, "hotels"]) == 0
    (ranker := Ranker.load("hotels")).add_users({"ada": {"age": 1}})
    assert ranker.explain("ada", "hotel1").logits["demographics"]


def test_a_table_too_sparse_to_check_is_still_fitted(capsys):
    TABLE.drop_duplicates("user").to_csv("few.csv", index=False)
    assert fit.main(["few.csv", "--out", "hotels"]) == 0
    assert "cannot be measured" in capsys.readouterr().out and Ranker.load("hotels").rank(None).items


@pytest.mark.parametrize(
    "flags",
    [
        "--out t.csv",
        "--out a --lists a",
        "--out a --lists ./t.csv",
        "--out a --top 3",
        "",
        f"--out a --lists b --top {MAX_SLATE_SIZE + 1}",
    ],
)
def test_mistakes_cost_no_file(flags, tmp_path):
    before = (tmp_path / "t.csv").read_bytes()
    assert fit.main(["t.csv", "--user-column", "who", *flags.split()]) == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
