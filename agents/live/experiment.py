"""Team-draft interleaving (Radlinski, Kurup and Joachims, CIKM 2008), and a test that may be read at any time.

Each measure is a difference d between two means: the teams' shares of the clicks, or the mean ratings of their items.
For a supposed d, let g be a visitor's sum of residuals, the challenger's less the current ranker's. d is rejected if

    (sum of g)^2 > (V + rho) log((V + rho) / (rho alpha^2)),    V = sum of g^2

This is Robbins's normal mixture boundary (Howard et al., Annals of Statistics 2021), with a variance that is clustered
by visitor. One visitor alone can never cross it. Visitors are hashed into a fixed number of clusters, so no id is kept.
"""

import json
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from mocrb.agents.state.declared import Saved
from mocrb.storage import Arrays

CHALLENGER, BOTH, CURRENT = 1, 0, -1
ALPHA, CLUSTERS = 0.05, 4_096
RHO_OF_CLICKS, RHO_OF_RATINGS = 50.0, 1.0  # the boundary is tightest where V is about eight times rho
HISTORY_STEP = 1.1  # the effects are recorded whenever the pages have grown by this factor
_DISTANCES = np.geomspace(1e-5, 2, 400)  # from the estimate, of the differences that are tested


class Effect(NamedTuple):
    """The challenger's advantage. It is NaN without evidence.

    :param size: the estimate.
    :param low: of its 95% interval, which holds at all readings at once.
    :param high: likewise.
    :param n: the clicks or the reviews behind it.
    """

    size: float
    low: float
    high: float
    n: int


class ExperimentResult(NamedTuple):
    """What `Ranker.experiment_result` gives.

    :param winner: "challenger" or "current" if the interval of `clicks` excludes 0, and otherwise None.
    :param pages: the interleaved pages that have had feedback.
    :param clicks: the challenger's clicks over the current ranker's, less 1. So 0.1 is a tenth more.
    :param objectives: by name, the mean rating of the challenger's reviewed items less the other's, in [-1, 1].
    :param is_running: False once it was stopped, or a model was deployed or rolled back.
    """

    winner: str | None
    pages: int
    clicks: Effect
    objectives: dict[str, Effect]
    is_running: bool


def team_draft(current: Sequence[int], challenger: Sequence[int], coins: Iterator[bool]) -> dict[int, int]:
    """A list as long as `current`, with each item's team.

    In each round, a coin decides which team first takes its best remaining item. An item that both would take next
    belongs to both, since a click on it says nothing of which is better. So does one that only one team has left.
    """
    teams: dict[int, int] = {}
    lists = {CURRENT: current, CHALLENGER: challenger}
    while len(teams) < len(current):
        best = {team: next((item for item in own if item not in teams), None) for team, own in lists.items()}
        if best[CHALLENGER] in (None, best[CURRENT]):
            teams[best[CURRENT]] = BOTH  # type: ignore[index]
            continue
        for team in (CHALLENGER, CURRENT)[:: 1 if next(coins) else -1][: len(current) - len(teams)]:
            teams[best[team]] = team  # type: ignore[index]
    return teams


class Experiment:
    def __init__(self, identity: str, objectives: Sequence[str]) -> None:
        self.identity, self.objectives, self.pages, self.is_running = identity, objectives, 0, True
        # For the clicks and each objective, by cluster: the challenger's sum and count, and the current ranker's.
        self.sums = np.zeros((1 + len(objectives), CLUSTERS, 4))
        self.history: list[list[Any]] = []  # the pages, and then each `Effect`

    def count(self, visitor: str, is_new_page: bool, clicks: Iterable[int], reviews: Iterable[tuple[int, Any]]) -> None:
        """What is news in a page's feedback: the team of each click, and the team and ratings of each review."""
        own = self.sums[:, zlib.crc32(visitor.encode(errors="surrogatepass")) % CLUSTERS]
        for team in clicks:
            own[0] += (1 + team) / 2, 1, (1 - team) / 2, 1
        for team, (overall, *aspects) in reviews:
            for row, rating in enumerate((overall if each is None else each for each in aspects), 1):
                if rating is not None:
                    own[row] += np.outer([1 + team, 1 - team], [rating / 2, 1 / 2]).ravel()
        self.pages += is_new_page
        if self.pages > HISTORY_STEP * (self.history[-1][0] if self.history else 9):
            self.history.append([self.pages, *self._effects()])

    def result(self) -> ExperimentResult:
        return self._result(self.pages, *self._effects())

    def results(self) -> list[ExperimentResult]:
        """As it stood at earlier numbers of pages, and as it stands."""
        return [*(self._result(*each) for each in self.history if each[0] < self.pages), self.result()]

    def dump(self) -> Arrays:
        about = json.dumps([self.identity, self.pages, self.is_running, self.history])
        used = self.sums.any(axis=(0, 2))
        return {"about": np.frombuffer(about.encode(), np.uint8), "used": used, "sums": self.sums[:, used]}

    @classmethod
    def read(cls, arrays: Arrays, objectives: Sequence[str]) -> Self:
        new, saved = cls("", objectives), Saved(arrays)
        new.identity, new.pages, new.is_running, new.history = json.loads(
            saved.take("about", np.uint8, (None,)).tobytes()
        )
        used = saved.take("used", bool, (CLUSTERS,))
        new.sums[:, used] = saved.take("sums", np.float64, new.sums[:, used].shape)
        return new

    def _result(self, pages: int, *effects: Any) -> ExperimentResult:
        clicks, *others = map(Effect._make, effects)
        winner = "challenger" if clicks.low > 0 else "current" if clicks.high < 0 else None
        return ExperimentResult(winner, pages, clicks, dict(zip(self.objectives, others, strict=True)), self.is_running)

    def _effects(self) -> list[Effect]:
        clicks, *ratings = self.sums
        lifts = [math.inf if each == 1 else 2 * each / (1 - each) for each in _difference(clicks, RHO_OF_CLICKS)]
        return [
            Effect._make([*lifts, round(clicks[:, 1].sum())]),
            *(Effect._make([*_difference(each, RHO_OF_RATINGS), round(each[:, 1::2].sum())]) for each in ratings),
        ]


def _difference(sums: np.ndarray, rho: float) -> tuple[float, float, float]:
    """The difference of two means, and the ends of the differences that are not rejected, from (clusters, 4) sums."""
    sum_a, n_a, sum_b, n_b = totals = sums.sum(axis=0)
    if not (n_a and n_b):
        return math.nan, math.nan, math.nan
    size, pooled, share = sum_a / n_a - sum_b / n_b, (sum_a + sum_b) / (n_a + n_b), n_a / (n_a + n_b)
    tested = np.sort(np.concatenate([size - _DISTANCES, [-1, 0, size, 1], size + _DISTANCES]).clip(-1, 1))
    mean_a, mean_b, ones = pooled + (1 - share) * tested, pooled - share * tested, np.ones(len(tested))
    residuals = 2 * np.array([ones, -mean_a, -ones, mean_b]).T * [1 - share, 1 - share, share, share]
    spread = ((residuals @ (sums.T @ sums)) * residuals).sum(axis=1) + rho
    kept = np.flatnonzero((residuals @ totals) ** 2 <= spread * np.log(spread / (rho * ALPHA**2)))
    # Rounded outwards, but not back onto a 0 that was rejected.
    low, high = tested[max(kept[0] - 1, 0)], tested[min(kept[-1] + 1, len(tested) - 1)]
    return float(size), float(low or tested[kept[0]]), float(high or tested[kept[-1]])
