"""How users browse, learned from feedback: whether clicks repeat, and how much position matters."""

import math
from typing import Any, ClassVar

import numpy as np

from mocrb import Problem
from mocrb.agents.estimators.visits import Visits, place_of
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import borrowing, kernel, vector_kernel
from mocrb.storage import Arrays

# Persistence 1: a user who clicked an item always would. 0: each visit is a fresh draw. -1: never again.
PERSISTENCES = np.array([1, 0.95, 0.85, 0.7, 0.5, 0.3, 0.15, 0.05, 0, -0.5, -1])
DECAYS = np.array([0, 0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2])  # rank k is looked at with chance k^-decay
SURPRISE = 1e-4  # no outcome is taken as less likely
START = (0.15, 1.0)  # the persistence and the decay of a web page, where a miss says little
# In nats. No user, or id that many people share, can outweigh the start alone.
ONE_USERS_SAY, LEAD_OF_THE_START = 4.0, 5.0
LEVEL_RATE = 0.01
CLICKED = 2.0  # in place of a chance
_NOBODY = np.empty((0, 0), np.float32)


class BrowsingModel(Declared):
    """The likeliest point of a grid of persistences and decays."""

    stored: ClassVar = {"evidence": "evidence", "levels": "levels"}

    def __init__(self) -> None:
        self.evidence = LEAD_OF_THE_START * (np.add.outer(1.0 * (START[0] == PERSISTENCES), START[1] == DECAYS))
        # Certainty needs more evidence, since it stops the trials that could refute it.
        self.evidence -= LEAD_OF_THE_START * PERSISTENCES[:, None] ** 2
        # The chances of clicks are learned under the likeliest point, which would thus fit best for ever. So each
        # point has a factor of its own on their odds.
        self.levels = np.ones(self.evidence.shape)
        self.users: dict[int, np.ndarray] = {}  # each user's log likelihoods, less their highest
        self._looks = np.empty((0, len(DECAYS)))

    def likeliest(self) -> tuple[float, float]:
        """The persistence and the decay."""
        return likeliest(self.evidence)

    def learner(self, user: int | None, n_ranks: int) -> tuple[np.ndarray, ...]:
        """For `weigh_evidence`. Without a user, it learns nothing."""
        if user is not None and user not in self.users:
            self.users[user] = np.zeros(self.evidence.shape, np.float32)
        if len(self._looks) < n_ranks:
            self._looks = np.arange(1.0, n_ranks + 1)[:, None] ** -DECAYS
        return self.evidence, _NOBODY if user is None else self.users[user], self.levels, self._looks

    def forget(self, users: set[int]) -> None:
        for user in sorted(users & self.users.keys()):
            self.evidence -= self.users.pop(user).clip(-ONE_USERS_SAY)

    def dump(self) -> Arrays:
        own = np.array(list(self.users.values()), np.float32).reshape(-1, *self.evidence.shape)
        return super().dump() | {"users": np.array(list(self.users), np.int64), "user_evidence": own}

    def read(self, saved: Saved) -> dict[str, Any]:
        users = saved.take("users", np.int64, (None,))
        own = saved.take("user_evidence", np.float32, (len(users), *self.evidence.shape))
        return super().read(saved) | {"users": dict(zip(users.tolist(), map(np.copy, own), strict=True))}

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self.users = values["users"]


class PairMemory(Visits):
    """Per pair that was shown, its exposure: CLICKED, or else the chance of a look so far if the decay were 1.

    `unseen_of` turns that into the chance under any decay, so that the memory follows what is learned of browsing.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, width=1)

    def clicked(self, user: int, item: int) -> bool:
        table, count = self.of(user)
        return bool((table[1, :count][table[0, :count] == item] == CLICKED).any())


@borrowing
@kernel
def likeliest(evidence: np.ndarray) -> tuple[float, float]:
    best_row = best_column = 0
    for row in range(len(evidence)):
        for column in range(evidence.shape[1]):
            if evidence[row, column] > evidence[best_row, best_column]:
                best_row, best_column = row, column
    return PERSISTENCES[best_row], DECAYS[best_column]


@kernel
def unseen_of(exposure: float, decay: float) -> float:
    """The chance that no showing was looked at, or CLICKED. It is exact for one showing, and for decays 0 and 1."""
    if exposure == CLICKED or exposure == 0:
        return exposure or 1.0
    return 0.0 if decay == 0 else 1 - (exposure if decay == 1 else exposure**decay)


@kernel
def remembered(chance: float, unseen: float, persistence: float) -> tuple[float, float]:
    """The chance of a click given the pair's past, and its derivative in the logit of `chance`."""
    fresh = 1 - abs(persistence)
    if unseen == CLICKED:
        return fresh * chance + max(persistence, 0.0), fresh * chance * (1 - chance)
    still = chance * unseen / (chance * unseen + 1 - chance)
    return fresh * chance + (1 - fresh) * still, fresh * chance * (1 - chance) + (1 - fresh) * still * (1 - still)


