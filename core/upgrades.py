"""Every upgrade of a stored format. Nothing else in mocrb knows what earlier releases wrote.

A step turns one version's arrays into the next's. It spells out what both held, so that it outlives changes to the
models. A change that only adds a feature block to `collaborative`, or weights to its logistic model, needs no step.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


def upgraded_file(kind: str, version: int, arrays: Arrays) -> Arrays:
    """The arrays of a file of that format, but for an agent's state, which has versions of its own."""
    return _FROM_FORMAT_1[kind](arrays) if version == 1 and kind in _FROM_FORMAT_1 else arrays


def upgraded_state(agent: Any, kind: str, state: Arrays) -> Arrays:
    """`agent` is the built-in agent called `kind`, or of a subclass. Format 1 stored no version, and is version 1."""
    for (name, version), step in _STATE_STEPS.items():
        if name == kind and np.array_equal(state.get("version", 1), version):
            state = step(agent, state) | {"version": np.array(version + 1)}
    return state


def own_attributes_of_format_1(state: Arrays, agent: Any, current: Mapping[str, Any], capture: Any) -> dict[str, Any]:
    """The layout of someone's own agent, whose `current` attributes are to be restored. Format 1 has an array each."""
    nodes = {}
    for name in [*current, *(each for each in state if each.isidentifier() and each not in vars(agent))]:
        like = current.get(name)
        if isinstance(like, np.random.Generator):
            nodes[name] = {"kind": "generator", "state": capture(json.loads(state[name].item()), name)}
        elif inner := [
            (key.removeprefix(f"{name}."), each) for key, each in state.items() if key.startswith(f"{name}.")
        ]:
            nodes[name] = {"kind": "agent", "state": inner}
        elif name in state or name in agent._start:
            array = state[name]
            if isinstance(like, np.ndarray) and like.size and like.shape != array.shape:
                raise ValueError(f"{name} has the shape {array.shape}, not {like.shape}")
            is_number = not array.ndim and not isinstance(like, np.ndarray)
            nodes[name] = array.item() if is_number else {"kind": "array", "value": array}
    return {"start": agent._start, "attributes": list(nodes.items()), "torch generator": None}


def _agent_from_1(arrays: Arrays) -> Arrays:
    """The column of the ratings' count was known by its name."""
    for side in ("user_scaling", "item_scaling"):
        if len(found := np.flatnonzero(arrays.get(f"{side}.names", np.array("")) == "log count")):
            arrays[f"{side}.count_column"] = np.array(found[0])
    return arrays


