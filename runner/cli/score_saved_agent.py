"""Scoring a saved agent with learning off."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from mocrb import ENV_IDS, InputError, Problem
from mocrb.agents import AGENTS
from mocrb.agents.registry import revive
from mocrb.agents.saving import read_agent
from mocrb.locations import RUN_FILE
from mocrb.runner.choices import agent_specs, separate_settings
from mocrb.runner.setup import RunOptions, among, reading_options, world_of, world_options
from mocrb.runner.sweep.agent_spec import AgentSpec
from mocrb.runner.sweep.grid import Setting, expand
from mocrb.runner.terminal import print_lines
from mocrb.storage import read_json


def open_checkpoint(flags: dict[str, Any]) -> tuple[list[AgentSpec], list[Setting]]:
    """The agent in `--checkpoint`, and the environment that it was trained in, as far as no flag says otherwise."""
    flags, settings = separate_settings(flags)
    path: Path = flags["checkpoint"]
    saved = read_agent(path)
    if saved.name not in AGENTS and "agents" not in flags:
        raise InputError(f"the saved agent is your own: add --agents FILE.py:{saved.name}")
    named, *others = agent_specs(flags.get("agents", [saved.name]), settings)
    if others or named.settings or flags.get("tune"):
        raise InputError("--checkpoint scores one agent as it was saved: leave out other agents, settings and --tune")
    revive(saved, named.cls)

    run_file = (path if path.is_dir() else path.parent) / RUN_FILE
    run = read_json(run_file, "run") if run_file.exists() else {}
    spec = dataclasses.replace(
        named, key=saved.name, settings=saved.settings, saved=saved, training_seed=run.get("seed")
    )
    source = run.get("source") or {}
    env = source.get("env", run.get("env", ENV_IDS[0]))
    if not world_of(env) and "env" not in flags:
        raise InputError(f"the run's environment is your own: add --env {env}")
    inherited = {"slate_size": saved.problem.slate_size} if world_of(flags.get("env", [env])[0]) else {}
    if flags.get("env", [env]) == [env]:
        own = {name: [each] for name, each in source.get("env_options", {}).items() if name not in flags}
        inherited |= source | run.get("env_options", {}) | {"env": env}
        flags["env_options"] = own | flags.get("env_options", {})
    options = among(inherited | flags, RunOptions, *reading_options(), *world_options().values())
    options |= {name: each for name, each in (inherited | flags).items() if name in ("env", "env_options")}
    if flags.get("vary_world"):
        raise InputError("a saved agent knows one world: leave out --vary-world")

    grid = expand(options, [spec], print_lines)
    for setup in (each.setup for each in grid):
        different = _difference(saved.problem, setup.env.get_wrapper_attr("problem"))
        if different or run.get("checksum") not in (None, setup.describe()["checksum"]):
            raise InputError(f"the agent in {path} was made for other data: the {different or 'checksums'} differ")
    return [spec], grid


def _difference(saved: Problem, given: Problem) -> str | None:
    for name in ("user_ids", "item_ids", "objectives", "slate_size", "context_width"):
        if getattr(saved, name) != getattr(given, name):
            return name.replace("_", " ").removesuffix("s") + "s"
    for name in ("user_context", "item_context"):
        then, now = getattr(saved, name), getattr(given, name)
        if np.shape(then) != np.shape(now) or (then is not None and not np.allclose(then, now, atol=1e-3)):
            return "contexts"
    return None
