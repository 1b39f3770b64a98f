"""An agent's file: its name, settings and ids as JSON, and its contexts, history and state as arrays."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np

from mocrb import History, InputError, Problem
from mocrb.locations import JOURNAL_FILE, is_url
from mocrb.problem import Scaling
from mocrb.storage import Arrays, nest, read_arrays, unnest, write_arrays

# In a run's folder: the finished agent, and the latest one of a run that has not finished.
AGENT_FILE, CHECKPOINT_FILE = "agent.npz", "checkpoint.npz"
_LABELS: tuple[str, ...] = ("user_ids", "item_ids", "history_item_ids", "objectives", "slate_size", "context_width")
_LABELS += ("is_choice", "lasting_items", "ranges")
_CATALOGUE = "catalogue"  # names the arrays of `extra` that are a ranker's
_UNNAMED = np.array(["ranker", "owed", "removed", "page_keys", "page_lengths", "pages"])  # in files without that list


class StoredCatalogue(NamedTuple):
    """What a `Ranker` saved beside its agent, such as the ids of later users. It stays with a loaded agent."""

    arrays: Arrays

    def dump(self) -> Arrays:
        return self.arrays


class SavedAgent(NamedTuple):
    name: str
    settings: dict[str, Any]
    problem: Problem
    state: Arrays
    extra: Arrays  # what its owner keeps with it: a run's progress, or a ranker's catalogue
    logs_learned: Mapping[str, int] = {}

    @classmethod
    def of(cls, agent: Any, **extra: np.ndarray) -> Self:
        if own := agent._catalogue.dump() if agent._catalogue else {}:
            extra = own | {_CATALOGUE: np.array(list(own))} | extra
        return cls(
            agent.name, dataclasses.asdict(agent.settings), agent.problem, agent.state(), extra, agent.logs_learned
        )

    @property
    def catalogue(self) -> StoredCatalogue:
        names = self.extra.get(_CATALOGUE, _UNNAMED).ravel().tolist()
        return StoredCatalogue({name: self.extra[name] for name in names if name in self.extra})


def write_agent(path: Path, saved: SavedAgent) -> None:
    if path.is_dir():
        if (path / CHECKPOINT_FILE).exists():  # finishing that run would overwrite this agent
            raise InputError(
                f"{path} holds a run that has not finished: save to a file of your own, or resume it first"
            )
        path /= AGENT_FILE
    require_outside_journals(path)
    write_agent_file(path, saved)


def require_outside_journals(path: Path) -> None:
    if is_url(path):
        raise InputError("this needs a path on disk, not a URL")
    if (path.resolve().parent / JOURNAL_FILE).exists():
        raise InputError(f"{path} is in a journal's folder, where forget_users would miss it: name a place outside")


def write_agent_file(path: Path | IO[bytes], saved: SavedAgent) -> None:
    problem = saved.problem
    labels = {name: getattr(problem, name) for name in _LABELS}
    header = {
        "agent": saved.name,
        "settings": saved.settings,
        "problem": labels,
        "logs_learned": {**saved.logs_learned},
    }
    arrays = nest("state", saved.state) | nest("extra", saved.extra) | nest("history", vars(problem.history))
    if problem.history.timestamps is None:
        del arrays["history.timestamps"]
    for side in ("user", "item"):
        if (context := getattr(problem, f"{side}_context")) is not None:
            arrays[f"{side}_context"] = context
        if scaling := getattr(problem, f"{side}_scaling"):
            arrays |= nest(f"{side}_scaling", {name: each for name, each in vars(scaling).items() if each is not None})
    write_arrays(path, "agent", header, arrays)


def read_agent(path: Path, opened: IO[bytes] | None = None) -> SavedAgent:
    if not opened and path.is_dir():
        path /= AGENT_FILE if (path / AGENT_FILE).exists() or not (path / CHECKPOINT_FILE).exists() else CHECKPOINT_FILE
    header, arrays = read_arrays(path, "agent", opened)
    try:
        problem = Problem(
            **header["problem"],
            user_context=arrays.get("user_context"),
            item_context=arrays.get("item_context"),
            history=History(**unnest("history", arrays)),
            user_scaling=_scaling(unnest("user_scaling", arrays)),
            item_scaling=_scaling(unnest("item_scaling", arrays)),
        )
        state, extra = unnest("state", arrays), unnest("extra", arrays)
        logs_learned = dict(header.get("logs_learned", {}))
        return SavedAgent(str(header["agent"]), dict(header["settings"]), problem, state, extra, logs_learned)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: a part of it is missing or wrong ({error})") from error


def _scaling(arrays: Arrays) -> Scaling | None:
    if not arrays:
        return None
    names, count_column = tuple(arrays["names"].tolist()), arrays.get("count_column", np.array(None)).item()
    return Scaling(names, arrays["mean"], arrays["weight"], float(arrays["divisor"]), count_column)
