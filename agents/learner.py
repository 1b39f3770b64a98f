"""State as plain arrays, found by looking at an object's attributes."""

import json
from typing import ClassVar

import numpy as np

from mocrb import InputError
from mocrb.storage import Arrays, nest, unnest


class Learner:
    """Saves every attribute that is an array, a number, a random generator or another `Learner`.

    Name in `rebuilt` the attributes that `__init__` or `restore` makes again. For state of another kind,
    override `state` and `restore`.
    """

    rebuilt: ClassVar[tuple[str, ...]] = ()

    def state(self) -> Arrays:
        state: Arrays = {}
        for name, value in self._learned().items():
            if isinstance(value, Learner):
                state |= nest(name, value.state())
            elif isinstance(value, np.random.Generator):
                state[name] = np.array(json.dumps(value.bit_generator.state))
            elif isinstance(value, np.ndarray | np.generic | int | float | str) and np.array(value).dtype != object:
                state[name] = np.asarray(value)
            else:
                raise InputError(
                    f"{type(self).__name__}.{name} is a {type(value).__name__}, which cannot be saved as an "
                    "array: name it in the class's `rebuilt`, or override `state` and `restore`"
                )
        return state

    def restore(self, state: Arrays) -> None:
        """Take over `state`. Rows for users and items that have joined since keep their starting values."""
        for name, value in self._learned().items():
            if isinstance(value, Learner):
                value.restore(unnest(name, state))
            elif isinstance(value, np.random.Generator):
                value.bit_generator.state = json.loads(state[name].item())
            elif not isinstance(value, np.ndarray):
                setattr(self, name, state[name].item())
            elif value.shape == state[name].shape and value.dtype == state[name].dtype:
                setattr(self, name, state[name].copy())
            else:
                value[tuple(map(slice, state[name].shape))] = state[name]

    def _learned(self) -> dict[str, object]:
        rebuilt = {name for cls in type(self).__mro__ for name in vars(cls).get("rebuilt", ())}
        return {name: value for name, value in vars(self).items() if name not in rebuilt}
