"""The journal at a location, and a copy of one as it is at one moment, made while others write to it."""

import shutil
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from mocrb import InputError
from mocrb.agents.live.journal import Journal, JournalError
from mocrb.agents.live.sqlite_journal import SqliteJournal
from mocrb.agents.saving import require_outside_journals
from mocrb.locations import JOURNAL_FILE, is_url
from mocrb.storage import make_folder, mode_of, partial_name, sync_folder

_COPIED = {"items": "body, crc", "pages": '"user", candidates, body, crc', "events": '"user", page, body, crc'}


def journal_at(location: str | Path) -> Journal:
    if not is_url(location):
        return SqliteJournal(location)
    from mocrb.agents.live.postgres_journal import PostgresJournal

    return PostgresJournal(str(location))


def journal_in(source: object) -> Journal | None:
    """If `source` is a URL, a journal's folder or its SQLite file."""
    if not isinstance(source, str | Path):
        return None
    if is_url(source):
        return journal_at(source)
    folder = Path(source).parent if Path(source).name == JOURNAL_FILE else Path(source)
    return SqliteJournal(folder) if (folder / JOURNAL_FILE).exists() else None


def back_up(source: Journal, location: str | Path) -> None:
    if not is_url(location):
        return _into_folder(source, Path(location).resolve())
    with closing(target := journal_at(location)), target.upkeep_turn(wait=True):
        if target.about():
            raise InputError(f"{target.name} is taken, and a backup overwrites nothing: name a new schema")
        copy_journal(source, target)


def copy_journal(source: Journal, target: Journal) -> None:
    """It reads on a connection of its own, so that no call waits for it. `target` counts as started only at the end."""
    with closing(source := source.again()):
        if not source.about():
            raise source.damaged("it is empty")
        target.create()
        while not _copied(source, target):
            pass


def _into_folder(source: Journal, path: Path) -> None:
    require_outside_journals(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is taken, and a backup overwrites nothing: name a new folder")
    partial = partial_name(path)
    try:
        make_folder(partial, 0o700)
        with closing(target := SqliteJournal(partial)):
            copy_journal(source, target)
        if isinstance(source, SqliteJournal):
            for file in partial.iterdir():
                file.chmod(mode_of(source.path))
            partial.chmod(mode_of(source.folder))
        sync_folder(partial)
        if path.exists():
            path.rmdir()
        partial.rename(path)
        sync_folder(path.parent)
    except OSError as error:
        raise JournalError(f"no backup was written to {path}: {error}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _copied(source: Journal, target: Journal) -> bool:
    """False if a writer deleted a snapshot before it was opened, so that it must be tried again."""
    with source.reading(), ExitStack() as opened:
        listed, files = source.snapshots(), {}
        for _, name in listed:
            with suppress(JournalError):
                files[name] = opened.enter_context(source.open_snapshot(name))
        if len(files) < len(listed):
            with closing(source.again()) as latest:
                if latest.snapshots() != listed:
                    return False
        if not files:
            raise source.damaged("its snapshots are missing")
        source.require_whole()
        for name, file in files.items():
            with target.new_snapshot(name) as copy:
                shutil.copyfileobj(file, copy)
        with target.transaction():
            for table, columns in _COPIED.items():
                target.insert(table, source.scan(table, columns))
            target.continue_numbers()
            target.list_snapshots([each for each in listed if each[1] in files])
            target.start(source.about() or {})
    return True
