"""A folder of snapshots and a journal, which several processes may share."""

import copy
import logging
import os
import re
import threading
import weakref
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.live.backup import back_up
from mocrb.agents.live.journal import Event, Journal, JournalError, ShownPage
from mocrb.agents.live.page import JOURNAL_PAGE, Page
from mocrb.agents.live.served import Request, Served
from mocrb.agents.live.served_model import ServedModel
from mocrb.agents.live.store import MemoryStore, read_served
from mocrb.agents.saving import SavedAgent, write_agent_file
from mocrb.randomising import randomise
from mocrb.storage import make_folder, mode_of, sync_folder

SNAPSHOT_EVENTS = 2_000  # the least between two snapshots; a larger model, which is slower to write, waits longer
_SNAPSHOT = re.compile(r"\.?snapshot-(\d{12})-[0-9a-f]{8}\.npz(\.\w+\.partial)?")  # whole, or as a crash left it


class FolderStore(MemoryStore):
    """`served` is a snapshot with the journal's later events applied, up to `position`.

    A change is applied and then written, while this process alone may write. So the journal holds no event that
    fails, and all processes apply the same events in the same order.
    """

    def __init__(self, folder: Path, exploration: float = 0.0) -> None:
        self.folder, self.journal, self.lock = folder, Journal(folder), threading.RLock()
        self.exploration, self.rng = exploration, np.random.default_rng()
        self.position: int | None = None  # None while `served` may differ from what the journal says
        self.identity, self.last_snapshot = "", 0  # the event of the latest that this process saw, or tried to take
        _OPEN.add(self)

    def open(self, start: Callable[[], Served] | None) -> None:
        """Start the folder if it is new, and clear away what a killed process left."""
        from filelock import FileLock

        if not start and not self.folder.is_dir():
            raise InputError(f"{self.folder} holds no journal; to start one, name a saved ranker too")
        try:
            make_folder(self.folder, 0o700)
            with FileLock(self.folder / ".lock"):
                if not self.journal.about():
                    self._start(start)
            self.current()
            with self.journal.transaction():
                self._sweep()
                self.journal.upgrade()
        except OSError as error:
            self.close()
            raise error if isinstance(error, JournalError) else self._unwritable(error) from error

    def read(self) -> Served:
        """What the folder holds now. It writes nothing, so the folder may be read-only."""
        with closing(self):
            if not self.journal.about():
                raise self.journal.damaged("it is empty")
            return self.current()

    def current(self) -> Served:
        if self.position is None or self.position != self.journal.last_event():
            while not self._caught_up_alone():
                pass
        return self.served

    def page(self, user: str, request: Request) -> Page:
        choice = (served := self.current()).choose(user, request, as_page=True)
        places, probabilities = randomise(choice.places, choice.available, self.rng, choice.scores[0], self.exploration)
        page, among = Page(*served.ranking(choice._replace(places=places), request)), choice.available
        if len(among) < (n_items := served.agent.problem.n_items):
            (among := np.zeros(n_items, bool))[choice.items] = choice.available
        page.propensities, user = probabilities.tolist(), served.catalogue.personal_id(user)
        items, offers = (
            choice.items[places].tolist(),
            request.offers and request.offers.only(choice.available).as_lists(),
        )
        page.id = self._page_id(*self.journal.add_page(user, items, page.propensities, request.weights, among, offers))
        return page

    def change(self, kind: str, arguments: dict[str, Any]) -> Any:
        self.current()  # most of the catching up need not keep the others waiting
        with self.journal.transaction():
            position, agent, page, heard = self._catch_up(), self.served.agent, None, []
            if kind == "feedback":
                page, arguments = self._with_its_page(arguments)
            self.position = None
            try:
                result = getattr(self.served, kind)(**arguments)
            except InputError:  # it has changed nothing
                self.position = position
                raise
            if page is not None:
                if result == dict(arguments["heard"]):  # it was all heard before
                    self.position = position
                    return result
                heard = list(result.items())
            self.journal.add_event(Event(position + 1, page, kind, {} if kind == "forget_users" else arguments, heard))
            if len(added := self.served.agent.problem.item_ids[agent.problem.n_items :]):
                self.journal.add_items(added)
            if kind == "forget_users":
                self.journal.erase([each for each in arguments["ids"] if each])
                self._replace_snapshots(position + 1)
            due = self._snapshot_is_due(position + 1)
        self.position = position + 1
        if kind == "forget_users":
            with self.journal.transaction():
                self._sweep()
            self.journal.compact()
            self._warn_of_other_rankers()
        elif due or self.served.agent is not agent:  # whoever opens the folder would have to repeat that work
            self._take_snapshot()
        return result

    def back_up(self, path: Path) -> None:
        back_up(self.folder, path)

    def close(self) -> None:
        self.journal.close()
        self.position = None  # the folder may have been restored by the next call

    def __deepcopy__(self, memo: dict[int, Any]) -> MemoryStore:
        with self.lock:
            return MemoryStore(copy.deepcopy(self.current(), memo))

    def __reduce__(self) -> Any:
        return FolderStore, (self.folder, self.exploration)

    def _start(self, start: Callable[[], Served] | None) -> None:
        if not self.journal.exists() and self._snapshot_files():
            raise self.journal.damaged("it is missing or empty, but there are snapshots")
        if not start:
            raise InputError(f"{self.folder} holds no journal; to start one, name a saved ranker too")
        if not isinstance(served := start(), ServedModel):
            raise InputError(f"a journal needs collaborative, which Ranker.fit gives, and not {served.agent.name}")
        if not self.journal.exists():
            self.journal.create()
        self.served, problem = served, served.agent.problem
        about = {"identity": f"j{os.urandom(8).hex()[1:]}", "objectives": problem.objectives}
        with self.journal.transaction():
            self.journal.start(about | {"simulated": served.catalogue.form.simulated})
            self.journal.add_items(problem.item_ids)
            self._replace_snapshots(0)

    def _caught_up_alone(self) -> bool:
        """False if another process replaced the snapshots meanwhile, so that it must be tried again."""
        snapshots = self.journal.snapshots()
        try:
            with self.journal.reading():
                self._catch_up()
        except JournalError:
            if snapshots == self.journal.snapshots():
                raise
            return False
        return True

    def _catch_up(self) -> int:
        """Within a transaction. Returns the position."""
        if (position := self.position) == (last := self.journal.last_event()):
            return last
        snapshots, self.position = self.journal.snapshots(), None
        # The oldest snapshot stands in for the events that forgetting erased.
        if position is None or position < snapshots[-1][0] or position < snapshots[0][0] - self._events_per_snapshot():
            position = self._load(snapshots)
        for event in self.journal.events("number > ?", position):
            if event.number != position + 1:
                break
            getattr(self.served, event.kind)(**event.arguments)
            position += 1
        if position != last:
            raise self.journal.damaged(f"event {min(position, last) + 1:,} is missing")
        self.position = position
        return position

    def _load(self, snapshots: list[tuple[int, str]]) -> int:
        self.identity, faults = (self.journal.about() or {}).get("identity", ""), []
        for event, name in snapshots:
            try:
                self.served = read_served(self.folder / name)
            except InputError as error:
                faults.append(str(error))
                continue
            for fault in faults:
                logging.getLogger("mocrb").warning("mocrb: %s; another snapshot and the journal stand in for it", fault)
            return event
        raise JournalError(f"no snapshot in {self.folder} can be read: {'; '.join(faults)}")

    def _events_per_snapshot(self) -> int:
        return max(
            SNAPSHOT_EVENTS, (len(self.served.agent.problem.history) + 10 * self.served.catalogue.n_users) // 200
        )

    def _snapshot_is_due(self, position: int) -> bool:
        if position - self.last_snapshot >= (interval := self._events_per_snapshot()):  # unless another process took it
            self.last_snapshot = max(self.last_snapshot, self.journal.snapshots()[0][0])
        return position - self.last_snapshot >= interval

    def _take_snapshot(self) -> None:
        """The oldest and the two newest are kept. The journal already has the change, so a failure only warns."""
        try:
            with self.journal.transaction():
                if (position := self._catch_up()) > self.journal.snapshots()[0][0]:
                    self._write_snapshot(position)
                    for _, name in self.journal.snapshots()[2:-1]:
                        self.journal.run("DELETE FROM snapshots WHERE file = ?", name)
            with self.journal.transaction():
                self._sweep()
        except OSError as error:
            self.last_snapshot = self.position or 0  # the next call need not try again
            logging.getLogger("mocrb").warning("mocrb: no snapshot was taken, so opening will be slower: %s", error)

    def _replace_snapshots(self, position: int) -> None:
        self.journal.run("DELETE FROM snapshots")
        for _ in range(2):  # nothing else could stand in for a damaged one
            self._write_snapshot(position)

    def _write_snapshot(self, position: int) -> None:
        name = f"snapshot-{position:012}-{os.urandom(4).hex()}.npz"
        try:
            write_agent_file(self.folder / name, SavedAgent.of(self.served.agent), mode_of(self.journal.path))
        except OSError as error:
            raise self._unwritable(error) from error
        self.journal.run("INSERT INTO snapshots VALUES (NULL, ?, ?)", position, name)

    def _sweep(self) -> None:
        """Delete the snapshots that the journal does not list. They are written only within such a transaction."""
        listed = {name for _, name in self.journal.snapshots()}
        strays = {name: event for name, event in self._snapshot_files().items() if name not in listed}
        if max(strays.values(), default=0) > self.journal.last_event() + 1:  # more than a call that failed could leave
            raise self.journal.damaged(f"it ends before {max(strays, key=strays.__getitem__)}")
        for name in strays:
            (self.folder / name).unlink()
        if strays:
            sync_folder(self.folder)

    def _warn_of_other_rankers(self) -> None:
        """Such a file was there before the journal, or was copied in. It is not ours to delete."""
        for name in sorted({path.name for path in self.folder.glob("*.npz")} - self._snapshot_files().keys()):
            logging.getLogger("mocrb").warning("mocrb: %s may still hold the forgotten users", self.folder / name)

    def _snapshot_files(self) -> dict[str, int]:
        found = (_SNAPSHOT.fullmatch(path.name) for path in self.folder.iterdir())
        return {each[0]: int(each[1]) for each in found if each}

    def _unwritable(self, error: OSError) -> JournalError:
        return JournalError(f"cannot write to {self.folder} ({error}). All that was stored earlier is intact")

    def _page_id(self, number: int, token: str) -> str:
        return f"{self.identity}-{number}-{token}".removesuffix("-")

    def _with_its_page(self, said: dict[str, Any]) -> tuple[int | None, dict[str, Any]]:
        """The number of the page that feedback answers, and its arguments with what was heard of that page before."""
        user, items = self.served.catalogue.personal_id(said["user"]), set(self.served.catalogue.find(said["items"]))
        page = self._latest_page_with(user, items) if said["page"] is None else self._page_with_id(said["page"])
        if page is None:
            return None, said
        heard = self.journal.heard(page.number)
        if page.user not in ("", user) or (items and items.isdisjoint([*page.items, *dict(heard)])):
            raise InputError(f"the page {said['page']!r} was shown to another user, or had none of these items")
        if page.offers and "offers" not in said:  # the event has them too, since a replay reads no pages
            said = said | {"offers": Offers.from_lists(*page.offers).around(np.array([*page.items, *items])).as_lists()}
        return page.number, said | {"page": self._page_id(page.number, page.token), "heard": heard}

    def _latest_page_with(self, user: str, items: set[int]) -> ShownPage | None:
        """The user's latest unanswered page that starts with these items, in any order."""
        return next(
            (each for each in self.journal.unanswered_pages(user) if {*each.items[: len(items)]} == items), None
        )

    def _page_with_id(self, page_id: str) -> ShownPage:
        named = JOURNAL_PAGE.fullmatch(page_id)
        for page in list(self.journal.pages("number = ?", int(named[2]) if named else 0)):
            if self._page_id(page.number, page.token) == page_id:
                return page
        raise InputError(f"{self.folder} has no page with the id {page_id!r}")


_OPEN: weakref.WeakSet[FolderStore] = weakref.WeakSet()
_FORKING: list[FolderStore] = []


def _before_fork() -> None:
    """Servers fork their workers, and SQLite forbids carrying a connection across."""
    for store in list(_OPEN):
        store.lock.acquire()
        store.journal.close()
        _FORKING.append(store)


def _after_fork() -> None:
    while _FORKING:
        store = _FORKING.pop()
        store.rng = np.random.default_rng()
        store.lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
