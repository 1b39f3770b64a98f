"""The ground truth behind an environment, and the options that all environments share."""

import logging
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.envs.clicks import Progress
from mocrb.limits import MAX_SLATE_SIZE
from mocrb.options import Options, option
from mocrb.ratings import Ratings, load_ratings


@dataclass(frozen=True)
class RankingOptions(Options):
    slate_size: int = option(10, "K, the length of a list", low=1, high=MAX_SLATE_SIZE)
    trials: int = option(10_000, "the lists shown in an episode", low=1)
    observation: str = option("full", "'compact' leaves out `contexts`", choices=("full", "compact"))
    repeat_clicks: bool = option(True, "whether a user may click an item again; turn it off for the discovery protocol")
    click_model: str = option(
        "independent",
        "whether users look at every rank, less at the lower ones, or until a click",
        choices=("independent", "position", "cascade"),
    )
    position_decay: float = option(1.0, "'position': rank k is looked at with chance k^-decay", low=0)
    stop_probability: float = option(1.0, "'cascade': the chance that a click ends the visit", low=0, high=1)
    arrivals: str = option("uniform", "'skewed' gives most visits to few users", choices=("uniform", "skewed"))
    arrival_skew: float = option(1.0, "'skewed': the nth user's share of the visits falls as n^-skew", low=0, high=10)
    vector_reward: bool = option(False, "the reward is the sum of the aspect rewards, one per objective")


@dataclass(frozen=True)
class TableWorldOptions(RankingOptions):
    """Of a world that is built from a table of ratings."""

    data: Any = option(
        None, "'simulated' (if left out), 'tripadvisor', or a file or folder of your own ratings", kind=str
    )
    embeddings: bool = option(True, "whether contexts include the id embeddings")

    def load(self) -> Ratings:
        if self.data is None:
            _announce_simulated()
        return load_ratings("simulated" if self.data is None else self.data)


@cache  # once a process
def _announce_simulated() -> None:
    logging.getLogger("mocrb").warning('mocrb: using simulated ratings; data="tripadvisor" gives real ones')


class World(ABC):
    """What users would do. It holds nothing of an episode, so episodes share it."""

    Options: ClassVar[type[RankingOptions]]
    problem: Problem
    name: str  # for titles; it says what is simulated
    caveats: tuple[str, ...] = ()  # what must stand beside any result from this world
    summary: tuple[str, ...]
    checksum: str
    simulated: bool  # whether any of it is
    n_pairs: int  # the user-item pairs whose clicks an episode remembers
    possible_clicks: int  # how many of them can be clicked
    reveal_all: bool = False  # rewards are revealed for every shown item, not only the clicked ones
    states_preferences: bool = False  # whether observations have `preferences`

    @abstractmethod
    def __init__(self, options: RankingOptions) -> None: ...

    @abstractmethod
    def available(self, progress: Progress) -> np.ndarray:
        """(N, A) int8: 1 for the items that each episode's user may be shown."""

    @abstractmethod
    def play(self, slates: np.ndarray, rewards: np.ndarray, response: np.ndarray, episodes: tuple) -> int:
        """Fill the outlook and the (N, K, I) `rewards` for the (N, K) items, and end with `simulate_visits`.

        `episodes` holds the `Progress`, `Outlook` and `Behaviour`, as plain tuples.
        """

    @abstractmethod
    def click_chances(self, user: int, trial: int, among: np.ndarray | None = None) -> np.ndarray:
        """(A,) the expected chance that the user, having looked, clicks each item. Only the (A,) `among` are needed."""

    def mean_chances(self, shares: np.ndarray, trial: int) -> np.ndarray:
        """(A,) `click_chances`, over users who have these (U,) shares of the visits."""
        return sum((share * self.click_chances(user, trial) for user, share in enumerate(shares)), np.zeros(1))

    def stage(self, trial: int) -> int:
        """Users change only where this does."""
        return 0

    def preferences(self, progress: Progress, which: int | slice) -> np.ndarray:
        """(I,) what the user of one episode states, or (N, I) those of a batch, in a new array."""
        raise NotImplementedError

    def true_weights(self, trial: int) -> np.ndarray | None:
        """(U, I) what each user makes of each objective, where that is known."""
        return None

    def mean_rewards(self, user: int) -> np.ndarray | None:
        """(A, I) each item's expected rewards, where they are known."""
        return None

    def utilities(self, users: np.ndarray, trials: np.ndarray, slates: np.ndarray) -> np.ndarray:
        """(T, K) expected, in standard deviations from the user's mean over the items; NaN where unknown."""
        return np.full(slates.shape, np.nan)

    def priorities(self, users: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """(T,) the objective that each user then cares about most; -1 where there is no such thing."""
        return np.full(len(users), -1)
