from unittest.mock import Mock

import pytest
from helpers import SMALL, as_frame

from mocrb.runner import own_code
from mocrb.runner.sweep import sweep_folder


@pytest.fixture
def no_logs(monkeypatch):
    """Without figures, each run's own TensorBoard log takes most of what is left."""
    monkeypatch.setattr(sweep_folder, "TensorBoardLog", Mock())


@pytest.fixture
def table(tmp_path):
    as_frame(SMALL).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.fixture(autouse=True)
def no_own_code_left():
    yield
    own_code.unload()
