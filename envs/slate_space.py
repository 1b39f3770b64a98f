"""Action spaces whose samples are valid lists: distinct items, and available ones as far as they reach."""

from typing import Any

import numpy as np
from gymnasium import spaces

from mocrb import InputError
from mocrb.choosing import filler, marked
from mocrb.kernel import kernel


class SlateSpace(spaces.MultiDiscrete):
    """Lists of K of A items. Its environment sets `available`, (A,), to that of each new observation."""

    def __init__(self, n_items: int, slate_size: int) -> None:
        super().__init__([n_items] * slate_size)
        self.available = np.ones(n_items, np.int8)

    def sample(self, mask: Any = None, probability: Any = None) -> np.ndarray:
        """A random list of the available items, or of those in `mask`.

        :param mask: (A,), or one such mask per rank: joined, as `action_masks()` gives them, or in a tuple. Masks that
            differ between the ranks are Gymnasium's, which draws each rank by itself. So is `probability`.
        """
        available, n_items = self.available, len(self.available)
        if probability is not None:
            return super().sample(mask, probability)
        if mask is not None:
            if np.size(mask) not in (n_items, n_items * len(self.nvec)):
                raise InputError(f"a mask has {n_items} entries, or that many for each rank, not {np.size(mask)}")
            rows = np.asarray(mask, np.int8).reshape(-1, n_items)
            if (rows != rows[0]).any():
                return super().sample(tuple(rows))
            available = rows[0]
        return _random_slates(np.ascontiguousarray(available)[None], self.np_random.random((1, len(self.nvec))))[0]


class SlateBatchSpace(spaces.Box):
    """N such lists, as the `Box` that Gymnasium makes of a batch. `available` is (N, A)."""

    def __init__(self, single: SlateSpace, num_envs: int) -> None:
        super().__init__(0, len(single.available) - 1, (num_envs, *single.shape), np.int64)
        self.available = np.tile(single.available, (num_envs, 1))

    def sample(self, mask: None = None, probability: None = None) -> np.ndarray:
        """A random list of each copy's available items."""
        if mask is not None or probability is not None:
            raise InputError("a batch samples from each copy's available items, and takes no mask or probability")
        return _random_slates(self.available, self.np_random.random(self.shape))


def action_masks(space: spaces.Space) -> np.ndarray:
    """(..., K * A) bool: the available items, once for each rank, as sb3-contrib's `MaskablePPO` takes them."""
    if not isinstance(space, SlateSpace | SlateBatchSpace):
        raise InputError("only actions that are lists have masks. Continuous actions always give a valid list")
    return np.tile(space.available > 0, space.shape[-1])


@kernel
def _random_slates(available: np.ndarray, draws: np.ndarray) -> np.ndarray:
    slates = np.empty(draws.shape, np.int64)
    for n in range(len(slates)):
        items = marked(available[n])
        for k in range(slates.shape[1]):
            left = len(items) - k
            if left > 0:
                place = int(draws[n, k] * left)
                slates[n, k], items[place] = items[place], items[left - 1]
            else:
                slates[n, k] = filler(slates[n], k)
    return slates
