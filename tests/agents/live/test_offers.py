"""Candidates that come with each request's own prices and distances."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import CHOICE_ID, SMALL, same_state

from mocrb import Feedback, InputError
from mocrb.agents import Ranker, make_agent
from mocrb.offline import load_log
from mocrb.offline.policies import ranker_choices
from mocrb.ratings import load_panel
from mocrb.ratings.sources.simulated_panel import simulate_panel
from mocrb.runner import metrics, run

HOTELS = list(SMALL.item_ids[:30])


def brands():
    """Three lasting brands at changing prices, of which each person likes one."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.indices((25, 8, 3)).reshape(3, -1).T, columns=["user", "task", "item"])
    table["price"] = rng.uniform(200, 900, len(table)).round()
    utility = 2 * (table["item"] == table["user"] % 3) - table["price"] / 150 + rng.gumbel(size=len(table))
    table["chosen"] = utility == utility.groupby([table["user"], table["task"]]).transform("max")
    return load_panel(table.assign(item=np.array(["Acme", "Bolt", "Cozy"])[table["item"]]))


def frame_of(obs, problem):
    """As a site has it: in the attributes' own units, without the columns that only name an item."""
    (low, high), items = np.transpose(problem.ranges), np.flatnonzero(obs["available"])
    frame = pd.DataFrame(low + (high - low) * obs["contexts"][items, :, 0], columns=problem.objectives)
    return frame.filter(regex="^(?!item=)").assign(item=np.array(problem.item_ids)[items])


@pytest.fixture(scope="module")
def fitted_file(tmp_path_factory):
    Ranker.fit(SMALL).save(path := tmp_path_factory.mktemp("offers") / "ranker")
    return path


def offers(rng, n=8):
    items = rng.choice(HOTELS, n, replace=False)
    return pd.DataFrame({"item": items, "Price": rng.uniform(50, 300, n).round(), "distance": rng.uniform(0, 9, n)})


def visit(ranker, rng, user, report=None):
    """`thrifty` users take the cheapest hotel on the page, and the others the nearest."""
    page = ranker.rank(user, frame := offers(rng), k=5)
    shown = frame.set_index("item").loc[page.items]
    chosen = shown["Price" if user.startswith("thrifty") else "distance"].idxmin()
    if report:
        report(user, page, shown.reset_index(), chosen)
    else:
        ranker.feedback(user, page.items, [chosen], page=page.id)
    return chosen == page.items[0]


def visits(ranker, n, report=None):
    rng = np.random.default_rng(0)
    return [visit(ranker, rng, f"{rng.choice(['thrifty', 'lazy'])}{rng.integers(5)}", report) for _ in range(n)]


@pytest.fixture(scope="module")
def trained(fitted_file):
    ranker = Ranker.load(fitted_file)
    return ranker, visits(ranker, 200)


@pytest.mark.parametrize(
    ("panel", "slate_size"), [(simulate_panel(25, 8), None), (brands(), 1), (simulate_panel(10, 8, 40), 3)]
)
def test_a_panel_through_a_ranker_gives_the_lists_of_the_environment(panel, slate_size):
    env = gym.make(CHOICE_ID, data=panel, slate_size=slate_size).unwrapped
    problem, obs = env.problem, env.reset(seed=0)[0]
    agent, ranker = make_agent("collaborative", problem, 0), Ranker(make_agent("collaborative", problem, 0))
    for _ in range(len(panel)):
        page = ranker.rank(user := problem.user_ids[obs["user"]], frame_of(obs, problem))
        slate, scores = np.array([problem.item_ids.index(each) for each in page.items]), agent.scores(obs)[0]
        assert page.scores == pytest.approx(scores[slate]) == np.sort(scores)[::-1][: len(slate)]
        next_obs, _, _, _, info = env.step(slate)
        agent.update(obs, slate, Feedback.from_info(info))
        ranker.feedback(user, page.items, np.compress(info["clicks"], page.items), page=page.id)
        obs = next_obs
    assert np.ptp(page.scores if len(slate) > 1 else scores) > 0.001


