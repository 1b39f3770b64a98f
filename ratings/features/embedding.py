"""The paper's embeddings of user and item ids, trained once for each table and then cached."""

import hashlib
import logging
from pathlib import Path

import numpy as np

from mocrb import InputError
from mocrb.locations import cache_dir
from mocrb.ratings.features.embedding_network import (
    BATCH_SIZE,
    EPOCHS,
    HIDDEN,
    LEARNING_RATE,
    START_SPREAD,
    WIDTH,
    train,
)
from mocrb.storage import read_arrays, write_arrays

log = logging.getLogger("mocrb")


def embed(users: np.ndarray, items: np.ndarray, overall: np.ndarray, n_users: int, n_items: int) -> np.ndarray:
    """(n_users + n_items, WIDTH) embeddings, users first, cached on disk by their inputs."""
    from filelock import FileLock

    recipe = (n_users, n_items, WIDTH, HIDDEN, START_SPREAD, LEARNING_RATE, BATCH_SIZE, EPOCHS)
    key = hashlib.sha256(repr(recipe).encode() + users.tobytes() + items.tobytes() + overall.tobytes())
    path = cache_dir() / "embeddings" / f"{key.hexdigest()}.npz"
    if (vectors := _cached(path)) is not None:  # before the lock, which a read-only cache cannot give
        return vectors
    pairs = np.column_stack([users, n_users + items])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # parallel runs wait for one of them to train
            if (vectors := _cached(path)) is None:
                vectors = train(pairs, overall, n_users + n_items)
                write_arrays(path, "embedding", {}, {"vectors": vectors})
    except OSError as error:
        log.warning("embeddings are not cached (%s); MOCRB_CACHE_DIR names another folder", error)
    return train(pairs, overall, n_users + n_items) if vectors is None else vectors


def _cached(path: Path) -> np.ndarray | None:
    try:
        return read_arrays(path, "embedding")[1]["vectors"]
    except InputError, OSError:  # absent, damaged or unreadable
        return None
