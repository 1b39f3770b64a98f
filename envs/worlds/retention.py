"""`RetentionRanking-v0`: real reviews, modelled guests, and revenue against satisfaction and retention.

`guest_model.py` has the guests' equations, `guest_summary.py` what the site knows, and `planning.py` the oracles.
"""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.envs.worlds import guest_summary, planning
from mocrb.envs.worlds.base import World
from mocrb.envs.worlds.catalogue import CatalogueOptions, items_line, make_catalogue
from mocrb.envs.worlds.guest_episodes import GuestEpisodes
from mocrb.envs.worlds.guest_model import BEHAVIOUR, RETURNS, Hotels
from mocrb.envs.worlds.options import RankingOptions, TableWorldOptions
from mocrb.envs.worlds.tradeoff import TradeoffOptions
from mocrb.options import option


def _like(options: Any, name: str, default: Any = None) -> Any:
    """Another world's option, with its help and limits, and perhaps another default."""
    field = options.__dataclass_fields__[name]
    return dataclasses.field(default=field.default if default is None else default, metadata=field.metadata)


@dataclass(frozen=True)
class RetentionOptions(TableWorldOptions):
    slate_size: int = _like(RankingOptions, "slate_size", 3)
    observation: str = _like(RankingOptions, "observation", "compact")
    candidates: int = _like(TradeoffOptions, "candidates", 20)
    max_visits: int = option(50, "of one guest", low=1, high=10_000)
    concentration: float = _like(TradeoffOptions, "concentration", 0.3)
    price_concentration: float = option(1.0, "the concentration of the weight of the price", low=0.01, high=1e6)
    sharpness: float = _like(TradeoffOptions, "sharpness", 1.5)
    no_booking_logit: float = option(-0.5, "against which the hotels' logits stand", low=-50, high=50)
    usual_stars: float = option(3.5, "of a stay whose utility is 0", low=1, high=5)
    star_noise: float = option(0.5, "the standard deviation of the stars, before rounding", low=0, high=100)
    trust_rate: float = option(0.3, "the share of the way that trust moves to a stay's utility", low=0, high=1)
    idle_rate: float = option(0.09, "the share of the way that it moves to idle_trust otherwise", low=0, high=1)
    idle_trust: float = option(-0.5, "where trust ends without bookings", low=-2, high=2)
    return_logit: float = option(2.5, "of returning, at a trust of 0", low=-50, high=50)
    trust_effect: float = option(2.5, "what a trust of 1 adds to return_logit", low=0, high=50)
    price_spread: float = option(0.5, "the standard deviation of the logarithm of the price", low=0, high=5)
    price_correlation: float = _like(TradeoffOptions, "price_correlation")
    min_reviews: int = _like(TradeoffOptions, "min_reviews")
    held_out_share: float = _like(TradeoffOptions, "held_out_share")
    world_seed: int = _like(TradeoffOptions, "world_seed")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.candidates < self.slate_size:
            raise InputError(f"candidates must be at least the slate_size, {self.slate_size}")
        if self.click_model != "independent" or self.arrivals != "uniform":
            raise InputError("each guest is new, and books by a multinomial logit: leave out click_model and arrivals")


