"""The one act/update loop."""

import logging
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from mocrb import Feedback, InputError, Observation
from mocrb.agents import Agent
from mocrb.agents.saving import AGENT_FILE, CHECKPOINT_FILE, read_agent
from mocrb.envs import RankingEnv
from mocrb.envs.clicks import ASSESSMENT
from mocrb.runner import folder as folders
from mocrb.runner.board import Board
from mocrb.runner.display import progress_bar
from mocrb.runner.measures import cosine
from mocrb.runner.record import RECORD_FILE, Record, load_record
from mocrb.storage import read_json, write_json

BATCH = 200  # trials between looks at the clock and the progress bar
CHECKPOINT_SECONDS = 30.0


class Session:
    """One agent in one episode, played a batch of trials at a time."""

    def __init__(self, env: gymnasium.Env, agent: Agent, trials: int | None, seed: int, learn: bool) -> None:
        inner = env.unwrapped
        self.env, self.agent, self.learn = env, agent, learn
        self.ours = inner if isinstance(inner, RankingEnv) else None
        if trials is None and self.ours:
            trials = self.ours.options.trials
        if trials is None or trials < 1 or seed < 0:
            raise InputError(f"a run needs trials of at least 1 and a seed of at least 0, not {trials} and {seed}")
        possible_clicks = int((self.ours.world.pairs.appeal > 0).sum()) if self.ours else 0
        self.record = Record.blank(env.get_wrapper_attr("problem"), trials, possible_clicks)
        self.obs: Observation = env.reset(seed=seed)[0]
        self.interrupted = False

    def play(self) -> Iterator[int]:
        """Yields the number of trials so far after each batch, until the end or an interruption."""
        record = self.record
        for number, point in enumerate(record.points.tolist()):
            while record.length < point and not self.interrupted:
                self._play(min(BATCH, point - record.length))
                if record.length == point and self.ours and self.ours.world.true_weights is not None:
                    learned = self.agent.utility_weights() if isinstance(self.agent, Agent) else None
                    record.cosines[number] = cosine(learned, self.ours.world.true_weights)
                yield record.length

    def _play(self, n_trials: int) -> None:
        env, agent, obs, trials = self.env, self.agent, self.obs, []
        assessment = self.ours.episodes.assessment[0] if self.ours else np.full(len(ASSESSMENT), np.nan)
        for _ in range(n_trials):
            slate = agent.act(obs)
            next_obs, _, terminated, truncated, info = env.step(slate)
            feedback = Feedback.from_info(info)
            if not self.ours:  # another environment may write its next step into the same arrays
                feedback = Feedback._make(map(np.array, feedback))
            trials.append((obs["user"], np.array(slate), feedback, assessment.tolist()))
            if self.learn:
                agent.update(obs, slate, feedback)
            obs = env.reset()[0] if (terminated or truncated) and not self.ours else next_obs
            if self.interrupted:
                break
        self.obs = obs
        self.record.extend(trials)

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


def run(
    env: gymnasium.Env,
    agent: Agent,
    *,
    trials: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    resume: bool = False,
    learn: bool = True,
    progress: bool = False,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    source: Mapping[str, Any] | None = None,
) -> Record:
    """Play one episode of `trials` (by default, the environment's) and return its record.

    With `out`, that folder gets the TensorBoard log, checkpoints, the record and the trained agent. With
    `resume`, a run that stopped there goes on, given an environment and an agent made as they were then.
    `source` is noted in the folder as the origin of the data.
    """
    session = Session(env, agent, trials, seed, learn)
    record = session.record
    if out is None:
        with progress_bar("trials", len(record.users), progress) as show:
            for length in session.play():
                show(length)
        return record

    out = Path(out)
    description = folders.describe_env(env) | folders.describe_agent(agent)
    description |= {"seed": seed, "trials": len(record.users), "learn": learn}
    with folders.claimed(out, folders.RUN_FILE, resume=resume):
        savable = _is_savable(agent)
        if not (out / folders.RUN_FILE).exists():
            write_json(
                out / folders.RUN_FILE,
                "run",
                description | {"source": source, "versions": folders.versions()},
            )
        elif _resume(session, out, description):
            return load_record(out)
        with (
            closing(Board(out, description)) as board,
            progress_bar("trials", len(record.users), progress) as show,
            session.finishing_the_trial_on_interrupt(),
        ):
            saved_at = time.monotonic()
            for length in session.play():
                show(length)
                board.catch_up(record)
                if savable and session.ours and time.monotonic() - saved_at >= checkpoint_seconds:
                    folders.write_checkpoint(out, session.ours, agent, record)
                    saved_at = time.monotonic()
            board.catch_up(record)
            if record.length < len(record.users):
                if savable and session.ours:
                    folders.write_checkpoint(out, session.ours, agent, record)
                raise KeyboardInterrupt
            if savable:
                agent.save(out / AGENT_FILE)
            record.save(out / RECORD_FILE)  # last: it marks the run as finished
            (out / CHECKPOINT_FILE).unlink(missing_ok=True)
    return record


def _resume(session: Session, out: Path, description: dict[str, Any]) -> bool:
    """Put the session where the run in `out` stopped. Returns whether that run had finished."""
    earlier = read_json(out / folders.RUN_FILE, "run")
    if changed := [name for name, value in description.items() if name != "summary" and earlier[name] != value]:
        raise InputError(f"the run in {out} cannot go on: its {' and '.join(changed)} differed")
    if (out / RECORD_FILE).exists():
        (out / CHECKPOINT_FILE).unlink(missing_ok=True)
        if (out / AGENT_FILE).exists():
            session.agent.restore(read_agent(out).state)
        return True
    if session.ours and (out / CHECKPOINT_FILE).exists():
        folders.restore_checkpoint(out, session.ours, session.agent, session.record)
        session.obs = session.ours.episodes.observe(0)
    return False


def _is_savable(agent: Any) -> bool:
    try:
        if not isinstance(agent, Agent):
            raise InputError(f"{type(agent).__name__} is not a subclass of mocrb.agents.Agent")
        agent.state()
    except InputError as error:
        logging.getLogger("mocrb").warning("this run saves no agent and no checkpoints: %s", error)
        return False
    return True
