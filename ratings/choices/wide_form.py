"""From a row per task, with columns like `price_A` and `price_B`, to a row per alternative."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_ROWS, MAX_SLATE_SIZE, require_at_most, require_memory
from mocrb.ratings.choices.names import has_role, is_place, label_key
from mocrb.ratings.choices.options import PanelOptions
from mocrb.ratings.reading.attributes import has_category
from mocrb.ratings.reading.column import Column
from mocrb.ratings.reading.header import key
from mocrb.ratings.reading.options import hint
from mocrb.ratings.reading.text_table import TextTable

type Families = dict[str, dict[str, Column]]  # {"price": {"a": the column price_A, "b": the column price_B}}
_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[^\W\d_])(?=\d)|(?<=\d)(?=[^\W\d_])")
_BETWEEN_CHOICES = re.compile(" *[|;,] *")


@dataclass(frozen=True)
class Stacked(TextTable):
    """Its first column has the alternatives' labels. Its errors name the file's own rows and columns."""

    families: Families
    notes: list[str]

    def error(self, wrong: np.ndarray, column: Column, complaint: str) -> InputError:
        own = self.families.get(column.name, {}).get(label_key(self.columns[0].cell(int(wrong.argmax()))), column)
        return super().error(wrong, replace(column, name=own.path), complaint)


def to_long_form(table: TextTable, free: list[Column], choice: Column | None, options: PanelOptions) -> Stacked | None:
    """A column for each family of the `free` ones, if there are any, and `choice` as 1 or 0."""
    labels, families = _find_families(free, choice, options)
    if not families:
        return None
    keys, n_rows = list(map(label_key, labels)), len(table.rows) * len(labels)
    where = f"in the columns of {next(iter(families))!r} in {table.name}"
    require_at_most(len(labels), MAX_SLATE_SIZE, f"alternatives {where}")
    require_at_most(n_rows, MAX_ROWS, f"cells {where}")
    require_memory(8 * n_rows * len(families), f"a row for each alternative in {table.name}")

    columns = [Column("alternative", np.arange(n_rows) % len(labels), pd.Series(labels, dtype=object))]
    offered = np.zeros(n_rows, bool)  # those with a filled cell, or chosen
    if choice:
        offered |= _read_choices(table, choice, labels, options).ravel()
        columns.append(Column.of(choice.path, pd.Series(offered)))
    for stem, family in families.items():
        is_availability = has_role(stem, "available", options)
        default = Column.of(stem, pd.Series(int(is_availability), range(len(table.rows))))
        columns.append(column := _interleave(stem, [family.get(each, default) for each in keys]))
        if has_role(stem, "chosen", options):
            offered |= column.flags == 1
        elif not is_availability and key(stem) not in map(key, options.ignore_columns or ()):
            offered |= has_category(column) & np.tile([each in family for each in keys], len(table.rows))

    stacked = {column for family in families.values() for column in family.values()}
    notes = [f"alternatives: {', '.join(labels)}"]
    notes += [f"ignored: {each.path or 'a column'} (no alternative's own)" for each in free if each not in stacked]
    notes += [f"{stem}: some alternatives have no column" for stem, own in families.items() if len(own) < len(labels)]
    return Stacked(table.name, columns, np.repeat(table.rows, len(labels)), families, notes).at(offered)


def _interleave(name: str, parts: list[Column]) -> Column:
    merged, texts = pd.factorize(np.concatenate([each.texts for each in parts]))
    offsets = np.cumsum([0, *(len(each.texts) for each in parts[:-1])])
    codes = merged[np.column_stack([each.codes for each in parts]) + offsets]
    return Column(name, codes.ravel(), pd.Series(texts, dtype=object))


def _find_families(columns: list[Column], choice: Column | None, options: PanelOptions) -> tuple[list[str], Families]:
    """The alternatives' labels, and the columns whose names differ only in those."""
    stated = [each.partition("=")[0] for each in options.alternatives or ()]
    found: Families = defaultdict(dict)
    spellings: dict[str, str] = {}
    for column in columns:
        for stem, label in [*_splits(column.path), *[("value", column.path)] * bool(stated)]:
            found[stem][label_key(label)] = column
            spellings.setdefault(label_key(label), label)
    labels = stated or [spellings[each] for each in _likeliest_labels(found, choice)]
    keys, families, used = set(map(label_key, labels)), {}, set[Column]()
    for stem in sorted(found, key=len):  # `price_alt1` is a price, not a "price_alt"
        own = {label: column for label, column in found[stem].items() if label in keys and column not in used}
        has_other_places = not stated and any(map(is_place, found[stem].keys() - keys))  # q1 to q9, beside 1 and 2
        if len(own) >= (1 if has_role(stem, "available", options) else 2) and not has_other_places:
            families[stem] = own
            used.update(own.values())
    if absent := [each for each in stated if not any(label_key(each) in own for own in families.values())]:
        raise InputError(f"{hint('alternatives')} lists {absent[0]!r}, but no attribute has a column with that label")
    return labels, {stem: families[stem] for stem in found if stem in families}


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as an attribute and a label."""
    for cut in _BOUNDARY.finditer(name):
        if (before := name[: cut.start()]) and (after := name[cut.end() :]):
            yield from ((before.lower(), after), (after.lower(), before))
    if name[-2:].isalpha() and len(name) > 1:  # PRICEA
        yield name[:-1].lower(), name[-1]


def _likeliest_labels(found: Families, choice: Column | None) -> tuple[str, ...]:
    """Those that the choices name, or else places such as A and B, or else those that most attributes have."""
    named = {label_key(each) for text in (choice.texts if choice else ()) for each in _BETWEEN_CHOICES.split(text)}
    uses = Counter[tuple[str, ...]]()
    for family in (each for each in found.values() if len(each) > 1):
        places = [each for each in family if is_place(each) or each in named]  # without the "paid" of `price_paid`
        uses[tuple(sorted(places) if sum(map(is_place, places)) > 1 else family)] += 1

    def merit(labels: tuple[str, ...]) -> tuple[int, ...]:
        n_named, are_places = (
            sum(not named.isdisjoint([each, _number(each)]) for each in labels),
            all(map(is_place, labels)),
        )
        # Numbered columns such as q1 to q9 match any number, so more matches are no better.
        return min(n_named, 2) if are_places else n_named, are_places, uses[labels], -len(labels)

    return max(uses, key=merit, default=())


def _number(label: str) -> str:
    """A is 1. A name gets no number, since the columns need not be in the order of the numbers."""
    return str(ord(label) - ord("a") + 1) if re.fullmatch("[a-z]", label) else label


def _read_choices(table: TextTable, choice: Column, labels: list[str], options: PanelOptions) -> np.ndarray:
    """(rows, alternatives) bool. A choice is a label or a number from 1, or several with `|`, `;` or `,` between."""
    keys, stated = list(map(label_key, labels)), [each.partition("=")[2] for each in options.alternatives or ()]
    if stated:
        numbers = [label_key(each) or str(number) for number, each in enumerate(stated, 1)]
    else:
        numbers = list(map(_number, keys))
    by_label, by_number = ({each: place for place, each in enumerate(names)} for names in (keys, numbers))
    places = by_label | by_number if any(stated) else by_number | by_label
    nothing = {label_key(str(each)) for each in options.no_choice or ()}
    chosen, unknown = np.zeros((len(choice.texts), len(labels)), bool), np.zeros(len(choice.texts), bool)
    for code, text in enumerate(choice.texts):
        whole = label_key(text)
        parts = {whole} if whole in places or whole in nothing else set(map(label_key, _BETWEEN_CHOICES.split(text)))
        chosen[code, [places[each] for each in parts - nothing if each in places]] = True
        unknown[code] = any(each not in places for each in parts - nothing)
    if (wrong := unknown[choice.codes] & ~choice.missing).any():
        complaint = (
            f"names none of the alternatives {', '.join(labels[:30])}.\n"
            f"If it means that nothing was chosen, say {hint('no_choice')}.\n"
            f"If it is an alternative's number, say {hint('alternatives')} with the labels in the columns' names, "
            "in the order of their numbers from 1, or each as LABEL=NUMBER.\n"
            f"If each row is one alternative, say {hint('task_column')}"
        )
        raise table.error(wrong, choice, complaint)
    return chosen[choice.codes]
