"""A whole run: the loop with its progress bar, log and checkpoints."""

import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium

from mocrb import InputError
from mocrb.agents import Agent
from mocrb.agents.saving import AGENT_FILE, CHECKPOINT_FILE, read_agent
from mocrb.locations import RECORD_FILE, RUN_FILE
from mocrb.runner import hparams, provenance
from mocrb.runner.loop import Session
from mocrb.runner.provenance import Description
from mocrb.runner.record import Record, load_record
from mocrb.runner.run_folder import locked, read_checkpoint, write_checkpoint
from mocrb.runner.tags import spelled_out
from mocrb.runner.tensorboard_log import GLANCE, TensorBoardLog, at_a_glance, run_name
from mocrb.runner.terminal import progress_bar, warn
from mocrb.storage import Arrays, read_json, write_json

CHECKPOINT_SECONDS = 30.0


def run(
    env: gymnasium.Env,
    agent: Agent,
    *,
    trials: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    resume: bool = False,
    learn: bool = True,
    delay: int = 0,
    randomise: float = 0,
    progress: bool = False,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    source: Mapping[str, Any] | None = None,
) -> Record:
    """Play `trials` lists, from which `agent` learns, and return the record.

    That is one episode, or in a world whose episodes terminate, as many as it takes.

    :param env: one of mocrb's environments, wrapped or not, or your own with a `problem` attribute. Your own is
        reset whenever it ends. A wrapper that ends the only episode of one of mocrb's ends the run.
    :param agent: an `Agent`, or any object with `act(obs)`, which gives (K,) item indices, and
        `update(obs, slate, feedback)`. Only an `Agent` is saved.
    :param trials: T, the lists to show; by default the environment's `trials`, or its `TimeLimit` if that is less.
    :param seed: of the visits and the clicks. The agent has a seed of its own.
    :param out: a new or empty folder for the TensorBoard log, checkpoints, the record and the trained agent.
    :param resume: go on with the run in `out`, if there is one. Make `env` and `agent` anew, as they were made then.
    :param learn: whether `update` is called.
    :param delay: the lists that are shown between a list and its `update`. The last `delay` lists get none.
    :param randomise: the share of the lists that are drawn at random. Above 0, the record keeps propensities and
        candidates, so that `mocrb.offline` can judge other policies on it.
    :param progress: whether a terminal shows a progress bar.
    :param checkpoint_seconds: the time between checkpoints.
    :param source: JSON values that `run.json` keeps as the origin of the data.
    :return: the `Record`, with arrays of T rows.
    :raises InputError: if `trials`, `seed`, `delay` or `randomise` is out of range, or `out` is in use or holds other
        files. On resuming, if the settings, data, library versions or the code of your agent differ, or if other
        code differs and the stored trials do not come out the same when played again. `out` is then as it was, but
        `agent` has learned from the trials that were played again.
    :raises KeyboardInterrupt: on Ctrl-C; with `out`, once the trial is complete and in a checkpoint.
    """
    session = Session(env, agent, trials, seed, learn, delay, randomise)
    record = session.record
    if out is None:
        with progress_bar("trials", len(record.users), progress) as show:
            for length in session.play():
                show(length)
        return record

    out = Path(out).absolute()  # an agent may change the working directory
    description = provenance.describe_env(env) | provenance.describe_agent(agent)
    description |= provenance.as_stored({"seed": seed, "trials": len(record.users), "learn": learn, "delay": delay})
    description["randomise"] = randomise
    options, settings = getattr(session.ranking_env, "options", None), getattr(agent, "settings", None)
    defaults = {"env_options": provenance.defaults_of(options), "settings": provenance.defaults_of(settings)}
    with locked(out, RUN_FILE, resume=resume):
        earlier = read_json(out / RUN_FILE, "run") if (out / RUN_FILE).exists() else {}
        if earlier:
            provenance.require_same(f"the run in {out}", earlier, description, **defaults)
            if (out / RECORD_FILE).exists():
                return _reopen(session, out, provenance.code_is_same(earlier, description), progress)
            if (out / CHECKPOINT_FILE).exists():
                _return_to_checkpoint(session, out, earlier, description, progress)
        description |= {"id": earlier.get("id") or uuid.uuid4().hex, "source": source or earlier.get("source")}
        write_json(out / RUN_FILE, "run", description)
        with closing(_open_log(env, out, description, defaults)) as board:
            _play_to_the_end(session, out, description, board, checkpoint_seconds, progress)
    return record


