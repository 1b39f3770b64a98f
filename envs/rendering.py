"""The last list, its clicks and its stars, as text or as an image."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mocrb import Feedback
from mocrb.envs.worlds.base import World
from mocrb.text import printable

STARS = 5


class Visit(NamedTuple):
    trial: int
    user: int
    slate: np.ndarray
    feedback: Feedback


def as_text(world: World, visit: Visit | None) -> str:
    title, rows = _table(world, visit)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows)
    return "\n".join([title, *lines]) + "\n"


def as_image(world: World, visit: Visit | None) -> np.ndarray:
    """(height, width, 3) uint8, of one size throughout an episode, as video needs."""
    from matplotlib import get_data_path
    from PIL import Image, ImageDraw, ImageFont

    title, rows = _table(world, visit)
    font = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 15)
    line, lefts = 32, np.cumsum([16, 48, 160, 96] + [112] * world.problem.n_objectives)
    image = Image.new("RGB", (int(lefts[-1]), line * (world.problem.slate_size + 2) + 16), "white")
    draw = ImageDraw.Draw(image)
    draw.text((16, 14), title, "black", font)
    for number, row in enumerate(rows, start=1):
        top = 8 + number * line
        if row[2] == "click":
            draw.rectangle((8, top + 1, image.width - 8, top + line - 1), "#e2f3e5")
        for cell, left, right in zip(row, lefts, lefts[1:], strict=False):
            colour = "#666666" if number == 1 else "#c47f00" if cell[:1] in "★☆" else "black"
            while font.getlength(cell) > right - left - 8:
                cell = cell[:-2] + "…"
            draw.text((int(left), top + 7), cell, colour, font)
    return np.array(image)


MODES: dict[str, Callable[[World, Visit | None], Any]] = {"ansi": as_text, "rgb_array": as_image}


def _table(world: World, visit: Visit | None) -> tuple[str, list[list[str]]]:
    problem = world.problem
    label = " (simulated users)" * world.simulated
    rows = [["rank", "item", "", *map(printable, problem.objectives)]]
    if visit is None:
        return f"no list shown yet{label}", rows
    for rank, (item, click, rewards, revealed, shown) in enumerate(zip(visit.slate, *visit.feedback, strict=True)):
        full = np.round(STARS * rewards).astype(int)
        stars = ["★" * n + "☆" * (STARS - n) if revealed else "" for n in full]
        outcome = "click" if click else "-" if shown else "not shown"
        rows.append([str(rank + 1), printable(problem.item_ids[item]), outcome, *stars])
    return f"trial {visit.trial}, user {printable(problem.user_ids[visit.user])}{label}", rows
