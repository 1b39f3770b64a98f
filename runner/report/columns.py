"""How tables show each metric."""

from collections.abc import Sequence
from typing import NamedTuple

from mocrb.runner.record import cutoffs


class Column(NamedTuple):
    metric: str
    heading: str
    digits: int = 4  # after the point
    sign: int = 1  # -1 if less is better, and 0 if neither is


CTR, MRR, P_AT_1 = Column("ctr", "CTR"), Column("mrr", "MRR"), Column("p_at_1", "P@1")
REGRET, COSINE = Column("regret", "regret", 0, -1), Column("cosine", "cosine", 2)
EPISODE_RETURN, EPISODE_LENGTH = Column("episode_return", "episode return", 2), Column("episode_length", "visits", 1)
SHARE_FOUND = Column("share_found", "share of clicks found", 3)
EXPECTED_UTILITY = Column("expected_utility", "expected utility", 3)
PARETO = [Column("pareto_regret", "Pareto regret", 0, 0), Column("hypervolume", "hypervolume", sign=0)]
PARETO_NOTE = (
    "Pareto regret is how far the listed items' mean rewards lie below the Pareto front, and hypervolume is how much "
    "of the reward space they dominate. Both ignore the user's weights, so they do not measure personalisation: one "
    "list for all users can have less Pareto regret and more hypervolume than each user's best list."
)
OTHERS = [
    Column("new_clicks", "new clicks", 0),
    Column("coverage", "catalogue coverage", 3),
    Column("gini", "Gini of exposure", 3, -1),
    Column("regret_exponent", "exponent of regret", 3, -1),
]


def leading(headline: str) -> list[Column]:
    """The metrics that mean something in every world with this headline. The headline is the first."""
    for group in ([CTR, MRR, P_AT_1, REGRET, EXPECTED_UTILITY], [P_AT_1, MRR], [EPISODE_RETURN, EPISODE_LENGTH]):
        if group[0].metric == headline:
            return group
    return [MRR if headline == MRR.metric else Column(headline, headline)]


def at_cutoffs(metric: str, slate_size: int) -> list[Column]:
    return [Column(f"{metric}_at_{k}", f"{metric.upper()}@{k}") for k in cutoffs(slate_size)]


def vector_return(parts: Sequence[str]) -> list[Column]:
    return [Column(f"return_{each}", f"{each} per episode", 2) for each in parts]
