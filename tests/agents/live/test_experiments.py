"""Interleaving, its test, and the change of a model."""

import copy
import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import same_state, small_env
from hypothesis import given
from hypothesis import strategies as st
from live_helpers import ASPECTS, HOTELS, TABLE, content_of, fitted, review, scores, traffic
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks.interleaving import false_winners
from mocrb import InputError
from mocrb.agents import Ranker, make_agent
from mocrb.agents.live.experiment import BOTH, CHALLENGER, CURRENT, Experiment, team_draft
from mocrb.offline import load_log
from mocrb.runner.cli import evaluate


@cache
def _rival():
    """It numbers the items otherwise, lacks "hotel5" and all attributes, and knows an "annex"."""
    table = pd.concat([TABLE[TABLE.item != "hotel5"], pd.DataFrame([review(f"fan{n}", "annex", 5) for n in range(9)])])
    return Ranker.fit(table.iloc[::-1], aspects=ASPECTS, anonymous_users=["guest"])


def rival():
    return copy.deepcopy(_rival())


@pytest.fixture(params=["memory", "folder", "url"])
def workers(request):
    """Two rankers that share a journal, or one in memory twice."""
    if request.param == "memory":
        return [fitted()] * 2
    return [Ranker.open(request.getfixturevalue(request.param), fitted(), exploration=0) for _ in range(2)]


LISTS = st.permutations(range(7)).map(lambda order: order[:5])


@given(LISTS, LISTS)
def test_over_all_coins_each_rank_is_as_often_one_teams_as_the_others(current, challenger):
    drafts = [team_draft(current, challenger, iter(coins)) for coins in itertools.product([True, False], repeat=3)]
    assert not np.sum([list(each.values()) for each in drafts], axis=0).any()
    for draft in drafts:
        assert len(shown := list(draft)) == 5
        for rank, (item, team) in enumerate(draft.items()):
            for own in {CURRENT: [current], CHALLENGER: [challenger], BOTH: [current, challenger]}[team]:
                assert item == next(each for each in own if each not in shown[:rank])


def test_equal_rankers_seldom_have_a_winner_though_users_have_tastes_and_come_back():
    ours, sign_test = np.mean([false_winners(seed, 10, 0.0, 0.8, pages=1500) for seed in range(30)], axis=0)
    assert ours <= 0.05 and sign_test > 0.3


def test_one_visitor_cannot_decide():
    experiment = Experiment("", ["value"])
    for _ in range(3000):
        experiment.count("crawler", True, [CHALLENGER], [(CHALLENGER, [1.0, None]), (CURRENT, [None, 0.0])])
    assert (result := experiment.result()).winner is None and result.objectives["value"].low < 0


def test_the_intervals_hold_the_true_effects_at_every_reading():
    """The challenger gets half as many clicks again, and ratings that are 0.2 lower."""
    rng, experiment = np.random.default_rng(0), Experiment("", ["value"])
    for user in rng.integers(1500, size=3000):
        team = CHALLENGER if rng.random() < 0.6 else CURRENT
        experiment.count(str(user), True, [team], [(team, [None, 0.4 - 0.1 * team + user / 5000 * rng.random()])])
    for result in (results := experiment.results()):
        assert result.clicks.low < 0.5 < result.clicks.high
        assert result.objectives["value"].low < -0.2 < result.objectives["value"].high
    assert len(results) > 30 and result.winner == "challenger" and result.clicks.high - result.clicks.low < 0.5
    assert result.objectives["value"].size == pytest.approx(-0.2, abs=0.01) and result.objectives["value"].high < -0.15


def thrifty_visits(first, second, n):
    """Each visitor clicks the cheapest hotel, and finds it good value if it is among the ten cheapest."""
    for visit in range(n):
        page = first.rank(user := f"visitor {visit}" if visit % 2 else None, k=4)
        item = min(page.items, key=lambda each: int(each[5:] or 99))
        for _ in range(2):
            second.feedback(user, page.items, [item], {item: {"value": float(int(item[5:]) < 10)}}, page=page.id)


