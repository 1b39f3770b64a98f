"""Gymnasium environments, the worlds behind them, and wrappers."""

from mocrb.envs.clicks import EpisodeState
from mocrb.envs.ranking import RankingEnv
from mocrb.envs.returns import episode_returns
from mocrb.envs.vector import VectorRankingEnv
from mocrb.envs.worlds.base import World
from mocrb.envs.worlds.options import RankingOptions, TableWorldOptions
from mocrb.envs.wrappers import CandidateView, FlatUserObservation, QueryAction, ScoreAction

__all__ = [
    "CandidateView",
    "EpisodeState",
    "FlatUserObservation",
    "QueryAction",
    "RankingEnv",
    "RankingOptions",
    "ScoreAction",
    "TableWorldOptions",
    "VectorRankingEnv",
    "World",
    "episode_returns",
]
