"""NDCG@10 of `Ranker.fit` for users and items that were held out whole, beside simple rivals.

python -m benchmarks.cold_start TABLE [--item-attributes FILE] [the reader's other options]

Dates are left out. A rival's settings are those that do best on the hidden ratings, which favours it.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from benchmarks.timing import table
from mocrb.agents import Ranker
from mocrb.agents.live.held_out import LEAST_RATINGS, HeldOut, K, with_rows
from mocrb.ratings import Ratings, load_ratings
from mocrb.runner.cli import flags

MOST_USERS = 600
SEEDS = range(3)


def new_users(ratings: Ratings, seed: int) -> Iterator[tuple[str, float]]:
    """Up to a quarter of the users are new. Each shows one random like, which is never listed. The rest are hidden."""
    rng, liked = np.random.default_rng(seed), ratings.overall > ratings.click_threshold
    users = rng.permutation(np.flatnonzero(np.bincount(ratings.users, liked) >= LEAST_RATINGS))
    users = np.sort(users[: min(MOST_USERS, len(users) // 4)])
    theirs = np.isin(ratings.users, users)
    rows = rng.permutation(np.flatnonzero(theirs & liked))
    first = rows[np.unique(ratings.users[rows], return_index=True)[1]]
    split = HeldOut(ratings, theirs & ~np.isin(np.arange(len(ratings)), first), users)
    others = with_rows(ratings, ~theirs)
    ranker, numbers = Ranker.fit(others), {name: item for item, name in enumerate(ratings.item_ids)}

    def ndcg(lists: list[list[int]]) -> float:
        rest = [
            [item for item in each if item != ratings.items[row]][:K] for each, row in zip(lists, first, strict=True)
        ]
        return split.ndcg(np.array(rest)).mean()

    def list_of(user: str | None) -> list[int]:
        return [numbers[name] for name in ranker.rank(user, k=K + 1).items]

    likes = np.bincount(ratings.items[liked & ~theirs], minlength=len(numbers))
    yield "the most liked", ndcg([np.argsort(-likes, kind="stable")[: K + 1].tolist()] * len(users))
    yield "`rank(None)`", ndcg([list_of(None)] * len(users))
    for row in first:
        ranker.feedback(f"clicked {row}", [item := ratings.item_ids[ratings.items[row]]], [item])
    yield "after one click", ndcg([list_of(f"clicked {row}") for row in first])
    ranker.add_ratings(with_rows(ratings, np.isin(np.arange(len(ratings)), first)))
    yield "after one rating", ndcg([list_of(ratings.user_ids[user]) for user in users])


def new_items(ratings: Ratings, seed: int, share: float = 0.1) -> Iterator[tuple[str, float]]:
    """A share of the items have only their attributes. Each user who likes one of them ranks them all."""
    rng, liked = np.random.default_rng(seed), ratings.overall > ratings.click_threshold
    items = np.flatnonzero(rng.random(len(ratings.item_ids)) < share)
    hidden = np.isin(ratings.items, items)
    split = HeldOut(ratings, hidden, np.unique(ratings.users[hidden & liked]))
    values = np.nan_to_num(ratings.item_attributes.values)
    units = values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-9)
    counts = split.matrix.sum(axis=0)
    inputs = np.column_stack([values, np.ones(len(values))])
    popularity = inputs[items] @ np.linalg.lstsq(inputs[counts > 0], np.log(counts[counts > 0]))[0]

    @cache
    def lists(name: str, centring: float, blend: float) -> np.ndarray:
        matrix = split.inputs[name]
        profiles = matrix @ (units - centring * units.mean(axis=0))
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True).clip(1e-9)
        return split.lists_by(lambda users: profiles[users] @ units[items].T + blend * popularity, items)

    yield "random", split.ndcg(np.array([rng.permutation(items)[:K] for _ in split.users])).mean()
    yield "popularity, as the attributes predict it", split.ndcg(lists("likes", 0, 1e6)).mean()
    setting = split.best_setting(lists, ("ones", "likes", "stars"), (0, 0.5, 1), (0, 0.1, 0.3, 1, 3))
    yield "that plus the cosine to the user's items", split.ndcg(lists(*setting)).mean()
    ranker, names = Ranker.fit(split.known), [ratings.item_ids[item] for item in items]
    rankings, numbers = (
        ranker.rank_many([ratings.user_ids[user] for user in split.users], names),
        dict(zip(names, items, strict=True)),
    )
    yield "`Ranker.fit`", split.ndcg(np.array([[numbers[name] for name in each.items] for each in rankings])).mean()


def measure(options: dict[str, Any]) -> int:
    ratings = load_ratings(options.pop("table"), **options).undated()
    for what, results in ("users", new_users), ("items", new_items):
        if results is new_users or ratings.item_attributes:
            runs = [dict(results(ratings, seed)) for seed in SEEDS]
            rows = [[name, f"{np.mean([run[name] for run in runs]):.4f}"] for name in runs[0]]
            table(f"{ratings.title}: new {what}", ["", "NDCG@10"], rows)
    return 0


if __name__ == "__main__":
    parser = flags.Parser(__doc__, "TABLE [options]")
    parser.add_argument("table")
    parser.add_table_options()
    raise SystemExit(flags.execute(measure, parser, None))
