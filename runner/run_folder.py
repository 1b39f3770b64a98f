"""A run's folder: what was run, its checkpoint while it lasts, and its results."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocrb import InputError
from mocrb.agents.saving import CHECKPOINT_FILE, SavedAgent, read_agent, write_agent
from mocrb.runner.loop import Session
from mocrb.storage import Arrays, nest, unnest

_LOCK_FILE = ".lock"


@contextmanager
def locked(folder: Path, marker: str, *, resume: bool) -> Iterator[None]:
    """Hold `folder` against other processes. It must be empty or, to resume, hold the file `marker`."""
    from filelock import FileLock, Timeout

    def require_usable() -> None:
        if resume and (folder / marker).exists():
            return
        if any(path.name != _LOCK_FILE and path.suffix != ".partial" for path in folder.iterdir()):
            hint = ", or resume it" if (folder / marker).exists() else ""
            raise InputError(f"{folder} is not empty, and results are never overwritten: name another{hint}")

    folder.mkdir(parents=True, exist_ok=True)
    require_usable()  # before the lock too, to leave nothing in a stranger's folder
    try:
        lock = FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder} is in use by another process") from None
    with lock:
        require_usable()
        for leftover in folder.rglob(".*.partial"):
            leftover.unlink()
        yield


def file_name(label: str) -> str:
    """A name that is safe in any file system, and differs for different labels."""
    if re.fullmatch(r"[a-z0-9][a-z0-9,=_.-]{0,79}", label):
        return label
    return re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-")[-60:] + "-" + hashlib.sha256(label.encode()).hexdigest()[:6]


def new_folder(name: str) -> Path:
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        with suppress(FileExistsError):
            (folder := Path("runs", f"{name}-{number}")).mkdir()
            break
    return folder


def write_checkpoint(folder: Path, run: Mapping[str, Any], session: Session) -> None:
    """One file, so that the agent, the episode and the record can never be of different trials."""
    origin = np.array(json.dumps({name: run[name] for name in ("id", "code", "script")}))
    assert session.ranking_env
    progress = nest("episode", session.ranking_env.episodes.arrays()) | nest("record", session.record.state())
    if session.late and not session.watch:  # a wrapper may observe anything, and its runs are played again
        progress |= nest("late", session.late.state())
    write_agent(folder / CHECKPOINT_FILE, SavedAgent.of(session.agent, origin=origin, **progress))


class Checkpoint(NamedTuple):
    origin: dict[str, Any]  # the run's `id`, and the code that wrote this; format 1 has neither
    agent: SavedAgent
    episode: Arrays
    record: Arrays
    late: Arrays  # the feedback that is on its way


def read_checkpoint(folder: Path, run: Mapping[str, Any]) -> Checkpoint:
    """The checkpoint in `folder`, which must be that of `run`."""
    saved = read_agent(path := folder / CHECKPOINT_FILE)
    origin = json.loads(saved.extra["origin"].item()) if "origin" in saved.extra else {}
    episode, record = unnest("episode", saved.extra), unnest("record", saved.extra)
    if not record or saved.name != run["agent"] or (origin and origin["id"] != run.get("id")):
        raise InputError(f"{path} is not a checkpoint of this run; without it, the run starts again")
    return Checkpoint(origin, saved, episode, record, unnest("late", saved.extra))
