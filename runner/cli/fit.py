"""Fit a ranker on every rating of a table, save it, and say how well it finds likes that it has not seen."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.agents.live.backtest import CUTOFFS, Backtest, Window
from mocrb.agents.live.held_out import LEAST_USERS, HeldOut
from mocrb.limits import MAX_SLATE_SIZE
from mocrb.ratings import Ratings, load_ratings
from mocrb.runner.cli import flags as cli
from mocrb.runner.csv_files import write_csv
from mocrb.runner.intervals import Estimate
from mocrb.runner.terminal import print_lines, print_table

JUDGED_USERS = 10_000
BACKTEST_RATINGS = 10_000_000  # in all its fits together, unless one alone has more
EASE_ITEMS, EASE_SEARCH_ITEMS = 8_000, 3_000  # its time grows with their cube
_OF_BENCHMARKS = ("min_user_ratings", "min_item_ratings")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = cli.Parser(__doc__, "TABLE --out FILE [--lists FILE.csv] [--top K] [--no-check] [options]")
    parser.description, add = __doc__, parser.add_argument
    add("table", metavar="TABLE", help="a file of ratings, or 'tripadvisor' or 'simulated'")
    add("--out", type=Path, required=True, metavar="FILE", help="for the ranker; Ranker.load and Ranker.open read it")
    add("--lists", type=Path, default=None, metavar="FILE.csv", help="also write every user's best unrated items")
    add("--top", type=int, default=None, metavar="K", help="the length of those lists (default: 10)")
    add("--no-check", action="store_true", default=False, help="skip the measure of quality, which takes more fits")
    parser.add_table_options(without=_OF_BENCHMARKS)
    return cli.execute(_fit, parser, arguments)


def _fit(flags: dict[str, Any]) -> int:
    table, out, lists, top, no_check = map(flags.pop, ("table", "out", "lists", "top", "no_check"))
    if top is not None and (not 1 <= top <= MAX_SLATE_SIZE or not lists):
        raise InputError(f"--top is from 1 to {MAX_SLATE_SIZE:,}, and needs --lists")
    inputs = table, flags.get("item_attributes"), flags.get("user_attributes")
    read = {Path(each).expanduser().resolve() for each in inputs if each}
    written = [each.resolve() for each in (out, lists) if each]
    if read & set(written) or len(set(written)) < len(written):
        raise InputError("--out and --lists each need a file of their own, which is not one that is read")
    ratings = load_ratings(table, **flags)
    print_lines(*ratings.summary)
    (ranker := Ranker._fitted(ratings, flags)).save(out)
    print_lines(f"Saved the ranker in {out}")
    if lists:
        write_csv(lists, itertools.chain([["user", "rank", "item", "score"]], _rows(ranker, ratings, top)))
        print_lines(f"Wrote each user's list to {lists}")
    del ranker  # the check fits others
    if not no_check:
        _check(ratings)
    return 0


def _rows(ranker: Ranker, ratings: Ratings, k: int | None) -> Iterator[list[Any]]:
    for user, name in enumerate(ratings.user_ids):
        if ratings.anonymous is None or not ratings.anonymous[user]:
            [(items, scores)] = ranker.rank_many([name], k=k)
            for rank, (item, score) in enumerate(zip(items, scores, strict=True), 1):
                yield [name, rank, item, float(f"{score:.6g}")]


def _check(ratings: Ratings) -> None:
    if ratings.dates is not None:
        most_windows = max(BACKTEST_RATINGS // len(ratings), 1)
        try:
            backtest = Backtest.of(ratings, most_windows=most_windows, most_visitors=JUDGED_USERS)
            _require_enough(backtest.n_users("all visitors"))
        except InputError as error:
            print_lines(f"It cannot be backtested: {error}")
        else:
            if most_windows < len(CUTOFFS):
                print_lines(f"The table is large, so the backtest keeps {len(backtest.windows)} of its cutoffs")
            return _print_backtest(backtest, ratings.title)
    try:
        held_out = HeldOut.of(ratings, most_users=JUDGED_USERS)
        _require_enough(len(held_out.users))
    except InputError as error:
        return print_lines(f"Its quality cannot be measured: {error}")
    _print_held_out(held_out)


def _require_enough(n_users: int) -> None:
    if n_users < LEAST_USERS:
        raise InputError(_too_few(n_users))


def _too_few(n_users: int) -> str:
    return f"too few users to judge ({n_users}; a figure needs {LEAST_USERS})"


def _print_backtest(backtest: Backtest, title: str) -> None:
    cutoffs = ", ".join(f"{window.known_rows.mean():.0%}" for window in backtest.windows)
    print_lines(
        f"Backtest: fitted again on the first {cutoffs} of the ratings, and judged on the likes that came next:"
    )
    ranker = backtest.ndcg(lambda window: window.ranker_lists(Ranker.fit(window.known)))
    recent = backtest.ndcg(Window.recent_lists)
    rows, notes = [[f"NDCG@10 on {title}", "visitors", "this ranker", "95% margin", "recent likes", "95% margin"]], []
    for name, group in backtest.groups.items():
        if (n_users := backtest.n_users(name)) < LEAST_USERS:
            notes.append(f"{name}: {_too_few(n_users)}")
        else:
            rows.append([name, f"{group.sum():,}", *_cells(ranker[group]), *_cells(recent[group])])
    print_table(rows)
    print_lines(*notes, "A stranger has no rating before the cutoff. A user who comes after two cutoffs counts twice.")


def _print_held_out(held_out: HeldOut) -> None:
    ratings = held_out.table
    ease = "EASE" + f" among the {EASE_ITEMS:,} most rated items" * (len(ratings.item_ids) > EASE_ITEMS)
    lists = {
        "this ranker": held_out.ranker_lists(Ranker.fit(held_out.known)),
        ease: held_out.ease_lists(most_items=EASE_ITEMS, search_items=EASE_SEARCH_ITEMS),
        "popularity": held_out.popularity_lists(),
    }
    which = "a random fifth" if ratings.dates is None else "the latest fifth"
    print_lines(f"Fitted again without {which} of each user's ratings, and judged on {len(held_out.users):,} users:")
    rows = [[name, *_cells(held_out.ndcg(each))] for name, each in lists.items()]
    print_table([[ratings.title, "NDCG@10", "95% margin"], *rows])


def _cells(ndcg: np.ndarray) -> list[str]:
    estimate = Estimate.of(ndcg)
    return [f"{each:.{estimate.digits(4)}f}" for each in estimate]
