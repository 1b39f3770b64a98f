"""How near items are to `sources`, those that a user rated or clicked, in each view of the `GraphIndex`."""

import math
from typing import Any, NamedTuple

import numpy as np

from mocrb.agents.collaborative.graph_index import DECAYS, NEIGHBOURS, RANK, GraphIndex
from mocrb.kernel import borrowing, kernel, vector_kernel

N_NEARNESSES = 4  # the broad and the fine affinity, paths, and the regression


class Views(NamedTuple):
    """The index, as the kernels read it. They take it as a plain tuple, which numba dispatches twice as fast."""

    vectors: np.ndarray
    scales: np.ndarray
    neighbours: np.ndarray
    lifts: np.ndarray
    head: np.ndarray
    weights: np.ndarray
    slots: np.ndarray  # (B,) in the head, or one past its end
    rows: np.ndarray  # (RANK + 4, A) the scored items' vectors, their two scales, and their lengths in each affinity

    @classmethod
    def of(cls, index: GraphIndex, n_items: int) -> "Views":
        slots = np.full(len(index.degrees), len(index.head), np.int32)
        slots[index.head] = np.arange(len(index.head))
        vectors, scales = index.vectors[:n_items], index.scales[:n_items]
        rows = np.hstack([vectors, scales, np.sqrt(vectors**2 @ DECAYS.T) * np.abs(scales)])
        return cls(*index[1:], slots, np.ascontiguousarray(rows.T, np.float32))


class Profile(NamedTuple):
    """All that the sources say."""

    n_sources: int
    tastes: np.ndarray  # (2, RANK)
    lifts: np.ndarray  # (A,) summed over the paths from the sources
    predicted: np.ndarray  # (H + 1,) by slot


@kernel
def profile_of(graph: Any, sources: np.ndarray, items: np.ndarray) -> Profile:
    """It holds for `items` alone."""
    views = Views(*graph)
    lifts = np.empty(views.rows.shape[1], np.float32)
    if len(items) == len(lifts):
        for item in range(len(lifts)):
            lifts[item] = 0
    else:
        for item in items:
            lifts[item] = 0
    for source in sources:
        for place in range(NEIGHBOURS):
            lifts[np.uint32(views.neighbours[np.uint64(source), place])] += views.lifts[np.uint64(source), place]
    tastes = _tastes(views.vectors, views.scales, sources)
    return Profile(len(sources), tastes, lifts, _regression(views.weights, views.slots, sources))


@kernel
def nearness(graph: Any, profile: Profile, items: np.ndarray) -> np.ndarray:
    """(N_NEARNESSES, n) of the distinct, ascending `items`."""
    views, out = Views(*graph), np.zeros((N_NEARNESSES, len(items)), np.float32)
    if not profile.n_sources:
        return out
    rows, lifts = views.rows, profile.lifts
    if len(items) == len(lifts):
        for slot in range(len(views.head)):
            out[3, np.uint64(views.head[slot])] = profile.predicted[slot]
    else:
        rows, lifts = np.empty((RANK + 2, len(items)), np.float32), np.empty(len(items), np.float32)
        for j in range(len(items)):
            item = np.uint64(items[j])
            for r in range(RANK):  # an item's vector is two lines of the cache, and its column is one per row
                rows[r, j] = views.vectors[item, r]
            rows[RANK, j], rows[RANK + 1, j] = views.scales[item, 0], views.scales[item, 1]
            lifts[j], out[3, j] = profile.lifts[item], profile.predicted[views.slots[item]]
    _fill(rows, profile.tastes, lifts, profile.n_sources, out[0], out[1], out[2])
    return out


