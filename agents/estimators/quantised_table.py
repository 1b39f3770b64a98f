"""`ItemRidge`'s models quantised to 16 bits, which halves what scoring reads, with a bound on the error.

Item a is lane a % LANES of tile a // LANES. A lane holds theta, and then the lower triangle of M^-1 with its diagonal
halved. Each of the two has its own scale, which is the value of one integer step.
"""

import math
from typing import NamedTuple

import numpy as np

from mocrb.agents.estimators.instructions import LANES, sum_lanes
from mocrb.agents.estimators.ridge_table import Models, aligned_zeros, n_rows, pack
from mocrb.kernel import in_place, kernel, vector_kernel

LEVELS = 32_767


class QuantisedTable(NamedTuple):
    levels: np.ndarray  # (tiles, G, rows, LANES) int16
    theta_scales: np.ndarray  # (tiles, G, LANES)
    inverse_scales: np.ndarray  # (tiles, G, LANES)


def blank_table(n_groups: int, n_items: int, size: int) -> QuantisedTable:
    shape = (-(-n_items // LANES), n_groups)
    scales = (aligned_zeros((*shape, LANES), np.float32) for _ in range(2))
    return QuantisedTable(aligned_zeros((*shape, n_rows(size), LANES), np.int16), *scales)


@vector_kernel
def quantised_bounds(
    models: Models, table: QuantisedTable, changed: np.ndarray, parts: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """Nearly `ItemRidge.optimistic` for its `parts`, and (A,) a bound on the norm of each item's G errors.

    The `changed` (G, A) models are quantised anew as their tile is reached, while it is in the cache anyway.
    """
    (n_groups, n_items, size), n_terms, optimism = models.theta.shape, table.levels.shape[2], np.float32(alpha)
    scores, errors = np.empty((n_groups, n_items), np.float32), np.zeros(n_items, np.float32)
    means, variances, l1_norms = np.empty(LANES, np.float32), np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    x, partial = np.zeros((size, LANES), np.float32), np.empty((size, LANES), np.float32)
    terms, column = np.empty((n_groups, n_terms), np.float32), np.empty(n_terms, np.float32)
    theta_part, inverse_part = column[:size], column[size:]
    # In steps: an entry is off by at most a half, and each addition on its way into the sum may round.
    entry_error = np.float32(0.5 + LEVELS * ((n_terms if parts.ndim == 2 else 2 * size) + 16) * 2.0**-24)
    if parts.ndim == 2:
        _expand(parts, terms, l1_norms)
    for tile in range(len(table.levels)):
        first, n_lanes = tile * LANES, min(LANES, n_items - tile * LANES)
        for group in range(n_groups):
            # This stays inline: a call would make numba count references to every array, which slows a trial by 5%.
            any_changed = False
            for lane in range(n_lanes):
                any_changed |= changed[group, np.uint64(first + lane)]
            for lane in range(n_lanes if any_changed else 0):
                if changed[group, np.uint64(first + lane)]:
                    changed[group, first + lane] = False
                    pack(models, group, first + lane, column)
                    for i in range(size):
                        column[size + i * (i + 3) // 2] *= np.float32(0.5)
                    table.theta_scales[tile, group, lane] = _quantise(theta_part)
                    table.inverse_scales[tile, group, lane] = _quantise(inverse_part)
                    for row in range(n_terms):
                        table.levels[tile, group, row, lane] = np.int32(column[row])
            if parts.ndim == 3 and group < parts.shape[1]:
                _transpose(parts[first : first + LANES, group], x, l1_norms)
            rows = table.levels[tile, group]
            if parts.ndim == 2:
                sum_lanes(rows[:size], terms[group], means)
                sum_lanes(rows[size:], terms[group, size:], variances)
            else:
                sum_lanes(rows[:size], x, means)
                for i in range(size):
                    sum_lanes(rows[size + i * (i + 1) // 2 :][: i + 1], x, partial[i])
                sum_lanes(partial, x, variances)
            for lane in range(n_lanes):
                item, norm = np.uint64(first + lane), l1_norms[lane]
                mean_step = table.theta_scales[tile, group, lane]
                variance_step = np.float32(2) * table.inverse_scales[tile, group, lane]
                variance = variance_step * variances[lane]
                variance_error = entry_error * variance_step * norm * norm + np.float32(1e-30)
                width = math.sqrt(variance if variance > variance_error else variance_error)
                scores[group, item] = mean_step * means[lane] + optimism * width
                errors[item] += (entry_error * mean_step * norm + optimism * variance_error / width) ** 2
    for a in range(n_items):
        errors[a] = math.sqrt(errors[a])
    return scores, errors


@in_place
@kernel
def _expand(user_parts: np.ndarray, terms: np.ndarray, l1_norms: np.ndarray) -> None:
    """Write each group's z and the products of its entries into `terms`, and the greatest sum of |z| in each lane."""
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
        l1_norms[lane] = greatest


@in_place
@vector_kernel
def _transpose(contexts: np.ndarray, x: np.ndarray, l1_norms: np.ndarray) -> None:
    """Write each item's context down its lane of `x`, and the sum of its magnitudes into `l1_norms`."""
    for lane in range(len(contexts)):
        for i in range(len(x)):
            x[i, lane] = contexts[lane, i]
    for lane in range(LANES):
        l1_norms[lane] = 0
    for i in range(len(x)):
        for lane in range(LANES):
            l1_norms[lane] += abs(x[i, lane])


@in_place
@vector_kernel
def _quantise(entries: np.ndarray) -> np.float32:
    """Round them, in place, to whole numbers of a step. Returns the step."""
    top = np.float32(1e-30)
    for i in range(len(entries)):
        entry = abs(entries[i])
        top = entry if entry > top else top
    for i in range(len(entries)):
        entries[i] = np.rint(entries[i] * np.float32(LEVELS) / top)
    return top / np.float32(LEVELS)
