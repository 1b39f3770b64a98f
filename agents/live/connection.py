"""A connection to an SQLite file in WAL mode that stays safe whatever else its process does with the files.

SQLite takes POSIX locks, and a process loses all of those on a file when it closes any handle to it, as
`shutil.copytree` does ("How To Corrupt An SQLite Database File", section 2.2). Another process then believes that it
is alone, and deletes the live write-ahead log. So each lock is doubled here by one that belongs to a handle of our own
(an open file description lock). Linux has those, and on Windows SQLite's own locks already belong to a handle.
"""

import os
import sqlite3
import struct
import sys
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

WAIT_SECONDS = 600  # for a reader to finish, or for a writer on a system without our own locks

# The start and length of each lock, from sqlite.org/walformat.html.
_DATABASE_IN_USE = 0x4000_0002, 510  # in the database. Whoever holds it alone deletes the log on closing
_INDEX_IN_USE = 128, 1  # in the -shm file. Whoever holds it alone empties that file
_READ_MARKS = 123, 2  # in the -shm file. A checkpoint needs the first, and a restart of the log the second
_WRITERS_TURN = 0, 1  # in the database, where SQLite locks nothing


class Connection:
    def __init__(self, path: Path) -> None:
        self.log, index = (path.with_name(f"{path.name}-{suffix}") for suffix in ("wal", "shm"))
        self._folder, self._names = str(path.parent), {path.name, self.log.name, index.name}
        writable = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
        with ExitStack() as opened:
            self._database = opened.enter_context(_handle(path, "r+b" if writable else "rb"))
            _lock(self._database, "F_RDLCK", _DATABASE_IN_USE)
            access = "rw" if writable else _read_only(self.log, index)
            self.sqlite = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={access}",
                timeout=WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            opened.callback(self.sqlite.close)
            # What follows is undone before SQLite closes, so that the last to leave can still tidy up.
            opened.callback(_lock, self._database, "F_UNLCK", _DATABASE_IN_USE)
            if "vfs" in access:
                self.sqlite.execute("PRAGMA locking_mode = EXCLUSIVE")  # which keeps the log's index in memory
            self.sqlite.execute("PRAGMA synchronous = FULL")  # as the first read, it also opens the log
            self.sqlite.execute("PRAGMA secure_delete = ON")  # erased rows are overwritten with zeros
            self._index = opened.enter_context(_handle(index, "rb"))
            _lock(self._index, "F_RDLCK", _INDEX_IN_USE)
            self._opened = self._inodes()
            self.close = weakref.finalize(self, opened.pop_all().close)

    def writing(self) -> AbstractContextManager[None]:
        """Waits for the other writers."""
        return _locked(self._database, "F_WRLCK", _WRITERS_TURN)

    def reading(self) -> AbstractContextManager[None]:
        """Keeps the pages that a read transaction sees from being overwritten."""
        return _locked(self._index, "F_RDLCK", _READ_MARKS)

    def is_in_place(self) -> bool:
        """False once a file has been deleted, moved or replaced. SQLite would go on writing to it."""
        try:
            return self._inodes() == self._opened
        except FileNotFoundError:
            return False

    def abandon(self) -> None:
        """Close, and leave a damaged log for a rescue. SQLite would otherwise apply what it can read, and delete it."""
        if self.log.exists() and self.log.stat().st_size:
            self.sqlite.close()  # while our locks say that the files are in use
        self.close()

    def _inodes(self) -> dict[str, int]:
        """From the folder's listing, since a `stat` of the log makes its next sync a third slower."""
        with os.scandir(self._folder) as entries:
            return {each.name: each.inode() for each in entries if each.name in self._names}


def _read_only(log: Path, index: Path) -> str:
    """SQLite cannot make the log or its index here, so it must do without any that is missing."""
    if not log.exists():
        return "ro&immutable=1"
    return "ro" if index.exists() else f"ro&vfs={'win32' if sys.platform == 'win32' else 'unix'}-none"


def _handle(path: Path, mode: str) -> AbstractContextManager[IO[Any] | None]:
    """To lock. Elsewhere than on Linux, closing one would only cancel SQLite's locks."""
    return path.open(mode) if sys.platform == "linux" and path.exists() else nullcontext()


@contextmanager
def _locked(file: IO[bytes] | None, kind: str, span: tuple[int, int]) -> Iterator[None]:
    _lock(file, kind, span)
    try:
        yield
    finally:
        _lock(file, "F_UNLCK", span)


def _lock(file: IO[bytes] | None, kind: str, span: tuple[int, int]) -> None:
    if file:
        import fcntl

        fcntl.fcntl(file, fcntl.F_OFD_SETLKW, struct.pack("hhqqi4x", getattr(fcntl, kind), os.SEEK_SET, *span, 0))
