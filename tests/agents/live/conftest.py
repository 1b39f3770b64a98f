import os

import pytest

from benchmarks import postgres
from mocrb.agents.live import keeper, replica


@pytest.fixture(scope="session")
def server():
    """With MOCRB_POSTGRES_BIN set, as in CI, whatever is missing is a failure."""
    if not os.environ.get("MOCRB_POSTGRES_BIN"):
        pytest.importorskip("psycopg", reason='needs psycopg: pip install "psycopg[binary]"')
        if not postgres.programs():
            pytest.skip(postgres.HOW_TO_GET_ONE)
    with postgres.running("fsync = off") as server:  # the tests kill processes, and cut no power
        yield server


@pytest.fixture
def url(server):
    return f"{server.url}?schema=test_{os.urandom(4).hex()}"


@pytest.fixture(params=["folder", "url"])
def location(request):
    """For a journal, in each of the two stores."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def large(monkeypatch):
    """Every model counts as large, so that its upkeep is done by another process."""
    monkeypatch.setattr(replica, "LARGE", 0)
    monkeypatch.setattr(keeper, "POLL_SECONDS", 0.02)
