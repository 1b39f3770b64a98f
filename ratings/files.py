"""From a file to its cells."""

import glob
import zipfile
from pathlib import Path

import pandas as pd

from mocrb import InputError
from mocrb.limits import MAX_ROWS

# Every line is a row of text, the header too: the reader must not skip lines or turn 007 into 7.
_DELIMITED = """read_csv(?, header = false, all_varchar = true, null_padding = true, skip = 0, comment = '',
    quote = '"', escape = '"', parallel = false, hive_partitioning = false)"""
_JSON = "read_json(?, sample_size = -1, hive_partitioning = false)"
_NAMED = {".parquet": "read_parquet(?, hive_partitioning = false)", ".jsonl": _JSON, ".ndjson": _JSON, ".json": _JSON}


def read_cells(path: Path) -> tuple[list[pd.DataFrame], bool]:
    """The file's tables, of which only a workbook has several, and whether their columns have names yet."""
    import duckdb

    if not path.is_file():
        raise InputError(f"{path} is not a file; the built-in sources are 'simulated' and 'tripadvisor'")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty; it needs a header, and a row per rating")
    suffix = path.suffix.lower()
    try:
        if suffix in (".xlsx", ".xlsm"):
            return list(pd.read_excel(path, None, header=None, dtype=object, na_filter=False).values()), False
        query, name = f"FROM {_NAMED.get(suffix, _DELIMITED)} LIMIT {MAX_ROWS + 1}", [glob.escape(str(path.resolve()))]
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute("SET enable_progress_bar = false")
            if database.execute(f"SELECT count(*) FROM ({query})", name).fetchall()[0][0] > MAX_ROWS:
                raise InputError(f"{path} has more rows than the limit of {MAX_ROWS:,}")
            return [database.execute(query, name).df()], suffix in _NAMED
    except InputError:
        raise
    except (duckdb.Error, ValueError, KeyError, zipfile.BadZipFile) as error:
        cause = " ".join(str(error).split("Possible")[0].split("The search space")[0].split())[:300]
        raise InputError(
            f"cannot read {path}: it must be UTF-8 text with one separator throughout, Parquet, JSON Lines or xlsx. "
            f"The reader said: {cause}"
        ) from error
