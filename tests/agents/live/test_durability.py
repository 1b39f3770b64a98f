"""No call that has returned is lost without a word, whatever is done to the folder around it."""

import ctypes
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import numpy as np
import pytest
from helpers import same_state
from live_helpers import fitted, in_processes, take_snapshot, traffic

from mocrb import InputError
from mocrb.agents import Ranker, load_agent
from mocrb.agents.live import replica
from mocrb.agents.live.served_model import ServedModel
from mocrb.agents.live.sqlite_journal import SqliteJournal
from mocrb.offline import load_log
from mocrb.storage import mode_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's locks and capabilities")


def until_killed(job):
    def run():
        kept = job()  # noqa: F841, since a ranker that is dropped closes its journal
        os.kill(os.getpid(), signal.SIGKILL)

    in_processes(run, exit_code=-signal.SIGKILL)


def served(folder, visits):
    traffic(ranker := Ranker.open(folder, fitted()), visits)
    return ranker


def another_program_reads(folder):
    code = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT count(*) FROM pages'); c.close()"
    subprocess.run([sys.executable, "-S", "-c", code, folder / "journal.sqlite"], check=True)


def read_every_file(folder):
    for path in folder.iterdir():
        path.read_bytes()


def mistake_it_for_an_agent(folder):
    with pytest.raises(InputError):
        load_agent(folder / "journal.sqlite")


READINGS = {
    "copytree": lambda folder: shutil.copytree(folder, folder.with_name("copy")),
    "load": lambda folder: Ranker.load(folder / "journal.sqlite"),
    "load_agent": mistake_it_for_an_agent,
    "load_log": load_log,
    "backup": lambda folder: Ranker.open(folder).backup(folder.with_name("copy")),
}


@pytest.mark.parametrize("reading", READINGS)
def test_reading_the_folder_in_a_serving_process_costs_no_call(folder, reading):
    def serve():
        ranker = served(folder, 10)
        READINGS[reading](folder)
        another_program_reads(folder)
        traffic(ranker, 40)
        return ranker

    until_killed(serve)
    assert load_log(folder).n_pages == 50


def test_processes_keep_their_turns_while_a_thread_reads_the_files(folder):
    def serve(seed):
        def read():
            while not done.wait(0.0002):
                for name in ("journal.sqlite", "journal.sqlite-shm"):
                    (folder / name).open("rb").close()

        ranker, done = Ranker.open(folder), threading.Event()
        (reader := threading.Thread(target=read, daemon=True)).start()
        traffic(ranker, 150, seed)
        done.set()
        reader.join()

    served(folder, 1).close()
    in_processes(*(lambda seed=seed: serve(seed) for seed in range(3)))
    assert load_log(folder).n_pages == 451 and Ranker.load(folder).agent.model.click_model.n_shown >= 451 * 4


def test_a_reader_keeps_its_moment_though_its_process_reads_the_files(folder):
    served(folder, 100).close()
    code = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1], isolation_level=None)"
    code += "; c.execute('UPDATE pages SET crc = 0')"
    with closing(SqliteJournal(folder)) as journal, journal.reading():
        journal.last_event()
        read_every_file(folder)
        subprocess.run(
            [sys.executable, "-S", "-c", f"{code}; c.execute('PRAGMA wal_checkpoint')", journal.path], check=True
        )
        assert len(list(journal.pages())) == 100


