"""Print the simulated table's statistics beside the real one's: `python -m benchmarks.simulated_fit`."""

import numpy as np

from mocrb.ratings import Ratings, load_ratings
from mocrb.ratings.split import split_ratings


def describe(ratings: Ratings) -> dict[str, str]:
    split = split_ratings(ratings)
    overall, aspects = ratings.overall[split.scored], ratings.aspects[split.scored]
    users, items = split.users[split.scored], split.items[split.scored]
    stars = np.column_stack([overall, aspects])
    clicks = np.bincount(items[overall > ratings.click_threshold], minlength=split.n_items)
    in_history = np.bincount(split.items[~split.scored], minlength=split.n_items)[: split.n_items]
    correlations = [np.corrcoef(overall[~np.isnan(each)], each[~np.isnan(each)])[0, 1] for each in aspects.T]
    figures = {
        "scored users, hotels, ratings": ([split.n_users, split.n_items, len(users)], "d"),
        "mean: overall, then each aspect": (np.nanmean(stars, axis=0), ".2f"),
        "standard deviation": (np.nanstd(stars, axis=0), ".2f"),
        "each aspect's correlation with overall": (correlations, ".2f"),
        "each aspect left out, %": (100 * np.isnan(aspects).mean(axis=0), ".1f"),
        "one to five stars overall, %": (100 * np.bincount(overall.astype(int))[1:] / len(overall), ".1f"),
        "ratings per user: median, 90%, most": (np.percentile(np.bincount(users), [50, 90, 100]), ".0f"),
        "ratings per hotel: median, 90%, most": (np.percentile(np.bincount(items), [50, 90, 100]), ".0f"),
        "history's share of the table, %": ([100 * (~split.scored).mean()], ".0f"),
        "correlation of a hotel's history count and clicks": ([np.corrcoef(in_history, clicks)[0, 1]], ".2f"),
        "CTR of the best fixed list": ([np.sort(clicks)[-10:].mean() / split.n_users], ".3f"),
    }
    return {name: ", ".join(format(each, form) for each in values) for name, (values, form) in figures.items()}


if __name__ == "__main__":
    real, simulated = describe(load_ratings("tripadvisor")), describe(load_ratings("simulated"))
    print("| | `tripadvisor` | `simulated` |\n|---|---|---|")
    for name in real:
        print(f"| {name} | {real[name]} | {simulated[name]} |")
