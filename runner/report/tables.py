"""Tables, figures and text in general, as Markdown or LaTeX. Users' text stays text in each."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from mocrb.text import printable

_LATEX = {each: f"\\{each}" for each in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "[": "{[}",  # these two would be read as options of the line break before them
    "*": "{*}",
    "±": r"$\pm$",
}
# A letter that the document cannot set, as pdfLaTeX cannot Chinese, shows its code instead of stopping the build.
_LETTER_MACRO = (
    r"\providecommand{\mocrbletter}[2]"
    r"{\ifdefined\Umathchar#1\else\ifcsname u8:\detokenize{#1}\endcsname#1\else{[U+#2]}\fi\fi}"
)


@dataclass
class Table:
    rows: list[list[str]]  # the first is the header; below it, all but the first column are numbers
    caption: str = ""
    bold: set[tuple[int, int]] = field(default_factory=set)  # by row and column
    apart: int = 0  # the last rows, which take no part in the contest

    def markdown(self) -> str:
        lines = [
            "| " + " | ".join(f"**{cell}**" if (r, c) in self.bold else cell for c, cell in enumerate(map(plain, row)))
            for r, row in enumerate(self.rows)
        ]
        rule = "|---|" + "---:|" * (len(self.rows[0]) - 1)
        return "\n".join([f"{lines[0]} |", rule, *(f"{each} |" for each in lines[1:])])

    def latex(self, label: str) -> str:
        """A float that needs `booktabs` alone."""

        def cell(r: int, c: int) -> str:
            text = _latex(self.rows[r][c])
            text = re.sub("^-", "$-$", text) if r and c else text
            return rf"\textbf{{{text}}}" if (r, c) in self.bold else text

        lines = []
        for r, row in enumerate(self.rows):
            lines += [r"\midrule"] * (r in (1, len(self.rows) - self.apart))
            lines.append(" & ".join(cell(r, c) for c in range(len(row))) + r" \\")
        body = [
            rf"\caption{{{_latex(self.caption)}}}\label{{{label}}}\smallskip",
            rf"\begin{{tabular}}{{l{'r' * (len(self.rows[0]) - 1)}}}",
        ]
        body += [r"\toprule", *lines, r"\bottomrule", r"\end{tabular}"]
        return _float("table*", [r"\centering\footnotesize", *body])


def latex_figure(file: str, caption: str, label: str) -> str:
    """A float that needs `graphicx` alone."""
    picture = rf"\centering\includegraphics[width=\linewidth]{{{file}}}"
    return _float("figure", [picture, rf"\caption{{{_latex(caption)}}}\label{{{label}}}"])


def plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", printable(" ".join(text.split())))


def code(lines: Iterable[str]) -> str:
    """A block of Markdown."""
    return "\n".join("    " + line for line in map(printable, lines))


def _float(kind: str, body: list[str]) -> str:
    macro = [_LETTER_MACRO] * any(r"\mocrbletter" in each for each in body)
    return "\n".join([*macro, rf"\begin{{{kind}}}", *body, rf"\end{{{kind}}}", ""])


def _latex(text: str) -> str:
    letters = "".join(map(_latex_letter, unicodedata.normalize("NFC", printable(text))))
    return re.sub(r"([-',])(?=\1)", r"\1{}", letters)  # two in a row would be joined


def _latex_letter(letter: str) -> str:
    if letter in _LATEX or letter.isascii():
        return _LATEX.get(letter, letter)
    name = unicodedata.name(letter, "")
    if re.fullmatch("GREEK SMALL LETTER (?!OMICRON)[A-Z]+", name) and 0x3B1 <= ord(letter) <= 0x3C9:
        return "$\\" + name.split()[-1].lower().replace("lamda", "lambda") + "$"
    if re.search("OGONEK|STROKE|THORN|ETH$|ENG$|ANGLE QUOTATION|LOW-9", name):  # the default font encoding lacks them
        return rf"{{\fontencoding{{T1}}\selectfont\mocrbletter{{{letter}}}{{{ord(letter):04X}}}}}"
    return rf"\mocrbletter{{{letter}}}{{{ord(letter):04X}}}"
