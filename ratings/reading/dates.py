"""Columns of dates, as an order of the rows and as real times."""

import re
import warnings
from collections.abc import Sequence
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from mocrb.ratings.reading.column import Column, as_numbers
from mocrb.ratings.reading.header import key
from mocrb.ratings.reading.options import hint
from mocrb.ratings.reading.text_table import TextTable

_EVENT = r"(review(ed)?|rating|rated|created|creation|posted|submitted|submission|published|written|event)"
_WHEN = r"(unix|epoch|utc)?(date|time|timestamp|datetime|ts)(unix|epoch|utc|ms)?"
_OTHER_NAMES = re.compile(rf"(unix)?{_EVENT}({_WHEN}|at|on)|{_WHEN}((of)?{_EVENT})?")
# What follows the time of day: EST, Europe/Paris or Eastern Standard Time, but not a month.
_ZONE = re.compile(
    r"(:\d\d(?:\.\d+)?(?: ?[AaPp]\.?[Mm]\.?)?) (?!AUG|OCT|SEPT)"
    r"([A-Z]{2,4}T|MSK|[A-Z][a-z]+/[\w/+-]+|(?:[A-Z][a-z]+ )+Time)\b(?![+-]\d)"
)
_TIME = re.compile(r"T?\d+:\d[\d:.,]*(.*?[+-]\d\d:?\d\d)?")
_YEAR = re.compile(r"\d{4}|(?:(?:\d++|[A-Za-z]{3,}+)\W*){2}\d\d")
# Their abbreviations are understood. Where two share one, as with CST, the first has it.
_ABBREVIATED = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Halifax"),
    *("America/Anchorage", "Pacific/Honolulu", "Europe/London", "Europe/Lisbon", "Europe/Paris", "Europe/Athens"),
    *("Europe/Moscow", "Asia/Kolkata", "Asia/Hong_Kong", "Asia/Seoul", "Asia/Tokyo", "Africa/Johannesburg"),
    *("Australia/Perth", "Australia/Adelaide", "Australia/Sydney", "Pacific/Auckland"),
)


def find_date(table: TextTable, name: str | None, taken: Sequence[str]) -> Column | None:
    """The column with a usual name for the date, or else one like `review_time` whose numbers are no ratings."""
    named = [each for each in table.without(taken) if _OTHER_NAMES.fullmatch(key(each.path))]
    found = [each for each in named if not (each.missing | (each.numbers <= 100)).all()]
    return table.role("date", name, taken) or table.only("date", [c for c in found if "unix" in c.words] or found)


def holds_dates(column: Column) -> bool:
    """Going by its first distinct cells. A large number could be an id, so there the name must agree."""
    numbers, named = as_numbers(texts := column.texts[:100]), re.search(r"date|time|\b(when|at|on)\b", column.words)
    written = ~np.isnan(parse_dates(_split_zones(texts)[0]))
    return bool(np.where(np.isnan(numbers), written, bool(named) & (numbers > 1e7)).mean() >= 0.5)


def read_dates(table: TextTable, column: Column, order: str | None) -> np.ndarray:
    """A number per row that grows with its date; -inf where the date is missing."""
    if (column.missing | ~np.isnan(column.numbers)).all():
        return np.nan_to_num(_as_seconds(column.numbers), nan=-np.inf)
    first, second = column.texts.str.extract(r"^(\d\d?)[./-] ?(\d\d?)[./-] ?\d\d").astype(float).to_numpy().T
    numeric = ~np.isnan(first)
    fits = {"day-first": ~(second > 12)[column.codes], "month-first": ~(first > 12)[column.codes]}
    possible = [order] if order else [name for name, rows in fits.items() if rows.all()] or ["day-first"]
    if not fits[possible[0]].all():
        raise table.error(~fits[possible[0]], column, f"is not {possible[0]}; write all dates in one way")
    if len(possible) == 2 and (unclear := (numeric & (first != second))[column.codes]).any():
        raise table.error(unclear, column, f"could begin with the day or the month; say {hint('date_order')}")

    texts, zones = _split_zones(column.texts)
    seconds = np.empty(len(texts))
    seconds[numeric] = parse_dates(texts[numeric], day_first=possible[0] == "day-first")
    seconds[~numeric] = parse_dates(texts[~numeric])
    for zone in (named := set(zones[read := ~np.isnan(seconds)])) - {""}:
        offsets = _offsets(zone, seconds[rows := read & (zones == zone)])
        seconds[rows] -= np.nan_to_num(offsets) if len(named) == 1 else offsets  # one zone keeps its order
    if (wrong := np.isnan(dates := seconds[column.codes]) & ~column.missing).any():
        complaint = f"is not a date, or its zone is unknown; correct it, or say {hint('ignore_columns')}"
        raise table.error(wrong, column, complaint)
    return np.nan_to_num(dates, nan=-np.inf)


