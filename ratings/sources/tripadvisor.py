"""The TripAdvisor table of Park, Yoo and Shin (WWW 2025): finding it, checking it and cleaning it."""

import hashlib

import numpy as np

from mocrb.ratings.sources.aliases import merge_aliases
from mocrb.ratings.sources.download import find_file
from mocrb.ratings.table import Ratings

URL = "https://raw.githubusercontent.com/jindeok/CA-GF/9ff5b03cb839aab9ed477cea5387a3160eab3f28/dataset/TA/"
CHECKSUMS = {
    "TA_tr_0.npz": "c5e451f4d8b6bbf5dd387869e70801329638b049c1118821679229ce164e5366",
    "TA_tr_1.npz": "ef6ed95c8a1a5ef9b78bda6cccab3f3ad91a69b2988b5d916a5e72513649a945",
    "TA_tr_2.npz": "ebeff52487d5e74d7ec3c3c48d8224cb9733917e6494997d686796b3ef46efbc",
    "TA_tr_3.npz": "f8140aed01d2e99833672c8ce5aab7589401fdf6dbb50e1e0d086d71a57eec46",
    "TA_tr_4.npz": "9fceedf8784244b87e361885dcd5d38e9135ed7026bcc43185e324305d539aa3",
    "TA_tr_5.npz": "9922ae3f7d99b3c3c1aa7c5a32883d0ab00d3fa081f26189d78486a031ef2cc2",
    "TA_ts_0.npz": "c8d5d465e7467058f2ea4c24305ef2498bc3654209ed696766bbf981b6d5724d",
    "TA_ts_1.npz": "32c94af32ecc3591bba152aa95abb2d76f96545671af25a90d6f61aec5ae3f54",
    "TA_ts_2.npz": "942081fc2789dc0cd596b8e33d8943b0f38a1ad2a588fbf20f23fe099f84d3ed",
    "TA_ts_3.npz": "7285d471e88bc2ce67d0ae30a9b93d154c0dcf6652e22bd34ad5482f476ba450",
    "TA_ts_4.npz": "c239f407a1c4379118a77c75c99c723f38c4d4afe7f7585ae7d0f84f3590b8cf",
    "TA_ts_5.npz": "f88f7bb553da47002327bf05719e1402582112a36575ce8041fb6095431dd0dc",
}
# The number of each aspect's files, in the paper's order. Number 0 is the overall rating.
ASPECT_FILES = {"value": 1, "rooms": 3, "location": 4, "cleanliness": 5, "service": 2}
SHAPE = {"user": 5_132, "hotel": 7_205}  # of the files' matrices


def load_tripadvisor() -> Ratings:
    from scipy.sparse import load_npz

    needed = "TA_tr_0.npz to TA_tr_5.npz and TA_ts_0.npz to TA_ts_5.npz"
    paths = {name: find_file("tripadvisor", name, URL, checksum, needed) for name, checksum in CHECKSUMS.items()}
    matrices = [
        (load_npz(paths[f"TA_tr_{number}.npz"]) + load_npz(paths[f"TA_ts_{number}.npz"])).tocsr()
        for number in (0, *ASPECT_FILES.values())
    ]
    accounts, hotels = (index.astype(np.int64) for index in matrices[0].sorted_indices().nonzero())
    stars = np.column_stack([np.ravel(matrix[accounts, hotels]) for matrix in matrices]).astype(np.float64)

    # Left apart, one account of a reviewer would give away the scored ratings of another.
    reviews = np.ravel_multi_index((hotels, *stars.astype(np.int64).T), (hotels.max() + 1, *[6] * len(matrices)))
    people = merge_aliases(accounts, reviews)[accounts]
    # Rows are in account order, so the first row of a pair is the lowest id's.
    _, kept = np.unique(people * (hotels.max() + 1) + hotels, return_index=True)
    user_ids, users = np.unique(people[kept], return_inverse=True)
    item_ids, items = np.unique(hotels[kept], return_inverse=True)
    n_accounts = len(np.unique(accounts))
    return Ratings(
        name="tripadvisor",
        users=users,
        items=items,
        overall=stars[kept, 0],
        aspects=np.where(stars[kept, 1:] > 0, stars[kept, 1:], np.nan),
        user_ids=tuple(_opaque_id("user", number) for number in user_ids),
        item_ids=tuple(_opaque_id("hotel", number) for number in item_ids),
        objectives=tuple(ASPECT_FILES),
        notes=(
            "source: Park, Yoo and Shin (WWW 2025); not the exact table of the MOU-UCB paper",
            f"read: {len(stars):,} ratings by {n_accounts:,} accounts",
            f"dropped: {len(stars) - len(kept):,} ratings that repeat once "
            f"{n_accounts - len(user_ids):,} duplicate accounts are merged",
        ),
    )


def tripadvisor_numbers() -> dict[str, int]:
    """The way back from the ids of `data="tripadvisor"` to the source's files, for analysis and never for an agent.

    :return: each user's id with its row, and each hotel's id with its column
    """
    return {_opaque_id(side, number): number for side, count in SHAPE.items() for number in range(count)}


def _opaque_id(side: str, number: int) -> str:
    """The source numbered hotels reviewer by reviewer, so its numbers tell who rated what."""
    return f"{side}-{hashlib.sha256(f'{side} {number}'.encode()).hexdigest()[:8]}"