@borrowing
@vector_kernel
def add_ceilings(graph: Any, profile: Profile, weights: np.ndarray, out: np.ndarray) -> None:
    """Add to `out` (A,) at least `weights @ nearness`, without reading the vectors (Cauchy and Schwarz)."""
    views, (n_sources, tastes, lifts, predicted), broad, fine = Views(*graph), profile, 0.0, 0.0
    for r in range(RANK):
        broad, fine = broad + tastes[0, r] ** 2 / DECAYS[0, r], fine + tastes[1, r] ** 2 / DECAYS[1, r]
    b, f, b_lengths, f_lengths = np.float32(broad**0.5), np.float32(fine**0.5), views.rows[-2], views.rows[-1]
    w0, w1, w2 = np.float32(abs(weights[0])), np.float32(abs(weights[1])), np.float32(weights[2])
    for j in range(len(out)):
        out[j] += w0 * _damped(b * b_lengths[j]) + w1 * _damped(f * f_lengths[j]) + w2 * _paths(lifts[j], n_sources)
    head, w3 = views.head, np.float32(weights[3])
    for slot in range(len(head)):
        out[np.uint64(head[slot])] += w3 * predicted[slot]


@vector_kernel
def _tastes(vectors: np.ndarray, scales: np.ndarray, sources: np.ndarray) -> np.ndarray:
    tastes = np.zeros(DECAYS.shape, np.float32)
    for span in range(len(tastes)):
        for source in sources:
            scale = scales[source, span]
            for r in range(vectors.shape[1]):
                tastes[span, r] += scale * vectors[source, r]
        for r in range(RANK):
            tastes[span, r] *= DECAYS[span, r] / math.sqrt(len(sources) + 1)
    return tastes


@vector_kernel
def _regression(weights: np.ndarray, slots: np.ndarray, sources: np.ndarray) -> np.ndarray:
    n_head, squares = len(weights), np.float32(0)
    predicted = np.zeros(n_head + 1, np.float32)
    if not len(sources):
        return predicted
    rows, n_rows = np.empty(len(sources), np.int64), 0
    for source in sources:
        rows[n_rows] = slots[source]
        n_rows += slots[source] < n_head
    for i in range(0, n_rows - 3, 4):  # side by side, so that the waits for memory overlap
        a, b, c, d = weights[rows[i]], weights[rows[i + 1]], weights[rows[i + 2]], weights[rows[i + 3]]
        for slot in range(n_head):
            predicted[slot] += np.float32(np.int32(a[slot] + b[slot] + c[slot] + d[slot]))
    for row in rows[n_rows // 4 * 4 : n_rows]:
        for slot in range(n_head):
            predicted[slot] += np.float32(weights[row, slot])
    for slot in range(n_head):
        squares += predicted[slot] * predicted[slot]
    scale = np.float32(1 / math.sqrt(squares / (n_head + 1) + 1e-12))
    for slot in range(n_head):
        standard = scale * predicted[slot]
        predicted[slot] = standard / math.sqrt(np.float32(1) + abs(standard))
    return predicted


@borrowing
@vector_kernel
def _fill(
    rows: np.ndarray,
    tastes: np.ndarray,
    lifts: np.ndarray,
    n_sources: int,
    broad: np.ndarray,
    fine: np.ndarray,
    paths: np.ndarray,
) -> None:
    for r in range(0, RANK, 4):  # both in one pass, since reading the rows is what takes the time
        b0, b1, b2, b3 = tastes[0, r], tastes[0, r + 1], tastes[0, r + 2], tastes[0, r + 3]
        f0, f1, f2, f3 = tastes[1, r], tastes[1, r + 1], tastes[1, r + 2], tastes[1, r + 3]
        row0, row1, row2, row3 = rows[r], rows[r + 1], rows[r + 2], rows[r + 3]
        for j in range(len(broad)):
            x0, x1, x2, x3 = row0[j], row1[j], row2[j], row3[j]
            broad[j] += b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
            fine[j] += f0 * x0 + f1 * x1 + f2 * x2 + f3 * x3
    for j in range(len(paths)):
        broad[j], fine[j] = _damped(broad[j] * rows[RANK, j]), _damped(fine[j] * rows[RANK + 1, j])
        paths[j] = _paths(lifts[j], n_sources)


@vector_kernel
def _damped(affinity: np.float32) -> np.float32:
    """A few huge products must not decide the weight of the rest."""
    return affinity / (np.float32(1) + np.float32(0.1) * abs(affinity))


@vector_kernel
def _paths(lift: np.float32, n_sources: int) -> np.float32:
    return lift / (lift + np.float32(10 * (n_sources + 1)))
