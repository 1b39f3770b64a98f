"""examples/serve.py, over HTTP on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from live_helpers import fitted

from mocrb.agents import Ranker

SCRIPT = Path(__file__).parents[3] / "examples/serve.py"


def test_two_workers_serve_one_folder(tmp_path):
    fitted().save(tmp_path / "hotels")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path, **body):
        headers, data = {"content-type": "application/json"}, None if path == "health" else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", data, headers)
        with opener.open(request, timeout=120) as answer:
            return json.loads(answer.read() or "null")

    def visit(user):
        page = post("rank", user=user, k=3, weights={"value": 1})
        for _ in range(2):
            post("feedback", user=user, page=page["page"], items=page["items"], clicked=page["items"][:1])
        return page["items"][0]

    command = [sys.executable, SCRIPT, "service", "hotels", str(port)]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as server, ThreadPoolExecutor(4) as pool:
        try:
            workers, deadline = set(), time.monotonic() + 180
            while len(workers) < 2:
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
                with suppress(urllib.error.URLError):
                    workers |= set(pool.map(lambda _: post("rank")["worker"], range(4)))
            users = [f"visitor {n}" for n in range(20)]
            clicked = list(pool.map(visit, users))
            with pytest.raises(urllib.error.HTTPError, match="422"):
                post("feedback", page="none", items=[])
            assert post("rank", recent=["hotel1"], exclude=["hotel2"], candidates=["hotel1", "hotel2", "dump"])[
                "items"
            ] == ["dump"]
            assert post("health")["worker"] in workers
            (tmp_path / "service").rename(tmp_path / "moved")
            with pytest.raises(urllib.error.HTTPError, match="503"):
                post("health")
        finally:
            os.killpg(server.pid, signal.SIGKILL)
    ranker = Ranker.open(tmp_path / "moved")
    assert all(ranker.explain(*pair).clicked_before for pair in zip(users, clicked, strict=True))
    assert ranker.agent.model.click_model.n_shown == 20 * 3