def test_a_slider_wins_and_is_deployed(workers):
    first, second = workers
    first.start_experiment({"price": -20})
    thrifty_visits(first, second, 60)
    assert (result := first.experiment_result()).winner == "challenger" and result.is_running
    assert (result.pages, result.clicks.n, result.objectives["value"].n, result.objectives["rooms"].n) == (
        60,
        60,
        60,
        0,
    )
    plain, cheap = scores(second, None), scores(second, None, weights={"price": -20})
    first.deploy()
    assert list(scores(second, None))[:5] == list(cheap)[:5] != list(plain)[:5]
    assert second.experiment_result().clicks == result.clicks and not second.experiment_result().is_running
    second.rollback()
    assert scores(first, None) == plain


def test_both_learn_what_they_would_alone_and_the_challenger_keeps_it(workers, clock):
    (first, second), alone = workers, [fitted(), rival()]
    common = [f"hotel{n}" for n in range(10, 30)]
    first.start_experiment(challenger := rival())
    assert same_state(challenger.agent, _rival().agent)
    for visit in range(12):
        user, frame = f"user{visit % 3}", pd.DataFrame({"item": common, "price": np.roll(np.arange(20.0), visit)})
        tops = [each.rank_many([user], common, exclude=["hotel11"])[0].items for each in alone]
        page = first.rank(user, common, k=4, exclude=["hotel11"])
        assert {top[0] for top in tops} <= set(page.items[:2]) and set(page.items) <= {*tops[0][:4], *tops[1][:4]}
        for ranker in (second, *alone):
            ranker.feedback(user, page.items, page.items[1:2], page=page.id)
    assert scores(first, "user1", candidates=common) == pytest.approx(scores(alone[0], "user1", candidates=common))
    first.deploy(challenger)
    assert scores(second, "user1", candidates=common) == pytest.approx(
        scores(alone[1], "user1", candidates=common), rel=0.02
    )
    first.start_experiment(fitted())
    for visit in range(40):  # with prices, between models that number the items differently
        page = first.rank(None, frame := frame.assign(price=np.roll(np.arange(20.0), 7 * visit)), k=4)
        second.feedback(None, page.items, [frame.set_index("item").price[page.items].idxmin()], page=page.id)
    for _ in range(2):
        assert first.explain(None, "hotel10", None, frame).weights["offer: price"] < 0
        first.deploy(fitted())


def test_changes_hold_in_both_directions(workers):
    first, second = workers

    def changes(n):
        second.add_ratings([review(f"reader{n}", "hotel1", 5), review("guest", "hotel7", 1)])
        second.feedback(f"author{n}", ["hotel2"], rewards={"hotel2": {"overall": 1}})
        second.add_items({f"inn{n}": {} if n else {"price": 1}})
        second.remove_items([f"hotel3{n}"])
        second.forget_users([f"critic{n}"])

    def hold(n):
        assert "hotel1" not in scores(first, f"reader{n}") and "hotel2" not in scores(first, f"author{n}")
        assert f"inn{n}" in (offered := scores(first, None)) and f"hotel3{n}" not in offered
        assert scores(first, f"critic{n}") == offered != scores(first, "critic9")

    changes(0)
    before, ratings = scores(first, None), len(_rival().agent.problem.history)
    first.deploy(rival())
    hold(0)
    assert {"annex", "hotel5"} <= scores(second, None).keys() != before.keys()
    assert second.agent.model.aspects.means.totals.counts.sum() == pytest.approx(ratings + 3 - 1)
    changes(1)
    first.deploy(rival())  # as a retry would. It must not cost the model to go back to
    first.rollback()
    hold(0)
    hold(1)
    assert "annex" not in scores(second, None) and second.rank(None, weights={"price": -99}).items[0] == "inn0"
    with pytest.raises(InputError, match="nothing to roll back"):
        second.rollback()


