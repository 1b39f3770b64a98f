"""Gymnasium environments, click models and wrappers."""

from mocrb.envs.linear_utility import LinearUtilityRanking, VectorLinearUtilityRanking
from mocrb.envs.ranking import RankingEnv
from mocrb.envs.tripadvisor import TripAdvisorRanking, VectorTripAdvisorRanking

__all__ = [
    "LinearUtilityRanking",
    "RankingEnv",
    "TripAdvisorRanking",
    "VectorLinearUtilityRanking",
    "VectorTripAdvisorRanking",
]
