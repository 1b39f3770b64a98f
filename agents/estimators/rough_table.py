"""`ItemRidge`'s models in 16 bits, which score in half the time, with a bound on what the rounding changed.

A table is (tiles, G, rows, LANES): item a is lane a % LANES of tile a // LANES. A lane holds theta, and then the lower
triangle of M^-1 with its diagonal halved. Each of the two is in steps of its own.
"""

import math
from typing import Any

import numpy as np

from mocrb.agents.estimators.instructions import LANES, sum_lanes, turn_square
from mocrb.agents.estimators.ridge_table import aligned_zeros, n_rows, pack
from mocrb.kernel import borrowing, kernel, vector_kernel

LEVELS = 32_767

# The table, (tiles, G, 2, LANES) the steps, and (tiles, G) a bit for each lane that is out of date.
Rough = tuple[np.ndarray, np.ndarray, np.ndarray]


def blank_rough(n_groups: int, n_items: int, size: int) -> Rough:
    shape = (-(-n_items // LANES), n_groups)
    stale = np.full(shape, 2**LANES - 1, np.uint64)
    stale[-1] >>= -n_items % LANES
    return aligned_zeros((*shape, n_rows(size), LANES), np.int16), aligned_zeros((*shape, 2, LANES), np.float32), stale


@borrowing
@kernel
def outdate(stale: np.ndarray, group: int, item: int) -> None:
    stale[item // LANES, group] |= np.uint64(1) << np.uint64(item % LANES)


@kernel
def roughly(models: Any, rough: Any, parts: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """About what `ItemRidge.optimistic` gives for its `parts`, and (A,) the greatest length of an item's G errors."""
    (n_groups, n_items, size), n_terms = models[1].shape, rough[0].shape[2]
    scores, doubts = np.empty((n_groups, n_items), np.float32), np.zeros(n_items, np.float32)
    lanes, terms = np.zeros((2 * size + 3, LANES), np.float32), np.empty((n_groups + 1, n_terms), np.float32)
    _score(models, rough, parts, alpha, scores, doubts, lanes, terms)
    return scores, doubts


@borrowing
@vector_kernel
def _score(
    models: Any,
    rough: Any,
    parts: np.ndarray,
    alpha: float,
    scores: np.ndarray,
    doubts: np.ndarray,
    lanes: np.ndarray,
    terms: np.ndarray,
) -> None:
    (table, steps, stale), size, optimism = rough, models[1].shape[2], np.float32(alpha)
    means, variances, reach, x, partial = lanes[0], lanes[1], lanes[2], lanes[3 : 3 + size], lanes[3 + size :]
    # An entry is off by half a step at most, and each addition on its way into the sum may round.
    error = np.float32(0.5 + LEVELS * ((table.shape[2] if parts.ndim == 2 else 2 * size) + 16) * 2.0**-24)
    if parts.ndim == 2:
        _multiply(parts, terms, reach)
    for tile in range(len(table)):
        first = tile * LANES
        for group in range(len(scores)):
            if stale[tile, group]:
                _refresh(models, rough, tile, group, terms[-1])
            rows, out, doubt = table[tile, group], scores[group, first : first + LANES], doubts[first:]
            if parts.ndim == 2:
                sum_lanes(rows[:size], terms[group], means)
                sum_lanes(rows[size:], terms[group, size:], variances)
            else:
                if group < parts.shape[1]:
                    _turn(parts[first : first + LANES, group], x, reach)
                sum_lanes(rows[:size], x, means)
                for i in range(size):
                    sum_lanes(rows[size + i * (i + 1) // 2 :][: i + 1], x, partial[i])
                sum_lanes(partial, x, variances)
            for lane in range(len(out)):
                of_mean, of_variance = steps[tile, group, 0, lane], np.float32(2) * steps[tile, group, 1, lane]
                variance = of_variance * variances[lane]
                slack = error * of_variance * reach[lane] * reach[lane] + np.float32(1e-30)
                width = math.sqrt(variance if variance > slack else slack)
                out[lane] = of_mean * means[lane] + optimism * width
                doubt[lane] += (error * of_mean * reach[lane] + optimism * slack / width) ** 2
    for item in range(len(doubts)):
        doubts[item] = math.sqrt(doubts[item])


@borrowing
@kernel
def _multiply(user_parts: np.ndarray, terms: np.ndarray, reach: np.ndarray) -> None:
    """Write each group's z, and the products of its entries, into `terms`; the greatest sum of |z| into `reach`."""
    size, greatest = user_parts.shape[1] + 1, 0.0
    for group in range(len(user_parts)):
        z, row, total = terms[group], size, 0.0
        for i in range(size):
            z[i] = user_parts[group, i] if i < size - 1 else 1.0
            for j in range(i + 1):
                z[row + j] = z[i] * z[j]
            row, total = row + i + 1, total + abs(z[i])
        greatest = total if total > greatest else greatest
    for lane in range(LANES):
        reach[lane] = greatest


@borrowing
@vector_kernel
def _turn(contexts: np.ndarray, x: np.ndarray, reach: np.ndarray) -> None:
    """Write each item's context down its lane of `x`, and the sum of its magnitudes into `reach`."""
    n_squared = len(contexts) // 8 * 8 if len(x) >= 8 else 0
    for lane in range(0, n_squared, 8):
        for start in range(0, len(x), 8):
            i = min(start, len(x) - 8)  # the last square may overlap the one before
            turn_square(contexts[lane:, i:], x[i:, lane:])
    for lane in range(n_squared, len(contexts)):
        for i in range(len(x)):
            x[i, lane] = contexts[lane, i]
    for lane in range(LANES):
        reach[lane] = 0
    for i in range(len(x)):
        for lane in range(LANES):
            reach[lane] += abs(x[i, lane])


@borrowing
@vector_kernel
def _refresh(models: Any, rough: Any, tile: int, group: int, column: np.ndarray) -> None:
    """Scoring calls this as it comes to a tile, so that a model's scattered entries cost no reading of their own."""
    (table, steps, stale), size = rough, models[1].shape[2]
    lanes, stale[tile, group] = stale[tile, group], 0
    for lane in range(LANES):
        if lanes >> np.uint64(lane) & np.uint64(1):
            pack(models, group, tile * LANES + lane, column)
            for i in range(size):
                column[size + i * (i + 3) // 2] *= np.float32(0.5)
            steps[tile, group, 0, lane] = _round(column[:size], table[tile, group, :size], lane)
            steps[tile, group, 1, lane] = _round(column[size:], table[tile, group, size:], lane)


@borrowing
@vector_kernel
def _round(entries: np.ndarray, rows: np.ndarray, lane: int) -> np.float32:
    """Returns the step."""
    top = np.float32(1e-30)
    for i in range(len(entries)):
        entry = abs(entries[i])
        top = entry if entry > top else top
    for i in range(len(entries)):
        entries[i] = np.rint(entries[i] * np.float32(LEVELS) / top)
    for i in range(len(entries)):
        rows[i, np.uint64(lane)] = np.int32(entries[i])
    return top / np.float32(LEVELS)
