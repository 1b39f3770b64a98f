"""The items' categories that are too rare to be features of the model, for the slider to find."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from mocrb import Problem
from mocrb.agents.live.newcomers import attribute_names, categories_in, list_columns


class RareCategories:
    def __init__(self, by_column: Mapping[str, list[Any]] | None = None) -> None:
        """From what `dump` gave."""
        self.by_column = {column: dict(own) for column, own in (by_column or {}).items()}  # then by item
        self._index: dict[str, list[int]] | None = None

    def note(self, problem: Problem, facts: Mapping[int, Mapping[str, Any]]) -> None:
        """By the items' numbers. An item's new categories take the place of its old ones in that column."""
        if not (features := {name for name in attribute_names(problem) if "=" in name}):
            return
        columns, lists = {name.partition("=")[0] for name in features}, list_columns(problem, "item")
        for item, own in facts.items():
            for column, value in ((name.lower(), value) for name, value in own.items() if name.lower() in columns):
                by_item = self.by_column.setdefault(column, {})
                by_item.pop(item, None)
                if rare := [each for each in categories_in(column, value, features, lists) if each not in features]:
                    by_item[item] = rare
        self._index = None

    def items_of(self, name: str) -> list[int]:
        """Those of a category such as `city=oslo`."""
        if self._index is None:
            self._index = defaultdict(list)
            for item, names in (each for own in self.by_column.values() for each in own.items()):
                for each in names:
                    self._index[each].append(item)
        return self._index.get(name, [])

    def dump(self) -> dict[str, list[Any]]:
        return {column: list(own.items()) for column, own in self.by_column.items()}
