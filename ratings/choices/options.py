"""How to read a table of choices. The command lines make a flag of each option."""

from dataclasses import dataclass

from mocrb.options import option
from mocrb.ratings.reading.options import ColumnOptions


@dataclass(frozen=True)
class PanelOptions(ColumnOptions):
    task_column: str | None = option(None, "the column that the alternatives of one choice share", kind=str)
    chosen_column: str | None = option(None, "the column that marks or names the chosen alternative", kind=str)
    available_column: str | None = option(None, "the column that marks the alternatives on offer", kind=str)
    attributes: tuple[str, ...] | None = option(None, "the columns that describe alternatives", kind=str, many=True)
    categories: tuple[str, ...] | None = option(None, "columns to read as categories", kind=str, many=True)
    alternatives: tuple[str, ...] | None = option(None, "in wide form, each LABEL or LABEL=CHOICE", kind=str, many=True)
    no_choice: tuple[str, ...] | None = option(None, "in wide form, the choices that mean 'none'", kind=str, many=True)
