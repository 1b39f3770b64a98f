"""What a visitor asks for, as a push on each item's logit."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from mocrb import InputError
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.collaborative.features.attributes import Attributes
from mocrb.agents.collaborative.model import CollaborativeModel
from mocrb.agents.live.catalogue import Catalogue
from mocrb.agents.live.newcomers import attribute_names
from mocrb.limits import as_float
from mocrb.problem import CLIP

# Logits at a weight of 1: per unit of an aspect's mean reward, and per standard deviation of an attribute.
PER_REWARD, PER_DEVIATION = 6.0, 1.0
MAX_WEIGHT = 1_000


def pushes(
    model: CollaborativeModel,
    catalogue: Catalogue,
    weights: Mapping[str, float],
    items: np.ndarray,
    offers: Offers | None,
) -> dict[str, np.ndarray]:
    """(n,) logits for each name in `weights`: a column of `offers`, an objective, or an attribute of the items."""
    problem, scaling = model.problem, model.problem.item_scaling
    attributes = {name.lower(): row for row, name in enumerate(attribute_names(problem))}
    objectives = {name.lower(): row for row, name in enumerate(() if problem.is_choice else problem.objectives)}
    offered = dict(zip(map(str.lower, offers.names), offers.values.T, strict=True)) if offers else {}
    columns, result = slice(None) if len(items) == problem.n_items else items, {}  # a slice is not copied
    means = model.aspects.means.of(columns) if objectives.keys() & weights else None
    for name, weight in weights.items():
        if name in offered:
            spread = offered[name] - offered[name][:1]  # from the first, so that equal values give exactly 0
            result[name] = weight * PER_DEVIATION * (spread - spread.mean()) / spread.std() if spread.any() else spread
        elif means is not None and name in objectives:
            row = objectives[name]
            result[name] = weight * PER_REWARD * (means[row] - model.aspects.means.prior.rewards[row])
        elif scaling and name in attributes:
            result[name] = (
                weight * PER_DEVIATION * scaling.divisor * model.block(Attributes).table[attributes[name], columns]
            )
        elif members := catalogue.rare.items_of(name):  # standardised as the model's categories are
            (flags := np.zeros(problem.n_items))[members] = 1
            result[name] = (
                weight * PER_DEVIATION * ((flags - flags.mean()) / (flags.std() or 1)).clip(-CLIP, CLIP)[columns]
            )
        elif name not in catalogue.weights:  # a standing weight may be of a column that only some requests have
            raise InputError(f"there is no {name!r} to weigh; there are {', '.join(offered | objectives | attributes)}")
    return result


def weights_of(weights: Any) -> dict[str, float]:
    if weights is None:
        return {}
    if not isinstance(weights, Mapping):
        raise InputError(f"weights must be a mapping, such as {{'location': 1}}, not {weights!r}")
    for name, weight in weights.items():
        if not isinstance(weight, numbers.Real) or not abs(as_float(weight)) <= MAX_WEIGHT:
            raise InputError(f"the weight of {name!r} must be a number from -{MAX_WEIGHT} to {MAX_WEIGHT}: {weight!r}")
    return {str(name).strip().lower(): float(weight) for name, weight in weights.items()}
