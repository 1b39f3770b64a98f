"""Compare agents over seeds: a table, results.csv, a report with figures and LaTeX tables, and TensorBoard runs.

Run the same command again to finish a sweep that was stopped. With --suite, score agents in a fixed set of tasks
instead. With --log, judge policies from a log.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocrb import InputError
from mocrb.runner.cli import flags as cli
from mocrb.runner.cli import judge_log
from mocrb.runner.cli.score_saved_agent import open_checkpoint
from mocrb.runner.comparison import SweepOptions, conduct, plan
from mocrb.runner.setup import among
from mocrb.runner.suite.scoring import score
from mocrb.runner.terminal import print_lines


def main(arguments: Sequence[str] | None = None) -> int:
    parser = cli.ExperimentParser(
        __doc__, "[--agents NAME...] [--data D] [--trials N] [--seeds N] [--out DIR] [options]", grid=True
    )
    add = parser.add_argument
    add("--agents", nargs="+", metavar="NAME", help="the agents to compare (default: all that need no torch)")
    add("--seeds", type=int, metavar="N", help=f"runs of each agent, from seed 0 (default: {SweepOptions.seeds})")
    add(
        "--out", type=Path, metavar="DIR", help="for the results (default: a folder in runs/, named after the settings)"
    )
    add("--tune", type=int, metavar="N", help="first try N settings per agent, on other seeds")
    add("--vary-world", action="store_true", help="in a modelled world, each seed draws other users and items too")
    add("--jobs", type=int, metavar="N", help="runs at a time (default: one per core)")
    add("--cluster", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    add("--suite", action="store_true", help="score the agents in five fixed tasks, beside stored results")
    add("--checkpoint", type=Path, metavar="DIR", help="score the agent saved there, with learning off")
    judge_log.add_flags(parser)
    return cli.execute(_evaluate, parser, arguments)


def _evaluate(flags: dict[str, Any]) -> int:
    if flags.pop("suite", False):
        return _score_in_the_suite(flags)
    if flags.keys() & judge_log.FLAGS:
        return judge_log.judge_log(flags)
    how = SweepOptions(**{name: flags.pop(name) for name in among(flags, SweepOptions)})
    if "checkpoint" in flags:
        specs, settings = open_checkpoint(flags | {"tune": how.tune})
    else:
        specs, settings = plan(flags.pop("agents", None), flags)
    return _exit_status(conduct(specs, settings, how).failures)


def _score_in_the_suite(flags: dict[str, Any]) -> int:
    if extra := flags.keys() - {"agents", "out", "jobs", "cluster"}:
        raise InputError(
            f"the suite's tasks and seeds are fixed: leave out --{min(extra).replace('_', '-')}. "
            "An agent's settings go after its name, as in mou-ucb,alpha=0.1"
        )
    _, played = score(flags.pop("agents", None), SweepOptions(**flags))
    return _exit_status(played.failures)


def _exit_status(failures: Sequence[str]) -> int:
    if failures:
        print_lines(*failures, error=True)
    return 1 if failures else 0
