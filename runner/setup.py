"""From options, as the commands and `compare` take them, to an environment and the conditions of its runs."""

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import gymnasium

from mocrb import ENV_IDS, InputError, Problem
from mocrb.envs import RankingEnv, RankingOptions
from mocrb.envs.worlds.options import Reader
from mocrb.options import Options, option
from mocrb.ratings import Panel, Ratings
from mocrb.registration import world_class, world_ids
from mocrb.runner import provenance
from mocrb.runner.own_code import OwnCode
from mocrb.runner.sweep.agent_spec import AgentSpec
from mocrb.runner.wrappers import has_custom_wrapper

DECIDED = ("observation", "vector_reward")  # by the runner


@dataclass(frozen=True)
class RunOptions(Options):
    delay: int = option(0, "the trials by which feedback comes late", low=0)
    randomise: float = option(0.0, "the share of lists drawn at random, to log them with propensities", low=0, high=1)


def among(options: Mapping[str, Any], *classes: Any) -> dict[str, Any]:
    """Those of `options` that are fields of `classes`."""
    names = {each.name for cls in classes for each in dataclasses.fields(cls)}
    return {name: value for name, value in options.items() if name in names and name not in DECIDED}


def world_options() -> dict[str, type[RankingOptions]]:
    """Those of every registered world, by its id."""
    return {name: world_class(gymnasium.spec(name).kwargs["world"]).Options for name in world_ids()}


def reading_options() -> list[type[Options]]:
    """Those with which the registered worlds read their data."""
    return list(dict.fromkeys(each.reader.options for each in world_options().values() if each.reader))


def load_table(reader: Reader, source: Any, options: Mapping[str, Any]) -> Ratings | Panel:
    return reader.load(source, **options)


def world_of(env: Any) -> type[RankingOptions] | None:
    """The options of a registered world, by its id. None for any other environment, and for MODULE:ID."""
    return world_options().get(env.removeprefix("mocrb:")) if isinstance(env, str) else None


def can_vary(world: type[RankingOptions] | None) -> bool:
    return hasattr(world, "world_seed")


class OwnEnv(NamedTuple):
    """Someone's environment. Each process makes it anew, from the copy of its code."""

    id: str
    options: dict[str, Any]
    code: OwnCode | None  # None for an id that is registered already

    @classmethod
    def find(cls, name: str) -> Self:
        place, _, env_id = name.rpartition(":")
        with _registering_again():
            code = OwnCode.find(place, role="environment") if place else None
        if code and isinstance(entry := getattr(gymnasium.registry.get(env_id), "entry_point", None), str):
            code.include(entry.partition(":")[0])
        return cls(env_id, {}, code)

    def make(self) -> gymnasium.Env:
        if self.code:
            with _registering_again():
                self.code.load()
        if self.id not in gymnasium.registry:
            raise InputError(f"there is no environment {self.id!r}; choose from {', '.join(world_ids())} or MODULE:ID")
        try:
            return gymnasium.make(self.id, disable_env_checker=True, **self.options)
        except TypeError as error:
            raise InputError(f"cannot make {self.id}: {error}") from error


def find_world(env: Any) -> tuple[type[RankingOptions] | None, OwnEnv | None]:
    """`world_of` after importing the module of any MODULE:ID, and the `OwnEnv` unless `env` is a world's plain id."""
    own = OwnEnv.find(env) if isinstance(env, str) and not world_of(env) else None
    return world_of(own.id if own else env), own


@contextmanager
def _registering_again() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Overriding environment")
        yield