def _collaborative_from_1(agent: Any, state: Arrays) -> Arrays:
    """The clicks, the exposures, the click model, the ridge and all weights stay. The graph is fitted anew."""
    problem, history = agent.problem, agent.problem.history
    names = ["intercept", *(f"aspect {each}" for each in problem.objectives)]
    names += ["broad affinity", "fine affinity", "paths", "popularity", "popularity squared"]
    names += [f"context {number}" for number in range(state["odds.shared"].size - len(names))]
    users = np.flatnonzero(state["memory.counts"])
    weights, covariances = state["odds.users"][users, None], state["odds.user_covariances"][users]
    shown, revealed = int(state["aspects.n_first_showings"]) - 1, int(state["aspects.n_first_reveals"])
    # Exposures were under the decay of the day, and are now under a decay of 1.
    evidence, (items, seen) = state["habits.evidence"], state["memory.tables"]
    decay = (0, 0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2)[evidence.argmax() % 9]
    terms = np.ones(len(history)), history.liked, *history.aspects.T, *np.exp(5 * history.aspects.T)
    model = {
        **{f"ratings.{name}": getattr(history, name)[:0] for name in ("users", "items", "liked")},
        **{f"ratings.{name}": getattr(history, name)[:0].astype(float) for name in ("overall", "aspects")},
        "memory.tables": np.array([items, np.where(seen > 1, seen, seen.clip(0, 1) ** (1 / (decay or 1)))]),
        "odds.features": np.array(names),
        "odds.users": users,
        "odds.user_models": np.concatenate([weights, 0 * weights, covariances], axis=1),
        "odds.item_residuals": state["odds.items"],
        "odds.item_information": (1 / state["odds.item_variances"].clip(1e-12) - 0.4**-2).clip(0),
        "odds.drift": np.zeros(1),
        "browsing.evidence": evidence,
        "browsing.levels": np.ones(evidence.shape),
        "browsing.users": np.empty(0, np.int64),
        "browsing.user_evidence": np.empty((0, *evidence.shape), np.float32),
        "reveals": np.array([shown, revealed, shown, revealed * (revealed == shown)]),
        "aspects.totals": np.array(
            [np.bincount(history.items, each, problem.n_items)[: problem.n_items] for each in terms], float
        ),
        # That ridge learned what the history's means miss, so it stands alone only where there was no history.
        "aspects.ridge_lead": np.array([0.0 if len(history) else 1.0]),
    }
    kept = ("aspects.ridge.", "odds.shared", "graph.clicks", "graph.n_indexed", "memory.counts")
    model |= {name: each for name, each in state.items() if name.startswith(kept)}
    rest = {
        name: each
        for name, each in state.items()
        if not name.startswith(("aspects.", "graph.", "memory.", "habits.", "odds."))
    }
    return rest | {f"model.{name}": each for name, each in model.items()}


_RENAMED_IN_3 = {
    "aspects.ridge": "features.aspects.ridge",
    "graph.clicks": "interactions.clicks",
    "graph.n_indexed": "interactions.n_fitted",
    "graph.index.degrees": "features.popularity.fitted.degrees",
    **{f"graph.index.{name}": f"features.svd.fitted.{name}" for name in ("vectors", "scales")},
    **{f"graph.index.{name}": f"features.item_knn.fitted.{name}" for name in ("neighbours", "lifts")},
    **{f"graph.index.{name}": f"features.ease.fitted.{name}" for name in ("head", "weights")},
    "memory": "click_model.exposures",
    "browsing.users": "click_model.users",
    "odds.shared": "logistic.mean",
    "odds.shared_covariance": "logistic.covariance",
    "odds.users": "logistic.users",
    "odds.item_residuals": "logistic.item_residuals",
    "odds.item_information": "logistic.item_precisions",
    "ratings": "ratings",
}
_FEATURES_IN_3 = {"share who liked it": "like rate", "likeness of rewards": "reward similarity", "regression": "ease"}
_FEATURES_IN_3 |= {"broad affinity": "broad similarity", "fine affinity": "fine similarity", "paths": "neighbour lift"}


def _collaborative_from_2(agent: Any, state: Arrays) -> Arrays:
    """The same model, in blocks. Arrays whose rows had different meanings are split, and later ratings get no dates."""
    old, n = {name.removeprefix("model."): each for name, each in state.items()}, agent.problem.n_objectives
    model = {
        name.replace(before, after, 1): each
        for before, after in _RENAMED_IN_3.items()
        for name, each in old.items()
        if f"{name}.".startswith(f"{before}.")
    }
    names = np.array([_FEATURES_IN_3.get(name, name) for name in old["odds.features"].tolist()])
    totals, users = old["aspects.totals"], old["odds.user_models"]
    counted = "shown", "revealed", "misses", "revealed_misses"
    model |= {
        **{f"click_model.n_{name}": count for name, count in zip(counted, old["reveals"], strict=True)},
        **{
            f"features.{name}.is_fitted": np.array("graph.index.head" in old)
            for name in ("aspects", "svd", "item_knn", "ease", "popularity")
        },
        "features.aspects.means.counts": totals[0],
        "features.aspects.means.likes": totals[1],
        "features.aspects.means.sums": totals[2 : 2 + n].T,
        "features.aspects.means.exp_sums": totals[2 + n :].T,
        "features.aspects.ridge_lead": old["aspects.ridge_lead"][0],
        "click_model.log_likelihoods": old["browsing.evidence"].ravel(),
        "click_model.odds_scales": old["browsing.levels"].ravel(),
        "click_model.user_log_likelihoods": old["browsing.user_evidence"].reshape(-1, old["browsing.evidence"].size),
        "logistic.features": names,
        "logistic.user_features": names[: 1 + n],
        "logistic.user_mean": users[:, 0],
        "logistic.user_last_step": users[:, 1],
        "logistic.user_covariance": users[:, 2:],
        "logistic.drift": old["odds.drift"][0],
        "ratings.dated": np.zeros(len(old["ratings.users"]), bool),
        "ratings.timestamps": np.empty(0),
    }
    rest = {name: each for name, each in state.items() if not name.startswith("model.")}
    return rest | {f"model.{name}": each for name, each in model.items()}


