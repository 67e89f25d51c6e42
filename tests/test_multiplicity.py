"""The distribution of the largest |t| among Tukey's contrasts and among Dunnett's."""

import numpy as np
import pytest
from helpers import close
from scipy import special, stats
from scipy.linalg import toeplitz

from lmcli.core.families import against_control, all_pairs
from lmcli.core.studentized import adjusted_p_values, critical_values


def p_values(family, t, df):
    return adjusted_p_values(family, np.array(t), np.full(len(t), float(df)))


@pytest.mark.parametrize(("means", "df"), [(2, 1), (3, 2), (5, 12), (40, 7), (300, 900)])
def test_tukey_tail_matches_scipy(means, df):
    q = np.array([0.3, 2, 4.5, 7])
    assert p_values(all_pairs(means), q / 2**0.5, df) == close(stats.studentized_range.sf(q, means, df), 7, floor=1e-10)
    (critical,) = critical_values(all_pairs(means), 0.95, np.array([df]))
    assert stats.studentized_range.sf(critical * 2**0.5, means, df) == close(0.05, 7)


@pytest.mark.parametrize("df", [1, 5, 200, 10**6])
def test_tukey_for_two_means_is_the_t_test_far_into_the_tail(df):
    t = np.linspace(0, 32, 1000)
    assert p_values(all_pairs(2), t, df) == close(2 * special.stdtr(df, -t), 7)


def test_each_pair_may_have_its_own_degrees_of_freedom():
    df, t = np.geomspace(1.5, 5000, 700), np.linspace(0, 9, 700)
    assert adjusted_p_values(all_pairs(2), t, df) == close(2 * special.stdtr(df, -t), 7)
    assert critical_values(all_pairs(2), 0.99, df) == close(special.stdtrit(df, 0.995), 7)


STEPS, CIRCLE = np.arange(1, 9), np.c_[np.cos(range(4)), np.sin(range(4))]


# mvtnorm 1.4: 1 - pmvt(rep(-t, k), rep(t, k), df = 12, corr = cov2cor(V), algorithm = GenzBretz(5e6, 1e-6))
@pytest.mark.parametrize(
    ("covariance", "expected", "error"),
    [
        (np.diag([1, 2, 0.5, 4]) + 1.5, [0.713898, 0.084899, 0.014421], 3e-6),
        (toeplitz(0.8 ** np.arange(6)), [0.740270, 0.094129, 0.016562], 3e-4),
        (toeplitz((-0.6) ** np.arange(4)), [0.714772, 0.085527, 0.014516], 3e-4),
        (np.minimum.outer(STEPS, STEPS), [0.747744, 0.097019, 0.017296], 3e-4),
        (CIRCLE @ CIRCLE.T, [0.594487, 0.068682, 0.011683], 3e-4),
    ],
    ids=["unbalanced", "autoregressive", "negative", "random walk", "singular"],
)
def test_dunnett_tail_matches_mvtnorm(covariance, expected, error):
    found = p_values(against_control(covariance), [1, 2.5, 3.5], 12)
    assert found == pytest.approx(expected, abs=error)
    assert found == close(expected, 3)


def test_dunnett_far_into_the_tail_is_bonferroni():
    t = np.array([12.0, 25])
    family = against_control(toeplitz(0.5 ** np.arange(5)))
    assert p_values(family, t, 10**6) == close(10 * special.stdtr(10**6, -t), 6)
