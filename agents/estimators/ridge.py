"""A ridge regression per item, with an upper confidence bound: the core of MOU-UCB and the LinUCBs."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.estimators.algebra import dot, newton_step, weighted_rows
from mocrb.agents.estimators.instructions import prefetch
from mocrb.agents.estimators.ridge_table import (
    TILE,
    Models,
    Scoring,
    blank_table,
    narrowed,
    refresh,
    score_each,
    score_for_user,
)
from mocrb.agents.estimators.rough_table import Rough, blank_rough, outdate
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import kernel, vector_kernel
from mocrb.limits import require_memory
from mocrb.options import Options, option
from mocrb.storage import Arrays

GATHERING = 24  # reading one item's model costs as much as scoring so many in a row
# `rough` holds every model, learned or not, and leaves a few items for each rank to be scored again. So it pays from
# this many entries, this share of the models learned, and this many items for each rank.
SCREENING = 500_000, 0.9, 100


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

    Where contexts do not split, z is the whole context. `table` and `rough` catch up when they are read.
    """

    stored: ClassVar = {"n_slots": "n_slots", "slot_of": "slot_of", "item_in": "item_in"}
    models: Models
    scoring: Scoring
    rough: Rough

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
        self.table = blank_table(*shape, size, splits)
        entries, share, items_per_rank = SCREENING
        pays = self.table.size >= entries and problem.n_items >= items_per_rank * problem.slate_size
        self.least_screened = share * math.prod(shape) if pays else math.inf
        self._gather()

    def optimistic(self, context: np.ndarray, alpha: float, items: np.ndarray | None = None) -> np.ndarray:
        """(G, n) float32: x' theta + alpha * sqrt(x' M^-1 x), for what `context_in` gave. `items` ascend."""
        n_items = self.lengths.shape[1]
        if items is not None and len(items) * GATHERING <= n_items:
            scoring = narrowed(self.models, items, len(items) if self.splits else TILE)
            return self._score(scoring, context if self.splits else context[items], alpha)
        (stale,) = self.stale.nonzero()
        refresh(self.models, self.table, stale)
        self.stale[stale] = False
        scores = self._score(self.scoring, context, alpha)
        return scores if items is None or len(items) == n_items else scores.take(items, axis=1)

    def parts(self, context: np.ndarray) -> np.ndarray:
        """Each group's context: (G, width) the user's part, or (n, G, width) with one G where all are alike."""
        if self.splits:
            return context if self.unmixed else self.mix @ context
        contexts = np.asarray(context, np.float32)
        return contexts if self.unmixed else _mix(self.distinct, contexts)

    def update(self, context: np.ndarray, slate: np.ndarray, targets: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Teach group g's model of item `slate[k]` the value `targets[k, g]`, wherever `chosen[k, g]` or `chosen[k]`.

        Returns (K, G) the targets less what those models had predicted.
        """
        errors = np.empty(targets.shape)
        n_learned = _update(self.models, self.changing, self.mix, context, slate, targets, chosen, errors)
        self.is_worth_screening = n_learned >= self.least_screened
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
        self._gather()

    def _score(self, scoring: Scoring, context: np.ndarray, alpha: float) -> np.ndarray:
        return (score_for_user if self.splits else score_each)(scoring, self.parts(context), alpha)

    def _gather(self) -> None:
        size = self.theta.shape[2]
        prior, triangle = np.eye(size) / self.penalty, np.flatnonzero(np.tri(size)).astype(np.uint32)
        self.models = self.inverse, self.theta, self.slot_of, self.lengths, prior, triangle
        self.scoring = self.table, self.n_slots, self.item_in, self.lengths, prior
        self.stale = self.slot_of.ravel() >= 0
        self.rough = blank_rough(*self.theta.shape)
        self.changing = self.n_slots, self.item_in, self.stale, self.rough[2]
        self.is_worth_screening = self.n_slots.sum() >= self.least_screened


@vector_kernel
def _mix(weights: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """weights @ contexts, which NumPy works out with a call of BLAS for each item."""
    mixed = np.zeros((len(contexts), len(weights), contexts.shape[2]), np.float32)
    for item in range(len(contexts)):
        for group in range(len(weights)):
            for i in range(weights.shape[1]):
                weight = weights[group, i]
                for j in range(contexts.shape[2]):
                    mixed[item, group, j] += weight * contexts[item, i, j]
    return mixed


@vector_kernel
def precisely(models: Any, parts: np.ndarray, alpha: float, items: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The columns `items` of `rough`, worked out from the models themselves wherever they are above -inf.

    It has no columns if a pass over the table would be faster.
    """
    inverse, theta, slot_of, lengths, prior, _ = models
    n_wanted, z, solved = 0, np.empty(len(prior)), np.empty(len(prior))
    for group in range(len(theta)):
        for item in items:
            if rough[group, item] > -np.inf and n_wanted * GATHERING <= rough.size:
                n_wanted += 1
                prefetch(inverse[group, max(slot_of[group, item], 0)])
                prefetch(theta[group, max(slot_of[group, item], 0)])
    estimates = np.empty((len(theta), len(items) if n_wanted * GATHERING <= rough.size else 0), np.float32)
    for group in range(len(theta)):
        for n in range(estimates.shape[1]):
            item, estimates[group, n] = items[n], -np.inf
            if rough[group, item] > -np.inf:
                slot, z[-1] = slot_of[group, item], lengths[group, item]
                for i in range(parts.shape[-1]):
                    z[i] = parts[group, i] if parts.ndim == 2 else parts[item, min(group, parts.shape[1] - 1), i]
                weighted_rows(inverse[group, slot] if slot >= 0 else prior, z, solved)
                mean = dot(theta[group, slot], z) if slot >= 0 else 0.0
                estimates[group, n] = mean + alpha * math.sqrt(max(dot(solved, z), 0.0))
    return estimates


@kernel
def _update(
    models: Any,
    changing: Any,
    mix: np.ndarray,
    context: np.ndarray,
    slate: np.ndarray,
    targets: np.ndarray,
    chosen: np.ndarray,
    errors: np.ndarray,
) -> int:
    """Returns how many models have now learned."""
    (inverse, theta, slot_of, lengths, prior, _), (n_slots, item_in, stale, roughly_stale) = models, changing
    z, scratch, n_learned = np.empty(len(prior)), np.empty(len(prior)), 0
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
            z[-1] = lengths[group, item]
            for j in range(context.shape[-1]):
                z[j] = 0
            for i in range(mix.shape[1]):
                for j in range(context.shape[-1] if mix[group, i] else 0):
                    z[j] += mix[group, i] * (context[i, j] if context.ndim == 2 else context[item, i, j])
            errors[k, group] -= dot(z, theta[group, slot])
            newton_step(inverse[group, slot], theta[group, slot], z, 1.0, errors[k, group], scratch)
            stale[group * slot_of.shape[1] + item] = True
            outdate(roughly_stale, group, item)
        n_learned += n_slots[group]
    return n_learned
