"""The TripAdvisor collection of Wang, Lu and Zhai (KDD 2010, 2011): a file per hotel, in three forms."""

import dataclasses
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.ratings.reading.cleaning import clean
from mocrb.ratings.reading.dates import parse_dates
from mocrb.ratings.reading.layout import SHARED_LABELS
from mocrb.ratings.reading.options import TableOptions
from mocrb.ratings.reading.text_table import TextTable
from mocrb.ratings.sources.aliases import merge_aliases
from mocrb.ratings.table import Attributes, Ratings

PAPER_ASPECTS = ("value", "rooms", "location", "cleanliness", "service")
# The order of the parsed form's <Rating>.
RATINGS = ("overall", "value", "rooms", "location", "cleanliness", "check-in", "service", "business")
_FIELDS = {name: name for name in ("author", "date", "sleep quality", *RATINGS)} | {
    "check in / front desk": "check-in",
    "business service": "business",
    "business service (e.g., internet access)": "business",
}
_FILE_NAME = re.compile(r"hotel_(\d+)(?:_parsed\.txt|\.dat)|(\d+)\.json", re.IGNORECASE)

Review = dict[str, Any]


def read_collection(folder: Path, options: TableOptions, to_ignore: Sequence[str]) -> Ratings:
    matches = ((path, _FILE_NAME.fullmatch(path.name)) for path in folder.rglob("*"))
    files = sorted((int(match[1] or match[2]), path) for path, match in matches if match)
    reviews, prices = [], {}
    for hotel, path in files:
        text = path.read_text("utf-8-sig", errors="replace")
        try:
            found, price = _read_json(text) if path.suffix.lower() == ".json" else _read_tagged(text)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged ({error}); repair it, or move it out of the folder") from error
        reviews += [review | {"hotel": hotel} for review in reversed(found)]  # files list the newest first
        if amounts := re.findall(r"\$\s*(\d[\d,]*)", price or ""):
            prices[str(hotel)] = np.mean([float(amount.replace(",", "")) for amount in amounts])
    if not reviews:
        raise InputError(
            f"{folder} has no reviews in files named hotel_N_parsed.txt, hotel_N.dat or N.json; "
            "for a table, name its file"
        )

    frame = pd.DataFrame(reviews, columns=["hotel", *dict.fromkeys(_FIELDS.values())])
    codes, dates = pd.factorize(frame["date"].fillna(""))
    frame["date"] = parse_dates(pd.Series(dates))[codes]
    n_hotels = frame["hotel"].nunique()
    frame = _merge_hotels(frame)
    notes = (
        f"source: {len(files):,} files of the collection of Wang, Lu and Zhai; "
        f"{n_hotels - frame['hotel'].nunique():,} hotels merged into another id; "
        f"{frame['date'].isna().sum():,} unreadable dates; {len(prices):,} prices",
    )
    aspects = PAPER_ASPECTS if options.aspects is None else options.aspects
    defaults: dict[str, Any] = {"aspects": aspects, "scale": options.scale or (1, 5)}
    ratings = clean(TextTable.of(folder.resolve().name, frame), dataclasses.replace(options, **defaults), to_ignore)
    price_column = np.array([[prices.get(hotel, np.nan)] for hotel in ratings.item_ids])
    attributes = Attributes(("price",), price_column) if prices else None
    return dataclasses.replace(ratings, notes=notes + ratings.notes, item_attributes=attributes)


def _read_json(text: str) -> tuple[list[Review], str | None]:
    content = json.loads(text)
    reviews = [review | review.get("Ratings", {}) for review in content["Reviews"]]
    named = [{_FIELDS[tag.lower()]: value for tag, value in each.items() if tag.lower() in _FIELDS} for each in reviews]
    return named, content.get("HotelInfo", {}).get("Price")


def _read_tagged(text: str) -> tuple[list[Review], str | None]:
    """The parsed form is the tagged one with all ratings under one tag."""
    reviews: list[Review] = []
    price = None
    for tag, value in re.findall(r"^[ \t]*<([^>\n]+)>(.*)", text, re.MULTILINE):
        tag, value = tag.lower(), value.strip()
        if tag == "author":
            reviews.append({})
        if tag == "avg. price":
            price = value
        elif reviews and tag == "rating":
            if len(stars := value.split()) != len(RATINGS):
                raise ValueError(f"review {len(reviews)} has {len(stars)} ratings, not {len(RATINGS)}")
            reviews[-1] |= dict(zip(RATINGS, stars, strict=True))
        elif reviews and tag in _FIELDS:
            reviews[-1][_FIELDS[tag]] = value
    return reviews, price


def _merge_hotels(frame: pd.DataFrame) -> pd.DataFrame:
    """Some hotels were crawled under two ids. They get the lower, and their reviews then repeat."""
    review = frame.assign(overall=pd.to_numeric(frame["overall"], errors="coerce"))[["author", "date", "overall"]]
    reviews = review.groupby(list(review), dropna=False).ngroup().to_numpy()
    hotels, ids = pd.factorize(frame["hotel"], sort=True)
    signed = (frame["author"].notna() & ~frame["author"].isin(SHARED_LABELS)).to_numpy()
    lowest = np.arange(len(ids))
    if signed.any():
        merged = merge_aliases(hotels[signed], reviews[signed])
        lowest[: len(merged)] = merged
    return frame.assign(hotel=ids[lowest[hotels]])
