"""`ItemRidge`'s models as float32 coefficients, laid out so that scoring streams through them once.

A table is (G, tiles, rows, width): slot s is column s % width of tile s // width. A column holds theta, and then
the lower triangle of M^-1.
"""

import math
from typing import Any

import numpy as np

from mocrb.agents.estimators.algebra import add_weighted_rows, dot
from mocrb.agents.estimators.instructions import LINE
from mocrb.kernel import borrowing, kernel, vector_kernel

TILE = 128  # the width where each item has a context of its own: so many contexts stay in the first cache

# By slot (G, A, size, size) M^-1 and (G, A, size) theta; by item (G, A) its slot or -1, and the length of its own part;
# the prior's M^-1; and the flat places of a lower triangle. numba dispatches plain tuples faster than named ones.
Models = tuple[np.ndarray, ...]
# The table, (G,) the slots in use, (G, slots) each slot's place among the items, (G, n) the lengths, and the prior.
Scoring = tuple[np.ndarray, ...]


def n_rows(size: int) -> int:
    return size + size * (size + 1) // 2


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """It starts at a line of the cache, so that no vector is read from two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][:n_bytes].view(dtype).reshape(shape)


def blank_table(n_groups: int, n_items: int, size: int, splits: bool) -> np.ndarray:
    width = -(-n_items // 16) * 16 if splits else TILE
    return aligned_zeros((n_groups, -(-n_items // width), n_rows(size), width), np.float32)


@borrowing
@kernel
def pack(models: Any, group: int, item: int, column: np.ndarray) -> None:
    """Copy one model, or its prior, into a column, with its item's length folded into its last entry."""
    inverses, theta, slot_of, lengths, prior, triangle = models
    size, slot, length = theta.shape[2], slot_of[group, item], lengths[group, item]
    inverse, below = inverses[group, slot] if slot >= 0 else prior, column[size:]
    for i in range(size):
        column[i] = theta[group, slot, i] * (length if i == size - 1 else 1.0) if slot >= 0 else 0.0
    entries = inverse.flat
    for row in range(len(below) - size):
        below[row] = entries[triangle[row]]
    last, matrix_row = below[-size:], inverse[-1]
    for i in range(size):
        last[i] = matrix_row[i] * length * (length if i == size - 1 else 1.0)


