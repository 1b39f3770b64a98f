"""`evaluate.py --log`: judging policies on a log."""

import dataclasses
from pathlib import Path
from typing import Any

from mocrb import InputError
from mocrb.agents import Ranker
from mocrb.agents.live.journal_store import read_lineup
from mocrb.agents.live.journals import journal_at, journal_in
from mocrb.locations import is_url
from mocrb.ratings.reading.log_options import LOG_OPTIONS, OWN_OPTIONS, LogOptions
from mocrb.runner.cli import flags as cli
from mocrb.runner.run_folder import file_name, locked, new_folder
from mocrb.runner.sweep.agent_spec import parse_assignment
from mocrb.runner.terminal import print_lines, print_table, tensorboard_hint

FLAGS = ("log", "policy", "weights", *OWN_OPTIONS)


def add_flags(parser: cli.Parser) -> None:
    add = parser.add_argument_group("judging from a log", "with the flags of your own ratings").add_argument
    add("--log", metavar="FILE", help="a journal's folder or URL, a run's folder, or a table of shown items")
    add("--policy", nargs="+", metavar="FILE", help="saved rankers to judge on it, or 'random' (default: random)")
    add("--weights", nargs="+", metavar="NAME=X", help="judge each ranker with this slider too")
    for field in dataclasses.fields(LogOptions):
        if field.name in FLAGS:
            add(f"--{field.name.replace('_', '-')}", metavar="TEXT", help=field.metadata["help"])


def judge_log(flags: dict[str, Any]) -> int:
    """The exit status is 1 if the log cannot answer for some policy."""
    from mocrb.offline import estimate, load_log
    from mocrb.runner.report.log_report import LOG_FILE, LogReport

    if "log" not in flags:
        raise InputError(f"--{min(flags.keys() & FLAGS).replace('_', '-')} needs --log")
    if extra := flags.keys() - {*FLAGS, *LOG_OPTIONS, "out"}:
        raise InputError(f"--{min(extra).replace('_', '-')} does not apply to a log")
    names, weights = flags.get("policy", ["random"]), dict(map(parse_assignment, flags.get("weights", ())))
    if weights and set(names) == {"random"}:
        raise InputError("--weights are a ranker's slider: name the ranker with --policy")
    log, tables = load_log(flags["log"], **{name: flags[name] for name in LOG_OPTIONS if name in flags}), {}
    for given in names:
        policy, name = (
            given if given == "random" else Ranker.load(given),
            journal_at(given).name if is_url(given) else given,
        )
        tables[name] = estimate(log, policy)
        if weights and name != "random":
            tables[f"{name} with {' '.join(flags['weights'])}"] = estimate(log, policy, weights)

    experiment = (
        read_lineup(journal).experiment if log.n_interleaved and (journal := journal_in(flags["log"])) else None
    )
    report, stem = (
        LogReport(log, tables, experiment.results() if experiment else ()),
        Path(log.name.partition("?")[0]).stem,
    )
    out = flags.get("out") or new_folder(file_name(f"log-{stem.lower()}"))
    with locked(out, LOG_FILE, resume=False):
        report.write(out)
    print_lines(*report.summary)
    for table in report.tables.values():
        print_lines(table.caption)
        print_table(table.rows)
    print_lines(*report.notes, f"Report: {out / 'report.md'}", *[tensorboard_hint(out)] * (not report.days.empty))
    return int(any(table["ctr"].isna().all() for table in tables.values()))
