"""`ChoiceRanking-v0`: a choice panel, replayed task by task."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mocrb import InputError, Problem
from mocrb.envs.clicks import UNAVAILABLE, EpisodeState
from mocrb.envs.draws import CANDIDATES, USERS, uniform
from mocrb.envs.worlds.base import World
from mocrb.envs.worlds.options import RankingOptions, Reader
from mocrb.kernel import kernel
from mocrb.limits import MAX_OBJECTIVES, MAX_SLATE_SIZE
from mocrb.options import option
from mocrb.problem import item_attributes
from mocrb.ratings import Panel, load_panel
from mocrb.ratings.choices.load import BUILT_IN
from mocrb.ratings.choices.options import PanelOptions
from mocrb.ratings.sources.simulated_panel import simulate_panel

ABSENT = -1  # in the place of a row of the panel


@dataclass(frozen=True)
class ChoiceOptions(RankingOptions):
    reader = Reader(load_panel, PanelOptions, "camera", BUILT_IN)

    slate_size: int = option(None, "K; all of a task's alternatives if left out", low=1, high=MAX_SLATE_SIZE, kind=int)
    trials: int = option(None, "the tasks played; all if left out", low=1, kind=int)
    data: Any = option(None, "'simulated' (if left out), a named panel such as 'camera', or your own", kind=str)
    tuning_data: Any = option(None, "the panel that --tune plays; other simulated people if left out", kind=str)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.repeat_clicks or self.arrivals != "uniform":
            raise InputError("a panel's tasks are played as they were recorded: leave out repeat_clicks and arrivals")


class ChoiceWorld(World):
    """`ChoiceRanking-v0`: real people's choices among alternatives whose prices and qualities are known.

    ## Description
    An episode is every task of a panel once. Each person's tasks come in their recorded order, and the seed
    interleaves the people. The objectives are the panel's attributes, each scaled from its least value, 0, to its
    greatest, 1. So a high `price` is a dear one.

    The observation has `user`, `available` and `contexts` (A, I, 1), which holds the alternatives' attributes. It has
    no `user_context`, and `observation="compact"` changes nothing. Where alternatives last from task to task, as
    brands do, each is an item; up to 20 of them also have an objective each, such as `item=dannon`, which is 1 for
    that item alone. Other alternatives are shuffled into the A places at each task.

    The person's real choice is the list's click, if the list has it. A task may have no choice, or several. The
    reward is 1 over the rank of the first click, or 0. Every shown alternative reveals its attributes as its rewards.

    ## Arguments
    - `data` ("simulated"): "camera", "electricity", "cars_us", "yogurt", "margarine", or a file, data frame or `Panel`
    - `slate_size` (all alternatives): with 1, the agent learns only whether its one guess was taken
    - `trials` (all tasks). This and `slate_size` are cut to what the panel has
    - `tuning_data` (other simulated people): the panel on which the runner tunes agents

    `repeat_clicks` and `arrivals` cannot be changed.
    """

    Options = ChoiceOptions
    options: ChoiceOptions
    reveal_all = replays_people = True
    headline, oracles = "p_at_1", ()

    def __init__(self, options: ChoiceOptions) -> None:
        self.panel: Panel = options.reader.read(options.data)
        panel, most = self.panel, self.panel.most_alternatives
        slate_size = min(options.slate_size or most, most)
        trials = min(options.trials or len(panel), len(panel))
        names, values = (*panel.attributes, *item_attributes(panel.item_ids)), panel.values
        if len(panel.attributes) < len(names) <= MAX_OBJECTIVES:
            values = np.column_stack([values, np.eye(len(panel.item_ids))[panel.items]])
        low, high = values.min(axis=0), values.max(axis=0)
        problem = Problem(
            user_ids=panel.user_ids,
            item_ids=panel.item_ids or tuple(f"alternative {number + 1}" for number in range(most)),
            objectives=names[: values.shape[1]],
            slate_size=slate_size,
            context_width=1,
            is_choice=True,
            lasting_items=panel.items is not None,
            ranges=tuple(zip(low, high, strict=True)),
        )
        super().__init__(dataclasses.replace(options, slate_size=slate_size, trials=trials), problem)
        # The last row of each of these is the one that ABSENT finds.
        self._rewards = (np.vstack([values, low]) - low) / np.where(high > low, high - low, 1)
        self._rewards = self._rewards.astype(np.float32)
        self._chosen = np.append(panel.chosen, UNAVAILABLE)
        self._items = np.empty(0, np.int64) if panel.items is None else panel.items
        self._keys, self._orders = np.empty(0, np.uint64), np.empty((0, len(panel)), np.int32)
        self._moment = b""

        self.n_candidates, self.n_pairs, self.possible_clicks = most, len(panel.chosen), int(panel.chosen.sum())
        self.simulated, self.checksum, self.name = panel.simulated, panel.checksum, panel.title
        self.run_name, self.summary = f"{Path(panel.name).stem.lower()}-choices", panel.summary

    def visitors(self, state: EpisodeState) -> np.ndarray:
        return self.panel.users[self._present(state)[0]]

    def available(self, state: EpisodeState) -> np.ndarray:
        return (self._rows(state) != ABSENT).view(np.int8)

    def contexts(self, state: EpisodeState) -> np.ndarray:
        return self._rewards.take(self._rows(state), 0)[..., None]

    def show(self, state: EpisodeState, slates: np.ndarray, truth: np.ndarray, assessment: np.ndarray) -> np.ndarray:
        return _show(slates, self._rows(state), self._chosen, self._rewards, truth, assessment)

    def scalar_rewards(self, clicks: np.ndarray) -> np.ndarray:
        return reciprocal_ranks(clicks)

    def click_probabilities(self, users: np.ndarray, trials: np.ndarray, items: np.ndarray) -> np.ndarray:
        raise InputError("a panel records what people chose, and no probabilities")

    def for_tuning(self) -> ChoiceWorld:
        data = simulate_panel(seed=1) if self.options.tuning_data is None else self.options.tuning_data
        whole: dict[str, Any] = {"data": data, "trials": None}
        if self.options.slate_size == self.n_candidates:  # then so it is there, however many the alternatives are
            whole["slate_size"] = None
        world = ChoiceWorld(dataclasses.replace(self.options, **whole))
        if np.array_equal(world._rewards, self._rewards) and np.array_equal(world._chosen, self._chosen):
            raise InputError("tuning_data is the panel that is reported; name another")
        return world

    def _rows(self, state: EpisodeState) -> np.ndarray:
        return self._present(state)[1]

    def _present(self, state: EpisodeState) -> tuple[np.ndarray, np.ndarray]:
        """The episodes' (N,) tasks, and (N, A) each item's row of the panel, or ABSENT.

        These, and each episode's order of the tasks, follow from its key and trial. They are kept only to save time.
        """
        keys, trials, panel = state.keys, state.trials, self.panel
        if (moment := keys.tobytes() + trials.tobytes()) != self._moment:
            if len(keys) != len(self._keys):
                self._keys, self._orders = ~keys, np.empty((len(keys), len(panel)), np.int32)
            tasks = _tasks(keys, trials, panel.users, self._keys, self._orders)
            self._found = tasks, _rows(keys, trials, tasks, panel.start, self._items, self.problem.n_items)
            self._moment = moment
        return self._found


@kernel
def reciprocal_ranks(clicks: np.ndarray) -> np.ndarray:
    """(N,) 1 over the rank of the first of each list's (N, K) clicks, or 0."""
    reciprocals = np.zeros(len(clicks))
    for n in range(len(clicks)):
        for k in range(clicks.shape[1], 0, -1):
            if clicks[n, k - 1]:
                reciprocals[n] = 1 / k
    return reciprocals


