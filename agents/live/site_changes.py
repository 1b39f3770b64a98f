"""What a site has told its ranker since the fit. A model that takes its place must be told too."""

import hashlib
from array import array
from collections.abc import Iterable

import numpy as np

from mocrb.agents.live.arguments import Facts


def mark_of(user_id: str) -> str:
    """It stands for a forgotten user, so that they can be dropped from a model that comes later."""
    return hashlib.blake2b(user_id.encode(errors="surrogatepass"), digest_size=8).hexdigest()


class SiteChanges:
    def __init__(self) -> None:
        self.facts: Facts = {}  # by item
        self.rated = array("q")  # a user and an item in turn
        self.forgotten: dict[str, int] = {}  # how often, by `mark_of`
        self.borrowed: list[str] = []  # the items that only another model offers

    @property
    def pairs(self) -> np.ndarray:
        """(n, 2) the users and items of the ratings."""
        return np.array(self.rated, np.int64).reshape(-1, 2)

    def note_ratings(self, users: np.ndarray, items: np.ndarray) -> None:
        self.rated.frombytes(np.column_stack([users, items]).astype(np.int64).tobytes())

    def drop_ratings(self, users: Iterable[int]) -> None:
        pairs, self.rated = self.pairs, array("q")
        self.note_ratings(*pairs[~np.isin(pairs[:, 0], list(users))].T)

    def own(self, items: Iterable[str]) -> None:
        """The site itself has added or removed these."""
        named = set(items)
        self.borrowed = [each for each in self.borrowed if each not in named]
