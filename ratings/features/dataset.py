"""A table made ready for an experiment: what agents may know, and what they are scored on."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mocrb import History, Problem
from mocrb.limits import MAX_PAIRS, require_at_most
from mocrb.ratings.features import contexts, embedding
from mocrb.ratings.split import Split, split_ratings
from mocrb.ratings.table import Attributes, Ratings


@dataclass(frozen=True, eq=False)
class Dataset:
    problem: Problem
    scored: History  # the ground truth, in the same form as the history; never handed to an agent
    summary: tuple[str, ...]


@lru_cache(maxsize=2)  # a vector of environments, or a sweep's runs, share one
def prepare(ratings: Ratings, slate_size: int, features: str = "history", embeddings: bool = True) -> Dataset:
    split = split_ratings(ratings)
    problem, scored = (
        make_problem(ratings, split, slate_size, embeddings, features),
        rows_of(ratings, split, split.scored),
    )
    return Dataset(problem, scored, _summary(ratings, split, problem.history, scored))


def make_problem(
    ratings: Ratings, split: Split, slate_size: int, embeddings: bool, features: str = "history"
) -> Problem:
    """What agents are told: the rows that are not scored, and contexts built from them."""
    require_at_most(split.n_users * split.n_items, MAX_PAIRS, "users x items")
    history = rows_of(ratings, split, ~split.scored)
    known = history if features == "history" else rows_of(ratings, split, np.ones(len(ratings), bool))

    n_users, n_items = len(ratings.user_ids), len(ratings.item_ids)
    vectors = np.zeros((n_users + n_items, embedding.WIDTH))
    if embeddings:
        vectors = embedding.embed(known.users, known.items, known.overall, n_users, n_items)
    users, items = split.user_order[: split.n_users], split.item_order[: split.n_items]
    user_names, user_raw = _features(known, known.users, vectors, ratings.user_attributes, users)
    item_names, item_raw = _features(known, known.items, vectors[n_users:], ratings.item_attributes, items)
    width = user_raw.shape[-1] + item_raw.shape[-1]
    user_scaling = contexts.fit_scaling(user_raw, user_names, width)
    item_scaling = contexts.fit_scaling(item_raw, item_names, width)

    problem = Problem(
        user_ids=tuple(ratings.user_ids[user] for user in users),
        item_ids=tuple(ratings.item_ids[item] for item in items),
        objectives=ratings.objectives,
        slate_size=slate_size,
        context_width=width,
        user_context=user_scaling.apply(user_raw),
        item_context=item_scaling.apply(item_raw),
        history=history,
        history_item_ids=tuple(ratings.item_ids[item] for item in split.item_order[split.n_items :]),
        user_scaling=user_scaling,
        item_scaling=item_scaling,
    )
    for shared in (problem.user_context, problem.item_context, *vars(history).values()):
        np.asarray(shared).setflags(write=False)
    return problem


def rows_of(ratings: Ratings, split: Split, chosen: np.ndarray) -> History:
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(split.users[rows] * len(split.item_order) + split.items[rows])]
    return History(
        users=split.users[rows],
        items=split.items[rows],
        overall=ratings.unit_overall[rows],
        aspects=ratings.unit_aspects[rows],
        liked=ratings.overall[rows] > ratings.click_threshold,
        timestamps=None if ratings.timestamps is None else ratings.timestamps[rows],
    )


def _features(
    known: History, owners: np.ndarray, vectors: np.ndarray, attributes: Attributes | None, ids: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    """The attribute names and raw features of the scored users or items, at `ids` in the table."""
    statistics = contexts.statistics(owners, known.overall, known.aspects, len(ids))
    names, values = (attributes.names, attributes.values[ids]) if attributes else ((), np.empty((len(ids), 0)))
    return names, contexts.raw_features(vectors[: len(ids)], statistics, values)


def _summary(ratings: Ratings, split: Split, history: History, scored: History) -> tuple[str, ...]:
    left_out = zip(ratings.objectives, np.isnan(ratings.aspects[split.scored]).sum(axis=0), strict=True)
    with_history = len(np.unique(history.users[history.users < split.n_users]))
    moved = f", {split.n_moved:,} of them moved there from the scored users" if split.n_moved else ""
    return (
        *ratings.summary,
        f"scored: {len(scored):,} ratings ({scored.liked.sum():,} are clicks) "
        f"by {split.n_users:,} users of {split.n_items:,} items",
        f"history: {len(history):,} ratings{moved}; {with_history:,} scored users have some",
        "scored aspects filled with the overall rating: " + ", ".join(f"{name} {n:,}" for name, n in left_out),
    )
