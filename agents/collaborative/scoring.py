"""From a visitor's features to the chances of clicks, in one kernel call. `CollaborativeModel` packs the tuples."""

import math
from typing import Any

import numpy as np

from mocrb.agents.collaborative.browsing import likeliest, revise
from mocrb.agents.collaborative.click_odds import most_optimism, to_optimistic_chances, weights_of
from mocrb.agents.collaborative.features import NEARNESS, parts_of, weighted
from mocrb.agents.collaborative.nearness import add_ceilings, nearness, profile_of
from mocrb.choosing import choose, count_marked, marked
from mocrb.kernel import kernel

ROUNDING = 0.01  # in logits; far more than float32 loses
LONGEST_SHORTLIST = 0.1  # of the items; to pick more out of the tables is slower than to score all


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
def best_of(inputs: Any, judge: Any, all_items: np.ndarray, available: np.ndarray, k: int, screens: bool) -> Any:
    """The k available items with the highest `chances_of`, the first of equals first; those; and if all were scored.

    If it `screens`, an item is left unscored where a ceiling on its logit is below what k others have reached.
    """
    graph, sources, (beliefs, doubts, (table, count), _), draws = inputs[0], inputs[1], judge, np.zeros(k)
    profile, items = profile_of(graph, sources, all_items), all_items
    if screens:
        parts, weights = parts_of(inputs, np.empty((0, 0), np.float32), items), weights_of(beliefs[0], beliefs[1])
        ceilings, residuals = weighted(parts, weights), beliefs[2]
        add_ceilings(graph, profile, weights[len(parts.stated) + NEARNESS :], ceilings)
        for item in range(len(items)):
            ceilings[item] += np.float32(residuals[item])

        promising, reached = np.zeros(len(items), np.int8), 0.99  # nearer to 1, unequal logits give equal chances
        for item in choose(ceilings.reshape(1, -1), available, draws):
            promising[item] = True
        for chance in chances_of(inputs, judge, marked(promising), profile):
            reached = min(reached, max(chance - 1e-6, 0.0))  # the logistic is no more exact than that
        optimism = most_optimism(beliefs, parts.aspects[-1], doubts)
        needed = np.float32(math.log(reached / (1 - reached)) - optimism - ROUNDING)
        for item in range(len(items)):
            promising[item] |= available[item] & (ceilings[item] >= needed)
        for column in range(count):  # the user's past can lift an item above its ceiling
            promising[int(table[0, column])] = available[int(table[0, column])]
        if count_marked(promising) <= LONGEST_SHORTLIST * len(items):
            items = marked(promising)
            available = available[items]

    chances = chances_of(inputs, judge, items, profile)
    places = choose(chances.reshape(1, -1), available, draws)
    return items[places], chances[places], len(items) == len(all_items)
