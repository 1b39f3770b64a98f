"""A run person by person, for a panel: its seeds only reorder the same people, so they are what is sampled."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mocrb.envs.worlds.choice import reciprocal_ranks
from mocrb.groups import places_in_groups
from mocrb.runner.record import Record

METRICS = ("p_at_1", "mrr", "ctr")
MOST_SEEN = 40  # the tasks of a person that are kept one by one


class People(NamedTuple):
    tasks: np.ndarray  # (U,) played
    sums: dict[str, np.ndarray]  # (U,) over those tasks, for each of METRICS
    hits: np.ndarray  # (U, MOST_SEEN) whether the first item was chosen, at each of a person's tasks; NaN past the last
    weights: np.ndarray  # as the record has them

    @classmethod
    def of(cls, record: Record, n_users: int) -> Self:
        order = np.argsort(record.users, kind="stable")
        users, clicks = record.users[order], record.clicks[order]
        values = clicks[:, 0], reciprocal_ranks(clicks), clicks.mean(axis=1)
        sums = {name: np.bincount(users, each, n_users) for name, each in zip(METRICS, values, strict=True)}
        seen, hits = places_in_groups(users), np.full((n_users, MOST_SEEN), np.nan, np.float16)
        kept = seen < MOST_SEEN
        hits[users[kept], seen[kept]] = clicks[kept, 0]
        return cls(np.bincount(users, minlength=n_users), sums, hits, record.weights)


def pseudo_values(runs: Sequence[People], metric: str) -> np.ndarray:
    """A number per person. Their mean is the metric over all tasks, and their standard error is clustered by person.

    With the sum s of a person's n tasks, and the metric m, it is m + (s - m n) / mean(n): the ratio, linearised.
    """
    tasks, sums = np.sum([(each.tasks, each.sums[metric]) for each in runs], axis=0)
    tasks, sums = tasks[tasks > 0], sums[tasks > 0]
    mean = sums.sum() / tasks.sum()
    return mean + (sums - mean * tasks) / tasks.mean()


def hits_by_tasks_seen(runs: Sequence[People]) -> list[np.ndarray]:
    """For 0, 1, 2... earlier tasks, each person's P@1 over the seeds, for as long as a fifth of the people are left."""
    columns = [
        each.compressed() for each in np.ma.masked_invalid([run.hits for run in runs]).mean(axis=0, dtype=float).T
    ]
    return [each for each in columns if 5 * len(each) >= len(columns[0])]
