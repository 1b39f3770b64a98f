"""Runs spread over this machine's cores or a Dask cluster. Workers need no files."""

import os
import sys
import threading
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self

import cloudpickle

from mocrb import InputError
from mocrb.runner import own_code
from mocrb.runner.setup import Setup
from mocrb.runner.sweep.job import DIED, Failure, Job, Outcome, start_worker, work

IDLE_SECONDS = 300  # a worker waits this long for more, so that tuning and further sweeps find it warm
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

Packed = tuple[Any, bytes, bool, bool]  # the arguments of `work`
Outcomes = Generator[tuple[int, Outcome]]  # with the numbers of their jobs


class _Core:
    """A worker process with a pool to itself, so that its death costs one run.

    torch's agents get a second one. loky replaces a worker that grows as much as importing torch makes it, so a single
    worker would start again and again.
    """

    def __init__(self, threads: int) -> None:
        self.limits = {name: os.environ.get(name, str(threads)) for name in _THREAD_LIMITS}
        self.pools: dict[bool, Any] = {}  # by whether they are for torch
        self.killed, self.lock = False, threading.Lock()

    def work(self, needs_torch: bool, *arguments: Any) -> Outcome:
        from joblib.externals.loky import ProcessPoolExecutor

        try:
            with self.lock:
                if self.killed:
                    return DIED
                if needs_torch not in self.pools:
                    self.pools[needs_torch] = ProcessPoolExecutor(
                        1, timeout=IDLE_SECONDS, initializer=start_worker, initargs=(os.getpid(),), env=self.limits
                    )
                future = self.pools[needs_torch].submit(work, *arguments)
            return future.result()
        except BrokenExecutor:
            del self.pools[needs_torch]
            return DIED

    def kill(self) -> None:
        with self.lock:
            self.killed, pools = True, list(self.pools.values())
        for pool in pools:
            pool.shutdown(kill_workers=True)


_idle_cores: dict[int, list[_Core]] = {}  # by their number


class Workers:
    """A context in which `map` runs jobs, never in this process."""

    def __init__(self, n_jobs: int | None = None, cluster: str | None = None) -> None:
        self.n_jobs, self.cluster = n_jobs, cluster
        self.setups: dict[Setup, Any] = {}  # packed

    def __enter__(self) -> Self:
        own_code.unload()  # workers copy `sys.path`, where one agent's folder must not serve another
        if self.cluster:
            try:
                from distributed import Client
            except ImportError:
                raise InputError('--cluster needs Dask: install mocrb with its "cluster" extra') from None
            self.client = Client(self.cluster, timeout=10, set_as_default=False)
        return self

    def __exit__(self, *_: object) -> None:
        if self.cluster:
            self.client.close()

    def map(self, jobs: Sequence[Job]) -> closing[Generator[tuple[Job, Outcome]]]:
        """A context that gives each job with its outcome, as they finish. Leaving it gives up the rest."""
        return closing(self._map(jobs))

    def _map(self, jobs: Sequence[Job]) -> Generator[tuple[Job, Outcome]]:
        packed = list(map(self._pack, jobs))
        with closing(self._on_cluster(packed) if self.cluster else self._on_cores(packed, jobs)) as outcomes:
            yield from ((jobs[number], outcome) for number, outcome in outcomes)

    def _pack(self, job: Job) -> Packed:
        if job.setup not in self.setups:
            setup = cloudpickle.dumps(job.setup)
            # On a cluster it is sent once, and outlives any worker.
            self.setups[job.setup] = self.client.submit(bytes, setup, pure=False) if self.cluster else setup
        rest = (job._replace(live=None) if self.cluster else job)[1:]
        return self.setups[job.setup], cloudpickle.dumps(rest), job.spec.is_own, job.setup.is_own

    def _on_cores(self, packed: list[Packed], jobs: Sequence[Job]) -> Outcomes:
        from joblib import cpu_count

        # A worker that has grown much is replaced between two jobs. Nothing is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        n_jobs = self.n_jobs or cpu_count()
        cores = _idle_cores.pop(n_jobs, None) or [_Core(max(cpu_count() // n_jobs, 1)) for _ in range(n_jobs)]
        free: SimpleQueue[_Core] = SimpleQueue()
        for core in cores:
            free.put(core)

        def on_a_free_core(number: int) -> Outcome:
            core = free.get()
            try:
                return core.work(
                    getattr(jobs[number].spec.cls, "needs_torch", False), *packed[number], Path.cwd(), sys.path
                )
            finally:
                free.put(core)

        threads = ThreadPoolExecutor(n_jobs)  # they only wait, so that no core does while a result is stored
        numbers = {}
        try:
            numbers = {threads.submit(on_a_free_core, number): number for number in range(len(jobs))}
            for future in as_completed(numbers):
                yield numbers.pop(future), future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for core in cores if numbers else ():
                core.kill()
        _idle_cores[n_jobs] = cores

    def _on_cluster(self, packed: list[Packed]) -> Outcomes:
        import distributed

        numbers = {self.client.submit(work, *job, pure=False): number for number, job in enumerate(packed)}
        for future in distributed.as_completed(numbers, loop=self.client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Failure(f"{type(error).__name__}: {error}")
            yield numbers.pop(future), outcome
