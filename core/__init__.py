"""Multi-objective contextual ranked bandits. Importing this package registers its environments."""

from mocrb.errors import InputError
from mocrb.problem import Feedback, History, Observation, Problem
from mocrb.registration import register_world, world_ids

__all__ = ["ENV_IDS", "Feedback", "History", "InputError", "Observation", "Problem", "register_world"]
__version__ = "0.3.0"

register_world("TripAdvisorRanking-v0", "mocrb.envs.worlds.replay:ReplayWorld")
register_world("LinearUtilityRanking-v0", "mocrb.envs.worlds.linear_utility:LinearUtilityWorld")
register_world("TradeoffRanking-v0", "mocrb.envs.worlds.tradeoff:TradeoffWorld")
register_world("ChoiceRanking-v0", "mocrb.envs.worlds.choice:ChoiceWorld")
register_world("RetentionRanking-v0", "mocrb.envs.worlds.retention:RetentionWorld")

ENV_IDS = world_ids()  # the built-in ones. The first is the commands' default
