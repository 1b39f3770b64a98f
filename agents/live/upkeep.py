"""The work that takes long: refits, snapshots, erasure and the change of a model. It is done beside serving.

There is one way to swap a model. A replica of its own is changed, catches up with the events that have come meanwhile,
and is written as a snapshot. Only the listing of that snapshot takes the writers' turn.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from typing import Any

from mocrb import InputError
from mocrb.agents.live.journal import Event, Journal, JournalError
from mocrb.agents.live.journals import journal_at
from mocrb.agents.live.lineup import Lineup
from mocrb.agents.live.replica import SWAP, Replica

REFIT, SNAPSHOT, EXPIRE = "refit", "snapshot", "expire"  # the chores, which any process does once they are due
CHORES = (REFIT, SNAPSHOT, EXPIRE)
FAILURES = (InputError, OSError, MemoryError)
# It lowers its priority before the imports, which take a second.
_PROGRAM = "import os; hasattr(os, 'nice') and os.nice(10); from mocrb.agents.live.upkeep import answer; answer()"


def perform(replica: Replica, kind: str, arguments: dict[str, Any]) -> Any:
    """A chore, or a change of the `Lineup`. `replica` is used up."""
    with closing(journal := replica.journal):
        with journal.upkeep_turn(wait=kind not in CHORES) as has_turn:
            result = _in_turn(replica, kind, arguments) if has_turn else None
        if has_turn and kind in ("forget_users", EXPIRE):
            journal.purge()
    return result


def perform_aside(journal: Journal, kind: str, arguments: dict[str, Any]) -> Any:
    """In a process of its own, since a thread would hold the interpreter's lock. It ends if this one is killed."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    environment = os.environ | threads | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command, pipe = [sys.executable, "-P", "-c", _PROGRAM], subprocess.PIPE
    with suppress(BrokenPipeError), subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:
        assert process.stdin and process.stdout
        try:
            pickle.dump((journal.location, kind, arguments), process.stdin)  # arguments and variables can be seen
            process.stdin.flush()
            reply = process.stdout.read()
        finally:
            process.stdin.close()
        if reply:
            error, result = pickle.loads(reply)
            if error:
                raise error
            return result
    raise JournalError(
        f"the process for {kind} ended with the status {process.returncode}; is the memory full? Repeat the call"
    )


def answer() -> None:
    """The other end of `perform_aside`."""
    location, kind, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    try:
        reply = None, perform(Replica(journal_at(location), is_whole=True), kind, arguments)
    except FAILURES as error:
        reply = error, None  # type: ignore[assignment]
    sys.stdout.buffer.write(pickle.dumps(reply))
    sys.stdout.flush()
    os._exit(0)


def write_snapshots(journal: Journal, lineup: Lineup, position: int, copies: int) -> list[tuple[int, str]]:
    snapshots = [(position, f"snapshot-{position:012}-{os.urandom(4).hex()}.npz") for _ in range(copies)]
    for _, name in snapshots:
        with journal.new_snapshot(name) as file:
            lineup.write(file)
    return snapshots


def _in_turn(replica: Replica, kind: str, arguments: dict[str, Any]) -> Any:
    journal = replica.journal
    users = [each for each in arguments["ids"] if each] if kind == "forget_users" else []
    if users:  # first, or late feedback on their pages could bring them back meanwhile
        journal.erase(users)
    position, result = replica.catch_up(), None
    if kind == SNAPSHOT:
        _take_snapshot(replica, position)
    elif kind != REFIT or replica.refit_is_due():
        result = None if kind == REFIT else replica.lineup.apply(kind, arguments)
        replica.lineup.refit()
        _swap(replica)
    journal.sweep()
    if kind == "forget_users":
        journal.erase(users, position)
    if kind == EXPIRE:
        journal.expire(arguments["before"], position)
    return result


def _take_snapshot(replica: Replica, position: int) -> None:
    """The oldest and the two newest are kept."""
    journal = replica.journal
    listed = write_snapshots(journal, replica.lineup, position, 1) + journal.snapshots()
    with journal.transaction():
        journal.list_snapshots(listed[:2] + listed[2:][-1:])


def _swap(replica: Replica) -> None:
    journal = replica.journal
    for _ in range(2):  # the second time, with what came during the first. Each worker must replay the rest
        if not replica.follow(may_lag=False):
            raise journal.damaged("it changed under its upkeep")
    snapshots = write_snapshots(journal, replica.lineup, replica.position or 0, journal.copies)
    with journal.transaction():
        journal.list_snapshots(snapshots)
        journal.add_event(Event(journal.last_event() + 1, None, SWAP, {"items": replica.add_items()}, [], time.time()))
