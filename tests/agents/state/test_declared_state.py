"""What built-in agents store, and what they refuse."""

from pathlib import Path

import numpy as np
import pytest
from helpers import make, play, same_state, small_env

from mocrb import InputError
from mocrb.agents import AGENTS, Ranker, load_agent
from mocrb.agents.saving import read_agent

FORMAT_1 = Path(__file__).parents[2] / "stored/format-1"


def trained(name, trials=40):
    env = small_env(observation="compact")
    agent = make(name, env.unwrapped.problem)
    play(env, agent, trials)
    return agent


def damaged(state):
    yield state | {"stranger": np.zeros(1)}
    for name, array in state.items():
        if not name.endswith("version"):  # without one, it is format 1
            yield {key: each for key, each in state.items() if key != name}
        yield state | {name: array[..., None]}
        yield state | {name: np.zeros(array.shape, np.float16)}
        if array.ndim and array.shape[-1]:
            yield state | {name: array[..., :-1]}
        if array.dtype.kind == "f" and array.size:
            yield state | {name: array * np.nan}


@pytest.mark.parametrize("name", AGENTS)
def test_a_wrong_name_shape_type_or_value_is_refused_and_changes_nothing(name):
    agent, state = trained(name, 5), trained(name).state()
    for each in damaged(state):
        with pytest.raises(InputError):
            agent.restore(each)
    assert same_state(agent, trained(name, 5))


@pytest.mark.parametrize(
    ("name", "key"),
    [
        *(("mou-ucb", f"rewards.{key}") for key in ("n_slots", "slot_of", "item_in")),
        *(("popularity", f"visits.{key}") for key in ("counts", "tables")),
        *(("ease", key) for key in ("clicks", "n_fitted")),
        ("collaborative", "model.features.item_knn.fitted.neighbours"),
        *(("ppo", key) for key in ("slates", "n_waiting")),
    ],
)
@pytest.mark.parametrize("value", [-5, 10_000])
def test_an_index_out_of_range_never_reaches_a_kernel(name, key, value):
    agent = trained(name)
    array = agent.state()[key].copy()
    array.flat[0] = np.array(value).astype(array.dtype)
    with pytest.raises(InputError, match="damaged"):
        agent.restore(agent.state() | {key: array})


def test_weights_under_other_names_are_refused():
    agent = trained("shared-lints")
    with pytest.raises(InputError, match="features names other weights"):
        agent.restore(agent.state() | {"features": agent.state()["features"][::-1]})


def test_a_newer_version_is_refused():
    agent = trained("linucb")
    with pytest.raises(InputError, match=r"clicks\.version is from a newer mocrb"):
        agent.restore(agent.state() | {"clicks.version": np.array(2)})


@pytest.mark.parametrize(
    "path",
    sorted(set(FORMAT_1.glob("agents/*.npz")) - {FORMAT_1 / "agents/collaborative.npz"}),
    ids=lambda path: path.stem,
)
def test_every_array_of_format_1_survives_the_upgrade(path, tmp_path):
    load_agent(path).save(tmp_path / "again.npz")
    old, new = read_agent(path), load_agent(tmp_path / "again.npz")
    state = new.state()
    for name, array in old.state.items():
        if name == "visits.tables":  # each user's columns are now in the items' order
            array = array[:, np.lexsort((array[0], np.repeat(range(8), old.state["visits.counts"])))]
        assert np.array_equal(state[name], np.trim_zeros(array, "b") if name == "visits.counts" else array), name
    assert new.problem.item_scaling.names[new.problem.item_scaling.count_column] == "log count"


def test_a_ranker_of_format_1_still_owes_its_showings():
    ranker = Ranker.load(FORMAT_1 / "own/ranker.npz")  # it has shown the new item once
    assert ranker.agent._catalogue.quotas.tolist() == [0] * 40 + [9] and "new" in ranker.rank("ada").items
