import errno
import importlib
import linecache
import os
import pickle
import sys

import cloudpickle
import numpy as np
import pytest
from helpers import play, small_env
from numba.core.runtime import _nrt_python, rtsys

from mocrb import kernel
from mocrb.agents import make_agent
from mocrb.choosing import choose

SOURCE = """
from mocrb.kernel import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def count_and_add(calls, x):
    calls[0] += 1
    if x < 0:
        raise ValueError("negative")
    return double(x) + 1

@kernel
def untypable():
    return object()
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives the kernels above as a new process would find them."""
    (tmp_path / "some_kernels.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")

    def start():
        kernel._warn_of_no_cache.cache_clear()
        sys.modules.pop("some_kernels", None)
        return importlib.import_module("some_kernels")

    return start


def works(kernels):
    calls = np.zeros(1)
    return (kernels.count_and_add(calls, 3), calls[0]) == (7, 1)


def test_a_kernel_is_known_to_be_compiled_once_the_cache_has_it(start):
    assert not kernel.is_compiled(start().count_and_add)
    assert works(start())
    assert kernel.is_compiled(start().count_and_add) and not kernel.is_compiled(start().untypable)


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_passed_over_and_then_mended(damaged, start, tmp_path, caplog):
    assert works(start())
    for path in tmp_path.rglob(damaged):
        path.write_bytes(path.read_bytes()[:40])
    assert works(start()) and "NUMBA_CACHE_DIR" in caplog.text
    assert works(start()) and works(kernels := start())
    assert sum(kernels.count_and_add.compiled.stats.cache_hits.values()) == 1


@pytest.mark.parametrize(("call", "code"), [("makedirs", errno.EROFS), ("replace", errno.ENOSPC)])
def test_a_read_only_or_full_cache_only_costs_time(call, code, start, monkeypatch, caplog):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    kernels = start()
    monkeypatch.setattr(os, call, fail)
    assert works(kernels) and caplog.text.count("NUMBA_CACHE_DIR") == 1


def test_a_kernels_own_faults_are_not_blamed_on_the_cache(start, caplog):
    kernels, calls = start(), np.zeros(1)
    with pytest.raises(ValueError, match="negative"):
        kernels.count_and_add(calls, -1)
    with pytest.raises(Exception, match="Untyped global name 'object'"):
        kernels.untypable()
    assert calls[0] == 1 and not caplog.text


IMPORTED = """
from typing import NamedTuple
import numpy as np
from mocrb.kernel import kernel

WIDTH, TABLE, IN_A_LOOP, OF_THE_MODULE, DEFAULT = 1, np.array([10]), 100, 1000, 10_000

class Pair(NamedTuple):
    first: int
    second: int

@kernel
def callee():
    return 100_000
"""
IMPORTING = """
import imported
from imported import DEFAULT, IN_A_LOOP, TABLE, WIDTH, Pair, callee
from mocrb.kernel import kernel

@kernel
def total(pair: Pair, last=DEFAULT):
    return WIDTH + TABLE[0] + [IN_A_LOOP for _ in range(1)][0] + imported.OF_THE_MODULE + last + callee() + pair.first
"""


@pytest.mark.parametrize(
    ("before", "after", "gain"),
    [
        ("= 1, np", "= 2, np", 1),
        ("[10]", "[20]", 10),
        (" 100,", " 200,", 100),
        ("1000,", "2000,", 1000),
        ("10_000", "20_000", 10_000),
        ("100_000", "200_000", 100_000),
        ("first: int\n    second", "second: int\n    first", 7),
    ],
)
def test_an_edit_to_what_a_kernel_imports_is_noticed(before, after, gain, start, tmp_path, monkeypatch):
    def total(source):
        (tmp_path / "imported.py").write_text(source)
        linecache.clearcache()
        for name in ("imported", "importing"):
            sys.modules.pop(name, None)
        module = importlib.import_module("importing")
        return module.total(module.Pair(0, 7)), module.total.digest

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "importing.py").write_text(IMPORTING)
    (old, old_digest), (new, new_digest) = total(IMPORTED), total(IMPORTED.replace(before, after))
    assert (old, new) == (111_111, 111_111 + gain) and old_digest != new_digest


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(cloudpickle.dumps(choose)) is choose


@pytest.mark.parametrize("name", ["mou-ucb", "collaborative"])
def test_kernels_that_count_no_references_leak_no_array(name):
    play(env := small_env(), agent := make_agent(name, env.unwrapped.problem, 0), 20)
    _nrt_python.memsys_enable_stats()
    before = rtsys.get_allocation_stats()
    play(env, agent, 20)
    after = rtsys.get_allocation_stats()
    _nrt_python.memsys_disable_stats()
    assert after.alloc - before.alloc == after.free - before.free > 0
