"""numba kernels that cost nothing to import, so that `--help` and mistakes answer at once."""

import hashlib
import linecache
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, cast

import numpy as np

# What lets sums and maxima use vector instructions. Infinities keep their meaning: masks rely on them.
_VECTOR_MATH = {"reassoc", "contract", "nsz", "nnan"}

# Set by a command that knows all its work, so that an optional kernel is compiled only if that pays.
expected_trials: ContextVar[float] = ContextVar("expected_trials", default=math.inf)


class _Kernel:
    """The cache on disk only saves time: if it is read-only, full or damaged, the kernel is compiled in memory."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.function, self.options, self.name = function, options, function.__qualname__
        self.__module__ = function.__module__

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.compiled(*arguments)
        except Exception as error:
            if not _raised_before_running(error):
                raise
        self._abandon_cache()
        result = self.compiled(*arguments)  # a fault of the code itself is raised again here
        _warn_of_no_cache()
        return result

    def __reduce__(self) -> Any:
        """By name, as a function is. Another process cannot import a script, so its kernels go whole."""
        return (_Kernel, (self.function, self.options)) if self.__module__ == "__main__" else self.name

    @cached_property
    def compiled(self) -> Any:
        try:
            return self._jit(on_disk=True)
        except RuntimeError:  # numba found no folder to write to
            _warn_of_no_cache()
            return self._jit(on_disk=False)

    @cached_property
    def digest(self) -> str:
        """Of all that numba compiles in: this kernel's file, and each value, type and kernel that it names."""
        function, names = self.function, _names(self.function.__code__)
        named = [function.__globals__.get(name) for name in names]
        named += [vars(each).get(name) for each in named if isinstance(each, ModuleType) for name in names]
        named += [*(cell.cell_contents for cell in function.__closure__ or ()), *function.__annotations__.values()]
        source = linecache.getlines(function.__code__.co_filename, function.__globals__)
        parts = [*source, *(_described(each) for each in (*named, function.__defaults__) if each is not self)]
        return hashlib.sha256(repr((parts, _described(self.options))).encode()).hexdigest()[:8]

    @cached_property
    def as_callee(self) -> Any:
        """For other kernels, which need no entry from Python: that takes as long to compile as most bodies."""
        return self._jit(on_disk=False, no_cpython_wrapper=True)

    def _jit(self, on_disk: bool, **more: Any) -> Any:
        # numba's cache notices edits to this function's file only, and no imported constant. The name carries the rest.
        self.function.__qualname__ = f"{self.name}_{self.digest}"
        return _numba().njit(cache=on_disk, error_model="numpy", no_cfunc_wrapper=True, **self.options, **more)(
            self.function
        )

    def _abandon_cache(self) -> None:
        with suppress(OSError, RuntimeError):
            self._jit(on_disk=True).recompile()  # this empties a damaged cache, which the next process fills again
        self.compiled = self._jit(on_disk=False)


class _Instruction(_Kernel):
    @cached_property
    def as_callee(self) -> Any:
        written = _numba().extending.intrinsic(self.function)
        return _numba().njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)(
            lambda *each: written(*each)
        )


def _names(code: CodeType) -> list[str]:
    """With those of inner functions and comprehensions."""
    return [*code.co_names, *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))]


def _described(value: Any) -> Any:
    """The same in every process. It is empty for a library's functions and modules."""
    if isinstance(value, _Kernel):
        return value.digest
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, dict | set):
        return sorted(map(_described, value.items() if isinstance(value, dict) else value), key=repr)
    if isinstance(value, tuple):
        return [*getattr(value, "_fields", ()), *map(_described, value)]
    if isinstance(value, type) and hasattr(value, "_fields"):  # a named tuple's fields are compiled to offsets
        return _described(value.__annotations__), value._fields, _described(getattr(value, "_field_defaults", {}))
    return repr(value) if isinstance(value, int | float | str | np.generic | np.dtype | type) else ""


@cache
def _numba() -> Any:
    """numba, once it knows how one kernel calls another."""
    import numba
    from numba.extending import typeof_impl

    typeof_impl.register(_Kernel)(lambda callee, _: numba.typeof(callee.as_callee))
    return numba


def _raised_before_running(error: Exception) -> bool:
    """Loading and compiling are numba's Python code. A kernel that has begun to run must not run twice."""
    inner = error.__traceback__ and error.__traceback__.tb_next
    return inner is not None and inner.tb_frame.f_globals.get("__name__", "").startswith("numba.")


@cache  # once a process
def _warn_of_no_cache() -> None:
    logging.getLogger("mocrb").warning(
        "mocrb: numba's cache is read-only, full or damaged, so this start is slow; NUMBA_CACHE_DIR names another"
    )


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` at its first call, and cache the result on disk."""
    return cast(Function, _Kernel(function, {}))


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` that may reorder its arithmetic, and must never meet NaN."""
    return cast(Function, _Kernel(function, {"fastmath": _VECTOR_MATH}))


def in_place[Function: Callable[..., Any]](marked: Function) -> Function:
    """For a kernel that makes no array, and calls none that returns one.

    numba then counts no references to its arguments, which makes it quicker both to compile and to call.
    """
    cast(_Kernel, marked).options["_nrt"] = False
    return marked


def is_compiled(function: Any) -> bool:
    """Whether a kernel is in memory or in the cache, so that calling it takes no seconds."""
    compiled = function.compiled
    folder, pattern = compiled.stats.cache_path, f"*.{function.function.__qualname__}-*.nbi"
    return bool(compiled.signatures or (folder and any(Path(folder).glob(pattern))))


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """numba's `intrinsic`: `function` writes LLVM's code for the types that a kernel calls it with."""
    return _Instruction(function, {})
