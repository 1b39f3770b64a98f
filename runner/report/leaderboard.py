"""Who leads in each setting, as a picture for TensorBoard's first screen.

That screen has room for two charts, and tells agents apart by seven colours. This names the leaders of any sweep.
"""

import io
from collections.abc import Sequence
from functools import cache

from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from mocrb.runner.intervals import texts
from mocrb.runner.report import columns
from mocrb.runner.report.differences import estimate, known_means
from mocrb.runner.report.style import fonts_for, with_codes
from mocrb.runner.sweep.result import Sweep
from mocrb.text import printable

WIDTH, HEIGHT = 319, 215  # pixels: the room on a card, since TensorBoard scales pictures coarsely
LINE, N_LINES = 13, 16
_INK, _FAINT, _LEADER, _OTHERS = "#212121", "#616161", "#ffcc80", "#e8eaed"


def draw(sweeps: Sequence[Sweep], names: Sequence[str]) -> bytes:
    """A PNG with a block for each setting, in which as many agents as fit stand in order."""
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    pen, lines = ImageDraw.Draw(image), N_LINES // len(sweeps)
    for number, (sweep, name) in enumerate(zip(sweeps, names, strict=True)):
        top, column = number * HEIGHT // len(sweeps), columns.leading(sweep.headline)[0]
        taken = _write_right(pen, top, sweep.setting.setup.nature, _FAINT)
        _write(pen, top, ": ".join(filter(None, [name, column.heading])), WIDTH - taken, bold=True)
        if not (rows := standings(sweep)[: lines - 1]):
            _write(pen, top + LINE, "no result yet", WIDTH)
        for place, (label, mean, text) in enumerate(rows, start=1):
            y, leads = top + place * LINE, mean == rows[0][1]
            length = (WIDTH - 1) * mean / rows[0][1] if mean > 0 else 0
            pen.rectangle((0, y, length, y + LINE - 1), _LEADER if leads else _OTHERS)
            _write(pen, y, label, WIDTH - _write_right(pen, y, text, _INK), bold=leads)
    image.save(png := io.BytesIO(), "png")
    return png.getvalue()


def standings(sweep: Sweep) -> list[tuple[str, float, str]]:
    """Each agent's label, its mean of the headline and that as text, the highest first."""
    means = known_means(agents := sweep.agents, sweep.headline)
    labels = sorted(means, key=lambda label: -means[label])
    estimates = [estimate(agents[label], sweep.headline) for label in labels]
    numbers = texts(estimates, columns.leading(sweep.headline)[0].digits)
    return [(label, means[label], text) for label, text in zip(labels, numbers, strict=True)]


def _write(pen: ImageDraw.ImageDraw, y: int, text: str, room: float, bold: bool = False) -> None:
    """Cut in the middle if it is too long: names often differ at their ends."""
    families, missing = fonts_for(frozenset(text := printable(text)))
    font, shown = _font(families[-1], bold), (text := with_codes(text, missing))
    kept = min(len(text), WIDTH // 4) // 2
    while kept > 1 and font.getlength(shown) > room - 12:
        shown, kept = f"{text[:kept]}…{text[-kept:]}", kept - 1
    pen.text((3, y - 1), shown, _INK, font)


def _write_right(pen: ImageDraw.ImageDraw, y: int, text: str, colour: str) -> float:
    """Returns its width."""
    pen.text((WIDTH - 3, y - 1), text, colour, font := _font("DejaVu Sans", False), anchor="ra")
    return font.getlength(text)


@cache
def _font(family: str, bold: bool) -> ImageFont.FreeTypeFont:
    path = font_manager.findfont(font_manager.FontProperties(family=[family], weight="bold" if bold else "normal"))
    return ImageFont.truetype(str(path), 11, layout_engine=ImageFont.Layout.BASIC)
