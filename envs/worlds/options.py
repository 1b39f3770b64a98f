"""The options that all worlds share, and those of the worlds that are built from ratings."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple

from mocrb.limits import MAX_SLATE_SIZE
from mocrb.options import Options, option
from mocrb.ratings import Ratings, load_ratings
from mocrb.ratings.load import BUILT_IN
from mocrb.ratings.reading.options import TableOptions


class Reader(NamedTuple):
    """Of a world's `data`."""

    load: Callable[..., Any]
    options: type[Options]  # of `load`
    real_source: str  # to suggest in the place of the simulated one
    sources: Collection[str]  # the names that are no files

    def read(self, data: Any) -> Any:
        """None stands for the simulated source."""
        if data is None:
            _announce_simulated(self.real_source)
        return self.load("simulated" if data is None else data)


@dataclass(frozen=True)
class RankingOptions(Options):
    """A world's `Options` add fields to these. With a `world_seed` among them, `--vary-world` works."""

    reader: ClassVar[Reader | None] = None  # with which the commands load `data` for it

    slate_size: int = option(10, "K, the length of a list", low=1, high=MAX_SLATE_SIZE)
    trials: int = option(10_000, "the lists shown in an episode", low=1)
    observation: str = option("full", "'compact' leaves out `contexts`", choices=("full", "compact"))
    repeat_clicks: bool = option(True, "whether a user may click an item again; turn it off for the discovery protocol")
    click_model: str = option(
        "independent",
        "whether users examine every rank, the lower ones less often, or every rank until a click",
        choices=("independent", "position", "cascade"),
    )
    position_decay: float = option(1.0, "'position': rank k is examined with probability k^-decay", low=0)
    stop_probability: float = option(1.0, "'cascade': the probability that a click ends the visit", low=0, high=1)
    arrivals: str = option("uniform", "'skewed' gives most visits to few users", choices=("uniform", "skewed"))
    arrival_skew: float = option(1.0, "'skewed': the nth user's share of the visits falls as n^-skew", low=0, high=10)
    vector_reward: bool = option(False, "the reward is the sum of the aspect rewards, one per objective")


@dataclass(frozen=True)
class TableWorldOptions(RankingOptions):
    """Of a world that is built from a table of ratings."""

    reader = Reader(load_ratings, TableOptions, "tripadvisor", BUILT_IN)

    data: Any = option(
        None, "'simulated' (if left out), 'tripadvisor', or a file or folder of your own ratings", kind=str
    )
    embeddings: bool = option(True, "whether contexts include the id embeddings")

    def load(self) -> Ratings:
        return self.reader.read(self.data)


@cache  # once a process
def _announce_simulated(real_source: str) -> None:
    logging.getLogger("mocrb").warning(f'mocrb: using simulated data; data="{real_source}" is real')
