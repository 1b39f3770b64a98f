"""What MOU-UCB and Ranked-LinUCB share: each rank's scores come from `ItemRidge`'s optimistic estimates."""

from typing import Any

import numpy as np

from mocrb import Observation
from mocrb.agents.built_in import BuiltIn
from mocrb.agents.checks import available_in, best_among, context_in, offer_in
from mocrb.agents.estimators.ridge import GATHERING, ItemRidge, RidgeSettings, precisely
from mocrb.agents.estimators.rough_table import roughly
from mocrb.agents.paper.utility import Belief, utilities
from mocrb.choosing import count_marked
from mocrb.kernel import kernel
from mocrb.screening import contenders, fill_clearly


class RidgeRanking(BuiltIn):
    """Rank k goes by the ridge's group k, or by a user's utility over all its groups."""

    settings: RidgeSettings
    ridge: ItemRidge

    def scores(self, obs: Observation) -> np.ndarray:
        estimates = self.ridge.optimistic(context_in(obs, self.problem), self.settings.alpha)
        scores, rows, _ = utilities(estimates, self._belief(obs))
        return scores[rows]

    def act(self, obs: Observation) -> np.ndarray:
        if type(self).scores is not RidgeRanking.scores:  # someone's subclass ranks in its own way
            return super().act(obs)
        problem, ridge, alpha = self.problem, self.ridge, self.settings.alpha
        context, belief, available = context_in(obs, problem), self._belief(obs), available_in(obs, problem)
        offer = None
        if alpha and ridge.is_worth_screening and count_marked(available) * GATHERING > len(available):
            slate = np.empty(problem.slate_size, np.int64)
            found = _screen(ridge.models, ridge.rough, ridge.parts(context), alpha, belief, available, slate)
            if found is None:
                self.rng.random(len(slate))  # the draws that settle ties, so that no later list changes
                return slate
            if len(found) >= len(slate):
                offer = found, available[found]
        items, available = offer or offer_in(obs, problem)
        scores, rows, _ = utilities(ridge.optimistic(context, alpha, items), belief)
        return best_among(self, scores, items, available, rows)

    def _belief(self, obs: Observation) -> Belief | None:
        return None


@kernel
def _screen(
    models: Any, rough: Any, parts: np.ndarray, alpha: float, belief: Any, available: np.ndarray, slate: np.ndarray
) -> np.ndarray | None:
    """Fill `slate`. Where that is too close to call, returns the items that could be in it."""
    estimates, doubts = roughly(models, rough, parts, alpha)
    scores, rows, slope = utilities(estimates, belief)
    items = contenders(scores, rows, slope, doubts, available)
    scores, rows, slope = utilities(precisely(models, parts, alpha, items, estimates), belief)
    return None if scores.shape[1] >= len(slate) and fill_clearly(scores, rows, slope, items, slate) else items
