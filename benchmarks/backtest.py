"""NDCG@10 of `Ranker.fit` in the backtest, beside recent likes, EASE, fading EASE and RecTools' SASRec.

python -m benchmarks.backtest movietweetings/ratings.dat movielens-small/ratings.csv ...

A tuned rival gets the settings that do best on the scored windows themselves, which favours it.
RecTools needs NumPy 1, so SASRec runs in an environment of its own:

python -m venv build/rectools && build/rectools/bin/pip install "rectools[torch]==0.19.0"
python -m benchmarks.backtest TABLE --rectools build/rectools/bin/python
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.sasrec import PATIENCE, NotTrainedError, SASRec
from benchmarks.timing import ROOT, table
from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.agents.live.backtest import Backtest, Window
from mocrb.agents.live.held_out import INPUTS, LEAST_USERS, PENALTIES, coordinate_ascent
from mocrb.ratings import Ratings, load_ratings
from mocrb.runner.intervals import Estimate

HALF_LIVES = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.6, math.inf)
EASE_PENALTIES = (0.3, 1, *PENALTIES, 10_000)  # a decayed input is smaller
EASE_ITEMS, EASE_SEARCH_ITEMS = 12_000, 3_000  # its time grows with their cube


class Result(NamedTuple):
    name: str
    ndcg: np.ndarray  # (visitors,)
    seconds: float  # of CPU time, in the fits of all windows
    tuned: bool = False


def load(path: str | Path, **options: Any) -> Ratings:
    if ".dat" in Path(path).suffixes:  # MovieTweetings: no header, and 0 is a rating
        options |= {"separator": "::", "column_names": ["user", "item", "rating", "timestamp"], "scale": (0, 10)}
    return load_ratings(path, **options)


def ranker_result(backtest: Backtest) -> Result:
    seconds = []

    def lists(window: Window) -> np.ndarray:
        known, start = window.known, time.process_time()
        ranker = Ranker.fit(known)
        seconds.append(time.process_time() - start)
        return window.ranker_lists(ranker)

    return Result("`Ranker.fit`", backtest.ndcg(lists), sum(seconds))


def simple_rivals(backtest: Backtest) -> Iterator[Result]:
    """Their seconds include making the lists."""

    def result(name: str, lists_of: Callable[..., np.ndarray], *setting: Any) -> Result:
        start, ndcg = time.process_time(), backtest.ndcg(lambda window: lists_of(window, *setting))
        name += f", tuned ({', '.join(map(str, setting))})" * bool(setting)
        return Result(name, ndcg, time.process_time() - start, bool(setting))

    def tune(lists_of: Callable[..., np.ndarray], *axes: Any) -> tuple[Any, ...]:
        return coordinate_ascent(lambda *setting: result("", lists_of, *setting).ndcg.mean(), *axes)

    def ease(window: Window, *setting: Any, most_items: int = EASE_ITEMS) -> np.ndarray:
        popular = window.recent_lists(math.inf)
        return window.fading_ease_lists(math.inf, *setting, most_items=most_items, fallback=popular)

    def tuned_fading(window: Window, *setting: Any, most_items: int = EASE_ITEMS) -> np.ndarray:
        return window.fading_ease_lists(*setting, most_items=most_items, fallback=window.recent_lists(*recent))

    yield result("recent likes", Window.recent_lists)
    yield result("EASE", ease)
    yield result("fading EASE", partial(Window.fading_ease_lists, most_items=EASE_ITEMS))
    recent = tune(Window.recent_lists, HALF_LIVES, INPUTS)
    yield result("recent likes", Window.recent_lists, *recent)
    for name, lists_of, axes in ("EASE", ease, []), ("fading EASE", tuned_fading, [HALF_LIVES]):
        searched = partial(lists_of, most_items=EASE_SEARCH_ITEMS)
        yield result(name, lists_of, *tune(searched, *axes, INPUTS, EASE_PENALTIES))


def sasrec_results(backtest: Backtest, sasrec: SASRec) -> list[Result]:
    """It prints the learning curves. The tuned row stops at the epoch that is best on the scored windows."""
    try:
        window, curves = sasrec.validate(backtest)
        half_life, chosen = max(curves.items(), key=lambda item: item[1].ndcg.mean(axis=1).max())
        scored = sasrec.test(backtest, half_life, chosen.best_epoch + 1 + PATIENCE)
    except NotTrainedError:
        print("\nSASRec is skipped: it needs --rectools. `--help` says how to install that.")
        return []
    rows = [(f"validation, half-life {each}", curve, ~window.strangers) for each, curve in curves.items()]
    rows.append((f"scored windows, half-life {half_life}", scored, backtest.groups["known users"]))
    cells = (
        [name, str(known.sum()), curve.seconds[-1], " ".join(f"{each:.3f}" for each in curve.ndcg[:, known].mean(1))]
        for name, curve, known in rows
    )
    table("SASRec's learning curves", ["", "known visitors", "seconds", "their NDCG@10 after each epoch"], cells)
    return [
        Result(f"{name} ({half_life}, epoch {epoch + 1})", scored.ndcg[epoch], scored.seconds[epoch], tuned)
        for name, epoch, tuned in (("SASRec", chosen.best_epoch, False), ("SASRec, tuned", scored.best_epoch, True))
    ]


def report(title: str, backtest: Backtest, ranker: Result, rivals: list[Result]) -> None:
    groups = {name: group for name, group in backtest.groups.items() if backtest.n_users(name) >= LEAST_USERS}
    header = [f"{name} ({group.sum():,})" for name, group in groups.items()]
    rows = [
        [each.name, *(f"{each.ndcg[group].mean():.4f}" for group in groups.values()), each.seconds]
        for each in (ranker, *rivals)
    ]
    for name, among in ("untuned rival", [each for each in rivals if not each.tuned]), ("rival", rivals):
        pairs = [(ranker.ndcg[g], max((each.ndcg[g] for each in among), key=np.mean)) for g in groups.values()]
        rows.append([f"ratio to the best {name}", *(f"{ours.mean() / best.mean():.3f}" for ours, best in pairs), ""])
        rows.append(["paired difference, 95%", *(Estimate.of(ours - best).text(sign="+") for ours, best in pairs), ""])
    table(f"{title}: NDCG@10 in {len(backtest.windows)} windows", ["", *header, "fit seconds"], rows)
    for name in backtest.groups:
        if name not in groups:
            print(f"\n{name}: too few users to judge ({backtest.n_users(name)})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--rectools", metavar="PYTHON", help="an interpreter that has RecTools, to train SASRec")
    parser.add_argument("--sasrec", type=Path, default=ROOT / "build/sasrec", metavar="DIR", help="keeps its runs")
    arguments = parser.parse_args()
    for path in arguments.tables:
        try:
            backtest = Backtest.of(load(path))
        except InputError as error:
            parser.error(str(error))
        sasrec = sasrec_results(backtest, SASRec(arguments.rectools, arguments.sasrec))
        with threadpool_limits(1):
            report(path, backtest, ranker_result(backtest), [*simple_rivals(backtest), *sasrec])


if __name__ == "__main__":
    main()
