"""A `Ranker` as a service: its latency during upkeep, its throughput, and how it grows.

python -m benchmarks.service stalls|limits|http|growth [--postgresql] [--ratings N]

The table is BeerAdvocate, from `MOCRB_DATA_DIR/tables`, or with `--ratings` a simulated one. Visitors are simulated.
Times are by the wall clock. `--postgresql` starts a server on loopback, with its default settings.

`stalls` is slow on a large table: its reader alone sleeps for three times as long as the fit took.
"""

import argparse
import http.client
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import postgres
from benchmarks.live import made_up
from benchmarks.timing import ROOT, seconds, table
from mocrb.agents import Ranker
from mocrb.agents.live.journals import journal_at
from mocrb.agents.live.upkeep import SNAPSHOT, perform_aside
from mocrb.ratings import load_ratings

PAGES_A_SECOND, QUIET_SECONDS = 50, 4  # of each worker, and between two kinds of upkeep
SPAWN = multiprocessing.get_context("spawn")


def visit(ranker: Ranker, user: str, rng: np.random.Generator) -> tuple[float, float]:
    """Returns when `rank` began, and how long it took."""
    start, page = time.monotonic(), ranker.rank(user)
    took = time.monotonic() - start
    ranker.feedback(user, page.items, [item for item in page.items if rng.random() < 0.01], page=page.id)
    return start, took


def serve(ranker: Ranker | str, ready: Any, stop: Any, results: Any, pause: float) -> None:
    ranker, rng, visits = Ranker.open(ranker) if isinstance(ranker, str) else ranker, np.random.default_rng(), []
    users = ranker.agent.problem.user_ids[:10_000]
    for user in users[:200]:  # the kernels load
        visit(ranker, user, rng)
    ready.wait()
    while not stop.wait(pause):
        visits.append(visit(ranker, users[rng.integers(len(users))], rng))
    results.put(np.array(visits))


def while_serving(rankers: Sequence[Ranker | str], pause: float, action: Callable[[], Any]) -> tuple[Any, np.ndarray]:
    """A ranker is served by a thread of this process, and a location by a process. Returns all visits too."""
    shared = ready, stop, results = SPAWN.Barrier(len(rankers) + 1), SPAWN.Event(), SPAWN.Queue()
    for each in rankers:
        worker = SPAWN.Process if isinstance(each, str) else threading.Thread
        worker(target=serve, args=[each, *shared, pause], daemon=True).start()
    ready.wait()
    try:
        result = action()
    finally:
        stop.set()
    return result, np.concatenate([results.get(timeout=60) for _ in rankers])


def stalls(location: str, saved: Path, fit: float) -> None:
    """Two workers serve. One of them is also the process that asks for the upkeep."""
    ranker = Ranker.open(location, saved)
    users, items = ranker.agent.problem.user_ids, ranker.agent.problem.item_ids
    reviews = [{"user": f"new {n}", "item": items[n], "overall": 4} for n in range(100)]
    ranker.add_ratings(reviews[:1])  # the reader's imports

    def beside_a_reader() -> None:
        def read() -> None:
            with closing(journal_at(location)) as journal, journal.reading():
                journal.last_event()
                time.sleep(3 * fit)

        (reader := threading.Thread(target=read)).start()
        ranker.forget_users(users[-5:])
        reader.join()

    def snapshots() -> None:
        for _ in range(3):
            perform_aside(journal_at(location), SNAPSHOT, {})

    def add_items() -> None:
        for n in range(5):
            ranker.add_items([f"new {n}"])
            time.sleep(1)

    actions = {
        "`add_ratings` of 100 rows": partial(ranker.add_ratings, reviews),
        "`forget_users` beside a slow reader": beside_a_reader,
        "`deploy`": partial(ranker.deploy, saved),
        "`rollback`": ranker.rollback,
        "three snapshots": snapshots,
        "a new item each second": add_items,
    }

    def each_in_turn() -> dict[str, tuple[float, float]]:
        spans = {}
        for name, action in actions.items():
            time.sleep(QUIET_SECONDS)
            start, _ = time.monotonic(), action()
            spans[name] = start, time.monotonic()
        return spans

    spans, visits = while_serving([ranker, location], 1 / PAGES_A_SECOND, each_in_turn)
    ranker.close()
    during = {name: (start <= visits[:, 0]) & (visits[:, 0] <= end) for name, (start, end) in spans.items()}
    quiet = 1e3 * visits[~np.any(list(during.values()), axis=0), 1]
    rows = [["no upkeep", "", len(quiet), *np.percentile(quiet, [50, 99]), "", quiet.max(), ""]]
    for name, (start, end) in spans.items():
        times = 1e3 * visits[during[name], 1]
        median, p99, longest = np.percentile(times, [50, 99, 100])
        rows.append(
            [name, end - start, len(times), median, p99, p99 / rows[0][4], longest, f"{longest / fit / 1e3:.1%}"]
        )
    header = ["during", "seconds", "pages", "median ms", "p99 ms", "p99 over that without", "longest ms", "of a fit"]
    table(f"`rank` during upkeep. A fit took {fit:.1f} s; the load is {os.getloadavg()[0]:.1f}", header, rows)


