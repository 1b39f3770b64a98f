"""Small observations and actions, for RL code that knows nothing of ranking. Each also takes the native batch."""

from typing import Any

import numpy as np
from gymnasium import spaces

from mocrb import InputError
from mocrb.choosing import choose
from mocrb.envs.adapters import Adapter, RankingWrapper
from mocrb.envs.candidate_view import Candidates
from mocrb.envs.draws import USERS, uniforms
from mocrb.envs.episodes import Episodes


class CandidateView(RankingWrapper):
    """A visit as C candidates with F features each, and a summary of this user's past feedback in the episode.

    The observation has three parts:

    - `candidates` (C, F): what is known of each. That is its mean rating in each objective, its log count and its
      attributes, or its contexts in a world without ratings. Then come its price, where observations have `prices`,
      and 1 if this user has clicked it before.
    - `offered` (C,): 0 for a place that no available item fills. Its features are zeros.
    - `user`: how far the user's clicked items lay above the means of their lists, in the F features and the I revealed
      rewards; the logarithms of their visits and clicks; and their `user_context`.

    :param env: any mocrb environment or its native batch, without another of these wrappers
    :param action: "weights" is (F,), and a candidate's score is their product with its features. "scores" is (C,).
        Both show the K best candidates. "choices" is K places from 0 to C - 1, with `action_masks()`
    :param size: the most candidates. If more items are available, those with the most likes in the history are kept
    :param flat: whether the three parts are joined into one vector, in that order, or form a dictionary
    :raises InputError: for a bad argument; from `step`, for another shape or a number that is not finite
    """

    adapts = Candidates

    def __init__(self, env: Any, action: str = "weights", size: int = 100, flat: bool = True) -> None:
        super().__init__(env, action=action, size=size, flat=flat)


class _UserContext(Adapter):
    def __init__(self, episodes: Episodes, observed: Any, actions: Any) -> None:
        _require_split_contexts(episodes)
        super().__init__(episodes, spaces.flatten_space(observed["user_context"]), actions)

    def observations(self, observations: dict[str, np.ndarray]) -> np.ndarray:
        return observations["user_context"].reshape(self.n_episodes, -1)


class FlatUserObservation(RankingWrapper):
    """The observation is the user's context alone, as one vector.

    Make the environment with `observation="compact"`, since `contexts` would be built and then dropped.

    :param env: a mocrb environment with a `user_context`, or its native batch; an observation becomes (I * W,)
    """

    adapts = _UserContext


class _Scores(Adapter):
    def __init__(self, episodes: Episodes, observed: Any, actions: Any) -> None:
        super().__init__(episodes, observed, spaces.Box(-1, 1, (episodes.n_items,)))

    def actions(self, actions: np.ndarray) -> np.ndarray:
        state = self.episodes.state
        ties = uniforms(~state.keys, state.trials, USERS, self.problem.slate_size)  # by keys that no visit draws with
        scores = self.scores(self.numbers(actions))[:, None]
        return np.array(list(map(choose, scores, self.episodes.available(), ties, strict=True)))

    def scores(self, actions: np.ndarray) -> np.ndarray:
        return actions


class ScoreAction(RankingWrapper):
    """The action is a score per item. The K best available items are shown; ties break at random.

    :param env: any mocrb environment or its native batch; an action becomes (A,)
    :raises InputError: from `step`, for another shape or a score that is not finite
    """

    adapts = _Scores


class _Query(_Scores):
    def __init__(self, episodes: Episodes, observed: Any, actions: Any, per_objective: bool) -> None:
        _require_split_contexts(episodes)
        super().__init__(episodes, observed, actions)
        contexts = np.asarray(self.problem.item_context)
        self.keys = contexts.reshape(len(contexts), -1) if per_objective else contexts.mean(axis=1)
        self.action_space = spaces.Box(-1, 1, self.keys.shape[1:])

    def scores(self, actions: np.ndarray) -> np.ndarray:
        return actions @ self.keys.T


class QueryAction(RankingWrapper):
    """The action is a query: an item's score is its product with the item's context.

    :param env: a mocrb environment with an `item_context`, or its native batch; an action becomes (W,), against the
        context's mean over the objectives
    :param per_objective: an action is (I * W,) instead, against all the objectives' contexts side by side
    :raises InputError: from `step`, for another shape or a number that is not finite
    """

    adapts = _Query

    def __init__(self, env: Any, per_objective: bool = False) -> None:
        super().__init__(env, per_objective=per_objective)


def _require_split_contexts(episodes: Episodes) -> None:
    if not episodes.splits_contexts:
        raise InputError("this world's contexts change with each visit, and have no user's part: use CandidateView")
