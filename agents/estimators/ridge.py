"""A ridge regression per item, with an upper confidence bound (disjoint LinUCB, Li et al., WWW 2010).

M = lambda*Id + sum x x'     theta = M^-1 sum y x     bound = x' theta + alpha * sqrt(x' M^-1 x)
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.estimators.algebra import dot, newton_step
from mocrb.agents.estimators.ridge_table import (
    TILE,
    Models,
    Table,
    blank_columns,
    refresh,
    score_each,
    score_for_user,
    table_of,
)
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import in_place, kernel, vector_kernel
from mocrb.limits import require_memory
from mocrb.options import Options, option
from mocrb.storage import Arrays

GATHER_COST = 24  # scoring one model out of order takes as long as scoring this many in a pass over the table


@dataclass(frozen=True)
class RidgeSettings(Options):
    alpha: float = option(0.2, "exploration of an item's model", low=0, high=1e6, search=(0.003, 3))
    regularization: float = option(1.0, "the ridge penalty, lambda", low=1e-3, high=1e6, search=(0.1, 100))


class ItemRidge(Declared):
    """G x A models. Group g's context is the weighted sum `mix[g]` of the objectives' contexts.

    Three exact shortcuts make it fast:
    - An item's own part of its context never changes, so a model on [user part, item part] equals a
      smaller one on z = [user part, length of the item part].
    - Its mean and variance are then linear in the products of z's entries, so scoring streams once through
      `table`, a float32 copy of the packed coefficients.
    - A model that has never learned is scored from its prior. It gets a slot at its first update.

    Where contexts do not split, z is the whole context. `table` is brought up to date when it is read.
    """

    stored: ClassVar = {"n_slots": "n_slots", "slot_of": "slot_of", "item_in": "item_in"}
    models: Models
    table: Table
    stale: np.ndarray
    changed: np.ndarray

    def __init__(self, problem: Problem, mix: np.ndarray, penalty: float) -> None:
        shape, splits = (len(mix), problem.n_items), problem.item_context is not None
        size = problem.user_context_width + splits
        require_memory(math.prod(shape) * size * (11 * size + 17), "the agent's item models")
        self.mix, self.penalty, self.unmixed = mix, float(penalty), np.array_equal(mix, np.eye(problem.n_objectives))
        self.splits, self.distinct = splits, (mix[:1] if (mix == mix[0]).all() else mix).astype(np.float32)
        self.lengths = np.ones(shape)
        if problem.item_context is not None:
            self.lengths = np.ascontiguousarray(np.linalg.norm(mix @ problem.item_context, axis=-1).T)
        self.n_slots = np.zeros(len(mix), np.int64)
        self.slot_of, self.item_in = np.full(shape, -1, np.int32), np.zeros(shape, np.uint32)
        # By slot:
        self.inverse, self.theta = np.zeros((*shape, size, size)), np.zeros((*shape, size))
        self.columns = blank_columns(*shape, size, splits)
        self._link()

    def optimistic(self, context: np.ndarray, alpha: float, items: np.ndarray | None = None) -> np.ndarray:
        """(G, n) float32: x' theta + alpha * sqrt(x' M^-1 x), for what `context_in` gave. `items` ascend."""
        n_items = self.lengths.shape[1]
        if items is not None and len(items) * GATHER_COST <= n_items:
            table = table_of(self.models, items, len(items) if self.splits else TILE)
            return self._score(table, context if self.splits else context[items], alpha)
        (stale,) = self.stale.nonzero()
        refresh(self.models, self.columns, stale)
        self.stale[stale] = False
        scores = self._score(self.table, context, alpha)
        return scores if items is None or len(items) == n_items else scores.take(items, axis=1)

    def parts(self, context: np.ndarray) -> np.ndarray:
        """Each group's context: (G, width) the user's part, or (n, G, width) with one G where all are alike."""
        if self.splits:
            return context if self.unmixed else self.mix @ context
        contexts = np.asarray(context, np.float32)
        return contexts if self.unmixed else _mix(self.distinct, contexts)

    def update(self, context: np.ndarray, slate: np.ndarray, targets: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Update group g's model of item `slate[k]` with `targets[k, g]`, wherever `chosen[k, g]` or `chosen[k]`.

        Returns the (K, G) residuals from before the update.
        """
        errors = np.empty(targets.shape)
        self.n_learned = _update(
            self.models,
            self.n_slots,
            self.item_in,
            self.stale,
            self.changed,
            self.mix,
            context,
            slate,
            targets,
            chosen,
            errors,
            np.empty((2, self.theta.shape[2])),
        )
        return errors

    def dump(self) -> Arrays:
        used = self.n_slots.max()
        return super().dump() | {"inverse": self.inverse[:, :used], "theta": self.theta[:, :used]}

    def read(self, saved: Saved) -> dict[str, Any]:
        values, (n_groups, n_items, size) = super().read(saved), self.theta.shape
        saved.require_below("n_slots", values["n_slots"], n_items + 1)
        saved.require_below("item_in", values["item_in"], n_items)
        for n_slots, slot_of, item_in in zip(values["n_slots"], values["slot_of"], values["item_in"], strict=True):
            paired = np.array_equal(slot_of[item_in[:n_slots]], np.arange(n_slots))
            saved.require(paired and np.count_nonzero(slot_of >= 0) == n_slots, "slot_of", "disagrees with item_in")
        shape = (n_groups, values["n_slots"].max(), size)
        values["inverse"] = saved.take("inverse", np.float64, (*shape, size))
        return values | {"theta": saved.take("theta", np.float64, shape)}

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self.inverse, self.theta, used = np.zeros(self.inverse.shape), np.zeros(self.theta.shape), self.n_slots.max()
        self.inverse[:, :used], self.theta[:, :used] = values["inverse"], values["theta"]
        self._link()

    def _score(self, table: Table, context: np.ndarray, alpha: float) -> np.ndarray:
        return (score_for_user if self.splits else score_each)(table, self.parts(context), alpha)

    def _link(self) -> None:
        """Make what is derived from the stored arrays."""
        size = self.theta.shape[2]
        prior, triangle = np.eye(size) / self.penalty, np.flatnonzero(np.tri(size)).astype(np.uint32)
        self.models = Models(self.inverse, self.theta, self.slot_of, self.lengths, prior, triangle)
        self.table = Table(self.columns, self.n_slots, self.item_in, self.lengths, prior)
        self.n_learned = int(self.n_slots.sum())
        self.stale = self.slot_of.ravel() >= 0  # the models that `table` must copy again
        self.changed = np.ones(self.slot_of.shape, bool)  # the same for a `Screen`, which clears it


