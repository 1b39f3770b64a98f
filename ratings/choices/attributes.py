"""Which columns describe the alternatives, with nothing that tells an agent their place or the choice."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_OBJECTIVES, require_memory
from mocrb.ratings.choices.names import ALTERNATIVE_NAMES, find_role, has_role, is_place, paths, reserved
from mocrb.ratings.choices.options import PanelOptions
from mocrb.ratings.reading.attributes import has_category, read_amounts
from mocrb.ratings.reading.column import NO_ID, Column, as_amounts
from mocrb.ratings.reading.header import key
from mocrb.ratings.reading.options import hint
from mocrb.ratings.reading.text_table import TextTable

PLACE = "a place in the task; if it names alternatives that last, give it as item_column"
MIN_TASKS = 30  # in fewer, a column may count the rows or match the choices by chance
_ID_NAME = re.compile(r"(.*\b(id|uuid)|index|idx|row( ?(id|no|num|number|names?))?|unnamed.*|)")


@dataclass(frozen=True)
class Alternatives:
    """A table with a row per alternative, and each row's task, numbered from 0, and whether it was chosen."""

    table: TextTable
    tasks: np.ndarray
    chosen: np.ndarray
    options: PanelOptions

    def varies(self, numbers: np.ndarray) -> bool:
        """Within any task."""
        return bool(self._steps(numbers).any())

    def find_item(self, used: list[str]) -> Column | None:
        """A column of items, or of alternatives with names, or of brands or modes if no task has one twice."""
        item = find_role(self.table, "item", self.options)
        free = self.table.without(used + reserved(self.table, self.options))
        for names in (ALTERNATIVE_NAMES, {"brand", "mode"}):
            named = (each for each in free if key(each.path) in names and not _has_places(each))
            fit = [each for each in named if names is ALTERNATIVE_NAMES or not self._repeats(each).any()]
            item = item or self.table.only("item", fit)
        if not item or (self._is_new_each_time(item) and not self.options.item_column):
            return None
        item, instead = self.table.ids(item.path), " instead of item_column" * bool(self.options.item_column)
        if (nameless := item.among(NO_ID) & ~has_category(item)).any():
            raise self.table.error(nameless, item, f"is no item; fill it in, or {_ignore(item)}{instead}")
        if (twice := self._repeats(item)).any():
            way_out = f"if it is an attribute, say {hint('categories', item.path)}{instead}"
            raise self.table.error(twice, item, f"is twice in one task; remove a row or, {way_out}")
        if not self.options.item_column:
            self._require_no_leak(item, None, hint("item_column", item.path))
        return item

    def find_attributes(self, used: list[str]) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        """The attributes' values, and why each other column is none."""
        table, options = self.table, self.options
        listed, categories = ([*map(table.column, names or ())] for names in (options.attributes, options.categories))
        columns, reasons = list[Column](), {}
        for column in table.without(used + paths(table, options.ignore_columns)):
            if column not in listed + categories and (why := "not listed" if listed else self._why_left_out(column)):
                reasons[column.path] = why
            elif len(columns) < MAX_OBJECTIVES:
                columns.append(column)
            else:
                cause = f"the columns from {column.path!r} on are past the limit of {MAX_OBJECTIVES} attributes"
                raise InputError(f"{table.name}: {cause}; list those to keep with {hint('attributes')}")
        if not columns:
            raise InputError(f"{table.name} has no attribute that differs within a task among {table.names}")
        return self._encode(columns, categories), reasons

    def _why_left_out(self, column: Column) -> str | None:
        if not self.varies(column.codes):
            return "the same within every task"
        if key(column.path) in ALTERNATIVE_NAMES and _has_places(column):
            return PLACE
        is_named_an_item = key(column.path) in ALTERNATIVE_NAMES or has_role(column.path, "item", self.options)
        if _ID_NAME.fullmatch(column.words) or (is_named_an_item and self._is_new_each_time(column)):
            return "an id"
        if "rank" in column.words or self.tasks.max() + 1 < MIN_TASKS or not _has_places(column):
            return None
        # Under any other name, a place shows by counting each task's rows, or by growing through the table.
        numbers = column.numbers if np.isfinite(column.numbers).all() else column.texts.rank().to_numpy()[column.codes]
        steps = self._steps(numbers), np.sign(np.diff(numbers))
        return PLACE if any(np.unique(each).tolist() in ([1], [-1]) for each in steps) else None

    def _encode(self, columns: list[Column], categories: list[Column]) -> dict[str, np.ndarray]:
        """Numbers as they are, and a 0/1 column for each value of a category."""
        levels = {each: _levels(each) for each in columns if each in categories or _has_words(each)}
        widths = {each: len(levels[each][1]) if each in levels else 1 for each in columns}
        if (width := sum(widths.values())) > MAX_OBJECTIVES:
            widest = max(columns, key=widths.__getitem__)
            cause = f"{width:,} attributes is past the limit of {MAX_OBJECTIVES}, and {widest.path!r} makes"
            advice = f"{_ignore(widest)}, or list those to keep with {hint('attributes')}"
            raise InputError(f"{self.table.name}: {cause} {widths[widest]:,} of them; {advice}")
        require_memory(24 * width * len(self.tasks), f"the attributes in {self.table.name}")
        encoded: dict[str, np.ndarray] = {}
        for column in columns:
            name, numbers = column.path.lower(), None if column in levels else self._numbers(column)
            if not self.options.attributes:
                self._require_no_leak(column, numbers, f"{hint('attributes')} with it and all the others")
            if (missing := ~has_category(column) if numbers is None else np.isnan(numbers)).any():
                complaint = f"is a missing attribute; fill it in, with 0 if it does not apply, or {_ignore(column)}"
                raise self.table.error(missing, column, complaint)
            if numbers is None:
                codes, values = levels[column]
                encoded |= {f"{name}={value}": codes == code for code, value in enumerate(values)}
            else:
                encoded[name] = numbers
        return encoded

    def _numbers(self, column: Column) -> np.ndarray:
        if (np.isfinite(column.flags) | column.missing).all():
            return column.flags
        return read_amounts(self.table, column, f"say {hint('categories', column.path)}")

    def _require_no_leak(self, column: Column, numbers: np.ndarray | None, keep: str) -> None:
        """No column may put the chosen rows above the others in every task, or below them."""
        needed = MIN_TASKS
        if numbers is None:  # a category's score is how often it is chosen, which fits more tasks by chance
            numbers = pd.Series(self.chosen).groupby(column.codes).transform("mean").to_numpy()
            needed += 2 * len(np.unique(column.codes))
        scores = pd.Series(np.nan_to_num(numbers, nan=-np.inf))
        ours, others = (scores.where(rows).groupby(self.tasks) for rows in (self.chosen, ~self.chosen))
        above, below = ours.min() > others.max(), ours.max() < others.min()
        n_telling = (ours.count() * others.count() > 0).sum()
        if n_telling >= needed and n_telling in (above.sum(), below.sum()):
            raise InputError(
                f"{self.table.name}: {column.path!r} gives the choice away, since it alone tells the chosen rows from "
                f"the others in every task; {_ignore(column)}. If it is known before the choice, say {keep}"
            )

    def _is_new_each_time(self, column: Column) -> bool:
        """Such ids name nothing that lasts, and their order may be that of the rows."""
        return bool(self.tasks.max() + 1 >= MIN_TASKS and len(np.unique(column.codes)) > 0.9 * len(self.tasks))

    def _steps(self, numbers: np.ndarray) -> np.ndarray:
        """From each row to the next one of its task."""
        return pd.Series(numbers, dtype=float).groupby(self.tasks).diff().dropna().to_numpy()

    def _repeats(self, column: Column) -> np.ndarray:
        return pd.Index(self.tasks * len(column.texts) + column.codes).duplicated()