def as_timestamps(column: Column, dates: np.ndarray) -> np.ndarray | None:
    """From `read_dates`: seconds since 1970, and NaN where missing. None for numbers that give an order but no day."""
    is_real = np.isnan(column.numbers).all() or 2 * (dates > 1e8).sum() >= np.isfinite(dates).sum()
    return np.where(np.isfinite(dates), dates, np.nan) if is_real else None


def parse_dates(texts: pd.Series, day_first: bool = False) -> np.ndarray:
    """Seconds since 1970, or NaN. A text needs a year: for `07:42` or `now`, the parser would fill in today."""
    whole = texts.where([text[:4].isdigit() or bool(_YEAR.search(_TIME.sub(" ", text))) for text in texts.to_numpy()])
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(whole, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    return (dates.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _as_seconds(numbers: np.ndarray) -> np.ndarray:
    """Each in its own unit: Unix time down to nanoseconds, a spreadsheet's days, or 20240131(235959). Not counters."""
    seconds = numbers / 1000.0 ** np.digitize(numbers, (1e11, 1e14, 1e17))
    days, digits = (numbers > 30_000) & (numbers < 60_000), np.digitize(numbers, (19e6, 21e6, 19e12, 21e12)) % 2 == 1
    if not ((numbers > 100) & (numbers < 1e8) & ~days & ~digits).any():
        seconds[days] = (numbers[days] - 25_569) * 86_400
        codes, distinct = pd.factorize(numbers[digits])
        seconds[digits] = parse_dates(pd.Series([f"{each:.0f}" for each in distinct], dtype=object))[codes]
    return seconds


def _split_zones(texts: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """The texts without the names of their time zones, and those names."""
    if not re.search(r"[A-Za-z]{3}| [+-]\d{4} ", "\n".join(texts)):
        return texts, np.full(len(texts), "", object)
    # dateutil takes GMT+1 for an hour behind, as POSIX does. Browsers and Go add the zone's name to its offset.
    extra = r"(?:GMT|UTC)(?=[+-]\d)|(?<=[\dZ]) ?(?:\([A-Za-z ]+\)|\[[\w/]+\])$|(?<= [+-]\d{4}) [A-Z+-]\w+( m=.*)?$"
    texts = texts.str.replace(extra, "", regex=True)
    return texts.str.replace(_ZONE, r"\1", regex=True), texts.str.extract(_ZONE)[1].fillna("").to_numpy(object)


def _offsets(zone: str, local: np.ndarray) -> np.ndarray | float:
    """Seconds ahead of UTC at these local times; NaN for an unknown zone."""
    if "/" in zone and zone in available_timezones():
        times = (local * 1e6).astype("datetime64[us]").tolist()
        return np.array([time.replace(tzinfo=ZoneInfo(zone)).utcoffset().total_seconds() for time in times])
    short = "".join(word[0] for word in zone.split()) if " " in zone else zone
    seasons = (pd.Timestamp(day, tz=place) for place in _ABBREVIATED for day in ("2020-01-01", "2020-07-01"))
    return next((moment.utcoffset().total_seconds() for moment in seasons if moment.tzname() == short), np.nan)
