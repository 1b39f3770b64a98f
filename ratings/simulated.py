"""A made-up table with the paper's size and the real table's statistics.

Hotels lie in destinations along a line. A user travels to a few places on it, so that users who share one
hotel tend to share others. Each user weighs the aspects in their own way.
"""

from statistics import NormalDist

import numpy as np

from mocrb.ratings.table import Ratings

# Per aspect, fitted to the real table: mean, standard deviation, the share of its variance that all
# aspects have in common, its typical weight in the overall rating, and how often a review leaves it out.
ASPECTS = {
    "value": (4.02, 1.30, 0.64, 1.2, 0.018),
    "rooms": (4.20, 1.34, 0.70, 1.3, 0.005),
    "location": (4.70, 1.27, 0.22, 0.5, 0.083),
    "cleanliness": (4.72, 1.40, 0.66, 0.7, 0.005),
    "service": (4.30, 1.44, 0.60, 1.3, 0.033),
}
STAR_SHARES = (0.025, 0.069, 0.168, 0.369)  # of one to four overall stars
HOTELS_PER_DESTINATION = 25
PLACES_PER_USER = 5
ELSEWHERE = 0.45  # the share of stays outside a user's usual places
MIN_RATINGS = 10


def simulate_ratings(
    n_users: int = 777, n_items: int = 1_875, n_ratings: int = 11_552, n_aspects: int = 5, seed: int = 0
) -> Ratings:
    """A table of which exactly these numbers pass the paper's filter, and a history beside them."""
    if not MIN_RATINGS * n_users <= n_ratings <= n_users * n_items / 4 or n_ratings < 2 * n_items:
        raise ValueError(
            "n_ratings must give each user 10 ratings and each item 2, in under a quarter of pairs"
        )
    rng = np.random.default_rng(seed)
    fame = rng.lognormal(0, 0.62, n_items)
    destination = np.sort(rng.integers(max(n_items // HOTELS_PER_DESTINATION, 1), size=n_items))

    regulars = _regular_stays(rng, n_users, n_ratings, fame, destination)
    n_guests = round(5 * n_users)
    guests = _occasional_stays(rng, n_guests, fame, destination) + np.array([[n_users], [0]])
    # Hotels that a single regular visited fail the filter, and give that user a history.
    loners = np.repeat(np.arange(n_users), rng.poisson(0.205 * n_ratings / n_users, n_users))
    alone = np.stack([loners, n_items + np.arange(len(loners))])
    users, items = np.concatenate([regulars, guests, alone], axis=1)

    names = [*ASPECTS, *(f"aspect {number + 1}" for number in range(len(ASPECTS), n_aspects))][:n_aspects]
    overall, aspects = _stars(rng, users, items, np.resize(list(ASPECTS.values()), (n_aspects, 5)))
    return Ratings(
        name="simulated",
        users=users,
        items=items,
        overall=overall,
        aspects=aspects,
        user_ids=tuple(f"user{number}" for number in range(users.max() + 1)),
        item_ids=tuple(f"hotel{number}" for number in range(items.max() + 1)),
        objectives=tuple(names),
        simulated=True,
    )


def _places(rng: np.random.Generator, users: np.ndarray, elsewhere: float) -> np.ndarray:
    """A point in [0, 1) for each stay: one of the user's usual places, or anywhere."""
    usual = rng.random((users.max() + 1, PLACES_PER_USER))[
        users, rng.integers(PLACES_PER_USER, size=len(users))
    ]
    return np.where(rng.random(len(users)) < elsewhere, rng.random(len(users)), usual)


def _in_line(rng: np.random.Generator, hotels: np.ndarray, destination: np.ndarray) -> np.ndarray:
    """Stays at `hotels`, ordered by destination and shuffled within it."""
    return hotels[np.argsort(destination[hotels] + rng.random(len(hotels)))]


def _regular_stays(
    rng: np.random.Generator, n_users: int, n_ratings: int, fame: np.ndarray, destination: np.ndarray
) -> np.ndarray:
    """(2, n_ratings) distinct pairs, in which every user has at least 10 and every hotel at least 2."""

    def deal(least: int, weights: np.ndarray, most: int) -> np.ndarray:
        counts = np.full(len(weights), least)
        while (left := n_ratings - counts.sum()) > 0:
            room = weights * (counts < most)
            counts = np.minimum(counts + rng.multinomial(left, room / room.sum()), most)
        return np.repeat(np.arange(len(weights)), counts)

    users = deal(MIN_RATINGS, rng.exponential(size=n_users), len(fame) // 2)
    users = users[np.argsort(_places(rng, users, ELSEWHERE))]
    items = _in_line(rng, deal(2, fame * rng.gamma(8, size=len(fame)), n_users // 2), destination)
    while True:  # swapping hotels between stays keeps every count
        first = np.unique(users * len(fame) + items, return_index=True)[1]
        repeats = np.setdiff1d(np.arange(n_ratings), first)
        if not len(repeats):
            return np.stack([users, items])
        swapped = np.union1d(repeats, rng.integers(n_ratings, size=len(repeats)))
        items[swapped] = items[rng.permutation(swapped)]


def _occasional_stays(
    rng: np.random.Generator, n_users: int, fame: np.ndarray, destination: np.ndarray
) -> np.ndarray:
    """(2, n) distinct pairs of users with too few ratings to be scored."""
    users = np.repeat(np.arange(n_users), rng.integers(5, MIN_RATINGS, size=n_users))
    users = users[np.argsort(_places(rng, users, ELSEWHERE))]
    weights = fame * rng.gamma(4, size=len(fame))
    items = _in_line(rng, rng.choice(len(fame), len(users), p=weights / weights.sum()), destination)
    return np.stack(np.divmod(np.unique(users * len(fame) + items), len(fame)))


def _stars(
    rng: np.random.Generator, users: np.ndarray, items: np.ndarray, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    mean, spread, common, typical_weight, left_out = fitted.T

    def impression(width: int) -> np.ndarray:
        """Standard normal per stay: the hotel's quality, the user's generosity, and chance."""
        quality = rng.normal(size=(items.max() + 1, width))[items]
        generosity = rng.normal(size=(users.max() + 1, width))[users]
        return 0.48 * quality + 0.36 * generosity + 0.8 * rng.normal(size=(len(users), width))

    felt = np.sqrt(common) * impression(1) + np.sqrt(1 - common) * impression(len(fitted))
    weights = rng.dirichlet(typical_weight, users.max() + 1)[users]
    utility = (weights * felt).sum(axis=1) + 0.2 * rng.normal(size=len(users))
    cuts = [NormalDist(0, utility.std()).inv_cdf(share) for share in np.cumsum(STAR_SHARES)]
    aspects = np.round(mean + spread * felt).clip(1, 5)
    aspects[rng.random(aspects.shape) < left_out] = np.nan
    return 1.0 + np.searchsorted(cuts, utility), aspects
