"""`ItemRidge`'s models as float32 coefficients, laid out so that scoring streams through them once.

Slot s is column s % width of tile s // width. A column holds theta, and then the lower triangle of M^-1.
"""

import math
from typing import NamedTuple

import numpy as np

from mocrb.agents.estimators.algebra import add_weighted_rows, dot
from mocrb.agents.estimators.instructions import LINE
from mocrb.kernel import in_place, kernel, vector_kernel

TILE = 128  # the width where each item has a context of its own: that many contexts fit in the L1 cache


class Models(NamedTuple):
    """G x A ridge regressions. A model gets a slot in its group at its first update."""

    inverse: np.ndarray  # (G, slots, size, size) M^-1
    theta: np.ndarray  # (G, slots, size)
    slot_of: np.ndarray  # (G, A), or -1
    lengths: np.ndarray  # (G, A) of each item's own part of its context
    prior: np.ndarray  # (size, size) M^-1 before any update
    triangle: np.ndarray  # the flat indices of the lower triangle of such a matrix


class Table(NamedTuple):
    """The packed models of n items."""

    columns: np.ndarray  # (G, tiles, rows, width) float32
    n_slots: np.ndarray  # (G,) the columns in use
    items: np.ndarray  # (G, slots) each column's place among the n items
    lengths: np.ndarray  # (G, n)
    prior: np.ndarray


def n_rows(size: int) -> int:
    return size + size * (size + 1) // 2


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """The array starts at a cache line, so that no vector load straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(n_bytes + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][:n_bytes].view(dtype).reshape(shape)


def blank_columns(n_groups: int, n_items: int, size: int, splits: bool) -> np.ndarray:
    width = -(-n_items // 16) * 16 if splits else TILE
    return aligned_zeros((n_groups, -(-n_items // width), n_rows(size), width), np.float32)


@in_place
@kernel
def pack(models: Models, group: int, item: int, column: np.ndarray) -> None:
    """Copy one model, or its prior, into a column, with its item's length folded into its last entry."""
    size, slot, length = len(models.prior), models.slot_of[group, item], models.lengths[group, item]
    entries, triangle = (models.inverse[group, slot] if slot >= 0 else models.prior).flat, models.triangle
    for row in range(len(triangle) - size):
        column[np.uint64(size + row)] = entries[triangle[row]]
    for i in range(size):
        factor = length if i == size - 1 else 1.0
        column[i] = models.theta[group, slot, i] * factor if slot >= 0 else 0.0
        column[len(triangle) + i] = entries[size * (size - 1) + i] * length * factor


