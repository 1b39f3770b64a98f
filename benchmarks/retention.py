"""The figures of docs/retention.md: `python -m benchmarks.retention [ROW...]`. All rows take 40 minutes of one core.

A learner trains with each of five seeds, and then meets new guests with learning off. A seed's guests are the same in
every row. Finished runs are kept in runs/retention, and the tables and the figure show all that are there.
"""

import itertools
import json
import sys
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO

from benchmarks.retention_rules import FixedBlend, PublicRule
from benchmarks.timing import table
from examples import sb3_retention, sb3_tradeoff
from mocrb.agents import make_agent
from mocrb.envs import CandidateView, episode_returns
from mocrb.envs.returns import EVALUATION_SEED
from mocrb.runner import metrics, run
from mocrb.runner.intervals import Estimate, margin
from mocrb.runner.report.style import Style
from mocrb.runner.sb3 import BatchVecEnv
from mocrb.runner.sweep.references import REFERENCES
from mocrb.runner.sweep.tuning import TUNING_SEEDS

RETENTION, TRADEOFF = "mocrb:RetentionRanking-v0", "mocrb:TradeoffRanking-v0"
OPTIONS = {"data": "tripadvisor", "observation": "compact"}
SEEDS, GUESTS, TRIALS, POINTS = 5, 1_000, 100_000, 10
FOLDER = Path("runs/retention")

Result = dict[str, Any]  # `score`, and for a learner its CPU `seconds` and its `curve` over `steps`


def score(env: gym.Env, act: Callable[[Any], Any], seed: int) -> Result:
    """The mean return of new guests; in the trade-off world, the CTR of one episode."""
    if env.unwrapped.world.returns:
        return {"score": episode_returns(env, act, GUESTS, EVALUATION_SEED + seed).mean()}
    options = env.unwrapped.options
    return {"score": episode_returns(env, act, 1, EVALUATION_SEED + seed)[0] / options.trials / options.slate_size}


def fixed(make: Callable[[gym.Env], Any], seed: int, world: str = RETENTION) -> Result:
    return score(env := gym.make(world, **OPTIONS), make(env).act, seed)


def learner(make: Callable[[gym.Env, int], Any], seed: int) -> Result:
    agent, started = make(env := gym.make(RETENTION, **OPTIONS), seed), time.process_time()
    record, edges = run(env, agent, trials=TRIALS, seed=seed), np.linspace(0, TRIALS, POINTS + 1, dtype=int).tolist()
    curve = [metrics(record, *each)["episode_return"] for each in itertools.pairwise(edges)]
    return {"seconds": time.process_time() - started, "steps": edges[1:], "curve": curve} | score(env, agent.act, seed)


def built_in(name: str, seed: int, **settings: Any) -> Result:
    return learner(lambda env, seed: make_agent(name, env.unwrapped.problem, seed, **settings), seed)


def stock_ppo(world: str, copies: int, steps: int, settings: dict[str, Any], seed: int) -> Result:
    """As in the examples. Copy n has the seed plus n, so the seeds lie far apart."""
    envs, started = BatchVecEnv(CandidateView(gym.make_vec(world, copies, **OPTIONS))), time.process_time()
    model, ended = PPO("MlpPolicy", envs, **settings, seed=1_000 * seed), []

    def note_episodes(now: dict[str, Any], _: Any) -> bool:
        ended.extend((model.num_timesteps, each["episode"]["r"]) for each in now["infos"] if "episode" in each)
        return True

    model.learn(steps, note_episodes)
    result, (at, returns) = {"seconds": time.process_time() - started}, np.array(ended).T
    if world == RETENTION:
        edges = np.linspace(0, steps, POINTS + 1).tolist()
        curve = [returns[(start < at) & (at <= stop)].mean() for start, stop in itertools.pairwise(edges)]
        result |= {"steps": edges[1:], "curve": curve}
    env = CandidateView(gym.make(world, **OPTIONS))
    return result | score(env, lambda obs: model.predict(obs, deterministic=True)[0], seed)


def fixed_weights(seed: int, lead: float) -> Result:
    """Through the same view as PPO: equal weights with twice the price's, plus `lead` times the user's own leads."""
    env, equal = CandidateView(gym.make(TRADEOFF, **OPTIONS), flat=False), np.array([1, 1, 1, 1, 1, 2, -2, 0]) / 6
    return score(env, lambda obs: equal + lead * np.pad(obs["user"][:6], (0, 2)), seed)


@cache
def tuned(rule: Any, *ranges: Iterable[float]) -> tuple[float, ...]:
    env = gym.make(RETENTION, **OPTIONS)

    def tried(settings: tuple[float, ...]) -> float:
        record = run(env, rule(env, *settings), trials=30_000, seed=TUNING_SEEDS[0], learn=hasattr(rule, "update"))
        return metrics(record, 10_000 * hasattr(rule, "update"))["episode_return"]

    print(rule.__name__, best := max(itertools.product(*ranges), key=tried), flush=True)
    return best


