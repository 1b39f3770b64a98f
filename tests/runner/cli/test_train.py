import errno
import os
import shlex
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from runner_helpers import OWN_AGENT, ROOT, TINY, assert_same_run, interrupted_after, write_files

from mocrb import InputError
from mocrb.agents import load_agent
from mocrb.runner import load_record, provenance
from mocrb.runner.cli import train


def test_kill_9_then_resume_equals_an_unbroken_run(tmp_path):
    flags = [*TINY.split(), "--agent", "collaborative", "--exploration", "1", "--trials", "3000", "--seed", "2"]
    assert train.main([*flags, "--out", str(tmp_path / "whole")]) == 0
    command = [sys.executable, ROOT / "train.py", *flags, "--out", tmp_path / "killed", "--checkpoint-seconds", "0.1"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (tmp_path / "killed/checkpoint.npz").exists():
            time.sleep(0.002)
        time.sleep(0.06)  # the log now runs ahead of the checkpoint
        process.kill()
    assert not (tmp_path / "killed/record.npz").exists()
    assert train.main(["--resume", str(tmp_path / "killed")]) == 0
    assert_same_run(tmp_path / "whole", tmp_path / "killed")


def test_a_full_disk_loses_no_earlier_checkpoint(tmp_path, monkeypatch, capsys):
    real = os.fsync

    def full_after_one_checkpoint(descriptor):
        if (tmp_path / "full/checkpoint.npz").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    flags = [*TINY.split(), "--trials", "300", "--checkpoint-seconds", "0"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_after_one_checkpoint)
        assert train.main([*flags, "--out", str(tmp_path / "full")]) == 2
    assert "No space left" in capsys.readouterr().err and not list((tmp_path / "full").glob(".*.partial"))
    assert load_agent(tmp_path / "full").ridge.n_slots.any()
    assert (
        train.main(["--resume", str(tmp_path / "full")]) == train.main([*flags, "--out", str(tmp_path / "whole")]) == 0
    )
    assert_same_run(tmp_path / "whole", tmp_path / "full")


def test_default_folders_do_not_collide_and_own_agents_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert train.main([*TINY.split(), "--trials", "50", "--agent", f"{ROOT}/examples/own_agent.py:ClickRate"]) == 0
    first, second = (tmp_path / "runs").iterdir()
    assert np.array_equal(load_record(first).slates, load_record(second).slates)
    with pytest.raises(InputError, match="pass its class"):
        load_agent(first)
    assert load_agent(first, sys.modules["own_agent"].ClickRate).impressions.sum() == 40 * 100 + 200


def test_the_hint_resumes_an_own_agent_unless_its_code_has_changed(tmp_path, capsys):
    write_files(
        folder := tmp_path / "my code",
        {"mine.py": OWN_AGENT.format("from choice import first"), "choice.py": "first = 3"},
    )
    with interrupted_after(50):
        assert train.main([*TINY.split(), "--agent", f"{folder}/mine.py:Mine", "--out", f"{tmp_path}/run"]) == 130
    hint = shlex.split(capsys.readouterr().err.partition("To go on:")[2])
    (folder / "choice.py").write_text("first = 4")
    assert train.main(hint) == 2 and "the code of choice differed" in capsys.readouterr().err
    (folder / "choice.py").write_text("first = 3")
    assert train.main(hint) == 0 and (load_record(tmp_path / "run").slates == [3, 4, 5, 6]).all()


def test_there_is_no_hint_to_resume_a_run_that_had_not_begun(tmp_path, capsys, monkeypatch):
    command = [*TINY.split(), "--out", f"{tmp_path}/run"]
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "describe_agent", lambda _: signal.raise_signal(signal.SIGINT))
        assert train.main(command) == 130
    assert "the same command again" in capsys.readouterr().err and train.main(command) == 0
