"""What an observation says of the long term, as those of `RetentionRanking-v0` do. Elsewhere its keys are absent."""

import numpy as np

from mocrb import InputError, Observation, Problem


def is_return_visit(obs: Observation) -> bool:
    """Whether this visit follows the last one in the same episode."""
    return bool(obs.get("visit", 0))


def click_values(obs: Observation, problem: Problem) -> np.ndarray:
    """(A,) what a click on each item earns: the price of a candidate, or else 1."""
    values = np.ones(problem.n_items, np.float32)
    if "prices" in obs:
        try:
            values[obs["candidates"]] = obs["prices"]
        except (KeyError, IndexError, ValueError) as error:
            raise InputError("an observation with prices needs candidates: the indices of those items") from error
        if not np.isfinite(obs["prices"]).all():
            raise InputError("the observation's prices must be finite")
    return values
