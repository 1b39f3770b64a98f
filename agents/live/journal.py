"""The SQLite file of a ranker's folder: every page that was shown, and every change, in one order for all processes."""

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocrb import InputError
from mocrb.agents.live.acknowledged import Acknowledged
from mocrb.agents.live.connection import Connection
from mocrb.locations import JOURNAL_FILE
from mocrb.storage import mode_of

VERSION = 2  # SQLite's user_version. Version 1 has the same tables, and pages without a token
RECENT_PAGES = 10_000  # among which feedback that names no page finds its own

# Ids and bodies are JSON. SQLite checks its own structure, and `crc` the values.
_SCHEMA = f"""
BEGIN;
CREATE TABLE about (body TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE items (number INTEGER PRIMARY KEY, body TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE TABLE snapshots (number INTEGER PRIMARY KEY, event INTEGER NOT NULL, file TEXT NOT NULL);
CREATE TABLE pages (number INTEGER PRIMARY KEY, user TEXT, candidates BLOB, body TEXT, crc INTEGER);
CREATE TABLE events (number INTEGER PRIMARY KEY, user TEXT, page INTEGER, body TEXT NOT NULL, crc INTEGER NOT NULL);
CREATE INDEX feedback ON events (page) WHERE page IS NOT NULL;
PRAGMA user_version = {VERSION};
COMMIT;
"""
_to_json = json.JSONEncoder(check_circular=False).encode
_from_json = json.JSONDecoder().raw_decode  # a row that passes its checksum has nothing after the value


class JournalError(InputError, OSError):
    """A ranker's folder cannot be read or written. The request itself may be sound."""


class ShownPage(NamedTuple):
    number: int
    packed: bytes
    user: str  # "" for an anonymous visitor
    time: float  # in seconds since 1970
    items: list[int]
    propensities: list[float]
    weights: dict[str, float]
    token: str = ""  # random, since a journal that is restored from a backup uses its later numbers again
    offers: list[Any] | None = None  # of all candidates, as `Offers.as_lists` gives them

    @property
    def candidates(self) -> np.ndarray:
        return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(self.packed), np.uint8)))


class Event(NamedTuple):
    number: int
    page: int | None
    kind: str  # a method of `Served`
    arguments: dict[str, Any]
    heard: list[tuple[int, int]]  # of the page, once this feedback had counted