def limits(location: str, saved: Path, fit: float) -> None:
    def rows() -> Iterator[list[Any]]:
        for n in (1, 2, 4):
            _, visits = while_serving([location] * n, 0, partial(time.sleep, 5))
            yield [str(n), len(visits) / 5, *np.percentile(1e3 * visits[:, 1], [50, 99])]

    Ranker.open(location, saved).close()
    table("Workers that never pause", ["workers", "answered pages a second", "`rank`: median ms", "p99 ms"], rows())


def over_http(location: str, saved: Path, fit: float) -> None:
    """`examples/serve.py`, from clients in this process that each wait for their answer."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    users, rng = Ranker.load(saved).agent.problem.user_ids, np.random.default_rng(0)

    def client(duration: float) -> list[float]:
        def post(path: str, **body: Any) -> Any:
            connection.request("POST", path, json.dumps(body).encode(), {"content-type": "application/json"})
            if (answer := connection.getresponse()).status >= 300:
                raise RuntimeError(answer.read())
            return json.loads(answer.read() or "null")

        times, end = [], time.monotonic() + duration
        with closing(connection := http.client.HTTPConnection("127.0.0.1", port)):
            while (start := time.monotonic()) < end:
                page = post("/rank", user=(user := users[rng.integers(len(users))]))
                times.append(1e3 * (time.monotonic() - start))
                clicked = [item for item in page["items"] if rng.random() < 0.01]
                post("/feedback", user=user, page=page["page"], items=page["items"], clicked=clicked)
        return times

    def rows() -> Iterator[list[Any]]:
        for n in (1, 4, 16):
            with ThreadPoolExecutor(n) as pool:
                times = np.concatenate(list(pool.map(client, [5] * n)))
            yield [str(n), len(times) / 5, *np.percentile(times, [50, 99])]

    command = [sys.executable, ROOT / "examples/serve.py", location, saved, str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                time.sleep(1)
                with suppress(ConnectionError), ThreadPoolExecutor(4) as pool:
                    list(pool.map(client, [4] * 4))  # until both workers are warm
                    break
            table("Over HTTP", ["clients", "answered pages a second", "`/rank`: median ms", "p99 ms"], rows())
        finally:
            server.terminate()


def growth(location: str, saved: Path, fit: float, n: int = 3_000) -> None:
    """Each round has `n` newcomers with a page each, who are then past the retention period."""

    def stored() -> int:
        with closing(journal := journal_at(location)):
            if not location.startswith("postgresql"):
                return journal.run("PRAGMA page_count")[0][0] * journal.run("PRAGMA page_size")[0][0]
            journal.purge()  # as autovacuum would
            return journal.run("SELECT pg_total_relation_size('pages') + pg_total_relation_size('events')")[0][0]

    def memory() -> int:
        tracemalloc.start()
        with closing(Ranker.load(location)):
            size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size

    Ranker.open(location, saved).close()
    rng, start, rows = np.random.default_rng(0), np.array([stored(), memory()]), []
    for turn in range(3):
        with Ranker.open(location) as ranker:
            for visitor in range(n):
                visit(ranker, f"visitor {turn} {visitor}", rng)
        full = ([stored(), memory()] - start) / n
        with Ranker.open(location, retention_days=1e-6) as ranker, closing(journal_at(location)) as journal:
            while next(journal.pages(), None):
                time.sleep(0.5)
        rows.append([str(turn + 1), *full, (memory() - start[1]) / n])
    table(f"Growth in bytes, over the {n:,} of one round", ["round", "journal", "memory", "memory after expiry"], rows)


def main() -> None:
    parts = {"stalls": stalls, "limits": limits, "http": over_http, "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--ratings", type=int, help="simulated, by a tenth as many users of a hundredth as many items")
    arguments = parser.parse_args()
    n, beer = arguments.ratings, Path(os.environ.get("MOCRB_DATA_DIR", ""), "tables/beeradvocate.parquet")
    ratings, fitted = made_up(n // 10, n // 100, n) if n else load_ratings(beer), []
    Ranker.fit(made_up(1_000, 100, 10_000))  # the kernels load
    fit = seconds(lambda: fitted.append(Ranker.fit(ratings)))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fitted.pop().save(folder / "ranker")
        url = arguments.postgresql and stack.enter_context(postgres.running()).url
        for name in arguments.parts:
            parts[name](f"{url}?schema={name}" if url else str(folder / name), folder / "ranker", fit)


if __name__ == "__main__":
    main()
