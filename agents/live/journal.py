"""Every page that was shown, every change, and the snapshots, in one order for all processes.

Ids and bodies are JSON, and each row has a checksum. The SQL here is that of both SQLite and PostgreSQL.
"""

import json
import os
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import batched, takewhile
from typing import IO, Any, ClassVar, NamedTuple, Self

import numpy as np

from mocrb import InputError

VERSION = 3  # 1 has pages without a token, and 2 has no events of upkeep and keeps erased rows in its free space
RECENT_PAGES = 10_000  # among which feedback that names no page finds its own
BATCH, WRITTEN_BATCH = 2_000, 200  # rows to one statement. Others wait while it writes
TABLES = {
    "about": "body TEXT NOT NULL, crc BIGINT NOT NULL",
    "items": "number {key}, body TEXT NOT NULL, crc BIGINT NOT NULL",
    "snapshots": "number {key}, event BIGINT NOT NULL, file TEXT NOT NULL",
    "pages": 'number {key}, "user" TEXT, candidates {bytes}, body TEXT, crc BIGINT',
    "events": 'number {key}, "user" TEXT, page BIGINT, body TEXT NOT NULL, crc BIGINT NOT NULL',
}
# What an erased row keeps is its number, so that no other row gets it.
_ERASED = {
    "pages": '"user" = NULL, candidates = NULL, body = NULL, crc = NULL',
    "events": "\"user\" = NULL, page = NULL, body = '', crc = 0",
}
_to_json = json.JSONEncoder(check_circular=False).encode
_from_json = json.JSONDecoder().raw_decode  # a row that passes its checksum has nothing after the value


def parts_of(snapshot: IO[bytes]) -> Iterator[bytes]:
    """To be written and synced one by one: every page's commit would wait for the disk to take a whole snapshot."""
    snapshot.seek(0)
    return iter(lambda: snapshot.read(1 << 20), b"")


class JournalError(InputError, OSError):
    """A ranker's journal cannot be read or written. The request itself may be sound."""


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
    notes: dict[str, Any] | None = None  # as `Lineup.notes` gives them

    @property
    def candidates(self) -> np.ndarray:
        return np.flatnonzero(np.unpackbits(np.frombuffer(zlib.decompress(self.packed), np.uint8)))


class Event(NamedTuple):
    number: int
    page: int | None
    kind: str  # a method of `Served`, or a step of upkeep
    arguments: dict[str, Any]
    heard: list[tuple[int, int]]  # of the page, once this feedback had counted
    time: float


