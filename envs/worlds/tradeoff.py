"""`TradeoffRanking-v0`: real reviews as rewards, modelled users, and price against quality.

`user_utility.py` has the users' equations, and `catalogue.py` the items.
"""

import dataclasses
import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mocrb import InputError
from mocrb.envs.clicks import UNAVAILABLE, EpisodeState
from mocrb.envs.draws import CANDIDATES, REVIEWS, uniform
from mocrb.envs.worlds.base import World
from mocrb.envs.worlds.catalogue import CatalogueOptions, Reviews, items_line, make_catalogue
from mocrb.envs.worlds.options import TableWorldOptions
from mocrb.envs.worlds.user_utility import (
    UserModel,
    calibrate,
    logit,
    mean_logits,
    mean_probabilities,
    stage_at,
    stages_at,
)
from mocrb.kernel import kernel
from mocrb.limits import require_memory
from mocrb.options import option

STAGES = {"none": 1, "sudden": 2, "slow": 21}
SAMPLE = 8_192  # reviews over which a user's utility is standardised


@dataclass(frozen=True)
class TradeoffOptions(TableWorldOptions):
    n_users: int = option(200, "the number of users", low=1)
    candidates: int = option(100, "the items, drawn anew, that are available at a visit", low=1)
    utility: str = option(
        "linear", "'chebyshev': the worst weighted objective decides", choices=("linear", "chebyshev")
    )
    preferences: str = option("hidden", "'stated' puts them in the observation", choices=("hidden", "stated"))
    reveal: str = option("shown", "the items that reveal their rewards", choices=("shown", "clicked"))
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


