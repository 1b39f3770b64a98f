"""One run of a sweep, as a worker does it. Its result cannot depend on what ran before or beside it.

Each job unpacks its own environment. Someone's own agent or environment also gets a process that has never run it:
a class attribute or a global, in its modules or a library's, could otherwise carry clicks from one seed to the next.
"""

import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mocrb.agents import make_agent
from mocrb.choosing import highest
from mocrb.runner.loop import Session
from mocrb.runner.measures import Tally
from mocrb.runner.record import Record
from mocrb.runner.setup import Setup
from mocrb.runner.single_run import run
from mocrb.runner.sweep.agent_spec import AgentSpec
from mocrb.runner.tensorboard_log import EventFile

LIVE_SECONDS = 5.0  # a run that lasts longer writes its curves as it goes


class Live(NamedTuple):
    folder: Path
    tags: dict[str, str]  # by metric


class Job(NamedTuple):
    setup: Setup
    spec: AgentSpec
    seed: int
    live: Live | None = None


class Failure(NamedTuple):
    message: str
    details: str = ""


Outcome = Record | Failure
DIED = Failure("its process died, perhaps for want of memory")


def start_worker(parent_id: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def work(
    packed_setup: bytes,
    packed_job: bytes,
    is_own_agent: bool,
    is_own_env: bool,
    working_directory: Path | None = None,
    search_path: list[str] | None = None,
) -> Outcome:
    if working_directory:  # a worker may be left from a sweep elsewhere
        os.chdir(working_directory)
    sys.path[:] = search_path or sys.path
    if not (is_own_agent or is_own_env):
        return _play(packed_setup, packed_job)
    # A fork starts warm, but is safe only on Linux and where no other thread, such as torch's, holds a lock.
    if sys.platform == "linux" and threading.current_thread() is threading.main_thread() and "torch" not in sys.modules:
        return _in_a_fork(packed_setup, packed_job, is_own_env)
    return _in_a_new_interpreter(packed_setup, packed_job)


def _play(packed_setup: bytes, packed_job: bytes) -> Outcome:
    try:
        setup, (spec, seed, live) = pickle.loads(packed_setup), pickle.loads(packed_job)
        env, randomise = setup.env_for(seed), setup.randomise if spec.cls else 0
        session = Session(env, spec.make(env, seed), setup.trials, seed, spec.learns, setup.delay, randomise)
        playing, started = session.play(), time.monotonic()
        for _ in playing:
            if live and time.monotonic() - started > LIVE_SECONDS:
                _play_in_view(playing, session.record, live)
        return session.record
    except (Exception, SystemExit) as error:
        return Failure(f"{type(error).__name__}: {error}", traceback.format_exc())


def _play_in_view(playing: Iterator[int], record: Record, live: Live) -> None:
    tally, last = Tally(), 0
    with closing(EventFile(live.folder)) as file:
        for length in playing:
            for point in (each for each in record.points.tolist() if last < each <= length):
                measured, last = tally.add(record, last, point)[0], point
                file.write(step=point, summary=file.summary({tag: measured[name] for name, tag in live.tags.items()}))
            file.flush()
    shutil.rmtree(live.folder, ignore_errors=True)


def _in_a_fork(packed_setup: bytes, packed_job: bytes, is_own_env: bool = False) -> Outcome:
    if is_own_env:  # this loads numba for all forks,
        highest(np.zeros(1))
    else:  # and this the environment's kernels too
        env = pickle.loads(packed_setup).env
        run(env, make_agent("random", env.get_wrapper_attr("problem"), 0), trials=1)

    def child(parent_id: int) -> None:
        start_worker(parent_id)
        sender.send(_play(packed_setup, packed_job))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=child, args=(os.getpid(),))
    with receiver:
        with sender:
            process.start()
        try:
            return receiver.recv()
        except EOFError, OSError:
            return DIED
        finally:
            process.join(timeout=1)
            process.kill()  # a thread that the agent left behind would keep it alive


def _in_a_new_interpreter(packed_setup: bytes, packed_job: bytes) -> Outcome:
    command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    task = pickle.dumps((os.getpid(), packed_setup, packed_job))
    done = subprocess.run(command, input=task, stdout=subprocess.PIPE, env=variables, check=False)
    return DIED if done.returncode or not done.stdout else pickle.loads(done.stdout)


def _serve() -> None:
    parent_id, *packed = pickle.load(sys.stdin.buffer)
    start_worker(parent_id)
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what the agent prints must not get into the answer
        pickle.dump(_play(*packed), answer)
    sys.stdout.flush()
    os._exit(0)
