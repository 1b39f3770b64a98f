"""A ridge regression per item, with an upper confidence bound: the core of MOU-UCB and the LinUCBs."""

import math
from dataclasses import dataclass

import numpy as np

from mocrb import Problem
from mocrb.agents.algebra import dot, identities, newton_step
from mocrb.agents.learner import Learner
from mocrb.kernel import kernel, vector_kernel
from mocrb.limits import require_memory
from mocrb.options import Options, option
from mocrb.storage import Arrays

BLOCK = 64  # items that are scored side by side
STRIDE = 8  # table rows that are added in one pass


@dataclass(frozen=True)
class RidgeSettings(Options):
    alpha: float = option(0.2, "exploration of an item's model", low=0, high=1e6, search=(0.003, 3))
    regularization: float = option(1.0, "the ridge penalty, lambda", low=1e-3, high=1e6, search=(0.1, 100))


class ItemRidge(Learner):
    """G x A models. Group g's context is the weighted sum `mix[g]` of the objectives' contexts.

    An item's own part of its context never changes, so a model on [user part, item part] equals, exactly,
    a smaller one on z = [user part, length of the item part]. Its mean and variance are then linear in the
    products of z's entries, and scoring all items streams once through `table`, a float32 copy of the
    packed coefficients. Where contexts do not split, z is the whole context and `table` is empty.
    """

    rebuilt = ("mix", "lengths", "table")

    def __init__(self, problem: Problem, mix: np.ndarray, penalty: float) -> None:
        shape, splits = (len(mix), problem.n_items), problem.item_context is not None
        size = problem.user_context_width + splits
        rows = _whole_strides(size) + _whole_strides(size * (size + 1) // 2)
        require_memory(math.prod(shape) * (8 * size * (size + 1) + 4 * rows), "the agent's item models")
        self.mix = mix
        self.inverse = identities(shape, size, 1 / penalty)
        self.theta = np.zeros((*shape, size))
        self.lengths = np.empty((len(mix), 0))
        if problem.item_context is not None:
            self.lengths = np.ascontiguousarray(np.linalg.norm(mix @ problem.item_context, axis=-1).T)
        self.table = np.zeros((len(mix), -(-problem.n_items // BLOCK) * splits, rows, BLOCK), np.float32)
        _pack_all(self.inverse, self.theta, self.lengths, self.table)

    def optimistic(self, context: np.ndarray, alpha: float) -> np.ndarray:
        """(G, A) float32: x' theta + alpha * sqrt(x' M^-1 x), for `Agent.context`."""
        if self.table.size:
            return _score_table(self.table, self.mix @ context, alpha, self.theta.shape[1])
        return _score_each(self.inverse, self.theta, self.mix @ context, alpha)

    def update(self, context: np.ndarray, slate: np.ndarray, targets: np.ndarray, chosen: np.ndarray) -> None:
        """Teach group g's model of item `slate[k]` the value `targets[k, g]`, wherever `chosen[k, g]`."""
        parts = (self.mix @ context)[None] if self.table.size else self.mix @ context[slate]
        _update(self.inverse, self.theta, self.lengths, self.table, parts, slate, targets, chosen)

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        _pack_all(self.inverse, self.theta, self.lengths, self.table)


def _whole_strides(count: int) -> int:
    return -(-count // STRIDE) * STRIDE


@kernel
def _pack(
    inverse: np.ndarray, theta: np.ndarray, lengths: np.ndarray, table: np.ndarray, group: int, item: int
) -> None:
    """Copy one model into the table: theta, then M^-1's lower triangle, with the item's length folded in."""
    last, length = theta.shape[2] - 1, lengths[group, item]
    column, matrix = table[group, item // BLOCK, :, item % BLOCK], inverse[group, item]
    row = (last // STRIDE + 1) * STRIDE
    for i in range(last + 1):
        scale = length if i == last else 1.0
        column[i] = theta[group, item, i] * scale
        for j in range(i):
            column[row + j] = matrix[i, j] * scale
        column[row + i] = matrix[i, i] * scale * scale
        row += i + 1


@kernel
def _pack_all(inverse: np.ndarray, theta: np.ndarray, lengths: np.ndarray, table: np.ndarray) -> None:
    for group in range(lengths.shape[0]):
        for item in range(lengths.shape[1]):
            _pack(inverse, theta, lengths, table, group, item)


@kernel
def _update(
    inverse: np.ndarray,
    theta: np.ndarray,
    lengths: np.ndarray,
    table: np.ndarray,
    parts: np.ndarray,  # (1 or K, G, width)
    slate: np.ndarray,
    targets: np.ndarray,
    chosen: np.ndarray,
) -> None:
    z, scratch = np.empty(theta.shape[2]), np.empty(theta.shape[2])
    for k in range(len(slate)):
        item, part = slate[k], parts[min(k, len(parts) - 1)]
        for group in range(len(theta)):
            if not chosen[k, group]:
                continue
            for i in range(part.shape[1]):
                z[i] = part[group, i]
            if table.size:
                z[-1] = lengths[group, item]
            residual = targets[k, group] - dot(z, theta[group, item])
            newton_step(inverse[group, item], theta[group, item], z, 1.0, residual, scratch)
            if table.size:
                _pack(inverse, theta, lengths, table, group, item)


@vector_kernel
def _score_table(table: np.ndarray, user_parts: np.ndarray, alpha: float, n_items: int) -> np.ndarray:
    n_groups, n_blocks, n_rows, _ = table.shape
    last = user_parts.shape[1]
    first_square = (last // STRIDE + 1) * STRIDE
    products, sums = np.zeros(n_rows, np.float32), np.empty((2, BLOCK), np.float32)
    scores = np.empty((n_groups, n_items), np.float32)
    for group in range(n_groups):
        row = first_square
        for i in range(last + 1):
            value = 1.0 if i == last else user_parts[group, i]
            products[i] = value
            for j in range(i):
                products[row + j] = 2 * value * user_parts[group, j]
            products[row + i] = value * value
            row += i + 1
        for block in range(n_blocks):
            _weighted_sum(table[group, block], products, 0, first_square, sums[0])
            _weighted_sum(table[group, block], products, first_square, n_rows if alpha else 0, sums[1])
            out = scores[group, block * BLOCK : (block + 1) * BLOCK]
            for a in range(len(out)):
                out[a] = sums[0, a] + np.float32(alpha) * math.sqrt(max(sums[1, a], np.float32(0)))
    return scores


@vector_kernel
def _weighted_sum(rows: np.ndarray, weights: np.ndarray, first: int, end: int, out: np.ndarray) -> None:
    for a in range(BLOCK):
        out[a] = 0
    for start in range(first, end, STRIDE):
        some, their = rows[start : start + STRIDE], weights[start : start + STRIDE]
        for a in range(BLOCK):
            total = out[a]
            for row in range(STRIDE):
                total += their[row] * some[row, a]
            out[a] = total


@vector_kernel
def _score_each(inverse: np.ndarray, theta: np.ndarray, contexts: np.ndarray, alpha: float) -> np.ndarray:
    n_groups, n_items, size = theta.shape
    scores = np.empty((n_groups, n_items), np.float32)
    for group in range(n_groups):
        for item in range(n_items):
            x, variance = contexts[item, group], 0.0
            for i in range(size):
                variance += x[i] * dot(inverse[group, item, i], x)
            scores[group, item] = dot(theta[group, item], x) + alpha * math.sqrt(max(variance, 0.0))
    return scores
