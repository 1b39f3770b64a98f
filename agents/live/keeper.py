"""Keeps a process's replica up to date, and sees that upkeep is done, without making its calls wait.

A small model's upkeep is done in the call that brings it, and the model is loaded in the next. A large one's is done by
another process, and loaded by a thread, while the old model goes on serving.
"""

import logging
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from typing import Any

from mocrb.agents.live.journal import Journal
from mocrb.agents.live.lineup import Lineup
from mocrb.agents.live.replica import BARRIER, CLAIM, Replica
from mocrb.agents.live.threads import MOST_PAUSED, giving_way, in_thread
from mocrb.agents.live.upkeep import EXPIRE, FAILURES, REFIT, SNAPSHOT, perform, perform_aside

POLL_SECONDS = 0.2  # between two looks at the journal, so that an idle worker keeps up too
REST_SECONDS = 30  # between two starts of a large model's chores, and after one has failed
OVERDUE = 0.1  # of the retention period, by which the oldest row may outlive it

Completion = Callable[[Lineup, dict[str, Any]], tuple[dict[str, Any], int | None]]


class Keeper:
    """Whoever calls `current` or `write` holds `lock`."""

    def __init__(self, journal: Journal, lock: threading.RLock, retention: float | None) -> None:
        self.journal, self.lock, self.retention, self.replica = journal, lock, retention, Replica(journal)
        self.aside = threading.RLock()  # held while a second connection is open. Its holder never waits for `lock`
        self._failed_at = self._looked_for_old_at = 0.0
        self.forget_threads()

    def forget_threads(self) -> None:
        self._loading: Future[Replica] | None = None
        self._chore: Future[None] | None = None
        self._stop: threading.Event | None = None

    def current(self, may_lag: bool = True) -> Replica:
        if self._loading and self._loading.done():
            self._adopt()
        while not self.replica.follow(may_lag and self.replica.is_large):
            self._adopt() if self._loading else self.replica.load()
        if self.replica.is_outdated and not self._loading:
            self._loading = in_thread(self._loaded)
        if not self._stop and (self.replica.is_large or self.retention):
            self._stop = threading.Event()
            in_thread(_watch, weakref.ref(self), self._stop)
        return self.replica

    def write(self, kind: str, arguments: dict[str, Any], completed: Completion | None = None) -> Any:
        self.current()  # most of the catching up need not keep the others waiting
        with self.journal.transaction():
            replica = self.current()
            arguments, page = completed(replica.lineup, arguments) if completed else (arguments, None)
            result, event = replica.change(kind, arguments, page)
        if event:
            replica.committed(event)
        return result

    def swap(self, kind: str, arguments: dict[str, Any]) -> Any:
        """A change that needs upkeep. Once it returns, no process serves the model from before it."""
        with self.lock:
            replica = None if self.current().is_large else self.replica.fork()
        result = self._perform(replica, kind, arguments)
        with self.lock:
            start, _, loading = time.monotonic(), self.current(), self._loading
        if loading or not replica:
            wait([loading] if loading else [])
            # A worker that is always busy takes four times as long to load it. One that is not done by then must wait.
            time.sleep((time.monotonic() - start) * MOST_PAUSED / (1 - MOST_PAUSED) + 2 * POLL_SECONDS)
            with self.lock:
                self.current(may_lag=False)
                self.write(BARRIER, {})
        return result

    def tidy(self) -> None:
        """After a change, a small model's chores."""
        if not self.replica.is_large:
            self._do_chores()

    def close(self) -> None:
        if self._stop:
            self._stop.set()
        wait(list[Future[Any]](filter(None, [self._chore, self._loading])))
        with self.lock, self.aside:
            self.forget_threads()
            self.journal.close()
            self.replica.position = None  # the journal may have been restored by the next call

    def _do_chores(self) -> None:
        """The journal already has every change, so a failure only warns."""
        try:
            with self.lock:
                if self.aside.locked() or not (chore := self._due()):
                    return
                if self.replica.is_large:
                    return self._claim(*chore)
                replica = self.replica.fork()
            self._perform(replica, *chore)
        except FAILURES as error:
            self._warn(error)

    def _due(self) -> tuple[str, dict[str, Any]] | None:
        replica, now = self.replica, time.time()
        if replica.position is None or replica.is_outdated or abs(now - self._failed_at) < REST_SECONDS:
            return None
        if replica.is_large and (
            abs(now - replica.claimed_at) < REST_SECONDS or (self._chore and not self._chore.done())
        ):
            return None
        if self.retention and abs(now - self._looked_for_old_at) > min(OVERDUE * self.retention, REST_SECONDS):
            self._looked_for_old_at = now
            if self.journal.has_older(now - (1 + OVERDUE) * self.retention):
                return EXPIRE, {"before": now - self.retention, "now": now}
        if replica.refit_is_due():
            return REFIT, {}
        return (SNAPSHOT, {}) if replica.snapshot_is_due() else None

    def _claim(self, kind: str, arguments: dict[str, Any]) -> None:
        """All workers find a chore due at the same moment. The first to say so in the journal starts its process."""
        with self.journal.upkeep_turn(wait=False) as is_free:
            if not is_free:
                return
            claimed_at = self.replica.claimed_at
            if self.current().claimed_at != claimed_at:
                return
            self.write(CLAIM, {})

        def chore() -> None:
            try:
                perform_aside(self.journal, kind, arguments)
            except FAILURES as error:
                self._warn(error)

        self._chore = in_thread(chore)

    def _perform(self, replica: Replica | None, kind: str, arguments: dict[str, Any]) -> Any:
        if not replica:
            return perform_aside(self.journal, kind, arguments)
        with self.aside:
            return perform(replica, kind, arguments)

    def _loaded(self) -> Replica:
        with self.aside, closing(journal := self.journal.again()), giving_way(self._is_serving):
            (replica := Replica(journal)).load()
            replica.follow(may_lag=True)  # what came while it replayed
            return replica

    def _is_serving(self) -> bool:
        """A call that waits for the new model has let go of `_loading`."""
        return self.lock.locked() and self._loading is not None

    def _adopt(self) -> None:
        """If the thread has failed, the next attempt is made in a call, which then raises the error."""
        loading, self._loading = self._loading, None
        if not loading or loading.exception():
            self.replica.position = None
            return
        replica = loading.result()
        replica.journal, replica.claimed_at = self.journal, max(replica.claimed_at, self.replica.claimed_at)
        self.replica = replica

    def _warn(self, error: Exception) -> None:
        self._failed_at = time.time()
        logging.getLogger("mocrb").warning("mocrb: upkeep failed, and will be tried again: %s", error)


def _watch(reference: weakref.ref[Keeper], stop: threading.Event) -> None:
    """It holds the keeper only while it works, so that a ranker that is dropped can go."""
    while not stop.wait(POLL_SECONDS) and (keeper := reference()):
        with suppress(*FAILURES):  # the next call will say so
            with keeper.lock:
                if stop.is_set():
                    return
                keeper.current()
            keeper._do_chores()
        del keeper
