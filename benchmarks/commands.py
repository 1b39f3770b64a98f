"""The wait for `train.py` and `evaluate.py`, and their memory, each in a fresh process."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import starmap
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.timing import ROOT, SHAPES, Shape, interleaved, process, ratings_of, span, table

RELEASE = "720a5f1"  # version 0.2.0
# The plain loop, which both versions run. It prints the CPU microseconds of a whole trial, once all items are learned.
TRIAL = """
import time, gymnasium as gym, mocrb, mocrb.agents
env = gym.make("mocrb:TripAdvisorRanking-v0", data="simulated", observation="compact")
agent, obs = mocrb.agents.make_agent("mou-ucb", env.unwrapped.problem, 0), env.reset(seed=0)[0]
for trials in (3_000, 7_000):
    start = time.process_time()
    for _ in range(trials):
        next_obs, *_, info = env.step(slate := agent.act(obs))
        agent.update(obs, slate, mocrb.Feedback.from_info(info))
        obs = next_obs
print(1e6 * (time.process_time() - start) / trials)
"""


def write_csv(shape: Shape, folder: str) -> Path:
    ratings, path = ratings_of(shape), Path(folder, f"{shape.users}-{shape.aspects}.csv")
    columns = {"user": np.array(ratings.user_ids)[ratings.users], "item": np.array(ratings.item_ids)[ratings.items]}
    columns |= {"overall": ratings.overall} | dict(zip(ratings.objectives, ratings.aspects.T, strict=True))
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def unpack_release(folder: Path) -> Path:
    """The release from this repository's history, with its `train.py` beside the package that it imports."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    (folder / "core").rename(folder / "mocrb")
    for part in ("ratings", "envs", "agents", "offline", "runner"):
        shutil.move(folder / part, folder / "mocrb")
    return folder


def beside_the_release() -> None:
    def first_run(root: Path) -> float:
        before = sum(os.times()[2:4])
        empty = tempfile.mkdtemp(dir=folder)
        with patch.dict(os.environ, NUMBA_CACHE_DIR=f"{empty}/numba", MOCRB_CACHE_DIR=f"{empty}/data"):
            process(root / "train.py", "--trials", 10_000, "--out", f"{empty}/run")
        return sum(os.times()[2:4]) - before

    def trial(root: Path) -> float:
        return float(subprocess.run([sys.executable, "-c", TRIAL], cwd=root, check=True, capture_output=True).stdout)

    def row(name: str, measure: Callable[[Path], float], rounds: int) -> list[str]:
        ours, released = interleaved(*(partial(measure, each) for each in roots), rounds=rounds)
        return [name, span(ours), span(released), span(ours / released)]

    with tempfile.TemporaryDirectory() as folder:
        roots = ROOT, unpack_release(Path(folder))
        rows = [("a first ever `train.py` of 10,000 trials, s", first_run, 3), ("a MOU-UCB trial, µs", trial, 7)]
        table(f"Beside the release {RELEASE}", ["CPU time", "now", "then", "ratio"], starmap(row, rows))


def command_lines() -> None:
    def row(size: str, folder: str) -> list[str | float]:
        data = ("train.py", "--data", write_csv(SHAPES[size], folder), "--out")
        starts = [process(*data, f"{folder}/{size}-{number}", "--trials", 1)[0] for number in range(2)]
        return [size, *starts, *process(*data, f"{folder}/{size}")]

    header = ["", "to the first trial, new file, s", "known file, s", "10,000 trials, s", "its GB"]
    with tempfile.TemporaryDirectory() as folder:
        process("train.py", "--trials", 1, "--out", f"{folder}/warm-up")
        table("`train.py` on a CSV file", header, (row(size, folder) for size in ("paper", "10x")))