class Journal:
    """For one thread at a time. It connects when it is first used, and again after `close`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL_FILE
        self._acknowledged = Acknowledged(self.path)
        self._connection: Connection | None = None

    def create(self) -> None:
        """For its owner alone, since it holds what users did. The other files of the folder take its mode."""
        self.close()  # the change to WAL mode needs the file to itself
        self.path.touch(0o600)
        with self._explaining(), closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")

    def upgrade(self) -> None:
        """Within a transaction. Earlier releases refuse the journal from then on."""
        if self.run("PRAGMA user_version")[0][0] < VERSION:
            self.run(f"PRAGMA user_version = {VERSION}")

    def start(self, about: dict[str, Any]) -> None:
        self.run("INSERT INTO about VALUES (?, ?)", *_with_crc(about))

    def about(self) -> dict[str, Any] | None:
        """Its identity and objectives, once it has been started."""
        rows = self.run("SELECT body, crc FROM about") if self.exists() else []
        return self._checked(*rows[0]) if rows else None

    def exists(self) -> bool:
        version = self.run("PRAGMA user_version")[0][0] if self.path.is_file() else 0
        if version > VERSION:
            raise JournalError(f"{self.path} has version {version}, from a newer mocrb; upgrade mocrb to open it")
        return bool(version)

    def run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._connected().sqlite.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Waits for the turn to write."""
        with self._writing(), self._begun("IMMEDIATE"):
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Sees the journal as it is at one moment, while others go on writing."""
        with self._connected().reading(), self._begun("DEFERRED"):
            yield

    def add_page(
        self,
        user: str,
        items: list[int],
        propensities: list[float],
        weights: Any,
        among: np.ndarray,
        offers: list[Any] | None = None,
    ) -> tuple[int, str]:
        """`among` (A,) marks the candidates. Returns the page's number and token."""
        packed, token = zlib.compress(np.packbits(among).data, 1), os.urandom(4).hex()
        body = [user, time.time(), items, propensities, weights, token, *[offers] * bool(offers)]
        row = _to_json(user), packed, *_with_crc(body, packed)
        with self._writing():
            self.run("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?)", *row)
            return self.run("SELECT last_insert_rowid()")[0][0], token

    def pages(self, where: str = "1", *values: Any) -> Iterator[ShownPage]:
        """Those that were forgotten are left out."""
        query = f"SELECT number, body, candidates, crc FROM pages WHERE body IS NOT NULL AND {where}"
        for number, body, packed, crc in self._rows(query, values):
            yield ShownPage(number, packed, *self._checked(body, crc, packed))

    def unanswered_pages(self, user: str) -> Iterator[ShownPage]:
        """The user's recent pages that have had no feedback, the latest first."""
        return self.pages(
            "number > (SELECT max(number) FROM pages) - ? AND user = ? "
            "AND NOT EXISTS (SELECT 1 FROM events WHERE page = pages.number) ORDER BY number DESC",
            RECENT_PAGES,
            _to_json(user),
        )

    def add_event(self, event: Event) -> None:
        """Only feedback has a user."""
        user = _to_json(event.arguments["user"]) if "user" in event.arguments else None
        row = event.number, user, event.page, *_with_crc([*event, time.time()])
        self.run("INSERT INTO events VALUES (?, ?, ?, ?, ?)", *row)

    def events(self, where: str, *values: Any) -> Iterator[Event]:
        for body, crc in self._rows(f"SELECT body, crc FROM events WHERE {where} ORDER BY number", values):
            yield Event(*self._checked(body, crc)[:-1])

    def heard(self, page: int) -> list[tuple[int, int]]:
        """All that feedback has said of the page."""
        latest = list(self.events("number = (SELECT max(number) FROM events WHERE page = ?)", page))
        return latest[0].heard if latest else []

    def snapshots(self) -> list[tuple[int, str]]:
        """Each one's last event and file, the newest first."""
        if not (rows := self.run("SELECT event, file FROM snapshots ORDER BY number DESC")):
            raise self.damaged("it lists no snapshot")
        return [(event, Path(name).name) for event, name in rows]

    def last_event(self) -> int:
        return int(self.run("SELECT max(number) FROM events")[0][0] or 0)

    def add_items(self, ids: Sequence[str]) -> None:
        """Pages name items by their places among all that were added."""
        self.run("INSERT INTO items VALUES (NULL, ?, ?)", *_with_crc(ids))

    def item_ids(self) -> tuple[str, ...]:
        batches = self.run("SELECT body, crc FROM items ORDER BY number")
        return tuple(item for batch in batches for item in self._checked(*batch))

    def require_whole(self) -> None:
        """It reads the whole file. Rows that a fault in its structure hides would fail no checksum."""
        if (verdict := self.run("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self.damaged(verdict)

    def erase(self, users: Sequence[str]) -> None:
        """The users' pages and feedback, and all earlier events that are not feedback, since ratings name users too.

        A snapshot must stand in for what is erased. A page keeps its empty row, so that no other gets its number.
        """
        theirs, ids = "user IN (SELECT value FROM json_each(?1))", _to_json([_to_json(each) for each in users])
        answered = f"number IN (SELECT page FROM events WHERE {theirs})"
        self.run(
            f"UPDATE pages SET (user, body, candidates, crc) = (NULL, NULL, NULL, NULL) WHERE {theirs} OR {answered}",
            ids,
        )
        self.run(f"DELETE FROM events WHERE {theirs} OR (user IS NULL AND number < ?2)", ids, self.last_event())

    def compact(self) -> None:
        """Erased rows linger in the file's free space and in its write-ahead log, until both are written anew."""
        with self._writing():
            self.run("VACUUM")
            if self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                raise JournalError(f"another process keeps reading {self.path}, so erased rows linger; try again")

    def copy_into(self, folder: Path) -> None:
        """Within `reading`, so that the copy is of that moment."""
        with closing(copy := Journal(folder)):
            copy.path.touch(0o600)
            with copy._explaining(), closing(sqlite3.connect(copy.path)) as target:
                self._connected().sqlite.backup(target)
            copy.path.chmod(mode_of(self.path))
            with copy.transaction():
                copy.require_whole()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._acknowledged.close()
            self._connection = None

    def damaged(self, why: object) -> JournalError:
        return JournalError(
            f"{self.path} is damaged ({why}). Restore it from a backup, or start a new folder from the latest snapshot"
        )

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
        self._connection = connection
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

    def _rows(self, query: str, values: Sequence[Any]) -> Iterator[Any]:
        """One at a time, on a cursor of their own."""
        with self._explaining():
            yield from self._connected().sqlite.execute(query, values)

    def _checked(self, body: Any, crc: Any, packed: Any = b"") -> Any:
        if (type(body), type(packed)) != (str, bytes) or zlib.crc32(packed, zlib.crc32(body.encode())) != crc:
            raise self.damaged("a row fails its checksum")
        return _from_json(body)[0]

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explained(error) from error
        except JournalError:
            raise
        except OSError as error:
            raise JournalError(f"cannot use {self.path.parent} ({error}). All earlier calls are stored") from error

    def _explained(self, error: sqlite3.Error) -> JournalError:
        cause = [*getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_"), ""][1]
        if cause in ("CORRUPT", "NOTADB", "ERROR", "CONSTRAINT"):
            return self.damaged(error)
        hint = "; is the disk full?" * (cause == "IOERR")
        return JournalError(f"cannot use {self.path} ({error}{hint}). This call was not stored; all earlier ones are")


def _last_numbers(connection: Connection) -> tuple[int, int]:
    query = "SELECT (SELECT ifnull(max(number), 0) FROM pages), (SELECT ifnull(max(number), 0) FROM events)"
    return connection.sqlite.execute(query).fetchall()[0]


def _with_crc(content: Any, packed: bytes = b"") -> tuple[str, int]:
    return (body := _to_json(content)), zlib.crc32(packed, zlib.crc32(body.encode()))
