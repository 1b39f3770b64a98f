"""The mixed logit, against numerical integration, SciPy's optimiser, and people whose weights are known."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from helpers import CHOICE_ID, TRADEOFF_ID, play, same_state, small_env
from scipy.optimize import minimize
from scipy.special import expit, softmax

from mocrb import InputError
from mocrb.agents import make_agent
from mocrb.agents.collaborative.choices import mixed_logit
from mocrb.agents.collaborative.choices.basis import FIRST_ATTRIBUTE, NO_KNOT, Basis, design
from mocrb.agents.collaborative.choices.likelihood import add_evidence, normal_points, probabilities
from mocrb.agents.collaborative.choices.population import PRIOR_USERS, Population
from mocrb.agents.estimators.choice_log import CLICKED, LEFT_OUT, PASSED_OVER
from mocrb.agents.estimators.gaussian import Evidence, Gaussian
from mocrb.ratings import Panel
from mocrb.ratings.sources.simulated_panel import simulate_panel
from mocrb.runner import metrics, run

BASIS = Basis.of([(FIRST_ATTRIBUTE, 0, NO_KNOT), (FIRST_ATTRIBUTE + 1, 0, NO_KNOT)])
VALUES = np.pad([[0.3, 1.0], [1.2, -0.5], [-0.7, 0.2]], ((0, 0), (FIRST_ATTRIBUTE, 0)))
WEIGHTS = Gaussian(np.array([-0.5, 0.8, 0.1]), np.array([[0.3, 0.0, 0.1], [0.0, 0.6, -0.2], [0.1, -0.2, 0.5]]))
DRAWS = np.random.default_rng(0).multivariate_normal(*WEIGHTS, 100_000)


def chances(weights):
    """(draws, 3) of being chosen."""
    return expit(-weights[:, :1]) * softmax(weights[:, 1:] @ VALUES[:, FIRST_ATTRIBUTE:].T, axis=1)


@pytest.mark.parametrize("n_tasks", [0, 1, 1e6])
def test_posteriors_are_those_of_numpy_even_where_features_are_collinear(n_tasks):
    rng = np.random.default_rng(0)
    roots, prior = rng.normal(size=(4, 30, 12)), Evidence(rng.normal(size=30), np.eye(30) / 25)
    users = Evidence(n_tasks * roots.sum(axis=2), n_tasks * roots @ roots.mT)
    mean, covariance = users.posteriors(prior)
    assert covariance == pytest.approx(np.linalg.inv(users.precision + prior.precision), abs=1e-5)
    right = np.linalg.solve(users.precision + prior.precision, (users.shift + prior.shift)[..., None])[..., 0]
    assert mean == pytest.approx(right, abs=1e-4)


def test_probabilities_are_means_over_the_posterior():
    exact = chances(DRAWS).mean(axis=0)
    own = Evidence(np.linalg.solve(WEIGHTS.covariance, WEIGHTS.mean), np.linalg.inv(WEIGHTS.covariance))
    assert probabilities(VALUES, BASIS, own, Evidence.none(3), normal_points(128)) == pytest.approx(exact, abs=0.005)
    assert np.abs(chances(WEIGHTS.mean[None])[0] - exact).max() > 0.015


@pytest.mark.parametrize(
    ("outcomes", "likelihood"),
    [
        ([PASSED_OVER, CLICKED, LEFT_OUT], lambda p: p[:, 1]),
        ([CLICKED, CLICKED, PASSED_OVER], lambda p: p[:, 0] * p[:, 1] / p.sum(axis=1)),
        ([LEFT_OUT, PASSED_OVER, LEFT_OUT], lambda p: 1 - p[:, 1]),
        ([PASSED_OVER] * 3, lambda p: 1 - p.sum(axis=1)),
    ],
)
def test_evidence_has_the_mean_gradient_of_the_log_likelihood(outcomes, likelihood):
    add_evidence(VALUES, np.array(outcomes, np.int8), BASIS, 1.0, WEIGHTS, normal_points(56), out := Evidence.none(3))

    def height(shift):
        return np.log(likelihood(chances(DRAWS + shift))).mean()

    steps = 0.01 * np.eye(3)
    gradient = [(height(step) - height(-step)) / 0.02 for step in steps]
    assert out.shift - out.precision @ WEIGHTS.mean == pytest.approx(gradient, abs=0.03)
    assert np.linalg.eigvalsh(out.precision).min() > -1e-9
    if CLICKED in outcomes:
        curvature = [(2 * height(0) - height(step) - height(-step)) / 1e-4 for step in steps]
        assert out.precision.diagonal() == pytest.approx(curvature, abs=0.03)


def test_the_population_converges_to_the_maximum_of_its_marginal_likelihood():
    rng, start = np.random.default_rng(0), Population.starting(BASIS)
    noise = rng.uniform(0.2, 3, (200, 3))[:, None] * np.eye(3)
    seen = rng.multivariate_normal(*WEIGHTS, 200) + np.matvec(np.sqrt(noise), rng.normal(size=(200, 3)))
    population, users = start, Evidence(np.matvec(np.linalg.inv(noise), seen), np.linalg.inv(noise))
    for _ in range(40):
        population = population.improved(start, users, np.ones(200))

    def loss(numbers):
        mean, root = numbers[:3], numbers[3:].reshape(3, 3)
        each, off = (covariance := root @ root.T) + noise, mean - start.mean
        of_users = np.linalg.slogdet(each)[1] + np.vecdot(seen - mean, np.matvec(np.linalg.inv(each), seen - mean))
        prior = np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, start.covariance))
        return of_users.sum() + PRIOR_USERS * prior + off @ np.linalg.solve(start.uncertainty, off)

    mean, root = np.split(minimize(loss, np.append(start.mean, np.eye(3))).x, [3])
    assert population.mean == pytest.approx(mean, abs=0.005)
    assert population.covariance == pytest.approx(root.reshape(3, 3) @ root.reshape(3, 3).T, abs=0.005)


def panel_of(x, utility):
    """From (people, tasks, alternatives, attributes) values."""
    users, tasks, _ = np.indices(utility.shape).reshape(3, -1)
    chosen, names = (utility == utility.max(axis=-1, keepdims=True)).ravel(), tuple("abcdef"[: x.shape[-1]])
    return Panel.from_rows(users, tasks, x.reshape(len(users), -1), chosen, name="made up", attributes=names)


def played(panel, name="collaborative", **options):
    env = gym.make(CHOICE_ID, data=panel, **options)
    return run(env, agent := make_agent(name, env.unwrapped.problem, 0)), agent


def test_it_learns_how_peoples_weights_go_together():
    rng = np.random.default_rng(0)
    x, weights = rng.random((80, 10, 4, 3)), rng.normal(size=(80, 1)) * [5, -5, 0] + [0, 0, 4]
    record, agent = played(panel_of(x, np.einsum("utjd,ud->utj", x, weights) + rng.gumbel(size=x.shape[:3])))
    learned = record.weights[np.argsort(np.array(agent.problem.user_ids, int))]
    assert np.corrcoef(learned[:, 0], weights[:, 0])[0, 1] > 0.85 and np.corrcoef(learned.T)[0, 1] < -0.9
    assert learned[:, 2].mean() == pytest.approx(4, abs=0.8) and learned[:, 2].std() < learned[:, 0].std() / 3


def test_it_follows_a_bent_response_and_people_who_never_err():
    x = np.random.default_rng(0).random((20, 25, 4, 1))
    panel = panel_of(x, -np.abs(x[..., 0] - 1 / 3))
    ours, straight = (metrics(played(panel, name)[0], 250)["p_at_1"] for name in ("collaborative", "pooled-logit"))
    assert ours > 0.85 > 0.7 > straight


def test_an_offer_that_is_chosen_against_its_attributes_gains():
    rng = np.random.default_rng(0)
    x = rng.integers(20, size=(100, 6, 4, 1)).astype(float)
    panel = panel_of(x, -x[..., 0] / 10 + 4 * (x[..., 0] % 5 == 4) + rng.gumbel(size=x.shape[:3]))
    assert metrics(played(panel)[0], 300)["p_at_1"] > 0.5 > 0.4 > metrics(played(panel, "pooled-logit")[0])["p_at_1"]


def test_a_settled_refit_ends_close_to_a_full_one(monkeypatch):
    def weights(few_tasks):
        monkeypatch.setattr(mixed_logit, "FEW_TASKS", few_tasks)
        return played(simulate_panel(30, 10))[0].weights

    assert 0 < np.abs(weights(100) - (full := weights(1000))).max() < 0.05 * np.abs(full).max()


def test_no_unit_matters():
    panel = simulate_panel(15, 8)
    other = dataclasses.replace(panel, values=panel.values * [1e6, 1e-3, 1, 7, 2, 1] + [0, 0, 1e4, -9, 0, 0])
    assert np.array_equal(played(panel)[0].slates, played(other)[0].slates)
    assert not design(np.full((3, FIRST_ATTRIBUTE + 2), 0.1), BASIS)[:-1].any()


def test_the_log_is_bounded_and_keeps_clicks_longest(monkeypatch):
    monkeypatch.setattr(mixed_logit, "MAX_TASKS", 40)
    record, agent = played(simulate_panel(15, 10), slate_size=1)
    log = agent.model.choices.logit.log
    assert len(log) <= 45 and (log.rows.outcomes == CLICKED).sum() / len(log) > record.clicks.mean() + 0.3


@pytest.mark.parametrize("name", ["basis.columns", "sizes", "users", "outcomes"])
def test_a_damaged_state_is_refused(name):
    agent, twin = (played(simulate_panel(3, 3))[1] for _ in range(2))
    state = agent.state()
    with pytest.raises(InputError, match="damaged"):
        agent.restore(state | {(name := f"model.choices.logit.{name}"): state[name] + 50})
    assert same_state(agent, twin)


def test_it_beats_the_hierarchical_logits_figure_on_real_people(data_dir):
    assert metrics(played("yogurt")[0])["p_at_1"] > 0.844


def test_it_needs_no_history_in_the_trade_off_world(data_dir):
    env = gym.make(TRADEOFF_ID, data="tripadvisor", observation="compact", embeddings=False)
    problem = dataclasses.replace(env.unwrapped.problem, history=None)
    assert metrics(run(env, make_agent("collaborative", problem, 0)))["ctr"] > 0.24


def test_means_that_came_from_revealed_rewards_are_saved():
    env = small_env(TRADEOFF_ID, slate_size=10)
    agent, loaded = (
        make_agent("collaborative", dataclasses.replace(env.unwrapped.problem, history=None), 0) for _ in "ab"
    )
    obs = play(env, agent, 40)[1]
    loaded.restore(agent.state())
    assert np.array_equal(agent.scores(obs), loaded.scores(obs))
    assert agent.model.aspects.means.prior.rewards[0] == pytest.approx(
        env.unwrapped.world.mean_rewards(0)[:, 0].mean(), abs=0.08
    )


def test_in_the_hard_setting_only_a_click_reveals_rewards():
    env = small_env(TRADEOFF_ID, reveal="clicked")
    record = run(env, make_agent("random", env.unwrapped.problem, 0))
    assert np.array_equal(record.revealed, record.clicks) and not record.rewards[~record.clicks].any()
    assert 0 < record.clicks.mean() < 0.5


def test_a_hit_and_a_miss_of_one_guess_have_the_same_curvature():
    """That of the guess's being taken, p (1 - p) d d', where d is its features less the others' mean."""
    sure, shares = Gaussian(np.array([-30, 0.8, 0.1]), 1e-12 * np.eye(3)), softmax(VALUES[:, -2:] @ [0.8, 0.1])
    d = VALUES[1, -2:] - np.average(VALUES[[0, 2], -2:], 0, shares[[0, 2]])
    for outcome in (CLICKED, PASSED_OVER):
        outcomes = np.array([LEFT_OUT, outcome, LEFT_OUT], np.int8)
        add_evidence(VALUES, outcomes, BASIS, 1.0, sure, normal_points(56), out := Evidence.none(3))
        assert out.precision[1:, 1:] == pytest.approx(shares[1] * (1 - shares[1]) * np.outer(d, d), abs=1e-3)
