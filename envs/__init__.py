"""Gymnasium environments, click models and wrappers."""

from mocrb.envs.linear_utility import LinearUtilityRanking, VectorLinearUtilityRanking
from mocrb.envs.ranking import RankingEnv
from mocrb.envs.tripadvisor import TripAdvisorRanking, VectorTripAdvisorRanking
from mocrb.envs.wrappers import FlatUserObservation, QueryAction, ScoreAction

__all__ = [
    "FlatUserObservation",
    "LinearUtilityRanking",
    "QueryAction",
    "RankingEnv",
    "ScoreAction",
    "TripAdvisorRanking",
    "VectorLinearUtilityRanking",
    "VectorTripAdvisorRanking",
]
