import subprocess
import sys

import numpy as np
import pytest
import scipy.optimize
import scipy.special

from mocrb import InputError
from mocrb.ratings import Panel, load_panel
from mocrb.ratings.sources.simulated_panel import simulate_panel


def fit_logit(values, chosen):
    """For (tasks, alternatives, attributes) values."""

    def loss(weights):
        logs = scipy.special.log_softmax(values @ weights, axis=1)
        return -logs[chosen].sum(), np.einsum("ta,tai->i", np.exp(logs) - chosen, values)

    return scipy.optimize.minimize(loss, np.zeros(values.shape[2]), jac=True).x


def by_task(panel):
    shape = len(panel), panel.most_alternatives
    return panel.values.reshape(*shape, -1), panel.chosen.reshape(shape)


@pytest.mark.parametrize(
    ("name", "sizes", "credit"),
    [
        ("camera", (332, 5312, 5, 10, 0), "Allenby, Brazell"),
        ("electricity", (361, 4308, 4, 6, 0), "Huber"),
        ("cars_us", (384, 5760, 3, 16, 0), "Helveston"),
        ("yogurt", (100, 2412, 4, 2, 4), "Jain"),
        ("margarine", (516, 4470, 10, 1, 10), "Allenby and Rossi"),
    ],
)
def test_a_published_panel_has_its_published_size(data_dir, name, sizes, credit):
    panel = load_panel(name)
    values, chosen = by_task(panel)
    assert (len(panel.user_ids), *values.shape, len(panel.item_ids)) == sizes
    assert (chosen.sum(axis=1) == 1).all() and "price" in panel.attributes and not panel.simulated
    assert credit in panel.notes[0] and "licence" in panel.notes[0]


def test_electricity_gives_the_textbook_logit(data_dir):
    weights = fit_logit(*by_task(load_panel("electricity")))
    assert weights == pytest.approx([-0.625, -0.108, 1.442, 0.996, -5.463, -5.840], abs=0.002)


def test_yogurt_has_the_published_market_shares(data_dir):
    panel = load_panel("yogurt")
    shares = dict(zip(panel.item_ids, (np.bincount(panel.items, panel.chosen) / len(panel)).round(2), strict=True))
    assert shares == {"yoplait": 0.34, "dannon": 0.40, "weight watchers": 0.23, "hiland": 0.03}


def test_simulated_people_dislike_price_and_distance_and_differ():
    panel = load_panel()
    values, chosen = by_task(panel)
    assert values.shape == (4500, 4, 6) and "SIMULATED" in panel.summary[0]
    assert np.sign(fit_logit(values, chosen)).tolist() == [-1, -1, 1, 1, 1, 1]
    # With one set of weights for all, what a person pays early would say nothing of what they pay later.
    extra = (values[chosen][:, 0] - values[..., 0].mean(axis=1)).reshape(300, 15)
    assert np.corrcoef(extra[:, :7].mean(axis=1), extra[:, 7:].mean(axis=1))[0, 1] > 0.4


def test_the_simulation_follows_its_sizes_and_seed():
    first, again, other = (simulate_panel(7, 3, 9, seed) for seed in (1, 1, 2))
    assert (len(first.user_ids), len(first), first.most_alternatives) == (7, 21, 9)
    assert first.checksum == again.checksum != other.checksum


def test_the_simulated_panel_needs_neither_pandas_nor_rdata():
    code = "import sys, mocrb.ratings; mocrb.ratings.load_panel(); print({'pandas', 'rdata'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_panel_is_returned_as_it_is_and_takes_no_options():
    assert load_panel(panel := simulate_panel(2)) is panel
    with pytest.raises(InputError, match="task_column applies to a table being read"):
        load_panel(panel, task_column="set")
    with pytest.raises(InputError, match="built-in panels are simulated, camera"):
        load_panel("cameras")


def test_of_identical_alternatives_the_chosen_one_has_no_fixed_place():
    tasks, chosen = np.repeat(np.arange(400), 2), np.tile([True, False], 400)
    panel = Panel.from_rows(np.zeros(800), tasks, np.ones((800, 1)), chosen, name="twins", attributes=("price",))
    assert 0.4 < panel.chosen[::2].mean() < 0.6 and (panel.chosen[::2] != panel.chosen[1::2]).all()
