"""Guessing the scale of a column of ratings. Where two scales fit, reading stops and asks."""

import math

import numpy as np

from mocrb import InputError
from mocrb.ratings.reading.options import hint
from mocrb.ratings.reading.stars import Stars
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.table import Scale

USUAL_TOPS = (1, 5, 7, 10, 13, 20, 100)
ENOUGH = 20  # rows: a coin falls the same way this often once in a million times


def guess_scale(table: TextTable, stars: Stars, option: str) -> Scale:
    """From the bulk of the ratings, so that a slip of the keyboard cannot stretch it. `option` would state it."""
    values = np.sort(stars.values[~np.isnan(stars.values)])
    lowest = values[values > 0].min(initial=1)
    bottom = float(lowest) if lowest in (0.5, 1) else 0.0
    if stars.out_of is not None:
        return (0.0 if (values == 0).any() or np.nanmax(stars.out_of) == 1 else bottom), float(np.nanmax(stars.out_of))
    strays = max(len(values) // 100, 1) if len(values) > 3 else 0  # slips are rarer than one in a hundred
    low, high = values[strays], values[-1 - strays]
    distinct = np.unique(values[(values >= low) & (values <= high)])
    steps = np.diff(distinct)
    for end in (0, -1) if len(steps) >= 3 else ():  # a code such as 9 or -99 lies past two unused ratings or more
        if steps[end] > max(2.5 * np.delete(steps, end).max(), (high - low) / 4):
            complaint = f"is far from the other ratings; say {hint('not_rated')} or {stars.scale_hint(option)}"
            raise table.error(stars.values == distinct[end], stars.column, complaint)
    # An unusual top is believed when many ratings reach it, and they outnumber the slips above it fifty to one.
    settled = high == round(high) and (values == high).sum() >= max(ENOUGH, 50 * (values > high).sum())
    top = float(high if settled else next((top for top in USUAL_TOPS if top >= high), math.ceil(values[-1])))
    return (-top if low < min(-1, -top / 2) else 0.0 if top == 1 else bottom), top  # -1 alone means "not rated"


def require_top_reached(table: TextTable, sharing: list[Stars], option: str) -> None:
    """Of columns on one guessed scale: 9 of 10 will do, but 4 may be out of 4."""
    first, highest = sharing[0], max(np.nanmax(each.values, initial=each.scale[0]) for each in sharing)
    if first.out_of is None and highest < 0.9 * first.scale[1]:
        cause = f"no rating in {first.column.path!r} is above {highest:g}, so the scale is unclear"
        raise InputError(f"{table.name}: {cause}; say {first.scale_hint(option)}")


def require_one_scale(table: TextTable, stars: Stars, scale: Scale, dates: np.ndarray | None, option: str) -> None:
    """Refuse a column that is partly on a usual scale of half the size or less, as when five stars became ten."""
    smaller = max((top for top in USUAL_TOPS[1:] if 2 * top <= scale[1]), default=0)
    known, high = stars.values > 0, stars.values > smaller
    if not smaller or stars.out_of is not None or known.sum() < ENOUGH or not high.any():
        return
    if dates is None:  # tenths of the file stand in for them, unless it is sorted by rating
        dates = np.arange(len(high)) * 10 // len(high) * (np.ptp(np.sign(np.diff(stars.values[known]))) == 2)
    during = known & (dates >= dates[high].min()) & (dates <= dates[high].max())
    share, n_outside = high.sum() / during.sum(), known.sum() - during.sum()
    if high.sum() < known.sum() / 10:  # people rate high: the lower half holds well under half of real ratings
        reason = "nearly all ratings lie in the lower half of the scale"
    elif n_outside >= ENOUGH and (1 - share) ** n_outside < 1e-6:
        reason = f"the {n_outside:,} earliest or latest ratings all lie in the lower half of the scale"
    else:
        return
    advice = f"If the scale changed, convert the ratings to one; if not, say {stars.scale_hint(option)}"
    raise table.error(high, stars.column, f"is above {smaller}, but {reason}. {advice}")
