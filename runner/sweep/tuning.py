"""The same Optuna budget for each agent, on seeds that are never reported, and for a panel on other people."""

import dataclasses
import math
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocrb import InputError
from mocrb.runner.measures import metrics
from mocrb.runner.run_folder import file_name
from mocrb.runner.setup import Setup
from mocrb.runner.sweep.agent_spec import AgentSpec
from mocrb.runner.sweep.job import Failure, Job
from mocrb.runner.sweep.workers import Workers
from mocrb.runner.terminal import progress_bar
from mocrb.storage import read_json, write_json

TUNING_SEEDS = (1_000_000, 1_000_001)  # reported seeds count up from 0


def _path(key: str, folder: Path) -> Path:
    return folder / f"{file_name(key)}.json"


def _tried(key: str, folder: Path) -> list[dict[str, Any]]:
    return read_json(path, "tuning")["tried"] if (path := _path(key, folder)).exists() else []


def _distribution(setting: dataclasses.Field[Any]) -> Any:
    """Log-uniform over the setting's search range; uniform if that range itself reaches 0."""
    from optuna.distributions import FloatDistribution, IntDistribution

    kind = setting.metadata["kind"]
    if kind not in (int, float) or setting.metadata["many"]:
        raise InputError(f"{setting.name} has a search range, but only a setting of one number can be tuned")
    ends = [kind(each) for each in setting.metadata["search"]]
    return (IntDistribution if kind is int else FloatDistribution)(min(ends), max(ends), log=min(ends) > 0)


class Search:
    """One agent's search. It is seeded, so after a restart it asks again for what its file can answer."""

    def __init__(self, setup: Setup, spec: AgentSpec, folder: Path) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        free = [each for each in spec.fields if each.metadata.get("search") and each.name not in spec.settings]
        self.space = {each.name: _distribution(each) for each in free}
        self.setup, self.spec = setup.for_tuning, spec
        self.path, self.tried = _path(spec.key, folder), _tried(spec.key, folder)
        self.study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        self.defaults = {each.name: each.default for each in free}
        self.trial: Any = None

    def ask(self, number: int) -> dict[str, Any]:
        """The settings to try. The defaults come first; Optuna hears of them only if its space holds them."""
        if number == 0:
            if not all(
                x is not None and self.space[n].low <= x <= self.space[n].high for n, x in self.defaults.items()
            ):
                return self.defaults
            self.study.enqueue_trial(self.defaults)
        self.trial = self.study.ask(self.space)
        return self.trial.params

    def tell(self, ctr: float | None) -> None:
        """The score of the settings last asked for, or None if they failed."""
        from optuna.trial import TrialState

        if self.trial:
            self.study.tell(self.trial, ctr, TrialState.FAIL if ctr is None else None)

    def best(self) -> AgentSpec:
        scored = [each for each in self.tried if each["ctr"] is not None]
        return self.spec.given(max(scored, key=lambda each: each["ctr"])["settings"] if scored else {})


def tune(searches: Sequence[Search], budget: int, workers: Workers, progress: bool = False) -> list[AgentSpec]:
    """Each search's agent with the best of `budget` settings, by the world's headline. Chosen settings stay fixed."""
    with progress_bar("tuning", budget, progress) as show:
        for number in range(budget):
            asked = {search: search.ask(number) for search in searches if search.space}
            new = [search for search in asked if len(search.tried) <= number]
            jobs = [Job(s.setup, s.spec.given(asked[s]), seed) for s in new for seed in TUNING_SEEDS]
            scores = defaultdict(list)
            with workers.map(jobs) as outcomes:
                for job, outcome in outcomes:
                    score = math.nan if isinstance(outcome, Failure) else _score(metrics(outcome), job.setup)
                    scores[job.setup, job.spec.key].append(score)
            for search in new:
                ctr = math.fsum(scores[search.setup, search.spec.key]) / len(TUNING_SEEDS)
                search.tried.append({"settings": asked[search], "ctr": None if math.isnan(ctr) else ctr})
                write_json(search.path, "tuning", {"seeds": TUNING_SEEDS, "tried": search.tried})
            for search in asked:
                search.tell(search.tried[number]["ctr"])
            show(number + 1)
    return [search.best() for search in searches]


def _score(measured: dict[str, float], setup: Setup) -> float:
    """For CTR, its expectation has less noise, but someone's own environment does not give that."""
    if setup.world and setup.world.headline != "ctr":
        return measured[setup.world.headline]
    return measured["ctr" if math.isnan(measured["expected_ctr"]) else "expected_ctr"]


def has_scores(key: str, folder: Path) -> bool:
    return any(each["ctr"] is not None for each in _tried(key, folder))


def searched(key: str, folder: Path) -> list[str]:
    """The names of the agent's settings that tuning tried."""
    return list(dict.fromkeys(name for each in _tried(key, folder) for name in each["settings"]))


def forget_tuning(key: str, folder: Path) -> None:
    _path(key, folder).unlink(missing_ok=True)


def tuning_repeats(setup: Setup, spec: AgentSpec, workers: Workers, folder: Path) -> bool:
    """Whether the settings that `folder` holds for `spec` are tried again, and score the same."""
    if not (stored := _tried(spec.key, folder)):
        return True
    with tempfile.TemporaryDirectory() as scratch:
        tune([Search(setup, spec, Path(scratch))], len(stored), workers)
        again = _tried(spec.key, Path(scratch))
    return _rounded(again) == _rounded(stored)


def _rounded(tried: list[dict[str, Any]]) -> list[Any]:
    return [{name: f"{x or 0:.6g}" for name, x in (each["settings"] | {"": each["ctr"]}).items()} for each in tried]
