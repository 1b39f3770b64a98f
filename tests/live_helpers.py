"""A small site, for the tests of live use."""

import copy
import multiprocessing
from contextlib import closing
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from helpers import SMALL, as_frame

from mocrb.agents import Ranker
from mocrb.agents.live import replica
from mocrb.agents.live.journal import TABLES
from mocrb.agents.live.journals import journal_at

FORK = multiprocessing.get_context("fork")  # a fresh interpreter would spend seconds on imports
ASPECTS = list(SMALL.objectives)
HOTELS = pd.DataFrame({"item": SMALL.item_ids}).assign(
    price=lambda frame: 50 + frame.index, city=lambda frame: np.where(frame.index % 2, "Rome", "Oslo")
)


def review(user, item, stars):
    return {"user": user, "item": item, "overall": stars} | dict.fromkeys(ASPECTS, stars)


# Forty people who rated nothing else gave "dump" one star.
TABLE = pd.concat([as_frame(SMALL), pd.DataFrame([review(f"critic{n}", "dump", 1) for n in range(40)])])


@cache
def _fitted():
    return Ranker.fit(TABLE, item_attributes=HOTELS, aspects=ASPECTS, anonymous_users=["guest"])


def fitted():
    return copy.deepcopy(_fitted())


def in_processes(*jobs, exit_code=0):
    processes = [FORK.Process(target=job) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [exit_code] * len(jobs)


def take_snapshot(ranker):
    with patch.object(replica, "SNAPSHOT_EVENTS", 1), patch.object(replica.ServedModel, "size", 0):
        ranker.remove_items([])


def in_store(location, statement, *values):
    with closing(journal_at(location)) as journal:
        return journal.run(statement, *values)


def snapshots_in(location):
    """The names of all that are stored, listed or not, the oldest first."""
    if isinstance(location, Path):
        return sorted(path.name for path in location.glob("*snapshot*"))
    return sorted(name for (name,) in in_store(location, "SELECT DISTINCT name FROM files"))


def spoil(location, snapshot):
    if isinstance(location, Path):
        (location / snapshot).write_bytes((location / snapshot).read_bytes()[:-99])
    else:
        in_store(location, "UPDATE files SET content = substr(content, 99) WHERE name = ?", snapshot)


def content_of(location):
    """Every byte of a folder, or every cell of a schema."""
    if isinstance(location, Path):
        return b"".join(path.read_bytes() for path in location.iterdir())
    cells = (cell for name in (*TABLES, "files") for row in in_store(location, f"SELECT * FROM {name}") for cell in row)
    return b" ".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells)


def stars(ranker, item, user="user1"):
    return 5 * np.array(list(ranker.explain(user, item).aspect_rewards.values()))


def scores(ranker, user, **options):
    return dict(zip(*ranker.rank_many([user], k=1000, **options)[0], strict=True))


def traffic(ranker, visits, seed=0):
    """Visitors, known, new and anonymous, who click a fifth of the items and review some. Returns the pages."""
    rng, pages = np.random.default_rng(seed), []
    for _ in range(visits):
        user = [f"user{rng.integers(30)}", f"new{rng.integers(20)}", None][rng.integers(3)]
        pages.append(page := ranker.rank(user, k=4))
        clicked = [item for item in page.items if rng.random() < 0.2]
        rewards = {item: rng.random(3).tolist() for item in clicked if rng.random() < 0.3}
        ranker.feedback(user, page.items, clicked, rewards, page=page.id)
    return pages