class TradeoffWorld(World):
    """`TradeoffRanking-v0`: the benchmark in which objectives matter. Rewards are real, and users are modelled.

    ## Description
    Items are those of a table with enough ratings. Half of each item's ratings are history, and half are held
    out. A visit is one user and some random candidates, which are the observation's `available`. Each shown item
    appears with one of its held-out reviews, drawn anew. That review's aspect ratings are its reward.

    The last objective, `price`, is 1 for the cheapest item and 0 for the most expensive. It comes from the item
    attribute `price` where there is one, and is modelled otherwise.

    A user's weights are Dirichlet over the objectives, each in standard deviations. A click has probability
    g(sharpness * z + b), where g is the logistic function, z is the user's standardised utility of the review,
    and b gives a random list its CTR.

    ## Arguments
    Beside those that all environments share:

    - `data` ("simulated"), `embeddings` (True): as in `TripAdvisorRanking-v0`
    - `utility` ("linear"): w' r; "chebyshev" is the least of w * (r - 1), so the worst weighted objective decides
    - `preferences` ("hidden"): "stated" adds the observation `preferences` (I,), which is w per unit of reward and
      sums to 1, and the same as a last column of `user_context`
    - `reveal` ("shown"): every shown item reveals its rewards; with "clicked", only a click does. That, with
      `n_users=4000` and `trials=20000`, is the hard setting
    - `drift` ("none"): each user moves to newly drawn weights; "slow" in 20 even steps up to `drift_trials` (the
      episode's length), "sudden" at once when half of those trials have passed
    - `n_users` (200), `candidates` (100), `min_reviews` (8), `held_out_share` (0.5)
    - `concentration` (0.2), `sharpness` (3), `random_ctr` (0.1)
    - `price_correlation` (0.45): of a modelled price with the item's mean overall rating in the history
    - `world_seed` (0): draws the halves, prices and users; an episode's seed draws the visits, reviews and clicks
    """

    Options = TradeoffOptions
    has_price = True

    def __init__(self, options: TradeoffOptions) -> None:
        if options.candidates < options.slate_size:
            raise InputError(f"candidates must be at least the slate_size, {options.slate_size}")
        ratings, n_users = options.load(), options.n_users
        require_memory(n_users * (9 * len(ratings.item_ids) + 20_000), f"{n_users:,} modelled users")
        shared = CatalogueOptions(*(getattr(options, name) for name in CatalogueOptions._fields))
        problem, self.held_out, price_source = catalogue = make_catalogue(ratings, shared)
        super().__init__(options, problem)
        self.reveal_all = options.reveal == "shown"
        n_items, start = problem.n_items, self.held_out.start
        self.n_candidates = min(options.candidates, n_items)
        self.model, sample = _draw_users(options, self.held_out)
        self._priorities, self._sharpness = self.model.slopes.argmax(axis=-1), options.sharpness
        self._shifts = calibrate(self.model, sample, options.sharpness, options.random_ctr)
        self._means = np.add.reduceat(self.held_out.rewards, start[:-1]) / np.diff(start)[:, None]
        self._cached = np.empty((0, n_items))  # (U, A) click probabilities. Under drift, each visit computes its own
        if options.drift == "none":
            self._cached = np.array([self.user_probabilities(user, 0) for user in range(n_users)])

        self.states_preferences = options.preferences == "stated"
        if self.states_preferences:
            slopes = self.model.slopes
            self._stated = (slopes / slopes.sum(axis=-1, keepdims=True).clip(1e-300)).astype(np.float32)
            context = np.dstack([np.asarray(self.problem.user_context), self._stated[0]])
            width = self.problem.context_width + 1
            self.problem = dataclasses.replace(
                self.problem, user_context=context, context_width=width, user_scaling=None
            )

        self.checksum = hashlib.sha256(f"trade-off {ratings.checksum}".encode()).hexdigest()
        self.name = f"{ratings.title}, with MODELLED users"
        self.run_name = f"{Path(ratings.name).stem.lower()}-tradeoff"
        real = "simulated" if ratings.simulated else "real"
        self.caveats = (f"Rewards are {real} reviews. Users and clicks are MODELLED. Prices are {price_source}.",)
        self.summary = (
            *ratings.summary,
            items_line(catalogue, options.min_reviews, "rewards"),
            f"users: {n_users:,}, with {options.utility} utilities, {options.preferences} preferences "
            f"and {options.drift.replace('none', 'no')} drift; {self.n_candidates:,} candidates a visit",
            *self.caveats,
        )

    def click_probabilities(self, users: np.ndarray, trials: np.ndarray, items: np.ndarray) -> np.ndarray:
        visits = zip(stages_at(self.model, trials), users, np.array(items), strict=True)
        return np.array([_expected(self.model, self.held_out, self._cached, *visit) for visit in visits])

    def available(self, state: EpisodeState) -> np.ndarray:
        available = np.zeros((len(state.users), self.problem.n_items), np.int8)
        _mark_available(available, state, self.n_candidates, self.options.repeat_clicks)
        return available

    def show(self, state: EpisodeState, slates: np.ndarray, truth: np.ndarray, assessment: np.ndarray) -> np.ndarray:
        n_candidates, repeat_clicks = self.n_candidates, self.options.repeat_clicks
        return _show(
            slates, state, truth, assessment, self.model, self.held_out, self._cached, n_candidates, repeat_clicks
        )

    def stage(self, trial: int) -> int:
        return stage_at(self.model, trial)

    def preferences(self, state: EpisodeState) -> np.ndarray:
        return self._stated[stages_at(self.model, state.trials), state.users]

    def true_weights(self, trial: int) -> np.ndarray:
        return self.model.slopes[self.stage(trial)]

    def mean_rewards(self, user: int) -> np.ndarray:
        return self._means

    def utilities(self, users: np.ndarray, trials: np.ndarray, slates: np.ndarray) -> np.ndarray:
        stages, reviews = stages_at(self.model, trials), self.held_out
        if not self.model.chebyshev:  # a linear utility's mean is the utility of the mean review
            reviews = Reviews(np.arange(len(reviews.start)), self._means)
        return (mean_logits(self.model, reviews, stages, users, slates) - self._shifts[stages, None]) / self._sharpness

    def priorities(self, users: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return self._priorities[stages_at(self.model, trials), users]


def _draw_users(options: TradeoffOptions, reviews: Reviews) -> tuple[UserModel, np.ndarray]:
    """The users' weights at each stage of the drift, and a sample of reviews, as `calibrate` takes them."""
    rng, n_items = np.random.default_rng((options.world_seed, 1)), len(reviews.start) - 1
    first, last = rng.dirichlet(np.full(reviews.rewards.shape[1], options.concentration), (2, options.n_users))
    weights = first + np.linspace(0, 1, STAGES[options.drift])[:, None, None] * (last - first)
    items = np.resize(rng.permutation(n_items), max(SAMPLE // n_items, 1) * n_items)  # as random lists would show them
    sample = reviews.rewards[rng.integers(reviews.start[items], reviews.start[items + 1])]
    chebyshev, drift_trials = options.utility == "chebyshev", options.drift_trials or options.trials
    return UserModel(weights, np.zeros(weights.shape[:2]), chebyshev, drift_trials), sample


@kernel
def draw_candidates(available: np.ndarray, state: EpisodeState, n: int, count: int, repeat_clicks: bool) -> np.ndarray:
    """Episode n's candidates, by Floyd's sampling. `available` (A,) is all 0, and gets a 1 for those not withdrawn."""
    key, trial, n_items, items = state.keys[n], state.trials[n], len(available), np.empty(count, np.int64)
    for place in range(count):
        last = n_items - count + place
        item = int(uniform(key, trial, CANDIDATES, place) * (last + 1))
        items[place] = item = last if available[item] else item
        available[item] = 1
    for place in range(0 if repeat_clicks else count):
        available[items[place]] = not state.clicked[n, state.users[n] * n_items + items[place]]
    return items


@kernel
def _mark_available(available: np.ndarray, state: EpisodeState, n_candidates: int, repeat_clicks: bool) -> None:
    for n in range(len(available)):
        draw_candidates(available[n], state, n, n_candidates, repeat_clicks)


@kernel
def _expected(
    model: UserModel, reviews: Reviews, cached: np.ndarray, stage: int, user: int, items: np.ndarray
) -> np.ndarray:
    """(n,) one user's click probabilities, each averaged over the item's reviews."""
    if not len(cached):
        return mean_probabilities(model, reviews, stage, user, items)
    probabilities = np.empty(len(items))
    for place in range(len(items)):
        probabilities[place] = cached[user, items[place]]
    return probabilities


@kernel
def _show(
    slates: np.ndarray,
    state: EpisodeState,
    truth: np.ndarray,
    assessment: np.ndarray,
    model: UserModel,
    reviews: Reviews,
    cached: np.ndarray,
    n_candidates: int,
    repeat_clicks: bool,
) -> np.ndarray:
    (n_episodes, slate_size), start = slates.shape, reviews.start
    expected = np.empty(len(start) - 1)  # set for the candidates alone
    rewards, best = np.empty((n_episodes, slate_size, reviews.rewards.shape[1])), np.empty(slate_size)
    for n in range(n_episodes):
        key, trial, user = state.keys[n], state.trials[n], state.users[n]
        stage, available = stage_at(model, trial), np.zeros(len(expected), np.int8)
        items, relevant = draw_candidates(available, state, n, n_candidates, repeat_clicks), 0.0
        probabilities = _expected(model, reviews, cached, stage, user, items)
        for k in range(slate_size):
            best[k] = 0
        for place in range(len(items)):
            probability = expected[items[place]] = probabilities[place] * available[items[place]]
            relevant += probability
            if probability > best[-1]:  # a branch-free insertion into the sorted top K
                above = probability
                for k in range(slate_size):
                    best[k], above = max(best[k], min(above, probability)), best[k]
        assessment[n].relevant = relevant

        for k in range(slate_size):
            item = slates[n, k]
            row = start[item] + int(uniform(key, trial, REVIEWS, item) * (start[item + 1] - start[item]))
            truth[n, k].realised = 1 / (1 + math.exp(-logit(model, stage, user, reviews.rewards, row)))
            truth[n, k].expected = expected[item] if available[item] else UNAVAILABLE
            truth[n, k].best, truth[n, k].pair = best[k], user * len(available) + item
            for i in range(rewards.shape[2]):
                rewards[n, k, i] = reviews.rewards[row, i]
    return rewards
