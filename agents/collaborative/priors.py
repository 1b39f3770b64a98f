"""The features of a click, and what is believed of their weights before any feedback."""

from typing import NamedTuple

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.click_odds import Priors, Spreads

PARTS = (
    *("aspects", "user-weights", "factors", "paths", "regression", "feedback-graph"),
    *("popularity", "activity", "contexts", "item-residuals", "memory", "habits"),
)


class Feature(NamedTuple):
    name: str  # in saved agents
    part: str  # in ablations and explanations
    mean: float
    spread: float


def describe_features(problem: Problem, n_contexts: int) -> list[Feature]:
    """In the order of the rows that `CollaborativeModel.features` gives."""
    return [
        Feature("intercept", "intercept", -4.5, 2.0),
        *(Feature(f"aspect {name}", "aspects", 2 / problem.n_objectives, 1.0) for name in problem.objectives),
        Feature("share who liked it", "aspects", 0.5, 0.3),
        Feature("stated utility", "user-weights", 10.0, 10.0),
        Feature("activity", "activity", 0.5, 0.5),
        Feature("likeness of rewards", "aspects", 0.3, 0.2),
        Feature("broad affinity", "factors", 0.3, 0.2),
        Feature("fine affinity", "factors", 0.25, 0.2),
        Feature("paths", "paths", 0.9, 0.7),
        Feature("regression", "regression", 0.5, 0.4),
        Feature("popularity", "popularity", 0.5, 0.3),
        Feature("popularity squared", "popularity", 0.05, 0.1),
        *(Feature(f"context {number}", "contexts", 0.0, 1.0) for number in range(n_contexts)),
    ]


def shared_priors(features: list[Feature], without: str) -> Priors:
    mean, spread = np.array([(each.mean, each.spread) if each.part != without else (0, 0) for each in features]).T
    return Priors(np.array([each.name for each in features]), mean, spread)


def newcomer_spreads(n_objectives: int, without: str, *, rewards_known: bool, stated: bool = False) -> Spreads:
    """A click can be put down to the user's own weights only where the rewards behind it, and a miss, are known."""
    aspect, item = (1.5 if stated else 5.0, 0.1) if rewards_known else (0.5, 0.2)
    user = np.array([0.3, *[aspect * (without != "aspects")] * n_objectives]) * (without != "user-weights")
    return Spreads.of(list(user), item * (without != "item-residuals"))


def item_attributes(problem: Problem) -> np.ndarray:
    """(W, A) the rows of the items' mean contexts that tell more than the history does.

    The embedding and the statistics in a table's contexts only summarise its history, so they are left out.
    """
    if problem.item_context is None:
        return np.empty((0, problem.n_items), np.float32)
    attributes = problem.item_context[..., problem.item_scaling.first_attribute if problem.item_scaling else 0 :]
    return np.ascontiguousarray(attributes.mean(axis=1).T, np.float32)
