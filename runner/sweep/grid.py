"""Options with several values, as a setting for each of their combinations."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mocrb import ENV_IDS, InputError
from mocrb.envs.worlds.options import Reader
from mocrb.limits import require_at_most
from mocrb.ratings import Panel, Ratings
from mocrb.runner.provenance import as_stored
from mocrb.runner.setup import (
    RunOptions,
    Setup,
    among,
    can_vary,
    find_world,
    load_table,
    reading_options,
    world_options,
)
from mocrb.runner.sweep.agent_spec import AgentSpec

MAX_SETTINGS = 1_000

Axes = dict[str, list[Any]]  # each option's values


@dataclass(frozen=True, eq=False)
class Setting:
    setup: Setup
    varied: dict[str, Any]  # its values of the options that have several, as tables show them

    @property
    def name(self) -> str:
        """Empty where nothing varies."""
        return ", ".join(
            str(value) if option in ("env", "data") else f"{option}={value}" for option, value in self.varied.items()
        )


def expand(options: Mapping[str, Any], agents: Sequence[AgentSpec], say: Callable[..., None]) -> list[Setting]:
    """Every environment is made here, so that a mistake in the last setting is met before the first run."""
    envs = _values("env", options.get("env", ENV_IDS[0]))
    if len(envs) > 1 and not all(isinstance(each, str) for each in envs):
        raise InputError("several environments must be given by their ids: register yours with gymnasium.register")
    worlds = [find_world(each)[0] for each in envs]
    known, table = among(options, RunOptions, *world_options().values()), among(options, *reading_options())
    axes = {name: _values(name, each) for name, each in known.items()}
    if unknown := options.keys() - {"env", "env_options", "vary_world", *axes, *table}:
        raise InputError(f"there is no option {min(unknown)!r}; those of your own environment go in env_options")
    own = {name: _values(name, each) for name, each in options.get("env_options", {}).items()}
    if twice := own.keys() & (axes.keys() | {"env"}):
        raise InputError(f"{min(twice)} is given twice, once in env_options")
    fixed = table | ({"vary_world": True} if options.get("vary_world") else {})
    given = {name: [each] for name, each in fixed.items()} | axes | own
    combinations = list(itertools.islice(_combinations(envs, worlds, given, own), MAX_SETTINGS + 1))
    require_at_most(len(combinations), MAX_SETTINGS, "or more settings")

    tables: dict[tuple[int, Any], Ratings | Panel] = {}
    said: set[str] = set()

    def load_once(reader: Reader, source: Any, reading: Mapping[str, Any]) -> Ratings | Panel:
        if (key := (id(source), reader.load)) not in tables:
            tables[key] = load_table(reader, source, reading)
        return tables[key]

    def say_once(*lines: str) -> None:
        if any(new := [line for line in lines if line not in said]):
            say(*new)
        said.update(filter(None, lines))

    varied, settings = [name for name, values in ({"env": envs} | given).items() if len(values) > 1], []
    for chosen in combinations:
        nested = {name: each for name, each in chosen.items() if name not in own}
        setup = Setup.make(
            nested | {"env_options": {n: chosen[n] for n in own if n in chosen}}, agents, say_once, load_once
        )
        settings.append(Setting(setup, {name: chosen[name] for name in varied if name in chosen}))
    names = _names_of_tables(axes.get("data", []), {source: each for (source, _), each in tables.items()})
    for each in settings:
        if "data" in each.varied:
            each.varied["data"] = names[id(each.varied["data"])]
        each.varied.update(as_stored(each.varied))
    return settings


def _values(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    if not values:
        raise InputError(f"{name} needs at least one value")
    return list({each if isinstance(each, str | int | float) else id(each): each for each in values}.values())


def _combinations(envs: Sequence[Any], worlds: Sequence[Any], given: Axes, own: Axes) -> Iterator[dict[str, Any]]:
    """An option goes to the environments that have it. One that none has goes to all, which refuse it."""

    def has(world: Any, name: str) -> bool:
        if world is None:
            return name != "vary_world"
        if name == "vary_world":
            return can_vary(world)
        reading = [world.reader.options] if world.reader else []
        return name not in own and name in among(given, world, RunOptions, *reading)

    for env, world in zip(envs, worlds, strict=True):
        names = [name for name in given if has(world, name) or not any(has(each, name) for each in worlds)]
        for values in itertools.product(*(given[name] for name in names)):
            yield {"env": env} | dict(zip(names, values, strict=True))


def _names_of_tables(sources: Sequence[Any], tables: Mapping[int, Ratings | Panel]) -> dict[int, str]:
    """By the id of each source. Tables of one name are numbered."""
    names = [tables[id(each)].name if id(each) in tables else str(each) for each in sources]
    return {
        id(source): name if names.count(name) == 1 else f"{name} ({number})"
        for number, (source, name) in enumerate(zip(sources, names, strict=True), start=1)
    }
