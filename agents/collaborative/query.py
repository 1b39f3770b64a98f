"""What the model's parts are told of a visit, before the list is shown and after."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

ANONYMOUS = -1  # a visitor of whom nothing is kept
STARS, RECENCY = 0, 1  # the columns of a profile's weights
NO_WEIGHTS = np.empty((0, 2), np.float32)


class Visitor(NamedTuple):
    user: int  # an index of the problem, any higher one for a newcomer, or ANONYMOUS
    context: np.ndarray | None = None  # as `context_in` gives it
    preferences: np.ndarray | None = None  # (I,) stated weights
    time: float = 0.0  # of the feedback, in seconds since 1970, or 0 if that is not known
    weight: float | None = 1.0  # of their feedback in all that other users share; None leaves it to `trust.py`
    recent: tuple[int, ...] = ()  # distinct items that this session has looked at, the latest last


class Impressions(NamedTuple):
    """The n items of a list that were shown, and the response to each."""

    items: np.ndarray  # (n,)
    ranks: np.ndarray  # (n,) from 0
    clicks: np.ndarray  # (n,) bool
    rewards: np.ndarray  # (n, I), and zero where not revealed
    revealed: np.ndarray  # (n,) bool
    exposures: np.ndarray  # (n,) the user's earlier exposure to each, as `ClickModel` keeps it
    ignored: np.ndarray  # (n,) the sum of 1 / rank over its earlier showings since the user last clicked it
    late: np.ndarray  # (n,) bool: the clicks on showings that were learned from as misses before
    first_clicks: np.ndarray  # (n,) bool: the clicks that are this user's first on that item
    new_rewards: np.ndarray  # (n,) bool: the revealed rewards that repeat no earlier review
    misses_reveal: bool  # whether, in this world, items that are not clicked reveal their rewards too
    weight: float = 1.0  # in all that other users share
    surprises: np.ndarray = None  # type: ignore[assignment]  # (n,) in an extended model: see `ClickModel.surprises`


@dataclass(slots=True)
class Query:
    """A visitor, and the n items whose features are wanted. Its arrays are never to be written."""

    visitor: Visitor
    items: np.ndarray  # (n,)
    is_whole: bool  # whether `items` are all A items, in their order
    n_ratings: int  # of the user
    profile: np.ndarray  # the items that the user rated or clicked. Those from A on are only in the history
    weights: np.ndarray  # (m, 2) float32 of those items, as `profile_weights.py` says; empty unless it is extended
    past: tuple[np.ndarray, int]  # what the user was shown, as `ClickModel.exposures` has it
    impressions: Impressions | None = None  # of `items`, if the features are to be learned from
    rewards: np.ndarray = None  # type: ignore[assignment]  # (I, n), which `Aspects` sets for the blocks after it
    attribute_weights: np.ndarray = None  # type: ignore[assignment]  # which `Attributes` leaves for `Content` to add

    def columns(self, table: np.ndarray) -> np.ndarray:
        """(..., n) from a table with a column for each of the A items."""
        return table if self.is_whole else table.take(self.items, axis=-1)
