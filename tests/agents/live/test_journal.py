"""The journal in each of its two stores, with real processes.

`PYTHONPATH=tests python tests/agents/live/test_journal.py NAME` stores a folder of today's format.
"""

import copy
import json
import resource
import shutil
import signal
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import same_state, small_env
from live_helpers import (
    ASPECTS,
    FORK,
    HOTELS,
    TABLE,
    content_of,
    fitted,
    in_processes,
    review,
    scores,
    snapshots_in,
    spoil,
    take_snapshot,
    traffic,
)

from mocrb import InputError
from mocrb.agents import Ranker, make_agent
from mocrb.agents.live import replica
from mocrb.agents.live.journals import journal_at
from mocrb.agents.live.served_model import ServedModel
from mocrb.offline.journal_log import read_journal

STORED = Path(__file__).parents[2] / "stored"


def busy_day(ranker, seed=0):
    traffic(ranker, 40, seed)
    ranker.add_items({f"new {seed}": {"price": 80}})
    ranker.add_users([f"user {seed}"])
    ranker.add_ratings([review(f"reader {seed}", f"inn {seed}", 4), review("guest", "hotel1", 2)])
    ranker.update_items({"hotel2": {"price": 60 + seed}})
    ranker.remove_items([f"hotel{seed + 10}"])
    traffic(ranker, 40, seed + 100)


def test_without_randomising_it_is_the_ranker_in_memory(location, clock):
    journalled, plain = Ranker.open(location, fitted(), exploration=0), fitted()
    busy_day(journalled)
    busy_day(plain)
    assert same_state(journalled.agent, plain.agent) and same_state(Ranker.load(location).agent, plain.agent)


def test_processes_share_a_journal_which_alone_gives_their_model(location, tmp_path):
    fitted().save(tmp_path / "hotels")
    in_processes(*(lambda seed=seed: busy_day(Ranker.open(location, tmp_path / "hotels"), seed) for seed in range(3)))
    ranker = Ranker.open(location)
    assert (
        ranker.agent.model.click_model.n_shown >= 3 * 80 * 4
        and {"new 0", "inn 1", "new 2"} <= scores(ranker, None).keys()
    )
    in_processes(*(lambda seed=seed: traffic(ranker, 20, seed) for seed in range(2)))  # opened before the fork
    for _ in range(2):
        take_snapshot(ranker)
    assert read_journal(location).n_pages == 280 and len(snapshots := snapshots_in(location)) == 3
    for snapshot in snapshots[1:]:
        spoil(location, snapshot)
    assert same_state(Ranker.open(location).agent, ranker.agent)


def test_what_has_returned_survives_a_kill(location, tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "SNAPSHOT_EVENTS", 5)  # so that some kills fall within a snapshot
    Ranker.open(location, fitted()).rank(None)
    receipts, rng = tmp_path / "receipts", np.random.default_rng(0)

    def serve(life):
        with Ranker.open(location) as ranker, receipts.open("a", buffering=1) as file:
            for visit in range(10**6):
                page = ranker.rank(user := f"visitor {life} {visit}")
                ranker.feedback(user, page.items, page.items[:1], page=page.id)
                if visit % 2:
                    ranker.add_ratings(review(user, f"inn of {user}", 4))
                    ranker.remove_items([f"inn of {user}"])
                if visit % 4 == 2:
                    ranker.forget_users([f"critic{life}"])
                file.write(json.dumps([user, page.id, page.items[0]]) + "\n")

    receipts.touch()
    for life in range(6):
        size, process = receipts.stat().st_size, FORK.Process(target=serve, args=[life])
        process.start()
        while receipts.stat().st_size == size and process.is_alive():
            time.sleep(0.005)
        time.sleep(rng.random() / 8)
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    ranker, log = Ranker.open(location), read_journal(location)
    for user, page, item in map(json.loads, receipts.read_text().splitlines()):
        assert ranker.explain(user, item).clicked_before and int(page.split("-")[1]) in log.serials
        if int(user.split()[-1]) % 2:
            assert ranker.explain(None, f"inn of {user}") and not ranker.rank(None, [f"inn of {user}"]).items
    assert len(snapshots_in(location)) <= 3


def test_opening_replays_only_what_follows_the_snapshot(location, monkeypatch):
    monkeypatch.setattr(replica, "SNAPSHOT_EVENTS", 10)
    ranker, replayed = Ranker.open(location, fitted()), []
    for _ in range(104):
        ranker.feedback(None, ["hotel1"])
    monkeypatch.setattr(ServedModel, "feedback", lambda self, **said: replayed.append(said))
    Ranker.open(location)
    assert len(replayed) < 30


