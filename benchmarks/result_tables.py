"""Print the docs' tables from the sweeps that this code has made: `python -m benchmarks.result_tables`.

Each puts a sweep's settings side by side. Its report.md has the other metrics, the differences and the figures.
"""

import pandas as pd

from benchmarks.experiments import OUT
from benchmarks.timing import table
from mocrb.runner.intervals import Estimate
from mocrb.runner.sweep.references import REFERENCES


def by_setting(results: pd.DataFrame, metric: str) -> dict[str, pd.DataFrame]:
    """For each setting, seeds x agents. The options that vary stand between `seed` and `ctr`."""
    varied = results.loc[:, "seed":"ctr"].iloc[:, 1:-1]
    names = [", ".join(f"{k}={v}" for k, v in row.items() if pd.notna(v)) for _, row in varied.iterrows()]
    groups = results.groupby(pd.Series(names), sort=False)
    return {name: rows.pivot(index="seed", columns="agent", values=metric) for name, rows in groups}


def side_by_side(name: str, results: pd.DataFrame, metric: str, digits: int) -> None:
    settings, agents = by_setting(results, metric), results["agent"].unique().tolist()
    rows = [[agent, *(Estimate.of(each[agent]).text(digits) for each in settings.values())] for agent in agents]
    if "collaborative" in agents and len(set(agents) - set(REFERENCES)) > 1:
        rows.append(["collaborative / the best other", *(against_the_best(e, metric) for e in settings.values())])
    table(f"{name}: {metric}", ["", *(each or metric for each in settings)], rows)


def against_the_best(values: pd.DataFrame, metric: str) -> str:
    others = values.drop(columns=["collaborative", *REFERENCES], errors="ignore").mean()
    best = others.idxmin() if metric == "regret" else others.idxmax()
    return f"{Estimate.of(values['collaborative'] / values[best]).text(2)} ({best})"


def changes(results: pd.DataFrame) -> None:
    """Each ablation's CTR beside the whole agent's, seed by seed."""
    settings = by_setting(results, "ctr")
    percents = [100 * (each.div(each["collaborative"], axis=0) - 1) for each in settings.values()]
    variants = [each for each in results["agent"].unique() if each not in ("collaborative", *REFERENCES)]
    rows = ([name, *(Estimate.of(each[name]).text(1) for each in percents)] for name in variants)
    table("ablations: the change of CTR, %", ["", *settings], rows)


if __name__ == "__main__":
    for path in sorted(OUT.glob("**/results.csv")):
        results, name = pd.read_csv(path), str(path.parent.relative_to(OUT))
        if "choices" in name or "retention" in name:  # these have other metrics, and commands of their own
            continue
        side_by_side(name, results, "ctr", 4)
        if name == "ablations":
            changes(results)
        if name in ("replay", "suite/replay", "list-lengths") or name.startswith("mou-ucb"):
            side_by_side(name, results, "p_at_1", 3)
            side_by_side(name, results, "mrr", 3)
        if results["expected_utility"].notna().any():  # a modelled world
            side_by_side(name, results, "regret", 0)
        if name.startswith("long"):
            side_by_side(name, results, "regret_exponent", 2)
