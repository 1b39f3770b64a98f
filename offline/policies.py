"""What a policy would have shown in each place of a log."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mocrb.agents import Ranker
from mocrb.agents.live.arguments import id_of
from mocrb.offline.log import Log

NO_ITEM = -1  # one that the log does not know, or none at all


class Choices(NamedTuple):
    """For each of a log's n rows."""

    probabilities: np.ndarray  # that the policy shows the row's item in its place
    items: np.ndarray  # what it shows there, or one draw of that; perhaps NO_ITEM
    listed: np.ndarray  # whether a ranker has the row's item anywhere on that page
    is_fixed: bool  # the policy has one list for each page


def random_choices(log: Log) -> Choices:
    """Uniform over each page's candidates, or over all the log's items."""
    draws, counts = np.random.default_rng(0).random(len(log)), np.full(log.n_pages, len(log.item_ids))
    items = (draws * len(log.item_ids)).astype(np.int64)
    if log.candidates:
        starts = np.searchsorted(log.pages, np.arange(log.n_pages + 1)).tolist()
        for page in range(log.n_pages):
            rows, candidates = slice(starts[page], starts[page + 1]), log.candidates(page)
            counts[page], items[rows] = len(candidates), candidates[(draws[rows] * len(candidates)).astype(np.int64)]
    return Choices(1 / counts[log.pages], items, np.zeros(len(log), bool), is_fixed=False)


def ranker_choices(log: Log, ranker: Ranker, weights: Mapping[str, float] | None) -> Choices:
    """From each page's candidates, or from the ranker's whole catalogue. Pages that ask the same are ranked once."""
    k, numbers = int(log.positions.max()) + 1, {id_of(name): item for item, name in enumerate(log.item_ids)}
    item_ids, user_ids = np.array(log.item_ids, object), np.array([*log.user_ids, None], object)  # -1 is unknown
    if log.candidates is None:
        users, requests = np.unique(log.users, return_inverse=True)
        rankings = ranker.rank_many(user_ids[users].tolist(), k=k, weights=weights)
    else:
        asked: dict[tuple[object, ...], int] = {}
        rankings, requests = [], np.empty(log.n_pages, np.int64)
        for page, user in enumerate(log.users.tolist()):
            candidates, offers = log.candidates(page), log.offers and log.offers(page)
            key = hashlib.sha1(candidates.tobytes()).digest() if offers is None else page
            recent = log.sessions(page) if log.sessions else ()
            requests[page] = asked.setdefault((user, key, *recent), len(asked))
            if len(rankings) < len(asked):
                among = item_ids[candidates].tolist() if offers is None else offers
                rankings += ranker.rank_many([user_ids[user]], among, k, weights, recent=recent)

    lists = np.full((k, len(rankings)), NO_ITEM)
    for request, (names, _) in enumerate(rankings):
        lists[: len(names), request] = [numbers.get(id_of(name), NO_ITEM) for name in names]
    requests, listed = requests[log.pages], np.zeros(len(log), bool)
    for at_position in lists:
        listed |= at_position[requests] == log.items
    items = lists[log.positions, requests]
    return Choices((items == log.items).astype(float), items, listed, is_fixed=True)