@dataclass(frozen=True, eq=False)
class Setup:
    env: gymnasium.Env
    table: Ratings | Panel | None = None
    source: dict[str, Any] = field(default_factory=dict)  # the flags that make it again from any working directory
    delay: int = 0
    vary_world: bool = False
    trials: int | None = None  # only for an environment that is no registered world
    own: OwnEnv | None = None
    randomise: float = 0.0

    @classmethod
    def make(
        cls,
        options: Mapping[str, Any],
        agents: Sequence[AgentSpec],
        say: Callable[..., None],
        load: Callable[..., Ratings | Panel] = load_table,
    ) -> Self:
        """`say` gets the lines of the data's summary."""
        name, vary_world = options.get("env", ENV_IDS[0]), options.get("vary_world", False)
        world, own = find_world(name)
        run, reading = RunOptions(**among(options, RunOptions)), among(options, *reading_options())
        chosen = among(options, *world_options().values()) | options.get("env_options", {})
        if vary_world and not can_vary(world):
            able = ", ".join(each for each, cls in world_options().items() if can_vary(cls))
            raise InputError(f"only the modelled worlds can vary with the seed: {able}")
        if world is None:
            return cls._of_own_env(name, own, chosen | reading, run)

        env_id, table = name.rpartition(":")[2], None
        source = {"env": name if own else env_id} | chosen | reading
        # This checks the options before the slow loading of data.
        world.of(env_id, **chosen, **{} if world.reader else reading)
        if world.reader:
            table = chosen["data"] = load(world.reader, chosen.get("data", "simulated"), reading)
            say(*table.summary)  # before the world is made, which fails if no rating passes the filter
            for flag in source.keys() & {"data", "user_attributes", "item_attributes"}:
                if isinstance(source[flag], str) and source[flag] not in world.reader.sources:
                    source[flag] = str(Path(source[flag]).expanduser().resolve())
        chosen["observation"] = (
            "full" if any(each.cls and each.cls.observation == "full" for each in agents) else "compact"
        )
        env = gymnasium.make(env_id, disable_env_checker=True, **chosen).unwrapped
        known = table.summary if table else ()
        say(*(line for line in env.get_wrapper_attr("world").summary if line not in known), "")
        if world.reader and "data" not in source:
            say(f"For real data, add --data {world.reader.real_source}.", "")
        own = own and own._replace(options=chosen)
        return cls(env, table, source, run.delay, vary_world, own=own, randomise=run.randomise)

    @classmethod
    def _of_own_env(cls, env: Any, own: OwnEnv | None, options: dict[str, Any], run: RunOptions) -> Self:
        trials = RankingOptions(trials=options.pop("trials", RankingOptions.trials)).trials
        source = {"env": env, "trials": trials, "env_options": options}
        if own:
            env = (own := own._replace(options=options)).make()
        elif not isinstance(env, gymnasium.Env) or options:
            raise InputError("env is an id, or a Gymnasium environment that is ready made and takes no more options")
        if not (env.has_wrapper_attr("problem") and isinstance(env.get_wrapper_attr("problem"), Problem)):
            raise InputError(f"{type(env.unwrapped).__name__} needs an attribute `problem` that is a mocrb.Problem")
        return cls(env, None, source, run.delay, trials=trials, own=own, randomise=run.randomise)

    def __getstate__(self) -> dict[str, Any]:
        fields = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        return fields | {"table": None, "source": {}} | ({"env": None} if self.own and self.own.code else {})

    @property
    def is_own(self) -> bool:
        return self.own is not None or self.trials is not None

    @property
    def has_truth(self) -> bool:
        return isinstance(self.env.unwrapped, RankingEnv) and not has_custom_wrapper(self.env)

    @property
    def world(self) -> Any:
        """The `World`, as long as its ground truth holds; otherwise None."""
        return self.env.get_wrapper_attr("world") if self.has_truth else None

    @cached_property
    def for_tuning(self) -> Setup:
        """This one, unless its world names other data to tune on."""
        if not self.world or (other := self.world.for_tuning()) is self.world:
            return self
        return dataclasses.replace(self, env=RankingEnv(type(other), **vars(other.options)), table=None, own=None)

    @property
    def nature(self) -> str:
        return provenance.nature(self.env)

    @property
    def name(self) -> str:
        """Of the data, for default folders: a simulated run is marked as one wherever it is listed."""
        env = self.env.unwrapped
        return env.world.run_name if isinstance(env, RankingEnv) else type(env).__name__.lower()

    def env_for(self, seed: int) -> gymnasium.Env:
        env: Any = self.own.make() if self.own and self.env is None else self.env
        if self.vary_world and seed:
            world = env.unwrapped.world
            return RankingEnv(type(world), **vars(world.options) | {"world_seed": world.options.world_seed + seed})
        return env

    def describe(self) -> provenance.Description:
        """Everything in it that decides a run's result."""
        described = provenance.describe_env(self.env)
        described |= {"delay": self.delay, "vary_world": self.vary_world, "randomise": self.randomise}
        if self.trials is not None:
            sizes = {"slate_size": self.env.get_wrapper_attr("problem").slate_size, "trials": self.trials}
            own = provenance.as_stored(self.source["env_options"])
            described |= {"own_options": own, "env_options": described["env_options"] | own | sizes}
        if self.own and (code := self.own.code):
            described |= {"own_code": code.digests(), "own_versions": code.versions(), "code": provenance.code_digest()}
        return described
