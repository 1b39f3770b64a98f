"""What `train.py` and `evaluate.py` share: flags made from the option classes, and one-line errors.

The flags are made here with argparse. One `--alpha` sets that setting of every chosen agent, each with a default
of its own, and a flag that is left out must stay absent so that a stored run can supply it. tyro refuses two
classes with a field of one name, and neither it nor pydantic does the rest, so they would need the same merging
first. They also take 20 to 30 times as long as this parser, which `--help` would wait for.
"""

import argparse
import atexit
import dataclasses
import gc
import io
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from mocrb import ENV_IDS, InputError
from mocrb.agents import AGENTS
from mocrb.ratings.choices.options import PanelOptions
from mocrb.ratings.reading.options import TableOptions
from mocrb.registration import world_ids
from mocrb.runner.choices import Fields, agent_settings, fields_by_name, world_fields
from mocrb.runner.setup import DECIDED, RunOptions, find_world
from mocrb.runner.sweep.agent_spec import parse_assignment
from mocrb.runner.terminal import print_lines


class Parser(argparse.ArgumentParser):
    """A flag that is not given is absent from the result, so that each default is stated once."""

    def __init__(self, description: str | None, usage: str, grid: bool = False) -> None:
        self.grid = grid  # whether an environment's options take several values
        agents = "\n".join(f"  {name:<23}{(cls.__doc__ or '').splitlines()[0]}" for name, cls in AGENTS.items())
        super().__init__(
            usage=f"%(prog)s {usage}",
            description=f"{description}\n\nagents:\n{agents}\n\nNAME,SETTING=VALUE is an agent with other "
            "settings, and FILE.py:CLASS is an agent of your own."
            + " A last ,label=TEXT names it in the report."
            * grid,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")

    def add_table_options(self, without: Sequence[str] = ()) -> None:
        group = self.add_argument_group("your own ratings")
        for field in dataclasses.fields(TableOptions):
            if field.name not in without:
                _add_flag(group, field, field.metadata["help"] + _defaults({"": field}))


class ExperimentParser(Parser):
    """After its own flags, it adds those of every world and agent."""

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._add_shared_options(args)
        return super().parse_args(args, namespace)

    def _add_shared_options(self, arguments: Sequence[str] | None) -> None:
        """The modules that `--env` names are imported first, since the worlds that they register add flags."""
        early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        early.add_argument("--env", nargs="*", default=[])
        for name in early.parse_known_args(arguments)[0].env:
            find_world(name)
        ids, worlds = world_ids(), world_fields()
        several = "; several values of any of these make a grid" * self.grid
        group = self.add_argument_group("environment", f"{', '.join(ids)}, or MODULE:ID for your own{several}")
        group.add_argument("--env", nargs="+" if self.grid else None, metavar="ID", help=f"(default: {ENV_IDS[0]})")
        group.add_argument(
            "--env-options", action=_Assignments, nargs="+", metavar="NAME=VALUE", help="for an environment of your own"
        )
        groups: dict[tuple[str, ...], Any] = {ids: group}
        for name, owners in (worlds | fields_by_name({"": RunOptions})).items():
            if (where := ids if "" in owners else tuple(owners)) not in groups:
                groups[where] = self.add_argument_group(" and ".join(where))
            if name not in DECIDED:
                self._add_option(groups[where], owners)
        self.add_table_options()
        group = self.add_argument_group("your own choice panel", "beside those of the flags above that fit a panel")
        for field in dataclasses.fields(PanelOptions):
            if not hasattr(TableOptions, field.name):
                _add_flag(group, field, field.metadata["help"] + _defaults({"": field}))
        group = self.add_argument_group("agents' settings", "each applies to the chosen agents that have it")
        for name, owners in agent_settings().items():
            if name not in worlds:
                field = next(iter(owners.values()))
                _add_flag(group, field, field.metadata["help"] + _defaults(owners, by_owner=True))

    def _add_option(self, group: Any, owners: Fields) -> None:
        field = next(iter(owners.values()))
        flag, help = field.name.replace("_", "-"), field.metadata["help"] + _defaults(owners)
        if agents := agent_settings().get(field.name):  # `separate_settings` tells them apart
            setting = next(iter(agents.values())).metadata
            help += f". Agents' {'/'.join(setting['choices'])}: {setting['help']}{_defaults(agents, by_owner=True)}"
            choices = [*field.metadata["choices"], *setting["choices"]]
            group.add_argument(f"--{flag}", action="extend", nargs="+", choices=choices, metavar="TEXT", help=help)
        elif self.grid and field.metadata["kind"] is bool:
            group.add_argument(f"--{flag}", action=_Truths, nargs="*", type=_truth, metavar="true false", help=help)
            group.add_argument(f"--no-{flag}", action="store_false", dest=field.name, help=f"--{flag} false")
        else:
            _add_flag(group, field, help, many=self.grid)


def _defaults(owners: Fields, by_owner: bool = False) -> str:
    if by_owner or len({each.default for each in owners.values()}) > 1:
        return f" ({', '.join(f'{owner} {each.default}' for owner, each in owners.items())})"
    default = next(iter(owners.values())).default
    return "" if default is None else f" (default: {default})"


def _add_flag(group: Any, field: dataclasses.Field[Any], help: str, many: bool = False) -> None:
    flag, kind = "--" + field.name.replace("_", "-"), field.metadata["kind"]
    if kind is bool:
        group.add_argument(flag, action=argparse.BooleanOptionalAction, help=help)
        return
    choices, nargs = field.metadata["choices"], "+" if many or field.metadata["many"] else None
    nargs = "*" if field.name == "aspects" else nargs  # alone, the flag means none
    metavar = None if choices else {int: "N", float: "X"}.get(kind, "TEXT")
    group.add_argument(flag, type=kind, choices=choices, nargs=nargs, metavar=metavar, help=help)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"give true or false, not {text!r}")
    return text.lower() == "true"


class _Truths(argparse.Action):
    """`--flag`, `--no-flag`, or `--flag true false` for both."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        setattr(namespace, self.dest, values or [True])


class _Assignments(argparse.Action):
    """`NAME=VALUE`s as a dictionary, with a list for each name in a grid."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        options = vars(namespace).setdefault(self.dest, {})
        for name, value in map(parse_assignment, values):
            options[name] = [*options.get(name, []), value] if parser.grid else value


def execute(command: Callable[[dict[str, Any]], int], parser: Parser, arguments: Sequence[str] | None) -> int:
    """The exit status of `command` on the parsed flags."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr is: a pipe's encoding may lack a name's letters
    gc.set_threshold(200_000)  # importing and compiling make objects by the million, and few of them are garbage
    atexit.register(gc.freeze)  # nor need they be searched as the process ends
    try:
        return command(vars(parser.parse_args(arguments)))
    except (InputError, OSError, MemoryError) as error:
        print_lines("error: " + (str(error).replace("\n", " ") or "out of memory"), error=True)
        return 2
    except KeyboardInterrupt as interrupt:
        print_lines(" ".join(["stopped.", *interrupt.args]), error=True)
        return 130
