"""BLAS and torch on one thread, so that a result does not depend on the number of cores."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any


def one_blas_thread() -> AbstractContextManager[Any]:
    return _loaded_libraries().limit(limits=1, user_api="blas")


@cache  # finding them takes longer than a small fit
def _loaded_libraries() -> Any:
    import scipy.linalg  # noqa: F401, since SciPy has a BLAS of its own
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_torch_thread() -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
