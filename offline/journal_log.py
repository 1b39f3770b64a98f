"""A ranker's journal as a log."""

from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.live.arguments import id_of
from mocrb.agents.live.journal import ShownPage
from mocrb.agents.live.journals import journal_at
from mocrb.locations import is_url
from mocrb.offline.log import UNKNOWN_USER, Log


class _Served:
    """A page that the ranker gave, and what the calls of feedback say of it."""

    __slots__ = ("clicked", "page", "reported", "reviews")

    def __init__(self, page: ShownPage) -> None:
        self.page = page
        self.reported: list[int] = []  # in the order shown
        self.clicked: list[int] = []
        self.reviews: dict[int, list[float | None]] = {}

    def hear(self, said: dict[str, Any], numbers: dict[str, int]) -> None:
        self.clicked += map(numbers.__getitem__, said["clicked"])
        self.reviews |= {numbers[item]: review for item, review in said["reviews"].items()}
        items = [numbers[item] for item in said["items"]]
        given = set(items)
        in_order = items == [item for item in self.page.items if item in given]
        if in_order and {*said["clicked"], *said["reviews"]} == set(said["items"]):
            return  # it names only what was clicked or reviewed, and says nothing of positions
        self.reported = items if given.issuperset(self.reported) else list(dict.fromkeys(self.reported + items))

    def as_shown(self) -> list[int]:
        if self.reported == self.page.items[: len(self.reported)]:
            return self.page.items
        return list(dict.fromkeys([*self.reported, *self.clicked, *self.reviews]))


def _frame(page: ShownPage, item_ids: tuple[str, ...]) -> Any:
    if not page.offers:
        return None
    import pandas as pd

    items, names, values = Offers.from_lists(*page.offers)
    return pd.DataFrame(values, columns=names).assign(item=[item_ids[each] for each in items])


def read_journal(location: str | Path) -> Log:
    """As it is at one moment, while others may go on writing. A page that has had no feedback has no clicks."""
    with closing(journal_at(location)) as journal:
        if not (about := journal.about()):
            raise InputError(f"{journal.name} holds no journal that was started")
        with journal.reading():
            journal.require_whole()
            item_ids, objectives = tuple(chain(*journal.item_batches())), tuple(about["objectives"])
            served = {page.number: _Served(page) for page in journal.pages() if page.items}
            numbers, n_strays = {id_of(name): item for item, name in enumerate(item_ids)}, 0
            for event in journal.events():
                n_strays += event.kind == "feedback" and event.page is None
                if event.page in served:
                    served[event.page].hear(event.arguments, numbers)

    pages, lists = [each.page for each in served.values()], [each.as_shown() for each in served.values()]
    lengths = list(map(len, lists))
    starts = np.cumsum([0, *lengths])
    clicks, rewards = np.zeros(starts[-1], bool), np.full((starts[-1], len(objectives)), np.nan)
    propensities = np.full(starts[-1], np.nan)
    for each, items, start in zip(served.values(), lists, starts.tolist(), strict=False):
        if items == each.page.items:  # the probability of any other list depends on what the site did
            propensities[start : start + len(items)] = each.page.propensities
        for item in each.clicked:
            clicks[start + items.index(item)] = True
        for item, (overall, *aspects) in each.reviews.items():
            rewards[start + items.index(item)] = [overall if rating is None else rating for rating in aspects]

    users = {name: number for number, name in enumerate(dict.fromkeys(page.user for page in pages if page.user))}
    notes = ["The ranker was fitted on SIMULATED ratings."] * about["simulated"]
    if n_strays:
        notes.append(f"{n_strays:,} calls of feedback answer no page, and are left out.")
    if n_changed := np.isnan(propensities[starts[:-1]]).sum():
        notes.append(f"The site changed the order or the items of {n_changed:,} pages, whose propensities are unknown.")
    return Log(
        name=journal.name if is_url(location) else str(location),
        item_ids=item_ids,
        user_ids=tuple(users),
        pages=np.repeat(np.arange(len(pages)), lengths),
        items=np.array([item for items in lists for item in items], np.int64),
        positions=np.arange(starts[-1]) - np.repeat(starts[:-1], lengths),
        clicks=clicks,
        propensities=propensities,
        objectives=objectives,
        rewards=rewards,
        users=np.array([users.get(page.user, UNKNOWN_USER) for page in pages], np.int64),
        dates=np.array([page.time for page in pages]),
        candidates=lambda page: pages[page].candidates,
        offers=lambda page: _frame(pages[page], item_ids),
        sessions=lambda page: (pages[page].notes or {}).get("recent", ()),
        identity=about["identity"],
        serials=np.array([page.number for page in pages], np.int64),
        n_interleaved=sum("teams" in (page.notes or ()) for page in pages),
        notes=tuple(notes),
    )