ROWS: dict[str, Callable[[int], Result]] = {
    "random": lambda seed: fixed(lambda env: make_agent("random", env.unwrapped.problem, seed), seed),
    "myopic oracle": partial(fixed, REFERENCES["myopic oracle"]),
    "slateq,gamma=0": partial(built_in, "slateq", gamma=0),
    "stock PPO": partial(stock_ppo, RETENTION, 256, 1_200_000, sb3_retention.SETTINGS),
    "tuned rule": partial(learner, lambda env, _: PublicRule(env, *tuned(PublicRule, (1, 2, 4, 8), (0, 1, 2)))),
    "slateq": partial(built_in, "slateq"),
    "best fixed blend": partial(
        fixed, lambda env: FixedBlend(env, *tuned(FixedBlend, (0.7, 1, 1.5, 3), (-0.5, 0, 0.5)))
    ),
    "planning oracle": partial(fixed, REFERENCES["planning oracle"]),
}
TRADEOFF_ROWS: dict[str, Callable[[int], Result]] = {
    "fixed weights": partial(fixed_weights, lead=0),
    "best common list": partial(fixed, REFERENCES["best common list"], world=TRADEOFF),
    "stock PPO, trade-off": partial(stock_ppo, TRADEOFF, 16, 480_000, sb3_tradeoff.SETTINGS),
    "weights from the leads": partial(fixed_weights, lead=3),
    "best possible": partial(fixed, REFERENCES["best possible"], world=TRADEOFF),
}


def path_of(row: str, seed: int) -> Path:
    return FOLDER / f"{row}, seed {seed}.json"


def finished(rows: Iterable[str]) -> dict[str, dict[str, np.ndarray]]:
    """By row and by field, the values of the seeds."""
    paths = {row: [path for seed in range(SEEDS) if (path := path_of(row, seed)).exists()] for row in rows}
    runs = {row: [json.loads(each.read_text()) for each in own] for row, own in paths.items() if own}
    return {row: {name: np.array([each[name] for each in own]) for name in own[0]} for row, own in runs.items()}


def print_scores(title: str, results: dict[str, dict[str, np.ndarray]], unit: str, digits: int) -> None:
    def cells(row: str, own: dict[str, np.ndarray]) -> list[Any]:
        ratios = own["score"] / results[unit]["score"][: len(own["score"])]
        seconds = own["seconds"].max() if "seconds" in own else ""
        means = Estimate.of(own["score"]).text(digits), Estimate.of(ratios).text(2)
        return [row, len(ratios), *means, f"{ratios.min():.2f}", seconds]

    if unit in results:
        header = ["", "seeds", "score", f"times {unit}", "in the worst seed", "most CPU seconds of training"]
        table(title, header, itertools.starmap(cells, results.items()))


def plot_curves(results: dict[str, dict[str, np.ndarray]]) -> None:
    learners = {row: own for row, own in results.items() if "curve" in own}
    with (style := Style({row: row for row in learners}, [])).figure(FOLDER / "retention") as figure:
        axes, lines = figure.subplots(), []
        for row, own in sorted(results.items(), key=lambda each: -each[1]["score"].mean()):
            if row in REFERENCES:
                lines.append((axes.axhline(own["score"].mean(), **style.lines[row] | {"marker": ""}), row))
            elif row in learners:
                steps, mean, half = own["steps"][0], own["curve"].mean(axis=0), margin(own["curve"])
                lines.append((axes.plot(steps, mean, **style.lines[row])[0], row))
                axes.fill_between(steps, mean - half, mean + half, color=style.lines[row]["color"], alpha=0.15, lw=0)
        axes.set(xscale="log", xlabel="visits in training", ylabel="revenue per guest (modelled)")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.grid()
        style.legend(figure, lines)


def main(asked: list[str]) -> None:
    if set(asked) - (rows := ROWS | TRADEOFF_ROWS).keys():
        sys.exit(f"the rows are: {'; '.join(rows)}")
    torch.set_num_threads(1)
    FOLDER.mkdir(parents=True, exist_ok=True)
    for row, seed in itertools.product(asked or rows, range(SEEDS)):
        if not path_of(row, seed).exists():
            path_of(row, seed).write_text(json.dumps(rows[row](seed)))
    print_scores("Revenue per MODELLED guest", finished(ROWS), "myopic oracle", 1)
    print_scores("CTR of MODELLED users in the trade-off world", finished(TRADEOFF_ROWS), "best common list", 4)
    if results := finished(ROWS):
        plot_curves(results)


if __name__ == "__main__":
    main(sys.argv[1:])