class Journal(ABC):
    """For one thread at a time. It connects when it is first used, and again after `close`."""

    copies: ClassVar[int]  # of a snapshot that no earlier one can stand in for
    location: Any  # to make another from. It may hold a password
    name: str  # for messages. It is the location without a password
    connections = 0  # how often it has connected

    def again(self) -> Self:
        """The same journal, on a connection of its own."""
        return type(self)(self.location)  # type: ignore[call-arg]

    def exists(self) -> bool:
        if (version := self._version()) > VERSION:
            raise JournalError(f"{self.name} has version {version}, from a newer mocrb; upgrade mocrb to open it")
        return bool(version)

    def start(self, about: dict[str, Any]) -> None:
        self.run("INSERT INTO about VALUES (?, ?)", *_with_crc(about))

    def about(self) -> dict[str, Any] | None:
        """Its identity and objectives, once it has been started."""
        rows = self.run("SELECT body, crc FROM about") if self.exists() else []
        return self._checked(*rows[0]) if rows else None

    def add_page(self, user: str, items: list[int], among: np.ndarray, *details: Any) -> tuple[int, str]:
        """`among` (A,) marks the candidates, and `details` are the other fields. Returns its number and token."""
        packed, token = zlib.compress(np.packbits(among).data, 1), os.urandom(4).hex()
        body = [user, time.time(), items, *details[:2], token, *(details[2:] if any(details[2:]) else ())]
        statement = 'INSERT INTO pages ("user", candidates, body, crc) VALUES (?, ?, ?, ?)'
        return self._inserted(statement, _to_json(user), packed, *_with_crc(body, packed)), token

    def pages(self, batch: int = BATCH) -> Iterator[ShownPage]:
        """Those that were erased are left out."""
        return map(self._page, self.scan("pages", "body, candidates, crc", "body IS NOT NULL", batch=batch))

    def page(self, number: int) -> ShownPage | None:
        rows = self.run("SELECT number, body, candidates, crc FROM pages WHERE number = ? AND body IS NOT NULL", number)
        return self._page(rows[0]) if rows else None

    def unanswered_pages(self, user: str) -> Iterator[ShownPage]:
        """The user's recent pages that have had no feedback, the latest first."""
        query = (
            'SELECT number, body, candidates, crc FROM pages WHERE number > ? AND number < ? AND "user" = ? '
            "AND NOT EXISTS (SELECT 1 FROM events WHERE page = pages.number) ORDER BY number DESC LIMIT ?"
        )
        first, stop, batch = (last := self._last("pages")) - RECENT_PAGES, last + 1, 1
        while rows := self.run(query, first, stop, _to_json(user), batch):
            yield from map(self._page, rows)
            stop, batch = rows[-1][0], 8 * batch

    def add_event(self, event: Event) -> None:
        """Only feedback has a user."""
        user = _to_json(event.arguments["user"]) if "user" in event.arguments else None
        self.run("INSERT INTO events VALUES (?, ?, ?, ?, ?)", event.number, user, event.page, *_with_crc(event))

    def events(self, after: int = 0, batch: int = BATCH) -> Iterator[Event]:
        """Those that were erased are left out."""
        return (self._event(*row[1:]) for row in self.scan("events", "body, crc", "body <> ''", after, batch))

    def heard(self, page: int) -> list[tuple[int, int]]:
        """All that feedback has said of the page."""
        rows = self.run("SELECT body, crc FROM events WHERE page = ? ORDER BY number + 0 DESC LIMIT 1", page)
        return self._event(*rows[0]).heard if rows else []

    def last_event(self) -> int:
        return self._last("events")

    def snapshots(self) -> list[tuple[int, str]]:
        """Each one's last event and name, the newest first."""
        if not (rows := self.run("SELECT event, file FROM snapshots ORDER BY number DESC")):
            raise self.damaged("it lists no snapshot")
        return [(event, os.path.basename(name)) for event, name in rows]  # noqa: PTH119

    def list_snapshots(self, snapshots: Sequence[tuple[int, str]]) -> None:
        """Within a transaction, in the place of those that were listed."""
        self.run("DELETE FROM snapshots")
        self.insert("snapshots", [(number, *each) for number, each in enumerate(snapshots[::-1], 1)])

    def add_items(self, ids: Sequence[str]) -> None:
        """Within a transaction. Pages name items by their places among all that were added."""
        self.insert("items", [(self._last("items") + 1, *_with_crc(ids))])

    def item_batches(self, after: int = 0) -> list[list[str]]:
        """The ids of each call of `add_items`, but for the first `after` calls."""
        rows = self.run("SELECT body, crc FROM items WHERE number > ? ORDER BY number", after)
        return [self._checked(*row) for row in rows]

    def erase(self, users: Collection[str], last_event: int = 0) -> None:
        """The pages that the users saw or answered. And up to `last_event`, which a snapshot must stand in for, their
        feedback and every other kind of event, since ratings name users too."""
        theirs = set(map(_to_json, users))
        pages = {number for number, user in self.scan("pages", '"user"') if user in theirs}
        events = [row for row in self.scan("events", '"user", page', "body <> ''") if row[1] in theirs or not row[1]]
        for table, numbers in (
            ("pages", pages | {page for *_, page in events if page}),
            ("events", {number for number, *_ in events if number <= last_event}),
        ):
            for some in batched(sorted(numbers), WRITTEN_BATCH, strict=False):
                self._in_passing(f"UPDATE {table} SET {_ERASED[table]} WHERE number IN ({_marks(some)})", *some)

    def has_older(self, moment: float) -> bool:
        return any(next((each.time for each in rows), moment) < moment for rows in (self.pages(1), self.events(0, 1)))

    def expire(self, moment: float, last_event: int) -> None:
        """Delete what is older than `moment`, but no event after `last_event`, which a snapshot must stand in for."""
        self._expire("pages", self.pages(), moment, self._last("pages"))
        self._expire("events", self.events(), moment, last_event)

    def scan(self, table: str, columns: str, where: str = "1 = 1", after: int = 0, batch: int = BATCH) -> Iterator[Any]:
        """Each row's number and columns, in order. It holds nothing between two batches."""
        query = f"SELECT number, {columns} FROM {table} WHERE number > ? AND {where} ORDER BY number LIMIT ?"
        while True:
            yield from (rows := self._read(query, after, batch))
            if len(rows) < batch:
                return
            after = rows[-1][0]

    def insert(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        for some in batched(rows, WRITTEN_BATCH // 2, strict=False):
            places = ", ".join(f"({_marks(row)})" for row in some)
            self.run(f"INSERT INTO {table} VALUES {places}", *(cell for row in some for cell in row))

    def damaged(self, why: object) -> JournalError:
        return JournalError(
            f"{self.name} is damaged ({why}). Restore it from a backup, or start a new folder from the latest snapshot"
        )

    @abstractmethod
    def create(self) -> None:
        """The empty tables, if they are not there."""

    @abstractmethod
    def run(self, statement: str, *values: Any) -> list[Any]: ...

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Waits for the turn to write."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[None]:
        """Sees the journal as it is at one moment, while others go on writing. It may be inside a transaction."""

    @abstractmethod
    def upkeep_turn(self, wait: bool) -> AbstractContextManager[bool]:
        """Whether this process has the turn to write snapshots, which keeps no other call waiting."""

    @abstractmethod
    def new_snapshot(self, name: str) -> AbstractContextManager[IO[bytes]]: ...

    @abstractmethod
    def open_snapshot(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def sweep(self) -> None:
        """In the turn of upkeep, delete the snapshots that are not listed."""

    @abstractmethod
    def purge(self) -> None:
        """Clear away what still holds erased rows. It may wait for readers, but no writer waits for it."""

    @abstractmethod
    def close(self) -> None: ...

    def upgrade(self) -> None:  # noqa: B027
        """Earlier releases refuse the journal from then on."""

    def require_whole(self) -> None:  # noqa: B027
        """Look for faults that would hide rows, and so fail no checksum."""

    def continue_numbers(self) -> None:  # noqa: B027
        """After pages were inserted with numbers of their own."""

    @abstractmethod
    def _version(self) -> int:
        """0 if it has not been created."""

    @abstractmethod
    def _inserted(self, statement: str, *values: Any) -> int:
        """Outside a transaction. Returns the new row's number."""

    def _read(self, query: str, *values: Any) -> list[Any]:
        return self.run(query, *values)

    def _schema(self, **types: str) -> str:
        tables = "".join(f"CREATE TABLE {name} ({columns.format(**types)}); " for name, columns in TABLES.items())
        return f"{tables}CREATE INDEX feedback ON events (page) WHERE page IS NOT NULL;"

    def _expire(self, table: str, rows: Iterable[Any], moment: float, last: int) -> None:
        """The last of them is only erased, so that the numbers go on after it."""
        old = takewhile(lambda row: row.time < moment and row.number <= last, rows)
        for *_, row in batched(old, WRITTEN_BATCH, strict=False):
            self._in_passing(f"DELETE FROM {table} WHERE number < ?", row.number)
            self._in_passing(f"UPDATE {table} SET {_ERASED[table]} WHERE number = ?", row.number)

    def _in_passing(self, statement: str, *values: Any) -> None:
        """One of many writes, which leaves the others most of the time."""
        with self.transaction():
            start = time.monotonic()
            self.run(statement, *values)
        time.sleep(time.monotonic() - start)

    def _last(self, table: str) -> int:
        return int(self.run(f"SELECT max(number) FROM {table}")[0][0] or 0)

    def _page(self, row: Any) -> ShownPage:
        number, body, packed, crc = row
        return ShownPage(number, packed, *self._checked(body, crc, packed))

    def _event(self, body: Any, crc: Any) -> Event:
        return _upgraded(Event(*self._checked(body, crc)))

    def _checked(self, body: Any, crc: Any, packed: Any = b"") -> Any:
        if (type(body), type(packed)) != (str, bytes) or zlib.crc32(packed, zlib.crc32(body.encode())) != crc:
            raise self.damaged("a row fails its checksum")
        return _from_json(body)[0]


def _upgraded(event: Event) -> Event:
    """0.2.0 kept only the time at which it wrote an event, and gave every page the full weight."""
    if event.kind in ("feedback", "add_ratings") and "time" not in event.arguments:
        event.arguments.update({"time": event.time} | ({"weight": 1.0} if event.kind == "feedback" else {}))
    return event


def _marks(values: Sequence[Any]) -> str:
    return ", ".join("?" * len(values))


def _with_crc(content: Any, packed: bytes = b"") -> tuple[str, int]:
    return (body := _to_json(content)), zlib.crc32(packed, zlib.crc32(body.encode()))
