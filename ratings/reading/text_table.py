"""A table of text cells under a header, with errors that say where. It need not hold ratings."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_ROWS, require_at_most
from mocrb.ratings.reading.column import Column, as_numbers, as_text
from mocrb.ratings.reading.files import read_cells
from mocrb.ratings.reading.header import MAX_TITLE_ROWS, USUAL_NAMES, count_known, header_row, key, name_and_kind
from mocrb.ratings.reading.options import FileOptions, hint

Names = Sequence[str | None]
_ID_FIELDS = ("name", "username", "oid", "date", "value")  # of a record that stands for a user, item, date or rating
# A spreadsheet's error, and an id that it has rounded.
_DAMAGED_ID = r"#(NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!)|\d([.,]\d+)?E\+\d\d"


@dataclass(frozen=True)
class TextTable:
    name: str
    columns: list[Column]
    rows: np.ndarray  # each row's number, from 1 under the header

    @classmethod
    def read(cls, source: Any, expected: Names = (), options: FileOptions | None = None, naming: str = "") -> TextTable:
        """A data frame or a file. `expected` names mark the header, and `naming` is advice if there is none."""
        if isinstance(source, pd.DataFrame):
            named_index = any(name is not None for name in source.index.names)
            return cls.of("data frame", source.reset_index(allow_duplicates=True) if named_index else source)
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"a table is a path or a pandas data frame, not a {type(source).__name__}")
        path, options = Path(source).expanduser(), options or FileOptions()
        frames, has_names = read_cells(path, expected, options)
        if has_names:
            return cls.of(path.name, frames[0])
        if not (frames := [frame for frame in frames if frame.size]):
            raise InputError(f"{path.name} is empty; it needs a header, and rows under it")
        return cls.of(path.name, _under_header(path.name, frames, expected, options.column_names, naming or "add one"))

    @classmethod
    def of(cls, name: str, frame: pd.DataFrame) -> TextTable:
        require_at_most(len(frame), MAX_ROWS, f"rows in {name}")
        columns = list(_flatten(frame)) if len(frame) else []
        blank = [column.among([""]) for column in columns]
        if not columns or np.all(blank):
            raise InputError(f"{name} has no rows under its header")
        kept = [column for column, empty in zip(columns, blank, strict=True) if column.name or not empty.all()]
        table = cls(name, kept, np.arange(1, len(frame) + 1))
        if not kept[-1].name and (spilled := ~kept[-1].among([""])).any():
            raise table.error(spilled, kept[-1], "lies past the header's last column; name it, or quote the separators")
        keys = Counter((column.parent, key(column.name)) for column in kept if column.name)
        if twice := [column.path for column in kept if keys[column.parent, key(column.name)] > 1]:
            raise InputError(f"{name} has two columns called {twice[0]!r}; rename one")
        return table.at(~np.all(blank, axis=0))

    def at(self, rows: np.ndarray) -> Self:
        """`rows` is a mask."""
        if rows.all():
            return self
        return replace(self, columns=[each.at(rows) for each in self.columns], rows=self.rows[rows])

    def find(self, name: str) -> Column | None:
        """A nested field answers to its path, and to its own name if no other column has it."""
        wanted = key(name_and_kind(as_text(name))[0])
        found = [column for column in self.columns if column.path == name]
        found = found or [column for column in self.columns if key(column.path) == wanted]
        found = found or [column for column in self.columns if key(column.name) == wanted]
        return found[0] if len(found) == 1 else None

    def within(self, name: str) -> list[Column]:
        """The column of that name, or the fields of the record of that name; perhaps none."""
        own = self.find(name)
        return [own] if own else [column for column in self.columns if f"{column.parent}.".startswith(f"{name}.")]

    def without(self, paths: Sequence[str]) -> list[Column]:
        return [column for column in self.columns if column.path not in paths]

    def column(self, name: str) -> Column:
        if column := self.find(name):
            return column
        raise InputError(f"{self.name} has no column {name!r}; its columns are {self.names}")

    def role(self, role: str, name: str | None, taken: Sequence[str] = ()) -> Column | None:
        """The named column, or else the one with a usual name for `role` whose path is not `taken`."""
        if name:
            return self.column(name)
        usual, free = USUAL_NAMES[role], self.without(taken)
        found = [column for column in free if key(column.path) in usual]
        # The `rating` inside a user's or an item's record is not the review's.
        others = set.union(*(USUAL_NAMES[side] for side in ("user", "item") if side != role))
        found = found or [column for column in free if key(column.name) in usual and key(column.parent) not in others]
        found = found or [column for column in free if key(column.parent) in usual and key(column.name) in _ID_FIELDS]
        return self.only(role, found)

    def only(self, role: str, found: list[Column]) -> Column | None:
        if len(found) > 1:
            names = " and ".join(repr(column.path) for column in found)
            raise InputError(f"{self.name}: {names} could both be the {role} column; say {hint(f'{role}_column')}")
        return found[0] if found else None

    def lacks(self, roles: Sequence[str], more: str = "") -> InputError:
        ways = " and ".join(hint(f"{role}_column") for role in roles)
        return InputError(f"{self.name} has no {' or '.join(roles)} column among {self.names}; say {ways}{more}")

    def ids(self, name: str) -> Column:
        """A column of ids, checked, with int64 codes in the order of the ids."""
        column = self.column(name)
        if (damaged := column.matches(_DAMAGED_ID)).any():
            raise self.error(damaged, column, "is what a spreadsheet left of an id; restore it, and store ids as text")
        codes, texts = pd.factorize(column.texts.to_numpy(), sort=True)  # they must owe nothing to the rows' order
        return replace(column, codes=codes[column.codes], texts=pd.Series(texts, dtype=object))

    @property
    def names(self) -> str:
        return ", ".join(repr(column.path[:40]) for column in self.columns[:30])

    def error(self, wrong: np.ndarray, column: Column, complaint: str) -> InputError:
        """About the first of the `wrong` rows."""
        row = int(wrong.argmax())
        place = f"{self.name}, row {self.rows[row]:,} under the header, column {column.path!r}"
        others = f" (and {wrong.sum() - 1:,} more)" if wrong.sum() > 1 else ""
        return InputError(f"{place}: {column.cell(row)[:60]!r}{others} {complaint}")


def _flatten(frame: pd.DataFrame, parent: str = "") -> Iterator[Column]:
    """A column for each field of a column of records. `json_normalize` would pass whole numbers through floats."""
    for title, cells in frame.items():
        if pd.api.types.infer_dtype(cells) not in ("mixed", "mixed-integer") or dict not in map(type, cells):
            yield Column.of(title, cells, parent)
            continue
        rest = Column.of(title, cells.map(lambda cell: None if type(cell) is dict else cell), parent)
        if not rest.missing.all():
            yield rest
        records = [cell if type(cell) is dict else {} for cell in cells]
        yield from _flatten(pd.DataFrame(records, dtype=object), rest.path)


def _under_header(name: str, sheets: list[pd.DataFrame], expected: Names, names: Names | None, naming: str) -> Any:
    tops = [[list(map(as_text, row)) for row in sheet.head(MAX_TITLE_ROWS).to_numpy(object)] for sheet in sheets]
    if names:
        if len(names) > (width := sheets[0].shape[1]):
            raise InputError(f"{name} has {width} columns, but {len(names)} names are given for them")
        first = next((number for number, row in enumerate(tops[0]) if any(row)), 0)
        first += count_known(tops[0][first], names) > 1  # a header after all, which the names replace
        return sheets[0].iloc[first:].set_axis([*names, *[""] * (width - len(names))], axis="columns")
    headers = [(*header_row(top, expected), number) for number, top in enumerate(tops)]
    (most, row, best), *others = sorted(headers, key=lambda it: -it[0])
    if most and others and others[0][0] == most:
        raise InputError(f"{name} has several sheets that could be the table; save the right one alone")
    titles = tops[best][row]
    if not most and not np.isnan(as_numbers(pd.Series(titles))).all():
        raise InputError(f"{name} has no header: its {len(titles)} columns begin {', '.join(titles)[:80]!r}; {naming}")
    return sheets[best].iloc[row + 1 :].set_axis(titles, axis="columns")
