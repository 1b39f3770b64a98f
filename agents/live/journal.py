"""The SQLite file of a ranker's folder: every page that was shown, and every change, in one order for all processes."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocrb import InputError

JOURNAL_FILE = "journal.sqlite"
VERSION = 1  # SQLite's user_version
WAIT_SECONDS = 600  # for another process, which may be refitting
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
    user: str  # "" for an anonymous visitor
    time: float  # in seconds since 1970
    items: list[int]
    propensities: list[float]
    weights: dict[str, float]
    packed: bytes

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
        self._cursor: sqlite3.Cursor | None = None

    def create(self) -> None:
        self.path.touch()
        for statement in ("PRAGMA journal_mode = WAL", *_SCHEMA.split(";")):
            self.run(statement)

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
            return (self._cursor or self._connect()).execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        """IMMEDIATE waits for the turn to write. DEFERRED only sees the journal as it is at one moment."""
        try:
            self.run(f"BEGIN {mode}")
            yield
            self.run("COMMIT")
        finally:
            if self._cursor and self._cursor.connection.in_transaction:
                self.run("ROLLBACK")

    def add_page(self, user: str, items: list[int], propensities: list[float], weights: Any, among: np.ndarray) -> int:
        """`among` (A,) marks the candidates."""
        packed = zlib.compress(np.packbits(among).data, 1)
        row = _to_json(user), packed, *_with_crc([user, time.time(), items, propensities, weights], packed)
        self.run("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?)", *row)
        return self._cursor.lastrowid  # type: ignore[union-attr, return-value]

    def pages(self, where: str = "1", *values: Any) -> Iterator[ShownPage]:
        """Those that were forgotten are left out."""
        query = f"SELECT number, body, candidates, crc FROM pages WHERE body IS NOT NULL AND {where}"
        for number, body, packed, crc in self._rows(query, values):
            yield ShownPage(number, *self._checked(body, crc, packed), packed)  # type: ignore[call-arg]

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
        self.run("VACUUM")
        if self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise JournalError(f"another process keeps reading {self.path}, so erased rows linger; try again")

    def close(self) -> None:
        if self._cursor:
            self._cursor.connection.close()
            self._cursor = None

    def damaged(self, why: object) -> JournalError:
        return JournalError(
            f"{self.path} is damaged ({why}). Restore it from a backup, or start a new folder from the latest snapshot"
        )

    def _connect(self) -> sqlite3.Cursor:
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(address, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        self._cursor = connection.execute("PRAGMA synchronous = FULL")
        return self._cursor

    def _rows(self, query: str, values: Sequence[Any]) -> Iterator[Any]:
        """One at a time, on a cursor of their own."""
        try:
            yield from (self._cursor or self._connect()).connection.execute(query, values)
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _checked(self, body: Any, crc: Any, packed: Any = b"") -> Any:
        if (type(body), type(packed)) != (str, bytes) or zlib.crc32(packed, zlib.crc32(body.encode())) != crc:
            raise self.damaged("a row fails its checksum")
        return _from_json(body)[0]

    def _explained(self, error: sqlite3.Error) -> JournalError:
        cause = [*getattr(error, "sqlite_errorname", "SQLITE_CORRUPT").split("_"), ""][1]
        if cause in ("CORRUPT", "NOTADB", "ERROR", "CONSTRAINT"):
            return self.damaged(error)
        hint = "; is the disk full?" * (cause == "IOERR")
        return JournalError(f"cannot use {self.path} ({error}{hint}). This call was not stored; all earlier ones are")


def _with_crc(content: Any, packed: bytes = b"") -> tuple[str, int]:
    return (body := _to_json(content)), zlib.crc32(packed, zlib.crc32(body.encode()))
