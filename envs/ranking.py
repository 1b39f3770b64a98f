"""The Gymnasium environment that every world is played through."""

import inspect
from typing import Any

import gymnasium
import numpy as np

from mocrb import Feedback, InputError
from mocrb.envs import rendering
from mocrb.envs.episodes import as_slates, make_episodes
from mocrb.envs.slate_space import SlateSpace, action_masks
from mocrb.envs.worlds.base import World
from mocrb.registration import world_class


class RankingEnv(gymnasium.Env[dict[str, Any], np.ndarray]):
    """Each step, one of U users is shown a list of K of the A items, and rates them in I objectives.

    ## Observation
    A dictionary:

    - `user`: the visitor's index
    - `user_context` (I, W): the visitor's part of each objective's context
    - `available` (A,): 1 for the items that may be shown
    - `contexts` (A, I, width), unless `observation="compact"`: `user_context`, then `problem.item_context`

    ## Action
    K item indices, best first. A repeated or unavailable item earns nothing. A wrong shape, a fraction or an
    index out of range raises `InputError` and changes nothing. `action_space.sample()` gives a valid list.

    ## Reward
    The number of clicks; with `vector_reward`, the (I,) sum of the revealed aspect rewards.

    ## Info
    `clicks`, `revealed` and `shown`, each (K,) bool, and `aspect_rewards` (K, I): in [0, 1], and zero where not
    revealed. `shown` is false for a repeated or unavailable item, and below a click that ended the visit.

    ## Episode
    It is truncated after `trials` steps, and terminates only where the world says so above. `reset` restores
    every item, and takes no options. The visits depend on the seed alone.

    ## Arguments of all environments
    An unknown or bad one raises `InputError`.

    - `slate_size` (10): K
    - `trials` (10,000): the length of an episode
    - `observation` ("full"): "compact" leaves out `contexts`, and is several times faster
    - `repeat_clicks` (True): False makes an item unavailable to a user who has clicked it
    - `click_model` ("independent"): every rank is examined; "position" examines rank k with probability
      k^-`position_decay` (1); "cascade" ends the visit at a click with probability `stop_probability` (1)
    - `arrivals` ("uniform"): "skewed" gives user n a share of the visits that falls as n^-`arrival_skew` (1)
    - `vector_reward` (False)
    - `render_mode` (None): "ansi" or "rgb_array"
    """

    action_space: SlateSpace
    metadata = {"render_modes": list(rendering.MODES), "render_fps": 2}  # noqa: RUF012

    def __init__(self, world: type[World] | str, render_mode: str | None = None, **options: Any) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode must be 'ansi' or 'rgb_array', not {render_mode!r}")
        self.render_mode = render_mode
        cls = world_class(world)
        self.world: World = cls(cls.Options.of(cls.__name__, **options))
        self.options = self.world.options
        self.__doc__ = "\n\n".join(inspect.cleandoc(each.__doc__ or "") for each in (cls, RankingEnv))  # for `help`
        self.problem = self.world.problem
        self.episodes = make_episodes(self.world, 1)
        self.observation_space, self.action_space, self.reward_space = self.episodes.spaces()
        self.reward_dim = self.reward_space.shape[0]
        self._last: rendering.Visit | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        if options:
            raise InputError(
                f"reset takes no options, so {next(iter(options))!r} would do nothing; give it to gym.make"
            )
        super().reset(seed=seed)
        self.episodes.restart(np.zeros(1, np.int64), [self.np_random])
        self._last = None
        return self.observe(), {}

    def step(self, action: np.ndarray) -> tuple[dict[str, Any], Any, bool, bool, dict[str, Any]]:
        episodes, options = self.episodes, self.options
        slates, user = as_slates(action, (options.slate_size,), episodes.n_items), episodes.state.users.item()
        scalar, info = episodes.step(slates, 0)
        self._user, self._slates = user, slates
        trial = episodes.state.trials.item()
        if self.render_mode:
            self._last = rendering.Visit(trial, user, slates[0].copy(), Feedback.from_info(info))
        reward = episodes.vector_reward(info, 0) if options.vector_reward else float(scalar)
        return self.observe(), reward, episodes.terminated.item(), trial >= options.trials, info

    def observe(self) -> dict[str, Any]:
        """The present observation, in new arrays."""
        observation = self.episodes.observe(0)
        self.action_space.available = observation["available"]
        return observation

    def action_masks(self) -> np.ndarray:
        """(K * A,) bool: `available`, once for each rank, as sb3-contrib's `MaskablePPO` takes it."""
        return action_masks(self.action_space)

    def pareto_front(self, gamma: float = 1.0, weights: Any = None, episodes: int = 300) -> list[np.ndarray]:
        """The planning oracle's mean vector returns under several weights, without those that another dominates.

        Only `RetentionRanking-v0` has one. It takes some seconds, and leaves this environment's episode as it is.

        :param gamma: the discount.
        :param weights: (n, 3) of revenue, stars and retention; by default, seven from revenue alone to the others.
        :param episodes: the guests behind each point. They are the same for all points.
        :raises InputError: in another world, or for an argument out of range.
        """
        return self.world.pareto_front(gamma, weights, episodes)

    @property
    def last_trial(self) -> tuple[int, np.ndarray, np.ndarray]:
        """For metrics, never for an agent: the last step's user, list, and the numbers of `clicks.ASSESSMENT`."""
        return self._user, self._slates[0], self.episodes.assessment.view(np.float64)

    def render(self) -> Any:
        """The last list with its clicks and stars, as text or as an image."""
        if self.render_mode is None:
            return None
        return rendering.MODES[self.render_mode](self.world, self._last)
