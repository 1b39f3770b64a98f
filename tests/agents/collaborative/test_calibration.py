"""The weights that `Ranker.fit` starts from, and the folds that they are fitted on."""

import dataclasses

import numpy as np
import pytest
from helpers import random_problem
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from mocrb import History
from mocrb.agents.collaborative.calibration import fit_softmax
from mocrb.agents.collaborative.cases import Case
from mocrb.agents.collaborative.folds import cutoffs, windows_of


def choices(n, true):
    """Half of the users have the second row of weights on top of the first."""
    rng = np.random.default_rng(0)
    features, is_open = rng.normal(size=(n, 8, 3)), np.arange(8) < 7
    gates = np.column_stack([np.ones(n), np.arange(n) % 2])
    utilities = np.einsum("nsf,ng,gf->ns", features, gates, true) + rng.gumbel(size=(n, 8))
    hits = np.eye(8)[np.where(is_open, utilities, -np.inf).argmax(axis=1)]
    return [Case(x, hit, is_open, gate, False) for x, hit, gate in zip(features, hits, gates, strict=True)]


def test_it_finds_the_weights_that_made_the_choices():
    cases = choices(4000, np.array([[1.0, -2.0, 0.0], [-1.0, 0.5, 0.0]]))
    weights, _ = fit_softmax(cases, np.array([[0, 0, 0.1], [0, 0, 0]]), np.array([[100, 100, 0]] * 2))
    assert weights.ravel() == pytest.approx([1, -2, 0.1, -1, 0.5, 0], abs=0.15)  # without a spread, the prior stays


def test_the_covariance_is_the_inverse_curvature_of_the_posterior():
    cases = choices(40, np.array([[1.0, -2.0, 0.5], [-1.0, 0.5, 0.0]]))
    weights, covariance = fit_softmax(cases, np.zeros((2, 3)), np.full((2, 3), 4.0))

    def loss(flat):
        logs = [log_softmax(each.features[:7] @ (each.gates @ flat.reshape(2, 3))) @ each.hits[:7] for each in cases]
        return flat @ flat / 8 - sum(logs)

    hessian = approx_fprime(weights.ravel(), lambda flat: approx_fprime(flat, loss, 1e-4), 1e-4)
    assert covariance == pytest.approx(np.linalg.inv(hessian), rel=0.2, abs=0.01)


def dated(times):
    n = len(times)
    return History(np.arange(n) % 4, np.arange(n) % 9, np.ones(n), np.ones((n, 3)), np.ones(n, bool), np.array(times))


@given(st.lists(st.sampled_from([np.nan, *map(float, range(30))]), min_size=1, max_size=300))
def test_a_window_is_later_than_all_that_its_fold_knows(times):
    rng = np.random.default_rng(0)
    problem, asked = dataclasses.replace(random_problem(rng), history=dated(times)), np.zeros(len(times), int)
    for known, wanted in windows_of(problem, rng):
        assert wanted.any() and known.mean() >= 0.5
        assert np.nanmax([-1, *np.array(times)[known]]) < np.array(times)[wanted].min()
        asked += wanted
    assert asked.max() <= 1


def test_dates_that_tell_few_ratings_apart_give_no_windows():
    assert cutoffs(dated([1.0] * 10 + [2.0] * 90)) == []
    assert cutoffs(dated(np.arange(100.0)))[:2] == [(98, 99), (96, 97)]