@pytest.mark.parametrize("damage", ["start", "middle", "end", "cut", "deleted"])
def test_a_damaged_write_ahead_log_is_noticed_and_kept(folder, damage):
    until_killed(lambda: served(folder, 20))
    content = bytearray((log := folder / "journal.sqlite-wal").read_bytes())
    content[{"start": 20, "end": -20}.get(damage, len(content) // 2)] ^= 1
    log.write_bytes(content := content[: len(content) // 2] if damage == "cut" else content)
    if damage == "deleted":
        log.unlink()
    for reader in (Ranker.open, Ranker.load, load_log):
        with pytest.raises(InputError, match="damaged: it lacks the last"):
            reader(folder)
    assert damage == "deleted" or log.read_bytes() == content
    if damage in ("middle", "end", "cut"):  # the advice works
        (folder / "acknowledged").unlink()
        assert Ranker.open(folder).rank("ada").items and load_log(folder).n_pages > 5


@pytest.mark.parametrize("what", ["folder", "log", "restored"])
def test_calls_fail_once_the_files_are_gone_and_the_model_can_be_saved(folder, tmp_path, what):
    (ranker := served(folder, 3)).backup(tmp_path / "backup")
    traffic(ranker, 3)
    (folder / "journal.sqlite-wal").unlink() if what == "log" else shutil.rmtree(folder)
    if what == "restored":
        shutil.copytree(tmp_path / "backup", folder)
    for call in (
        lambda: ranker.rank("ada"),
        lambda: ranker.feedback("ada", ["dump"]),
        lambda: ranker.add_users(["bo"]),
    ):
        with pytest.raises(OSError, match="deleted, moved or replaced"):
            call()
    ranker.save(tmp_path / "rescued")
    assert Ranker.load(tmp_path / "rescued").agent.model.click_model.n_shown == 6 * 4
    ranker.close()
    if what != "folder":
        assert load_log(folder).n_pages == {"log": 6, "restored": 3}[what]
        assert same_state(ranker.agent, Ranker.load(folder).agent)


def test_a_call_fails_if_the_folder_goes_while_it_is_written(folder, monkeypatch):
    ranker = served(folder, 1)
    monkeypatch.setattr(ServedModel, "add_users", lambda *_, **__: shutil.rmtree(folder))
    with pytest.raises(OSError, match="deleted, moved or replaced"):
        ranker.add_users(["ada"])


def test_a_backup_starts_again_if_its_snapshots_are_replaced(folder, tmp_path, monkeypatch):
    ranker, listing = served(folder, 1), SqliteJournal.snapshots

    def then_replaced(journal):
        monkeypatch.undo()
        listed = listing(journal)
        take_snapshot(ranker)
        take_snapshot(ranker)
        return listed

    take_snapshot(ranker)
    monkeypatch.setattr(SqliteJournal, "snapshots", then_replaced)
    ranker.backup(tmp_path / "backup")
    assert {path.name for path in (tmp_path / "backup").glob("snap*")} == {path.name for path in folder.glob("snap*")}


def test_a_backup_is_of_one_moment_while_others_serve(location, tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "SNAPSHOT_EVENTS", 3)
    ranker = served(location, 1)
    in_processes(lambda: traffic(ranker, 100), lambda: [ranker.backup(tmp_path / f"backups/{n}") for n in range(15)])
    whole = load_log(location)
    for backup in (tmp_path / "backups").iterdir():
        log, n_answered = load_log(backup), Ranker.open(backup).learned_from[whole.identity]
        assert np.array_equal(log.items, whole.items[: len(log)]) and log.n_pages - n_answered in (0, 1)


def test_a_backup_is_the_ranker_and_overwrites_nothing(folder, tmp_path):
    (ranker := served(folder, 10)).backup(backup := tmp_path / "backup")
    assert same_state(Ranker.load(backup).agent, ranker.agent) and load_log(backup).n_pages == 10
    for taken in (backup, folder, folder / "inside"):
        with pytest.raises(InputError, match=r"is taken|in a journal's folder"):
            ranker.backup(taken)
    assert {path.name for path in tmp_path.iterdir()} == {"service", "backup"}
    fitted().backup(tmp_path / "file")
    assert same_state(Ranker.load(tmp_path / "file").agent, fitted().agent)


@pytest.mark.parametrize("copied", [False, True])
def test_a_restored_backup_gives_out_no_page_id_again(folder, tmp_path, copied):
    ranker = served(folder, 2)
    earlier = ranker.rank(None)
    shutil.copytree(folder, tmp_path / "backup") if copied else ranker.backup(tmp_path / "backup")
    lost, restored = [ranker.rank(None) for _ in range(5)], Ranker.open(tmp_path / "backup")
    assert not {page.id for page in lost} & {restored.rank(None).id for _ in range(10)}
    restored.feedback(None, earlier.items, page=earlier.id)
    for page_id in (lost[0].id, lost[0].id.rpartition("-")[0]):
        with pytest.raises(InputError, match="no page"):
            restored.feedback(None, lost[0].items, page=page_id)


def test_forgetting_deletes_a_snapshot_only_once_the_new_ones_are_on_disk(folder, monkeypatch):
    ranker, seen, sync = served(folder, 2), [], os.fsync
    old = set(folder.glob("snapshot*"))

    def noting(descriptor):
        sync(descriptor)
        if os.path.samestat(os.fstat(descriptor), folder.stat()):
            seen.append(set(folder.glob("snapshot*")))

    monkeypatch.setattr(os, "fsync", noting)
    ranker.forget_users(["user1"])
    assert seen[-2:] == [old | (new := set(folder.glob("snapshot*"))), new] and not new & old


def test_the_folder_is_private_unless_its_owner_opens_it(folder, tmp_path):
    def modes(folder):
        return {mode_of(path) for path in [folder, *folder.iterdir()] if path.name != ".lock"}

    take_snapshot(ranker := served(folder, 2))
    ranker.backup(tmp_path / "backup")
    assert modes(folder) == modes(tmp_path / "backup") == {0o700, 0o600}
    (folder / "journal.sqlite").chmod(0o660)
    take_snapshot(ranker)
    assert mode_of(max(folder.glob("snapshot*"))) == 0o660


def test_nothing_is_saved_where_forgetting_would_miss_it(folder, tmp_path, caplog):
    ranker = served(folder, 1)
    (tmp_path / "link").symlink_to(folder / "mine")
    for saver in (ranker, ranker.agent, fitted()):
        for path in (folder, folder / "mine.npz", folder / "journal.sqlite", tmp_path / "link"):
            with pytest.raises(InputError, match="journal's folder"):
                saver.save(path)
    (folder / "agent.npz").touch()
    ranker.forget_users(["user1"])
    assert "agent.npz may still hold" in caplog.text


@contextmanager
def read_only(folder):
    """To be entered in a process of its own: root gives up the right to ignore modes."""
    for path in [*folder.iterdir(), folder]:
        path.chmod(0o500 if path.is_dir() else 0o400)
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0
    try:
        yield
    finally:
        folder.chmod(0o700)


@pytest.mark.parametrize("left", ["closed", "killed", "no index"])
def test_a_read_only_copy_is_read(folder, left):
    def read():
        with read_only(folder):
            assert load_log(folder).n_pages == 10 and same_state(Ranker.load(folder).agent, expected)
            with pytest.raises(OSError, match="cannot write"):
                Ranker.open(folder)

    served(folder, 10).close() if left == "closed" else until_killed(lambda: served(folder, 10))
    expected = Ranker.load(shutil.copytree(folder, folder.with_name("copy"))).agent
    if left == "no index":
        (folder / "journal.sqlite-shm").unlink()
    in_processes(read)


def test_the_last_to_close_leaves_one_database_file(folder):
    first, second = served(folder, 2), Ranker.open(folder)
    first.close()
    assert (folder / "journal.sqlite-wal").exists()
    del second
    assert [path.name for path in folder.glob("journal*")] == ["journal.sqlite"]
    with closing(sqlite3.connect(folder / "journal.sqlite")) as connection:
        assert connection.execute("SELECT count(*) FROM pages").fetchall() == [(2,)]
