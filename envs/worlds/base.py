"""The ground truth behind an environment. N episodes run side by side, with U users, A items, I objectives, K ranks."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from mocrb import InputError, Problem
from mocrb.envs.clicks import UNAVAILABLE, EpisodeState
from mocrb.envs.worlds.options import RankingOptions


class World(ABC):
    """What users would do. Episodes share a world, so it holds no episode's state.

    A subclass needs `__init__`, `click_probabilities` and `draw`, and `mocrb.register_world` declares it. Its docstring
    is its environment's specification. For speed, it may replace `available` and `show` with kernels.

    :param options: an instance of its `Options`.
    :param problem: all that agents may know. It needs `user_context` and `item_context`, unless the world has
        `contexts`.
    """

    Options: ClassVar[type[RankingOptions]] = RankingOptions
    Episodes: ClassVar[Any] = None  # a subclass of `Episodes`, for a world whose users have a state of their own
    simulated: bool = True  # whether any part of it is
    caveats: tuple[str, ...] = ()  # printed beside every result from it
    checksum: str | None = None  # of its data: a run is resumed only on the same
    reveal_all: bool = False  # whether unclicked items reveal their rewards too
    states_preferences: bool = False  # whether observations have `preferences`
    replays_ratings: bool = False  # if so, reports measure the ratings found in place of regret
    has_price: bool = False  # if so, reports draw the last objective against another, from `mean_rewards`
    headline: str = "ctr"  # the metric that reports lead with, and that tuning aims at
    oracles: tuple[str, ...] = ("best possible", "best common list")  # those that join the agents in a sweep
    returns: tuple[str, ...] = ()  # if its episodes terminate, the parts of its vector reward. A run then plays many
    replays_people: bool = False  # if so, seeds only reorder the same visits, and intervals are over the users

    def __init__(self, options: RankingOptions, problem: Problem) -> None:
        self.options, self.problem = options, problem
        label = type(self).__name__.removesuffix("World").lower()
        self.name = f"{label} (SIMULATED: these are not real users)"  # for titles
        self.run_name = f"simulated-{label}"  # for folders
        self.summary: tuple[str, ...] = (f"data: {self.name}",)
        self.n_candidates = problem.n_items  # at a visit
        self.n_pairs = problem.n_users * problem.n_items  # of a user and an item, whose clicks an episode remembers
        self.possible_clicks = self.n_pairs  # the pairs that can ever be clicked

    @abstractmethod
    def click_probabilities(self, users: np.ndarray, trials: np.ndarray, items: np.ndarray) -> np.ndarray:
        """(N, n): the probability that each of (N,) users clicks each of their (N, n) items, if they examine it.

        It is the mean over all that `draw` may draw, so regret is exact.
        """

    def draw(self, state: EpisodeState, slates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (N, K, I) rewards of the (N, K) lists, in [0, 1], and the (N, K) click probabilities given those."""
        raise NotImplementedError(f"{type(self).__name__} needs a method draw(state, slates)")

    def visitors(self, state: EpisodeState) -> np.ndarray | None:
        """(N,) the users of the episodes' present trials, or None to draw them at random."""
        return None

    def contexts(self, state: EpisodeState) -> np.ndarray:
        """(N, A, I, width) float32 in [0, 1], in a new array. Only for a problem without `item_context`."""
        raise InputError(f"the problem of {type(self).__name__} needs a user_context and an item_context")

    def scalar_rewards(self, clicks: np.ndarray) -> np.ndarray | None:
        """(N,) what `step` returns for these (N, K) clicks, or None for their number."""
        return None

    def candidates(self, state: EpisodeState) -> np.ndarray:
        """(N, A) bool: the items on offer at each episode's visit."""
        return np.ones((len(state.users), self.problem.n_items), bool)

    def available(self, state: EpisodeState) -> np.ndarray:
        """(N, A) int8, in a new array: the candidates, without those that discovery has withdrawn."""
        n_episodes, n_items = len(state.users), self.problem.n_items
        clicked = state.clicked.reshape(n_episodes, -1, n_items)[np.arange(n_episodes), state.users]
        return np.logical_and(self.candidates(state), self.options.repeat_clicks | ~clicked).astype(np.int8)

    def show(self, state: EpisodeState, slates: np.ndarray, truth: np.ndarray, assessment: np.ndarray) -> np.ndarray:
        """The (N, K, I) rewards of the (N, K) lists, in a new array.

        It fills `truth`, which is (N, K) of `clicks.TRUTH`, and the field `relevant` of the (N,) `assessment`.
        """
        available = self.available(state)
        every_item = np.broadcast_to(np.arange(self.problem.n_items), available.shape)
        expected = np.where(available, self.click_probabilities(state.users, state.trials, every_item), UNAVAILABLE)
        rewards = np.empty((*slates.shape, self.problem.n_objectives))
        rewards[:], truth["realised"] = self.draw(state, slates)
        truth["expected"] = np.take_along_axis(expected, slates, axis=1)
        truth["best"] = -np.sort(-expected.clip(0))[:, : slates.shape[1]]
        truth["pair"] = state.users[:, None] * self.problem.n_items + slates
        assessment["relevant"] = expected.clip(0).sum(axis=1)
        return rewards

    def user_probabilities(self, user: int, trial: int) -> np.ndarray:
        """(A,) `click_probabilities` of one user."""
        return self.click_probabilities(np.array([user]), np.array([trial]), np.arange(self.problem.n_items)[None])[0]

    def mean_probabilities(self, shares: np.ndarray, trial: int) -> np.ndarray:
        """(A,) `click_probabilities`, averaged over users who have these (U,) shares of the visits."""
        return sum((share * self.user_probabilities(user, trial) for user, share in enumerate(shares)), np.zeros(1))

    def for_tuning(self) -> World:
        """The world to tune agents in. It is this one wherever other seeds give other visits."""
        return self

    def pareto_front(self, gamma: float, weights: Any, episodes: int) -> list[np.ndarray]:
        """See `RankingEnv.pareto_front`."""
        raise InputError("only RetentionRanking-v0 has an oracle that gives a Pareto front")

    def stage(self, trial: int) -> int:
        """A number that changes at every trial at which `click_probabilities` does."""
        return 0

    def preferences(self, state: EpisodeState) -> np.ndarray:
        """(N, I), in a new array: the weights that each episode's user states. See `states_preferences`."""
        raise NotImplementedError

    def true_weights(self, trial: int) -> np.ndarray | None:
        """(U, I) each user's weight of each objective, where that is known."""
        return None

    def mean_rewards(self, user: int) -> np.ndarray | None:
        """(A, I) each item's expected rewards, where they are known."""
        return None

    def utilities(self, users: np.ndarray, trials: np.ndarray, slates: np.ndarray) -> np.ndarray:
        """(T, K) expected utilities, in standard deviations from the user's mean over the items; NaN if unknown."""
        return np.full(slates.shape, np.nan)

    def priorities(self, users: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """(T,) the objective that each user weighs most at that trial; -1 if unknown."""
        return np.full(len(users), -1)
