"""Where data is looked for and cached, and where a run's or a ranker's folder keeps what others read."""

import os
import re
from pathlib import Path

RECORD_FILE, RUN_FILE, JOURNAL_FILE = "record.npz", "run.json", "journal.sqlite"


def is_url(location: object) -> bool:
    """It may hold a password, so it must reach no message. `Path` turns its two slashes into one."""
    return isinstance(location, str | os.PathLike) and bool(re.match(r"\s*[A-Za-z][\w+]+:/", str(location)))


def data_dir() -> Path | None:
    """The folder, perhaps read-only, that is searched before any download."""
    folder = os.environ.get("MOCRB_DATA_DIR")
    return Path(folder) if folder else None


def cache_dir() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("MOCRB_CACHE_DIR") or user_cache_path("mocrb"))
