"""Train one agent, with a TensorBoard log and checkpoints, and save it."""

import math
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocrb import InputError
from mocrb.agents import AGENTS
from mocrb.kernel import expected_trials
from mocrb.locations import RUN_FILE
from mocrb.runner.choices import agent_specs, separate_settings
from mocrb.runner.cli import flags as cli
from mocrb.runner.measures import metrics
from mocrb.runner.run_folder import file_name, new_folder
from mocrb.runner.setup import Setup, world_of
from mocrb.runner.single_run import CHECKPOINT_SECONDS, run
from mocrb.runner.terminal import print_lines, print_table, tensorboard_hint
from mocrb.storage import read_json


def main(arguments: Sequence[str] | None = None) -> int:
    parser = cli.ExperimentParser(__doc__, "[--agent NAME] [--data D] [--trials N] [--seed S] [--out DIR] [options]")
    parser.add_argument("--agent", metavar="NAME", help="the agent to train (default: mou-ucb)")
    parser.add_argument("--seed", type=int, metavar="S", help="of the visits and of the agent (default: 0)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new or empty folder (default: runs/DATA-AGENT-N)")
    parser.add_argument("--resume", type=Path, metavar="DIR", help="finish the run that stopped there")
    parser.add_argument(
        "--checkpoint-seconds",
        type=float,
        metavar="X",
        default=CHECKPOINT_SECONDS,
        help=f"the time between checkpoints (default: {CHECKPOINT_SECONDS:g})",
    )
    return cli.execute(_train, parser, arguments)


def _train(flags: dict[str, Any]) -> int:
    settings: dict[str, Any] = {}
    if resume := "resume" in flags:
        flags, settings = _flags_of_earlier_run(flags)
    flags, given = separate_settings(flags)
    [spec] = agent_specs([flags.get("agent", "mou-ucb")], given)
    seed, setup = flags.get("seed", 0), Setup.make(flags, [spec], print_lines)
    agent = spec.given(settings).make(setup.env, seed)
    out = flags.get("out") or new_folder(file_name(f"{setup.name}-{agent.name}"))
    described = setup.describe()
    try:
        with expected_trials.set(described["env_options"]["trials"]):
            record = run(
                setup.env,
                agent,
                trials=setup.trials,
                seed=seed,
                delay=setup.delay,
                randomise=setup.randomise,
                out=out,
                resume=resume,
                progress=True,
                checkpoint_seconds=flags["checkpoint_seconds"],
                source=setup.source,
            )
    except KeyboardInterrupt:
        if not (out / RUN_FILE).exists():
            raise KeyboardInterrupt("The run had not begun: give the same command again") from None
        again = [
            "--resume",
            str(out),
            *["--agent", spec.key] * spec.is_own,
            *["--env", setup.source["env"]] * setup.is_own,
        ]
        raise KeyboardInterrupt(f"To go on: {shlex.join(again)}") from None
    except OSError as error:
        raise InputError(f"cannot write to {out} ({error}); any earlier checkpoint there is intact") from error

    rows = [
        [name, f"{value:,.4f}".removesuffix(".0000")]
        for name, value in metrics(record).items()
        if not math.isnan(value)
    ]
    print_table([[f"{agent.name}, {record.length:,} trials on {described['data']}", ""], *rows])
    print_lines(*described["caveats"], f"Saved in {out}", tensorboard_hint(out))
    return 0


def _flags_of_earlier_run(flags: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags that make the run in `--resume` again, and its agent's settings."""
    if extra := flags.keys() - {"resume", "agent", "env", "data", "checkpoint_seconds"}:
        raise InputError(f"--resume takes the run's own settings; leave out --{min(extra).replace('_', '-')}")
    earlier = read_json(flags["resume"] / RUN_FILE, "run")
    if not earlier["source"]:
        raise InputError(f"train.py did not start the run in {flags['resume']}; use run(..., resume=True)")
    if earlier["agent"] not in AGENTS and "agent" not in flags:
        raise InputError(f"the run's agent is your own: add --agent FILE.py:{earlier['agent']}")
    if not world_of(earlier["source"]["env"]) and "env" not in flags:
        raise InputError(f"the run's environment is your own: add --env {earlier['source']['env']}")
    kept = {
        "agent": earlier["agent"],
        "seed": earlier["seed"],
        "delay": earlier.get("delay", 0),
        "randomise": earlier.get("randomise", 0),
        "out": flags["resume"],
    }
    return earlier["source"] | earlier["env_options"] | kept | flags, earlier["settings"]
