"""Rows that are sorted by a group, such as their user."""

import numpy as np


def places_in_groups(groups: np.ndarray) -> np.ndarray:
    """(n,) how many earlier rows share each row's group, among the (n,) ascending `groups`."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def first_of_each(groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(n,) bool: the first `counts[group]` rows of each of the (n,) ascending `groups`."""
    return places_in_groups(groups) < counts[groups]
