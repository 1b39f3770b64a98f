"""Column names, and which row of a file holds them."""

import re
from collections.abc import Iterable, Sequence

_USERS = ("user", "author", "reviewer", "customer", "member", "guest")
_ITEMS = ("item", "hotel", "product", "movie", "restaurant", "offering")
USUAL_NAMES = {
    "user": {"uid", "username", *_USERS, *(f"{name}id" for name in _USERS)},
    "item": {"iid", *_ITEMS, *(f"{name}id" for name in _ITEMS)},
    "overall": {"overall", "rating", "overallrating", "ratingoverall", "overallscore"},
    "date": {"date", "timestamp", "time", "datetime", "reviewdate", "createdat"},
}
MAX_TITLE_ROWS = 50


def key(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def name_and_kind(title: str) -> tuple[str, str]:
    """RecBole's `style:token_seq` is ("style", "token_seq"); any other title has no kind."""
    match = re.fullmatch(r"(.*):((?:token|float)(?:_seq)?)", title, re.IGNORECASE)
    return (match[1], match[2].lower()) if match else (title, "")


def count_known(titles: Iterable[str], expected: Sequence[str | None]) -> int:
    """How many of `titles` are usual column names, or `expected` ones."""
    known = set.union(*USUAL_NAMES.values(), {key(name_and_kind(name)[0]) for name in expected if name})
    return len(known & {key(name_and_kind(title)[0]) for title in titles})


def header_line(lines: Sequence[str], expected: Sequence[str | None]) -> str:
    """Of lines that are not yet split, the first with the most known names."""
    cells = {line: re.findall(r'[^\t;,|:"]+', line) for line in lines if line.strip()}
    return max(cells, key=lambda line: count_known(cells[line], expected), default="")


def header_row(rows: Sequence[Sequence[str]], expected: Sequence[str | None]) -> tuple[int, int]:
    """How many known names the header has, and its row: the first of those with the most, and the most words."""
    words = [sum(not re.fullmatch(r"(-?\d+([.,]\d+)?)?", cell) for cell in row) for row in rows]
    best = max(range(len(rows)), key=lambda number: (count_known(rows[number], expected), words[number]))
    return count_known(rows[best], expected), best