def _collaborative_from_3(agent: Any, state: Arrays) -> Arrays:
    """Every click was shared, and had no time. A pair's exposure stands in for the showings that were passed over."""
    problem, clicks = agent.problem, state["model.interactions.clicks"]
    items, exposures = state["model.click_model.exposures.tables"]
    counts = np.bincount(problem.history.users, minlength=problem.n_users)[: problem.n_users]
    added: Arrays = {
        "click_model.exposures.tables": np.array([items, exposures, exposures * (exposures <= 1)]),
        "features.activity.is_fitted": state.get("model.features.activity.is_fitted", np.array(False)),
        "features.activity.mean": np.array(np.log1p(counts).mean()),
        "interactions.clicked": clicks,
        "interactions.times": np.zeros(len(clicks)),
        "trust.users": np.empty(0, np.int64),
        "trust.records": np.empty((0, 3)),
    }
    return state | {f"model.{name}": each for name, each in added.items()}


def _collaborative_from_4(agent: Any, state: Arrays) -> Arrays:
    """The mean rewards were always those of the history."""
    return state | {"model.features.aspects.means.pooled": np.zeros((3, agent.problem.n_objectives))}


def _shared_lints_from_1(agent: Any, state: Arrays) -> Arrays:
    """It had the features of version 2, without their names."""
    return state | {"features": agent.feature_names}


def _ppo_from_1(agent: Any, state: Arrays) -> Arrays:
    """Every click earned 1, and no episode began."""
    return state | {
        "click_values": np.ones(state["clicks"].shape, np.float32),
        "starts": np.zeros(len(state["clicks"]), bool),
    }


def _record_from_1(arrays: Arrays) -> Arrays:
    """What it lacks is unknown, as views that take no memory."""
    (trials, slate_size), n_objectives = arrays["slates"].shape, arrays["aspect_rewards"].shape[1]
    n_cutoffs = len({min(k, slate_size) for k in (1, 3, 5, 10, slate_size)})
    return {
        "rewards": np.broadcast_to(np.float32(np.nan), (trials, slate_size, n_objectives)),
        "ndcg": np.broadcast_to(np.nan, (trials, n_cutoffs)),
        "appraisal": np.broadcast_to(np.nan, (trials, 3)),
        "priorities": np.broadcast_to(np.int8(-1), trials),
        "propensities": np.empty((trials, 0)),
        "candidates": np.empty((trials, 0), np.uint8),
    } | arrays


_FROM_FORMAT_1 = {"agent": _agent_from_1, "record": _record_from_1}
_STATE_STEPS: dict[tuple[str, int], Callable[[Any, Arrays], Arrays]] = {
    ("collaborative", 1): _collaborative_from_1,
    ("collaborative", 2): _collaborative_from_2,
    ("collaborative", 3): _collaborative_from_3,
    ("collaborative", 4): _collaborative_from_4,
    ("ppo", 1): _ppo_from_1,
    ("shared-lints", 1): _shared_lints_from_1,
}
