"""The click models (Chuklin, Markov and de Rijke, "Click Models for Web Search", 2015), for N parallel episodes.

A user reads a list from the top. With e_k the probability of examining rank k, p_k that of a click on an examined
item, and s that of leaving after a click:

    expected clicks = sum over k of  e_k p_k * product over j < k of (1 - s e_j p_j)

"independent" has e_k = 1 and s = 0, "position" has e_k = k^-decay, and "cascade" has s > 0.
"""

import math
from typing import NamedTuple

import numpy as np

from mocrb.envs.draws import CLICKS, EXAMINATIONS, STOPS, uniform, uniforms, visitor
from mocrb.kernel import in_place, kernel

# A step fills arrays of these two records. numba takes such an array much faster than a named tuple of arrays.
# What a world knows about one rank of a list. The probabilities are those of a click on an examined item.
TRUTH = np.dtype(
    [
        ("realised", np.float64),  # the probability, given the rewards that were drawn
        ("expected", np.float64),  # its mean over all rewards that might have been drawn, or UNAVAILABLE
        ("best", np.float64),  # `expected` at this rank of the best available list
        ("pair", np.int64),  # the item's column in `EpisodeState.clicked`, or -1 if it is never clicked
    ]
)
# What that says of the trial. `relevant`, the sum of `expected` over all available items, is filled by the world.
ASSESSMENT_FIELDS = ("relevant", "expected_clicks", "best_clicks", "new_clicks")
ASSESSMENT = np.dtype([(name, np.float64) for name in ASSESSMENT_FIELDS])
UNAVAILABLE = -1.0  # in place of a probability


class EpisodeState(NamedTuple):
    """Where each of N episodes stands. A checkpoint stores these arrays under their names."""

    keys: np.ndarray  # (N,) the seeds of the episodes' random draws
    trials: np.ndarray  # (N,) played so far
    users: np.ndarray  # (N,) waiting for a list
    clicked: np.ndarray  # (N, the world's `n_pairs`) bool
    spent: np.ndarray  # (N, U) the summed click probabilities of the items that each user has clicked

    def uniform(self, stream: int, *shape: int) -> np.ndarray:
        """(N, *shape) numbers in [0, 1). Within a trial, the same stream of `draws` gives the same ones again."""
        return uniforms(self.keys, self.trials, stream, math.prod(shape)).reshape(len(self.keys), *shape)


class ClickModel(NamedTuple):
    """Who visits, and how they read a list."""

    cumulative_shares: np.ndarray  # (U,) of the visits
    examination: np.ndarray  # (K,) e_k
    stop: float  # s
    reveal_all: bool  # whether unclicked items reveal their rewards too


@in_place
@kernel
def simulate_visits(
    slates: np.ndarray,
    state: EpisodeState,
    model: ClickModel,
    truth: np.ndarray,
    assessment: np.ndarray,
    rewards: np.ndarray,
    clicks: np.ndarray,
    revealed: np.ndarray,
    shown: np.ndarray,
) -> int:
    """Draw the clicks on the (N, K) lists, and then the next users. Returns the number of clicks.

    It fills `assessment` and the (N, K) `clicks`, `revealed` and `shown`, and zeroes the `rewards` not revealed.
    """
    (n_episodes, slate_size), examination, stop, n_clicks = slates.shape, model.examination, model.stop, 0
    for n in range(n_episodes):
        key, trial = state.keys[n], state.trials[n]
        best, reach = 0.0, 1.0  # `reach` is the probability that the user has not left yet
        for k in range(slate_size):
            best += reach * examination[k] * truth[n, k].best
            reach *= 1 - stop * examination[k] * truth[n, k].best

        expected, new, reach, has_left = 0.0, 0, 1.0, False
        for k in range(slate_size):
            pair, is_valid = truth[n, k].pair, truth[n, k].expected != UNAVAILABLE
            for above in range(k):
                is_valid &= slates[n, above] != slates[n, k]
            shown[n, k], click = is_valid and not has_left, False
            if is_valid and pair >= 0:
                expected += reach * examination[k] * truth[n, k].expected
                reach *= 1 - stop * examination[k] * truth[n, k].expected
                examined = shown[n, k] and uniform(key, trial, EXAMINATIONS, k) < examination[k]
                click = examined and uniform(key, trial, CLICKS, k) < truth[n, k].realised
            if click:
                n_clicks += 1
                if not state.clicked[n, pair]:
                    new += 1
                    state.clicked[n, pair] = True
                    state.spent[n, state.users[n]] += truth[n, k].expected
                has_left = uniform(key, trial, STOPS, k) < stop
            clicks[n, k], revealed[n, k] = click, click or (shown[n, k] and model.reveal_all)
            if not revealed[n, k]:
                for i in range(rewards.shape[2]):
                    rewards[n, k, i] = 0

        assessment[n].expected_clicks, assessment[n].best_clicks, assessment[n].new_clicks = expected, best, new
        state.trials[n] += 1
        state.users[n] = visitor(key, trial + 1, model.cumulative_shares)
    return n_clicks
