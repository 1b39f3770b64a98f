"""The one act/update loop."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import gymnasium
import numpy as np

from mocrb import Feedback, InputError, Observation
from mocrb.agents import Agent
from mocrb.envs import RankingEnv
from mocrb.envs.clicks import ASSESSMENT_FIELDS, TRUTH
from mocrb.runner.appraisal import appraise, sampled_trials
from mocrb.runner.delay import LateFeedback
from mocrb.runner.measures import cosine
from mocrb.runner.randomised import act_and_log, mark_as_trained_on
from mocrb.runner.record import Record, snapshot
from mocrb.runner.terminal import warn
from mocrb.runner.wrappers import WrapperWatch, has_custom_wrapper, time_limit
from mocrb.storage import Arrays

BATCH = 200  # trials between checks of the clock and updates of the progress bar


class Session:
    """One agent's run, played a batch of trials at a time. It is one episode, unless the world's terminate."""

    def __init__(
        self,
        env: gymnasium.Env,
        agent: Agent,
        trials: int | None,
        seed: int,
        learn: bool,
        delay: int = 0,
        randomise: float = 0,
    ) -> None:
        if not isinstance(delay, int | np.integer) or delay < 0:
            raise InputError(f"delay must be a whole number of at least 0, not {delay!r}")
        if not (isinstance(randomise, int | float) and 0 <= randomise <= 1):
            raise InputError(f"randomise must be a share from 0 to 1, not {randomise!r}")
        self.env, self.agent, self.learn, self.seed, self.randomise = env, agent, learn, seed, randomise
        # None for someone's own environment, which gives no ground truth and is reset whenever it ends.
        self.ranking_env = inner = env.unwrapped if isinstance(env.unwrapped, RankingEnv) else None
        self.watch = WrapperWatch(env) if inner and has_custom_wrapper(env) else None
        self.has_truth = self.measures_weights = inner is not None
        returns, self.limit = inner.world.returns if inner else (), time_limit(env) or math.inf
        if inner:
            limit = math.inf if returns else self.limit
            trials = int(min(inner.options.trials, limit)) if trials is None else trials
            if trials > limit:
                raise InputError(f"a run is one episode, and {trials:,} trials are past its TimeLimit of {limit:,}")
        if trials is None or trials < 1 or seed < 0:
            raise InputError(f"a run needs trials of at least 1 and a seed of at least 0, not {trials} and {seed}")
        possible_clicks = inner.world.possible_clicks if inner else 0
        self.record = Record.blank(env.get_wrapper_attr("problem"), trials, possible_clicks)
        if returns:
            self.record.make_room_for_episodes(returns)
        if randomise:
            self.record.make_room_for_a_log(env.get_wrapper_attr("problem"))
        self.obs: Observation = env.reset(seed=seed)[0]
        self.late = LateFeedback(agent, min(delay, trials), self.obs) if delay and learn else None
        self.sampled, self.interrupted = sampled_trials(trials), False

    def play(self, until: int | None = None) -> Iterator[int]:
        """Yields the number of trials so far after each batch, up to `until`, the end or an interruption."""
        record = self.record
        for number, point in enumerate(record.points.tolist()):
            stop = point if until is None else min(point, until)
            while record.length < stop and not (self.interrupted or record.is_finished):
                self._play(min(BATCH, stop - record.length))
                if self.watch and self.watch.ended and not record.is_finished:
                    record.end_here()
                    record.cosines[-1] = self._cosine()
                elif record.length == point:
                    record.cosines[number] = self._cosine()
                if record.is_finished and self.ranking_env and self.ranking_env.world.replays_people:
                    record.weights = record.weights if (weights := self._weights()) is None else weights
                if record.is_finished and self.learn:
                    mark_as_trained_on(self.agent, record)
                yield record.length

    def _play(self, n_trials: int) -> None:
        env, agent, obs, trials = self.env, self.agent, self.obs, []
        inner, watch, step = self.ranking_env, self.watch, (self.watch or env).step
        assessment = inner.episodes.assessment.view(np.float64) if inner else np.full(len(ASSESSMENT_FIELDS), np.nan)
        late, learner, sampled, candidates = self.late, self.late or agent, self.sampled, {}
        truths: list[bytes] = []  # bytes are the cheapest copies
        episodes, share, record = inner.episodes if inner else None, self.randomise, self.record
        for trial in range(self.record.length, self.record.length + n_trials):
            if episodes and trial in sampled:
                candidates[trial] = episodes.available()[0]
            user, seen = obs["user"], late.held(obs) if late else obs
            slate = act_and_log(agent, obs, record, trial, self.seed, share) if share else agent.act(obs)
            next_obs, _, terminated, truncated, info = step(slate)
            feedback = Feedback.from_info(info)
            trials.append(snapshot(user, slate, feedback, assessment))
            if episodes:
                truths.append(episodes.truth.tobytes())
            if self.learn:
                learner.update(seen, slate, feedback)
            ended = not inner and (terminated or truncated)
            if episodes and record.returns:
                ended = terminated or truncated or episodes.state.trials[0] >= self.limit  # a resumed TimeLimit is late
                record.payoffs[trial], record.ends[trial] = episodes.vector_reward(info, 0), ended
            obs = env.reset()[0] if ended else next_obs
            if self.interrupted or (watch and watch.ended):
                break
        self.obs = obs
        self.record.extend(trials)
        if watch and watch.changed:
            self.record.drop_ground_truth(since=0 if self.has_truth else self.record.length - len(trials))
            self.has_truth = self.measures_weights = False
        elif inner:
            truth = np.frombuffer(b"".join(truths), TRUTH).reshape(len(trials), -1)
            appraise(self.record, inner.world, truth, candidates)

    def return_to(self, episode: Arrays, record: Arrays) -> None:
        """Go on from a checkpoint. Each reset draws the next episode, so those so far are drawn again."""
        assert self.ranking_env
        self.record.restore(record)
        for _ in range(self.record.ends.sum()):
            self.env.reset()
        self.ranking_env.episodes.restore(episode)
        self.obs = self.ranking_env.observe()

    def _cosine(self) -> float:
        true = self.ranking_env.world.true_weights(self.record.length) if self.ranking_env else None
        return math.nan if true is None else cosine(self._weights(), true)

    def _weights(self) -> np.ndarray | None:
        """(U, I) the agent's, if it has any."""
        if not (self.measures_weights and self.ranking_env and isinstance(self.agent, Agent)):
            return None
        try:
            if (weights := self.agent.utility_weights()) is None:
                return None
            problem, weights = self.ranking_env.problem, np.array(weights, float)
            if weights.shape != (shape := (problem.n_users, problem.n_objectives)):
                raise InputError(f"the weights have the shape {weights.shape}, not {shape}")
            return weights
        except Exception as error:  # one measure is not worth the run
            warn(f"the cosine and the weights are left out, as utility_weights gave no (U, I) array: {error!r}")
            self.measures_weights = False
            return None

    @contextmanager
    def finishing_the_trial_on_interrupt(self) -> Iterator[None]:
        """Ctrl-C must not leave an agent half updated. A second one acts at once."""

        def note(*_: Any) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, note))
            yield