@borrowing
@kernel
def refresh(models: Any, table: np.ndarray, stale: np.ndarray) -> None:
    """Pack the models at the flat places `stale` of (G, A)."""
    slot_of, width = models[2], table.shape[3]
    for n in range(len(stale)):
        group, item = stale[n] // slot_of.shape[1], stale[n] % slot_of.shape[1]
        pack(models, group, item, table[group, slot_of[group, item] // width, :, slot_of[group, item] % width])


@kernel
def narrowed(models: Any, items: np.ndarray, width: int) -> Scoring:
    """A table that holds `items` alone, in tiles of `width`."""
    (_, _, slot_of, lengths, prior, triangle), n = models, len(items)
    table = np.zeros((len(lengths), -(-n // width), len(prior) + len(triangle), width), np.float32)
    n_slots = np.zeros(len(lengths), np.int64)
    places, own_lengths = np.empty((len(lengths), n), np.uint32), np.empty((len(lengths), n))
    for group in range(len(lengths)):
        for place in range(n):
            own_lengths[group, place], slot = lengths[group, items[place]], n_slots[group]
            if slot_of[group, items[place]] >= 0:
                pack(models, group, items[place], table[group, slot // width, :, slot % width])
                places[group, slot], n_slots[group] = place, slot + 1
    return table, n_slots, places, own_lengths, prior


@vector_kernel
def score_for_user(scoring: Any, user_parts: np.ndarray, alpha: float) -> np.ndarray:
    """(G, n), where the items share `user_parts` (G, size - 1), and are all in one tile."""
    table, n_slots, places, lengths, prior = scoring
    (n_groups, n_items), size, optimism = lengths.shape, user_parts.shape[1] + 1, np.float32(alpha)
    products, sums = np.empty(table.shape[2], np.float32), np.empty((2, n_items), np.float32)
    scores = np.empty((n_groups, n_items), np.float32)
    user = np.empty(size - 1)
    for group in range(n_groups):
        for i in range(len(user)):
            user[i] = user_parts[group, i]
        row = size
        for i in range(size):
            value = user[i] if i < len(user) else 1.0
            products[i] = value
            for j in range(i):
                products[row + j] = 2 * value * user[j]
            products[row + i] = value * value
            row += i + 1
        out, means, variances = scores[group], sums[0, : n_slots[group]], sums[1, : n_slots[group]]
        if len(means) < n_items:
            of_user, untaught = np.float32(dot(user, user)), np.float32(alpha * math.sqrt(prior[0, 0]))
            for a in range(n_items):
                out[a] = untaught * math.sqrt(of_user + np.float32(lengths[group, a] * lengths[group, a]))
        for slot in range(len(means)):
            means[slot] = variances[slot] = 0
        add_weighted_rows(table[group, 0], products[:size], means)
        if alpha:
            add_weighted_rows(table[group, 0, size:], products[size:], variances)
            for slot in range(len(means)):
                means[slot] += optimism * math.sqrt(variances[slot] if variances[slot] > 0 else np.float32(0))
        for slot in range(len(means)):
            out[places[group, slot]] = means[slot]
    return scores


@vector_kernel
def score_each(scoring: Any, contexts: np.ndarray, alpha: float) -> np.ndarray:
    """(G, n), for `contexts` (n, G or 1, size)."""
    (table, n_slots, places, lengths, prior), size = scoring, contexts.shape[2]
    scores, sums = np.empty(lengths.shape, np.float32), np.empty((3, TILE), np.float32)
    x, flat = np.zeros((size, TILE + 16), np.float32), contexts.reshape(-1)  # padded, to spread it over the cache
    starts = np.empty(TILE, np.uint64)
    for group in range(len(table)):
        source = min(group, contexts.shape[1] - 1)
        if n_slots[group] < len(contexts):
            for a in range(len(contexts)):
                scores[group, a] = alpha * math.sqrt(dot(contexts[a, source], contexts[a, source]) * prior[0, 0])
        for first in range(0, n_slots[group], TILE):
            here = places[group, first : min(first + TILE, n_slots[group])]
            for n in range(len(here)):
                starts[n] = (here[n] * contexts.shape[1] + source) * size
            for i in range(size):
                for n in range(len(here)):
                    x[i, n] = flat[starts[n] + np.uint64(i)]
            _sum_tile(table[group, first // TILE], x, sums)
            for n in range(len(here)):
                scores[group, here[n]] = sums[0, n] + alpha * math.sqrt(max(sums[1, n], np.float32(0)))
    return scores


@borrowing
@vector_kernel
def _sum_tile(tile: np.ndarray, x: np.ndarray, sums: np.ndarray) -> None:
    """The first rows of `sums` become x' theta and x' M^-1 x, for each column of `x`."""
    means, variances, below, row = sums[0], sums[1], sums[2], len(x)
    for n in range(TILE):
        means[n] = variances[n] = 0
    for i in range(len(x)):
        for n in range(TILE):
            means[n] += tile[i, n] * x[i, n]
    for i in range(len(x)):
        for n in range(TILE):
            below[n] = 0
        for j in range(i):  # a row at a time: the processor then sees one stream, and fetches ahead
            line, entry = np.uint64(row + j), np.uint64(j)
            for n in range(TILE):
                below[n] += tile[line, n] * x[entry, n]
        for n in range(TILE):
            variances[n] += (np.float32(2) * below[n] + tile[row + i, n] * x[i, n]) * x[i, n]
        row += i + 1
