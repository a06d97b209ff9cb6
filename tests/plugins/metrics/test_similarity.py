import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import mbench
from tests.plugins.metrics.test_ridge_pearson import linear_data, score_arrays


@given(st.integers(0, 99), st.integers(18, 40), st.integers(3, 12))
def test_rsa_agrees_with_rsatoolbox(seed, n, n_targets):
    rsatoolbox = pytest.importorskip("rsatoolbox", reason="it has no build for Python 3.15")
    data = linear_data(n, 10, n_targets, seed)
    rdms = [rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(side), "correlation") for side in data]
    expected = rsatoolbox.rdm.compare(*rdms, method="spearman").item()
    assert score_arrays(*data, metric="rsa").score == pytest.approx(expected, abs=1e-6)


def unbiased_hsic(x, y):
    """Song et al. (2012), equation 5."""
    (k, m), n = (side @ side.T * (1 - np.eye(len(side))) for side in (x, y)), len(x)
    return np.trace(k @ m) + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 * (k @ m).sum() / (n - 2)


@given(st.integers(0, 99), st.integers(18, 40), st.integers(1, 12))
def test_cka_is_the_ratio_of_unbiased_hsics(seed, n, n_targets):
    x, y = linear_data(n, 10, n_targets, seed)
    expected = unbiased_hsic(x, y) / np.sqrt(unbiased_hsic(x, x) * unbiased_hsic(y, y))
    assert score_arrays(x, y, metric="cka").score == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("metric", ["rsa", "cka"])
def test_independent_wide_matrices_score_zero_even_when_versions_are_alike(metric):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 60, 2000)).repeat(2, axis=1) + random.normal(
        0, 0.3, (2, 120, 2000)
    )
    assert abs(score_arrays(x[::2], y[::2], metric=metric).score) < 0.06
    assert abs(score_arrays(x, y, np.arange(120) // 2, metric=metric).score) < 0.06
    assert score_arrays(x, x, np.arange(120) // 2, metric=metric).score == pytest.approx(1)
    assert score_arrays(np.ones((120, 5)), y, metric=metric).score == 0


@pytest.mark.parametrize("metric", ["rsa", "cka"])
def test_a_weight_of_two_is_the_target_twice(metric):
    x, y = linear_data(24, 5, 4)
    twice = score_arrays(x, y[:, [0, 0, 1, 2, 3]], metric=metric).score
    assert score_arrays(x, y, metric=metric, weight=[2, 1, 1, 1]).score == pytest.approx(twice)


@pytest.mark.parametrize("n_targets", [1, 2])
def test_rsa_on_too_few_targets_points_to_ridge(n_targets):
    with pytest.raises(mbench.MbenchError, match=f"there are {n_targets}. Use --metric ridge"):
        score_arrays(*linear_data(24, 5, n_targets), metric="rsa")


@pytest.mark.parametrize("side", [0, 1])
def test_rsa_leaves_out_stimuli_without_a_pattern(side):
    data = linear_data(40, 10, 12)
    data[side][:4] = 0
    expected = spearmanr(*(pdist(one[4:], "correlation") for one in data)).statistic
    result = score_arrays(*data, metric="rsa")
    assert result.score == pytest.approx(expected, abs=1e-6)
    assert "4 stimuli" in str(result)
