import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from mbench.stats.estimates import Jackknife, Sampled


def mean_of(sample):
    influence = pd.Series((sample - sample.mean()) / len(sample))
    return Jackknife(sample.mean(), influence, pd.DataFrame())


@given(st.integers(0, 999), st.integers(3, 40))
def test_a_difference_of_means_gets_the_paired_t_test(seed, n):
    base, other = np.random.default_rng(seed).normal(size=(2, n))
    found = (mean_of(other) - mean_of(base)).sampled()
    assert found.p_above_zero() == pytest.approx(
        stats.ttest_rel(other, base, alternative="greater").pvalue
    )
    assert found.interval() == pytest.approx(stats.ttest_rel(other, base).confidence_interval())


@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 6))
def test_seeds_alone_get_welchs_test(seed, n_base, n_other):
    base, other = np.split(np.random.default_rng(seed).normal(size=n_base + n_other), [n_base])
    found = Sampled(other.mean() - base.mean(), 0, 59).widened(list(base)).widened(list(other))
    expected = stats.ttest_ind(other, base, equal_var=False, alternative="greater")
    assert found.p_above_zero() == pytest.approx(expected.pvalue)


def test_the_detectable_difference_is_found_four_times_in_five():
    size = Sampled(0, 0.02, 59).detectable(0.05)
    assert stats.nct.sf(stats.t.ppf(0.95, 59), 59, size / 0.02) == pytest.approx(0.8, abs=0.005)