def _ignore(column: Column) -> str:
    return f"say {hint('ignore_columns', column.path)}"


def _sample(column: Column) -> Column:
    """Enough rows to tell what kind of cells it has."""
    return Column.of(column.name, column.texts[column.codes[:: len(column.codes) // 1000 + 1]])


def _has_places(column: Column) -> bool:
    """Most do, since 1, 2 and "none" are places too."""
    return bool(_sample(column).texts.map(is_place).mean() >= 0.5)


def _has_words(column: Column) -> bool:
    sample = _sample(column)
    numeric = np.isfinite(as_amounts(sample.texts, unclear="0"))[sample.codes]
    if (np.isfinite(sample.flags) | ~has_category(sample)).all():
        return False
    return bool(2 * numeric.sum() <= has_category(sample).sum())


def _levels(column: Column) -> tuple[np.ndarray, pd.Index]:
    """Each row's place among the sorted values of a category. `SONY` and `Sony.` go by their commonest spelling."""
    used, codes, counts = np.unique(column.codes, return_inverse=True, return_counts=True)
    texts = column.texts[used].iloc[np.lexsort((column.texts[used], -counts))]
    commonest = texts.groupby(texts.str.normalize("NFKC").str.casefold().str.rstrip(".")).transform("first")
    places, values = pd.factorize(commonest.sort_index(), sort=True)
    return places[codes], values
