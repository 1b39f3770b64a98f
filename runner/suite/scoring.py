"""From agents to their score card: what `evaluate.py --suite` does."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mocrb.runner.comparison import SweepOptions
from mocrb.runner.suite.card import Card
from mocrb.runner.suite.playing import Played, play
from mocrb.runner.suite.tasks import SUITE
from mocrb.runner.terminal import print_lines, print_table

if TYPE_CHECKING:
    import pandas as pd


def run_suite(
    agents: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = True,
) -> "pd.DataFrame":  # noqa: UP037, so that its signature can be inspected before pandas is imported
    """Score agents in the suite's tasks, and write their card beside the stored results. The same call resumes it.

    :param agents: as for `compare`. Without any, the card has the stored results alone, and needs no data.
    :param out: the folder for the runs and the card; by default one in `runs/`.
    :param jobs: the runs at a time; by default one per core.
    :param cluster: the address of a Dask scheduler to run on instead.
    :param progress: whether each task's start and the card are printed.
    :return: `scores.csv`: a row per agent, task and seed. `attrs["folder"]` is where the card is.
    :raises InputError: for a bad agent, data that cannot be had, or a folder that is in use or holds other work.
    :raises RuntimeError: if a run failed. The card is written first, without that agent's score in that task.
    """
    import pandas as pd

    card, played = score(agents, SweepOptions(out=out, jobs=jobs, cluster=cluster, progress=progress))
    if played.failures:
        raise RuntimeError("\n".join(played.failures))
    frame = pd.DataFrame(card.records())
    frame.attrs["folder"] = str(played.folder)
    return frame


def score(agents: Any, how: SweepOptions) -> tuple[Card, Played]:
    played = play(SUITE, agents, how)
    (card := Card(SUITE, played.agents)).write(played.folder)
    if how.progress:
        print_lines("", *card.notes())
        print_table(card.table().rows)
        print_lines(f"Score card: {played.folder / 'score-card.md'}")
    return card, played
