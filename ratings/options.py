"""How to read a table. The command lines make a flag of each option."""

from dataclasses import dataclass

from mocrb.options import Options, option


@dataclass(frozen=True)
class TableOptions(Options):
    click_threshold: float | None = option(
        None, "an overall rating above this is a click; half the top of the scale if left out", kind=float
    )
    min_user_ratings: int = option(10, "the ratings that a user needs to be scored", low=1)
    min_item_ratings: int = option(2, "the ratings by those users that an item needs to be scored", low=1)
