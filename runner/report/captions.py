"""What a caption says of the data. It marks simulated data once, and all that is modelled once."""

import re
from collections.abc import Iterable, Sequence

from mocrb.runner.sweep.result import Sweep
from mocrb.text import printable


def subject(sweep: Sweep) -> str:
    """The environment, its data and its varied options."""
    setup, varied = sweep.setting.setup, sweep.setting.varied
    data = varied.get("data", setup.table and setup.table.name)
    if setup.nature == "simulated":
        data = "SIMULATED data" + ("" if data in (None, "simulated") else f" {str(data).removeprefix('simulated ')}")
    options = (f"{name}={value}" for name, value in varied.items() if name not in ("env", "data"))
    return printable(", ".join([sweep.description["env"] + (f" on {data}" if data else ""), *options]))


def condensed(sweeps: Sequence[Sweep], caveats: Iterable[str]) -> list[str]:
    """The caveats, for a caption that already says whether the data is simulated."""
    natures = {each.setting.setup.nature for each in sweeps}
    modelled, others = list[str](), list[str]()
    for sentence in (each for caveat in caveats for each in re.split(r"(?<=\.) (?=[A-Z])", caveat)):
        if found := re.match(r"(.)(.*) are MODELLED", sentence):
            modelled += re.split(", | and ", found[1].lower() + found[2])
        elif not ("simulated" in natures and re.fullmatch(r"\w+ are simulated reviews\.", sentence)):
            others.append(sentence)
    if modelled := list(dict.fromkeys(modelled or ["users"] * ("modelled users" in natures))):
        listed = " and ".join(filter(None, [", ".join(modelled[:-1]), modelled[-1]]))
        others.insert(0, f"{listed[0].upper()}{listed[1:]} are MODELLED.")
    return list(dict.fromkeys(others))