def test_feedback_counts_once_in_any_process_and_a_review_may_come_later(location):
    first, second = Ranker.open(location, fitted()), Ranker.open(location)
    items = (page := first.rank("ada", k=3)).items
    for ranker in (first, second, first):
        ranker.feedback("ada", items, items[1:2], page=page.id)
    Ranker.open(location).feedback("ada", items[1:2], rewards={items[1]: {"value": 1, "overall": 0.8}}, page=page.id)
    assert first.agent.model.click_model.n_shown == 3 and items[1] not in scores(first, "ada")
    for mistake in ({"user": "bo"}, {"items": ["dump"]}, {"page": "other"}, {"page": page.id + "0"}):
        with pytest.raises(InputError, match="page"):
            first.feedback(**{"user": "ada", "items": items, "page": page.id} | mistake)
    log = read_journal(location)
    assert log.clicks.tolist() == [False, True, False] and log.rewards[1].tolist() == [1, 0.8, 0.8]
    assert first.learned_from == Ranker.load(location).learned_from == {log.identity: 1} and not fitted().learned_from


def test_feedback_that_is_sent_again_writes_nothing(location):
    items = (page := (ranker := Ranker.open(location, fitted())).rank("ada")).items
    for stars in (0.2, 0.2, 0.2, 1, 1):
        ranker.feedback("ada", items, items[:1], {items[0]: {"overall": stars}}, page=page.id)
    assert ranker._store.journal.last_event() == 2 and read_journal(location).rewards[0].tolist() == [1, 1, 1]


COPIES = {
    "loaded": lambda ranker, location, file: Ranker.load(location),
    "deep": lambda ranker, location, file: copy.deepcopy(ranker),
    "saved": lambda ranker, location, file: ranker.save(file) or Ranker.load(file),
}


@pytest.mark.parametrize("how", COPIES)
def test_a_copy_knows_the_answered_pages_and_writes_nothing(location, how, tmp_path):
    items = (page := (ranker := Ranker.open(location, fitted())).rank("ada")).items
    ranker.feedback("ada", items, items[:1], page=page.id)
    take_snapshot(ranker)
    other = COPIES[how](ranker, location, tmp_path / "file")
    other.feedback("ada", items, items[:1], page=page.id)
    assert same_state(other.agent, ranker.agent)
    traffic(other, 3)
    assert read_journal(location).n_pages == 1 and same_state(ranker.agent, Ranker.load(location).agent)


def test_feedback_without_an_id_finds_its_page(location):
    ranker = Ranker.open(location, fitted())
    items, _ = ranker.rank("ada", k=2)
    ranker.rank("bo", k=2)
    ranker.feedback("ada", items, items[:1])
    ranker.feedback("ada", ["dump"], ["dump"])
    assert (log := read_journal(location)).clicks.tolist() == [True, False, False, False]
    assert "no page" in log.notes[0] and ranker.explain("ada", "dump").clicked_before


@pytest.mark.parametrize(
    ("location", "candidates"), [("folder", None), ("url", [f"hotel{n}" for n in range(20)])], indirect=["location"]
)
def test_propensities_are_the_frequencies(location, candidates):
    ranker, counts, stated = Ranker.open(location, fitted(), exploration=0.6), Counter(), {}
    n = 800 if candidates else 2500  # enough to see nearly every item at both ranks
    ranker._store.rng = np.random.default_rng(0)
    ranker.add_items(["new"])
    for page in (ranker.rank("user1", candidates, k=2) for _ in range(n)):
        counts.update(enumerate(page.items))
        stated |= zip(enumerate(page.items), page.propensities, strict=True)
    probabilities, seen = np.array([(stated[pair], counts[pair]) for pair in counts]).T
    assert (
        np.abs(seen - n * probabilities) < 4 * np.sqrt(n * probabilities) + 1
    ).all() and 1.98 < probabilities.sum() < 2.000001
    log = read_journal(location)
    offered = {log.item_ids[item] for item in log.candidates(0)}
    assert offered == scores(ranker, "user1", candidates=candidates).keys() >= {item for _, item in counts}


def test_by_default_few_pages_are_random(location):
    ranker, [best] = Ranker.open(location, fitted()), fitted().rank_many(["user1"])
    pages = [page for _ in range(20) if (page := ranker.rank("user1")) == best]
    assert pages and all(0.97 < probability < 1 for page in pages for probability in page.propensities)


def test_a_full_disk_loses_nothing_earlier(folder):
    traffic(ranker := Ranker.open(folder, fitted()), 5)

    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        with pytest.raises(OSError, match="disk full"):
            for n in range(10_000):
                ranker.feedback(f"visitor {n}", ["dump"], ["dump"])
        heard = [ranker.explain(f"visitor {each}", "dump").clicked_before for each in range(n + 1)]
        assert n and heard == [True] * n + [False]
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        ranker.feedback("ada", ["dump"], ["dump"])
        assert same_state(ranker.agent, Ranker.load(folder).agent)

    in_processes(fill)


