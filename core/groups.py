"""Rows that are sorted by a group, such as their user."""

import numpy as np


def first_of_each(groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(n,) bool: the first `counts[group]` rows of each of the (n,) ascending `groups`."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups) < counts[groups]
