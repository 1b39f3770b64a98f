"""`TradeoffRanking-v0`: real reviews as rewards, modelled users, and price against quality."""

import dataclasses
import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mocrb import InputError
from mocrb.envs.clicks import UNAVAILABLE, Behaviour, Outlook, Progress, simulate_visits
from mocrb.envs.draws import CANDIDATES, REVIEWS, uniform
from mocrb.envs.ranking import RankingEnv
from mocrb.envs.vector import VectorRankingEnv
from mocrb.envs.worlds.base import TableWorldOptions, World
from mocrb.envs.worlds.market import Recipe, open_market
from mocrb.envs.worlds.tastes import (
    SAMPLE,
    Tastes,
    calibrate,
    click_chance,
    mean_chances,
    mean_logits,
    stage_at,
    stages_at,
)
from mocrb.kernel import kernel
from mocrb.limits import require_memory
from mocrb.options import option

STAGES = {"none": 1, "sudden": 2, "slow": 21}


@dataclass(frozen=True)
class TradeoffOptions(TableWorldOptions):
    n_users: int = option(200, "the number of users", low=1)
    candidates: int = option(100, "the items, drawn anew, that are available at a visit", low=1)
    utility: str = option(
        "linear", "'chebyshev': the worst weighted objective decides", choices=("linear", "chebyshev")
    )
    preferences: str = option("hidden", "'stated' puts them in the observation", choices=("hidden", "stated"))
    drift: str = option("none", "how each user's weights change to new ones", choices=tuple(STAGES))
    drift_trials: int | None = option(
        None, "a slow drift ends here, a sudden one comes halfway; the episode's length if left out", low=1, kind=int
    )
    concentration: float = option(0.2, "of the Dirichlet weights: lower makes users more one-sided", low=0.01, high=1e6)
    sharpness: float = option(3.0, "a click's logits per standard deviation of utility", low=0.01, high=50)
    random_ctr: float = option(0.1, "the CTR of a random list", low=1e-4, high=0.99)
    price_correlation: float = option(0.45, "of a modelled price with the mean overall rating", low=-1, high=1)
    min_reviews: int = option(8, "the ratings that an item needs", low=2)
    held_out_share: float = option(0.5, "of each item's ratings; the others are its history", low=0, high=1)
    world_seed: int = option(0, "draws the users and items; an episode's seed draws the visits", low=0)


class Shelves(NamedTuple):
    start: np.ndarray  # (A + 1,) where each item's held-out reviews begin
    reviews: np.ndarray  # (held out, I)
    chances: np.ndarray  # (U, A) expected; with no rows under drift, where each visit works out its own
    n_candidates: int
    repeat_clicks: bool


