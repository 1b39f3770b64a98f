"""The speed of everything that runs inside one process. Each ratio is taken within a round."""

import dataclasses
import itertools
import logging
import tempfile
from functools import partial
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks import peers
from benchmarks.timing import (
    ENV_ID,
    SHAPES,
    Player,
    Shape,
    Timer,
    interleaved,
    make_env,
    microseconds,
    player,
    ratings_of,
    span,
    table,
    timer,
)
from mocrb import Feedback, Problem
from mocrb.agents import AGENTS, Agent, make_agent
from mocrb.envs import FlatUserObservation, QueryAction
from mocrb.runner import run

LINEAR_ID, TRADEOFF_ID = "LinearUtilityRanking-v0", "TradeoffRanking-v0"
MANY = 100_000


def tradeoff_env(shape: Shape = SHAPES["paper"], **options: Any) -> gym.Env:
    return gym.make(TRADEOFF_ID, data=ratings_of(shape), observation="compact", **options)


def linear_env(n_items: int, **options: Any) -> gym.Env:
    return gym.make(LINEAR_ID, n_users=20, n_items=n_items, observation="compact", **options)


WORLDS = {"replay": make_env, "trade-off": tradeoff_env}


def pretrain(agent: Agent, obs: Any, slates: np.ndarray) -> Agent:
    """Show it (T, K) `slates`, with a click on one item in ten."""
    rng, shown = np.random.default_rng(0), np.ones(slates.shape[1], bool)
    for slate in slates:
        clicks = rng.random(len(slate)) < 0.1
        rewards = rng.random((len(slate), agent.problem.n_objectives)) * clicks[:, None]
        agent.update(obs, slate, Feedback(clicks, rewards, clicks, shown))
    return agent


def every_item_at_every_rank(problem: Problem) -> np.ndarray:
    return (np.arange(problem.n_items)[:, None] + np.arange(problem.slate_size)) % problem.n_items


def against_dense() -> None:
    dense, rewards = peers.DenseBaseline(make_env(observation="full").reset(seed=0)[0]["contexts"]), np.ones((10, 5))

    def dense_trial() -> None:
        dense.bounds()
        dense.update(np.arange(10), rewards)

    def unsplit(name: str) -> Timer:
        env = make_env(observation="full")
        problem = dataclasses.replace(env.unwrapped.problem, user_context=None, item_context=None)
        agent = pretrain(make_agent(name, problem, 0), env.reset(seed=0)[0], every_item_at_every_rank(problem))
        return timer(Player(env, agent).after(300).trial, 0.1)

    def row(name: str, target: int, ours: Timer) -> list[Any]:
        times, baseline = interleaved(ours, timer(dense_trial, 0.1), rounds=10)
        return [name, span(times), span(baseline), span(baseline / times), target]

    player("mou-ucb", make_env()).after(1_000)  # some kernels are compiled only once most items have been shown
    whole = row("`mou-ucb`", 30, partial(microseconds, player("mou-ucb", make_env()).after(1).trial, 1_000))
    rows = (row(f"`{name}`, unsplit contexts", 6, unsplit(name)) for name in ("mou-ucb", "linucb", "ranked-linucb"))
    header = ["a whole trial of", "µs", "the dense baseline's µs", "times as fast", "target"]
    table("Against dense NumPy", header, itertools.chain([whole], rows))


def against_peers() -> None:
    def row(name: str, world: str, peer: str, cls: type[Agent], **settings: Any) -> list[Any]:
        ours, env = player(name, WORLDS[world]()).after(3_000), WORLDS[world]()
        theirs = Player(env, cls(env.unwrapped.problem, 0, **settings))
        times, others = interleaved(partial(microseconds, ours.trial, 1_000), timer(theirs.trial, 0.2), rounds=5)
        return [f"`{name}`, {world}", peer, span(times), span(others), span(others / times)]

    rows = [
        row("collaborative", "replay", "Vowpal Wabbit's list mode", peers.VowpalWabbit),
        row("collaborative", "trade-off", "Vowpal Wabbit's list mode", peers.VowpalWabbit, **peers.FOR_TRADEOFFS),
        row("linucb", "replay", "mabwiser's LinUCB", peers.MabwiserLinUcb),
        row("linucb", "replay", "batched NumPy", peers.NumpyLinUcb),
    ]
    table(
        "Against other libraries (target 20 for `collaborative`)", ["", "peer", "µs", "its µs", "times as fast"], rows
    )


def stepper(env: Any, actions: Any) -> Timer:
    env.reset(seed=0)
    turns = itertools.cycle(actions)
    return timer(lambda: env.step(next(turns)))


def steps() -> None:
    (cartpole := gym.make("CartPole-v1")).reset(seed=0)
    unit = timer(lambda: cartpole.step(0)[2] and cartpole.reset())
    large = Shape(7_770, 18_750, 520_000)  # with its history, it has about MANY items
    envs = {
        "replay": make_env,
        "linear": partial(linear_env, 200),
        "linear, large": partial(linear_env, MANY),
        "linear, large, discovery": partial(linear_env, MANY, repeat_clicks=False),
        "trade-off": tradeoff_env,
        "trade-off, drift": partial(tradeoff_env, drift="slow"),
        "trade-off, large": partial(tradeoff_env, large, min_reviews=2, embeddings=False),
    }

    def row(name: str, env: gym.Env) -> list[Any]:
        n_items = env.unwrapped.problem.n_items
        times, units = interleaved(stepper(env, np.random.default_rng(0).integers(n_items, size=(5_000, 10))), unit)
        return [name, n_items, span(times), span(times / units)]

    header = ["world", "items", "µs", "CartPole steps (target 3)"]
    table("A step, with compact observations", header, (row(name, make()) for name, make in envs.items()))


