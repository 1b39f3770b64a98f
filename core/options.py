"""Settings that are declared once, for validation, `--help` and tuning."""

import dataclasses
import math
import numbers
from collections.abc import Sequence
from typing import Any, Self

from mocrb.errors import InputError


def option(
    default: Any,
    help: str,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    choices: Sequence[str] | None = None,
    search: tuple[float, float] | None = None,
    kind: type | None = None,
    many: bool = False,
) -> Any:
    """A field of an `Options` class.

    `search` is the range that tuning samples, log-uniformly. `kind` is the value's type, needed where
    the default is None. With `many`, the value is a sequence of that type.
    """
    metadata = {"help": help, "low": low, "high": high, "choices": choices, "search": search, "many": many}
    return dataclasses.field(default=default, metadata=metadata | {"kind": kind or type(default)})


@dataclasses.dataclass(frozen=True)
class Options:
    """A frozen dataclass whose `option` fields are checked when it is made."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if not field.metadata or (value is None and field.default is None):
                continue
            if not field.metadata["many"]:
                value = _checked(field, value)
            elif isinstance(value, str) or not hasattr(value, "__iter__"):
                raise InputError(f"{field.name} must be a list, not {value!r}")
            else:
                value = tuple(_checked(field, each) for each in value)
            object.__setattr__(self, field.name, value)

    @classmethod
    def of(cls, owner: str, /, **values: Any) -> Self:
        """Like the constructor, with an error that lists the settings which `owner` does have."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in values:
            if name not in known:
                raise InputError(f"{owner} has no setting {name!r}; it has {', '.join(known) or 'none'}")
        return cls(**values)


_NUMBERS = {int: (numbers.Integral, "a whole number"), float: (numbers.Real, "a finite number")}


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    kind, low, high, choices = (field.metadata[key] for key in ("kind", "low", "high", "choices"))
    if choices and value not in choices:
        raise InputError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}")
    if kind is bool and not isinstance(value, bool):
        raise InputError(f"{field.name} must be True or False, not {value!r}")
    if kind not in _NUMBERS:
        return value
    accepted, description = _NUMBERS[kind]
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, accepted) or not math.isfinite(number):
        raise InputError(f"{field.name} must be {description}, not {value!r}")
    if not low <= number <= high:
        bound = f"at least {low:,}" if number < low else f"at most {high:,}"
        raise InputError(f"{field.name} must be {bound}, not {value!r}")
    return kind(value)
