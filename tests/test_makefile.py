"""`make` with stand-ins for Python, so that nothing is installed."""

import shutil
import subprocess
from pathlib import Path

import pytest

OLD = "#!/bin/sh\nexit 1\n"  # it fails the test of its version
NEW = """#!/bin/sh
[ "$1" = -m ] || exit 0
[ "$3" = --clear ] && rm -r .venv
mkdir -p .venv/bin && cp "$0" .venv/bin/python && cp "$0" .venv/bin/pip
"""


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_an_old_python_is_named_and_its_venv_is_replaced(tmp_path):
    def make(python):
        command = ["make", "-f", Path(__file__).parents[1] / "Makefile", f"PYTHON=./{python}", ".venv/installed"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / ".venv/bin").mkdir(parents=True)
    files = {"old": OLD, "new": NEW, ".venv/bin/python": OLD, ".venv/stale": "", "pyproject.toml": ""}
    for name, text in (files | {"constraints.txt": ""}).items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    assert "needs Python 3.14" in make("old").stderr and not (tmp_path / ".venv/installed").exists()
    assert make("new").returncode == 0 and not (tmp_path / ".venv/stale").exists()
    (tmp_path / ".venv/installed").unlink()
    assert make("old").returncode == 0  # a sound .venv is kept, whatever Python is the default
