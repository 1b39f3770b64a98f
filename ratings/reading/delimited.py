"""From text with separators to cells, with no line lost to a stray quote."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import dropwhile, islice

import pandas as pd

from mocrb import InputError
from mocrb.ratings.reading.header import MAX_TITLE_ROWS, count_known, header_line
from mocrb.ratings.reading.options import hint

_SEPARATORS = "\t;|,"  # the least likely to be part of a column's name comes first
_LINE = re.compile(r".+")
_COMMENT = re.compile(r'(?m)^[#%](?:[ #%][^"\n]*|(?:(?!::)[^"\n\t;|,])*)$')  # #12 may be the id of a row
_PREAMBLE = re.compile(r"\A(?:#(?:[ #]|[A-Za-z](?!.*[\t;|,]\d+\b)).*\n){1,50}+(?!#)")  # at the top, #text will do
_QUOTED = re.compile(r'"[^"]*"')


def split_text(name: str, text: str, expected: Sequence[str | None], separator: str | None) -> pd.DataFrame:
    """Every row, with any titles and the header. `expected` are column names that mark the header."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    text = _PREAMBLE.sub(lambda it: re.sub("(?m)^#", "# ", it[0].replace('"', "")), text, 1)
    top = list(islice((line[0] for line in _LINE.finditer(text) if not _COMMENT.match(line[0])), MAX_TITLE_ROWS))
    if not (header := header_line(top, expected)):
        return pd.DataFrame()
    if not separator or separator not in header:  # one that is stated for the ratings need not be the attributes'
        separator = "::" if "::" in header else _separator(name, header, top, expected)
    if "#" in text or "%" in text:  # NumPy writes the header itself as a comment
        least = max(count_known(header.split(separator), expected), 1)
        text = _COMMENT.sub(
            lambda it: it[0].lstrip("#% ") * (count_known(it[0].split(separator), expected) > least), text
        )
    width = _QUOTED.sub("", header).count(separator) + 1
    lines = [*top[: top.index(header) + 1], *_QUOTED.sub("", "\n".join(top)).split("\n")]

    # Where every line is a whole row, no quote protects a separator or a line end: a stray one is only text.
    rows = dropwhile(header.__ne__, (line[0] for line in _LINE.finditer(text)))
    quoted = '"' in text and any(row.count(separator) + 1 != width and row.strip() for row in rows)
    mark = separator if len(separator.encode()) == 1 else "\x1f"  # the C parser splits at one byte
    try:
        frame = pd.read_csv(
            io.BytesIO(text.replace(separator, mark).encode()),
            sep=mark,
            names=range(max(line.count(separator) for line in lines) + 1),
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=separator != " ",
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            low_memory=False,  # in chunks, the parser would cut a chunk's first row to fit
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{name}, {_cause(str(error))}") from error
    if quoted:
        _require_no_swallowed_rows(name, frame, mark, width)
    elif '"' in text:
        frame = frame.apply(_unquote)
    return frame


def _separator(name: str, header: str, top: list[str], expected: Sequence[str | None]) -> str:
    """One of the header's, since the cells of a TSV may hold more commas than tabs. A space is the last resort."""
    plain, sniffer = _QUOTED.sub("x", header).replace("'", ""), csv.Sniffer()
    marks = "".join(each for each in _SEPARATORS if each in plain) or " "
    uneven = {each: len({_QUOTED.sub("", line).count(each) for line in top}) for each in marks}
    sniffer.preferred = sorted(marks, key=lambda each: (-count_known(header.split(each), expected), uneven[each]))
    try:
        return sniffer.sniff(plain, marks).delimiter
    except csv.Error as error:
        raise InputError(f"{name}: cannot split {header[:60]!r} into columns; say {hint('separator')}") from error


def _cause(message: str) -> str:
    if row := re.search(r"EOF inside string starting at row (\d+)", message):
        return f"row {int(row[1]) + 1:,} of the file: a quote opens and never closes; remove it, or quote the cell"
    if line := re.search(r"fields in line (\d+)", message):
        return f"row {int(line[1]):,} of the file: more cells than the header has; quote the separators inside cells"
    return message


def _unquote(cells: pd.Series) -> pd.Series:
    codes, texts = pd.factorize(cells, use_na_sentinel=False)
    whole = re.compile(r'"((?:[^"]|"")*+)" *')
    plain = [match[1].replace('""', '"') if (match := whole.fullmatch(text or "")) else text for text in texts]
    return pd.Series(pd.Series(plain, dtype=object).to_numpy()[codes], dtype=object)


def _require_no_swallowed_rows(name: str, frame: pd.DataFrame, separator: str, width: int) -> None:
    """A cell of several lines is prose, unless it holds a row's worth of separators and a bare number among them."""
    mark = re.escape(separator)
    for _, cells in frame.items():
        for cell in (cell for cell in cells.dropna().unique() if "\n" in cell):
            bare = re.findall(rf"{mark}(?![ \n])", cell)  # prose has a space after its commas
            if len(bare) >= width - 1 and re.search(rf"{mark}\d+([.,]\d+)?({mark}|\n)", cell):
                place = f"{name}, row {(cells == cell).argmax() + 1:,} of the file: the quote before {cell[:40]!r}"
                raise InputError(f"{place} swallows the rows after it; remove it, or quote the cell")
