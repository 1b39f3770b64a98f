"""`collaborative`, fitted on a whole table: every user and item can be ranked, and every rating is known."""

import dataclasses

import numpy as np

from mocrb import Problem
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.collaborative.calibration import calibrate
from mocrb.agents.collaborative.folds import cutoffs
from mocrb.problem import Scaling
from mocrb.ratings import Ratings
from mocrb.ratings.features import contexts
from mocrb.ratings.features.dataset import rows_of
from mocrb.ratings.split import Split
from mocrb.ratings.table import Attributes
from mocrb.threads import one_blas_thread

PAGE_LENGTH = 10  # unless `rank` is told another


def fit_agent(ratings: Ratings) -> Collaborative:
    problem = whole_problem(ratings)
    agent = Collaborative(problem, seed=0, extended=True, dated=bool(cutoffs(problem.history)))
    with one_blas_thread():
        calibrate(agent.model)
    agent.model.fit()  # no visitor should wait for that
    return agent


def whole_problem(ratings: Ratings) -> Problem:
    """Its contexts are the attributes alone: the model reads all else from the ratings themselves."""
    n_users, n_items, n_objectives = len(ratings.user_ids), len(ratings.item_ids), len(ratings.objectives)
    split = Split.of(ratings, np.zeros(len(ratings), bool), np.ones(n_users, bool), np.ones(n_items, bool))
    user_context, user_scaling = _contexts(ratings.user_attributes, split.user_order, n_objectives)
    item_context, item_scaling = _contexts(ratings.item_attributes, split.item_order, n_objectives)
    if ratings.timestamps is None and ratings.dates is not None:  # they give only the order, which is all that counts
        ratings = dataclasses.replace(ratings, timestamps=ratings.dates.astype(float))
    return Problem(
        user_ids=tuple(ratings.user_ids[user] for user in split.user_order.tolist()),
        item_ids=tuple(ratings.item_ids[item] for item in split.item_order.tolist()),
        objectives=ratings.objectives,
        slate_size=min(PAGE_LENGTH, n_items),
        context_width=user_context.shape[-1] + item_context.shape[-1],
        user_context=user_context,
        item_context=item_context,
        history=rows_of(ratings, split, ~split.scored),
        user_scaling=user_scaling,
        item_scaling=item_scaling,
    )


def _contexts(attributes: Attributes | None, order: np.ndarray, n_objectives: int) -> tuple[np.ndarray, Scaling | None]:
    if not attributes:
        return np.empty((len(order), n_objectives, 0), np.float32), None
    names = attributes.names
    raw = np.broadcast_to(attributes.values[order, None], (len(order), n_objectives, len(names)))
    # At the size that they have in a benchmark's contexts, which the model's priors expect.
    width = 2 * len(contexts.EMBEDDING_NAMES + contexts.STATISTIC_NAMES) + len(names)
    scaling = dataclasses.replace(contexts.fit_scaling(raw, names, width), names=names, count_column=None)
    return scaling.apply(raw), scaling
