"""The rivals' tuned settings. `python -m benchmarks.tuning [SEARCH...]` finds them again, and rewrites tuned.json.

The searches take longer than all the runs that are reported, so what they chose is kept.
"""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

from mocrb.locations import data_dir
from mocrb.runner import compare

TUNED, TABLES = Path(__file__).with_name("tuned.json"), Path(f"{data_dir()}/tables")
REPLAY, TRADEOFF = {"data": "tripadvisor"}, {"env": "TradeoffRanking-v0", "data": "tripadvisor"}
LINEAR, CHOICES = {"env": "LinearUtilityRanking-v0"}, {"env": "ChoiceRanking-v0"}
PAPER = ["mou-ucb", "ranked-linucb", "ranked-pucb1", "ranked-epsilon-greedy"]
COLLABORATIVE_FILTERS = ["svd", "ease", "popularity"]
UTILITY_LEARNERS = ["user-logistic", "mou-ucb-centred", "shared-lints"]
VOWPAL_WABBIT, VOWPAL_WABBIT_ON_PANELS = "benchmarks.peers:VowpalWabbit", "benchmarks.choice_peers:VowpalWabbit"


class Search(NamedTuple):
    agents: list[str]
    options: dict[str, Any]
    tries: int = 20


SEARCHES = {
    "replay": Search([*COLLABORATIVE_FILTERS, *PAPER, "linucb"], REPLAY),
    "tradeoff": Search([*UTILITY_LEARNERS, "pooled-logit", *PAPER], TRADEOFF),
    "linear": Search([*PAPER, "mou-ucb-centred"], LINEAR),
    "monotone": Search([*PAPER, "mou-ucb-centred"], LINEAR | {"monotone": True}),
    "choices": Search([*UTILITY_LEARNERS, *PAPER, VOWPAL_WABBIT_ON_PANELS], CHOICES, 8),  # on simulated people
    "one guess": Search([*UTILITY_LEARNERS, "mou-ucb", VOWPAL_WABBIT_ON_PANELS], CHOICES | {"slate_size": 1}, 8),
    "opentable": Search(COLLABORATIVE_FILTERS, {"data": TABLES / "opentable.inter", "trials": 2000}),
    "itm": Search(COLLABORATIVE_FILTERS, {"data": TABLES / "itm.inter", "trials": 2000}),
    "yahoo": Search(COLLABORATIVE_FILTERS, {"data": TABLES / "yahoo13.inter"}, 10),
    "discovery": Search([*COLLABORATIVE_FILTERS, *PAPER], REPLAY | {"repeat_clicks": False}, 10),
}


def tuned(search: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """The agents of a search with their settings, as `compare` takes them."""
    return {name: (name, settings) for name, settings in json.loads(TUNED.read_text())[search].items()}


def tune(name: str) -> None:
    agents, options, tries = SEARCHES[name]
    results = compare(agents, seeds=1, tune=tries, out=f"runs/tuning/{name}", **options).set_index("agent")
    chosen = {agent: json.loads(results["settings"][agent]) for agent in agents}
    TUNED.write_text(json.dumps(json.loads(TUNED.read_text()) | {name: chosen}, indent=1) + "\n")


if __name__ == "__main__":
    if set(sys.argv[1:]) - set(SEARCHES):
        sys.exit(f"the searches are: {', '.join(SEARCHES)}")
    for each in sys.argv[1:] or SEARCHES:
        tune(each)
