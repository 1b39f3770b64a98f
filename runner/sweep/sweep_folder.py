"""A sweep's folder: what its runs share, each run's files, and whether more may join them."""

import dataclasses
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from mocrb import InputError
from mocrb.agents import AGENTS
from mocrb.locations import RECORD_FILE, RUN_FILE
from mocrb.runner import hparams, provenance
from mocrb.runner.own_code import digest
from mocrb.runner.provenance import Description
from mocrb.runner.record import Record, load_record
from mocrb.runner.run_folder import file_name
from mocrb.runner.setup import Setup
from mocrb.runner.sweep.agent_spec import REFERENCE_SPECS, AgentSpec, require_distinct
from mocrb.runner.sweep.grid import Setting
from mocrb.runner.sweep.job import Failure, Job, Outcome
from mocrb.runner.sweep.result import Sweep
from mocrb.runner.sweep.tuning import forget_tuning, has_scores, tuning_repeats
from mocrb.runner.sweep.workers import Workers
from mocrb.runner.tensorboard_log import TensorBoardLog
from mocrb.runner.terminal import progress_bar
from mocrb.storage import read_json, write_json, write_text
from mocrb.text import printable

SWEEP_FILE, ERROR_FILE, TUNING_FOLDER, SETTINGS_FOLDER = "sweep.json", "error.txt", "tuning", "settings"


def describe_sweep(setup: Setup, specs: Sequence[AgentSpec], budget: int) -> Description:
    """All that decides a run's result but its seed."""
    agents, labels = {each.key: _describe(each) for each in specs}, {e.key: e.label for e in specs if e.label}
    return setup.describe() | {"tune": budget, "agents": agents, "labels": labels}


def short_digest(asked: Iterable[Description]) -> str:
    """For a default folder's name. Labels decide no result, so a new label finds the same folder."""
    return digest(json.dumps([each | {"labels": None} for each in asked]).encode())[:8]


def _describe(spec: AgentSpec) -> Description:
    assert spec.cls
    state = spec.saved and digest(b"".join(array.tobytes() for array in spec.saved.state.values()))
    described: Description = {"settings": spec.all_settings, "chosen": sorted(spec.settings)}
    described |= {"state": state, "training_seed": spec.training_seed}
    return described | provenance.describe_own_code(spec.cls, spec.code)


def stored_sweeps(out: Path) -> list[Path]:
    """The folders in `out` that hold a setting each. Where nothing varied, that is `out` itself."""
    return [each.parent for each in (*out.glob(SWEEP_FILE), *sorted(out.glob(f"{SETTINGS_FOLDER}/*/{SWEEP_FILE}")))]


def find_folders(out: Path, asked: Mapping[Setting, Description]) -> list[SweepFolder]:
    """Stored work is known by what it is, not by its folder's name, so a grid may gain values and whole options.

    Each stored setting must be asked for again: the report covers the whole folder.
    """
    paths: dict[Setting, Path] = {}
    for path in (stored := stored_sweeps(out)):
        earlier = read_json(path / SWEEP_FILE, "sweep")
        del earlier["agents"]
        defaults = {each: provenance.defaults_of(getattr(each.setup.env.unwrapped, "options", None)) for each in asked}
        apart = {each: provenance.differences(earlier, asked[each], env_options=defaults[each]) for each in asked}
        nearest = min(asked, key=lambda each: (len(apart[each]), each in paths))
        provenance.require_same(f"the sweep in {path}", earlier, asked[nearest], env_options=defaults[nearest])
        paths.setdefault(nearest, path)
    for setting in (each for each in asked if each not in paths):
        name = file_name(setting.name.replace(", ", ",")) if setting.name else ""
        free = (out / SETTINGS_FOLDER / f"{name}{f'-{n}' * (n > 1)}" for n in itertools.count(1))
        paths[setting] = next(each for each in free if each not in stored) if name else out
    return [SweepFolder(paths[each], each) for each in asked]


def _without_pareto_measures(record: Record) -> Record:
    """The best lists are not best in these, so beside the agents' curves they would mislead."""
    appraisal = record.appraisal.copy()
    appraisal[:, 1:] = math.nan
    return dataclasses.replace(record, appraisal=appraisal)


