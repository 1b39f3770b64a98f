"""A journal in a folder: an SQLite file, and a file for each snapshot."""

import io
import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from mocrb.agents.live.acknowledged import Acknowledged
from mocrb.agents.live.connection import WAIT_SECONDS, Connection
from mocrb.agents.live.journal import VERSION, Journal, JournalError, parts_of
from mocrb.locations import JOURNAL_FILE
from mocrb.storage import make_folder, mode_of, replacing, sync_folder

_SNAPSHOT = re.compile(r"\.?snapshot-(\d{12})-[0-9a-f]{8}\.npz(\.\w+\.partial)?")  # whole, or as a crash left it


class SqliteJournal(Journal):
    copies = 2

    def __init__(self, folder: str | Path) -> None:
        self.location = self.folder = Path(folder).absolute()
        self.name, self.path = str(self.folder), self.folder / JOURNAL_FILE
        self._acknowledged = Acknowledged(self.path)
        self._connection: Connection | None = None

    def create(self) -> None:
        """For its owner alone, since it holds what users did. The other files of the folder take its mode."""
        if self.exists():
            return
        self.close()  # the change to WAL mode needs the file to itself
        schema = self._schema(key="INTEGER PRIMARY KEY", bytes="BLOB")
        with self._explaining():
            self.path.touch(0o600)
            with closing(sqlite3.connect(self.path)) as connection:
                connection.executescript(
                    f"PRAGMA journal_mode = WAL; BEGIN; {schema} PRAGMA user_version = {VERSION}; COMMIT;"
                )

    def upgrade(self) -> None:
        """An older file may have stale copies of rows in its free space, where no erasure would reach them."""
        with self._writing():
            if self._version() < VERSION:
                self.run("VACUUM")
                self.run(f"PRAGMA user_version = {VERSION}")

    def run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._connected().sqlite.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._writing(), self._begun("IMMEDIATE"):
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        with ExitStack() as held:
            if not (connection := self._connected()).sqlite.in_transaction:
                held.enter_context(connection.reading())
                held.enter_context(self._begun("DEFERRED"))
            yield

    @contextmanager
    def upkeep_turn(self, wait: bool) -> Iterator[bool]:
        from filelock import FileLock, Timeout

        with ExitStack() as held:
            with self._explaining("write to"), suppress(Timeout):
                make_folder(self.folder, 0o700)
                lock = FileLock(self.folder / ".lock", timeout=-1 if wait else 0)
                held.enter_context(lock)
            yield lock.is_locked

    @contextmanager
    def new_snapshot(self, name: str) -> Iterator[IO[bytes]]:
        yield (whole := io.BytesIO())
        with self._explaining("write to"), replacing(self.folder / name, mode_of(self.path)) as file:
            for part in parts_of(whole):
                file.write(part)
                file.flush()
                os.fsync(file.fileno())

    def open_snapshot(self, name: str) -> IO[bytes]:
        with self._explaining():
            return (self.folder / name).open("rb")

    def sweep(self) -> None:
        listed = {name for _, name in self.snapshots()}
        strays = {name: event for name, event in self._snapshot_files().items() if name not in listed}
        if max(strays.values(), default=0) > self.last_event() + 1:  # more than a call that failed could leave
            raise self.damaged(f"it ends before {max(strays, key=strays.__getitem__)}")
        with self._explaining("write to"):
            for name in strays:
                (self.folder / name).unlink(missing_ok=True)
            if strays:
                sync_folder(self.folder)

    def purge(self) -> None:
        """Erased rows linger in the write-ahead log, which can be emptied only while nobody reads from it."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not self._emptied_log():
            if time.monotonic() > deadline:
                raise JournalError(f"another process keeps reading {self.path}, so erased rows linger; try again")
            time.sleep(0.05)
        # Such a file was there before the journal, or was copied in. It is not ours to delete.
        for name in sorted({path.name for path in self.folder.glob("*.npz")} - self._snapshot_files().keys()):
            logging.getLogger("mocrb").warning("mocrb: %s may still hold the forgotten users", self.folder / name)

    def require_whole(self) -> None:
        if (verdict := self.run("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self.damaged(verdict)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._acknowledged.close()
            self._connection = None

    def _version(self) -> int:
        version = self.run("PRAGMA user_version")[0][0] if self.path.is_file() else 0
        if not version and self.folder.is_dir() and self._snapshot_files():
            raise self.damaged(f"{JOURNAL_FILE} is missing or empty, but there are snapshots")
        return version

    def _inserted(self, statement: str, *values: Any) -> int:
        with self._writing():
            return self._connected().sqlite.execute(statement, values).lastrowid or 0

    def _read(self, query: str, *values: Any) -> list[Any]:
        with self.reading():
            return self.run(query, *values)

    def _emptied_log(self) -> bool:
        self.run("PRAGMA wal_checkpoint(PASSIVE)")  # most of the copying, while the writers go on
        with self._writing():
            self.run("PRAGMA busy_timeout = 0")
            try:
                return not self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                self.run(f"PRAGMA busy_timeout = {1000 * WAIT_SECONDS}")

    def _snapshot_files(self) -> dict[str, int]:
        found = (_SNAPSHOT.fullmatch(path.name) for path in self.folder.iterdir())
        return {each[0]: int(each[1]) for each in found if each}

    def _connected(self) -> Connection:
        if self._connection:
            return self._connection
        with self._explaining():
            acknowledged = self._acknowledged.read()  # first, since a call is in the journal before it is acknowledged
            connection = Connection(self.path)
            try:
                if any(acknowledged):
                    self._require_all_of(acknowledged, connection)
            except JournalError, sqlite3.Error:
                connection.abandon()
                raise
        self._connection, self.connections = connection, self.connections + 1
        return connection

    def _require_all_of(self, acknowledged: tuple[int, ...], connection: Connection) -> None:
        pages, events = (max(then - now, 0) for then, now in zip(acknowledged, _last_numbers(connection), strict=True))
        if pages or events:
            raise JournalError(
                f"{self.path} is damaged: it lacks the last {pages:,} pages and {events:,} changes that were "
                f"acknowledged. Its -wal file is damaged or missing, or the folder was copied while it changed. "
                f"Restore a backup, or delete {self._acknowledged.path} to go on without them"
            )

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with (connection := self._connected()).writing(), self._explaining():
            self._require_in_place(connection)
            self._acknowledged.prepare()
            yield
            self._require_in_place(connection)
            self._acknowledged.write(*_last_numbers(connection))

    def _require_in_place(self, connection: Connection) -> None:
        if not connection.is_in_place():
            raise JournalError(
                f"{self.path} or its -wal file was deleted, moved or replaced while it was open, so this call is not "
                "stored there. ranker.save(path) still keeps the model; then restore the folder, and open it again"
            )

    @contextmanager
    def _begun(self, mode: str) -> Iterator[None]:
        try:
            self.run(f"BEGIN {mode}")
            yield
            self.run("COMMIT")
        finally:
            if self._connection and self._connection.sqlite.in_transaction:
                self.run("ROLLBACK")

    @contextmanager
    def _explaining(self, verb: str = "use") -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explained(error) from error
        except JournalError:
            raise
        except OSError as error:
            raise JournalError(f"cannot {verb} {self.folder} ({error}). All earlier calls are stored") from error

    def _explained(self, error: sqlite3.Error) -> JournalError:
        cause = [*getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_"), ""][1]
        if cause in ("CORRUPT", "NOTADB", "ERROR", "CONSTRAINT"):
            return self.damaged(error)
        hint = "; is the disk full?" * (cause == "IOERR")
        return JournalError(f"cannot use {self.path} ({error}{hint}). This call was not stored; all earlier ones are")


def _last_numbers(connection: Connection) -> tuple[int, int]:
    query = "SELECT (SELECT ifnull(max(number), 0) FROM pages), (SELECT ifnull(max(number), 0) FROM events)"
    return connection.sqlite.execute(query).fetchall()[0]