@kernel
def _shuffle(values: np.ndarray, key: np.uint64, trial: int | np.int64, stream: int) -> None:
    for last in range(len(values) - 1, 0, -1):
        other = int(uniform(key, trial, stream, last) * (last + 1))
        values[last], values[other] = values[other], values[last]


@kernel
def _tasks(
    keys: np.ndarray, trials: np.ndarray, users: np.ndarray, known: np.ndarray, orders: np.ndarray
) -> np.ndarray:
    tasks = np.empty(len(keys), np.int64)
    for n, key in enumerate(keys):
        if known[n] != key:
            known[n], visitors, next_task = key, users.copy(), np.empty(users[-1] + 1, np.int64)
            _shuffle(visitors, key, np.int64(0), USERS)
            for task in range(len(users) - 1, -1, -1):
                next_task[users[task]] = task
            for trial, user in enumerate(visitors):
                orders[n, trial] = next_task[user]
                next_task[user] += 1
        tasks[n] = orders[n, trials[n] % len(users)]  # the observation after the last task needs one too
    return tasks


@kernel
def _rows(
    keys: np.ndarray, trials: np.ndarray, tasks: np.ndarray, start: np.ndarray, items: np.ndarray, n_items: int
) -> np.ndarray:
    rows = np.full((len(tasks), n_items), ABSENT)
    for n, task in enumerate(tasks):
        for row in range(start[task], start[task + 1]):
            rows[n, items[row] if len(items) else row - start[task]] = row
        if not len(items):
            _shuffle(rows[n], keys[n], trials[n], CANDIDATES)
    return rows


@kernel
def _show(
    slates: np.ndarray,
    rows: np.ndarray,
    chosen: np.ndarray,
    table: np.ndarray,
    truth: np.ndarray,
    assessment: np.ndarray,
) -> np.ndarray:
    rewards = np.empty((*slates.shape, table.shape[1]))
    for n in range(len(slates)):
        n_chosen = 0
        for row in rows[n]:
            n_chosen += chosen[row] > 0
        assessment[n].relevant = n_chosen
        for k, item in enumerate(slates[n]):
            row = truth[n, k].pair = rows[n, item]
            truth[n, k].realised, truth[n, k].expected, truth[n, k].best = chosen[row], chosen[row], k < n_chosen
            for i in range(table.shape[1]):
                rewards[n, k, i] = table[row, i]
    return rewards
