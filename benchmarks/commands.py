"""The wait for `train.py` and `evaluate.py`, and their memory, each in a fresh process."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.timing import SHAPES, Shape, process, ratings_of, table
from mocrb.agents import AGENTS


def write_csv(shape: Shape, folder: str) -> Path:
    ratings, path = ratings_of(shape), Path(folder, f"{shape.users}-{shape.aspects}.csv")
    columns = {"user": np.array(ratings.user_ids)[ratings.users], "item": np.array(ratings.item_ids)[ratings.items]}
    columns |= {"overall": ratings.overall} | dict(zip(ratings.objectives, ratings.aspects.T, strict=True))
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def start_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        first_trial = ("train.py", "--trials", 1, "--out")
        process(*first_trial, f"{folder}/warm-up")
        times = {
            '`python -c "import gymnasium"`': process("-c", "import gymnasium", repeats=7),
            "`train.py --help`": process("train.py", "--help", repeats=7),
            "`train.py --trials 1`, warm": process(*first_trial, f"{folder}/warm{{}}", repeats=7),
            "`train.py`, 10,000 trials, warm": process("train.py", "--out", f"{folder}/whole{{}}", repeats=3),
        }
        with patch.dict(os.environ, NUMBA_CACHE_DIR=f"{folder}/numba", MOCRB_CACHE_DIR=f"{folder}/cache"):
            times["`train.py --trials 1`, first ever: compiling and embedding"] = process(
                *first_trial, f"{folder}/cold"
            )
    unit = next(iter(times.values()))[0]
    table(
        "Start-up",
        ["", "seconds", "x the import", "GB"],
        ([name, each, each / unit, gb] for name, (each, gb) in times.items()),
    )


def command_lines() -> None:
    def rows(folder: str) -> Iterator[list[Any]]:
        for size, shape in SHAPES.items():
            data = ("--data", write_csv(shape, folder), "--slate-size", shape.slate_size)
            process("train.py", *data, "--trials", 1, "--out", f"{folder}/{size}-warm-up")
            compared = ("--agents", "mou-ucb", "collaborative", "--seeds", 2)
            trained = process("train.py", *data, "--out", f"{folder}/{size}-train")
            yield [size, *trained, process("evaluate.py", *data, *compared, "--out", f"{folder}/{size}-evaluate")[0]]

    with tempfile.TemporaryDirectory() as folder:
        table("From a CSV file", ["", "`train.py`, s", "its GB", "`evaluate.py`, 2 agents x 2 seeds, s"], rows(folder))
        data = ("--data", write_csv(SHAPES["10x"], folder))
        memory = (
            [name, process("train.py", "--agent", name, *data, "--out", f"{folder}/{name}")[1]]
            for name in AGENTS
            if name != "ppo"
        )
        table("Peak memory of `train.py` at ten times the paper's size", ["agent", "GB"], memory)


_STOCK_SB3 = """
import sys, gymnasium, stable_baselines3
from mocrb.envs import FlatUserObservation, QueryAction
env = gymnasium.make("TripAdvisorRanking-v0", data="simulated", observation="compact", trials=200)
getattr(stable_baselines3, sys.argv[1])("MlpPolicy", FlatUserObservation(QueryAction(env))).learn(2_048)
"""


def stock_sb3() -> None:
    rows = ([name, *process("-c", _STOCK_SB3, name)] for name in ("PPO", "A2C", "SAC"))
    table("Stock SB3 through `QueryAction`, 2,048 steps", ["", "seconds", "GB"], rows)


def two_cores() -> None:
    with tempfile.TemporaryDirectory() as folder:
        one, two = (process("evaluate.py", "--jobs", jobs, "--out", f"{folder}/{jobs}")[0] for jobs in (1, 2))
    table("`evaluate.py` with its defaults", ["seconds on one core", "on two", "ratio"], [[one, two, one / two]])


def large_tables() -> None:
    def row(scale: float) -> list[Any]:
        shape = Shape(*(round(scale * count) for count in SHAPES["paper"][:3]))
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, MOCRB_CACHE_DIR=folder):
            arguments = ("--data", write_csv(shape, folder), "--trials", 1, "--out", f"{folder}/run")
            return [len(ratings_of(shape)), *process("train.py", *arguments)]

    per_paper = len(ratings_of(SHAPES["paper"]))
    table("From a new file to the first trial", ["ratings", "seconds", "GB"], (row(n / per_paper) for n in (1e5, 1e6)))