def retention() -> None:
    """Each side shows valid lists, and starts a new episode where one ends."""

    def playing(env: Any, act: Any) -> Timer:
        last, is_single = [env.reset(seed=0)[0]], isinstance(env, gym.Env)

        def step() -> None:
            last[0], _, terminated, truncated, _ = env.step(act(last[0]))
            if is_single and (terminated or truncated):
                last[0] = env.reset()[0]

        return timer(step)

    def guests(make: Any, *arguments: Any) -> Timer:
        env = make("mocrb:RetentionRanking-v0", *arguments, data=ratings_of(Shape()))
        return playing(env, lambda obs: obs["candidates"][..., :3])

    times, units = interleaved(guests(gym.make), playing(gym.make("CartPole-v1"), lambda _: 0), rounds=15)
    rows = [["one environment, in CartPole steps (target 3)", span(times), span(times / units)]]
    for copies in (16, 64, 256):
        native, sync = interleaved(*(guests(gym.make_vec, copies, mode) for mode in (None, "sync")), rounds=15)
        rows.append([f"{copies} copies, times as fast as `SyncVectorEnv`", span(native), span(sync / native)])
    table("A step of `RetentionRanking-v0`", ["", "µs", "ratio"], rows)


def candidates() -> None:
    env, rng = linear_env(MANY), np.random.default_rng(0)
    everything, problem = env.reset(seed=0)[0], env.unwrapped.problem
    observations = [everything | {"available": (rng.permutation(MANY) < 100).astype(np.int8)} for _ in range(20)]

    def row(name: str) -> list[Any]:
        agent, turns = make_agent(name, problem, 0), itertools.cycle(observations)
        pretrain(agent, everything, rng.integers(MANY, size=(1_000, 10)))
        few, every = interleaved(timer(lambda: agent.act(next(turns))), timer(lambda: agent.act(everything)), rounds=5)
        return [f"`{name}`", span(few), span(every), span(few / every)]

    names = (name for name in AGENTS if name not in ("ease", "ppo"))  # their memory does not allow so many items
    header = ["", "µs among 100", "µs among all", "share (target 0.1)"]
    table(f"`act` with {MANY:,} items, after 1,000 trials", header, map(row, names))


def agents() -> None:
    envs = {size: partial(make_env, shape) for size, shape in SHAPES.items()} | {"trade-off": tradeoff_env}

    def row(name: str) -> list[Any]:
        if AGENTS[name].needs_torch:  # a round must take in some training
            times = {
                size: microseconds(player(name, envs[size]()).after(512).trial, 512) for size in ("paper", "trade-off")
            }
        else:
            sizes = (size for size in envs if (name, size) != ("ease", "10x"))  # its first fit takes minutes there
            times = {size: microseconds(player(name, envs[size]()).after(500).trial, 500) for size in sizes}
        return [f"`{name}`", *(times.get(size, "") for size in envs)]

    table("µs a whole trial, early in a run", ["agent", *envs], map(row, AGENTS))


def interfaces() -> None:
    logging.getLogger("mocrb").setLevel(logging.ERROR)  # it would say that the agent is not saved

    def through_the_runner() -> float:
        agent = make_agent("mou-ucb", (env := make_env(trials=5_000)).unwrapped.problem, 0)
        unsaved = SimpleNamespace(act=agent.act, update=agent.update)  # writing the agent's file is no trial
        with tempfile.TemporaryDirectory() as folder:
            return microseconds(lambda: run(env, unsaved, out=folder), 1) / 5_000

    def batch(env_id: str, mode: str) -> Timer:
        data = {} if env_id == LINEAR_ID else {"data": ratings_of(Shape())}
        return stepper(gym.make_vec(env_id, 64, mode, observation="compact", **data), [np.tile(np.arange(10), (64, 1))])

    def row(name: str, other: str, *timers: Timer) -> list[Any]:
        timers[0]()
        times, others = interleaved(*timers, rounds=3)
        return [name, span(times), other, span(times / others)]

    slates, compact = [np.arange(10)], "a compact step"
    plain = lambda: microseconds(player("mou-ucb", make_env()).trial, 5_000)  # noqa: E731
    queries = stepper(FlatUserObservation(QueryAction(make_env())), [np.ones(13)])
    rows = [
        row("`mou-ucb` through `run`, with its record and TensorBoard", "the plain loop", through_the_runner, plain),
        row(
            "a step with `contexts`",
            compact,
            stepper(make_env(observation="full"), slates),
            stepper(make_env(), slates),
        ),
        row("a step through `QueryAction`", compact, queries, stepper(make_env(), slates)),
    ]
    for env_id in (ENV_ID, LINEAR_ID, TRADEOFF_ID):
        timers = (batch(env_id, mode) for mode in ("vector_entry_point", "sync"))
        rows.append(row(f"a step of 64 `{env_id}`", "`SyncVectorEnv`", *timers))
    table("Other ways in", ["", "µs", "beside", "times as long"], rows)


def long_runs(trials: int = 1_000_000) -> None:
    def row(world: str) -> list[Any]:
        old, young = (player("collaborative", WORLDS[world](trials=2 * trials)).after(n) for n in (trials, 8_000))
        late, early = interleaved(*(partial(microseconds, each.trial, 400) for each in (old, young)), rounds=10)
        return [world, span(early), span(late), span(late / early)]

    header = ["world", "µs near trial 10,000", f"near trial {trials:,}", "times as long (target 1.1)"]
    table("`collaborative` in a long run", header, map(row, WORLDS))
