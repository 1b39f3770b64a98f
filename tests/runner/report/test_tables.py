import pytest

from mocrb.runner.report.tables import Table


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a_1 & 5% #$", r"a\_1 \& 5\% \#\$"),
        ("[1]*", "{[}1]{*}"),
        ("^^5c~<|>", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}\textless{}\textbar{}\textgreater{}"),
        ("--a\n", r"-{}-a\textbackslash{}n"),
        ("\N{GREEK SMALL LETTER LAMDA}価", r"$\lambda$\mocrbletter{価}{4FA1}"),
    ],
)
def test_text_stays_text_in_latex(name, latex):
    lines = Table([["agent", "x"], [name, "-1.0 ± 0.5"]], caption=name, bold={(1, 1)}).latex("tab:a").splitlines()
    assert (
        latex + r" & \textbf{$-$1.0 $\pm$ 0.5} \\" in lines
        and rf"\caption{{{latex}}}\label{{tab:a}}\smallskip" in lines
    )
    assert lines[0].startswith(r"\providecommand{\mocrbletter}") == ("価" in name)