@in_place
@kernel
def refresh(models: Models, columns: np.ndarray, stale: np.ndarray) -> None:
    """Pack the models at the flat indices `stale` of (G, A)."""
    n_items, width = models.slot_of.shape[1], columns.shape[3]
    for n in range(len(stale)):
        group, item = stale[n] // n_items, stale[n] % n_items
        slot = models.slot_of[group, item]
        pack(models, group, item, columns[group, slot // width, :, slot % width])


@kernel
def table_of(models: Models, items: np.ndarray, width: int) -> Table:
    """A new table that holds only `items`, in tiles of `width`."""
    n_groups, n, size = len(models.theta), len(items), len(models.prior)
    columns = np.zeros((n_groups, -(-n // width), size + len(models.triangle), width), np.float32)
    n_slots, places, lengths = np.zeros(n_groups, np.int64), np.empty((n_groups, n), np.uint32), np.empty((n_groups, n))
    for group in range(n_groups):
        for place in range(n):
            lengths[group, place], slot = models.lengths[group, items[place]], n_slots[group]
            if models.slot_of[group, items[place]] >= 0:
                pack(models, group, items[place], columns[group, slot // width, :, slot % width])
                places[group, slot], n_slots[group] = place, slot + 1
    return Table(columns, n_slots, places, lengths, models.prior)


@vector_kernel
def score_for_user(table: Table, user_parts: np.ndarray, alpha: float) -> np.ndarray:
    """(G, n), where the items share `user_parts` (G, size - 1), and are all in one tile."""
    columns, n_slots, lengths = table.columns, table.n_slots, table.lengths
    (n_groups, n_items), size, optimism = lengths.shape, user_parts.shape[1] + 1, np.float32(alpha)
    products = np.empty(columns.shape[2], np.float32)
    all_means, all_variances = np.empty(n_items, np.float32), np.empty(n_items, np.float32)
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
        out, means, variances = scores[group], all_means[: n_slots[group]], all_variances[: n_slots[group]]
        if len(means) < n_items:
            user_square, prior_bonus = np.float32(dot(user, user)), np.float32(alpha * math.sqrt(table.prior[0, 0]))
            for a in range(n_items):
                out[a] = prior_bonus * math.sqrt(user_square + np.float32(lengths[group, a] * lengths[group, a]))
        for slot in range(len(means)):
            means[slot] = variances[slot] = 0
        add_weighted_rows(columns[group, 0], products[:size], means)
        if alpha:
            add_weighted_rows(columns[group, 0, size:], products[size:], variances)
            for slot in range(len(means)):
                means[slot] += optimism * math.sqrt(variances[slot] if variances[slot] > 0 else np.float32(0))
        for slot in range(len(means)):
            out[table.items[group, slot]] = means[slot]
    return scores


@vector_kernel
def score_each(table: Table, contexts: np.ndarray, alpha: float) -> np.ndarray:
    """(G, n), for `contexts` (n, G or 1, size)."""
    columns, n_slots, size = table.columns, table.n_slots, contexts.shape[2]
    scores = np.empty(table.lengths.shape, np.float32)
    means, variances, scratch = np.empty(TILE, np.float32), np.empty(TILE, np.float32), np.empty(TILE, np.float32)
    x, flat = np.zeros((size, TILE + 16), np.float32), contexts.reshape(-1)  # padded against cache aliasing
    starts = np.empty(TILE, np.uint64)
    for group in range(len(columns)):
        source = min(group, contexts.shape[1] - 1)
        if n_slots[group] < len(contexts):
            for a in range(len(contexts)):
                scores[group, a] = alpha * math.sqrt(dot(contexts[a, source], contexts[a, source]) * table.prior[0, 0])
        for first in range(0, n_slots[group], TILE):
            items = table.items[group, first : min(first + TILE, n_slots[group])]
            for n in range(len(items)):
                starts[n] = (items[n] * contexts.shape[1] + source) * size
            for i in range(size):
                for n in range(len(items)):
                    x[i, n] = flat[starts[n] + np.uint64(i)]
            _sum_tile(columns[group, first // TILE], x, means, variances, scratch)
            for n in range(len(items)):
                scores[group, items[n]] = means[n] + alpha * math.sqrt(max(variances[n], np.float32(0)))
    return scores


@in_place
@vector_kernel
def _sum_tile(tile: np.ndarray, x: np.ndarray, means: np.ndarray, variances: np.ndarray, below: np.ndarray) -> None:
    """Write x' theta into `means` and x' M^-1 x into `variances`, for each column of `x`. `below` is scratch."""
    row = len(x)
    for n in range(TILE):
        means[n] = variances[n] = 0
    for i in range(len(x)):
        for n in range(TILE):
            means[n] += tile[i, n] * x[i, n]
    for i in range(len(x)):
        for n in range(TILE):
            below[n] = 0
        for j in range(i):  # a row at a time: one sequential stream, which the processor prefetches
            line, entry = np.uint64(row + j), np.uint64(j)
            for n in range(TILE):
                below[n] += tile[line, n] * x[entry, n]
        for n in range(TILE):
            variances[n] += (np.float32(2) * below[n] + tile[row + i, n] * x[i, n]) * x[i, n]
        row += i + 1
