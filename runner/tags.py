"""The metrics' names and descriptions in TensorBoard."""

import math
import re
from collections.abc import Mapping
from functools import cache

from mocrb.text import printable

_MEANINGS = {
    "ctr": "Click-through rate: clicks per shown item",
    "mrr": "Mean reciprocal rank: 1 / the rank of the first click, or 0 without one",
    "precision": "Precision: clicks in the top k, divided by k",
    "recall": "Recall: clicks in the top k, divided by the items that the user would click",
    "ndcg": "NDCG: the top k's discounted click probabilities, divided by those of the best list",
    "regret": "Regret: the expected clicks of the best lists minus those of the lists shown",
    "new_clicks": "Clicks that are the first for that user and item",
    "share_found": "The share of all clickable pairs of a user and an item that were clicked",
    "coverage": "The share of the items that were shown",
    "gini": "The Gini coefficient of exposure: 0 if all items were shown equally often",
    "cosine": "The cosine between a user's learned and true weights, as a mean over users",
    "expected_utility": "The listed items' utility to the visitor, in standard deviations above a random list",
    "pareto_regret": "Pareto regret: how far the listed items' mean rewards lie below the Pareto front",
    "hypervolume": "The hypervolume of the listed items' mean rewards",
    "episode_return": "The mean return of the episodes that ended",
    "episode_length": "The mean visits of the episodes that ended",
    "episodes": "The number of episodes that ended",
    "return": "This part of the vector return, as a mean over the episodes that ended",
    "clicks_per_rank": "The clicks at this rank",
    "aspect_reward": "The mean revealed reward of this aspect",
}


@cache
def spelled_out(metric: str) -> str:
    """TensorBoard's filter searches only the tags."""
    return re.sub("^r_at_", "recall_at_", re.sub("^p_at_", "precision_at_", metric))


def tagged(cumulative: Mapping[str, float], window: Mapping[str, float]) -> dict[str, float]:
    """The known values under their tags. Precision and recall also have groups of their own, to be found by name."""
    tags: dict[str, float] = {}
    for group, values in (("cumulative", cumulative), ("window", window)):
        tags |= {tag: each for name, each in values.items() if (tag := _tag(group, name)) and not math.isnan(each)}
    for name, each in cumulative.items():
        if (spelled := spelled_out(name)) != name and not math.isnan(each):
            tags[spelled.replace("_", "/", 1)] = each
    return tags


@cache
def _tag(group: str, metric: str) -> str | None:
    if metric.startswith("clicks_at_"):
        own = f"clicks_per_rank/{metric.removeprefix('clicks_at_'):0>2}"
    elif metric.startswith("reward_"):
        own = f"aspect_reward/{metric.removeprefix('reward_')}"
    else:
        return None if metric == "expected_ctr" else printable(f"{group}/{metric}")
    return printable(own) if group == "cumulative" else None


def meaning(name: str) -> str:
    """Of a tag of `tagged`, or of a sweep's curve. TensorBoard reads it as Markdown, so it has no user's text."""
    metric = spelled_out(re.sub("^(cumulative/|window[/_])", "", name))
    text = next((text for start, text in _MEANINGS.items() if metric.startswith(start)), "The world's own metric")
    return f"{text}. Over {'the last tenth of the run' if name.startswith('window') else 'all trials so far'}."
