"""Agents by name, and from files."""

from pathlib import Path
from typing import Any

from mocrb import InputError, Problem
from mocrb.agents.base import Agent
from mocrb.agents.baselines.cascade_linucb import CascadeLinUcb
from mocrb.agents.baselines.ease import Ease
from mocrb.agents.baselines.linucb import LinUcb
from mocrb.agents.baselines.logit import HierarchicalLogit, PooledLogit
from mocrb.agents.baselines.moglb_ucb import MoglbUcb
from mocrb.agents.baselines.popularity import Popularity
from mocrb.agents.baselines.random import Random
from mocrb.agents.baselines.shared_lints import SharedLinTs
from mocrb.agents.baselines.svd import Svd
from mocrb.agents.baselines.user_logistic import UserLogistic
from mocrb.agents.built_in import BuiltIn
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.neural.neural_linear import NeuralLinear
from mocrb.agents.neural.ppo import Ppo
from mocrb.agents.neural.slateq import SlateQ
from mocrb.agents.paper.mou_ucb import CentredMouUcb, MouUcb
from mocrb.agents.paper.ranked_epsilon_greedy import RankedEpsilonGreedy
from mocrb.agents.paper.ranked_linucb import RankedLinUcb
from mocrb.agents.paper.ranked_pucb1 import RankedPucb1
from mocrb.agents.saving import SavedAgent, read_agent

_PAPER = (MouUcb, RankedLinUcb, RankedPucb1, RankedEpsilonGreedy)
_OTHERS = (CentredMouUcb, LinUcb, SharedLinTs, CascadeLinUcb, MoglbUcb, Popularity, Ease, Random, Collaborative)
_NEURAL = (NeuralLinear, Ppo)
_LATER = (UserLogistic, Svd, PooledLogit, HierarchicalLogit, SlateQ)
# An agent's place decides its look in figures, so a new one goes last.
AGENTS: dict[str, type[BuiltIn]] = {cls.name: cls for cls in (*_PAPER, *_OTHERS, *_NEURAL, *_LATER)}


def agent_class(name: str) -> type[Agent]:
    if name not in AGENTS:
        raise InputError(f"there is no agent {name!r}; choose from {', '.join(AGENTS)}")
    return AGENTS[name]


def make_agent(name: str, problem: Problem, seed: int | None = None, **settings: Any) -> Agent:
    """A new built-in agent.

    :param name: a key of `AGENTS`, such as "collaborative" or "mou-ucb".
    :param problem: the task, as `env.unwrapped.problem` gives it.
    :param seed: of the agent's own random stream. None takes one from the system.
    :param settings: that agent's settings, which `help(AGENTS[name])` lists with their defaults and ranges.
    :raises InputError: for an unknown name or setting, a value out of range, or a problem too large for the agent.
    """
    return agent_class(name)(problem, seed, **settings)


def load_agent(path: str | Path, cls: type[Agent] | None = None) -> Agent:
    """Open a saved agent, of this release or an earlier one. It goes on exactly as the original would.

    :param path: what `Agent.save` or `Ranker.save` wrote, or a run's folder.
    :param cls: the agent's class, if it is your own: a file never decides what is imported.
    :raises InputError: if the file is missing, damaged, from a newer release, or of another class.
    """
    return revive(read_agent(Path(path)), cls)


def revive(saved: SavedAgent, cls: type[Agent] | None = None) -> Agent:
    if cls is None and saved.name not in AGENTS:
        raise InputError(f"the saved agent is a {saved.name!r}, which is not built in; pass its class too")
    agent = (cls or AGENTS[saved.name])(saved.problem, 0, **saved.settings)
    if agent.name != saved.name:
        raise InputError(f"the saved agent is a {saved.name!r}, not a {agent.name!r}")
    try:
        agent.restore(saved.state)
    except InputError:
        raise
    except (KeyError, ValueError, IndexError, RuntimeError) as error:  # from someone's own `restore`
        raise InputError(f"the saved state is damaged, or does not fit a {agent.name!r} ({error})") from error
    agent.logs_learned, agent._catalogue = saved.logs_learned, saved.catalogue
    return agent