@vector_kernel
def _log_likelihoods(levels: np.ndarray, looks: np.ndarray, seen: Any) -> np.ndarray:
    """Of one list's clicks, at each point of the grid. It moves `levels` a step towards their best fit."""
    chances, exposures, clicks, shown = seen
    n_columns, logs = levels.shape[1], np.zeros(levels.shape)
    likelihoods, errors = np.empty(n_columns), np.empty(n_columns)
    unseen = np.empty((len(shown), n_columns))
    for k in range(len(shown)):
        for column in range(n_columns):
            unseen[k, column] = unseen_of(exposures[k], DECAYS[column])
    for row in range(len(levels)):
        for column in range(n_columns):
            likelihoods[column], errors[column] = 1, 0
        for k in range(len(shown)):
            for column in range(n_columns if shown[k] else 0):
                odds = chances[k] * levels[row, column]
                chance = odds / (odds + 1 - chances[k])
                p = remembered(chance, unseen[k, column], PERSISTENCES[row])[0] * looks[k, column]
                likelihoods[column] *= max(p if clicks[k] else 1 - p, SURPRISE)
                errors[column] += clicks[k] - p
            if k % 32 == 31 or k == len(shown) - 1:  # a product of few enough terms not to underflow
                for column in range(n_columns):
                    logs[row, column] += math.log(likelihoods[column])
                    likelihoods[column] = 1
        for column in range(n_columns):
            step = LEVEL_RATE * min(max(errors[column], -10.0), 10.0)
            levels[row, column] = min(max(levels[row, column] * (1 + step), 0.01), 100.0)
    return logs


@kernel
def weigh_evidence(
    learner: Any, chances: np.ndarray, exposures: np.ndarray, clicks: np.ndarray, shown: np.ndarray
) -> None:
    """`chances` (K,) are of a click on a first look, and `exposures` (K,) as `PairMemory` had them."""
    evidence, own, levels, looks = learner
    if not len(own):
        return
    logs, top = _log_likelihoods(levels, looks, (chances, exposures, clicks, shown)), -np.inf
    for row in range(len(own)):
        for column in range(own.shape[1]):
            top = max(top, own[row, column] + logs[row, column])
    for row in range(len(own)):
        for column in range(own.shape[1]):
            evidence[row, column] -= max(own[row, column], -ONE_USERS_SAY)
            own[row, column] += logs[row, column] - top
            evidence[row, column] += max(own[row, column], -ONE_USERS_SAY)


@borrowing
@kernel
def revise(chances: np.ndarray, items: np.ndarray, whole: bool, past: Any, persistence: float, decay: float) -> None:
    """Turn the chances of a click on a first showing of the ascending `items` into those given `PairMemory.of`."""
    table, count = past
    for step in range(count if whole else len(items)):
        column, j = (step, int(table[0, step])) if whole else (place_of(table, count, items[step]), step)
        if column < count and table[0, column] == items[j]:
            # A trace of the first chance keeps an order among certain clicks, and among certain misses.
            unseen = unseen_of(table[1, column], decay)
            chances[j] = remembered(chances[j], unseen, persistence)[0] + 1e-4 * chances[j]


@kernel
def note(table: np.ndarray, columns: np.ndarray, clicks: np.ndarray) -> np.ndarray:
    """Enter a list in what `PairMemory.columns` gave. Returns (K,) the exposures as they were before."""
    exposures = np.zeros(len(columns))
    for k in range(len(columns)):
        if columns[k] >= 0:
            before = exposures[k] = table[1, columns[k]]
            table[1, columns[k]] = CLICKED if clicks[k] or before == CLICKED else before + (1 - before) / (k + 1)
    return exposures
