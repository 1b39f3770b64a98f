"""The style of figures: a column wide, with no title, and each agent the same in all of them."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from mocrb.agents import AGENTS
from mocrb.runner.sweep.references import REFERENCES
from mocrb.runner.terminal import warn
from mocrb.storage import replacing
from mocrb.text import printable

WIDTH = 3.3  # inches: a column of the two-column conference styles
FONT = "DejaVu Sans"
# From the palettes of Okabe and Ito, and of Tol, which colour-blind readers can tell apart. The lists' lengths share
# no factor, so no two of the first 55 agents have both colour and dashes in common, nor, in grey, dashes and marker.
COLOURS: tuple[str, ...] = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#332288", "#56B4E9", "#AA4499")
COLOURS += ("#117733", "#CC6677", "#999933", "#882255", "#44AA99", "#D55E00")
DASHES = ((4, 1.5), (1, 1.2), (), (5, 1.2, 1, 1.2), (2.2, 2.2))
MARKERS = ("o", "s", "^", "v", "D", "P", "X", "<", ">", "*", "d")
_RC = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 7,
    "axes.linewidth": 0.6,
    "grid.alpha": 0.25,
    "grid.linewidth": 0.5,
}


class Style:
    def __init__(self, keys: dict[str, str], names: Iterable[str]) -> None:
        """`keys` are the agents', by label. `names` is all other text of users that figures will show.

        A built-in agent has one line style in every sweep. Its variants and other agents take the styles after those.
        """
        free, others = {name: number for number, name in enumerate(AGENTS)}, itertools.count(len(AGENTS))
        self.lines = {}
        for label in sorted(keys, key=lambda each: keys[each] not in AGENTS):
            name = keys[label].partition(",")[0]
            self.lines[label] = _line_style(free.pop(name) if name in free else next(others))
        for label, colour, marker in zip(REFERENCES, ("black", "0.5", "0.5", "black"), "oppo", strict=True):
            self.lines[label] = {"color": colour, "linestyle": (0, (12, 2)), "marker": marker, "ms": 3, "lw": 0.6}
        self.fonts, self.missing = fonts_for(frozenset(printable("".join([*keys, *names]))))
        if self.missing:
            warn(f"no installed font has {''.join(sorted(self.missing)[:5])}: figures show such letters by their codes")

    def text(self, name: str, width: int = 60, lines: int = 1) -> str:
        """Wrapped, and cut in the middle if it is too long: names often differ at their ends."""
        name = with_codes(printable(name), self.missing)
        width = max(width * len(name) // max(_breadth(name), 1), 2)
        if len(name) > (room := width * lines):
            name = f"{name[: room // 2]}…{name[len(name) - (room - 1) // 2 :]}"
        wrapped = textwrap.wrap(name, width)
        return "\n".join(
            wrapped if len(wrapped) <= lines else (name[n : n + width] for n in range(0, len(name), width))
        )

    @contextmanager
    def figure(self, path: Path, height: float = 2.2) -> Iterator[Figure]:
        """Saved as `path` with .png and with .pdf."""
        # Publishers ask for Type 42 fonts, but matplotlib can make a sound one only of TrueType, which CJK seldom is.
        fonts = {"font.family": self.fonts, "pdf.fonttype": 42 if self.fonts == [FONT] else 3}
        with mpl.rc_context(_RC | fonts):  # type: ignore[arg-type]
            yield (figure := Figure(figsize=(WIDTH, height), dpi=220, layout="constrained"))
            for kind, about in (("png", None), ("pdf", {"CreationDate": None})):
                with replacing(path.with_name(f"{path.name}.{kind}")) as file:
                    figure.savefig(file, format=kind, metadata=about)
                figure.set_layout_engine("none")  # the first has laid it out

    def legend(self, figure: Any, entries: Sequence[tuple[Any, str]]) -> None:
        """Below the axes, which keep their size. It reads down each column."""
        labels = [self.text(label, 46, lines=2) for _, label in entries]
        n_columns = 2 if max(map(_breadth, labels), default=0) <= 22 else 1
        n_lines = -(-sum(each.count("\n") + 1 for each in labels) // n_columns)
        figure.set_figheight(figure.get_figheight() + 0.125 * n_lines)
        place = {"loc": "outside lower center", "ncols": n_columns, "frameon": False, "borderpad": 0}
        spacing = {"handlelength": 3.2, "handletextpad": 0.5, "columnspacing": 1, "labelspacing": 0.3}
        legend = figure.legend([each for each, _ in entries], ["-"] * len(labels), fontsize=6.5, **place, **spacing)
        for text, label in zip(legend.get_texts(), labels, strict=True):  # one that starts with _ would be dropped
            text.set_text(label)


def with_codes(text: str, missing: set[str]) -> str:
    return "".join(ascii(each)[1:-1] if each in missing else each for each in text)


def _line_style(number: int) -> dict[str, Any]:
    dashes, marker = DASHES[number % len(DASHES)], MARKERS[number % len(MARKERS)]
    line = {"color": COLOURS[number % len(COLOURS)], "linestyle": (0, dashes) if dashes else "-", "marker": marker}
    # A solid line lies below the others, which leave gaps to see it through.
    return line | {"ms": 4.5 if marker == "*" else 3.2, "mew": 0.6, "lw": 1.0, "zorder": 3 if dashes else 2.5}


def _breadth(text: str) -> int:
    """In Latin letters."""
    return sum(2 if each >= "\u2e80" else 1 for each in text)


@cache
def fonts_for(letters: frozenset[str]) -> tuple[list[str], set[str]]:
    """The families that between them have these letters, and the letters that none has."""

    def lacking(path: str, wanted: Iterable[str]) -> set[str]:
        font = FT2Font(path)
        return {each for each in wanted if not font.get_char_index(ord(each))}

    families, missing = [FONT], lacking(font_manager.findfont(FONT), letters)
    paths = font_manager.findSystemFonts() if missing else []  # matplotlib's own list may be older than a font
    for path in sorted(paths, key=lambda each: ("regular" not in each.lower(), "sans" not in each.lower(), each)):
        with suppress(OSError, RuntimeError):  # a font that it cannot draw, such as one of bitmaps
            if missing and "lastresort" not in path.lower() and (left := lacking(path, missing)) != missing:
                font_manager.fontManager.addfont(path)
                families, missing = [*families, FT2Font(path).family_name], left
    return families, missing