class TradeoffWorld(World):
    Options = TradeoffOptions
    simulated = reveal_all = True

    def __init__(self, options: TradeoffOptions) -> None:
        if options.candidates < options.slate_size:
            raise InputError(f"candidates must be at least the slate_size, {options.slate_size}")
        ratings, n_users = options.load(), options.n_users
        require_memory(n_users * (9 * len(ratings.item_ids) + 20_000), f"{n_users:,} modelled users")
        recipe = Recipe(*(getattr(options, name) for name in Recipe._fields))
        self.problem, start, reviews, price_source = open_market(ratings, recipe)
        n_items = self.problem.n_items
        self.n_pairs = self.possible_clicks = n_users * n_items
        drawn, sample = _draw_tastes(options, start, reviews)
        self._priorities, self._sharpness = drawn.slopes.argmax(axis=-1), options.sharpness
        self.tastes, self._shifts = calibrate(drawn, sample, options.sharpness, options.random_ctr)
        self._means = np.add.reduceat(reviews, start[:-1]) / np.diff(start)[:, None]
        self.shelves = Shelves(
            start, reviews, np.empty((0, n_items)), min(options.candidates, n_items), options.repeat_clicks
        )
        if options.drift == "none":
            chances = np.array([self.click_chances(user, 0) for user in range(n_users)])
            self.shelves = self.shelves._replace(chances=chances)
        self._plain = tuple(self.shelves), tuple(self.tastes)

        self.states_preferences = options.preferences == "stated"
        if self.states_preferences:
            slopes = self.tastes.slopes
            self._stated = (slopes / slopes.sum(axis=-1, keepdims=True).clip(1e-300)).astype(np.float32)
            context = np.dstack([np.asarray(self.problem.user_context), self._stated[0]])
            width = self.problem.context_width + 1
            self.problem = dataclasses.replace(
                self.problem, user_context=context, context_width=width, user_scaling=None
            )

        self.checksum = hashlib.sha256(f"trade-off {ratings.checksum}".encode()).hexdigest()
        self.name = f"{ratings.title}, with MODELLED users"
        real = "simulated" if ratings.simulated else "real"
        self.caveats = (f"Rewards are {real} reviews. Users and clicks are MODELLED. Prices are {price_source}.",)
        self.summary = (
            *ratings.summary,
            f"items: {n_items:,} with at least {options.min_reviews} ratings; {len(self.problem.history):,} of these "
            f"are history, and {len(reviews):,} are held out as rewards",
            f"users: {n_users:,}, with {options.utility} utilities, {options.preferences} preferences "
            f"and {options.drift.replace('none', 'no')} drift; {self.shelves.n_candidates:,} candidates a visit",
            *self.caveats,
        )

    def available(self, progress: Progress) -> np.ndarray:
        available = np.zeros((len(progress.users), self.problem.n_items), np.int8)
        _mark_available(available, tuple(progress), self.shelves.n_candidates, self.shelves.repeat_clicks)
        return available

    def play(self, slates: np.ndarray, rewards: np.ndarray, response: np.ndarray, episodes: tuple) -> int:
        return _play(slates, rewards, response, episodes, self._plain)

    def click_chances(self, user: int, trial: int, among: np.ndarray | None = None) -> np.ndarray:
        chances = np.zeros(self.problem.n_items)
        items = np.arange(len(chances)) if among is None else np.flatnonzero(among > 0)
        chances[items] = _chances(self.shelves, self.tastes, self.stage(trial), user, items)
        return chances

    def stage(self, trial: int) -> int:
        return stage_at(self.tastes, trial)

    def preferences(self, progress: Progress, which: int | slice) -> np.ndarray:
        return self._stated[stages_at(tuple(self.tastes), progress.trials)[which], progress.users[which]].copy()

    def true_weights(self, trial: int) -> np.ndarray:
        return self.tastes.slopes[self.stage(trial)]

    def mean_rewards(self, user: int) -> np.ndarray:
        return self._means

    def utilities(self, users: np.ndarray, trials: np.ndarray, slates: np.ndarray) -> np.ndarray:
        stages, reviews, start = stages_at(tuple(self.tastes), trials), self.shelves.reviews, self.shelves.start
        if not self.tastes.chebyshev:  # an item's mean review then stands for all of them
            reviews, start = self._means, np.arange(len(start))
        logits = mean_logits(self.tastes, stages, users, slates, reviews, start)
        return (logits - self._shifts[stages, None]) / self._sharpness

    def priorities(self, users: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return self._priorities[stages_at(tuple(self.tastes), trials), users]


class TradeoffRanking(RankingEnv):
    """`TradeoffRanking-v0`: the benchmark in which objectives matter. Rewards are real, and users are modelled.

    ## Description
    Items are those of a table with enough ratings. Half of each item's ratings are history, and half are held
    out. A visit is one user and some random candidates, which are the observation's `available`. Each shown item
    appears with one of its held-out reviews, drawn anew. That review's aspect ratings are its reward, revealed
    whether or not it is clicked.

    The last objective, `price`, is 1 for the cheapest item and 0 for the dearest. It comes from the item attribute
    `price` where there is one, and is modelled otherwise.

    A user's weights are Dirichlet over the objectives, each in standard deviations. A click has the chance
    g(sharpness * z + b), where g is the logistic function, z is the user's standardised utility of the review,
    and b gives a random list its CTR.

    ## Arguments
    Beside those that all environments share:

    - `data` ("simulated"), `embeddings` (True): as in `TripAdvisorRanking-v0`
    - `utility` ("linear"): w' r; "chebyshev" is the least of w * (r - 1), so the worst weighted objective decides
    - `preferences` ("hidden"): "stated" adds the observation `preferences` (I,), which is w per unit of reward and
      sums to 1, and the same as a last column of `user_context`
    - `drift` ("none"): each user moves to newly drawn weights; "slow" in 20 even steps up to `drift_trials` (the
      episode's length), "sudden" at once when half of those trials have passed
    - `n_users` (200), `candidates` (100), `min_reviews` (8), `held_out_share` (0.5)
    - `concentration` (0.2), `sharpness` (3), `random_ctr` (0.1)
    - `price_correlation` (0.45): of a modelled dearness with the item's mean overall rating in the history
    - `world_seed` (0): draws the halves, prices and users; an episode's seed draws the visits, reviews and clicks
    """

    world_class = TradeoffWorld


class VectorTradeoffRanking(VectorRankingEnv):
    """A native batch of `TradeoffRanking` episodes; `VectorRankingEnv` has the parameters."""

    single_class = TradeoffRanking


def _draw_tastes(options: TradeoffOptions, start: np.ndarray, reviews: np.ndarray) -> tuple[Tastes, np.ndarray]:
    """With weights for slopes, and the reviews to calibrate them on."""
    rng, n_items = np.random.default_rng((options.world_seed, 1)), len(start) - 1
    first, last = rng.dirichlet(np.full(reviews.shape[1], options.concentration), (2, options.n_users))
    weights = first + np.linspace(0, 1, STAGES[options.drift])[:, None, None] * (last - first)
    items = np.resize(rng.permutation(n_items), max(SAMPLE // n_items, 1) * n_items)  # as random lists would show them
    sample = reviews[rng.integers(start[items], start[items + 1])]
    drawn = Tastes(weights, np.empty((0, 0)), options.utility == "chebyshev", options.drift_trials or options.trials)
    return drawn, sample


@kernel
def _offer(available: np.ndarray, progress: Progress, n: int, n_candidates: int, repeat_clicks: bool) -> np.ndarray:
    """Episode n's candidates, by Floyd's sampling. Those that may be shown are marked in the zeros of `available`."""
    key, trial, n_items, items = progress.keys[n], progress.trials[n], len(available), np.empty(n_candidates, np.int64)
    for place in range(n_candidates):
        last = n_items - n_candidates + place
        item = int(uniform(key, trial, CANDIDATES, place) * (last + 1))
        items[place] = item = last if available[item] else item
        available[item] = 1
    for place in range(0 if repeat_clicks else n_candidates):
        available[items[place]] = not progress.clicked[n, progress.users[n] * n_items + items[place]]
    return items


@kernel
def _mark_available(available: np.ndarray, progress: Any, n_candidates: int, repeat_clicks: bool) -> None:
    for n in range(len(available)):
        _offer(available[n], Progress(*progress), n, n_candidates, repeat_clicks)


@kernel
def _chances(shelves: Shelves, tastes: Tastes, stage: int, user: int, items: np.ndarray) -> np.ndarray:
    if not len(shelves.chances):
        return mean_chances(tastes, stage, user, items, shelves.reviews, shelves.start)
    chances = np.empty(len(items))
    for place in range(len(items)):
        chances[place] = shelves.chances[user, items[place]]
    return chances


@kernel
def _play(slates: np.ndarray, rewards: np.ndarray, response: np.ndarray, episodes: Any, world: Any) -> int:
    progress, outlook = Progress(*episodes[0]), Outlook(*episodes[1])
    shelves, tastes = Shelves(*world[0]), Tastes(*world[1])
    (n_episodes, slate_size), start, reviews = slates.shape, shelves.start, shelves.reviews
    expected = np.empty(len(start) - 1)  # set for the candidates alone
    for n in range(n_episodes):
        key, trial, user = progress.keys[n], progress.trials[n], progress.users[n]
        stage, available, best = stage_at(tastes, trial), np.zeros(len(expected), np.int8), outlook.best[n]
        items, relevant = _offer(available, progress, n, shelves.n_candidates, shelves.repeat_clicks), 0.0
        chances = _chances(shelves, tastes, stage, user, items)
        for k in range(slate_size):
            best[k] = 0
        for place in range(len(items)):
            chance = expected[items[place]] = chances[place] * available[items[place]]
            relevant += chance
            if chance > best[-1]:  # an insertion into the best few, with no more branches to mispredict
                above = chance
                for k in range(slate_size):
                    best[k], above = max(best[k], min(above, chance)), best[k]
        outlook.assessment[n, 0] = relevant

        for k in range(slate_size):
            item = slates[n, k]
            row = start[item] + int(uniform(key, trial, REVIEWS, item) * (start[item + 1] - start[item]))
            outlook.chances[n, k] = click_chance(tastes, stage, user, reviews, row)
            outlook.expected[n, k] = expected[item] if available[item] else UNAVAILABLE
            outlook.pairs[n, k] = user * len(available) + item
            for i in range(reviews.shape[1]):
                rewards[n, k, i] = reviews[row, i]
    return simulate_visits(slates, rewards, response, progress, outlook, Behaviour(*episodes[2]))
