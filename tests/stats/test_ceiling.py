import numpy as np
import pandas as pd
import pytest

import mbench

N_PARCELS = 105


class Knowing(mbench.Model):
    def __init__(self, causes):
        self.causes = causes

    def activations(self, stimuli, extraction):
        rows = [int(text.split()[1]) for text in stimuli.values]
        return mbench.make_activations(self.causes[None, rows], stimuli)


def experiment(strengths, seed=0):
    """25 subjects, each of whom reads one version of 60 stories; the noise has deviation 1."""
    random = np.random.default_rng(seed)
    causes, tuning = random.normal(size=(120, 3)), random.normal(size=(3, N_PARCELS))
    subjects, stories = np.divmod(np.arange(25 * 60), 60)
    texts = 2 * stories + random.integers(2, size=len(stories))
    signal = causes @ (tuning / np.linalg.norm(tuning, axis=0) * strengths)
    rows = {"stimulus": [f"text {n}" for n in texts], "group": stories, "subject": subjects}
    return Knowing(causes), mbench.make_responses(
        signal[texts] + random.normal(size=(1500, N_PARCELS)), rows, {}
    )


@pytest.mark.parametrize("strength", [0.15, 0.3, 1])
def test_a_model_that_knows_the_signal_reaches_the_ceiling(strength):
    result = mbench.score(*experiment(strength))
    assert result.ceiling == pytest.approx((1 + 1 / (12.5 * strength**2)) ** -0.5, abs=0.05)
    assert result.normalized == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    "strengths", [np.linspace(0, 0.6, N_PARCELS), np.arange(N_PARCELS) % 3 == 0]
)
def test_mixed_reliability_errs_low(strengths):
    assert 0.4 < mbench.score(*experiment(strengths)).normalized < 1


@pytest.mark.parametrize("seed", range(5))
def test_pure_noise_has_no_ceiling(seed):
    result = mbench.score(*experiment(0, seed))
    assert (result.ceiling, result.normalized) == (None, None)


def test_two_subjects_give_the_textbook_figure_on_the_scored_targets():
    random = np.random.default_rng(0)
    signal = random.normal(size=(60, 2))
    halves = [
        pd.DataFrame(signal + random.normal(0, [0.5, 2], (60, 2)), columns=["a", "b"]) for _ in "12"
    ]
    texts = [f"text {n}" for n in range(60)]
    frame = pd.concat(half.assign(text=texts, subject=n, flat=1.5) for n, half in enumerate(halves))
    r = halves[0].corrwith(halves[1])
    assert mbench.score(Knowing(signal), frame).ceiling == pytest.approx(
        np.sqrt(np.mean(2 * r / (1 + r)))
    )
    assert mbench.score(Knowing(signal), frame, level="subject").ceiling is None
    assert mbench.score(Knowing(signal), frame, metric="cka").ceiling is None