def test_late_feedback_counts_once_across_a_deploy_and_a_rollback(workers):
    first, second = workers
    old = first.rank("ada")
    first.feedback("ada", old.items, old.items[:1], page=old.id)
    first.deploy(rival())
    new = second.rank("bo", ["annex", "hotel5", "dump"])
    for _ in range(2):
        second.feedback("ada", old.items, old.items[:2], page=old.id)
    assert [first.explain("ada", item).clicked_before for item in old.items[:3]] == [False, True, False]
    first.rollback()
    second.feedback("bo", new.items, ["annex"], page=new.id)
    assert first.explain("bo", "annex").clicked_before and first.explain("ada", old.items[1]).clicked_before
    assert first.agent.model.click_model.n_shown == 13


def test_the_log_names_the_right_items_and_forgetting_reaches_every_model(location):
    (ranker := Ranker.open(location, fitted())).deploy(rival())
    ranker.start_experiment(fitted())
    pages = [*traffic(ranker, 10), ranker.rank("ada", ["annex", "hotel5"])]
    log = load_log(location)
    assert [log.item_ids[item] for item in log.items] == [item for page in pages for item in page.items]
    assert {log.item_ids[item] for item in log.candidates(10)} == {"annex", "hotel5"}
    ranker.forget_users(["critic7"])
    assert b"critic8" in (content := content_of(location)) and b"critic7" not in content
    assert Ranker.open(location).experiment_result().pages == ranker.experiment_result().pages > 5


def test_a_saved_ranker_with_the_same_items_in_another_order_counts_a_page_once(tmp_path):
    ranker, other = fitted(), fitted()
    ranker.add_items(["inn", "hut"])
    other.add_items(["hut", "inn"])
    other.save(tmp_path / "other")
    ranker.start_experiment(tmp_path / "other")
    page = ranker.rank("ada", ["inn", "dump"])
    for clicked in ([], page.items[:1]):
        ranker.feedback("ada", page.items, clicked, page=page.id)
    ranker.deploy()
    assert ranker.agent.model.click_model.n_shown == 2


def test_the_command_shows_the_experiment(url, server, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (ranker := Ranker.open(url, fitted())).start_experiment({"price": -20})
    thrifty_visits(ranker, ranker, 60)
    evaluate.main(["--log", url, "--policy", url])
    [out], result = (tmp_path / "runs").iterdir(), ranker.experiment_result()
    assert f"the challenger wins after {result.pages} pages" in (printed := capsys.readouterr().out)
    assert "experiment.png" in (out / "report.md").read_text() and (out / "experiment.png").exists()
    last = EventAccumulator(str(out / "experiment/low")).Reload().Scalars("experiment/clicks")[-1]
    assert (last.step, last.value) == (result.pages, pytest.approx(result.clicks.low))
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert server.password not in printed + str(files) + "".join(path.read_text("latin-1") for path in files)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ranker: ranker.start_experiment(), "needs a challenger"),
        (lambda ranker: ranker.start_experiment({"pool": 1}), "no 'pool'"),
        (lambda ranker: ranker.start_experiment("absent.npz"), "does not exist"),
        (lambda ranker: ranker.start_experiment(HOTELS), "not a DataFrame"),
        (lambda ranker: ranker.deploy(Ranker(make_agent("random", small_env().unwrapped.problem))), "collaborative"),
        (lambda ranker: ranker.deploy(Ranker.fit(TABLE[:99], aspects=ASPECTS[:2])), "same aspects"),
        (lambda ranker: ranker.deploy(), "no experiment is running"),
        (lambda ranker: ranker.experiment_result(), "no experiment"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(call, message, folder):
    for ranker in (fitted(), Ranker.open(folder, fitted())):
        with pytest.raises(InputError, match=message):
            call(ranker)
        assert same_state(ranker.agent, fitted().agent) and ranker.rank(None).items


def test_one_experiment_runs_at_a_time_and_its_pages_count_for_no_other():
    (ranker := fitted()).start_experiment({"price": 1})
    page = ranker.rank("ada")
    with pytest.raises(InputError, match="is running"):
        ranker.start_experiment({"price": -1})
    ranker.stop_experiment()
    assert ranker.rank("ada") == fitted().rank("ada")
    ranker.start_experiment({"price": -1})
    ranker.feedback("ada", page.items, page.items, page=page.id)
    assert ranker.experiment_result().pages == 0
