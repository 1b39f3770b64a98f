import gc
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # as the commands do: compiling kernels makes objects by the million


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The tests neither read nor fill the user's cache."""
    os.environ["MOCRB_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell's background job would ignore it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def folder(tmp_path):
    """For a journal."""
    return tmp_path / "service"


@pytest.fixture
def no_figures(monkeypatch):
    """They take most of a small sweep's time."""
    from mocrb.runner.report import figures

    for name in (each for each in vars(figures) if each.startswith("plot_")):
        monkeypatch.setattr(figures, name, lambda *_: None)


@pytest.fixture
def clock(monkeypatch):
    """Rankers take the time from its `now`, which stands still unless the test moves it."""
    clock = SimpleNamespace(now=1_800_000_000.0, time=lambda: clock.now)
    monkeypatch.setattr("mocrb.agents.live.ranker.time", clock)
    return clock


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("MOCRB_DATA_DIR"):
        pytest.skip("needs third-party data: set MOCRB_DATA_DIR")
    return Path(os.environ["MOCRB_DATA_DIR"])
