"""Refits, erasure and retention beside serving."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import same_state
from live_helpers import FORK, content_of, fitted, in_store, review, scores, snapshots_in, traffic

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.agents.live import served_model, upkeep
from mocrb.agents.live.journals import journal_at
from mocrb.offline import load_log

EXPORT = [review(f"fan{n}", item, 5) for n in range(50) for item in ("hotel1", "annex")]


def until(is_done, seconds=60):
    deadline = time.monotonic() + seconds
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Gate:
    """Holds a function at its start, until the test lets it go on."""

    def __init__(self, monkeypatch, owner, name):
        self.reached, self.opened, original = threading.Event(), threading.Event(), getattr(owner, name)

        def held(*arguments):
            self.reached.set()
            assert self.opened.wait(60)
            return original(*arguments)

        monkeypatch.setattr(owner, name, held)


@pytest.mark.parametrize("step", [(served_model, "refitted"), (upkeep, "write_snapshots")], ids=["refit", "snapshot"])
def test_all_serve_during_a_refit_and_what_came_meanwhile_is_kept(location, monkeypatch, step):
    first, second, gate = Ranker.open(location, fitted()), Ranker.open(location), Gate(monkeypatch, *step)
    with ThreadPoolExecutor() as pool:
        added = pool.submit(first.add_ratings, EXPORT)
        assert gate.reached.wait(60)
        for ranker in (first, second):
            traffic(ranker, 5)
        second.add_items(["inn", "annex"])
        second.feedback("ada", (page := first.rank("ada", ["inn", "annex"])).items, ["inn"], page=page.id)
        gate.opened.set()
    assert added.result().taken == 100 and first.explain("ada", "inn").clicked_before
    assert "annex" not in scores(second, "fan1") and first.agent.model.click_model.n_shown >= 42
    assert same_state(first.agent, second.agent) and same_state(first.agent, Ranker.load(location).agent)
    pages, log = [first.rank(None, ["inn"]), first.rank(None, ["annex"])], load_log(location)
    assert [[log.item_ids[item]] for item in log.items[-2:]] == [page.items for page in pages]


def test_a_large_model_serves_while_its_successor_loads_until_the_call_returns(location, large, monkeypatch):
    monkeypatch.setattr(served_model, "refitted", None)  # another process must do it
    with Ranker.open(location, fitted()) as first, Ranker.open(location) as second, ThreadPoolExecutor() as pool:
        old, gate = second.agent, Gate(monkeypatch, second._store.keeper, "_loaded")
        slow = Gate(monkeypatch, first._store.keeper, "_loaded")
        added = pool.submit(first.add_ratings, EXPORT)
        assert gate.reached.wait(120)  # with no call of its own
        traffic(second, 5)
        second.feedback("ada", ["annex"], ["annex"])
        assert second.agent is old
        slow.opened.set()
        added.result()
        threading.Timer(0.1, gate.opened.set).start()
        assert "hotel1" not in scores(second, "fan1") and second.explain("ada", "annex").clicked_before
        assert same_state(first.agent, second.agent) and same_state(first.agent, Ranker.load(location).agent)


def test_a_large_choice_model_is_refitted_aside_by_one_of_the_workers(folder, large, monkeypatch):
    start, frame = fitted(), pd.DataFrame({"item": ["hotel1", "hotel2"], "price": [1, 2]})
    for _ in range(served_model.QUICK_TASKS):
        start.feedback("ada", frame, ["hotel1"])
    monkeypatch.setattr(type(start.agent.model.choices.logit), "refit", None)
    with Ranker.open(folder, start) as first, Ranker.open(folder) as second:
        first.feedback("bo", frame := frame.assign(distance=[1, 9]), ["hotel1"])  # a new column needs a refit
        for ranker in (first, second):
            until(lambda: ranker.explain(None, "hotel1", None, frame).weights["offer: distance"])  # noqa: B023
    assert [event.kind for event in journal_at(folder).events()] == ["feedback", "claim", "swap"]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_upkeep_ends_with_the_process_that_asked_for_it_and_loses_nothing(folder, large):
    with Ranker.open(folder, fitted()) as ranker, closing(journal_at(folder)) as journal:
        traffic(ranker, 3)
        before = Ranker.load(folder).agent
        (caller := FORK.Process(target=ranker.forget_users, args=[["critic1"]])).start()
        with journal.upkeep_turn(wait=True):
            until(psutil.Process(caller.pid).children)
            [child] = psutil.Process(caller.pid).children()
            until(lambda: child.num_threads() > 1)
            caller.kill()
            until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
        caller.join()
        assert same_state(Ranker.open(folder).agent, before)


def test_a_process_for_upkeep_that_dies_is_an_error_and_changes_nothing(folder, large, monkeypatch):
    monkeypatch.setattr(upkeep, "_PROGRAM", "raise SystemExit(9)")
    with Ranker.open(folder, fitted()) as ranker:
        with pytest.raises(OSError, match="status 9"):
            ranker.add_ratings(EXPORT)
        assert same_state(ranker.agent, fitted().agent)


def test_forgetting_waits_for_a_slow_reader_and_serving_does_not(folder):
    traffic(ranker := Ranker.open(folder, fitted()), 5)
    with ThreadPoolExecutor() as pool, closing(journal_at(folder)) as journal:
        with journal.reading():
            journal.last_event()
            forgotten = pool.submit(ranker.forget_users, ["critic7"])
            until(lambda: scores(ranker, "critic7") == scores(ranker, None))
            traffic(Ranker.open(folder), 20)
            assert not forgotten.done()
        forgotten.result()
    assert b"critic7" not in content_of(folder)


def test_no_byte_of_the_forgotten_stays_in_a_file_of_many_pages(folder):
    ranker, rng = Ranker.open(folder, fitted()), np.random.default_rng(0)
    for gone in np.arange(12).reshape(4, 3):
        for user in (f"<visitor {n}>" for n in rng.integers(gone[0], 14, 60)):
            ranker.feedback(user, (page := ranker.rank(user, k=rng.integers(1, 60))).items, page=page.id)
        ranker.forget_users([f"<visitor {n}>" for n in gone])
        content = content_of(folder)
        assert [f"<visitor {n}>".encode() in content for n in range(14)] == [n > gone[-1] for n in range(14)]


def test_retention_deletes_old_pages_and_idle_newcomers_and_nothing_else(location, monkeypatch):
    def visit(user, stars=None):
        item = (page := ranker.rank(user)).items[0]
        ranker.feedback(user, page.items, [item], stars and {item: {"overall": stars}}, page=page.id)
        return page

    ranker, now = Ranker.open(location, fitted()), time.time
    monkeypatch.setattr(time, "time", lambda: now() - 40 * 86_400)
    old = {
        user: visit(user, stars) for user, stars in (("passer-by", None), ("user1", None), ("author", 1), ("ada", None))
    }
    monkeypatch.undo()
    recent, n_users = visit("ada"), ranker.agent._catalogue.n_users
    assert load_log(location).n_pages == 5  # by default, nothing goes
    with Ranker.open(location, retention_days=30):
        until(
            lambda: (
                b"passer-by" not in b" ".join(str(row).encode() for row in in_store(location, "SELECT * FROM events"))
            )
        )
    assert load_log(location).serials.tolist() == [5] and scores(ranker, "passer-by") == scores(ranker, None)
    assert b"passer-by" not in content_of(location) and len(snapshots_in(location)) <= 2
    assert all(ranker.explain(user, old[user].items[0]).clicked_before for user in ("user1", "author", "ada"))
    ranker.feedback("ada", recent.items, recent.items[1:2], page=recent.id)
    with pytest.raises(InputError, match="no page"):
        ranker.feedback("user1", old["user1"].items, page=old["user1"].id)
    page = visit("bo")
    for each in (ranker, Ranker.load(location)):
        each.add_items([f"inn {id(each)}"])
        assert each.agent._catalogue.n_users == n_users and each.explain("bo", page.items[0]).clicked_before
        assert len(each.agent.model.interactions.clicked[each.agent._catalogue.users["bo"]]) == 1


@pytest.mark.parametrize("days", [0, -1, "30", True, float("nan")])
def test_a_bad_retention_period_is_refused(folder, days):
    with pytest.raises(InputError, match="retention_days"):
        Ranker.open(folder, fitted(), retention_days=days)
