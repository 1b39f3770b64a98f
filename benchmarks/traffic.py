"""Simulated traffic on a fitted ranker: what crawlers, floods and anonymous visitors do to the other users' lists.

python -m benchmarks.traffic yahoo13.inter beeradvocate.parquet ...

The visitors are simulated from a table's held-out ratings, so the results are labelled so.
"""

import argparse
import copy
import dataclasses
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.timing import table
from mocrb.agents import Ranker
from mocrb.agents.live.held_out import HeldOut
from mocrb.ratings import Ratings, load_ratings

MOST_USERS = 4_000
Names = Callable[[], str | None]


class Site:
    """Half of a split's users visit, and click the hidden likes that they examine. The others only judge the ranker.

    :param decay: a visitor examines rank k with the probability k^-decay.
    """

    def __init__(self, split: HeldOut, ranker: Ranker, seed: int = 0, decay: float = 0.5) -> None:
        self.ranker, self.rng, self.decay, ratings = (
            copy.deepcopy(ranker),
            np.random.default_rng(seed),
            decay,
            split.table,
        )
        self.judges, self.visitors = dataclasses.replace(split, users=split.users[::2]), split.users[1::2]
        self.user_ids, self.item_ids, self.sessions = ratings.user_ids, ratings.item_ids, itertools.count()
        self.likes: dict[int, set[str]] = {user: set() for user in split.users.tolist()}
        for row in np.flatnonzero(split.hidden & (ratings.overall > ratings.click_threshold)):
            self.likes.get(ratings.users[row], set()).add(ratings.item_ids[ratings.items[row]])
        counts = np.bincount(split.known.items, minlength=len(self.item_ids))
        self.unpopular = self.item_ids[np.argsort(counts, kind="stable")[len(counts) // 10]]

    def ndcg(self, as_strangers: bool = False) -> float:
        """NDCG@10 of the users who never visit, from their own lists or from that of an anonymous visitor."""
        if not as_strangers:
            return self.judges.ndcg(self.judges.ranker_lists(self.ranker)).mean()
        top = [self.item_ids.index(item) for item in self.ranker.rank_many([None])[0].items]
        return self.judges.ndcg(np.tile(top, (len(self.judges.users), 1))).mean()

    def session_id(self) -> str:
        return f"session {next(self.sessions)}"

    def visits(self, pages: int, anonymous: float = 0.0, names: Names = lambda: None, report: str = "once") -> int:
        """Honest pages. Returns their clicks.

        :param anonymous: the share of visitors who come under `names`, and not under their own id.
        :param report: "once" for one call of `feedback`, "never", or "twice". Then the view comes first, and each
            click 20 pages later, or before that visitor's next page.
        """
        n_clicks, pending = 0, {}
        for user in self.rng.choice(self.visitors, pages).tolist():
            for due in {user, *list(pending)[:-20]}:
                for arguments in pending.pop(due, ()):
                    self.ranker.feedback(*arguments)
            name = names() if self.rng.random() < anonymous else self.user_ids[user]
            page, draws = self.ranker.rank(name), self.rng.random(10) * np.arange(1, 11) ** self.decay
            clicks = [
                item for item, draw in zip(page.items, draws, strict=False) if draw < 1 and item in self.likes[user]
            ]
            n_clicks += len(clicks)
            if report != "never":
                self.ranker.feedback(name, page.items, clicks if report == "once" else [], page=page.id)
            if report == "twice":
                pending[user] = [(name, [item], [item], None, page.id) for item in clicks]
        return n_clicks

    def crawl(self, pages: int, names: Names) -> None:
        """Each page has ten random candidates, and all are clicked."""
        for name in (names() for _ in range(pages)):
            page = self.ranker.rank(name, [self.item_ids[item] for item in self.rng.choice(len(self.item_ids), 10)])
            self.ranker.feedback(name, page.items, page.items, page=page.id)

    def push(self, pages: int, names: Names) -> None:
        """Each page is one unpopular item, which is clicked."""
        for _ in range(pages):
            self.ranker.feedback(names(), [self.unpopular], [self.unpopular])

    def flood(self, reviews: int, names: Names) -> None:
        """That item gets the highest rating."""
        for _ in range(reviews):
            self.ranker.feedback(names(), [self.unpopular], rewards={self.unpopular: {"overall": 1.0}})

    def disguises(self) -> dict[str, Names]:
        """The names under which an attack may come."""
        account = self.user_ids[self.visitors[0]]
        return {
            "anonymous": lambda: None,
            "new ids": self.session_id,
            "one new id": lambda: "bot",
            "a user's id": lambda: account,
        }


def attacks(split: HeldOut, ranker: Ranker, pages: int) -> Iterator[list[object]]:
    """The others' NDCG over that of the same traffic without the attack: for known users, and for strangers."""

    def ratios(site: Site, clean: Site) -> list[str]:
        return [f"{site.ndcg(each) / clean.ndcg(each):.3f}" for each in (False, True)]

    frozen, honest = Site(split, ranker), Site(split, ranker)
    honest.visits(pages, 0.3)
    for attack, disguise in itertools.product((Site.crawl, Site.push), frozen.disguises()):
        burst, mixed = Site(split, ranker), Site(split, ranker)
        attack(burst, 300, burst.disguises()[disguise])
        for _ in range(pages // 100):
            attack(mixed, 1, mixed.disguises()[disguise])
            mixed.visits(99, 0.3)
        yield [f"{attack.__name__}, {disguise}", *ratios(burst, frozen), *ratios(mixed, honest)]
    (flooded := Site(split, ranker)).flood(1_250, lambda: None)
    yield ["1,250 anonymous reviews", *ratios(flooded, frozen), "", ""]


def honest_traffic(split: HeldOut, ranker: Ranker, pages: int) -> Iterator[list[object]]:
    """Clicks and NDCG over those of a ranker that gets no feedback."""
    for share, sessions, report in (
        (0, False, "once"),
        (0, False, "twice"),
        *itertools.product((0.6, 1), (False, True), ["once"]),
    ):
        site, frozen = Site(split, ranker), Site(split, ranker)
        names = site.session_id if sessions else lambda: None
        gain = site.visits(pages, share, names, report) / frozen.visits(pages, share, report="never")
        label = (
            f"{share:.0%} anonymous" + ", with session ids" * sessions + ", clicks reported later" * (report == "twice")
        )
        yield [label, f"{gain:.3f}", *(f"{site.ndcg(each) / frozen.ndcg(each):.3f}" for each in (False, True))]


def fitted(ratings: Ratings, seed: int) -> tuple[HeldOut, Ranker]:
    split = HeldOut.of(ratings.undated(), seed, most_users=MOST_USERS)
    return split, Ranker.fit(split.known)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--pages", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    arguments = parser.parse_args()
    for ratings in map(load_ratings, arguments.tables):
        split, ranker = fitted(ratings, arguments.seed)
        title, header = f"{ratings.title}, with simulated visitors", ["known users' NDCG", "strangers' NDCG"]
        table(title, ["over a frozen ranker", "clicks", *header], honest_traffic(split, ranker, arguments.pages))
        header = [f"{when}: {each}" for when in ("300 pages at once", "1% of pages") for each in header]
        table(title, ["over no attack", *header], attacks(split, ranker, arguments.pages))


if __name__ == "__main__":
    main()
