"""The measures of a record. docs/evaluation.md defines each."""

import math
from collections import deque

import numpy as np

from mocrb import InputError
from mocrb.runner.record import POINTS, Record, cutoffs

WINDOW = POINTS // 10  # points in a windowed curve's window: a tenth of the run

Sums = dict[str, np.ndarray]


def sums(record: Record, start: int, stop: int) -> Sums:
    """What the metrics need from some trials, in a form that adds up over stretches of a run."""
    clicks = record.clicks[start:stop]
    relevant, expected, best, new = record.assessment[start:stop].T
    trial, rank = clicks.nonzero()
    first = np.ones(len(trial), bool)
    first[1:] = trial[1:] != trial[:-1]
    counts = [len(clicks), (relevant > 0).sum(), record.revealed[start:stop].sum(), (1 / (1 + rank[first])).sum()]
    appraised = np.hstack([record.appraisal[start:stop], record.ndcg[start:stop]])
    lengths, returns = record.episodes(start, stop)
    return {
        "episodes": np.array([len(lengths), lengths.sum(), *returns.sum(axis=0)]),
        "totals": np.array([*counts, new.sum(), expected.sum(), (best - expected).sum()]),
        "clicks": np.bincount(rank, minlength=clicks.shape[1]),
        "recall": np.bincount(rank, 1 / relevant[trial], clicks.shape[1]),
        "rewards": record.aspect_rewards[start:stop].sum(axis=0),
        "appraised": np.array([np.nansum(appraised, axis=0), (~np.isnan(appraised)).sum(axis=0)]),
    }


def _means(record: Record, sums: Sums) -> dict[str, float]:
    trials, with_relevant, revealed, reciprocal_ranks, new, expected, regret = sums["totals"].tolist()
    top, recall = sums["clicks"].cumsum().tolist(), sums["recall"].cumsum().tolist()
    ks, rewards = cutoffs(len(top)), zip(record.objectives, sums["rewards"].tolist(), strict=True)
    utility, gap, volume, *ndcg = (total / n if n else math.nan for total, n in sums["appraised"].T.tolist())
    return {
        **_episode_means(record, *sums["episodes"].tolist()),
        "ctr": top[-1] / len(top) / trials,
        "mrr": reciprocal_ranks / trials,
        **{f"p_at_{k}": top[k - 1] / k / trials for k in ks},
        **{f"r_at_{k}": recall[k - 1] / with_relevant if with_relevant else math.nan for k in ks},
        "expected_ctr": expected / len(top) / trials,
        "regret": regret,
        "new_clicks": new,
        **{f"clicks_at_{k}": clicks for k, clicks in enumerate(sums["clicks"].tolist(), start=1)},
        **{f"reward_{name}": total / revealed if revealed else math.nan for name, total in rewards},
        **{f"ndcg_at_{k}": each for k, each in zip(ks, ndcg, strict=True)},
        "expected_utility": utility,
        "pareto_regret": gap * trials,
        "hypervolume": volume,
    }


def _episode_means(record: Record, count: float, *totals: float) -> dict[str, float]:
    if not record.returns:
        return {}
    length, *returns = (each / count if count else math.nan for each in totals)
    parts = {f"return_{name}": each for name, each in zip(record.returns, returns, strict=True)}
    return {"episode_return": returns[0], "episode_length": length, **parts, "episodes": count}


class Tally:
    """Metrics of a growing run, since its start and over a window, at a cost that does not grow."""

    def __init__(self, window: int = WINDOW) -> None:
        self.totals: deque[Sums] = deque(maxlen=window + 1)  # the sums up to each of the last points
        self.exposure: np.ndarray | None = None

    def add(self, record: Record, start: int, stop: int) -> tuple[dict[str, float], dict[str, float]]:
        """Take in the next trials. Returns the cumulative and the windowed metrics."""
        added = sums(record, start, stop)
        if self.exposure is None:
            self.exposure = np.zeros(record.n_items, np.int64)
            self.totals.append({name: 0 * value for name, value in added.items()})
        total = {name: self.totals[-1][name] + value for name, value in added.items()}
        self.totals.append(total)
        np.add.at(self.exposure, record.slates[start:stop][record.shown[start:stop]], 1)
        cumulative = _means(record, total) | {"coverage": np.count_nonzero(self.exposure) / record.n_items}
        cumulative["gini"] = gini(self.exposure)
        cumulative["share_found"] = cumulative["new_clicks"] / (record.possible_clicks or math.nan)
        return cumulative, _means(record, {name: total[name] - self.totals[0][name] for name in total})


def metrics(record: Record, start: int = 0, stop: int | None = None) -> dict[str, float]:
    """Measure a run, or a stretch of it.

    :param record: from `run` or `load_record`.
    :param start: the first trial, counted from 0. As in a slice, a negative one counts from the end.
    :param stop: the trial to stop before; by default, the end.
    :return: by name, `ctr`, `expected_ctr`, `mrr`, `p_at_K`, `r_at_K`, `ndcg_at_K`, `clicks_at_K`,
        `reward_ASPECT`, `new_clicks`, `share_found`, `coverage`, `gini`, `regret`, `pareto_regret`, `hypervolume`
        and `expected_utility`, and for a whole run `cosine` and `regret_exponent`. Where episodes terminate, there
        are also `episode_return`, `episode_length`, `return_PART` and `episodes`, of those that ended in the stretch.
        docs/evaluation.md defines each. One that needs a ground truth which the record lacks is NaN.
    :raises InputError: if there is no trial from `start` to `stop`.
    """
    asked, (start, stop, _) = (start, stop), slice(start, stop).indices(record.length)
    if start >= stop:
        raise InputError(f"there are no trials from {asked[0]} to {asked[1]} among the record's {record.length:,}")
    measured = Tally().add(record, start, stop)[0]
    if (start, stop) == (0, len(record.users)):
        measured |= {"cosine": float(record.cosines[-1]), "regret_exponent": regret_exponent(record)}
    return measured


def gini(exposure: np.ndarray) -> float:
    """0 if all (A,) items were shown equally often, and 1 - 1 / A if only one was."""
    n_items, shown = len(exposure), np.sort(exposure[exposure > 0]).astype(float)
    places = np.arange(n_items - len(shown), n_items)
    return float(((2 * places + 1 - n_items) * shown).sum() / n_items / shown.sum()) if len(shown) else math.nan


def regret_curve(record: Record) -> np.ndarray:
    """(T,) cumulative expected clicks lost against the best list."""
    _, expected, best, _ = record.assessment[: record.length].T
    return np.cumsum(best - expected)


def regret_exponent(record: Record) -> float:
    """The b of regret = a t^b, fitted over the last nine tenths of the run, evenly in log t."""
    trials = np.unique(np.geomspace(max(record.length // 10, 1), record.length, 20).round().astype(int))
    regret = regret_curve(record)[trials - 1]
    if len(trials) < 2 or not (regret > 1e-9).all():
        return math.nan
    return float(np.polyfit(np.log(trials), np.log(regret), 1)[0])


def cosine(learned: np.ndarray | None, true: np.ndarray | None) -> float:
    """The mean over users of the cosine between (U, I) weights. A user with no weights yet counts as 0."""
    if learned is None or true is None:
        return math.nan
    lengths = np.linalg.norm(learned, axis=1) * np.linalg.norm(true, axis=1)
    return float(((learned * true).sum(axis=1) / np.where(lengths > 0, lengths, 1)).mean())
