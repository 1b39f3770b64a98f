"""The charts of a sweep in TensorBoard: their tags, and the layout of the tab that draws intervals.

TensorBoard sorts the groups of tags, capitals first, and opens the first two. A chart's title shows about 25 letters of
its tag. The Custom Scalars tab takes all after a tag's first parenthesis for the run's name, and then draws nothing.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mocrb.runner.report import columns
from mocrb.runner.sweep.result import Sweep, short_names
from mocrb.runner.tags import spelled_out
from mocrb.runner.tensorboard_log import at_a_glance
from mocrb.text import printable


class Band(NamedTuple):
    value: str
    lower: str
    upper: str


class Charts:
    def __init__(self, sweeps: Sequence[Sweep]) -> None:
        self.sweeps, self.names = sweeps, short_names(sweeps)

    def tag(self, sweep: Sweep, curve: str, group: str = "") -> str:
        """Every group's name says if the data is simulated or the users are modelled."""
        nature = sweep.setting.setup.nature
        if group or curve != sweep.headline:
            group, name = ", ".join(filter(None, [group or "details", nature])), spelled_out(curve)
        else:
            group = nature.partition(" ")[0].capitalize() or "Results"
            name = {"p_at_1": "P@1", "episode_return": "return"}.get(curve, curve)
        title = printable(f"{self.names[sweep]} {name}".strip())
        return f"{group}/{title}".replace("(", "[").replace(")", "]")

    def band(self, sweep: Sweep, curve: str) -> Band:
        lower, upper = (self.tag(sweep, f"{curve}, {end}", "intervals") for end in ("low", "high"))
        return Band(self.tag(sweep, curve), lower, upper)

    @property
    def headlines(self) -> dict[str, str]:
        """The title of each setting's first chart, by its tag."""
        return {self.tag(each, each.headline): self._title(each, each.headline) for each in self.sweeps}

    def leaderboard(self, page: str) -> str:
        """Its space puts it before the charts of the first group."""
        return f"{min(self.headlines).partition('/')[0]}/ leaderboard {page}".strip()

    def layout(self) -> Any:
        """For the Custom Scalars tab. Its own writer would need TensorFlow."""
        from tensorboard.compat.proto.summary_pb2 import Summary
        from tensorboard.plugins.custom_scalar import layout_pb2, metadata
        from tensorboard.util.tensor_util import make_tensor_proto

        layout = layout_pb2.Layout()
        with_regret = [e for e in self.sweeps if e.setting.setup.has_truth and "regret" in at_a_glance(e.description)]
        groups = {"Means": [(e, e.headline) for e in self.sweeps], "Regret": [(e, "regret") for e in with_regret]}
        for title, charts in groups.items():
            if charts:
                category = layout.category.add(title=f"{title}, with 95% intervals over seeds")
                for sweep, curve in charts:
                    chart = category.chart.add(title=self._title(sweep, curve))
                    chart.margin.series.add(**self.band(sweep, curve)._asdict())
        tensor, about = make_tensor_proto(layout.SerializeToString()), metadata.create_summary_metadata()
        return Summary(value=[Summary.Value(tag=metadata.CONFIG_SUMMARY_TAG, tensor=tensor, metadata=about)])

    def _title(self, sweep: Sweep, curve: str) -> str:
        title = ": ".join(filter(None, [self.names[sweep], columns.leading(curve)[0].heading]))
        return printable(title + (f" ({nature})" if (nature := sweep.setting.setup.nature) else ""))
