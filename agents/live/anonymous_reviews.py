"""Anyone can write any number of anonymous reviews, so an item keeps only its latest: 3 + sqrt(its other ratings).

They can thus move its count by about one standard error. Each has an author of its own, whom no id names.
"""

import itertools
import math
import re
from collections.abc import Iterator

import numpy as np

from mocrb.agents.collaborative.model import CollaborativeModel
from mocrb.agents.live.arguments import NAMELESS

LEAST_KEPT = 3
AUTHOR = re.compile(rf"{NAMELESS}\d+/\d+")  # the item's number, and the review's among those of that item


def authors(model: CollaborativeModel, users: dict[str, int], item: int, n_named: int) -> Iterator[str]:
    """The names under which to keep the item's next anonymous reviews: the free ones, and then the longest in use.

    :param users: the numbers of the names that are in use.
    :param n_named: ratings of the item that come with those reviews, and are not anonymous.
    """
    name, counts = f"{NAMELESS}{item}/{{}}".format, model.aspects.means.totals.counts
    taken = list(itertools.takewhile(users.__contains__, map(name, itertools.count())))
    n_others = max(n_named + (counts[item] if item < len(counts) else 0) - len(taken), 0)
    free = map(name, range(len(taken), LEAST_KEPT + math.isqrt(round(n_others))))
    taken.sort(key=lambda each: np.nan_to_num(model.ratings.stars_and_times(users[each])[item][1]))
    return itertools.cycle([*free, *taken])