class SweepFolder:
    """Of one setting, as `find_folders` gives it."""

    def __init__(self, path: Path, setting: Setting) -> None:
        self.path, self.setting, self.tuning = path, setting, path / TUNING_FOLDER

    def admit(self, now: Description, specs: Sequence[AgentSpec], workers: Workers, progress: bool) -> Description:
        """`now` with the earlier agents too, unless the rule of `provenance` refuses. It changes nothing."""
        agents, labels = now["agents"], now["labels"]
        if (self.path / SWEEP_FILE).exists():
            earlier = read_json(self.path / SWEEP_FILE, "sweep")
            listed, named = earlier.pop("agents"), {each.key: each for each in specs}
            labels = {key: each for key, each in earlier.get("labels", {}).items() if key not in named} | labels
            require_distinct(labels.get(key, key) for key in listed | agents)

            # An agent whose every run failed may be mended and named again: nothing of it could be mixed in.
            stored = {key: each for key, each in listed.items() if self._has_results(key)}
            both = [key for key in agents if key in stored]
            for key in both:
                settings = provenance.defaults_of(getattr(named[key].cls, "Settings", None))
                provenance.require_same(f"{key} in {self.path}", stored[key], agents[key], settings=settings)

            if provenance.code_is_same(earlier, now):
                to_check = [named[each] for each in both if not provenance.code_is_same(stored[each], agents[each])]
            else:
                to_check = [named.get(key) or self._built_in(key, each) for key, each in stored.items()]
                to_check += REFERENCE_SPECS
            self._play_again(to_check, workers, progress)
            agents = listed | agents if listed.keys() - agents.keys() else agents
        return now | {"agents": agents, "labels": dict(sorted(labels.items()))}

    def note(self, admitted: Description) -> None:
        for key in (key for key in admitted["agents"] if not self._has_results(key)):
            forget_tuning(key, self.tuning)
        write_json(self.path / SWEEP_FILE, "sweep", admitted)

    def finished(self, key: str) -> Iterator[tuple[int, Record, Description]]:
        """The seed, record and settings of each of an agent's runs. One that is damaged is not finished."""
        for seed in self.seeds(key):
            with suppress(InputError):
                folder = self._folder(key, seed)
                yield seed, load_record(folder / RECORD_FILE), read_json(folder / RUN_FILE, "run")["settings"]

    def seeds(self, key: str) -> list[int]:
        """Of the agent's runs that were stored, finished or not."""
        numbers = (each.name.removeprefix("seed-") for each in self._folder(key, 0).parent.glob("seed-*"))
        return sorted(int(each) for each in numbers if each.isdecimal())

    def why_unfinished(self, key: str, seed: int) -> str:
        log = self._folder(key, seed) / ERROR_FILE
        return log.read_bytes().decode().partition("\n")[0] if log.exists() else "its files are incomplete or damaged"

    def store(self, job: Job, outcome: Outcome, sweep: Sweep) -> None:
        folder = self._folder(job.spec.key, job.seed)
        if isinstance(outcome, Failure):
            lines = [outcome.message, *outcome.details.splitlines()]
            write_text(folder / ERROR_FILE, "".join(printable(line) + "\n" for line in lines))
            return
        description = {
            name: value for name, value in sweep.description.items() if name not in ("agents", "tune", "labels")
        }
        description |= {"agent": job.spec.key, "settings": job.spec.all_settings, "source": None}
        description |= {"seed": job.seed, "trials": outcome.length, "learn": job.spec.learns}
        write_json(folder / RUN_FILE, "run", description)
        (folder / ERROR_FILE).unlink(missing_ok=True)
        with closing(TensorBoardLog(folder, description, self._hparams(job.spec, sweep), glance={})) as board:
            board.catch_up(outcome if job.spec.cls else _without_pareto_measures(outcome))
        outcome.save(folder / RECORD_FILE)  # last: it marks the run as finished

    def _hparams(self, spec: AgentSpec, sweep: Sweep) -> Any:
        """The seeds of an agent in one setting share a row."""
        label, varied = sweep.label(spec.key), self.setting.varied
        room = max(hparams.SETTINGS_SHOWN + 1 - len(varied), 1)
        cells = hparams.numbered(hparams.foremost(spec.all_settings, spec.settings, room))
        return hparams.row(", ".join(filter(None, [label, self.setting.name])), varied | cells or {"setting 1": ""})

    def _folder(self, key: str, seed: int) -> Path:
        return self.path / "runs" / file_name(key.replace(" ", "-")) / f"seed-{seed}"

    def _has_results(self, key: str) -> bool:
        finished = any((self._folder(key, seed) / RECORD_FILE).exists() for seed in self.seeds(key))
        return finished or has_scores(key, self.tuning)

    def _built_in(self, key: str, stored: Description) -> AgentSpec:
        """An earlier agent that is not named now. A file never decides what is imported, so it must be built in."""
        if (name := key.partition(",")[0]) not in AGENTS or stored.get("state"):
            raise InputError(f"mocrb has changed, so the runs in {self.path} must be checked: name {key} too")
        return AgentSpec(key, AGENTS[name]).given({each: stored["settings"][each] for each in stored["chosen"]})

    def _play_again(self, specs: Sequence[AgentSpec], workers: Workers, progress: bool) -> None:
        if not specs:
            return
        where = f"the sweep in {self.path}"
        jobs = [
            Job(self.setting.setup, dataclasses.replace(spec, settings={}).given(settings), seed)
            for spec in specs
            for seed, _, settings in self.finished(spec.key)
        ]
        jobs.sort(key=lambda job: job.seed)  # so that an agent that has changed is met early
        with progress_bar("checking the stored runs", len(jobs), progress) as show, workers.map(jobs) as outcomes:
            for done, ((_, spec, seed, *_), outcome) in enumerate(outcomes, start=1):
                stored = load_record(self._folder(spec.key, seed))
                if isinstance(outcome, Failure) or not outcome.repeats(stored.state()):
                    raise provenance.not_repeated(where, f"seed {seed} of {spec.key}")
                show(done)
        for spec in specs:
            if not tuning_repeats(self.setting.setup, spec, workers, self.tuning):
                raise provenance.not_repeated(where, f"the tuning of {spec.key}")
