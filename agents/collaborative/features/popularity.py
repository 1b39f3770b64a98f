"""c = log(1 + the item's ratings and clicks), centred over the items that have any, and c squared."""

from typing import Any, ClassVar

import numpy as np

from mocrb.agents.collaborative.features.block import Feature, ItemTable


class Popularity(ItemTable):
    name = "popularity"
    features = (Feature("popularity", 0.5, 0.3), Feature("popularity squared", 0.05, 0.1))
    fitted: ClassVar = {"degrees": (np.float32, ())}

    def fit(self, graph: Any) -> None:
        self.degrees = graph.sum(axis=0)

    def prepare(self) -> None:
        problem, scaling = self.problem, self.problem.item_scaling
        counts = np.log1p(self.degrees[: problem.n_items])
        if not len(problem.history) and scaling and (column := scaling.count_column) is not None:
            # The history is withheld, but the contexts still hold each item's log(1 + ratings).
            standard = np.asarray(problem.item_context)[:, 0, column] * scaling.divisor
            earlier = scaling.mean[0, column] + standard / (scaling.weight[0, column] or 1)
            counts = np.log(np.exp(earlier) + np.expm1(counts))
        centred = counts - counts.sum() / max(np.count_nonzero(counts), 1)
        self.table = np.array([centred, centred**2], np.float32)
