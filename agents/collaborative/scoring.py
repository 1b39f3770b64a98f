"""From a visitor's features to the chances of clicks, in one kernel call. `CollaborativeModel` packs the tuples."""

import math
from typing import Any

import numpy as np

from mocrb.agents.collaborative.browsing import likeliest, revise
from mocrb.agents.collaborative.click_odds import most_optimism, to_optimistic_chances, weights_of
from mocrb.agents.collaborative.features import NEARNESS, parts_of, weighted
from mocrb.agents.collaborative.nearness import add_ceilings, nearness, profile_of
from mocrb.choosing import choose, marked
from mocrb.kernel import kernel

ROUNDING = 0.01  # in logits; far more than float32 loses
LONGEST_SHORTLIST = 0.15  # of the items; to pick more out of the tables is slower than to score all


@kernel
def chances_of(inputs: Any, judge: Any, items: np.ndarray, profile: Any) -> np.ndarray:
    """(n,) for the distinct, ascending items. `profile` is None, unless the caller has it already."""
    graph, sources, (beliefs, doubts, past, evidence) = inputs[0], inputs[1], judge
    near = nearness(graph, profile_of(graph, sources, items) if profile is None else profile, items)
    parts, (persistence, decay) = parts_of(inputs, near, items), likeliest(evidence)
    chances = weighted(parts, weights_of(beliefs[0], beliefs[1]))
    to_optimistic_chances(chances, beliefs, items, parts.aspects[-1], doubts)
    if persistence:
        revise(chances, items, len(items) == len(beliefs[2]), past, persistence, decay)
    return chances


@kernel
def best_of(inputs: Any, judge: Any, all_items: np.ndarray, available: np.ndarray, k: int) -> Any:
    """The k available items with the highest `chances_of`, the first of equals first, and those chances.

    Most items are never scored: a ceiling on their logits is below what k others have reached.
    """
    graph, sources, (beliefs, doubts, (table, count), _), draws = inputs[0], inputs[1], judge, np.zeros(k)
    profile, parts = profile_of(graph, sources, all_items), parts_of(inputs, np.empty((0, 0), np.float32), all_items)
    weights, residuals = weights_of(beliefs[0], beliefs[1]), beliefs[2]
    ceilings = weighted(parts, weights)  # but for nearness and optimism
    add_ceilings(graph, profile, weights[len(parts.stated) + NEARNESS :], ceilings)
    for item in range(len(ceilings)):
        ceilings[item] += np.float32(residuals[item])

    promising, reached = np.zeros(len(ceilings), np.int8), 0.99  # nearer to 1, unequal logits round to equal chances
    for item in choose(ceilings.reshape(1, -1), available, draws):
        promising[item] = True
    for chance in chances_of(inputs, judge, marked(promising), profile):
        reached = min(reached, max(chance - 1e-6, 0.0))  # the logistic is no more exact than that
    optimism = most_optimism(beliefs, parts.aspects[-1], doubts)
    needed = np.float32(math.log(reached / (1 - reached)) - optimism - ROUNDING)
    for item in range(len(ceilings)):
        promising[item] |= available[item] & (ceilings[item] >= needed)
    for column in range(count):  # the user's past can lift an item above its ceiling
        promising[int(table[0, column])] = available[int(table[0, column])]

    items = marked(promising)
    items = items if len(items) <= LONGEST_SHORTLIST * len(all_items) else all_items
    chances = chances_of(inputs, judge, items, profile)
    places = choose(chances.reshape(1, -1), available[items], draws)
    return items[places], chances[places]
