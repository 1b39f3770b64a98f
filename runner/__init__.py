"""The act/update loop, its metrics and logs, sweeps and reports."""

from mocrb.runner.comparison import compare
from mocrb.runner.measures import metrics
from mocrb.runner.record import Record, load_record
from mocrb.runner.single_run import run
from mocrb.runner.suite.scoring import run_suite

__all__ = ["Record", "compare", "load_record", "metrics", "run", "run_suite"]
