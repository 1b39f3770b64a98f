"""SlateQ (Ie et al., "SlateQ: A Tractable Decomposition for Reinforcement Learning with Recommendation Sets", 2019).

If a user takes at most one item, and what follows depends only on that item, a list's value splits into its items':

    Q(s, list) = sum over the items i of the list, and over taking nothing, of P(i | s, list) Q(s, i)

So the agent learns a choice model P and the values Q(s, i) of single items, and never enumerates lists. This file acts
and keeps the replay buffer. `slateq_learner.py` has the network and its losses, and is what imports torch.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mocrb import Feedback, Observation, Problem
from mocrb.agents.built_in import BuiltIn
from mocrb.agents.checks import available_in, checked, context_in
from mocrb.agents.neural.replay import Replay
from mocrb.agents.neural.visit_sequence import click_values, is_return_visit
from mocrb.assortment import best_assortment
from mocrb.choosing import marked
from mocrb.item_features import RatingTotals, other_features, rating_features
from mocrb.options import Options, option
from mocrb.threads import one_torch_thread


@dataclass(frozen=True)
class SlateQSettings(Options):
    gamma: float = option(0.99, "the discount of each later visit", low=0, high=1)
    learning_rate: float = option(0.002, "Adam's step size", low=0, high=1, search=(3e-4, 0.01))
    batch_size: int = option(256, "the trials in a gradient step", low=2)
    train_every: int = option(32, "the trials between trainings", low=1)
    buffer_size: int = option(50_000, "the latest trials that are kept", low=2)
    target_rate: float = option(0.05, "how far the target network follows at a step", low=0, high=1, search=(0.01, 0.3))
    kept_candidates: int = option(20, "the candidates of a visit that the buffer keeps, the list first", low=1)


class SlateQ(BuiltIn):
    """Q-learning over lists, through a learned choice model and the long-term values of single items."""

    name = "slateq"
    Settings = SlateQSettings
    settings: SlateQSettings
    needs_torch = True
    stored: ClassVar = {"rng": "rng", "replay": "replay", "learner": "learner", "revealed_totals": "revealed_totals"}

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        from mocrb.agents.neural.slateq_learner import Learner

        self.ratings, self.known = RatingTotals(problem), None
        self.revealed_totals = np.zeros_like(self.ratings.of_history)
        n_state, n_known = 1, problem.n_objectives * problem.user_context_width
        if problem.item_context is not None:
            self.known = np.hstack([rating_features(self.ratings.of_history), other_features(problem)])
            n_state, n_known = 1 + n_known, self.known.shape[1]
        n_features = 1 + n_known + problem.n_objectives
        n_kept = min(max(self.settings.kept_candidates, problem.slate_size), problem.n_items)
        [learning_rng] = self.rng.spawn(1)  # so that learning does not depend on how often `act` was called
        self.replay = Replay(self.settings.buffer_size, n_state, n_kept, n_features, problem.slate_size, learning_rng)
        with one_torch_thread():
            self.learner = Learner(n_state, n_features, problem.slate_size, self.settings, learning_rng)

    def scores(self, obs: Observation) -> np.ndarray:
        """v (Q - V), where v is an item's attraction and V the best list's value. The top K are that list."""
        items = marked(available_in(obs, self.problem))
        state, features = self._describe(obs, items)
        with one_torch_thread():
            [attractions], [values], [null_value], examination = self.learner.predict(state[None], features[None])
        worth = best_assortment(attractions, values, null_value, examination, np.empty(len(examination), np.int64))
        scores = np.zeros((self.problem.slate_size, self.problem.n_items))
        scores[:, items] = attractions * (values - worth)
        return scores

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        """Call it for each visit in order: the next call's `visit` tells whether the user returned."""
        slate, (clicks, rewards, revealed, shown) = checked(slate, feedback, self.problem)
        unlisted = available_in(obs, self.problem).copy()
        unlisted[slate[shown]] = 0
        others = marked(unlisted)[: self.replay.n_kept - len(slate)]
        state, features = self._describe(obs, np.concatenate([slate, others]))
        self.replay.add(state, features, shown, clicks & shown, is_return_visit(obs))

        if self.problem.lasting_items:
            revealed = revealed & shown
            self.revealed_totals[slate[revealed]] += self.ratings.of(rewards[revealed])
        if self.replay.n_added % self.settings.train_every == 0 and self.replay.n_added > 1:
            with one_torch_thread():
                self.learner.train(*self.replay.sample(self.settings.batch_size))

    def _describe(self, obs: Observation, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The user's state, and each item's features: a click's value, what is known, and the rewards seen so far."""
        context = context_in(obs, self.problem)
        if self.known is None:
            state, known = np.empty(0), context.reshape(len(context), -1)[items]
        else:
            state, known = context.ravel(), self.known[items]
        seen = self.revealed_totals[items, :-1] / (self.revealed_totals[items, -1:] + 1)  # as if one more were average
        features = np.hstack([click_values(obs, self.problem)[items, None], known, seen], dtype=np.float32)
        return np.hstack([1, state], dtype=np.float32), features  # the 1 keeps a state from being empty
