"""Agents x seeds in one folder, which a killed sweep picks up again."""

import hashlib
import inspect
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import mocrb.ratings
from mocrb import InputError
from mocrb.runner.board import Board
from mocrb.runner.contestants import BEST_POSSIBLE, Contestant
from mocrb.runner.display import progress_bar
from mocrb.runner.folder import RUN_FILE, describe_env, file_name, versions
from mocrb.runner.measures import metrics, regret_curve
from mocrb.runner.record import RECORD_FILE, Record, load_record
from mocrb.runner.tuning import tune
from mocrb.runner.workers import Failure, Job, Workers
from mocrb.storage import read_json, write_json, write_text

SWEEP_FILE = "sweep.json"


@dataclass(frozen=True)
class Result:
    """What a report needs of one run."""

    metrics: dict[str, float]
    points: np.ndarray
    curves: dict[str, np.ndarray]  # cumulative, at `points`

    @classmethod
    def of(cls, record: Record) -> "Result":
        points = record.points
        ctr = record.clicks.sum(axis=1).cumsum()[points - 1] / points / record.clicks.shape[1]
        return cls(
            metrics(record), points, {"ctr": ctr, "regret": regret_curve(record)[points - 1], "cosine": record.cosines}
        )


@dataclass(frozen=True)
class Sweep:
    description: dict[str, Any]
    contestants: list[Contestant]  # as they ran, after any tuning
    results: dict[str, dict[int, Result]]  # by label and seed
    failures: list[str]


def describe_sweep(env: gymnasium.Env, contestants: Sequence[Contestant], budget: int) -> dict[str, Any]:
    """All that decides a run's result but its seed."""
    packages = (mocrb, mocrb.agents, mocrb.envs, mocrb.ratings)
    code = _digest([path for each in packages for path in sorted(Path(each.__path__[0]).glob("*.py"))])
    agents = {each.label: _describe_contestant(each) for each in contestants}
    return describe_env(env) | {"tune": budget, "versions": versions(), "code": code, "agents": agents}


def sweep(
    description: dict[str, Any],
    contestants: Sequence[Contestant],
    n_seeds: int,
    workers: Workers,
    out: Path,
    progress: bool = False,
) -> Sweep:
    """Run what `out` still lacks. The best possible list joins the contestants."""
    _register(description, out)
    if description["tune"]:
        contestants = tune(contestants, description["tune"], workers, out / "tuning", progress)
    contestants = [*contestants, BEST_POSSIBLE]
    results: dict[str, dict[int, Result]] = {each.label: {} for each in contestants}
    jobs, failures = [], []
    for job in (Job(each, seed) for each in contestants for seed in range(n_seeds)):
        try:
            results[job.contestant.label][job.seed] = Result.of(load_record(_folder(out, job) / RECORD_FILE))
        except InputError:  # absent or damaged
            jobs.append(job)

    with progress_bar("runs", len(jobs), progress) as show:
        for done, (job, outcome) in enumerate(workers.map(jobs), start=1):
            log = _folder(out, job) / "error.txt"
            if isinstance(outcome, Failure):
                write_text(log, outcome.details or outcome.message)
                failures.append(f"{job.contestant.label}, seed {job.seed}: {outcome.message}")
            else:
                log.unlink(missing_ok=True)
                _store(outcome, job, description, _folder(out, job))
                results[job.contestant.label][job.seed] = Result.of(outcome)
            show(done)
    ordered = {label: dict(sorted(runs.items())) for label, runs in results.items() if runs}
    return Sweep(description, contestants, ordered, sorted(failures))


def _folder(out: Path, job: Job) -> Path:
    return out / "runs" / file_name(job.contestant.label.replace(" ", "-")) / f"seed-{job.seed}"


def _store(record: Record, job: Job, shared: dict[str, Any], folder: Path) -> None:
    description = {name: shared[name] for name in ("env", "env_options", "checksum", "summary", "versions")}
    description |= {"agent": job.contestant.label, "settings": job.contestant.all_settings, "source": None}
    description |= {"seed": job.seed, "trials": record.length, "learn": job.contestant.learns}
    write_json(folder / RUN_FILE, "run", description)
    with closing(Board(folder, description)) as board:
        board.catch_up(record)
    record.save(folder / RECORD_FILE)  # last: it marks the run as finished


def _register(description: dict[str, Any], out: Path) -> None:
    """Note the settings in `out`, unless it holds runs with others. More agents and seeds may join."""
    agents = description["agents"]
    if (out / SWEEP_FILE).exists():
        earlier = read_json(out / SWEEP_FILE, "sweep")

        def flat(each: dict[str, Any]) -> dict[str, Any]:
            shared = {name: value for name, value in each.items() if name not in ("agents", "env_options", "summary")}
            return shared | each["env_options"] | {f"agent {label}": it for label, it in each["agents"].items()}

        then, now = flat(earlier), flat(description)
        if changed := [name for name in now if name in then and now[name] != then[name]]:
            raise InputError(f"{out} holds runs that differ in: {', '.join(changed)}. Name another folder")
        agents = earlier["agents"] | agents
    write_json(out / SWEEP_FILE, "sweep", description | {"agents": agents})


def _describe_contestant(contestant: Contestant) -> dict[str, Any]:
    described: dict[str, Any] = {"settings": contestant.all_settings, "chosen": sorted(contestant.settings)}
    if contestant.cls:
        described["code"] = _digest([Path(inspect.getfile(contestant.cls))])
    if contestant.saved:
        state = b"".join(array.tobytes() for array in contestant.saved.state.values())
        described["state"] = hashlib.sha256(state).hexdigest()[:16]
    return described


def _digest(paths: list[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
