"""Tables as users have them. The files in `INPUTS` are invented: most spell `base.csv` in some other way."""

from pathlib import Path

import numpy as np
import pandas as pd

from mocrb.ratings import load_ratings

INPUTS = Path(__file__).parent / "ratings" / "reading" / "inputs"
ORDINARY = INPUTS / "ordinary"  # in the forms of published tables; most have the counts of its own `base.csv`
CLEAN = """user,item,overall,food,view,date
007,a,5,4.5,5,2024-01-13
7,a,2,,1,2024-02-01
7,b #1,3,3,4,2024-03-20
007,a,1,1,2,2023-12-25
Na,b #1,4,5,3.5,2024-01-02
"""


def read(tmp_path, text, name="t.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_ratings(tmp_path / name, **options)


def believable(n=600, top=5, seed=0):
    rng = np.random.default_rng(seed)
    quality = rng.random(n)
    stars = {
        name: np.ceil(top * (quality + rng.normal(0, 0.15, n))).clip(1, top) for name in ("overall", "food", "view")
    }
    return pd.DataFrame({"user": np.arange(n) // 12, "item": np.arange(n) % 20} | stars)


def base():
    return pd.read_csv(INPUTS / "base.csv")


def counts(ratings):
    return len(ratings), len(ratings.user_ids), len(ratings.item_ids)
