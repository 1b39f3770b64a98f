"""How many pages an experiment needs, beside a plain A/B test, and how often it names a false winner.

python -m benchmarks.interleaving power|null [--runs N] [--seed 100]

Visitors are simulated, so the results are labelled so. Each run has visitors and coins of its own, and its result is
read after every page. `power` reads BeerAdvocate from `MOCRB_DATA_DIR/tables`.
"""

import argparse
import copy
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import table
from benchmarks.traffic import Site
from mocrb.agents import Ranker
from mocrb.agents.live.experiment import Experiment, team_draft
from mocrb.agents.live.held_out import HeldOut, with_rows
from mocrb.ratings import load_ratings

PAGES, SHARE, CTR = 5_000, 0.15, 0.01
EXAMINED = 1 / np.arange(1, 11)
Z_TEST, Z_POWER = 1.96, 1.645  # a two-sided test at 5%, with a power of 95%


def visitors(rng: np.random.Generator, n_users: int, skew: float, pages: int = PAGES) -> list[int]:
    """The n-th most frequent comes in proportion to n^-skew."""
    shares = np.arange(1.0, n_users + 1) ** -skew
    return rng.choice(rng.permutation(n_users), pages, p=shares / shares.sum()).tolist()


class Bar:
    """Its visitors click the held-out likes that they examine, at a rate that gives `ranker` a CTR of about 1%."""

    def __init__(self, split: HeldOut, ranker: Ranker) -> None:
        site, known = Site(split, ranker), split.known
        rated: dict[int, list[str]] = {user: [] for user in site.likes}
        for user, item in zip(known.users.tolist(), known.items.tolist(), strict=True):
            rated.get(user, []).append(site.item_ids[item])
        self.users = [(site.user_ids[user], likes, rated[user]) for user, likes in site.likes.items()]
        lists = ranker.rank_many([name for name, *_ in self.users[::5]])
        hits = [
            [item in likes for item in each.items] for each, (_, likes, _) in zip(lists, self.users[::5], strict=True)
        ]
        self.examined = EXAMINED * min(CTR / np.mean(hits * EXAMINED), 1)

    def clicks(self, ranker: Ranker, rng: np.random.Generator) -> Iterator[int]:
        """On each page. Nobody is shown what they have rated, so a ranker gains nothing by knowing more of that."""
        for name, likes, rated in (self.users[each] for each in visitors(rng, len(self.users), skew=0.5)):
            page, looks = ranker.rank(name, exclude=rated), rng.random(10) < self.examined
            clicked = [item for item, look in zip(page.items, looks, strict=True) if look and item in likes]
            ranker.feedback(name, page.items, clicked, page=page.id)
            yield len(clicked)

    def experiment(self, current: Ranker, challenger: Ranker, seed: int) -> tuple[str | None, float, float]:
        """The first winner, the pages that it took, and the CTR until then."""
        (ranker := copy.deepcopy(current)).start_experiment(challenger)
        (ranker._store.rng, rng), total = np.random.default_rng(seed).spawn(2), 0
        for pages, clicks in enumerate(self.clicks(ranker, rng), 1):
            total += clicks
            if clicks and (winner := ranker.experiment_result().winner):  # a page without a click changes nothing
                return winner, pages, total / pages / 10
        return None, np.inf, total / PAGES / 10


def power(seeds: range) -> None:
    split = HeldOut.of(load_ratings(Path(os.environ["MOCRB_DATA_DIR"], "tables/beeradvocate.parquet")), seeds[0])
    some = np.random.default_rng(seeds[0]).random(len(split.known)) < SHARE
    full, partial = Ranker.fit(split.known), Ranker.fit(with_rows(split.known, some))
    bar = Bar(split, full)
    winners, pages, ctrs = zip(*(bar.experiment(full, partial, seed) for seed in seeds), strict=True)
    counts = f"{winners.count('current')} of {len(seeds)}", str(winners.count("challenger")), f"{np.mean(ctrs):.2%}"
    table(
        f"The full ranker against one fitted on {SHARE:.0%}, in up to {PAGES:,} pages (simulated visitors)",
        ["the full one wins", "it loses", "CTR", "pages: median", "in 95% of runs"],
        [[*counts, *np.percentile(pages, [50, 95], method="inverted_cdf")]],
    )
    a, b = (
        np.array([list(bar.clicks(copy.deepcopy(each), np.random.default_rng(seed))) for seed in seeds[:4]])
        for each in (full, partial)
    )
    # The textbook's sample size, which takes pages as independent. Repeat users and repeated reading both need more.
    needed = 2 * (Z_TEST + Z_POWER) ** 2 * (a.var() + b.var()) / (a.mean() - b.mean()) ** 2
    row = [f"{a.mean() / 10:.2%}", f"{b.mean() / 10:.2%}", needed]
    table("A plain A/B test, read once", ["CTR: full", "partial", "pages for a power of 95%"], [row])


def false_winners(seed: int, n_users: int, skew: float, taste: float, pages: int = PAGES) -> tuple[bool, bool]:
    """Two lists without a common item, which are equally good over all users. A coin says which of them each user
    clicks `1 + taste` times as often, and which `1 - taste` times. Returns whether the experiment ever names a winner,
    and whether a sign test of the clicks does."""
    rng, experiment, wins = np.random.default_rng(seed), Experiment("", ()), np.zeros(2)
    tastes, ours, plain = taste * rng.choice([-1, 1], n_users), False, False
    draws = rng.random((pages, 10)) / (EXAMINED * CTR / EXAMINED.mean())
    for user, own in zip(visitors(rng, n_users, skew, pages), draws, strict=True):
        if own.min() < 1 + taste:  # or nothing can be clicked
            teams = np.array(list(team_draft(range(10), range(10, 20), iter(rng.random(10) < 0.5)).values()))
            experiment.count(str(user), False, clicked := teams[own < 1 + tastes[user] * teams].tolist(), ())
            wins += clicked.count(1), clicked.count(-1)
            ours = ours or bool(experiment.result().winner)
            plain |= abs(wins[0] - wins[1]) > Z_TEST * wins.sum() ** 0.5
    return ours, plain


def null(seeds: range) -> None:
    worlds = {
        "10,000 users without a taste": (10_000, 0.5, 0.0),
        "10,000 users with a taste, a few of whom come often": (10_000, 1.0, 0.8),
        "30 users with a taste": (30, 0.0, 0.8),
    }
    rows = (
        [name, *(f"{each:.1%}" for each in np.mean([false_winners(seed, *world) for seed in seeds], axis=0))]
        for name, world in worlds.items()
    )
    title = f"Runs with a false winner, of {len(seeds)} with {PAGES:,} pages each (simulated lists and visitors)"
    table(title, ["visitors", "`experiment_result`", "a sign test at 5%"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["power", "null"])
    parser.add_argument("--runs", type=int, help="by default 60 for power, and 300 for null")
    parser.add_argument("--seed", type=int, default=100, help="of the split, and of the first run")
    arguments = parser.parse_args()
    part, runs = (power, 60) if arguments.part == "power" else (null, 300)
    part(range(arguments.seed, arguments.seed + (arguments.runs or runs)))


if __name__ == "__main__":
    main()