@pytest.mark.parametrize("damage", ["header", "emptied", "deleted", "value", "row", "newer", "snapshots"])
def test_damage_is_named_and_nothing_is_overwritten(folder, damage):
    with Ranker.open(folder, fitted()) as ranker:
        for user in ("ada", "bo", "cy"):
            ranker.feedback(user, ["dump"])
    content, statements = (path := folder / "journal.sqlite").read_bytes(), {"newer": "PRAGMA user_version = 99"}
    changed = {"header": b"x" * 40 + content[40:], "emptied": b"", "value": content.replace(b'["dump"]', b'["damp"]')}
    path.write_bytes(changed.get(damage, content))
    if statement := (statements | {"row": "DELETE FROM events WHERE number = 2"}).get(damage):
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute(statement)
    for each in {"deleted": [path], "snapshots": list(folder.glob("snapshot*"))}.get(damage, []):
        each.unlink()
    before = {each: each.read_bytes() for each in folder.iterdir()}
    with pytest.raises(InputError, match={"newer": "upgrade", "snapshots": "no snapshot"}.get(damage, "damaged")):
        Ranker.open(folder, fitted())
    assert {each: each.read_bytes() for each in folder.iterdir()} == before


def test_an_older_journal_does_not_cost_the_newer_snapshots(folder):
    Ranker.open(folder, fitted()).close()
    (folder / "snapshot-of-my-own.npz").touch()
    older = (folder / "journal.sqlite").read_bytes()
    with Ranker.open(folder) as ranker:
        ranker.add_users(["ada"])
        take_snapshot(ranker)
    (folder / "journal.sqlite").write_bytes(older)
    (folder / "acknowledged").unlink()
    with pytest.raises(InputError, match="ends before snapshot"):
        Ranker.open(folder)
    assert len(list(folder.glob("snapshot*"))) == 4


def test_forgetting_reaches_every_file_and_process(location):
    ranker, other, gone = Ranker.open(location, fitted()), Ranker.open(location), ["critic7", "Zoë", "passer-by"]
    ranker.rank("passer-by")
    ranker.feedback("Zoë", (before_login := ranker.rank(None)).items, page=before_login.id)
    ranker.add_ratings([review("Zoë", "inn", 5), review("bo", "inn", 4)])
    for user in gone[:2]:
        ranker.feedback(user, (page := ranker.rank(user)).items, page.items[:1], page=page.id)
    traffic(ranker, 30)
    other.forget_users(gone)
    traffic(ranker, 5)
    content = content_of(location)
    assert b"critic8" in content and not any(each in content for each in (b"critic7", b"u00eb", b"passer-by"))
    assert scores(ranker, "Zoë") == scores(ranker, None) and "inn" not in scores(ranker, "bo")
    assert same_state(ranker.agent, Ranker.open(location).agent) and read_journal(location).n_pages == 35
    with pytest.raises(InputError, match="no page"):  # late feedback would bring the user back
        ranker.feedback("Zoë", page.items, page=page.id)


def test_a_new_journal_needs_a_collaborative_ranker(location):
    with pytest.raises(InputError, match="no journal"):
        Ranker.open(location)
    assert not journal_at(location).exists()
    with pytest.raises(InputError, match="needs collaborative"):
        Ranker.open(location, Ranker(make_agent("random", small_env().unwrapped.problem)))


def with_every_feature():
    table = TABLE.assign(date=pd.date_range("2020-01-01", periods=len(TABLE), freq="h"))
    ages = pd.DataFrame({"user": TABLE.user.unique()}).assign(age=lambda frame: 20 + frame.index % 50)
    return Ranker.fit(table, item_attributes=HOTELS, user_attributes=ages, aspects=ASPECTS, anonymous_users=["guest"])


def store(folder):
    with Ranker.open(folder / "journal", with_every_feature()) as ranker:
        ranker.forget_users(["critic0"])
        ranker.deploy({"value": 1})
        ranker.start_experiment({"price": -1})
        busy_day(ranker)
        log = read_journal(folder / "journal")
        expected = {"pages": log.n_pages, "clicks": int(log.clicks.sum()), "scores": scores(ranker, "new1")}
        expected["interleaved"] = ranker.experiment_result().pages
    (folder / "journal.json").write_text(json.dumps(expected, indent=0))
    (folder / "journal/.lock").unlink(missing_ok=True)


@pytest.mark.parametrize("stored", sorted(STORED.glob("*/journal")), ids=lambda path: path.parent.name)
def test_a_stored_folder_opens_whole(stored, tmp_path):
    expected, folder = json.loads(stored.with_suffix(".json").read_text()), shutil.copytree(stored, tmp_path / "copy")
    ranker, log = Ranker.open(folder), read_journal(folder)
    assert (log.n_pages, log.clicks.sum()) == (expected["pages"], expected["clicks"])
    assert scores(ranker, "new1") == pytest.approx(expected["scores"], rel=1e-2)
    assert ranker._store.journal.run("PRAGMA user_version") == [(3,)]  # which earlier releases refuse
    if "interleaved" in expected:
        assert ranker.experiment_result().pages == expected["interleaved"]
        ranker.rollback()
    traffic(ranker, 3)
    page = next(each for each in ranker._store.journal.pages() if each.user == "new1")
    item, page_id = log.item_ids[page.items[-1]], "-".join(filter(None, [log.identity, str(page.number), page.token]))
    ranker.feedback("new1", [item], [item], page=page_id)
    assert ranker.explain("new1", item).clicked_before


if __name__ == "__main__":
    store(STORED / sys.argv[1])
