"""The state of a built-in agent, or of a part of one: what is stored, under which names, in which version.

To change what a class stores, raise its `version`, and add a step to `mocrb.upgrades`.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np

from mocrb import InputError
from mocrb.storage import Arrays, nest, unnest


class Saved:
    """One part's arrays, which are checked as they are taken."""

    def __init__(self, arrays: Arrays, prefix: str = "") -> None:
        self.left, self.prefix = dict(arrays), prefix

    def take(self, name: str, dtype: Any, shape: Sequence[int | None]) -> np.ndarray:
        """A copy of the array `name`, which must be finite and have this type and shape. None is any length."""
        self.require(name in self.left, name, "is missing")
        array, wanted = np.asarray(self.left.pop(name)), np.dtype(dtype)
        typed = array.dtype == wanted or array.dtype.kind == wanted.kind == "U"
        self.require(typed, name, f"holds {array.dtype}, not {wanted}")
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        self.require(fits, name, f"has the shape {array.shape}, not {tuple(shape)}")
        self.require(wanted.kind != "f" or np.isfinite(array).all(), name, "is not finite")
        return array.copy()

    def require(self, holds: Any, name: str, fault: str = "is out of range") -> None:
        if not holds:
            raise InputError(f"the saved state is damaged, or does not fit this agent: {self.prefix}{name} {fault}")

    def require_below(self, name: str, values: Any, stop: Any, start: int = 0) -> None:
        """Indices must pass this, since kernels do not check them."""
        self.require(np.all((values >= start) & (values < stop)), name)


class Declared:
    """Something whose state is listed. No other attribute is stored, and no attribute's name is.

    `stored` maps each name in a file to the attribute that holds it: an array, a number, a generator or another
    `Declared`. A saved array must have the type and shape of a new object's. An array of text names weights, and
    must equal a new object's. State of a varying size is added by overriding `dump`, `read` and `load`.
    """

    version: ClassVar[int] = 1
    stored: ClassVar[Mapping[str, str]] = {}

    def stored_parts(self) -> dict[str, Declared]:
        values = {name: getattr(self, attribute) for name, attribute in self.stored.items()}
        return {name: value for name, value in values.items() if isinstance(value, Declared)}

    def starting_state(self, part: str) -> Arrays:
        """To stand in for a part that a file lacks. Without one, that file is refused."""
        return {}

    def dump(self) -> Arrays:
        """The arrays to store, without those of the parts."""
        return {name: _as_array(value) for name, value in _plain(self).items()}

    def read(self, saved: Saved) -> dict[str, Any]:
        """Take and check all that `dump` gave, by stored name. It changes nothing."""
        return {name: _read(saved, name, value) for name, value in _plain(self).items()}

    def load(self, values: dict[str, Any]) -> None:
        """Adopt what `read` gave. It cannot fail, and the parts have been loaded."""
        for name, old in _plain(self).items():
            if isinstance(old, np.random.Generator):  # in place, since others may hold it too
                old.bit_generator.state = values[name]
            else:
                setattr(self, self.stored[name], values[name])

    def pad(self, state: Arrays) -> Arrays:
        """From the state before newcomers joined, one that fits this new object: they keep its starting values."""
        arrays = {name: new for name, new in _plain(self).items() if isinstance(new, np.ndarray)}
        return state | {name: padded(state[name], new) for name, new in arrays.items()}


def state_of(owner: Declared) -> Arrays:
    state = {"version": np.array(owner.version)} | owner.dump()
    for name, part in owner.stored_parts().items():
        state |= nest(name, state_of(part))
    return state


def plan_restore(owner: Declared, state: Arrays, prefix: str = "") -> tuple[list[Callable[[], None]], Saved]:
    """Check `state`. Returns the steps that then restore it, and what `owner` did not take."""
    saved = Saved({"version": np.array(1)} | state, prefix)
    version, steps = int(saved.take("version", np.int64, ())), []
    saved.require(version <= owner.version, "version", "is from a newer mocrb; upgrade mocrb to open it")
    saved.require(version == owner.version, "version")
    for name, part in owner.stored_parts().items():
        own = {key: saved.left.pop(f"{name}.{key}") for key in unnest(name, saved.left)}
        more, rest = plan_restore(part, own or owner.starting_state(name), f"{prefix}{name}.")
        require_all_taken(rest)
        steps += more
    return [*steps, partial(owner.load, owner.read(saved))], saved


def require_all_taken(saved: Saved) -> None:
    saved.require(not saved.left, min(saved.left, default=""), "is not expected")


def grown_state(owner: Declared, state: Arrays) -> Arrays:
    """`Declared.pad`, through all the parts."""
    state = owner.pad(state)
    for name, part in owner.stored_parts().items():
        state |= nest(name, grown_state(part, unnest(name, state)))
    return state


def padded(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """A copy of `new` whose leading corner is `old`."""
    if old.shape == new.shape:
        return old
    result = new.astype(np.result_type(old, new))
    result[tuple(map(slice, old.shape))] = old
    return result


def _plain(owner: Declared) -> dict[str, Any]:
    parts = owner.stored_parts()
    return {name: getattr(owner, attribute) for name, attribute in owner.stored.items() if name not in parts}


def _as_array(value: Any) -> np.ndarray:
    return np.asarray(json.dumps(value.bit_generator.state) if isinstance(value, np.random.Generator) else value)


def _read(saved: Saved, name: str, new: Any) -> Any:
    like = _as_array(new)
    array = saved.take(name, like.dtype, like.shape)
    if isinstance(new, np.random.Generator):
        spare = type(new.bit_generator)(0)
        try:
            spare.state = json.loads(array.item())
        except ValueError, TypeError, KeyError, OverflowError:
            saved.require(False, name, "is not a generator's state")
        return spare.state
    if like.dtype.kind == "U":
        saved.require(np.array_equal(array, like), name, "names other weights")
    return array if isinstance(new, np.ndarray) else array.item()
