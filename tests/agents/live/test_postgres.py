"""What only a journal in PostgreSQL meets. The rest of its tests are those of a folder."""

import os
import pickle
import traceback
from urllib.parse import quote

import pytest
from helpers import same_state
from live_helpers import fitted, in_processes, in_store, review, traffic

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.offline import load_log


def test_workers_that_share_no_folder_write_no_file(url, tmp_path):
    def work(seed):
        (home := tmp_path / str(seed)).mkdir()
        os.chdir(home)
        os.environ |= {"HOME": str(home), "TMPDIR": str(home)}
        traffic(ranker := Ranker.open(url, fitted()), 10, seed)
        ranker.add_ratings([review(f"fan{n}", f"inn {seed}", 5) for n in range(100)])

    in_processes(*(lambda seed=seed: work(seed) for seed in range(2)))
    assert load_log(url).n_pages == 20 and len(Ranker.open(url).rank(None, ["inn 0", "inn 1"]).items) == 2
    assert not list(tmp_path.glob("*/*"))


def test_a_crash_of_the_server_loses_nothing_and_serving_goes_on_after_it(url, server):
    traffic(ranker := Ranker.open(url, fitted()), 10)
    page, idle, agent = ranker.rank("ada"), Ranker.open(url), ranker.agent
    server.crash()
    try:
        for call in (lambda: ranker.rank("bo"), ranker.check_health):
            with pytest.raises(OSError, match="cannot use postgresql://site@127") as caught:
                call()
            assert server.password not in "".join(traceback.format_exception(caught.value))
    finally:
        server.start()
    idle.feedback("ada", page.items, page.items[:1], page=page.id)
    assert ranker.explain("ada", page.items[0]).clicked_before and ranker.agent is agent
    assert load_log(url).n_pages == 11 and same_state(ranker.agent, Ranker.load(url).agent)


@pytest.mark.parametrize(("statement", "when"), [("INSERT", "before"), ("COMMIT", "before"), ("COMMIT", "after")])
def test_a_call_that_loses_its_connection_counts_once_if_it_is_repeated(url, statement, when, monkeypatch):
    page = (ranker := Ranker.open(url, fitted())).rank("ada")
    journal = ranker._store.journal
    send, backend = journal._send, journal._connection.info.backend_pid

    def cut(text, *values, **options):
        if not str(text).startswith(statement):
            return send(text, *values, **options)
        monkeypatch.undo()
        if when == "after":
            send(text)
        in_store(url, "SELECT pg_terminate_backend(?::int, 5000)", backend)
        return send(text, *values, **options)

    monkeypatch.setattr(journal, "_send", cut)
    with pytest.raises(OSError, match="may or may not be stored"):
        ranker.feedback("ada", page.items, page.items[:1], page=page.id)
    assert ranker.agent.model.click_model.n_shown == 10 * (when == "after")
    ranker.feedback("ada", page.items, page.items[:1], page=page.id)
    assert ranker.agent.model.click_model.n_shown == 10 and same_state(ranker.agent, Ranker.load(url).agent)


def test_a_worker_notices_that_a_failover_lost_its_last_change(url):
    first, second = Ranker.open(url, fitted()), Ranker.open(url)
    first.feedback("ada", ["dump"], ["dump"])
    in_store(url, "SELECT pg_terminate_backend(?::int, 5000)", first._store.journal._connection.info.backend_pid)
    in_store(url, "DELETE FROM events")
    second.feedback("bo", ["dump"], ["dump"])
    assert same_state(first.agent, second.agent) and not first.explain("ada", "dump").clicked_before


@pytest.mark.parametrize("way", ["open", "backup"])
def test_a_folder_moves_in_whole_and_out_again(folder, url, tmp_path, way):
    (ranker := Ranker.open(folder, fitted())).deploy({"price": -1})
    ranker.start_experiment({"price": 1})
    traffic(ranker, 10)
    page = ranker.rank("ada")
    moved = Ranker.open(url, folder) if way == "open" else ranker.backup(url) or Ranker.open(url)
    assert same_state(moved.agent, ranker.agent) and moved.experiment_result().pages == ranker.experiment_result().pages
    moved.feedback("ada", page.items, page.items[:1], page=page.id)
    moved.rollback()
    assert moved.rank("ada").id.split("-")[1] == "12"
    moved.backup(tmp_path / "back")
    assert load_log(tmp_path / "back").n_pages == 12 and same_state(Ranker.open(tmp_path / "back").agent, moved.agent)
    with pytest.raises(InputError, match="is taken"):
        ranker.backup(url)


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://site:{secret}@127.0.0.1:{port}/postgres",
        "postgres://site@127.0.0.1:{port}/postgres?password={secret}",
        "postgresql://site:a@{secret}@127.0.0.1:{port}/postgres",
        "postgresql://site:1/{secret}@127.0.0.1:{port}/postgres",
        "postgresql://site:%zz{secret}@127.0.0.1:{port}/postgres",
        "postgresql://127.0.0.1:{port}/postgres?password=a&{secret}",
        "postgresql+psycopg://site:{secret}@127.0.0.1:{port}/postgres",
        "postgresql:/site:{secret}@127.0.0.1:{port}/postgres",
    ],
)
def test_no_password_reaches_an_error_a_log_or_a_file(server, template, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    url, ranker = template.format(secret=(secret := "hunter" + "2"), port=server.port), fitted()
    for call in (
        lambda url: Ranker.open(url, ranker),
        Ranker.load,
        load_log,
        ranker.save,
        ranker.backup,
        ranker.deploy,
    ):
        with pytest.raises(InputError) as caught:
            call(url)
        assert secret not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert not list(tmp_path.iterdir())


def test_a_pickle_has_no_password_and_takes_it_from_the_environment(url, server, monkeypatch):
    assert server.password.encode() not in (content := pickle.dumps(Ranker.open(url, fitted())))
    monkeypatch.setenv("PGPASSWORD", server.password)
    assert pickle.loads(content).rank("ada").items and load_log(url).n_pages == 1


def test_ids_and_schemas_stay_text(server):
    text = "%s ? '); DROP TABLE pages; --\"é"
    ranker = Ranker.open(url := f"{server.url}?schema={quote(text)}", fitted())
    ranker.feedback(text, ranker.rank(text).items)
    assert load_log(url).user_ids == (text,)
    ranker.forget_users([text])
    assert not list(ranker._store.journal.pages())


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE events SET body = replace(body, 'dump', 'damp')", "checksum"),
        ("DELETE FROM events WHERE number = 2", "event 2 is missing"),
        ("UPDATE mocrb_version SET version = 99", "upgrade"),
        ("DELETE FROM files", "no snapshot"),
    ],
)
def test_damage_is_named(url, statement, message):
    with Ranker.open(url, fitted()) as ranker:
        for user in ("ada", "bo", "cy"):
            ranker.feedback(user, ["dump"])
    in_store(url, statement)
    with pytest.raises(InputError, match=message):
        Ranker.open(url, fitted())
