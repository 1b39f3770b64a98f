"""numba kernels that cost nothing to import, so that `--help` and mistakes answer at once."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# What lets sums and maxima use vector instructions. Infinities keep their meaning: masks rely on them.
_VECTOR_MATH = {"reassoc", "contract", "nsz", "nnan"}


class _Kernel:
    def __init__(self, function: Any, **options: Any) -> None:
        self.function, self.options = function, options

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Any:
        import numba

        # numba's cache notices edits to this function's file only. The name carries the rest.
        self.function.__qualname__ += "_" + self.digest
        options: Any = {"cache": True, "error_model": "numpy", "no_cfunc_wrapper": True} | self.options
        return numba.njit(**options)(self.function)

    @cached_property
    def digest(self) -> str:
        """Of the file that holds this kernel, and of those that hold the kernels it calls."""
        used = (self.function.__globals__.get(name) for name in self.function.__code__.co_names)
        callees = "".join(each.digest for each in used if isinstance(each, _Kernel))
        source = self.function.__globals__["__loader__"].get_data(self.function.__globals__["__file__"])
        return hashlib.sha256(source + f"{callees}{sorted(self.options)}".encode()).hexdigest()[:8]

    @property
    def _numba_type_(self) -> Any:
        """numba reads this when one kernel calls another."""
        return self.compiled._numba_type_


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, and cache the result on disk."""
    return cast(Function, _Kernel(function))


def vector_kernel(function: Function) -> Function:
    """A `kernel` that may reorder its arithmetic, and must never meet NaN."""
    return cast(Function, _Kernel(function, fastmath=_VECTOR_MATH))
