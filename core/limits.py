"""The sizes past which input is refused."""

from mocrb.errors import InputError

MAX_ROWS = 20_000_000
MAX_PAIRS = 100_000_000_000  # scored users x scored items
MAX_OBJECTIVES = 64
MAX_ATTRIBUTES = 128  # numbers per user or item, with each category counted as one
MAX_SLATE_SIZE = 1_000


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} is past the limit of {limit:,}")


def require_memory(n_bytes: float, what: str) -> None:
    """Refuse before allocating: the system would hand out the pages, then kill the process mid-run."""
    import psutil

    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise InputError(f"{what} would need {n_bytes / 1e9:,.1f} GB of memory; {free / 1e9:,.1f} GB is free")
