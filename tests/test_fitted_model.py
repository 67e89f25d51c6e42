"""Tests, means and tables need only the protocol: here they serve an estimator that lmcli does not have."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest
from helpers import answer, close, column, table
from scipy import stats

from lmcli.estimators.likelihood import Likelihood
from lmcli.estimators.solution import Solution

SIGMA = 2.0
LEVELS = np.repeat(["a", "b", "c"], [4, 6, 10])
Y = np.random.default_rng(4).normal(size=20) * SIGMA
COUNTS, MEANS = np.array([(np.sum(level == LEVELS), Y[level == LEVELS].mean()) for level in "abc"]).T


class KnownVariance:
    """Its degrees of freedom are made up, so that each contrast has its own."""

    label, is_robust = "known", False

    def variances(self, contrasts):
        return SIGMA**2 * contrasts.squared_lengths

    def df(self, contrasts):
        return 1 / contrasts.squared_lengths

    def chi_square(self, restrictions):
        return restrictions.sum_of_squares / SIGMA**2

    def joint_df(self, restrictions):
        return 7.5


@dataclass
class Model:
    solution: Solution
    covariance, method, sigma, likelihood = KnownVariance(), "ml", SIGMA, Likelihood(-40.0, 3, 20)


@pytest.fixture(autouse=True)
def with_that_estimator():
    def estimator(study, solutions):
        return solutions.then(lambda _, its: list(map(Model, its)))

    with patch("lmcli.analysis.fitting.estimator_for", return_value=estimator):
        yield


def test_coefficients():
    result = answer("fit -y y", stdin=table(y=Y, g=LEVELS))
    lengths = 1 / COUNTS[0] + np.r_[0, 1 / COUNTS[1:]]
    t = np.r_[MEANS[0], MEANS[1:] - MEANS[0]] / (SIGMA * np.sqrt(lengths))
    assert column(result["coefficients"], "p_value") == close((2 * stats.t.sf(np.abs(t), 1 / lengths)).tolist())
    assert [result["summary"][key] for key in ("r_squared", "sigma", "aic")] == [None, SIGMA, 86]


def test_terms_means_and_pairs():
    result = answer("anova -y y", stdin=table(y=Y, g=LEVELS))
    f = COUNTS @ (MEANS - Y.mean()) ** 2 / SIGMA**2 / 2
    (term,) = result["terms"]
    assert (term["f"], term["p_value"], term["sum_sq"]) == (close(f), close(stats.f.sf(f, 2, 7.5)), None)
    margins = stats.t.ppf(0.975, COUNTS) * SIGMA / np.sqrt(COUNTS)
    assert column(result["means"], "conf_high") == close((MEANS + margins).tolist())
    length = 1 / COUNTS[0] + 1 / COUNTS[1]
    spread = abs(MEANS[1] - MEANS[0]) / (SIGMA * np.sqrt(length / 2))
    assert result["pairs"][0]["p_value"] == close(stats.studentized_range.sf(spread, 3, 1 / length), 6)