class RetentionWorld(World):
    """`RetentionRanking-v0`: a list changes what happens later. Stays are real reviews, and guests are MODELLED.

    ## Description
    An episode is one guest's life with a booking site, on the hotels of `TradeoffRanking-v0`. The site earns by price,
    the guest cares about the stay, and a disappointed guest does not come back. In brackets are options' defaults.

    - Each guest is new. Their hidden weights of the objectives are Dirichlet, by `concentration` (0.3) and for the
      price `price_concentration` (1), and scaled so that the utility of a review has a variance of 1.
    - A visit has `candidates` (20) random hotels and a list of `slate_size` (3). The guest books at most one, by a
      multinomial logit: `sharpness` (1.5) times the utility of the hotel's mean ratings in the history, less
      `position_decay` (1) times ln(rank), against `no_booking_logit` (-0.5).
    - A stay is one of the hotel's held-out reviews. The site sees it, and the guest's stars: `usual_stars` (3.5) plus
      its utility plus normal noise of `star_noise` (0.5), rounded to 1 to 5.
    - Hidden trust starts at 0. It moves `trust_rate` (0.3) of the way to the stay's utility, or without a booking
      `idle_rate` (0.09) of the way to `idle_trust` (-0.5).
    - The guest returns with probability g(`return_logit` (2.5) + `trust_effect` (2.5) trust), where g is the logistic
      function, for at most `max_visits` (50). The episode terminates when they do not.
    - A price is exp(`price_spread` (0.5) times the standardised dearness), scaled to a mean of 1.

    ## What differs from the other environments
    - `user` is always 0, and `user_context` (I, 7) sums up this guest's visits so far: see `guest_summary.COLUMNS`.
    - The observation also has `candidates` (C,), their `prices` (C,), and `visit`, the number of earlier visits.
      It is "compact" by default.
    - The reward is the price booked. The vector reward is that, the stars, and 1 if the guest returns.
    - A click is a booking, and reveals the stay's review. `info["stars"]` is 0 without one.
    - `click_model` and `arrivals` cannot be changed.

    `data`, `embeddings`, `min_reviews`, `held_out_share`, `price_correlation` and `world_seed` are as in
    `TradeoffRanking-v0`. An episode's seed draws the guest.
    """

    Options, Episodes = RetentionOptions, GuestEpisodes
    options: RetentionOptions
    headline, oracles, returns = "episode_return", ("myopic oracle", "planning oracle"), RETURNS

    def __init__(self, options: RetentionOptions) -> None:
        ratings = options.load()
        shared = CatalogueOptions(1, *(getattr(options, name) for name in CatalogueOptions._fields[1:]))
        problem, held_out, price_source = catalogue = make_catalogue(ratings, shared)
        context, n = np.zeros((1, problem.n_objectives, len(guest_summary.COLUMNS)), np.float32), problem.n_objectives
        guest_summary.start_summary(context[0], np.zeros((n, n)))
        width = context.shape[-1] + problem.item_context_width
        problem = dataclasses.replace(
            problem, user_ids=("guest",), user_context=context, context_width=width, user_scaling=None
        )
        super().__init__(options, problem)
        self.n_candidates = min(options.candidates, problem.n_items)
        chosen = vars(options) | {"candidates": self.n_candidates}
        self.behaviour = np.array([tuple(chosen[name] for name in BEHAVIOUR.names or ())], BEHAVIOUR)
        self.examination = np.arange(1.0, options.slate_size + 1) ** -options.position_decay

        # All scales come from the history, which is public. Each hotel counts the same, as in a random list.
        items, aspects = problem.history.items, problem.history.aspects
        shares = 1 / np.bincount(items)[items]
        mean = np.average(aspects, axis=0, weights=shares)
        covariance = np.cov(aspects.T, aweights=shares, bias=True).reshape(n, n)
        deviation = np.sqrt(covariance.diagonal()).clip(0.01)
        means = np.column_stack([np.bincount(items, each * shares) for each in ((aspects - mean) / deviation).T])
        prices = np.exp(-options.price_spread * means[:, -1])
        standardised, correlation = (held_out.rewards - mean) / deviation, covariance / np.outer(deviation, deviation)
        self.hotels = Hotels(prices / prices.mean(), means, *held_out, standardised, correlation)
        self.listed_prices = self.hotels.prices.astype(np.float32)

        self.checksum = hashlib.sha256(f"retention {ratings.checksum}".encode()).hexdigest()
        self.name = f"{ratings.title}, with MODELLED guests"
        self.run_name = f"{Path(ratings.name).stem.lower()}-retention"
        real = "simulated" if ratings.simulated else "real"
        self.caveats = (
            f"Stays are {real} reviews. Guests, their bookings, stars and returns are MODELLED. "
            f"Prices are {price_source}.",
        )
        self.summary = (
            *ratings.summary,
            items_line(catalogue, options.min_reviews, "stays"),
            f"guests: a new one each episode, for up to {options.max_visits:,} visits "
            f"of {self.n_candidates:,} candidates",
            *self.caveats,
        )

    def click_probabilities(self, users: np.ndarray, trials: np.ndarray, items: np.ndarray) -> np.ndarray:
        raise InputError("a guest's probability of booking a hotel depends on the rest of the list")

    def pareto_front(self, gamma: float, weights: Any, episodes: int) -> list[np.ndarray]:
        return planning.pareto_front(self, gamma, weights, episodes)
