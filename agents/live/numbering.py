"""A site's own numbers for its items, which pages and feedback keep whichever model is deployed."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.live.arguments import id_of
from mocrb.agents.live.page import Heard
from mocrb.agents.live.served import Served


class Translation:
    """Between the site's numbers and one model's. They are the same for the model that the site began with."""

    def __init__(self, outward: np.ndarray, n_items: int) -> None:
        """`outward` has the site's number of each of the model's items, or -1 while it has none."""
        self.is_same, self.outward = np.array_equal(outward, np.arange(len(outward))), outward
        self.inward, self.sizes = np.full(n_items + 1, -1), (len(outward), n_items)
        self.inward[outward] = np.arange(len(outward))

    def of_site(self, items: np.ndarray) -> np.ndarray:
        return items if self.is_same else self.outward[items]

    def heard(self, heard: Heard, inward: bool) -> Heard:
        numbers = self.inward if inward else self.outward
        return heard if self.is_same else {numbers.item(item): flags for item, flags in heard.items()}

    def offers(self, offers: Offers, inward: bool) -> Offers:
        if self.is_same:
            return offers
        items = (self.inward if inward else self.outward)[offers.items]
        return offers._replace(items=items).only(items.argsort())

    def feedback(self, said: dict[str, Any], heard: Heard) -> dict[str, Any]:
        """The arguments of `Served.feedback`."""
        said = said | {"heard": self.heard(heard, inward=True).items()}
        if not self.is_same and said.get("offers"):
            said["offers"] = self.offers(Offers.from_lists(*said["offers"]), inward=True).as_lists()
        return said


class Numbering:
    def __init__(self) -> None:
        self.ids: list[str] = []
        self.numbers: dict[str, int] = {}

    def add(self, ids: Iterable[str]) -> None:
        for each in ids:
            self.numbers[id_of(each)] = len(self.ids)
            self.ids.append(each)

    def find(self, ids: Iterable[str]) -> list[int]:
        return [self.numbers[each] for each in ids]

    def lacking(self, served: Served) -> list[str]:
        """The ids of the model's items that have no number yet."""
        return [served.agent.problem.item_ids[item] for item in np.flatnonzero(self.of(served).outward < 0).tolist()]

    def of(self, served: Served) -> Translation:
        known, ids = served.translation, served.agent.problem.item_ids
        if not known or known.sizes != (len(ids), len(self.ids)):
            if tuple(self.ids[: len(ids)]) == ids[: len(self.ids)]:
                (outward := np.arange(len(ids)))[len(self.ids) :] = -1
            else:
                outward = np.array([self.numbers.get(id_of(each), -1) for each in ids])
            known = served.translation = Translation(outward, len(self.ids))
        return known
