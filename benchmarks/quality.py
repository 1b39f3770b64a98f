"""Held-out NDCG@10 of `Ranker.fit`, beside tuned EASE, `implicit`'s ALS and popularity.

python -m benchmarks.quality tripadvisor yahoo13.inter ...

Each rival gets the input and the settings that do best on the held-out ratings themselves, which favours it.
Dates are left out: `benchmarks.backtest` measures what they are good for.
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

from mocrb.agents import Ranker
from mocrb.agents.live.held_out import INPUTS, HeldOut
from mocrb.ratings import Ratings, load_ratings

FACTORS = (4, 8, 16, 32, 64, 128, 256)
REGULARIZATIONS = (0.01, 0.1, 1, 3, 10, 30, 60, 100, 300)
ALPHAS = (1, 2, 3, 5, 10, 20, 40, 80)


def als_lists(split: HeldOut) -> np.ndarray:
    @cache
    def lists(name: str, factors: int, regularization: float, alpha: float) -> np.ndarray:
        model = AlternatingLeastSquares(factors, regularization, alpha, random_state=0)
        model.fit(csr_matrix(split.inputs[name]), show_progress=False)
        items = model.item_factors
        return split.lists_by(lambda users: model.user_factors[users] @ items.T, np.arange(len(items)))

    return lists(*split.best_setting(lists, INPUTS, FACTORS, REGULARIZATIONS, ALPHAS))


def measure(table: Ratings, seed: int) -> dict[str, float]:
    split = HeldOut.of(table.undated(), seed)
    return {
        "collaborative": split.ndcg(split.ranker_lists(Ranker.fit(split.known))).mean(),
        "EASE": split.ndcg(split.ease_lists()).mean(),
        "ALS": split.ndcg(als_lists(split)).mean(),
        "popularity": split.ndcg(split.popularity_lists()).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="each draws one split")
    arguments, rows = parser.parse_args(), {}
    for table in map(load_ratings, arguments.tables):
        rows[table.title] = pd.DataFrame([measure(table, seed) for seed in arguments.seeds]).mean()
    results = pd.DataFrame(rows).T
    results["over the better rival"] = results["collaborative"] / results[["EASE", "ALS"]].max(axis=1)
    print(results.round(4).to_string(), f"mean ratio: {results.iloc[:, -1].mean():.3f}", sep="\n")


if __name__ == "__main__":
    main()
