"""`Ranker`: its speed with candidates and a journal, its memory at scale, and the slider's trade-off.

BeerAdvocate is read from `MOCRB_DATA_DIR/tables`, and TripAdvisor as `load_ratings` finds it.
"""

import itertools
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import ROOT, process, table
from mocrb.agents import Ranker
from mocrb.agents.estimators.ease import fit_ease
from mocrb.agents.live.held_out import HeldOut
from mocrb.ratings import Ratings, load_ratings

ROUNDS = 10
WEIGHTS = (0, 0.5, 1, 2)


def made_up(n_users: int, n_items: int, n_ratings: int) -> Ratings:
    """Simulated, quickly: users keep to one of 50 regions, where a few items take most of the ratings."""
    rng, n_drawn = np.random.default_rng(0), n_ratings * 11 // 10
    users = np.append(np.arange(n_users), n_users * rng.random(n_drawn) ** 1.5).astype(np.int64)
    items = (n_items // 50 * rng.random(len(users)) ** 2).astype(np.int64) * 50 + users % 50
    pairs = np.unique(users * n_items + items)
    users, items = np.divmod(np.sort(rng.permutation(pairs)[:n_ratings]), n_items)
    stars = (rng.normal(3.8, 0.5, n_items)[items, None] + rng.normal(0, 0.8, (len(items), 6))).round().clip(1, 5)
    return Ratings(
        name="made up",
        users=users,
        items=items,
        overall=stars[:, 0],
        aspects=stars[:, 1:],
        user_ids=tuple(f"user{n}" for n in range(n_users)),
        item_ids=tuple(f"item{n}" for n in range(n_items)),
        objectives=("value", "rooms", "location", "cleanliness", "service"),
        simulated=True,
    )


def milliseconds(action: Callable[[], Any], calls: int = 1, clock: Any = time.process_time) -> float:
    start = clock()
    for _ in range(calls):
        action()
    return 1e3 * (clock() - start) / calls


def race(
    what: str,
    ours: Callable[[], Any],
    theirs: Callable[[], Any],
    calls: int = 1,
    per: int = 1,
    clock: Any = time.process_time,
) -> list[Any]:
    """A row of milliseconds, from interleaved rounds after one to warm up. A call does `per` units of work."""

    def once(action: Callable[[], Any]) -> float:
        return milliseconds(action, calls, clock) / per

    times = np.array([[once(ours), once(theirs)] for _ in range(ROUNDS + 1)])[1:]
    ratios = times[:, 0] / times[:, 1]
    return [what, *np.median(times, axis=0), f"{np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"]


def speed() -> None:
    beer = load_ratings(Path(os.environ["MOCRB_DATA_DIR"], "tables/beeradvocate.parquet"))
    rows = itertools.chain(_with_candidates(), _journalled(beer), _fitting(beer))
    table("Ranker", ["ours; the other", "ms", "the other's ms", "ratio of times"], rows)


def _with_candidates() -> Iterator[list[Any]]:
    ranker = Ranker.fit(ratings := made_up(100_000, 100_000, 1_000_000))
    some, users = ratings.item_ids[::1000], itertools.cycle(ratings.user_ids[::101])
    what = "`rank` of 100 candidates among 100,000 simulated items; of all"
    yield race(what, lambda: ranker.rank(next(users), some), lambda: ranker.rank(next(users)), calls=200)


def _journalled(beer: Ratings) -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/bare.sqlite")) as bare:
        ranker, users, shown = Ranker.open(f"{folder}/service", Ranker.fit(beer)), itertools.cycle(beer.user_ids), []
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (body)")

        def commit() -> None:
            with bare:
                bare.execute("INSERT INTO rows VALUES (?)", ["x" * 400])

        on_disk: dict[str, Any] = {"calls": 300, "clock": time.perf_counter}

        def rank() -> None:
            shown.append((user := next(users), ranker.rank(user)))

        def feedback() -> None:
            user, page = shown.pop()
            ranker.feedback(user, page.items, page.items[:1], page=page.id)

        yield race("journalled `rank` on BeerAdvocate; a bare SQLite commit, as durable", rank, commit, **on_disk)
        yield race("journalled `feedback`; the same", feedback, commit, **on_disk)


def _fitting(beer: Ratings) -> Iterator[list[Any]]:
    matrix = HeldOut(beer, np.zeros(len(beer), bool), beer.users[:0]).matrix
    ours, theirs = milliseconds(partial(Ranker.fit, beer)), milliseconds(partial(fit_ease, matrix, 500))
    yield ["`fit` on BeerAdvocate; dense EASE", ours, theirs, f"{ours / theirs:.2f}"]


def scale() -> None:
    """A fresh process reads a file of 10 million ratings, fits, saves, and takes in a night's export."""
    import pandas as pd

    ratings = made_up(1_000_000, 100_000, 10_000_000)
    columns = {"user": ratings.users, "item": ratings.items, "overall": ratings.overall.astype(np.int8)}
    frame = pd.DataFrame(columns | dict(zip(ratings.objectives, ratings.aspects.T.astype(np.int8), strict=True)))
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(f"{folder}/all.csv", index=False)
        frame[::1000].assign(user=lambda rows: rows.user + 1000).to_csv(f"{folder}/night.csv", index=False)
        del ratings, columns, frame
        steps = {
            "read, fit and save": f"Ranker.fit('{folder}/all.csv').save('{folder}/ranker')",
            "load and rank": f"Ranker.load('{folder}/ranker').rank(7)",
            "load and add 10,000 ratings": f"Ranker.load('{folder}/ranker').add_ratings('{folder}/night.csv')",
        }
        rows = ([what, *process("-c", f"from mocrb.agents import Ranker; {code}")] for what, code in steps.items())
        table("A million users, 100,000 items and 10 million simulated ratings", ["", "seconds", "peak GB"], rows)


def slider(seeds: range = range(10)) -> None:
    """Writes docs/figures/slider.png. An item's held-out stars are the mean of its hidden ratings of that aspect."""
    from matplotlib.figure import Figure

    ratings = load_ratings("tripadvisor")
    stars, ndcg = np.mean([_slide(HeldOut.of(ratings, seed)) for seed in seeds], axis=0).transpose(2, 0, 1)
    rise, kept = stars - stars[:, :1], 100 * ndcg / ndcg[:, :1]
    cells = [[f"{a:+.2f} at {b:.0f}%" for a, b in zip(*row, strict=True)] for row in zip(rise, kept, strict=True)]
    rows = ([name, *row[1:]] for name, row in zip(ratings.objectives, cells, strict=True))
    table("The slider: stars gained, at a share of the NDCG", ["weight", *map(str, WEIGHTS[1:])], rows)

    axes = (figure := Figure(figsize=(7.5, 4.4), dpi=110, layout="constrained")).subplots()
    for name, x, y in zip(ratings.objectives, rise, kept, strict=True):
        [line] = axes.plot(x, y, marker="o", ms=3, label=name)
        axes.plot(x[WEIGHTS.index(1)], y[WEIGHTS.index(1)], "o", ms=9, color=line.get_color())
    axes.set(xlabel="rise in the top ten's held-out stars for that aspect", ylabel="NDCG@10, % of that without weights")
    axes.set_title(f"TripAdvisor, at the weights {', '.join(map(str, WEIGHTS))}; the large dot is 1", size=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.savefig(ROOT / "docs/figures/slider.png")


def _slide(held_out: HeldOut) -> np.ndarray:
    """(I, weights, 2): the mean held-out stars of the listed items that have any, and the NDCG."""
    ratings, ranker, results = held_out.table, Ranker.fit(held_out.known), []
    plain = held_out.ranker_lists(ranker)
    for name, column in zip(ratings.objectives, ratings.aspects.T, strict=True):
        rows = held_out.hidden & ~np.isnan(column)
        counts, sums = (np.bincount(ratings.items[rows], each, len(ratings.item_ids)) for each in (None, column[rows]))
        means = sums / np.where(counts, counts, np.nan)
        lists = [plain, *(held_out.ranker_lists(ranker, {name: weight}) for weight in WEIGHTS[1:])]
        results.append([[np.nanmean(means[each]), held_out.ndcg(each).mean()] for each in lists])
    return np.array(results)
