"""How a ranker's table was read, so that later ratings are read the same way."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from mocrb import InputError, Problem
from mocrb.agents.live.arguments import Facts, facts_of, ids_of
from mocrb.limits import MAX_OBJECTIVES
from mocrb.ratings import Ratings, load_ratings
from mocrb.ratings.reading.header import key
from mocrb.ratings.reading.options import FileOptions, TableOptions
from mocrb.ratings.table import to_unit

_COLUMNS = ("user_column", "item_column", "overall_column", "date_column")
_REMEMBERED = (*_COLUMNS, "aspect_column", "score_column", "not_rated", "date_order", "anonymous_users")
_OF_FILES = ("separator", "encoding", "column_names", "item_attribute_columns")


class AddedRatings(NamedTuple):
    """What `Ranker.add_ratings` made of its source. Rows that are wholly empty are not counted.

    :param taken: the ratings that the ranker now knows.
    :param dropped: the rows that it left out.
    :param reasons: their number by cause, such as `{"without an overall rating": 2}`.
    """

    taken: int
    dropped: int
    reasons: dict[str, int]


@dataclass(frozen=True)
class TableForm:
    liked_above: float  # an overall rating in [0, 1]
    options: dict[str, Any] = field(default_factory=dict)  # of `load_ratings`
    simulated: bool = False
    unread: Sequence[str] = ()  # columns of the first table that are known to be no aspects

    @classmethod
    def of(cls, ratings: Ratings, options: Mapping[str, Any]) -> Self:
        checked = TableOptions.of("load_ratings", **options)
        kept = {name: value for name in (*_REMEMBERED, *_OF_FILES) if (value := getattr(checked, name)) is not None}
        scales = {"scale": ratings.scale, "aspect_scales": ratings.aspect_scales}
        unread = [*ratings.unread, *(checked.ignore_columns or ())]
        if ratings.implicit:
            kept["implicit"] = True
        liked_above = float(to_unit(ratings.click_threshold, ratings.scale))
        return cls(liked_above, kept | scales, ratings.simulated, tuple(unread))

    @classmethod
    def guessed(cls, problem: Problem) -> Self:
        """For an agent that was not fitted here. Its history shows which ratings are liked, but not their scale."""
        disliked = problem.history.overall[~problem.history.liked]
        return cls(float(disliked.max()) if len(disliked) else 0.5)

    def read(
        self, source: Any, objectives: Sequence[str], given: Mapping[str, Any]
    ) -> tuple[dict[str, Any], AddedRatings]:
        """Columns of plain data, with ratings in [0, 1]. The author of a rating under a shared label has the id ""."""
        ratings = source if isinstance(source, Ratings) and not given else self._load(source, objectives, given)
        columns = {key(name): column for name, column in zip(ratings.objectives, ratings.unit_aspects.T, strict=True)}
        if unknown := columns.keys() - {"overall", *map(key, objectives)}:
            raise InputError(
                f"{ratings.name} rates {min(unknown)!r}; this ranker's aspects are {', '.join(objectives)}"
            )
        strays = [name for name in ratings.unread if key(name) not in map(key, self.unread)]
        if strays and ratings.implicit and not given.get("implicit"):
            raise InputError(
                f"{strays[0]!r} may hold ratings, but every row is a like to this ranker. "
                f"If these rows are likes too, say add_ratings(..., ignore_columns=[{strays[0]!r}])"
            )
        _require_no_misspelt_aspect(ratings, objectives, [] if ratings.implicit else strays)
        users, overall = np.array(ids_of(ratings.user_ids, "users"), object), ratings.unit_overall
        if ratings.anonymous is not None:
            users[ratings.anonymous] = ""
        plain = {
            "users": users[ratings.users].tolist(),
            "items": np.array(ids_of(ratings.item_ids, "items"), object)[ratings.items].tolist(),
            "overall": overall.tolist(),
            "aspects": [columns.get(key(name), overall).tolist() for name in objectives],
        }
        if ratings.timestamps is not None:
            plain["timestamps"] = [None if math.isnan(each) else each for each in ratings.timestamps.tolist()]
        return plain, AddedRatings(len(ratings), sum(ratings.dropped.values()), dict(ratings.dropped))

    def read_facts(self, source: Any, names: Sequence[str]) -> Facts:
        """From a table like that of `item_attributes`."""
        from mocrb.ratings.reading.attributes import by_id, has_category, read_amounts
        from mocrb.ratings.reading.text_table import TextTable

        id_name = self.options.get("item_column")
        file = FileOptions(*map(self.options.get, ("separator", "encoding", "item_attribute_columns")))
        table, own = by_id(TextTable.read(source, [id_name, "id"], file), "item", id_name, self.unread)
        cells: dict[str, np.ndarray] = {}
        for column in table.columns:
            if (path := column.path.lower()) in names:
                cells[path] = read_amounts(table, column, "leave the column out")
            elif any(name.startswith(f"{path}=") for name in names):
                texts = column.texts.str.split() if column.kind == "token_seq" else column.texts
                cells[path] = np.where(has_category(column), texts.to_numpy()[column.codes], "")
        if names and not cells:
            raise InputError(f"{table.name} has none of the attributes {', '.join(names)} among {table.names}")
        rows = ({name: each[row] for name, each in cells.items()} for row in range(len(own.codes)))
        return facts_of(dict(zip(own.texts[own.codes], rows, strict=True)), "items")

    def read_categories(self, source: Any, names: Sequence[str]) -> Facts:
        """Those columns of a table of attributes that the model has some categories of."""
        features = [each for each in names if "=" in each]
        return self.read_facts(source, features) if features and source is not None else {}

    def _load(self, source: Any, objectives: Sequence[str], given: Mapping[str, Any]) -> Ratings:
        import pandas as pd

        if isinstance(source, Ratings):
            return load_ratings(source, **given)
        if isinstance(source, Mapping | list):
            rows = [source] if isinstance(source, Mapping) else source
            if not all(isinstance(row, Mapping) for row in rows):
                raise InputError("a review is a mapping, such as {'user': 'ada', 'item': 'Alpina', 'overall': 5}")
            source = pd.DataFrame(rows, dtype=object)
        options = {"implicit": False} | self.options | {"aspects": objectives}
        if isinstance(source, pd.DataFrame):  # it may leave aspects out, and name its columns in the usual way
            options = _for_columns(options, source)
        elif options["implicit"] and "overall_column" in options.keys() - given.keys():
            options = _without_absent_count(options | dict(given), source)
        return load_ratings(source, **_for_aspects(options | dict(given)))

    def dump(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def _require_no_misspelt_aspect(ratings: Ratings, objectives: Sequence[str], strays: Sequence[str]) -> None:
    """The overall rating would silently stand in for that aspect."""
    gaps = np.isnan(ratings.aspects).any(axis=0)
    whole = {key(name) for name, has_gaps in zip(ratings.objectives, gaps, strict=True) if not has_gaps}
    if strays and (lacking := [name for name in objectives if key(name) not in whole]):
        raise InputError(
            f"{strays[0]!r} holds numbers but is not an aspect here, and a review lacks {', '.join(lacking)}. "
            f"Correct its name, or say add_ratings(..., ignore_columns=[{strays[0]!r}])"
        )


def _for_columns(options: dict[str, Any], frame: Any) -> dict[str, Any]:
    from mocrb.ratings.reading.text_table import TextTable

    table = TextTable.read(frame)
    absent = [name for name in _COLUMNS if name in options and not table.find(options[name])]
    options = {name: value for name, value in options.items() if name not in (*absent, *_OF_FILES)}
    if aspects := [name for name in options["aspects"] if table.find(name)]:
        return options | {"aspects": aspects}
    cells = {key(text) for column in table.columns if len(column.texts) <= 2 * MAX_OBJECTIVES for text in column.texts}
    return options | {"aspects": [name for name in options["aspects"] if key(name) in cells] or ["overall"]}  # by rows


def _without_absent_count(options: dict[str, Any], path: Any) -> dict[str, Any]:
    """Later likes need no count, but one of 0 is still no like."""
    from mocrb.ratings.reading.text_table import TextTable

    file = FileOptions(*map(options.get, ("separator", "encoding", "column_names")))
    table = TextTable.read(path, [options.get(name) for name in _COLUMNS], file)
    return options if table.find(options["overall_column"]) else options | {"overall_column": None}


def _for_aspects(options: dict[str, Any]) -> dict[str, Any]:
    """Without the scales of aspects that are not read."""
    if not isinstance(scales := options.get("aspect_scales"), Mapping):
        return options
    read = set(map(key, options["aspects"] or scales))
    return options | {"aspect_scales": {name: each for name, each in scales.items() if key(name) in read} or None}