def test_a_run_on_a_panel_is_served_in_the_panels_own_units(tmp_path, caplog):
    env = gym.make(CHOICE_ID, data=brands())
    assert metrics(run(env, make_agent("collaborative", env.unwrapped.problem, 0), out=tmp_path))["p_at_1"] > 0.55
    ranker = Ranker.load(tmp_path)
    ranker.add_items(["Deft"])
    frame = pd.DataFrame({"item": ["Acme", "Bolt", "Cozy"], "price": [500, 500, 500]})
    assert sum(ranker.rank(user, frame).items[0] == frame["item"][user % 3] for user in range(25)) >= 20
    assert ranker.rank("new", frame.assign(price=[850, 850, 250])).items[0] == "Cozy" and not caplog.records
    assert (
        -2 / 150
        < ranker.explain("new", "Acme", None, frame.assign(price=[250, 500, 850])).weights["offer: price"]
        < -0.5 / 150
    )
    with pytest.raises(InputError, match="takes no ratings"):
        ranker.feedback(0, ["Acme"], rewards={"Acme": {"overall": 1}})
    ranker.forget_users([0])
    assert ranker.rank(0, frame).scores == ranker.rank("new", frame).scores != ranker.rank(1, frame).scores


def test_each_user_gets_their_own_trade_off(trained):
    ranker, hits = trained
    assert np.mean(hits[-60:]) > 0.8
    frame = pd.DataFrame({"item": HOTELS[:2], "price": [60, 280], "distance": [8.0, 0.5]})
    assert (ranker.rank("thrifty0", frame).items, ranker.rank("lazy0", frame).items) == (HOTELS[:2], HOTELS[1::-1])


def test_explain_and_the_slider_know_the_columns(trained):
    ranker, frame = trained[0], pd.DataFrame({"item": HOTELS[:2], "price": [60, 280], "distance": [8.0, 0.5]})
    cheap, near = (ranker.explain("thrifty0", item, {"distance": -9}, frame) for item in HOTELS[:2])
    assert cheap.logits["offer: price"] == pytest.approx(-110 * cheap.weights["offer: price"])
    assert cheap.logits["offer: price"] > 1 > abs(cheap.logits["offer: distance"]) / 3
    assert (cheap.logits["slider: distance"], near.logits["slider: distance"]) == pytest.approx((-9, 9))
    assert ranker.rank("thrifty0", frame, weights={"Distance": -30}).items[0] == HOTELS[1]


def test_the_explanation_adds_up_to_the_scores(trained):
    """With more candidates than are averaged over the posterior, so that a score is a plain softmax."""
    ranker, frame = trained[0], offers(np.random.default_rng(1), 30)
    items, scores = ranker.rank("lazy0", frame, k=30)
    plain = dict(zip(*ranker.rank("lazy0", HOTELS, k=30), strict=True))
    parts = [ranker.explain("lazy0", item, candidates=frame).logits.items() for item in items]
    logits = [sum(value for name, value in each if name.startswith("offer: ")) for each in parts]
    logits += np.log([plain[item] / (1 - plain[item]) for item in items])
    assert np.ptp(logits - np.log(scores)) < 1e-4 < 1 < np.ptp(logits)


def test_before_any_feedback_the_ratings_decide(fitted_file):
    ranker, frame = Ranker.load(fitted_file), offers(np.random.default_rng(0), 30)
    assert ranker.rank("user3", frame).items == ranker.rank("user3", frame["item"]).items
    assert ranker.rank("user3", frame[["item"]]).scores == ranker.rank("user3", frame["item"]).scores


def test_feedback_finds_the_values_that_were_shown(fitted_file, clock):
    by_id, by_items, by_frame = rankers = [Ranker.load(fitted_file) for _ in range(3)]
    visits(by_id, 30)
    visits(by_items, 30, lambda user, page, _, chosen: by_items.feedback(user, page.items, [chosen]))
    assert same_state(by_id.agent, by_items.agent)
    visits(by_frame, 30, lambda user, _, shown, chosen: by_frame.feedback(user, shown, [chosen]))
    frame = offers(np.random.default_rng(1))
    assert all(each.explain("thrifty0", frame["item"][0], None, frame).weights["offer: price"] < 0 for each in rankers)


