"""What a ranker knows beside its agent's state. It is kept on the agent, so that no copy or file parts the two."""

import json
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from mocrb import InputError, Problem
from mocrb.agents.live.anonymous_reviews import AUTHOR
from mocrb.agents.live.arguments import NAMELESS, id_of
from mocrb.agents.live.categories import RareCategories
from mocrb.agents.live.page import RecentPages
from mocrb.agents.live.site_changes import SiteChanges
from mocrb.agents.live.table_form import TableForm
from mocrb.agents.state.declared import Saved
from mocrb.storage import Arrays

COLD_START_QUOTA = 10  # the pages whose last place a new item gets
FREE = f"{NAMELESS}free "  # starts the name of a user's number that a newcomer may take


class Catalogue:
    """The numbers of users and items by their ids, the items on offer, and the pages that have had feedback."""

    def __init__(self, problem: Problem, form: TableForm) -> None:
        self.form, self.recent, self.n_users = form, RecentPages(), problem.n_users
        self.users = {id_of(name): user for user, name in enumerate(problem.user_ids) if not name.startswith(NAMELESS)}
        self.users |= {name: user for user, name in enumerate(problem.user_ids) if AUTHOR.fullmatch(name)}
        self.items = {id_of(name): item for item, name in enumerate(problem.item_ids)}
        self.newcomers: list[str] = []  # the users after those of the problem
        self.all_items, self.offered = np.arange(problem.n_items), np.ones(problem.n_items, bool)
        self.quotas, self.has_quotas = np.zeros(problem.n_items, np.int8), False  # what is left of each cold start
        self.shared_ids = set(map(id_of, form.options.get("anonymous_users", ())))
        self.rare, self.changes = RareCategories(), SiteChanges()
        self.weights: dict[str, float] = {}  # the standing slider, which a request's weights replace by name
        self.origin = ""  # the fingerprint of what was handed to `deploy` or `start_experiment`
        self.last_seen: dict[int, float] = {}  # by user, the time of their latest feedback
        self.free = [user for user, name in enumerate(problem.user_ids) if name.startswith(FREE)]
        self.renamed: dict[int, str] = {}  # the free numbers that have been taken since the problem was made

    def grow(self, problem: Problem) -> None:
        """`problem` has every user and item so far, and perhaps more after them."""
        self.name_users(problem.user_ids[self.n_users :])
        self.newcomers, self.renamed = [], {}
        n_before = len(self.all_items)
        self.items.update({id_of(name): item for item, name in enumerate(problem.item_ids[n_before:], n_before)})
        self.all_items, added = np.arange(problem.n_items), (0, problem.n_items - n_before)
        self.offered, self.quotas = np.pad(self.offered, added, constant_values=True), np.pad(self.quotas, added)

    def name_users(self, newcomers: Iterable[str]) -> None:
        """Number users after those of the problem, without making it anew."""
        for name in newcomers:
            if not name.startswith(NAMELESS) or AUTHOR.fullmatch(name):
                self.users[name] = self.n_users
            self.newcomers.append(name)
            self.n_users += 1

    def reuse_number(self, user_id: str) -> None:
        self.users[user_id] = user = self.free.pop()
        self.renamed[user] = user_id

    def personal_id(self, user_id: str) -> str:
        """Empty, like an anonymous visitor's, if many people share it."""
        return "" if user_id in self.shared_ids else user_id

    def known_among(self, ids: list[Any]) -> np.ndarray:
        """The numbers of the items that are known, distinct and ascending. An item keeps its number for good."""
        try:
            found = set(map(self.items.get, ids))  # most ids are spelled as they are kept
        except TypeError:
            found = {None}
        if None in found:
            found = set(map(self.items.get, map(id_of, ids))) - {None}
        (numbers := np.fromiter(found, np.int64, len(found))).sort()
        return numbers

    def is_offered(self, item_id: str) -> bool:
        return item_id in self.items and bool(self.offered[self.items[item_id]])

    def find(self, ids: Iterable[str]) -> list[int]:
        try:
            return [self.items[each] for each in ids]
        except KeyError as error:
            raise InputError(f"there is no item with the id {error}; add_items takes new ones") from None

    def set_quotas(self, items: np.ndarray | list[int], quotas: np.ndarray | int) -> None:
        self.quotas[items] = quotas
        self.has_quotas = bool(self.quotas.any())

    def use_quotas(self, shown: np.ndarray) -> None:
        self.set_quotas(shown, (self.quotas[shown] - 1).clip(0))

    def dump(self) -> Arrays:
        starting, about = np.flatnonzero(self.quotas), dict[str, Any]()
        about |= {"form": self.form.dump(), "newcomers": self.newcomers}
        about |= {"rare": self.rare.dump(), "weights": self.weights, "origin": self.origin}
        about |= {name: getattr(self.changes, name) for name in ("facts", "forgotten", "borrowed")}
        about["renamed"] = list(self.renamed.values())
        return self.recent.dump() | {
            "rated": self.changes.pairs,
            "seen_users": np.array(list(self.last_seen), np.int64),
            "seen_times": np.array(list(self.last_seen.values()), float),
            "owed": np.column_stack([starting, self.quotas[starting]]),
            "removed": np.flatnonzero(~self.offered),
            "ranker": np.frombuffer(json.dumps(about).encode(), np.uint8),
        }

    @classmethod
    def read(cls, problem: Problem, arrays: Arrays) -> Self:
        """From what `dump` gave. An agent that was never served has no arrays, and format 1 has `owed` alone."""
        saved = Saved(arrays)
        if "ranker" not in arrays:
            catalogue = cls(problem, TableForm.guessed(problem))
        else:
            try:
                about = json.loads(saved.take("ranker", np.uint8, (None,)).tobytes())
                catalogue = cls(problem, TableForm(**about["form"]))
                catalogue.name_users(about["newcomers"])
                if "rated" in arrays:
                    catalogue._read_upkeep(about, saved)
            except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
                raise InputError(f"the saved ranker is damaged ({error})") from error
            saved.require_below("removed", removed := saved.take("removed", np.int64, (None,)), problem.n_items)
            catalogue.offered[removed] = False
            catalogue.recent.load(saved)
        if np.size(arrays.get("owed", ())):
            quotas = saved.take("owed", np.int64, (None, 2))
            saved.require_below("owed", quotas - (0, 1), (problem.n_items, COLD_START_QUOTA))
            catalogue.set_quotas(*quotas.T)
        return catalogue

    def _read_upkeep(self, about: dict[str, Any], saved: Saved) -> None:
        """Files of 0.2.0 have none of this."""
        self.rare, self.weights, self.origin = RareCategories(about["rare"]), dict(about["weights"]), about["origin"]
        changes, described = self.changes, [each for own in self.rare.by_column.values() for each in own]
        saved.require_below("rare", np.array(described, np.int64), len(self.all_items))
        changes.facts, changes.forgotten, changes.borrowed = about["facts"], about["forgotten"], about["borrowed"]
        changes.note_ratings(*saved.take("rated", np.int64, (None, 2)).T)
        saved.require_below("seen_users", users := saved.take("seen_users", np.int64, (None,)), self.n_users)
        self.last_seen = dict(zip(users.tolist(), saved.take("seen_times", float, users.shape).tolist(), strict=True))
        for name in about["renamed"]:
            self.reuse_number(name)
