"""Other implementations, as agents. Vowpal Wabbit and mabwiser come with the `peers` extra."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mocrb import Feedback, Observation, Problem
from mocrb.agents import Agent
from mocrb.options import Options, option

ALPHA = 0.2


def top(scores: np.ndarray, obs: Observation, slate_size: int) -> np.ndarray:
    scores = np.where(obs["available"], scores, -np.inf)
    best = np.argpartition(-scores, slate_size - 1)[:slate_size]
    return best[np.argsort(-scores[best])]


class Peer(Agent):
    """Ranks by one score per item, with NumPy alone."""

    observation = "compact"

    def item_scores(self, obs: Observation) -> np.ndarray:
        raise NotImplementedError

    def scores(self, obs: Observation) -> np.ndarray:
        return np.tile(self.item_scores(obs), (self.problem.slate_size, 1))

    def act(self, obs: Observation) -> np.ndarray:
        return top(self.item_scores(obs), obs, self.problem.slate_size)


class DenseBaseline(Peer):
    """Batched NumPy in float64, with (I, A, 26, 26) inverses: MOU-UCB's ridge and bonus, and no utility."""

    observation = "full"

    def __init__(self, problem: Problem, seed: int | None = None) -> None:
        super().__init__(problem, seed)
        shape = (problem.n_objectives, problem.n_items, problem.context_width)
        self.inverse, self.b, self.theta = (
            np.tile(np.eye(shape[2]), (*shape[:2], 1, 1)),
            np.zeros(shape),
            np.zeros(shape),
        )

    def item_scores(self, obs: Observation) -> np.ndarray:
        x = obs["contexts"].transpose(1, 0, 2).astype(np.float64, order="C")
        variance = np.einsum("iad,iad->ia", (self.inverse @ x[..., None])[..., 0], x)
        return (np.einsum("iad,iad->ia", x, self.theta) + ALPHA * np.sqrt(variance)).sum(axis=0)

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        x, inverse = obs["contexts"][slate].transpose(1, 0, 2).astype(np.float64), self.inverse[:, slate]
        v = inverse @ x[..., None]
        self.inverse[:, slate] = inverse = inverse - v * v.swapaxes(-1, -2) / (1 + x[..., None, :] @ v)
        self.b[:, slate] += feedback.aspect_rewards.T[..., None] * x
        self.theta[:, slate] = (inverse @ self.b[:, slate, :, None])[..., 0]


def one_context(obs: Observation) -> np.ndarray:
    """The libraries' LinUCB takes one context for all items; it gets 26 of the user's numbers."""
    return np.resize(obs["user_context"].astype(np.float64), 26)


class NumpyLinUcb(Peer):
    """Batched NumPy LinUCB with one context for all items."""

    def __init__(self, problem: Problem, seed: int | None = None) -> None:
        super().__init__(problem, seed)
        self.inverse = np.tile(np.eye(26), (problem.n_items, 1, 1))
        self.b, self.theta = np.zeros((2, problem.n_items, 26))

    def item_scores(self, obs: Observation) -> np.ndarray:
        x = one_context(obs)
        return self.theta @ x + ALPHA * np.sqrt(self.inverse.reshape(len(self.b), -1) @ np.outer(x, x).ravel())

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        x, inverse = one_context(obs), self.inverse[slate]
        v = inverse @ x
        self.inverse[slate] = inverse = inverse - v[:, :, None] * v[:, None] / (1 + v @ x)[:, None, None]
        self.b[slate] += feedback.clicks[:, None] * x
        self.theta[slate] = (inverse @ self.b[slate, :, None])[..., 0]


class MabwiserLinUcb(Peer):
    def __init__(self, problem: Problem, seed: int | None = None) -> None:
        from mabwiser.mab import MAB, LearningPolicy

        super().__init__(problem, seed)
        self.model = MAB(list(range(problem.n_items)), LearningPolicy.LinUCB(alpha=ALPHA, l2_lambda=1.0))
        self.model.fit([0], [0], np.zeros((1, 26)))  # it must be fitted once; a zero context teaches nothing

    def item_scores(self, obs: Observation) -> np.ndarray:
        return np.fromiter(self.model.predict_expectations(one_context(obs)[None]).values(), float)

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        self.model.partial_fit(slate, feedback.clicks.astype(float), np.tile(one_context(obs), (len(slate), 1)))


@dataclass(frozen=True)
class VowpalWabbitSettings(Options):
    gamma_scale: float = option(1e6, "SquareCB's greed", low=0, search=(100, 1e7))
    learning_rate: float = option(0.1, "the step size", low=0, search=(0.003, 3))
    features: str = option("both", "the contexts, the user and item ids, or both", choices=("contexts", "ids", "both"))
    normalized: bool = option(True, "whether VW rescales each feature's steps, as it does by default")
    pretrain: bool = option(False, "first learn from the history")


class VowpalWabbit(Peer):
    """`--cb_explore_adf --squarecb -q ua` on the contexts averaged over the objectives, as the LinUCBs get.

    Parsed examples are reused. A list is sampled from VW's distribution, without replacement, and each
    shown item is then learned from alone, which is all that its `mtr` reduction would use of the full set.
    """

    Settings = VowpalWabbitSettings
    settings: VowpalWabbitSettings

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        from vowpalwabbit import Workspace

        super().__init__(problem, seed, **settings)
        chosen = f"--gamma_scale {self.settings.gamma_scale} -l {self.settings.learning_rate}"
        chosen += "" if self.settings.normalized else " --adaptive --invariant"
        self.vw = Workspace(f"--cb_explore_adf --squarecb -q ua -b 24 --quiet {chosen}")
        self.users = [f"shared |u {self._text(*each)}" for each in enumerate(problem.user_context)]
        self.items = [f"|a {self._text(*each)}" for each in enumerate(problem.item_context)]
        self.parsed_items = self.vw.parse(self.items)
        self.parsed_users = [self.vw.parse([line])[0] for line in self.users]
        if self.settings.pretrain:
            self._pretrain()

    def _text(self, number: int, context: np.ndarray) -> str:
        numbers = " ".join(f"f{place}:{value:.5f}" for place, value in enumerate(context.mean(axis=0)))
        return {"contexts": numbers, "ids": f"id{number}", "both": f"id{number} {numbers}"}[self.settings.features]

    def _pretrain(self) -> None:
        """Each liked item of the history as a click, among random items as misses, at about the live rate."""
        history, n_items = self.problem.history, self.problem.n_items
        for row in self.rng.permutation(np.flatnonzero(history.liked & (history.items < n_items))):
            user = history.users[row]
            shared = self.users[user] if user < len(self.users) else "shared |u"
            self._learn(shared, history.items[row], True)
            for item in self.rng.integers(n_items, size=20):
                self._learn(shared, item, False)

    def _learn(self, shared: str, item: int, click: bool) -> None:
        self.vw.learn([shared, f"0:{-int(click)}:1 {self.items[item]}"])

    def item_scores(self, obs: Observation) -> np.ndarray:
        return np.array(self.vw.predict([self.parsed_users[obs["user"]], *self.parsed_items]))

    def act(self, obs: Observation) -> np.ndarray:
        keys = np.log(self.item_scores(obs) + 1e-30) + self.rng.gumbel(size=self.problem.n_items)
        return top(keys, obs, self.problem.slate_size)

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        for item, click in zip(slate[feedback.shown], feedback.clicks[feedback.shown], strict=True):
            self._learn(self.users[obs["user"]], item, click)
