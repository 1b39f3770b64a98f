"""The values that a cell of an attribute holds: one, such as `Rome`, or a list, such as `Drama|Crime`."""

from collections.abc import Collection


def parts_of(cell: str) -> list[str]:
    """The cell as a list. One in brackets is as Python or JSON writes it."""
    separator = next((each for each in "|;" if each in cell), ",")
    return [part for each in cell.split(separator) if (part := each.strip(" []'\""))]


def values_of(cell: str, known: Collection[str]) -> list[str]:
    """For an attribute whose `known` values were found earlier. "Paris, France" is no list if it is one of them."""
    return [cell] if cell in known else parts_of(cell)