@vector_kernel
def _mix(weights: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """weights @ contexts, for which NumPy would call BLAS once for each item."""
    mixed = np.zeros((len(contexts), len(weights), contexts.shape[2]), np.float32)
    for item in range(len(contexts)):
        for group in range(len(weights)):
            for i in range(weights.shape[1]):
                weight = weights[group, i]
                for j in range(contexts.shape[2]):
                    mixed[item, group, j] += weight * contexts[item, i, j]
    return mixed


@in_place
@kernel
def _update(
    models: Models,
    n_slots: np.ndarray,
    item_in: np.ndarray,
    stale: np.ndarray,
    changed: np.ndarray,
    mix: np.ndarray,
    context: np.ndarray,
    slate: np.ndarray,
    targets: np.ndarray,
    chosen: np.ndarray,
    errors: np.ndarray,
    room: np.ndarray,
) -> int:
    """Returns how many models have a slot. `room` is scratch."""
    inverse, theta, slot_of, prior = models.inverse, models.theta, models.slot_of, models.prior
    z, scratch, n_learned = room[0], room[1], 0
    for group in range(len(theta)):
        for k in range(len(slate)):
            errors[k, group] = targets[k, group]
            if not (chosen[k] if chosen.ndim == 1 else chosen[k, group]):
                continue
            item, slot = slate[k], slot_of[group, slate[k]]
            if slot < 0:
                slot = slot_of[group, item] = n_slots[group]
                n_slots[group], item_in[group, slot] = slot + 1, item
                for i in range(len(z)):
                    inverse[group, slot, i, i] = prior[i, i]
            z[-1] = models.lengths[group, item]
            for j in range(context.shape[-1]):
                z[j] = 0
            for i in range(mix.shape[1]):
                for j in range(context.shape[-1] if mix[group, i] else 0):
                    z[j] += mix[group, i] * (context[i, j] if context.ndim == 2 else context[item, i, j])
            errors[k, group] -= dot(z, theta[group, slot])
            newton_step(inverse[group, slot], theta[group, slot], z, 1.0, errors[k, group], scratch)
            stale[group * slot_of.shape[1] + item] = changed[group, item] = True
        n_learned += n_slots[group]
    return n_learned
