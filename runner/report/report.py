"""A sweep's results as CSV files, LaTeX tables, figures and a Markdown report."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mocrb.ratings import Ratings
from mocrb.runner.csv_files import write_csv
from mocrb.runner.intervals import span
from mocrb.runner.report import across
from mocrb.runner.report.clusters import cluster_users
from mocrb.runner.report.differences import Difference, Differences, known_means
from mocrb.runner.report.front import pareto_front
from mocrb.runner.report.part import BOLD, Part
from mocrb.runner.report.tables import Table, code, latex_figure, plain
from mocrb.runner.run_folder import file_name
from mocrb.runner.sweep.references import MEANINGS
from mocrb.runner.sweep.result import Sweep
from mocrb.runner.sweep.tuning import TUNING_SEEDS
from mocrb.runner.tensorboard_log import assignments
from mocrb.storage import write_text

if TYPE_CHECKING:
    from mocrb.runner.report.style import Style


class Report:
    def __init__(self, sweeps: Sequence[Sweep], out: Path) -> None:
        self.sweeps, self.out, self.differences = sweeps, out, Differences(sweeps)
        self.parts = [Part(each, self.differences) for each in sweeps if each.agents]
        self.varied = list(dict.fromkeys(name for each in sweeps for name in each.setting.varied))
        self.compares_settings = len(self.parts) > 1 and bool(across.everywhere(self.parts))

    @property
    def failures(self) -> list[str]:
        """Lines about the runs that failed this time."""
        lines = [f"failed: {each}" for sweep in self.sweeps for each in sweep.failures]
        return lines + [f"Each failed run's folder in {self.out} has an error.txt."] * bool(lines)

    def headlines(self) -> Iterator[tuple[list[str], Table]]:
        """The tables for a terminal, each with the lines above it."""
        for part in self.parts:
            yield (
                [f"{part.title}: means over {part.seeds}, with {part.intervals}", *part.short_caveats],
                part.table("results"),
            )
            yield from ((part.notes(e), part.table(e)) for e in ("objectives", "pareto") if e in part.columns)
        if self.compares_settings:
            yield from (([each.caption.replace(f" {BOLD}", "")], each) for each in self._summaries().values())

    def rows(self) -> list[dict[str, Any]]:
        """Of `results.csv`. What one setting lacks is None."""
        rows = [row for part in self.parts for row in part.rows()]
        metrics = (name for each in self.sweeps for runs in each.results.values() for name in runs[min(runs)].metrics)
        first = dict.fromkeys(["agent", "seed", *self.varied, *metrics])
        header = first | dict.fromkeys(name for row in rows for name in row if name not in ("settings", "caveats"))
        return [header | row for row in rows]

    def write(self) -> None:
        rows = self.rows()
        write_csv(self.out / "results.csv", [rows[0], *(row.values() for row in rows)])
        self._write_differences()
        sections = [*self._opening(), *self._across_settings()]
        clustered = set()
        for part in self.parts:
            figures = self._people if part.is_panel else self._episodes if part.has_episodes else self._figures
            sections += [*self._tables(part), *figures(part)]
            if part.is_replay and part.setup.table not in clustered:
                clustered.add(part.setup.table)
                sections += self._clusters(part)
            sections += self._provenance(part)
        write_text(self.out / "report.md", "\n\n".join(sections) + "\n")

    def _write_differences(self) -> None:
        header = ["agent", "minus", "metric", *Difference._fields]
        parts = {part.sweep: part for part in self.parts}
        facts = {sweep: part.facts(taken=header) for sweep, part in parts.items()}
        metrics = dict.fromkeys(e.metric for part in self.parts for group in part.columns.values() for e in group)
        rows = [
            dict(zip(header, (first, second, metric, *found), strict=True)) | facts[sweep]
            for metric in metrics
            for (sweep, first, second), found in self.differences.of(metric).items()
            if not math.isnan(found.mean)
        ]
        header += [f"env_{each}" if each in header else each for each in self.varied]
        write_csv(self.out / "differences.csv", [header, *(map(row.get, header) for row in rows)])

    def _opening(self) -> Iterable[str]:
        first = self.parts[0]
        yield f"# Evaluation in {len(self.sweeps)} settings" if self.varied else f"# Evaluation on {plain(first.data)}"
        yield from (f"**{plain(each)}**" for each in dict.fromkeys(e for p in self.parts for e in p.all_caveats))
        yield from self._tuning()
        if n_pairs := len(self.differences.of("ctr")):
            yield (
                f"{BOLD} The correction is for the {n_pairs:,} comparisons of each metric: every two agents"
                f"{', in every setting' * bool(self.varied)}. Intervals are not corrected. `differences.csv` has every "
                "pair with its p-values. Each table is in `tables/` as LaTeX, and each figure has a PDF beside it."
            )
        if failures := [line for each in self.sweeps for line in (*each.failures, *each.earlier_failures)]:
            yield "**These runs failed, and are left out:**"
            yield code(failures)

    def _tuning(self) -> Iterable[str]:
        budget, described = self.sweeps[0].description["tune"], self.sweeps[0].description["agents"]
        if not budget and not any(each.get("state") for each in described.values()):
            yield "No agent was tuned. Settings can change the order of the agents: compare with `--tune 30`."
            return
        places: dict[tuple[str, bool, str], list[str]] = defaultdict(list)
        for part in self.parts:
            for outcome in part.tuning():
                places[outcome].append(part.sweep.setting.name)
        agents: dict[bool, list[str]] = defaultdict(list)
        for (label, tuned, detail), names in places.items():
            where = f" in {' and in '.join(names)}" * (len(names) < len(self.parts))
            agents[tuned].append(plain(f"{label}{where} ({detail})"))
        if agents[True]:
            others = dict.fromkeys(e.setup.for_tuning.world.name for e in self.parts if e.is_panel)
            data = [*["the same data"] * (not all(e.is_panel for e in self.parts)), *(f"the panel {e}" for e in others)]
            yield (
                f"Tuned with {budget} tries{' per setting' * bool(self.varied)} on seeds "
                f"{' and '.join(map(str, TUNING_SEEDS))}: {'; '.join(agents[True])}. "
                f"Those seeds are not reported. Tuning used {plain(', and '.join(data))}."
            )
        if agents[False]:
            yield f"Not tuned: {'; '.join(agents[False])}."

    def _summaries(self) -> dict[str, Table]:
        tables = {"mean-ranks": across.mean_ranks(self.parts), "headlines": across.headlines(self.parts)}
        return {name: table for name, table in tables.items() if table}

    def _across_settings(self) -> Iterable[str]:
        from mocrb.runner.report import figures

        if not self.compares_settings:
            return
        yield "## Across the settings"
        for name, table in self._summaries().items():
            yield from (plain(table.caption), self._table(self.out, name, table))
        for option in self.varied:
            if not any(option in each.sweep.setting.varied for each in self.parts):  # all their runs failed
                continue
            for column in (trend := across.Trend(self.parts, option)).columns:
                name, table = file_name(f"{column.metric}-by-{option}"), trend.table(column)
                yield from (plain(table.caption), self._table(self.out, name, table))
                axis = column.heading + _note(across.nature(trend.parts))
                figures.plot_trend(
                    self.out / name, self.style, trend.values, trend.estimates(column.metric), option, axis
                )
                yield self._image(self.out / name, f"{column.heading} against {option}", table.caption)

    def _tables(self, part: Part) -> Iterable[str]:
        yield f"## {plain(part.title)}" if self.varied else "## Results"
        yield from (f"**{plain(each)}**" for each in part.short_caveats if self.varied)
        yield f"{part.method} {part.what_seeds_vary}"
        if part.world and part.world.oracles:
            meanings = (f"`{each}` {MEANINGS[each]}." for each in part.world.oracles)
            yield " ".join(["The last two rows know the ground truth.", *meanings])
        for name in part.columns:
            yield from (*part.notes(name), self._table(part.sweep.folder, name, part.table(name)))
        if table := part.table_of_differences():
            yield "### Paired differences"
            yield f"Each agent minus {plain(next(iter(part.sweep.agents)))}, {part.pairing}."
            yield self._table(part.sweep.folder, "differences", table)

    def _figures(self, part: Part) -> Iterable[str]:
        from mocrb.runner.report import figures

        folder, agents, results, note = (
            part.sweep.folder,
            part.sweep.agents,
            part.sweep.results,
            _note(part.setup.nature),
        )
        yield "### Figures"
        yield f"{plain(part.title)}. Bands and bars are 95% intervals."
        ctr = known_means(results, "ctr")
        in_reach = {e: runs for e, runs in results.items() if ctr[e] <= 2 * max(map(ctr.__getitem__, agents))}
        figures.plot_curves(folder / "ctr", self.style, in_reach, "ctr", f"CTR so far{note}")
        yield self._figure(part, "ctr", "CTR over trials")
        figures.plot_ranks(folder / "ranks", self.style, agents, part.options["slate_size"], f"clicks{note}")
        yield self._figure(part, "ranks", "Clicks per rank")
        for curve, axis in {"regret": "regret, in clicks", "cosine": "cosine with the true weights"}.items():
            if not part.is_replay and known_means(agents, curve):
                figures.plot_curves(folder / curve, self.style, agents, curve, axis + note.replace(" ", "\n", 1))
                yield self._figure(part, curve, f"The {axis.partition(',')[0]} over trials")
        if (world := part.world) and world.has_price and len(objectives := world.problem.objectives) > 1:
            front = pareto_front(world.mean_rewards(0), world.n_candidates, world.problem.slate_size)
            figures.plot_trade_offs(folder / "trade-offs", self.style, results, front, objectives, note)
            yield (
                f"The mean rewards shown in the second half of a run, to users who care most about the price and most "
                f"about {plain(objectives[front.objective])}, the objective most at odds with it. An agent that treats "
                "both alike is a point. The front is what lists of a visit's candidates can reach on average"
                + ", in the world of seed 0" * part.setup.vary_world
                + ". Only the ranks that users reached count, so a point can pass it"
                * (part.options["click_model"] == "cascade")
                + "."
            )
            yield self._figure(part, "trade-offs", "What each agent trades off")

    def _people(self, part: Part) -> Iterable[str]:
        from mocrb.runner.report import figures

        folder, agents, note = part.sweep.folder, part.sweep.agents, _note(part.setup.nature)
        people = {label: [run.people for run in runs.values() if run.people] for label, runs in agents.items()}
        yield "### Figures"
        yield (
            f"{plain(part.title)}. P@1 against the tasks that the agent has seen of a person, with 95% intervals "
            "over people. A person's later tasks also come later in the run, when more is known of everyone."
        )
        figures.plot_tasks_seen(folder / "tasks-seen", self.style, people, f"P@1{note}")
        yield self._figure(part, "tasks-seen", "P@1 against the tasks seen of a person")
        yield "P@1 over the run. These bands are over seeds, so they show only what the order of the people does."
        figures.plot_curves(folder / "p-at-1", self.style, agents, "p_at_1", f"P@1 so far{note}")
        yield self._figure(part, "p-at-1", "P@1 over trials")
        personal = [e for e, runs in people.items() if runs[0].weights.size and np.ptp(runs[0].weights, axis=0).any()]
        if personal:
            best = max(personal, key=known_means(agents, "p_at_1").__getitem__)
            yield (
                f"How the people differ, by {plain(best)}, the best agent that learns their weights. A weight "
                "is the utility of an attribute's whole range, at the end of the first seed. A box holds half of the "
                "people, and its whiskers nine tenths. Estimates from few tasks differ less than the people do."
            )
            weights, names = people[best][0].weights[people[best][0].tasks > 0], part.world.problem.objectives
            figures.plot_weights(folder / "weights", self.style, weights, names, f"learned weight{note}")
            yield self._figure(part, "weights", "The spread of each learned weight")

    def _episodes(self, part: Part) -> Iterable[str]:
        from mocrb.runner.report import figures

        folder, results, note = part.sweep.folder, part.sweep.results, _note(part.setup.nature)
        write_csv(folder / "episodes.csv", part.episode_rows())
        yield f"`{(folder / 'episodes.csv').relative_to(self.out).as_posix()}` has each episode of each run."
        if not known_means(results, "episode_return"):
            return
        yield "### Figures"
        yield f"{plain(part.title)}. A point is the mean over the last tenth of a run. Bands are 95% intervals."
        for metric, axis in {"episode_return": "episode return", "episode_length": "visits in an episode"}.items():
            path = folder / metric.replace("_", "-")
            figures.plot_curves(path, self.style, results, f"window_{metric}", axis + note)
            yield self._figure(part, path.name, f"The {axis} over trials")

    def _clusters(self, part: Part) -> Iterable[str]:
        from mocrb.runner.report import figures

        if not isinstance(ratings := part.setup.table, Ratings) or len(objectives := ratings.objectives) < 2:
            return
        clusters, folder = cluster_users(ratings), part.sweep.folder
        figures.plot_clusters(folder / "clusters", self.style, clusters, objectives, _note(part.setup.nature))
        yield "### Users by preferred aspect"
        yield (
            "A user prefers the aspect that correlates best with their overall rating on a random half of their "
            "ratings. Only the other half can show whether that preference is real. The lift is the aspect's "
            "correlation there among these users, minus among all others; its interval resamples users."
        )
        yield self._figure(part, "clusters", "Users by preferred aspect")
        columns = (objectives, clusters.sizes, clusters.other_half.diagonal(), clusters.lift, *clusters.lift_interval)
        rows = [
            [name, str(size), f"{own:.2f}", f"{lift:+.2f}", span(low, high, 2, "+")]
            for name, size, own, lift, low, high in zip(*columns, strict=True)
        ]
        header = ["preferred aspect", "users", "correlation", "lift", "95% interval"]
        yield self._table(folder, "clusters", Table([header, *rows], part.caption("users by preferred aspect.")))

    def _provenance(self, part: Part) -> Iterable[str]:
        description = part.description
        yield "### Data, settings and versions"
        if description["checksum"]:
            yield code([*description["summary"], f"checksum (SHA-256): {description['checksum']}"])
        lines = {description["env"]: part.options | {"delay": part.setup.delay}}
        lines |= {label: each for label, runs in part.sweep.agents.items() if (each := runs[min(runs)].settings)}
        lines |= {"labels": {e: key for key, e in description["labels"].items()}} if description["labels"] else {}
        lines["versions"] = description["versions"] | {"code": description["code"]}
        yield code(f"{name}: {assignments(each)}" for name, each in lines.items())

    @cached_property
    def style(self) -> Style:
        from mocrb.runner.report.style import Style

        keys = {each.label(key): key for each in self.sweeps for key in each.description["agents"]}
        names = [name for each in self.parts for name in each.setup.env.get_wrapper_attr("problem").objectives]
        return Style(keys, [*names, *self.varied, *(each.setting.name for each in self.sweeps)])

    def _table(self, folder: Path, name: str, table: Table) -> str:
        write_text(folder / "tables" / f"{name}.tex", table.latex(self._label("tab", folder / name)))
        return table.markdown()

    def _figure(self, part: Part, name: str, text: str) -> str:
        return self._image(part.sweep.folder / name, text, part.caption(f"{text}."))

    def _image(self, path: Path, text: str, caption: str) -> str:
        place = path.relative_to(self.out).as_posix()
        write_text(path.with_name(f"{path.name}.tex"), latex_figure(f"{place}.pdf", caption, self._label("fig", path)))
        return f"![{plain(text)}]({place}.png)"

    def _label(self, kind: str, path: Path) -> str:
        """From the sweep's folder, the setting's and the file's name, so that one paper can hold several sweeps."""
        names = file_name(self.out.resolve().name), *path.relative_to(self.out).parts[-2:]
        return ":".join([kind, *names]).replace(",", "+")  # cleveref splits labels at commas


def _note(nature: str) -> str:
    return f" ({nature})" if nature else ""
