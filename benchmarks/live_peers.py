"""The speed of a `Ranker` that has dates and item attributes, as ratios of CPU time in interleaved rounds.

python -m benchmarks.live_peers rank       # `rank` and `rank_many` beside `implicit`'s ALS
python -m benchmarks.live_peers scaling    # `fit` beside `fit` on a tenth of the ratings
python -m benchmarks.live_peers sasrec --rectools PYTHON   # `fit` beside training SASRec; see benchmarks.backtest

The real tables are read from `MOCRB_DATA_DIR`. BeerAdvocate has neither dates nor attributes.
"""

import argparse
import dataclasses
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.backtest import load
from benchmarks.live import made_up, milliseconds, race
from benchmarks.sasrec import SASRec
from benchmarks.timing import interleaved, span, table
from mocrb.agents import Ranker
from mocrb.agents.live.backtest import CUTOFFS, Backtest
from mocrb.ratings import Ratings
from mocrb.ratings.table import Attributes

DATA = Path(os.environ.get("MOCRB_DATA_DIR", ""))
N_VISITORS, N_GENRES, ROUNDS = 500, 20, 3
SASREC_HALF_LIFE, SASREC_EPOCHS = 0.005, 2  # as the backtest's validation chooses them on MovieTweetings


def movietweetings() -> Ratings:
    folder = DATA / "dated/movietweetings"
    films = pd.read_csv(folder / "movies.dat.gz", sep="::", engine="python", names=["item", "_", "genres"], dtype=str)
    return load(folder / "ratings.dat.gz", item_attributes=films[["item", "genres"]])


def movielens() -> Ratings:
    folder = DATA / "dated/movielens-small"
    return load(folder / "ratings.csv.gz", item_attributes=folder / "movies.csv.gz")


def dated_with_genres(n_users: int, n_items: int, n_ratings: int) -> Ratings:
    """Simulated. Each item's ratings follow its release."""
    ratings, rng = made_up(n_users, n_items, n_ratings), np.random.default_rng(1)
    release = rng.random(n_items)[ratings.items]
    times = np.round(1e9 + 1e8 * (release + (1 - release) * rng.random(len(ratings)) ** 2))
    genres = Attributes(tuple(f"genre={n}" for n in range(N_GENRES)), 1.0 * (rng.random((n_items, N_GENRES)) < 0.1))
    dates = np.unique(times, return_inverse=True)[1]
    return dataclasses.replace(ratings, timestamps=times, dates=dates, item_attributes=genres)


def rank(_: argparse.Namespace) -> None:
    tables = {
        "MovieTweetings": movietweetings,
        "MovieLens": movielens,
        "BeerAdvocate": partial(load, DATA / "tables/beeradvocate.parquet"),
        "100,000 simulated items": partial(dated_with_genres, 100_000, 100_000, 1_000_000),
    }
    rows = (row for name, ratings in tables.items() for row in _against_als(name, ratings()))
    table("Beside `implicit`'s ALS with 64 factors", ["", "ms per user", "ALS's ms", "ratio of times"], rows)


def _against_als(name: str, ratings: Ratings) -> Iterator[list[Any]]:
    """Both leave out what the user has rated, and return ten items. ALS is spared the ids and the slicing of rows."""
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    shape, ranker = (len(ratings.user_ids), len(ratings.item_ids)), Ranker.fit(ratings)
    matrix = csr_matrix((np.ones(len(ratings), np.float32), (ratings.users, ratings.items)), shape)
    als = AlternatingLeastSquares(factors=64, iterations=2, num_threads=1, random_state=0)
    als.fit(matrix, show_progress=False)
    users = np.random.default_rng(0).permutation(len(ratings.user_ids))[:N_VISITORS]
    ids, rows = [ratings.user_ids[user] for user in users], [matrix[user] for user in users]
    yield race(
        f"{name}: `rank`; `recommend`",
        lambda: [ranker.rank(user) for user in ids],
        lambda: [als.recommend(user, row) for user, row in zip(users, rows, strict=True)],
        per=len(users),
    )
    batch = partial(als.recommend, users, matrix[users])
    yield race(f"{name}: `rank_many`; its batch", partial(ranker.rank_many, ids), batch, per=len(users))


def scaling(arguments: argparse.Namespace) -> None:
    sizes = arguments.ratings, arguments.ratings // 10
    fits = [partial(_fit_seconds, dated_with_genres(n // 10, n // 100, n)) for n in sizes]
    large, small = interleaved(*fits, rounds=arguments.rounds)
    row = [f"{sizes[0]:,} simulated ratings", span(large), span(small), span(large / small)]
    table("`fit` with dates and attributes", ["", "seconds", "on a tenth", "ratio of times"], [row])


def sasrec(arguments: argparse.Namespace) -> None:
    """On the rows before the backtest's last cutoff. SASRec has no use for the genres."""
    [window] = Backtest.of(movietweetings(), CUTOFFS[-1:]).windows
    training = partial(SASRec(arguments.rectools, Path()).seconds, window, SASREC_HALF_LIFE, SASREC_EPOCHS)
    tables = {"dates": dataclasses.replace(window.known, item_attributes=None), "dates and genres": window.known}
    fits = [partial(_fit_seconds, each) for each in tables.values()]
    *times, theirs = interleaved(*fits, training, rounds=arguments.rounds)
    rows = ([name, span(ours), span(theirs), span(ours / theirs)] for name, ours in zip(tables, times, strict=True))
    table("`fit` on MovieTweetings", ["with", "seconds", f"SASRec's {SASREC_EPOCHS} epochs", "ratio of times"], rows)


def _fit_seconds(ratings: Ratings) -> float:
    return milliseconds(partial(Ranker.fit, ratings)) / 1e3


def main() -> None:
    parts = {"rank": rank, "scaling": scaling, "sasrec": sasrec}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--rectools", metavar="PYTHON", help="an interpreter that has RecTools")
    parser.add_argument("--ratings", type=int, default=3_000_000, help="of the larger table in `scaling`")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="of `scaling` and `sasrec`")
    arguments = parser.parse_args()
    if "sasrec" in arguments.parts and not arguments.rectools:
        parser.error("sasrec needs --rectools")
    Ranker.fit(dated_with_genres(1_000, 100, 10_000))  # the kernels load, and so do the libraries that are limited next
    with threadpool_limits(1):
        for name in arguments.parts:
            parts[name](arguments)


if __name__ == "__main__":
    main()