def _open_log(
    env: gymnasium.Env, out: Path, description: Description, defaults: Mapping[str, Description]
) -> TensorBoardLog:
    """Its first charts name the agent and what is not real, since TensorBoard may show the run as a dot."""
    changed = {
        name: value
        for part in ("settings", "env_options")
        for name, value in description[part].items()
        if value != defaults[part].get(name, value)
    }
    changed |= {name: description[name] for name in ("delay", "seed") if description[name]}
    cells = {"agent": description["agent"]} | hparams.foremost(description["settings"] | changed, changed)
    group, agent = ", ".join(filter(None, [GLANCE, provenance.nature(env)])), run_name(description["agent"])
    glance = {metric: f"{group}/{agent} {spelled_out(metric)}" for metric in at_a_glance(description)}
    return TensorBoardLog(out, description, hparams.row(str(Path(*out.resolve().parts[-2:])), cells), glance)


def _play_to_the_end(
    session: Session,
    out: Path,
    description: Description,
    board: TensorBoardLog,
    checkpoint_seconds: float,
    progress: bool,
) -> None:
    record, agent, env = session.record, session.agent, session.ranking_env
    savable = _saves(agent, lambda: agent.state(), "this run saves no agent and no checkpoints")

    def checkpoint() -> bool:
        """Returns whether the next one is worth trying."""
        return env is not None and _saves(
            agent, lambda: write_checkpoint(out, description, session), "this run saves no more checkpoints"
        )

    with progress_bar("trials", len(record.users), progress) as show, session.finishing_the_trial_on_interrupt():
        saved_at, checkpointing = time.monotonic(), savable
        for length in session.play():
            show(length)
            board.catch_up(record)
            if checkpointing and time.monotonic() - saved_at >= checkpoint_seconds and not record.is_finished:
                checkpointing, saved_at = checkpoint(), time.monotonic()
        board.catch_up(record)
        if not record.is_finished:
            if checkpointing:
                checkpoint()
            raise KeyboardInterrupt
        record.save(out / RECORD_FILE)  # it marks the run as finished, before the agent's code can fail
        (out / CHECKPOINT_FILE).unlink(missing_ok=True)  # whatever follows, it must not pass for the trained agent
        if savable:
            _save_agent(agent, out)


def _save_agent(agent: Agent, out: Path) -> None:
    _saves(agent, lambda: agent.save(out / AGENT_FILE), "the record is saved, but not the agent")


def _saves(agent: Any, save: Callable[[], object], consequence: str) -> bool:
    """Whether `save` worked. An error in the agent's code only gives a warning. A disk error is raised."""
    try:
        if not isinstance(agent, Agent):
            raise InputError(f"{type(agent).__name__} is not a subclass of mocrb.agents.Agent")
        save()
    except OSError:
        raise
    except Exception as error:
        warn(f"{consequence}: {error if isinstance(error, InputError) else repr(error)}")
        return False
    return True


def _reopen(session: Session, out: Path, code_is_same: bool, progress: bool) -> Record:
    """The record of the finished run in `out`. The session's agent becomes the trained one."""
    stored, has_agent = load_record(out), (out / AGENT_FILE).exists()
    (out / CHECKPOINT_FILE).unlink(missing_ok=True)  # left if the run died just after its record
    if code_is_same and has_agent:
        saved = read_agent(out / AGENT_FILE)
        session.agent.restore(saved.state)
        session.agent.logs_learned = saved.logs_learned
        return stored
    _play_again(session, stored.state(), out, progress)
    if not has_agent:
        _save_agent(session.agent, out)
    return session.record


def _return_to_checkpoint(session: Session, out: Path, earlier: Description, now: Description, progress: bool) -> None:
    checkpoint = read_checkpoint(out, earlier)
    if session.ranking_env and provenance.code_is_same(checkpoint.origin, now):
        session.agent.restore(checkpoint.agent.state)
        session.return_to(checkpoint.episode, checkpoint.record)
        if session.late:
            session.late.restore(checkpoint.late)
    else:
        _play_again(session, checkpoint.record, out, progress)


def _play_again(session: Session, stored: Arrays, out: Path, progress: bool) -> None:
    checked, n_stored = 0, len(stored["users"])
    with progress_bar("checking the stored trials", n_stored, progress) as show:
        for length in session.play(until=n_stored):
            if not session.record.repeats(stored, since=checked):
                break
            show(checked := length)
    if checked != n_stored:
        raise provenance.not_repeated(f"the run in {out}", f"the trials from {checked + 1:,} on")
