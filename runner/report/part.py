"""What a report says of one setting."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from mocrb.runner.intervals import Estimate, texts
from mocrb.runner.report import captions, columns
from mocrb.runner.report.columns import Column
from mocrb.runner.report.differences import Differences, estimate, known_means
from mocrb.runner.report.tables import Table
from mocrb.runner.sweep.result import Sweep
from mocrb.runner.sweep.sweep_folder import TUNING_FOLDER
from mocrb.runner.sweep.tuning import has_scores, searched
from mocrb.text import printable

BOLD = "Bold: the best agent, and those that a paired t-test with Holm's correction does not tell from it at 5%."


class Part:
    def __init__(self, sweep: Sweep, differences: Differences) -> None:
        self.sweep, self.differences, self.setup = sweep, differences, sweep.setting.setup
        self.description, self.options = sweep.description, sweep.description["env_options"]
        self.world: Any = self.setup.world
        self.is_panel = bool(self.world and self.world.replays_people)
        self.is_replay = bool(self.world and self.world.replays_ratings)
        self.has_episodes = bool(self.world and self.world.returns)
        self.data = printable(self.description["data"])
        self.title = captions.subject(sweep)
        leading = columns.leading(sweep.headline)
        self.headline = leading[0]
        main = list(dict.fromkeys([self.headline, columns.CTR, columns.MRR, columns.P_AT_1]))
        if self.is_replay:
            main += [columns.SHARE_FOUND] * (not self.options["repeat_clicks"])
        else:
            main += [columns.REGRET, columns.COSINE]
        size = self.options["slate_size"]
        groups = {"results": main, "objectives": [columns.EXPECTED_UTILITY], "ndcg": columns.at_cutoffs("ndcg", size)}
        groups |= {"precision": columns.at_cutoffs("p", size), "recall": columns.at_cutoffs("r", size)}
        groups |= {"others": columns.OTHERS, "pareto": columns.PARETO}
        groups = {"results": leading} if self.is_panel else groups
        if self.has_episodes:
            main = [columns.EPISODE_RETURN, columns.EPISODE_LENGTH, columns.CTR]
            groups = {"results": main, "objectives": columns.vector_return(self.world.returns)}
        # A metric that needs a truth which the environment does not give is left out.
        known = {name: [e for e in group if known_means(sweep.agents, e.metric)] for name, group in groups.items()}
        self.columns = {name: group for name, group in known.items() if group}

    @property
    def seeds(self) -> str:
        """How many the means are over."""
        least, *_, most = sorted([len(runs) for runs in self.sweep.agents.values()] * 2)
        return f"{least} seed{'s' * (least > 1)}" if least == most else f"{least} to {most} seeds"

    @property
    def intervals(self) -> str:
        return "95% intervals" + " over people" * self.is_panel

    @property
    def pairing(self) -> str:
        return "person by person" if self.is_panel else "seed by seed"

    def caveats(self, label: str) -> list[str]:
        """What must stand beside an agent's numbers: the world's caveats, and those of scoring a saved agent."""
        agents = {self.sweep.label(key): each for key, each in self.description["agents"].items()}
        if not (agent := agents.get(label, {})).get("state"):
            return self.description["caveats"]
        if self.is_replay or self.is_panel:
            scored = "choices" if self.is_panel else "ratings"
            saved = f"IN-SAMPLE: learning is off, but the agent was trained on the {scored} that score it."
        elif agent.get("training_seed") in (None, *self.sweep.results[label]):
            saved = "Learning is off. The seed of its training is IN-SAMPLE: it repeats those visits and their noise."
        elif self.has_episodes:
            saved = "Learning is off. The guests are new; the items are those of training."
        else:
            saved = "Learning is off. The visits and their noise are new; the users and items are those of training."
        return [*self.description["caveats"], f"{label}: {saved}"]

    def tuning(self) -> Iterator[tuple[str, bool, str]]:
        """Each agent's label, whether it was tuned, and the settings that were or the reason why not."""
        folder = self.sweep.folder / TUNING_FOLDER
        for key, agent in self.description["agents"].items():
            if (label := self.sweep.label(key)) not in self.sweep.agents:
                continue
            if has_scores(key, folder):
                yield label, True, ", ".join(searched(key, folder))
            elif agent.get("state"):
                yield label, False, "a saved agent"
            elif searched(key, folder):
                yield label, False, "all its tries failed"
            elif not self.description["tune"]:
                yield label, False, "tuning was not asked for"
            elif agent["chosen"]:
                yield label, False, "its settings were given, or have no search range"
            else:
                yield label, False, "no search range"

    @property
    def all_caveats(self) -> list[str]:
        return list(dict.fromkeys(each for label in self.sweep.agents for each in self.caveats(label)))

    @property
    def short_caveats(self) -> list[str]:
        """To stand with `title`."""
        return captions.condensed([self.sweep], self.all_caveats)

    def caption(self, *sentences: str) -> str:
        return " ".join([f"{self.title}:", *sentences, *self.short_caveats])

    @property
    def method(self) -> str:
        facts = [f"{self.options['trials']:,} trials", f"lists of {self.options['slate_size']}"]
        if self.has_episodes:
            facts.append("and the episodes that ended within those trials")
            facts += ["no hotel is booked twice"] * (not self.options["repeat_clicks"])
        elif self.world and not (self.is_panel and self.options["click_model"] == "independent"):
            facts.append(f"{self.options['click_model']} clicks")
            facts.append("clicks may repeat" if self.options["repeat_clicks"] else "discovery: a click counts once")
        if self.setup.delay:
            facts.append(f"feedback {self.setup.delay:,} trials late")
        if self.setup.randomise:
            facts.append(f"{100 * self.setup.randomise:g}% of the agents' lists drawn at random")
        return f"{', '.join(facts)}. Means over {self.seeds}, with {self.intervals} (Student's t)."

    @property
    def what_seeds_vary(self) -> str:
        if not self.world:
            return "Each seed is given to the environment's `reset` and to the agent."
        if self.is_panel:
            return "Seeds only reorder the same people, so intervals and tests take the people as the sample."
        drawn = "guests, their visits" if self.has_episodes else "order of visits, the click model's draws"
        visits = f"Seeds vary the {drawn} and the agent, "
        if self.setup.vary_world:
            return visits + "and the world too" + (", though not the table behind it." if self.setup.table else ".")
        fixed = "ratings" if self.is_replay else f"world, with its {'users and ' * (not self.has_episodes)}items"
        return visits + f"not the {fixed}: the intervals say nothing of other data."

    def notes(self, name: str) -> list[str]:
        """What must stand beside that table."""
        return [columns.PARETO_NOTE] * (name == "pareto")

    def table(self, name: str) -> Table:
        """If agents have different numbers of seeds, each row says how many."""
        shown = self.columns[name]
        contest = all(each.sign for each in shown)  # without one, no agent leads and the best lists bound nothing
        results = self.sweep.results if contest else self.sweep.agents
        uneven = len({len(runs) for runs in results.values()}) > 1
        cells = [texts([estimate(runs, each.metric) for runs in results.values()], each.digits) for each in shown]
        rows = [["agent", *(each.heading for each in shown), *["seeds"] * uneven]] + [
            [label, *row, *[str(len(runs))] * uneven]
            for (label, runs), *row in zip(results.items(), *cells, strict=True)
        ]
        bold = {
            (1 + list(results).index(label), place)
            for place, each in enumerate(shown, start=1)
            if contest
            for label in self.differences.leaders(self.sweep, each.metric, each.sign)
        }
        caption = self.caption(self.method, *self.notes(name), *[BOLD] * bool(bold))
        return Table(rows, caption, bold, apart=len(results) - len(self.sweep.agents))

    def table_of_differences(self) -> Table | None:
        def cells(column: Column) -> list[str]:
            found = [self.differences.between(self.sweep, label, first, column.metric) for label in rest]
            numbers = texts([Estimate(each.mean, each.margin_95) for each in found], column.digits, "+")
            return [n + " (tie)" * (e.p_holm >= 0 and not e.is_real) for n, e in zip(numbers, found, strict=True)]

        (first, *rest), shown = self.sweep.agents, self.columns["results"]
        rows = [list(row) for row in zip(rest, *map(cells, shown), strict=True)]
        tie = "A tie is a difference that is not significant at 5% after Holm's correction."
        caption = self.caption(f"each agent minus {first}, {self.pairing}.", self.method, tie)
        return Table([["agent", *(each.heading for each in shown)], *rows], caption) if rest else None

    def facts(self, taken: Sequence[str] = ()) -> dict[str, Any]:
        """Its options, as columns of a CSV file beside those that are `taken`."""
        table = self.setup.table.title if self.setup.table else self.data
        facts = self.options | {name: self.description[name] for name in ("delay", "randomise", "vary_world")}
        facts = {"env": self.description["env"]} | facts | {"data": table} | self.sweep.setting.varied
        facts = {name: json.dumps(each) if isinstance(each, list | dict) else each for name, each in facts.items()}
        return {f"env_{name}" if name in taken else name: each for name, each in facts.items()}

    def rows(self) -> Iterator[dict[str, Any]]:
        for label, runs in self.sweep.results.items():
            caveats = " ".join(self.caveats(label))
            for seed, run in runs.items():
                row = {"agent": label, "seed": seed, "settings": json.dumps(run.settings), "caveats": caveats}
                yield row | run.metrics | self.facts(taken=[*row, *run.metrics])

    def episode_rows(self) -> Iterator[list[Any]]:
        """Of `episodes.csv`, the header first."""
        parts = [each.metric for each in columns.vector_return(self.world.returns)]
        yield ["agent", "seed", "episode", "episode_return", "episode_length", *parts, "data"]
        for label, runs in self.sweep.results.items():
            for seed, run in runs.items():
                for number, (length, *returns) in enumerate(run.episodes.round(5).tolist()):
                    yield [label, seed, number, returns[0], int(length), *returns, self.data]
