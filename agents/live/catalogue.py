"""What a ranker knows beside its agent's state. It is kept on the agent, so that no copy or file parts the two."""

import json
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from mocrb import InputError, Problem
from mocrb.agents.live.anonymous_reviews import AUTHOR
from mocrb.agents.live.arguments import NAMELESS, id_of
from mocrb.agents.live.page import RecentPages
from mocrb.agents.live.table_form import TableForm
from mocrb.agents.state.declared import Saved
from mocrb.storage import Arrays

COLD_START_QUOTA = 10  # the pages whose last place a new item gets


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

    def moved_to(self, problem: Problem) -> Self:
        """`problem` has every user and item so far, and perhaps more after them."""
        new = type(self)(problem, self.form)
        new.recent, new.offered[self.all_items] = self.recent, self.offered
        new.set_quotas(self.all_items, self.quotas)
        return new

    def name_users(self, newcomers: Iterable[str]) -> None:
        """Number users after those of the problem, without making it anew."""
        for name in newcomers:
            if not name.startswith(NAMELESS) or AUTHOR.fullmatch(name):
                self.users[name] = self.n_users
            self.newcomers.append(name)
            self.n_users += 1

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
        starting, about = np.flatnonzero(self.quotas), {"form": self.form.dump(), "newcomers": self.newcomers}
        return self.recent.dump() | {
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
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"the saved ranker is damaged ({error})") from error
            saved.require_below("removed", removed := saved.take("removed", np.int64, (None,)), problem.n_items)
            catalogue.offered[removed] = False
            catalogue.recent.load(saved)
        if np.size(arrays.get("owed", ())):
            quotas = saved.take("owed", np.int64, (None, 2))
            saved.require_below("owed", quotas - (0, 1), (problem.n_items, COLD_START_QUOTA))
            catalogue.set_quotas(*quotas.T)
        return catalogue
