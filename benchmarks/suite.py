"""Make the suite's stored results again: `python -m benchmarks.suite [AGENT...]`. By default, all agents run."""

import sys

from benchmarks.experiments import OUT
from mocrb.agents import AGENTS
from mocrb.runner.comparison import SweepOptions
from mocrb.runner.suite.playing import play
from mocrb.runner.suite.stored import store
from mocrb.runner.suite.tasks import SUITE

if __name__ == "__main__":
    played = play(SUITE, sys.argv[1:] or list(AGENTS), SweepOptions(out=OUT / "suite"))
    store(SUITE, played)
    print(*played.failures, f"Stored in {SUITE.stored}", sep="\n")
