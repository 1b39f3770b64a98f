"""A whole comparison, from the options to the report: what `evaluate.py` does."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mocrb.agents import AGENTS
from mocrb.options import Options, option
from mocrb.runner.choices import agent_specs, separate_settings
from mocrb.runner.report.report import Report
from mocrb.runner.run_folder import file_name, locked
from mocrb.runner.sweep.agent_spec import AgentSpec
from mocrb.runner.sweep.grid import Setting, expand
from mocrb.runner.sweep.overview import OVERVIEW_FOLDER
from mocrb.runner.sweep.sweep import sweep
from mocrb.runner.sweep.sweep_folder import SWEEP_FILE, describe_sweep, short_digest, stored_sweeps
from mocrb.runner.sweep.tuning import TUNING_SEEDS
from mocrb.runner.sweep.workers import Workers
from mocrb.runner.terminal import print_lines, print_table, tensorboard_hint

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class SweepOptions(Options):
    seeds: int = option(10, low=1, high=min(TUNING_SEEDS))
    tune: int = option(0, low=0)
    out: str | Path | None = None
    jobs: int | None = option(None, low=1, kind=int)
    cluster: str | None = None
    progress: bool = True


def compare(
    agents: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    seeds: int = SweepOptions.seeds,
    tune: int = 0,
    out: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = True,
    **options: Any,
) -> "pd.DataFrame":  # noqa: UP037, so that its signature can be inspected before pandas is imported
    """Run every agent with every seed in every setting, and write the report. The same call resumes it.

    :param agents: a list of them, or a dictionary by label. Each is a text as `--agents` takes it
        ("mou-ucb,alpha=0.1", "my_file.py:Mine"), a subclass of `Agent`, or either in a pair with a dictionary of
        settings. By default, all that need no torch.
    :param seeds: the runs of each agent in each setting, from seed 0.
    :param tune: the settings that each agent tries first, in each setting and on other seeds.
    :param out: the folder for the runs and the report; by default one in `runs/`, named after the settings.
    :param jobs: the runs at a time; by default one per core.
    :param cluster: the address of a Dask scheduler to run on instead.
    :param progress: whether the data's summary, progress bars and the tables are printed.
    :param options: the other flags of `evaluate.py`, with `_` for `-`. A list of values for `env`, `delay` or any
        option of an environment makes a grid. `env` is an id, "module:Id-v0", or one ready-made environment with a
        `problem` attribute. `env_options` is a dictionary for your own, where a value that is itself a list goes in
        another. `data` may be a data frame. An agent's setting goes to the built-in agents that have it.
    :return: `results.csv`: a row per setting, agent and seed, with a column per metric and per option. The best
        possible and the best common list are among the agents. `attrs["folder"]` is where the report is.
    :raises InputError: for a bad agent or option, or a folder that is in use or holds other work.
    :raises RuntimeError: if a run failed. The others are stored and reported first.
    """
    import pandas as pd

    how = SweepOptions(seeds, tune, out, jobs, cluster, progress)
    report = conduct(*plan(agents, options, progress), how)
    if report.failures:
        raise RuntimeError("\n".join(report.failures))
    frame = pd.DataFrame(report.rows())
    frame.attrs["folder"] = str(report.out)
    return frame


def plan(agents: Any, options: Mapping[str, Any], progress: bool = True) -> tuple[list[AgentSpec], list[Setting]]:
    options, agent_settings = separate_settings(options)
    usual = [name for name, cls in AGENTS.items() if not cls.needs_torch]
    specs = agent_specs(usual if agents is None else agents, agent_settings)
    return specs, expand(options, specs, print_lines if progress else lambda *_: None)


def conduct(specs: Sequence[AgentSpec], settings: Sequence[Setting], how: SweepOptions) -> Report:
    asked = {each: describe_sweep(each.setup, specs, how.tune) for each in settings}
    for each in settings if how.tune else ():
        each.setup.for_tuning  # noqa: B018, which refuses bad data before a folder is made
    name = f"{settings[0].setup.name}{'-grid' * (len(settings) > 1)}-{short_digest(asked.values())}"
    out = Path(how.out) if how.out else Path("runs", file_name(name))
    marker = next((each.relative_to(out) / SWEEP_FILE for each in stored_sweeps(out)), SWEEP_FILE)
    with locked(out, str(marker), resume=True), Workers(how.jobs, how.cluster) as workers:
        if how.progress:
            print_lines(tensorboard_hint(out / OVERVIEW_FOLDER), "")
        report = Report(sweep(asked, specs, how.seeds, workers, out, how.progress), out)
        if report.parts:
            report.write()
    if how.progress and report.parts:
        for lines, table in report.headlines():
            print_lines(*lines)
            print_table(table.rows)
        print_lines(f"Report: {out / 'report.md'}", tensorboard_hint(out / OVERVIEW_FOLDER))
    return report
