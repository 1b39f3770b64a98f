"""The fast ways to an extended model's logits and features, against the plain ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mocrb.agents import Ranker
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.collaborative.largest import largest_in_groups
from mocrb.agents.estimators.instructions import LANES
from mocrb.agents.live.fitting import whole_problem
from mocrb.ratings import load_ratings


def test_the_logits_of_all_items_are_their_weighted_features():
    rng, n, n_items = np.random.default_rng(0), 8000, 1500
    columns = {"user": rng.integers(300, size=n), "item": (n_items * rng.random(n) ** 3).astype(int)}
    table = pd.DataFrame(columns | {"rating": rng.integers(1, 6, n), "timestamp": 1_700_000_000 + np.arange(n)})
    items = pd.DataFrame(rng.normal(size=(n_items, 6)), columns=list("abcdef")).assign(item=range(n_items))
    users = pd.DataFrame({"user": range(300), "age": rng.integers(18, 80, 300)})
    problem = whole_problem(load_ratings(table, item_attributes=items, user_attributes=users))
    ranker = Ranker(Collaborative(problem, 0, extended=True, dated=True))
    ranker.feedback("7", (page := ranker.rank("7")).items, page.items[:1])
    model, served = ranker.agent.model, ranker._store.lineup().current
    visitor = served._visitor(served.catalogue.users["7"])._replace(preferences=np.ones(1, np.float32))
    features = model.features(model.query(visitor, model.all_items))
    assert problem.n_items % LANES and features.any(axis=1).all()
    assert features[:, 1:] == pytest.approx(model.features(model.query(visitor, model.all_items[1:])), abs=1e-5)
    weights = rng.normal(size=len(features)).astype(np.float32)
    assert model.logits(model.query(visitor, model.all_items), weights) == pytest.approx(weights @ features, abs=1e-4)


@given(st.lists(st.lists(st.sampled_from([np.nan, -np.inf, 0.0, 1.0, 2.0]))), st.integers(1, 4))
def test_the_largest_of_each_group_are_those_of_a_stable_sort(groups, most):
    ranks = (pd.Series(each, dtype=float).rank(method="first", ascending=False) - 1 for each in groups)
    expected = [rank for each in ranks for rank in each.fillna(most).clip(upper=most)]
    values, starts = np.concatenate([[], *groups]), np.cumsum([0, *map(len, groups)])
    assert largest_in_groups(values, starts, most).tolist() == expected
