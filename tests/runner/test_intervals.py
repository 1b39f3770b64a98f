import numpy as np
import pytest
from scipy import stats

from mocrb.runner.intervals import Estimate, holm, p_value, span, texts


def test_holm_by_hand():
    assert holm([0.04, np.nan, 0.01, 0.03, 0.7]) == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.7], nan_ok=True)
    assert holm([0.6, 0.9]).tolist() == [1, 1] and not len(holm([]))


def test_p_values_are_scipys():
    first, second = np.random.default_rng(0).random((2, 7))
    assert p_value(first - second) == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert (p_value(np.zeros(3)), p_value(np.ones(3))) == (1, 0) and np.isnan(p_value(np.ones(1)))


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        ((0.9412, 0.0031), "0.941 ± 0.003"),
        ((0.9412, 0.00004), "0.94120 ± 0.00004"),
        ((1234.5, 0.25), "1,234.50 ± 0.25"),
        ((0.9412, 1e-17), "0.94"),
        ((0.9412, np.nan), "0.94"),
    ],
)
def test_a_margin_never_shows_as_zero(estimate, text):
    assert Estimate(*estimate).text(2) == text


def test_a_column_has_the_digits_of_its_smallest_margin():
    column = [Estimate(0.5, 0.1), Estimate(0.94, 0.002), Estimate(np.nan, np.nan)]
    assert texts(column, 2) == ["0.500 ± 0.100", "0.940 ± 0.002", ""]


def test_the_ends_of_an_interval_differ():
    assert (span(0.121, 0.124, 2), span(0.1, 0.3, 2, "+")) == ("0.121 to 0.124", "+0.10 to +0.30")
    assert (span(0.0101, 0.0103, 1, kind="%"), span(-np.inf, np.inf, 1)) == ("1.01% to 1.03%", "-inf to inf")
