"""A table's rating scale, and the cells that are not on it."""

import math
from collections.abc import Sequence

import numpy as np

from mocrb import InputError
from mocrb.ratings.options import TableOptions, hint
from mocrb.ratings.sheet import Column, Sheet

USUAL_TOPS = (1, 5, 7, 10, 13, 20, 100)
NOT_RATED = (-1, 0)  # where the scale starts above them


def rated(column: Column, options: TableOptions) -> np.ndarray:
    return np.where(np.isin(column.numbers, options.not_rated or ()), np.nan, column.numbers)


def guess_scale(sheet: Sheet, overall: Column, options: TableOptions) -> tuple[float, float]:
    """From the bulk of the overall ratings, so that a slip of the keyboard cannot stretch it."""
    values = np.sort(rated(overall, options))
    values = values[~np.isnan(values)]
    if not len(values):
        raise InputError(f"{sheet.name}: {overall.name!r} holds no ratings; say {hint('overall_column')}")
    strays = max(len(values) // 100, 1) if len(values) > 3 else 0
    low, high = values[strays], values[-1 - strays]
    steps = np.diff(np.unique(values[(values >= low) & (values <= high)]))
    if len(steps) >= 3 and steps.max() > 3 * (steps.sum() - steps.max()):
        far = values > high - steps[-1] if steps[-1] == steps.max() else values < low + steps[0]
        complaint = f"is far from the other ratings; say {hint('not_rated')} or {hint('scale', 'LOW HIGH')}"
        raise sheet.error(np.isin(overall.numbers, values[far]), overall, complaint)
    settled = (
        high == round(high) and (values == high).sum() >= 20 and (values > high).sum() <= 0.02 * (values == high).sum()
    )
    top = high if settled else next((top for top in USUAL_TOPS if top >= high), math.ceil(values[-1]))
    if low < -1:
        return float(min(math.floor(low), -top if values[0] >= -top else 0)), float(top)
    lowest = values[values > 0].min(initial=1)
    return (1.0 if lowest >= 1 else 0.5 if lowest == 0.5 and top > 1 else 0.0), float(top)


def read_stars(
    sheet: Sheet, columns: Sequence[Column], scale: tuple[float, float], options: TableOptions
) -> np.ndarray:
    """(rows, columns) ratings, NaN where not rated."""
    stars = np.column_stack([rated(column, options) for column in columns])
    span, name_scale = f"{scale[0]:g} to {scale[1]:g}", hint("scale", "LOW HIGH")
    for column, values in zip(columns, stars.T, strict=True):
        if (words := np.isnan(column.numbers) & ~column.missing).any():
            raise sheet.error(words, column, "is not a number; correct it, or leave the cell empty")
        if not options.scale and scale[0] >= 0 and (values == 0).any():
            ways = f"{hint('not_rated', '0')} or {hint('scale', f'0 {scale[1]:g}')}"
            raise sheet.error(values == 0, column, f"may be a rating, or mean 'not rated'; say {ways}")
        values[np.isin(values, NOT_RATED) & (values < scale[0])] = np.nan
        if (off := (values < scale[0]) | (values > scale[1])).any():
            ways = f"correct it, or say {name_scale}, {hint('not_rated')} or {hint('ignore_columns')}"
            raise sheet.error(off, column, f"is off the scale of {span}; {ways}")
    highest = np.nanmax(stars, initial=scale[0])
    if not options.scale and highest < 0.9 * scale[1]:
        raise InputError(f"{sheet.name}: the highest rating is {highest:g}, so the scale is unclear; say {name_scale}")
    return stars
