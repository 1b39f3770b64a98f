"""Vowpal Wabbit and xlogit on a choice panel. Both come with the `peers` extra."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.peers import top
from mocrb import Feedback, Observation, Problem
from mocrb.agents import Agent
from mocrb.options import Options, option
from mocrb.ratings import Panel

FADING = 0.8  # of a person's past choices, as `hierarchical-logit` has it


@dataclass(frozen=True)
class VowpalWabbitSettings(Options):
    learning_rate: float = option(0.5, "the step size", low=0, search=(0.01, 10))
    personal: float = option(0.3, "the value of the user's id, which scales their own weights", low=0, search=(0.03, 3))
    gamma_scale: float = option(100.0, "SquareCB's greed, in a list of one", low=0, search=(10, 1e5))


class VowpalWabbit(Agent):
    """With a list of one, its contextual bandit (`--cb_explore_adf --squarecb`). With more, it sees which alternative
    was chosen, so it is its supervised ranker (`--csoaa_ldf`). Both cross the user's id with the attributes."""

    Settings = VowpalWabbitSettings
    settings: VowpalWabbitSettings

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        from vowpalwabbit import Workspace

        super().__init__(problem, seed, **settings)
        self.is_bandit, self.probability = problem.slate_size == 1, 1.0
        bandit = f"--cb_explore_adf --squarecb --gamma_scale {self.settings.gamma_scale} --clip_p 0.1"
        mode = bandit if self.is_bandit else "--csoaa_ldf mc --loss_function logistic --probabilities"
        self.vw = Workspace(f"{mode} -q ua -b 22 --adaptive --invariant -l {self.settings.learning_rate} --quiet")
        self.loyalty = np.zeros((problem.n_users, problem.n_items))

    def scores(self, obs: Observation) -> np.ndarray:
        scores, items = np.zeros(self.problem.n_items), np.flatnonzero(obs["available"])
        scores[items] = self.vw.predict(self._lines(obs, ["" if self.is_bandit else f"{e + 1}" for e in items]))
        return np.tile(scores, (self.problem.slate_size, 1))

    def act(self, obs: Observation) -> np.ndarray:
        scores = self.scores(obs)[0]
        if not self.is_bandit:
            return top(scores + 1e-9 * self.rng.random(len(scores)), obs, self.problem.slate_size)
        slate = self.rng.choice(len(scores), 1, p=scores / scores.sum())
        self.probability = scores[slate[0]]
        return slate

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        items, chosen = np.flatnonzero(obs["available"]), slate[feedback.clicks]
        if self.is_bandit:
            labels = [f"0:{-len(chosen)}:{self.probability}" * int(each == slate[0]) for each in items]
        else:
            labels = [f"{each + 1}:{int(each not in chosen)}" for each in items]
        self.vw.learn(self._lines(obs, labels))
        if self.problem.lasting_items:
            self.loyalty[obs["user"]] *= FADING
            self.loyalty[obs["user"], chosen] += 1 - FADING

    def _lines(self, obs: Observation, labels: list[str]) -> list[str]:
        x = np.column_stack([obs["contexts"][..., 0], self.loyalty[obs["user"]]])[obs["available"] > 0]
        texts = [" ".join(f"f{place}:{value:.5f}" for place, value in enumerate(row)) for row in x - x.mean(axis=0)]
        user = f"|u id{obs['user']}:{self.settings.personal}"
        return [f"{label} {user} |a {text}" for label, text in zip(labels, texts, strict=True)]


def xlogit_with_hindsight(panel: Panel, n_draws: int = 500) -> tuple[np.ndarray, float]:
    """(T,) whether it names each task's choice, and the seconds of its fit. The tasks must be of one size.

    Its mixed logit, with independent normal weights, is fitted on all tasks and then conditioned on each person's
    earlier ones. Lasting items get intercepts, and the fading count of past choices.
    """
    from xlogit import MixedLogit

    shape = len(panel), panel.most_alternatives
    x, chosen = panel.values.reshape(*shape, -1), panel.chosen.reshape(shape)
    is_first = np.diff(panel.users, prepend=-1) > 0
    if panel.items is not None:
        loyalty = np.zeros(shape)
        for task in np.flatnonzero(~is_first):
            loyalty[task] = FADING * loyalty[task - 1] + (1 - FADING) * chosen[task - 1]
        x = np.dstack([x, loyalty, np.broadcast_to(np.eye(shape[1])[:, 1:], (*shape, shape[1] - 1))])
    x = x - x.mean(axis=1, keepdims=True)
    x, names = x / x.std(axis=(0, 1)), [f"x{number}" for number in range(x.shape[2])]
    (tasks, alternatives), model, started = np.indices(shape).reshape(2, -1), MixedLogit(), time.process_time()
    model.fit(
        x.reshape(-1, len(names)), chosen.ravel(), names, alternatives, tasks, dict.fromkeys(names, "n"),
        panels=panel.users[tasks], n_draws=n_draws, random_state=0, skip_std_errs=True, verbose=0,
    )  # fmt: skip
    seconds, (mean, deviation) = time.process_time() - started, model.coeff_.reshape(2, -1)

    weights, hits = mean + deviation * np.random.default_rng(0).normal(size=(20_000, len(mean))), []
    posterior = np.ones(len(weights))
    for task, first in enumerate(is_first):
        posterior = np.ones(len(weights)) if first else posterior
        p = np.exp(x[task] @ weights.T)
        p /= p.sum(axis=0)
        hits.append(chosen[task, (p @ posterior).argmax()])
        posterior = posterior * p[chosen[task].argmax()]
        posterior /= posterior.sum()
    return np.array(hits), seconds
