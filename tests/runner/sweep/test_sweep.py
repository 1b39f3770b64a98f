import shutil
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from runner_helpers import OWN_AGENT, ROOT, TINY, agents_results, contents, edit_json, go, write_files

from mocrb.runner import load_record


def test_a_killed_sweep_resumes_and_never_mixes_settings(tmp_path, no_figures, capsys):
    flags, out = f"{TINY} --agents linucb random --seeds 5", tmp_path / "killed"
    with subprocess.Popen(
        [sys.executable, ROOT / "evaluate.py", *flags.split(), "--jobs", "1", "--out", out]
    ) as process:
        while process.poll() is None and not (out / "runs/linucb/seed-1/record.npz").exists():
            time.sleep(0.001)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert workers and all(map(ends, workers))
    finished = {path: path.stat().st_mtime_ns for path in out.rglob("record.npz")}
    assert 2 <= len(finished) < 20
    assert go(flags, out) == go(flags, tmp_path / "whole") == 0
    assert (out / "results.csv").read_text() == (tmp_path / "whole/results.csv").read_text()
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    for other, cause in [
        ("--alpha 1", "alpha differed"),
        ("--trials 100", "trials differed"),
        ("--tune 2", "tune differed"),
        ("--monotone", "checksum"),
    ]:
        assert go(f"{flags} {other}", out) == 2 and cause in capsys.readouterr().err


def ends(process):
    with suppress(psutil.NoSuchProcess):
        for _ in range(400):
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
        return False
    return True


def test_fewer_agents_or_seeds_keep_every_row(tmp_path, no_figures, no_logs, capsys):
    assert go(f"{TINY} --agents linucb random --seeds 3 --tune 2", tmp_path) == 0
    fuller = contents(tmp_path)
    assert go(f"{TINY} --agents random --seeds 1 --tune 2", tmp_path) == 0 and contents(tmp_path) == fuller

    assert go(f"{TINY} --agents popularity --seeds 2 --tune 2", tmp_path) == 0
    assert agents_results(tmp_path)["agent"].value_counts().to_dict() == {"linucb": 3, "random": 3, "popularity": 2}
    assert "2 to 3 seeds" in capsys.readouterr().out and "| seeds |" in (tmp_path / "report.md").read_text()


def test_files_of_one_name_are_different_agents_and_an_edit_is_refused(tmp_path, no_figures, no_logs, capsys):
    for folder, first in (("v1", 1), ("v2", 2)):
        agent = OWN_AGENT.format(f"from choice import first; first += {10 * first}")
        write_files(tmp_path / folder, {"agent.py": agent, "choice.py": f"first = {first}"})
    flags, out = f"{TINY} --agents {tmp_path}/v1/agent.py:Mine {tmp_path}/v2/agent.py:Mine --seeds 1", tmp_path / "out"
    assert go(flags, out) == go(flags, out) == 0
    assert sorted(load_record(each).slates[0, 0] for each in out.glob("runs/*Mine*/seed-0")) == [11, 22]
    (tmp_path / "v2/choice.py").write_text("first = 3")
    assert go(flags, out) == 2 and "the code of choice differed" in capsys.readouterr().err


def test_after_an_upgrade_a_sweep_goes_on_only_if_all_that_it_holds_repeats(tmp_path, no_figures, no_logs, capsys):
    def refused(cause):
        before = contents(out)
        return go(f"{flags} random", out) == 2 and cause in capsys.readouterr().err and contents(out) == before

    flags, out = f"{TINY} --seeds 2 --tune 2 --agents", tmp_path / "out"
    assert go(f"{flags} linucb", out) == 0
    edit_json(out / "sweep.json", lambda sweep: sweep.update(code="older"))
    record, tuning = out / "runs/linucb/seed-1/record.npz", out / "tuning/linucb.json"
    kept = contents(out)

    shutil.copy(out / "runs/linucb/seed-0/record.npz", record)
    assert refused("seed 1 of linucb did not come out as stored")
    record.write_bytes(kept[record])
    edit_json(tuning, lambda search: search["tried"][1].update(ctr=0.001))
    assert refused("the tuning of linucb")
    tuning.write_bytes(kept[tuning])
    assert go(f"{flags} random", out) == 0 and len(agents_results(out)) == 4

    (tmp_path / "mine.py").write_text(OWN_AGENT.format("first = 0"))
    assert go(f"{flags} {tmp_path}/mine.py:Mine", out) == 0
    edit_json(out / "sweep.json", lambda sweep: sweep.update(code="older"))
    assert refused("mine.py:Mine too")


def test_an_agent_that_never_finished_a_run_may_be_mended(tmp_path, no_figures, no_logs):
    for line, status in (("1 / 0", 1), ("first = 0", 0)):
        (tmp_path / "mine.py").write_text(OWN_AGENT.format(line))
        assert go(f"{TINY} --agents {tmp_path}/mine.py:Mine random --seeds 1", out := tmp_path / "out") == status
    assert len(agents_results(out)) == 2 and "failed" not in (out / "report.md").read_text()
