"""A few numbers for each item, each near a unit scale, for learners that look at every candidate of a visit."""

import numpy as np

from mocrb.problem import Problem

MAX_WIDTH = 32


class RatingTotals:
    """An item's totals are (I + 1,): the sums of its ratings in each objective, and their count.

    Ratings are in standard deviations from the history's mean. Without a history, those are of uniform ratings.
    """

    def __init__(self, problem: Problem) -> None:
        history, n_items = problem.history, problem.n_items
        self.mean, self.deviation = np.array(0.5), np.array(12**-0.5)
        if len(history) > 1:
            self.mean, self.deviation = history.aspects.mean(axis=0), history.aspects.std(axis=0).clip(0.01)
        columns = (np.bincount(history.items, each, n_items)[:n_items] for each in self.of(history.aspects).T)
        self.of_history = np.column_stack(list(columns)).astype(np.float32)

    def of(self, ratings: np.ndarray) -> np.ndarray:
        """(..., I + 1) what each of (..., I) ratings adds to its item's totals."""
        totals = np.ones((*ratings.shape[:-1], ratings.shape[-1] + 1), np.float32)
        totals[..., :-1] = (ratings - self.mean) / self.deviation
        return totals


def rating_features(totals: np.ndarray) -> np.ndarray:
    """(..., I + 1) from totals: the mean in each objective, 0 without a rating, and half the log count."""
    features = totals / np.maximum(totals[..., -1:], 1)
    features[..., -1] = np.log1p(totals[..., -1]) / 2
    return features


def other_features(problem: Problem) -> np.ndarray:
    """(A, n) what `item_context` says beside ratings.

    From a table, that is the attributes. Otherwise it is all the contexts, or if those are more than `MAX_WIDTH`
    numbers, their mean over the objectives.
    """
    context, scaling = np.asarray(problem.item_context, np.float32), problem.item_scaling
    if scaling and scaling.count_column is not None:
        return context[:, 0, scaling.first_attribute :] * np.float32(scaling.divisor)
    return context.reshape(len(context), -1) if context[0].size <= MAX_WIDTH else context.mean(axis=1)
