"""A ranker's pages and changes in a journal, which several processes may share."""

import copy
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.live.handover import collaborative
from mocrb.agents.live.journal import Journal, ShownPage
from mocrb.agents.live.journals import back_up, copy_journal, journal_at
from mocrb.agents.live.keeper import Keeper
from mocrb.agents.live.lineup import SWAPS, Lineup
from mocrb.agents.live.page import JOURNAL_PAGE, Page
from mocrb.agents.live.replica import Replica
from mocrb.agents.live.served import Ask, Served
from mocrb.agents.live.served_model import EXPORT
from mocrb.agents.live.store import MemoryStore
from mocrb.agents.live.upkeep import write_snapshots
from mocrb.randomising import randomise


def read_lineup(journal: Journal) -> Lineup:
    """What the journal holds now. It writes nothing, so it may be read-only."""
    with closing(journal):
        if not journal.about():
            raise InputError(f"{journal.name} holds no journal that was started")
        (replica := Replica(journal, is_whole=True)).load()
        return replica.lineup


class JournalStore(MemoryStore):
    def __init__(self, location: str | Path, exploration: float = 0.0, retention: float | None = None) -> None:
        """`retention` is in seconds."""
        self.journal, self.lock = journal_at(location), threading.RLock()
        self.exploration, self.rng = exploration, np.random.default_rng()
        self.keeper = Keeper(self.journal, self.lock, retention)
        _OPEN.add(self)

    def open(self, start: Callable[[], Served] | Journal | None) -> None:
        """Start the journal if it is new, and clear away what a killed process left."""
        journal = self.journal
        try:
            if not journal.about():
                if not start:
                    raise InputError(f"{journal.name} holds no journal; to start one, name a saved ranker too")
                with journal.upkeep_turn(wait=True):
                    if not journal.about():
                        copy_journal(start, journal) if isinstance(start, Journal) else self._start(start())
            with self.lock:
                self.lineup()
                with journal.upkeep_turn(wait=False) as has_turn:
                    if has_turn:
                        journal.sweep()
                journal.upgrade()
        except InputError:
            self.close()
            raise

    def lineup(self) -> Lineup:
        return self.keeper.current().lineup

    def page(self, user: str, ask: Ask) -> Page:
        request, choice, _ = plan = (lineup := self.lineup()).plan(user, ask, self.rng)
        places, probabilities = randomise(choice.places, choice.available, self.rng, choice.scores[0], self.exploration)
        page = Page(*(served := lineup.current).ranking(choice._replace(places=places), request))
        page.propensities, among, numbers = probabilities.tolist(), choice.available, lineup.numbering.of(served)
        if len(among) < served.agent.problem.n_items or not numbers.is_same:
            (among := np.zeros(len(lineup.numbering.ids), bool))[numbers.of_site(choice.items)] = choice.available
        (offers, notes), items = lineup.notes(plan, ask, places), numbers.of_site(choice.items[places]).tolist()
        details = page.propensities, request.weights, offers and offers.as_lists(), notes
        page.id = self._page_id(*self.journal.add_page(served.catalogue.personal_id(user), items, among, *details))
        return page

    def change(self, kind: str, arguments: dict[str, Any]) -> Any:
        if kind in SWAPS or kind == "forget_users" or (kind == "add_ratings" and len(arguments["items"]) >= EXPORT):
            return self.keeper.swap(kind, arguments)
        with self.lock:
            result = self.keeper.write(kind, arguments, self._with_its_page if kind == "feedback" else None)
        self.keeper.tidy()
        return result

    def back_up(self, path: str | Path) -> None:
        back_up(self.journal, path)

    def check(self) -> None:
        with self.lock:
            self.lineup()
            with self.journal.transaction():
                pass

    def close(self) -> None:
        self.keeper.close()

    def __deepcopy__(self, memo: dict[int, Any]) -> MemoryStore:
        with self.lock:
            return MemoryStore(copy.deepcopy(self.lineup(), memo))

    def __reduce__(self) -> Any:
        """Without a password, since a pickle may become a file."""
        return JournalStore, (self.journal.name, self.exploration, self.keeper.retention)

    def _start(self, first: Served) -> None:
        problem = (served := collaborative(first, "a journal")).agent.problem
        about = {"identity": f"j{os.urandom(8).hex()[1:]}", "objectives": problem.objectives}
        self.journal.create()
        snapshots = write_snapshots(self.journal, Lineup(served), 0, self.journal.copies)
        with self.journal.transaction():
            self.journal.start(about | {"simulated": served.catalogue.form.simulated})
            self.journal.add_items(problem.item_ids)
            self.journal.list_snapshots(snapshots)

    def _page_id(self, number: int, token: str) -> str:
        return f"{self.keeper.replica.identity}-{number}-{token}".removesuffix("-")

    def _with_its_page(self, lineup: Lineup, said: dict[str, Any]) -> tuple[dict[str, Any], int | None]:
        """Feedback with what was heard of its page before, and the number of that page."""
        user, items = lineup.current.catalogue.personal_id(said["user"]), lineup.numbers_of(said["items"])
        page = self._latest_page_with(user, items) if said["page"] is None else self._page_with_id(said["page"])
        if page is None:
            return said, None
        heard = self.journal.heard(page.number)
        if page.user not in ("", user) or (items and items.isdisjoint([*page.items, *dict(heard)])):
            raise InputError(f"the page {said['page']!r} was shown to another user, or had none of these items")
        said = lineup.with_notes(
            said, page.items, Offers.from_lists(*page.offers) if page.offers else None, page.notes or {}
        )
        return said | {"page": self._page_id(page.number, page.token), "heard": heard}, page.number

    def _latest_page_with(self, user: str, items: set[int]) -> ShownPage | None:
        """The user's latest unanswered page that starts with these items, in any order."""
        return next(
            (each for each in self.journal.unanswered_pages(user) if {*each.items[: len(items)]} == items), None
        )

    def _page_with_id(self, page_id: str) -> ShownPage:
        page = self.journal.page(int(named[2])) if (named := JOURNAL_PAGE.fullmatch(page_id)) else None
        if page and self._page_id(page.number, page.token) == page_id:
            return page
        raise InputError(f"{self.journal.name} has no page with the id {page_id!r}")


_OPEN: weakref.WeakSet[JournalStore] = weakref.WeakSet()
_FORKING: list[JournalStore] = []


def _before_fork() -> None:
    """Servers fork their workers, and no connection may be carried across."""
    for store in list(_OPEN):
        store.lock.acquire()
        store.keeper.aside.acquire()
        store.journal.close()
        _FORKING.append(store)


def _after_fork(is_child: bool) -> None:
    while _FORKING:
        store = _FORKING.pop()
        if is_child:
            store.rng = np.random.default_rng()
            store.keeper.forget_threads()
        store.keeper.aside.release()
        store.lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _after_fork(False), after_in_child=lambda: _after_fork(True)
    )
