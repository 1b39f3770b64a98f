"""From a file to its cells. Text stays text: a reader must not turn 007 into 7, or guess what a date means."""

import ast
import glob
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from bs4.dammit import UnicodeDammit
from pandas.io.common import get_handle

from mocrb import InputError
from mocrb.limits import MAX_ROWS, require_at_most, require_memory
from mocrb.ratings.reading.delimited import split_text
from mocrb.ratings.reading.options import FileOptions, hint

# zipfile raises RuntimeError for a password, and XML's ParseError is a SyntaxError.
_UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)
_PARSING_ERRORS = (duckdb.Error, ValueError, LookupError, SyntaxError, TypeError)
_COPIES = 4  # of a text that are in memory at once, at the least


def read_cells(path: Path, expected: Sequence[str | None], options: FileOptions) -> tuple[list[pd.DataFrame], bool]:
    """The file's tables, of which only a workbook has several, and whether their columns have names yet."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; the built-in sources are 'simulated' and 'tripadvisor'")
    if not path.stat().st_size:
        return [], False
    is_packed = path.suffix.lower() in (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zip")
    suffixes = {suffix.lower() for suffix in path.suffixes[-1 - is_packed :]}
    try:
        if ".parquet" in suffixes:
            return [_read_parquet(path)], True
        if suffixes & {".xlsx", ".xlsm"}:
            return _read_workbook(_unpack(path, count_rows=False)), False
        if unread := suffixes & {".xls", ".ods", ".numbers", ".7z", ".rar"}:
            raise InputError(f"cannot read {path}, a {unread.pop()} file; save it as CSV or xlsx, or as zip or gzip")
        text = _decode(path, _unpack(path, count_rows=True), options.encoding)
        if suffixes & {".jsonl", ".ndjson", ".json"} or re.match(r"""\s*(\[\s*)?\{\s*u?["']""", text):
            records = list(_python_dicts(path, text)) if re.match(r"\s*\{\s*u?'", text) else _json_records(text)
            require_memory(8 * len(records) * len(set().union(*records)), f"a column for each key of {path}")
            return [pd.DataFrame(records, dtype=object)], True
        return [split_text(path.name, text, expected, options.separator)], False
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"cannot unpack {path} ({error})") from error
    except (*_UNPACKING_ERRORS, *_PARSING_ERRORS) as error:
        if str(error).startswith("Multiple files found"):
            raise InputError(f"{path} holds several files; unpack it, and name the table's own") from error
        cause = " ".join(f"{type(error).__name__}: {error}".split("LINE 1:")[0].split())[:300]  # without DuckDB's query
        raise InputError(f"cannot read {path}: it is damaged, or not what its name says ({cause})") from error


def _unpack(path: Path, count_rows: bool) -> bytes:
    """Measured a megabyte at a time first, so that a file past the limits is refused before it fills the memory."""
    size = line_feeds = returns = 0
    with get_handle(path, "rb", compression="infer", is_text=False) as file:
        while part := file.handle.read(1 << 20):
            size += len(part)
            require_memory(_COPIES * size, f"reading {path}")
            if count_rows:
                line_feeds, returns = line_feeds + part.count(b"\n"), returns + part.count(b"\r")
                require_at_most(max(line_feeds, returns) - 1, MAX_ROWS, f"or more rows in {path}")
    with get_handle(path, "rb", compression="infer", is_text=False) as file:
        return file.handle.read()


def _decode(path: Path, data: bytes, encoding: str | None) -> str:
    if encoding:
        return data.decode(encoding).removeprefix("\ufeff")
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    # A file that is partly UTF-8 would spell one id in two ways.
    western = decoded.original_encoding == "windows-1252" and not re.search(rb"\xc3[\xa0-\xbf]", data)
    unicode = str(decoded.original_encoding).startswith("utf") and not decoded.contains_replacement_characters
    if not (western or unicode) or "\0" in text[:8] or "\0" * 512 in text:  # no text, or a lost disk block
        raise InputError(f"{path} is not all UTF-8, UTF-16 or Windows-1252 text; repair it, or say {hint('encoding')}")
    return text.replace("\0", "")


def _read_parquet(path: Path) -> pd.DataFrame:
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar = false")
        table = database.read_parquet(glob.escape(str(path.resolve())), hive_partitioning=False)
        require_at_most(len(table), MAX_ROWS, f"rows in {path}")
        # pandas would hold a DECIMAL as a float, which cannot tell long ids apart.
        digits = r"regexp_replace(#{}::VARCHAR, '\.0*$|(\.\d*?)0+$', '\1')"
        cells = [(digits if kind.id == "decimal" else "#{}").format(n) for n, kind in enumerate(table.types, 1)]
        return table.project(", ".join(cells)).df().set_axis(table.columns, axis="columns")


def _read_workbook(data: bytes) -> list[pd.DataFrame]:
    from openpyxl import load_workbook  # pandas would turn an error cell into an empty one

    sheets = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state them wrongly
    return [pd.DataFrame(list(zip_longest(*sheet.values)), dtype=object).T for sheet in sheets]


def _json_records(text: str) -> list[dict[str, Any]]:
    """From one array, or from a record on each line."""
    values = json.loads("[" + re.sub(r"}(?=[ \t\r]*\n\s*{)", "},", text) + "]")
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if set(map(type, records)) - {dict}:
        raise ValueError("not every value is a record")
    return records


def _python_dicts(path: Path, text: str) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            yield {**ast.literal_eval(line.strip() or "{}")}
        except (ValueError, SyntaxError, TypeError, MemoryError) as error:
            raise InputError(f"{path.name}, line {number:,}: {line[:60]!r} is not a dict of plain values") from error
