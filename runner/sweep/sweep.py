"""Settings x agents x seeds in one folder, which a killed sweep picks up again."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from mocrb.envs import World
from mocrb.runner.provenance import Description
from mocrb.runner.sweep.agent_spec import REFERENCE_SPECS, AgentSpec
from mocrb.runner.sweep.grid import Setting
from mocrb.runner.sweep.job import Failure, Job
from mocrb.runner.sweep.overview import Overview
from mocrb.runner.sweep.result import Result, Sweep
from mocrb.runner.sweep.sweep_folder import SweepFolder, find_folders
from mocrb.runner.sweep.tuning import Search, tune
from mocrb.runner.sweep.workers import Workers
from mocrb.runner.terminal import progress_bar


def sweep(
    asked: Mapping[Setting, Description],
    specs: Sequence[AgentSpec],
    n_seeds: int,
    workers: Workers,
    out: Path,
    progress: bool = False,
) -> list[Sweep]:
    """Run what `out` still lacks. The best lists join the agents, where the world knows them."""
    folders = find_folders(out, asked)
    admitted = [each.admit(asked[each.setting], specs, workers, progress) for each in folders]
    sweeps = [_open(each, description) for each, description in zip(folders, admitted, strict=True)]
    places = {each.setting.setup: (each, folder) for each, folder in zip(sweeps, folders, strict=True)}

    with closing(Overview(out, sweeps)) as overview:
        chosen = [(each, spec) for each in sweeps for spec in specs]
        if budget := admitted[0]["tune"]:
            searches = [Search(each.setting.setup, spec, each.tuning) for each in folders for spec in specs]
            tuned = tune(searches, budget, workers, progress)
            chosen = [(each, spec) for (each, _), spec in zip(chosen, tuned, strict=True)]
        overview.show_settings(chosen)
        chosen += [(each, spec) for each in sweeps for spec in _oracles(each.setting.setup.world)]
        jobs = [  # a seed at a time, so that every curve is there early
            Job(each.setting.setup, spec, seed, overview.live(each, each.label(spec.key), seed))
            for seed in range(n_seeds)
            for each, spec in chosen
            if seed not in each.results[each.label(spec.key)]
        ]
        with progress_bar("runs", len(jobs), progress) as show, workers.map(jobs) as outcomes:
            for done, (job, outcome) in enumerate(outcomes, start=1):
                each, folder = places[job.setup]
                folder.store(job, outcome, each)
                if not isinstance(outcome, Failure):
                    label = each.label(job.spec.key)
                    each.results[label][job.seed] = Result.of(outcome, job.spec.all_settings, job.setup.world)
                    overview.show(each, label)
                show(done)

    for setup, (each, folder) in places.items():
        _conclude(each, folder, [job for job in jobs if job.setup is setup])
    return sweeps


def _oracles(world: World | None) -> list[AgentSpec]:
    return [each for each in REFERENCE_SPECS if world and each.key in world.oracles]


def _keys(description: Description) -> list[str]:
    return [*description["agents"], *(each.key for each in REFERENCE_SPECS)]


def _open(folder: SweepFolder, description: Description) -> Sweep:
    folder.note(description)
    opened = Sweep(folder.setting, folder.path, description)
    for key in _keys(description):
        finished, world = folder.finished(key), folder.setting.setup.world
        opened.results[opened.label(key)] = {
            seed: Result.of(record, settings, world) for seed, record, settings in finished
        }
    return opened


def _conclude(done: Sweep, folder: SweepFolder, jobs: Sequence[Job]) -> None:
    asked = {(job.spec.key, job.seed) for job in jobs}
    for key in _keys(done.description):
        for seed in (seed for seed in folder.seeds(key) if seed not in done.results[done.label(key)]):
            where = ", ".join(filter(None, [done.setting.name, done.label(key), f"seed {seed}"]))
            failures = done.failures if (key, seed) in asked else done.earlier_failures
            failures.append(f"{where}: {folder.why_unfinished(key, seed)}")
    done.results = {label: dict(sorted(runs.items())) for label, runs in done.results.items() if runs}
