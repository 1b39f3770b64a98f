"""One process's copy of what a journal says: a snapshot, with the later events applied.

A change is applied and then written, while this process alone may write. So all processes apply the same events in the
same order. What upkeep has made aside comes as a new snapshot and a `SWAP` event. From that event on, the journal's
model is that snapshot with all later events. A replica may lag, and go on with its old model until it has loaded it.
"""

import copy
import logging
import time
from itertools import islice
from pathlib import Path
from typing import Any, Self

from mocrb import InputError
from mocrb.agents.live.journal import Event, Journal, JournalError
from mocrb.agents.live.lineup import Lineup
from mocrb.agents.live.served_model import ServedModel

# The events of upkeep: a process has started on it; there is a new model; no process may still use the one before.
CLAIM, SWAP, BARRIER = "claim", "swap", "barrier"
SNAPSHOT_EVENTS = 2_000  # the least between two snapshots; a larger model, which is slower to write, waits longer
EVENTS_PER_ITEM_CHANGE = 50  # which takes about as long to replay
LARGE = 20_000  # the `ServedModel.size` from which on upkeep and loading take long enough to be done aside


class Replica:
    lineup: Lineup

    def __init__(self, journal: Journal, is_whole: bool = False) -> None:
        """Only upkeep needs a large model's predecessor, so only a replica that `is_whole` loads that."""
        self.journal, self.is_whole, self.identity = journal, is_whole, ""
        self.position: int | None = None  # None while `lineup` may differ from what the journal says
        self.is_outdated = self.is_large = False
        self.last_snapshot, self.claimed_at = 0, 0.0  # the event of the latest that it has seen, and a time
        self._loaded_at = self._n_item_batches = self._connections = 0
        self._item_changes: list[int] = []
        self._latest: Event | None = None

    def fork(self) -> Self:
        """A copy on a connection of its own, to be changed aside."""
        twin = copy.deepcopy(self, {id(self.journal): self.journal.again()})
        twin.is_whole, twin.position = True, None if self.is_large else self.position
        return twin

    def catch_up(self) -> int:
        """Returns the position."""
        if not self.follow(may_lag=False):
            self.load()
        return self.position or 0

    def follow(self, may_lag: bool) -> bool:
        """Apply the new events. False if that is not enough, and it must `load`."""
        if (position := self.position) is None or (self.is_outdated and not may_lag):
            return False
        last = self.journal.last_event()
        if self._connections != self.journal.connections and not self._is_same_history():
            return False
        if position >= last:
            return position == last
        if last - position > (interval := self._events_per_snapshot()) and (
            self.journal.snapshots()[0][0] > max(position + interval, self._loaded_at)
        ):
            return False
        for event in islice(self.journal.events(position), last - position):
            is_late = event.kind == BARRIER and self.is_outdated
            if event.number != position + 1 or is_late or (self._is_new_swap(event) and not may_lag):
                return False
            self.position = None
            self._replay(event)
            self.position = position = position + 1
        return position == last

    def load(self) -> None:
        while True:
            with self.journal.reading():
                snapshots, self._loaded_at = self.journal.snapshots(), self.journal.last_event()
                self.identity, self._connections = (self.journal.about() or {})["identity"], self.journal.connections
            try:
                self._read(snapshots)
                if self.follow(may_lag=False):
                    return
                raise self.journal.damaged(f"event {min(self.position or 0, self._loaded_at) + 1:,} is missing")
            except JournalError:
                self.position = None
                if snapshots == self.journal.snapshots():  # or else another process replaced them meanwhile
                    raise

    def change(self, kind: str, arguments: dict[str, Any], page: int | None = None) -> tuple[Any, Event | None]:
        """Within a transaction, once it has caught up. `committed` must follow, with the event that this returns."""
        position, self.position = self.position or 0, None
        try:
            result = None if kind in (CLAIM, BARRIER) else self.lineup.apply(kind, arguments)
        except InputError:  # it has changed nothing
            self.position = position
            raise
        if page is not None and result == dict(arguments["heard"]):  # it was all heard before
            self.position = position
            return result, None
        heard = [] if page is None else list(result.items())  # type: ignore[union-attr]
        self.journal.add_event(event := Event(position + 1, page, kind, arguments, heard, time.time()))
        if kind != "feedback":
            self.add_items()
        return result, event

    def committed(self, event: Event) -> None:
        self._note(event)
        self.position = event.number

    def add_items(self) -> list[str]:
        """Within a transaction, give the journal the items that it lacks."""
        self._read_items()
        if new := self.lineup.numbering.lacking(self.lineup.current):
            self.journal.add_items(new)
            self._read_items()
        return new

    def snapshot_is_due(self) -> bool:
        if self._replay_is_long():  # unless another process has taken one
            self.last_snapshot = max(self.last_snapshot, self.journal.snapshots()[0][0])
            self._item_changes = [each for each in self._item_changes if each > self.last_snapshot]
        return self._replay_is_long()

    def refit_is_due(self) -> bool:
        return any(served.is_stale for served in self.lineup.models)

    def _replay_is_long(self) -> bool:
        work = (self.position or 0) - self.last_snapshot + EVENTS_PER_ITEM_CHANGE * len(self._item_changes)
        return work >= self._events_per_snapshot()

    def _events_per_snapshot(self) -> int:
        self.is_large |= _is_large(current := self.lineup.current)  # type: ignore[arg-type]
        return max(SNAPSHOT_EVENTS, current.size // 200)  # type: ignore[attr-defined]

    def _read(self, snapshots: list[tuple[int, str]]) -> None:
        self.position, faults = None, list[str]()
        for event, name in snapshots:
            try:
                file = self.journal.open_snapshot(name)
                self.lineup = Lineup.read(Path(name), file, lambda served: self.is_whole or not _is_large(served))
            except InputError as error:
                faults.append(str(error))
                continue
            for fault in faults:
                logging.getLogger("mocrb").warning("mocrb: %s; another snapshot and the journal stand in for it", fault)
            self.last_snapshot, self.is_outdated, self.is_large = event, False, _is_large(self.lineup.current)  # type: ignore[arg-type]
            self._n_item_batches, self._item_changes, self._latest = 0, [], None
            self._read_items()
            self.position = event
            return
        raise JournalError(f"no snapshot in {self.journal.name} can be read: {'; '.join(faults)}")

    def _read_items(self) -> None:
        batches = self.journal.item_batches(self._n_item_batches)
        self._n_item_batches += len(batches)
        self.lineup.numbering.add(item for batch in batches for item in batch)

    def _replay(self, event: Event) -> None:
        if self._is_new_swap(event):  # others may soon write feedback on its new items
            self.is_outdated = True
            for served in self.lineup.models:
                served.borrow_items(event.arguments["items"])
        elif event.kind not in (CLAIM, SWAP, BARRIER):
            self.lineup.apply(event.kind, event.arguments, is_checked=True)
        if event.kind != "feedback":
            self._read_items()
        self._note(event)

    def _note(self, event: Event) -> None:
        self._latest = event
        if event.kind == CLAIM:
            self.claimed_at = event.time
        if event.kind in ("add_items", "update_items"):
            self._item_changes.append(event.number)

    def _is_new_swap(self, event: Event) -> bool:
        return event.kind == SWAP and event.number > self._loaded_at

    def _is_same_history(self) -> bool:
        """While there was no connection, the journal may have been restored from a backup."""
        self._connections = self.journal.connections
        if (self.journal.about() or {}).get("identity") != self.identity:
            return False
        if not (ours := self._latest):
            return True
        return any(each.time == ours.time for each in islice(self.journal.events(ours.number - 1, 1), 1))


def _is_large(served: ServedModel) -> bool:
    return served.size >= LARGE
