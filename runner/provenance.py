"""What decides a result, and the one rule for going on with stored work, in a run or a sweep.

Other settings, data, library versions or code of someone's own agent are refused: `require_same`. Where only the
rest of the code may differ (`code_is_same`), the stored trials are played again, and must come out the same.
"""

import dataclasses
import inspect
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium

import mocrb
from mocrb import InputError
from mocrb.agents import Agent
from mocrb.envs import RankingEnv
from mocrb.runner.own_code import OwnCode, digest
from mocrb.runner.wrappers import has_custom_wrapper

Description = dict[str, Any]  # JSON values

_LIBRARIES = ("gymnasium", "numpy", "numba", "scipy", "torch", "stable-baselines3", "optuna")
_DIGESTS = {"checksum": "the data's checksum", "state": "the saved agent"}
_NOT_COMPARED = ("data", "caveats", "summary", "code", "script", "training_seed", "labels")
_IN_FORMAT_1 = {"delay": 0, "randomise": 0, "vary_world": False}


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith("mocrb.")


def as_stored(value: Any) -> Any:
    """As it is after a trip through a JSON file: a tuple, for one, becomes a list."""
    return json.loads(json.dumps(value, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each)))


def describe_env(env: gymnasium.Env) -> Description:
    """The environment, its data, and the code around the agent. `code` is None if some of that is not mocrb's."""
    inner = env.unwrapped
    name = inner.spec.id if inner.spec else type(inner).__name__
    described: Description = {"env": name, "env_options": {}, "checksum": None}
    described |= {"data": name, "caveats": [], "summary": [], "headline": "ctr"}
    if isinstance(inner, RankingEnv):
        options = {name: value for name, value in vars(inner.options).items() if name not in ("observation", "data")}
        described |= {"env_options": options, "checksum": inner.world.checksum, "data": inner.world.name}
        described |= {"caveats": inner.world.caveats, "summary": inner.world.summary}
        described["headline"] = inner.world.headline
    known = isinstance(inner, RankingEnv) and is_built_in(type(inner.world)) and not has_custom_wrapper(env)
    return as_stored(described | {"versions": _versions(), "code": code_digest() if known else None})


def nature(env: gymnasium.Env) -> str:
    """ "simulated", "modelled users", or nothing if all is real: a note short enough for an axis."""
    if not (isinstance(inner := env.unwrapped, RankingEnv) and inner.world.simulated):
        return ""
    has_real_table = inner.options.reader and "SIMULATED" not in inner.world.name
    return "modelled users" if has_real_table else "simulated"


def describe_agent(agent: Any) -> Description:
    if isinstance(agent, Agent):
        described = {"agent": agent.name, "settings": as_stored(dataclasses.asdict(agent.settings))}
    else:
        described = {"agent": type(agent).__name__, "settings": {}}
    return described | describe_own_code(type(agent))


def describe_own_code(cls: type, code: OwnCode | None = None) -> Description:
    """The digests of an agent's modules and the versions of their libraries; none for a built-in agent.

    The script that starts a run gets edited to resume it. So only the agent's class in it must stay as it was,
    and the rest, under `script`, counts with mocrb's code. That is None where there is no file, as in a notebook.
    """
    if is_built_in(cls):
        return {"own_code": {}, "own_versions": {}, "script": ""}
    code = code or OwnCode.of_imported(cls.__module__)
    digests = code.digests()
    script = digests.pop("__main__", "" if digests else None)
    if cls.__module__ == "__main__":
        with suppress(OSError, TypeError):  # a notebook knows the text of functions only
            parts = [cls] if script is not None else filter(inspect.isfunction, vars(cls).values())
            digests[cls.__name__] = digest("".join(map(inspect.getsource, parts)).encode())
    return {"own_code": digests, "own_versions": code.versions(), "script": script}


def defaults_of(options: Any) -> dict[str, Any]:
    """Of a class of options, or one of its instances; of anything else, none."""
    fields = dataclasses.fields(options) if dataclasses.is_dataclass(options) else ()
    return as_stored({each.name: each.default for each in fields if each.default is not dataclasses.MISSING})


def require_same(
    where: object, earlier: Mapping[str, Any], now: Mapping[str, Any], **defaults: Mapping[str, Any]
) -> None:
    """Refuse to go on with the work described as `earlier`, naming all that differs.

    `defaults` stand in for options that are newer than `earlier`, under `env_options` and `settings`.
    """
    if found := differences(earlier, now, **defaults):
        raise InputError(f"{where} cannot go on: {'; '.join(found)}. Put that back, or name another folder")


def differences(earlier: Mapping[str, Any], now: Mapping[str, Any], **defaults: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(_differences({**_IN_FORMAT_1, **earlier}, now, defaults)))


def code_is_same(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    """Whether stored trials can be trusted without playing them again."""
    return all(now[name] is not None and earlier.get(name) == now[name] for name in ("code", "script") if name in now)


def not_repeated(where: object, what: str) -> InputError:
    return InputError(
        f"{where} cannot go on: played again with the present code, {what} did not come out as stored. "
        "Use the code and the seeds that made it, or name another folder"
    )


def _differences(earlier: Mapping[str, Any], now: Mapping[str, Any], defaults: Mapping[str, Any]) -> Iterator[str]:
    for name in (name for name in now if name in earlier and name not in _NOT_COMPARED):
        then, present = earlier[name], now[name]
        if name == "own_code":
            yield from (
                f"the code of {each} differed" for each in present | then if then.get(each) != present.get(each)
            )
        elif name == "own_options":  # their defaults are unknown
            pairs = ((each, then.get(each, "left out"), present.get(each, "left out")) for each in present | then)
            yield from (_change(*each) for each in pairs if each[1] != each[2])
        elif isinstance(present, dict):
            then = defaults.get(name, {}) | then
            shared = (each for each in present if each in then and (name, each) != ("versions", "mocrb"))
            yield from (_change(each, then[each], present[each]) for each in shared if then[each] != present[each])
        elif then != present:
            yield f"{_DIGESTS[name]} differed" if name in _DIGESTS else _change(name, then, present)


def _change(name: str, then: Any, now: Any) -> str:
    return f"{name} differed ({then} then, {now} now)"


@cache
def _versions() -> dict[str, str]:
    from importlib.metadata import version

    own = {"mocrb": mocrb.__version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


@cache  # it stands for the code that this process has loaded
def code_digest() -> str:
    """Of every file of mocrb. It is the same for a clone and for an installed copy."""
    files = {}
    for package in ("mocrb", *(f"mocrb.{name}" for name in ("agents", "envs", "offline", "ratings", "runner"))):
        folder = Path(str(getattr(find_spec(package), "origin", None))).parent  # found, not imported
        for path in folder.rglob("*.py"):
            files[(*package.split("."), *path.relative_to(folder).parts)] = path
    return digest(b"".join(path.read_bytes() for _, path in sorted(files.items())))