def test_a_late_click_takes_the_place_of_its_miss(fitted_file):
    def view_then_click(user, page, _, chosen):
        ranker.feedback(user, page.items, page=page.id)
        for _ in range(2):
            ranker.feedback(user, [chosen], [chosen], page=page.id)

    assert np.mean(visits(ranker := Ranker.load(fitted_file), 200, view_then_click)[-60:]) > 0.8
    outcomes = ranker.agent.state()["model.choices.logit.outcomes"]
    assert np.bincount(outcomes)[:2].tolist() == [4 * 200, 200]


def test_the_journal_keeps_the_values(fitted_file, tmp_path):
    with Ranker.open(tmp_path, fitted_file, exploration=0) as first, Ranker.open(tmp_path) as second:
        visits(first, 40, lambda user, page, _, chosen: second.feedback(user, page.items, [chosen], page=page.id))
        page = first.rank("thrifty0", frame := offers(np.random.default_rng(1)))
        assert same_state(first.agent, Ranker.load(tmp_path).agent)
        assert page.items != first.rank_many(["thrifty0"], frame["item"])[0].items
        log = load_log(tmp_path)
        kept = log.offers(40).set_index("item").loc[frame["item"]]
        assert np.array_equal(kept[["price", "distance"]], frame[["Price", "distance"]])
        assert ranker_choices(log.only(np.arange(41) == 40), second, None).probabilities.all()


def test_a_missing_value_counts_as_the_mean_and_categories_are_learned_ones(trained):
    frame = pd.DataFrame({"item": [*HOTELS[:3], "unknown"], "price": pd.array([100, None, 200, 9], "Int64")})
    assert trained[0].rank("thrifty0", frame).scores == trained[0].rank("thrifty0", frame.fillna(150)).scores
    table = pd.DataFrame(
        {"user": np.arange(40) // 2, "task": 1, "room": ["Suite", "Single"] * 20, "chosen": [1, 0] * 20}
    )
    env = gym.make(CHOICE_ID, data=table)
    run(env, agent := make_agent("collaborative", env.unwrapped.problem, 0))
    frame = pd.DataFrame({"item": agent.problem.item_ids, "Room": ["single", "SUITE"]})
    assert Ranker(agent).rank(None, frame).items[0] == frame["item"][1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.rename(columns={"item": "hotel"}), "needs a column 'item'"),
        (lambda frame: frame.assign(price=1), "no name twice"),
        (lambda frame: frame.assign(item=HOTELS[0]), "has two rows"),
        (lambda frame: frame.assign(item=list("abcdefgh")), "add_items"),
        (lambda frame: frame.assign(Price="$90"), "'price' must hold finite numbers"),
        (lambda frame: frame.assign(distance=np.inf), "'distance' must hold finite numbers"),
        (lambda frame: frame.assign(day=pd.Timestamp("2024-01-01")), "'day' must hold"),
        (lambda frame: frame[["item"]].assign(**{f"x{n}": 1 for n in range(63)}), "64 attributes in all"),
    ],
)
def test_a_bad_frame_is_refused_and_changes_nothing(trained, change, message):
    ranker, frame = trained[0], change(offers(np.random.default_rng(0)))
    before = {name: each.copy() for name, each in ranker.agent.state().items()}
    for call in (ranker.rank, ranker.feedback):
        with pytest.raises(InputError, match=f"{message}|no item twice"):
            call("someone new", frame)
    assert all(np.array_equal(each, before[name]) for name, each in ranker.agent.state().items())


def test_a_frame_needs_only_the_public_interface_of_pandas(trained):
    frame = offers(np.random.default_rng(0))
    other = type("Frame", (dict,), {"columns": list(frame)})(frame.items())
    assert trained[0].rank("thrifty0", other).scores == trained[0].rank("thrifty0", frame).scores


def test_another_agent_refuses_a_frame():
    ranker = Ranker(make_agent("popularity", Ranker.fit(SMALL).agent.problem))
    with pytest.raises(InputError, match="needs collaborative"):
        ranker.rank(None, offers(np.random.default_rng(0)))
