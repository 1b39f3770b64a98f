"""The items of the trade-off world: their prices, their known reviews, and those that are held out."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mocrb import InputError, Problem
from mocrb.groups import first_of_each
from mocrb.ratings import Ratings
from mocrb.ratings.features.dataset import make_problem
from mocrb.ratings.split import Split
from mocrb.ratings.table import Attributes

PRICE = "price"


class CatalogueOptions(NamedTuple):
    n_users: int
    min_reviews: int
    held_out_share: float
    price_correlation: float
    world_seed: int
    slate_size: int
    embeddings: bool


class Reviews(NamedTuple):
    """Reviews, grouped by item."""

    start: np.ndarray  # (A + 1,) where each item's begin
    rewards: np.ndarray  # (reviews, I) in [0, 1], with the price last


class Catalogue(NamedTuple):
    problem: Problem
    held_out: Reviews
    price_source: str


@lru_cache(maxsize=2)  # a vector of environments shares one
def make_catalogue(ratings: Ratings, options: CatalogueOptions) -> Catalogue:
    """The modelled users join the table with no ratings, so their contexts are those of any user without a history."""
    rng, counts = np.random.default_rng((options.world_seed, 0)), np.bincount(ratings.items)
    kept = np.flatnonzero(counts >= options.min_reviews)
    if len(kept) < max(options.slate_size, 2):
        raise InputError(
            f"{ratings.name}: only {len(kept):,} items have at least {options.min_reviews} ratings, "
            f"for lists of {options.slate_size}. Lower min_reviews or slate_size"
        )
    rows = np.flatnonzero(counts[ratings.items] >= options.min_reviews)
    rows = rows[np.lexsort((ratings.users[rows], ratings.items[rows]))]  # the file's row order must not matter
    rows = rows[np.lexsort((rng.random(len(rows)), ratings.items[rows]))]
    items, counts = np.searchsorted(kept, ratings.items[rows]), counts[kept]
    n_held_out = np.floor(options.held_out_share * counts).clip(1, counts - 1)
    held_out = first_of_each(items, n_held_out)

    overall, attributes = ratings.unit_overall[rows], ratings.item_attributes
    attributes = attributes and Attributes(attributes.names, attributes.values[kept])
    quality = np.bincount(items, overall * ~held_out) / (counts - n_held_out)
    prices, price_source = _prices(attributes, quality, options.price_correlation, rng)
    cheapness = (prices.max() - prices) / (np.ptp(prices) or 1)
    objectives = (*(f"{PRICE} rating" if name == PRICE else name for name in ratings.objectives), PRICE)
    table = Ratings(
        name=ratings.name,
        users=options.n_users + ratings.users[rows],
        items=items,
        overall=ratings.overall[rows],
        aspects=np.column_stack([ratings.unit_aspects[rows], cheapness[items]]),
        user_ids=(*(f"user{number}" for number in range(options.n_users)), *ratings.user_ids),
        item_ids=tuple(ratings.item_ids[item] for item in kept),
        objectives=objectives,
        scale=ratings.scale,
        own_scales=dict.fromkeys(objectives, (0, 1)),
        click_threshold=ratings.click_threshold,
        timestamps=None if ratings.timestamps is None else ratings.timestamps[rows],
        item_attributes=attributes,
    )
    split = Split.of(table, held_out, np.arange(len(table.user_ids)) < options.n_users, np.ones(len(kept), bool))
    order = np.argsort(split.items[held_out], kind="stable")
    start = np.searchsorted(split.items[held_out][order], np.arange(len(kept) + 1))
    problem = make_problem(table, split, options.slate_size, options.embeddings)
    return Catalogue(problem, Reviews(start, table.aspects[held_out][order]), price_source)


def items_line(catalogue: Catalogue, min_reviews: int, use: str) -> str:
    """For a world's summary. `use` is what the held-out reviews serve as."""
    problem, held_out, _ = catalogue
    return (
        f"items: {problem.n_items:,} with at least {min_reviews} ratings; {len(problem.history):,} of these "
        f"are history, and {len(held_out.rewards):,} are held out as {use}"
    )


def _prices(
    attributes: Attributes | None, quality: np.ndarray, correlation: float, rng: np.random.Generator
) -> tuple[np.ndarray, str]:
    """`quality` comes from the history alone: prices are known to agents, and must not leak held-out reviews."""
    given = attributes.values[:, attributes.names.index(PRICE)] if attributes and PRICE in attributes.names else None
    if given is not None and (known := ~np.isnan(given)).any():
        source = f"the table's, for {known.sum():,} items" + ("" if known.all() else "; the others have the median")
        return np.where(known, given, np.median(given[known])), source
    quality = (quality - quality.mean()) / (quality.std() or 1)
    prices = correlation * quality + np.sqrt(1 - correlation**2) * rng.normal(size=len(quality))
    return prices, f"MODELLED, with a correlation of {correlation:g} with an item's mean overall rating"
