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


class Recipe(NamedTuple):
    n_users: int
    min_reviews: int
    held_out_share: float
    price_correlation: float
    world_seed: int
    slate_size: int
    embeddings: bool


class Market(NamedTuple):
    problem: Problem
    start: np.ndarray  # (A + 1,) where each item's held-out reviews begin
    reviews: np.ndarray  # (held out, I) in [0, 1], with the price last
    price_source: str


@lru_cache(maxsize=2)  # a vector of environments shares one
def open_market(ratings: Ratings, recipe: Recipe) -> Market:
    """The modelled users join the table with no ratings, so their contexts are those of any user without a history."""
    rng, counts = np.random.default_rng((recipe.world_seed, 0)), np.bincount(ratings.items)
    kept = np.flatnonzero(counts >= recipe.min_reviews)
    if len(kept) < max(recipe.slate_size, 2):
        raise InputError(
            f"{ratings.name}: only {len(kept):,} items have at least {recipe.min_reviews} ratings, "
            f"for lists of {recipe.slate_size}. Lower min_reviews or slate_size"
        )
    rows = np.flatnonzero(counts[ratings.items] >= recipe.min_reviews)
    rows = rows[np.lexsort((ratings.users[rows], ratings.items[rows]))]  # the file's row order must not matter
    rows = rows[np.lexsort((rng.random(len(rows)), ratings.items[rows]))]
    items, counts = np.searchsorted(kept, ratings.items[rows]), counts[kept]
    n_held_out = np.floor(recipe.held_out_share * counts).clip(1, counts - 1)
    held_out = first_of_each(items, n_held_out)

    overall, attributes = ratings.unit_overall[rows], ratings.item_attributes
    attributes = attributes and Attributes(attributes.names, attributes.values[kept])
    quality = np.bincount(items, overall * ~held_out) / (counts - n_held_out)
    dearness, price_source = _dearness(attributes, quality, recipe.price_correlation, rng)
    cheapness = (dearness.max() - dearness) / (np.ptp(dearness) or 1)
    objectives = (*(f"{PRICE} rating" if name == PRICE else name for name in ratings.objectives), PRICE)
    table = Ratings(
        name=ratings.name,
        users=recipe.n_users + ratings.users[rows],
        items=items,
        overall=ratings.overall[rows],
        aspects=np.column_stack([ratings.unit_aspects[rows], cheapness[items]]),
        user_ids=(*(f"user{number}" for number in range(recipe.n_users)), *ratings.user_ids),
        item_ids=tuple(ratings.item_ids[item] for item in kept),
        objectives=objectives,
        scale=ratings.scale,
        own_scales=dict.fromkeys(objectives, (0, 1)),
        click_threshold=ratings.click_threshold,
        item_attributes=attributes,
    )
    split = Split.of(table, held_out, np.arange(len(table.user_ids)) < recipe.n_users, np.ones(len(kept), bool))
    order = np.argsort(split.items[held_out], kind="stable")
    return Market(
        problem=make_problem(table, split, recipe.slate_size, recipe.embeddings),
        start=np.searchsorted(split.items[held_out][order], np.arange(len(kept) + 1)),
        reviews=table.aspects[held_out][order],
        price_source=price_source,
    )


def _dearness(
    attributes: Attributes | None, quality: np.ndarray, correlation: float, rng: np.random.Generator
) -> tuple[np.ndarray, str]:
    """`quality` comes from the history alone: prices are known to agents, and must not betray held-out reviews."""
    prices = attributes.values[:, attributes.names.index(PRICE)] if attributes and PRICE in attributes.names else None
    if prices is not None and (known := ~np.isnan(prices)).any():
        source = f"the table's, for {known.sum():,} items" + ("" if known.all() else "; the others have the median")
        return np.where(known, prices, np.median(prices[known])), source
    quality = (quality - quality.mean()) / (quality.std() or 1)
    dearness = correlation * quality + np.sqrt(1 - correlation**2) * rng.normal(size=len(quality))
    return dearness, f"MODELLED, with dearness correlating {correlation:g} with an item's mean overall rating"
